"""Pictures of searches: a whole space with methods' paths over it, or one path in a big space."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import graphviz
import networkx as nx

from treesearch.core.errors import LimitError, MethodError, check_whole
from treesearch.core.limits import MAX_DRAWN_STATES, spell_count
from treesearch.core.local import BottomUp
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.core.trace import Trace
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
from treesearch.tree.wording import leaves, number
from treesearch.view.drawing import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PINK,
    RED,
    SKY,
    Drawing,
    key,
    new_graph,
    small,
    stack,
    swatch,
    text,
)
from treesearch.view.miniature import miniature
from treesearch.view.trees import class_key

_PATH_COLOURS = (RED, GREEN, PINK, BLUE, ORANGE, SKY)
_CHOSEN = {"style": "rounded,filled", "fillcolor": "#FCF8CF", "peripheries": "2", "color": INK}


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + number(value).replace("-", "−")


def _state_label(state: Any, value: float | None, notes: Iterable[str] = ()) -> str:
    parts = (
        [miniature(state), small(leaves(state.n_leaves))]
        if isinstance(state, Tree)
        else [text(state)]
    )
    if value is not None:
        parts.append(
            f"f = {(number(value) if abs(value) >= 1 else f'{value:.3g}').replace('-', '−')}"
        )
    return f"<{stack([*parts, *notes])}>"


def _line(operator: str) -> str:
    return {"prune": "solid", "add": "solid", "graft": "dashed", "drop": "dashed"}.get(
        operator, "dotted"
    )


def _operator_key(operators: Iterable[str], rewrites: Container[str]) -> list[tuple[str, str]]:
    signs = {"solid": swatch(GREY, 24, 1), "dashed": "– – –", "dotted": "· · · ·"}
    return [
        (signs[_line(name)], text(name) + " (rewrites)" * (name in rewrites))
        for name in dict.fromkeys(operators)
    ]


def _canvas(start: Any, entries: list[tuple[str, str]], notes: list[str]) -> graphviz.Digraph:
    legend = key(entries, class_key(start) if isinstance(start, Tree) else [])
    return new_graph([*legend, *notes], rankdir="LR", ranksep="0.4", nodesep="0.2")


def _refuse(count: str) -> LimitError:
    return LimitError(
        f"the space has {count} states, past the limit of {MAX_DRAWN_STATES} for a picture; "
        "draw the path of one search with draw_search, or take a smaller tree"
    )


def _until_end(trace: Trace[Any]) -> list[Any]:
    states = [trace.start, *(move.state for move in trace.taken)]
    return states[: len(states) - states[::-1].index(trace.end)]


def draw_space(
    tree: "Tree | nx.DiGraph",
    methods: Any = (),
    *,
    operators: Iterable[Operator] | None = None,
    evaluation: Evaluation | None = None,
    train: Data | None = None,
    holdout: Data | None = None,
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
    """
    if not isinstance(tree, Tree):
        if not isinstance(tree, nx.DiGraph) or methods:
            raise MethodError("draw_space takes a tree and methods, or a graph alone")
        return _draw_graph(tree, {}, [])
    named: dict[str, Method] = name_parts(methods, as_method, "method") if methods else {}
    if len(named) > len(_PATH_COLOURS):
        raise MethodError(
            f"{len(named)} paths cannot be told apart; draw up to {len(_PATH_COLOURS)}"
        )
    if (count := count_prunings(tree)) > MAX_DRAWN_STATES:
        raise _refuse(f"no fewer than {spell_count(count)}")
    used = [*(operators or ()), *(op for method in named.values() for op in method.operators)]
    caption = (
        []
        if evaluation
        else [small(f"f is minus the {'training' if holdout is None else 'holdout'} errors.")]
    )
    evaluation = evaluation or (
        costs.training_loss() if holdout is None else costs.holdout_errors()
    )
    data: dict[str, Any] = {"train": train, "holdout": holdout}
    edges = Method(
        [op for i, op in enumerate(used) if op not in used[:i]] or [Prune()], evaluation, BottomUp()
    )
    try:
        graph = state_space(
            tree, edges.operators, evaluation=evaluation, budget=MAX_DRAWN_STATES, **data
        )
    except LimitError:
        raise _refuse(f"more than {MAX_DRAWN_STATES}") from None
    paths = {
        name: _until_end(_trace_of(prune(tree, m, trace=True, **data))) for name, m in named.items()
    }
    return _draw_graph(graph, paths, caption)


def _optimum(graph: nx.DiGraph) -> Any:
    valued = {state: value for state, value in graph.nodes(data="value") if value is not None}
    top = max(valued.values(), default=0.0)
    best = (state for state, value in valued.items() if difference(value, top) == 0)
    return min(best, key=lambda state: graph.nodes[state]["size"], default=None)


