"""From a teacher and its rows to a small ensemble: the searches, and the choice among them."""

import math
import warnings
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from combiners.compression.converting import start_of
from combiners.compression.curve import Point, SizeCurve, curve_of
from combiners.compression.evaluation import objective_of, settled
from combiners.compression.judging import Adjustment, Judge, Trial, scored
from combiners.compression.limits import Limits
from combiners.compression.problem import Aim, Problem, aim_of, problem_of
from combiners.compression.recipe import Compression, usual_recipe
from combiners.compression.rows import held_rows, set_aside, training_rows, without_copies
from combiners.compression.selection import Selection
from combiners.compression.space import CompressionSpace
from combiners.compression.state import TreeSum
from combiners.compression.teachers import Teacher
from combiners.compression.tracing import ending_at
from combiners.compression.twins import twin_of
from treesearch.core.driver import Watch, walk
from treesearch.core.errors import BudgetWarning, MethodError, check_whole, validator
from treesearch.core.progress import Report, progress_bar
from treesearch.core.trace import Trace
from treesearch.data.dataset import Data, Dataset
from treesearch.metrics.metric import Metric, as_loss
from treesearch.tree.ensemble import TreeEnsemble

MOST_NODES = 20_000
"""How far to grow for a teacher that has no nodes of its own, unless `max_nodes` says."""
_CLEAN = 0.25
"""Classes are not noisy if a search leaves less than this share of a constant's loss."""
_BLIND_ROWS = 2_000


@frozen(kw_only=True)
class Job:
    """How a compression is to be run. See `compress`."""

    limits: Limits
    recipe: Compression | None
    seed: int = field(validator=validator(check_whole, 0))
    trace: bool = False
    progress: bool | Report | None = None

    def __attrs_post_init__(self) -> None:
        if self.recipe is not None and not isinstance(self.recipe, Compression):
            raise MethodError(f"recipe must be a Compression, or None; got {self.recipe!r}")


class Shrunk(NamedTuple):
    ensemble: TreeEnsemble
    curve: SizeCurve
    trace: Trace[TreeSum] | None


class _Found(NamedTuple):
    """``recipe`` is the one that won, with nothing left open."""

    trial: Trial
    recipe: Compression
    aim: Aim
    trace: Trace[TreeSum] | None


def shrink(model: Any, teacher: Teacher, data: Data, holdout: Data | None, job: Job) -> Shrunk:
    with progress_bar(job.progress, "Compressing") as report:
        steps = count(1)  # They run on from one search to the next.
        counting = None if report is None else lambda *_: report(next(steps), None)
        recipe = job.recipe or usual_recipe(teacher, job.limits)
        return _shrink(model, teacher, data, holdout, evolve(job, recipe=recipe, progress=counting))


def _shrink(model: Any, teacher: Teacher, data: Data, holdout: Data | None, job: Job) -> Shrunk:
    train = training_rows(teacher, data)
    metric = job.limits.metric_for(teacher, train)
    if holdout is not None:
        stand_in = teacher
        rest = train
        held = held_rows(teacher, holdout)
    else:
        train = without_copies(train)
        rest, held = set_aside(train, job.seed)
        stand_in = _stand_in(model, teacher, rest, job)
        rest, held = stand_in.rows(rest), held_rows(stand_in, held)
    unseen = holdout is not None or stand_in is not teacher
    own = scored(stand_in, metric, held, stand_in.answer(held.X))[0] if unseen else None
    found, selection = _explore(stand_in, rest, held, metric, own, job)
    ensemble, trace = found.trial.ensemble(), found.trace
    whole = teacher.whole
    large = None if whole is None or own is None else Point(whole.n_nodes, len(whole.trees), own)
    chosen: Point | None = found.trial.point
    if whole is not None and _keeps_whole(whole, job.limits, selection):
        ensemble, chosen = whole, large
    elif job.limits.max_loss is not None and selection.good_enough is None:
        raise MethodError(_out_of_reach(job.limits, metric, found.trial.point, own))
    elif holdout is None:
        final, trace = _on_all_rows(teacher, train, metric, found, job)
        ensemble = final.ensemble()
    return Shrunk(ensemble, curve_of(selection.points, metric, chosen, large, own), trace)


