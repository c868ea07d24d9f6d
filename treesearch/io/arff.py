"""ARFF, and KEEL's dialect of it, which adds ranges, @inputs and @outputs."""

import math
import re
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.core.limits import check_cells
from treesearch.io.arff_dates import date_reader
from treesearch.io.cells import Row
from treesearch.io.declared import Attribute, declared_columns
from treesearch.io.numerals import number
from treesearch.io.options import Options, shown
from treesearch.io.source import lines_of
from treesearch.io.table import Table, as_position

Lines: TypeAlias = Iterator[tuple[int, str]]

# Possessive quantifiers keep the time linear when a quote is never closed.
_QUOTED = r"""(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")"""

_WHOLE_QUOTED = re.compile(_QUOTED)
# A line up to a % outside quotes. A quote opens only at the start, or after a space, comma or {.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{]){_QUOTED}|[^%])*+")
# An item and the comma after it. In a sparse row, a position comes before the quoted value.
_ITEM = re.compile(rf"\s*+((?:\d++\s++)?{_QUOTED}(?=\s*+,)|[^,]*+)\s*+,")
_WORD = re.compile(rf"{_QUOTED}|\S+")
# A backslash before any character, or before a code such as u00e9 that is not a surrogate.
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
# How an ARFF file begins, after any comments.
OPENING = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_KEYWORD = re.compile(r"@([A-Za-z]+)\s*(.*)")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*+(.+)")
_NUMERIC = re.compile(r"(?:numeric|real|integer)\s*+(?:[\[(].*)?", re.IGNORECASE)
# A row's weight, such as {2.5} at its end, together with the character before the brace.
_WEIGHT = re.compile(r"[,}\s]\{([^{}'\"]*+)\}$")


def read_arff(text: bytes, options: Options) -> Table:
    numbered = enumerate(map(_uncommented, lines_of(text)), 1)
    lines = ((line, content) for line, content in numbered if content)
    attributes, roles = _header(lines)
    # A few bytes of sparse rows can stand for a vast table, so count them first.
    if b"{" in text:
        check_cells(len(re.findall(rb"[\r\n][ \t]*+\{", text)), len(attributes))
    weights: dict[int, float] = {}  # By line number. It is filled as the rows are read.
    rows = _rows(lines, attributes, weights)
    columns, line_numbers = declared_columns(attributes, rows, _unquote, options)
    row_weights = np.array([weights.get(line, 1.0) for line in line_numbers]) if weights else None
    return _with_roles(Table(columns, declared=True, weights=row_weights), roles)


def _header(lines: Lines) -> tuple[list[Attribute], dict[str, list[str]]]:
    """Read up to @data. Return the attributes, and the names listed as "input" and "output"."""
    attributes: list[Attribute] = []
    roles: dict[str, list[str]] = {}
    for line, content in lines:
        match = _KEYWORD.fullmatch(content)
        keyword, rest = (match[1].lower(), match[2]) if match else ("", "")
        if keyword == "data" and attributes and not rest:
            return attributes, roles
        if keyword == "attribute":
            attributes.append(_attribute(_with_continuation_lines(rest, lines), line))
        elif keyword in ("input", "inputs", "output", "outputs"):
            roles[keyword.rstrip("s")] = _unquoted_items(rest)
        elif keyword != "relation":
            raise DataError(
                f"line {line} has {shown(content)} where an @attribute or, after those, @data "
                "should be; correct it, or make it a comment with %"
            )
    raise DataError("the ARFF file has no @data line; add it above the rows")


def _with_continuation_lines(declaration: str, lines: Lines) -> str:
    """A declaration together with the further lines that its list of values takes."""
    parts = [declaration]
    match = _ATTRIBUTE.fullmatch(declaration)
    lists_values = match is not None and match[2].startswith("{")
    while lists_values and not parts[-1].endswith("}"):
        _, content = next(lines, (0, "@"))  # The end of the file stops it as a keyword does.
        if content.startswith("@"):
            break
        parts.append(content)
    return " ".join(parts)


def _unquoted_items(text: str) -> list[str]:
    return [_unquote(token.strip()) for token in _items(text) if token]


