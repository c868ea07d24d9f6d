"""Strategies that commit to each move as they go."""

from collections.abc import Container, Generator, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, ClassVar, Generic

from attrs import field, frozen

from treesearch.core.declarations import declared
from treesearch.core.errors import check_number, validator
from treesearch.core.space import Move, OrderedSpace, S, Space, Strategy, check_pairing
from treesearch.core.ties import difference
from treesearch.core.watching import searched


def best_move(
    moves: Iterable[Move[S]], *, stay: int | None = None, slack: float = 0.0
) -> Move[S] | None:
    """The move to the smallest state among those within ``slack`` of the highest gain.

    Of equal sizes the higher gain wins, then the first. ``stay`` is the size of the present
    state, if staying is allowed: it competes with a gain of 0, and None is returned if it wins.
    """
    options: list[tuple[float, int, Move[S] | None]] = [] if stay is None else [(0.0, stay, None)]
    options += [(move.gain, move.size, move) for move in moves]
    top = max((gain for gain, _, _ in options), default=0.0)
    good = [option for option in options if difference(option[0] + slack, top) >= 0]
    least = min((size for _, size, _ in good), default=0)
    good = [option for option in good if option[1] == least]
    top = max((gain for gain, _, _ in good), default=0.0)
    return next((move for gain, _, move in good if difference(gain, top) == 0), None)


@frozen
class _Sweep:
    slack: float = field(default=0.0, validator=validator(check_number, 0))
    requires: ClassVar[frozenset[str]] = frozenset({"places"})

    def _choose(self, space: OrderedSpace[S], state: S, place: Hashable) -> Move[S] | None:
        return best_move(space.moves_at(state, place), stay=space.size(state), slack=self.slack)


def _without_slack(sweep: _Sweep) -> bool:
    """Losses accepted within the slack could be won back by a rewrite, again and again."""
    return not sweep.slack


@frozen
class BottomUp(_Sweep):
    """Decide each place after those below it, from left to right.

    The smallest outcome within ``slack`` of the best is taken. A grafted branch is swept again.
    """

    walks: ClassVar[str] = "bottom-up"
    descends: ClassVar[bool] = False
    ends = property(_without_slack)

    def search(self, space: OrderedSpace[S], start: S) -> Iterator[Move[S]]:
        state = start
        todo = [(place, False) for place in reversed(space.places(state, None))]
        while todo:
            place, ready = todo.pop()
            if not ready:
                todo.append((place, True))
                todo += [(below, False) for below in reversed(space.places(state, place))]
            elif move := self._choose(space, state, place):
                yield move
                state = move.state
                if move.landing is not None:
                    todo.append((move.landing, False))


@frozen
class TopDown(_Sweep):
    """Decide each place before those below it, and go down only where nothing was cut.

    The smallest outcome within ``slack`` of the best is taken.
    """

    walks: ClassVar[str] = "top-down"
    descends: ClassVar[bool] = False
    ends = property(_without_slack)

    def search(self, space: OrderedSpace[S], start: S) -> Iterator[Move[S]]:
        state = start
        todo = list(reversed(space.places(state, None)))
        while todo:
            place = todo.pop()
            if move := self._choose(space, state, place):
                yield move
                state = move.state
                if move.landing is not None:
                    todo.append(move.landing)
            else:
                todo += reversed(space.places(state, place))


@frozen
class HillClimbing:
    """Take the best move until none gains, or ties and makes the state smaller."""

    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Space[S], start: S) -> Iterator[Move[S]]:
        state, ranked = start, searched(space).ranked
        while move := best_move(islice(ranked(state), 1), stay=space.size(state)):
            yield move
            state = move.state


@frozen
class GreedyDescent:
    """Take the best move, gain or loss, until none is left.

    A selection then picks among the states passed. Where moves can be undone, the descent
    ends rather than return to a state; and once it has accepted a loss, it rewrites only to shrink.
    """

    walks: ClassVar[str] = "greedy-descent"
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = True

    def search(self, space: Space[S], start: S) -> Iterator[Move[S]]:
        state = start
        passed = {start}
        ranked = searched(space).ranked
        barred: Container[str] = ()
        while True:
            size = space.size(state)
            move = next(
                (m for m in ranked(state) if m.operator not in barred or m.size < size), None
            )
            if move is None or move.state in passed:
                return
            yield move
            state = move.state
            passed.add(state)
            barred = getattr(space, "rewrites", ()) if move.gain < 0 else barred


class Relay(Generic[S]):
    """Passes a strategy's moves on, and then holds its reason for giving up, if it gave one."""

    def __init__(self, moves: Any) -> None:
        self._moves = moves
        self.reason: str | None = None

    def __iter__(self) -> Iterator[Move[S]]:
        self.reason = yield from self._moves


@frozen(init=False)
class Chain:
    """Run strategies one after another, each from where the last one ended."""

    stages: tuple[Strategy, ...]
    walks: ClassVar[str] = "chain"

    def __init__(self, *stages: Strategy) -> None:
        for stage in stages:
            check_pairing(stage, getattr(stage, "requires", ()), "a chain")
        self.__attrs_init__(stages)

    @property
    def requires(self) -> frozenset[str]:
        return frozenset(need for stage in self.stages for need in getattr(stage, "requires", ()))

    @property
    def ends(self) -> bool | None:
        """False if a stage may not end, True if all do, and None if that is not known."""
        known = {declared(stage, "ends", about="search") for stage in self.stages}
        return False if False in known else None if None in known else True

    @property
    def descends(self) -> Any:
        """As the last stage does."""
        return bool(self.stages) and declared(self.stages[-1], "descends", about="search")

    def search(self, space: Space[Any], start: S) -> Generator[Move[S], None, str | None]:
        state, reasons = start, []
        for stage in self.stages:
            moves: Relay[S] = Relay(stage.search(space, state))
            for move in moves:
                yield move
                state = move.state
            reasons.append(moves.reason)
        return "; ".join(filter(None, reasons)) or None
