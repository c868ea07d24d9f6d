"""The strategy of a compression."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import ClassVar

from attrs import field, frozen

from treesearch.compression.space import SIZES
from treesearch.compression.state import TreeSum
from treesearch.core.errors import check_number, check_whole, validator
from treesearch.core.space import Move
from treesearch.core.watching import Searched

_UP, _DOWN = 1, -1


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
    requires: ClassVar[frozenset[str]] = frozenset({SIZES})
    ends: ClassVar[bool] = True

    def search(self, space: Searched[TreeSum], start: TreeSum) -> Iterator[Move[TreeSum]]:
        """Yield the moves taken in ``space``, from ``start``."""
        state = start
        for _ in range(self.cycles):
            state = yield from _towards(space, state, self.overshoot, _UP)
            state = yield from _towards(space, state, 1.0, _DOWN)
        if start.n_nodes:
            yield from _towards(space, state, 0.0, _DOWN)


def _towards(
    space: Searched[TreeSum], state: TreeSum, multiple: float, direction: int
) -> Generator[Move[TreeSum], None, TreeSum]:
    """Go towards a multiple of the target, by the move that gains most for each node."""
    while True:
        wanted_size = int(multiple * space.target)
        if direction * (wanted_size - state.size) <= 0:
            return state
        moves = [move for move in space.moves_at(state, wanted_size) if _goes(move, direction)]
        if not moves:
            return state
        best = max(moves, key=_gain_per_node)
        yield best
        state = best.state


def _gain_per_node(move: Move[TreeSum]) -> float:
    return move.gain / max(abs(move.size - move.source.size), 1)


def _goes(move: Move[TreeSum], direction: int) -> bool:
    """Whether a move adds nodes, for `_UP`, or drops some, for `_DOWN`.

    Only the states' own nodes count, and not the one-leaf trees that ``size`` includes.
    """
    return direction * (move.state.n_nodes - move.source.n_nodes) > 0
