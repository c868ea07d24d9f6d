"""A compression's trace: without the rows that its space holds, and with how it was judged."""

from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar

from attrs import evolve, frozen

from treesearch.compression.curve import SizeCurve
from treesearch.compression.state import TreeSum
from treesearch.compression.trials import Trial
from treesearch.core.space import Move
from treesearch.core.trace import Trace
from treesearch.core.values import fields_may_be_added
from treesearch.fitting.curve import Validation
from treesearch.fitting.goal import Goal
from treesearch.metrics.metric import Metric


@fields_may_be_added
@frozen(eq=False)
class VisitedSums:
    """The part of a space that a search looked at."""

    values: dict[TreeSum, float | None]
    edges: tuple[Move[TreeSum], ...]
    validation: Validation | None = None
    meaning: ClassVar[str] = (
        "minus the small model's loss on the training rows and on any synthetic rows, with a "
        "penalty on large leaf values. It does not use the validation rows"
    )

    def moves(self, state: TreeSum) -> Iterator[Move[TreeSum]]:
        return (move for move in self.edges if move.source == state)

    def value(self, state: TreeSum) -> float | None:
        return self.values.get(state)

    def size(self, state: TreeSum) -> int:
        return state.size


def without_rows(trace: Trace[TreeSum]) -> Trace[TreeSum]:
    """The trace, in a space that has only the states and moves that were seen."""
    edges = tuple(move for look in trace.looks for move in look)
    states = trace.start, *(move.state for move in edges)
    values = {state: trace.space.value(state) for state in states}
    return evolve(trace, space=VisitedSums(values, edges))


def ending_at(trace: Trace[TreeSum], end: TreeSum) -> Trace[TreeSum]:
    """The trace with another end.

    If the strategy only weighed that state, the path becomes the moves that lead to it.
    """
    start, taken = trace.start, trace.taken
    if end != start and all(move.state != end for move in taken):
        leading_to = {move.state: move for look in trace.looks for move in look}
        start, taken = end, ()
        while start != trace.start and start in leading_to:
            move = leading_to.pop(start)
            start, taken = move.source, (move, *taken)
    return evolve(trace, start=start, end=end, taken=taken, kept=trace.kept.difference(taken))


def with_validation(
    trace: Trace[TreeSum] | None,
    trials: Sequence[Trial],
    curve: SizeCurve,
    metric: Metric,
    goal: Goal,
    reason: str,
) -> Trace[TreeSum] | None:
    """The trace, with the scores of those ``trials`` that it passed and the result's ``reason``."""
    if trace is None or not isinstance(trace.space, VisitedSums):
        return trace
    passed = trace.space.values
    by_state: dict[Hashable, float] = {
        trial.state: trial.score for trial in trials if trial.state in passed
    }
    errors = curve.standard_errors or (0.0,) * len(curve)
    points = [(point.nodes, point.error, error) for point, error in zip(curve, errors, strict=True)]
    chosen = curve.chosen and (curve.chosen.nodes, curve.chosen.error)
    sentences = [_budget_words(goal), _score_words(curve), reason]
    words = " ".join(filter(None, sentences))
    validation = Validation(metric, by_state, points, chosen, curve.own, goal.max_nodes, words)
    return evolve(trace, space=evolve(trace.space, validation=validation))


def _budget_words(goal: Goal) -> str:
    limits = []
    if goal.max_nodes is not None:
        limits.append(f"at most {goal.max_nodes:,} nodes")
    if goal.max_bytes is not None:
        limits.append(f"at most {goal.max_bytes:,} bytes")
    if goal.max_loss is not None:
        limits.append(f"a score at most {100 * goal.max_loss:g}% worse than the large model's")
    return f"The budget is {' and '.join(limits)}." if limits else "No budget was set."


def _score_words(curve: SizeCurve) -> str:
    if curve.chosen is None:
        return ""
    words = f"The model chosen has a validation {curve.metric} of {curve.chosen.error:.4g}"
    if curve.own is None:
        return f"{words}, on rows that the large model has seen."
    return f"{words}, against the large model's {curve.own:.4g}."
