"""How the runner searches for a sum of trees."""

import math
from functools import partial
from typing import NamedTuple

from attrs import evolve, frozen

from treesearch.compression.allowed import AllowedSums
from treesearch.compression.budget import Budget
from treesearch.compression.converting import start_of
from treesearch.compression.evaluation import (
    StudentLoss,
    from_labels_alone,
    objective_of,
    settings_to_try,
    with_stumps,
)
from treesearch.compression.large_model import LargeModel
from treesearch.compression.problem import Aim, Problem, problem_of
from treesearch.compression.recipe import Compression
from treesearch.compression.routing import Routed
from treesearch.compression.selection import ClosestFit, TriedSums, closest_fit, training_rank
from treesearch.compression.space import CompressionSpace, Offered
from treesearch.compression.state import TreeSum
from treesearch.compression.tracing import without_rows
from treesearch.compression.trials import Adjustment, Finishing, Trial, Validator
from treesearch.constraints.protocol import broken, without_split_limits
from treesearch.core.driver import Watch, walk
from treesearch.core.errors import MethodError, name_of
from treesearch.core.metering import Reached, report_reached
from treesearch.core.space import Move
from treesearch.core.trace import Trace
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import sample_of_rows
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.candidates import Passed
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.goal import Goal, tighter
from treesearch.fitting.last_steps import apply_step
from treesearch.metrics.metric import Metric, as_loss

MOST_NODES = 20_000
"""How far to grow for a model that has no nodes of its own, unless ``max_nodes`` says."""
_CLEAN = 0.25
"""Classes are not noisy if a search leaves less than this share of a constant's loss."""
_NEAR = 0.25
"""A small model is near the large one if its score is worse by at most this share."""
_STUMPS, _LABELS_ALONE = -1, -2
"""The numbers of two further searches. Being low, they must win clearly on the validation rows."""
_UNSCORED_ROWS = 2_000
"""Without validation rows, at most this many training rows stand in for them."""


class SumSearch(NamedTuple):
    """One search: its evaluation, with no setting left open, and its record if one was kept."""

    evaluation: StudentLoss
    trace: Trace[TreeSum] | None


class PassedSums(Passed[TreeEnsemble]):
    """The sums within the limits. If none is within ``max_loss``, those within the sizes.

    Attributes:
        trials: The candidates, with their scores.
        budget: Every trial, by the limits that it keeps.
        searches: The searches, by their numbers.
    """

    by_size = True

    def __init__(self, budget: Budget, searches: dict[int, SumSearch]) -> None:
        self.budget = budget
        self.searches = searches
        self.trials = budget.good_enough or budget.small_enough
        if not self.trials:
            raise MethodError(
                "no model that was found keeps both the limits and the constraints; loosen them"
            )
        self.models = TriedSums(self.trials)
        if budget.good_enough:
            self.without_selection = int(self.models.sizes.argmin())
        else:
            self.without_selection = self.trials.index(min(self.trials, key=training_rank))


