"""Several searches' paths in one picture, for a tree of any size."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import graphviz

from treesearch.core.errors import MethodError, check_whole
from treesearch.data.dataset import Data
from treesearch.metrics.metric import MetricLike
from treesearch.view.captions import value_words, wrapped
from treesearch.view.colours import GREY, INK
from treesearch.view.drawing import Drawing, lines, stack, text
from treesearch.view.joined_paths import Path, edges_of, path_of, runs_of, shown_states, size_change
from treesearch.view.search_set import MethodsOrResults, SearchSet, TreeOrSearches, gather_searches
from treesearch.view.states import (
    HALO_ENTRY,
    line_entry,
    line_style,
    move_entries,
    new_search_graph,
    state_picture,
)
from treesearch.view.trails import Edge, MoveKind, Stop, Trail


class _Run(NamedTuple):
    """Moves that are drawn as one edge, and the colours of the searches that make them."""

    visits: Path
    colours: list[str]


class _Arrival(NamedTuple):
    """One search at one of its stops, with the search's colour."""

    trail: Trail
    stop: Stop
    colour: str


def draw_paths(
    tree: TreeOrSearches,
    methods: MethodsOrResults = (),
    *,
    train: Data | None = None,
    holdout: Data | None = None,
    metric: MetricLike = "error",
    edges: int = 3,
) -> Drawing:
    """Several methods' paths from one tree, joined where they meet, with long runs folded.

    Args:
        tree: The tree; or, without methods, one or several traced searches.
        methods: Up to six names, `Method` objects or results of `prune`, or a mapping from names.
        train: The training rows, for methods that need them.
        holdout: Likewise, the holdout. The trees are scored on it, or else on the training rows.
        metric: What they are scored by. It does not change the methods. See `metric`.
        edges: The most edges from the start to a result. Junctions are shown first, and then the
            moves that change the size most. Three fit a slide.

    >>> import treesearch as ts
    >>> train, holdout = ts.datasets.load("wine").split()
    >>> picture = draw_paths(ts.grow(train), ["rep", "ebp"], train=train, holdout=holdout)
    >>> picture.render("png")[1:4]
    b'PNG'
    """
    check_whole("edges", edges, 1)
    searches = gather_searches(tree, methods, train, holdout, metric)
    if not searches.trails:
        raise MethodError('draw_paths needs at least one method, such as ["rep", "ebp"]')
    paths = [path_of(trail) for trail in searches.trails]
    shown = shown_states(paths, edges)
    runs = _distinct_runs(paths, searches.colours, shown)
    ambiguous = _ambiguous_captions(runs)

    picture = _empty_picture(searches, runs)
    node_names = _add_states(picture, searches, paths, shown)
    for visits, colours in runs:
        picture.edge(
            node_names[visits[0].key],
            node_names[visits[-1].key],
            _run_label(visits, ambiguous),
            fontcolor=colours[0] if len(colours) == 1 else INK,
            color=":".join(colours),
            penwidth="2.5",
            style=line_style(_run_kind(visits)),
            arrowsize="0.8",
            fontsize="13",
        )
    return Drawing(picture.source)


def _distinct_runs(paths: list[Path], colours: Sequence[str], shown: set[Hashable]) -> list[_Run]:
    """The runs of all the paths. Searches that pass the same states in a run share it."""
    runs: dict[tuple[Hashable, ...], _Run] = {}
    for path, colour in zip(paths, colours, strict=False):
        for visits in runs_of(path, shown):
            keys = tuple(visit.key for visit in visits)
            runs.setdefault(keys, _Run(visits, [])).colours.append(colour)
    return list(runs.values())


def _run_kind(run: Path) -> MoveKind:
    """The kind of move that a run is drawn as.

    It is a rewrite if the run has one, or else a move with a dashed line, such as a graft, or else
    a plain one, such as a cut.
    """
    kinds = [edge.kind for edge in edges_of(run)]
    return max(kinds, key=lambda kind: (kind.rewrites, line_style(kind) != "solid"))


def _ambiguous_captions(runs: list[_Run]) -> set[str]:
    """The captions that would stand for moves at different nodes."""
    captioned_edges = [_largest_edge(run.visits) for run in runs]
    moves = {(edge.words, edge.place) for edge in captioned_edges}
    n_places = Counter(words for words, place in moves if isinstance(place, int))
    return {words for words, count in n_places.items() if count > 1}


def _largest_edge(run: Path) -> Edge:
    """The move that changes the size most."""
    size_changes = [size_change(before, after) for before, after in pairwise(run)]
    return edges_of(run)[size_changes.index(max(size_changes))]


