"""Everything that a page shows, as the data that model.js reads."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from attrs import evolve

from treesearch.core.display import printable
from treesearch.metrics.metric import Metric, bound, metric
from treesearch.pruning.space import TreeSpace
from treesearch.tree.tree import Tree
from treesearch.view.captions import gain_words
from treesearch.view.explorer.explanations import (
    curve_entry,
    is_percentage,
    meaning_of,
    reason_for_result,
    round_entries,
    validation_of,
    validation_title,
)
from treesearch.view.explorer.graph import search_graph
from treesearch.view.explorer.thinning import thinned
from treesearch.view.explorer.trees import packed_trees
from treesearch.view.limits import MAX_PAGE_STATES
from treesearch.view.scoring import BestBySize, TreeScorer, f_frontier
from treesearch.view.search_set import CommitteeState, SearchSet, SizedInNodes
from treesearch.view.trails import Edge, Stop, Trail

_StopScorer: TypeAlias = Callable[[Trail, Stop], float | None]
_MOST_LETTERS = 2_000
"""The longest text that is shown for a state that is no tree."""


class _MoveEntry(NamedTuple):
    """A move, in the order that model.js reads. Its words and its reason are phrases' numbers."""

    words: int
    gain: str
    size: int
    reason: int
    rewrites: int
    node: int


class _Phrases:
    """Numbers for phrases. Most moves repeat their words and reasons, so each is held once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def number_of(self, words: str) -> int:
        return self.numbers.setdefault(words, len(self.numbers))


def content(searches: SearchSet, start_code: str | None, with_rows: bool) -> dict[str, object]:
    """A page's data. See `page_of`."""
    trails = [thinned(trail, MAX_PAGE_STATES) for trail in searches.trails]
    searches = evolve(searches, trails=trails)
    notes = searches.notes
    tree_data = None
    scorers: list[_StopScorer] = []
    score_entries = []
    if searches.evidence is not None:
        start = searches.evidence.tree
        packed = packed_trees(searches, with_rows)
        searches = packed.searches
        notes = [*searches.notes, *packed.notes]
        tree_data = packed.data
        for scorer in _scorers(searches, start):
            scorers.append(partial(_score_of_tree, scorer))
            score_entries.append(_score_entry(scorer, start))
    elif (validation := validation_of(trails[0])) and validation.by_state:
        scorers.append(partial(_validation_score, validation.metric))
        title, percent = validation_title(validation.metric), is_percentage(validation.metric)
        score_entries.append({"title": title, "percent": percent, "frontier": []})

    phrases = _Phrases()
    trail_entries = [
        _trail_entry(trail, colour, scorers, phrases)
        for trail, colour in zip(searches.trails, searches.colours, strict=False)
    ]
    return {
        "units": searches.units,
        "code": start_code,
        "scores": score_entries,
        "trails": trail_entries,
        "phrases": list(map(printable, phrases.numbers)),
        "graph": search_graph(searches.trails),
        "trees": tree_data,
        "notes": list(map(printable, notes)),
    }


def _scorers(searches: SearchSet, start: Tree) -> list[TreeScorer]:
    """A scorer of the error, which the page can also measure, then one of any other metric."""
    scorer = searches.scorer
    assert scorer is not None
    if scorer.metric.kind in ("error", "mse"):
        return [scorer]
    error = bound(metric("error"), start.schema.classes)
    return [evolve(scorer, metric=error), scorer]


def _score_of_tree(scorer: TreeScorer, trail: Trail, stop: Stop) -> float:
    return scorer.score(stop.tree)


def _validation_score(scored_by: Metric, trail: Trail, stop: Stop) -> float | None:
    """A stop's score on the validation rows, or None if it has none by this metric."""
    validation = validation_of(trail)
    if validation is None or validation.metric != scored_by:
        return None
    return validation.by_state.get(stop.state)


def _score_entry(scorer: TreeScorer, start: Tree) -> dict[str, object]:
    return {
        "title": printable(scorer.title),
        "percent": scorer.in_percent,
        "higherIsBetter": scorer.metric.higher_is_better,
        "frontier": _frontier_points(scorer.frontier(start)),
        "frontierTitle": scorer.frontier_title(start),
    }


def _frontier_points(frontier: BestBySize | None) -> list[tuple[int, float]]:
    """A frontier's (size, score) points, less those inside a level stretch, which add nothing."""
    if frontier is None:
        return []
    # The padding gives the first and last scores a neighbour on each side.
    padded_scores = [None, *map(_json_number, frontier.scores.tolist()), None]
    points = []
    for at, size in enumerate(frontier.sizes.tolist()):
        before, score, after = padded_scores[at : at + 3]
        if score is not None and not before == score == after:
            points.append((size, score))
    return points


def _json_number(value: float | None) -> float | None:
    """A number to ten digits, or None if it is not finite, which JSON cannot say."""
    if value is None or not math.isfinite(value):
        return None
    return float(f"{value:.10g}")


def _trail_entry(
    trail: Trail, colour: str, scorers: list[_StopScorer], phrases: _Phrases
) -> dict[str, object]:
    space = None if trail.trace is None else trail.trace.space
    best_f = f_frontier(space.evaluation, space.evidence) if isinstance(space, TreeSpace) else None
    pool = trail.start.pool if isinstance(trail.start, CommitteeState) else ()
    return {
        "name": printable(trail.name),
        "colour": colour,
        "code": trail.code,
        "length": trail.length,
        "end": trail.end,
        "picked": trail.picked,
        "meaning": printable(meaning_of(trail)),
        "reason": printable(reason_for_result(trail)),
        "curve": curve_entry(trail),
        "rounds": round_entries(trail),
        "stops": [_stop_entry(trail, stop, scorers, phrases) for stop in trail.stops],
        "frontier": _frontier_points(best_f),
        "pool": list(map(printable, pool)),
    }


def _stop_entry(
    trail: Trail, stop: Stop, scorers: list[_StopScorer], phrases: _Phrases
) -> list[object]:
    """A stop, in the order that model.js reads. A state that is no tree adds two fields."""
    scores = [scorer(trail, stop) for scorer in scorers]
    scores.append(trail.value(stop))
    entry = [
        stop.parent,
        int(stop.size),
        list(map(_json_number, scores)),
        stop.code,
        None if stop.edge is None else _move_entry(stop.edge, phrases),
        [_move_entry(edge, phrases) for edge in stop.nearest],
        stop.refused,
    ]
    state = stop.state
    if not isinstance(state, Tree):
        members = state.members if isinstance(state, CommitteeState) else ()
        entry.append(_state_words(stop))
        entry.append(Counter(map(int, members)))
    return entry


def _state_words(stop: Stop) -> str:
    """The text of a state that is no tree.

    Where the size of a sum of trees is more than its own nodes, the text says why.
    """
    state = stop.state
    words = printable(state)[:_MOST_LETTERS]
    if not isinstance(state, SizedInNodes) or state.n_nodes == stop.size:
        return words
    if state.n_nodes == 0:
        return "One constant for all rows, which counts as a lone leaf."
    return (
        f"{words}, and {stop.size - state.n_nodes:,} in the one-leaf trees that give each class "
        "the same number of trees."
    )


def _move_entry(edge: Edge, phrases: _Phrases) -> _MoveEntry:
    return _MoveEntry(
        words=phrases.number_of(edge.words),
        gain="" if edge.gain is None else gain_words(edge.gain),
        size=int(edge.size),
        reason=phrases.number_of(edge.reason),
        rewrites=int(edge.rewrites),
        node=edge.place if isinstance(edge.place, int) else -1,
    )
