"""The decision that suits a metric."""

import math
from collections.abc import Sequence

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.ties import differences
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.extras import Extras
from treesearch.data.labels import Label
from treesearch.metrics.decisions import Decision, at_threshold, decision_from, position_of
from treesearch.metrics.metric import Metric, as_loss, measure

_THRESHOLDS = 400
"""The most thresholds that are tried in one pass."""


def implied_decision(
    metric: Metric, classes: Sequence[Label] | None, totals: Array
) -> Decision | None:
    """The decision that is best if the probabilities are right, where that needs no search."""
    if metric.kind == "balanced-error":
        return decision_from(classes, totals, class_weight="balanced")
    return decision_from(classes, totals, costs=metric.costs)


def tuned_threshold(
    metric: Metric,
    y: Ints,
    shares: Floats,
    weights: Floats,
    classes: Sequence[Label],
    extras: Extras | None = None,
) -> Decision:
    """The threshold under which a `bound` metric of labels is best on some rows.

    It lies half way between two probabilities that occur. Of equals, that nearest ½ is taken.
    """
    if metric.reads != "labels":
        raise MethodError(
            f"{metric.name} does not read labels, so no threshold changes it; use f1, say"
        )
    if len(classes) != 2:
        raise MethodError(f"a threshold needs 2 classes, and there are {len(classes)}; give costs")
    positive = 1 if metric.positive is None else position_of(metric.positive, classes)
    chances = np.nan_to_num(shares[:, positive])
    distinct = np.unique(chances)
    midpoints = (distinct[:-1] + distinct[1:]) / 2
    above_all = (distinct[-1] + 1) / 2
    cuts = np.sort(np.concatenate([[0], midpoints, [above_all, 0.5]]))

    def loss(cut: float) -> float:
        labels = np.where(chances >= cut, positive, 1 - positive)
        value = measure(metric, y, labels, weights, classes, extras)
        return np.inf if value is None else float(as_loss(metric, value))

    # Among many thresholds, a spread of them is tried, and then all those around the best.
    while True:
        step = math.ceil(len(cuts) / _THRESHOLDS)
        losses = np.array([loss(cut) for cut in cuts[::step]])
        is_lowest = differences(losses, losses.min()) == 0
        tied = np.flatnonzero(is_lowest) * step  # Positions in `cuts`.
        best = tied[np.abs(cuts[tied] - 0.5).argmin()]
        if step == 1:
            return at_threshold(float(cuts[best]), positive)
        cuts = cuts[max(best - 2 * step, 0) : best + 2 * step]
