"""The best binary tests for some rows, for operators that put a new test at a node."""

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
    if data.schema.is_regression:
        column = np.zeros(len(data), np.int64)
        amount = data.y - np.average(data.y, 0, data.weights)
        score = amount
    else:
        column, amount = data.y.copy(), np.ones(len(data))
        score = data.y == np.bincount(data.y, data.weights).argmax()
    X, ranks = _with_values_ranked(data, score)
    gains, cuts = _best_cuts(X, column, amount, data.weights, float(min_leaf))
    best = [f for f in best_first(gains, np.zeros(len(gains)))[:count].tolist() if gains[f] > 0]
    return [_test(data, f, cuts[f], ranks.get(f)) for f in best]


def _with_values_ranked(data: Dataset, score: Floats) -> tuple[Floats, dict[int, Floats]]:
    """The features with each nominal value as its mean score, and those means; NaN if unseen."""
    X, means = data.X.copy(), {}
    for f in np.flatnonzero(data.schema.nominal).tolist():
        known, values = ~np.isnan(X[:, f]), data.schema.arities[f]
        codes = X[known, f].astype(np.int64)
        weights = data.weights[known]
        with np.errstate(invalid="ignore"):
            sums = np.bincount(codes, weights * score[known], values)
            means[f] = sums / np.bincount(codes, weights, values)
        X[known, f] = means[f][codes]
    return X, means


def _test(data: Dataset, f: int, cut: float, means: Floats | None) -> SplitTest:
    feature = data.schema.features[f]
    if means is None:
        return SplitTest(feature.name, threshold=float(cut))
    # The lighter side is the set, so that values not seen here go with the heavier.
    codes = data.X[:, f]
    low = np.isin(codes, np.flatnonzero(means <= cut))
    lighter = (
        means <= cut if 2 * (data.weights @ low) <= data.weights @ (codes == codes) else means > cut
    )
    return SplitTest(feature.name, among=np.array(feature.values, dtype=object)[lighter])


@subroutine
def _purity(sums: Floats, weight: float) -> float:
    """Σ sum² ÷ weight, which rises as weight × Gini index or squared error falls."""
    squares = 0.0
    for own in sums:
        squares += own * own
    return squares / weight


@kernel
def _best_cuts(
    X: Floats, column: Ints, amount: Floats, weights: Floats, least: float
) -> tuple[Floats, Floats]:
    """Each feature's greatest gain on the rows where it is known, and the cut that gives it."""
    gains, cuts = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    left, right = np.empty(column.max() + 1), np.empty(column.max() + 1)
    for f in range(X.shape[1]):
        x = X[:, f].copy()
        order = np.argsort(x)[: np.sum(x == x)]  # NaN sorts last.
        left[:], right[:], known, scale = 0.0, 0.0, 0.0, 0.0
        for row in order:
            right[column[row]] += weights[row] * amount[row]
            known += weights[row]
            scale += weights[row] * amount[row] ** 2
        before, passed = _purity(right, known), 0.0
        for i in range(len(order) - 1):
            row, following = order[i], x[order[i + 1]]
            left[column[row]] += weights[row] * amount[row]
            right[column[row]] -= weights[row] * amount[row]
            passed += weights[row]
            if x[row] < following and min(passed, known - passed) >= least * (1 - TOLERANCE):
                gain = _purity(left, passed) + _purity(right, known - passed) - before
                if gain > gains[f] + TOLERANCE * scale:
                    middle = x[row] / 2 + following / 2
                    gains[f], cuts[f] = gain, middle if middle < following else x[row]
    return gains, cuts
