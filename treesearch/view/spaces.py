"""A picture of a whole space, with methods' paths over it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import graphviz
import networkx as nx

from treesearch.core.errors import LimitError, MethodError, check_choice
from treesearch.core.limits import spell_count
from treesearch.core.local import BottomUp
from treesearch.core.ties import difference
from treesearch.data.dataset import Data
from treesearch.pruning import costs
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.evaluations import Evaluation
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.prune import prune, state_space
from treesearch.pruning.running import Result
from treesearch.pruning.space import count_prunings
from treesearch.study.design import name_parts
from treesearch.study.summary import listed
from treesearch.tree.tree import Tree
from treesearch.view.captions import value_words, wrapped
from treesearch.view.colours import GREY, INK, METHOD_COLOURS, PALE
from treesearch.view.drawing import PLACED, Drawing, lines, small, text
from treesearch.view.limits import MAX_DRAWN_STATES
from treesearch.view.search_set import check_path_count
from treesearch.view.states import (
    CHOSEN_STYLE,
    line_entry,
    line_style,
    move_entries,
    new_search_graph,
    state_label,
    state_size,
)
from treesearch.view.trails import MoveKind, traced_trail

_Edges: TypeAlias = dict[tuple[Hashable, Hashable], MoveKind]
"""The kind of each move, by the states at its two ends."""
_Ranks: TypeAlias = list[list[Hashable]]
"""The states, grouped by size."""
_MOST_EDGES, _MOST_IN_A_RANK = 120, 8
"""Past these, Graphviz's own layout is slow, or far too tall."""


class _Path(NamedTuple):
    """The states that a method passes, with its own f at each if that is to be shown."""

    name: str
    colour: str
    states: list[Tree]
    values: dict[Hashable, float]


def draw_space(
    tree: Tree | nx.DiGraph,
    methods: str | Method | Sequence[str | Method] | Mapping[str, str | Method] = (),
    *,
    operators: Iterable[Operator] | None = None,
    evaluation: Evaluation | None = None,
    train: Data | None = None,
    holdout: Data | None = None,
    one_step: bool | None = None,
) -> Drawing:
    """A small tree's whole space, ranked by size, with the optimum and some methods' paths.

    Args:
        tree: The tree, or a graph from `state_space` or a trace.
        methods: Up to six names or `Method` objects, or a mapping from names.
        operators: What makes the edges; by default the methods' operators, or any-depth pruning.
        evaluation: The f shown; by default minus the errors on the holdout, or without one on
            the training rows.
        train: The training rows, for methods and operators that need them.
        holdout: Likewise, the holdout.
        one_step: Leave out each edge that a chain of smaller ones can stand for, unless a method
            takes it. By default this is done past 120 edges.
    """
    check_choice("one_step", one_step, (None, True, False))
    if not isinstance(tree, Tree):
        if not isinstance(tree, nx.DiGraph) or methods:
            raise MethodError("draw_space takes a tree and methods, or a graph alone")
        return _draw_graph(tree, [], [], one_step)
    named: dict[str, Method] = name_parts(methods, as_method, "method") if methods else {}
    check_path_count(len(named))
    n_prunings = count_prunings(tree)
    if n_prunings > MAX_DRAWN_STATES:
        raise _too_many_states(f"no fewer than {spell_count(n_prunings)}")

    notes = []
    if evaluation is None:
        notes.append(f"f is minus the {'training' if holdout is None else 'holdout'} errors.")
        evaluation = costs.training_loss() if holdout is None else costs.holdout_errors()
    graph = _space(
        tree, _all_operators(operators or (), named.values()), evaluation, train, holdout
    )
    paths = []
    for (name, method), colour in zip(named.items(), METHOD_COLOURS, strict=False):
        result = prune(tree, method, train=train, holdout=holdout, trace=True)
        path = _path_in(graph, result, name, colour)
        paths.append(path._replace(values={}))  # This picture shows one f, and not each method's.
    return _draw_graph(graph, paths, notes, one_step)


def draw_methods_in_space(
    tree: Tree,
    methods: Mapping[str, Method],
    colours: Sequence[str],
    train: Data,
    holdout: Data,
    notes: list[str],
) -> Drawing:
    """A tree's prunings with their holdout errors, and each method's path with its own f.

    The first of the ``notes`` goes above the words on how to read the picture, and the rest below.
    """
    operators = _all_operators([Prune()], methods.values())
    graph = _space(tree, operators, costs.holdout_errors(), train, holdout)
    paths = []
    for (name, method), colour in zip(methods.items(), colours, strict=True):
        result = prune(tree, method, train=train, holdout=holdout, trace=True)
        paths.append(_path_in(graph, result, name, colour))

    # The many states that other operators reach would hide the rest, unless a method passes them.
    passed = {state for path in paths for state in path.states}
    others = [state for state in graph if state not in passed and not state.is_pruning_of(tree)]
    graph.remove_nodes_from(others)
    graph.graph["loss_unit"] = "squared error" if tree.schema.is_regression else "errors"
    reading = "Errors are on a holdout, and the optimum has the least."
    if any(path.values for path in paths):
        reading += " f is a method's own score for a tree, and higher is better."
    if paths:
        reading += " A name is bold where its method ends."
    without_f = [path.name for path in paths if not path.values]
    if without_f:
        reading += f" Scoring only moves, and so without an f: {listed(without_f)}."
    return _draw_graph(graph, paths, [notes[0], reading, *notes[1:]], one_step=True)