def _draw_graph(
    graph: nx.DiGraph, paths: Mapping[str, Sequence[Any]], caption: list[str]
) -> Drawing:
    if len(graph) > MAX_DRAWN_STATES:
        raise _refuse(f"{len(graph):,}")
    colours, optimum = dict(zip(paths, _PATH_COLOURS, strict=False)), _optimum(graph)
    entries = _operator_key(
        (operator for *_, operator in graph.edges(data="operator")), graph.graph.get("rewrites", ())
    )
    entries += [(swatch(colour, 24, 3), text(name)) for name, colour in colours.items()]
    picture = _canvas(next(iter(graph)), entries, caption)
    names = {state: f"s{index}" for index, state in enumerate(graph)}
    for state, value in graph.nodes(data="value"):
        notes = [
            small(f"<b>{text(n)}</b>", colours[n]) for n, path in paths.items() if path[-1] == state
        ]
        if best := state == optimum:
            notes.append(small("<b>optimum</b>", INK))
        picture.node(names[state], _state_label(state, value, notes), **(_CHOSEN if best else {}))
    _rank_by_size(picture, {names[state]: size for state, size in graph.nodes(data="size")})
    for source, target, operator in graph.edges(data="operator"):
        walkers = [
            colours[name] for name, path in paths.items() if (source, target) in pairwise(path)
        ]
        plain = {"color": PALE if paths else GREY}
        for style in [{"color": colour, "penwidth": "2.5"} for colour in walkers] or [plain]:
            picture.edge(names[source], names[target], style=_line(operator), **style)
    return Drawing(picture.source)


def _rank_by_size(picture: graphviz.Digraph, sizes: Mapping[str, int]) -> None:
    ranks = defaultdict(list)
    for name, size in sizes.items():
        ranks[size].append(name)
    for members in ranks.values():
        picture.body.append(f"\t{{rank=same {' '.join(members)}}}\n")
    # Unseen edges keep the ranks in order where no move joins them.
    for upper, lower in pairwise(sorted(ranks, reverse=sizes["s0"] > min(ranks))):
        picture.edge(ranks[upper][0], ranks[lower][0], style="invis", weight="0")


def _trace_of(searched: Any) -> Trace[Any]:
    trace = getattr(searched, "trace", searched)
    if not isinstance(trace, Trace):
        raise MethodError("there is no record of a search to draw; search with trace=True")
    return trace


def _window(count: int, end: int, most: int) -> list[int]:
    """Which of a path's states to show: all, or the first few and those around the result."""
    if count <= most:
        return list(range(count))
    head = most // 3
    stop = max(min(end + 2, count), most)
    return [*range(head), *range(stop - (most - head), stop)]


def draw_search(searched: Any, *, rejected: int = 2, states: int = 10) -> Drawing:
    """The path that a search took, beside the candidates that it came nearest to taking.

    Args:
        searched: The result of a traced search, over trees or ensembles, or its `Trace`.
        rejected: How many refused moves to show from each state.
        states: The most states of the path to show. The caption says what was left out.
    """
    check_whole("rejected", rejected, 0)
    check_whole("states", states, 3)
    trace = _trace_of(searched)
    path, end = [trace.start, *(move.state for move in trace.taken)], len(_until_end(trace)) - 1
    shown, taken = _window(len(path), end, states), set(trace.taken)
    if len(shown) * (1 + rejected) > MAX_DRAWN_STATES:
        raise LimitError(
            f"the picture could have {len(shown) * (1 + rejected)} states, past the limit of "
            f"{MAX_DRAWN_STATES}; lower states= or rejected="
        )
    refused = defaultdict(list)
    for move in (move for look in trace.looks for move in look if move not in taken):
        refused[id(move.source)].append(move)
    near = {
        i: sorted(refused[id(path[i])], key=lambda m: (m not in trace.kept, -m.gain))[:rejected]
        for i in shown
    }
    steps = [trace.taken[i] for i in shown if i + 1 in shown]
    others = [move for moves in near.values() for move in moves]
    entries = [(swatch(RED, 24, 3), "taken"), (swatch(PALE, 24, 3), "refused")]
    entries += [(swatch(BLUE, 24, 3), "kept")] * (not trace.kept.isdisjoint(others))
    entries += _operator_key(
        (move.operator for move in (*steps, *others)), getattr(trace.space, "rewrites", ())
    )
    counts = len(steps), len(taken), len(others), sum(map(len, refused.values()))
    note = "Shown: {:,} of {:,} moves taken, {:,} of {:,} refused. Edges give the gain.".format(
        *counts
    )
    picture = _canvas(trace.start, entries, [small(note)])
    for i, following in zip(shown, [*shown[1:], None], strict=True):
        notes = [small("<b>result</b>", INK)] * (i == end)
        label = _state_label(path[i], trace.space.value(path[i]), notes)
        picture.node(f"p{i}", label, group="path", **(_CHOSEN if i == end else {"color": INK}))
        if following == i + 1:
            _add_move(picture, trace.taken[i], f"p{i}", f"p{following}", color=RED, penwidth="2.5")
        elif following is not None:
            skipped = f"  {following - i:,} moves"
            picture.edge(
                f"p{i}", f"p{following}", skipped, color=RED, penwidth="2.5", style="dotted"
            )
        for j, move in enumerate(near[i]):
            colour = BLUE if move in trace.kept else PALE
            label = _state_label(move.state, trace.space.value(move.state))
            picture.node(f"r{i}_{j}", label, color=colour)
            _add_move(picture, move, f"p{i}", f"r{i}_{j}", color=colour, fontcolor=GREY)
    return Drawing(picture.source)


def _add_move(
    picture: graphviz.Digraph, move: Move[Any], tail: str, head: str, **style: str
) -> None:
    label = f"<{text(move.operator)} {text(move.place)}<br/>{_signed(move.gain)}>"
    picture.edge(tail, head, label, style=_line(move.operator), **style)
