"""Trying a search's states on the holdout."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from attrs import frozen

from combiners.compression.calibration import best_factor, matching_shifts
from combiners.compression.converting import ensemble_of
from combiners.compression.curve import Point
from combiners.compression.objective import View
from combiners.compression.placing import Placed, leaf_weights, place, scores_of
from combiners.compression.problem import Problem
from combiners.compression.state import TreeSum
from combiners.compression.teachers import Teacher
from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, read_only
from treesearch.data.dataset import Dataset
from treesearch.metrics.decisions import labels_of
from treesearch.metrics.metric import Metric, measure, row_losses, undefined
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.links import linked


class Adjustment(NamedTuple):
    """Scores are multiplied by ``factor``, and then ``shift`` is added."""

    factor: float
    shift: Floats


@frozen(eq=False)
class Trial:
    """A state, calibrated, and how it did.

    Attributes:
        state: As the search has it, before the adjustment.
        loss: The held-out rows' loss of the kind that was trained on, times their shares.
        score: The metric.
        losses: Each row's part of the metric, if that is a sum.
        ensemble: Builds the model.
    """

    state: TreeSum
    cost: float
    adjustment: Adjustment
    loss: Floats
    score: float
    losses: Floats | None
    ensemble: Callable[[], TreeEnsemble]

    @property
    def size(self) -> int:
        return self.state.size

    @property
    def point(self) -> Point:
        return Point(max(self.state.n_nodes, 1), max(self.state.n_trees, 1), self.score)


def scored(
    teacher: Teacher, metric: Metric, held: Dataset, answers: Floats
) -> tuple[float, Floats | None]:
    """The metric of a model's probabilities or numbers, and each row's part if it is a sum."""
    given: Array = answers[:, 0] if metric.reads == "numbers" else answers
    if metric.reads == "labels":
        given = labels_of(answers, teacher.shell.decision)
    if metric.is_sum:
        parts = row_losses(metric, held.y, given) * held.weights / held.weights.sum()
        return float(parts.sum()), parts
    if (value := measure(metric, held.y, given, held.weights, held.schema.classes)) is None:
        raise DataError(f"{undefined(metric, 'the holdout')}; give a larger one")
    return value, None


class Judge:
    """Without a ``metric`` nothing is scored. With an ``adjustment``, none is fitted."""

    def __init__(
        self,
        problem: Problem,
        held: Dataset,
        metric: Metric | None,
        adjustment: Adjustment | None = None,
    ) -> None:
        self.problem = problem
        self.held = held
        self.metric = metric
        self._adjustment = adjustment
        self._columns = read_only(held.X.T)
        self._truth = np.asfortranarray(problem.truth(held), np.float32)
        self._shares = held.weights / held.weights.sum()

    def place(self, state: TreeSum, before: Placed | None) -> Placed:
        return place(state, self._columns, self.problem.table.arities, before)

    def trial(self, view: View, placed: Placed) -> Trial:
        problem, state = self.problem, view.state
        shell = problem.teacher.shell
        scores = scores_of(placed, state.base, state.values)
        adjustment = self._adjustment or self._adjusted(view, scores)
        factor, shift = adjustment
        scores = factor * scores + shift
        final = state.refitted(factor * state.base + shift, factor * state.steps)
        weights = leaf_weights(view.placed, problem.train.weights)
        classes = not shell.schema.is_regression
        answers = linked(shell.link, scores * problem.unit + problem.centre, classes=classes)
        return Trial(
            state,
            view.cost,
            adjustment,
            view.objective.loss(scores, self._truth)[0].sum(axis=1) * self._shares,
            *scored(problem.teacher, self.metric, self.held, answers)
            if self.metric
            else (0.0, None),
            cache(lambda: ensemble_of(final, problem, weights)),
        )

    def _adjusted(self, view: View, scores: Floats) -> Adjustment:
        problem = self.problem
        train = problem.train
        outputs = scores.shape[1]
        labelled = train.schema.is_regression and not problem.aim.imitates
        if view.objective.loss is not problem.loss or (problem.is_squared and not labelled):
            return Adjustment(1.0, np.zeros(outputs))
        real = view.scores[: len(train)]
        if problem.is_squared:  # Mixed rows need not have the real rows' mean.
            return Adjustment(1.0, np.average(problem.truth(train) - real, 0, train.weights))
        # Scores are drawn towards those of the classes' shares, or away from them.
        shares = np.average(view.objective.targets[: len(train)], 0, train.weights)
        prior = problem.scores_for_mean(shares).astype(np.float32)
        factor = best_factor(problem.loss, prior, scores - prior, self._truth, self.held.weights)
        shift = (1 - factor) * prior.astype(np.float64)
        if problem.aim.imitates:
            wanted = self._truth.argmax(axis=1) if outputs > 1 else self._truth[:, 0] > 0.5
            shift += matching_shifts(factor * scores + shift, wanted)
        return Adjustment(factor, shift)
