"""Columns whose kind the file declares, as ARFF, KEEL and C4.5 do."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import DataError
from treesearch.data import dates
from treesearch.data.columns import Column
from treesearch.data.labels import positions_in
from treesearch.io import numerals, unknowns
from treesearch.io.options import Options, option, shown
from treesearch.io.table import Cells, Row

_GAPS = frozenset({"", "?", "<null>"})


@frozen
class Attribute:
    """A declared column. A "string" is nominal with whatever values occur."""

    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    values: tuple[str, ...] = ()
    date: Callable[[str], float | None] = dates.parsed


def of_width(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """The rows, less trailing separators. Any of another width is refused."""
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif len(cells) > width and not any(map(str.strip, cells[width:])):
            yield line, cells[:width]
        else:
            raise DataError(
                f"line {line} has {len(cells)} {'value' if len(cells) == 1 else 'values'}, but "
                f"{width} columns are declared; correct the row"
            )


def declared_column(
    attribute: Attribute, cells: Cells, unquote: Callable[[str], str], options: Options
) -> Column:
    """The cells, which are still quoted as in the file, as the attribute says."""
    if attribute.kind == "numeric":
        column = _numeric(cells, unquote, options)
    elif attribute.kind == "nominal":
        column = _nominal(attribute.values, cells, unquote, options)
    elif attribute.kind == "date":
        gaps = _GAPS | unknowns.tokens(options, unknowns.AMONG_NUMBERS)
        column = _converted(cells, lambda text: attribute.date(unquote(text)), gaps, "a date")
        column = evolve(column, date=True)
    else:
        coded = unknowns.without(cells.coded(), _GAPS)
        texts = [unquote(text) for text in coded.values or ()]
        place = {text: index for index, text in enumerate(sorted(set(texts)))}
        column = Column(cells.name, coded.recoded(np.array([place[t] for t in texts])), (*place,))
    return unknowns.without(column, options.unknown) if options.unknown else column


def _numeric(cells: Cells, unquote: Callable[[str], str], options: Options) -> Column:
    gaps, decimal = _GAPS | unknowns.tokens(options, unknowns.AMONG_NUMBERS), options.decimal or "."
    if (numbers := numerals.plain_numbers(cells, decimal, gaps)) is not None:
        return Column(cells.name, numbers)

    def number(cell: str) -> float | None:
        text = unquote(cell).strip()
        # These formats have no thousands separators, so '1,234' must not pass for 1234.
        if decimal == "." and "," in text:
            return None
        return math.nan if text in gaps else numerals.number(text, decimal)

    return _converted(cells, number, gaps, "a number")


def _nominal(
    values: tuple[str, ...], cells: Cells, unquote: Callable[[str], str], options: Options
) -> Column:
    texts = list(set(cells))
    plain = [unquote(text) for text in texts]
    gaps = unknowns.tokens(options, unknowns.ANYWHERE | {"NA"})
    codes = {
        text: code if code >= 0 else math.nan if value in gaps else None
        for text, value, code in zip(
            texts, plain, positions_in(values, plain).tolist(), strict=True
        )
    }
    column = _converted(cells, codes.get, _GAPS, "one of its declared values")
    return Column(cells.name, column.numbers, values)


def _converted(
    cells: Cells, convert: Callable[[str], float | None], gaps: frozenset[str], expected: str
) -> Column:
    coded = cells.coded()
    texts = coded.values or ()
    table = [math.nan if text in gaps else convert(text) for text in texts]
    if None in table:
        text = texts[table.index(None)]
        raise DataError(
            f"column {cells.name!r} has {shown(text)} on line {cells.line_of(text)}, which is not "
            f"{expected}; correct it, or if it means unknown list it in {option('unknown')}"
        )
    return Column(cells.name, coded.recoded(np.array(table)))
