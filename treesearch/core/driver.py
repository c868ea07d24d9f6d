"""The one driver, which runs any strategy in any space."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable
from time import process_time
from typing import Generic

from attrs import field, frozen

from treesearch.core.clock import time_limit, timed_out
from treesearch.core.errors import BudgetWarning, MethodError, check_number
from treesearch.core.limits import MAX_RETURNS, check_held
from treesearch.core.local import Relay
from treesearch.core.looks import made_moves
from treesearch.core.metering import add_effort
from treesearch.core.progress import Report, progress_bar
from treesearch.core.space import (
    Move,
    Order,
    S,
    Space,
    Strategy,
    StrategyTraits,
    abilities_of,
    check_pairing,
    rewrites_of,
)
from treesearch.core.trace import Trace
from treesearch.core.values import fields_may_be_added
from treesearch.core.watching import Searched, announced_order, looks_of, rounds_of, visits


@fields_may_be_added
@frozen(eq=False)
class Outcome(Generic[S]):
    """Where a search ended.

    Attributes:
        state: The last state.
        value: Its f, or None if the space has no global f.
        visited: The start, plus every move and state that the strategy had scored.
        stopped: Why the strategy gave up early, or None if it finished.
        trace: The full record, if one was asked for.
        order: How the strategy said that its states are ordered: "by loss", "by size" or None.
    """

    state: S
    value: float | None
    visited: int
    stopped: str | None
    trace: Trace[S] | None = field(repr=False)
    order: Order | None = field(default=None, repr=False)


@frozen
class Watch:
    """How a search is followed. See `search`."""

    trace: bool = False
    seconds: float | None = None
    progress: bool | Report | None = None

    def __attrs_post_init__(self) -> None:
        if self.seconds is not None:
            check_number("seconds", self.seconds, 0, strict=True)


def search(
    space: Space[S],
    start: S,
    strategy: Strategy,
    *,
    trace: bool = False,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> Outcome[S]:
    """Run a strategy from a start. A search that stops on a budget warns and says so.

    Args:
        space: The states and their moves.
        start: The first state.
        strategy: What walks the space.
        trace: Record the search, refused moves too. The result is the same.
        seconds: After this long the space offers no more moves, and the strategy winds down.
        progress: True for a bar on stderr, or a function of (done, total or None).
    """
    return walk(space, start, strategy, Watch(trace, seconds, progress))


def walk(
    space: Space[S],
    start: S,
    strategy: Strategy,
    watch: Watch,
    on_move: Callable[[Move[S]], None] | None = None,
) -> Outcome[S]:
    """Do what `search` does, and call ``on_move`` with each move that the strategy commits to."""
    check_pairing(strategy, abilities_of(space), type(space).__name__)
    traits = StrategyTraits.of(strategy)
    may_circle = rewrites_of(space) and not traits.ends
    returns: Counter[S] = Counter()
    path: KeptMoves[S] = KeptMoves()
    state = start
    began = process_time()
    with progress_bar(watch.progress, "Searching") as report, time_limit(watch.seconds) as limit:
        watched = Searched(space, record=watch.trace, progress=report, total=traits.budget)
        relay = Relay(strategy.search(watched, start))
        for move in relay:
            state = _follow(strategy, state, move)
            if may_circle:
                _count_return(strategy, state, returns)
            if watch.trace:
                path.keep(move)
            if on_move is not None:
                on_move(move)

    add_effort(visits(watched), process_time() - began)
    stopped = timed_out("the search", watch.seconds) if limit.reached else relay.reason
    if stopped:
        warnings.warn(stopped, BudgetWarning, stacklevel=3)
    order = None
    if traits.descends is not False:  # It is None if the strategy does not say.
        order = announced_order(watched) or traits.order
    trace = _record(space, watched, start, state, path.moves, order) if watch.trace else None
    return Outcome(state, space.value(state), visits(watched), stopped, trace, order)


class KeptMoves(Generic[S]):
    """Moves in the order taken. They hold their states, so there is a limit to how many fit."""

    def __init__(self) -> None:
        self.moves: list[Move[S]] = []
        self._held = 0

    def keep(self, move: Move[S]) -> None:
        self.moves.append(move)
        self._held += move.size
        check_held(self._held, len(self.moves))


def _follow(strategy: Strategy, state: S, move: Move[S]) -> S:
    """Return the state that a move leads to, once it is known to start from this one."""
    if not isinstance(move, Move) or (move.source is not state and move.source != state):
        raise MethodError(
            f"{strategy!r} yielded {move!r}, which is not a move from the last state; "
            "yield only the moves that it commits to, in order"
        )
    return move.state


def _count_return(strategy: Strategy, state: S, returns: Counter[S]) -> None:
    """Count an arrival at a state, and raise if the strategy seems to be going in circles."""
    returns[state] += 1
    if returns[state] > MAX_RETURNS:
        raise MethodError(
            f"{strategy!r} came back to one state {MAX_RETURNS:,} times, and with operators that "
            "rewrite it could loop for ever; make it remember states or demand a gain, or if it "
            "has a budget, declare ends = True"
        )


def _record(
    space: Space[S],
    watched: Searched[S],
    start: S,
    end: S,
    moves: list[Move[S]],
    order: Order | None,
) -> Trace[S]:
    looks, kept = looks_of(watched)
    # A strategy may make a move of its own, as a combination rule does.
    offered = set(made_moves(looks))
    made_by_strategy = ((move,) for move in moves if move not in offered)
    return Trace(
        space,
        start,
        end,
        taken=tuple(moves),
        looks=(*looks, *made_by_strategy),
        kept=kept.difference(moves),
        rounds=rounds_of(watched),
        order=order,
    )
