"""Strategies that explore first, then commit to the way to the best state that they saw."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Generator, Iterator
from typing import ClassVar

from attrs import field, frozen

from treesearch.core.clock import out_of_time, time_limit, timed_out
from treesearch.core.declarations import implements
from treesearch.core.errors import LimitError, check_number, check_whole, validator
from treesearch.core.explored import Explored, Promise
from treesearch.core.limits import MAX_STATES, check_held, spell_count
from treesearch.core.space import CountsStates, Move, S, Space
from treesearch.core.values import fields_may_be_added

_seconds = validator(check_number, 0, strict=True, optional=True)


def _out_of_budget(strategy: str, budget: int) -> str:
    return f"{strategy} stopped on its budget of {budget:,} states; raise budget= to look further"


@fields_may_be_added
@frozen
class BestFirst:
    """Always expand the unexpanded state of highest f.

    It ends when no state is left, after ``patience`` states in a row that were no better than
    the best, or, saying so, after ``budget`` states or ``seconds``.
    """

    budget: int = field(default=2_000, validator=validator(check_whole, 1))
    patience: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    seconds: float | None = field(default=None, kw_only=True, validator=_seconds)
    requires: ClassVar[frozenset[str]] = frozenset({"value"})
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        explored = Explored(space, start)
        with time_limit(self.seconds) as limit:
            stopped = self._explore(explored, start)
        yield from explored.way_to_best()
        return timed_out("best-first search", self.seconds) if limit.reached else stopped

    def _explore(self, explored: Explored[S], start: S) -> str | None:
        """Note states in ``explored``. Return a message if the budget ran out, and else None."""
        # For each state expanded, its best move not yet tried, and then the rest of its moves.
        queue: list[tuple[float, int, int, Move[S], Iterator[Promise[S]]]] = []

        def offer(promises: Iterator[Promise[S]]) -> None:
            if promise := next(promises, None):
                heapq.heappush(queue, (*promise, promises))

        offer(explored.promises(start))
        stale = 0  # The new states since the last that was the best.
        while queue and stale != self.patience and not out_of_time():
            *_, move, others = heapq.heappop(queue)
            if len(explored.arrival) >= self.budget and move.state not in explored.arrival:
                return _out_of_budget("best-first search", self.budget)
            offer(others)
            if explored.reach(move):
                stale = 0 if explored.best is move.state else stale + 1
                offer(explored.promises(move.state))
        return None


@fields_may_be_added
@frozen
class Beam:
    """Advance level by level, keeping the ``width`` best new states of each.

    It ends when no state is left, after ``patience`` levels in a row with nothing better than
    the best, or, saying so, after ``budget`` states or ``seconds``.
    """

    width: int = field(default=5, validator=validator(check_whole, 1))
    budget: int = field(default=10_000, validator=validator(check_whole, 1))
    patience: int | None = field(default=5, validator=validator(check_whole, 1, optional=True))
    seconds: float | None = field(default=None, kw_only=True, validator=_seconds)
    requires: ClassVar[frozenset[str]] = frozenset({"value"})
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        explored = Explored(space, start)
        with time_limit(self.seconds) as limit:
            stopped = self._explore(explored, start)
        yield from explored.way_to_best()
        return timed_out("beam search", self.seconds) if limit.reached else stopped

    def _explore(self, explored: Explored[S], start: S) -> str | None:
        """Note states in ``explored``. Return a message if the budget ran out, and else None."""
        beam = [start]
        stale = 0  # The levels since the last that gave a new best.
        while beam and stale != self.patience:
            leader = explored.best
            with explored.space.round(self.width):
                ranked = explored.merged_promises(beam)
            fresh = (move for *_, move in ranked if move.state not in explored.arrival)
            beam = []
            for move in itertools.islice(fresh, self.width):
                if len(explored.arrival) >= self.budget:
                    return _out_of_budget("beam search", self.budget)
                explored.reach(move)
                beam.append(move.state)
            stale = stale + 1 if explored.best is leader else 0
        return None


def every_move(space: Space[S], start: S, budget: int) -> Iterator[Move[S]]:
    """Each edge within reach, breadth first. More than ``budget`` states are refused."""

    def refuse(count: str) -> LimitError:
        return LimitError(
            f"the space has {count} states, past the budget of {budget:,}; "
            "start from a smaller state, raise budget=, or use a strategy that does not enumerate"
        )

    least_states = space.at_least(start) if implements(space, CountsStates) else 1
    if least_states > budget:
        raise refuse(f"no fewer than {spell_count(least_states)}")
    # A state is taken to be half the size of the start, on average.
    check_held(least_states * space.size(start) // 2, least_states)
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
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Space[S], start: S) -> Iterator[Move[S]]:
        explored = Explored(space, start)
        for move in every_move(space, start, self.budget):
            explored.reach(move)
        yield from explored.way_to_best()
