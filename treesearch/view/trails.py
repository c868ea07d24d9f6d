"""A search as every picture of it needs it: a trail of stops, joined by edges.

A stop is a state, and an edge is a move. The way is the stops that the search moved through. The
states that it explored, as a beam does, lie off the way.
"""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from attrs import evolve, field, frozen

from treesearch.core.errors import MethodError
from treesearch.core.looks import made_moves
from treesearch.core.space import Move, rewrites_of
from treesearch.core.trace import Trace, choices
from treesearch.fitting.curve import Curve
from treesearch.pruning.running import Result
from treesearch.tree.tree import Tree
from treesearch.view.captions import move_words
from treesearch.view.changes import changes

_MOST_EXPLORED = 300
"""The most states off the way that a trail holds."""
_FINISHED = "after the search, the method recounts, relabels or caps the tree that it picked"


@runtime_checkable
class TracedResult(Protocol):
    """The result of a search, which has a trace if one was asked for."""

    @property
    def trace(self) -> Trace[Any] | None: ...

    @property
    def stopped(self) -> str | None: ...


@runtime_checkable
class TracedModel(Protocol):
    """A fitted model that can keep the trace of its search, as a compressed one does."""

    @property
    def trace_(self) -> Trace[Any] | None: ...


Traced: TypeAlias = Trace[Any] | TracedResult | TracedModel
"""A trace over states of any kind, or something that holds one."""


class MoveKind(NamedTuple):
    """An operator's name, and whether its move rewrites the state rather than simplifying it."""

    operator: str
    rewrites: bool


@frozen(kw_only=True)
class Edge:
    """A move, as it is shown.

    Attributes:
        operator: The name of the kind of move.
        place: Where it applies, if at one place.
        words: What it does.
        gain: Its gain, or None if no search weighed it.
        size: The size of the state that it leads to.
        reason: Why it was taken or refused.
        rewrites: Whether it does more than simplify.
        move: The move itself, unless the edge stands for several or for a last step.
    """

    operator: str
    place: Hashable = None
    words: str
    gain: float | None = None
    size: int
    reason: str
    rewrites: bool = False
    move: Move[Hashable] | None = None

    @property
    def kind(self) -> MoveKind:
        """What decides the style of its line."""
        return MoveKind(self.operator, self.rewrites)


@frozen(eq=False)
class Stop:
    """A state that a search passed or explored.

    Attributes:
        state: The state.
        size: Its size.
        parent: The position of the stop that it was reached from, or −1.
        edge: The move from there.
        code: The Python that gives the state when it is put after `Trail.code`, such as ".tree".
        nearest: The refused moves from it that gain most.
        refused: How many moves from it were refused.
    """

    state: Hashable
    size: int
    parent: int = -1
    edge: Edge | None = None
    code: str = ""
    nearest: list[Edge] = field(factory=list)
    refused: int = 0

    @property
    def tree(self) -> Tree:
        """The state, in a search that is known to be over trees."""
        assert isinstance(self.state, Tree)
        return self.state


@frozen(eq=False)
class Trail:
    """One search.

    Attributes:
        name: What it is called.
        code: What gives its result in Python.
        stops: First the way that it took, then the states that it explored beside that.
        length: How many of the stops are on the way.
        end: The position of the stop that it returned, which need not be the last on the way.
        trace: Its record, if it has one.
        notes: What a reader should be told.
        curve: The scores that its selection picked by, if it left any.
    """

    name: str
    code: str
    stops: list[Stop]
    length: int
    end: int
    trace: Trace[Hashable] | None
    notes: list[str]
    curve: Curve[Tree] | None = None

    @property
    def start(self) -> Hashable:
        """The state that the search began at."""
        return self.stops[0].state

    @property
    def picked(self) -> int:
        """The position of the stop that the result was made from, before any last steps."""
        stop = self.stops[self.end]
        is_finished = stop.edge is not None and stop.edge.operator == "finish"
        return stop.parent if is_finished else self.end

    def way_to_end(self) -> list[Stop]:
        """The stops from the start to the result."""
        way = [self.stops[self.end]]
        while way[-1].parent >= 0:
            way.append(self.stops[way[-1].parent])
        return way[::-1]

    def value(self, stop: Stop) -> float | None:
        """The search's own f at a stop, or None if it has no f or never weighed that state."""
        is_unweighed = stop.edge is not None and stop.edge.gain is None
        if self.trace is None or is_unweighed:
            return None
        return self.trace.space.value(stop.state)


def trace_of(search: object) -> Trace[Hashable] | None:
    """The trace that something is or holds, if any."""
    trace, _ = _trace_and_code(search)
    return trace if isinstance(trace, Trace) else None


def _trace_and_code(search: object) -> tuple[object, str]:
    """A search's trace, and the Python that gets it from the search, such as ".trace".

    Anything that has no attribute for a trace is returned as it is, since it may be one itself.
    """
    if isinstance(search, TracedResult):
        return search.trace, ".trace"
    if isinstance(search, TracedModel):
        return search.trace_, ".trace_"
    return search, ""


