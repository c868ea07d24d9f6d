"""What a page says of a search as a whole: what f is, its rounds, and why it ended as it did."""

import math
from typing import NamedTuple, TypedDict

import numpy as np

from treesearch.core.declarations import declared
from treesearch.core.display import printable
from treesearch.core.errors import name_of
from treesearch.core.looks import made_moves
from treesearch.fitting.curve import Validation
from treesearch.fitting.evidence import Evidence
from treesearch.metrics.metric import Metric
from treesearch.pruning.evaluations import LeafCost, MoveScore, SplitScore, WeakestLink
from treesearch.pruning.space import TreeSpace
from treesearch.view.trails import Trail

_GAIN = "Higher is better, and a move's gain is its change in f."
_NO_F = "This method scores moves only. It has no f, which is a score of a whole tree."


class _CurvePoint(NamedTuple):
    size: int
    score: float
    standard_error: float


class _CurveEntry(TypedDict):
    """The scores that a result was chosen by, as why.js reads them."""

    title: str
    percent: bool
    points: list[_CurvePoint]
    chosen: tuple[int, float] | None
    largeScore: float | None
    maxSize: int | None


class _RoundEntry(TypedDict):
    """A round of a beam, with the positions of the stops that won its places."""

    width: int
    stops: list[int]


def meaning_of(trail: Trail) -> str:
    """What a search's f and gains measure, in sentences."""
    if trail.trace is None:
        return ""
    space = trail.trace.space
    if isinstance(space, TreeSpace):
        return _meaning_for_trees(space) if space.operators else "This method makes no moves."
    meaning = declared(space, "meaning") or "the score that the search gives a state"
    return f"f is {meaning}. {_GAIN}"


def _meaning_for_trees(space: TreeSpace) -> str:
    evaluation = space.evaluation
    meaning = declared(evaluation, "meaning")
    if callable(meaning):
        meaning = meaning(space.evidence)
    unexplained = f"what {name_of(evaluation)} gives"
    if isinstance(evaluation, LeafCost):
        total_cost = meaning or f"the sum over the leaves of {unexplained}"
        words = f"f is minus {total_cost}. {_GAIN}"
    elif isinstance(evaluation, MoveScore):
        words = f"{_NO_F} A cut's gain is {meaning or unexplained}."
    elif isinstance(evaluation, SplitScore):
        words = f"{_NO_F} A cut's gain is minus {meaning or unexplained} of the split it removes."
    elif isinstance(evaluation, WeakestLink):
        risk = meaning or unexplained
        words = f"{_NO_F} A cut's gain is minus what it adds to {risk}, for each leaf removed."
    else:
        words = f"f is {meaning or unexplained}. {_GAIN}"
    sentences = [words, _rows_words(space.evidence), _constraint_words(space.evidence)]
    return " ".join(filter(None, sentences))


def _rows_words(evidence: Evidence) -> str:
    """How the rows that a search counted differ from those that it was given, if they do."""
    if evidence.train is None or evidence.as_given is None:
        return ""
    if np.array_equal(evidence.train.y, evidence.as_given.y):
        return "The training rows are weighted by class."
    return "The training rows are those that a teacher has labelled, with any synthetic rows."


def _constraint_words(evidence: Evidence) -> str:
    names = ", ".join(map(name_of, evidence.goal.constraints))
    return f"The search keeps these constraints: {names}." if names else ""


def validation_of(trail: Trail) -> Validation | None:
    """What a compression's trace holds of its validation rows."""
    validation = None if trail.trace is None else declared(trail.trace.space, "validation")
    return validation if isinstance(validation, Validation) else None


def reason_for_result(trail: Trail) -> str:
    """Why a search gave the result that it did, in sentences."""
    if (validation := validation_of(trail)) is not None:
        return validation.reason
    if trail.curve is not None:
        return trail.curve.reason or "The method's own selection picked the result."
    trace = trail.trace
    if trace is None:
        return ""
    # A prelude is a move that was made before the strategy began.
    after_first_own_move = 2 if trace.prelude else 1
    if trace.order == "by size" and trail.picked == after_first_own_move:
        return "The result is the state of highest f among the sizes allowed."
    # The last steps, such as relabelling, add a stop that the search itself did not reach.
    n_stops_after_search = 0 if trail.picked == trail.end else 1
    last_searched = min(len(trace.taken), trail.length - 1 - n_stops_after_search)
    if trail.picked < last_searched:
        return "The method's selection picked the result from the states that were passed."
    if trace.kept or trace.rounds:
        return "The result is the state of highest f that the search saw."
    return "The result is the state at which the strategy took no further move."


def curve_entry(trail: Trail) -> _CurveEntry | None:
    """The scores that a search's result was chosen by, if there are any."""
    validation, curve = validation_of(trail), trail.curve
    if validation is not None:
        points = [_CurvePoint(*point) for point in validation.points]
        entry = _curve_entry(validation.metric, points, validation.chosen)
        entry["largeScore"] = validation.large_score
        entry["maxSize"] = validation.max_size
        return entry
    if curve is None:
        return None
    columns = curve.leaves.tolist(), curve.scores.tolist(), curve.standard_errors.tolist()
    points = list(map(_CurvePoint, *columns))
    chosen = points[curve.chosen]
    return _curve_entry(curve.metric, points, (chosen.size, chosen.score))


def _curve_entry(
    metric: Metric, points: list[_CurvePoint], chosen: tuple[int, float] | None
) -> _CurveEntry:
    """A curve without its infinite or undefined numbers, which JSON cannot hold."""
    return _CurveEntry(
        title=validation_title(metric),
        percent=is_percentage(metric),
        points=[
            _CurvePoint(size, score, error if math.isfinite(error) else 0.0)
            for size, score, error in points
            if math.isfinite(score)
        ],
        chosen=chosen if chosen and math.isfinite(chosen[1]) else None,
        largeScore=None,
        maxSize=None,
    )


def validation_title(metric: Metric) -> str:
    name = "squared error" if metric.kind == "mse" else printable(metric.name)
    return f"validation {name}"


def is_percentage(metric: Metric) -> bool:
    return metric.kind in ("error", "balanced-error")


def round_entries(trail: Trail) -> list[_RoundEntry]:
    """The rounds of a beam, as far as the trail holds their states."""
    if trail.trace is None:
        return []
    stop_of_move = {stop.edge.move: at for at, stop in enumerate(trail.stops) if stop.edge}
    entries = []
    for looks, width in trail.trace.rounds:
        moves = made_moves(trail.trace.looks[at] for at in looks)
        stops = [stop_of_move[move] for move in moves if move in stop_of_move]
        entries.append(_RoundEntry(width=width, stops=stops))
    while entries and not entries[-1]["stops"]:
        entries.pop()
    return entries
