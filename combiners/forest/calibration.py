"""Class probabilities from the scores of pruned or refitted trees."""

import numpy as np
from attrs import frozen

from treesearch.core.values import Floats

KNEE = 0.1
"""Scores well above this act as probabilities raised to a power, and those near 0 as logits."""


@frozen
class Calibration:
    """p ∝ exp(power · asinh(score / KNEE)), which rises with the score and so keeps the winner.

    Attributes:
        power: Fitted on held-out rows.
        stretch: Undoes the narrowing that made shares of the scores.
    """

    power: float
    stretch: float = 1.0

    def __call__(self, shares: Floats) -> Floats:
        chances = _softmax(self.power * _logits(shares, self.stretch))
        # Rounding must not make a tie of scores that differ.
        winners = np.arange(len(shares)), shares.argmax(axis=1)
        lost = chances.argmax(axis=1) != winners[1]
        chances[winners] = np.where(lost, np.nextafter(chances.max(axis=1), 1), chances[winners])
        return chances


def calibrate(scores: Floats, targets: Floats, weights: Floats) -> tuple[Calibration, Floats]:
    """The calibration of least log loss, by Newton's method, and its probabilities."""
    logits = _logits(scores, 1.0)
    # One imagined row of no particular class keeps a faultless holdout from giving certainty.
    doubt = 1 / (len(scores) + 1)
    observed = (1 - doubt) * np.einsum("rc,rc->r", logits, targets) + doubt * logits.mean(axis=1)
    weights, power = weights / weights.sum() * targets.any(axis=1), 1.5
    for _ in range(12):
        chances = _softmax(power * logits)
        expected = np.einsum("rc,rc->r", chances, logits)
        variance = np.einsum("rc,rc,rc->r", chances, logits, logits) - expected**2
        step = weights @ (observed - expected) / max(weights @ variance, 1e-12)
        if abs(step) < 0.02 * power:
            break
        power = float(np.clip(power + step, power / 2, power * 1.5))
    return Calibration(power), _softmax(power * logits)


def _logits(scores: Floats, stretch: float) -> Floats:
    centred = (scores - scores.mean(axis=1, keepdims=True)) * stretch + 1 / scores.shape[1]
    logits: Floats = np.arcsinh(centred / KNEE)
    return logits


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
