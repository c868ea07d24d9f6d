"""The kernel that grows a C4.5 tree, and the ranked form of the data that it reads."""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, kernel
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.growing.scales import C45_GAP, least_gap
from treesearch.growing.split_scores import SMALL, Workspace, score_nominal, score_numeric
from treesearch.tree.cases import (
    CASE,
    ChildCases,
    divide,
    is_vast,
    root_cases,
    takes_shared,
    with_shared,
)
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.statistics import x_log2_x

_SMALL_WHOLE = 2**17
"""Whole numbers below this are ranked by counting."""


class Ranked(NamedTuple):
    """Features × rows of ranks or codes (−1 is unknown), and the values that ranks stand for."""

    keys: Array
    values: Floats
    start: Ints  # Feature f's distinct values are values[start[f] : start[f + 1]].
    arity: Ints  # A nominal feature's number of values, or −1 if it is cut like numbers.
    gap: Floats  # No cut parts values that are this close.
    averaged: Bools  # Whether its gain counts towards the average.


class Settings(NamedTuple):
    """How to grow. ``max_depth`` is −1 for no limit, and ``by_ratio`` chooses by gain ratio."""

    classes: int
    min_leaf: float
    max_depth: int
    by_ratio: bool


def rank(data: Dataset) -> Ranked:
    """Return the data with each number replaced by its rank among its feature's values."""
    features = data.schema.features
    arity = np.array(
        [-1 if f.values is None or f.ordered else len(f.values) for f in features], int
    )
    keys = np.empty((len(features), len(data)), dtype=np.int32)
    is_small_whole = _copy_small_wholes(data.X, keys)
    distinct = []
    for f, is_nominal in enumerate(arity >= 0):
        if is_nominal:  # Its codes have just been copied.
            distinct.append(np.empty(0))
        elif is_small_whole[f]:
            distinct.append(_rank_small_wholes(keys[f]))
        else:
            values, ranks = np.unique(data.X[:, f], return_inverse=True)
            distinct.append(values[~np.isnan(values)])
            keys[f] = np.where(ranks < len(distinct[f]), ranks, -1)  # NaN sorts last.

    # C4.5 leaves features with very many values out of the average gain, unless all are such.
    many_valued = arity > 0.3 * data.weights.sum() - SMALL
    return Ranked(
        keys=keys,
        values=np.concatenate([np.empty(0), *distinct]),
        start=np.cumsum([0, *map(len, distinct)]),
        arity=arity,
        gap=np.array([least_gap(values) for values in distinct]),
        averaged=~many_valued | many_valued.all(),
    )


@kernel
def _copy_small_wholes(X: Floats, keys: Array) -> Bools:
    """Copy to ``keys`` the columns of small whole numbers, and return a mask of those columns.

    They can be ranked without sorting. NaN becomes −1.
    """
    small = np.ones(X.shape[1], np.bool_)
    # Rows go in blocks, which stay in the cache while each feature is copied.
    for block in range(0, len(X), 256):
        for f in range(X.shape[1]):
            for row in range(block, min(block + 256, len(X)) if small[f] else 0):
                x = X[row, f]
                if 0 <= x < _SMALL_WHOLE and x == int(x):
                    keys[f, row] = int(x)
                else:
                    keys[f, row] = -1
                    small[f] &= x != x  # Only NaN, which differs from itself, may also occur.
    return small


@kernel
def _rank_small_wholes(keys: Array) -> Floats:
    """Turn whole numbers into ranks, in place, and return the distinct ones."""
    largest = -1
    for key in keys:
        largest = max(largest, key)
    # Entry key + 1 first marks whether the key occurs, and then holds its rank.
    rank_of = np.zeros(largest + 2, np.int64)
    for key in keys:
        rank_of[key + 1] = 1
    rank_of[0] = -1  # Unknown stays unknown.
    values = np.empty(largest + 1)
    n_distinct = 0
    for key in range(largest + 1):
        if rank_of[key + 1]:
            rank_of[key + 1] = n_distinct
            values[n_distinct] = key
            n_distinct += 1
    for row in range(len(keys)):
        keys[row] = rank_of[keys[row] + 1]
    return values[:n_distinct]


