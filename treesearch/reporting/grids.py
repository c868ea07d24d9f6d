"""Tables of text, and the ways in which their cells write numbers."""

import math
from collections.abc import Callable
from typing import NamedTuple

MARK = "▲"
"""Starts a cell that the reader should not miss."""
BLANK = "–"


class Grid(NamedTuple):
    """A table of text. The first cell of a row names it."""

    title: str
    header: list[str]
    rows: list[list[str]]


def percent(share: float) -> str:
    """A share as a percentage with one decimal, or with two significant digits if under 0.1%."""
    if math.isnan(share):
        return BLANK
    places = 1
    if 0 < share < 0.001:
        places = 1 - math.floor(math.log10(100 * share))
    return f"{share:.{places}%}"


def amount(value: float) -> str:
    """A count or a sum as text. One that is large or whole has no decimals."""
    if abs(value) >= 1000 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"


def decimals(places: int) -> Callable[[float], str]:
    """A function that writes a number to so many places."""
    return lambda value: BLANK if math.isnan(value) else f"{value:.{places}f}"


def aligned(rows: list[list[str]]) -> list[str]:
    """Rows of cells as lines, with the first column flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        padded = map(str.rjust, cells, widths[1:])
        lines.append("  ".join([name.ljust(widths[0]), *padded]))
    return lines


def grid_lines(grid: Grid) -> list[str]:
    """A table for a terminal, under its title."""
    return [grid.title, *aligned([grid.header, *grid.rows])]
