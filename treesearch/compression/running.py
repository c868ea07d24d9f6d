"""From a large model and its rows to a small ensemble, by one or two calls of the runner.

With a holdout, one run chooses the model. Without one, a trial run on three quarters of the rows
chooses the settings, the size and the calibration, and a second run applies them to all the rows.
"""

import warnings
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from attrs import evolve

from treesearch.compression.allowed import allowed_sums
from treesearch.compression.batched import BatchedAnswers
from treesearch.compression.certifying import check_can_certify, ladder, smallest_certified
from treesearch.compression.copies import SET_ASIDE, refitted_on
from treesearch.compression.curve import Point, SizeCurve, size_curve
from treesearch.compression.exports import is_within_size
from treesearch.compression.job import (
    CompressionJob,
    check_can_compress,
    metric_of,
    with_cap_on_synthetic_rows,
)
from treesearch.compression.large_model import LargeModel
from treesearch.compression.problem import Aim, aim_of
from treesearch.compression.recipe import usual_recipe
from treesearch.compression.searcher import PassedSums, SumSearcher
from treesearch.compression.sparse_tables import checked_on_all_columns, on_tested_columns
from treesearch.compression.state import TreeSum
from treesearch.compression.tracing import ending_at, with_validation
from treesearch.compression.trials import (
    Adjustment,
    Finishing,
    RowScores,
    Trial,
    losses_by_row,
    score_of,
)
from treesearch.constraints.protocol import broken, without_split_limits
from treesearch.core.declarations import declared
from treesearch.core.driver import Watch
from treesearch.core.errors import BudgetWarning, DataError, DataWarning, MethodError
from treesearch.core.progress import progress_bar
from treesearch.core.trace import Trace
from treesearch.core.values import Floats
from treesearch.data.dataset import Data, Dataset
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.goal import Goal
from treesearch.fitting.last_steps import apply_steps
from treesearch.fitting.models import answers_of, lone_leaf
from treesearch.fitting.rows import set_aside, without_copies
from treesearch.fitting.runner import Run, run
from treesearch.metrics.metric import Metric, as_loss

_CERTIFYING_SHARE = 0.5
"""Under ``confidence``, this share of the holdout only tests. It does not calibrate or choose."""
_KEPT_WHOLE = "It is the large model itself, which is kept whole. The search shown was not used."
_RUN_AGAIN = "That was a trial run. The search shown repeats it on all the rows, up to its size."


class Compressed(NamedTuple):
    """What a compression gives."""

    ensemble: TreeEnsemble
    curve: SizeCurve
    trace: Trace[TreeSum] | None


class _Choice(NamedTuple):
    """What one call of the runner chose, and among what."""

    ensemble: TreeEnsemble
    trial: Trial
    passed: PassedSums
    searcher: SumSearcher
    reason: str

    @property
    def trace(self) -> Trace[TreeSum] | None:
        trace = self.passed.searches[self.trial.search].trace
        return trace and ending_at(trace, self.trial.state)


def run_compression(
    model: object, large: LargeModel, data: Data, holdout: Data | None, job: CompressionJob
) -> Compressed:
    """Compress a model. ``model`` is the user's own object, and ``large`` what was read of it."""
    recipe = job.recipe or usual_recipe(large, job.goal)
    check_can_compress(large, recipe, job.goal, has_holdout=holdout is not None)
    full_schema = large.shell.schema
    constraints = job.goal.constraints
    narrowed = on_tested_columns(large, data, holdout)
    widened: Finishing = _unchanged
    if narrowed is not None:
        large, data, holdout, widened = narrowed
        goal = evolve(job.goal, constraints=checked_on_all_columns(constraints, widened))
        job = evolve(job, goal=goal)
    train = large.training_rows(data)
    validation = None if holdout is None else large.validation_rows(holdout)
    job = with_cap_on_synthetic_rows(job, train, validation)
    if large.whole is None:
        batched = BatchedAnswers(large.answer, job.max_asked, job.progress is True)
        large = evolve(large, answer=batched)

    with progress_bar(job.progress, "Compressing") as report:
        steps = count(1)  # They run on from one search to the next.
        counting = None if report is None else lambda *_: report(next(steps), None)
        searcher = SumSearcher(
            recipe,
            large,
            Aim(imitates=False),
            allowed_sums(large, constraints, train, full_schema),
            widened,
            Watch(job.trace, None, counting),
        )
        compressed = _compress(model, searcher, train, validation, job)
    return compressed._replace(ensemble=widened(compressed.ensemble))


def _unchanged(ensemble: TreeEnsemble) -> TreeEnsemble:
    return ensemble


