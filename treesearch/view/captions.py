"""Tests, moves and numbers in the few words that a picture has room for."""

import math
import textwrap
from collections.abc import Sequence

from treesearch.core.space import Move, S
from treesearch.tree import wording
from treesearch.tree.split_tests import MISSING, PER_VALUE
from treesearch.tree.tree import Tree

_MOST_VALUES = 24
"""The most values of a set that are spelled out."""
_VERBS = {"prune": "cut", "graft": "graft over"}


def branch_words(tree: Tree, at: int, branch: int, most_values: int = _MOST_VALUES) -> str:
    """The values that take a branch of the split at a position, such as "≤ 2.5" or "red".

    If fewer categories take the other branch, those are named instead, as in "not {a, b}".
    """
    if tree.feature[at] < 0:  # A tree that was typed in may have splits without tests.
        return ""
    outcome = wording.outcome(tree, at, branch)
    if tree.kind[at] in (PER_VALUE, MISSING):
        return outcome.removeprefix("= ")
    values = wording.values_taking(tree, at, branch)
    if values is None:  # The feature is numeric.
        return outcome.replace("<=", "≤", 1)

    other_values = wording.values_taking(tree, at, 1 - branch) or ()
    if 0 < len(other_values) < len(values):
        words = f"not {_set_words(other_values, most_values)}"
    else:
        words = _set_words(values, most_values)
    if tree.unknown[at] == branch and outcome.endswith(" or missing"):
        words += " or missing"
    return words


def _set_words(values: Sequence[str], most: int) -> str:
    """A lone value as it is, and several in braces, such as "{a, b and 3 more}"."""
    if len(values) == 1:
        return values[0]
    listed = ", ".join(values[:most])
    if len(values) > most:
        listed += f" and {len(values) - most:,} more"
    return "{" + listed + "}"


def split_words(tree: Tree, at: int, branch: int | None = None) -> str:
    """The condition for taking one branch of a split, such as "age > 30".

    Without a branch it is the test itself: the first branch, or just the feature if each value has
    a branch.
    """
    name = wording.test_name(tree, at)
    if branch is None and (tree.feature[at] < 0 or tree.kind[at] == PER_VALUE):
        return name
    if tree.feature[at] < 0:  # A tree that was typed in may have splits without tests.
        return f"{name} branch {(branch or 0) + 1}".strip()
    outcome = branch_words(tree, at, branch or 0, most_values=3)
    if tree.schema.nominal[tree.feature[at]] and tree.kind[at] != MISSING:
        return f"{name}: {outcome}"
    return f"{name} {outcome}"


def move_words(move: Move[S]) -> str:
    """A caption for a move, such as "cut age ≤ 30". The state that it leads to is not built."""
    source = move.source
    if not isinstance(source, Tree):
        return f"{move.operator} {move.place}".strip()
    if not isinstance(move.place, int) or move.place not in source.ids:
        return f"{move.operator} to {wording.leaves(move.size)}"
    at = source.position(move.place)
    if source.is_leaf[at]:
        return f"{move.operator} leaf #{move.place}"
    verb = _VERBS.get(move.operator, f"{move.operator} at")
    return f"{verb} {split_words(source, at)}"


def wrapped(words: str, width: int = 26) -> list[str]:
    """The text in lines of at most ``width`` characters. A text that fits is left as it is."""
    if len(words) <= width:
        return [words]
    return textwrap.wrap(words, width, break_on_hyphens=False, max_lines=16, placeholder=" …")


def value_words(value: float) -> str:
    """A value of a search's score f in few digits, with a real minus sign."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    # Adding 0.0 turns −0.0 into 0.0.
    digits = wording.number(value) if abs(value) >= 1 else f"{value + 0.0:.3g}"
    return digits.replace("-", "−")


def gain_words(gain: float) -> str:
    """A move's gain, with its sign unless it is zero."""
    return f"+{value_words(gain)}" if gain > 0 else value_words(gain)