def _stand_in(model: Any, teacher: Teacher, rest: Dataset, job: Job) -> Teacher:
    """A model remembers its rows, which flatters whatever follows it closely. So a twin rehearses.

    Only trees are sure to be quick to fit. A limit on the loss cannot do without a fair score.
    """
    needed = job.limits.max_loss is not None
    twin = twin_of(model, teacher, rest, job.seed) if needed or teacher.whole is not None else None
    if needed and twin is None:
        raise MethodError(
            "max_loss needs the model's score on rows that it has not seen, and no copy of it can "
            "be fitted to fewer rows; give a holdout"
        )
    return twin or teacher


def _explore(
    teacher: Teacher, train: Dataset, held: Dataset, metric: Metric, own: float | None, job: Job
) -> tuple[_Found, Selection]:
    """One search for each setting that the recipe leaves open. The holdout chooses."""
    assert job.recipe is not None
    aim = aim_of(teacher, train, held, unseen=own is not None)
    problem = problem_of(teacher, aim, train, job.seed)
    judge = Judge(problem, held, metric)
    sizes = job.limits.max_nodes, None if teacher.whole is None else teacher.whole.n_nodes
    most = min(filter(None, sizes), default=MOST_NODES)
    selection = Selection(job.limits, metric, most, own, teacher.per_round)
    found = None
    for evaluation in settled(job.recipe.evaluation, problem):
        recipe = evolve(job.recipe, evaluation=evaluation)
        selection.begin()
        trace = _search(problem, recipe, judge, selection, job)
        if found is None or selection.chosen.state is not found.trial.state:
            found = _Found(selection.chosen, recipe, aim, ending_at(trace, selection.chosen.state))
        if not problem.is_squared and selection.unexplained < _CLEAN:
            break
    assert found is not None
    return found, selection


def _on_all_rows(
    teacher: Teacher, train: Dataset, metric: Metric, found: _Found, job: Job
) -> tuple[Trial, Trace[TreeSum] | None]:
    """The search again, with the settings, size and calibration that the rehearsal chose."""
    problem = problem_of(teacher, found.aim, train, job.seed)
    sample = train.take(slice(None, None, 1 + len(train) // _BLIND_ROWS))
    adjustment = found.trial.adjustment
    if adjustment.shift.shape != teacher.shell.base.shape:  # The rehearsal lacked a class.
        adjustment = Adjustment(1.0, np.zeros(len(teacher.shell.base)))
    judge = Judge(problem, sample, None, adjustment)
    limits = evolve(job.limits, max_nodes=found.trial.size, max_loss=None)
    selection = Selection(limits, metric, found.trial.size, None, teacher.per_round, blind=True)
    trace = _search(problem, found.recipe, judge, selection, job)
    return selection.chosen, ending_at(trace, selection.chosen.state)


def _search(
    problem: Problem, recipe: Compression, judge: Judge, selection: Selection, job: Job
) -> Trace[TreeSum] | None:
    objective = objective_of(recipe.evaluation, problem)
    space = CompressionSpace(objective, recipe.operators, recipe.refit, judge, selection)
    # The sum of no trees is always judged, so that any possible budget has an answer.
    start = space.enter(start_of(problem, objective, 0))
    if recipe.start:
        start = space.enter(start_of(problem, objective, math.ceil(recipe.start * space.target)))
    watch = Watch(job.trace, None, job.progress)
    return walk(space, start, recipe.strategy, watch, keep=job.trace)[0].trace


def _keeps_whole(whole: TreeEnsemble, limits: Limits, selection: Selection) -> bool:
    if selection.good_enough is not None or not limits.hold(whole):
        return False
    if limits.max_loss is not None:
        message = "no smaller model was within max_loss, so the whole is kept; raise max_loss"
        warnings.warn(message, BudgetWarning, stacklevel=2)
    return True


def _out_of_reach(limits: Limits, metric: Metric, best: Point, own: float | None) -> str:
    assert own is not None
    lost = as_loss(metric, best.error - own) / (abs(own) or 1.0)
    return (
        f"max_loss={limits.max_loss:g} was not reached: the best model found, of {best.nodes:,} "
        f"nodes, has {metric.name} {best.error:.4g} against {own:.4g}, which is {lost:.1%} worse; "
        "raise max_loss or the limit on size, or leave one of them out"
    )
