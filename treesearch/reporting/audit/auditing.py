"""The steps of an audit, from two models and their rows to the findings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from treesearch.constraints.protocol import Constraint, as_constraints
from treesearch.core.errors import DataError, MethodError, check_number, check_whole
from treesearch.core.values import Ints
from treesearch.data.dataset import Data, Dataset, as_dataset, features_for
from treesearch.data.encoding import Task
from treesearch.data.labels import Label, positions_in
from treesearch.data.schema import Feature, Schema, refuse_repeats
from treesearch.interop.adapter import are_codes, other_order
from treesearch.metrics.decisions import position_of
from treesearch.metrics.metric import Metric, MetricLike, bound, metric, undefined
from treesearch.reporting.audit import findings
from treesearch.reporting.audit.findings import Findings
from treesearch.reporting.audit.intervals import PairedComparison
from treesearch.reporting.audit.models import AuditedModel, ModelAnswers
from treesearch.reporting.audit.rival import RivalSettings, retrained_rival
from treesearch.reporting.audit.rows import (
    Rows,
    Truth,
    as_pandas,
    in_classes,
    subgroups_of,
    take,
    truth_of,
)
from treesearch.reporting.constraints import ConstraintCheck, check_constraints


@frozen(eq=False, kw_only=True)
class AuditJob:
    """What was asked for. See `audit`."""

    rows: Rows
    y: ArrayLike | None = None
    weights: ArrayLike | None = None
    metric: MetricLike | None
    by: str | ArrayLike | None
    constraints: Sequence[Constraint]
    retrain: Data | None
    positive: Label | None
    classes: Sequence[Label] | None
    n_moves: int
    confidence: float
    seed: int

    def __attrs_post_init__(self) -> None:
        check_whole("moves", self.n_moves, 0)
        check_number("confidence", self.confidence, 0, 1, strict=True)
        check_whole("seed", self.seed, 0)


class _Asked(NamedTuple):
    """A model, with its answers for the audited rows."""

    model: AuditedModel
    predictions: ModelAnswers


def run_audit(large: AuditedModel, small: AuditedModel, job: AuditJob) -> Findings:
    """Ask both models about the rows, and compare their answers."""
    truth = _truth(large, small, job)
    by, masks = (None, {}) if job.by is None else subgroups_of(job.rows, job.by, truth)
    of_large = _checked_predictions(large, truth, job)
    of_small = _checked_predictions(small, truth, job)
    asked = {"large": _Asked(large, of_large), "small": _Asked(small, of_small)}
    positive = _positive_class(truth, job)
    paired = PairedComparison(_metric(asked, truth, job), truth, job.confidence, job.seed)
    checks = _constraint_checks(small, truth, job)

    rival_settings = None
    if job.retrain is not None:
        asked["retrained"], rival_settings = _rival(small, job.retrain, paired, job)

    bins = {
        role: findings.calibration_frame(predictions, truth, positive)
        for role, (_, predictions) in asked.items()
    }
    moves = findings.moves_between(of_large, of_small, truth, positive)
    is_changed = None if truth.classes is None else of_large.outputs != of_small.outputs
    moved = findings.rows_that_moved_most(moves, is_changed, job.n_moves)
    calibration = pd.concat(bins, names=["model"]).reset_index("model").reset_index(drop=True)
    return Findings(
        metric=paired.metric,
        confidence=job.confidence,
        truth=truth,
        positive=positive,
        moves=moves,
        is_changed=is_changed,
        models=_models_frame(asked, paired, bins),
        largest_moves=findings.moves_frame(moved, moves, of_large, of_small, truth),
        moved_rows=_features_frame(job.rows, truth.positions[moved]),
        by=by,
        subgroups=findings.subgroups_frame(masks, paired, of_large, of_small),
        calibration=calibration,
        constraints=checks,
        rival=rival_settings,
    )


def _features_frame(rows: Rows, positions: Ints) -> pd.DataFrame:
    return as_pandas(take(rows, positions)) if len(positions) else pd.DataFrame()


def _truth(large: AuditedModel, small: AuditedModel, job: AuditJob) -> Truth:
    """The rows' targets, with their classes in the models' order."""
    if large.predicts_classes != small.predicts_classes:
        raise DataError(
            "one model predicts classes and the other numbers; give two models of one target"
        )
    task: Task = "classification" if large.predicts_classes else "regression"
    truth = truth_of(job.rows, job.y, job.weights, task)
    if truth.classes is None:
        if job.classes is not None:
            raise MethodError("the models predict numbers, and have no classes; leave them out")
        return truth
    if job.classes is not None:
        refuse_repeats(job.classes, "the class")
        return in_classes(truth, job.classes)

    # A model that shares no label with the rows, as when it only numbers its classes, says nothing
    # of their order. If neither model shares one, the order is the sorted one.
    classes: list[Label] = []
    for model in (large, small):
        shares_a_label = (positions_in(model.classes, truth.classes) >= 0).any()
        if shares_a_label:
            is_new = positions_in(classes, model.classes) < 0
            classes += [label for label, new in zip(model.classes, is_new, strict=True) if new]
    return in_classes(truth, classes or sorted(truth.classes))


def _checked_predictions(model: AuditedModel, truth: Truth, job: AuditJob) -> ModelAnswers:
    """The model's answers for the audited rows.

    A model may know its classes only as 0, 1 and so on. Unless the user gave their order, it is
    refused if its answers fit the rows' labels clearly better in another order.
    """
    predictions = model.predictions(truth.positions, truth.classes)
    classes = truth.classes
    if classes is None or job.classes is not None:
        return predictions
    if not model.classes or not are_codes(model.classes, classes):
        return predictions
    probabilities = predictions.probabilities
    if probabilities is None:
        probabilities = np.eye(len(classes))[predictions.outputs]
    # Each row's only feature is its number, by which its answer is looked up and not asked again.
    row_numbers = np.arange(len(truth.y), dtype=np.float64)[:, None]
    numbered = Dataset(row_numbers, truth.y, truth.weights, Schema([Feature("row")], classes))
    order = other_order(lambda rows: probabilities[rows[:, 0].astype(np.int64)], numbered)
    if order:
        raise DataError(
            f"the classes of {model.role} are numbered, and seem not to be in the order "
            f"{list(classes)[:5]}; confirm their order with classes={order}, or on the command "
            f"line with --classes {','.join(map(str, order))}"
        )
    return predictions


def _positive_class(truth: Truth, job: AuditJob) -> int | None:
    """The position of the class whose probability is shown, or None if there is no one such class.

    It is the class that the user named. Otherwise, of two classes, it is 1 or True or the rarer.
    """
    named = _named_positive(job)
    if truth.classes is None:
        if named is not None:
            raise MethodError(
                "the models predict numbers, and have no positive class; leave it out"
            )
        return None
    totals = np.bincount(truth.y.astype(np.int64), truth.weights, len(truth.classes))
    # F1 is not measured. It serves only for its rule of which class is positive.
    label = bound(metric("f1", positive=named), truth.classes, totals).positive
    return None if label is None else position_of(label, truth.classes)


def _named_positive(job: AuditJob) -> Label | None:
    if job.positive is None and isinstance(job.metric, Metric):
        return job.metric.positive
    return job.positive


def _metric(asked: dict[str, _Asked], truth: Truth, job: AuditJob) -> Metric:
    """The metric asked for, or else squared error, log loss or, without probabilities, error."""
    if truth.classes is None:
        return bound(metric("mse" if job.metric is None else job.metric), None)
    labels_only = [model for model, answers in asked.values() if answers.probabilities is None]
    default = "error" if labels_only else "log-loss"
    chosen = metric(default if job.metric is None else job.metric, positive=job.positive)
    if chosen.reads == "probabilities" and labels_only:
        raise MethodError(
            f"{chosen.name} needs probabilities, and {labels_only[0].role} gives none; use a "
            "metric of labels, such as error"
        )
    totals = np.bincount(truth.y.astype(np.int64), truth.weights, len(truth.classes))
    return bound(chosen, truth.classes, totals)


def _constraint_checks(small: AuditedModel, truth: Truth, job: AuditJob) -> list[ConstraintCheck]:
    constraints = as_constraints(job.constraints)
    if not constraints:
        return []
    if small.trees is None or small.is_pipeline:
        fix = (
            "give its last step and the transformed rows" if small.is_pipeline else "leave them out"
        )
        raise MethodError(
            f"constraints need trees, and the small model is a {small.adapter.name}; {fix}"
        )
    return check_constraints(small.trees, constraints, small.rows_for_trees(truth))


def _rival(
    small: AuditedModel, retrain: Data, paired: PairedComparison, job: AuditJob
) -> tuple[_Asked, RivalSettings]:
    """Boosting retrained at the small model's size, with its answers and its chosen settings."""
    if small.trees is None:
        raise MethodError(
            f"retraining uses as many nodes as the small model, but a {small.adapter.name} has "
            "none; audit it without one"
        )
    truth = paired.truth
    train = _in_audited_classes(retrain, truth)
    rival = retrained_rival(train, small.trees.n_nodes, paired.metric, job.seed)
    model = AuditedModel("the retrained model", rival.model, features_for(train.schema, job.rows))
    # The rival was fitted to the positions of the classes, so those are its labels.
    codes = None if truth.classes is None else range(len(truth.classes))
    return _Asked(model, model.predictions(truth.positions, codes)), rival.settings


