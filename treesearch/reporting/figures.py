"""The figures of a table of segments: rates with their intervals, gains and drift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import ndtri, stdtrit

from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.reporting.samples import Sample
from treesearch.tree.tree import Tree
from treesearch.view.export import leaf_premises, shares_missing_values, with_missing_stated

_COLUMNS = (
    *("sample", "segment", "rule", "rows", "weight", "share", "events", "rate", "mean", "low"),
    *("high", "lift", "gain", "predicted", "rank", "out_of_order", "psi", "shared_rows"),
    *("rate_of", "auc"),
)
"""The columns that `by_segment` and `by_sample` may have, in order, besides a user's sums."""


class RateEstimate(NamedTuple):
    """A rate or a mean for each segment, with its confidence interval. NaN if there are no rows."""

    value: Floats
    low: Floats
    high: Floats


@frozen(eq=False)
class Figures:
    """Everything that was counted.

    Attributes:
        tree: The tree, whose leaves are the segments.
        positive: The position of the class whose rate is given, or None for a numeric target.
        confidence: The coverage of the intervals.
        by_segment: A row for each sample and segment.
        by_sample: A row for each sample.
        sum_columns: For each column that was summed, its name in the two frames.
    """

    tree: Tree
    positive: int | None
    confidence: float
    by_segment: pd.DataFrame
    by_sample: pd.DataFrame
    sum_columns: dict[str, str]

    @property
    def measure(self) -> str:
        """The column that describes the target: "rate" or "mean"."""
        return "mean" if self.positive is None else "rate"

    @property
    def samples(self) -> list[str]:
        """The samples' names."""
        return list(self.by_sample["sample"])

    def ranked(self, sample: str) -> pd.DataFrame:
        """One sample's rows, from the segment of highest prediction down."""
        return self.by_segment[self.by_segment["sample"] == sample].sort_values("rank")


def count_figures(
    tree: Tree, samples: Sequence[Sample], positive: int | None, confidence: float
) -> Figures:
    """The figures of every sample. Drift is measured from the first."""
    counter = _Counter(tree, samples, positive, confidence)
    segments = [counter.segment_rows(sample) for sample in samples]
    totals = [counter.total_row(*pair) for pair in zip(samples, segments, strict=True)]
    by_segment = pd.concat(segments, ignore_index=True)
    by_sample = pd.concat(totals, ignore_index=True)
    return Figures(tree, positive, confidence, by_segment, by_sample, counter.sum_columns)


class _Counter:
    """Counts one sample at a time, with the order and the reference that all samples share."""

    def __init__(
        self, tree: Tree, samples: Sequence[Sample], positive: int | None, confidence: float
    ) -> None:
        self._tree = tree
        self._positive = positive
        self._confidence = confidence
        self._measure = "mean" if positive is None else "rate"
        self._is_weighted = any((sample.weights != 1).any() for sample in samples)
        # Shares of a total mean nothing if the target is a date or can be negative.
        has_negatives = any((sample.y < 0).any() for sample in samples)
        is_date = tree.schema.is_regression and tree.schema.dated
        self._has_gains = not (has_negatives or is_date)
        self._rules = list(leaf_premises(with_missing_stated(tree)).values())
        value_column = 0 if positive is None else positive
        self._predicted = tree.values[tree.is_leaf, value_column]
        reference = samples[0]
        self._reference_sizes = self._sum_by_segment(reference, 1.0)
        observed = self._estimate(reference, reference.segment, tree.n_leaves).value
        # The highest prediction comes first, and the reference's rate or mean breaks ties.
        self._order = np.lexsort((-observed, -self._predicted))
        self.sum_columns = {name: _sum_column(name) for name in reference.amounts}

    def segment_rows(self, sample: Sample) -> pd.DataFrame:
        """A row for each segment, in the order of their numbers."""
        n_segments = self._tree.n_leaves
        sizes = self._sum_by_segment(sample, 1.0)
        estimate = self._estimate(sample, sample.segment, n_segments)
        lift, gain = self._lift_and_gain(sample, sizes)
        columns = self._common_columns(sample, sample.segment, n_segments) | {
            "segment": np.arange(1, n_segments + 1),
            "rule": self._rules,
            "share": sizes / sizes.sum(),
            "lift": lift,
            "gain": gain,
            "predicted": self._predicted,
            "rank": np.argsort(self._order) + 1,
            "out_of_order": _out_of_order(estimate.value, self._predicted, self._order),
            "psi": _stability_terms(self._reference_sizes, sizes),
        }
        return self._frame(columns)

    def total_row(self, sample: Sample, segments: pd.DataFrame) -> pd.DataFrame:
        """One row for the whole sample."""
        one_group = np.zeros_like(sample.segment)
        columns = self._common_columns(sample, one_group, 1) | {
            "psi": segments["psi"].sum(),
            "out_of_order": segments["out_of_order"].sum(),
        }
        if self._positive is not None:
            is_event = self._outcomes(sample)
            events = self._sum_by_segment(sample, is_event)
            others = self._sum_by_segment(sample, 1 - is_event)
            columns["auc"] = _auc(self._predicted, events, others)
        return self._frame(columns)

    def _common_columns(self, sample: Sample, group: Ints, n_groups: int) -> dict[str, object]:
        """The columns that a segment and a whole sample both have, with a value for each group.

        ``group`` gives each row's group: its segment, or 0 if the sample is taken whole.
        """

        def total(values: Floats | float) -> Array:
            return np.bincount(group, sample.weights * values, n_groups)

        estimate = self._estimate(sample, group, n_groups)
        columns: dict[str, object] = {
            "sample": sample.name,
            "rows": np.bincount(group, minlength=n_groups),
            self._measure: estimate.value,
            "low": estimate.low,
            "high": estimate.high,
        }
        if self._is_weighted:
            columns["weight"] = total(1.0)
        if self._positive is not None:
            events = total(self._outcomes(sample))
            columns["events"] = events if self._is_weighted else events.astype(np.int64)
            columns["rate_of"] = (self._tree.schema.classes or ())[self._positive]
        if shares_missing_values(self._tree):
            columns["shared_rows"] = np.bincount(group[sample.is_shared], minlength=n_groups)
        for name, amounts in sample.amounts.items():
            columns[self.sum_columns[name]] = total(amounts)
        return columns

    def _frame(self, columns: dict[str, object]) -> pd.DataFrame:
        order = [name for name in (*_COLUMNS, *self.sum_columns.values()) if name in columns]
        return pd.DataFrame(columns)[order]

    def _outcomes(self, sample: Sample) -> Floats:
        """Each row's target, or 1 if it has the positive class and 0 if not."""
        if self._positive is None:
            return sample.y
        return np.where(sample.y == self._positive, 1.0, 0.0)

    def _sum_by_segment(self, sample: Sample, values: Floats | float) -> Array:
        return np.bincount(sample.segment, sample.weights * values, self._tree.n_leaves)

    def _estimate(self, sample: Sample, group: Ints, n_groups: int) -> RateEstimate:
        """The rate or the mean in each group of rows, with its interval."""
        outcomes = self._outcomes(sample)
        sizes = np.bincount(group, sample.weights, n_groups)
        means = _ratio(np.bincount(group, sample.weights * outcomes, n_groups), sizes)
        if self._positive is not None:
            return _wilson_interval(means, sizes, self._confidence)
        squares = np.bincount(group, sample.weights * (outcomes - means[group]) ** 2, n_groups)
        return _student_interval(means, squares, sizes, self._confidence)

    def _lift_and_gain(self, sample: Sample, sizes: Floats) -> tuple[Floats, Floats]:
        """Each segment's lift and gain, or NaN where they are undefined.

        The lift is its rate over the sample's. The gain is the share of all events that are in it
        or in a segment ranked above it.
        """
        totals = self._sum_by_segment(sample, self._outcomes(sample))
        if not self._has_gains or totals.sum() == 0:
            undefined = np.full(len(sizes), np.nan)
            return undefined, undefined
        captured = totals / totals.sum()
        gain = np.empty(len(sizes))
        gain[self._order] = np.cumsum(captured[self._order])
        return _ratio(captured, sizes / sizes.sum()), gain


