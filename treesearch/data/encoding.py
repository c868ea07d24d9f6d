"""Turning a user's features, target and weights into the arrays that kernels read."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from treesearch.core.errors import DataError, check_choice, near_matches
from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Array, Floats
from treesearch.data.columns import Column, as_matrix, column_of, is_frame, raw_columns
from treesearch.data.schema import Feature, Schema

Task: TypeAlias = Literal["classification", "regression"]


def default_names(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]


def _plain_numbers(table: Any) -> Floats | None:
    """The table itself if it is all numbers, which spares a pass for each column."""
    if is_frame(table):
        kinds = [dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in table.dtypes]
        matrix = np.asarray(table) if set(kinds) <= set("iuf") else None
    else:
        matrix = as_matrix(table)
    if matrix is None or matrix.dtype.kind not in "iuf":
        return None
    return np.ascontiguousarray(matrix, dtype=np.float64)


def stacked(columns: Sequence[Floats], rows: int) -> Floats:
    return np.stack(columns, axis=1) if columns else np.empty((rows, 0))


def infer_features(table: Any) -> tuple[Floats, list[Feature], bool]:
    """A copy of the table as numbers, its features, and whether their names are real."""
    raw, real_names = raw_columns(table)
    names = real_names or default_names(len(raw))
    if not raw:
        raise DataError("X has no columns; give at least one feature")
    if (matrix := _plain_numbers(table)) is not None:
        own = matrix.copy() if np.may_share_memory(matrix, raw[0]) else matrix
        return own, [Feature(name) for name in names], bool(real_names)
    columns = [column_of(cells, name) for cells, name in zip(raw, names, strict=True)]
    features = [column.feature for column in columns]
    return stacked([column.numbers for column in columns], 0), features, bool(real_names)


def match_columns(schema: Schema, names: Sequence[str] | None, count: int) -> list[int]:
    """For each feature of the schema, its column in a table with these names."""
    if names is None or not schema.named:
        if count != len(schema.features):
            raise DataError(
                f"the model has {len(schema.features)} features, but the data has {count}; "
                "give the same columns in the same order"
            )
        return list(range(count))
    place = {name: index for index, name in enumerate(names)}
    if schema.underscored:
        place = {name.replace(" ", "_"): index for name, index in place.items()} | place
    if missing := [name for name in schema.names if name not in place]:
        listed = ", ".join(map(repr, missing[:10]))
        near = near_matches(missing[0], [name for name in names if name not in schema.names])
        fix = f"if that is {near[0]!r}, rename it" if near else "add it, or correct its name"
        raise DataError(f"the data lacks the column {listed}; {fix}")
    if len(set(names)) < len(names):
        for name in schema.names:
            if names.count(name) > 1:
                raise DataError(f"the column {name!r} appears more than once; remove one")
    return [place[name] for name in schema.names]


def encode_columns(schema: Schema, raw: Sequence[Any], rows: int) -> Floats:
    """One raw column for each feature of the schema, as its numbers and codes."""
    encoded = []
    for feature, cells in zip(schema.features, raw, strict=True):
        column = column_of(cells, feature.name)
        if feature.values is None:
            encoded.append(column.as_numbers(date=feature.date))
        else:
            encoded.append(column.as_codes(feature.values))
    return stacked(encoded, rows)


def encode_features(schema: Schema, table: Any) -> Floats:
    """A table in the schema's order and codes. A nominal value never seen is unknown."""
    raw, names = raw_columns(table)
    order = match_columns(schema, names, len(raw))
    as_it_stands = order == list(range(len(raw))) and all(f.values is None for f in schema.features)
    if as_it_stands and (matrix := _plain_numbers(table)) is not None:
        return matrix
    return encode_columns(schema, [raw[index] for index in order], len(raw[0]) if raw else 0)


def target_column(y: Any, rows: int) -> tuple[Column, bool]:
    """The target as a column, and whether it came as floats."""
    if is_frame(y) and y.shape[1] == 1:
        y = raw_columns(y)[0][0]
    try:
        cells = np.asarray(y)
    except ValueError:
        raise DataError("y must have one value for each row; got lists of them") from None
    if cells.shape == (rows, 1):
        y = cells = cells[:, 0]
    if cells.shape != (rows,):
        raise DataError(f"y must have one value for each of {rows} rows; got shape {cells.shape}")
    name = getattr(y, "name", None)
    name = name if name and isinstance(name, str) else "class"
    return column_of(y, name), cells.dtype.kind == "f"


def settle_target(column: Column, task: Task | None, *, floats: bool = False) -> Column:
    """The target as a nominal column for classification, or a numeric one for regression.

    Without a task, whole numbers are classes unless they look like measurements: more than 20
    different ones, with fewer than ten rows each on average. Whole labels become ints unless
    ``floats`` is set.
    """
    check_choice("task", task, (None, "classification", "regression"))
    if task == "regression":
        return Column(column.name, column.as_numbers())
    if column.values is not None:
        return column
    nominal = column.as_nominal()
    labels = nominal.values or ()
    whole = all(label.is_integer() for label in labels)
    many = len(labels) > min(max(20, len(column.numbers) / 10), MAX_CLASSES)
    if task is None and (many or not whole):
        return column
    if whole and not floats:
        return Column(column.name, nominal.numbers, tuple(map(int, labels)))
    return nominal


def checked_weights(weights: Any, rows: int) -> Floats:
    if weights is None:
        return np.ones(rows)
    try:
        values: Array = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("weights must be numbers, one for each row") from None
    if values.shape != (rows,):
        raise DataError(f"weights must be one for each of {rows} rows; got shape {values.shape}")
    if (bad := np.flatnonzero(~np.isfinite(values) | (values < 0))).size:
        raise DataError(
            f"weights must be finite and not negative; row {bad[0] + 1} has {values[bad[0]]}"
        )
    if rows and not values.any():
        raise DataError("every weight is zero; give at least one row a positive weight")
    return values
