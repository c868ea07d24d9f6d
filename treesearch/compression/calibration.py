"""Adjustments of a model's scores, with few enough parameters to be fitted on a holdout."""

import numpy as np

from treesearch.compression.losses import Loss, softmax
from treesearch.core.values import Array, Floats

_FACTORS = 0.25, 4.0
"""The least and the greatest factor."""
_PRIOR = 10.0
"""The pull of a factor towards 1, in rows. It keeps a faultless holdout from giving certainty."""
_SHIFTS = np.array(sorted(np.linspace(-1, 1, 81), key=abs))
"""The shifts to try. The smallest come first, so that they win ties."""


def best_factor(
    loss: Loss, centre: Array | float, gaps: Array, targets: Array, weights: Floats
) -> float:
    """The factor that gives ``centre + factor * gaps`` the least loss, by Newton's method."""
    factor = 1.0
    weights = weights / weights.mean()
    for _ in range(8):
        _, gradient, hessian = loss(centre + factor * gaps, targets)
        curvatures = (hessian * gaps**2).sum(axis=1)
        if loss is softmax:  # Its Hessian is not diagonal.
            probabilities = gradient + targets
            mean_gaps = (probabilities * gaps).sum(axis=1)
            curvatures = (probabilities * gaps**2).sum(axis=1) - mean_gaps**2
        slope = weights @ (gradient * gaps).sum(axis=1) + _PRIOR * (factor - 1)
        curvature = weights @ curvatures + _PRIOR
        step = float(np.clip(-slope / curvature, -factor / 2, factor / 2))
        factor = float(np.clip(factor + step, *_FACTORS))
        if abs(step) < 0.03:
            break
    return factor


def matching_shifts(scores: Array, wanted: Array) -> Floats:
    """The least shifts of the outputs by which each class is given about as often as wanted.

    ``wanted`` has each row's class. A single output is the score of the second of two classes; the
    first then scores 0, and is not shifted.
    """
    by_class = np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
    shifts = np.zeros(by_class.shape[1])
    for k in range(by_class.shape[1] - scores.shape[1], by_class.shape[1]):
        best_other = np.delete(by_class + shifts, k, axis=1).max(axis=1)
        shift_to_win = best_other - by_class[:, k]
        n_given = np.searchsorted(np.sort(shift_to_win), _SHIFTS)
        n_wanted = np.count_nonzero(wanted == k)
        shifts[k] = _SHIFTS[np.abs(n_given - n_wanted).argmin()]
    return shifts[-scores.shape[1] :]
