"""Kernels that send rows down a tree, in the shares that the tree already has."""

from typing import Any, NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, kernel
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.tree.split_tests import SPREAD

BLOCK = 128
"""How many rows go down a tree together."""


class Routes(NamedTuple):
    """A tree's tests, as the arrays that routing reads.

    Attributes:
        feature: The column that each node tests, or −1 at a leaf.
        cut: Values up to it take the first branch. NaN where values are looked up.
        unknown: The branch that a missing value takes, or `SPREAD`.
        arity: Each node's number of children.
        first: Where each node's children start in ``kids``.
        kids: The positions of every node's children.
        start: At a test of a set, where its entries start in ``table``. Elsewhere −1.
        table: The branch that value v takes there is ``table[start + v]``.
    """

    feature: Ints
    cut: Floats
    unknown: Ints
    arity: Ints
    first: Ints
    kids: Ints
    start: Ints
    table: Array


def value_table(subsets: Array | None, feature: Ints, arities: Ints) -> tuple[Ints, Array]:
    """Return the ``start`` and ``table`` of `Routes`, which look up the tests of sets."""
    start = np.full(len(feature), -1)
    if subsets is None:
        return read_only(start), read_only(np.empty(0, np.int8))
    set_nodes = np.flatnonzero(np.not_equal(subsets, np.array(None)))
    n_values = arities[feature[set_nodes]]
    start[set_nodes] = np.cumsum(n_values) - n_values

    sets = subsets[set_nodes].tolist()
    codes = np.array([code for subset in sets for code in subset], np.int64)
    start_of_code = np.repeat(start[set_nodes], list(map(len, sets)))
    table = np.ones(n_values.sum(), np.int8)
    table[start_of_code + codes] = 0
    return read_only(start), read_only(table)


def float32_cuts(threshold: Floats) -> Floats:
    """The largest numbers that are still ≤ the thresholds once cast to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        # Numbers round down to `below` until half way to `above`. Half way may round either way.
        middle = (below.astype(np.float64) + above) / 2
        rounds_up = middle.astype(np.float32) > below
        return np.where(rounds_up, np.nextafter(middle, -np.inf), middle)


@inlined
def branch_for(tests: Routes, node: int | np.uint64, value: float) -> Any:
    """The branch that a value takes at a node, or `SPREAD`. All routing goes through this."""
    if value != value:  # Only NaN differs from itself.
        return tests.unknown[node]
    cut = tests.cut[node]
    if cut == cut:  # A test of a threshold.
        return np.int64(value > cut)
    start = tests.start[node]  # Without a set to look up, each value has a branch of its own.
    return np.int64(value) if start < 0 else np.int64(tests.table[start + np.int64(value)])


@borrowing
def descend(tests: Routes, X: Floats, rows: Ints, at: Ints, live: Ints) -> None:
    """Move each row from its node in ``at`` to a leaf, or to the first node that spreads it.

    A block of rows advances level by level, so that their memory reads overlap. ``live`` is
    working space of the block's size, and lists the rows that are still moving.
    """
    feature, first, kids = tests.feature, tests.first, tests.kids
    for block_start in range(0, len(rows), len(live)):
        n_live = 0
        for i in range(block_start, min(block_start + len(live), len(rows))):
            live[n_live] = i
            n_live += feature[at[i]] >= 0  # Keeps the entry without a jump to mispredict.
        while n_live:
            n_still_live = 0
            for lane in range(n_live):
                # Unsigned indices spare numba's test for negative ones.
                index = np.uint64(live[lane])
                node = np.uint64(at[index])
                value = X[np.uint64(rows[index]), np.uint64(feature[node])]
                branch = branch_for(tests, node, value)
                if branch != SPREAD:
                    child = kids[np.uint64(first[node] + branch)]
                    at[index] = child
                    live[n_still_live] = index
                    n_still_live += feature[np.uint64(child)] >= 0
            n_live = n_still_live


@kernel
def reach(tests: Routes, X: Floats) -> Ints:
    """Each row's leaf, or the first node that shares it among branches for a missing value."""
    at = np.zeros(len(X), np.int64)
    descend(tests, X, np.arange(len(X)), at, np.empty(BLOCK, np.int64))
    return at


