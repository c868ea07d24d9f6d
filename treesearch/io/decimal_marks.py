"""Whether a comma or a point marks the decimals."""

from collections.abc import Sequence
from functools import cached_property

from treesearch.core.errors import DataError
from treesearch.io.cells import Cells
from treesearch.io.numerals import EITHER, decimal_shown
from treesearch.io.options import Options, option, shown


class DecimalMarks:
    """A column's own numbers decide, then the other columns', then the file's delimiter."""

    def __init__(self, columns: Sequence[Cells], delimiter: str | None, options: Options) -> None:
        self._columns, self._delimiter, self._options = columns, delimiter, options

    def of(self, cells: Cells) -> str:
        if self._options.decimal or not self._in_question:
            return self._options.decimal or "."
        own = self._shown.get(cells)
        return self._settled(cells) if own == EITHER else own or "."

    @cached_property
    def _in_question(self) -> bool:
        return self._delimiter == ";" or any(cells.contains(b",") for cells in self._columns)

    @cached_property
    def _shown(self) -> dict[Cells, str | None]:
        marked = (own for own in self._columns if own.contains(b".") or own.contains(b","))
        return {cells: decimal_shown(cells) for cells in marked}

    def _settled(self, cells: Cells) -> str:
        """The mark of a column whose numbers all read both ways."""
        others = {mark for mark in self._shown.values() if mark in (".", ",")}
        if others == {"."} or (others == {","} and self._delimiter != ","):
            return others.pop() or "."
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
