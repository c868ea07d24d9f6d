"""The space of committees: some members of a pool, and the rule that combines them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

from attrs import evolve, field, frozen

from combiners.inputs import Names
from combiners.rules.base import Rule
from combiners.selection.operators import Members, Operator, changed
from treesearch.core.space import Move
from treesearch.core.ties import difference

_MOST_SHOWN = 8


@frozen
class Committee:
    """A state of the search: positions in the pool, and an unfitted rule."""

    members: Members
    rule: Rule = field(hash=False)  # Nearly all states of a search share it.
    pool: Names = field(eq=False, repr=False)

    def __str__(self) -> str:
        counts = Counter(self.members).items()
        shown = [f"{self.pool[at]}×{n}" if n > 1 else str(self.pool[at]) for at, n in counts]
        if len(shown) > _MOST_SHOWN:
            shown[_MOST_SHOWN - 1 :] = [f"+{len(shown) - _MOST_SHOWN + 1} more"]
        return f"{type(self.rule).__name__}{{{', '.join(shown)}}}"

    def _with(self, **changes: Any) -> "Committee":
        """Moves hold this, since ``evolve`` itself does not pickle on Python 3.13."""
        return evolve(self, **changes)


class Scorer(Protocol):
    """The f of committees that share a rule."""

    def value(self, members: Members) -> float:
        """The f of these members, of whom there is at least one."""

    def value_after(self, members: Members, member: int, step: int) -> float:
        """The f once a member is added or dropped. A scorer may know a short cut."""
        return self.value(changed(members, member, step))


class CommitteeSpace:
    """Committees joined by adding a member, dropping one, or installing a rule.

    The empty committee predicts nothing. Its f is set below the worst single member's, by 1 or
    by that member's magnitude, so that each first move has a finite gain.
    """

    offers = frozenset({"value", "rules"})

    def __init__(
        self, pool: int, operators: Sequence[Operator], scorer_for: Callable[[Rule], Scorer]
    ) -> None:
        self._pool, self._operators, self._scorer_for = pool, operators, scorer_for
        # Each f is worked out once, so that rounding cannot make it depend on the way there.
        self._known: dict[Rule, tuple[Scorer, dict[Members, float]]] = {}

    def _under(self, rule: Rule) -> tuple[Scorer, dict[Members, float]]:
        if (found := self._known.get(rule)) is None:
            found = self._known[rule] = (self._scorer_for(rule), {})
        return found

    def size(self, state: Committee) -> int:
        return len(state.members)

    def value(self, state: Committee) -> float:
        scorer, values = self._under(state.rule)
        if state.members not in values:
            values[state.members] = (
                scorer.value(state.members) if state.members else self._floor(state)
            )
        return values[state.members]

    def _floor(self, empty: Committee) -> float:
        singles = (self.value(empty._with(members=(at,))) for at in range(self._pool))
        worst = min(filter(math.isfinite, singles), default=0.0)
        return worst - max(1.0, abs(worst))

    def moves(self, state: Committee) -> Iterator[Move[Committee]]:
        now, (scorer, values) = self.value(state), self._under(state.rule)
        for operator in self._operators:
            for member in operator._candidates(state.members, self._pool):
                after = changed(state.members, member, operator._step)
                if after not in values:
                    values[after] = scorer.value_after(state.members, member, operator._step)
                gain, make = difference(values[after], now), partial(state._with, members=after)
                yield Move(operator._name, state.pool[member], gain, len(after), state, make)

    def install(self, state: Committee, rule: Rule) -> Move[Committee]:
        """The move that gives the same members another rule."""
        make = partial(state._with, rule=rule)
        gain = difference(self.value(make()), self.value(state)) if state.members else 0.0
        return Move("rule", type(rule).__name__, gain, self.size(state), state, make)

    def at_least(self, state: Committee) -> int:
        """A lower bound on the states within reach."""
        return max((op._reach(state.members, self._pool) for op in self._operators), default=1)
