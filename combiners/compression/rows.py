"""Which rows a compression learns from, and which it is judged on."""

import numpy as np
from attrs import evolve

from combiners.compression.teachers import Teacher
from treesearch.core.errors import DataError
from treesearch.data.dataset import Data, Dataset

SET_ASIDE = 0.25
_MOST_COPIES = 5
"""Rows that recur more often than this, on average, are no copies: the features have few values."""


def training_rows(teacher: Teacher, data: Data) -> Dataset:
    train = teacher.rows(data)
    known = len(teacher.shell.schema.classes or ())
    if known and train.y.max() >= known:
        label = (train.schema.classes or ())[train.y.max()]
        raise DataError(f"the model has no class {label!r}; give the rows that it was fitted on")
    return train


def held_rows(teacher: Teacher, data: Data) -> Dataset:
    """Rows of a class that the teacher lacks cannot tell one small model from another."""
    held, schema = teacher.rows(data), teacher.shell.schema
    if schema.classes is None:
        return held
    held = evolve(held.take(held.y < len(schema.classes)), schema=schema)
    if not len(held):
        raise DataError("no held-out row has one of the model's classes; give another holdout")
    return held


def without_copies(rows: Dataset) -> Dataset:
    """Copies of a row as one row of their weight, so that none is both learnt and set aside."""
    cells = np.where(np.isnan(rows.X), np.inf, rows.X)
    keys = np.ascontiguousarray(cells).view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    if len(rows) > _MOST_COPIES * len(first) or (rows.y != rows.y[first][place]).any():
        return rows
    return evolve(rows.take(first), weights=np.bincount(place, rows.weights))


def set_aside(train: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    if len(train) < 2:
        raise DataError("1 sample is too few to set some aside; give more rows, or a holdout")
    return train.split(SET_ASIDE, seed=seed)
