"""Strategies that commit to each move as they go."""

from __future__ import annotations

from collections.abc import Container, Generator, Hashable, Iterable, Iterator
from itertools import islice
from typing import ClassVar, Generic, NamedTuple, cast

from attrs import field, frozen

from treesearch.core.errors import check_number, validator
from treesearch.core.space import (
    Move,
    OrderedSpace,
    S,
    Space,
    Strategy,
    StrategyTraits,
    check_strategy,
    rewrites_of,
)
from treesearch.core.ties import difference
from treesearch.core.watching import searched


class _Contender(NamedTuple, Generic[S]):
    gain: float
    size: int
    move: Move[S] | None  # None stands for staying.


def best_move(
    moves: Iterable[Move[S]], *, stay: int | None = None, slack: float = 0.0
) -> Move[S] | None:
    """The move to the smallest state among those within ``slack`` of the highest gain.

    Of equal sizes the higher gain wins, then the first. ``stay`` is the size of the present
    state, if staying is allowed: it competes with a gain of 0, and None is returned if it wins.
    """
    contenders: list[_Contender[S]] = [] if stay is None else [_Contender(0.0, stay, None)]
    contenders += [_Contender(move.gain, move.size, move) for move in moves]
    if not contenders:
        return None
    top_gain = max(each.gain for each in contenders)
    good = [each for each in contenders if difference(each.gain + slack, top_gain) >= 0]
    least_size = min(each.size for each in good)
    smallest = [each for each in good if each.size == least_size]
    top_gain = max(each.gain for each in smallest)
    return next(each.move for each in smallest if difference(each.gain, top_gain) == 0)


@frozen
class _Pass:
    """What `BottomUp` and `TopDown` share: each decides one place at a time."""

    slack: float = field(default=0.0, validator=validator(check_number, 0))
    requires: ClassVar[frozenset[str]] = frozenset({"places"})

    def _choose(self, space: OrderedSpace[S], state: S, place: Hashable) -> Move[S] | None:
        return best_move(space.moves_at(state, place), stay=space.size(state), slack=self.slack)


def _without_slack(sweep: _Pass) -> bool:
    """Whether a sweep has no slack, and so is sure to end.

    With slack it may accept a loss that a rewrite then wins back, again and again.
    """
    return not sweep.slack


@frozen
class BottomUp(_Pass):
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
            place, below_is_done = todo.pop()
            if not below_is_done:
                todo.append((place, True))
                todo += [(below, False) for below in reversed(space.places(state, place))]
            elif move := self._choose(space, state, place):
                yield move
                state = move.state
                if move.landing is not None:
                    todo.append((move.landing, False))


@frozen
class TopDown(_Pass):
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
        ranked = searched(space).ranked
        state = start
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
        watched = searched(space)
        watched.announce("by loss")
        state = start
        passed = {start}
        only_to_shrink: Container[str] = ()
        while True:
            size = space.size(state)
            allowed = (
                move
                for move in watched.ranked(state)
                if move.operator not in only_to_shrink or move.size < size
            )
            move = next(allowed, None)
            if move is None or move.state in passed:
                return
            yield move
            state = move.state
            passed.add(state)
            if move.gain < 0:
                only_to_shrink = rewrites_of(space)


class Relay(Generic[S]):
    """Passes a strategy's moves on, and then holds its reason for giving up, if it gave one."""

    def __init__(self, moves: Iterable[Move[S]]) -> None:
        self._moves = cast(Generator[Move[S], None, str | None], moves)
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
            check_strategy(stage)
        self.__attrs_init__(stages)

    @property
    def requires(self) -> frozenset[str]:
        """All that the stages require."""
        return frozenset().union(*(StrategyTraits.of(stage).requires for stage in self.stages))

    @property
    def ends(self) -> bool | None:
        """False if a stage may not end, True if all do, and None if that is not known."""
        of_stages = {StrategyTraits.of(stage).ends for stage in self.stages}
        if False in of_stages:
            return False
        return None if None in of_stages else True

    @property
    def descends(self) -> bool | None:
        """Whether the last stage goes on until no move is left."""
        return StrategyTraits.of(self.stages[-1]).descends if self.stages else False

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        state = start
        reasons = []
        for stage in self.stages:
            searched(space).announce(StrategyTraits.of(stage).order)
            moves: Relay[S] = Relay(stage.search(space, state))
            for move in moves:
                yield move
                state = move.state
            reasons.append(moves.reason)
        return "; ".join(filter(None, reasons)) or None
