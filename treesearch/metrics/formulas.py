"""The built-in metrics, on class positions. Tests hold each equal to scikit-learn's.

scikit-learn's own spend a millisecond checking their input, and a search makes thousands of calls.
A metric gives None where it is undefined. A rejected row is one that a model declined to classify.
Its label is −1, which counts as an error, and its probabilities are NaN.
"""

from collections.abc import Callable

import numpy as np

from treesearch.core.values import Array, Bools, Floats, Ints

LEAST_CHANCE = float(np.finfo(np.float64).eps)


def zero_one_loss(y: Ints, labels: Ints) -> Floats:
    return np.asarray(y != labels, dtype=np.float64)


def log_loss(y: Ints, probabilities: Floats) -> Floats:
    """Each row's −ln of its true class's probability. A rejected row's NaN counts as 0."""
    chances = np.fmax(probabilities[np.arange(len(y)), y], LEAST_CHANCE)
    return -np.log(np.minimum(chances, 1 - LEAST_CHANCE))


def brier_loss(y: Ints, probabilities: Floats) -> Floats:
    """Each row's squared errors, summed over the classes, and halved if there are two."""
    n_classes = probabilities.shape[1]
    is_true_class = y[:, None] == np.arange(n_classes)
    gaps = np.nan_to_num(probabilities) - is_true_class
    return np.asarray((gaps**2).sum(axis=1) / (2 if n_classes == 2 else 1))


def squared_error(y: Floats, numbers: Floats) -> Floats:
    return (y - numbers) ** 2


def absolute_error(y: Floats, numbers: Floats) -> Floats:
    return np.abs(y - numbers)


def balanced_error(y: Ints, labels: Ints, weights: Floats, positive: int | None) -> float:
    totals = np.bincount(y, weights)
    errors = np.bincount(y, weights * (y != labels))
    occurs = totals > 0
    return float(np.mean(errors[occurs] / totals[occurs]))


def f1(y: Ints, labels: Ints, weights: Floats, positive: int | None) -> float | None:
    """The positive class's F1, or else the mean over the classes that are true or given."""

    def of_class(label: int) -> float:
        is_true = y == label
        is_given = labels == label
        hits = weights @ (is_true & is_given)
        return float(2 * hits / (weights @ is_true + weights @ is_given))

    if positive is not None:
        return of_class(positive) if (y == positive).any() else None
    classes = np.union1d(y, labels[labels >= 0])
    return float(np.mean([of_class(label) for label in classes]))


def _by_falling_score(is_positive: Bools, scores: Floats, weights: Floats) -> tuple[Array, Array]:
    """The weight of positive rows and of negative ones at each distinct score, highest first."""
    _, rank = np.unique(-np.nan_to_num(scores), return_inverse=True)
    return np.bincount(rank, weights * is_positive), np.bincount(rank, weights * ~is_positive)


def _binary_auc(is_positive: Bools, scores: Floats, weights: Floats) -> float:
    """The share of pairs in which the positive row scores higher. A tie counts half."""
    positives, negatives = _by_falling_score(is_positive, scores, weights)
    positives_above = np.cumsum(positives) - positives / 2
    return float(negatives @ positives_above / (positives.sum() * negatives.sum()))


def _binary_average_precision(is_positive: Bools, scores: Floats, weights: Floats) -> float:
    positives, negatives = _by_falling_score(is_positive, scores, weights)
    precision = np.cumsum(positives) / np.cumsum(positives + negatives)
    return float(positives @ precision / positives.sum())


def _against_the_rest(
    binary_metric: Callable[[Bools, Floats, Floats], float],
    y: Ints,
    probabilities: Floats,
    weights: Floats,
    positive: int | None,
) -> float | None:
    """A metric for the positive class, or else the mean over the classes that the rows have."""
    present = np.unique(y).tolist()
    if len(present) < 2 or (positive is not None and positive not in present):
        return None
    classes = present if positive is None else [positive]
    values = [binary_metric(y == label, probabilities[:, label], weights) for label in classes]
    return float(np.mean(values))


def auc(y: Ints, probabilities: Floats, weights: Floats, positive: int | None) -> float | None:
    return _against_the_rest(_binary_auc, y, probabilities, weights, positive)


def average_precision(
    y: Ints, probabilities: Floats, weights: Floats, positive: int | None
) -> float | None:
    return _against_the_rest(_binary_average_precision, y, probabilities, weights, positive)
