"""The space as a strategy meets it. It counts and records, so strategies hold no logging."""

from collections.abc import Hashable, Iterable, Iterator, Sequence, Sized
from functools import partial
from typing import Any, Generic, cast

import numpy as np

from treesearch.core.clock import out_of_time
from treesearch.core.errors import LimitError
from treesearch.core.limits import MAX_TRACED_MOVES
from treesearch.core.looks import (
    BIG,
    RankedLook,
    Remake,
    holds_its_state,
    itself,
    made_moves,
    note_origin,
    remakeable,
    set_aside,
)
from treesearch.core.progress import Report
from treesearch.core.space import Move, S, Space
from treesearch.core.ties import best_first, difference

_LISTED = 20_000
"""After so many moves, a trace keeps each ranking as it is, and does not list its moves."""


class Searched(Generic[S]):
    """What ``search`` is given: any `Space`, with the methods that all strategies may use.

    Other attributes are the space's own. Past a time limit there are no more moves.
    """

    def __init__(
        self,
        space: Space[S],
        *,
        record: bool = False,
        progress: Report | None = None,
        total: int | None = None,
    ) -> None:
        self._space: Any = space
        self._record, self._progress, self._total = record, progress, total
        self._looks: list[Sequence[Move[S]]] = []
        self._built: list[Remake[S]] = []
        self._builds_states = False
        self._pursued: list[S] = []
        self._scored = self._asked = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._space, name)

    def moves(self, state: S) -> Iterable[Move[S]]:
        """The moves from a state, in a fixed order."""
        return self._note(self._lightened(self._space.moves(state))) if self._ask(state) else ()

    def moves_at(self, state: S, place: Hashable) -> Iterable[Move[S]]:
        """The moves at one place, in a space that offers ``"places"``."""
        if not self._ask(state):
            return ()
        return self._note(self._lightened(self._space.moves_at(state, place)))

    def ranked(self, state: S) -> Iterator[Move[S]]:
        """The moves by falling gain, then rising size. A big space makes each only on demand."""
        lists = self._record and (self._scored < _LISTED or self._builds_states)
        if lists or not hasattr(self._space, "ranked"):
            look = tuple(self.moves(state))
            order = best_first([move.gain for move in look], [move.size for move in look])
            return (look[index] for index in order)
        moves = self._space.ranked(state) if self._ask(state) else ()
        if self._record:
            kept = RankedLook[S](moves) if isinstance(moves, Sized) else tuple(moves)
            self._keep(kept)
            return iter(kept)
        if not isinstance(moves, Sized):
            return self._counting(moves)
        self._scored += len(moves)
        return iter(cast(Iterable[Move[S]], moves))

    def sample(self, state: S, random: np.random.Generator) -> Move[S] | None:
        """One move at random, or None if there is none."""
        if not hasattr(self._space, "sample"):
            look = tuple(self.moves(state))
            return look[random.integers(len(look))] if look else None
        move = self._space.sample(state, random) if self._ask(state) else None
        return move and self._note([move])[0]

    def value(self, state: S) -> float | None:
        """The state's f. Each call counts as a visit."""
        self._ask(state)
        self._scored += 1
        return cast(float | None, self._space.value(state))

    def recall(self, state: S) -> float | None:
        """The f of a state that has been counted: the start, or where an offered move leads."""
        self._pursue(state)
        return cast(float | None, self._space.value(state))

    def size(self, state: S) -> int:
        """What ties are broken by."""
        return cast(int, self._space.size(state))

    def jump(self, state: S, target: S, name: str = "jump") -> Move[S]:
        """A move straight to a state that the strategy has built itself."""
        before, after = self._space.value(state), self._space.value(target)
        gain = 0.0 if before is None else difference(after, before)
        return Move(name, "", gain, self.size(target), state, partial(itself, target))

    def _ask(self, state: S) -> bool:
        """Note that the strategy goes on from a state, and say whether it has time to."""
        self._asked += 1
        if self._progress:
            self._progress(min(self._asked, self._total or self._asked), self._total)
        self._pursue(state)
        return not out_of_time()

    def _pursue(self, state: S) -> None:
        if not self._record:
            return
        if self._pursued and self._pursued[-1] is not state:
            set_aside(self._pursued[-1])
        self._pursued.append(state)

    def _lightened(self, moves: Iterable[Move[S]]) -> Iterable[Move[S]]:
        """A graft is scored by building its tree, and a trace must not keep all those refused."""
        if not self._record or "places" not in getattr(self._space, "offers", ()):
            return moves
        look = tuple(moves)
        if any(map(holds_its_state, look)):
            self._builds_states = True
            if self.size(look[0].source) >= BIG:
                for remake in self._built:
                    remake.release()
                look = tuple(remakeable(self._space, look))
                self._built = [move.make for move in look if isinstance(move.make, Remake)]
        return look

    def _counting(self, moves: Iterable[Move[S]]) -> Iterator[Move[S]]:
        for move in moves:
            self._scored += 1
            yield move

    def _note(self, moves: Iterable[Move[S]]) -> tuple[Move[S], ...]:
        look = tuple(moves)
        self._keep(look)
        return look

    def _keep(self, look: Sequence[Move[S]]) -> None:
        self._scored += len(look)
        if self._record and look:
            if self._scored > MAX_TRACED_MOVES:
                raise LimitError(
                    f"the search looked at over {MAX_TRACED_MOVES:,} moves, too many to trace; "
                    "trace a smaller start, or search without a trace"
                )
            self._looks.append(look)


def searched(space: Space[S]) -> Searched[S]:
    """A strategy may also be called directly, on a bare space."""
    return space if isinstance(space, Searched) else Searched(space)


def visits(space: Searched[S]) -> int:
    return 1 + space._scored


def arrive(space: Searched[S], move: Move[S]) -> None:
    """Note that a move's state is in use, so that a trace can later set it aside."""
    if space._record and move.size >= BIG:
        note_origin(move.state, move.source, move.place)
        set_aside(move.source)


def looks_of(space: Searched[S]) -> tuple[list[Sequence[Move[S]]], frozenset[Move[S]]]:
    """Each group of moves handed out, and those whose states the strategy went on from."""
    pursued = set(map(id, space._pursued))
    moves = made_moves(space._looks)
    return space._looks, frozenset(m for m in moves if m.is_made and id(m.state) in pursued)
