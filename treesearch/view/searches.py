"""A picture of one search: its path, the states that it explored, and its nearest refusals."""

from __future__ import annotations

from itertools import pairwise

import graphviz

from treesearch.core.errors import LimitError, MethodError, check_whole
from treesearch.tree.tree import Tree
from treesearch.view.captions import gain_words, wrapped
from treesearch.view.colours import GREY, INK, METHOD_COLOURS, PALE
from treesearch.view.drawing import Drawing, lines, small
from treesearch.view.limits import MAX_DRAWN_STATES
from treesearch.view.states import (
    CHOSEN_STYLE,
    HALO_ENTRY,
    line_entry,
    line_style,
    move_entries,
    new_search_graph,
    state_label,
    state_size,
)
from treesearch.view.trails import Edge, Traced, Trail, trace_of, traced_trail

_TAKEN_COLOUR, _KEPT_COLOUR = METHOD_COLOURS[:2]
_DOUBLE_LINE = f"{_TAKEN_COLOUR}:white:{_TAKEN_COLOUR}"
_PAGE_WIDTH = 900
"""In points: the widest picture whose text can still be read when it is shrunk to a page."""
_ROOM_FOR_A_MOVE, _ROOM_FOR_REFUSALS = 120, 190
"""About how many points a move's label takes beside a state, and a list of refusals within one."""


