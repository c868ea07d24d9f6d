"""The ways that searches took, as every picture of them needs it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve, field, frozen

from treesearch.core.errors import LimitError, MethodError
from treesearch.core.limits import MAX_FOLLOWED_NODES
from treesearch.core.looks import made_moves, set_aside
from treesearch.core.space import Move
from treesearch.core.trace import Choice, Trace, choices
from treesearch.data.dataset import Data
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.method import Method
from treesearch.pruning.prune import prune
from treesearch.pruning.running import Result
from treesearch.study.design import distinct
from treesearch.tree.tree import Tree
from treesearch.view.captions import move_words
from treesearch.view.changes import changes
from treesearch.view.colours import METHOD_COLOURS

_MOST_KEPT = 300
_FINISHED = "after the search, the method recounts, relabels or caps the tree that it picked"
_UNTRACED = "its moves were not recorded"


@frozen
class Edge:
    """A move, as it is shown. ``gain`` is None where no search weighed it."""

    operator: str
    place: Any
    words: str
    gain: float | None
    size: int
    reason: str
    rewrites: bool = False
    move: Move[Any] | None = None


@frozen(eq=False)
class Stop:
    """A state that a search passed or explored.

    Attributes:
        state: The state.
        size: Its size.
        parent: The position of the stop that it was reached from, or −1.
        edge: The move from there.
        code: What gives the state in Python, when it follows the search's result.
        nearest: The refused moves from it that gain most.
        refused: How many moves from it were refused.
    """

    state: Any
    size: int
    parent: int
    edge: Edge | None
    code: str
    nearest: list[Edge] = field(factory=list)
    refused: int = 0


@frozen(eq=False)
class Trail:
    """One search.

    Attributes:
        name: What it is called.
        code: What gives its result in Python.
        stops: First the way that it took, then the states that it explored beside that.
        length: How many of the stops are on the way.
        end: The position of the stop that it returned.
        trace: Its record, if it has one.
        notes: What a reader should be told.
    """

    name: str
    code: str
    stops: list[Stop]
    length: int
    end: int
    trace: Trace[Any] | None
    notes: list[str]

    def way_to_end(self) -> list[Stop]:
        way = [self.stops[self.end]]
        while way[-1].parent >= 0:
            way.append(self.stops[way[-1].parent])
        return way[::-1]

    def value(self, stop: Stop) -> float | None:
        """The search's own f, where it has one. What it did not weigh has none."""
        unweighed = stop.edge is not None and stop.edge.gain is None
        return None if self.trace is None or unweighed else self.trace.space.value(stop.state)


def trace_of(searched: Any) -> Trace[Any] | None:
    trace = getattr(searched, "trace", getattr(searched, "trace_", searched))
    return trace if isinstance(trace, Trace) else None


def trails_of(subject: Any, methods: Any, train: Data | None, holdout: Data | None) -> list[Trail]:
    """The trails of some methods on a tree, or those of searches that have been run."""
    if not isinstance(subject, Tree):
        if methods:
            raise MethodError(
                f"methods need a Tree to start from; got {type(subject).__name__}. Give a tree and "
                "methods, or a traced search alone"
            )
        return [traced_trail(*own) for own in _named(subject, "result", "results")]
    trails = []
    for name, given, code in _named(methods or [], "methods", "methods"):
        if isinstance(given, Result | Trace):
            result = given
        else:
            result = _run(subject, as_method(given), train, holdout)
            code = _call(repr(given) if isinstance(given, str) else code, result, train, holdout)
        trails.append(_tree_trail(subject, name, result, code))
    return trails


def check_path_count(count: int) -> None:
    if count > len(METHOD_COLOURS):
        raise MethodError(f"{count} paths cannot be told apart; draw up to {len(METHOD_COLOURS)}")


def _named(given: Any, one: str, several: str) -> list[tuple[str, Any, str]]:
    """Each search with its name, and with what it is called in a line of Python."""
    if isinstance(given, Mapping):
        listed = [(str(name), own, f"{several}[{name!r}]") for name, own in given.items()]
    elif isinstance(given, Sequence) and not isinstance(given, str):
        listed = [(_name(own), own, f"{several}[{at}]") for at, own in enumerate(given)]
    else:
        listed = [(_name(given), given, one)]
    check_path_count(len(listed))
    if not listed and one != several:
        raise MethodError("there is nothing to show; give a tree, or at least one traced search")
    named: dict[str, tuple[str, Any, str]] = {}
    for name, own, code in listed:
        unique = distinct(name, named)
        named[unique] = unique, own, code
    return list(named.values())


def _name(given: Any) -> str:
    if isinstance(given, Method):
        return given.name or "method"
    return given if isinstance(given, str) else "search"


def _run(tree: Tree, method: Method, train: Data | None, holdout: Data | None) -> Result:
    if tree.n_nodes <= MAX_FOLLOWED_NODES:
        with suppress(LimitError):
            return prune(tree, method, train=train, holdout=holdout, trace=True)
    return prune(tree, method, train=train, holdout=holdout)


def _call(method: str, result: Result, train: Data | None, holdout: Data | None) -> str:
    given = {"train=train": train, "holdout=holdout": holdout, "trace=True": result.trace}
    arguments = [words for words, value in given.items() if value is not None]
    return f"ts.prune({', '.join(['tree', method, *arguments])})"


