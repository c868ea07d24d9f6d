"""How many threads a fit may use, and how its parts share them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from numbers import Integral
from threading import Semaphore
from typing import TypeVar

from treesearch.core.errors import MethodError
from treesearch.core.scopes import set_to

Item = TypeVar("Item")
Made = TypeVar("Made")
_CORES_ARE_TAKEN = ContextVar("cores are taken", default=False)
_SPARE: ContextVar[Semaphore | None] = ContextVar("spare threads", default=None)


def thread_count(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for, as in scikit-learn: None is 1, and −1 all cores."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise MethodError(
            f"n_jobs (--jobs) must be a number of threads, or -1 for all cores; got {n_jobs!r}"
        )
    if _CORES_ARE_TAKEN.get():
        return 1
    if n_jobs > 0:
        return int(n_jobs)
    import joblib

    n_left_free = -int(n_jobs) - 1  # −1 leaves no core free, −2 leaves one, and so on.
    return max(int(joblib.cpu_count()) - n_left_free, 1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep each fit to one thread, for a caller that shares out the cores itself."""
    with set_to(_CORES_ARE_TAKEN, True):
        yield


@contextmanager
def spare_threads(count: int) -> Iterator[Semaphore]:
    """Allow so many threads beside this one. Each holds the semaphore while it works."""
    spare = Semaphore(count)
    with set_to(_SPARE, spare):
        yield spare


def side_by_side(work: Callable[[Item], Made], items: Sequence[Item]) -> list[Made]:
    """Each item's result, in order. Any of the `spare_threads` that falls idle takes a share."""
    spare = _SPARE.get()
    if spare is None or len(items) < 2:
        return list(map(work, items))
    waiting = deque(enumerate(items))
    made: dict[int, Made] = {}

    def work_on_next() -> None:
        try:
            at, item = waiting.popleft()
        except IndexError:  # Another thread has just taken the last.
            return
        made[at] = work(item)

    def help_out() -> None:
        try:
            while waiting:
                work_on_next()
        finally:
            spare.release()

    helpers: list[Future[None]] = []
    with ThreadPoolExecutor(len(items), "treesearch") as pool:
        try:
            while waiting:
                # This thread takes the next item itself, so helpers are only for the others.
                while len(helpers) < len(waiting) - 1 and spare.acquire(blocking=False):
                    helpers.append(pool.submit(copy_context().run, help_out))
                work_on_next()
        finally:
            waiting.clear()  # After an error here, the helpers start nothing more.
    for helper in helpers:
        helper.result()  # It raises any error that the helper met.
    return [made[at] for at in range(len(items))]
