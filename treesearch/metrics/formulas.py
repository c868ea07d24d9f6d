"""The built-in metrics, on class positions. Tests hold each equal to scikit-learn's.

scikit-learn's own check their input for a millisecond a call, and a search makes thousands. Each
gives None where it is undefined. A label of −1 is a rejected row, which is wrong.
"""

from collections.abc import Callable

import numpy as np

from treesearch.core.values import Array, Bools, Floats, Ints

LEAST_CHANCE = float(np.finfo(np.float64).eps)


def wrong(y: Ints, labels: Ints) -> Floats:
    return np.asarray(y != labels, dtype=np.float64)


def surprise(y: Ints, shares: Floats) -> Floats:
    """A rejected row's NaN counts as no chance."""
    chances = np.fmax(shares[np.arange(len(y)), y], LEAST_CHANCE)
    return -np.log(np.minimum(chances, 1 - LEAST_CHANCE))


def squared_gap(y: Ints, shares: Floats) -> Floats:
    """Summed over the classes, and halved for two, so that it is then one class's."""
    gaps = np.nan_to_num(shares) - (y[:, None] == np.arange(shares.shape[1]))
    return np.asarray((gaps**2).sum(axis=1) / (2 if shares.shape[1] == 2 else 1))


def squared_error(y: Floats, numbers: Floats) -> Floats:
    return (y - numbers) ** 2


def absolute_error(y: Floats, numbers: Floats) -> Floats:
    return np.abs(y - numbers)


def balanced_error(y: Ints, labels: Ints, weights: Floats, positive: int | None) -> float:
    totals = np.bincount(y, weights)
    return float(np.mean(np.bincount(y, weights * (y != labels))[totals > 0] / totals[totals > 0]))


def f1(y: Ints, labels: Ints, weights: Floats, positive: int | None) -> float | None:
    def of(own: int) -> float:
        true, given = y == own, labels == own
        return float(2 * (weights @ (true & given)) / (weights @ true + weights @ given))

    if positive is not None:
        return of(positive) if (y == positive).any() else None
    return float(np.mean([of(own) for own in np.union1d(y, labels[labels >= 0])]))


def _by_falling_score(true: Bools, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of positive rows and of the others, at each distinct score."""
    level = np.unique(-np.nan_to_num(scores), return_inverse=True)[1]
    sums: tuple[Array, Array] = (
        np.bincount(level, weights * true),
        np.bincount(level, weights * ~true),
    )
    return sums


def _area(true: Bools, scores: Floats, weights: Floats) -> float:
    hits, others = _by_falling_score(true, scores, weights)
    return float(others @ (np.cumsum(hits) - hits / 2) / (hits.sum() * others.sum()))


def _precision(true: Bools, scores: Floats, weights: Floats) -> float:
    hits, others = _by_falling_score(true, scores, weights)
    return float(hits @ (np.cumsum(hits) / np.cumsum(hits + others)) / hits.sum())


def _against_the_rest(
    of: Callable[..., float], y: Ints, shares: Floats, weights: Floats, positive: int | None
) -> float | None:
    """For the positive class, or else the mean over the classes that the rows have."""
    present = np.unique(y).tolist()
    if len(present) < 2 or (positive is not None and positive not in present):
        return None
    classes = present if positive is None else [positive]
    return float(np.mean([of(y == own, shares[:, own], weights) for own in classes]))


def auc(y: Ints, shares: Floats, weights: Floats, positive: int | None) -> float | None:
    return _against_the_rest(_area, y, shares, weights, positive)


def average_precision(
    y: Ints, shares: Floats, weights: Floats, positive: int | None
) -> float | None:
    return _against_the_rest(_precision, y, shares, weights, positive)
