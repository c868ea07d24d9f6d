"""Which leaf of each tree a row ends in, carried from one state to the next."""

from typing import NamedTuple

import numpy as np

from treesearch.compression.state import TreeSum
from treesearch.core.errors import MethodError
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Floats, Ints
from treesearch.tree.routing import value_table

MOST_CELLS = 100_000_000
"""Trees × rows. It bounds the memory of a search, which holds about three such tables."""


class Routed(NamedTuple):
    """A state, and trees × rows of leaves, as positions within their trees."""

    state: TreeSum
    leaves: Array


def route(state: TreeSum, columns: Floats, arities: Ints, before: Routed | None = None) -> Routed:
    """Send rows, given as features × rows, down the trees, from where they stood ``before``."""
    _check_tests(state, arities)
    dtype = np.uint16 if np.diff(state.bounds).max(initial=0) < 2**16 else np.uint32
    leaves = np.zeros((state.n_trees, columns.shape[1]), dtype)
    is_new_split = state.feature >= 0
    if before is not None and before.state.n_nodes and state.n_nodes:
        old = before.state
        # Rows start from the nodes that have taken the place of their old leaves.
        heirs = _heirs(old, state)
        new_roots = heirs[old.bounds[:-1]]
        for tree in np.flatnonzero(new_roots >= 0).tolist():
            new_positions = heirs[old.bounds[tree] : old.bounds[tree + 1]] - new_roots[tree]
            _renumber(before.leaves[tree], new_positions, leaves[state.tree[new_roots[tree]]])
        is_new_split[heirs[(old.feature >= 0) & (heirs >= 0)]] = False
    starts, table = value_table(state.subsets, state.feature, arities)
    tests = state.feature, state.threshold, state.unknown, state.end, starts, table
    _descend(np.unique(state.tree[is_new_split]), state.bounds, *tests, columns, leaves)
    return Routed(state, leaves)


def _check_tests(state: TreeSum, arities: Ints) -> None:
    """Refuse unsound tests. A user's operator may have made them, and kernels do not check."""
    is_split = state.end > np.arange(1, state.n_nodes + 1)
    feature, unknown = state.feature[is_split], state.unknown[is_split]
    has_subset = np.not_equal(state.subsets[is_split], np.array(None))
    sound = (feature >= 0) & (feature < len(arities)) & ((unknown == 0) | (unknown == 1))
    if not sound.all() or not arities[feature[has_subset]].all():
        raise MethodError(
            f"a test needs a feature below {len(arities)}, an unknown of 0 or 1, and a subset only "
            "if its feature is nominal; correct the operator that made it"
        )


def _heirs(old: TreeSum, new: TreeSum) -> Ints:
    """The new position of each old node, or of its nearest ancestor that is left; else −1."""
    order = np.argsort(new.ids)
    ranks = np.searchsorted(new.ids, old.ids, sorter=order)
    nearest = order[np.minimum(ranks, len(order) - 1)]
    is_kept = new.ids[nearest] == old.ids
    return _inherit(old.parent, np.where(is_kept, nearest, -1))


def scores_of(routed: Routed, base: Floats, values: Floats) -> Array:
    """Rows × outputs in float32, output by output in memory, for these values at the nodes."""
    state, leaves = routed
    scores = np.repeat(base.astype(np.float32)[:, None], leaves.shape[1], axis=1)
    if state.width == 1:
        _add_numbers(state.bounds, state.output, values[:, 0].astype(np.float32), leaves, scores)
        return scores.T
    # Vector instructions take whole groups of eight.
    padded_width = (state.width + 7) // 8 * 8
    padded = np.zeros((len(values), padded_width), np.float32)
    padded[:, : state.width] = values
    _add_vectors(state.bounds, padded, leaves, scores)
    return scores.T


@kernel
def _inherit(parent: Ints, heirs: Ints) -> Ints:
    for node in range(len(parent)):
        if heirs[node] < 0 and parent[node] >= 0:
            heirs[node] = heirs[parent[node]]
    return heirs


@kernel
def _renumber(old: Array, heirs: Ints, new: Array) -> None:
    for row in range(len(old)):
        new[row] = heirs[old[row]]


@kernel
def _descend(
    trees: Ints,
    bounds: Ints,
    feature: Ints,
    threshold: Floats,
    unknown: Ints,
    end: Ints,
    starts: Ints,
    table: Array,
    columns: Floats,
    leaves: Array,
) -> None:
    """Move the rows down some trees from where ``leaves`` has them, a level at a time."""
    live = np.empty(leaves.shape[1], np.uint32)  # The rows that have not reached a leaf.
    for tree in trees:
        root, node_of_row, n_live = bounds[tree], leaves[tree], 0
        tested = feature[root:]
        # Every row is written, but only a live one is counted. That spares the loop a branch.
        for row in range(len(node_of_row)):
            live[np.uint64(n_live)] = row
            n_live += tested[node_of_row[row]] >= 0
        while n_live:
            n_still_live = 0
            for lane in range(n_live):
                row = live[lane]
                node = np.uint64(root + node_of_row[row])
                x = columns[np.uint64(feature[node]), row]
                if x != x:  # It is NaN.
                    branch = unknown[node]
                elif starts[node] < 0:
                    branch = np.int64(x > threshold[node])
                else:
                    branch = np.int64(table[starts[node] + np.int64(x)])
                first = np.int64(node) + 1
                child = first + branch * (end[first] - first)
                node_of_row[row] = child - root
                live[np.uint64(n_still_live)] = row
                n_still_live += feature[np.uint64(child)] >= 0
            n_live = n_still_live


@kernel
def _add_numbers(bounds: Ints, output: Ints, values: Array, leaves: Array, scores: Array) -> None:
    for tree in range(len(leaves)):
        tree_values, at, total = values[bounds[tree] :], leaves[tree], scores[output[bounds[tree]]]
        for row in range(len(at)):
            total[row] += tree_values[at[row]]


@kernel
def _add_vectors(bounds: Ints, values: Array, leaves: Array, scores: Array) -> None:
    total = np.empty(values.shape[1], np.float32)
    for row in range(leaves.shape[1]):
        total[:] = 0
        for tree in range(len(leaves)):
            leaf = np.uint64(bounds[tree] + leaves[tree, row])
            for k in range(len(total)):
                total[k] += values[leaf, k]
        for k in range(len(scores)):
            scores[k, row] += total[k]


def leaf_weights(routed: Routed, weights: Floats) -> Floats:
    """The weight that ends at each node. Only the first ``len(weights)`` rows are counted."""
    return _leaf_weights(routed.state.bounds, routed.leaves, weights)


@kernel
def _leaf_weights(bounds: Ints, leaves: Array, weights: Floats) -> Floats:
    totals = np.zeros(bounds[-1])
    for tree in range(len(leaves)):
        tree_totals, leaf_of_row = totals[bounds[tree] :], leaves[tree]
        for row in range(len(weights)):
            tree_totals[leaf_of_row[row]] += weights[row]
    return totals
