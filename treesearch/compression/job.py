"""What a user asks of a compression, and whether it can be done."""

import numpy as np
from attrs import evolve, field, frozen

from treesearch.compression.exports import check_goal
from treesearch.compression.large_model import LargeModel
from treesearch.compression.problem import is_learned_by_scores
from treesearch.compression.recipe import Compression
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, check_whole, validator
from treesearch.core.progress import Report
from treesearch.data.dataset import Dataset
from treesearch.fitting.goal import Goal
from treesearch.fitting.teacher import FollowsModel
from treesearch.metrics.metric import Metric, bound, metric


@frozen(kw_only=True)
class CompressionJob:
    """How a compression is to be run. See `compress`."""

    goal: Goal
    recipe: Compression | None
    seed: int = field(validator=validator(check_whole, 0))
    max_asked: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    trace: bool = False
    progress: bool | Report | None = None

    def __attrs_post_init__(self) -> None:
        check_goal(self.goal)
        if self.recipe is not None and not isinstance(self.recipe, Compression):
            raise MethodError(f"recipe must be a Compression, or None; got {self.recipe!r}")


def check_can_compress(
    large: LargeModel, recipe: Compression, goal: Goal, *, has_holdout: bool
) -> None:
    """Refuse, before any search, what a compression could not keep to."""
    if goal.confidence is not None and not has_holdout:
        raise MethodError(
            "confidence= is a promise about your own model, so it needs rows that this has not "
            "seen; give a holdout"
        )
    if large.hides_constraints and not goal.constraints:
        raise MethodError(
            "the pipeline's last step has monotonic or interaction constraints, which cannot be "
            "carried over to the table's own columns; compress only that step, or say what must "
            "hold with constraints= (--monotone)"
        )
    if goal.max_nodes is not None and goal.max_nodes < large.per_round:
        raise MethodError(
            f"max_nodes={goal.max_nodes} is impossible: this model's library needs a tree for "
            f"each of {large.per_round} classes; raise it"
        )
    has_other_model = implements(recipe.teacher, FollowsModel) and recipe.teacher.model is not None
    if has_other_model and is_learned_by_scores(large):
        raise MethodError(
            f"a model with the link {large.shell.link!r} is learned by its own scores, so the "
            "teacher cannot follow another; leave the teacher's model out"
        )


def with_cap_on_synthetic_rows(
    job: CompressionJob, train: Dataset, validation: Dataset | None
) -> CompressionJob:
    """The job, with as many synthetic rows as ``max_asked`` leaves after the real ones."""
    if job.max_asked is None:
        return job
    n_real = len(train) + (0 if validation is None else len(validation))
    n_runs = 2 if validation is None else 1  # Without a holdout, a trial run comes first.
    spare = (job.max_asked - n_real) // n_runs
    if spare < 1:
        raise MethodError(
            f"max_asked={job.max_asked:,} leaves no room: the model must be asked about each of "
            f"the {n_real:,} real rows; raise it, or give fewer rows"
        )
    return evolve(job, goal=evolve(job.goal, max_synthetic=spare))


def metric_of(goal: Goal, large: LargeModel, train: Dataset) -> Metric:
    """The goal's metric, or else the usual one.

    A forest is judged by its error, since its log loss is too easily matched.
    """
    classes = train.schema.classes
    if classes is None:
        return bound(goal.metric or metric("mse"), None)
    counts_errors = large.shell.link == "step" or large.is_forest
    chosen = goal.metric or metric("error" if counts_errors else "log-loss")
    return bound(chosen, classes, np.bincount(train.y, train.weights, len(classes)))