@borrowing
def _spread(tests: Routes, share: Floats, x: Floats, start: int, nodes: Ints, parts: Floats) -> int:
    """List in ``nodes`` the leaves that a row reaches, with its ``parts``; return how many."""
    # Entries before i are leaves. Those from i to count have still to go down.
    nodes[0] = start
    parts[0] = 1.0
    count = 1
    i = 0
    while i < count:
        node = nodes[i]
        if tests.feature[node] < 0:
            i += 1
            continue
        branch = branch_for(tests, node, x[tests.feature[node]])
        if branch != SPREAD:
            nodes[i] = tests.kids[tests.first[node] + branch]
            continue
        # The last entry takes this one's place, and the node's children are appended.
        part = parts[i]
        count -= 1
        nodes[i], parts[i] = nodes[count], parts[count]
        for slot in range(tests.first[node], tests.first[node] + tests.arity[node]):
            child = tests.kids[slot]
            if share[child] > 0:
                nodes[count], parts[count] = child, part * share[child]
                count += 1
    return count


@kernel
def merge_values(tests: Routes, share: Floats, values: Floats, X: Floats, at: Ints) -> Floats:
    """For each row, the values of the leaves that it reaches from ``at``, weighted by its parts."""
    out = np.zeros((len(X), values.shape[1]))
    nodes = np.empty(len(share), np.int64)
    parts = np.empty(len(share))
    for row in range(len(X)):
        for i in range(_spread(tests, share, X[row], at[row], nodes, parts)):
            for column in range(values.shape[1]):
                out[row, column] += parts[i] * values[nodes[i], column]
    return out


@kernel
def parts_of_row(tests: Routes, share: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The leaves that one row reaches, and the part of it that reaches each."""
    nodes = np.empty(len(share), np.int64)
    parts = np.empty(len(share))
    count = _spread(tests, share, x, np.int64(0), nodes, parts)  # type: ignore[arg-type]
    return nodes[:count], parts[:count]


@kernel
def class_losses(
    tests: Routes, share: Floats, label: Ints, X: Floats, y: Ints, weights: Floats, classes: int
) -> tuple[Floats, Floats, Floats]:
    """The weight that reaches each node: in all, outside the node's class, and by class."""
    n_nodes = len(share)
    counts = np.zeros((n_nodes, classes))
    nodes = np.empty(n_nodes, np.int64)
    parts = np.empty(n_nodes)
    at = reach(tests, X)
    for row in range(len(X)):
        if tests.feature[at[row]] < 0:
            counts[at[row], y[row]] += weights[row]
        else:
            for i in range(_spread(tests, share, X[row], at[row], nodes, parts)):
                counts[nodes[i], y[row]] += weights[row] * parts[i]

    # Children come after their parents, so going backwards sums the counts up the tree.
    weight = np.empty(n_nodes)
    errors = np.empty(n_nodes)
    for node in range(n_nodes - 1, -1, -1):
        for slot in range(tests.first[node], tests.first[node] + tests.arity[node]):
            for c in range(classes):
                counts[node, c] += counts[tests.kids[slot], c]
        wrong = 0.0
        for c in range(classes):
            wrong += counts[node, c] if c != label[node] else 0.0
        weight[node] = wrong + counts[node, label[node]]
        errors[node] = wrong
    return weight, errors, counts


@kernel
def residual_moments(
    tests: Routes, share: Floats, mean: Floats, X: Floats, y: Floats, weights: Floats
) -> Floats:
    """For each node and p = 0..4, Σ weight · (y − the node's mean)^p over the rows that reach it.

    Moments about each leaf's own mean are shifted up the tree, which avoids cancellation.
    """
    n_nodes = len(share)
    moments = np.zeros((n_nodes, 5))
    nodes = np.empty(n_nodes, np.int64)
    parts = np.empty(n_nodes)
    at = reach(tests, X)
    for row in range(len(X)):
        nodes[0] = at[row]
        parts[0] = 1.0
        count = 1
        if tests.feature[at[row]] >= 0:
            count = _spread(tests, share, X[row], at[row], nodes, parts)
        for i in range(count):
            term = weights[row] * parts[i]
            for p in range(5):
                moments[nodes[i], p] += term
                term *= y[row] - mean[nodes[i]]
    for node in range(n_nodes - 1, -1, -1):
        for slot in range(tests.first[node], tests.first[node] + tests.arity[node]):
            child = tests.kids[slot]
            # The binomial expansion of (residual + d)^p, for the shift d between the means.
            d = mean[child] - mean[node]
            m0, m1, m2, m3 = (
                moments[child, 0],
                moments[child, 1],
                moments[child, 2],
                moments[child, 3],
            )
            moments[node, 0] += m0
            moments[node, 1] += m1 + d * m0
            moments[node, 2] += m2 + d * (2 * m1 + d * m0)
            moments[node, 3] += m3 + d * (3 * m2 + d * (3 * m1 + d * m0))
            moments[node, 4] += moments[child, 4] + d * (
                4 * m3 + d * (6 * m2 + d * (4 * m1 + d * m0))
            )
    return moments
