"""Columns whose kind the file declares, as ARFF, KEEL and C4.5 do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data import dates
from treesearch.data.columns import Column
from treesearch.data.labels import positions_in
from treesearch.io.cells import Cells, Row, packed
from treesearch.io.numerals import number
from treesearch.io.options import Options, option, shown

_GAPS = frozenset({"", "?", "<null>"})
_EXPECTED = {
    "numeric": "a number",
    "date": "a date in the declared form, with any zone as UTC or an offset",
    "nominal": "one of its declared values",
}


@frozen
class Attribute:
    """A declared column. A "string" is nominal with whatever values occur.

    ``date`` turns a cell of a "date" column into seconds since 1970, or None if it is no date.
    """

    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    values: tuple[str, ...] = ()
    date: Callable[[str], float | None] = dates.parse_year_first
    ordered: bool = False


def _of_width(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """The rows, less trailing separators. Any of another width is refused."""
    for line, cells in rows:
        if len(cells) < width or "".join(cells[width:]).strip():
            cause = f"line {line} has {len(cells)} {'value' if len(cells) == 1 else 'values'}"
            raise DataError(f"{cause}, but {width} columns are declared; correct the row")
        yield line, cells[:width]


def declared_columns(
    attributes: Sequence[Attribute],
    rows: Iterable[Row],
    unquote: Callable[[str], str],
    options: Options,
) -> tuple[list[Column], Array]:
    """Return a column for each attribute, and each row's line number.

    The cells of ``rows`` are still quoted, and ``unquote`` gives the text of one.
    """
    texts = packed(_of_width(rows, len(attributes)), [attribute.name for attribute in attributes])
    columns = (_column(*pair, unquote, options) for pair in zip(attributes, texts, strict=True))
    return [options.without_unknown(column) for column in columns], texts[0].lines


def _column(
    attribute: Attribute, cells: Cells, unquote: Callable[[str], str], options: Options
) -> Column:
    """Return one column as its attribute declares, or raise at a cell that does not fit."""
    kind = attribute.kind
    gaps = options.number_gaps
    decimal = options.decimal or "."
    if kind == "numeric" and (numbers := cells.numbers(gaps, decimal)) is not None:
        return Column(cells.name, numbers)
    unquoted = {text: unquote(text) for text in cells.values if text not in _GAPS}
    texts = list(unquoted.values())
    values = tuple(sorted(set(texts))) if kind == "string" else attribute.values
    parsed: list[float | None]
    if kind == "numeric":
        # These formats have no thousands separators, so '1,234' must not pass for 1234.
        parsed = [
            None if "," in text.replace(decimal, "") else number(text, decimal) for text in texts
        ]
    elif kind == "date":
        parsed = [attribute.date(text) for text in texts]
    else:
        parsed = [None if code < 0 else code for code in positions_in(values, texts).tolist()]
    number_of = dict(zip(unquoted, parsed, strict=True))
    for text, value in number_of.items():
        if value is None and unquoted[text].strip() not in gaps:
            raise DataError(
                f"column {cells.name!r} has {shown(text)} on line {cells.line_of(text)}, which is "
                f"not {_EXPECTED[kind]}; correct it, or if it means missing list it in "
                f"{option('unknown')}"
            )
    numbers = cells.mapped([number_of.get(text) for text in cells.values])
    if kind in ("numeric", "date"):
        return Column(cells.name, numbers, date=kind == "date")
    return Column(cells.name, numbers, values, ordered=attribute.ordered)
