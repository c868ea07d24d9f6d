"""A tree's hash: a sum of one term for each split, so that a cut changes it by a subtraction."""

import numpy as np

from treesearch.core.jit import inlined, kernel
from treesearch.core.values import Array, Floats, Ints

MASK = 2**60 - 1
"""Python would shorten a hash of 61 bits or more."""


def canonical_thresholds(threshold: Floats) -> Floats:
    """Return a copy in which equal thresholds have equal bits: no NaN, and no negative zero."""
    return np.where(np.isnan(threshold), -np.inf, threshold + 0.0)


def branch_keys(end: Ints, feature: Ints, threshold: Floats, subsets: Array | None) -> Ints:
    """For each node, the sum of the terms of its branch. A term depends on the test and path."""
    # Each test becomes one integer: its threshold's bits, plus the hash of any set of values.
    tests = canonical_thresholds(threshold).view(np.int64)
    if subsets is not None:
        tests += np.array([hash(codes) if codes else 0 for codes in subsets.tolist()])
    return _branch_keys(end, feature, tests)


@inlined
def _scrambled(bits: int) -> int:
    """Hash an integer. Shifts, and multiplications that overflow, spread each bit over the others.

    Here and below, numpy's functions overflow quietly where its operators would stop a Python run.
    """
    bits = np.multiply(bits ^ ((bits >> 30) & MASK), 0x3F58476D1CE4E5B9)
    bits = np.multiply(bits ^ ((bits >> 27) & MASK), 0x14D049BB133111EB)
    return bits ^ ((bits >> 31) & MASK)  # type: ignore[no-any-return]


@kernel
def _branch_keys(end: Ints, feature: Ints, tests: Ints) -> Ints:
    path_keys = np.zeros(len(end), np.int64)
    keys = np.zeros(len(end), np.int64)
    # Going down, each split gets a term from its test and from the branches that lead to it.
    for node in range(len(end)):
        child = node + 1
        n_children = 0
        while child < end[node]:
            n_children += 1
            path_keys[child] = _scrambled(path_keys[node] + n_children)
            child = end[child]
        if n_children:
            test_key = _scrambled(_scrambled(tests[node]) + feature[node])
            keys[node] = _scrambled(np.add(_scrambled(path_keys[node] - n_children), test_key))
    # Going up, the terms are summed over each branch.
    for node in range(len(end) - 1, -1, -1):
        child = node + 1
        while child < end[node]:
            keys[node] = np.add(keys[node], keys[child])
            child = end[child]
        keys[node] &= MASK
    return keys
