"""Columns from arrays, data frames or lists, in one form."""

from collections.abc import Collection, Sequence
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats
from treesearch.data import dates
from treesearch.data.frames import cells_of
from treesearch.data.labels import EXACT_BELOW, is_long_integer, positions_in, text_of
from treesearch.data.schema import OTHER, Feature
from treesearch.data.spelling import plain_spaces

BOOLEAN_WORDS = {"false": 0.0, "true": 1.0}
_BLOCK_ROWS = 4096


@frozen(eq=False)
class Column:
    """A numeric or nominal column, with one float for each row.

    Attributes:
        numbers: The numbers, or positions in ``values`` if the column is nominal. NaN is missing.
        values: The categories, or None if the column is numeric.
        date: Whether the column holds dates. As numbers, they are seconds since 1970.
        ordered: Whether the order of ``values`` means something.
        exact: The cells themselves, if some are integers too long for a float to tell apart.
    """

    name: str
    numbers: Floats
    values: tuple[Any, ...] | None = None
    date: bool = False
    ordered: bool = field(default=False, kw_only=True)
    exact: Array | None = field(default=None, kw_only=True)

    @property
    def feature(self) -> Feature:
        """The column's description, for a schema."""
        return Feature(self.name, self.values, date=self.date, ordered=self.ordered)

    def as_nominal(self) -> "Column":
        """The column as categories. Each different number becomes one, in rising order."""
        if self.values is not None:
            return self
        is_known = ~np.isnan(self.numbers)
        cells = self.numbers if self.exact is None else self.exact
        known_cells = cells[is_known]
        distinct = np.unique(known_cells)
        codes = np.full(len(is_known), np.nan)
        codes[is_known] = np.searchsorted(distinct, known_cells)
        values = distinct.tolist()
        if self.date:
            values = dates.format_column(values)
        return Column(self.name, codes, tuple(values))

    def as_numbers(self, *, date: bool = False) -> Floats:
        """Each row's number. Categories must spell numbers or, with ``date``, dates."""
        if self.values is None:
            return self.numbers
        moments: list[float | None] = [None] * len(self.values)
        if date:
            moments = dates.parse_column([text_of(value) for value in self.values])
        try:
            numbers = [
                _as_number(value) if moment is None else moment
                for value, moment in zip(self.values, moments, strict=True)
            ]
            return self.recode(np.array(numbers))
        except (TypeError, ValueError) as error:
            kind = "dates such as 2024-01-31" if date else "numbers"
            raise DataError(
                f"column {self.name!r} must hold {kind} ({error}); correct or empty that cell"
            ) from None

    def as_codes(self, known: Sequence[object]) -> Floats:
        """Each row's position in ``known``.

        A value that is not there gets NaN or, if ``known`` ends in `OTHER`, the position of that.
        """
        if len(known) and isinstance(known[-1], str) and known[-1] == OTHER:
            return self._as_open_codes(other_code=len(known) - 1)
        nominal = self.as_nominal()
        positions = positions_in(known, nominal.values or ())
        codes = nominal.recode(np.where(positions < 0, np.nan, positions))
        if self.date and (positions < 0).all():  # Release 0.1 named such categories by seconds.
            return evolve(self, date=False).as_codes(known)
        return codes

    def _as_open_codes(self, other_code: int) -> Floats:
        """The cells read as the codes 0, 1, ... Any out of range is ``other_code``, the last."""
        codes = self.numbers
        if self.values is not None:
            values = tuple(other_code if value == OTHER else value for value in self.values)
            try:
                codes = Column(self.name, self.numbers, values).as_numbers()
            except DataError:
                raise DataError(
                    f"column {self.name!r} holds labels, but the model has no labels for it, only "
                    "the codes 0, 1, 2 and so on; give those codes, or read the model with its "
                    "training data frame, as from_model(model, X), and save that"
                ) from None
        out_of_range = (codes < 0) | (codes > other_code)
        return np.where(out_of_range, other_code, np.floor(codes))

    def without(self, unknown: Collection[object]) -> "Column":
        """The column with these categories, or these numbers, made missing."""
        if self.values is None:
            numbers = [item for item in unknown if isinstance(item, float)]
            is_missing = np.isin(self.numbers, numbers)
            return evolve(self, numbers=np.where(is_missing, np.nan, self.numbers))
        kept = [value for value in self.values if value not in unknown]
        code_of = {value: code for code, value in enumerate(kept)}
        new_codes = np.array([code_of.get(value, np.nan) for value in self.values])
        return evolve(self, numbers=self.recode(new_codes), values=tuple(kept))

    def recode(self, table: Array) -> Floats:
        """Replace each row's code by its entry in ``table``. NaN stays NaN."""
        # fmin turns NaN into the position of the NaN that is appended.
        codes = np.fmin(self.numbers, len(table)).astype(np.int64)
        return np.append(table.astype(np.float64), np.nan)[codes]


