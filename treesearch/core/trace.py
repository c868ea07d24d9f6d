"""The record of what a search looked at."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic

from attrs import Factory, define, evolve, field, frozen

from treesearch.core.display import Displayed, printable
from treesearch.core.limits import check_held
from treesearch.core.looks import RankedLook, Round
from treesearch.core.reasons import Reasons
from treesearch.core.space import Move, Order, S, Space, rewrites_of
from treesearch.core.values import fields_may_be_added

if TYPE_CHECKING:
    import networkx as nx


@fields_may_be_added
@frozen
class Step:
    """One move that a search weighed. Moves weighed together share a ``number``.

    A move is ``taken`` if it lies on the way committed to, and ``kept`` if it does not but the
    strategy went on from its state, as a beam does.
    """

    number: int
    move: Move[Any]
    taken: bool
    reason: str
    kept: bool = False

    @property
    def verdict(self) -> str:
        """Whether it was taken, kept or refused, as that word."""
        if self.taken:
            return "taken"
        return "kept" if self.kept else "refused"


def graph_of(space: Space[S], start: S, moves: Iterable[Move[S]]) -> "nx.DiGraph":
    """The graph of some moves.

    Its states have ``value`` and ``size``, and its edges ``operator``, ``place`` and ``gain``.
    """
    import networkx as nx

    graph = nx.DiGraph(start=start, rewrites=rewrites_of(space))
    graph.add_node(start, value=space.value(start), size=space.size(start))
    states = {start: start}  # From a state to the one copy of it that the graph holds.
    held = 0
    for move in moves:
        # Not move.state: its cache would hold one copy of a state for each edge into it.
        made = move.make()
        state = states.setdefault(made, made)
        if state is made:
            graph.add_node(state, value=space.value(state), size=move.size)
            held += move.size
            check_held(held, len(states))
        source = states.setdefault(move.source, move.source)
        if not graph.has_edge(source, state):
            graph.add_edge(source, state, operator=move.operator, place=move.place, gain=move.gain)
    return graph


@fields_may_be_added
@frozen(eq=False)
class Trace(Displayed, Generic[S]):
    """The record of one search. Printing it gives a table of its steps.

    Attributes:
        space: The space that was searched.
        start: The state that the search began at.
        end: The state that was returned, which a selection may have picked from along the way.
        taken: The moves committed to.
        looks: Each group of moves that the strategy asked the space for. Late in a big search, a
            group that it asked for by rank stands in that order.
        kept: The moves that it explored beyond, but did not commit to.
        rounds: For a beam, the positions in ``looks`` and the ``width`` of each round.
        order: How the strategy said that its states are ordered: "by loss", "by size" or None.
        prelude: The reason for the first move, if that was made before the strategy began.
    """

    space: Space[S] = field(repr=False)
    start: S
    end: S
    taken: tuple[Move[S], ...] = field(repr=False)
    looks: tuple[Sequence[Move[S]], ...] = field(repr=False)
    kept: frozenset[Move[S]] = field(default=frozenset(), repr=False)
    rounds: tuple[Round, ...] = field(default=(), repr=False)
    order: Order | None = field(default=None, repr=False)
    prelude: str = field(default="", repr=False)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """Every move weighed, with why it was taken or refused."""
        return tuple(self._steps())

    def _steps(self) -> Iterator[Step]:
        taken = set(self.taken)
        reasons = Reasons(self)
        for at, look in enumerate(self.looks):
            for move in look:
                yield Step(at + 1, move, move in taken, reasons.of(move, at), move in self.kept)

    @cached_property
    def graph(self) -> "nx.DiGraph":
        """The states and moves looked at. Each edge says whether it was ``taken`` or ``kept``."""
        graph = graph_of(self.space, self.start, (move for look in self.looks for move in look))
        graph.graph["end"] = self.end
        for *_, attributes in graph.edges(data=True):
            attributes.update(taken=False, kept=False)
        for verdict, moves in (("taken", self.taken), ("kept", self.kept)):
            for move in moves:
                graph.edges[move.source, move.state][verdict] = True
        return graph

    def __str__(self) -> str:
        lines = [f"{'step':>4}  {'move':<18}{'gain':>10}{'size':>6}  verdict"]
        for step in self.steps:
            move, verdict = step.move, step.verdict
            name = printable(f"{move.operator} {move.place}")
            numbers = f"{move.gain:>+10.4g}{move.size:>6}"
            lines.append(f"{step.number:>4}  {name:<18}{numbers}  {verdict}: {step.reason}")
        if self.taken and self.end != self.taken[-1].state:
            ends = (s.number for s in self.steps if s.taken and s.move.state == self.end)
            where = next((f"after step {number}" for number in ends), "at the start")
            lines.append(f"The selection chose the state {where}.")
        return "\n".join(lines)


def with_prelude(trace: Trace[S], move: Move[S], reason: str) -> Trace[S]:
    """The trace with one more move at its head, which leads to its start and no strategy chose."""
    # The move is a look of its own, so every other look comes one position later.
    rounds = (Round(range(looks.start + 1, looks.stop + 1), width) for looks, width in trace.rounds)
    return evolve(
        trace,
        start=move.source,
        taken=(move, *trace.taken),
        looks=((move,), *trace.looks),
        rounds=tuple(rounds),
        prelude=reason,
    )


@define
class Choice:
    """What a search weighed from one state.

    Attributes:
        pursued: The moves that it took or kept.
        nearest: Of those that it refused, the few of highest gain.
        refused: How many it refused.
    """

    pursued: list[Step] = Factory(list)
    nearest: list[Step] = Factory(list)
    refused: int = 0


def choices(trace: Trace[S], most: int) -> defaultdict[int, Choice]:
    """The choice at each state, by the state's ``id()``, with up to ``most`` of the refused moves.

    Unlike `Trace.steps`, it reads few of the moves.
    """
    reasons = Reasons(trace)
    by_state: defaultdict[int, Choice] = defaultdict(Choice)
    for at, look in enumerate(trace.looks):
        pursued = reasons.pursued[at]
        choice = by_state[id(look[0].source)]
        for move in pursued:
            kept = move in trace.kept
            choice.pursued.append(Step(at + 1, move, not kept, reasons.of(move, at), kept))
        # A ranked look has its best moves first, so the rest need not be made.
        candidates = look[: len(pursued) + most] if isinstance(look, RankedLook) else look
        refused = (move for move in candidates if move not in pursued)
        for move in heapq.nsmallest(most, refused, key=lambda move: -move.gain):
            choice.nearest.append(Step(at + 1, move, False, reasons.of(move, at)))
        choice.nearest = sorted(choice.nearest, key=lambda step: -step.move.gain)[:most]
        choice.refused += len(look) - len(pursued)
    return by_state
