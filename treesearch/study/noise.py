"""Spoiling the training labels of a fold."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.errors import MethodError, check_number
from treesearch.data.dataset import Dataset

Noise: TypeAlias = float | Callable[[Dataset], Dataset]


def check_noise(_: Any, attribute: Any, noise: Any) -> None:
    if not callable(noise):
        check_number("noise", noise, 0, 1)


def with_noise(train: Dataset, noise: Noise, seed: int) -> Dataset:
    """A spoiled class becomes any other alike, and a spoiled number that of a random row."""
    if callable(noise):
        if not isinstance(spoiled := noise(train), Dataset):
            raise MethodError(f"noise must give a Dataset; got {type(spoiled).__name__}")
        return spoiled
    random = np.random.default_rng([seed, 1])
    classes = len(train.schema.classes or ())
    if not noise or classes == 1:
        return train
    rows = random.permutation(len(train))[: round(noise * len(train))]
    y = train.y.copy()
    if classes:
        y[rows] = (y[rows] + random.integers(1, classes, len(rows))) % classes
    else:
        y[rows] = random.choice(train.y, len(rows))
    return evolve(train, y=y)
