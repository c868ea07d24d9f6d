"""Which of a tree's splits some constraints allow, and which they keep in place."""

from collections.abc import Iterable

import numpy as np

from treesearch.constraints.protocol import ChecksSplits, Constraint, KeepsTop, LimitsSplits
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, name_of
from treesearch.core.values import Bools, Floats
from treesearch.data.dataset import Dataset
from treesearch.growing.split_limits import SplitLimits, directions_of, usable_features
from treesearch.tree.prediction import sums_at_nodes
from treesearch.tree.split_tests import THRESHOLD, SplitTest
from treesearch.tree.tree import Tree

SLACK = 1 - 1e-9
"""Sums of weights are rounded, so a least size is multiplied by this."""


def total_weight(tree: Tree, rows: Dataset | None) -> float:
    return float(tree.n[0] if rows is None else rows.weights.sum())


def counts_on(tree: Tree, rows: Dataset | None) -> Floats:
    """Nodes × classes of the rows' weight, or the tree's own counts. Regression has one column."""
    if rows is None:
        return tree.counts
    if rows.schema.classes is None:
        return sums_at_nodes(tree, rows.X, np.zeros(len(rows), np.int64), rows.weights, 1)
    return sums_at_nodes(tree, rows.X, rows.y, rows.weights, len(rows.schema.classes))


def blocked_splits(tree: Tree, constraints: Iterable[Constraint], rows: Dataset | None) -> Bools:
    """A mask of the splits that some constraint does not allow, whatever the rest of the tree."""
    blocked = np.zeros(tree.n_nodes, bool)
    for constraint in constraints:
        if implements(constraint, LimitsSplits):
            limits = constraint.split_limits(tree.schema, total_weight(tree, rows))
            blocked |= has_blocked_test(tree, limits)
            blocked |= _has_small_child(tree, limits, rows)
            blocked |= _goes_wrong_way(tree, limits)
        if implements(constraint, ChecksSplits):
            allowed = np.asarray(constraint.allows_splits(tree, rows))
            if allowed.dtype != bool or allowed.shape != blocked.shape:
                raise MethodError(
                    f"allows_splits of {name_of(constraint)} must give True or False for each of "
                    f"{tree.n_nodes} nodes; got an array of shape {allowed.shape}"
                )
            blocked |= ~allowed
    return blocked & ~tree.is_leaf


def has_blocked_test(tree: Tree, limits: SplitLimits) -> Bools:
    """A mask of the splits on a banned feature, or at a threshold that is not allowed."""
    is_usable = np.append(usable_features(limits, tree.schema), True)  # A leaf's feature is −1.
    is_unround = rounded_thresholds(tree, limits) != _cuts(tree)
    return np.asarray(~is_usable[tree.feature] | is_unround)


def _cuts(tree: Tree) -> Floats:
    """Each node's threshold, or 0 if it has none. NaN would not equal itself."""
    return np.where(tree.kind == THRESHOLD, tree.threshold, 0.0)


def rounded_thresholds(tree: Tree, limits: SplitLimits) -> Floats:
    """Each node's threshold, moved to the nearest value that the limits allow.

    It is NaN where they allow no value, and 0 at a node that has no threshold.
    """
    rounded = _cuts(tree)
    for f in np.unique(tree.feature[tree.kind == THRESHOLD]).tolist():
        rounding = limits.rounding.get(tree.schema.names[f])
        if rounding is not None:
            splits = (tree.feature == f) & (tree.kind == THRESHOLD)
            nearest = rounding(tree.threshold[splits])
            if tree.float32:  # It holds 0.1 as 0.100000001, which counts as round already.
                is_same = nearest.astype(np.float32) == tree.threshold[splits]
                nearest = np.where(is_same, tree.threshold[splits], nearest)
            rounded[splits] = nearest
    return rounded


def is_too_small(counts: Floats, limits: SplitLimits) -> Bools:
    """From nodes × classes of weight, a mask of the nodes that could not be leaves."""
    too_few_rows = counts.sum(axis=1) < limits.min_rows * SLACK
    return np.asarray(too_few_rows | (counts[:, limits.event_class] < limits.min_events * SLACK))


def _has_small_child(tree: Tree, limits: SplitLimits, rows: Dataset | None) -> Bools:
    marks = np.zeros(tree.n_nodes, bool)
    if limits.min_rows or limits.min_events:
        is_small = is_too_small(counts_on(tree, rows), limits)
        parents_of_small = tree.parent[1:][is_small[1:]]  # The root has no parent.
        marks[parents_of_small] = True
    return marks


def _goes_wrong_way(tree: Tree, limits: SplitLimits) -> Bools:
    """A mask of the splits at a threshold whose two children go against the feature's direction."""
    marks = np.zeros(tree.n_nodes, bool)
    if limits.directions:
        splits = np.flatnonzero(tree.kind == THRESHOLD)
        values = tree.values[:, limits.direction_class]
        first_child = splits + 1
        rise = values[tree.end[first_child]] - values[first_child]
        direction = directions_of(limits, tree.schema)[tree.feature[splits]]
        marks[splits] = direction * rise < -1e-12 * np.abs(values).max()  # Allow for rounding.
    return marks


def pinned_splits(tree: Tree, constraints: Iterable[Constraint]) -> Bools:
    """A mask of the splits that some constraint keeps in place."""
    pinned = np.zeros(tree.n_nodes, bool)
    for constraint in constraints:
        if implements(constraint, KeepsTop):
            pinned[match_top(tree, constraint.top) or []] = True
    return pinned


def match_top(tree: Tree, top: str | SplitTest | Tree) -> list[int] | None:
    """The positions of a top's splits in a tree, or None if the tree does not begin with it."""
    if not isinstance(top, Tree):
        test = tree.test_at(0)
        if isinstance(top, str):
            return [0] if test is not None and test.feature == top else None
        return [0] if _is_same_test(tree, 0, top) else None
    positions = []
    todo = [(0, 0)]
    while todo:
        at, in_top = todo.pop()
        test = top.test_at(in_top)
        if test is None:
            continue
        if not _is_same_test(tree, at, test) or tree.arity[at] != top.arity[in_top]:
            return None
        positions.append(at)
        todo += zip(tree.children_at(at).tolist(), top.children_at(in_top).tolist(), strict=True)
    return positions


def _is_same_test(tree: Tree, at: int, wanted: SplitTest) -> bool:
    """Whether a node has a test. Missing values may go anywhere unless the test says where."""
    test = tree.test_at(at)
    if test is None or (test.feature, test.kind) != (wanted.feature, wanted.kind):
        return False
    if wanted.unknown not in (None, test.unknown) or test.among != wanted.among:
        return False
    if tree.float32 and wanted.threshold is not None:
        return bool(np.float32(wanted.threshold) == np.float32(tree.threshold[at]))
    return test.threshold == wanted.threshold
