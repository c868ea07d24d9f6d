"""The evaluations of the published methods, for use in your own."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Literal

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from treesearch.core.errors import MethodError, check_choice, check_number
from treesearch.core.jit import kernel
from treesearch.core.ties import differences
from treesearch.core.values import Floats
from treesearch.fitting.evidence import Evidence
from treesearch.metrics.decisions import Matrix, cost_matrix
from treesearch.metrics.metric import Metric, MetricLike, bound
from treesearch.metrics.metric import metric as as_metric
from treesearch.metrics.tuning import implied_decision
from treesearch.pruning.evaluations import LeafCost, MoveScore, SplitScore, WeakestLink
from treesearch.pruning.nodes import Branches, Nodes, Splits
from treesearch.tree.tree import Tree

__all__ = [
    "description_length",
    "expected_errors",
    "gain_ratio",
    "holdout_errors",
    "loss",
    "misclassification",
    "pessimistic_margin",
    "training_loss",
    "upper_bound",
    "weakest_link",
]

_STANDARD_NORMAL = NormalDist()
_ROWS = {"train": "the training rows", "holdout": "the holdout"}


@frozen(init=False, repr=False)
class Formula:
    """A function of the nodes with its settings. Unlike a closure, it prints and compares."""

    function: Callable[..., ArrayLike]
    settings: tuple[tuple[str, object], ...]

    def __init__(self, function: Callable[..., ArrayLike], **settings: object) -> None:
        self.__attrs_init__(function, tuple(settings.items()))

    def __call__(self, nodes: Nodes) -> ArrayLike:
        return self.function(nodes, **dict(self.settings))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings)
        return f"{self.function.__name__.lstrip('_')}({settings})"


@frozen
class _LossMeaning:
    """A cost's ``meaning`` in words. It is a function, as they depend on the task and the goal."""

    on: str
    per_leaf: float = 0.0
    metric: Metric | None = None
    follows_goal: bool = False

    def __call__(self, evidence: Evidence) -> str:
        metric = evidence.metric(self.metric) if self.follows_goal else self.metric
        summed = _summable(metric or as_metric("error"), evidence.tree)
        usual = {"error": "number of errors", "mse": "summed squared error"}
        total = usual.get(summed.kind, f"summed {summed.name}")
        return f"the {total} on {_ROWS[self.on]}{_penalty_words(self.per_leaf)}"


def _penalty_words(per_leaf: float) -> str:
    return f", plus {per_leaf:g} for each leaf" if per_leaf else ""


def training_loss(per_leaf: float = 0.0) -> LeafCost:
    """Training errors, or squared error, plus a penalty for each leaf.

    Args:
        per_leaf: The penalty, in errors or squared error.
    """
    check_number("per_leaf", per_leaf, 0)
    formula = Formula(_training_loss, per_leaf=per_leaf)
    return LeafCost(formula, meaning=_LossMeaning("train", per_leaf))


def _training_loss(node: Nodes, per_leaf: float) -> Floats:
    return node.loss + per_leaf


def loss(
    metric: MetricLike,
    per_leaf: float = 0.0,
    *,
    on: Literal["train", "holdout"] = "train",
    follows_goal: bool = False,
) -> LeafCost:
    """A leaf's summed loss under a metric, plus a penalty for each leaf.

    A metric that is no sum over rows gets a stand-in: errors weighted by their class's rarity for
    balanced error, log loss for AUC and average precision, and else the squared error.

    Args:
        metric: See `metric`.
        per_leaf: The penalty, in the units of the summed loss.
        on: The rows that are scored: "train" or "holdout".
        follows_goal: Whether a metric given to `prune` or an estimator takes the place of this one.
    """
    check_number("per_leaf", per_leaf, 0)
    check_choice("on", on, ("train", "holdout"))
    function = _goal_loss if follows_goal else _metric_loss
    formula = Formula(function, metric=as_metric(metric), per_leaf=per_leaf, on=on)
    needs = "holdout" if on == "holdout" else None
    meaning = _LossMeaning(on, per_leaf, as_metric(metric), follows_goal)
    return LeafCost(formula, needs=needs, follows_goal=follows_goal, meaning=meaning)


def _goal_loss(node: Nodes, metric: Metric, per_leaf: float, on: str) -> Floats:
    return _metric_loss(node, node.evidence.metric(metric), per_leaf, on)


