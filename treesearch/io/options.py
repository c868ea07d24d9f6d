"""The options that say how a file is written, and the way that messages spell them."""

import io
import math
import shlex
import warnings
from collections.abc import Iterable
from typing import Any

from attrs import field, frozen
from attrs.converters import optional

from treesearch.core.errors import DataWarning, MethodError, check_choice, validator
from treesearch.data.columns import Column
from treesearch.data.dates import ORDERS
from treesearch.data.labels import text_of
from treesearch.io.numerals import number

GAPS = frozenset({"", "?", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<null>"})
"""The usual gaps: the texts that mean missing in any column."""
NUMBER_GAPS = GAPS | {"NA", "na", "None", "none", "null"}
"""The gaps in a column of numbers. Elsewhere, the further ones can be real categories."""
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def option(name: str, value: object = ...) -> str:
    """Spell an option for Python and for the command line: ``decimal=',' (--decimal ,)``."""
    if value is ...:
        return f"{name}= (--{name})"
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{name})"
    items = value if isinstance(value, list) else [value]
    flags = []
    for text in map(str, items):
        typed = shlex.quote(text) if text.isprintable() else repr(text)
        flags.append(f"--{name} {typed}")
    return f"{name}={value!r} ({' '.join(flags)})"


def shown(text: str) -> str:
    """A cell as a message quotes it: short, and on one line."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listed(items: object) -> list[object]:
    """An option that takes several items, which may have been given one or none."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _delimiter(given: object) -> str:
    mark = _DELIMITER_NAMES.get(str(given), str(given))
    if len(mark) != 1 or mark in '"\r\n\0' or mark.isalnum():
        raise MethodError(f"delimiter must be a punctuation mark, 'tab' or 'space'; got {given!r}")
    return mark


def _encoding(given: str) -> str:
    try:
        # Unlike `codecs.lookup`, this also refuses codecs that are not for text, such as base64.
        io.TextIOWrapper(io.BytesIO(), encoding=given)
    except (LookupError, TypeError, ValueError):
        raise MethodError(f"encoding must be one of text, such as cp1252; got {given!r}") from None
    return str(given)


def _tokens(given: object) -> frozenset[str]:
    return frozenset(text_of(item).strip() for item in listed(given))


def _one_of(*choices: object) -> Any:
    """An attrs field that takes one of these choices, and is None by default."""
    return field(default=None, validator=validator(check_choice, (None, *choices)))


@frozen
class Options:
    """What the user said about one file. None leaves a choice to the reader.

    ``every_row`` is for callers whose output must line up with the file's rows.
    """

    file: str
    header: bool | None = _one_of(True, False)
    delimiter: str | None = field(default=None, converter=optional(_delimiter))
    decimal: str | None = _one_of(".", ",")
    encoding: str | None = field(default=None, converter=optional(_encoding))
    sheet: str | int | None = None
    unknown: frozenset[str] | None = field(default=None, converter=optional(_tokens))
    dates: str | None = _one_of(*ORDERS)
    every_row: bool = False

    @property
    def word_gaps(self) -> frozenset[str]:
        """The cells that mean missing in a column of categories."""
        return GAPS if self.unknown is None else self.unknown | {""}

    @property
    def number_gaps(self) -> frozenset[str]:
        """The cells that mean missing in a column of numbers."""
        return NUMBER_GAPS.union(self.unknown or ())

    def without_unknown(self, column: Column, decimal: str = ".") -> Column:
        """Return a column with the cells that the user listed as unknown made missing.

        Among numbers, -9 stands for -9.0 too, and Inf for -Inf.
        """
        if not self.unknown:
            return column
        numbers = {number(text, decimal) for text in self.unknown}
        if math.inf in numbers:
            numbers.add(-math.inf)
        return column.without(numbers if column.values is None else self.unknown)

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.file}: {message}", DataWarning, stacklevel=2)
