"""Kernels that send rows down a tree, in the shares that the tree already has."""

from typing import Any, NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, kernel
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.tree.split_tests import SPREAD

BLOCK = 128


class Routes(NamedTuple):
    """What routing reads. ``feature`` is −1 at a leaf, and ``cut`` NaN where values are looked up.

    At a test of a set, value v takes the branch ``table[start + v]``. Elsewhere ``start`` is −1.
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
    """The last two fields of `Routes`."""
    start = np.full(len(feature), -1)
    if subsets is None:
        return read_only(start), read_only(np.empty(0, np.int8))
    at = np.flatnonzero(np.not_equal(subsets, np.array(None)))
    sizes, sets = arities[feature[at]], subsets[at].tolist()
    start[at] = np.cumsum(sizes) - sizes
    table = np.ones(sizes.sum(), np.int8)
    codes = np.array([code for own in sets for code in own], np.int64)
    table[np.repeat(start[at], list(map(len, sets))) + codes] = 0
    return read_only(start), read_only(table)


def float32_cuts(threshold: Floats) -> Floats:
    """The largest numbers that are still ≤ the thresholds once cast to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        low = threshold.astype(np.float32)
        low = np.where(low > threshold, np.nextafter(low, np.float32(-np.inf)), low)
        middle = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > low, np.nextafter(middle, -np.inf), middle)


@inlined
def branch_for(tests: Routes, t: Any, value: float) -> Any:
    """The branch that a value takes at node t, or `SPREAD`. All routing goes through this."""
    if value != value:
        return tests.unknown[t]
    cut = tests.cut[t]
    if cut == cut:
        return np.int64(value > cut)
    start = tests.start[t]
    return np.int64(value) if start < 0 else np.int64(tests.table[start + np.int64(value)])


@borrowing
def descend(tests: Routes, X: Floats, rows: Ints, at: Ints, live: Ints) -> None:
    """Move each row from its node in ``at`` to a leaf, or to the first node that spreads it.

    A block of ``len(live)`` rows advances level by level, so that their memory reads overlap.
    """
    feature, first, kids = tests.feature, tests.first, tests.kids
    for start in range(0, len(rows), len(live)):
        count = 0
        for i in range(start, min(start + len(live), len(rows))):
            live[count] = i
            count += feature[at[i]] >= 0
        while count:
            still = 0
            for lane in range(count):
                # Unsigned indices spare numba's test for negative ones.
                own = np.uint64(live[lane])
                t = np.uint64(at[own])
                value = X[np.uint64(rows[own]), np.uint64(feature[t])]
                branch = branch_for(tests, t, value)
                if branch != SPREAD:
                    child = kids[np.uint64(first[t] + branch)]
                    at[own], live[still] = child, live[lane]
                    still += feature[np.uint64(child)] >= 0
            count = still


@kernel
def reach(tests: Routes, X: Floats) -> Ints:
    """Each row's leaf, or the first node at which it is spread."""
    at = np.zeros(len(X), np.int64)
    descend(tests, X, np.arange(len(X)), at, np.empty(BLOCK, np.int64))
    return at


@borrowing
def _spread(tests: Routes, share: Floats, x: Floats, start: int, nodes: Ints, parts: Floats) -> int:
    """List in ``nodes`` the leaves that a row reaches, with its ``parts``; return how many."""
    nodes[0], parts[0], count, i = start, 1.0, 1, 0
    while i < count:
        t = nodes[i]
        if tests.feature[t] < 0:
            i += 1
            continue
        branch = branch_for(tests, t, x[tests.feature[t]])
        if branch != SPREAD:
            nodes[i] = tests.kids[tests.first[t] + branch]
            continue
        part = parts[i]
        count -= 1
        nodes[i], parts[i] = nodes[count], parts[count]
        for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
            child = tests.kids[slot]
            if share[child] > 0:
                nodes[count], parts[count] = child, part * share[child]
                count += 1
    return count


@kernel
def merge_values(tests: Routes, share: Floats, values: Floats, X: Floats, at: Ints) -> Floats:
    """For each row, the values of the leaves that it reaches from ``at``, weighted by its parts."""
    out = np.zeros((len(X), values.shape[1]))
    nodes, parts = np.empty(len(share), np.int64), np.empty(len(share))
    for row in range(len(X)):
        for i in range(_spread(tests, share, X[row], at[row], nodes, parts)):
            for column in range(values.shape[1]):
                out[row, column] += parts[i] * values[nodes[i], column]
    return out


@kernel
def parts_of_row(tests: Routes, share: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The leaves that one row reaches, and the part of it that reaches each."""
    nodes, parts = np.empty(len(share), np.int64), np.empty(len(share))
    count = _spread(tests, share, x, np.int64(0), nodes, parts)  # type: ignore[arg-type]
    return nodes[:count], parts[:count]


@kernel
def class_losses(
    tests: Routes, share: Floats, label: Ints, X: Floats, y: Ints, weights: Floats, classes: int
) -> tuple[Floats, Floats, Floats]:
    """The weight that reaches each node: in all, outside the node's class, and by class."""
    n = len(share)
    counts = np.zeros((n, classes))
    nodes, parts = np.empty(n, np.int64), np.empty(n)
    at = reach(tests, X)
    for row in range(len(X)):
        if tests.feature[at[row]] < 0:
            counts[at[row], y[row]] += weights[row]
        else:
            for i in range(_spread(tests, share, X[row], at[row], nodes, parts)):
                counts[nodes[i], y[row]] += weights[row] * parts[i]
    weight, errors = np.empty(n), np.empty(n)
    for t in range(n - 1, -1, -1):
        for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
            for c in range(classes):
                counts[t, c] += counts[tests.kids[slot], c]
        wrong = 0.0
        for c in range(classes):
            wrong += counts[t, c] if c != label[t] else 0.0
        weight[t], errors[t] = wrong + counts[t, label[t]], wrong
    return weight, errors, counts


@kernel
def residual_moments(
    tests: Routes, share: Floats, mean: Floats, X: Floats, y: Floats, weights: Floats
) -> Floats:
    """For each node and p = 0..4, Σ weight · (y − the node's mean)^p over the rows that reach it.

    Moments about each leaf's own mean are shifted up the tree, which avoids cancellation.
    """
    n = len(share)
    m = np.zeros((n, 5))
    nodes, parts = np.empty(n, np.int64), np.empty(n)
    at = reach(tests, X)
    for row in range(len(X)):
        nodes[0], parts[0], count = at[row], 1.0, 1
        if tests.feature[at[row]] >= 0:
            count = _spread(tests, share, X[row], at[row], nodes, parts)
        for i in range(count):
            term = weights[row] * parts[i]
            for p in range(5):
                m[nodes[i], p] += term
                term *= y[row] - mean[nodes[i]]
    for t in range(n - 1, -1, -1):
        for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
            c = tests.kids[slot]
            d, m0, m1, m2, m3 = mean[c] - mean[t], m[c, 0], m[c, 1], m[c, 2], m[c, 3]
            m[t, 0] += m0
            m[t, 1] += m1 + d * m0
            m[t, 2] += m2 + d * (2 * m1 + d * m0)
            m[t, 3] += m3 + d * (3 * m2 + d * (3 * m1 + d * m0))
            m[t, 4] += m[c, 4] + d * (4 * m3 + d * (6 * m2 + d * (4 * m1 + d * m0)))
    return m
