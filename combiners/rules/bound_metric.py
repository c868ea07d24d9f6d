"""Scoring a rule's answers by a metric, under the decision that goes with that metric."""

from typing import Self

import numpy as np
from attrs import frozen

from treesearch.core.errors import DataError, MethodError, check_number
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.labels import ABSENT, Label
from treesearch.metrics.decisions import Decision, decision_from
from treesearch.metrics.metric import Metric, MetricLike, as_loss, bound, measure, undefined
from treesearch.metrics.metric import metric as as_metric
from treesearch.metrics.tuning import implied_decision, tuned_threshold


def check_threshold(threshold: object) -> None:
    """Refuse anything but None, "tuned" or a probability."""
    if isinstance(threshold, str):
        if threshold != "tuned":
            raise MethodError(f'threshold must be a number or "tuned"; got {threshold!r}')
    elif threshold is not None:
        check_number("threshold", threshold, 0, 1)


def labels_under(decision: Decision, probabilities: Floats) -> Ints:
    """Return each row's class position under a decision. A row of NaN stays rejected."""
    is_rejected = np.isnan(probabilities[:, 0])
    return np.where(is_rejected, ABSENT, decision(np.nan_to_num(probabilities)))


def signed_score(
    metric: Metric, y: Array, predicted: Array, weights: Floats, classes: list[Label] | None
) -> float:
    """Return a bound metric's value, signed so that higher is better."""
    value = measure(metric, y, predicted, weights, classes)
    if value is None:
        raise DataError(undefined(metric, "these rows"))
    return -float(as_loss(metric, value))


@frozen(eq=False)
class BoundMetric:
    """A metric together with the rows that it scores.

    Attributes:
        truth: Each row's position in ``classes``.
        given: The decision that was given, or that the metric implies.
        tunes: Whether each set of probabilities gets its own best threshold instead.
    """

    metric: Metric
    classes: list[Label]
    truth: Ints
    weights: Floats
    given: Decision | None
    tunes: bool

    @classmethod
    def of(
        cls,
        metric: MetricLike,
        threshold: float | str | None,
        classes: Array,
        truth: Ints,
        weights: Floats,
    ) -> Self:
        check_threshold(threshold)
        labels = classes.tolist()
        class_totals = np.bincount(truth, weights, len(labels)).astype(np.float64)
        metric = bound(as_metric(metric), labels, class_totals)
        if threshold is None or isinstance(threshold, str):
            decision = implied_decision(metric, labels, class_totals)
        else:
            decision = decision_from(
                labels, class_totals, threshold=threshold, positive=metric.positive
            )
        return cls(metric, labels, truth, weights, decision, tunes=threshold == "tuned")

    @property
    def reads_probabilities(self) -> bool:
        """Whether `value` takes probabilities, or else the rule's own labels."""
        return self.metric.reads == "probabilities" or self.tunes or self.given is not None

    def decision(self, probabilities: Floats) -> Decision | None:
        """Return the decision for these probabilities: the one given, or the best threshold."""
        if not self.tunes:
            return self.given
        kept = ~np.isnan(probabilities[:, 0])  # No threshold gives a rejected row a class.
        truth = self.truth[kept]
        if len(np.unique(truth)) < 2:
            raise DataError(
                f"no threshold can be tuned for {self.metric.name} on these rows; it needs rows "
                "of both classes that the rule does not reject"
            )
        weights = self.weights[kept]
        return tuned_threshold(self.metric, truth, probabilities[kept], weights, self.classes)

    def value(self, answers: Array) -> float:
        """Return the score of these labels or probabilities, signed so that higher is better."""
        decision = self.decision(answers)
        if decision is not None and self.metric.reads == "labels":
            answers = labels_under(decision, answers)
        return signed_score(self.metric, self.truth, answers, self.weights, self.classes)
