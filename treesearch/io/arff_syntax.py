"""ARFF's quoting, comments and lists."""

import re

from treesearch.core.errors import DataError
from treesearch.io.options import shown

# Possessive quantifiers keep the time linear when a quote is never closed.
QUOTED = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""

_WHOLE_QUOTED = re.compile(QUOTED)
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{]){QUOTED}|[^%])*+")
_ITEM = re.compile(rf"\s*+((?:\d++\s++)?{QUOTED}(?=\s*+,)|[^,]*+)\s*+,")
WORD = re.compile(rf"{QUOTED}|\S+")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def uncommented(line: str) -> str:
    code = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (code[0] if code else line).strip()


def items(text: str) -> list[str]:
    """The parts between commas, still quoted."""
    return _ITEM.findall(text + ",")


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
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value).replace("\n", r"\n") + "'"
