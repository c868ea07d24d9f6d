"""A user's rows, read as an ensemble's own library would read them."""

from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.columns import Column, column_of
from treesearch.data.dataset import Dataset, features_for, is_pair
from treesearch.data.encoding import match_columns, match_tested_columns
from treesearch.data.frames import (
    Frame,
    NarwhalsFrame,
    as_frame,
    as_matrix,
    is_frame,
    plain_columns,
    real_names,
)
from treesearch.data.model_input import FEW_ROWS, check_frame_is_filled, encode_plain_cell
from treesearch.data.schema import Feature, Schema
from treesearch.ensemble.source import Source
from treesearch.tree.narrowing import is_sparse


def numbers_in_arrays(schema: Schema, source: Source | None) -> dict[int, Floats]:
    """For each nominal feature that an array of numbers gives by value, its values as numbers.

    If the categories are 10, 20 and 50, an array gives the last by value as 50, or by position as
    2. Text goes by position, and so does whatever XGBoost or LightGBM knew by label.
    """
    numbers_by_feature = {}
    for index, feature in enumerate(schema.features):
        by_label = source and source.arrays_by_code and source.labels_of(index) is not None
        if feature.values is None or feature.is_open or by_label:
            continue
        try:
            numbers = np.array([float(value) for value in feature.values])
        except ValueError:
            continue
        are_distinct = np.isfinite(numbers).all() and len(np.unique(numbers)) == len(numbers)
        are_positions = np.array_equal(numbers, np.arange(len(numbers)))
        if are_distinct and not are_positions:
            numbers_by_feature[index] = numbers
    return numbers_by_feature


def rows_for(
    schema: Schema,
    source: Source | None,
    by_value: dict[int, Floats],
    table: object,
    needed: Ints | None = None,
) -> Array:
    """A table as rows × features of numbers and codes.

    The result may be the user's own array, with codes that are out of range. ``by_value`` is what
    `numbers_in_arrays` returns.

    Of a data frame, only the features at ``needed`` are filled in, if that is given.
    The frame need not have the others.
    """
    if is_pair(table):
        table = table[0]
    if isinstance(table, Dataset):
        return features_for(schema, table)
    if is_frame(table):
        return _from_frame(schema, table, needed, source is not None and source.frames_by_code)
    library = source and source.library
    if library == "xgboost" and is_sparse(table):
        table = _dense_with_nan(table)
    matrix = as_matrix(table)
    holds_labels = schema.nominal.any() and not (source and source.arrays_by_code)
    if matrix.dtype.kind not in "iuf" or holds_labels:
        return features_for(schema, matrix)
    match_columns(schema, None, matrix.shape[1])
    if library == "lightgbm" and matrix.dtype.kind != "f":
        matrix = matrix.astype(np.float32)  # As LightGBM does, at a loss of digits.
    if library == "xgboost":
        _check_codes(schema, matrix)
    if by_value:
        matrix = matrix.astype(np.float64)  # A copy, so the user's array is not written to.
        for index, numbers in by_value.items():
            matrix[:, index] = Column("", matrix[:, index]).as_codes(numbers.tolist())
    return matrix


def _dense_with_nan(sparse: Any) -> Floats:
    """Make a sparse matrix dense as XGBoost reads it: an absent cell is missing, and not zero."""
    cells = sparse.tocoo()
    dense = np.full(sparse.shape, np.nan)
    dense[cells.row, cells.col] = cells.data
    return dense


def _check_codes(schema: Schema, matrix: Array) -> None:
    for index in np.flatnonzero(schema.nominal).tolist():
        feature = schema.features[index]
        codes = matrix[:, index]
        count = schema.arities[index]
        if not feature.is_open and ((codes < 0) | (codes >= count)).any():
            raise DataError(
                f"in an array of numbers, the column {feature.name!r} must hold codes from 0 to "
                f"{count - 1}, or NaN; give a data frame to use its labels"
            )


def _from_frame(schema: Schema, table: Frame, needed: Ints | None, by_code: bool) -> Floats:
    frame = as_frame(table)
    names = frame.columns
    n_rows = table.shape[0]
    n_features = len(schema.features)
    indices = range(n_features) if needed is None else needed.tolist()
    positions = match_tested_columns(schema, real_names(frame), len(names), indices)
    columns = np.empty((n_features, n_rows))
    if 0 < n_rows <= FEW_ROWS:
        positions = _fill_plain_columns(columns, schema, frame, positions, by_code)
    for index, position in positions.items():
        series = frame.get_column(names[position]).to_native()
        columns[index] = _encode_series(schema.features[index], series, by_code)
    if needed is not None:
        check_frame_is_filled(schema, columns.T, indices)
    return columns.T


def _fill_plain_columns(
    columns: Floats, schema: Schema, frame: NarwhalsFrame, positions: dict[int, int], by_code: bool
) -> dict[int, int]:
    """Fill ``columns`` from a short frame cell by cell, and return the ``positions`` left to do.

    ``positions`` maps features to the frame's columns. The work is done by cell because
    taking a series out of a frame costs more than sending a row down all the trees.
    """
    cells = plain_columns(frame)
    read_by_code = _positions_of_categories(frame) if by_code else set()
    unfilled = {}
    for index, position in positions.items():
        feature = schema.features[index]
        numbers = [encode_plain_cell(feature, cell) for cell in cells[position]]
        if None in numbers or position in read_by_code:
            unfilled[index] = position
        else:
            columns[index] = numbers
    return unfilled


def _positions_of_categories(frame: NarwhalsFrame) -> set[int]:
    """The columns that have pandas' category type."""
    dtypes = frame.to_native().dtypes if frame.implementation.is_pandas_like() else ()
    return {position for position, dtype in enumerate(dtypes) if dtype.name == "category"}


def _encode_series(feature: Feature, cells: Any, by_code: bool) -> Floats:
    """Return one column of a data frame as a feature's numbers or codes.

    With ``by_code``, a category stands for its position among the column's own categories.
    """
    declared = getattr(cells.dtype, "categories", None) if hasattr(cells, "iloc") else None
    if (by_code or feature.values is not None) and declared is not None:
        # Only the categories are looked up. A model that kept no labels goes by their order.
        table = np.arange(len(declared), dtype=float)
        if feature.values is not None and not feature.is_open:
            labels = None if by_code else tuple(declared.tolist())
            table = Column(feature.name, table, labels).as_codes(feature.values)
        codes: Floats = np.append(table, np.nan).take(cells.array.codes)  # Missing is −1.
        return codes
    column = column_of(cells, feature.name)
    if feature.values is None:
        return column.as_numbers(date=feature.date)
    return column.as_codes(feature.values)


def tidied(schema: Schema, missing: tuple[float, float] | None, rows: Array) -> Floats:
    """A copy of what `rows_for` gives, with NaN for all that is unknown and every code in range."""
    X = np.array(rows, dtype=np.float64, order="C")
    for feature, column in zip(schema.features, X.T, strict=True):
        if feature.values is not None:
            count = len(feature.values)
            column[(column < 0) | (column >= count)] = count - 1 if feature.is_open else np.nan
            np.floor(column, out=column)
        elif missing is not None:
            column[(missing[0] <= column) & (column <= missing[1])] = np.nan
    return X
