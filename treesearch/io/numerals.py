"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Iterable

from treesearch.data import dates
from treesearch.data.spelling import plain_spaces

EITHER = "either"
_ENOUGH_VOTES = 50


def _grouped(thousands: str, decimal: str) -> re.Pattern[str]:
    """Return the pattern of a number with its digits in threes, or grouped as in India."""
    mark = rf"[{thousands} '’]"
    first_group = rf"[1-9]\d{{0,2}}({mark})"  # It captures the separator.
    middle_groups = r"(?:(?:\d{3}\1)*|(?:\d\d,)+)"  # As in 1,234,567, or in 12,34,567.
    last_group = r"\d{3}"
    return re.compile(rf"[+-]?{first_group}{middle_groups}{last_group}(?:[{decimal}]\d*)?")


_GROUPED = {".": _grouped(",", "."), ",": _grouped(".", ",")}


def number(text: str, decimal: str = ".") -> float | None:
    """The number that a cell spells with this decimal mark, if any."""
    text = plain_spaces(text).replace("\u2212", "-")
    if grouped := _GROUPED[decimal].fullmatch(text):
        text = text.replace(grouped[1], "")
    # Python would take 1_2 for twelve.
    if "_" in text or (decimal == "," and "." in text):
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None


def decimal_shown(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that a column's numbers show.

    Only texts with a point or a comma count. The result is None if at least half of those are not
    numbers, and `EITHER` if all the numbers read both ways, as 1,234 and 1.234 do.
    """
    votes: Counter[str | None] = Counter()
    for text in texts:
        if "." in text or "," in text:
            votes[_mark_of(text)] += 1
            if votes.total() - votes[EITHER] > _ENOUGH_VOTES:
                break
    if 2 * votes[None] >= votes.total():
        return None
    if not votes["."] and not votes[","]:
        return EITHER
    return "." if votes["."] >= votes[","] else ","


def _mark_of(text: str) -> str | None:
    """Return the decimal mark under which a text is a number, or `EITHER`, or None."""
    marks = [mark for mark in ".," if number(text, mark) is not None]
    if len(marks) == 2:
        return EITHER
    return marks[0] if marks else None


def is_quantity(text: str) -> bool:
    """Whether a cell is a date, or a number under either decimal mark."""
    return any(
        value is not None
        for value in (number(text), number(text, ","), dates.parse_year_first(text))
    )
