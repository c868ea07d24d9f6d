"""Several searches' paths as one small graph: joined where they meet, with long runs folded."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple, TypeAlias

import networkx as nx

from treesearch.tree.tree import Tree
from treesearch.view.trails import Edge, Stop, Trail

_MOST_JUNCTIONS = 40
"""How many junctions are tried for a place in the picture."""


class Visit(NamedTuple):
    """A stop of one search, under a key that is the same for every search that passes its state."""

    key: Hashable
    stop: Stop


Path: TypeAlias = list[Visit]
"""Visits in order: all those up to a search's result, or a run of them."""


def path_of(trail: Trail) -> Path:
    """The visits from a search's start to its result."""
    path = []
    for stop in trail.way_to_end():
        state = stop.state
        # A tree's hash is that of its tests, so paths meet even if they count other rows.
        key = (hash(state), stop.size) if isinstance(state, Tree) else state
        path.append(Visit(key, stop))
    return path


def runs_of(path: Path, shown: set[Hashable]) -> Iterator[Path]:
    """A path's runs: its stretches from one shown state to the next. Each is drawn as one edge."""
    breaks = [at for at, visit in enumerate(path) if visit.key in shown]
    for first, last in pairwise(breaks):
        if path[first].key != path[last].key:
            yield path[first : last + 1]


def edges_of(run: Path) -> list[Edge]:
    """The moves that a run stands for."""
    return [visit.stop.edge for visit in run[1:] if visit.stop.edge is not None]


def size_change(before: Visit, after: Visit) -> int:
    """By how much a move makes the state larger or smaller."""
    return abs(after.stop.size - before.stop.size)


def shown_states(paths: list[Path], max_edges: int) -> set[Hashable]:
    """The keys of the states to draw.

    The two ends of each path are always drawn. Junctions, where paths meet or part, come next, and
    then the ends of large moves. Each is added if no way through the picture then has more than
    ``max_edges`` edges.
    """
    shown = {visit.key for path in paths for visit in (path[0], path[-1])}
    # The ends alone may pass the limit, where some paths run through the results of others.
    allowed = max(max_edges, _longest_way(paths, shown))

    junctions = _junctions(paths)[:_MOST_JUNCTIONS]
    candidates_by_path = [islice(_ends_of_large_moves(path), 4 * max_edges) for path in paths]
    # The paths take turns, so that no one of them uses up the room. One that runs out gives None.
    in_turn = chain.from_iterable(zip_longest(*candidates_by_path))
    for key in [*junctions, *in_turn]:
        if key is not None and _longest_way(paths, shown | {key}) <= allowed:
            shown.add(key)
    return shown


def _longest_way(paths: list[Path], shown: set[Hashable]) -> int:
    """The most edges in a row that the picture would have if it showed these states."""
    graph = nx.DiGraph((run[0].key, run[-1].key) for path in paths for run in runs_of(path, shown))
    if not nx.is_directed_acyclic_graph(graph):
        return len(graph)  # With a cycle there is no longest way, so the states are counted.
    return int(nx.dag_longest_path_length(graph))


def _junctions(paths: list[Path]) -> list[Hashable]:
    """The keys of the states at which paths meet or part."""
    predecessors = defaultdict(set)
    successors = defaultdict(set)
    for path in paths:
        for before, after in pairwise(path):
            if before.key != after.key:
                successors[before.key].add(after.key)
                predecessors[after.key].add(before.key)
    return [key for key in predecessors if len(predecessors[key]) > 1 or len(successors[key]) > 1]


def _ends_of_large_moves(path: Path) -> Iterator[Hashable]:
    """The keys at both ends of each move, from the move that changes the size most."""
    for before, after in sorted(pairwise(path), key=lambda move: -size_change(*move)):
        yield after.key
        yield before.key
