"""The kernel that grows a C4.5 tree, and the ranked form of the data that it reads."""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.growing.scales import C45_GAP, least_gap
from treesearch.growing.split_scores import SMALL, Workspace, score_nominal, score_numeric
from treesearch.tree.cases import CASE, divide, is_vast, takes_shared, with_shared
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.statistics import x_log2_x


class Ranked(NamedTuple):
    """Features × rows of ranks or codes (−1 is unknown), and the values that ranks stand for."""

    keys: Array
    values: Floats
    start: Ints  # Feature f's distinct values are values[start[f] : start[f + 1]].
    arity: Ints  # A nominal feature's number of values, or −1 if it is cut like numbers.
    gap: Floats  # No cut parts values that are this close.
    averaged: Bools  # Whether its gain counts towards the average.


class Settings(NamedTuple):
    classes: int
    min_leaf: float
    max_depth: int
    by_ratio: bool


def rank(data: Dataset) -> Ranked:
    features = data.schema.features
    arity = np.array(
        [-1 if f.values is None or f.ordered else len(f.values) for f in features], int
    )
    keys = np.empty((len(features), len(data)), dtype=np.int32)
    small = _copy_small_wholes(data.X, keys)
    distinct = []
    for f, nominal in enumerate(arity >= 0):
        if nominal:
            distinct.append(np.empty(0))
        elif small[f]:
            distinct.append(_rank_small_wholes(keys[f]))
        else:
            values, ranks = np.unique(data.X[:, f], return_inverse=True)
            distinct.append(values[~np.isnan(values)])
            keys[f] = np.where(ranks < len(distinct[f]), ranks, -1)
    start = np.cumsum([0, *map(len, distinct)])
    many_valued = arity > 0.3 * data.weights.sum() - SMALL
    averaged = ~many_valued | many_valued.all()
    gap = np.array([least_gap(values) for values in distinct])
    return Ranked(keys, np.concatenate([np.empty(0), *distinct]), start, arity, gap, averaged)


@kernel
def _copy_small_wholes(X: Floats, keys: Array) -> Bools:
    """Copy the columns of small whole numbers, which need no sorting, and say which they are."""
    small = np.ones(X.shape[1], np.bool_)
    limit = 2**17
    for block in range(0, len(X), 256):
        for f in range(X.shape[1]):
            for row in range(block, min(block + 256, len(X)) if small[f] else 0):
                x = X[row, f]
                if 0 <= x < limit and x == int(x):
                    keys[f, row] = int(x)
                else:
                    keys[f, row] = -1
                    small[f] &= x != x
    return small


@kernel
def _rank_small_wholes(keys: Array) -> Floats:
    """Turn whole numbers into ranks, in place, and return the distinct ones."""
    top = -1
    for key in keys:
        top = max(top, key)
    place = np.zeros(top + 2, np.int64)
    values = np.empty(top + 1)
    count = 0
    for key in keys:
        place[key + 1] = 1
    place[0] = -1
    for key in range(top + 1):
        if place[key + 1]:
            place[key + 1], values[count] = count, key
            count += 1
    for row in range(len(keys)):
        keys[row] = place[keys[row] + 1]
    return values[:count]


def too_fine(ranked: Ranked, feature: Ints, threshold: Floats) -> bool:
    """Whether a threshold and the next training value are one number as float32."""
    # Below this, float32 parts any two values that a cut can.
    coarse = (
        np.abs(threshold) >= np.where(ranked.gap < 1e-30, 0, 128 * ranked.gap / C45_GAP)[feature]
    )
    with np.errstate(over="ignore"):
        for f in np.unique(feature[coarse]):
            values = ranked.values[ranked.start[f] : ranked.start[f + 1]]
            cuts = threshold[feature == f]
            following = values[np.searchsorted(values, cuts, side="right")]
            if (following.astype(np.float32) == cuts.astype(np.float32)).any():
                return True
    return False


