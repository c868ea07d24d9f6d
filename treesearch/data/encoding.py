"""Turning a user's features, target and weights into the arrays that kernels read."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError, DataWarning, check_choice, near_matches
from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Floats
from treesearch.data import dates
from treesearch.data.columns import Column, column_of, stack_columns
from treesearch.data.frames import (
    as_frame,
    as_matrix,
    is_frame,
    numeric_matrix,
    pandas_dtypes,
    raw_columns,
)
from treesearch.data.labels import unmasked
from treesearch.data.schema import Feature, Held, Schema
from treesearch.data.spelling import look_alikes

Task: TypeAlias = Literal["classification", "regression"]

# A target of whole numbers looks like measurements if it has more than _FEW_CLASSES different
# ones, with fewer than _ROWS_PER_CLASS rows each on average.
_FEW_CLASSES = 20
_ROWS_PER_CLASS = 10
_NAMES_IN_MESSAGE = 10
_LETTERS_IN_MESSAGE = 40


@runtime_checkable
class _NamedSeries(Protocol):
    @property
    def name(self) -> object: ...


def default_names(count: int) -> list[str]:
    """The names x0, x1 and so on, for columns that have none."""
    return [f"x{index}" for index in range(count)]


def infer_features(table: object) -> tuple[Floats, list[Feature], bool]:
    """A copy of the table as numbers, its features, and whether the table itself named them."""
    shaped = table if is_frame(table) else as_matrix(table)
    n_rows, n_columns = shaped.shape
    if not n_columns:
        raise DataError("X has no columns; give at least one feature")
    matrix, names = numeric_matrix(shaped)
    named = bool(names)
    names = names or default_names(n_columns)
    dtypes: Sequence[str | None] = pandas_dtypes(shaped) or [None] * n_columns
    if matrix is not None:
        features = [
            Feature(name, held=_how_held(dtype, None))
            for name, dtype in zip(names, dtypes, strict=True)
        ]
        return np.array(matrix, np.float64, order="C"), features, named

    raw, _ = raw_columns(shaped)
    columns = [column_of(cells, name) for cells, name in zip(raw, names, strict=True)]
    features = [
        evolve(column.feature, held=_how_held(dtype, column.values))
        for column, dtype in zip(columns, dtypes, strict=True)
    ]
    return stack_columns([column.numbers for column in columns], n_rows), features, named


def _how_held(dtype: str | None, labels: tuple[object, ...] | None) -> Held | None:
    """A note of a column's type in pandas, or None where plain floats or categories will do.

    ``dtype`` is None for other libraries' tables, of which only the booleans need a note.
    """
    if dtype is None and labels and all(isinstance(label, bool) for label in labels):
        dtype = "bool"
    if dtype is None or dtype == "float64":
        return None
    return Held(dtype, labels)


def match_columns(schema: Schema, names: Sequence[str] | None, count: int) -> list[int]:
    """The position of each of the schema's features in a table of ``count`` columns.

    Columns are matched by name if both sides have real ``names``, and otherwise by position.
    """
    if names is None or not schema.named:
        if count != len(schema.features):
            raise DataError(
                f"the model has {len(schema.features)} features, but the data has {count}; "
                "give the same columns in the same order"
            )
        return list(range(count))

    position_of = {name: index for index, name in enumerate(names)}
    if schema.underscored:
        underscored = {name.replace(" ", "_"): index for name, index in position_of.items()}
        position_of = underscored | position_of  # A name as it is written wins.
    missing = [name for name in schema.names if name not in position_of]
    if missing:
        listing = ", ".join(map(repr, missing[:_NAMES_IN_MESSAGE]))
        spare = [name for name in names if name not in schema.names]
        near = near_matches(missing[0], spare)
        fix = f"if that is {near[0]!r}, rename it" if near else "add it, or correct its name"
        raise DataError(f"the data lacks the column {listing}; {fix}")
    if len(set(names)) < len(names):
        for name in schema.names:
            if names.count(name) > 1:
                raise DataError(f"the column {name!r} appears more than once; remove one")
    return [position_of[name] for name in schema.names]


def match_tested_columns(
    schema: Schema, names: Sequence[str] | None, count: int, tested: Collection[int]
) -> dict[int, int]:
    """The position in a table of each feature that a model tests, by the feature's own position.

    Where columns are matched by name, the table need not have the other features.
    """
    if names is None or not schema.named:
        order = match_columns(schema, None, count)
        return {index: order[index] for index in tested}
    if len(tested) < len(schema.features):
        schema = evolve(schema, features=[schema.features[index] for index in tested])
    return dict(zip(tested, match_columns(schema, names, count), strict=True))


def _refuse_records(y: object) -> None:
    """Refuse a structured array, whose every record would otherwise become a class."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        raise DataError(
            f"y has the fields {', '.join(y.dtype.names)} in each row, as a survival target does, "
            "and treesearch predicts only a class or a number; give one field, as in "
            f"y[{y.dtype.names[0]!r}]"
        )


