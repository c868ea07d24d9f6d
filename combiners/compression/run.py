"""From a teacher and its rows to a small ensemble: the searches, and the choice among them."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

from attrs import evolve, frozen

from combiners.compression.converting import start_of
from combiners.compression.curve import Point, SizeCurve, curve_of
from combiners.compression.evaluation import objective_of, settled
from combiners.compression.judging import Adjustment, Judge, Trial, scored
from combiners.compression.limits import Limits
from combiners.compression.problem import Aim, Problem, aim_of, problem_of
from combiners.compression.recipe import Compression, usual_recipe
from combiners.compression.selection import Selection
from combiners.compression.space import CompressionSpace
from combiners.compression.state import TreeSum
from combiners.compression.teachers import Teacher
from combiners.compression.tracing import ending_at
from treesearch.core.driver import Watch, walk
from treesearch.core.errors import BudgetWarning, DataError, MethodError
from treesearch.core.progress import Report
from treesearch.core.trace import Trace
from treesearch.data.dataset import Data, Dataset
from treesearch.metrics.metric import Metric, as_loss
from treesearch.tree.ensemble import TreeEnsemble

SET_ASIDE = 0.25
MOST_NODES = 20_000
"""How far to grow for a teacher that has no nodes of its own, unless `max_nodes` says."""
_BLIND_ROWS = 2_000

Twin = Callable[[Dataset], Teacher]
"""Fits a model of the teacher's settings to other rows."""


@frozen(kw_only=True)
class Job:
    """How a compression is to be run. See `compress`."""

    limits: Limits
    recipe: Compression | None
    seed: int
    trace: bool = False
    progress: Report | None = None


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


def shrink(teacher: Teacher, data: Data, holdout: Data | None, twin: Twin, job: Job) -> Shrunk:
    train = _training_rows(teacher, data)
    metric = job.limits.metric_for(teacher, train)
    job = evolve(job, recipe=job.recipe or usual_recipe(teacher))
    if holdout is not None:
        stand_in, rest, held = teacher, train, _known_classes(teacher, teacher.rows(holdout))
    else:
        rest, held = _set_aside(train, job.seed)
        # A forest remembers its rows, and a limit on the loss needs a fair score to compare with.
        regrown = teacher.is_forest or job.limits.max_loss is not None
        stand_in = twin(rest) if regrown else teacher
        rest, held = stand_in.rows(rest), _known_classes(stand_in, stand_in.rows(held))
    unseen = holdout is not None or stand_in is not teacher
    own = scored(stand_in, metric, held, stand_in.answer(held.X))[0] if unseen else None
    found, selection = _explore(stand_in, rest, held, metric, own, job)
    ensemble, trace = found.trial.ensemble(), found.trace
    whole = teacher.whole
    large = None if whole is None or own is None else Point(whole.n_nodes, len(whole.trees), own)
    chosen = found.trial.point
    if whole is not None and _keeps_whole(whole, job.limits, selection):
        ensemble, chosen = whole, large
    elif job.limits.max_loss is not None and selection.good_enough is None:
        raise MethodError(_out_of_reach(job.limits, metric, chosen, own))
    elif holdout is None:
        final, trace = _on_all_rows(teacher, train, metric, found, job)
        ensemble = final.ensemble()
    return Shrunk(ensemble, curve_of(selection.points, metric, chosen, large, own), trace)


def _training_rows(teacher: Teacher, data: Data) -> Dataset:
    train, known = teacher.rows(data), len(teacher.shell.schema.classes or ())
    if known and train.y.max() >= known:
        label = (train.schema.classes or ())[train.y.max()]
        raise DataError(f"the model has no class {label!r}; give the rows that it was fitted on")
    return train


def _known_classes(teacher: Teacher, held: Dataset) -> Dataset:
    """Rows of a class that the teacher lacks cannot tell one small model from another."""
    schema = teacher.shell.schema
    if schema.classes is None:
        return held
    return evolve(held.take(held.y < len(schema.classes)), schema=schema)


def _set_aside(train: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    if len(train) < 2:
        raise DataError("1 sample is too few to set some aside; give more rows, or a holdout")
    return train.split(SET_ASIDE, seed=seed)


def _explore(
    teacher: Teacher, train: Dataset, held: Dataset, metric: Metric, own: float | None, job: Job
) -> tuple[_Found, Selection]:
    """One search for each setting that the recipe leaves open. The holdout chooses."""
    assert job.recipe is not None
    aim = aim_of(teacher, train, held, unseen=own is not None)
    problem = problem_of(teacher, aim, train, job.seed)
    judge = Judge(problem, held, metric)
    sizes = job.limits.max_nodes, teacher.whole and teacher.whole.n_nodes
    most = min(filter(None, sizes), default=MOST_NODES)
    selection = Selection(job.limits, metric, most, own, teacher.per_round)
    found = None
    for evaluation in settled(job.recipe.evaluation, problem):
        recipe = evolve(job.recipe, evaluation=evaluation)
        selection.begin()
        trace = _search(problem, recipe, judge, selection, job)
        if found is None or selection.chosen.state is not found.trial.state:
            found = _Found(selection.chosen, recipe, aim, ending_at(trace, selection.chosen.state))
    assert found is not None
    return found, selection


def _on_all_rows(
    teacher: Teacher, train: Dataset, metric: Metric, found: _Found, job: Job
) -> tuple[Trial, Trace[TreeSum] | None]:
    """The search again, with the settings, size and calibration that the rehearsal chose."""
    problem = problem_of(teacher, found.aim, train, job.seed)
    sample = train.take(slice(None, None, 1 + len(train) // _BLIND_ROWS))
    adjustment: Adjustment = found.trial.adjustment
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
    start = space.enter(start_of(problem, objective, "nothing", 0))
    if recipe.start != "nothing":
        start = space.enter(start_of(problem, objective, recipe.start, space.target))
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
