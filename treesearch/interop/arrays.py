"""A table as the array of numbers that the ONNX and C exports take."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike, NDArray

from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset, features_for
from treesearch.data.frames import TableLike
from treesearch.ensemble.ensemble import TreeEnsemble, encode_rows
from treesearch.interop.exporting import (
    Model,
    category_numbers,
    check_model,
    shell_of,
    trees_of,
)


def to_array(model: Model, X: TableLike | Dataset, *, dtype: DTypeLike = "float64") -> Array:
    """A table as the rows × features of numbers that `to_onnx` and `to_c` take.

    Columns are put in the model's order. Categories become their numbers, and dates seconds since
    1970. Missing values and unseen categories become NaN.

    Args:
        model: A `Tree` or a `TreeEnsemble`.
        X: A data frame, or any other table that its ``predict`` takes.
        dtype: "float64" or "float32", as was given to `to_onnx`. A number is rounded to the float32
            that stays on its side of the model's thresholds, if there is one.

    >>> import pandas as pd
    >>> from treesearch import grow
    >>> days = pd.DataFrame({"sky": ["sun", "rain"] * 2, "heat": [9, 3, 8, 2]})
    >>> tree = grow((days, ["out", "in"] * 2))
    >>> to_array(tree, pd.DataFrame({"heat": [5, 7], "sky": ["sun", "fog"]})).tolist()
    [[1.0, 5.0], [nan, 7.0]]
    """
    check_model(model)
    number_type = checked_dtype(dtype)
    if isinstance(model, TreeEnsemble):
        encoded = encode_rows(model, X)
    else:
        encoded = features_for(model.schema, X)
    rows = np.array(encoded, np.float64, order="C")
    for index, numbers in numbers_as(number_type, shell_of(model)).items():
        # A missing category is given the position of the NaN that is appended to the numbers.
        positions = np.nan_to_num(rows[:, index], nan=len(numbers)).astype(np.int64)
        rows[:, index] = np.append(numbers, np.nan)[positions]
    return rows if number_type == np.float64 else _rounded_within_thresholds(model, rows)


def checked_dtype(dtype: DTypeLike) -> np.dtype[np.floating]:
    """The type of an export's input, which is one of two."""
    for allowed in (np.dtype(np.float64), np.dtype(np.float32)):
        if dtype in (allowed.name, allowed.type) or dtype is allowed:
            return allowed
    raise MethodError(f'dtype must be "float64" or "float32"; got {dtype!r}')


def numbers_as(dtype: np.dtype[np.floating], shell: TreeEnsemble) -> dict[int, Floats]:
    """The numbers that stand for each feature's categories, rounded as an array would hold them."""
    rounded = {}
    for index, numbers in category_numbers(shell).items():
        rounded[index] = numbers.astype(dtype).astype(np.float64)
        if len(np.unique(rounded[index])) < len(numbers):
            raise DataError(
                f"the categories of {shell.schema.names[index]!r} are numbers that {dtype.name} "
                'cannot tell apart; use dtype="float64"'
            )
    return rounded


def _rounded_within_thresholds(model: Model, rows: Floats) -> NDArray[np.float32]:
    """The rows in float32. A number that rounding takes across a threshold is moved one step back.

    For example, the nearest float32 to 0.1 is above it, and would fail a test of ≤ 0.1.
    """
    with np.errstate(over="ignore"):
        rounded = rows.astype(np.float32)
    trees = trees_of(model)
    if not trees:
        return rounded
    tested = np.concatenate([tree.feature for tree in trees])
    all_cuts = np.concatenate([tree.routes.cut for tree in trees])
    for index in np.flatnonzero(~model.schema.nominal):
        cuts = np.unique(all_cuts[tested == index])
        nearest = rounded[:, index]
        interval = np.searchsorted(cuts, rows[:, index])
        crossed = np.searchsorted(cuts, nearest) - interval  # Above 0 if it rose past a cut.
        back = np.where(crossed > 0, np.float32(-np.inf), np.float32(np.inf))
        rounded[:, index] = np.where(crossed == 0, nearest, np.nextafter(nearest, back))
    return rounded
