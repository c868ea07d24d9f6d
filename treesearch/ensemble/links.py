"""How an ensemble's scores become probabilities or numbers."""

from collections.abc import Callable

import numpy as np

from treesearch.core.errors import DataError, check_choice
from treesearch.core.values import Floats


def _logistic(scores: Floats) -> Floats:
    shares: Floats = 1 / (1 + np.exp(-scores))
    return shares


def _softmax(scores: Floats) -> Floats:
    powers: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda scores: scores,
    "logistic": _logistic,
    "softmax": _softmax,
    "one-versus-all": _logistic,
    "step": lambda scores: (scores > 0).astype(np.float64),
    "exp": np.exp,
    "square": lambda scores: scores * np.abs(scores),
    "softplus": lambda scores: np.logaddexp(0.0, scores),
}
TWO_CLASS = ("logistic", "step")
"""The links that take one score for two classes, and give the second's probability.

A regression may have them too.
"""
_ONLY_FOR_CLASSES = ("softmax", "one-versus-all")


def outputs_under(link: str, n_classes: int | None) -> int:
    """The number of scores that a link takes, for so many classes or, with None, for a number."""
    check_choice("link", link, LINKS)
    if n_classes is None:
        if link not in _ONLY_FOR_CLASSES:
            return 1
    elif link == "identity" or link in _ONLY_FOR_CLASSES:
        return n_classes
    elif n_classes == 2 and link in TWO_CLASS:
        return 1
    target = "a number" if n_classes is None else f"{n_classes} classes"
    raise DataError(f"the link {link!r} cannot give {target}; choose another link")


def apply_link(link: str, scores: Floats, *, classes: bool) -> Floats:
    """Rows × classes of probabilities, or one column of numbers."""
    with np.errstate(over="ignore"):
        values = LINKS[link](scores)
    return np.hstack([1 - values, values]) if classes and link in TWO_CLASS else values
