"""Columns whose kind the file declares, as ARFF, KEEL and C4.5 do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data import dates
from treesearch.data.columns import Column
from treesearch.data.labels import positions_in
from treesearch.io import unknowns
from treesearch.io.cells import Cells, Row, packed
from treesearch.io.numerals import number, plain_numbers
from treesearch.io.options import Options, option, shown

_GAPS = frozenset({"", "?", "<null>"})
_EXPECTED = {
    "numeric": "a number",
    "date": "a date in the declared form, with any zone as UTC or an offset",
    "nominal": "one of its declared values",
}


@frozen
class Attribute:
    """A declared column. A "string" is nominal with whatever values occur."""

    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    values: tuple[str, ...] = ()
    date: Callable[[str], float | None] = dates.parsed
    ordered: bool = False


def _of_width(rows: Iterable[Row], width: int) -> Iterator[Row]:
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


def declared_columns(
    attributes: Sequence[Attribute],
    rows: Iterable[Row],
    unquote: Callable[[str], str],
    options: Options,
) -> tuple[list[Column], Array]:
    """The rows, whose cells are still quoted, as the attributes say; and their line numbers."""
    texts = packed(_of_width(rows, len(attributes)), [own.name for own in attributes])
    pairs = zip(attributes, texts, strict=True)
    columns = [_column(attribute, cells, unquote, options) for attribute, cells in pairs]
    return [unknowns.without_listed(column, options) for column in columns], texts[0].lines


def _column(
    attribute: Attribute, cells: Cells, unquote: Callable[[str], str], options: Options
) -> Column:
    gaps, decimal = unknowns.among_numbers(options), options.decimal or "."
    kind, values = attribute.kind, attribute.values
    if kind == "numeric" and (numbers := plain_numbers(cells, decimal, gaps)) is not None:
        return Column(cells.name, numbers)
    plain = {text: unquote(text) for text in cells.values if text not in _GAPS}
    if kind == "string":
        values = tuple(sorted(set(plain.values())))
    found: list[float | None]
    if kind == "numeric":
        # These formats have no thousands separators, so '1,234' must not pass for 1234.
        found = [
            None if decimal == "." and "," in t else number(t, decimal) for t in plain.values()
        ]
    elif kind == "date":
        found = [attribute.date(text) for text in plain.values()]
    else:
        found = [None if at < 0 else at for at in positions_in(values, [*plain.values()]).tolist()]
    table = dict(zip(plain, found, strict=True))
    for text, value in table.items():
        if value is None and plain[text].strip() not in gaps:
            raise DataError(
                f"column {cells.name!r} has {shown(text)} on line {cells.line_of(text)}, which is "
                f"not {_EXPECTED[kind]}; correct it, or if it means unknown list it in "
                f"{option('unknown')}"
            )
    numbers = cells.mapped([table.get(text) for text in cells.values])
    if kind in ("numeric", "date"):
        return Column(cells.name, numbers, date=kind == "date")
    return Column(cells.name, numbers, values, ordered=attribute.ordered)