def _space(
    tree: Tree,
    operators: list[Operator],
    evaluation: Evaluation,
    train: Data | None,
    holdout: Data | None,
) -> nx.DiGraph:
    """The graph of `state_space`. One that is too large to draw is refused."""
    Method(operators, evaluation, BottomUp())  # Refuses parts that cannot work together.
    try:
        return state_space(
            tree,
            operators,
            evaluation=evaluation,
            budget=MAX_DRAWN_STATES,
            train=train,
            holdout=holdout,
        )
    except LimitError:
        raise _too_many_states(f"more than {MAX_DRAWN_STATES}") from None


def _too_many_states(count: str) -> LimitError:
    return LimitError(
        f"the space has {count} states, past the limit of {MAX_DRAWN_STATES} for a picture; "
        "draw methods' paths with draw_paths, or one search with draw_search"
    )


def _all_operators(operators: Iterable[Operator], methods: Iterable[Method]) -> list[Operator]:
    """The operators and those of the methods, each once; or any-depth pruning if there are none."""
    used = [*operators, *(operator for method in methods for operator in method.operators)]
    distinct = [operator for at, operator in enumerate(used) if operator not in used[:at]]
    return distinct or [Prune()]


def _path_in(graph: nx.DiGraph, result: Result, name: str, colour: str) -> _Path:
    """The graph's states that a traced search passed on the way to its result."""
    # A method with a teacher counts other rows, so trees are matched by the hash of their tests.
    by_tests = {hash(state): state for state in graph}
    trail = traced_trail(result, n_nearest=0)
    path = _Path(name, colour, [], {})
    for stop in trail.way_to_end():
        state = by_tests.get(hash(stop.state))
        if state is not None:
            path.states.append(state)
            value = trail.value(stop)
            if value is not None:
                path.values[state] = value
    return path


def _optimum(graph: nx.DiGraph) -> Hashable:
    """The smallest state of the highest f, or None if there is no f."""
    values = {state: value for state, value in graph.nodes(data="value") if value is not None}
    highest = max(values.values(), default=0.0)
    best = [state for state, value in values.items() if difference(value, highest) == 0]
    return min(best, key=lambda state: graph.nodes[state]["size"], default=None)


def _drawn_edges(graph: nx.DiGraph, paths: list[_Path], one_step: bool) -> _Edges:
    """The edges to draw: those of the graph, and every step of the paths.

    With ``one_step``, an edge is left out if a chain of others leads to the same state.
    """
    rewriting = graph.graph.get("rewrites", ())
    every_edge: _Edges = {
        (tail, head): MoveKind(operator, operator in rewriting)
        for tail, head, operator in graph.edges(data="operator")
    }
    edges = dict(every_edge)
    simplifying = nx.DiGraph(ends for ends, kind in every_edge.items() if not kind.rewrites)
    if one_step and nx.is_directed_acyclic_graph(simplifying):
        for shortcut in simplifying.edges - nx.transitive_reduction(simplifying).edges:
            del edges[shortcut]
    for path in paths:
        for before, after in pairwise(path.states):
            if before is not after:
                jump = MoveKind("jump", rewrites=not after.is_pruning_of(before))
                edges[before, after] = every_edge.get((before, after), jump)
    return edges


def _draw_graph(
    graph: nx.DiGraph, paths: list[_Path], notes: list[str], one_step: bool | None
) -> Drawing:
    """The picture of a graph of states, with the paths in colour and the notes below."""
    if len(graph) > MAX_DRAWN_STATES:
        raise _too_many_states(f"{len(graph):,}")
    n_edges = graph.number_of_edges()
    if one_step is None:
        one_step = n_edges > _MOST_EDGES
    edges = _drawn_edges(graph, paths, one_step)
    if len(edges) < n_edges:
        left_out = f"Only one-step edges and the paths are drawn: {len(edges):,} of {n_edges:,}."
        notes = [*notes, left_out]

    ranks = _ranks(graph)
    is_crowded = len(edges) > _MOST_EDGES or max(map(len, ranks)) > _MOST_IN_A_RANK
    entries = move_entries(edges.values())
    entries += [line_entry(path.colour, path.name) for path in paths]
    start = next(iter(graph))
    layout = PLACED if is_crowded else {}
    picture = new_search_graph(
        start, entries, [small(lines(wrapped(note, 110))) for note in notes], **layout
    )

    node_names = {state: f"s{index}" for index, state in enumerate(graph)}
    if is_crowded:
        _add_states(picture, graph, paths, node_names, _grid_positions(ranks))
    else:
        _add_states(picture, graph, paths, node_names, {})
        _keep_ranks(picture, [[node_names[state] for state in rank] for rank in ranks])
    _add_edges(picture, edges, paths, node_names, is_crowded)
    return Drawing(picture.source)


