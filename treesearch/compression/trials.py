"""Calibrating a search's states, and scoring them on the validation rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from treesearch.compression.calibration import best_factor, matching_shifts
from treesearch.compression.converting import ensemble_of
from treesearch.compression.curve import Point
from treesearch.compression.objective import SumView
from treesearch.compression.problem import Problem
from treesearch.compression.routing import Routed, leaf_weights, route, scores_of
from treesearch.compression.state import TreeSum
from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, read_only
from treesearch.data.dataset import Dataset
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.links import apply_link
from treesearch.fitting.models import answers_of
from treesearch.metrics.decisions import Decision, labels_of
from treesearch.metrics.metric import Metric, as_loss, measure, row_losses, undefined

Finishing = Callable[[TreeEnsemble], TreeEnsemble]


class Adjustment(NamedTuple):
    """Scores are multiplied by ``factor``, and then ``shift`` is added."""

    factor: float
    shift: Floats


class RowScores(NamedTuple):
    """A metric's value, and if it is a sum over rows, each row's part of it."""

    value: float
    by_row: Array | None

    @property
    def standard_error(self) -> float:
        """NaN for a metric that is no sum over rows."""
        if self.by_row is None:
            return math.nan
        return float(self.by_row.std() * np.sqrt(len(self.by_row)))


@frozen(eq=False)
class Trial:
    """A state that has been calibrated, and how it did on the validation rows.

    Attributes:
        state: As the search has it, before the adjustment.
        cost: What the search's objective gave it, on the training rows.
        search: The number of the search that found it. Only costs of one search compare.
        adjustment: Its calibration.
        loss: Its validation loss, of the kind that was trained on.
        score: The metric.
        standard_error: That of the score, if the metric is a sum over rows; else NaN.
        deciding: The loss that a choice goes by: the metric if one was asked for, or else ``loss``.
        ensemble: Builds the model, before any last steps.
        size: The nodes that count towards ``max_nodes``, after the last steps.
    """

    state: TreeSum
    cost: float
    search: int
    adjustment: Adjustment
    loss: float
    score: float
    standard_error: float
    deciding: RowScores
    ensemble: Callable[[], TreeEnsemble]
    size: int

    @property
    def point(self) -> Point:
        return Point(max(self.state.n_nodes, 1), max(self.state.n_trees, 1), self.score)


def _as_read_by(metric: Metric, answers: Floats, decision: Decision | None) -> Array:
    if metric.reads == "labels":
        return labels_of(answers, decision)
    return answers[:, 0] if metric.reads == "numbers" else answers


def losses_by_row(
    metric: Metric, rows: Dataset, answers: Floats, decision: Decision | None
) -> Floats:
    """Each row's loss, under a metric that is a sum over rows."""
    return row_losses(metric, rows.y, _as_read_by(metric, answers, decision))


def score_of(
    metric: Metric, rows: Dataset, answers: Floats, decision: Decision | None
) -> RowScores:
    """The metric of a model's probabilities or numbers for some rows."""
    if metric.is_sum:
        losses = losses_by_row(metric, rows, answers, decision)
        by_row = losses * rows.weights / rows.weights.sum()
        return RowScores(float(by_row.sum()), by_row)
    predicted = _as_read_by(metric, answers, decision)
    value = measure(metric, rows.y, predicted, rows.weights, rows.schema.classes, rows.extras)
    if value is None:
        raise DataError(f"{undefined(metric, 'the holdout')}; give a larger one")
    return RowScores(value, None)


