"""The evaluation of a compression."""

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from combiners.compression.losses import Loss
from combiners.compression.objective import Objective
from combiners.compression.problem import Problem
from treesearch.core.errors import MethodError, check_number, validator

_LABEL_SHARE = 0.5
_RIDGES = {True: (10.0, 60.0), False: (1.0, 8.0)}
"""For a squared loss and for the others: one for clean data, and one for noisy."""
_MIXED = 0.5, 2.0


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
        depth_charge: When splits are ranked, a gain is divided by 1 + this × the depth.
    """

    loss: Loss | None = field(default=None, validator=_check_loss)
    ridge: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, strict=True, optional=True)
    )
    mixed: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )
    depth_charge: float = field(default=0.5, kw_only=True, validator=validator(check_number, 0))


def settled(evaluation: StudentLoss, problem: Problem) -> list[StudentLoss]:
    """The evaluations to try, with nothing left open."""
    filled = (
        evolve(
            evaluation,
            ridge=evaluation.ridge or ridge,
            mixed=mixed if evaluation.mixed is None else evaluation.mixed,
        )
        for ridge, mixed in zip(_RIDGES[problem.is_squared], _MIXED, strict=True)
    )
    return list(dict.fromkeys(filled))


def objective_of(evaluation: StudentLoss, problem: Problem) -> Objective:
    assert evaluation.ridge is not None
    assert evaluation.mixed is not None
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