def _add_states(
    picture: graphviz.Digraph,
    graph: nx.DiGraph,
    paths: list[_Path],
    node_names: dict[Hashable, str],
    positions: dict[Hashable, str],
) -> None:
    """Add a node for each state, tagged with the methods that score it or end there."""
    optimum = _optimum(graph)
    for state, value in graph.nodes(data="value"):
        tags = []
        unit = graph.graph.get("loss_unit")
        if unit is not None:
            # The value is minus a loss. Show the loss, since "f" here means a method's own score.
            tags.append(text(f"{value_words(0.0 - value)} {unit}"))
            value = None
        tags += filter(None, (_method_tag(path, state) for path in paths))
        style = {}
        if state == optimum:
            tags.append(small("<b>optimum</b>", INK))
            style.update(CHOSEN_STYLE)
        if positions:
            style["pos"] = positions[state]
        picture.node(node_names[state], state_label(state, value, tags), **style)


def _method_tag(path: _Path, state: Hashable) -> str:
    """Markup for a method's name and its f at a state, in bold if the method ends there.

    It is empty if the method neither ends at the state nor has an f for it.
    """
    words = text(path.name)
    if state in path.values:
        words += f": f = {value_words(path.values[state])}"
    if path.states[-1] == state:
        return small(f"<b>{words}</b>", path.colour)
    return small(words, path.colour) if state in path.values else ""


def _add_edges(
    picture: graphviz.Digraph,
    edges: _Edges,
    paths: list[_Path],
    node_names: dict[Hashable, str],
    is_crowded: bool,
) -> None:
    """Add a bold arrow for each method that takes an edge, or a plain one if none does."""
    colours_on: dict[tuple[Hashable, Hashable], list[str]] = {ends: [] for ends in edges}
    for path in paths:
        for ends in edges.keys() & set(pairwise(path.states)):
            colours_on[ends].append(path.colour)
    plain = {"color": PALE if paths or is_crowded else GREY}
    bold_width = "5" if is_crowded else "2.5"

    # The methods' edges come last, so that they are painted over the others.
    for tail, head in sorted(edges, key=lambda ends: bool(colours_on[ends])):
        line = line_style(edges[tail, head])
        bold = [{"color": colour, "penwidth": bold_width} for colour in colours_on[tail, head]]
        for style in bold or [plain]:
            picture.edge(node_names[tail], node_names[head], style=line, **style)


def _ranks(graph: nx.DiGraph) -> _Ranks:
    """The states grouped by size, largest first unless the search starts at the smallest size."""
    by_size = defaultdict(list)
    for state, size in graph.nodes(data="size"):
        by_size[size].append(state)
    start_size = next(iter(by_size))  # A graph's first node is the start.
    sizes = sorted(by_size, reverse=start_size > min(by_size))
    return [by_size[size] for size in sizes]


def _keep_ranks(picture: graphviz.Digraph, ranks: list[list[str]]) -> None:
    """Make Graphviz put each group of named nodes in one column, in the order given."""
    for members in ranks:
        picture.body.append(f"\t{{rank=same {' '.join(members)}}}\n")
    # Unseen edges keep the ranks in order where no move joins them.
    for upper, lower in pairwise(ranks):
        picture.edge(upper[0], lower[0], style="invis", weight="0")


def _grid_positions(ranks: _Ranks) -> dict[Hashable, str]:
    """Each state's ``pos`` in a grid. The states of one size take as many columns as they need."""
    sizes = {state: state_size(state) for rank in ranks for state in rank}
    row_height = max(height for _, height in sizes.values())
    mean_width = sum(width for width, _ in sizes.values()) / len(sizes)
    # With this many rows, a full grid would be about as tall as it is wide.
    most_rows = math.ceil(math.sqrt(len(sizes) * mean_width / row_height))

    positions = {}
    left = 0.0
    for rank in ranks:
        column_width = max(sizes[state][0] for state in rank)
        n_columns = math.ceil(len(rank) / most_rows)
        n_rows = math.ceil(len(rank) / n_columns)
        for index, state in enumerate(rank):
            row, column = divmod(index, n_columns)
            stagger = 0.5 if column % 2 else 0.0  # It lets edges pass between the boxes.
            x = left + (column + 0.5) * column_width
            y = (n_rows / 2 - row - stagger) * row_height
            positions[state] = f"{x:.0f},{y:.0f}"
        left += n_columns * column_width + 30
    return positions