def draw_search(
    searched: Traced, *, rejected: int = 2, states: int = 10, explored: int = 12
) -> Drawing:
    """The path that a search took, beside the candidates that it came nearest to taking.

    A search that would be too wide for a page is drawn in rows, with its refusals in words.

    Args:
        searched: The result of a traced search, over trees or ensembles, or its `Trace`.
        rejected: How many refused moves to show from each state of the path.
        states: The most states of the path to show. The caption says what was left out.
        explored: The most states to show that a beam or the like went on from, off the path.
    """
    check_whole("rejected", rejected, 0)
    check_whole("states", states, 3)
    check_whole("explored", explored, 0)
    trace = trace_of(searched)
    if trace is None:
        raise MethodError("there is no record of a search to draw; search with trace=True")
    trail = traced_trail(trace, n_nearest=rejected)
    path = _shown_on_path(trail, states)
    most_states = len(path) * (1 + rejected)
    if most_states > MAX_DRAWN_STATES:
        raise LimitError(
            f"the picture could have {most_states} states, past the limit of "
            f"{MAX_DRAWN_STATES}; lower states= or rejected="
        )
    off_path = _shown_off_path(trail, path, min(explored, MAX_DRAWN_STATES))

    state_width = max(state_size(trail.stops[at].state)[0] for at in path)
    if _count_columns(trail, path, off_path) * (state_width + _ROOM_FOR_A_MOVE) <= _PAGE_WIDTH:
        return _draw_across(trail, path, off_path)
    n_in_a_row = max(2, _PAGE_WIDTH // max(state_width, _ROOM_FOR_REFUSALS))
    return _draw_in_rows(trail, path, off_path, n_in_a_row)


def _count_columns(trail: Trail, path: list[int], off_path: list[int]) -> int:
    """How many columns of states `_draw_across` would need, with those of refused moves."""
    columns = {at: column for column, at in enumerate(path, start=1)}
    for at in off_path:
        columns[at] = columns[trail.stops[at].parent] + 1
    has_last_refusals = bool(trail.stops[path[-1]].nearest)
    return max(len(path) + has_last_refusals, *columns.values())


def _draw_across(trail: Trail, path: list[int], off_path: list[int]) -> Drawing:
    """The search from left to right, with a box for each refused move's state too."""
    picture = _empty_picture(trail, path, off_path, "Edges give the gain.", ranksep="0.2")
    previous = None
    for at in path:
        _add_stop(picture, trail, at, previous, {"group": "path", "color": INK})
        if previous == at - 1:
            _add_move(picture, trail.stops[at].edge, f"p{previous}", f"p{at}", _TAKEN_COLOUR, "2.5")
        elif previous is not None:
            picture.edge(
                f"p{previous}", f"p{at}", f"  {at - previous:,} moves  ", color=_DOUBLE_LINE
            )
        _add_refusals(picture, trail, at)
        previous = at
    for at in off_path:
        stop = trail.stops[at]
        _add_stop(picture, trail, at, stop.parent, {"color": _KEPT_COLOUR})
        _add_move(picture, stop.edge, f"p{stop.parent}", f"p{at}", _KEPT_COLOUR, "1.5")
    return Drawing(picture.source)


def _draw_in_rows(trail: Trail, path: list[int], off_path: list[int], n_in_a_row: int) -> Drawing:
    """The search in rows that run right and left in turn. The explored states follow the path."""
    note = "A box starts with the move into it. Gains are in parentheses."
    picture = _empty_picture(
        trail, path, off_path, note, rankdir="TB", ranksep="0.3", nodesep="0.35"
    )
    previous = {at: before for before, at in pairwise(path)}
    previous |= {at: trail.stops[at].parent for at in off_path}
    shown = [*path, *off_path]
    for at in shown:
        style = {"color": INK if at in path else _KEPT_COLOUR}
        if at == trail.end:
            style |= CHOSEN_STYLE
        picture.node(f"p{at}", _box_label(trail, at, previous.get(at), at in path), **style)

    # Unseen nodes fill the last row, and unseen edges hold every node in its row and column.
    names = [f"p{at}" for at in shown]
    while len(names) > n_in_a_row and len(names) % n_in_a_row:
        names.append(f"gap{len(names)}")
        picture.node(names[-1], "", style="invis")
    rows = [names[start : start + n_in_a_row] for start in range(0, len(names), n_in_a_row)]
    for row in rows[1::2]:
        row.reverse()
    arrows = {(f"p{before}", f"p{at}"): _arrow(trail, before, at) for before, at in pairwise(path)}

    def join(first: str, second: str, weight: str) -> None:
        """Join two neighbours by the path's arrow, whichever way it points, or else invisibly."""
        if (second, first) in arrows:
            style = arrows[second, first] | {"dir": "back"}
        else:
            style = arrows.get((first, second), {"style": "invis"})
        picture.edge(first, second, weight=weight, **style)

    for row in rows:
        picture.body.append(f"\t{{rank=same {' '.join(row)}}}\n")
        for left, right in pairwise(row):
            join(left, right, weight="1")
    for upper_row, lower_row in pairwise(rows):
        for upper, lower in zip(upper_row, lower_row, strict=True):
            join(upper, lower, weight="100")
    return Drawing(picture.source)


def _arrow(trail: Trail, before: int, at: int) -> dict[str, str]:
    """The style of the arrow between two stops of the path. A double line skips some."""
    edge = trail.stops[at].edge
    if edge is None or before != at - 1:
        return {"color": _DOUBLE_LINE}
    return {"color": _TAKEN_COLOUR, "penwidth": "2.5", "style": line_style(edge.kind)}


def _box_label(trail: Trail, at: int, previous: int | None, is_on_path: bool) -> str:
    """The label of a stop in `_draw_in_rows`. It is numbered by its position in the trail."""
    stop = trail.stops[at]
    if previous is None or stop.edge is None:
        arrival = "start"
    elif not is_on_path:
        arrival = f"from [{previous}], {_move_and_gain(stop.edge)}"
    elif previous != at - 1:
        arrival = f"after {at - previous:,} more moves"
    else:
        arrival = _move_and_gain(stop.edge)
    colour = _TAKEN_COLOUR if is_on_path else _KEPT_COLOUR
    heading = small(lines(wrapped(f"[{at}] {arrival}", 30)), colour)

    notes = ["<b>result</b>"] if at == trail.end else []
    if is_on_path and stop.nearest:
        notes.append(small("<i>refused from here</i>"))
        notes += [small(lines(wrapped(_move_and_gain(edge), 30))) for edge in stop.nearest]
    before = None if previous is None else trail.stops[previous].state
    return state_label(stop.state, trail.value(stop), notes, before, heading)


def _move_and_gain(edge: Edge) -> str:
    return f"{edge.words} ({gain_words(edge.gain or 0.0)})"


def _shown_on_path(trail: Trail, most: int) -> list[int]:
    """The positions of the path's stops to show: all, or the first few and some near the result."""
    if trail.length <= most:
        return list(range(trail.length))
    n_first = most // 3
    n_last = most - n_first
    # The window ends one stop past the result, but must not overlap the first few.
    window_end = max(min(trail.end + 2, trail.length), most)
    return [*range(n_first), *range(window_end - n_last, window_end)]


def _shown_off_path(trail: Trail, path: list[int], most: int) -> list[int]:
    """The positions of the first explored stops whose parents are shown too."""
    off_path: list[int] = []
    for at in range(trail.length, len(trail.stops)):
        if len(off_path) < most and trail.stops[at].parent in (*path, *off_path):
            off_path.append(at)
    return off_path


def _empty_picture(
    trail: Trail, path: list[int], off_path: list[int], how_to_read: str, **layout: str
) -> graphviz.Digraph:
    """A graph that has only its legend so far, and a note of how many moves are shown."""
    trace = trail.trace
    assert trace is not None
    taken = [trail.stops[at].edge for at in path if at - 1 in path]
    kept = [trail.stops[at].edge for at in off_path]
    refused = [edge for at in path for edge in trail.stops[at].nearest]

    entries = [line_entry(_TAKEN_COLOUR, "taken"), line_entry(PALE, "refused")]
    if kept:
        entries.append(line_entry(_KEPT_COLOUR, "kept"))
    entries += move_entries(edge.kind for edge in (*taken, *kept, *refused) if edge is not None)
    if isinstance(trace.start, Tree):
        entries.append(HALO_ENTRY)

    n_weighed = sum(len(look) for look in trace.looks)
    n_refused = n_weighed - len(trace.taken) - len(trace.kept)
    counts = [f"{len(taken):,} of {len(trace.taken):,} moves taken"]
    if trace.kept:
        counts.append(f"{len(kept):,} of {len(trace.kept):,} kept")
    counts.append(f"{len(refused):,} of {n_refused:,} refused")
    note = small(f"Shown: {', '.join(counts)}. {how_to_read}")
    return new_search_graph(trace.start, entries, [note], **layout)


def _add_stop(
    picture: graphviz.Digraph, trail: Trail, at: int, previous: int | None, style: dict[str, str]
) -> None:
    """Add the node of the stop at a position, marking what has changed since ``previous``."""
    stop = trail.stops[at]
    before = None if previous is None else trail.stops[previous].state
    notes = []
    if at == trail.end:
        notes.append("<b>result</b>")
        style = style | CHOSEN_STYLE
    picture.node(f"p{at}", state_label(stop.state, trail.value(stop), notes, before), **style)


def _add_refusals(picture: graphviz.Digraph, trail: Trail, at: int) -> None:
    """Add the best moves that were refused at a stop, with the states that they lead to."""
    assert trail.trace is not None
    for index, edge in enumerate(trail.stops[at].nearest):
        assert edge.move is not None
        state = edge.move.state
        label = state_label(state, trail.trace.space.value(state), before=edge.move.source)
        picture.node(f"r{at}_{index}", label, color=PALE)
        _add_move(picture, edge, f"p{at}", f"r{at}_{index}", PALE, "1")


def _add_move(
    picture: graphviz.Digraph, edge: Edge | None, tail: str, head: str, colour: str, width: str
) -> None:
    """Add an arrow between two named nodes, labelled with the move and its gain."""
    assert edge is not None
    label = lines([*wrapped(edge.words, 18), gain_words(edge.gain or 0.0)])
    picture.edge(
        tail,
        head,
        f"<{label}>",
        style=line_style(edge.kind),
        color=colour,
        penwidth=width,
        fontcolor=GREY if colour == PALE else INK,
    )
