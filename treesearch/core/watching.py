"""The space as a strategy meets it. It counts and records, so strategies hold no logging."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, cast

import numpy as np

from treesearch.core.clock import out_of_time
from treesearch.core.declarations import implements
from treesearch.core.errors import LimitError
from treesearch.core.limits import MAX_TRACED_MOVES
from treesearch.core.looks import (
    BIG,
    RankedLook,
    Remake,
    Round,
    holds_its_state,
    itself,
    made_moves,
    remakeable,
)
from treesearch.core.progress import Report
from treesearch.core.space import (
    Move,
    Order,
    OrderedSpace,
    RanksMoves,
    S,
    SamplesMoves,
    Space,
    abilities_of,
)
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
        self._space = space
        self._ranker: RanksMoves[S] | None = space if implements(space, RanksMoves) else None
        self._sampler: SamplesMoves[S] | None = space if implements(space, SamplesMoves) else None
        self._progress = progress
        self._total = total
        self._n_asked = 0
        self._n_scored = 0
        self._order: Order | None = None
        # The rest serves a trace. A look is a group of moves that were handed out together.
        self._record = record
        self._looks: list[Sequence[Move[S]]] = []
        self._pursued: list[S] = []
        self._rounds: list[Round] = []
        self._last_built: list[Remake[S]] = []
        self._builds_states = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._space, name)

    def moves(self, state: S) -> Iterable[Move[S]]:
        """The moves from a state, in a fixed order."""
        if not self._goes_on_from(state):
            return ()
        return self._hand_out(self._without_held_states(self._space.moves(state)))

    def moves_at(self, state: S, place: Hashable) -> Iterable[Move[S]]:
        """The moves at one place, in a space that offers ``"places"``."""
        if not self._goes_on_from(state):
            return ()
        moves = cast(OrderedSpace[S], self._space).moves_at(state, place)
        return self._hand_out(self._without_held_states(moves))

    def ranked(self, state: S) -> Iterator[Move[S]]:
        """The moves by falling gain, then rising size. A big space makes each only on demand.

        Moves of infinite gain mend something that is forbidden. Of those, the one that keeps most
        comes first, since their gains do not tell how much else they would cost.
        """
        return _gentlest_repair_first(self._by_gain(state))

    def sample(self, state: S, random: np.random.Generator) -> Move[S] | None:
        """One move at random, or None if there is none."""
        if self._sampler is None:
            moves = tuple(self.moves(state))
            return moves[random.integers(len(moves))] if moves else None
        move = self._sampler.sample(state, random) if self._goes_on_from(state) else None
        if move is not None:
            self._hand_out([move])
        return move

    def value(self, state: S) -> float | None:
        """The state's f. Each call counts as a visit."""
        self._goes_on_from(state)
        self._n_scored += 1
        return self._space.value(state)

    def recall(self, state: S) -> float | None:
        """The f of a state that has been counted: the start, or where an offered move leads."""
        self._note_pursued(state)
        return self._space.value(state)

    def size(self, state: S) -> int:
        """What ties are broken by."""
        return self._space.size(state)

    def jump(self, state: S, target: S, name: str = "jump") -> Move[S]:
        """A move straight to a state that the strategy has built itself."""
        before = self._space.value(state)
        after = self._space.value(target)
        gain = 0.0 if before is None or after is None else difference(after, before)
        return Move(name, "", gain, self.size(target), state, partial(itself, target))

    def announce(self, order: Order | None) -> None:
        """Say how the states that follow are ordered: "by loss", "by size" or None for no order.

        Cross-validation matches a fold's states to these by that order. Unlike a declaration, an
        announcement also reaches it through a strategy that wraps this one.
        """
        self._order = order

    @contextmanager
    def round(self, width: int) -> Iterator[None]:
        """Say that the moves asked for meanwhile compete for ``width`` places, as in a beam.

        The new states of highest f win. A trace then gives its reasons by rounds.
        """
        first_look = len(self._looks)
        yield
        if len(self._looks) > first_look:
            self._rounds.append(Round(range(first_look, len(self._looks)), width))

    def _by_gain(self, state: S) -> Iterator[Move[S]]:
        """The moves by falling gain: sorted here, or by a space that can rank them on demand."""
        traced_in_full = self._record and (self._n_scored < _LISTED or self._builds_states)
        if traced_in_full or self._ranker is None:
            listed = tuple(self.moves(state))
            order = best_first([move.gain for move in listed], [move.size for move in listed])
            return (listed[index] for index in order)

        moves = self._ranker.ranked(state) if self._goes_on_from(state) else ()
        if self._record:
            look = RankedLook(moves, len(moves)) if isinstance(moves, Sized) else tuple(moves)
            self._count_and_record(look)
            return iter(look)
        if isinstance(moves, Sized):
            self._n_scored += len(moves)
            return iter(moves)
        return self._counted_as_read(moves)

    def _goes_on_from(self, state: S) -> bool:
        """Note that the strategy goes on from a state, and say whether it has time to."""
        self._n_asked += 1
        if self._progress:
            done = min(self._n_asked, self._total) if self._total else self._n_asked
            self._progress(done, self._total)
        self._note_pursued(state)
        return not out_of_time()

    def _note_pursued(self, state: S) -> None:
        if self._record:
            self._pursued.append(state)

    def _without_held_states(self, moves: Iterable[Move[S]]) -> Iterable[Move[S]]:
        """The moves, changed so that a trace need not keep the big states of those refused.

        Some moves are scored by building their state. Each holds it only until the next look that
        has such moves, and after that builds it again if it is read.
        """
        if not self._record or "places" not in abilities_of(self._space):
            return moves
        look = tuple(moves)
        if not any(map(holds_its_state, look)):
            return look
        self._builds_states = True
        if self.size(look[0].source) < BIG:
            return look
        for remake in self._last_built:
            remake.release()
        look = tuple(remakeable(cast(OrderedSpace[S], self._space), look))
        self._last_built = [move.make for move in look if isinstance(move.make, Remake)]
        return look

    def _counted_as_read(self, moves: Iterable[Move[S]]) -> Iterator[Move[S]]:
        for move in moves:
            self._n_scored += 1
            yield move

    def _hand_out(self, moves: Iterable[Move[S]]) -> tuple[Move[S], ...]:
        look = tuple(moves)
        self._count_and_record(look)
        return look

    def _count_and_record(self, look: Sequence[Move[S]]) -> None:
        self._n_scored += len(look)
        if not (self._record and look):
            return
        if self._n_scored > MAX_TRACED_MOVES:
            raise LimitError(
                f"the search looked at over {MAX_TRACED_MOVES:,} moves, too many to trace; "
                "trace a smaller start, or search without a trace"
            )
        self._looks.append(look)


