"""Rows of text, from a delimited file or a sheet, as a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import median_low

from treesearch.core.errors import DataError
from treesearch.data.encoding import default_names
from treesearch.data.schema import Schema
from treesearch.io.header import Opening, extent
from treesearch.io.options import Options, option, shown
from treesearch.io.table import Row, Table, packed

_OPENING_ROWS = 500


def grid_table(
    rows: Iterable[Row], options: Options, schema: Schema | None, delimiter: str | None = None
) -> Table:
    """Skip blank rows and titles, take the header if there is one, and refuse ragged rows."""
    rows = iter(rows)
    opening = _opening(rows)
    filled = [row for row in opening if any(row[1])]
    if not filled:
        raise DataError("the table has no rows; give at least one")
    start, header = Opening(filled, options, schema).layout()
    top = filled[start]
    least, width = _widths([cells for _, cells in filled[start:]], header)
    labels = top[1][:width] if header else default_names(width)
    names = [label or f"Unnamed: {index}" for index, label in enumerate(labels)]
    rows = chain(opening[opening.index(top) + header :], rows)
    rows = _without_blanks(rows, width, options, keep=options.every_row and bool(delimiter))
    rows = _refusing_repeats(rows, top) if header else rows
    columns = packed(_evened(rows, top[0], least, width, delimiter), names)
    kept = [c for c, label in zip(columns, labels, strict=True) if label or not c.is_blank()]
    return Table(kept, named=header, delimiter=delimiter)


def _opening(rows: Iterator[Row]) -> list[Row]:
    """The first rows, trimmed. Blank ones do not count towards their number."""
    opening, filled = [], 0
    for line, cells in rows:
        if cells:
            opening.append((line, [cell.strip() for cell in cells]))
            filled += any(opening[-1][1])
        if filled == _OPENING_ROWS:
            break
    return opening


def _without_blanks(
    rows: Iterable[Row], width: int, options: Options, *, keep: bool
) -> Iterator[Row]:
    """``keep`` spares rows of bare separators, as pandas writes a row with nothing known."""
    warned = False
    for row in rows:
        if any(map(str.strip, row[1])):
            yield row
        elif keep and len(row[1]) >= width:
            if not warned:
                options.warn(
                    f"line {row[0]} has only empty cells, and is kept as a row with nothing "
                    "known; remove such lines if they are not cases"
                )
            warned = True
            yield row


def _widths(rows: Sequence[Sequence[str]], header: bool) -> tuple[int, int]:
    """The fewest cells that a row may have, and the table's width."""
    top, extents = rows[0], [extent(cells) for cells in rows]
    if header:
        width = min(len(top), max(extents[0], median_low(extents[1:] or [0])))
        return width, width
    return min(len(top), max(extents)), len(top)


def _refusing_repeats(rows: Iterable[Row], header: Row) -> Iterator[Row]:
    for row in rows:
        if row[1] == header[1]:
            raise DataError(
                f"line {row[0]} repeats the header on line {header[0]}; remove it, or if both "
                f"are data give {option('header', False)}"
            )
        yield row


def _evened(
    rows: Iterable[Row], top: int, least: int, width: int, delimiter: str | None
) -> Iterator[Row]:
    for row in rows:
        line, cells = row
        if len(cells) == width:
            yield row
        elif len(cells) >= least and not any(map(str.strip, cells[width:])):
            yield line, (cells + [""] * width)[:width]
        else:
            count = len(cells) if len(cells) < least else extent(cells)
            other = f", or give the right {option('delimiter')}" if delimiter else ""
            raise DataError(
                f"line {line}, which begins {shown(cells[0])}, has {count} "
                f"{'cell' if count == 1 else 'cells'}, but line {top} has {least}; correct the "
                f"row{other}"
            )
