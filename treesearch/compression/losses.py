"""Losses of scores. Each gives rows × outputs of losses, gradients and Hessians."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from treesearch.core.values import Array

Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array]]
_FARTHEST = 30.0
"""Beyond this, exponentials would become subnormal numbers, which are slow."""


def squared(scores: Array, targets: Array) -> tuple[Array, Array, Array]:
    gaps = scores - targets
    return gaps * gaps / 2, gaps, np.ones_like(gaps)


def logistic(scores: Array, targets: Array) -> tuple[Array, Array, Array]:
    odds = np.exp(np.clip(scores, -_FARTHEST, _FARTHEST))
    shares = odds / (1 + odds)
    # The maximum puts back what the clip took off a high score.
    losses = np.log(1 + odds) + np.maximum(scores - _FARTHEST, 0) - targets * scores
    return losses, shares - targets, shares / (1 + odds)


def softmax(scores: Array, targets: Array) -> tuple[Array, Array, Array]:
    lowered = scores - scores.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(lowered, -_FARTHEST))
    totals = shares.sum(axis=1, keepdims=True)
    shares /= totals
    return targets * (np.log(totals) - lowered), shares - targets, shares * (1 - shares)
