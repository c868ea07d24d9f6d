"""A compression's trace, without the tables of rows that its space holds."""

from collections.abc import Iterator

from attrs import frozen

from combiners.compression.state import TreeSum
from treesearch.core.space import Move
from treesearch.core.trace import Trace


@frozen(eq=False)
class _Visited:
    """The part of a space that a search looked at."""

    values: dict[TreeSum, float | None]
    edges: tuple[Move[TreeSum], ...]

    def moves(self, state: TreeSum) -> Iterator[Move[TreeSum]]:
        return (move for move in self.edges if move.source is state)

    def value(self, state: TreeSum) -> float | None:
        return self.values.get(state)

    def size(self, state: TreeSum) -> int:
        return state.size


def ending_at(trace: Trace[TreeSum] | None, end: TreeSum) -> Trace[TreeSum] | None:
    """The selection may choose a state that the strategy only weighed. The path then goes there."""
    if trace is None:
        return None
    edges = tuple(move for look in trace.looks for move in look)
    start, taken = trace.start, trace.taken
    if all(move.state is not end for move in taken) and end is not start:
        leading = {move.state: move for move in edges}
        start, taken = end, ()
        while start in leading:
            start, taken = leading[start].source, (leading[start], *taken)
    states = start, trace.start, *(move.state for move in edges)
    visited = _Visited({state: trace.space.value(state) for state in states}, edges)
    return Trace(visited, start, end, taken, trace.looks, trace.kept.difference(taken))
