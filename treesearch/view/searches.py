"""A picture of one search: its path, the states that it explored, and its nearest refusals."""

from typing import Any

import graphviz

from treesearch.core.errors import LimitError, MethodError, check_whole
from treesearch.core.limits import MAX_DRAWN_STATES
from treesearch.tree.tree import Tree
from treesearch.view.captions import signed, wrapped
from treesearch.view.colours import GREY, INK, METHOD_COLOURS, PALE
from treesearch.view.drawing import Drawing, lines, small, swatch
from treesearch.view.states import CHANGED, CHOSEN, canvas, line_of, operator_key, state_label
from treesearch.view.trails import Edge, Trail, trace_of, traced_trail

_TAKEN, _KEPT = METHOD_COLOURS[:2]


def draw_search(
    searched: Any, *, rejected: int = 2, states: int = 10, explored: int = 12
) -> Drawing:
    """The path that a search took, beside the candidates that it came nearest to taking.

    Args:
        searched: The result of a traced search, over trees or ensembles, or its `Trace`.
        rejected: How many refused moves to show from each state of the path.
        states: The most states of the path to show. The caption says what was left out.
        explored: The most states to show that a beam or the like went on from, off the path.
    """
    check_whole("rejected", rejected, 0)
    check_whole("states", states, 3)
    check_whole("explored", explored, 0)
    if (trace := trace_of(searched)) is None:
        raise MethodError("there is no record of a search to draw; search with trace=True")
    trail = traced_trail("", trace, "", rejected)
    path = _window(trail.length, trail.end, states)
    if len(path) * (1 + rejected) > MAX_DRAWN_STATES:
        raise LimitError(
            f"the picture could have {len(path) * (1 + rejected)} states, past the limit of "
            f"{MAX_DRAWN_STATES}; lower states= or rejected="
        )
    beside = _explored(trail, path, min(explored, MAX_DRAWN_STATES))
    picture = _canvas(trail, path, beside)
    for at, previous in zip(path, [None, *path], strict=False):
        _add_stop(picture, trail, at, previous, {"group": "path", "color": INK})
        if previous == at - 1:
            _add_move(picture, trail.stops[at].edge, f"p{previous}", f"p{at}", _TAKEN, "2.5")
        elif previous is not None:
            skipped = f"  {at - previous:,} moves  "
            picture.edge(f"p{previous}", f"p{at}", skipped, color=f"{_TAKEN}:white:{_TAKEN}")
        _add_refusals(picture, trail, at)
    for at in beside:
        stop = trail.stops[at]
        _add_stop(picture, trail, at, stop.parent, {"color": _KEPT})
        _add_move(picture, stop.edge, f"p{stop.parent}", f"p{at}", _KEPT, "1.5")
    return Drawing(picture.source)


def _window(count: int, end: int, most: int) -> list[int]:
    """Which of a path's states to show: all, or the first few and those around the result."""
    if count <= most:
        return list(range(count))
    head = most // 3
    stop = max(min(end + 2, count), most)
    return [*range(head), *range(stop - (most - head), stop)]


def _explored(trail: Trail, path: list[int], most: int) -> list[int]:
    """The first states off the path that hang, by way of each other, from one that is shown."""
    beside: list[int] = []
    for at in range(trail.length, len(trail.stops)):
        if len(beside) < most and trail.stops[at].parent in (*path, *beside):
            beside.append(at)
    return beside


def _canvas(trail: Trail, path: list[int], beside: list[int]) -> graphviz.Digraph:
    trace = trail.trace
    assert trace is not None
    taken = [trail.stops[at].edge for at in path if at - 1 in path]
    kept = [trail.stops[at].edge for at in beside]
    refused = [edge for at in path for edge in trail.stops[at].nearest]
    entries = [(swatch(_TAKEN, 24, 3), "taken"), (swatch(PALE, 24, 3), "refused")]
    entries += [(swatch(_KEPT, 24, 3), "kept")] * bool(kept)
    entries += operator_key((e.operator, e.rewrites) for e in (*taken, *kept, *refused) if e)
    entries += [CHANGED] * isinstance(trace.start, Tree)
    all_refused = sum(map(len, trace.looks)) - len(trace.taken) - len(trace.kept)
    counts = [f"{len(taken):,} of {len(trace.taken):,} moves taken"]
    counts += [f"{len(kept):,} of {len(trace.kept):,} kept"] * bool(trace.kept)
    counts += [f"{len(refused):,} of {all_refused:,} refused"]
    note = small(f"Shown: {', '.join(counts)}. Edges give the gain.")
    return canvas(trace.start, [entries], [note], ranksep="0.2")


def _add_stop(
    picture: graphviz.Digraph, trail: Trail, at: int, previous: int | None, style: dict[str, str]
) -> None:
    stop = trail.stops[at]
    before = None if previous is None else trail.stops[previous].state
    is_result = at == trail.end
    label = state_label(stop.state, trail.value(stop), ["<b>result</b>"] * is_result, before)
    picture.node(f"p{at}", label, **(style | (CHOSEN if is_result else {})))


def _add_refusals(picture: graphviz.Digraph, trail: Trail, at: int) -> None:
    for index, edge in enumerate(trail.stops[at].nearest):
        assert trail.trace is not None
        assert edge.move is not None
        state = edge.move.state
        label = state_label(state, trail.trace.space.value(state), before=edge.move.source)
        picture.node(f"r{at}_{index}", label, color=PALE)
        _add_move(picture, edge, f"p{at}", f"r{at}_{index}", PALE, "1")


def _add_move(
    picture: graphviz.Digraph, edge: Edge | None, tail: str, head: str, colour: str, width: str
) -> None:
    assert edge is not None
    label = lines([*wrapped(edge.words, 18), signed(edge.gain or 0.0)])
    picture.edge(
        tail,
        head,
        f"<{label}>",
        style=line_of(edge.operator, edge.rewrites),
        color=colour,
        penwidth=width,
        fontcolor=GREY if colour == PALE else INK,
    )
