"""Growing a tree under constraints, with any grower."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen

from treesearch.constraints.protocol import Constraint, KeepsTop, broken, limits_of
from treesearch.constraints.splits import blocked_splits, pinned_splits, rounded_thresholds
from treesearch.core.declarations import implements
from treesearch.core.errors import DataError
from treesearch.data.dataset import Dataset, conform
from treesearch.growing.alternatives import Alternatives, Stopping
from treesearch.growing.binary import Binary
from treesearch.growing.binning import Bins
from treesearch.growing.choice import stopping_of
from treesearch.growing.split_limits import SplitLimits, usable_features
from treesearch.tree.shape import topmost
from treesearch.tree.split_tests import THRESHOLD, SplitTest
from treesearch.tree.tree import Grower, Tree


@frozen
class ConstrainedGrower:
    """Grows a tree below any pinned top, without the banned features and with round thresholds.

    Where the grower makes a split that is still not allowed, that branch is grown as `Binary`
    would grow it, among the allowed splits.
    """

    grower: Grower
    constraints: tuple[Constraint, ...]

    def __call__(self, rows: Dataset) -> Tree:
        limits = limits_of(self.constraints, rows.schema, rows.weights.sum())
        grow = partial(self._grow_without_banned, limits=limits)
        stopping = stopping_of(self.grower)
        tree = pinned_top(self.constraints, rows)
        if tree is None:
            tree = grow(rows)
        else:
            for leaf in tree.ids[tree.is_leaf & (tree.n > 0)].tolist():
                tree = tree.replace(leaf, in_float64(grow(tree.rows_at(leaf, rows))), rows)
            if stopping.max_depth >= 0:
                is_deep = tree.node_depth >= stopping.max_depth
                tree = tree.cut_at(is_deep & ~pinned_splits(tree, self.constraints))
        tree = with_round_cuts(tree, limits, rows)

        blocked = blocked_splits(tree, self.constraints, rows)
        blocked &= ~pinned_splits(tree, self.constraints)
        if blocked.any():
            tree = _regrown_at(in_float64(tree), topmost(tree.end, blocked), rows, stopping, limits)
        return evolve(tree, grower=self)

    def _grow_without_banned(self, rows: Dataset, limits: SplitLimits) -> Tree:
        """Grow on rows whose banned features are constant, so that no grower can split on them."""
        if limits.without:
            rows = evolve(rows, X=np.where(usable_features(limits, rows.schema), rows.X, 0.0))
        return self.grower(rows)


def in_float64(tree: Tree) -> Tree:
    """The tree without scikit-learn's cast to float32, which would spoil new round thresholds."""
    return evolve(tree, float32=False) if tree.float32 else tree


def with_round_cuts(tree: Tree, limits: SplitLimits, rows: Dataset) -> Tree:
    """The tree with the nearest allowed thresholds, counted again if any has moved."""
    if not limits.rounding:
        return tree
    tree = in_float64(tree)
    rounded = rounded_thresholds(tree, limits)
    moves = (tree.kind == THRESHOLD) & (rounded != tree.threshold) & ~np.isnan(rounded)
    if not moves.any():
        return tree
    tree = evolve(tree, threshold=np.where(moves, rounded, tree.threshold)).recount(rows)
    return _without_empty_sides(tree)


def _without_empty_sides(tree: Tree) -> Tree:
    """The tree with each threshold test that parts no rows replaced by the child that has them.

    Such tests arise when two thresholds round to the same number.
    """
    while True:
        splits = np.flatnonzero((tree.kind == THRESHOLD) & (tree.n > 0))
        first, second = splits + 1, tree.end[splits + 1]
        is_idle = (tree.n[first] == 0) | (tree.n[second] == 0)
        if not is_idle.any():
            return tree
        idle = np.isin(np.arange(tree.n_nodes), splits[is_idle])
        filled_child = dict(zip(splits, np.where(tree.n[first] > 0, first, second), strict=True))
        before = tree
        for at in topmost(before.end, idle):
            node, child = int(before.ids[at]), int(before.ids[filled_child[at]])
            tree = tree.replace(node, before.branch(child), keep_ids=True)


def _regrown_at(
    tree: Tree, positions: list[int], rows: Dataset, stopping: Stopping, limits: SplitLimits
) -> Tree:
    """The tree with the branches at these positions grown afresh, within the limits."""
    rows = conform(tree.schema, rows)  # A grower may have put a feature's values in another order.
    bins = Bins(rows, limits=limits)
    nodes = zip(tree.ids[positions].tolist(), tree.node_depth[positions].tolist(), strict=True)
    for node, depth in nodes:
        depth_left = -1 if stopping.max_depth < 0 else max(stopping.max_depth - depth, 0)
        here = tree.rows_at(node, rows)
        if len(here):
            stopping_here = stopping._replace(max_depth=depth_left)
            grown = Alternatives(here, bins, (), stopping_here, limits).greedy()
            tree = tree.replace(node, grown, rows)
    return tree


def pinned_top(constraints: Sequence[Constraint], rows: Dataset) -> Tree | None:
    """The tree of just the pinned splits, counted on the rows; None if there are none."""
    pins = [each for each in constraints if implements(each, KeepsTop)]
    if not pins:
        return None
    leaf = Binary(max_depth=0)(rows)
    broken(leaf, constraints, rows)  # Each constraint refuses a feature that the rows lack.
    tops = []
    for pin in pins:
        if isinstance(pin.top, Tree):
            tops.append(leaf.replace(0, in_float64(pin.top), rows))
        elif isinstance(pin.top, SplitTest):
            tops.append(leaf.split(0, pin.top, rows))
    if tops:
        return max(tops, key=lambda tree: tree.n_nodes)
    return _best_stump(str(pins[0].top), constraints, rows)


def _best_stump(feature: str, constraints: Sequence[Constraint], rows: Dataset) -> Tree:
    """The best split on one feature, of those that the constraints allow if there are any."""
    others = frozenset(rows.schema.names) - {feature}
    allowed = evolve(limits_of(constraints, rows.schema, rows.weights.sum()), without=others)
    # The directions are given up first, since the leaves' values can be adjusted to keep them.
    # Then all limits are, so that a later check can name the constraint that clashes with the pin.
    for limits in (allowed, evolve(allowed, directions={}), SplitLimits(without=others)):
        stopping = Stopping(min_leaf=1e-9, max_depth=1, least_gain=0.0)
        stump = Alternatives(rows, Bins(rows, limits=limits), (), stopping, limits).greedy()
        if stump.n_nodes > 1:
            return stump
    raise DataError(
        f"{feature!r} is pinned, but no split on it tells anything about {rows.schema.target!r}; "
        "check that both columns have several values, or pin a whole test"
    )
