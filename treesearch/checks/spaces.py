"""The contract of a space, which is tried on the states near a start."""

from collections.abc import Hashable, Iterator
from itertools import islice

from treesearch.checks.methods import gains_as_said
from treesearch.core.space import Move, S, Space

_MOST_STATES = 50
_MOST_MOVES = 50


def space_problems(space: Space[S], start: S) -> Iterator[str]:
    """A sentence for each promise that a space breaks."""
    if not isinstance(start, Hashable):
        yield f"states must be hashable, as tuples are; got a {type(start).__name__}"
        return
    states = [start]
    # The list is the queue of a breadth-first walk, so it grows while it is looped over.
    for state in islice(states, _MOST_STATES):
        value = space.value(state)
        moves = list(islice(space.moves(state), _MOST_MOVES))
        for move in moves:
            yield from _move_problems(space, state, move)
        again = islice(space.moves(state), _MOST_MOVES)
        if [move.state for move in again] != [move.state for move in moves]:
            yield f"listing the moves of {state!r} twice gave two lists; keep no state"
        if space.value(state) != value:
            yield f"listing the moves of {state!r} changed its value; keep no state"
        states += [move.state for move in moves if move.state not in states]


def _move_problems(space: Space[S], state: S, move: object) -> Iterator[str]:
    """A sentence for the first promise that a move from this state breaks, if it breaks any."""
    if not isinstance(move, Move):
        yield f"moves must give Move objects; got {move!r}"
    elif type(move.state).__hash__ is None:
        yield f"states must be hashable, as tuples are; got a {type(move.state).__name__}"
    elif move.source != state:
        yield f"{move!r} does not have the state that it was listed for as its source"
    elif move.size != space.size(move.state):
        yield f"the size of {move!r} is not that of the state that it leads to"
    elif not gains_as_said(move, space):
        yield f"the gain of {move!r} is not the change in value"
