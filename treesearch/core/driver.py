"""The one driver, which runs any strategy in any space."""

import warnings
from typing import Generic

from attrs import field, frozen

from treesearch.core.errors import BudgetWarning, MethodError
from treesearch.core.limits import check_held
from treesearch.core.local import Relay
from treesearch.core.space import Move, S, Space, Strategy, check_pairing
from treesearch.core.trace import Trace, Watched


@frozen(eq=False)
class Outcome(Generic[S]):
    """Where a search ended.

    Attributes:
        state: The last state.
        value: Its f, or None if the space has no global f.
        visited: The start plus every candidate that was scored.
        stopped: Why the strategy gave up early, or None if it finished.
        trace: The full record, if one was asked for.
    """

    state: S
    value: float | None
    visited: int
    stopped: str | None
    trace: Trace[S] | None = field(repr=False)


def search(space: Space[S], start: S, strategy: Strategy, *, trace: bool = False) -> Outcome[S]:
    """Run a strategy from a start. A search that stops on its budget warns and says so."""
    return walk(space, start, strategy, trace, keep=trace)[0]


def walk(
    space: Space[S], start: S, strategy: Strategy, trace: bool, *, keep: bool
) -> tuple[Outcome[S], list[Move[S]]]:
    """`search`, which with ``keep`` also returns the moves. They hold every state passed."""
    check_pairing(strategy, getattr(space, "offers", {"value"}), type(space).__name__)
    watched: Watched[S] = Watched(space, keep=trace)
    relay: Relay[S] = Relay(strategy.search(watched, start))
    state, moves, held = start, [], 0
    for move in relay:
        state = _follow(strategy, state, move)
        if keep:
            moves.append(move)
            held += move.size
            check_held(held, len(moves))
    if relay.reason:
        warnings.warn(relay.reason, BudgetWarning, stacklevel=3)
    record = None
    if trace:
        # A strategy may make a move of its own, as a combination rule does.
        offered = {move for look in watched.looks for move in look}
        looks = (*watched.looks, *((move,) for move in moves if move not in offered))
        record = Trace(space, start, state, tuple(moves), looks)
    return Outcome(state, space.value(state), 1 + watched.count, relay.reason, record), moves


def _follow(strategy: Strategy, state: S, move: Move[S]) -> S:
    if not isinstance(move, Move) or (move.source is not state and move.source != state):
        raise MethodError(
            f"{strategy!r} yielded {move!r}, which is not a move from the last state; "
            "yield only the moves that it commits to, in order"
        )
    return move.state