def _gentlest_repair_first(ranked: Iterator[Move[S]]) -> Iterator[Move[S]]:
    """The ranked moves, with those of infinite gain at their head put in falling order of size."""
    repairs = []
    move = next(ranked, None)
    while move is not None and move.gain == math.inf:
        repairs.append(move)
        move = next(ranked, None)
    yield from sorted(repairs, key=lambda repair: -repair.size)
    if move is not None:
        yield move
        yield from ranked


def searched(space: Space[S]) -> Searched[S]:
    """The space as a `Searched`. A strategy may also be called directly, on a bare space."""
    return space if isinstance(space, Searched) else Searched(space)


# What follows is for the driver. These are functions, so that strategies do not see them.


def visits(space: Searched[S]) -> int:
    """The start, plus the moves and states that the strategy was given scores of."""
    return 1 + space._n_scored


def announced_order(space: Searched[S]) -> Order | None:
    return space._order


def rounds_of(space: Searched[S]) -> tuple[Round, ...]:
    return tuple(space._rounds)


def looks_of(space: Searched[S]) -> tuple[list[Sequence[Move[S]]], frozenset[Move[S]]]:
    """Return each group of moves handed out, and the moves whose states were explored further."""
    pursued = set(map(id, space._pursued))
    built = (move for move in made_moves(space._looks) if move.is_made)
    return space._looks, frozenset(move for move in built if id(move.state) in pursued)