def too_fine(ranked: Ranked, feature: Ints, threshold: Floats) -> bool:
    """Whether any threshold and the next training value are one number as float32."""
    # Below 128, float32's steps are finer than `C45_GAP`, so it parts any two values that a cut
    # can. That size shrinks with a feature's gap, and only larger thresholds need checking.
    safe_size = np.where(ranked.gap < 1e-30, 0, 128 * ranked.gap / C45_GAP)
    is_large = np.abs(threshold) >= safe_size[feature]
    with np.errstate(over="ignore"):
        for f in np.unique(feature[is_large]):
            values = ranked.values[ranked.start[f] : ranked.start[f + 1]]
            cuts = threshold[feature == f]
            following = values[np.searchsorted(values, cuts, side="right")]
            if (following.astype(np.float32) == cuts.astype(np.float32)).any():
                return True
    return False


def workspace_for(data: Dataset, ranked: Ranked, classes: int, *, gini: bool) -> Workspace:
    """Allocate all the working space that scoring any node can need."""
    rows = len(data) + 1
    cells = min(rows, 2**16)  # A larger histogram would leave the processor's cache.
    wholes = np.arange(0 if gini else min(int(data.weights.sum()), rows) + 1, dtype=np.float64)
    return Workspace(
        key=np.empty(rows, np.int32),
        label=np.empty(rows, np.uint32),
        weight=np.empty(rows),
        entry=np.empty(rows, np.int64),
        spare=np.empty(rows, np.int64),
        cuts=np.empty((int(np.diff(ranked.start).max(initial=0)) + 1, 3)),
        bins=np.zeros(max(4 * cells + 48, int(ranked.arity.max(initial=0)) * classes)),
        digits=np.empty(2**11 + 2, np.int64),
        sides=np.empty((4, classes)),
        scores=np.empty((len(ranked.arity), 4)),
        terms=x_log2_x(wholes),
    )


@borrowing
def _best_test(
    ranked: Ranked,
    settings: Settings,
    work: Workspace,
    rows: Ints,
    classes: int,
    total: float,
    absent: int,
) -> tuple[int, int]:
    """Return the winning feature, or −1, and for a numeric one the rank of its threshold.

    The node has these ``rows``, of so many ``classes`` and this ``total`` weight. For ``absent``,
    see `score_numeric`.
    """
    n_cases = len(rows)
    min_leaf = settings.min_leaf
    key = work.key
    scores = work.scores
    gain_sum = 0.0
    n_averaged = 0
    for f in range(len(ranked.arity)):
        keys = ranked.keys[f]
        for i in range(n_cases):
            key[i] = keys[np.uint64(rows[i])]
        if ranked.arity[f] >= 0:
            score = score_nominal(work, n_cases, classes, ranked.arity[f], total, min_leaf)
        else:
            values = ranked.values[ranked.start[f] : ranked.start[f + 1]]
            gap = ranked.gap[f]
            score = score_numeric(
                work, n_cases, classes, values, gap, total, min_leaf, settings.classes, absent
            )
        scores[f, 0], scores[f, 1], scores[f, 2], scores[f, 3] = score
        if score.gain >= 0 and ranked.averaged[f]:
            gain_sum += score.gain
            n_averaged += 1
    if n_averaged == 0:
        return -1, 0

    # Only tests of at least average gain compete.
    least_gain = gain_sum / n_averaged - 1e-3
    winner = -1
    best_merit = 0.0
    for f in range(len(scores)):
        gain, ratio = scores[f, 0], scores[f, 1]
        merit = ratio if settings.by_ratio else gain
        if gain >= least_gain and merit - best_merit > SMALL:
            winner = f
            best_merit = merit
    if winner < 0 or ranked.arity[winner] >= 0:
        return winner, 0
    values = ranked.values[ranked.start[winner] :]
    return winner, _threshold_rank(values, int(scores[winner, 2]), int(scores[winner, 3]))


