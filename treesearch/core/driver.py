"""The one driver, which runs any strategy in any space."""

import warnings
from typing import Any, Generic

from attrs import field, frozen

from treesearch.core.errors import BudgetWarning, MethodError
from treesearch.core.local import relay
from treesearch.core.space import Move, S, Space, Strategy, check_pairing
from treesearch.core.trace import Trace, Watched


@frozen(eq=False)
class Outcome(Generic[S]):
    """Where a search ended.

    Attributes:
        state: The last state.
        value: Its f, or None if the space has no global f.
        moves: The moves committed to.
        visited: The start plus every candidate that was scored.
        stopped: Why the strategy gave up early, or None if it finished.
        trace: The full record, if one was asked for.
    """

    state: S
    value: float | None
    moves: tuple[Move[S], ...] = field(repr=False)
    visited: int
    stopped: str | None
    trace: Trace[S] | None = field(repr=False)


def search(space: Space[S], start: S, strategy: Strategy, *, trace: bool = False) -> Outcome[S]:
    """Run a strategy from a start. A search that stops on its budget warns and says so."""
    check_pairing(strategy, getattr(space, "offers", {"value"}), type(space).__name__)
    watched: Watched[S] = Watched(space, keep=trace)
    moves: list[Move[S]] = []
    stopped = relay(strategy.search(watched, start), moves)
    state = _follow(strategy, start, moves)
    if stopped:
        warnings.warn(stopped, BudgetWarning, stacklevel=2)
    record = None
    if trace:
        # A strategy may make a move of its own, as a combination rule does.
        offered = {move for look in watched.looks for move in look}
        looks = (*watched.looks, *((move,) for move in moves if move not in offered))
        record = Trace(space, start, state, tuple(moves), looks)
    return Outcome(state, space.value(state), tuple(moves), 1 + watched.count, stopped, record)


def _follow(strategy: Strategy, state: S, moves: list[Any]) -> S:
    for move in moves:
        if not isinstance(move, Move) or (move.source is not state and move.source != state):
            raise MethodError(
                f"{strategy!r} yielded {move!r}, which is not a move from the last state; "
                "yield only the moves that it commits to, in order"
            )
        state = move.state
    return state
