"""Data sets that need no download: those bundled with scikit-learn, and the LED digits."""

from pathlib import Path

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError, check_number, check_whole, suggestion
from treesearch.core.values import Array
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Feature, Schema

__all__ = ["NAMES", "led", "led_distribution", "load"]

NAMES = ("iris", "wine", "breast-cancer", "digits", "diabetes", "led")
"""The names that `load` and the command line know. diabetes has a numeric target."""

_SEGMENTS = ("top", "upper-left", "upper-right", "middle", "lower-left", "lower-right", "bottom")
_DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
_LIT = np.array([[int(segment) for segment in digit] for digit in _DIGITS.split()])
_LED = Schema([Feature(name, ("off", "on")) for name in _SEGMENTS], range(10), "digit")


def load(name: str) -> Dataset:
    """A built-in set by name.

    Args:
        name: One of `NAMES`.
    """
    if name not in NAMES:
        raise DataError(f"there is no built-in set {name!r}; {suggestion(name, NAMES)}")
    if name == "led":
        return led()
    X, y, names = _shipped(name) if name in ("iris", "wine") else _from_scikit_learn(name)
    numeric = name == "diabetes"
    data = Dataset.from_xy(X, y, task="regression" if numeric else None, name=name)
    features = [Feature(str(feature)) for feature in names]
    target = "progression" if numeric else "class"
    return evolve(data, schema=Schema(features, data.schema.classes, target))


def _shipped(name: str) -> tuple[Array, Array, Array]:
    """Importing scikit-learn would take longer than a whole study of these."""
    cells = np.loadtxt(Path(__file__).parent / "sets" / f"{name}.csv", str, delimiter=",")
    return cells[1:, :-1].astype(np.float64), cells[1:, -1], cells[0, :-1]


def _from_scikit_learn(name: str) -> tuple[Array, Array, Array]:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")()
    y = np.asarray(bunch.target_names)[bunch.target] if "target_names" in bunch else bunch.target
    return bunch.data, y, bunch.feature_names


def led(rows: int = 500, noise: float = 0.1, *, seed: int = 0) -> Dataset:
    """Digits on a seven-segment display, each segment wrong with chance ``noise``.

    The domain is that of Breiman, Friedman, Olshen and Stone (1984).

    Args:
        rows: How many to draw.
        noise: From 0 to 1.
        seed: The seed of the draws.
    """
    check_whole("rows", rows, 1)
    check_number("noise", noise, 0, 1)
    check_whole("seed", seed, 0)
    random = np.random.default_rng(seed)
    digits = random.integers(10, size=rows)
    shown = _LIT[digits] ^ (random.random((rows, 7)) < noise)
    return Dataset(shown, digits, np.ones(rows), _LED, "led")


def led_distribution(noise: float = 0.1) -> Dataset:
    """Every display with every digit, weighted by its chance: a tree's error on it is exact.

    Args:
        noise: Each segment's chance of being wrong.
    """
    check_number("noise", noise, 0, 1)
    displays = np.repeat((np.arange(128)[:, None] >> np.arange(7)) & 1, 10, axis=0)
    digits = np.tile(np.arange(10), 128)
    chance = np.where(displays == _LIT[digits], 1 - noise, noise).prod(axis=1) / 10
    return Dataset(displays, digits, chance, _LED, "led").take(chance > 0)
