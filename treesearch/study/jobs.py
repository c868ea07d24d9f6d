"""One fold's work, and running many: here, on all cores, or on a Dask cluster."""

import gc
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from attrs import evolve, frozen

from treesearch.core.errors import BudgetWarning, MethodError, TreesearchError
from treesearch.core.memory import collect_rarely
from treesearch.core.threads import one_thread
from treesearch.data.sampling import Split
from treesearch.study.design import Divisible, Experiment, Record
from treesearch.study.store import code_version

if TYPE_CHECKING:
    import distributed
    import joblib

T = TypeVar("T")
Answers: TypeAlias = dict[str, Record | str]
"""For each contestant, its record or the message of its failure."""
_SECONDS_WORTH_WORKERS = 8.0
"""Less work stays in this process, since a worker must first load the package and its kernels."""


class _UnsentError(MethodError):
    """A job cannot be pickled here, or unpickled by a worker."""


@frozen(eq=False)
class FoldJob:
    """The contestants to measure on one fold. ``version`` is the code that must do the work."""

    dataset: str
    fold: int
    split: Split
    seed: int
    experiment: Experiment
    contestants: Mapping[str, object]
    version: str


class FinishedJob(NamedTuple):
    """A job's position in the list of jobs, and its answers."""

    position: int
    answers: Answers


def _message(error: Exception) -> str:
    """An error on one line. One that the package did not raise on purpose gives its type too."""
    text = " ".join(str(error).split())
    return text if isinstance(error, TreesearchError) else f"{type(error).__name__}: {text}"


def work(index: int, job: FoldJob, table: Divisible) -> FinishedJob:
    """Measure each of a job's contestants. An error becomes the answer of those that it stops."""
    from treesearch.core.jit import always_compiled

    answers: Answers = {}
    with warnings.catch_warnings(), always_compiled():
        warnings.simplefilter("ignore", BudgetWarning)  # The records count these.
        try:
            if job.version != code_version():
                raise MethodError("a worker runs another version of treesearch; install this one")
            train, test = map(table.take, job.split)
            measure = job.experiment.prepare(train, test, job.seed)
        except Exception as error:
            return FinishedJob(index, dict.fromkeys(job.contestants, _message(error)))
        for name, contestant in job.contestants.items():
            try:
                answers[name] = measure(contestant)
            except Exception as error:  # A user's method may raise anything; the rest go on.
                answers[name] = _message(error)
    return FinishedJob(index, answers)


def run_locally(
    jobs: Sequence[FoldJob], tables: Mapping[str, Divisible], processes: int | None
) -> Generator[FinishedJob, None, None]:
    """Yield each job as it finishes, in this process or in so many workers.

    With None for ``processes``, all cores are used, unless the study is too quick to gain by that.
    """
    waiting = dict(enumerate(jobs))
    if processes != 1:  # Long jobs go first, so that no worker is left with one at the end.
        waiting = dict(sorted(waiting.items(), key=lambda item: -_n_train_rows(item[1])))
    if processes is None:
        yield from _run_while_quick(waiting, tables)
    n_workers = min(processes or _cores(), len(waiting)) if len(waiting) > 1 else 1
    if n_workers > 1:
        try:
            with closing(_run_in_workers(list(waiting.items()), tables, n_workers)) as results:
                for finished in results:
                    del waiting[finished.position]
                    yield finished
        except _UnsentError:  # Unless the user asked for workers, the jobs run here instead.
            if processes is not None:
                raise
    for index, job in waiting.items():
        yield work(index, job, tables[job.dataset])


def _n_train_rows(job: FoldJob) -> int:
    train, _ = job.split
    return len(train)


def _run_while_quick(
    waiting: dict[int, FoldJob], tables: Mapping[str, Divisible]
) -> Iterator[FinishedJob]:
    """Run jobs here, taking them out of ``waiting``, until the rest look worth some workers."""
    if not waiting:
        return
    index, job = next(iter(waiting.items()))
    first = _work_if_ready(index, job, tables[job.dataset])
    if first is None:
        return
    del waiting[index]
    yield first

    began = time.perf_counter()  # The first job also loaded the kernels, so it is not timed.
    for n_done, index in enumerate(list(waiting)):
        seconds_each = (time.perf_counter() - began) / max(n_done, 1)
        if seconds_each * len(waiting) > _SECONDS_WORTH_WORKERS:
            return
        job = waiting.pop(index)
        yield work(index, job, tables[job.dataset])


def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def _work_if_ready(index: int, job: FoldJob, table: Divisible) -> FinishedJob | None:
    """The job's answers, or None if its table is large or its kernels are not compiled."""
    if _n_train_rows(job) > 1_000:
        return None
    from treesearch.core.jit import NotCompiled, only_compiled

    try:
        with only_compiled():
            return work(index, job, table)
    except NotCompiled:
        return None


def _on_few_rows(job: FoldJob, n_rows: int) -> FoldJob:
    """The same job on at most so many of its training rows."""
    train, test = job.split
    stride = 1 + len(train) // n_rows
    return evolve(job, split=(train[::stride], test[:100]))


