"""The tests on a path, as one condition for each feature."""

from collections.abc import Sequence
from typing import TypeAlias

from treesearch.tree.split_tests import MISSING
from treesearch.tree.structure import Structure
from treesearch.tree.wording import (
    has_two_sides,
    outcome,
    takes_missing,
    test_name,
    threshold_text,
    values_taking,
    values_text,
)

Turn: TypeAlias = tuple[int, int]
"""A node's position, and the branch taken there."""


class Conditions:
    """Words paths through one tree. Leaves share most of theirs, so each is worded once."""

    def __init__(self, tree: Structure) -> None:
        self._tree = tree
        self._worded: dict[tuple[Turn, ...], str] = {}

    def of(self, path: Sequence[Turn]) -> list[str]:
        """In the order in which the path first meets each feature."""
        by_feature: dict[str, list[Turn]] = {}
        for turn in path:
            by_feature.setdefault(test_name(self._tree, turn[0]), []).append(turn)
        return [self._condition(name, tuple(turns)) for name, turns in by_feature.items()]

    def _condition(self, name: str, turns: tuple[Turn, ...]) -> str:
        if turns not in self._worded:
            self._worded[turns] = _merged(self._tree, name, turns)
        return self._worded[turns]


def _merged(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    of_values = [turn for turn in turns if tree.kind[turn[0]] != MISSING]
    if len(turns) == 1 or not of_values:
        return f"{name} {outcome(tree, *turns[0])}"
    if any(tree.kind[at] == MISSING and branch for at, branch in turns):
        return f"{name} is missing"
    is_nominal = values_taking(tree, *of_values[0]) is not None
    words = (_common_values if is_nominal else _interval)(tree, name, of_values)
    if not all(takes_missing(tree, *turn) for turn in turns):
        return words
    return f"{name} is missing" if words.endswith(" in {}") else f"{words} or missing"


def _common_values(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    every = tree.schema.features[tree.feature[turns[0][0]]].values or ()
    common = set(every).intersection(*(values_taking(tree, *turn) or () for turn in turns))
    own = [value for value in every if value in common]
    has_sets = any(has_two_sides(tree, at, own) for at, _ in turns)
    others = [value for value in every if value not in common] if has_sets else None
    return f"{name} {values_text(own, others)}"


def _interval(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    low = max((at for at, branch in turns if branch), key=tree.threshold.item, default=None)
    high = min((at for at, branch in turns if not branch), key=tree.threshold.item, default=None)
    if high is None:
        assert low is not None
        return f"{name} > {threshold_text(tree, low)}"
    opening = "" if low is None else f"{threshold_text(tree, low)} < "
    return f"{opening}{name} <= {threshold_text(tree, high)}"
