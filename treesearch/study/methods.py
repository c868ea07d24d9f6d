"""Comparing pruning methods."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

import numpy as np

from treesearch.core.errors import MethodError, check_whole
from treesearch.data import datasets
from treesearch.data.dataset import Dataset
from treesearch.pruning.catalogue import BUILT_IN, as_method
from treesearch.pruning.method import Method, check_task, suits
from treesearch.study.bias import Pruning
from treesearch.study.design import Division, name_parts, open_sources, seed_for
from treesearch.study.noise import Noise
from treesearch.study.results import Study
from treesearch.study.runner import Entry, Running, run
from treesearch.tree.tree import Grower

BASELINE = "none"


def _named(methods: Any) -> dict[str, Method]:
    return name_parts(list(BUILT_IN) if methods is None else methods, as_method, "method")


def _with_baseline(methods: Mapping[str, Method]) -> dict[str, Method]:
    if methods.get(BASELINE, as_method(BASELINE)) != as_method(BASELINE):
        raise MethodError(f"the name {BASELINE!r} is the unpruned tree's; give yours another")
    return {BASELINE: as_method(BASELINE), **methods}


def compare(
    data: Any,
    methods: Any = None,
    *,
    folds: int = 10,
    repeats: int = 1,
    splits: int | None = None,
    seed: int = 0,
    grower: Grower | None = None,
    read_options: Mapping[str, Any] | None = None,
    bias: bool | Literal["exact"] = True,
    noise: Noise = 0.0,
    **running: Unpack[Running],
) -> Study:
    """Compare pruning methods on the same folds. A failing method or file does not stop the rest.

    Args:
        data: A dataset, an (X, y) pair, a file or a built-in set's name; or a list of them, or a
            mapping from names.
        methods: A list of names and `Method` objects, or a mapping from names. By default, every
            built-in method that suits the target.
        folds: The folds of stratified cross-validation.
        repeats: How many times to repeat it.
        splits: In its place, this many random splits: 30% to test, and of the rest, for methods
            that need a holdout, 70% to grow and 30% to prune.
        seed: The seed of every random choice.
        grower: By default C4.5, or CART for a numeric target.
        read_options: Keyword arguments of `read`, for the files.
        bias: Whether to split each method's excess error into its parts. That runs more searches,
            which for a function of whole trees score up to 1,000 prunings a fold. "exact" also
            measures methods that graft against `Optimal`.
        noise: The share of each fold's training labels to change to another class, or a function
            from the training `Dataset` to another. Test rows stay as they are.
        **running: ``jobs``, the number of processes (1 by default; None for all cores);
            ``cache``, a folder in which finished folds are stored and found again;
            ``cache_key``, without which no result of your own code is stored; ``scheduler``, a
            Dask scheduler's address or a client; ``progress``, called with (done, total).
    """
    division, named = Division(folds, repeats, splits, seed), _named(methods)
    tables, unread = open_sources(data, **(read_options or {}))
    if not any(suits(method, t.schema) for method in named.values() for t in tables.values()):
        check_task(next(iter(named.values())), next(iter(tables.values())).schema)
    entries = {}
    for name, table in tables.items():
        asked = {n: m for n, m in named.items() if methods is not None or suits(m, table.schema)}
        entries[name] = Entry(table, division.of(table.y), _with_baseline(asked))
    records, failures = run(Pruning(grower, bias, noise), entries, seed, **running)
    return Study(
        methods=named,
        baseline=BASELINE,
        protocol=str(division),
        seed=seed,
        failures=[*unread, *failures],
        records=records,
        datasets=tables,
    )


def led_study(
    methods: Any = None,
    *,
    rows: int = 500,
    samples: int = 20,
    noise: float = 0.1,
    seed: int = 0,
    **running: Unpack[Running],
) -> Study:
    """Compare methods on fresh samples of the LED domain, tested on its true distribution.

    Errors are exact and the optimum is the true one, so the bias owes nothing to a small test
    fold. The other arguments are those of `compare`.
    """
    check_whole("samples", samples, 2)
    check_whole("seed", seed, 0)
    named = _named(methods)
    parts = [datasets.led(rows, noise, seed=seed_for(seed, turn)) for turn in range(samples)]
    parts.append(datasets.led_distribution(noise))
    X, y, weights = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("X", "y", "weights")
    )
    table = Dataset(X, y, weights, parts[0].schema, "led")
    truth = np.arange(rows * samples, len(table))
    splits = [(train, truth) for train in np.arange(rows * samples).reshape(samples, rows)]
    records, failures = run(
        Pruning(), {"led": Entry(table, splits, _with_baseline(named))}, seed, **running
    )
    return Study(
        methods=named,
        baseline=BASELINE,
        protocol=f"{samples} samples of {rows} rows, each tested on the true distribution",
        seed=seed,
        failures=failures,
        records=records,
        datasets={"led": table},
        independent=True,
    )