def target_name(y: object) -> str:
    """The name of a series or of a frame's first column, or "class" if there is none."""
    name: object = None
    if is_frame(y) and y.shape[1]:
        name = as_frame(y).columns[0]
    elif isinstance(y, _NamedSeries):
        name = y.name
    return name if name and isinstance(name, str) else "class"


def target_column(y: object, n_rows: int) -> tuple[Column, bool]:
    """The target as a column, and whether it came as floats."""
    name = target_name(y)
    if is_frame(y) and y.shape[1] == 1:
        (y,), _ = raw_columns(y)
    try:
        cells = np.asanyarray(y)
    except ValueError:
        raise DataError("y must have one value for each row; got lists of them") from None
    _refuse_records(cells)
    if cells.shape == (n_rows, 1):
        y = cells = cells[:, 0]
    if cells.shape != (n_rows,):
        raise DataError(f"y must have one value for each of {n_rows} rows; got shape {cells.shape}")
    column = column_of(y, name, labels=True)
    return column, cells.dtype.kind == "f" and column.exact is None


def exact_labels(y: Any) -> Any:
    """The target in a form that scikit-learn's checks leave whole.

    They would round long integers and refuse Python's dates, so those become typed arrays. Any
    other target is returned as it is, for those checks to accept or refuse.
    """
    _refuse_records(y)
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
        return np.array(dates.format_column(column.numbers.tolist()), "datetime64")
    return y if column.exact is None else np.array(column.exact.tolist())


def target_for_task(column: Column, task: Task | None, *, floats: bool = False) -> Column:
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
    has_fractions = (np.floor(column.numbers) < column.numbers).any()
    are_whole = not has_fractions and not np.isinf(column.numbers).any()
    if task is None and not are_whole:
        return column

    nominal = column.as_nominal()
    labels = nominal.values or ()
    if task is None:
        like_measurements = len(labels) > max(_FEW_CLASSES, len(column.numbers) / _ROWS_PER_CLASS)
        too_many = len(labels) > MAX_CLASSES
        if too_many and (not like_measurements or _are_class_codes(nominal)):
            warnings.warn(
                f"the target {column.name!r} has {len(labels):,} different whole numbers, past the "
                f"limit of {MAX_CLASSES:,} classes, so they are read as amounts; group them, or "
                "confirm with task='regression' (--task regression)",
                DataWarning,
                stacklevel=3,
            )
        if too_many or like_measurements:
            return column
    if column.date:
        return evolve(nominal, date=True)
    if are_whole and not floats:
        return Column(column.name, nominal.numbers, tuple(map(int, labels)))
    return nominal


def _are_class_codes(target: Column) -> bool:
    """Whether the values count up without a gap and each repeats, as the codes of classes do."""
    values = target.values or ()
    codes = target.numbers[~np.isnan(target.numbers)].astype(int)
    counts_up = values[-1] - values[0] == len(values) - 1
    return bool(counts_up and np.bincount(codes).min() > 1)


def warn_of_look_alikes(features: Sequence[Feature], target: Column, prefix: str = "") -> None:
    """Warn of classes and categories that look alike. ``prefix`` opens each warning."""
    values_by_subject = {
        f"column {feature.name!r} has the values": feature.values for feature in features
    }
    values_by_subject[f"the target {target.name!r} has the classes"] = target.values
    for subject, values in values_by_subject.items():
        if pair := look_alikes(values or ()):
            first, second = (text[:_LETTERS_IN_MESSAGE] for text in pair)
            warnings.warn(
                f"{prefix}{subject} {first!r} and {second!r}, which look alike but "
                "are kept apart; if they are one, spell them the same",
                DataWarning,
                stacklevel=3,
            )


def checked_weights(weights: object, rows: int) -> Floats:
    """A copy of a user's weights for this many rows, or ones if there are none.

    They must be finite, not negative, and not all zero.
    """
    if weights is None:
        return np.ones(rows)
    try:
        values = np.array(unmasked(weights), dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("weights must be numbers, one for each row") from None
    if values.shape != (rows,):
        raise DataError(f"weights must be one for each of {rows} rows; got shape {values.shape}")
    bad_rows = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if len(bad_rows):
        row = bad_rows[0]
        raise DataError(f"weights must be finite and not negative; row {row + 1} has {values[row]}")
    if rows and not values.any():
        raise DataError("every weight is zero; give at least one row a positive weight")
    return values