def _compress(
    model: object,
    searcher: SumSearcher,
    train: Dataset,
    holdout: Dataset | None,
    job: CompressionJob,
) -> Compressed:
    """Choose a small model on validation rows, or else keep the large one whole or refuse."""
    goal, large = job.goal, searcher.large
    scored_by = metric_of(goal, large, train)
    certifying_rows = None
    if holdout is None:
        train = without_copies(train)
        stand_in, fit_rows, validation = _with_rows_set_aside(model, large, train, job)
    else:
        stand_in, fit_rows, validation = large, train, holdout
    if goal.confidence is not None:
        check_can_certify(scored_by)
        validation, certifying_rows = set_aside(validation, _CERTIFYING_SHARE, job.seed)

    large_score = None
    if holdout is not None or stand_in is not large:
        answers = stand_in.answer(validation.X)
        large_score = score_of(scored_by, validation, answers, stand_in.shell.decision)
    searcher = evolve(
        searcher,
        large=stand_in,
        aim=aim_of(stand_in, fit_rows, validation, unseen=large_score is not None),
        metric=scored_by,
        large_score=None if large_score is None else large_score.value,
    )
    # To be certified, a model must be well within max_loss, so the search should not stop at it.
    searched_for = goal if certifying_rows is None else evolve(goal, max_loss=None)
    evidence = _evidence(fit_rows, validation, stand_in, searched_for, job.seed)
    choice = _choose(searcher, evidence)
    is_good_enough = bool(choice.passed.budget.good_enough)
    if certifying_rows is not None:
        certified = _certified(choice, certifying_rows, evidence, goal)
        is_good_enough = certified is not None
        choice = certified or choice

    curve_to = partial(_curve, choice.passed, scored_by, large, large_score)
    tried = choice.passed.budget.tried
    if not is_good_enough:
        on_all_rows = _evidence(train, holdout, large, goal, job.seed)
        whole = _whole_if_allowed(searcher, large, on_all_rows)
        if whole is not None:
            curve = curve_to(None)
            trace = with_validation(choice.trace, tried, curve, scored_by, goal, _KEPT_WHOLE)
            return Compressed(whole, curve, trace)
        if goal.max_loss is not None:
            raise _out_of_reach(goal.max_loss, scored_by, choice.passed, searcher.large_score)
    _warn_if_only_a_constant_is_left(choice, goal)
    curve = curve_to(choice.trial.point)
    reason = choice.reason
    if holdout is None:
        choice = _again_on_all_rows(choice, large, train, job)
        tried, reason = [], f"{reason} {_RUN_AGAIN}"
    trace = with_validation(choice.trace, tried, curve, scored_by, goal, reason)
    return Compressed(choice.ensemble, curve, trace)


def _warn_if_only_a_constant_is_left(choice: _Choice, goal: Goal) -> None:
    """Warn if the model has no split, because constraints ruled out all those that had."""
    budget = choice.passed.budget
    if not budget.ruled_out or any(trial.state.n_nodes for trial in budget.small_enough):
        return
    unsteered = without_split_limits(goal.constraints)
    warnings.warn(
        f"the model is a constant: every other that was tried broke one of {unsteered}; loosen "
        "that, or give it split_limits, so that it can steer the search",
        DataWarning,
        stacklevel=2,
    )


def _curve(
    passed: PassedSums,
    scored_by: Metric,
    large: LargeModel,
    large_score: RowScores | None,
    chosen: Point | None,
) -> SizeCurve:
    """The curve of a run. Without a ``chosen`` point, the large model is kept whole."""
    tried = {trial.point: trial.standard_error for trial in passed.budget.tried}
    large_point = None
    if large.whole is not None and large_score is not None:
        large_point = Point(large.whole.n_nodes, len(large.whole.trees), large_score.value)
        tried[large_point] = large_score.standard_error
    large_value = None if large_score is None else large_score.value
    return size_curve(tried, scored_by, chosen or large_point, large_point, large_value)


def _certified(choice: _Choice, rows: Dataset, evidence: Evidence, goal: Goal) -> _Choice | None:
    """The smallest model, up to the chosen size, that unused rows show to be within max_loss."""
    searcher = choice.searcher
    assert searcher.metric is not None
    assert goal.max_loss is not None
    assert goal.confidence is not None
    row_losses = partial(losses_by_row, searcher.metric, rows)

    def finished(trial: Trial) -> TreeEnsemble:
        return apply_steps(searcher.recipe.finish, trial.ensemble(), evidence)

    def losses_of(trial: Trial) -> Floats:
        ensemble = finished(trial)
        return row_losses(answers_of(ensemble, rows.X), ensemble.decision)

    of_large = row_losses(searcher.large.answer(rows.X), searcher.large.shell.decision)
    rungs = ladder(choice.passed.trials, choice.trial)
    trial = smallest_certified(rungs, losses_of, of_large, rows, goal.max_loss, goal.confidence)
    if trial is None:
        return None
    reason = (
        "It is the smallest that other rows show to be within the budget, with a confidence of "
        f"{100 * goal.confidence:g}%."
    )
    return choice._replace(ensemble=finished(trial), trial=trial, reason=reason)


