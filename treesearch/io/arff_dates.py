"""ARFF's dates, in the patterns of Java's SimpleDateFormat, whose rules are not strptime's."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from treesearch.core.errors import DataError
from treesearch.data import dates
from treesearch.io.options import shown

# A part of a pattern is quoted text, a run of one letter such as yyyy, or any other character.
_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|.")
_NUMBER_LETTERS = frozenset("yMdDHkKhmsS")
# Names of other zones are left out, since CST and IST each stand for several.
_ZONE = r"(?:UTC|GMT|Z|(?:GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?))"


def date_reader(pattern: str) -> Callable[[str], float | None]:
    """A reader of dates in this pattern or, if it is empty, in ISO 8601."""
    expression = _PART.sub(_expression, pattern)

    def read(text: str) -> float | None:
        with suppress(ValueError, OverflowError, re.error):
            if found := re.fullmatch(expression, text, re.IGNORECASE):
                return _seconds(found.groupdict())
        return None

    return read if pattern else dates.parse_year_first


def _expression(part: re.Match[str]) -> str:
    """Return the regular expression for one part of a pattern. Groups are named by its letter."""
    quoted, letter = part.groups()
    count = len(part[0])
    if quoted is not None:
        return re.escape(quoted or "'")  # Two quotes stand for one.
    if letter is None:
        return re.escape(part[0])
    if letter in "zZX":
        return _ZONE
    if letter in "aE" or (letter == "M" and count > 2):  # AM or PM, a weekday, a month's name.
        return f"(?P<{letter}>[a-z]+)"
    if letter not in _NUMBER_LETTERS:
        raise DataError(f"the date pattern's {shown(part[0])} is not supported; use yyyy-MM-dd")
    name = "yy" if letter == "y" and count <= 2 else letter
    # Only its width can end a number that another follows at once, as in yyyyMMdd.
    next_character = part.string[part.end() : part.end() + 1]
    most_digits = count if next_character in _NUMBER_LETTERS else 4
    return rf"(?P<{name}>\d{{1,{most_digits}}})"


def _seconds(texts: dict[str, str]) -> float:
    """Return seconds since 1970, from the text that each of a pattern's letters matched."""
    numbers = {letter: int(text) for letter, text in texts.items() if text and text.isdecimal()}
    month = numbers.get("M", dates.month_number(texts.get("M", "jan")))
    day = numbers.get("d", 1)
    year = numbers.get("y", numbers.get("yy", 1970))
    if len(texts.get("yy", "")) == 2:  # Java puts such a year at most 20 years after today.
        year += 2000
        today = datetime.now(UTC)
        if (year - 20, month, day) > (today.year, today.month, today.day):
            year -= 100

    # Java counts hours in four ways: H from 0 to 23, k 1 to 24, K 0 to 11, and h 1 to 12.
    hour = numbers.get("H", 0) + numbers.get("k", 0) % 24
    hour += numbers.get("K", 0) + numbers.get("h", 0) % 12
    if texts.get("a", "").lower() == "pm" and hour < 12:
        hour += 12
    minute = numbers.get("m", 0)
    second = numbers.get("s", 0)
    microsecond = 1000 * numbers.get("S", 0)
    offset = texts.get("offset") or "Z"
    zone = datetime.fromisoformat(f"1970-01-01T00:00{offset}").tzinfo  # Any date would do.
    moment = datetime(year, month, day, hour, minute, second, microsecond, tzinfo=zone)
    day_of_year = numbers.get("D", 1)
    return (moment + timedelta(days=day_of_year - 1)).timestamp()
