"""A tree's hash: a sum of one term for each split, so that a cut changes it by a subtraction."""

import numpy as np

from treesearch.core.jit import inlined, kernel
from treesearch.core.values import Array, Floats, Ints

MASK = 2**60 - 1
"""Python would shorten a hash of 61 bits or more."""


def branch_keys(end: Ints, feature: Ints, threshold: Floats, subsets: Array | None) -> Ints:
    """For each node, the sum of the terms of its branch. A term depends on the test and path."""
    tests = np.where(np.isnan(threshold), -np.inf, threshold + 0.0).view(np.int64)
    if subsets is not None:
        tests += np.array([hash(codes) if codes else 0 for codes in subsets.tolist()])
    return _branch_keys(end, feature, tests)


@inlined
def _scrambled(bits: int) -> int:
    """Multiplications that overflow, and shifts, spread each bit over all the others."""
    bits = (bits ^ ((bits >> 30) & MASK)) * 0x3F58476D1CE4E5B9
    bits = (bits ^ ((bits >> 27) & MASK)) * 0x14D049BB133111EB
    return bits ^ ((bits >> 31) & MASK)


@kernel
def _branch_keys(end: Ints, feature: Ints, tests: Ints) -> Ints:
    path, keys = np.zeros(len(end), np.int64), np.zeros(len(end), np.int64)
    for t in range(len(end)):
        child, branch = t + 1, 0
        while child < end[t]:
            branch += 1
            path[child] = _scrambled(path[t] + branch)
            child = end[child]
        if branch:
            test = _scrambled(_scrambled(tests[t]) + feature[t])
            keys[t] = _scrambled(_scrambled(path[t] - branch) + test)
    for t in range(len(end) - 1, -1, -1):
        child = t + 1
        while child < end[t]:
            keys[t] += keys[child]
            child = end[child]
        keys[t] &= MASK
    return keys