@inlined
def _threshold_rank(values: Floats, below: int, above: int) -> int:
    """Return the rank of the largest training value that is at most half way between two others.

    Those two have the ranks ``below`` and ``above``.
    """
    middle = values[below] / 2 + values[above] / 2
    while above - below > 1:
        half = (below + above) // 2
        if values[half] <= middle:
            below = half
        else:
            above = half
    return below


@kernel
def induce(
    ranked: Ranked, settings: Settings, work: Workspace, y: Ints, buffer: Array
) -> tuple[Ints, Ints, Floats, Floats, bool]:
    """Grow a tree from the cases in ``buffer``.

    Returns each node's end, feature, threshold and counts, and whether the tree needs a recount.
    It does if a test had too many branches to copy its unknown cases to each (see `is_vast`), so
    that they were grown without those cases.
    """
    needs_recount = False
    scratch = np.empty(len(buffer), CASE)
    rows = np.empty(len(buffer), np.int64)
    class_counts = np.empty(settings.classes)
    local_class = np.empty(settings.classes, np.int64)  # Its number among those at the node.
    # Empty lists whose types numba can tell.
    parents, features, thresholds, counts = [0][:0], [0][:0], [0.0][:0], [0.0][:0]
    todo = [(-1, 0, 0, root_cases(len(buffer)))]
    while todo:
        parent, depth, n_absent, portion = todo.pop()
        lo, hi, top = portion.lo, portion.hi, portion.top
        if takes_shared(portion):
            buffer, lo, hi = with_shared(buffer, portion)
            top = hi
        n_cases = hi - lo

        # Count the node's cases by class.
        for c in range(len(class_counts)):
            class_counts[c] = 0.0
        for i in range(n_cases):
            rows[i] = buffer[lo + i]["row"]
            work.weight[i] = buffer[lo + i]["weight"]
            work.label[i] = y[rows[i]]
            class_counts[work.label[i]] += work.weight[i]
        total = majority = 0.0
        n_present = 0
        for c in range(len(class_counts)):
            counts.append(class_counts[c])
            total += class_counts[c]
            majority = max(majority, class_counts[c])
            local_class[c] = n_present
            n_present += class_counts[c] > 0

        # Choose its test, if it is to have one.
        f = -1
        cut = 0
        is_large = total >= 2 * settings.min_leaf - SMALL
        is_mixed = total - majority >= SMALL
        if is_large and is_mixed and depth != settings.max_depth:
            # A case without weight may be of a class that is not present, so its number is clipped.
            for i in range(n_cases):
                work.label[i] = max(min(local_class[work.label[i]], n_present - 1), 0)
            f, cut = _best_test(ranked, settings, work, rows[:n_cases], n_present, total, n_absent)
        is_numeric = f >= 0 and ranked.arity[f] < 0
        parents.append(parent)
        features.append(f)
        thresholds.append(ranked.values[ranked.start[f] + cut] if is_numeric else np.nan)
        if f < 0:
            continue

        # Divide its cases among the branches.
        branch = rows  # Each row is read once more, and its entry is then free.
        for i in range(n_cases):
            key = ranked.keys[f, rows[i]]
            if key < 0:
                branch[i] = SPREAD
            else:
                branch[i] = np.int64(key > cut) if is_numeric else key
        arity = 2 if is_numeric else ranked.arity[f]
        share = np.zeros(arity)
        bound = divide(buffer, lo, hi, branch, share, scratch)
        unknown_lo = bound[arity]
        if is_vast(arity, hi - unknown_lo):
            needs_recount = True
            n_absent += hi - unknown_lo
            share = np.zeros(arity)
        for b in range(arity - 1, -1, -1):  # Backwards, so that nodes come off in preorder.
            portion = ChildCases(bound[b], bound[b + 1], unknown_lo, hi, share[b], top)
            todo.append((len(parents) - 1, depth + 1, n_absent, portion))

    end = np.zeros(len(parents), np.int64)
    for node in range(len(parents) - 1, -1, -1):
        end[node] = max(end[node], node + 1)
        if node:
            end[parents[node]] = max(end[parents[node]], end[node])
    return end, np.array(features), np.array(thresholds), np.array(counts), needs_recount