def _run_label(run: Path, ambiguous: set[str]) -> str:
    """A run's label: a count of its moves, and the caption of the largest.

    A caption that is in ``ambiguous`` is followed by its node's id.
    """
    edges = edges_of(run)
    rows = []
    if len(edges) > 1:
        counts = Counter("cut" if edge.operator == "prune" else edge.operator for edge in edges)
        tally = ", ".join(_count_words(count, name) for name, count in counts.items())
        heading = lines(wrapped(f"{tally}; largest:", 22))
        rows.append(f"<b>{heading}</b>")
    largest = _largest_edge(run)
    words = f"{largest.words} #{largest.place}" if largest.words in ambiguous else largest.words
    rows.append(lines(wrapped(words, 24)))
    if any(edge.rewrites for edge in edges):
        rows.append("<i>rewrites</i>")
    return f"<{stack(rows, 0)}>"


def _count_words(count: int, noun: str) -> str:
    """Such as "3 cuts" or "2 tao moves", with a space after the count at which no line breaks."""
    if noun not in ("cut", "graft"):  # Any other operator's name may have no plural.
        noun += " move"
    ending = "s" if count > 1 else ""
    return f"{count:,}\N{NO-BREAK SPACE}{noun}{ending}"


def _empty_picture(searches: SearchSet, runs: list[_Run]) -> graphviz.Digraph:
    """A graph that has only its legend and notes so far."""
    coloured = zip(searches.trails, searches.colours, strict=False)
    entries = [line_entry(colour, trail.name) for trail, colour in coloured]
    entries += move_entries(_run_kind(run.visits) for run in runs)
    notes = searches.notes
    if searches.scorer is not None:
        entries.append(HALO_ENTRY)
        notes = [f"Each tree has its {searches.scorer.title}.", *notes]
    remarks = [f'<font color="{GREY}">{lines(wrapped(note, 120))}</font>' for note in notes]
    start = searches.trails[0].start
    return new_search_graph(start, entries, remarks, ranksep="0.15", fontsize="13")


def _add_states(
    picture: graphviz.Digraph, searches: SearchSet, paths: list[Path], shown: set[Hashable]
) -> dict[Hashable, str]:
    """Add a node for each state that is shown, and return the nodes' names by the states' keys."""
    first_arrivals: dict[Hashable, _Arrival] = {}
    endings: dict[Hashable, list[_Arrival]] = defaultdict(list)
    previous_states: dict[Hashable, Hashable] = {}
    for trail, path, colour in zip(searches.trails, paths, searches.colours, strict=False):
        for key, stop in path:
            if key in shown:
                first_arrivals.setdefault(key, _Arrival(trail, stop, colour))
        for run in runs_of(path, shown):
            previous_states.setdefault(run[-1].key, run[0].stop.state)
        endings[path[-1].key].append(_Arrival(trail, path[-1].stop, colour))

    # Searches may count other rows in the same tree, so it matters whose copy is drawn. A result
    # is drawn as the first search that ends there has it, and the start as the user gave it.
    node_names: dict[Hashable, str] = {}
    for key, arrival in first_arrivals.items():
        outline = {}
        if endings[key]:
            arrival = endings[key][0]
            outline = {"color": arrival.colour, "penwidth": "2"}
        elif searches.evidence is not None and key == paths[0][0].key:
            arrival = arrival._replace(stop=Stop(searches.evidence.tree, arrival.stop.size))
        label = _state_label(searches, arrival, previous_states.get(key), endings[key])
        node_names[key] = f"s{len(node_names)}"
        picture.node(node_names[key], label, fontsize="13", **outline)
    return node_names


def _state_label(
    searches: SearchSet, arrival: _Arrival, previous_state: Hashable, endings: list[_Arrival]
) -> str:
    """A state's picture, its size and score, and a tag for each search that ends there."""
    score = _score_words(searches, arrival)
    summary = searches.size_words(arrival.stop.size)
    if score:
        summary += f", {score}"
    rows = [state_picture(arrival.stop.state, previous_state), text(summary)]
    for ending in endings:
        tag = ending.trail.name
        ending_score = _score_words(searches, ending)
        if ending_score != score:
            tag += f": {ending_score}"
        rows.append(_tag(tag, ending.colour))
    return f"<{stack(rows)}>"


def _score_words(searches: SearchSet, arrival: _Arrival) -> str:
    """A tree's score, or another state's f, or nothing if it has none."""
    if searches.scorer is not None:
        return searches.scorer.score_words(arrival.stop.tree)
    value = arrival.trail.value(arrival.stop)
    return "" if value is None else f"f = {value_words(value)}"


def _tag(name: str, colour: str) -> str:
    """Markup for a name in white on a block of colour."""
    words = f'<font color="white" point-size="14"><b>{lines(wrapped(name, 20))}</b></font>'
    cell = f'<td bgcolor="{colour}"> {words} </td>'
    return f'<table border="0" cellspacing="0" cellpadding="2"><tr>{cell}</tr></table>'
