"""The contract that every method and part must keep."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from treesearch.core.errors import BudgetWarning, MethodError
from treesearch.core.local import BottomUp
from treesearch.core.space import Strategy
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import holdout_rows
from treesearch.pruning import costs
from treesearch.pruning.evaluations import LeafCost, name_of
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.method import Method
from treesearch.pruning.nodes import Nodes, Trial
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.running import Result, prune
from treesearch.pruning.selection import Selection
from treesearch.tree.c45 import C45
from treesearch.tree.cart import Cart
from treesearch.tree.tree import Tree


def check_part(part: Any) -> None:
    """Raise `MethodError` if a method, operator, evaluation, strategy or selection misbehaves.

    The part is run on small trees with empty leaves and unknown values, and on a lone leaf. It
    must simplify the tree, repeat itself, give the same tree traced, untraced and on the fast
    path, report gains that match f, and as a leaf cost look at one node at a time.
    """
    method = _method_around(part)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BudgetWarning)
        for tree, train, holdout in _examples(method.task == "regression"):
            for problem in _problems(method, tree, train, holdout):
                raise MethodError(f"{name_of(part)} breaks the contract on {tree!r}: {problem}")


def _method_around(part: Any) -> Method:
    if isinstance(part, Method):
        return part
    cost = costs.training_loss(1.0)
    if isinstance(part, Strategy):
        return Method([Prune()], cost, part)
    if isinstance(part, Operator):
        return Method([part], cost, BottomUp())
    if isinstance(part, Selection):
        return Method([Prune()], [cost, costs.training_loss(3.0)], BottomUp(), part)
    return Method([Prune()], part, BottomUp())


def _examples(regression: bool) -> Iterator[tuple[Tree, Dataset, Dataset]]:
    import pandas as pd

    random = np.random.default_rng(0)
    for depth in (3, 2, 0):
        size, colour = random.normal(size=120), random.integers(3, size=120)
        y = (size + colour + random.normal(size=120) > 1).astype(int)
        size[random.random(120) < 0.1] = np.nan
        colours = pd.Categorical.from_codes(colour, ["red", "green", "blue", "never seen"])
        X = pd.DataFrame({"size": size, "colour": colours, "noise": random.integers(5, size=120)})
        data = Dataset.from_xy(X, y, task="regression" if regression else "classification")
        held = holdout_rows(y, 0.3, 0)
        train = data.take(~held)
        tree = (Cart(max_depth=depth or 1) if regression else C45(max_depth=depth))(train)
        yield tree if depth else tree.cut([0]), train, data.take(held)


def _problems(method: Method, tree: Tree, train: Dataset, holdout: Dataset) -> Iterator[str]:
    def run(**options: Any) -> Result:
        return prune(tree, method, train=train, holdout=holdout, **options)

    for cost in method._family:
        if isinstance(cost, LeafCost) and not _is_local(cost, Evidence(tree, train, holdout)):
            yield "a node's cost depends on other nodes; for the root, use node.total"
    first, traced = run(), run(trace=True)
    if not first.tree.is_grafting_of(tree):
        yield "the result is not a simplification of the tree; keep its tests, in their order"
    if any(run().tree != first.tree for _ in range(3)):
        yield "another run gave another tree; keep no state, and seed any randomness"
    if traced.tree != first.tree:
        yield "the move-by-move search and the fast path differ; score each branch by itself"
    assert traced.trace is not None
    space = traced.trace.space
    for move in (move for look in traced.trace.looks for move in look):
        before, after = space.value(move.source), space.value(move.state)
        if not move.state.is_grafting_of(move.source):
            yield f"{move.operator} at node {move.place} does not descend in ≤G"
        if before is None or after is None or not math.isfinite(before - after):
            continue
        if not math.isclose(after, before + move.gain, rel_tol=1e-6, abs_tol=1e-9):
            yield f"{move.operator} at node {move.place} changes the tree outside that branch"


def _is_local(cost: LeafCost, evidence: Evidence) -> bool:
    """Whether the nodes that have cases cost the same one by one as all together."""
    tree = evidence.tree
    together = cost._costs(Nodes(tree, evidence, cost.needs))[0]
    if cost.needs or tree.schema.is_regression:  # Such costs always see the whole tree.
        return True
    filled = np.flatnonzero(tree.n > 0)
    trials = (Trial(at, tree.counts[at], tree._links.depth[at]) for at in filled[:, None])
    alone = [cost._costs(Nodes(tree, evidence, trial=trial))[0][0] for trial in trials]
    return bool(np.allclose(alone, together[filled]))