def _in_audited_classes(data: Data, truth: Truth) -> Dataset:
    """The rival's training rows, whose class codes are those of the audited rows."""
    task: Task = "regression" if truth.classes is None else "classification"
    train = as_dataset(data, task)
    of_train = truth_of(train, None, None, task)
    train = train.take(of_train.positions)
    if truth.classes is None:
        return train
    y = in_classes(of_train, truth.classes).y
    return evolve(train, y=y, schema=evolve(train.schema, classes=truth.classes))


def _models_frame(
    asked: dict[str, _Asked], paired: PairedComparison, bins: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """A row for each model, with its score against the large one's, its size and its speed."""
    truth = paired.truth
    every_row = np.arange(len(truth.y))
    of_large = asked["large"].predictions
    reference = of_large.read_by(paired.metric)
    records = {}
    for role, (model, predictions) in asked.items():
        excess = paired.excess(reference, predictions.read_by(paired.metric), every_row)
        if np.isnan(excess.score):
            raise DataError(undefined(paired.metric, "these rows"))
        records[role] = {
            "name": model.name,
            "score": excess.score,
            "excess": excess.excess,
            "low": excess.low,
            "high": excess.high,
            "changed": findings.share_changed(of_large, predictions, truth, every_row),
            "calibration_error": findings.calibration_error(bins[role]),
            **model.footprint(truth.positions)._asdict(),
        }
    frame = pd.DataFrame.from_dict(records, orient="index").rename_axis("model")
    return frame.astype(dict.fromkeys(["trees", "nodes", "bytes"], "Int64"))
