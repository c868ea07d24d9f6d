"""A picture of a whole space, with methods' paths over it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import graphviz
import networkx as nx

from treesearch.core.errors import LimitError, MethodError, check_choice
from treesearch.core.limits import MAX_DRAWN_STATES, spell_count
from treesearch.core.local import BottomUp
from treesearch.core.ties import difference
from treesearch.data.dataset import Data
from treesearch.pruning import costs
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.evaluations import Evaluation
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.prune import prune, state_space
from treesearch.pruning.space import count_prunings
from treesearch.study.design import name_parts
from treesearch.tree.tree import Tree
from treesearch.view.colours import GREY, INK, METHOD_COLOURS, PALE
from treesearch.view.drawing import PLACED, Drawing, small, swatch, text
from treesearch.view.miniature import miniature_size
from treesearch.view.states import CHOSEN, canvas, line_of, operator_key, state_label
from treesearch.view.trails import check_path_count, traced_trail

Edges: TypeAlias = dict[tuple[Any, Any], tuple[str, bool]]
"""Each edge's operator, and whether it rewrites."""
_MOST_EDGES, _MOST_IN_A_RANK = 120, 8
"""Past these, Graphviz's own layout is slow, or far too tall."""


def draw_space(
    tree: "Tree | nx.DiGraph",
    methods: Any = (),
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
        return _draw_graph(tree, {}, [], one_step)
    named: dict[str, Method] = name_parts(methods, as_method, "method") if methods else {}
    check_path_count(len(named))
    if (count := count_prunings(tree)) > MAX_DRAWN_STATES:
        raise _refuse(f"no fewer than {spell_count(count)}")
    notes = []
    if evaluation is None:
        notes.append(f"f is minus the {'training' if holdout is None else 'holdout'} errors.")
        evaluation = costs.training_loss() if holdout is None else costs.holdout_errors()
    used = [*(operators or ()), *(op for method in named.values() for op in method.operators)]
    distinct = [operator for at, operator in enumerate(used) if operator not in used[:at]]
    whole = Method(distinct or [Prune()], evaluation, BottomUp())
    data: dict[str, Any] = {"train": train, "holdout": holdout}
    try:
        graph = state_space(
            tree, whole.operators, evaluation=evaluation, budget=MAX_DRAWN_STATES, **data
        )
    except LimitError:
        raise _refuse(f"more than {MAX_DRAWN_STATES}") from None
    paths = {name: _path(graph, prune(tree, m, trace=True, **data)) for name, m in named.items()}
    return _draw_graph(graph, paths, notes, one_step)


def _refuse(count: str) -> LimitError:
    return LimitError(
        f"the space has {count} states, past the limit of {MAX_DRAWN_STATES} for a picture; "
        "draw methods' paths with draw_paths, or one search with draw_search"
    )


def _path(graph: nx.DiGraph, result: Any) -> list[Tree]:
    """The states by their tests alone, since a method with a teacher counts other rows."""
    by_tests = {hash(state): state for state in graph}
    passed = (hash(stop.state) for stop in traced_trail("", result, "", 0).way_to_end())
    return [by_tests[key] for key in passed if key in by_tests]


def _optimum(graph: nx.DiGraph) -> Any:
    valued = {state: value for state, value in graph.nodes(data="value") if value is not None}
    top = max(valued.values(), default=0.0)
    best = (state for state, value in valued.items() if difference(value, top) == 0)
    return min(best, key=lambda state: graph.nodes[state]["size"], default=None)


def _edges(graph: nx.DiGraph, paths: Iterable[Sequence[Any]], one_step: bool) -> Edges:
    rewrites = graph.graph.get("rewrites", ())
    every = {(a, b): (name, name in rewrites) for a, b, name in graph.edges(data="operator")}
    edges = dict(every)
    simplifying = nx.DiGraph(pair for pair, (_, rewriting) in every.items() if not rewriting)
    if one_step and nx.is_directed_acyclic_graph(simplifying):
        for pair in simplifying.edges - nx.transitive_reduction(simplifying).edges:
            del edges[pair]
    for before, after in (pair for path in paths for pair in pairwise(path)):
        if before is not after:
            jump = "jump", not after.is_pruning_of(before)
            edges[before, after] = every.get((before, after), jump)
    return edges


def _draw_graph(
    graph: nx.DiGraph, paths: Mapping[str, Sequence[Any]], notes: list[str], one_step: bool | None
) -> Drawing:
    if len(graph) > MAX_DRAWN_STATES:
        raise _refuse(f"{len(graph):,}")
    total = graph.number_of_edges()
    edges = _edges(graph, paths.values(), total > _MOST_EDGES if one_step is None else one_step)
    if len(edges) < total:
        notes = [
            *notes,
            f"Only one-step edges and the paths are drawn: {len(edges):,} of {total:,}.",
        ]
    colours = dict(zip(paths, METHOD_COLOURS, strict=False))
    entries = operator_key(edges.values())
    entries += [(swatch(colour, 24, 3), text(name)) for name, colour in colours.items()]
    ranks = _ranks(graph)
    crowded = len(edges) > _MOST_EDGES or max(map(len, ranks)) > _MOST_IN_A_RANK
    start = next(iter(graph))
    picture = canvas(start, [entries], list(map(small, notes)), **(PLACED if crowded else {}))
    names = {state: f"s{index}" for index, state in enumerate(graph)}
    places = _places(ranks) if crowded else {}
    optimum = _optimum(graph)
    for state, value in graph.nodes(data="value"):
        enders = [name for name, path in paths.items() if path[-1] == state]
        tags = [small(f"<b>{text(name)}</b>", colours[name]) for name in enders]
        tags += [small("<b>optimum</b>", INK)] * (state == optimum)
        style = (CHOSEN if state == optimum else {}) | places.get(state, {})
        picture.node(names[state], state_label(state, value, tags), **style)
    if not crowded:
        _keep_ranks(picture, [[names[state] for state in rank] for rank in ranks])
    walked = {name: set(pairwise(path)) for name, path in paths.items()}
    plain = {"color": PALE if paths or crowded else GREY}
    bold = {"penwidth": "5" if crowded else "2.5"}
    for pair in sorted(edges, key=lambda pair: any(pair in own for own in walked.values())):
        walkers = [colours[name] for name in paths if pair in walked[name]]
        for style in [{"color": colour, **bold} for colour in walkers] or [plain]:
            picture.edge(names[pair[0]], names[pair[1]], style=line_of(*edges[pair]), **style)
    return Drawing(picture.source)


def _ranks(graph: nx.DiGraph) -> list[list[Any]]:
    """The states of each size, from the start's end of the sizes."""
    ranks = defaultdict(list)
    for state, size in graph.nodes(data="size"):
        ranks[size].append(state)
    return [ranks[size] for size in sorted(ranks, reverse=next(iter(ranks)) > min(ranks))]


def _keep_ranks(picture: graphviz.Digraph, ranks: list[list[str]]) -> None:
    for members in ranks:
        picture.body.append(f"\t{{rank=same {' '.join(members)}}}\n")
    # Unseen edges keep the ranks in order where no move joins them.
    for upper, lower in pairwise(ranks):
        picture.edge(upper[0], lower[0], style="invis", weight="0")


def _places(ranks: list[list[Any]]) -> dict[Any, dict[str, str]]:
    """A grid about as wide as a slide, in which a rank takes as many columns as it needs."""
    boxes = [_box(state) for rank in ranks for state in rank]
    height = max(own for _, own in boxes)
    mean_width = sum(own for own, _ in boxes) / len(boxes)
    rows = math.ceil(math.sqrt(len(boxes) * mean_width / height))
    places = {}
    left = 0.0
    for rank in ranks:
        width = max(_box(state)[0] for state in rank)
        columns = math.ceil(len(rank) / rows)
        for index, state in enumerate(rank):
            row, column = divmod(index, columns)
            x = left + (column + 0.5) * width
            y = (math.ceil(len(rank) / columns) / 2 - row - column % 2 / 2) * height
            places[state] = {"pos": f"{x:.0f},{y:.0f}"}
        left += columns * width + 30
    return places


def _box(state: Any) -> tuple[int, int]:
    """The room that a state needs, in points."""
    if isinstance(state, Tree):
        width, height = miniature_size(state)
        return max(width, 70) + 36, height + 76
    words = len(str(state))
    return 8 * min(words, 40) + 50, 16 * (words // 32) + 76
