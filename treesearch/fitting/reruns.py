"""Running a method on its folds in other threads, while this one runs it on all the rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from threading import Semaphore
from typing import Generic, Protocol, TypeVar

import numpy as np

from treesearch.core.threads import spare_threads
from treesearch.core.values import Ints
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence

T = TypeVar("T")


class PlansReruns(Protocol):
    """A selection that can say which rows it will give ``rerun``, so that ``n_jobs`` can help."""

    def planned_rows(self, evidence: Evidence) -> Sequence[Ints]:
        """For each call, in order, the positions of its rows in ``evidence.train``."""


@contextmanager
def started_early(
    rerun: Callable[[Dataset], T], train: Dataset, planned: Sequence[Ints], n_threads: int
) -> Iterator[Callable[[Dataset], T]]:
    """Give a function equal to ``rerun``, whose planned calls other threads have already begun."""
    pool = ThreadPoolExecutor(n_threads - 1, "treesearch")
    with spare_threads(n_threads - 1) as spare:
        try:
            yield _EarlyReruns(rerun, train, planned, pool, spare)
        finally:
            pool.shutdown(cancel_futures=True)


class _EarlyReruns(Generic[T]):
    """Answers a call from the plan if it is the next one there, and otherwise works it out."""

    def __init__(
        self,
        rerun: Callable[[Dataset], T],
        train: Dataset,
        planned: Sequence[Ints],
        pool: ThreadPoolExecutor,
        spare: Semaphore,
    ) -> None:
        self._rerun = rerun
        self._train = train
        self._planned = list(planned)
        self._spare = spare
        self._futures = [pool.submit(copy_context().run, self._run_aside, rows) for rows in planned]

    def __call__(self, rows: Dataset) -> T:
        if not (self._planned and _are_same(rows, self._train.take(self._planned[0]))):
            return self._rerun(rows)
        # Rather than wait, this thread takes calls that no other has begun.
        for at, positions in enumerate(self._planned):
            if self._futures[0].done():
                break
            if self._futures[at].cancel():
                self._futures[at] = self._run_here(positions)
        del self._planned[0]
        future = self._futures.pop(0)
        if not future.done():  # While this thread waits, another may work in its place.
            self._spare.release()
            wait([future])
            self._spare.acquire()
        return future.result()

    def _run_aside(self, positions: Ints) -> T:
        """Make a planned call in a thread of the pool, once a spare thread may work."""
        with self._spare:
            return self._run(positions)

    def _run(self, positions: Ints) -> T:
        return self._rerun(self._train.take(positions))

    def _run_here(self, positions: Ints) -> Future[T]:
        """Make a planned call in this thread, and return it as a finished future.

        An error is kept until its call is asked for, so the first in order is the one raised.
        """
        future: Future[T] = Future()
        try:
            future.set_result(self._run(positions))
        except Exception as error:
            future.set_exception(error)
        return future


def _are_same(first: Dataset, second: Dataset) -> bool:
    if not (np.array_equal(first.y, second.y) and np.array_equal(first.weights, second.weights)):
        return False
    # Comparing the bits lets NaN equal NaN.
    return np.array_equal(first.X.view(np.int64), second.X.view(np.int64))
