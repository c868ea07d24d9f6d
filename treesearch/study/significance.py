"""Tests for results that come from overlapping resamples and from many data sets."""

import math
from collections.abc import Sequence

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

    count, mean = len(differences), float(np.mean(differences))
    if count < 2 or mean == 0:
        return 1.0
    variance = (1 / count + overlap) * max(float(np.var(differences, ddof=1)), step**2 / 12)
    return float(2 * stdtr(count - 1, -abs(mean) / math.sqrt(variance))) if variance else 0.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1.0)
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
    """``errors`` is data sets × methods, at least 2 × 2."""
    from scipy.special import chdtrc

    sets, count = errors.shape
    scale = np.maximum(np.abs(errors).max(axis=1, keepdims=True), np.finfo(float).tiny)
    rounded = (errors / scale).round(9)  # Rounding must not break ties.
    ranks = (np.sign(rounded[:, :, None] - rounded[:, None, :]).sum(axis=2) + count + 1) / 2
    means, middle = ranks.mean(axis=0), (count + 1) / 2
    # This form holds under ties and for two methods, which scipy's friedmanchisquare refuses.
    spread = ((ranks - middle) ** 2).sum()
    statistic = (count - 1) * sets**2 * ((means - middle) ** 2).sum() / spread if spread else 0.0
    quantile = _range_quantile(count) / math.sqrt(2)
    return Ranking(
        {methods[index]: float(means[index]) for index in np.argsort(means, kind="stable")},
        sets,
        float(chdtrc(count - 1, statistic)),
        float(quantile * math.sqrt(count * (count + 1) / (6 * sets))),
    )


def _range_quantile(count: int) -> float:
    """The range that so many normal draws exceed at `LEVEL`. scipy.stats takes a second to load."""
    from scipy.special import ndtr

    z, widths = np.linspace(-9, 9, 181), np.linspace(2, 9, 1401)
    within = (ndtr(z) - ndtr(z - widths[:, None])) ** (count - 1)
    chance = count * np.trapezoid(within * np.exp(-(z**2) / 2), z) / math.sqrt(2 * math.pi)
    return float(np.interp(1 - LEVEL, chance, widths))