class Validator:
    """Makes a `Trial` of any state.

    Args:
        problem: What is learned.
        rows: The validation rows.
        metric: What they are scored by, or None if they need not be.
        metric_decides: Whether a choice goes by the metric, and not by the loss.
        last_steps: What finishes a model. A score is that of the finished one.
        adjustment: A calibration to apply, in place of one that is fitted.
    """

    def __init__(
        self,
        problem: Problem,
        rows: Dataset,
        metric: Metric | None,
        metric_decides: bool,
        last_steps: Sequence[Finishing],
        adjustment: Adjustment | None,
    ) -> None:
        self._problem = problem
        self._rows = rows
        self._metric = metric
        self._metric_decides = metric_decides
        self._last_steps = last_steps
        self._adjustment = adjustment
        self._columns = read_only(rows.X.T)
        self._truth = np.asfortranarray(problem.truth(rows), np.float32)
        self._row_shares = rows.weights / rows.weights.sum()

    def route(self, state: TreeSum, near: Routed | None = None) -> Routed:
        """The validation rows' leaves, which are found sooner from those of a state near it."""
        return route(state, self._columns, self._problem.table.arities, near)

    def finished(self, ensemble: TreeEnsemble) -> TreeEnsemble:
        for step in self._last_steps:
            ensemble = step(ensemble)
        return ensemble

    def trial(self, view: SumView, routed: Routed, search: int) -> Trial:
        """Calibrate and score a state. ``routed`` has the validation rows' leaves in it."""
        state = view.state
        scores = scores_of(routed, state.base, state.values)
        adjustment = self._adjustment or self._fit_adjustment(view, scores)
        factor, shift = adjustment
        scores = factor * scores + shift
        adjusted = state.refitted(factor * state.base + shift, factor * state.steps)
        weights = leaf_weights(view.routed, self._problem.train.weights)
        build = partial(ensemble_of, adjusted, self._problem, weights)
        finished = self.finished(build()) if self._last_steps else None

        by_row = view.objective.loss(scores, self._truth)[0].sum(axis=1) * self._row_shares
        loss = RowScores(float(by_row.sum()), by_row)
        score = self._score(scores, finished)
        deciding = loss
        if self._metric is not None and self._metric_decides:
            deciding = RowScores(float(as_loss(self._metric, score.value)), score.by_row)
        if deciding.by_row is not None:  # Every trial is kept, so its rows should take little room.
            deciding = RowScores(deciding.value, deciding.by_row.astype(np.float32))
        size = state.size if finished is None else max(state.size, finished.n_nodes)
        # The space keeps a state's scores for as long as that object lives, so a trial has a copy.
        copy = evolve(state)
        return Trial(
            copy,
            view.cost,
            search,
            adjustment,
            loss.value,
            score.value,
            score.standard_error,
            deciding,
            build,
            size,
        )

    def _score(self, scores: Array, finished: TreeEnsemble | None) -> RowScores:
        if self._metric is None:
            return RowScores(0.0, None)
        if finished is not None:
            answers = answers_of(finished, self._rows.X)
            return score_of(self._metric, self._rows, answers, finished.decision)
        problem = self._problem
        shell = problem.large.shell
        in_own_units = scores * problem.unit + problem.centre
        answers = apply_link(shell.link, in_own_units, classes=not shell.schema.is_regression)
        return score_of(self._metric, self._rows, answers, shell.decision)

    def _fit_adjustment(self, view: SumView, scores: Floats) -> Adjustment:
        """The calibration of a state, whose ``scores`` on the validation rows are given."""
        problem = self._problem
        train = problem.train
        n_outputs = scores.shape[1]
        has_users_loss = view.objective.loss is not problem.loss
        learns_numbers = train.schema.is_regression and not problem.aim.imitates
        if has_users_loss or (problem.is_squared and not learns_numbers):
            return Adjustment(1.0, np.zeros(n_outputs))
        if problem.is_squared:  # Synthetic rows need not have the real rows' mean.
            residuals = problem.truth(train) - view.scores[: len(train)]
            return Adjustment(1.0, np.average(residuals, 0, train.weights))

        # Scores are drawn towards those of the classes' shares, or away from them.
        class_shares = np.average(view.objective.targets[: len(train)], 0, train.weights)
        prior = problem.scores_for_mean(class_shares).astype(np.float32)
        factor = best_factor(problem.loss, prior, scores - prior, self._truth, self._rows.weights)
        shift = (1 - factor) * prior.astype(np.float64)
        if problem.aim.imitates:
            wanted = self._truth.argmax(axis=1) if n_outputs > 1 else self._truth[:, 0] > 0.5
            shift += matching_shifts(factor * scores + shift, wanted)
        return Adjustment(factor, shift)
