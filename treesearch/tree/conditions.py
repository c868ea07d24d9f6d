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
        """Return one condition for each feature, in the order in which the path meets them."""
        by_feature: dict[str, list[Turn]] = {}
        for turn in path:
            by_feature.setdefault(test_name(self._tree, turn[0]), []).append(turn)
        return [self._condition(name, tuple(turns)) for name, turns in by_feature.items()]

    def last_of(self, path: Sequence[Turn]) -> str:
        """Return a path's condition on the feature that it tests last."""
        name = test_name(self._tree, path[-1][0])
        turns = tuple(turn for turn in path if test_name(self._tree, turn[0]) == name)
        return self._condition(name, turns)

    def _condition(self, name: str, turns: tuple[Turn, ...]) -> str:
        if turns not in self._worded:
            self._worded[turns] = _merged(self._tree, name, turns)
        return self._worded[turns]


def _merged(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    """Return the one condition that all of a path's tests of a feature come to."""
    value_turns = [(at, branch) for at, branch in turns if tree.kind[at] != MISSING]
    if len(turns) == 1 or not value_turns:
        return f"{name} {outcome(tree, *turns[0])}"
    if any(tree.kind[at] == MISSING and branch == 1 for at, branch in turns):
        return f"{name} is missing"
    is_nominal = values_taking(tree, *value_turns[0]) is not None
    if is_nominal:
        words = _common_values(tree, name, value_turns)
    else:
        words = _interval(tree, name, value_turns)
    if not all(takes_missing(tree, *turn) for turn in turns):
        return words
    no_value_passes = words.endswith(" in {}")
    return f"{name} is missing" if no_value_passes else f"{words} or missing"


def _common_values(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    """Word the values of a nominal feature that take every one of some turns."""
    first_node, _ = turns[0]
    all_values = tree.schema.features[tree.feature[first_node]].values or ()
    common = set(all_values).intersection(*(values_taking(tree, *turn) or () for turn in turns))
    passing = [value for value in all_values if value in common]
    others = None
    if any(has_two_sides(tree, at, passing) for at, _ in turns):
        others = [value for value in all_values if value not in common]
    return f"{name} {values_text(passing, others)}"


def _interval(tree: Structure, name: str, turns: Sequence[Turn]) -> str:
    """Word the interval of numbers that take every one of some turns."""
    threshold_at = tree.threshold.item
    # Each bound is held as the node that sets it. Lower bounds come from second branches.
    low = max((at for at, branch in turns if branch > 0), key=threshold_at, default=None)
    high = min((at for at, branch in turns if branch == 0), key=threshold_at, default=None)
    if high is None:
        assert low is not None
        return f"{name} > {threshold_text(tree, low)}"
    opening = "" if low is None else f"{threshold_text(tree, low)} < "
    return f"{opening}{name} <= {threshold_text(tree, high)}"
