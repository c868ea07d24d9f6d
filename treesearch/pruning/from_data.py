"""Growing and pruning in one step, for callers that have data but no tree."""

from typing import TypedDict

import numpy as np
from attrs import evolve

from treesearch.constraints.built_in import LeafSize
from treesearch.constraints.growing import ConstrainedGrower
from treesearch.constraints.mending import check_kept, mended
from treesearch.core.driver import Watch
from treesearch.core.threads import thread_count
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import Split
from treesearch.fitting.goal import Goal
from treesearch.fitting.rows import HOLDOUT_SHARE, set_aside
from treesearch.growing.choice import stopping_of
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.goals import (
    AUTO,
    Means,
    approach_to,
    pursue,
    weighted_rows,
    weighted_tree,
    with_constraints_of,
)
from treesearch.pruning.large_tables import affordable_threads, grown_start
from treesearch.pruning.method import Method, check_task
from treesearch.pruning.operators import rewrites
from treesearch.pruning.prune import evidence_for
from treesearch.pruning.running import Result, TreeSearcher
from treesearch.pruning.soft import shrink
from treesearch.tree.tree import Grower, Tree

_USUAL_MIN_LEAF = 2


class MethodRows(TypedDict):
    """The rows that a method gets, by the names of `prune`'s arguments."""

    train: Dataset
    holdout: Dataset | None


def data_for(method: Method, data: Dataset, seed: int, share: float = HOLDOUT_SHARE) -> MethodRows:
    """The ``train`` and ``holdout`` that a method gets: a holdout only if it needs one."""
    if "holdout" not in method.needs:
        return MethodRows(train=data, holdout=None)
    train, holdout = set_aside(data, share, seed)
    return MethodRows(train=train, holdout=holdout)


def grow_and_prune(
    data: Dataset,
    asked: str | Method,
    goal: Goal,
    grower: Grower,
    watch: Watch,
    *,
    regrow: bool,
    share: float,
    seed: int,
    cv: int | list[Split] | None = None,
    n_jobs: int | None = None,
) -> tuple[Tree, Result]:
    """Grow a tree and prune it by the method ``asked`` for. Returns the full tree and the result.

    With ``regrow``, "auto" may pick a method that makes new tests. If the method needs a holdout,
    that is the first of any explicit splits in ``cv``, or else a ``share`` of the rows.
    """
    schema = data.schema
    totals = np.zeros(1) if schema.classes is None else class_totals(data)
    means: Means = "regrowing" if regrow else "folds"
    method, class_factors = approach_to(goal, asked, schema, totals, means)
    check_task(method, schema)
    n_threads = affordable_threads(method, data, thread_count(n_jobs))
    goal = _with_least_leaf(with_constraints_of(method, goal), method, grower)
    if goal.constraints:
        grower = ConstrainedGrower(grower, goal.constraints)

    rows = data_for(method, data, seed, share)
    if rows["holdout"] is not None and isinstance(cv, list):
        fit_rows, test_rows = cv[0]
        rows = MethodRows(train=data.take(fit_rows), holdout=data.take(test_rows))
        cv = None

    if class_factors is None:
        full = grown_start(method, grower, rows["train"])
    else:
        weighted = grown_start(method, grower, weighted_rows(rows["train"], class_factors))
        full = weighted_tree(weighted, 1 / class_factors)
    evidence = evidence_for(method, full, **rows, grower=grower, seed=seed)
    evidence = evolve(evidence, cv=cv, goal=goal, n_threads=n_threads)
    return full, pursue(TreeSearcher(method, watch), evidence, class_factors)


def _with_least_leaf(goal: Goal, method: Method, grower: Grower) -> Goal:
    """The goal, with the grower's least leaf as a constraint if the method makes new splits."""
    min_leaf = stopping_of(grower).min_leaf
    if min_leaf <= _USUAL_MIN_LEAF or not any(map(rewrites, method.operators)):
        return goal
    return evolve(goal, constraints=[*goal.constraints, LeafSize(rows=min_leaf)])


def shrunk_within(
    tree: Tree, strength: float, asked: str | Method, goal: Goal, data: Dataset
) -> Tree:
    """The tree after `shrink`, with its values adjusted again if that has broken a constraint."""
    if not strength:
        return tree
    if asked != AUTO:
        goal = with_constraints_of(as_method(asked), goal)
    constraints = goal.constraints
    tree = mended(shrink(tree, strength), constraints, data)
    check_kept(tree, constraints, data)
    return tree


def class_totals(data: Dataset) -> Floats:
    """Each class's weight."""
    n_classes = len(data.schema.classes or ())
    return np.asarray(np.bincount(data.y, data.weights, n_classes), np.float64)