def _metric_loss(node: Nodes, metric: Metric, per_leaf: float, on: str) -> Floats:
    rows = node.holdout if on == "holdout" else node
    return rows.sum_loss(_summable(metric, node.evidence.tree)) + per_leaf


def _summable(metric: Metric, tree: Tree) -> Metric:
    """The metric if it is a sum over rows, and else the sum that stands in for it."""
    classes = tree.schema.classes
    metric = bound(metric, classes)
    if metric.kind == "balanced-error":
        decision = implied_decision(metric, classes, tree.counts[0])
        return as_metric("error" if decision is None else decision.costs)
    if metric.is_sum:
        return metric
    if metric.kind in ("auc", "average-precision"):
        return as_metric("log-loss")
    return as_metric("mse" if metric.reads == "numbers" else "brier")


def holdout_errors() -> LeafCost:
    """REP's cost: errors, or squared error, on the holdout."""
    return LeafCost(Formula(_holdout_errors), needs="holdout", meaning=_LossMeaning("holdout"))


def _holdout_errors(node: Nodes) -> Floats:
    return node.holdout.errors


def expected_errors(m: float | None = None) -> LeafCost:
    """MEP's cost: n times the least over classes of (n − n_c + m(1 − p_c)) / (n + m).

    The priors p are the root's class mix. Without m, they are equal and m is the number of
    classes, which is Niblett and Bratko's rule.

    Args:
        m: How many rows the priors count as.
    """
    if m is not None:
        check_number("m", m, 0, strict=True)
    estimate = "Laplace's estimate" if m is None else f"the m-estimate with m = {m:g}"
    meaning = f"the number of errors expected of the leaves, by {estimate}"
    return LeafCost(Formula(_expected_errors, m=m), task="classification", meaning=meaning)


def _expected_errors(node: Nodes, m: float | None) -> Floats:
    n_classes = node.counts.shape[1]
    priors = np.full(n_classes, 1 / n_classes) if m is None else node.priors
    m = n_classes if m is None else m
    wrong: Floats = (node.n[:, None] - node.counts + m * (1 - priors)).min(axis=1)
    return node.n * wrong / (node.n + m)


def upper_bound(confidence: float = 0.25, per_leaf: float = 0.0) -> LeafCost:
    """EBP's cost: n times the upper confidence limit of the error rate, as C4.5 computes it.

    Args:
        confidence: The chance that the true rate is above the limit. A lower one prunes more.
        per_leaf: A further penalty for each leaf, even if empty, in errors.
    """
    # It takes two checks to refuse 0 and yet allow 0.5.
    check_number("confidence", confidence, 0, strict=True)
    check_number("confidence", confidence, 0, 0.5)
    check_number("per_leaf", per_leaf, 0)
    formula = Formula(_upper_bound, confidence=confidence, per_leaf=per_leaf)
    meaning = (
        "a pessimistic count of errors: the sum of each leaf's upper confidence limit, at "
        f"{100 * confidence:g}%{_penalty_words(per_leaf)}"
    )
    return LeafCost(formula, task="classification", meaning=meaning)


def _upper_bound(node: Nodes, confidence: float, per_leaf: float) -> Floats:
    z = -_STANDARD_NORMAL.inv_cdf(confidence)
    return _upper_limits(node.n, node.errors, float(confidence), z) + per_leaf


@kernel
def _upper_limits(weights: Floats, errors: Floats, confidence: float, z: float) -> Floats:
    """The upper confidence limit of each node's number of errors, with n rows and e errors.

    It is compiled because grafting asks again for every level of a tree.
    """
    limits = np.zeros(len(weights))
    for t in range(len(weights)):
        n, e = weights[t], errors[t]
        if n <= 0:
            continue
        at_least_one = max(e, 1.0)
        h = at_least_one + 0.5  # The continuity correction of Wilson's interval.
        if h >= n:
            added = max(n - at_least_one, 0.0)
        else:
            rate = (h + z * z / 2 + z * math.sqrt(h * (1 - h / n) + z * z / 4)) / (n + z * z)
            added = n * rate - at_least_one
        if e < 1:  # Interpolate from the exact binomial limit for no errors.
            if_none = n * (1 - confidence ** (1 / n))
            added = if_none + e * (added - if_none)
        limits[t] = e + added
    return limits


