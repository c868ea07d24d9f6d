"""From a rule's numbers to a class and its probabilities."""

import numpy as np

from combiners.profiles.profile import Profile
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats, Ints


def tie_order(ties: str, n_classes: int, truth: Ints, weights: Floats) -> Ints:
    """Return the classes in the order in which they win ties."""
    if ties == "prior":
        class_totals = np.bincount(truth, weights, n_classes)
        return np.argsort(-class_totals, kind="stable")
    order = np.arange(n_classes)
    # A reversed view is not contiguous, and numba would compile `winners` again for it.
    return order[::-1].copy() if ties == "last" else order


def checked_scores(scores: Floats, profile: Profile, rule: object) -> Floats:
    """A copy of a rule's answer, with 0 in the rows on which every member abstained."""
    scores = np.array(scores, dtype=np.float64, order="C")
    if scores.shape != (profile.n_rows, profile.n_classes):
        raise MethodError(
            f"{rule} returned shape {scores.shape} for {profile.n_rows} rows and "
            f"{profile.n_classes} classes; return rows × classes, combining along axis 1"
        )
    present = profile.present()
    if not present.all():
        scores[~present.any(axis=1)] = 0
    if not scores.max() < np.inf:  # NaN fails the comparison too.
        raise MethodError(f"{rule} returned NaN or infinity; make it return finite supports")
    return scores


def from_logarithms(logarithms: Floats) -> Floats:
    """The exponentials, scaled so that each row's highest is 1. A row of −∞ gives zeros."""
    top = logarithms.max(axis=1, keepdims=True)
    scaled: Floats = np.exp(logarithms - np.where(np.isfinite(top), top, 0))
    return scaled


def not_negative(evidence: Floats) -> Floats:
    """Return the evidence with no negative values, changing it in place.

    A row that has one is taken to hold logarithms, and is replaced by their exponentials.
    """
    if evidence.min() < 0:
        rows = (evidence < 0).any(axis=1)
        evidence[rows] = from_logarithms(evidence[rows])
    return evidence


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, and give 0 where the denominator is 0."""
    out = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    return np.divide(numerator, denominator, out=out, where=denominator != 0)


def probabilities(evidence: Floats, chosen: Ints) -> Floats:
    """Return the evidence scaled to sum to 1 in each row, with NaN in the rejected rows.

    The winner of a tie is raised to the next float above the others, so that each row's argmax is
    its ``chosen`` class, and predict and predict_proba agree.
    """
    shares = ratio(evidence, evidence.sum(axis=1, keepdims=True))
    is_rejected = chosen < 0
    tied = np.flatnonzero((shares.argmax(axis=1) != chosen) & ~is_rejected)
    shares[tied, chosen[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
    shares[is_rejected] = np.nan
    return shares
