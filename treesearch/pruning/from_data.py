"""Growing and pruning in one step, for callers that have data but no tree."""

from typing import Any

import numpy as np

from treesearch.core.driver import Watch
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.pruning.goals import Goal, weighted_rows, weighted_tree
from treesearch.pruning.method import Method, check_task
from treesearch.pruning.prune import evidence_for, pursue
from treesearch.pruning.running import Result
from treesearch.tree.tree import Grower, Tree

HOLDOUT_SHARE = 0.3


def data_for(
    method: Method, data: Dataset, seed: int, share: float = HOLDOUT_SHARE
) -> dict[str, Any]:
    """The ``train`` and ``holdout`` that a method gets: a holdout only if it needs one."""
    if "holdout" not in method.needs:
        return {"train": data, "holdout": None}
    # One row grows a lone leaf, which no holdout can change.
    train, holdout = data.split(share, seed=seed) if len(data) > 1 else (data, data)
    return {"train": train, "holdout": holdout}


def grow_and_prune(
    data: Dataset,
    given: Any,
    goal: Goal,
    grower: Grower,
    watch: Watch,
    *,
    regrow: bool,
    share: float,
    seed: int,
    cv: Any = None,
) -> tuple[Tree, Result]:
    """The full tree and the result. With ``regrow``, "auto" may pick a method with new tests."""
    schema = data.schema
    totals = np.zeros(1) if schema.classes is None else class_totals(data)
    method = goal.method(given, schema, totals, "regrowing" if regrow else "folds")
    check_task(method, schema)
    rows = data_for(method, data, seed, share)
    if rows["holdout"] is not None and isinstance(cv, list):
        rows = {"train": data.take(cv[0][0]), "holdout": data.take(cv[0][1])}
        cv = None
    factors = goal.class_factors(given, schema, totals)
    if factors is None:
        full = grower(rows["train"])
    else:
        full = weighted_tree(grower(weighted_rows(rows["train"], factors)), 1 / factors)
    evidence = evidence_for(method, full, **rows, grower=grower, cv=cv, seed=seed)
    return full, pursue(goal, method, evidence, factors, watch, fast=True)


def class_totals(data: Dataset) -> Floats:
    return np.asarray(np.bincount(data.y, data.weights, len(data.schema.classes or ())), np.float64)
