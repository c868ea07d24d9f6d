"""Setting rows aside, for a method that needs a holdout and was given none."""

import numpy as np
from attrs import evolve

from treesearch.data.dataset import Dataset

HOLDOUT_SHARE = 0.3
_MOST_COPIES = 5
"""Rows that recur more often than this, on average, are no copies: the features have few values."""


def set_aside(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """Return the training rows and the holdout. A group's rows stay together."""
    if len(data) == 1:  # One row gives a constant model, which no holdout can change.
        return data, data
    return data.split(share, seed=seed)


def without_copies(rows: Dataset) -> Dataset:
    """The rows, with the copies of each merged into one row of their summed weight.

    No row can then be both learnt and set aside. Rows with groups or extras are left as they are,
    since copies may differ in those.
    """
    if rows.groups is not None or rows.extras:
        return rows
    # Rows are compared by their bytes, and NaN has many forms.
    # Infinity, which a dataset refuses, takes its place.
    cells = np.ascontiguousarray(np.where(np.isnan(rows.X), np.inf, rows.X))
    row_bytes = cells.view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    _, first, original = np.unique(row_bytes, return_index=True, return_inverse=True)
    targets_differ = (rows.y != rows.y[first][original]).any()
    if targets_differ or len(rows) > _MOST_COPIES * len(first):
        return rows
    return evolve(rows.take(first), weights=np.bincount(original, rows.weights))
