"""Turning columns of text into numbers or categories."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.data import dates
from treesearch.data.columns import Column
from treesearch.io import numerals, unknowns
from treesearch.io.decimal_marks import DecimalMarks
from treesearch.io.options import Options, option, shown
from treesearch.io.table import Cells, Table

# As numbers, these would lose their leading zeros or their last digits.
_CODE = re.compile(r"0\d+|\d{16,}")
_DRESSED = re.compile(
    r"[-+(]?[$€£¥]\s?-?[\d.,]+\)?|-?\d[\d., ]*\s?[%$€£¥]"
    r"|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}(?: .*)?|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_UNDRESS = "write bare numbers, or dates as 2024-01-31"
_MANY_NUMBERS = 10


class Kinds:
    """Reads a table's columns, each in the light of how the others are written."""

    def __init__(self, table: Table, options: Options) -> None:
        self._options = options
        self._texts = [column for column in table.columns if isinstance(column, Cells)]
        self._marks = DecimalMarks(self._texts, table.delimiter, options)
        self._not_numbers = unknowns.tokens(options, unknowns.AMONG_NUMBERS)
        self._not_values = unknowns.tokens(options, unknowns.ANYWHERE)
        self._bare_gaps = self._not_values | {"NA"}

    def inferred(self, cells: Column | Cells, *, strict: bool = True) -> Column:
        """Numbers if every known cell is one. ``strict`` objects to numbers mixed with words."""
        if isinstance(cells, Column):
            return cells
        column, words = self._parsed(cells)
        # With no number beside it, None is a word like any other.
        if not words and not (np.isnan(column.numbers).all() and set(cells) - self._bare_gaps):
            return column
        if words and strict:
            self._check_mixture(cells, column, words)
        return self._categories(cells)

    def numeric(self, cells: Column | Cells) -> Column:
        if isinstance(cells, Column):
            return Column(cells.name, cells.as_numbers())
        column, words = self._parsed(cells)
        if words:
            raise DataError(self._stray(cells, next(iter(words))))
        return column

    def nominal(self, cells: Column | Cells) -> Column:
        """Categories. Numbers among them are ordered as numbers, and 1 and 1.0 are one."""
        if isinstance(cells, Column):
            return cells.as_nominal()
        if not self.are_codes(cells):
            numbers = numerals.plain_numbers(cells, ".", self._not_numbers)
            if numbers is not None:
                return unknowns.without(Column(cells.name, numbers), self._not_values).as_nominal()
        return self._categories(cells)

    def matched(self, cells: Column | Cells, known: Sequence[str]) -> Column:
        """Codes among a model's values. A token that the model knows is not unknown."""
        if isinstance(cells, Cells):
            column = unknowns.without(cells.coded(), self._options.unknown or ())
            # A model fitted in memory may know values with the padding that cells lose.
            trimmed = {value.strip(): value for value in known} | {value: value for value in known}
            texts = [trimmed.get(text) or self._respelled(text) for text in column.values or ()]
            cells = evolve(column, values=tuple(texts))
        return Column(cells.name, cells.as_codes(known), tuple(known))

    @staticmethod
    def are_codes(cells: Column | Cells) -> bool:
        return isinstance(cells, Cells) and any(map(_CODE.fullmatch, set(cells)))

    @staticmethod
    def _respelled(text: str) -> str:
        return text.replace(",", ".") if re.fullmatch(r"-?\d+,\d+", text) else text

    def _parsed(self, cells: Cells) -> tuple[Column, dict[str, int]]:
        """The column's numbers or dates, and how often each other word occurs."""
        decimal = self._marks.of(cells)
        numbers = numerals.plain_numbers(cells, decimal, self._not_numbers)
        words: dict[str, int] = {}
        dated = False
        if numbers is None:
            coded = cells.coded()
            texts = coded.values or ()
            values, dated = self._quantities(texts, decimal)
            counts = np.bincount(coded.numbers.astype(np.int64)).tolist()
            words = {texts[i]: counts[i] for i, value in enumerate(values) if value is None}
            numbers = coded.recoded(np.array(values, dtype=np.float64))
        column = Column(cells.name, numbers, date=dated)
        return unknowns.without(column, self._not_values, decimal), words

    def _quantities(self, texts: Sequence[str], decimal: str) -> tuple[list[float | None], bool]:
        """The texts as numbers or as dates, whichever more of them are, and whether as dates."""
        gaps = self._not_numbers
        numbers = [math.nan if text in gaps else numerals.number(text, decimal) for text in texts]
        if None not in numbers:
            return numbers, False
        moments = [math.nan if text in gaps else dates.parsed(text) for text in texts]
        return (moments, True) if moments.count(None) < numbers.count(None) else (numbers, False)

    def _check_mixture(self, cells: Cells, column: Column, words: dict[str, int]) -> None:
        numbers = column.numbers[np.isfinite(column.numbers)]
        count, different = sum(words.values()), len(np.unique(numbers))
        rare = len(numbers) >= 2 and count <= max(1, len(numbers) / 20)
        word, name = next(iter(words)), cells.name
        if rare or (different > _MANY_NUMBERS and len(words) <= 3):
            raise DataError(
                f"{self._stray(cells, word)}; if the column holds categories, give "
                f"{option('nominal', [name])}"
            )
        if len(numbers) >= count or different > _MANY_NUMBERS:
            self._options.warn(
                f"column {name!r} mixes numbers with words such as {shown(word)} on line "
                f"{cells.line_of(word)}, so it is read as categories; confirm that with "
                f"{option('nominal', [name])}, or list the words in {option('unknown')}"
            )
        elif all(map(_DRESSED.fullmatch, words)):
            self._options.warn(
                f"column {name!r} has dates or amounts such as {shown(word)}, which are read as "
                f"categories; {_UNDRESS}, or confirm with {option('nominal', [name])}"
            )

    def _stray(self, cells: Cells, word: str) -> str:
        kind = "dates" if any(map(dates.parsed, cells)) else "numbers"
        found = f"column {cells.name!r} holds {kind}, but line {cells.line_of(word)} has"
        if numerals.is_quantity(word) and dates.parsed(word) is None:
            return f"{found} {shown(word)}; write them all alike, or give {option('decimal')}"
        if _DRESSED.fullmatch(word):
            return f"line {cells.line_of(word)} has {shown(word)} in {cells.name!r}; {_UNDRESS}"
        used = self._not_numbers.intersection(cells) | (self._options.unknown or set())
        fix = option("unknown", [*sorted(used - {""}), word] if len(word) <= 40 else ...)
        return f"{found} {shown(word)}; correct it, or if it means unknown give {fix}"

    def _categories(self, cells: Cells) -> Column:
        coded = cells.coded()
        values = set(coded.values or ()) - self._not_values
        if "NA" in values and self._options.unknown is None and self._na_is_gap(cells, values):
            values.remove("NA")
        return unknowns.reordered(coded, sorted(values))

    def _na_is_gap(self, cells: Cells, values: set[str]) -> bool:
        """NA may be a gap or a category. The rest of the file is the only evidence."""
        codes = unknowns.are_codes(values)
        if self._numbers_have_na and not codes:
            return True
        gap = self._numbers_have_na or not (codes or "None" in values or self._has_other_gaps)
        reading, other = ("unknown", ["?"]) if gap else ("a category", ["NA", "?"])
        self._options.warn(
            f"'NA' in column {cells.name!r} is read as {reading}; if that is wrong, list the "
            f"words that do mean unknown, as in {option('unknown', other)}"
        )
        return gap

    @cached_property
    def _numbers_have_na(self) -> bool:
        columns = (set(cells) for cells in self._texts if cells.contains("NA"))
        return any(
            "NA" in texts and all(map(numerals.is_quantity, texts - self._not_numbers))
            for texts in columns
        )

    @cached_property
    def _has_other_gaps(self) -> bool:
        filled = (cells for cells in self._texts if not cells.is_blank())
        return any(not unknowns.ANYWHERE.isdisjoint(cells) for cells in filled)
