"""The size of a column's numbers, for growers whose allowances are absolute."""

import math

import numpy as np

from treesearch.core.values import Floats

C45_GAP = 1e-5
_FAR_FROM_ZERO = 1e4
"""At this many times their spread from zero, a variance of numbers has lost half of its digits."""


def _spread(distinct: Floats) -> float:
    """The width of the middle half of some rising values, which a few outliers do not change."""
    if len(distinct) < 2:
        return math.inf
    quarter = len(distinct) // 4
    low, high = float(distinct[quarter]), float(distinct[-1 - quarter])
    return max(high - low, 1e-8 * abs(high))  # Rounding error alone makes no column small.


def least_gap(distinct: Floats) -> float:
    """How far apart two of a column's values must be for C4.5 to cut between them.

    It is `C45_GAP`, scaled down for a column whose numbers are very small or very close together.
    """
    spread = _spread(distinct)
    if spread >= 0.1 or (spread >= 1e-3 and abs(distinct[len(distinct) // 2]) >= 0.1):
        return C45_GAP
    return C45_GAP * spread


def large_offset(target: Floats) -> float:
    """The middle value of numbers that lie far from zero for their spread; else 0.

    A variance that is taken from sums of squares is lost to rounding unless this is subtracted.
    """
    distinct = np.unique(target)
    if len(distinct) < 2:
        return 0.0
    middle = float(distinct[len(distinct) // 2])
    return middle if abs(middle) > _FAR_FROM_ZERO * _spread(distinct) else 0.0


def enlargement(column: Floats) -> float:
    """The factor that brings a column's very small spread up to about 1; for any other column, 1.

    It is a power of two, so multiplying by it rounds nothing.
    """
    sample = column[:: 1 + len(column) // 1000]
    if 1e-2 <= _spread(np.unique(sample[~np.isnan(sample)])) < math.inf:
        return 1.0  # A sample settles most columns, which spares sorting them whole.
    spread = _spread(np.unique(column[~np.isnan(column)]))
    if not 1e-300 < spread < 1e-2:
        return 1.0
    largest = float(np.nanmax(np.abs(column)))
    unit = max(spread, largest * 1e-30)  # The largest must still fit in float32.
    return 2.0 ** max(0, math.floor(-math.log2(unit)))
