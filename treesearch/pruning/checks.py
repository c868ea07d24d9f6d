"""The contract that every method and part must keep."""

import math
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treesearch.core.declarations import declared
from treesearch.core.errors import BudgetWarning, MethodError
from treesearch.core.local import BottomUp, HillClimbing
from treesearch.core.space import Move, Strategy
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.data.extras import MissingExtraError
from treesearch.growing.c45 import C45
from treesearch.growing.cart import Cart
from treesearch.pruning import costs
from treesearch.pruning.applying import Applier
from treesearch.pruning.evaluations import LeafCost, name_of
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.goals import LoneLeafWarning
from treesearch.pruning.method import Method
from treesearch.pruning.node_tables import NodeTable, Recounted, UnavailableError
from treesearch.pruning.operators import (
    SITES,
    Graft,
    Operator,
    Prune,
    effect_of,
    is_local,
    rewrites,
    where_of,
)
from treesearch.pruning.prune import prune
from treesearch.pruning.rewriting import Unprune
from treesearch.pruning.running import Result
from treesearch.pruning.scoring import leaf_costs
from treesearch.pruning.selection import Selection
from treesearch.tree.tree import Tree

_MOST_CLASSES = 40
_MOST_LOOKS = 5_000
"""On these small trees, a search that asks for moves more often is taken to loop."""


def check_part(part: Any, data: Data | None = None) -> None:
    """Raise `MethodError` if a method, operator, evaluation, strategy or selection misbehaves.

    The part is run on small trees with empty leaves and unknown values, and on a lone leaf. It
    must keep to what it declares, end, repeat itself, give the same tree traced and on the fast
    paths, report gains that match f, and as a leaf cost look at one node at a time.

    Args:
        part: What to check.
        data: Rows to grow the trees from, for a part that is tied to certain features. By default
            rows are made up, with as many classes and whichever extras the part needs.
    """
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        warnings.simplefilter("ignore", LoneLeafWarning)
        for method in _methods_around(part):
            rows = _suitable_rows(method) if data is None else _sample(as_dataset(data))
            for evidence in _examples(rows):
                for problem in _problems(method, evidence):
                    raise MethodError(
                        f"{name_of(part)} breaks the contract on {evidence.tree!r}: {problem}"
                    )


def _methods_around(part: Any) -> list[Method]:
    cost = costs.training_loss(1.0)
    if isinstance(part, Method):
        return [part]
    if isinstance(part, Strategy):
        undone = declared(part, "ends", about="search") and "optimum" not in getattr(
            part, "requires", ()
        )
        return [
            Method([Prune(), *more], cost, part) for more in ([], [Unprune()])[: 1 + bool(undone)]
        ]
    if isinstance(part, Operator):
        # Beside cuts, an operator meets trees that it has not made.
        return [Method([part], cost, BottomUp()), Method([Prune(), part], cost, HillClimbing())]
    if isinstance(part, Selection):
        return [Method([Prune()], [cost, costs.training_loss(3.0)], BottomUp(), part)]
    return [Method([Prune()], part, BottomUp())]


def _made_up(classes: int | None) -> Dataset:
    import pandas as pd

    random = np.random.default_rng(0)
    size = random.normal(size=120)
    colour = random.integers(3, size=120)
    y: Any = size + colour + random.normal(size=120)
    if classes is not None:
        y = y.argsort().argsort() * classes // len(y)
    size[random.random(120) < 0.1] = np.nan
    colours = pd.Categorical.from_codes(colour, ["red", "green", "blue", "never seen"])
    X = pd.DataFrame({"size": size, "colour": colours, "noise": random.integers(5, size=120)})
    return Dataset.from_xy(X, y, task="regression" if classes is None else "classification")


def _suitable_rows(method: Method) -> Dataset:
    """A cost matrix suits one number of classes only. If none suits, two show what is wrong."""
    counts = [None] if method.task == "regression" else [*range(2, _MOST_CLASSES + 1)]
    tried = []
    for classes in counts:
        rows, scored = _with_extras(method, _made_up(classes))
        if scored:
            return rows
        tried.append(rows)
    return tried[0]


def _with_extras(method: Method, rows: Dataset) -> tuple[Dataset, bool]:
    """The rows with the extras that the method asks for, and whether it then runs."""
    while True:
        try:
            _run(method, next(_examples(rows)))
        except MissingExtraError as error:
            if error.name in rows.extras:
                raise
            flags = np.random.default_rng(len(rows.extras)).random(len(rows)) < 0.4
            rows = rows.with_extras(**{error.name: flags})
        except (ValueError, IndexError) as error:
            return rows, isinstance(error, MethodError) and "class" not in str(error)
        else:
            return rows, True


def _sample(data: Dataset) -> Dataset:
    return data.take(np.random.default_rng(0).permutation(len(data))[:120])


