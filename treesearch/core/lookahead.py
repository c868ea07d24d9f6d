"""Strategies that explore first, then commit to the way to the best state that they saw."""

import heapq
import itertools
from collections import deque
from collections.abc import Generator, Iterator
from typing import ClassVar, Generic, TypeAlias, cast

from attrs import field, frozen

from treesearch.core.errors import LimitError, check_whole, validator
from treesearch.core.limits import MAX_STATES, check_held, spell_count
from treesearch.core.space import Move, S, Space
from treesearch.core.ties import difference

_Ranked: TypeAlias = tuple[float, int, int, Move[S]]


class _Explored(Generic[S]):
    """The states reached so far, the way to each, and the best of them."""

    def __init__(self, space: Space[S], start: S) -> None:
        self.space = space
        self.arrival: dict[S, Move[S] | None] = {start: None}
        self.best, self.best_value = start, self._value(start)
        self._order, self._held = itertools.count(), 0

    def _value(self, state: S) -> float:
        return cast(float, self.space.value(state))

    def reach(self, move: Move[S]) -> bool:
        """Note where a move leads, and say whether that state is new."""
        if move.state in self.arrival:
            return False
        self.arrival[move.state] = move
        self._held += move.size
        check_held(self._held, len(self.arrival))
        value = self._value(move.state)
        lead = difference(value, self.best_value)
        if lead > 0 or (lead == 0 and move.size < self.space.size(self.best)):
            self.best, self.best_value = move.state, value
        return True

    def ranked(self, state: S) -> list[_Ranked[S]]:
        """The moves from a state, keyed so that the most promising sorts first."""
        value = self._value(state)
        finite = abs(value) < float("inf")
        return [
            (-(value + m.gain if finite else self._value(m.state)), m.size, next(self._order), m)
            for m in self.space.moves(state)
        ]

    def way_to_best(self) -> list[Move[S]]:
        way, state = [], self.best
        while move := self.arrival[state]:
            way.append(move)
            state = move.source
        return way[::-1]


def _spent(strategy: str, budget: int) -> str:
    return f"{strategy} stopped on its budget of {budget:,} states; raise budget= to look further"


@frozen
class BestFirst:
    """Always expand the unexpanded state of highest f.

    It ends when no state is left, after ``patience`` states in a row that were no better than
    the best, or, saying so, after ``budget`` states.
    """

    budget: int = field(default=2_000, validator=validator(check_whole, 1))
    patience: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    requires: ClassVar[frozenset[str]] = frozenset({"value"})

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        explored = _Explored(space, start)
        queue = sorted(explored.ranked(start))
        stale, spent = 0, False
        while queue and stale != self.patience:
            move = heapq.heappop(queue)[-1]
            if len(explored.arrival) >= self.budget and move.state not in explored.arrival:
                spent = True
                break
            if explored.reach(move):
                stale = 0 if explored.best is move.state else stale + 1
                for entry in explored.ranked(move.state):
                    heapq.heappush(queue, entry)
            if len(queue) > 200 * self.budget:  # The budget would never reach the rest.
                queue = heapq.nsmallest(100 * self.budget, queue)
        yield from explored.way_to_best()
        return _spent("best-first search", self.budget) if spent else None


@frozen
class Beam:
    """Advance level by level, keeping the ``width`` best new states of each.

    It ends when no state is left, after ``patience`` levels in a row with nothing better than
    the best, or, saying so, after ``budget`` states.
    """

    width: int = field(default=5, validator=validator(check_whole, 1))
    budget: int = field(default=10_000, validator=validator(check_whole, 1))
    patience: int | None = field(default=5, validator=validator(check_whole, 1, optional=True))
    requires: ClassVar[frozenset[str]] = frozenset({"value"})

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        explored = _Explored(space, start)
        beam, stale, spent = [start], 0, False
        while beam and stale != self.patience and not spent:
            leader = explored.best
            ranked = sorted(entry for state in beam for entry in explored.ranked(state))
            fresh = (move for *_, move in ranked if move.state not in explored.arrival)
            beam = []
            for move in itertools.islice(fresh, self.width):
                if spent := len(explored.arrival) >= self.budget:
                    break
                explored.reach(move)
                beam.append(move.state)
            stale = stale + 1 if explored.best is leader else 0
        yield from explored.way_to_best()
        return _spent("beam search", self.budget) if spent else None


def every_move(space: Space[S], start: S, budget: int) -> Iterator[Move[S]]:
    """Each edge within reach, breadth first. More than ``budget`` states are refused."""

    def refuse(count: str) -> LimitError:
        return LimitError(
            f"the space has {count} states, past the budget of {budget:,}; "
            "start from a smaller state, raise budget=, or use a strategy that does not enumerate"
        )

    known = getattr(space, "at_least", lambda _: 1)(start)
    if known > budget:
        raise refuse(f"no fewer than {spell_count(known)}")
    check_held(known * space.size(start) // 2, known)
    seen, todo = {start}, deque([start])
    while todo:
        for move in space.moves(todo.popleft()):
            if move.state not in seen:
                if len(seen) >= budget:
                    raise refuse(f"more than {budget:,}")
                seen.add(move.state)
                todo.append(move.state)
            yield move


@frozen
class Exhaustive:
    """Visit every state and take the best. A space of over ``budget`` states is refused."""

    budget: int = field(default=MAX_STATES, validator=validator(check_whole, 1))
    requires: ClassVar[frozenset[str]] = frozenset({"value"})

    def search(self, space: Space[S], start: S) -> Iterator[Move[S]]:
        explored = _Explored(space, start)
        for move in every_move(space, start, self.budget):
            explored.reach(move)
        yield from explored.way_to_best()
