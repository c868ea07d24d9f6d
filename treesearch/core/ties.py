"""The one tolerance under which values are tied."""

import math

import numpy as np

from treesearch.core.arrays import Floats, Ints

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
