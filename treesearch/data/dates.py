"""Dates as seconds since 1970. A time without a zone is UTC, so that every machine agrees."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

_YEAR_FIRST = re.compile(r"\d{4}([-/])\d\d\1\d\d(?:[T ]\d.*)?")
# Only in two centuries, since codes such as 7758-11-4 have this form too.
_YEAR_FIRST_LOOSELY = re.compile(
    r"((?:19|20)\d\d)([-/]|\.(?=\d\d\.\d\d))(\d\d?)\2(\d\d?)(?:[T ](\d\d?)(:.*))?"
)
_UNSPACED = re.compile(r"^(\d\d?)([a-z]{3})(?=\d{4}$)")
_YEAR_LAST = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d\d?|[a-z]{3,9})[-/. ] ?(\d\d?|[a-z]{3,9})[-/., ] ?(\d{4})"
    r"(?:,? (\d\d?)(:[\d:.]+) ?([ap]m)?)?"
)
_MONTHS = "january february march april may june july august september october november december"
ORDERS = ("day-first", "month-first")


def seconds(day: date) -> float:
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parsed(text: str) -> float | None:
    """The seconds of a date written year first, if the text is one."""
    if _YEAR_FIRST.fullmatch(text):
        with suppress(ValueError):
            return seconds(datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC")))
    if found := _YEAR_FIRST_LOOSELY.fullmatch(text):
        year, _, month, day, hour, rest = found.groups("")
        with suppress(ValueError):
            return seconds(datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {hour:0>2}{rest}"))
    return None


def month_named(word: str) -> int:
    """The number of an English month, from three letters or more; 0 if it is none."""
    months = enumerate(_MONTHS.split(), 1)
    return next((number for number, name in months if name.startswith(word.lower())), 0)


def _year_last(text: str, order: str) -> float | None:
    if not (found := _YEAR_LAST.fullmatch(_UNSPACED.sub(r"\1 \2 ", text.lower()))):
        return None
    day, month, year, hour, rest, half = found.groups()
    if day.isalpha() or (order == "month-first" and month.isdigit()):
        day, month = month, day
    if half:
        hour = int(hour) % 12 + 12 * (half == "pm")
    month = month_named(month) or month
    return parsed(f"{year}-{month:0>2}-{day:0>2} {hour or 0:0>2}{rest or ''}")


def parsed_together(texts: Sequence[str], order: str | None = None) -> list[float | None]:
    """A column's dates, with None for other texts. 01/02/2024 takes the order that more fit.

    If both `ORDERS` fit as many and disagree, no date with the year last is read.
    """
    plain = [parsed(text) for text in texts]
    readings = []
    for each in [order] if order else ORDERS:
        pairs = zip(texts, plain, strict=True)
        readings.append([_year_last(text, each) if own is None else own for text, own in pairs])
    readings.sort(key=lambda reading: reading.count(None))
    best, worst = readings[0], readings[-1]
    return best if best == worst or best.count(None) < worst.count(None) else plain


def spelled(since_1970: float) -> str | None:
    """As 2024-01-31 12:00:00 in UTC, or None outside the years 1 to 9999."""
    try:
        return str(datetime(1970, 1, 1) + timedelta(seconds=since_1970))
    except OverflowError:
        return None


def spelled_together(moments: Sequence[float]) -> list[str]:
    """Dates as names of categories or classes, without the time if it is always midnight."""
    texts = [spelled(moment) or str(moment) for moment in moments]
    days = [text.removesuffix(" 00:00:00") for text in texts]
    return texts if any(" " in day for day in days) else days