def description_length() -> LeafCost:
    """MDL's cost: the length of a message that encodes the tree and each training row's class.

    A larger tree takes longer to encode, but its purer leaves make the classes shorter. The length
    is in nats, and the code is that of Mehta, Rissanen and Agrawal.
    """
    meaning = "the length, in nats, of a description of the tree and of the training rows' classes"
    return LeafCost(
        Formula(_leaf_nats), split=Formula(_split_nats), task="classification", meaning=meaning
    )


def _leaf_nats(node: Nodes) -> Floats:
    """The nats that encode a leaf: one bit for being a leaf, its probabilities and its classes."""
    n = node.n
    counts = node.counts
    k = counts.shape[1]
    of_classes = np.where(counts > 0, counts * np.log(n[:, None] / counts), 0.0).sum(axis=1)
    of_probabilities = (k - 1) / 2 * np.log(n / 2) + k / 2 * math.log(math.pi) - math.lgamma(k / 2)
    return np.where(n > 0, of_classes + np.maximum(of_probabilities, 0.0), 0.0) + math.log(2)


def _split_nats(node: Splits) -> Floats:
    """The nats that encode a split: one bit for being a split, its feature and any threshold."""
    n_thresholds = np.maximum(node.n - 1, 1.0)
    of_threshold = np.where(node.numeric, np.log(n_thresholds), 0.0)
    return math.log(2) + math.log(max(node.n_features, 1)) + of_threshold


def misclassification(matrix: ArrayLike, *, on: Literal["train", "holdout"] = "train") -> LeafCost:
    """The cost of a leaf's predictions, where ``matrix[true][predicted]`` is in class order.

    Each leaf pays for the label that it has. Under `loss` it pays for its cheapest label.

    Args:
        matrix: Classes × classes of costs.
        on: The rows that are scored: "train" or "holdout".
    """
    check_choice("on", on, ("train", "holdout"))
    formula = Formula(_misclassification, matrix=cost_matrix(matrix, "matrix"), on=on)
    needs = "holdout" if on == "holdout" else None
    meaning = f"the cost of the errors on {_ROWS[on]}"
    return LeafCost(formula, needs=needs, task="classification", meaning=meaning)


def _misclassification(node: Nodes, matrix: Matrix, on: str) -> Floats:
    k = node.counts.shape[1]
    if len(matrix) != k:
        raise MethodError(f"the cost matrix is for {len(matrix)} classes, but the tree has {k}")
    # The holdout may have further classes, for which the matrix has no costs.
    counts = node.holdout.counts[:, :k] if on == "holdout" else node.counts
    cost_by_true_class = np.array(matrix).T[node.label]
    cost: Floats = (counts * cost_by_true_class).sum(axis=1)
    return cost


def pessimistic_margin(standard_errors: float = 1.0) -> MoveScore:
    """PEP's score: b + √(b(n − b)/n) − (e + ½), where b = the leaves' errors + leaves/2.

    The node has n rows, and would make e errors as a leaf.

    Args:
        standard_errors: How many of them a cut may lose; the formula has one.
    """
    check_number("standard_errors", standard_errors, 0)
    formula = Formula(_pessimistic_margin, standard_errors=standard_errors)
    meaning = (
        f"the branch's training errors plus {standard_errors:g} × their standard error, minus "
        "those of a leaf in its place, where each leaf counts as half an error more"
    )
    return MoveScore(formula, task="classification", meaning=meaning)


def _pessimistic_margin(branch: Branches, standard_errors: float) -> Floats:
    b = branch.leaf_errors + branch.leaves / 2
    variance = np.where(b < branch.n, b * (branch.n - b) / branch.n, 0.0)
    return differences(b + standard_errors * np.sqrt(variance), branch.errors + 0.5)


def gain_ratio() -> SplitScore:
    """CVP's score: the gain ratio of a split, from its children's class counts."""
    return SplitScore(Formula(_gain_ratio), task="classification", meaning="the gain ratio")


def _gain_ratio(split: Splits) -> Floats:
    return split.gain_ratio


def weakest_link(risk: Literal["error", "impurity"] = "error") -> WeakestLink:
    """CCP's score: the training error rate, or mean impurity, added for each leaf removed.

    Args:
        risk: "error" or "impurity": the loss that a cut is penalised for adding.
    """
    check_choice("risk", risk, ("error", "impurity"))
    meaning = "the training error" if risk == "error" else "the mean impurity"
    return WeakestLink(Formula(_risk, risk=risk), meaning=meaning)


def _risk(node: Nodes, risk: str) -> Floats:
    summed = node.loss if risk == "error" else node.n * node.impurity
    return summed / (node.total or 1.0)
