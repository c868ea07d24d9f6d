"""The one tolerance under which values are tied."""

import math

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.values import Floats, Ints

TOLERANCE = 1e-9
"""Two values are tied when they differ by at most this share of the larger magnitude."""


def difference(a: float, b: float) -> float:
    """``a − b``, or exactly 0 when the two are tied. Kernels compile this same function."""
    gap = a - b
    if a == b or (math.isfinite(gap) and abs(gap) <= TOLERANCE * max(abs(a), abs(b))):
        return 0.0
    return gap


def differences(a: Floats | float, b: Floats | float) -> Floats:
    """`difference` for arrays."""
    with np.errstate(invalid="ignore"):
        gap = np.subtract(a, b)
        close = np.isfinite(gap) & (np.abs(gap) <= TOLERANCE * np.maximum(np.abs(a), np.abs(b)))
    return np.where(close | np.equal(a, b), 0.0, gap)


def first_highest(values: Floats) -> Ints:
    """For each row of finite values, the first column that ties with the row's highest."""
    top = values.max(axis=1, keepdims=True)
    columns: Ints = (values >= top - TOLERANCE * np.abs(top)).argmax(axis=1)
    return columns


def best_first(gains: ArrayLike, sizes: ArrayLike) -> Ints:
    """Return the positions of some moves, in the order of falling gain.

    Of tied gains, the smaller size comes first. Moves that tie in both keep their given order.
    """
    gains = np.asarray(gains, dtype=np.float64)
    falling = np.argsort(-gains, kind="stable")
    # The highest gain has rank 0. Each next one shares the rank before it, unless it is lower by
    # more than the tolerance.
    sorted_gains = gains[falling]
    starts_new_rank = differences(sorted_gains[:-1], sorted_gains[1:]) != 0
    gain_rank = np.zeros(len(gains), dtype=np.int64)
    gain_rank[falling[1:]] = np.cumsum(starts_new_rank)
    return np.lexsort((np.asarray(sizes), gain_rank))  # The last key counts first.


def coarse(value: float) -> float:
    """The value rounded to 32 bits, about the tolerance, so that rounding errors sway no sort."""
    if not math.isfinite(value):
        return value
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 2**32), exponent - 32)
