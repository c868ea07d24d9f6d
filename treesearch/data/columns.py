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

TRUTHS = {"false": 0.0, "true": 1.0}


@frozen(eq=False)
class Column:
    """Numbers, or positions in ``values`` if the column is nominal. NaN is unknown.

    Attributes:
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
        return Feature(self.name, self.values, date=self.date, ordered=self.ordered)

    def as_nominal(self) -> "Column":
        if self.values is not None:
            return self
        known = ~np.isnan(self.numbers)
        cells = (self.numbers if self.exact is None else self.exact)[known]
        distinct = np.unique(cells)
        codes = np.full(len(known), np.nan)
        codes[known] = np.searchsorted(distinct, cells)
        values = distinct.tolist()
        if self.date:
            values = dates.spelled_together(values)
        return Column(self.name, codes, tuple(values))

    def as_numbers(self, *, date: bool = False) -> Floats:
        """With ``date``, text may also spell dates."""
        if self.values is None:
            return self.numbers
        moments: list[float | None] = [None] * len(self.values)
        if date:
            moments = dates.parsed_together([text_of(value) for value in self.values])
        try:
            pairs = zip(self.values, moments, strict=True)
            return self.recoded(np.array([_as_number(v) if m is None else m for v, m in pairs]))
        except (TypeError, ValueError) as error:
            kind = "dates such as 2024-01-31" if date else "numbers"
            raise DataError(
                f"column {self.name!r} must hold {kind} ({error}); correct or empty that cell"
            ) from None

    def as_codes(self, known: Sequence[object]) -> Floats:
        """Positions in ``known``. A value that is not among them is unknown, or is `OTHER`."""
        if len(known) and isinstance(known[-1], str) and known[-1] == OTHER:
            codes = self._with_other(len(known) - 1)
            last = len(known) - 1
            return np.where((codes < 0) | (codes > last), last, np.floor(codes))
        nominal = self.as_nominal()
        positions = positions_in(known, nominal.values or ())
        codes = nominal.recoded(np.where(positions < 0, np.nan, positions))
        if self.date and (positions < 0).all():  # Release 0.1 named such categories by seconds.
            return evolve(self, date=False).as_codes(known)
        return codes

    def _with_other(self, code: int) -> Floats:
        if self.values is None:
            return self.numbers
        values = tuple(code if value == OTHER else value for value in self.values)
        return Column(self.name, self.numbers, values).as_numbers()

    def without(self, unknown: Collection[object]) -> "Column":
        """The column with these values, or these numbers, made unknown."""
        if self.values is None:
            hidden = np.isin(self.numbers, [own for own in unknown if isinstance(own, float)])
            return evolve(self, numbers=np.where(hidden, np.nan, self.numbers))
        kept = [value for value in self.values if value not in unknown]
        place = {value: index for index, value in enumerate(kept)}
        table = np.array([place.get(value, np.nan) for value in self.values])
        return evolve(self, numbers=self.recoded(table), values=tuple(kept))

    def recoded(self, table: Array) -> Floats:
        """Each code replaced by its entry in ``table``."""
        codes = np.fmin(self.numbers, len(table)).astype(np.int64)
        return np.append(table.astype(np.float64), np.nan)[codes]


def _as_number(value: Any) -> float:
    """Boosting libraries take booleans as numbers, and a file spells them as words."""
    return float(TRUTHS.get(value.lower(), value) if isinstance(value, str) else value)


def column_of(raw: Any, name: str, *, labels: bool = False) -> Column:
    """Strings, booleans and categories are nominal; numbers and dates are numeric.

    Values that are written alike, such as 1 and "1", are one category. With ``labels`` they are
    refused, since only one of them could be given back.
    """
    if isinstance(raw, Column):
        return raw
    cells, declared, ordered = cells_of(raw)
    if declared is None:
        return _from_array(cells, name, labels)
    return Column(name, np.where(cells < 0, np.nan, cells), declared, ordered=ordered)


def _from_array(cells: Array, name: str, labels: bool) -> Column:
    kind = cells.dtype.kind
    if kind in "iuf":
        numbers = cells.astype(np.float64, copy=False)
        long = kind != "f" and bool((np.abs(numbers) >= EXACT_BELOW).any())
        return Column(name, numbers, exact=cells if long else None)
    if kind in "mM":
        seconds = (cells - np.zeros((), cells.dtype)) / np.timedelta64(1, "s")
        return Column(name, seconds, date=kind == "M")
    if kind == "c":
        raise DataError(f"Complex data not supported: make column {name!r} real")
    return _from_objects(cells, name, labels)


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _as_they_come(cells: Array, name: str) -> Column:
    """Each different cell as a value, gaps included."""
    index: dict[Any, int] = {}
    try:
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells.tolist()], float)
    except TypeError as error:
        raise _CellError(
            f"column {name!r}: each argument must be a string or a number ({error})"
        ) from None
    return Column(name, codes, tuple(index))


def _from_objects(cells: Array, name: str, labels: bool) -> Column:
    seen = _as_they_come(cells, name)
    distinct = seen.values or ()
    known = [value for value in distinct if not _is_gap(value)]
    if all(isinstance(value, Number) and not isinstance(value, bool | complex) for value in known):
        numbers = [np.nan if _is_gap(value) else float(value) for value in distinct]
        exact = cells if any(map(is_long_integer, known)) else None
        return Column(name, seen.recoded(np.array(numbers)), exact=exact)
    if all(isinstance(value, date) for value in known):
        moments = [np.nan if _is_gap(value) else dates.seconds(value) for value in distinct]
        return Column(name, seen.recoded(np.array(moments)), date=True)
    spelling = {value: text_of(value) for value in known}
    if not labels:
        spelling = {value: plain_spaces(text) for value, text in spelling.items()}
    values: dict[str, Any] = {}
    for value in sorted(known, key=lambda value: (spelling[value], text_of(value))):
        twin = values.setdefault(spelling[value], value)
        if labels and twin is not value:
            raise DataError(
                f"the target {name!r} has both {twin!r} and {value!r}; give all labels one type"
            )
    place = {text: position for position, text in enumerate(values)}
    table = [np.nan if _is_gap(value) else place[spelling[value]] for value in distinct]
    return Column(name, seen.recoded(np.array(table)), tuple(values.values()))


class _CellError(DataError, TypeError):
    """A cell of the wrong type. scikit-learn's checks expect a TypeError for it."""
