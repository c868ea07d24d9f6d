"""Comparing pruning methods."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, Unpack

import numpy as np
from attrs import evolve

from treesearch.constraints.protocol import Constraint, as_constraints
from treesearch.core.errors import MethodError, check_whole, suggestion
from treesearch.data import datasets
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import CrossValidation
from treesearch.pruning.catalogue import BUILT_IN, as_method, names
from treesearch.pruning.method import Method
from treesearch.study.design import (
    DataSources,
    Division,
    RowGroups,
    grouped,
    name_parts,
    open_sources,
    seed_for,
)
from treesearch.study.effort import with_shortfalls
from treesearch.study.entrants import (
    Entrant,
    EntrantLike,
    as_entrant,
    can_predict,
    check_can_predict,
)
from treesearch.study.experiment import Noise, PruningExperiment
from treesearch.study.results import Study, announced
from treesearch.study.runner import Entry, Running, run
from treesearch.study.scores import MetricsLike, for_tables, listed_metrics
from treesearch.tree.tree import Grower

UNPRUNED = "none"
Entrants: TypeAlias = EntrantLike | Sequence[EntrantLike] | Mapping[str, EntrantLike]


def _entrants_by_name(methods: Entrants | None) -> dict[str, Entrant]:
    return name_parts(list(BUILT_IN) if methods is None else methods, as_entrant, "method")


def _with_constraints(
    constraints: Sequence[Constraint], entrants: dict[str, Entrant], baseline: str
) -> dict[str, Entrant]:
    """The entrants with these constraints added, except to the unpruned tree.

    A built-in baseline that is not among them is entered, so that it gets the constraints too.
    """
    if not constraints:
        return entrants
    if baseline != UNPRUNED and baseline in names("method"):
        entrants = {**entrants, baseline: entrants.get(baseline) or as_method(baseline)}
    constrained = dict(entrants)
    for name, entrant in entrants.items():
        if not isinstance(entrant, Method):
            raise MethodError(
                f"{name!r} is not a Method, so it cannot be given constraints; leave constraints= "
                "out, and give them to each estimator that takes them"
            )
        if name != UNPRUNED:
            constrained[name] = evolve(entrant, constraints=[*entrant.constraints, *constraints])
    return constrained


def _with_baselines(methods: Mapping[str, Entrant], baseline: str = UNPRUNED) -> dict[str, Entrant]:
    """The methods with the baseline and the unpruned tree, which always runs for the frontier."""
    if methods.get(UNPRUNED, as_method(UNPRUNED)) != as_method(UNPRUNED):
        raise MethodError(f"the name {UNPRUNED!r} is the unpruned tree's; give yours another")
    if baseline not in methods and baseline not in names("method"):
        hint = suggestion(baseline, [*methods, UNPRUNED])
        raise MethodError(f"the baseline {baseline!r} is no method's name; {hint}")
    added = {name: as_method(name) for name in (UNPRUNED, baseline) if name not in methods}
    # The unpruned tree comes first, wherever the user listed it.
    return {UNPRUNED: as_method(UNPRUNED), **added, **methods}


def compare(
    data: DataSources,
    methods: Entrants | None = None,
    *,
    metrics: MetricsLike | None = None,
    constraints: Sequence[Constraint] | None = None,
    baseline: str = UNPRUNED,
    folds: int = 10,
    repeats: int = 1,
    splits: int | None = None,
    cv: CrossValidation | None = None,
    groups: RowGroups | Mapping[str, RowGroups] | None = None,
    seed: int = 0,
    grower: Grower | None = None,
    read_options: Mapping[str, object] | None = None,
    bias: bool | Literal["exact"] = True,
    noise: Noise = 0.0,
    rows: int | None = None,
    times: bool = False,
    effort: bool = False,
    keep: str | Iterable[str] = (),
    **running: Unpack[Running],
) -> Study:
    """Compare pruning methods on the same folds. A failing method or file does not stop the rest.

    Args:
        data: A dataset, an (X, y) pair, a file or a built-in set's name; or a list of them, or a
            mapping from names.
        methods: A list, or a mapping from names, of methods' names, `Method` objects, `Shrink` and
            `VoteOfPrunings` steps, and scikit-learn estimators. By default, every classic method
            that suits the target.
        metrics: A list of what `metric` takes. The first decides wins and ranks. The error is
            always measured too.
        constraints: What every method must keep to, apart from the unpruned tree.
        baseline: The name of the method that the others are tested against.
        folds: The folds of stratified cross-validation.
        repeats: How many times to repeat it.
        splits: In its place, this many random splits: 30% to test, and of the rest, for methods
            that need a holdout, 70% to grow and 30% to prune.
        cv: In its place, a scikit-learn splitter or (training rows, test rows) pairs.
        groups: Each row's group, or the name of the column that holds it; or a mapping from the
            sets' names to these. Folds and holdouts keep a group's rows together.
        seed: The seed of every random choice, except those that an estimator makes itself.
        grower: By default C4.5, or CART for a numeric target.
        read_options: Keyword arguments of `read`, for the files.
        bias: Whether to split each method's excess error into its parts. That runs more searches,
            which for a function of whole trees score up to 1,000 prunings a fold. "exact" also
            measures methods that graft against `Optimal`.
        noise: The share of each fold's training labels to change to another class, or a function
            from the training `Dataset` to another. Test rows stay as they are.
        rows: The most training rows in a fold, drawn at random.
        times: Whether to give each fit's processor time, growing included, as ``seconds``.
        effort: Whether to measure the methods as searches: the ``f`` that each reached, its
            ``shortfall`` from the best, and the ``states`` scored. It gives times too.
        keep: "trees", "predictions" or both, for `Study.trees` and `Study.predictions`. No fold is
            then stored or served.
        **running: ``jobs``, the number of processes (1 by default; None for all cores);
            ``cache``, a folder in which finished folds are stored and found again;
            ``cache_key``, without which no result of your own code is stored; ``scheduler``, a
            Dask scheduler's address or a client; ``progress``, called with (done, total).

    >>> study = compare("iris", ["ebp", "mdl"], metrics=["auc"], baseline="ebp", folds=3)
    >>> ebp = study.results[1]
    >>> ebp["auc"] > 0.9
    True
    """
    _refuse_options_of_read(running)
    division = Division(folds, repeats, splits, seed, cv)
    entrants = _with_constraints(as_constraints(constraints), _entrants_by_name(methods), baseline)
    measured = listed_metrics(metrics)
    experiment = PruningExperiment(
        grower, bias=bias, noise=noise, rows=rows, times=times or effort, effort=effort, keep=keep
    )
    tables, unread = open_sources(data, **(read_options or {}))
    tables = grouped(tables, groups)
    _check_something_can_run(list(entrants.values()), list(tables.values()))
    metrics_by_table, unsuited = for_tables(measured, tables, lambda table: table.schema.classes)

    entries = {}
    for name, bound_metrics in metrics_by_table.items():
        table = tables[name]
        # A method that the user named fails aloud, where one of the defaults is just left out.
        contestants = entrants if methods is not None else _able_to_predict(entrants, table)
        entries[name] = Entry(
            evolve(experiment, metrics=bound_metrics),
            table,
            division.of(table.y, table.X, table.groups),
            _with_baselines(contestants, baseline),
        )
    records, failures = run(entries, seed, **running)

    protocol = str(division)
    has_groups = any(table.groups is not None for table in tables.values())
    if has_groups and (cv is None or isinstance(cv, int)):
        protocol += ", with each group's rows together"
    study = Study(
        methods=entrants,
        baseline=baseline,
        protocol=protocol,
        seed=seed,
        failures=[*unread, *unsuited, *failures],
        records=with_shortfalls(records, entrants) if effort else records,
        datasets=tables,
        metrics=measured,
    )
    return announced(study)


def _able_to_predict(entrants: Mapping[str, Entrant], table: Dataset) -> dict[str, Entrant]:
    """The entrants that suit a data set's target."""
    return {
        name: entrant for name, entrant in entrants.items() if can_predict(entrant, table.schema)
    }


