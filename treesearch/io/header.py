"""Finding where a table begins, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice, zip_longest
from statistics import median_high
from typing import NamedTuple

from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.data.labels import text_of
from treesearch.data.schema import Schema
from treesearch.io.cells import Row
from treesearch.io.numerals import is_quantity
from treesearch.io.options import Options, option

_NUMBERS_SAMPLED = 20


class Signs(NamedTuple):
    """The signs that a row holds names or data: counts of its cells, by what stands below them."""

    over_numbers: int = 0  # Words above numbers.
    new: int = 0  # Words that never recur in a column whose others do.
    repeated: int = 0  # Words that recur below.
    numbers: int = 0

    @property
    def like_names(self) -> int:
        return self.over_numbers + self.new

    @property
    def like_data(self) -> int:
        return self.numbers + self.repeated


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1]), 0)


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether the numbers among the cells are like the labels 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [cell for cell in cells if is_quantity(cell)]
    if len(numbers) < 3 or not (numbers[0] == "0" or len(numbers[0]) == 4):
        return False
    first = int(numbers[0]) if numbers[0].isdecimal() else 0
    return numbers == [str(first + step) for step in range(len(numbers))]


@frozen
class Opening:
    """A table's first rows, trimmed, and the model that they are meant for, if any."""

    rows: Sequence[Row]
    options: Options
    schema: Schema | None

    def layout(self) -> tuple[int, bool]:
        """The position of the table's first row, and whether it is a header."""
        start, header = self._first_row()
        second_row = self._signs(start + 1) if header and start + 2 < len(self.rows) else Signs()
        if self.schema is None and second_row.over_numbers > 1 and not second_row.like_data:
            raise DataError(
                f"line {self.rows[start + 1][0]} has words above columns of numbers, like units "
                f"or a second header; keep one row of names, or list the words in "
                f"{option('unknown')}"
            )
        return start, header

    def _first_row(self) -> tuple[int, bool]:
        """The same as `layout`, before the check for a second header."""
        start = self._after_titles()
        if start and self.options.header is not False and self._is_clear_header(start):
            return start, True
        # Without a clear header, the rows above may be broken data. Only lone words are skipped.
        n_titles = next((i for i in range(start) if not self._is_lone_word(i)), start)
        header = self._is_header(n_titles) if self.options.header is None else self.options.header
        if n_titles:
            self.options.warn(
                f"the text above line {self.rows[n_titles][0]} is skipped as a title; remove it, "
                f"or if it is part of the table, give the right {option('delimiter')}"
            )
        return n_titles, bool(header)

    def _after_titles(self) -> int:
        """Return the position of the first row that is about as full as the table's later rows."""
        later_rows = [cells for _, cells in self.rows[len(self.rows) * 2 // 3 :]]
        usual_length = median_high(map(len, later_rows))
        usual_extent = median_high(map(extent, later_rows))
        usual_filled = median_high(sum(map(bool, cells)) for cells in later_rows)
        for index, (_, cells) in enumerate(self.rows):
            is_wide = usual_extent <= extent(cells) <= usual_length
            if is_wide and sum(map(bool, cells)) > usual_filled / 2:
                return index + 1 if self._is_set_apart(index) else index
        return 0

    def _is_set_apart(self, index: int) -> bool:
        """Say whether a row as wide as the table is a title, above a blank line and a header."""
        if index + 2 >= len(self.rows):
            return False
        line, _ = self.rows[index]
        next_filled_line, _ = self.rows[index + 1]
        if next_filled_line == line + 1:
            return False
        return bool(self._signs(index + 1).over_numbers) and self._is_clear_header(index + 1)

    def _is_lone_word(self, index: int) -> bool:
        """Say whether a row is just one cell of text that the model, if any, does not know."""
        _, cells = self.rows[index]
        # In rows to predict, one filled cell among empty ones may well be a case.
        alone = len(cells) == 1 or (extent(cells) == 1 and self.schema is None)
        return alone and not is_quantity(cells[0]) and self._model_says(index) is None

    def _is_clear_header(self, index: int) -> bool:
        if (known := self._model_says(index)) is not None:
            return known
        signs = self._signs(index)
        return bool(signs.like_names) and not signs.like_data

    def _is_header(self, index: int) -> bool:
        """Say whether a row names the columns. Warn or raise if that is in doubt."""
        if (known := self._model_says(index)) is not None:
            return known
        line, cells = self.rows[index]
        signs = self._signs(index)
        doubt = f"line {line} could be column names or data"
        has_no_signs = not signs.like_names and not signs.like_data
        if has_no_signs and len(cells) > 1 and index + 1 < len(self.rows):
            self.options.warn(f"{doubt}; it is read as names, unless {option('header', False)}")
        mostly_names = signs.like_names > signs.like_data
        if not signs.like_data or (signs.over_numbers and mostly_names):
            return True

        has_numbered_names = _counts_up(cells) and not signs.repeated
        if signs.over_numbers or (has_numbered_names and signs.like_names) or mostly_names:
            raise DataError(f"{doubt}; give {option('header', True)} or {option('header', False)}")
        is_plainly_data = signs.repeated and signs.numbers
        if has_numbered_names or (signs.like_names and not is_plainly_data):
            self.options.warn(f"{doubt}; it is read as data, unless {option('header', True)}")
        return False

    def _model_says(self, index: int) -> bool | None:
        """Return True for a row of the model's names, False for one of its values, else None."""
        if self.schema is None:
            return None
        cells = set(self.rows[index][1])
        values = {value for feature in self.schema.features for value in feature.values or ()}
        values.update(map(text_of, self.schema.classes or ()))
        names = {name.casefold() for name in (*self.schema.names, self.schema.target)}
        folded_cells = set(map(str.casefold, cells))
        if self.schema.named and folded_cells.issuperset(map(str.casefold, self.schema.names)):
            return True
        words = {cell for cell in cells if not is_quantity(cell)}
        if any(word.casefold() in names for word in words - values):
            return True
        return False if words & values else None

    def _signs(self, index: int) -> Signs:
        """Return the signs of one row, against all the rows below it."""
        _, top = self.rows[index]
        body = [cells for _, cells in self.rows[index + 1 :]]
        # Joined files repeat their header, so above numbers a copy of the row is no sign of data.
        signs = self._count_signs(top, [cells for cells in body if cells != top])
        return signs if signs.over_numbers else self._count_signs(top, body)

    def _count_signs(self, top: list[str], body: list[list[str]]) -> Signs:
        gaps = self.options.number_gaps
        signs: Counter[str] = Counter()
        columns = zip_longest(top, *body, fillvalue="")
        for cell, *column in islice(columns, len(top)):
            below = list(filterfalse(gaps.__contains__, column))
            sample = below[:_NUMBERS_SAMPLED]
            if cell in gaps or is_quantity(cell):
                # A header may have an empty cell or one such as NA, but hardly a question mark.
                if cell == "?" or cell not in gaps:
                    signs["numbers"] += 1
            elif cell in below:
                signs["repeated"] += 1
            elif sum(map(is_quantity, sample)) > len(sample) / 2:
                signs["over_numbers"] += 1
            elif len(set(below)) < 0.8 * len(below):
                signs["new"] += 1
        return Signs(**signs)