class _CellError(DataError, TypeError):
    """A cell of the wrong type. scikit-learn's checks expect a TypeError for it."""


def _as_number(value: Any) -> float:
    """A category as a float, with "true" and "false" as 1 and 0.

    Boosting libraries take booleans as numbers, and a file spells them as words.
    """
    if isinstance(value, str):
        value = BOOLEAN_WORDS.get(value.lower(), value)
    return float(value)


def stack_columns(columns: Sequence[Floats], n_rows: int) -> Floats:
    """Put columns of numbers side by side, as a matrix of rows × columns."""
    matrix = np.empty((n_rows, len(columns)))
    # Filled a column at a time, a long matrix would pass through the cache once for each.
    for start in range(0, n_rows, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        for index, column in enumerate(columns):
            matrix[block, index] = column[block]
    return matrix


def column_of(raw: object, name: str, *, labels: bool = False) -> Column:
    """A list, an array or any library's series as a `Column`.

    Strings, booleans and categories are nominal; numbers and dates are numeric. Values that are
    written alike, such as 1 and "1", are one category. With ``labels`` they are refused, since
    only one of them could be given back.
    """
    if isinstance(raw, Column):
        return raw
    cells, categories, ordered = cells_of(raw)
    if categories is None:
        return _from_array(cells, name, labels)
    return Column(name, np.where(cells < 0, np.nan, cells), categories, ordered=ordered)


def _from_array(cells: Array, name: str, are_labels: bool) -> Column:
    """The column of an array that declares no categories. Its dtype tells the kind if it can."""
    kind = cells.dtype.kind
    if kind in "iuf":
        numbers = cells.astype(np.float64, copy=False)
        loses_digits = kind != "f" and bool((np.abs(numbers) >= EXACT_BELOW).any())
        return Column(name, numbers, exact=cells if loses_digits else None)
    if kind in "mM":  # Durations and dates. The zero of a date is the start of 1970.
        seconds = (cells - np.zeros((), cells.dtype)) / np.timedelta64(1, "s")
        return Column(name, seconds, date=kind == "M")
    if kind == "c":
        raise DataError(f"Complex data not supported: make column {name!r} real")
    return _from_objects(cells, name, are_labels)


def _is_missing(value: object) -> bool:
    """Whether a cell is None, pandas' NA or NaT, or NaN, which alone differs from itself."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool | complex)


def _factorize(cells: Array, name: str) -> Column:
    """Make each different cell a category, missing ones too, in order of appearance."""
    code_of: dict[object, int] = {}
    try:
        codes = [code_of.setdefault(cell, len(code_of)) for cell in cells.tolist()]
    except TypeError as error:
        raise _CellError(
            f"column {name!r}: each argument must be a string or a number ({error})"
        ) from None
    return Column(name, np.array(codes, float), tuple(code_of))


def _from_objects(cells: Array, name: str, are_labels: bool) -> Column:
    """The column of Python objects: numbers or dates if all its known cells are, else nominal."""
    column = _factorize(cells, name)
    distinct = column.values or ()
    known = [value for value in distinct if not _is_missing(value)]
    if all(map(_is_number, known)):
        numbers = [np.nan if _is_missing(value) else float(value) for value in distinct]
        exact = cells if any(map(is_long_integer, known)) else None
        return Column(name, column.recode(np.array(numbers)), exact=exact)
    if all(isinstance(value, date) for value in known):
        moments = [np.nan if _is_missing(value) else dates.to_seconds(value) for value in distinct]
        return Column(name, column.recode(np.array(moments)), date=True)
    return _sort_categories(column, known, are_labels)


def _sort_categories(column: Column, known: Sequence[object], are_labels: bool) -> Column:
    """Sort a column's ``known`` categories by their text, and merge those that are written alike.

    Its other categories become missing. Labels are never merged, but refused.
    """
    spelling = {value: text_of(value) for value in known}
    if not are_labels:
        spelling = {value: plain_spaces(text) for value, text in spelling.items()}
    categories: dict[str, object] = {}
    for value in sorted(known, key=lambda value: (spelling[value], text_of(value))):
        first = categories.setdefault(spelling[value], value)
        if are_labels and first is not value:
            raise DataError(
                f"the target {column.name!r} has both {first!r} and {value!r}; give all labels "
                "one type"
            )
    code_of = {text: code for code, text in enumerate(categories)}
    new_codes = [
        np.nan if _is_missing(value) else code_of[spelling[value]] for value in column.values or ()
    ]
    return Column(column.name, column.recode(np.array(new_codes)), tuple(categories.values()))
