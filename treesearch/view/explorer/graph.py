"""The searches' joined paths, placed in columns and lanes, as the data that graph.js reads."""

from collections.abc import Hashable
from typing import NotRequired, TypedDict

import networkx as nx

from treesearch.view.joined_paths import edges_of, path_of, runs_of, shown_states
from treesearch.view.trails import Trail

_MOST_EDGES = 5
"""The most edges on a path. More do not fit a telephone's screen."""


class _StateEntry(TypedDict):
    """A state's place, and for each trail that passes it, the position of that trail's stop."""

    lane: int
    visits: dict[int, int]
    column: NotRequired[int]


def search_graph(trails: list[Trail]) -> dict[str, object]:
    """The states to draw, and the runs of moves that join them, each of which is one edge.

    Each search has a lane, and a state stands in that of the first search to pass it. Its column
    is to the right of the states that lead to it.
    """
    paths = [path_of(trail) for trail in trails]
    shown = shown_states(paths, _MOST_EDGES)
    state_numbers: dict[Hashable, int] = {}
    states: list[_StateEntry] = []
    runs = []
    left_to_right = nx.DiGraph()
    for lane, (trail, path) in enumerate(zip(trails, paths, strict=True)):
        positions = {stop: at for at, stop in enumerate(trail.stops)}
        for key, stop in path:
            if key not in shown:
                continue
            if key not in state_numbers:
                state_numbers[key] = len(states)
                left_to_right.add_node(len(states))
                states.append({"lane": lane, "visits": {}})
            states[state_numbers[key]]["visits"][lane] = positions[stop]

        for run in runs_of(path, shown):
            tail = state_numbers[run[0].key]
            head = state_numbers[run[-1].key]
            # A rewrite can lead back to an earlier state, and a cycle has no order of columns.
            if not nx.has_path(left_to_right, head, tail):
                left_to_right.add_edge(tail, head)
            stops = [positions[visit.stop] for visit in run[1:]]
            rewrites = any(edge.rewrites for edge in edges_of(run))
            runs.append(
                {"trail": lane, "tail": tail, "head": head, "stops": stops, "rewrites": rewrites}
            )

    for column, generation in enumerate(nx.topological_generations(left_to_right)):
        for number in generation:
            states[number]["column"] = column
    return {"states": states, "runs": runs}
