"""Last steps, which finish the model that was picked, and the one that sets its labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Protocol, cast

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from treesearch.core.errors import MethodError, check_number, name_of, validator
from treesearch.data.labels import Label
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.models import M, Model, probabilities_of
from treesearch.metrics.decisions import ClassWeight, Decision, Matrix, cost_matrix, decision_from
from treesearch.metrics.metric import Metric, bound, optional_metric
from treesearch.metrics.tuning import implied_decision, tuned_threshold
from treesearch.tree.tree import Tree


class LastStep(Protocol):
    """Any function from a model and the `Evidence` to a model of the same kind."""

    def __call__(self, model: Any, evidence: Evidence, /) -> Model: ...


def as_steps(steps: LastStep | Iterable[LastStep]) -> tuple[LastStep, ...]:
    """One step or several as a tuple. Anything else is refused."""
    listed = tuple(steps) if isinstance(steps, Iterable) else (steps,)
    for step in listed:
        if isinstance(step, type) or not callable(step):
            raise MethodError(
                f"finish must be steps such as Shrink() and Decide(...); got {step!r}"
            )
    return listed


def apply_step(step: LastStep, model: M, evidence: Evidence) -> M:
    """Return what a step makes of a model, which must be a model of the same kind."""
    finished = step(model, evidence)
    kind = Tree if isinstance(model, Tree) else TreeEnsemble
    if not isinstance(finished, kind):
        raise MethodError(
            f"the last step {name_of(step)} must give a {kind.__name__}; got {finished!r}"
        )
    return cast(M, finished)


def apply_steps(steps: Iterable[LastStep], model: M, evidence: Evidence) -> M:
    for step in steps:
        model = apply_step(step, model, evidence)
    return model


_Pairs = tuple[tuple[Label, float], ...]


def _hashable(class_weight: ClassWeight | _Pairs | None) -> _Pairs | Literal["balanced"] | None:
    return tuple(class_weight.items()) if isinstance(class_weight, Mapping) else class_weight


@frozen(kw_only=True)
class Decide:
    """Set the model's labels as `Tree.decide` does, or as suits a metric. Give one setting.

    Attributes:
        costs: ``costs[true][given]``, in the order of the classes.
        class_weight: A weight for each class by its label, or "balanced".
        threshold: For two classes, the least probability at which ``positive`` is given.
        positive: By default the last class.
        metric: A metric of labels. Costs and balanced error imply their decision. For any other,
            on two classes, the threshold is tuned on the holdout or else the training rows.
    """

    costs: Matrix | None = field(default=None, converter=optional(cost_matrix))
    class_weight: _Pairs | Literal["balanced"] | None = field(default=None, converter=_hashable)
    threshold: float | None = field(
        default=None, validator=validator(check_number, 0, 1, optional=True)
    )
    positive: Label | None = None
    metric: Metric | None = field(default=None, converter=optional_metric)
    any_columns: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        settings = self.costs, self.class_weight, self.threshold, self.metric
        if sum(setting is not None for setting in settings) != 1:
            raise MethodError("Decide takes one of costs=, class_weight=, threshold= and metric=")

    def __call__(self, tree: M, evidence: Evidence) -> M:
        if self.metric is not None:
            decision = _decision_for_metric(self.metric, tree, evidence)
        else:
            weights = self.class_weight
            decision = decision_from(
                tree.schema.classes,
                _root(tree, evidence).counts[0],
                costs=self.costs,
                class_weight=dict(weights) if isinstance(weights, tuple) else weights,
                threshold=self.threshold,
                positive=self.positive,
            )
        return evolve(tree, decision=decision)


def steps_that_label(metric: Metric | None) -> list[Decide]:
    """The step that sets a model's labels for a metric, if the likeliest class will not do."""
    if metric is None or metric.reads != "labels" or metric.kind == "error":
        return []
    return [Decide(metric=metric)]


def _root(model: Model, evidence: Evidence) -> Tree:
    """A tree that has the class totals. A sum of trees keeps none of its own."""
    return model if isinstance(model, Tree) else evidence.tree


def _decision_for_metric(metric: Metric, model: Model, evidence: Evidence) -> Decision | None:
    """The decision that is best for a metric, or None if that is the likeliest class."""
    tree = _root(model, evidence)
    classes = tree.schema.classes or ()
    metric = bound(metric, tree.schema.classes, tree.counts[0])
    if metric.reads != "labels" or metric.kind == "error":
        return None
    implied = implied_decision(metric, classes, tree.counts[0])
    if implied is not None or len(classes) != 2:
        return implied

    rows = evidence.holdout or evidence.train
    if rows is None:  # The counts at the leaves stand in for the training rows.
        leaves, y = np.nonzero(tree.counts * tree.is_leaf[:, None])
        return tuned_threshold(metric, y, tree.values[leaves], tree.counts[leaves, y], classes)
    known = rows.take(rows.y < 2)  # Classes that the model lacks follow its own two.
    probabilities = probabilities_of(model, known)[:, :2]
    return tuned_threshold(metric, known.y, probabilities, known.weights, classes, known.extras)