def _tree_trail(tree: Tree, name: str, result: Result | Trace[Any], code: str) -> Trail:
    trace = trace_of(result)
    if trace is None:
        assert isinstance(result, Result)
        return _untraced_trail(tree, name, result.tree, code)
    if not isinstance(trace.start, Tree) or hash(trace.start) != hash(tree):
        raise MethodError(
            f"the search {name!r} did not start from this tree; give the tree that was pruned"
        )
    trail = traced_trail(name, result, code)
    if trace.start != tree:
        trail.notes.append(f"Until its last step, {name} counts a teacher's or reweighted rows.")
    return trail


def _untraced_trail(tree: Tree, name: str, end: Tree, code: str) -> Trail:
    if end.schema.classes != tree.schema.classes or end.schema.features != tree.schema.features:
        raise MethodError(f"the result {name!r} is of other data; give the tree that was pruned")
    rewrites = bool(changes(tree, end).rebuilt)
    edge = Edge("search", None, "the whole search", None, end.n_leaves, _UNTRACED, rewrites)
    stops = [Stop(tree, tree.n_leaves, -1, None, ""), Stop(end, end.n_leaves, 0, edge, ".tree")]
    note = (
        f"{name} is shown as one step. Moves are followed in a trace, on trees of up to "
        f"{MAX_FOLLOWED_NODES:,} nodes."
    )
    return Trail(name, code, stops, 2, 1, None, [note])


def traced_trail(name: str, searched: Any, code: str, nearest: int = 3) -> Trail:
    """The trail of a `Trace`, or of anything that has one, with so many refusals at each stop."""
    trace = trace_of(searched)
    if trace is None:
        raise MethodError(
            f"there is no record of a search in this {type(searched).__name__}; give a tree and "
            "methods, or search with trace=True"
        )
    prefix = "" if searched is trace else ".trace" if hasattr(searched, "trace") else ".trace_"
    reader = _Reader(trace, prefix, nearest)
    stops = list(reader.way())
    end = _position_of(trace.end, stops)
    if isinstance(searched, Result) and searched.tree != trace.end:
        tree = searched.tree
        edge = Edge("finish", None, "last steps", None, tree.n_leaves, _FINISHED)
        stops.append(Stop(tree, tree.n_leaves, end, edge, ".tree"))
        end = len(stops) - 1
    elif isinstance(searched, Result):
        stops[end] = evolve(stops[end], code=".tree")
    length = len(stops)
    stops += reader.explored(length)
    notes = [f"{name}: {stopped}." for stopped in [getattr(searched, "stopped", None)] if stopped]
    if len(stops) - length == _MOST_KEPT:
        notes.append(
            f"Of the {len(trace.kept):,} states that {name} explored, the first are shown."
        )
    return Trail(name, code, stops, length, end, trace, notes)


def _position_of(end: Any, way: list[Stop]) -> int:
    backwards = range(len(way) - 1, -1, -1)
    same = (at for at in backwards if way[at].state is end)
    equal = (at for at in backwards if way[at].state == end)
    found = next(same, None)
    return next(equal, len(way) - 1) if found is None else found


class _Reader:
    """Makes stops of a trace, and lets each state go again when it has been read."""

    def __init__(self, trace: Trace[Any], prefix: str, nearest: int) -> None:
        self._trace = trace
        self._prefix = prefix
        self._choices = choices(trace, nearest)
        self._reasons = {s.move: s.reason for own in self._choices.values() for s in own.pursued}
        self._positions = {id(trace.start): 0}

    def way(self) -> Iterator[Stop]:
        trace = self._trace
        # A search that came back to a state goes on from an equal one, not from the same object.
        left = [move.source for move in trace.taken] + [None]
        start = trace.start if left[0] is None else left[0]
        self._positions[id(start)] = 0
        size = trace.space.size(start)
        yield Stop(trace.start, size, -1, None, f"{self._prefix}.start", *self._refusals(start))
        for index, move in enumerate(trace.taken):
            onward = move.state if left[index + 1] is None else left[index + 1]
            self._positions[id(move.state)] = self._positions[id(onward)] = index + 1
            yield self._stop(move, index, f".taken[{index}]", onward)

    def explored(self, first: int) -> list[Stop]:
        stops: list[Stop] = []
        for number, look in enumerate(self._trace.looks if self._trace.kept else ()):
            for index, move in enumerate(made_moves([look])):
                if move not in self._trace.kept or id(move.state) in self._positions:
                    continue
                if (parent := self._positions.get(id(move.source))) is not None:
                    self._positions[id(move.state)] = first + len(stops)
                    stops.append(self._stop(move, parent, f".looks[{number}][{index}]", move.state))
                if len(stops) == _MOST_KEPT:
                    return stops
        return stops

    def _stop(self, move: Move[Any], parent: int, code: str, onward: Any) -> Stop:
        edge = self._edge(move, self._reasons.get(move, ""))
        if isinstance(move.state, Tree) and move.place == "":  # A jump does not say what it does.
            edge = evolve(edge, rewrites=bool(changes(move.source, move.state).rebuilt))
        set_aside(move.source)
        code = f"{self._prefix}{code}.state"
        return Stop(move.state, move.size, parent, edge, code, *self._refusals(onward))

    def _refusals(self, state: Any) -> tuple[list[Edge], int]:
        choice: Choice = self._choices[id(state)]
        return [self._edge(step.move, step.reason) for step in choice.nearest], choice.refused

    def _edge(self, move: Move[Any], reason: str) -> Edge:
        rewrites = move.operator in getattr(self._trace.space, "rewrites", ())
        words = move_words(move)
        return Edge(move.operator, move.place, words, move.gain, move.size, reason, rewrites, move)
