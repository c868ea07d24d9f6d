"""Turning columns of text into numbers, dates or categories."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from treesearch.core.errors import DataError
from treesearch.data import dates
from treesearch.data.columns import BOOLEAN_WORDS, Column
from treesearch.io import numerals
from treesearch.io.cells import Cells
from treesearch.io.options import GAPS, Options, option, shown
from treesearch.io.table import Table

# As numbers, these would lose their leading zeros or their last digits.
_DIGIT_CODE = re.compile(r"0\d+|-?\d{16,}")
_LETTER_CODE = re.compile(r"[A-Z]{2,5}")
_FORMATTED_AMOUNT_OR_DATE = re.compile(
    r"[-+(]?[$€£¥]\s?-?[\d.,]+\)?|-?\d[\d., ]*\s?[%$€£¥]"
    r"|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}(?: .*)?|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d+)$")
_MANY_NUMBERS = 10


class DecimalMarks:
    """Works out each column's decimal mark, unless the user gave one.

    It goes by the column's own numbers, then by the other columns', and last by the delimiter.
    """

    def __init__(self, columns: Sequence[Cells], delimiter: str | None, options: Options) -> None:
        self._columns = columns
        self._delimiter = delimiter
        self._options = options

    def of(self, cells: Cells) -> str:
        """The decimal mark of one column: "." or ","."""
        if self._options.decimal:
            return self._options.decimal
        if not self._may_be_comma:
            return "."
        mark = self._shown.get(cells)
        if mark == numerals.EITHER:
            return self._mark_from_context(cells)
        return mark or "."

    @cached_property
    def _may_be_comma(self) -> bool:
        return self._delimiter == ";" or any(cells.contains(b",") for cells in self._columns)

    @cached_property
    def _shown(self) -> dict[Cells, str | None]:
        """The result of `numerals.decimal_shown` for each column that has a point or a comma."""
        marked = (cells for cells in self._columns if cells.contains(b".") or cells.contains(b","))
        return {cells: numerals.decimal_shown(cells) for cells in marked}

    def _mark_from_context(self, cells: Cells) -> str:
        """The mark of a column whose numbers all read both ways, as 1,234 does.

        Where the rest of the file leaves doubt, a comma is an error and a point gets a warning.
        """
        others = {mark for mark in self._shown.values() if mark in (".", ",")}
        if others == {"."}:
            return "."
        if others == {","} and self._delimiter != ",":
            return ","
        example = next(text for text in cells if "." in text or "," in text)
        doubt = (
            f"in column {cells.name!r}, {shown(example)} on line {cells.line_of(example)} may "
            "have a decimal mark or a thousands separator"
        )
        if "," in example and (others or self._delimiter != ","):
            raise DataError(f"{doubt}; give {option('decimal', ',')} or {option('decimal', '.')}")
        if others or self._delimiter == ";":
            self._options.warn(f"{doubt}; it is read as a decimal, unless {option('decimal', ',')}")
        return "."


class Kinds:
    """Reads a table's columns, each in the light of how the others are written."""

    def __init__(self, table: Table, options: Options) -> None:
        self._options = options
        self._texts = [column for column in table.columns if isinstance(column, Cells)]
        self._marks = DecimalMarks(self._texts, table.delimiter, options)
        # The texts that mean missing among numbers, and those that do among categories.
        self._not_numbers = options.number_gaps
        self._not_values = options.word_gaps
        self._is_among_numbers: dict[str, bool] = {}

    def inferred(self, cells: Column | Cells, *, strict: bool = True) -> Column:
        """Return a column as numbers if every known cell is one, and else as categories.

        With ``strict``, numbers mixed with words get an error or a warning.
        """
        if isinstance(cells, Column):
            return cells
        column, words = self._numbers_and_words(cells)
        if words and strict:
            self._check_mixture(cells, column, words)
        # Texts such as "None" mean missing only among numbers, so without any they are categories.
        # Testing the first row spares most columns a pass over all of them.
        if not words and np.isnan(column.numbers[0]) and np.isnan(column.numbers).all():
            words = list(set(cells.values) - self._not_values - {"NA"})
        return self._categories(cells) if words else column

    def numeric(self, cells: Column | Cells) -> Column:
        """Return a column as numbers, or raise at its first word."""
        if isinstance(cells, Column):
            return cells if cells.values is None else Column(cells.name, cells.as_numbers())
        column, words = self._numbers_and_words(cells)
        if words:
            raise DataError(self._describe_stray_word(cells, words[0]))
        return column

    def numbers_or_truths(self, cells: Column | Cells) -> Column:
        """Return a column as numbers, with true and false as 1 and 0 if it has only those."""
        if isinstance(cells, Cells) and not cells.reread:  # With `reread`, it is all numbers.
            first = next(self._first_known(cells), "")
            if first.lower() in BOOLEAN_WORDS:
                words = set(cells.values) - self._not_numbers
                if all(word.lower() in BOOLEAN_WORDS for word in words):
                    cells = cells.nominal(sorted(words))
        return self.numeric(cells)

    def nominal(self, cells: Column | Cells) -> Column:
        """Return a column as categories. Numbers are ordered as such, and 1 and 1.0 are one."""
        if isinstance(cells, Column):
            return cells.as_nominal()
        gaps = self._not_numbers if self._options.unknown is None else self._not_values
        numbers = None if are_codes(cells) else cells.numbers(gaps)
        if numbers is None:
            return self._categories(cells)
        return self._options.without_unknown(Column(cells.name, numbers)).as_nominal()

    def matched(self, cells: Column | Cells, known: Sequence[str]) -> Column:
        """Return a column as categories, spelled as a model's ``known`` values are.

        A text such as "NA" is not missing if the model knows it, unless the user says that it is.
        """
        if isinstance(cells, Column):
            return cells
        # A model fitted in memory may know values with the padding that cells lose.
        spelling = {value.strip(): value for value in known} | {value: value for value in known}
        gaps = (self._not_numbers - spelling.keys()).union(self._options.unknown or ())
        column = cells.nominal(sorted(set(cells.values) - gaps))
        # An unknown text such as 1,5 gets a decimal point, so that it can still match as a number.
        texts = [
            spelling.get(text) or _DECIMAL_COMMA.sub(r"\1.\2", text) for text in column.values or ()
        ]
        return Column(cells.name, column.numbers, tuple(texts))

    def _numbers_and_words(self, cells: Cells) -> tuple[Column, list[str]]:
        """The column as numbers or as dates, whichever it has more of, and the texts left over.

        Those texts are its "words". Their rows are missing in the column that is returned.
        """
        decimal = self._marks.of(cells)
        gaps = self._not_numbers
        # pyarrow reads a column of plain numbers or dates whole.
        numbers = cells.numbers(gaps, decimal)
        is_dates = False
        if numbers is None and any(map(dates.parse_year_first, islice(cells, 20))):
            numbers = cells.iso_dates(gaps)
            is_dates = numbers is not None

        words = []
        if numbers is None:  # Each different text is then read on its own.
            texts = [text for text in cells.values if text not in gaps]
            parsed, is_dates = self._parse_each(texts, decimal)
            number_of = dict(zip(texts, parsed, strict=True))
            words = [text for text, number in number_of.items() if number is None]
            numbers = cells.mapped([number_of.get(text) for text in cells.values])
        column = Column(cells.name, numbers, date=is_dates)
        return self._options.without_unknown(column, decimal), words

    def _parse_each(self, texts: list[str], decimal: str) -> tuple[list[float | None], bool]:
        """The texts as numbers or as dates, whichever fails less often, and whether it is dates."""
        as_numbers = [numerals.number(text, decimal) for text in texts]
        if None not in as_numbers:
            return as_numbers, False
        as_dates = dates.parse_column(texts, self._options.dates)
        if as_dates.count(None) < as_numbers.count(None):
            return as_dates, True
        return as_numbers, False

    def _check_mixture(self, cells: Cells, column: Column, words: list[str]) -> None:
        """Refuse numbers with a few stray words, and warn about categories that look numeric."""
        numbers = column.numbers[np.isfinite(column.numbers)]
        # Without any numbers, the words outnumber them and need not be counted.
        n_word_rows = np.isfinite(cells.nominal(words).numbers).sum() if len(numbers) else math.inf
        has_many_numbers = len(np.unique(numbers)) > _MANY_NUMBERS
        words_are_rare = len(numbers) >= 2 and n_word_rows <= max(1, len(numbers) / 20)
        word = words[0]
        name = cells.name
        confirm = option("nominal", [name])
        if words_are_rare or (has_many_numbers and len(words) <= 3):
            raise DataError(
                f"{self._describe_stray_word(cells, word)}; if the column holds categories, "
                f"give {confirm}"
            )
        if len(numbers) >= n_word_rows or has_many_numbers:
            self._options.warn(
                f"column {name!r} mixes numbers with words such as {shown(word)} on line "
                f"{cells.line_of(word)}, so it is read as categories; confirm that with "
                f"{confirm}, or list the words in {option('unknown')}"
            )
        elif all(map(_FORMATTED_AMOUNT_OR_DATE.fullmatch, words)):
            self._options.warn(
                f"column {name!r} has dates or amounts such as {shown(word)}, which are read as "
                f"categories; {_how_to_write(word)}, or confirm with {confirm}"
            )

    def _describe_stray_word(self, cells: Cells, word: str) -> str:
        """Return the message for a word among numbers or dates, with the likeliest fix."""
        where = f"line {cells.line_of(word)} has {shown(word)}"
        is_quantity = numerals.is_quantity(word)
        if _FORMATTED_AMOUNT_OR_DATE.fullmatch(word) and not is_quantity:
            return f"{where} in {cells.name!r}; {_how_to_write(word)}"

        kind = "dates" if any(dates.parse_column(cells.values[:100])) else "numbers"
        cause = f"column {cells.name!r} holds {kind}, but {where}"
        if kind == "numbers" and is_quantity and dates.parse_year_first(word) is None:
            return f"{cause}; write them all alike, or give {option('decimal')}"
        # The option replaces the usual words for unknown, so it must repeat those in use.
        in_use = self._not_numbers.intersection(cells.values).union(self._options.unknown or ())
        if len(word) <= 40:
            fix = option("unknown", [*sorted(in_use - {""}), word])
        else:
            fix = option("unknown")
        return f"{cause}; correct it, or if it means missing give {fix}"

    def _categories(self, cells: Cells) -> Column:
        """Return a column as sorted categories, without the texts that mean missing."""
        values = set(cells.values) - self._not_values
        # The user's list replaces the usual gaps, except those that this file has among numbers.
        values -= {mark for mark in values & GAPS if self._stands_among_numbers(mark)}
        if "NA" in values and self._options.unknown is None and self._na_is_gap(cells, values):
            values.remove("NA")
        return cells.nominal(sorted(values))

    def _na_is_gap(self, cells: Cells, values: set[str]) -> bool:
        """Say whether NA among these categories means missing, and warn unless that is clear."""
        # Among codes such as EU and APAC, NA is probably one more code.
        among_answers = values <= {"NA", "YES", "NO", "TRUE", "FALSE"}
        among_codes = not among_answers and all(map(_LETTER_CODE.fullmatch, values))
        is_gap = self._stands_among_numbers("NA")
        if is_gap and not among_codes:
            return True
        if not (is_gap or among_codes or "None" in values):
            # A file that marks missing values in another way probably means NA as a word.
            filled_columns = (other for other in self._texts if any(other))
            is_gap = not any(other.among(GAPS).any() for other in filled_columns)
        reading, unknown = ("missing", ["?"]) if is_gap else ("a category", ["NA", "?"])
        self._options.warn(
            f"'NA' in column {cells.name!r} is read as {reading}; if that is wrong, list the "
            f"words that do mean missing, as in {option('unknown', unknown)}"
        )
        return is_gap

    def _stands_among_numbers(self, mark: str) -> bool:
        """Say whether a word occurs in some column of numbers, where it must mean missing."""
        if mark not in self._is_among_numbers:
            with_mark = (cells for cells in self._texts if cells.among([mark]).any())
            self._is_among_numbers[mark] = any(map(self._looks_numeric, with_mark))
        return self._is_among_numbers[mark]

    def _looks_numeric(self, cells: Cells) -> bool:
        return all(map(numerals.is_quantity, self._first_known(cells)))

    def _first_known(self, cells: Cells) -> Iterator[str]:
        """Yield the first 100 cells that do not mean missing."""
        return islice((text for text in cells if text not in self._not_numbers), 100)


def are_codes(cells: Column | Cells) -> bool:
    """Whether the column has codes that a float would change, such as 007 or a very long id."""
    if isinstance(cells, Column):
        return cells.exact is not None
    return any(map(_DIGIT_CODE.fullmatch, cells.values))


def _how_to_write(word: str) -> str:
    """Return the advice for a date or an amount that could not be read."""
    if any(dates.parse_column([word], order)[0] for order in dates.ORDERS):
        orders = " or ".join(option("dates", order) for order in dates.ORDERS)
        return f"write dates as 2024-01-31, or give {orders}"
    return "write bare numbers, or dates as 2024-01-31"
