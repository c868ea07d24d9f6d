"""Tests for results that come from overlapping resamples and from many data sets."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen

from treesearch.core.values import Floats

LEVEL = 0.05


def corrected_t_test(differences: Floats, overlap: float, step: float = 0.0) -> float:
    """The two-sided p of Nadeau and Bengio's test. ``overlap`` is test rows over training rows.

    Counts come in whole ``step``s, so a few folds can agree by chance. The variance is taken to be
    no less than that of rounding to a step.
    """
    from scipy.special import stdtr

    n_folds = len(differences)
    mean = float(np.mean(differences))
    if n_folds < 2 or mean == 0:
        return 1.0
    error = corrected_standard_error(differences, overlap, step)
    if error == 0:
        return 0.0
    return float(2 * stdtr(n_folds - 1, -abs(mean) / error))


def corrected_standard_error(values: Floats, overlap: float, step: float = 0.0) -> float:
    """The standard error of a mean over folds that share training rows; see `corrected_t_test`."""
    variance_of_rounding = step**2 / 12
    variance = max(float(np.var(values, ddof=1)), variance_of_rounding)
    return math.sqrt((1 / len(values) + overlap) * variance)


class Estimate(NamedTuple):
    """A mean with its standard error, which has so many degrees of freedom."""

    mean: float
    standard_error: float
    freedom: float

    @classmethod
    def over_folds(cls, values: Floats, overlap: float, step: float = 0.0) -> "Estimate":
        """The mean of some folds' values. Its interval lacks 0 if `corrected_t_test` rejects."""
        error = corrected_standard_error(values, overlap, step) if len(values) > 1 else 0.0
        return cls(float(values.mean()), error, len(values) - 1)

    @classmethod
    def mean_of(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        """The mean of independent estimates, with Welch and Satterthwaite's degrees of freedom.

        It is about these very data sets. It does not say how much other sets would differ.
        """
        mean = statistics.fmean(estimate.mean for estimate in estimates)
        uncertain = [estimate for estimate in estimates if estimate.standard_error > 0]
        if not uncertain:
            return cls(mean, 0.0, 0.0)
        variances = np.array([estimate.standard_error**2 for estimate in uncertain])
        freedoms = np.array([estimate.freedom for estimate in uncertain])
        shares = variances / variances.sum()
        freedom = 1 / (shares**2 / freedoms).sum()
        return cls(mean, math.sqrt(variances.sum()) / len(estimates), float(freedom))

    def scaled(self, factor: float) -> "Estimate":
        """The estimate in other units."""
        return Estimate(factor * self.mean, abs(factor) * self.standard_error, self.freedom)

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of its 95% confidence interval."""
        from scipy.special import stdtrit

        if self.standard_error == 0:
            return self.mean, self.mean
        margin = float(stdtrit(self.freedom, 1 - LEVEL / 2)) * self.standard_error
        return self.mean - margin, self.mean + margin


def holm(p_values: Sequence[float]) -> list[float]:
    """The p values after Holm's step-down adjustment for testing them all."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    n_tests_left = np.arange(len(order), 0, -1)
    multiplied = np.asarray(p_values)[order] * n_tests_left
    adjusted[order] = np.minimum(np.maximum.accumulate(multiplied), 1.0)
    return [float(p) for p in adjusted]


@frozen
class Ranking:
    """Friedman's test over data sets, with Nemenyi's critical difference at the 5% level.

    Attributes:
        ranks: Each method's mean rank, best first. The best score ranks 1.
        datasets: The number of data sets ranked on.
        p_value: The chance of ranks this uneven if all methods were alike.
        critical_difference: Mean ranks further apart than this differ significantly.
    """

    ranks: dict[str, float]
    datasets: int
    p_value: float
    critical_difference: float


def friedman(methods: Sequence[str], errors: Floats) -> Ranking:
    """Rank methods by their errors, which are data sets × methods, and at least 2 × 2."""
    from scipy.special import chdtrc

    n_sets, n_methods = errors.shape
    scale = np.maximum(np.abs(errors).max(axis=1, keepdims=True), np.finfo(float).tiny)
    rounded = (errors / scale).round(9)  # Floating-point noise must not break ties.
    # A method's net losses are how many it does worse than, less how many it beats.
    net_losses = np.sign(rounded[:, :, None] - rounded[:, None, :]).sum(axis=2)
    ranks = (net_losses + n_methods + 1) / 2  # Tied methods share the mean of their ranks.
    mean_ranks = ranks.mean(axis=0)
    middle = (n_methods + 1) / 2

    # This form holds under ties and for two methods, which scipy's friedmanchisquare refuses.
    total_spread = ((ranks - middle) ** 2).sum()
    spread_of_means = ((mean_ranks - middle) ** 2).sum()
    statistic = 0.0
    if total_spread:
        statistic = (n_methods - 1) * n_sets**2 * spread_of_means / total_spread

    best_first = np.argsort(mean_ranks, kind="stable")
    quantile = _range_quantile(n_methods) / math.sqrt(2)
    return Ranking(
        ranks={methods[index]: float(mean_ranks[index]) for index in best_first},
        datasets=n_sets,
        p_value=float(chdtrc(n_methods - 1, statistic)),
        critical_difference=quantile * math.sqrt(n_methods * (n_methods + 1) / (6 * n_sets)),
    )


def _range_quantile(count: int) -> float:
    """The width that the range of ``count`` standard normal draws exceeds with chance `LEVEL`.

    ``scipy.stats.studentized_range`` has this, but takes a second to load.
    """
    from scipy.special import ndtr

    # P(range ≤ w) = count · ∫ φ(z) [Φ(z) − Φ(z − w)]^(count − 1) dz, where z is the largest draw.
    z = np.linspace(-9, 9, 181)
    widths = np.linspace(2, 9, 1401)
    within = (ndtr(z) - ndtr(z - widths[:, None])) ** (count - 1)
    cdf = count * np.trapezoid(within * np.exp(-(z**2) / 2), z) / math.sqrt(2 * math.pi)
    return float(np.interp(1 - LEVEL, cdf, widths))
