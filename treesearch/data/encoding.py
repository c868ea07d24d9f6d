"""Turning a user's features, target and weights into the arrays that kernels read."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError, DataWarning, check_choice, near_matches
from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Array, Floats
from treesearch.data import dates
from treesearch.data.columns import Column, column_of
from treesearch.data.frames import (
    as_frame,
    as_matrix,
    is_frame,
    plain_columns,
    raw_columns,
    real_names,
    without_spare_twins,
)
from treesearch.data.labels import text_of, unmasked
from treesearch.data.schema import Feature, Held, Schema
from treesearch.data.spelling import plain_spelling

Task: TypeAlias = Literal["classification", "regression"]
Tell: TypeAlias = Callable[[str], None]

_BLOCK_ROWS = 4096
_FEW_ROWS = 32


def default_names(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]


def _plain_numbers(table: Any) -> tuple[Floats | None, list[str] | None]:
    """The table itself if it is all numbers, which spares a pass for each column; and its names."""
    if is_frame(table):
        frame = as_frame(table)
        numeric = all(kind.is_numeric() for kind in frame.schema.values())
        matrix = np.asarray(table) if numeric else None
        names = real_names(frame)
    else:
        matrix, names = as_matrix(table), None
    if matrix is None or matrix.dtype.kind not in "iuf":
        return None, names
    return matrix, names


def stacked(columns: Sequence[Floats], rows: int) -> Floats:
    matrix = np.empty((rows, len(columns)))
    # Filled a column at a time, a long matrix would pass through the cache once for each.
    for start in range(0, rows, _BLOCK_ROWS):
        for index, column in enumerate(columns):
            matrix[start : start + _BLOCK_ROWS, index] = column[start : start + _BLOCK_ROWS]
    return matrix


def infer_features(table: Any) -> tuple[Floats, list[Feature], bool]:
    """A copy of the table as numbers, its features, and whether their names are real."""
    table = table if is_frame(table) else as_matrix(table)
    rows, width = table.shape
    if not width:
        raise DataError("X has no columns; give at least one feature")
    matrix, given = _plain_numbers(table)
    names = given or default_names(width)
    dtypes = list(map(str, table.dtypes)) if hasattr(table, "iloc") else [None] * width
    if matrix is not None:
        features = [
            Feature(name, held=_held(own, None)) for name, own in zip(names, dtypes, strict=True)
        ]
        return np.array(matrix, np.float64, order="C"), features, bool(given)
    raw = raw_columns(table)[0]
    columns = [column_of(cells, name) for cells, name in zip(raw, names, strict=True)]
    features = [
        evolve(column.feature, held=_held(own, column.values))
        for column, own in zip(columns, dtypes, strict=True)
    ]
    return stacked([column.numbers for column in columns], rows), features, bool(given)


def _held(dtype: str | None, labels: tuple[Any, ...] | None) -> Held | None:
    """``dtype`` is None for other libraries' tables, of which only the booleans need a note."""
    if dtype is None and labels and all(isinstance(label, bool) for label in labels):
        dtype = "bool"
    return None if dtype in (None, "float64") else Held(str(dtype), labels)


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


def encode_columns(
    schema: Schema, raw: Sequence[Any], rows: int, tell: Tell | None = None
) -> Floats:
    """One raw column for each feature of the schema, as its numbers and codes.

    ``tell`` hears of what is usual in a program, but more likely a slip in a file.
    """
    pairs = zip(schema.features, raw, strict=True)
    return stacked([_encoded(feature, cells, tell) for feature, cells in pairs], rows)


def _encoded(feature: Feature, cells: Any, tell: Tell | None = None) -> Floats:
    column = column_of(cells, feature.name)
    known = ~np.isnan(column.numbers)
    if feature.values is None:
        if tell and feature.date != column.date and known.any():
            has, had = ("dates", "numbers") if column.date else ("numbers", "dates")
            tell(
                f"column {feature.name!r} has {has} where the model had {had}; dates count as "
                "seconds since 1970, so write them as in training"
            )
        return column.as_numbers(date=feature.date)
    codes = column.as_codes(feature.values)
    if len(unseen := np.flatnonzero(np.isnan(codes) & known)):
        _check_look_alikes(feature, column, column.numbers[unseen])
        if tell:
            tell(
                f"column {feature.name!r} has a value that the model has not seen in "
                f"{len(unseen):,} of {len(codes):,} rows, first in row {unseen[0] + 1}; such "
                "values are taken as unknown"
            )
    return codes


def _looked_up(feature: Feature, cell: object) -> float | None:
    """A cell's number or code, if it is plain enough to need none of `_encoded`'s care."""
    if cell is None or (type(cell) is float and cell != cell):
        return np.nan
    if feature.values is None:
        return cell if type(cell) is float or type(cell) is int else None
    plain = type(cell) in (str, bool, int) and not feature.is_open
    return feature.codes.get(str(cell)) if plain else None


def _encode_few_rows(schema: Schema, table: Any) -> Floats:
    frame = as_frame(table)
    names, cells = frame.columns, plain_columns(frame)
    columns: list[Any] = []
    order = match_columns(schema, real_names(frame), len(names))
    for feature, index in zip(schema.features, order, strict=True):
        found = [_looked_up(feature, cell) for cell in cells[index]]
        if None in found:
            columns.append(_encoded(feature, frame.get_column(names[index]).to_native()))
        else:
            columns.append(found)
    return np.array(columns, np.float64).T.copy()


