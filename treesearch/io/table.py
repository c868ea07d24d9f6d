"""What every format's reader returns: columns, some of them still text."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from numbers import Integral
from typing import TypeAlias

import numpy as np
from attrs import frozen

from treesearch.core.errors import DataError, MethodError, suggestion
from treesearch.core.values import Floats
from treesearch.data.columns import Column
from treesearch.io.options import option
from treesearch.io.source import check_cells

Row: TypeAlias = tuple[int, list[str]]
"""A line number and the cells that begin on it."""

ColumnKey: TypeAlias = str | int

_BLOCK_CELLS = 20_000


@frozen(eq=False)
class Cells:
    """A column of text whose kind is still open.

    The cells are joined by NUL in blocks, since a string for each would take several times the
    file's size.
    """

    name: str
    blocks: Sequence[str]
    lines: Sequence[int]

    def __iter__(self) -> Iterator[str]:
        return map(str.strip, chain.from_iterable(block.split("\0") for block in self.blocks))

    def contains(self, part: str) -> bool:
        return any(part in block for block in self.blocks)

    def is_blank(self) -> bool:
        return not any(self)

    def coded(self) -> Column:
        """Each different text as a value, in order of appearance."""
        index: dict[str, int] = {}
        codes = [index.setdefault(text, len(index)) for text in self]
        return Column(self.name, np.array(codes, dtype=np.float64), tuple(index))

    def line_of(self, text: str) -> int:
        return next(line for line, cell in zip(self.lines, self, strict=True) if cell == text)


def packed(rows: Iterable[Row], names: Sequence[str]) -> list[Cells]:
    """Rows that have one cell for each name, as columns."""
    rows, lines = iter(rows), array("q")
    columns: list[list[str]] = [[] for _ in names]
    while chunk := list(islice(rows, max(32, _BLOCK_CELLS // len(names)))):
        numbers, cells = zip(*chunk, strict=True)
        lines.extend(numbers)
        check_cells(len(lines), len(names))
        for blocks, block in zip(columns, zip(*cells, strict=True), strict=True):
            blocks.append("\0".join(block))
    if not lines:
        raise DataError("the table has no rows; give at least one")
    return [Cells(name, blocks, lines) for name, blocks in zip(names, columns, strict=True)]


@frozen(eq=False)
class Table:
    """A file's columns, and what the file itself says about them.

    Attributes:
        named: Whether the columns' names come from the file.
        declared: Whether the file states each column's kind, so that numbers are not classes.
        outputs: The columns that the file names as targets.
        unused: The columns that the file says are not features.
        weights: Row weights that the file gives outside its columns.
        delimiter: What divides the cells, which hints at the decimal mark.
    """

    columns: Sequence[Column | Cells]
    named: bool = True
    declared: bool = False
    outputs: tuple[int, ...] = ()
    unused: frozenset[int] = frozenset()
    weights: Floats | None = None
    delimiter: str | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def rows(self) -> int:
        first = self.columns[0]
        return len(first.lines if isinstance(first, Cells) else first.numbers)

    @property
    def width(self) -> int:
        """The number of columns, less the nameless blank ones that trailing separators leave."""
        for count in range(len(self.columns), 1, -1):
            last = self.columns[count - 1]
            if self.named or not isinstance(last, Cells) or not last.is_blank():
                return count
        return 1

    def find(self, key: object, role: str) -> int:
        """The position of the column that the option ``role`` names or numbers."""
        if isinstance(key, bool) or not isinstance(key, str | Integral):
            raise MethodError(f"{role} takes a column's name or number; got {key!r}")
        names, width = self.names, self.width
        if isinstance(key, str) and key in names:
            if names.count(key) > 1:
                raise DataError(f"the column {key!r} appears more than once; give its number")
            return names.index(key)
        if (number := as_position(key)) is None:
            advice = suggestion(key, names)
            if "," in str(key):
                advice = f"give one column to each {option(role)}"
            elif not self.named:
                advice = (
                    f"the file seems to have no header; if it has, give {option('header', True)}"
                )
            raise DataError(f"there is no column {key!r} for {option(role)}; {advice}")
        if not -width <= number < width:
            raise DataError(
                f"there is no column {number} for {option(role)}; they run from 0 to {width - 1}"
            )
        return number % width


def as_position(key: object) -> int | None:
    """A whole number, which the command line passes as a string."""
    text = str(key)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 20 else None