def workspace_for(data: Dataset, ranked: Ranked, classes: int, *, gini: bool) -> Workspace:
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
    """The winning feature, or −1, and for a numeric one the rank of its threshold."""
    n, m, key = len(rows), settings.min_leaf, work.key
    scores = work.scores
    gain_sum, averaged = 0.0, 0
    for f in range(len(ranked.arity)):
        keys = ranked.keys[f]
        for i in range(n):
            key[i] = keys[np.uint64(rows[i])]
        if ranked.arity[f] >= 0:
            score = score_nominal(work, n, classes, ranked.arity[f], total, m)
        else:
            values = ranked.values[ranked.start[f] : ranked.start[f + 1]]
            score = score_numeric(
                work, n, classes, values, ranked.gap[f], total, m, settings.classes, absent
            )
        scores[f, 0], scores[f, 1], scores[f, 2], scores[f, 3] = score
        if score.gain >= 0 and ranked.averaged[f]:
            gain_sum += score.gain
            averaged += 1
    winner, best = -1, 0.0
    for f in range(len(scores) if averaged else 0):
        gain, ratio = scores[f, 0], scores[f, 1]
        merit = ratio if settings.by_ratio else gain
        if gain >= gain_sum / averaged - 1e-3 and merit - best > SMALL:
            winner, best = f, merit
    if winner < 0 or ranked.arity[winner] >= 0:
        return winner, 0
    # The threshold is the largest training value that is not above the midpoint.
    values = ranked.values[ranked.start[winner] :]
    below, above = int(scores[winner, 2]), int(scores[winner, 3])
    middle = values[below] / 2 + values[above] / 2
    while above - below > 1:
        half = (below + above) // 2
        below, above = (half, above) if values[half] <= middle else (below, half)
    return winner, below


@kernel
def induce(
    ranked: Ranked, settings: Settings, work: Workspace, y: Ints, buffer: Array
) -> tuple[Ints, Ints, Floats, Floats, bool]:
    """Grow from the cases in ``buffer``. Returns each node's end, feature, threshold and counts.

    Under a vast test, branches are grown from their own cases, and the flag asks for a recount.
    """
    partial = False
    scratch, column = np.empty(len(buffer), CASE), np.empty(len(buffer), np.int64)
    count, local = np.empty(settings.classes), np.empty(settings.classes, np.int64)
    parents, features, thresholds, counts = [0][:0], [0][:0], [0.0][:0], [0.0][:0]
    todo = [(-1, 0, 0, (0, len(buffer), 0, 0, 0.0, len(buffer)))]
    while todo:
        parent, depth, absent, portion = todo.pop()
        lo, hi, top = portion[0], portion[1], portion[5]
        if takes_shared(portion):
            buffer, lo, hi = with_shared(buffer, portion)
            top = hi
        for c in range(len(count)):
            count[c] = 0.0
        for i in range(hi - lo):
            column[i], work.weight[i] = buffer[lo + i]["row"], buffer[lo + i]["weight"]
            work.label[i] = y[column[i]]
            count[work.label[i]] += work.weight[i]
        total, most, present = 0.0, 0.0, 0
        for c in range(len(count)):
            counts.append(count[c])
            total, most, local[c] = total + count[c], max(most, count[c]), present
            present += count[c] > 0
        f, cut = -1, 0
        large = total >= 2 * settings.min_leaf - SMALL
        if large and total - most >= SMALL and depth != settings.max_depth:
            for i in range(hi - lo):
                work.label[i] = max(min(local[work.label[i]], present - 1), 0)
            f, cut = _best_test(ranked, settings, work, column[: hi - lo], present, total, absent)
        numeric = f >= 0 and ranked.arity[f] < 0
        parents.append(parent)
        features.append(f)
        thresholds.append(ranked.values[ranked.start[f] + cut] if numeric else np.nan)
        if f < 0:
            continue
        for i in range(hi - lo):
            key = ranked.keys[f, column[i]]
            column[i] = SPREAD if key < 0 else np.int64(key > cut) if numeric else key
        arity = 2 if numeric else ranked.arity[f]
        share = np.zeros(arity)
        bound = divide(buffer, lo, hi, column, share, scratch)
        vast = is_vast(arity, hi - bound[arity])
        partial |= vast
        absent += (hi - bound[arity]) * vast
        for b in range(arity - 1, -1, -1):
            portion = (bound[b], bound[b + 1], bound[arity], hi, 0.0 if vast else share[b], top)
            todo.append((len(parents) - 1, depth + 1, absent, portion))
    end = np.zeros(len(parents), np.int64)
    for t in range(len(parents) - 1, -1, -1):
        end[t] = max(end[t], t + 1)
        if t:
            end[parents[t]] = max(end[parents[t]], end[t])
    return end, np.array(features), np.array(thresholds), np.array(counts), partial
