"""The space of committees: some members of a pool, and the rule that combines them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Protocol, TypeAlias

from attrs import evolve, field, frozen

from combiners.profiles.inputs import Names
from combiners.selection.operators import Change, CommitteeOperator, Members, changed
from treesearch.core.clock import out_of_time
from treesearch.core.errors import MethodError
from treesearch.core.space import Move
from treesearch.core.ties import difference

_MOST_SHOWN = 8
Combining: TypeAlias = Any
"""A `Rule`, or a way to average numbers. The space only hashes it and hands it to the scorers."""


@frozen
class Committee:
    """A state of the search: positions in the pool, and an unfitted rule."""

    members: Members
    rule: Combining = field(hash=False)  # Nearly all states of a search share it.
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


def _place(names: Names, change: Change) -> str | int:
    added, dropped = ([names[at] for at in part] for part in change)
    if len(added) + len(dropped) == 1:
        return (added or dropped)[0]
    return " for ".join(", ".join(map(str, part)) for part in (added, dropped) if part)


class Scorer(Protocol):
    """The f of committees that share a rule."""

    def value(self, members: Members) -> float:
        """The f of these members, of whom there is at least one."""

    def value_after(self, members: Members, change: Change) -> float:
        """The f once members are added or dropped. A scorer may know a short cut."""
        return self.value(changed(members, change))


class CommitteeSpace:
    """Committees joined by operators that change the members, and by installing a rule.

    The empty committee predicts nothing. Its f is set below the worst single member's, by 1 or
    by that member's magnitude, so that each first move has a finite gain.
    """

    offers = frozenset({"value", "rules"})

    def __init__(
        self,
        pool: int,
        operators: Sequence[CommitteeOperator],
        scorer_for: Callable[[Combining], Scorer],
    ) -> None:
        self._pool, self._operators, self._scorer_for = pool, operators, scorer_for
        # Each f is worked out once, so that rounding cannot make it depend on the way there.
        self._known: dict[Combining, tuple[Scorer, dict[Members, float]]] = {}

    def _under(self, rule: Combining) -> tuple[Scorer, dict[Members, float]]:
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
            for change in operator.changes(state.members, self._pool):
                if out_of_time():
                    return
                after = self._checked(operator, state.members, change)
                if after not in values:
                    values[after] = scorer.value_after(state.members, change)
                gain = difference(values[after], now)
                make = partial(state._with, members=after)
                yield Move(operator.name, _place(state.pool, change), gain, len(after), state, make)

    def _checked(self, operator: CommitteeOperator, members: Members, change: Change) -> Members:
        try:
            after = changed(members, change)
            known = all(isinstance(at, Integral) and 0 <= int(at) < self._pool for at in change[0])
        except (TypeError, ValueError, IndexError):
            after, known = (), False
        if not (after and known):
            raise MethodError(
                f"{operator!r} gave {change!r} for the members {list(members)}; a change is a pair "
                f"of lists, to add positions below {self._pool} and to drop some that sit, and it "
                "must leave at least one"
            )
        return after

    @property
    def rewrites(self) -> frozenset[str]:
        """The names of the moves that neither just add nor just drop."""
        return frozenset(operator.name for operator in self._operators) - {"add", "drop"}

    def install(self, state: Committee, rule: Combining) -> Move[Committee]:
        """The move that gives the same members another rule."""
        make = partial(state._with, rule=rule)
        gain = difference(self.value(make()), self.value(state)) if state.members else 0.0
        return Move("rule", type(rule).__name__, gain, self.size(state), state, make)

    def at_least(self, state: Committee) -> int:
        """A lower bound on the states within reach."""
        bounds = (op.at_least for op in self._operators if hasattr(op, "at_least"))
        return max((bound(state.members, self._pool) for bound in bounds), default=1)
