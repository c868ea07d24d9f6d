"""The strategy of a compression."""

from collections.abc import Generator, Iterator
from typing import Any, ClassVar

from attrs import field, frozen

from treesearch.core.errors import check_number, check_whole, validator
from treesearch.core.space import Move


@frozen
class GrowAndPrune:
    """Grow past the size aimed at, and drop back to it; then again.

    Splits that later ones have made needless are thus exchanged for better. A search that
    started from trees has seen no small sums, so it ends by dropping all.

    Attributes:
        overshoot: How far to grow, as a multiple of the size aimed at.
        cycles: How many times.
    """

    overshoot: float = field(default=1.6, validator=validator(check_number, 1))
    cycles: int = field(default=2, validator=validator(check_whole, 1))
    requires: ClassVar[frozenset[str]] = frozenset({"sizes"})
    ends: ClassVar[bool] = True

    def search(self, space: Any, start: Any) -> Iterator[Move[Any]]:
        """Yield the moves taken in ``space``, from ``start``."""
        state = start
        for _ in range(self.cycles):
            state = yield from _towards(space, state, self.overshoot, 1)
            state = yield from _towards(space, state, 1.0, -1)
        if start.n_nodes:
            yield from _towards(space, state, 0.0, -1)


def _towards(space: Any, state: Any, multiple: float, sign: int) -> Generator[Move[Any], None, Any]:
    """Take the move that gains most for each node, while there is one in this direction."""
    while sign * ((goal := int(multiple * space.target)) - (size := space.size(state))) > 0:
        moves = [move for move in space.moves_at(state, goal) if _advances(move, sign)]
        if not moves:
            break
        move = max(moves, key=lambda move: move.gain / max(abs(move.size - size), 1))
        yield move
        state = move.state
    return state


def _advances(move: Move[Any], sign: int) -> bool:
    """A dropped stump may leave lone leaves in its place, and so the size as it was."""
    return bool(sign * (move.state.n_nodes - move.source.n_nodes) > 0)
