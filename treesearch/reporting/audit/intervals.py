"""The excess loss of one model over another on the same rows, with a paired interval."""

import math
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import stdtrit

from treesearch.core.values import Array, Floats, Ints
from treesearch.metrics.metric import Metric, as_loss, measure, row_losses
from treesearch.reporting.audit.rows import Truth

RESAMPLES = 1000
_LEAST_DEFINED = 0.9
"""There is no interval if the metric is defined in a smaller share of the resamples."""


class Excess(NamedTuple):
    """Two models' scores, and how much worse the second is, as a share of the first's score.

    Whatever is undefined is NaN.
    """

    reference: float
    score: float
    excess: float
    low: float
    high: float


@frozen(eq=False)
class PairedComparison:
    """Compares predictions for the same rows, in the form that the metric reads."""

    metric: Metric
    truth: Truth
    confidence: float
    seed: int

    def excess(self, reference: Array, predicted: Array, rows: Ints) -> Excess:
        """The excess of ``predicted`` over ``reference``, on some of the rows.

        The interval counts each unit, which is a row or a group of rows, as one observation. It is
        Fieller's if the metric is a sum of the rows' losses, and otherwise a bootstrap's.
        """
        weights = self.truth.weights[rows]
        scores = self._scores(reference, predicted, rows, weights)
        excess = self._relative_excess(*scores)
        distinct, units = np.unique(self.truth.units[rows], return_inverse=True)
        if len(distinct) < 2 or not math.isfinite(excess):
            return Excess(*scores, excess, math.nan, math.nan)
        if not self.metric.is_sum:
            return Excess(*scores, excess, *self._bootstrap(reference, predicted, rows, units))
        y = self.truth.y[rows]
        reference_losses = np.bincount(units, weights * row_losses(self.metric, y, reference[rows]))
        losses = np.bincount(units, weights * row_losses(self.metric, y, predicted[rows]))
        low, high = _fieller(losses - reference_losses, reference_losses, self.confidence)
        return Excess(*scores, excess, low, high)

    def _scores(
        self, reference: Array, predicted: Array, rows: Ints, weights: Floats
    ) -> tuple[float, float]:
        def score(predictions: Array) -> float:
            y, classes = self.truth.y[rows], self.truth.classes
            value = measure(self.metric, y, predictions[rows], weights, classes)
            return math.nan if value is None else value

        return score(reference), score(predicted)

    def _relative_excess(self, reference: float, score: float) -> float:
        """How much worse a score is, as a share of the reference. Any change from 0 is infinite."""
        worsening = as_loss(self.metric, score - reference)
        if worsening == 0:
            return 0.0
        return worsening / abs(reference) if reference else worsening * math.inf

    def _bootstrap(
        self, reference: Array, predicted: Array, rows: Ints, units: Ints
    ) -> tuple[float, float]:
        """The percentile interval. Both models are scored on each resample of the units."""
        random = np.random.default_rng(self.seed)
        n_units = units.max() + 1
        excesses = np.empty(RESAMPLES)
        for resample in range(RESAMPLES):
            times_drawn = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
            drawn = np.repeat(rows, times_drawn[units])
            scores = self._scores(reference, predicted, drawn, self.truth.weights[drawn])
            excesses[resample] = self._relative_excess(*scores)
        excesses = excesses[~np.isnan(excesses)]
        if len(excesses) < _LEAST_DEFINED * RESAMPLES:
            return math.nan, math.nan
        tail = (1 - self.confidence) / 2
        low, high = np.quantile(excesses, [tail, 1 - tail], method="nearest")
        return float(low), float(high)


def _fieller(top: Array, bottom: Array, confidence: float) -> tuple[float, float]:
    """Fieller's interval for the ratio of two means of paired values.

    It holds each ratio r for which a t-test accepts that ``top - r * bottom`` has the mean 0.
    Squared, that test is a quadratic in r, whose roots are the interval's ends.
    """
    if not top.any():
        return 0.0, 0.0
    n = len(top)
    means = np.array([top.mean(), bottom.mean()])
    t = stdtrit(n - 1, (1 + confidence) / 2)
    terms = np.outer(means, means) - t**2 * np.cov(top, bottom) / n
    terms /= means[1] ** 2  # Very large or small losses would otherwise overflow when squared.
    # The test accepts r where square * r² − 2 * cross * r + constant ≤ 0.
    constant, cross, square = terms[0, 0], terms[0, 1], terms[1, 1]
    if square <= 0:  # The rows do not show that the bottom mean differs from 0.
        return -math.inf, math.inf
    half_width = math.sqrt(max(cross**2 - square * constant, 0.0))
    return float((cross - half_width) / square), float((cross + half_width) / square)
