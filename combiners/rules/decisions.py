"""From a rule's numbers to a class and its probabilities."""

import numpy as np

from combiners.profiles.profile import Profile
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats, Ints


def tie_order(ties: str, classes: int, truth: Ints, weights: Floats) -> Ints:
    """The classes in the order in which they win ties."""
    if ties == "prior":
        return np.argsort(-np.bincount(truth, weights, classes), kind="stable")
    order = np.arange(classes)
    return order[::-1].copy() if ties == "last" else order


def checked(scores: Floats, profile: Profile, rule: object) -> Floats:
    """A copy of a rule's answer, with 0 in the rows on which every member abstained."""
    scores = np.array(scores, dtype=np.float64, order="C")
    if scores.shape != (profile.n_rows, profile.n_classes):
        raise MethodError(
            f"{rule} returned shape {scores.shape} for {profile.n_rows} rows and "
            f"{profile.n_classes} classes; return rows × classes, combining along axis 1"
        )
    if not (present := profile.present()).all():
        scores[~present.any(axis=1)] = 0
    if not scores.max() < np.inf:
        raise MethodError(f"{rule} returned NaN or infinity; make it return finite supports")
    return scores


def from_logarithms(logarithms: Floats) -> Floats:
    """The exponentials, scaled so that each row's highest is 1. A row of −∞ gives zeros."""
    top = logarithms.max(axis=1, keepdims=True)
    scaled: Floats = np.exp(logarithms - np.where(np.isfinite(top), top, 0))
    return scaled


def not_negative(evidence: Floats) -> Floats:
    """Read each row that has a negative value as logarithms, in place."""
    if evidence.min() < 0:
        rows = (evidence < 0).any(axis=1)
        evidence[rows] = from_logarithms(evidence[rows])
    return evidence


def ratio(above: Floats, below: Floats) -> Floats:
    """``above / below``, and 0 where ``below`` is."""
    out = np.zeros(np.broadcast_shapes(above.shape, below.shape))
    return np.divide(above, below, out=out, where=below != 0)


def probabilities(evidence: Floats, chosen: Ints) -> Floats:
    """Shares of the evidence whose argmax is the chosen class; NaN in rejected rows."""
    shares = ratio(evidence, evidence.sum(axis=1, keepdims=True))
    # The winner of a tie gets the last bit, so that predict and predict_proba agree.
    tied = np.flatnonzero((shares.argmax(axis=1) != chosen) & (chosen >= 0))
    shares[tied, chosen[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
    shares[chosen < 0] = np.nan
    return shares
