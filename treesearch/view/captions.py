"""Tests and moves in the few words that a picture has room for."""

import math
import textwrap
from typing import Any

from treesearch.core.space import Move
from treesearch.tree import wording
from treesearch.tree.split_tests import MISSING, PER_VALUE
from treesearch.tree.tree import Tree

_LISTED = 24
"""The most values of a set that are spelled out."""


def branch_words(tree: Tree, at: int, branch: int, listed: int = _LISTED) -> str:
    """What takes a branch, such as "≤ 2.5" or "red". A set is named by its shorter side."""
    if tree.feature[at] < 0:
        return ""
    words = wording.outcome(tree, at, branch)
    if tree.kind[at] in (PER_VALUE, MISSING):
        return words.removeprefix("= ")
    own = wording.values_taking(tree, at, branch)
    if own is None:
        return words.replace("<=", "≤", 1)
    others = wording.values_taking(tree, at, 1 - branch) or ()
    negated = 0 < len(others) < len(own)
    values = others if negated else own
    rest = f" and {len(values) - listed:,} more" if len(values) > listed else ""
    named = values[0] if len(values) == 1 else f"{{{', '.join(values[:listed])}{rest}}}"
    missing = tree.unknown[at] == branch and words.endswith(" or missing")
    return "not " * negated + named + " or missing" * bool(missing)


def test_words(tree: Tree, at: int) -> str:
    """A split's test, such as "age ≤ 30", or just the feature if each value has a branch."""
    name = wording.test_name(tree, at)
    if tree.feature[at] < 0 or tree.kind[at] == PER_VALUE:
        return name
    nominal = tree.schema.nominal[tree.feature[at]] and tree.kind[at] != MISSING
    return f"{name}{':' * bool(nominal)} {branch_words(tree, at, 0, listed=3)}"


def move_words(move: Move[Any]) -> str:
    """A move by the test that it acts on. No state is built for this."""
    source = move.source
    if not isinstance(source, Tree):
        return f"{move.operator} {move.place}".strip()
    if not isinstance(move.place, int) or move.place not in source.ids:
        return f"{move.operator} to {wording.leaves(move.size)}"
    at = source.position(move.place)
    if source.is_leaf[at]:
        return f"{move.operator} leaf #{move.place}"
    verb = {"prune": "cut", "graft": "graft over"}.get(move.operator, f"{move.operator} at")
    return f"{verb} {test_words(source, at)}"


def wrapped(words: str, width: int = 26) -> list[str]:
    """Lines of about this many characters. Words that fit stay exactly as they are."""
    if len(words) <= width:
        return [words]
    return textwrap.wrap(words, width, break_on_hyphens=False, max_lines=16, placeholder=" …")


def figure(value: float) -> str:
    """An f, with a real minus sign."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    shown = wording.number(value) if abs(value) >= 1 else f"{value + 0.0:.3g}"
    return shown.replace("-", "−")


def signed(gain: float) -> str:
    return "+" * bool(gain > 0) + figure(gain)
