"""Features as bytes, for growers that work on histograms."""

from typing import NamedTuple

import numpy as np

from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import sample_of_rows
from treesearch.data.searching import count_below
from treesearch.growing.split_limits import Rounding, SplitLimits, directions_of
from treesearch.tree.split_tests import MISSING, SET, THRESHOLD, EncodedTest
from treesearch.tree.tree import Tree

MOST_BINS = 255
_SAMPLE = 50_000
"""The bins of a feature with many values are placed on at most this many rows."""
_KEPT = 16
"""At most this many of a tree's thresholds become further edges, for each feature."""


class Layout(NamedTuple):
    """Where a histogram keeps each feature.

    Attributes:
        start: Feature f has the cells ``start[f] : start[f + 1]``. The last is for missing values.
        nominal: Whether a feature's bins may be parted into any two sets, and not only cut.
    """

    start: Ints
    nominal: Bools


class Bins:
    """Each numeric feature in quantile bins, and each nominal one with its rarest values in one.

    Args:
        data: The rows to place the bins on.
        most: The most bins of a numeric feature.
        like: A tree whose heaviest thresholds become edges too, since quantiles may straddle a
            sharp boundary.
        limits: Edges are rounded as these say, and categories with a direction keep their order.
            A banned feature has one bin.
    """

    def __init__(
        self,
        data: Dataset,
        most: int = MOST_BINS,
        like: Tree | None = None,
        limits: SplitLimits | None = None,
    ) -> None:
        limits = limits or SplitLimits()
        self._nominal = data.schema.nominal
        has_direction = directions_of(limits, data.schema) != 0
        self._tables: list[Array] = []  # A feature's edges, or each of its values' bins.
        self._n_bins = np.ones(len(self._nominal), np.int64)
        self._takes_any_set = self._nominal & ~has_direction
        for f, feature in enumerate(data.schema.features):
            if feature.name in limits.without:
                self._tables.append(np.zeros(len(feature.values or ()), np.int64))
                continue
            x, weights = np.ascontiguousarray(data.X[:, f]), data.weights
            if (is_missing := np.isnan(x)).any():
                x, weights = x[~is_missing], weights[~is_missing]
            table: Array
            if feature.values is None:
                values = np.unique(x)
                table = _edges(x, values, weights, most)
                if like is not None:
                    table = _with_cuts_of(like, f, values, table)
                if feature.name in limits.rounding:
                    table = _rounded_edges(table, values, limits.rounding[feature.name])
            elif has_direction[f]:
                table = _bins_in_order(len(feature.values))
            else:
                table = _value_bins(x, weights, len(feature.values))
            self._tables.append(table)
            is_numeric = feature.values is None
            last_bin = len(table) if is_numeric else table.max(initial=0)
            self._n_bins[f] = last_bin + 1
        self.layout = self.layout_of(np.arange(len(self._tables)))

    def layout_of(self, features: Ints) -> Layout:
        """The layout of a histogram of some features."""
        n_cells = self._n_bins[features] + 1  # One more cell holds the missing values.
        return Layout(np.cumsum([0, *n_cells]), self._takes_any_set[features])

    def of(self, X: Floats, features: Ints | None = None) -> Array:
        """The bin of each value in ``X``, as rows × features, for some features or all."""
        features = np.arange(len(self._tables)) if features is None else features
        bins = np.empty((len(X), len(features)), np.uint8)
        for at, f in enumerate(features.tolist()):
            x = X[:, f].copy()  # It is read twice, which is faster once it is contiguous.
            table, missing_bin = self._tables[f], self._missing_bin(f)
            if self._nominal[f]:
                codes = np.where(np.isnan(x), -1, x).astype(np.int64)
                bins[:, at] = np.append(table, missing_bin)[codes]  # −1 picks the missing bin.
            else:
                bins[:, at] = np.where(np.isnan(x), missing_bin, count_below(table, x))
        return bins

    def _missing_bin(self, f: int) -> int:
        return int(self._n_bins[f])

    def test(self, f: int, second: Bools) -> tuple[EncodedTest, bool]:
        """Return the test that parts a feature's bins, and whether its branches are swapped.

        ``second`` marks the bins that are to go second. A test of whether the value is missing
        always sends missing values second, so it is swapped if they were to go first.
        """
        table = self._tables[f]
        missing_branch = int(second[self._missing_bin(f)])
        of_known = second[: self._missing_bin(f)]
        if self._nominal[f]:
            first_values = tuple(np.flatnonzero(~of_known[table]).tolist())
            return EncodedTest(SET, f, np.nan, first_values, missing_branch, 2), False
        if of_known.all() or not of_known.any():
            return EncodedTest(MISSING, f, np.inf, None, 1, 2), not missing_branch
        lowest_second_bin = of_known.argmax()
        threshold = float(table[lowest_second_bin - 1])
        return EncodedTest(THRESHOLD, f, threshold, None, missing_branch, 2), False