def _with_rows_set_aside(
    model: object, large: LargeModel, train: Dataset, job: CompressionJob
) -> tuple[LargeModel, Dataset, Dataset]:
    """A stand-in for the large model, its training rows, and validation rows.

    The stand-in is a copy fitted without the validation rows. The original has seen those, so its
    score on them would be too good. Only trees are sure to be quick to fit, so other models are
    copied only for ``max_loss``, which cannot do without a fair score.
    """
    if len(train) < 2:
        raise DataError("1 sample is too few to set some aside; give more rows, or a holdout")
    fit_rows, validation = set_aside(train, SET_ASIDE, job.seed)
    needs_copy = job.goal.max_loss is not None
    copy = None
    if needs_copy or large.whole is not None:
        copy = refitted_on(fit_rows, model, large, job.seed)
    if needs_copy and copy is None:
        raise MethodError(
            "max_loss needs the model's score on rows that it has not seen, and no copy of it can "
            "be fitted to fewer rows; give a holdout"
        )
    stand_in = copy or large
    return stand_in, stand_in.rows(fit_rows), stand_in.validation_rows(validation)


def _evidence(
    train: Dataset, holdout: Dataset | None, large: LargeModel, goal: Goal, seed: int
) -> Evidence:
    root = lone_leaf(train)
    return Evidence(root, train, holdout, seed=seed, goal=goal, large_model=large.answer)


def _choose(searcher: SumSearcher, evidence: Evidence) -> _Choice:
    done = run(searcher.recipe, searcher, evidence)
    assert isinstance(done.passed, PassedSums)
    trial = done.passed.trials[done.position]
    return _Choice(done.model, trial, done.passed, searcher, _reason(done, searcher, evidence.goal))


def _reason(done: Run[TreeEnsemble], searcher: SumSearcher, goal: Goal) -> str:
    """Why a run picked what it did."""
    selection = searcher.recipe.selection
    if done.curve is not None and done.curve.reason:
        return done.curve.reason
    if goal.max_loss is not None and done.position == done.passed.without_selection:
        return "It is the smallest that was found within the budget."
    if selection is None:
        return "Of the models within the budget, it fits the training rows best."
    return str(declared(selection, "reason") or "The recipe's selection picked it.")


def _again_on_all_rows(
    choice: _Choice, large: LargeModel, train: Dataset, job: CompressionJob
) -> _Choice:
    """Search on all the rows, with the settings, size and calibration that the trial run chose."""
    adjustment = choice.trial.adjustment
    if adjustment.shift.shape != large.shell.base.shape:  # The trial run lacked a class.
        adjustment = Adjustment(1.0, np.zeros(len(large.shell.base)))
    evaluation = choice.passed.searches[choice.trial.search].evaluation
    recipe = evolve(choice.searcher.recipe, evaluation=evaluation, selection=None)
    searcher = evolve(
        choice.searcher,
        recipe=recipe,
        large=large,
        metric=None,
        large_score=None,
        adjustment=adjustment,
    )
    goal = evolve(job.goal, max_nodes=choice.trial.size, max_loss=None)
    return _choose(searcher, _evidence(train, None, large, goal, job.seed))


def _whole_if_allowed(
    searcher: SumSearcher, large: LargeModel, evidence: Evidence
) -> TreeEnsemble | None:
    """The large model's own trees after the last steps, if they keep the limits and constraints."""
    goal = evidence.goal
    if large.whole is None:
        return None
    if goal.max_nodes is not None and large.whole.n_nodes > goal.max_nodes:
        return None
    whole = apply_steps(searcher.recipe.finish, large.whole, evidence)
    on_all_columns = searcher.widened(whole)
    # Rows that were narrowed to the tested columns do not suit the widened model.
    rows = evidence.train if on_all_columns is whole else None
    if not is_within_size(on_all_columns, goal):
        return None
    if broken(on_all_columns, searcher.allowed.constraints, rows):
        return None
    if evidence.goal.max_loss is not None:
        message = "no smaller model was within max_loss, so the whole is kept; raise max_loss"
        warnings.warn(message, BudgetWarning, stacklevel=2)
    return whole


def _out_of_reach(
    max_loss: float, scored_by: Metric, passed: PassedSums, large_score: float | None
) -> MethodError:
    assert large_score is not None
    best = min(passed.trials, key=lambda trial: as_loss(scored_by, trial.score)).point
    excess = as_loss(scored_by, best.error - large_score) / (abs(large_score) or 1.0)
    return MethodError(
        f"max_loss={max_loss:g} was not reached: the best model found, of {best.nodes:,} nodes, "
        f"has {scored_by.name} {best.error:.4g} against {large_score:.4g}, which is {excess:.1%} "
        "worse; raise max_loss or the limit on size, or leave one of them out"
    )
