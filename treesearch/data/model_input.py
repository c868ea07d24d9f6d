"""New rows for a fitted model: a table's features in the order and codes of the model's schema."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from treesearch.core.errors import DataWarning
from treesearch.core.values import Floats
from treesearch.data.columns import Column, column_of, stack_columns
from treesearch.data.encoding import match_columns
from treesearch.data.frames import (
    Frame,
    Shaped,
    as_frame,
    as_matrix,
    drop_unneeded_duplicates,
    is_frame,
    numeric_matrix,
    plain_columns,
    raw_columns,
    real_names,
)
from treesearch.data.labels import text_of
from treesearch.data.schema import Feature, Schema
from treesearch.data.spelling import plain_spelling

Warn: TypeAlias = Callable[[str], None]

_ROWS_TO_DOUBT = 10
FEW_ROWS = 32
"""Up to this many rows of a frame, looking up each cell is quicker than encoding each column."""


def encode_features(schema: Schema, table: object) -> Floats:
    """Put a table in the schema's order and codes. A category never seen is missing."""
    if not is_frame(table):
        return _encode_many_rows(schema, as_matrix(table))
    frame = drop_unneeded_duplicates(table, schema.names) if schema.named else table
    n_rows = frame.shape[0]
    if n_rows == 1 or (0 < n_rows <= FEW_ROWS and schema.nominal.any()):
        return _encode_few_rows(schema, frame)
    return _encode_many_rows(schema, frame)


def check_frame_is_filled(schema: Schema, X: Floats, tested: Iterable[int]) -> None:
    """Call `warn_of_empty_columns`, unless the rows are so few that it could be chance."""
    if len(X) >= _ROWS_TO_DOUBT:
        warn = partial(warnings.warn, category=DataWarning, stacklevel=2)
        warn_of_empty_columns(schema, X, tested, warn)


def warn_of_empty_columns(schema: Schema, X: Floats, tested: Iterable[int], warn: Warn) -> None:
    """Warn about the features that a model tests, and that are missing in every encoded row."""
    # The first row rules out most columns, and spares a pass over each.
    empty = [index for index in tested if np.isnan(X[0, index]) and np.isnan(X[:, index]).all()]
    for index in empty:
        warn(
            f"column {schema.features[index].name!r}, which the model tests, has no known value in "
            "any row; check that it holds what it did in training"
        )


def _encode_many_rows(schema: Schema, table: Shaped) -> Floats:
    """Encode a table in one step if it and the schema are all numbers, else column by column."""
    n_rows, n_columns = table.shape
    matrix, names = numeric_matrix(table)
    order = match_columns(schema, names, n_columns)
    if matrix is not None and not schema.nominal.any():
        if order != list(range(n_columns)):
            matrix = matrix[:, order]
        return np.ascontiguousarray(matrix, np.float64)
    raw, _ = raw_columns(table)
    return encode_columns(schema, [raw[index] for index in order], n_rows)


def _encode_few_rows(schema: Schema, table: Frame) -> Floats:
    """Encode a short frame cell by cell. A column with any unusual cell goes the general way."""
    frame = as_frame(table)
    names = frame.columns
    cells = plain_columns(frame)
    order = match_columns(schema, real_names(frame), len(names))
    columns: list[Floats | list[float | None]] = []
    for feature, index in zip(schema.features, order, strict=True):
        numbers = [encode_plain_cell(feature, cell) for cell in cells[index]]
        if None in numbers:
            series = frame.get_column(names[index]).to_native()
            columns.append(_encode_column(feature, series))
        else:
            columns.append(numbers)
    return np.array(columns, np.float64).T.copy()  # The copy is laid out row by row.


def encode_plain_cell(feature: Feature, cell: object) -> float | None:
    """A cell's number or code, or None if it must be encoded with its whole column."""
    if cell is None or (type(cell) is float and cell != cell):  # Only NaN differs from itself.
        return np.nan
    if feature.values is None:
        return cell if type(cell) is float or type(cell) is int or type(cell) is bool else None
    if type(cell) in (str, bool, int) and not feature.is_open:
        return feature.codes.get(str(cell))
    return None


def encode_columns(
    schema: Schema, raw: Sequence[object], n_rows: int, warn: Warn | None = None
) -> Floats:
    """Turn one raw column for each of the schema's features into a matrix of numbers and codes.

    ``warn`` is told of unseen categories, and of dates and numbers in each other's place. Those
    are usual in a program, but more likely a slip in a file.
    """
    columns = [
        _encode_column(feature, cells, warn)
        for feature, cells in zip(schema.features, raw, strict=True)
    ]
    return stack_columns(columns, n_rows)


def _encode_column(feature: Feature, cells: object, warn: Warn | None = None) -> Floats:
    """Turn one raw column into a numeric feature's numbers, or a nominal feature's codes."""
    column = column_of(cells, feature.name)
    is_known = ~np.isnan(column.numbers)
    if feature.values is None:
        if warn and feature.date != column.date and is_known.any():
            mismatch = "dates where the model had numbers"
            if feature.date:
                mismatch = "numbers where the model had dates"
            warn(
                f"column {feature.name!r} has {mismatch}; dates count as seconds since 1970, so "
                "write them as in training"
            )
        return column.as_numbers(date=feature.date)

    codes = column.as_codes(feature.values)
    unseen_rows = np.flatnonzero(np.isnan(codes) & is_known)
    if len(unseen_rows):
        _warn_of_misspelling(feature, column, column.numbers[unseen_rows])
        if warn:
            warn(
                f"column {feature.name!r} has a value that the model has not seen in "
                f"{len(unseen_rows):,} of {len(codes):,} rows, first in row {unseen_rows[0] + 1}; "
                "such values are treated as missing"
            )
    return codes


def _warn_of_misspelling(feature: Feature, column: Column, unseen_codes: Floats) -> None:
    """Warn of the first of a column's unseen categories that looks like one of the feature's."""
    if column.values is None:
        return
    value_by_spelling = {plain_spelling(value): value for value in feature.values or ()}
    for code in np.unique(unseen_codes).astype(int).tolist():
        text = text_of(column.values[code])
        if look_alike := value_by_spelling.get(plain_spelling(text)):
            warnings.warn(
                f"column {feature.name!r} has {text!r}, which the model has not seen but looks "
                f"like its {look_alike!r}; if they are one, spell them the same",
                DataWarning,
                stacklevel=2,
            )
            return
