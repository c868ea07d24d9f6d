"""Steps that a method can end with. Any function of (tree, evidence) that gives a tree is one."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from treesearch.core.errors import MethodError, check_number, validator
from treesearch.metrics.decisions import Decision, Matrix, cost_matrix
from treesearch.metrics.metric import Metric, bound, optional_metric
from treesearch.metrics.tuning import implied_decision, tuned_threshold
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.soft import shrink, vote_of_prunings
from treesearch.tree.prediction import padded_shares
from treesearch.tree.tree import Tree

Finish: TypeAlias = Callable[[Tree, Evidence], Tree]


def _pairs(class_weight: Any) -> Any:
    return tuple(class_weight.items()) if isinstance(class_weight, Mapping) else class_weight


@frozen(kw_only=True)
class Decide:
    """Set the tree's labels as `Tree.decide` does, or as suits a metric. Give one setting.

    Attributes:
        costs: ``costs[true][given]``, in the order of the classes.
        class_weight: A weight for each class by its label, or "balanced".
        threshold: For two classes, the least probability at which ``positive`` is given.
        positive: By default the last class.
        metric: A metric of labels. Costs and balanced error imply their decision. For any other,
            on two classes, the threshold is tuned on the holdout or else the training rows.
    """

    costs: Matrix | None = field(default=None, converter=optional(cost_matrix))
    class_weight: Any = field(default=None, converter=_pairs)
    threshold: float | None = field(
        default=None, validator=validator(check_number, 0, 1, optional=True)
    )
    positive: Any = None
    metric: Metric | None = field(default=None, converter=optional_metric)

    def __attrs_post_init__(self) -> None:
        if (
            sum(
                own is not None
                for own in (self.costs, self.class_weight, self.threshold, self.metric)
            )
            != 1
        ):
            raise MethodError("Decide takes one of costs=, class_weight=, threshold= and metric=")

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        if self.metric is not None:
            return evolve(tree, decision=_suiting(self.metric, tree, evidence))
        weights = (
            dict(self.class_weight) if isinstance(self.class_weight, tuple) else self.class_weight
        )
        return tree.decide(
            costs=self.costs, class_weight=weights, threshold=self.threshold, positive=self.positive
        )


def _suiting(metric: Metric, tree: Tree, evidence: Evidence) -> Decision | None:
    classes, totals = tree.schema.classes or (), tree.counts[0]
    metric = bound(metric, tree.schema.classes, totals)
    if metric.reads != "labels" or metric.kind == "error":
        return None
    if (implied := implied_decision(metric, classes, totals)) or len(classes) != 2:
        return implied
    if (rows := evidence.holdout or evidence.train) is not None:
        known = rows.take(rows.y < 2)
        return tuned_threshold(
            metric, known.y, padded_shares(tree, known)[:, :2], known.weights, classes
        )
    leaves, y = np.nonzero(tree.counts * tree.is_leaf[:, None])
    return tuned_threshold(metric, y, tree.values[leaves], tree.counts[leaves, y], classes)


@frozen
class Shrink:
    """Draw each prediction towards its ancestors', as `shrink` does, so that none is 0 or 1.

    Attributes:
        strength: λ, in cases.
    """

    strength: float = field(default=10.0, validator=validator(check_number, 0))

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        return shrink(tree, self.strength)


@frozen
class VoteOfPrunings:
    """Predict by `vote_of_prunings` on the holdout.

    Attributes:
        eta: How fast a pruning's weight falls with its loss.
    """

    eta: float = field(default=1.0, validator=validator(check_number, 0))
    needs: ClassVar[str] = "holdout"

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        assert evidence.holdout is not None
        return vote_of_prunings(tree, evidence.holdout, self.eta)
