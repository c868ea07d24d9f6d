"""The space of committees: some members of a pool, and the rule that combines them.

A committee's score is called f, and higher is better.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import Generic, Protocol, Self, TypeVar

from attrs import evolve, field, frozen

from combiners.profiles.inputs import Names
from combiners.selection.operators import (
    Change,
    CommitteeOperator,
    CountsCommittees,
    Members,
    apply_change,
    apply_checked,
    direction_of,
)
from treesearch.core.clock import out_of_time
from treesearch.core.declarations import implements
from treesearch.core.space import Move
from treesearch.core.ties import difference

_MOST_SHOWN = 8
R = TypeVar("R", bound=Hashable)
"""A `Rule`, or a way to average numbers. The space only hashes it and hands it to the scorers."""


@frozen
class Committee(Generic[R]):
    """A state of the search: positions in the pool, and an unfitted rule."""

    members: Members
    rule: R = field(hash=False)  # Nearly all states of a search share it.
    pool: Names = field(eq=False, repr=False)

    def __str__(self) -> str:
        names = []
        for member, count in Counter(self.members).items():
            name = str(self.pool[member])
            names.append(f"{name}×{count}" if count > 1 else name)
        if len(names) > _MOST_SHOWN:
            n_shown = _MOST_SHOWN - 1
            names[n_shown:] = [f"+{len(names) - n_shown} more"]
        return f"{type(self.rule).__name__}{{{', '.join(names)}}}"

    def _with(self, members: Members | None = None, rule: R | None = None) -> Self:
        """Return a copy with other members or another rule.

        Moves hold this method, since ``evolve`` itself does not pickle on Python 3.13.
        """
        members = self.members if members is None else members
        return evolve(self, members=members, rule=self.rule if rule is None else rule)


def _describe_change(names: Names, change: Change) -> str | int:
    """Return a move's place: the one member that it adds or drops, or words such as "a for b"."""
    added = [names[member] for member in change[0]]
    dropped = [names[member] for member in change[1]]
    if len(added) + len(dropped) == 1:
        return (added or dropped)[0]
    sides = [", ".join(map(str, side)) for side in (added, dropped) if side]
    return " for ".join(sides)


class Scorer(Protocol):
    """The f of committees that share a rule."""

    def value(self, members: Members) -> float:
        """The f of these members, of whom there is at least one."""

    def value_after(self, members: Members, change: Change) -> float:
        """The f once members are added or dropped. A scorer may know a short cut."""
        return self.value(apply_change(members, change))


class CommitteeSpace(Generic[R]):
    """Committees joined by operators that change the members, and by installing a rule.

    The empty committee predicts nothing. Its f is set below the worst single member's, by 1 or
    by that member's magnitude, so that each first move has a finite gain.
    """

    offers = frozenset({"value", "rules"})

    def __init__(
        self,
        pool: int,
        operators: Sequence[CommitteeOperator],
        scorer_for: Callable[[R], Scorer],
        meaning: str = "",
    ) -> None:
        self.meaning = meaning
        self._pool = pool
        self._operators = operators
        self._scorer_for = scorer_for
        # Each f is worked out once, so that rounding cannot make it depend on the way there.
        self._known: dict[R, tuple[Scorer, dict[Members, float]]] = {}

    def _scorer_and_values(self, rule: R) -> tuple[Scorer, dict[Members, float]]:
        """Return a rule's scorer, and the f of the committees that it has scored so far."""
        entry = self._known.get(rule)
        if entry is None:
            entry = self._known[rule] = (self._scorer_for(rule), {})
        return entry

    def size(self, state: Committee[R]) -> int:
        return len(state.members)

    def value(self, state: Committee[R]) -> float:
        scorer, values = self._scorer_and_values(state.rule)
        members = state.members
        if members not in values:
            values[members] = scorer.value(members) if members else self._value_of_empty(state)
        return values[members]

    def _value_of_empty(self, empty: Committee[R]) -> float:
        singles = [self.value(empty._with(members=(member,))) for member in range(self._pool)]
        worst = min(filter(math.isfinite, singles), default=0.0)
        return worst - max(1.0, abs(worst))

    def moves(self, state: Committee[R]) -> Iterator[Move[Committee[R]]]:
        value_now = self.value(state)
        scorer, values = self._scorer_and_values(state.rule)
        for operator in self._operators:
            for change in operator.changes(state.members, self._pool):
                if out_of_time():
                    return
                members = apply_checked(operator, state.members, change, self._pool)
                if members not in values:
                    values[members] = scorer.value_after(state.members, change)
                gain = difference(values[members], value_now)
                place = _describe_change(state.pool, change)
                make = partial(state._with, members=members)
                yield Move(operator.name, place, gain, len(members), state, make)

    @cached_property
    def rewrites(self) -> frozenset[str]:
        """The names of the moves that can lead back to an earlier committee.

        They are those that both add and drop, such as swaps, and drops if another move adds.
        """
        directions = [direction_of(operator, self._pool) for operator in self._operators]
        leading_back = {"both", "drops"} if "adds" in directions else {"both"}
        pairs = zip(self._operators, directions, strict=True)
        return frozenset(
            operator.name for operator, direction in pairs if direction in leading_back
        )

    def install(self, state: Committee[R], rule: R) -> Move[Committee[R]]:
        """Return the move that gives the same members another rule."""
        make = partial(state._with, rule=rule)
        gain = difference(self.value(make()), self.value(state)) if state.members else 0.0
        return Move("rule", type(rule).__name__, gain, self.size(state), state, make)

    def at_least(self, state: Committee[R]) -> int:
        """Return a lower bound on the states within reach."""
        bounds = [
            operator.at_least(state.members, self._pool)
            for operator in self._operators
            if implements(operator, CountsCommittees)
        ]
        return max(bounds, default=1)
