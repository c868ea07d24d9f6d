"""The contract of a pruning method, which is tried on small trees."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import cast

import numpy as np
from attrs import evolve, frozen

from treesearch.constraints.protocol import ChecksSplits, Constraint, broken
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError
from treesearch.core.space import Move, S, Space, Strategy
from treesearch.core.values import Array
from treesearch.data.dataset import Dataset
from treesearch.data.extras import MissingExtraError
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.teacher import Teaching, taught_rows
from treesearch.growing.c45 import C45
from treesearch.growing.cart import Cart
from treesearch.pruning.applying import Applier
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.method import Method
from treesearch.pruning.node_tables import NodeTable, Recounted, UnavailableError
from treesearch.pruning.operators import (
    SITES,
    Graft,
    Operator,
    Prune,
    effect_of,
    grafts_only_largest,
    is_local,
    rewrites,
    where_of,
)
from treesearch.pruning.prune import prune
from treesearch.pruning.running import Result
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.tree import Tree

MOST_ROWS = 120
_MOST_CLASSES = 40
_MOST_LOOKS = 5_000
"""On these small trees, a search that asks for moves more often is taken to loop."""


def check_method(method: Method, name: str, rows: Dataset | None) -> None:
    """Raise `MethodError` if a method breaks the contract. ``name`` is the part that is blamed."""
    for evidence in examples(_suitable_rows(method) if rows is None else rows):
        for problem in _problems(method, evidence):
            raise MethodError(f"{name} breaks the contract on {evidence.tree!r}: {problem}")


def made_up_rows(n_classes: int | None) -> Dataset:
    """A small table with missing values and an unseen category. Without classes, y is a number.

    The classes are bands of that number, with about as many rows in each.
    """
    import pandas as pd

    random = np.random.default_rng(0)
    size = random.normal(size=MOST_ROWS)
    colour = random.integers(3, size=MOST_ROWS)
    y: Array = size + colour + random.normal(size=MOST_ROWS)
    if n_classes is not None:
        ranks = y.argsort().argsort()
        y = ranks * n_classes // len(y)
    size[random.random(MOST_ROWS) < 0.1] = np.nan
    colours = pd.Categorical.from_codes(colour, ["red", "green", "blue", "never seen"])
    noise = random.integers(5, size=MOST_ROWS)
    X = pd.DataFrame({"size": size, "colour": colours, "noise": noise})
    return Dataset.from_xy(X, y, task="regression" if n_classes is None else "classification")


def _suitable_rows(method: Method) -> Dataset:
    """Made-up rows on which the method runs.

    A cost matrix suits only one number of classes, so each number is tried in turn. If none
    suits, the first rows are returned, and the check then fails on them with the method's error.
    """
    class_counts = [None] if method.task == "regression" else [*range(2, _MOST_CLASSES + 1)]
    tried = []
    for n_classes in class_counts:
        rows, classes_suit = _with_extras(method, made_up_rows(n_classes))
        if classes_suit:
            return rows
        tried.append(rows)
    return tried[0]


def _with_extras(method: Method, rows: Dataset) -> tuple[Dataset, bool]:
    """The rows with the extra columns that the method asks for, and whether their classes suit it.

    A run names one missing column at a time, so it is repeated until none is missing. The classes
    suit if the method then runs, or raises a `MethodError` that does not mention them.
    """
    while True:
        try:
            _run(method, next(examples(rows)))
        except MissingExtraError as error:
            if error.name in rows.extras:
                raise
            random = np.random.default_rng(len(rows.extras))  # Each column gets its own seed.
            flags = random.random(len(rows)) < 0.4
            rows = rows.with_extras(**{error.name: flags})
        except (ValueError, IndexError) as error:
            has_other_cause = isinstance(error, MethodError) and "class" not in str(error)
            return rows, has_other_cause
        else:
            return rows, True


def examples(rows: Dataset) -> Iterator[Evidence]:
    """Trees of depth 3 and 2, and a one-leaf tree, each with its rows."""
    train, holdout = rows.split(0.3)
    for depth in (3, 2, 1):
        grower = Cart(max_depth=depth) if rows.schema.is_regression else C45(max_depth=depth)
        tree = grower(train)
        if depth == 1:
            tree = tree.cut(tree.ids[:1])  # Cutting at the root leaves one leaf.
        yield Evidence(tree, train, holdout, grower)


@frozen
class _LoopGuard:
    """A progress report that ends a search which asks for moves too often."""

    strategy: Strategy

    def __call__(self, looks: int, total: int | None) -> None:
        if looks > _MOST_LOOKS + 2 * (total or 0):
            raise MethodError(
                f"{self.strategy!r} asked for moves {looks:,} times on a small tree, so could "
                "loop for ever; make it remember states, demand a gain, or have a budget attribute"
            )


def _run(method: Method, evidence: Evidence, trace: bool = False) -> Result:
    """Prune an example's tree. Only rewrites can lead back to a tree, so only they are guarded."""
    rewriting = any(map(rewrites, method.operators))
    guard = _LoopGuard(method.strategy) if rewriting else None
    return prune(
        evidence.tree,
        method,
        train=evidence.train,
        holdout=evidence.holdout,
        trace=trace,
        progress=guard,
    )


