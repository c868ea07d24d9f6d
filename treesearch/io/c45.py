"""C4.5's pair of files: a .names file declares the columns of a .data or .test file."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from attrs import evolve, frozen

from treesearch.io.cells import Row
from treesearch.io.declared import Attribute, declared_columns
from treesearch.io.options import Options
from treesearch.io.source import lines_of, without_gz
from treesearch.io.table import Table

# Escaped punctuation hides as Unicode's noncharacters while the text is split.
_HIDDEN = {mark: chr(0xFDD0 + index) for index, mark in enumerate(",:|.?\\")}
_SHOWN = {ord(hidden): mark for mark, hidden in _HIDDEN.items()}
_ESCAPE = re.compile(r"\\([,:|.?\\])")
_FULL_STOP = re.compile(r"\.(?:\s|$)")
# A line break after a comma or a colon, unless a blank line follows; or one before a comma.
_BREAK_WITHIN_ENTRY = re.compile(r"(?<=[,:])\n(?!\n)|\n(?=,)")
_UNUSED = ("ignore", "label")


@frozen
class Names:
    """What a .names file declares. ``target`` and ``unused`` are positions in ``attributes``."""

    attributes: list[Attribute]
    target: int
    unused: frozenset[int]


def beside(path: Path, suffix: str) -> Path | None:
    """The other file of the pair, if it is there."""
    base = without_gz(path)
    endings = (suffix, suffix.upper(), suffix + ".gz")
    others = (base.with_name(base.stem + ending) for ending in endings)
    return next((other for other in others if other.is_file()), None)


def parse_names(text: bytes, data: bytes) -> Names | None:
    """The declarations, or None if the file is only prose, as many from UCI are.

    Real files open with unmarked prose, so the attributes are taken to be the longest run of
    ``name: values`` entries, and the classes the entry before it.
    """
    runs = [list(run) for _, run in groupby(_entries(text), key=lambda entry: ":" in entry)]
    # The first run cannot be the attributes, since the classes must come before them.
    candidates = [index for index in range(1, len(runs)) if ":" in runs[index][0]]
    if not candidates:
        return None
    longest = max(reversed(candidates), key=lambda index: len(runs[index]))  # The last, on a tie.
    class_entry = runs[longest - 1][-1]
    pairs = [entry.split(":", 1) for entry in runs[longest]]
    kinds = [kind.strip().lower() for _, kind in pairs]
    attributes = [_attribute(*pair) for pair in pairs]
    classes = _values(class_entry)
    names = [attribute.name for attribute in attributes]
    unused = frozenset(index for index, kind in enumerate(kinds) if kind in _UNUSED)
    # C5.0 names one of the attributes in place of listing the classes.
    if len(classes) == 1 and classes[0] in names:
        return Names(attributes, names.index(classes[0]), unused)
    target_name = "target" if "class" in names else "class"
    attributes.append(_attribute(target_name, class_entry))
    declared = Names(attributes, len(names), unused)
    return declared if _describes(declared, data) else None


def _describes(names: Names, data: bytes) -> bool:
    """Whether these are declarations of the data, and not prose that happens to have colons."""
    attributes = names.attributes
    classes = attributes[-1].values
    _, first_row = next(_rows(data), (0, []))
    if first_row and _unescaped(first_row[-1]) in classes:
        return True
    # A line of prose without commas reads as a nominal attribute with a single value.
    if any(each.kind == "nominal" and len(each.values) <= 1 for each in attributes):
        return False
    return len(attributes) == len(first_row) or len(attributes) > 2


def read_c45(names: Names, data: bytes, options: Options) -> Table:
    columns, _ = declared_columns(names.attributes, _rows(data), _unescaped, options)
    table = Table(columns, declared=True, outputs=(names.target,), unused=names.unused)
    if "case weight" not in table.names:
        return table
    at = table.names.index("case weight")
    # C5.0 gives the mean weight to a case whose own is unknown or not positive.
    weights = columns[at].numbers
    usable = weights > 0
    mean_weight = weights[usable].mean() if usable.any() else 1.0
    weights = np.where(usable, weights, mean_weight)
    return evolve(table, weights=weights, unused=names.unused | {at})


def _without_comment(line: str) -> str:
    """Return a line up to any |, with its escaped punctuation hidden."""
    return _ESCAPE.sub(lambda escape: _HIDDEN[escape[1]], line).partition("|")[0].strip()


def _unescaped(token: str) -> str:
    """Return a name or a value with single spaces, and with its hidden punctuation restored."""
    return " ".join(token.split()).translate(_SHOWN)


def _entries(text: bytes) -> Iterator[str]:
    """Yield the entries. Each ends at a full stop, or at a line's end without a comma or colon."""
    uncommented = "\n".join(map(_without_comment, lines_of(text)))
    joined = _BREAK_WITHIN_ENTRY.sub(" ", uncommented)
    for line in joined.split("\n"):
        yield from filter(str.strip, _FULL_STOP.split(line))


def _values(text: str) -> tuple[str, ...]:
    """Return the values in a list such as "[ordered] low, high", without empty ones."""
    tokens = text.strip().removeprefix("[ordered]").split(",")
    return tuple(filter(None, map(_unescaped, tokens)))


def _attribute(name: str, kind: str) -> Attribute:
    name, word = _unescaped(name), kind.strip().lower()
    if word == "continuous":
        return Attribute(name, "numeric")
    if word in ("date", "timestamp"):
        return Attribute(name, "date")
    if word in _UNUSED or re.fullmatch(r"discrete(\s+\d+)?", word):
        return Attribute(name, "string")
    return Attribute(name, "nominal", _values(kind), ordered=word.startswith("[ordered]"))


def _rows(data: bytes) -> Iterator[Row]:
    lines = enumerate(map(_without_comment, lines_of(data)), 1)
    return ((line, content.removesuffix(".").split(",")) for line, content in lines if content)
