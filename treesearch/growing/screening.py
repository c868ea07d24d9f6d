"""Ranking the columns of a wide table, so that a search can keep to the useful ones.

A few shallow trees are grown on coarse bins. Unlike a score for each column alone, they also find
a column that matters only together with another.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve

from treesearch.core.jit import kernel
from treesearch.core.values import Array, Bools, Floats, Ints, sealed
from treesearch.data.dataset import Dataset
from treesearch.growing.alternatives import Stopping, split_rules
from treesearch.growing.binning import Layout
from treesearch.growing.exploring import impurity_of, parted
from treesearch.growing.histograms import PURE, NodeHistogram, SplitRules, best_tests, histogram
from treesearch.growing.split_limits import SplitLimits

LEAST_COLUMNS = 64
_BINS = 8
"""A column's bins, beside that of its missing values. Nominal columns get up to `_VALUE_BINS`."""
_VALUE_BINS = 32
_EDGE_ROWS = 256
_MOST_ROWS = 20_000
_TREES = 4
_DEPTH = 6
_MIN_LEAF = 10
_RUNNER_UP = 0.05
"""What a gain counts for if another column's is greater, so that copies crowd out few others."""

_RANKINGS: WeakKeyDictionary[Dataset, Ints] = WeakKeyDictionary()
"""The grower, the teacher and `Regrow` all ask about the same rows."""


def useful_columns(rows: Dataset, count: int, usable: Bools | None = None) -> Ints:
    """The positions of the ``count`` most useful of the usable columns, rising."""
    if rows not in _RANKINGS:
        _RANKINGS[rows] = _ranking(rows)
    ranking = _RANKINGS[rows]
    if usable is not None:
        ranking = ranking[usable[ranking]]
    return np.sort(ranking[:count])


def on_columns(rows: Dataset, columns: Ints) -> Dataset:
    """The rows with only some of their features."""
    schema = evolve(rows.schema, features=[rows.schema.features[f] for f in columns])
    return evolve(rows, X=sealed(rows.X.take(columns, axis=1)), schema=schema)


def _ranking(rows: Dataset) -> Ints:
    """The positions of all the columns, the most useful first.

    A column scores what its tests gain beyond what the best of so many columns would by chance.
    Columns that never beat chance come last, in the order of their gain near the roots.
    """
    random = np.random.default_rng(0)
    if len(rows) > _MOST_ROWS:
        rows = rows.take(random.permutation(len(rows))[:_MOST_ROWS])
    schema = rows.schema
    n_bins = np.where(schema.nominal, np.clip(schema.arities, 1, _VALUE_BINS), _BINS)
    layout = Layout(np.cumsum([0, *(n_bins + 1)]), schema.nominal.copy())
    edges = _coarse_edges(rows.X[random.permutation(len(rows))[:_EDGE_ROWS]])
    bins = _coarse_bins(rows.X, edges, layout)

    weights = rows.weights / rows.weights.mean()
    if schema.classes is None:  # In standard units, squares neither overflow nor cancel.
        target = rows.y - np.average(rows.y, weights=weights)
        target /= np.abs(target).max() or 1.0
        column, width = np.zeros(len(rows), np.int64), 2
    else:
        target, column, width = np.empty(0), rows.y.copy(), len(schema.classes)
    rules = split_rules(schema, Stopping(_MIN_LEAF, _DEPTH, 0.0), SplitLimits())
    # The greatest of n gains by chance is about 2 ln n times one row's impurity.
    by_chance = (2 * math.log(len(n_bins)) + 3) / math.sqrt(max(width - 1, 1))

    scores = np.zeros((2, len(n_bins)))
    was_root = np.zeros(len(n_bins), np.bool_)
    for _ in range(_TREES):
        _add_gains(layout, bins, column, weights, target, width, rules, by_chance, was_root, scores)
    beyond_chance, near_roots = scores
    return np.lexsort((-near_roots, -beyond_chance))  # The last key counts first.


def _coarse_edges(sample: Floats) -> Floats:
    """Edges × columns, at quantiles of each column's known values."""
    in_order = np.sort(sample, axis=0)  # NaN sorts last.
    n_known = np.count_nonzero(~np.isnan(sample), axis=0)
    places = np.arange(1, _BINS)[:, None] * n_known // _BINS
    edges = np.take_along_axis(in_order, places, axis=0)
    # A column that is mostly its greatest value would have no edge below that.
    greatest = np.fmax.reduce(sample, axis=0)
    edges[0] = np.where(edges[0] == greatest, np.nextafter(greatest, -np.inf), edges[0])
    return np.nan_to_num(edges)


@kernel
def _coarse_bins(X: Floats, edges: Floats, layout: Layout) -> Array:
    """Rows × features of bins. The values of a nominal feature that has too many share bins."""
    bins = np.zeros(X.shape, np.uint8)
    for row in range(len(X)):
        for k in range(len(edges)):
            for f in range(X.shape[1]):
                bins[row, f] += X[row, f] > edges[k, f]
        for f in range(X.shape[1]):
            if X[row, f] != X[row, f]:  # NaN takes the feature's last bin.
                bins[row, f] = layout.start[f + 1] - layout.start[f] - 1
            elif layout.nominal[f]:
                bins[row, f] = int(X[row, f]) % _VALUE_BINS
    return bins


@kernel
def _add_gains(
    layout: Layout,
    bins: Array,
    column: Ints,
    weights: Floats,
    target: Floats,
    width: int,
    rules: SplitRules,
    by_chance: float,
    was_root: Bools,
    scores: Floats,
) -> None:
    """Grow one tree, whose root tests a column that no earlier root did, and add to the scores.

    ``scores[0]`` gathers the gains beyond chance, and ``scores[1]`` the gains near the root.
    """
    sums = weights[: len(target)] * target
    all_rows = np.arange(len(bins))
    todo = [(0, all_rows, histogram(layout, bins, column, weights, sums, all_rows, width))]
    while todo:
        depth, rows, cells = todo.pop()
        totals = np.zeros(width)
        weight, squares = 0.0, 0.0
        for row in rows:
            totals[column[row]] += weights[row]
            weight += weights[row]
            if len(sums):
                totals[1] += sums[row]
                squares += sums[row] * target[row]
        impurity = impurity_of(totals, weight, squares, rules.is_regression)
        if impurity == 0:
            continue
        node = NodeHistogram(cells, totals, impurity, np.empty((0, 2)))
        gains, second = best_tests(layout, node, PURE, rules)
        chance = by_chance * impurity / weight
        best = -1
        for f in range(len(gains)):
            scores[0, f] += _RUNNER_UP * max(gains[f] - chance, 0.0)
            scores[1, f] += gains[f] / 4**depth
            if gains[f] > (0.0 if best < 0 else gains[best]) and not (depth == 0 and was_root[f]):
                best = f
        if best < 0:
            continue
        scores[0, best] += max(gains[best] - chance, 0.0)
        was_root[best] |= depth == 0
        # Below a test that chance could have made, there is little more to learn.
        if depth + 1 == _DEPTH or (depth >= 2 and gains[best] < chance):
            continue
        of_best = second[layout.start[best] : layout.start[best + 1]]
        fewer, more = parted(bins, rows, best, of_best)
        if len(fewer) > len(more):
            fewer, more = more, fewer
        of_fewer = histogram(layout, bins, column, weights, sums, fewer, width)
        todo.append((depth + 1, more, cells - of_fewer))
        todo.append((depth + 1, fewer, of_fewer))