def _refuse_options_of_read(names: Iterable[str]) -> None:
    """Say where an option such as ``target=`` goes, since the command takes it directly."""
    unknown = [name for name in names if name not in Running.__annotations__]
    if not unknown:
        return
    from treesearch.io.reading import read  # It loads pyarrow, which built-in sets do not need.

    for name in unknown:
        if name in inspect.signature(read).parameters:
            raise MethodError(
                f"a study has no option {name!r}; for files, give read_options={{{name!r}: ...}}"
            )


def _check_something_can_run(entrants: list[Entrant], tables: list[Dataset]) -> None:
    """If no entrant suits any data set, raise the first entrant's error for the first set."""
    if not any(can_predict(entrant, table.schema) for entrant in entrants for table in tables):
        check_can_predict(entrants[0], tables[0].schema)


def led_study(
    methods: Entrants | None = None,
    *,
    rows: int = 500,
    samples: int = 20,
    noise: float = 0.1,
    seed: int = 0,
    **running: Unpack[Running],
) -> Study:
    """Compare methods on fresh samples of the LED domain, tested on its true distribution.

    Errors are exact and the optimum is the true one, so the bias owes nothing to a small test
    fold.

    Args:
        methods: As for `compare`.
        rows: The rows in each sample.
        samples: How many samples to draw.
        noise: Each segment's chance of being wrong.
        seed: The seed of the samples.
        **running: Where it runs and what it stores, as for `compare`.
    """
    check_whole("samples", samples, 2)
    check_whole("seed", seed, 0)
    entrants = _entrants_by_name(methods)

    # One table holds every sample, and after them the true distribution as weighted rows.
    parts = [datasets.led(rows, noise, seed=seed_for(seed, turn)) for turn in range(samples)]
    parts.append(datasets.led_distribution(noise))
    X = np.concatenate([part.X for part in parts])
    y = np.concatenate([part.y for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    table = Dataset(X, y, weights, parts[0].schema, "led")
    sample_rows = np.arange(rows * samples).reshape(samples, rows)
    distribution_rows = np.arange(rows * samples, len(table))
    splits = [(train, distribution_rows) for train in sample_rows]

    entry = Entry(PruningExperiment(), table, splits, _with_baselines(entrants))
    records, failures = run({"led": entry}, seed, **running)
    return Study(
        methods=entrants,
        baseline=UNPRUNED,
        protocol=f"{samples} samples of {rows} rows, each tested on the true distribution",
        seed=seed,
        failures=failures,
        records=records,
        datasets={"led": table},
        independent=True,
    )
