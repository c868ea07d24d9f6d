"""Keeping users' text as text on its way out."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text with control characters spelled out, so that they steer no terminal or parser."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def csv_text(header: Sequence[object] | None, rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    lines: list[str] = []
    # Only the characters that end the writer's lines are quoted, so it is given both kinds,
    # and the other marks at which a spreadsheet may split cells.
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator=";\t\r\n")
    if header is not None:
        writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return "".join(line[:-4] + "\n" for line in lines)


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or len(cell) < 2 or _NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}" if cell[0] in "\t\r" or cell.lstrip().startswith(tuple("=+-@")) else cell