def _examples(rows: Dataset) -> Iterator[Evidence]:
    train, holdout = rows.split(0.3)
    for depth in (3, 2, 1):
        grower = Cart(max_depth=depth) if rows.schema.is_regression else C45(max_depth=depth)
        tree = grower(train)
        yield Evidence(tree if depth > 1 else tree.cut(tree.ids[:1]), train, holdout, grower)


@frozen
class _LoopGuard:
    strategy: Strategy

    def __call__(self, looks: int, total: int | None) -> None:
        if looks > _MOST_LOOKS + 2 * (total or 0):
            raise MethodError(
                f"{self.strategy!r} asked for moves {looks:,} times on a small tree, so could "
                "loop for ever; make it remember states, demand a gain, or have a budget attribute"
            )


def _run(method: Method, evidence: Evidence, **options: Any) -> Result:
    rewriting = any(map(rewrites, method.operators))
    guard = _LoopGuard(method.strategy) if rewriting else None
    return prune(
        evidence.tree,
        method,
        train=evidence.train,
        holdout=evidence.holdout,
        **options,
        progress=guard,
    )


def _problems(method: Method, evidence: Evidence) -> Iterator[str]:
    tree = evidence.tree
    simplifies = not any(map(rewrites, method.operators))
    for cost in method.evaluations:
        if isinstance(cost, LeafCost) and not _is_local(cost, evidence):
            yield "a node's cost depends on other nodes; read those as node.parent or node.root"
    for operator in method.operators:
        yield from _false_declarations(operator, evidence)
    first, traced = _run(method, evidence), _run(method, evidence, trace=True)
    if simplifies and not first.tree.is_grafting_of(tree):
        yield "the result is not a simplification of the tree; keep its tests, in their order"
    if any(_run(method, evidence).tree != first.tree for _ in range(3)):
        yield "another run gave another tree; keep no state, and seed any randomness"
    if traced.tree != first.tree:
        yield "the move-by-move search and the fast path differ; score each branch by itself"
    assert traced.trace is not None
    simplifying = {operator.name for operator in method.operators if not rewrites(operator)}
    for move in islice((move for look in traced.trace.looks for move in look), _MOST_LOOKS):
        if move.operator in simplifying and not move.state.is_grafting_of(move.source):
            yield f"{move.operator} at node {move.place} leaves ≤G; declare it a rewrite"
        if not _gains_as_said(move, traced.trace.space):
            yield f"{move.operator} at node {move.place} changes the tree outside that branch"


def _gains_as_said(move: Move[Tree], space: Any) -> bool:
    before, after = space.value(move.source), space.value(move.state)
    if before is None or after is None or not math.isfinite(before - after):
        return True
    return math.isclose(after, before + move.gain, rel_tol=1e-6, abs_tol=1e-9)


def _false_declarations(operator: Operator, evidence: Evidence) -> Iterator[str]:
    tree, applier = evidence.tree, Applier(operator, evidence)
    where, effect = where_of(operator), effect_of(operator)
    if where and (applier.sites(tree) != SITES[where](tree)).any():
        yield f"it declares where = {where!r}, but its sites are other nodes"
    if effect in ("cut", "graft"):
        model = Prune() if effect == "cut" else Graft(getattr(operator, "largest", False))
        for node in tree.ids[applier.sites(tree)].tolist():
            expected = list(model.apply(tree, node, evidence.train))
            if list(operator.apply(tree, node, applier.data)) != expected:
                yield f"it declares effect = {effect!r}, but at node {node} it does something else"
    if is_local(operator) and not _moves_are_local(applier, tree):
        yield "it declares local = True, but its moves at a node change when another branch is cut"


def _moves_are_local(applier: Applier, tree: Tree) -> bool:
    def branches(state: Tree, node: int) -> list[Tree]:
        at = state.position(node)
        made = applier.made(state, at) if applier.sites(state)[at] else ()
        return [other.branch(other.ids[at]) for other in made]

    for at, node in enumerate(tree.ids.tolist()):
        every = np.arange(tree.n_nodes)
        apart = (tree.end <= at) | (every >= tree.end[at])
        if branches(tree, node) != branches(tree.cut_at(apart), node):
            return False
    return True


def _is_local(cost: LeafCost, evidence: Evidence) -> bool:
    """Whether each node costs the same alone, or with just the path to it, as in the whole tree."""
    tree, of_leaves = evidence.tree, evolve(cost, split=None)
    together = leaf_costs(cost, NodeTable(tree, evidence))[0]

    def apart(at: int) -> float:
        if not tree.schema.is_regression and tree.decision is None:
            own = np.array([at])
            try:
                table = Recounted(tree, evidence, own, tree.counts[own], tree.node_depth[own])
                return float(leaf_costs(of_leaves, table)[0][0])
            except UnavailableError:
                pass
        every = np.arange(tree.n_nodes)
        path = tree.cut_at((every >= at) | (tree.end <= at))
        return float(
            leaf_costs(of_leaves, NodeTable(path, evidence))[0][path.position(tree.ids[at])]
        )

    filled = np.flatnonzero(tree.n > 0)
    return bool(np.allclose([apart(at) for at in filled.tolist()], together[filled]))
