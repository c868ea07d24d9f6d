"""Rows of text, from a delimited file or a sheet, as a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from statistics import median_low

from treesearch.core.errors import DataError
from treesearch.core.values import Bools
from treesearch.data.encoding import default_names
from treesearch.data.schema import Schema
from treesearch.io.cells import NO_ROWS, Cells, Row, packed
from treesearch.io.header import Opening, extent
from treesearch.io.options import Options, option, shown
from treesearch.io.table import Table

_OPENING_ROWS = 500


def grid_table(
    rows: Iterator[Row],
    options: Options,
    schema: Schema | None,
    delimiter: str | None = None,
    at_once: Callable[[list[Row], list[str]], list[Cells] | None] = lambda *_: None,
) -> Table:
    """Skip blank rows and titles, take the header if there is one, and refuse ragged rows.

    ``at_once`` may give the columns from the first rows onwards, sooner than ``rows``.
    """
    opening = _opening(rows)
    if not (filled := [row for row in opening if any(row[1])]):
        raise DataError(NO_ROWS)
    start, header = Opening(filled, options, schema).layout()
    top = filled[start]
    least, width = _widths([cells for _, cells in filled[start:]], header)
    labels = top[1][:width] if header else default_names(width)
    names = [label or f"Unnamed: {index}" for index, label in enumerate(labels)]
    body = opening[opening.index(top) + header :]
    columns = at_once(body, names) if body else None
    columns = columns or packed(_evened(chain(body, rows), top[0], least, width, delimiter), names)
    if header and (repeats := _rows_like(labels, columns)).any():
        raise DataError(
            f"line {columns[0].lines[repeats][0]} repeats the header on line {top[0]}; remove it, "
            f"or if both are data give {option('header', False)}"
        )
    columns = _without_blanks(columns, options, keep=options.every_row and bool(delimiter))
    kept = [c for c, label in zip(columns, labels, strict=True) if label or c.reread or any(c)]
    return Table(kept, named=header, delimiter=delimiter)


def _opening(rows: Iterator[Row]) -> list[Row]:
    """The first rows, trimmed. Blank ones do not count towards their number."""
    opening, filled = [], 0
    for line, cells in rows:
        if cells:
            opening.append((line, [cell.strip() for cell in cells]))
            if (filled := filled + any(opening[-1][1])) == _OPENING_ROWS:
                break
    return opening


def _rows_like(texts: Sequence[str], columns: list[Cells]) -> Bools:
    alike = columns[-1].among([texts[-1]])  # Most often the target, which has no gaps.
    for text, column in zip(texts, columns, strict=True):
        if alike.any():
            alike[alike.copy()] = column.take(alike).among([text])
    return alike


def _without_blanks(columns: list[Cells], options: Options, *, keep: bool) -> list[Cells]:
    """``keep`` spares rows of bare separators, as pandas writes a row with nothing known."""
    blank = _rows_like([""] * len(columns), columns)
    if blank.all() and not keep:
        raise DataError(NO_ROWS)
    if blank.any() and keep:
        options.warn(
            f"line {columns[0].lines[blank][0]} has only empty cells, and is kept as a row with "
            "nothing known; remove such lines if they are not cases"
        )
    return columns if keep or not blank.any() else [column.take(~blank) for column in columns]


def _widths(rows: Sequence[Sequence[str]], header: bool) -> tuple[int, int]:
    """The fewest cells that a row may have, and the table's width."""
    top, extents = rows[0], [extent(cells) for cells in rows]
    if header:
        width = min(len(top), max(extents[0], median_low(extents[1:] or [0])))
        return width, width
    return min(len(top), max(extents)), len(top)


def _evened(
    rows: Iterable[Row], top: int, least: int, width: int, delimiter: str | None
) -> Iterator[Row]:
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif len(cells) >= least and not any(map(str.strip, cells[width:])):
            yield line, (cells + [""] * width)[:width]
        elif any(map(str.strip, cells)):
            count = len(cells) if len(cells) < least else extent(cells)
            other = f", or give the right {option('delimiter')}" if delimiter else ""
            raise DataError(
                f"line {line}, which begins {shown(cells[0])}, has {count} "
                f"{'cell' if count == 1 else 'cells'}, but line {top} has {least}; correct the "
                f"row{other}"
            )