def _run_in_workers(
    jobs: Sequence[tuple[int, FoldJob]], tables: Mapping[str, Divisible], processes: int
) -> Generator[FinishedJob, None, None]:
    """Yield each job as a worker finishes it. ``jobs`` has (position, job) pairs, longest first."""
    import joblib

    with joblib.parallel_config("loky", initializer=_start_worker, initargs=(os.getpid(),)):
        parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ tasks")  # joblib counts them when interrupted.
            _, smallest = jobs[-1]
            _warm_up(parallel, smallest, tables[smallest.dataset])
            yield from parallel(
                joblib.delayed(_work_in_worker)(index, job, tables[job.dataset])
                for index, job in jobs
            )
    except (pickle.PicklingError, BrokenExecutor) as error:
        if isinstance(error, pickle.PicklingError) or "un-serialize" in str(error):
            # joblib gives the first error as a traceback in quotes, whose last line is its message.
            traceback = str(error.__cause__ or error).strip('\n"')
            cause = traceback.splitlines()[-1]
            raise _UnsentError(
                f"a method cannot be sent to other processes ({cause}); give jobs=1 (--jobs 1)"
            ) from None
        raise MethodError(
            "a worker process died, perhaps for lack of memory; run again with fewer jobs"
        ) from None


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Block Ctrl-C, so that workers started meanwhile never get it, and print no traceback."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Its start would lift the block.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _start_worker(parent: int) -> None:
    """Prepare a new worker process."""
    collect_rarely()
    _exit_with_parent(parent)


def _exit_with_parent(parent: int) -> None:
    """Make this worker exit when its parent does. A parent that is killed cannot stop it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()


def _work_in_worker(index: int, job: FoldJob, table: Divisible) -> FinishedJob:
    """Do `work` on one thread. After the first job, hide all objects from the garbage collector.

    joblib collects garbage every second, and would go through numba's many objects each time.
    """
    with one_thread():
        done = work(index, job, table)
    _freeze_heap_once()
    return done


@cache  # Asking the collector whether it is done would count every frozen object, for each job.
def _freeze_heap_once() -> None:
    gc.freeze()


def _warm_up(parallel: "joblib.Parallel", job: FoldJob, table: Divisible) -> None:
    """Start the workers, and compile each kernel just once, for all of them to load from disk.

    One worker compiles the kernels that a fold needs last, while a small job here does the rest.
    """
    import joblib

    tasks = [joblib.delayed(_compile_last_kernels)(job)]
    # The other workers only unpickle the experiment, which makes them import its modules.
    tasks += [joblib.delayed(_itself)(job.experiment)] * (parallel.n_jobs - 1)
    with ExitStack() as stack:
        with _holding_ctrl_c():
            started = stack.enter_context(closing(parallel(tasks)))
        work(0, _on_few_rows(job, 300), table)
        list(started)  # Waits for the workers.


def _compile_last_kernels(job: FoldJob) -> None:
    from treesearch.core.jit import always_compiled

    with always_compiled():
        job.experiment.warm_up(list(job.contestants.values()))


def _itself(value: T) -> T:
    return value


def _unpacked(packed: bytes) -> object:
    """Unpickle a value. It travels as bytes, since a Dask worker dies of a task it cannot load."""
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise MethodError(
            f"a worker cannot import the module {error.name!r}; install it on every worker"
        ) from None


def _work_packed(index: int, packed: bytes, table: Divisible) -> FinishedJob:
    job = _unpacked(packed)
    assert isinstance(job, FoldJob)
    with one_thread():
        return work(index, job, table)


def run_on_dask(
    jobs: Sequence[FoldJob], tables: Mapping[str, Divisible], scheduler: "str | distributed.Client"
) -> Generator[FinishedJob, None, None]:
    """Yield each job as it finishes on the cluster at an address, or on that of a client."""
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise MethodError(
            "a scheduler needs Dask; install treesearch with its dask extra"
        ) from None
    try:
        packed = [cloudpickle.dumps(job) for job in jobs]
    except (pickle.PicklingError, TypeError) as error:
        raise MethodError(
            f"a method cannot be sent to the workers ({error}); run it without a scheduler"
        ) from None
    with ExitStack() as stack:
        if not isinstance(scheduler, str):
            client = scheduler
        else:
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=10))
            except (OSError, ValueError):
                raise MethodError(
                    f"no Dask scheduler answers at {scheduler}; start one, or correct the address"
                ) from None
        # Submitted rather than scattered, so that a table lost with its worker can be made again.
        remote_tables = {
            name: client.submit(_unpacked, cloudpickle.dumps(table), pure=False)
            for name, table in tables.items()
        }
        futures = {
            client.submit(
                _work_packed, index, packed[index], remote_tables[job.dataset], pure=False
            ): index
            for index, job in enumerate(jobs)
        }
        stack.callback(client.cancel, list(futures))
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:
                index = futures[future]
                yield FinishedJob(index, dict.fromkeys(jobs[index].contestants, _message(error)))