def traced_trail(search: object, name: str = "", code: str = "", n_nearest: int = 3) -> Trail:
    """The trail of a `Trace`, or of anything that has one.

    Args:
        search: The trace, or what holds it.
        name: What the search is called.
        code: What gives ``search`` in Python.
        n_nearest: How many refused moves to keep at each stop.
    """
    trace, trace_code = _trace_and_code(search)
    if not isinstance(trace, Trace):
        raise MethodError(
            f"there is no record of a search in this {type(search).__name__}; give a tree and "
            "methods, or search with trace=True"
        )
    reader = _TraceReader(trace, trace_code, n_nearest)
    way = list(reader.way())
    end = _position_of(trace.end, way)
    if isinstance(search, Result):
        if search.tree == trace.end:
            way[end] = evolve(way[end], code=".tree")
        else:
            way.append(_stop_after_last_steps(search.tree, parent=end))
            end = len(way) - 1
    explored = reader.explored(first_position=len(way))

    notes = []
    if isinstance(search, TracedResult) and search.stopped:
        notes.append(f"{name}: {search.stopped}.")
    if len(explored) == _MOST_EXPLORED:
        notes.append(
            f"Of the {len(trace.kept):,} states that {name} explored, the first are shown."
        )
    curve = search.curve if isinstance(search, Result) else None
    return Trail(name, code, [*way, *explored], len(way), end, trace, notes, curve)


def _stop_after_last_steps(tree: Tree, parent: int) -> Stop:
    """The stop for a returned tree that differs from the one that the search ended at."""
    edge = Edge(operator="finish", words="last steps", size=tree.n_leaves, reason=_FINISHED)
    return Stop(tree, tree.n_leaves, parent, edge, ".tree")


def _position_of(state: Hashable, way: list[Stop]) -> int:
    """The position of the last stop at this very state, or else an equal one, or else any state."""
    backwards = range(len(way) - 1, -1, -1)
    for at in backwards:
        if way[at].state is state:
            return at
    for at in backwards:
        if way[at].state == state:
            return at
    return len(way) - 1


class _TraceReader:
    """Turns a trace into stops.

    States are told apart by ``id``, since comparing large trees would build them again.
    """

    def __init__(self, trace: Trace[Hashable], trace_code: str, n_nearest: int) -> None:
        self._trace = trace
        self._trace_code = trace_code
        self._rewrites = rewrites_of(trace.space)
        self._choices = choices(trace, n_nearest)
        self._reasons = {
            step.move: step.reason for choice in self._choices.values() for step in choice.pursued
        }
        self._positions = {id(trace.start): 0}

    def way(self) -> Iterator[Stop]:
        """The start, and a stop for each move taken."""
        taken = self._trace.taken
        start = self._trace.start
        # A search that came back to a state goes on from an equal one, not from the same object.
        # What it refused there is filed under the object that it went on from.
        onward = taken[0].source if taken else start
        self._positions[id(onward)] = 0
        size = self._trace.space.size(onward)
        nearest, n_refused = self._refusals(onward)
        yield Stop(start, size, -1, None, f"{self._trace_code}.start", nearest, n_refused)

        for index, move in enumerate(taken):
            position = index + 1
            onward = taken[position].source if position < len(taken) else move.state
            self._positions[id(move.state)] = position
            self._positions[id(onward)] = position
            yield self._stop(move, position - 1, f".taken[{index}]", onward)

    def explored(self, first_position: int) -> list[Stop]:
        """Stops for the states that the search went on from, off the way. Call `way` first."""
        stops: list[Stop] = []
        # A search by size reads the f of other states, but does not go on from them.
        only_compares = self._trace.order == "by size" and not self._trace.rounds
        if only_compares or not self._trace.kept:
            return stops
        for number, look in enumerate(self._trace.looks):
            for index, move in enumerate(made_moves([look])):
                if move not in self._trace.kept or id(move.state) in self._positions:
                    continue
                parent = self._positions.get(id(move.source))
                if parent is None:
                    continue
                self._positions[id(move.state)] = first_position + len(stops)
                stops.append(self._stop(move, parent, f".looks[{number}][{index}]", move.state))
                if len(stops) == _MOST_EXPLORED:
                    return stops
        return stops

    def _stop(self, move: Move[Hashable], parent: int, move_code: str, onward: Hashable) -> Stop:
        """The stop that a move leads to, with the moves that were refused from ``onward``."""
        edge = self._edge(move, self._reasons.get(move, ""))
        is_jump = move.place == ""  # A jump goes straight to a state, and applies at no one place.
        if is_jump and isinstance(move.source, Tree) and isinstance(move.state, Tree):
            # A jump does not say what it does, so the trees are compared.
            edge = evolve(edge, rewrites=bool(changes(move.source, move.state).rebuilt))
        code = f"{self._trace_code}{move_code}.state"
        nearest, n_refused = self._refusals(onward)
        return Stop(move.state, move.size, parent, edge, code, nearest, n_refused)

    def _refusals(self, state: Hashable) -> tuple[list[Edge], int]:
        """The best of the moves that were refused from a state, and the number of them all."""
        choice = self._choices[id(state)]
        return [self._edge(step.move, step.reason) for step in choice.nearest], choice.refused

    def _edge(self, move: Move[Hashable], reason: str) -> Edge:
        return Edge(
            operator=move.operator,
            place=move.place,
            words=move_words(move),
            gain=move.gain,
            size=move.size,
            reason=reason,
            rewrites=move.operator in self._rewrites,
            move=move,
        )
