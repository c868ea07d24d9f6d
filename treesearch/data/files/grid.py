"""Rows of text, from a delimited file or a sheet, as a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import median_low

from treesearch.core.errors import DataError
from treesearch.data.encoding import default_names
from treesearch.data.files.header import Opening, extent
from treesearch.data.files.options import Options, option, shown
from treesearch.data.files.table import Row, Table, packed
from treesearch.data.schema import Schema

_OPENING_ROWS = 500


def grid_table(
    rows: Iterable[Row], options: Options, schema: Schema | None, delimiter: str | None = None
) -> Table:
    """Skip blank rows and titles, take the header if there is one, and refuse ragged rows."""
    rows = (row for row in rows if any(map(str.strip, row[1])))
    first = [
        (line, [cell.strip() for cell in cells]) for line, cells in islice(rows, _OPENING_ROWS)
    ]
    if not first:
        raise DataError("the table has no rows; give at least one")
    start, header = Opening(first, options, schema).layout()
    top, body = first[start], first[start + bool(header) :]
    least, width = _widths([cells for _, cells in first[start:]], header)
    labels = top[1][:width] if header else default_names(width)
    names = [label or f"Unnamed: {index}" for index, label in enumerate(labels)]
    data = _refusing_repeats(chain(body, rows), top) if header else chain(body, rows)
    columns = packed(_evened(data, top[0], least, width), names)
    kept = [c for c, label in zip(columns, labels, strict=True) if label or not c.is_blank()]
    return Table(kept, named=bool(header), delimiter=delimiter)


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


def _evened(rows: Iterable[Row], top: int, least: int, width: int) -> Iterator[Row]:
    for row in rows:
        line, cells = row
        if len(cells) == width:
            yield row
        elif len(cells) >= least and not any(map(str.strip, cells[width:])):
            yield line, (cells + [""] * width)[:width]
        else:
            count = len(cells) if len(cells) < least else extent(cells)
            raise DataError(
                f"line {line}, which begins {shown(cells[0])}, has {count} "
                f"{'cell' if count == 1 else 'cells'}, but line {top} has {least}; correct the "
                f"row, or give the right {option('delimiter')}"
            )
