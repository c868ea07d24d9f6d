"""Running a study: serve what is stored, work out the rest, and store it as it comes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Protocol, TypedDict, Unpack, runtime_checkable

from attrs import evolve, frozen

from treesearch.core.errors import MethodError, check_whole
from treesearch.data.sampling import Split
from treesearch.io.files import PathLike
from treesearch.study.design import Divisible, Experiment, Failure, Record, seed_for
from treesearch.study.jobs import Answers, FoldJob, run_locally, run_on_dask
from treesearch.study.store import Store, code_version, fingerprint

if TYPE_CHECKING:
    import distributed


class Running(TypedDict, total=False):
    """Where and how a study runs. None of it changes the results."""

    jobs: int | None
    cache: PathLike | None
    cache_key: str | None
    scheduler: "str | distributed.Client | None"
    progress: Callable[[int, int], object] | None


@runtime_checkable
class _KeepsModels(Protocol):
    """An experiment whose records may hold models or predictions, which cannot be stored."""

    @property
    def keep(self) -> Sequence[str]: ...


@frozen(eq=False)
class Entry:
    """One data set's part in a study."""

    experiment: Experiment
    table: Divisible
    splits: Sequence[Split]
    contestants: Mapping[str, object]


def run(
    entries: Mapping[str, Entry], seed: int, **running: Unpack[Running]
) -> tuple[list[Record], list[Failure]]:
    """A record for each data set, contestant and fold. One failed fold fails its contestant."""
    for unknown in running.keys() - Running.__optional_keys__:
        raise MethodError(f"a study has no option {unknown!r}")
    processes = None if running.get("jobs") == -1 else running.get("jobs", 1)
    if processes is not None:
        check_whole("jobs", processes, 1)
    scheduler = running.get("scheduler")
    report_progress = running.get("progress") or (lambda done, total: None)
    jobs = _jobs_of(entries, seed)
    tables = {name: entry.table for name, entry in entries.items()}

    with closing(Store(running.get("cache"))) as store:
        keys: list[dict[str, str]] = [{} for _ in jobs]
        if running.get("cache"):
            keys = _store_keys(jobs, entries, running.get("cache_key"))
        answers = [_stored_answers(store, job_keys) for job_keys in keys]
        unfinished = [at for at, job in enumerate(jobs) if len(answers[at]) < len(job.contestants)]
        n_done = len(jobs) - len(unfinished)
        report_progress(n_done, len(jobs))

        to_run = [_without_answered(jobs[at], answers[at]) for at in unfinished]
        if to_run and scheduler is not None:
            results = run_on_dask(to_run, tables, scheduler)
        else:
            results = run_locally(to_run, tables, processes)
        with closing(results):
            for finished in results:
                at = unfinished[finished.position]
                _store_answers(store, keys[at], finished.answers)
                answers[at].update(finished.answers)
                n_done += 1
                report_progress(n_done, len(jobs))
    return _records_and_failures(jobs, answers)


def _jobs_of(entries: Mapping[str, Entry], seed: int) -> list[FoldJob]:
    """A job for each fold of each data set."""
    return [
        FoldJob(
            dataset=name,
            fold=fold,
            split=split,
            seed=seed_for(seed, fold, 1),
            experiment=entry.experiment,
            contestants=entry.contestants,
            version=code_version(),
        )
        for name, entry in entries.items()
        for fold, split in enumerate(entry.splits)
    ]


def _without_answered(job: FoldJob, answers: Answers) -> FoldJob:
    unanswered = {name: part for name, part in job.contestants.items() if name not in answers}
    return evolve(job, contestants=unanswered)


def _stored_answers(store: Store, keys: Mapping[str, str]) -> Answers:
    """The stored record of each contestant that has one. ``keys`` gives each contestant's key."""
    records = {name: store.get(key) for name, key in keys.items()}
    return {name: record for name, record in records.items() if record}


def _store_answers(store: Store, keys: Mapping[str, str], answers: Answers) -> None:
    """Store the records that have keys. Failures are not stored, so are tried again."""
    records = {name: answer for name, answer in answers.items() if not isinstance(answer, str)}
    store.put({keys[name]: record for name, record in records.items() if name in keys})


def _store_keys(
    jobs: Sequence[FoldJob], entries: Mapping[str, Entry], user_key: str | None
) -> list[dict[str, str]]:
    """For each job, the keys in the store of those contestants whose results may be stored.

    ``user_key`` is the study's ``cache_key``, which `fingerprint` explains.
    """
    import joblib

    table_hashes = {name: joblib.hash(entry.table) for name, entry in entries.items()}
    fingerprints = {name: _fingerprints(entry, user_key) for name, entry in entries.items()}
    keys = []
    for job in jobs:
        fold_hash = joblib.hash((table_hashes[job.dataset], job.split, job.seed))
        by_contestant = fingerprints[job.dataset]
        keys.append({name: f"{fold_hash}-{digest}" for name, digest in by_contestant.items()})
    return keys


def _fingerprints(entry: Entry, user_key: str | None) -> dict[str, str]:
    """A digest of the settings of each contestant whose results may be stored."""
    if isinstance(entry.experiment, _KeepsModels) and entry.experiment.keep:
        return {}
    digests = {
        name: fingerprint((entry.experiment, name, part), user_key)
        for name, part in entry.contestants.items()
    }
    return {name: digest for name, digest in digests.items() if digest is not None}


def _records_and_failures(
    jobs: Sequence[FoldJob], answers: Sequence[Answers]
) -> tuple[list[Record], list[Failure]]:
    """Sort the answers by data set and contestant. One that failed on any fold has no records."""
    folds: dict[tuple[str, str], list[Record]] = {}
    failures: dict[tuple[str, str], Failure] = {}
    for job, job_answers in zip(jobs, answers, strict=True):
        train_rows, test_rows = job.split
        for name in job.contestants:
            answer = job_answers[name]
            if isinstance(answer, str):
                failures.setdefault((job.dataset, name), Failure(job.dataset, name, answer))
                continue
            record = {"dataset": job.dataset, "method": name, "fold": job.fold, **answer}
            record.setdefault("train_rows", len(train_rows))
            record["test_rows"] = len(test_rows)
            if "kept_predictions" in answer:
                record["kept_rows"] = test_rows
            folds.setdefault((job.dataset, name), []).append(record)
    succeeded = [pair for pair in folds if pair not in failures]
    records = [record for pair in succeeded for record in folds[pair]]
    return records, list(failures.values())
