"""Dates as seconds since 1970. A time without a zone is UTC, so that every machine agrees."""

import re
from datetime import UTC, date, datetime, time, timedelta

_YEAR_FIRST = re.compile(r"\d{4}([-/])\d\d\1\d\d(?:[T ]\d.*)?")


def seconds(day: date) -> float:
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parsed(text: str) -> float | None:
    """The seconds of a date written year first, if the text is one."""
    if not _YEAR_FIRST.fullmatch(text):
        return None
    try:
        return seconds(datetime.fromisoformat(text.replace("/", "-")))
    except ValueError:
        return None


def spelled(since_1970: float) -> str | None:
    """As 2024-01-31 12:00:00 in UTC, or None outside the years 1 to 9999."""
    try:
        return str(datetime(1970, 1, 1) + timedelta(seconds=since_1970))
    except OverflowError:
        return None
