"""The best binary tests for some rows, for operators that put a new test at a node."""

from __future__ import annotations

import numpy as np

from treesearch.core.errors import check_number, check_whole
from treesearch.core.jit import kernel, subroutine
from treesearch.core.ties import TOLERANCE, best_first
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.tree.split_tests import SplitTest


def best_tests(data: Data, count: int = 1, *, min_leaf: float = 2) -> list[SplitTest]:
    """The best test of each of the best few features, by the fall in Gini index or variance.

    A numeric feature gets a threshold half way between two values. A nominal one gets a set: its
    values are ordered by their mean target, or share of the commonest class, and cut there.

    Args:
        data: The rows, such as ``tree.rows_at(node, train)``.
        count: The most tests to give. There are fewer if fewer features gain anything.
        min_leaf: The least weight on each side.

    >>> best_tests(([[1], [2], [3], [4]], ["a", "a", "b", "b"]))[0].threshold
    2.5
    """
    check_whole("count", count, 1)
    check_number("min_leaf", min_leaf, 0, strict=True)
    data = as_dataset(data)
    if not len(data):
        return []
    # Each row adds an amount to one column of sums: 1 to its class, or its target to the only one.
    if data.schema.is_regression:
        column = np.zeros(len(data), np.int64)
        amount = data.y - np.average(data.y, 0, data.weights)
        score = amount
    else:
        column = data.y.copy()
        amount = np.ones(len(data))
        score = data.y == np.bincount(data.y, data.weights).argmax()
    X, means = _with_values_ranked(data, score)
    gains, cuts = _best_cuts(X, column, amount, data.weights, float(min_leaf))
    best = best_first(gains, np.zeros(len(gains)))[:count].tolist()
    return [_test(data, f, cuts[f], means.get(f)) for f in best if gains[f] > 0]


def _with_values_ranked(data: Dataset, score: Floats) -> tuple[Floats, dict[int, Floats]]:
    """The features with each nominal value as its mean score, and those means; NaN if unseen."""
    X = data.X.copy()
    means = {}
    for f in np.flatnonzero(data.schema.nominal).tolist():
        known = ~np.isnan(X[:, f])
        n_values = data.schema.arities[f]
        codes = X[known, f].astype(np.int64)
        weights = data.weights[known]
        with np.errstate(invalid="ignore"):
            sums = np.bincount(codes, weights * score[known], n_values)
            means[f] = sums / np.bincount(codes, weights, n_values)
        X[known, f] = means[f][codes]
    return X, means


def _test(data: Dataset, f: int, cut: float, means: Floats | None) -> SplitTest:
    """The test for a cut of a feature's numbers or, if it is nominal, of its values' ``means``."""
    feature = data.schema.features[f]
    if means is None:
        return SplitTest(feature.name, threshold=float(cut))
    # The lighter side is the set, so that values not seen here go with the heavier.
    codes = data.X[:, f]
    low_weight = data.weights @ np.isin(codes, np.flatnonzero(means <= cut))
    known_weight = data.weights @ ~np.isnan(codes)
    lighter = means <= cut if 2 * low_weight <= known_weight else means > cut
    return SplitTest(feature.name, among=np.array(feature.values, dtype=object)[lighter])


@subroutine
def _purity(sums: Floats, weight: float) -> float:
    """Σ sum² ÷ weight, which rises as weight × Gini index or squared error falls."""
    squares = 0.0
    for total in sums:
        squares += total * total
    return squares / weight


@kernel
def _best_cuts(
    X: Floats, column: Ints, amount: Floats, weights: Floats, min_leaf: float
) -> tuple[Floats, Floats]:
    """Each feature's greatest gain on the rows where it is known, and the cut that gives it."""
    gains = np.zeros(X.shape[1])
    cuts = np.zeros(X.shape[1])
    left = np.empty(column.max() + 1)
    right = np.empty(column.max() + 1)
    for f in range(X.shape[1]):
        x = X[:, f].copy()
        order = np.argsort(x)[: np.sum(x == x)]  # NaN sorts last, and differs from itself.
        left[:] = 0.0
        right[:] = 0.0
        known_weight = scale = 0.0
        for row in order:
            right[column[row]] += weights[row] * amount[row]
            known_weight += weights[row]
            scale += weights[row] * amount[row] ** 2
        purity_before = _purity(right, known_weight)

        left_weight = 0.0
        for i in range(len(order) - 1):
            row = order[i]
            left[column[row]] += weights[row] * amount[row]
            right[column[row]] -= weights[row] * amount[row]
            left_weight += weights[row]
            right_weight = known_weight - left_weight
            following = x[order[i + 1]]
            if x[row] < following and min(left_weight, right_weight) >= min_leaf * (1 - TOLERANCE):
                gain = _purity(left, left_weight) + _purity(right, right_weight) - purity_before
                if gain > gains[f] + TOLERANCE * scale:
                    gains[f] = gain
                    middle = x[row] / 2 + following / 2
                    cuts[f] = middle if middle < following else x[row]  # It may have rounded up.
    return gains, cuts