def _attribute(declaration: str, line: int) -> Attribute:
    """Parse what follows @attribute: a name, and then a type or a list of values."""
    match = _ATTRIBUTE.fullmatch(declaration)
    name, kind = (_unquote(match[1]), match[2]) if match else (declaration, "")
    if _NUMERIC.fullmatch(kind):
        return Attribute(name, "numeric")
    if kind.startswith("{") and kind.endswith("}"):
        return Attribute(name, "nominal", tuple(_unquoted_items(kind[1:-1])))
    if kind.lower() == "string":
        return Attribute(name, "string")
    if kind.lower().split()[:1] == ["date"]:
        pattern = _unquote(kind[len("date") :].strip())
        return Attribute(name, "date", date=date_reader(pattern))
    raise DataError(
        f"line {line} gives {shown(name)} the type {shown(kind)}; use numeric, string, date or "
        "{a,list}, and quote a name that has spaces"
    )


def _rows(lines: Lines, attributes: list[Attribute], weights: dict[int, float]) -> Iterator[Row]:
    """Yield each row's cells, still quoted. Any weight goes into ``weights``, by line number."""
    zeros = [_zero(attribute) for attribute in attributes]
    for line, content in lines:
        if content[-1] == "}" and (weight := _WEIGHT.search(content)):
            weights[line] = _weight(weight[1], line)
            before_weight = content[: weight.start() + 1]
            content = before_weight.rstrip().removesuffix(",").rstrip()
        if content.startswith("{"):
            yield line, _sparse_cells(content, zeros, line)
            continue
        cells = content.split(",")
        if len(cells) != len(attributes):  # Some commas may be inside quotes.
            cells = _items(content)
            if len(cells) == 1 and len(attributes) > 1:  # Or spaces divide the values.
                cells = _WORD.findall(content)
        yield line, cells


def _weight(text: str, line: int) -> float:
    weight = number(text.strip())
    if weight is None or not 0 <= weight < math.inf:
        raise DataError(f"line {line} has the weight {shown(text)}; give a number, not negative")
    return weight


def _zero(attribute: Attribute) -> str:
    """What a sparse row means by leaving this attribute out."""
    if attribute.kind == "numeric":
        return "0"
    return _quote(attribute.values[0]) if attribute.values else "?"


def _sparse_cells(content: str, zeros: list[str], line: int) -> list[str]:
    """Return all the cells of a sparse row such as {1 red, 4 2.5}."""
    if not content.endswith("}"):
        raise DataError(f"the sparse row on line {line} is not closed; end it with }}")
    cells = zeros.copy()
    seen = set()
    for entry in filter(None, _items(content[1:-1])):
        key, *value = entry.split(maxsplit=1)
        index = as_position(key)
        if index is None or not 0 <= index < len(cells) or index in seen or not value:
            raise DataError(
                f"line {line} has the sparse entry {shown(entry)}; give a position from 0 to "
                f"{len(cells) - 1}, each at most once, and a value"
            )
        seen.add(index)
        cells[index] = value[0]
    return cells


def _with_roles(table: Table, roles: dict[str, list[str]]) -> Table:
    """Apply KEEL's @inputs and @outputs. If only one is given, the other is the rest."""
    place = {name: index for index, name in enumerate(table.names)}
    for role, names in roles.items():
        if missing := [name for name in names if name not in place]:
            raise DataError(f"@{role}s lists {shown(missing[0])}, which no @attribute declares")
    all_columns = set(range(len(table.columns)))
    outputs = tuple(place[name] for name in roles.get("output", ()))
    inputs = {place[name] for name in roles.get("input", ())}
    if not inputs:
        inputs = all_columns - set(outputs)
    if not outputs:
        outputs = tuple(sorted(all_columns - inputs))
    return evolve(table, outputs=outputs, unused=frozenset(all_columns - inputs))


def _uncommented(line: str) -> str:
    if "%" in line and (before_comment := _BEFORE_COMMENT.match(line)):
        line = before_comment[0]
    return line.strip()


def _items(text: str) -> list[str]:
    """The parts between commas, still quoted."""
    return _ITEM.findall(text + ",")


def _unquote(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if not _WHOLE_QUOTED.fullmatch(token):
        raise DataError(f"the quotes in {shown(token)} do not match; correct them")
    return _ESCAPE.sub(_unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    """The character that a match of `_ESCAPE` stands for."""
    code = escape[1]
    if len(code) > 1:  # A "u" and four hexadecimal digits.
        return chr(int(code[1:], 16))
    return _ESCAPED.get(code, code)


def _quote(value: str) -> str:
    """The value in quotes, such that `_unquote` gives it back."""
    escaped = value.replace("\\", r"\\").replace("'", r"\'").replace("\n", r"\n")
    return f"'{escaped}'"