def _sum_column(name: str) -> str:
    """What a column's sum is called: the column's name, unless that could clash with another."""
    is_taken = name in _COLUMNS or name.startswith("sum of ")
    return f"sum of {name}" if is_taken else name


def _ratio(top: Array | float, bottom: Array) -> Floats:
    """``top / bottom``, or NaN where ``bottom`` is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def _wilson_interval(rates: Floats, sizes: Array, confidence: float) -> RateEstimate:
    """Wilson's score interval, which stays useful for small segments and rates near 0."""
    z = ndtri((1 + confidence) / 2)
    pull = _ratio(z**2, sizes)  # The weight of ½ in the centre, where the rate's weight is 1.
    centre = (rates + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
    # At a rate of 0 or 1, rounding could leave an end just on the wrong side of it.
    low = np.clip(centre - margin, 0, rates)
    high = np.clip(centre + margin, rates, 1)
    return RateEstimate(rates, low, high)


def _student_interval(
    means: Floats, squares: Array, sizes: Array, confidence: float
) -> RateEstimate:
    """Student's t interval, from the sums of squares about the means. One row gives none."""
    freedom = sizes - 1
    variance = _ratio(squares, freedom)
    standard_error = np.sqrt(_ratio(variance, sizes))
    margin = stdtrit(freedom, (1 + confidence) / 2) * standard_error
    return RateEstimate(means, means - margin, means + margin)


def _out_of_order(observed: Floats, predicted: Floats, order: Ints) -> Bools:
    """A mask of the segments that came out higher than the one ranked just above them.

    Empty segments are passed over, and two with the same prediction have no order to break.
    """
    filled = order[~np.isnan(observed[order])]
    above = filled[:-1]
    below = filled[1:]
    marks = np.zeros(len(order), bool)
    marks[below] = (observed[below] > observed[above]) & (predicted[below] < predicted[above])
    return marks


def _stability_terms(reference_sizes: Floats, sizes: Floats) -> Floats:
    """Each segment's part of the population stability index, (p − q) · ln(p / q) of its shares.

    A segment that is empty on one side counts as half a row there, or the index would be infinite.
    """
    before = np.where(reference_sizes > 0, reference_sizes, 0.5) / reference_sizes.sum()
    after = np.where(sizes > 0, sizes, 0.5) / sizes.sum()
    is_used = (reference_sizes > 0) | (sizes > 0)
    return np.where(is_used, (after - before) * np.log(after / before), 0.0)


def _auc(predicted: Floats, events: Floats, others: Floats) -> float:
    """The chance that an event has a higher prediction than a row that is not an event.

    Each array has an entry for each segment: its prediction, or its weight of such rows.
    """
    pairs = events.sum() * others.sum()
    if pairs == 0:
        return np.nan
    # Segments with equal predictions share a rank, and the lowest prediction has rank 0.
    _, rank = np.unique(predicted, return_inverse=True)
    events_by_rank = np.bincount(rank, events)
    others_by_rank = np.bincount(rank, others)
    others_beaten = np.cumsum(others_by_rank) - others_by_rank / 2  # A tie counts as half.
    return float(events_by_rank @ others_beaten / pairs)
