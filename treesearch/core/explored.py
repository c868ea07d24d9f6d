"""The memory of a strategy that explores first, and then commits to the best state that it saw."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import Generic, TypeAlias, cast

from treesearch.core.declarations import implements
from treesearch.core.limits import check_held
from treesearch.core.space import Move, S, SharesMemory, Space
from treesearch.core.ties import coarse, difference
from treesearch.core.watching import searched

Promise: TypeAlias = tuple[float, int, int, Move[S]]
"""A move, after three numbers that sort the most promising first.

They are minus the f that it leads to, its size, and the turn at which its source was expanded.
"""


class Explored(Generic[S]):
    """The states reached so far, the way to each, and the best of them.

    Attributes:
        arrival: The move by which each state was first reached; None for the start.
        values: Each state's f.
        best: The state of highest f, and of those the smallest.
    """

    def __init__(self, space: Space[S], start: S) -> None:
        self.space = searched(space)
        self.arrival: dict[S, Move[S] | None] = {start: None}
        # Without a global f, gains are added up along the way.
        self.values = {start: self.space.recall(start) or 0.0}
        self.best = start
        self._expansions = itertools.count()
        self._held = 0  # The memory that the states take, in units of size.
        self._footprint = space.footprint if implements(space, SharesMemory) else _size_of

    def reach(self, move: Move[S]) -> bool:
        """Note where a move leads, and say whether that state is new."""
        state = move.state
        if state in self.arrival:
            return False
        self.arrival[state] = move
        self._held += self._footprint(move)
        check_held(self._held, len(self.arrival))
        value = self.space.recall(state)
        self.values[state] = self.values[move.source] + move.gain if value is None else value
        lead = difference(self.values[state], self.values[self.best])
        if lead > 0 or (lead == 0 and move.size < self.space.size(self.best)):
            self.best = state
        return True

    def promises(self, state: S) -> Iterator[Promise[S]]:
        """The moves from a state, the most promising first."""
        value, turn = self.values[state], next(self._expansions)
        if math.isfinite(value):
            return ((-coarse(value + m.gain), m.size, turn, m) for m in self.space.ranked(state))
        # From an infinite f, gains do not tell where moves lead.
        keyed = (
            (-coarse(cast(float, self.space.recall(m.make()))), m.size, turn, m)
            for m in self.space.moves(state)
        )
        return iter(sorted(keyed, key=_key))

    def merged_promises(self, states: list[S]) -> Iterator[Promise[S]]:
        """The moves from several states, the most promising of them all first."""
        return heapq.merge(*map(self.promises, states), key=_key)

    def way_to_best(self) -> list[Move[S]]:
        way, state = [], self.best
        while move := self.arrival[state]:
            way.append(move)
            state = move.source
        return way[::-1]


def _size_of(move: Move[S]) -> int:
    return move.size


def _key(promise: Promise[S]) -> tuple[float, int, int]:
    return promise[:3]
