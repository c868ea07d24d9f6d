"""ARFF's quoting, comments, lists and date patterns."""

import re
from collections.abc import Callable
from datetime import datetime

from treesearch.core.errors import DataError
from treesearch.data import dates
from treesearch.io.options import shown

# Possessive quantifiers keep the time linear when a quote is never closed.
QUOTED = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""

_WHOLE_QUOTED = re.compile(QUOTED)
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{]){QUOTED}|[^%])*+")
_ITEM = re.compile(rf"\s*+((?:\d++\s++)?{QUOTED}(?=\s*+,)|[^,]*+)\s*+,")
_WORD = re.compile(rf"{QUOTED}|\S+")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|.")
_DATE_FIELDS = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"},
    **{"EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z", "z": "%Z"},
}


def uncommented(line: str) -> str:
    if "%" in line and (code := _BEFORE_COMMENT.match(line)):
        line = code[0]
    return line.strip()


def items(text: str) -> list[str]:
    """The parts between commas, still quoted."""
    return _ITEM.findall(text + ",")


def words(text: str) -> list[str]:
    """The parts between spaces, still quoted."""
    return _WORD.findall(text)


def unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if not _WHOLE_QUOTED.fullmatch(token):
        raise DataError(f"the quotes in {shown(token)} do not match; correct them")
    return _ESCAPE.sub(_unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


def quote(value: str) -> str:
    return (
        "'"
        + re.sub(r"['\\]", r"\\\g<0>", value).replace("\0", r"\u0000").replace("\n", r"\n")
        + "'"
    )


def date_reader(pattern: str) -> Callable[[str], float | None]:
    """A reader of dates in a pattern of Java's SimpleDateFormat, or else in ISO 8601."""
    directives = _DATE_PART.sub(_directive, pattern)

    def read(text: str) -> float | None:
        try:
            return dates.seconds(datetime.strptime(text, directives))
        except (ValueError, re.error):
            return None

    return read if pattern else dates.parsed


def _directive(part: re.Match[str]) -> str:
    if part[2] is None:
        literal = part[0] if part[1] is None else part[1] or "'"
        return literal.replace("%", "%%")
    if directive := _DATE_FIELDS.get(part[0], _DATE_FIELDS.get(part[2])):
        return directive
    raise DataError(f"the date pattern's {shown(part[0])} is not supported; use yyyy-MM-dd")
