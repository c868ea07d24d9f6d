"""How a trace of a big search stays small: it makes moves and states again when they are read.

A look is a group of moves that a strategy was handed together.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, overload

from attrs import evolve

from treesearch.core.space import Move, OrderedSpace, S

BIG = 200
"""The size from which a state is worth making again, rather than keeping."""


class Round(NamedTuple):
    """The positions of some looks, whose moves competed for ``width`` places."""

    looks: range
    width: int


def itself(state: S) -> S:
    """Return the state. ``partial(itself, state)`` makes a move's state, and can be pickled."""
    return state


class RankedLook(Sequence[Move[S]]):
    """Many moves, the best first. Each is made when it is first read, and is then the same."""

    def __init__(self, ranked: Iterable[Move[S]], count: int) -> None:
        self.made: list[Move[S]] = []
        self._count = count
        self._rest: Iterator[Move[S]] = iter(ranked)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Move[S]: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Move[S]]: ...

    def __getitem__(self, index: int | slice) -> Move[S] | Sequence[Move[S]]:
        wanted = range(self._count)[index]  # A range resolves negative indices and slices.
        if isinstance(wanted, range):
            return tuple(self[at] for at in wanted)
        while len(self.made) <= wanted:
            self.made.append(next(self._rest))
        return self.made[wanted]

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it as a tuple of all its moves, since the iterator may not be picklable."""
        return tuple, (list(self),)


def made_moves(looks: Iterable[Sequence[Move[S]]]) -> Iterator[Move[S]]:
    """The moves that exist so far, which include all that the strategy has met."""
    for look in looks:
        yield from look.made if isinstance(look, RankedLook) else look


def holds_its_state(move: Move[S]) -> bool:
    """Whether a move's state was built before anyone asked for it."""
    return isinstance(move.make, partial) and move.make.func is itself


class Remake(Generic[S]):
    """A `Move.make` that can let go of a state that is already built.

    After `release`, it asks the space for the moves at the same place again, and builds the state
    of the one at ``index``.
    """

    def __init__(self, space: OrderedSpace[S], move: Move[S], index: int) -> None:
        self._at_hand: Callable[[], S] | None = move.make
        self._ask = partial(space.moves_at, move.source, move.place)
        self._index = index

    def release(self) -> None:
        self._at_hand = None

    def __call__(self) -> S:
        if self._at_hand is not None:
            return self._at_hand()
        same_move = list(self._ask())[self._index]
        return same_move.make()


def remakeable(space: OrderedSpace[S], look: Iterable[Move[S]]) -> Iterator[Move[S]]:
    """Yield the moves, giving a `Remake` to each that holds its state, so that it can let go."""
    n_seen_at: dict[Hashable, int] = {}
    for move in look:
        index = n_seen_at.get(move.place, 0)
        n_seen_at[move.place] = index + 1
        yield evolve(move, make=Remake(space, move, index)) if holds_its_state(move) else move