def _check_look_alikes(feature: Feature, column: Column, unseen: Floats) -> None:
    if column.values is None:
        return
    known = {plain_spelling(value): value for value in feature.values or ()}
    for code in np.unique(unseen).astype(int).tolist():
        text = text_of(column.values[code])
        if twin := known.get(plain_spelling(text)):
            warnings.warn(
                f"column {feature.name!r} has {text!r}, which is unknown to the model but looks "
                f"like its {twin!r}; if they are one, spell them the same",
                DataWarning,
                stacklevel=2,
            )
            return


def encode_features(schema: Schema, table: Any) -> Floats:
    """A table in the schema's order and codes. A nominal value never seen is unknown."""
    table = table if is_frame(table) else as_matrix(table)
    if is_frame(table) and schema.named:
        table = without_spare_twins(table, schema.names)
    rows, width = table.shape
    if is_frame(table) and 0 < rows <= _FEW_ROWS and (rows == 1 or schema.nominal.any()):
        return _encode_few_rows(schema, table)
    matrix, names = _plain_numbers(table)
    order = match_columns(schema, names, width)
    if matrix is not None and not schema.nominal.any():
        as_it_stands = order == list(range(width))
        return np.ascontiguousarray(matrix if as_it_stands else matrix[:, order], np.float64)
    raw = raw_columns(table)[0]
    return encode_columns(schema, [raw[index] for index in order], rows)


def target_name(y: Any) -> str:
    name = as_frame(y).columns[0] if is_frame(y) and y.shape[1] else getattr(y, "name", None)
    return name if name and isinstance(name, str) else "class"


def target_column(y: Any, rows: int) -> tuple[Column, bool]:
    """The target as a column, and whether it came as floats."""
    name = target_name(y)
    if is_frame(y) and y.shape[1] == 1:
        y = raw_columns(y)[0][0]
    try:
        cells = np.asanyarray(y)
    except ValueError:
        raise DataError("y must have one value for each row; got lists of them") from None
    if cells.shape == (rows, 1):
        y = cells = cells[:, 0]
    if cells.shape != (rows,):
        raise DataError(f"y must have one value for each of {rows} rows; got shape {cells.shape}")
    column = column_of(y, name, labels=True)
    return column, cells.dtype.kind == "f" and column.exact is None


def exact_labels(y: Any) -> Any:
    """Labels that scikit-learn would round, merge or refuse, as an array that it takes whole."""
    if np.ma.is_masked(y):
        raise DataError("y has masked values; leave those rows out")
    if isinstance(y, np.ndarray) and y.dtype.kind != "O":
        return y
    if is_frame(y) or np.asarray(y, dtype=object).ndim != 1:
        return y
    column = column_of(y, target_name(y), labels=True)
    if np.isnan(column.numbers).any():
        return y
    if column.date and np.asarray(y).dtype.kind != "M":
        return np.array(dates.spelled_together(column.numbers.tolist()), "datetime64")
    return y if column.exact is None else np.array(column.exact.tolist())


def settle_target(column: Column, task: Task | None, *, floats: bool = False) -> Column:
    """The target as a nominal column for classification, or a numeric one for regression.

    Without a task, whole numbers are classes unless they look like measurements: more than 20
    different ones, with fewer than ten rows each on average. Whole labels become ints unless
    ``floats`` is set.
    """
    check_choice("task", task, (None, "classification", "regression"))
    if task == "regression":
        return column if column.values is None else Column(column.name, column.as_numbers())
    if column.values is not None:
        return column
    whole = (
        not (np.floor(column.numbers) < column.numbers).any() and not np.isinf(column.numbers).any()
    )
    if task is None and not whole:
        return column
    nominal = column.as_nominal()
    labels = nominal.values or ()
    measured = len(labels) > max(20, len(column.numbers) / 10)
    if task is None and len(labels) > MAX_CLASSES and (not measured or _are_numbered(nominal)):
        warnings.warn(
            f"the target {column.name!r} has {len(labels):,} different whole numbers, past the "
            f"limit of {MAX_CLASSES:,} classes, so they are read as amounts; group them, or "
            "confirm with task='regression' (--task regression)",
            DataWarning,
            stacklevel=3,
        )
        return column
    if task is None and measured:
        return column
    if column.date:
        return evolve(nominal, date=True)
    if whole and not floats:
        return Column(column.name, nominal.numbers, tuple(map(int, labels)))
    return nominal


def _are_numbered(target: Column) -> bool:
    """Whether the values count up without a gap and each repeats, as the codes of classes do."""
    values = target.values or ()
    codes = target.numbers[~np.isnan(target.numbers)].astype(int)
    counts_up = values[-1] - values[0] == len(values) - 1
    return bool(counts_up and np.bincount(codes).min() > 1)


def checked_weights(weights: Any, rows: int) -> Floats:
    if weights is None:
        return np.ones(rows)
    try:
        values: Array = np.array(unmasked(weights), dtype=np.float64)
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
