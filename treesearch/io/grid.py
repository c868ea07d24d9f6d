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

    ``at_once`` is a quicker way to read the rest. It gets the first rows of data and the names, and
    gives all the columns, or None if it cannot.
    """
    opening = _opening(rows)
    filled = [(line, cells) for line, cells in opening if any(cells)]
    if not filled:
        raise DataError(NO_ROWS)
    start, has_header = Opening(filled, options, schema).layout()
    top_line, top_cells = filled[start]
    fewest_cells, width = _widths([cells for _, cells in filled[start:]], has_header)
    headings = top_cells[:width] if has_header else default_names(width)
    names = [heading or f"Unnamed: {index}" for index, heading in enumerate(headings)]

    top_index = opening.index(filled[start])
    first_rows = opening[top_index + 1 :] if has_header else opening[top_index:]
    columns = at_once(first_rows, names) if first_rows else None
    if not columns:
        all_rows = chain(first_rows, rows)
        columns = packed(_fit_to_width(all_rows, top_line, fewest_cells, width, delimiter), names)
    if has_header and (repeats := _rows_like(headings, columns)).any():
        raise DataError(
            f"line {columns[0].lines[repeats][0]} repeats the header on line {top_line}; remove "
            f"it, or if both are data give {option('header', False)}"
        )
    columns = _without_blanks(columns, options, keep=options.every_row and bool(delimiter))
    # A column with neither a heading nor a cell comes of a trailing separator. One with `reread`
    # holds numbers, so its text need not be read to tell.
    pairs = zip(columns, headings, strict=True)
    kept = [column for column, heading in pairs if heading or column.reread or any(column)]
    return Table(kept, named=has_header, delimiter=delimiter)


def _opening(rows: Iterator[Row]) -> list[Row]:
    """The first rows, trimmed. Blank ones do not count towards their number."""
    opening = []
    n_filled = 0
    for line, cells in rows:
        if not cells:
            continue
        trimmed = [cell.strip() for cell in cells]
        opening.append((line, trimmed))
        n_filled += any(trimmed)
        if n_filled == _OPENING_ROWS:
            break
    return opening


def _rows_like(texts: Sequence[str], columns: list[Cells]) -> Bools:
    """Return a mask of the rows whose cells are just these texts."""
    # The last column rules out most rows at once, since it is usually the target and never empty.
    alike = columns[-1].among([texts[-1]])
    for text, column in zip(texts, columns, strict=True):
        if alike.any():
            alike_so_far = alike.copy()  # The mask must not change while it is used as an index.
            alike[alike_so_far] = column.take(alike_so_far).among([text])
    return alike


def _without_blanks(columns: list[Cells], options: Options, *, keep: bool) -> list[Cells]:
    """Drop the rows whose cells are all empty or, with ``keep``, only warn of them.

    They may be data, since that is how pandas writes a row in which everything is missing.
    """
    blank = _rows_like([""] * len(columns), columns)
    if blank.all() and not keep:
        raise DataError(NO_ROWS)
    if blank.any() and keep:
        options.warn(
            f"line {columns[0].lines[blank][0]} has only empty cells, and is kept as a row with "
            "nothing known; remove such lines if they are not data"
        )
    return columns if keep or not blank.any() else [column.take(~blank) for column in columns]


def _widths(rows: Sequence[Sequence[str]], header: bool) -> tuple[int, int]:
    """The fewest cells that a row may have, and the table's width."""
    top = rows[0]
    extents = [extent(cells) for cells in rows]
    if header:
        # Empty headings at the end count only as far as the rows below are usually filled.
        usual_extent = median_low(extents[1:]) if len(rows) > 1 else 0
        width = min(len(top), max(extents[0], usual_extent))
        return width, width
    return min(len(top), max(extents)), len(top)


def _fit_to_width(
    rows: Iterable[Row], top_line: int, fewest_cells: int, width: int, delimiter: str | None
) -> Iterator[Row]:
    """Yield the rows at the table's width. Refuse one that is too short, or filled beyond it."""
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif len(cells) >= fewest_cells and not any(map(str.strip, cells[width:])):
            yield line, (cells + [""] * width)[:width]
        elif any(map(str.strip, cells)):
            count = len(cells) if len(cells) < fewest_cells else extent(cells)
            other_fix = f", or give the right {option('delimiter')}" if delimiter else ""
            raise DataError(
                f"line {line}, which begins {shown(cells[0])}, has {count} "
                f"{'cell' if count == 1 else 'cells'}, but line {top_line} has {fewest_cells}; "
                f"correct the row{other_fix}"
            )
