"""Columns from numpy, pandas, polars or lists, in one form."""

from collections.abc import Sequence
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats
from treesearch.data import dates
from treesearch.data.labels import positions_in, text_of
from treesearch.data.schema import OTHER, Feature


@frozen(eq=False)
class Column:
    """Numbers, or positions in ``values`` if the column is nominal. NaN is unknown."""

    name: str
    numbers: Floats
    values: tuple[Any, ...] | None = None
    date: bool = False

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.values, date=self.date)

    def as_nominal(self) -> "Column":
        if self.values is not None:
            return self
        distinct = np.unique(self.numbers)
        distinct = distinct[~np.isnan(distinct)]
        codes = np.where(np.isnan(self.numbers), np.nan, np.searchsorted(distinct, self.numbers))
        return Column(self.name, codes, tuple(distinct.tolist()))

    def as_numbers(self, *, date: bool = False) -> Floats:
        """With ``date``, text may also spell dates."""
        if self.values is None:
            return self.numbers
        moments = (dates.parsed(text_of(value)) if date else None for value in self.values)
        try:
            pairs = zip(self.values, moments, strict=True)
            return self.recoded(np.array([float(v) if m is None else m for v, m in pairs]))
        except (TypeError, ValueError) as error:
            kind = "dates such as 2024-01-31" if date else "numbers"
            raise DataError(
                f"column {self.name!r} must hold {kind} ({error}); correct or empty that cell"
            ) from None

    def as_codes(self, known: Sequence[object]) -> Floats:
        """Positions in ``known``. A value that is not among them is unknown, or is `OTHER`."""
        if len(known) and isinstance(known[-1], str) and known[-1] == OTHER:
            codes, last = self._with_other(len(known) - 1), len(known) - 1
            return np.where((codes < 0) | (codes > last), last, np.floor(codes))
        nominal = self.as_nominal()
        positions = positions_in(known, nominal.values or ())
        return nominal.recoded(np.where(positions < 0, np.nan, positions))

    def _with_other(self, code: int) -> Floats:
        if self.values is None:
            return self.numbers
        values = tuple(code if value == OTHER else value for value in self.values)
        return Column(self.name, self.numbers, values).as_numbers()

    def recoded(self, table: Array) -> Floats:
        """Each code replaced by its entry in ``table``."""
        codes = np.nan_to_num(self.numbers, nan=len(table)).astype(np.int64)
        return np.append(table.astype(np.float64), np.nan)[codes]


def is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def as_matrix(table: Any) -> Array:
    """Anything but a data frame as a two-dimensional array."""
    if hasattr(table, "toarray"):
        table = table.toarray()
    try:
        matrix = np.asarray(table)
        if matrix.dtype.kind in "US" and not isinstance(table, np.ndarray):
            matrix = np.asarray(table, dtype=object)  # Keeps the numbers among the strings.
    except ValueError:
        raise DataError("the rows of X differ in length; give every row the same columns") from None
    if matrix.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns; got shape {matrix.shape}. Reshape your data "
            "with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row"
        )
    return matrix


def raw_columns(table: Any) -> tuple[list[Any], list[str] | None]:
    """A table's columns as they are, and their names if it has real ones."""
    if not is_frame(table):
        return list(as_matrix(table).T), None
    names = list(table.columns)
    if hasattr(table, "iloc"):
        columns = [table.iloc[:, index] for index in range(len(names))]
    else:
        columns = [table[name] for name in names]
    real = any(isinstance(name, str) for name in names)
    return columns, [str(name) for name in names] if real else None


def column_of(raw: Any, name: str) -> Column:
    """Strings, booleans and categories are nominal; numbers and dates are numeric."""
    if isinstance(raw, Column):
        return raw
    declared = _declared_values(raw)
    cells = _cells(raw)
    if declared is not None:
        return Column(name, _from_objects(cells, name).as_codes(declared), declared)
    kind = cells.dtype.kind
    if kind in "iuf":
        return Column(name, cells.astype(np.float64, copy=False))
    if kind in "mM":
        seconds = (cells - np.zeros((), cells.dtype)) / np.timedelta64(1, "s")
        return Column(name, seconds, date=kind == "M")
    if kind == "c":
        raise DataError(f"Complex data not supported: make column {name!r} real")
    return _from_objects(cells, name)


def _declared_values(raw: Any) -> tuple[Any, ...] | None:
    categories = getattr(getattr(raw, "dtype", None), "categories", None)
    return tuple(categories.to_list()) if hasattr(categories, "to_list") else None  # type: ignore[union-attr]


def _cells(raw: Any) -> Array:
    return np.asarray(raw, dtype=object if isinstance(raw, list | tuple) else None)


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _from_objects(cells: Array, name: str) -> Column:
    index: dict[Any, int] = {}
    try:
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells.tolist()], float)
    except TypeError as error:
        raise _CellError(
            f"column {name!r}: each argument must be a string or a number ({error})"
        ) from None
    seen = Column(name, codes, tuple(index))
    known = [value for value in index if not _is_gap(value)]
    if all(isinstance(value, Number) and not isinstance(value, bool | complex) for value in known):
        numbers = [np.nan if _is_gap(value) else float(value) for value in index]
        return Column(name, seen.recoded(np.array(numbers)))
    if all(isinstance(value, date) for value in known):
        moments = [np.nan if _is_gap(value) else dates.seconds(value) for value in index]
        return Column(name, seen.recoded(np.array(moments)), date=True)
    values = {text_of(value): value for value in sorted(known, key=text_of)}
    place = {text: position for position, text in enumerate(values)}
    table = [np.nan if _is_gap(value) else place[text_of(value)] for value in index]
    return Column(name, seen.recoded(np.array(table)), tuple(values.values()))


class _CellError(DataError, TypeError):
    """A cell of the wrong type. scikit-learn's checks expect a TypeError for it."""