def _problems(method: Method, evidence: Evidence) -> Iterator[str]:
    """A sentence for each promise that the method breaks on one tree."""
    tree = evidence.tree
    simplifies = not method.constraints and not any(map(rewrites, method.operators))
    for cost in method.evaluations:
        if isinstance(cost, LeafCost) and not _is_local(cost, evidence):
            yield "a node's cost depends on other nodes; read those as node.parent or node.root"
    for operator in method.operators:
        yield from _false_declarations(operator, evidence)
    if method.teacher is not None and not _teaches_alike(method.teacher, evidence):
        yield "another run gave other rows; keep no state, and seed any randomness by evidence.seed"
    for constraint in method.constraints:
        if not _agrees_on_splits(constraint, evidence):
            yield "allows_splits and violations disagree; a split is allowed unless it breaks it"

    first = _run(method, evidence)
    traced = _run(method, evidence, trace=True)
    if simplifies and not first.tree.is_grafting_of(tree):
        yield "the result is not a simplification of the tree; keep its tests, in their order"
    if any(_run(method, evidence).tree != first.tree for _ in range(3)):
        yield "another run gave another tree; keep no state, and seed any randomness"
    if traced.tree != first.tree:
        yield "the move-by-move search and the fast path differ; score each branch by itself"

    assert traced.trace is not None
    simplifying = {operator.name for operator in method.operators if not rewrites(operator)}
    moves_seen = (move for look in traced.trace.looks for move in look)
    for move in islice(moves_seen, _MOST_LOOKS):
        if move.operator in simplifying and not move.state.is_grafting_of(move.source):
            yield f"{move.operator} at node {move.place} leaves ≤G; declare it a rewrite"
        if not gains_as_said(move, traced.trace.space):
            yield f"{move.operator} at node {move.place} changes the tree outside that branch"


def _teaches_alike(teacher: Teaching, evidence: Evidence) -> bool:
    """Whether two calls of a teacher give the same rows."""
    first, second = taught_rows(teacher, evidence), taught_rows(teacher, evidence)
    pairs = (first.X, second.X), (first.y, second.y), (first.weights, second.weights)
    return all(np.array_equal(one, other, equal_nan=True) for one, other in pairs)


def _agrees_on_splits(constraint: Constraint, evidence: Evidence) -> bool:
    """Whether a constraint's ``allows_splits``, if it has one, agrees with its ``violations``."""
    tree, rows = evidence.tree, evidence.train
    if not implements(constraint, ChecksSplits):
        return True
    allows_all = bool(np.asarray(constraint.allows_splits(tree, rows))[~tree.is_leaf].all())
    is_kept = not broken(tree, [cast(Constraint, constraint)], rows)
    if is_kept or not allows_all:
        return is_kept == allows_all
    # It may be broken for a reason that no split gives, and is then broken by one leaf too.
    return bool(broken(tree.cut(tree.ids[:1]), [cast(Constraint, constraint)], rows))


def gains_as_said(move: Move[S], space: Space[S]) -> bool:
    """Whether a move's gain is the change in the space's value. True if that is not finite."""
    before, after = space.value(move.source), space.value(move.state)
    if before is None or after is None or not math.isfinite(before - after):
        return True
    return math.isclose(after, before + move.gain, rel_tol=1e-6, abs_tol=1e-9)


def _false_declarations(operator: Operator, evidence: Evidence) -> Iterator[str]:
    """A sentence for each thing that an operator declares but does not do."""
    tree, applier = evidence.tree, Applier(operator, evidence)
    where, effect = where_of(operator), effect_of(operator)
    if where and (applier.sites(tree) != SITES[where](tree)).any():
        yield f"it declares where = {where!r}, but its sites are other nodes"
    if effect in ("cut", "graft"):
        built_in = Prune() if effect == "cut" else Graft(grafts_only_largest(operator))
        for node in tree.ids[applier.sites(tree)].tolist():
            expected = list(built_in.apply(tree, node, evidence.train))
            if list(operator.apply(tree, node, applier.data)) != expected:
                yield f"it declares effect = {effect!r}, but at node {node} it does something else"
    if is_local(operator) and not _moves_are_local(applier, tree):
        yield "it declares local = True, but its moves at a node change when another branch is cut"


def _moves_are_local(applier: Applier, tree: Tree) -> bool:
    """Whether an operator's moves at each node stay the same when all other branches are cut."""

    def new_branches(state: Tree, node: int) -> list[Tree]:
        """The branch that each of the operator's moves puts in the node's place."""
        at = state.position(node)
        made = applier.made(state, at) if applier.sites(state)[at] else ()
        return [other.branch(other.ids[at]) for other in made]

    positions = np.arange(tree.n_nodes)
    for at, node in enumerate(tree.ids.tolist()):
        # Nodes are in preorder, so those neither above nor below this one lie wholly to one side.
        is_elsewhere = (tree.end <= at) | (positions >= tree.end[at])
        if new_branches(tree, node) != new_branches(tree.cut_at(is_elsewhere), node):
            return False
    return True


def _is_local(cost: LeafCost, evidence: Evidence) -> bool:
    """Whether each node costs the same alone, or with just the path to it, as in the whole tree."""
    tree = evidence.tree
    leaf_only = evolve(cost, split=None)
    in_whole_tree, _ = leaf_costs(cost, NodeTable(tree, evidence))

    def cost_in_isolation(at: int) -> float:
        if not tree.schema.is_regression and tree.decision is None:
            alone = np.array([at])
            try:
                table = Recounted(tree, evidence, alone, tree.counts[alone], tree.node_depth[alone])
                costs_alone, _ = leaf_costs(leaf_only, table)
                return float(costs_alone[0])
            except UnavailableError:  # The cost reads more than the node's counts and depth.
                pass
        is_ancestor = (np.arange(tree.n_nodes) < at) & (tree.end > at)
        path = tree.cut_at(~is_ancestor)
        costs_on_path, _ = leaf_costs(leaf_only, NodeTable(path, evidence))
        return float(costs_on_path[path.position(tree.ids[at])])

    with_rows = np.flatnonzero(tree.n > 0)
    in_isolation = [cost_in_isolation(at) for at in with_rows.tolist()]
    return bool(np.allclose(in_isolation, in_whole_tree[with_rows]))
