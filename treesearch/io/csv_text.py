"""Writing CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SEPARATORS = ";\t\r\n"
"""Besides the comma, the characters at which a spreadsheet may split a cell that is not quoted."""


def csv_text(header: Sequence[object] | None, rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    lines: list[str] = []
    # The writer quotes a cell that has any character of its line terminator. So it is given all
    # the separators as one, which is then replaced by a newline.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator=_SEPARATORS)
    if header is not None:
        writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return "".join(line.removesuffix(_SEPARATORS) + "\n" for line in lines)


def _inert(cell: object) -> object:
    """The cell, after an apostrophe if a spreadsheet might run it as a formula."""
    if not isinstance(cell, str) or len(cell) < 2 or _NUMBER.fullmatch(cell):
        return cell
    may_be_formula = cell[0] in "\t\r" or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if may_be_formula else cell