def _bins_in_order(n_values: int) -> Ints:
    """Each value's bin, where neighbours share one only if there are too many."""
    return np.arange(n_values) * min(n_values, MOST_BINS) // max(n_values, 1)


def _rounded_edges(edges: Floats, values: Floats, rounding: Rounding) -> Floats:
    """Allowed edges near these, no two of which part the values alike."""
    if not len(edges):
        return edges
    # Between whole numbers 2 and 3, the edge 2.5 may round to 3, while 2 parts them as it did.
    value_below = values[np.searchsorted(values, edges, side="right") - 1]
    allowed = rounding(np.append(edges, value_below))
    allowed = allowed[(values[0] <= allowed) & (allowed < values[-1])]
    n_values_below = np.searchsorted(values, allowed, side="right")
    _, distinct = np.unique(n_values_below, return_index=True)
    step = 1 + len(distinct) // MOST_BINS  # Each edge gave two candidates, which may be too many.
    return np.asarray(allowed[distinct][::step])


def _value_bins(codes: Floats, weights: Floats, n_values: int) -> Ints:
    """Each value's bin, the commonest first. The rarest and the unseen share the last."""
    totals = np.bincount(codes.astype(np.int64), weights, n_values)
    rank = np.argsort(-totals, kind="stable").argsort()
    last_bin = min(MOST_BINS - 1, int(np.count_nonzero(totals)))
    return np.minimum(rank, last_bin)


def _edges(x: Floats, values: Floats, weights: Floats, max_bins: int) -> Floats:
    """The edges of up to ``max_bins`` bins of about equal weight.

    ``values`` are the distinct ones of ``x``, in order. If they are few, each has its own bin.
    """
    if len(values) > max_bins and len(x) > _SAMPLE:
        sample = sample_of_rows(len(x), _SAMPLE)
        x, weights = x[sample], weights[sample]
        values = np.unique(x)
    below = np.arange(len(values) - 1)  # The position of the value just below each edge.
    if len(values) > max_bins:
        totals = np.asarray(np.bincount(count_below(values, x), weights), np.float64)
        totals = _capped(totals, max_bins)
        midpoint_weight = np.cumsum(totals) - totals / 2
        bins_per_weight = max_bins / totals.sum()
        bin_of_value = (midpoint_weight * bins_per_weight).astype(np.int64)
        below = np.flatnonzero(np.diff(bin_of_value))
    return roundest_between(values[below], values[below + 1])


def _capped(totals: Floats, n_bins: int) -> Floats:
    """Each value's weight, capped at about one bin's share of the whole.

    A frequent value would otherwise span several bins, and leave all but one empty.
    """
    for _ in range(4):  # Capping lowers the share, so it is repeated a few times.
        totals = np.minimum(totals, totals.sum() / n_bins)
    return totals


def _with_cuts_of(tree: Tree, f: int, values: Floats, edges: Floats) -> Floats:
    """Return a feature's edges, with those of the tree's heaviest thresholds that they lack."""
    splits = np.flatnonzero((tree.feature == f) & (tree.kind == THRESHOLD))
    n_spare = min(_KEPT, MOST_BINS - 1 - len(edges))
    heaviest = splits[np.argsort(-tree.n[splits], kind="stable")[:n_spare]]
    if not len(heaviest):
        return edges
    # Cuts are compared by the position of the next value above them. At either end they part none.
    above_cuts = np.searchsorted(values, tree.routes.cut[heaviest], side="right")
    above_edges = np.searchsorted(values, edges, side="right")
    above_new = np.setdiff1d(above_cuts, [0, len(values), *above_edges])
    return np.union1d(edges, roundest_between(values[above_new - 1], values[above_new]))


def roundest_between(low: Floats, high: Floats) -> Floats:
    """Numbers from ``low`` up to below ``high``, near the middle and with few digits."""
    middle = low / 2 + high / 2  # Halved first, so that huge numbers do not overflow.
    half = high / 2 - low / 2
    # The fewest decimals whose last place is less than half of the gap.
    with np.errstate(all="ignore"):
        digits = np.clip(np.ceil(-np.log10(half) + 1e-9), -300, 300)
    rounded = np.array([round(m, int(d)) for m, d in zip(middle.tolist(), digits, strict=True)])
    return np.where((low <= rounded) & (rounded < high), rounded, low)
