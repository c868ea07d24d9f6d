"""The evaluation of a compression."""

from typing import Any

import numpy as np
from attrs import asdict, evolve, field, frozen

from combiners.compression.losses import Loss
from combiners.compression.objective import Objective
from combiners.compression.problem import Problem
from treesearch.core.errors import MethodError, check_number, validator

_LABEL_SHARE = 0.5
_SETTINGS = {
    "numbers": ((10.0, 0.5, 0.5), (60.0, 1.0, 3.0)),
    "vectors": ((3.0, 0.2, 0.25), (20.0, 1.0, 3.0)),
    "classes": ((1.0, 0.5, 0.5), (20.0, 1.0, 3.0)),
}
"""``ridge``, ``mixed`` and ``depth_charge`` for clean data, and for noisy."""


def _check_loss(_: Any, attribute: Any, loss: Any) -> None:
    if loss is not None and not callable(loss):
        raise MethodError(f"loss must be a function of (scores, targets); got {loss!r}")


@frozen
class StudentLoss:
    """A loss on the training rows and on mixed rows, plus a ridge. A state's f is minus this.

    A training row's target is half its label and half the large model's answer. A mixed row, which
    has some cells of other rows, has only the answer.

    Attributes:
        loss: From rows × outputs of scores and of targets to the losses, gradients and Hessians in
            that shape. Numbers come standardised. By default, log loss or squared error.
        ridge: The weight of half the squared steps from each node to its children, in rows. By
            default it is chosen on the holdout.
        mixed: The mixed rows' weight, as a multiple of the training rows'. Likewise.
        depth_charge: When splits are ranked, a gain is divided by 1 + this × the depth. Likewise.
    """

    loss: Loss | None = field(default=None, validator=_check_loss)
    ridge: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, strict=True, optional=True)
    )
    mixed: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )
    depth_charge: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )


def settled(evaluation: StudentLoss, problem: Problem) -> list[StudentLoss]:
    """The evaluations to try, with nothing left open."""
    given = asdict(evaluation, recurse=False, filter=lambda _, value: value is not None)
    vectors = problem.teacher.width > 1 or problem.teacher.is_forest
    kind = "numbers" if problem.is_squared else "vectors" if vectors else "classes"
    filled = (
        evolve(StudentLoss(ridge=ridge, mixed=mixed, depth_charge=charge), **given)
        for ridge, mixed, charge in _SETTINGS[kind]
    )
    return list(dict.fromkeys(filled))


def objective_of(evaluation: StudentLoss, problem: Problem) -> Objective:
    assert evaluation.ridge is not None
    assert evaluation.mixed is not None
    assert evaluation.depth_charge is not None
    train = problem.train
    real = len(train)
    targets = np.array(problem.taught, np.float32, order="F")
    if not problem.aim.imitates:
        targets[:real] += _LABEL_SHARE * (problem.truth(train) - targets[:real])
    weights = np.full(len(targets), evaluation.mixed * real / (len(targets) - real), np.float32)
    weights[:real] = train.weights / train.weights.mean()
    loss = evaluation.loss or problem.loss
    ridge = float(evaluation.ridge)
    return Objective(problem.table, targets, weights, loss, ridge, evaluation.depth_charge)
