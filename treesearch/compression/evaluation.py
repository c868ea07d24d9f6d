"""The evaluation of a compression."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from attrs import evolve, field, frozen

from treesearch.compression.losses import Loss
from treesearch.compression.objective import Objective
from treesearch.compression.problem import Problem
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, check_number, validator
from treesearch.core.values import fields_may_be_added

_LABEL_SHARE = 0.5
_SETTINGS = {
    "numbers": ((10.0, 0.5, 0.5), (60.0, 1.0, 3.0)),
    "vectors": ((3.0, 0.2, 0.25), (20.0, 1.0, 3.0)),
    "classes": ((1.0, 0.5, 0.5), (20.0, 1.0, 3.0)),
}
"""``ridge``, ``mixed`` and ``depth_charge`` for clean data, and for noisy."""
_STUMPS_CHARGE = 30.0
"""A depth penalty under which nearly every tree is a stump."""
_PLAIN_CHARGE = 2.0
"""The depth penalty of a search that learns from the labels alone."""


def _check_loss(name: str, loss: object) -> None:
    if loss is not None and not callable(loss):
        raise MethodError(f"loss must be a function of (scores, targets); got {loss!r}")


@fields_may_be_added
@frozen
class StudentLoss:
    """A loss on the training rows and on synthetic rows, plus a ridge. A state's f is minus this.

    A training row's target lies between its label and the large model's answer. A synthetic row has
    only the answer.

    Attributes:
        loss: From rows × outputs of scores and of targets to the losses, gradients and Hessians in
            that shape. Numbers come standardised. By default, log loss or squared error.
        ridge: The weight of half the squared steps from each node to its children, in rows. By
            default it is chosen on the holdout.
        mixed: What the synthetic rows' weights are multiplied by. Likewise.
        depth_charge: When splits are ranked, a gain is divided by 1 + this × the depth. Likewise.
        labels: The label's share of a training row's target. By default it is a half. If ``mixed``
            is left open too, a search may learn from the labels alone, as retraining would.
    """

    loss: Loss | None = field(default=None, validator=validator(_check_loss))
    ridge: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, strict=True, optional=True)
    )
    mixed: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )
    depth_charge: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )
    labels: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, 1, optional=True)
    )


class StudentSettings(Protocol):
    """What a compression reads of its evaluation: the attributes of `StudentLoss`."""

    @property
    def loss(self) -> Loss | None: ...

    @property
    def ridge(self) -> float | None: ...

    @property
    def mixed(self) -> float | None: ...

    @property
    def depth_charge(self) -> float | None: ...

    @property
    def labels(self) -> float | None: ...


def check_evaluation(evaluation: object) -> None:
    if isinstance(evaluation, type) or not implements(evaluation, StudentSettings):
        raise MethodError(
            f"evaluation must be a StudentLoss, which takes a loss; got {evaluation!r}"
        )


def settings_to_try(evaluation: StudentSettings, problem: Problem) -> list[StudentLoss]:
    """The evaluation with its open settings filled in: for clean data, and then for noisy."""
    has_vectors = problem.large.width > 1 or problem.large.is_forest
    kind_of_classes = "vectors" if has_vectors else "classes"
    kind = "numbers" if problem.is_squared else kind_of_classes
    filled = (
        StudentLoss(
            evaluation.loss,
            ridge=_given_or(evaluation.ridge, ridge),
            mixed=_given_or(evaluation.mixed, mixed),
            depth_charge=_given_or(evaluation.depth_charge, depth_charge),
            labels=_given_or(evaluation.labels, _LABEL_SHARE),
        )
        for ridge, mixed, depth_charge in _SETTINGS[kind]
    )
    return list(dict.fromkeys(filled))


def with_stumps(evaluation: StudentSettings, noisy: StudentLoss) -> StudentLoss | None:
    """The settings for noisy data, for a sum of stumps; None if the depth penalty is not open.

    Where many features each add a little, stumps beat the large model itself.
    """
    is_open = evaluation.depth_charge is None
    return evolve(noisy, depth_charge=_STUMPS_CHARGE) if is_open else None


def from_labels_alone(evaluation: StudentSettings, noisy: StudentLoss) -> StudentLoss | None:
    """Settings that leave the large model out, as retraining does; None if those are not open."""
    if evaluation.mixed is not None or evaluation.labels is not None:
        return None
    depth_charge = _given_or(evaluation.depth_charge, _PLAIN_CHARGE)
    return evolve(noisy, mixed=0, labels=1, depth_charge=depth_charge)


def _given_or(given: float | None, usual: float) -> float:
    return usual if given is None else given


def objective_of(evaluation: StudentLoss, problem: Problem) -> Objective:
    """What a search minimises, under an evaluation that has no open settings."""
    assert evaluation.ridge is not None
    assert evaluation.mixed is not None
    assert evaluation.depth_charge is not None
    assert evaluation.labels is not None
    if evaluation.mixed == 0:
        problem = problem.without_synthetic_rows()
    train = problem.train
    n_real = len(train)
    targets = np.array(problem.taught, np.float32, order="F")
    if not problem.aim.imitates:
        targets[:n_real] += evaluation.labels * (problem.truth(train) - targets[:n_real])
    weights = np.append(train.weights, evaluation.mixed * problem.synthetic_weights)
    # The ridge is measured in rows, so a real row weighs 1 on average.
    row_weights = (weights / train.weights.mean()).astype(np.float32)
    loss = evaluation.loss or problem.loss
    ridge = float(evaluation.ridge)
    return Objective(
        problem.table, targets, row_weights, loss, ridge, evaluation.depth_charge, problem.allowed
    )