@frozen
class SumSearcher:
    """Runs a recipe's operators and strategy, once for each setting that it leaves open.

    Attributes:
        recipe: The recipe.
        large: The large model.
        aim: How it is learned from.
        allowed: What the constraints allow.
        widened: From a model on the columns that are searched to one on all the table's.
        watch: How each search is followed.
        metric: What the validation rows are scored by. Without it there are none.
        large_score: The large model's score on them, if it has not seen them.
        adjustment: The calibration to apply, where there are no rows to fit one to.
    """

    recipe: Compression
    large: LargeModel
    aim: Aim
    allowed: AllowedSums
    widened: Finishing
    watch: Watch
    metric: Metric | None = None
    large_score: float | None = None
    adjustment: Adjustment | None = None

    def search(self, evidence: Evidence, taught: Dataset | None) -> PassedSums:
        assert evidence.train is not None
        problem = problem_of(
            self.large, self.aim, self.allowed, evidence.train if taught is None else taught
        )
        validator = self._validator(problem, evidence)
        budget = Budget(
            evidence.goal,
            self.metric,
            self._most_nodes(evidence.goal),
            self.large_score,
            self.large.per_round,
            lambda ensemble: self.widened(validator.finished(ensemble)),
            partial(_keeps_users_constraints, evidence=evidence, finish=validator.finished),
        )
        searches: dict[int, SumSearch] = {}

        def search_with(evaluation: StudentLoss | None, number: int) -> None:
            if evaluation is not None:
                budget.begin_search()
                trace = self._walk(problem, evaluation, _Recorder(validator, budget, number))
                searches[number] = SumSearch(evaluation, trace)

        given = self.recipe.evaluation
        settings = settings_to_try(given, problem)
        for number, evaluation in enumerate(settings):
            search_with(evaluation, number)
            if number == 0:  # Every recipe makes this search, so studies compare them by it.
                report_reached(partial(_reached, budget, problem, evaluation, evidence.goal))
            if not problem.is_squared and _looks_clean(budget):
                break
        if not self.recipe.start and self._large_model_is_no_better(budget):
            search_with(with_stumps(given, settings[-1]), _STUMPS)
            if not self.aim.imitates:
                search_with(from_labels_alone(given, settings[-1]), _LABELS_ALONE)
        return PassedSums(budget, searches)

    def _most_nodes(self, goal: Goal) -> int:
        """The lower of ``max_nodes`` and the large model's size; without either, `MOST_NODES`."""
        whole = self.large.whole
        large_nodes = whole.n_nodes if whole is not None and whole.n_nodes else None
        limit = tighter(goal.max_nodes, large_nodes)
        return MOST_NODES if limit is None else limit

    def _large_model_is_no_better(self, budget: Budget) -> bool:
        """Whether a small model has come so near the large one that a plainer one may beat both."""
        if self.metric is None or self.large_score is None or not budget.small_enough:
            return False
        best = min(as_loss(self.metric, trial.score) for trial in budget.small_enough)
        return bool(best <= as_loss(self.metric, self.large_score) + _NEAR * abs(self.large_score))

    def for_fold(self, evidence: Evidence, rows: Dataset) -> "tuple[SumSearcher, Evidence]":
        return evolve(self, watch=evolve(self.watch, trace=False)), evolve(evidence, train=rows)

    def _validator(self, problem: Problem, evidence: Evidence) -> Validator:
        rows = evidence.holdout
        if rows is None:
            rows = problem.train.take(sample_of_rows(len(problem.train), _UNSCORED_ROWS))
        last_steps = [partial(apply_step, step, evidence=evidence) for step in self.recipe.finish]
        metric_decides = evidence.goal.metric is not None
        return Validator(problem, rows, self.metric, metric_decides, last_steps, self.adjustment)

    def _walk(
        self, problem: Problem, evaluation: StudentLoss, recorder: "_Recorder"
    ) -> Trace[TreeSum] | None:
        """Run one search, whose trials go to the recorder. Returns its trace, if one is kept."""
        recipe = self.recipe
        objective = objective_of(evaluation, problem)
        space = CompressionSpace(objective, recipe.operators, recipe.refit, recorder.budget.target)
        # The sum of no trees is always tried, so that any possible budget has an answer.
        start = space.enter(start_of(problem, objective, 0))
        recorder.try_start(space, start)
        if recipe.start:
            start = space.enter(
                start_of(problem, objective, math.ceil(recipe.start * space.target))
            )
            recorder.try_start(space, start)
        outcome = walk(space, start, recipe.strategy, self.watch, partial(recorder.try_move, space))
        return outcome.trace and without_rows(outcome.trace)


class _Recorder:
    """Makes trials of the states that a strategy commits to, and of those offered with them."""

    def __init__(self, validator: Validator, budget: Budget, search: int) -> None:
        self.budget = budget
        self._validator = validator
        self._search = search
        self._routed: Routed | None = None  # The validation rows' leaves in the present state.

    def try_start(self, space: CompressionSpace, start: TreeSum) -> None:
        self._routed = None  # So `_try` sends the rows down from the roots.
        self._routed = self._try(space, start)
        space.target = self.budget.target

    def try_move(self, space: CompressionSpace, move: Move[TreeSum]) -> None:
        offered = move.make.together if isinstance(move.make, Offered) else ()
        if not offered:  # A jump may lead anywhere, so the present leaves do not help.
            self.try_start(space, move.state)
            return
        routed = {id(state): self._try(space, state) for state in offered}
        self._routed = routed[id(move.state)]
        space.target = self.budget.target

    def _try(self, space: CompressionSpace, state: TreeSum) -> Routed:
        """Add a state's trial to the budget, and return the validation rows' leaves in it."""
        routed = self._validator.route(state, self._routed)
        self.budget.add(self._validator.trial(space.view(state), routed, self._search))
        return routed


def _keeps_users_constraints(trial: Trial, evidence: Evidence, finish: Finishing) -> bool:
    """Whether the finished model keeps those constraints that the search cannot steer by."""
    unsteered = without_split_limits(evidence.goal.constraints)
    return not (unsteered and broken(finish(trial.ensemble()), unsteered, evidence.train))


def _reached(
    budget: Budget, problem: Problem, evaluation: StudentLoss, goal: Goal
) -> Reached | None:
    """The highest f within the limits of size, and a digest of what was searched for.

    It is None under ``max_loss``, which seeks the smallest model instead, or if nothing fits.
    """
    import joblib

    if goal.max_loss is not None or not budget.small_enough:
        return None
    objective = objective_of(evaluation, problem)
    # A function cannot be hashed by its code, so its value on the rows stands for the loss.
    losses = objective.loss(objective.targets + 1, objective.targets)[0]
    limits = goal.max_nodes, goal.max_bytes, name_of(goal.export), repr(goal.constraints)
    digest = joblib.hash((objective.targets, objective.weights, objective.ridge, losses, limits))
    return Reached(-min(trial.cost for trial in budget.small_enough), digest)


def _looks_clean(budget: Budget) -> bool:
    """Whether the data has so little noise that the settings for noisy data need not be tried."""
    if not budget.small_enough:
        return False
    constant = budget.tried[0]  # Every search begins with the sum of no trees.
    return _usual_pick(budget).loss < _CLEAN * (constant.loss or 1.0)


def _usual_pick(budget: Budget) -> Trial:
    if budget.good_enough:
        return min(budget.good_enough, key=lambda trial: trial.size)
    return closest_fit(budget.small_enough, ClosestFit().se)
