"""`Metric`: one way to judge predictions, wherever they are judged."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, MethodError, check_choice, suggestion, validator
from treesearch.core.values import Array, Floats
from treesearch.data.encoding import checked_weights
from treesearch.data.extras import Extras, copy_extras
from treesearch.data.labels import Label, factorized, label_array, positions, union
from treesearch.metrics import formulas
from treesearch.metrics.decisions import Matrix, check_classes, cost_matrix, position_of

Reads = Literal["labels", "probabilities", "numbers"]
V = TypeVar("V", float, Floats)


class _BuiltIn(NamedTuple):
    reads: Reads
    formula: Callable[..., Any]
    is_sum: bool = False
    higher_is_better: bool = False


_BUILT_IN = {
    "error": _BuiltIn("labels", formulas.zero_one_loss, is_sum=True),
    "balanced-error": _BuiltIn("labels", formulas.balanced_error),
    "log-loss": _BuiltIn("probabilities", formulas.log_loss, is_sum=True),
    "brier": _BuiltIn("probabilities", formulas.brier_loss, is_sum=True),
    "auc": _BuiltIn("probabilities", formulas.auc, higher_is_better=True),
    "average-precision": _BuiltIn(
        "probabilities", formulas.average_precision, higher_is_better=True
    ),
    "f1": _BuiltIn("labels", formulas.f1, higher_is_better=True),
    "mse": _BuiltIn("numbers", formulas.squared_error, is_sum=True),
    "mae": _BuiltIn("numbers", formulas.absolute_error, is_sum=True),
}
NAMES = tuple(_BUILT_IN)
_OF_ONE_CLASS = ("auc", "average-precision", "f1")


@frozen
class Metric:
    """A way to judge predictions. Get one from `metric`, and call it on truth and predictions.

    Attributes:
        name: What tables call it.
        reads: "labels", "probabilities" or "numbers".
        higher_is_better: Its direction.
        kind: A built-in metric's name, "cost" or "function".
        costs: For a cost, ``costs[true][given]``.
        function: For a user's metric, the function.
        positive: The label of the class that matters, if it was named.
    """

    name: str
    reads: Reads = field(validator=validator(check_choice, ("labels", "probabilities", "numbers")))
    higher_is_better: bool = field(validator=validator(check_choice, (True, False)))
    kind: str = field(repr=False)
    costs: Matrix | None = field(default=None, repr=False)
    function: Callable[..., object] | None = field(default=None, repr=False)
    positive: Label | None = None

    @property
    def is_sum(self) -> bool:
        """Whether it is a mean of each row's own loss, and so can be a leaf cost."""
        return self.kind == "cost" or (self.kind in _BUILT_IN and _BUILT_IN[self.kind].is_sum)

    def __call__(
        self,
        y: ArrayLike,
        predicted: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        classes: Sequence[Label] | Array | None = None,
        extras: Mapping[str, ArrayLike] | None = None,
    ) -> float:
        """The metric's value. Where it is undefined, as AUC is on one class, `DataError` is raised.

        Args:
            y: The true labels or numbers.
            predicted: Labels, numbers, or rows × classes of probabilities. For two classes, the
                last one's column will do.
            sample_weight: The rows' weights.
            classes: The labels in order; by default those found, sorted.
            extras: Further columns by name, for a function that reads them.

        >>> metric("auc")(["no", "no", "yes"], [0.1, 0.7, 0.4])
        0.5
        """
        shape = np.shape(y)
        if len(shape) != 1 or np.shape(predicted)[:1] != shape or not shape[0]:
            raise DataError(f"{self.name} needs one prediction for each of at least one true value")
        weights = checked_weights(sample_weight, shape[0])
        if self.reads == "numbers":
            labels = None
            truth = np.asarray(y, float)
            answers = np.asarray(predicted, float)
            metric = bound(self, None)
        else:
            labels, truth, answers = _as_positions(self, y, predicted, classes)
            metric = bound(self, labels, np.bincount(truth, weights, len(labels)))
        kept = weights > 0
        columns = copy_extras(extras, shape[0]).take(kept)
        value = measure(metric, truth[kept], answers[kept], weights[kept], labels, columns)
        if value is None:
            raise DataError(undefined(metric, "these rows"))
        return value


MetricLike: TypeAlias = Metric | str | Callable[..., float | None] | ArrayLike
"""What `metric` takes: a `Metric`, a name, a function or a cost matrix."""


def _as_positions(
    metric: Metric, y: ArrayLike, predicted: ArrayLike, classes: Sequence[Label] | Array | None
) -> tuple[list[Label], Array, Array]:
    """Return the classes, y as positions in them, and the predictions as `measure` takes them."""
    columns = {"y": factorized(y, "y")}
    if metric.reads == "labels":
        columns["the prediction"] = factorized(predicted, "the prediction")
    if any((codes < 0).any() for codes, _ in columns.values()):
        raise DataError(f"{metric.name} got a missing label; leave that row out")
    if classes is None:
        labels = union([distinct for _, distinct in columns.values()], list(columns))
    else:
        labels = label_array(classes)

    def positions_of(name: str) -> Array:
        codes, distinct = columns[name]
        return positions(distinct, labels, name).astype(np.int64)[codes]

    truth = positions_of("y")
    if metric.reads == "labels":
        return labels.tolist(), truth, positions_of("the prediction")
    probabilities = np.asarray(predicted, dtype=np.float64)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if probabilities.shape[1:] != labels.shape:
        raise DataError(
            f"{metric.name} got probabilities for {probabilities.shape[1]} classes, but there are "
            f"{len(labels)}; name each column's class in classes="
        )
    return labels.tolist(), truth, probabilities


def metric(
    given: MetricLike,
    *,
    positive: Label | None = None,
    name: str | None = None,
    reads: Reads | None = None,
    higher_is_better: bool | None = None,
) -> Metric:
    """A metric, from a name, a cost matrix or a function. Each can stand wherever one is taken.

    Args:
        given: "error", "balanced-error", "log-loss", "brier", "auc", "average-precision", "f1",
            "mse" or "mae"; ``costs[true][given]``, in the order of the classes; or a function of
            (true, predicted), and of ``sample_weight`` and ``extras`` if it has those arguments.
        positive: The class that AUC, average precision and F1 are about. Of two classes it is by
            default 1 or True, or else the rarer. Of more, by default each in turn is averaged.
        name: What tables call it.
        reads: What a function is given: "labels", "numbers", or "probabilities", which for two
            classes are the positive one's. By default, what a model predicts.
        higher_is_better: A function's direction. By default True, unless its name has "loss",
            "error" or "cost" in it.

    >>> metric([[0, 1], [5, 0]])([0, 1], [0, 0])
    2.5
    """
    plain = _make_metric(given)
    if plain.kind != "function" and (reads or higher_is_better is not None):
        raise MethodError(f"reads= and higher_is_better= describe a function, not {plain.name}")
    return evolve(
        plain,
        positive=plain.positive if positive is None else positive,
        name=plain.name if name is None else name,
        reads=plain.reads if reads is None else reads,
        higher_is_better=plain.higher_is_better if higher_is_better is None else higher_is_better,
    )


def _make_metric(given: MetricLike) -> Metric:
    if isinstance(given, Metric):
        return given
    if isinstance(given, str):
        kind = given.lower().replace("_", "-")
        if kind not in _BUILT_IN:
            raise MethodError(f"there is no metric named {given!r}; {suggestion(given, NAMES)}")
        return Metric(kind, _BUILT_IN[kind].reads, _BUILT_IN[kind].higher_is_better, kind)
    if type(given).__module__.startswith("sklearn.metrics"):
        raise MethodError(
            f"{given!r} is a scorer, which takes an estimator; give the function inside it, or "
            "a metric's name"
        )
    if callable(given):
        function = given.func if isinstance(given, partial) else given
        name = getattr(function, "__name__", "score").replace("<lambda>", "score")
        is_loss = any(word in name for word in ("loss", "error", "cost"))
        return Metric(name, "labels", not is_loss, "function", function=given)
    return Metric("cost", "labels", False, "cost", costs=cost_matrix(given, "a cost matrix"))


def optional_metric(given: MetricLike | None) -> Metric | None:
    return None if given is None else metric(given)


def bound(metric: Metric, classes: Sequence[Label] | None, totals: Array | None = None) -> Metric:
    """The metric for a target: checked against it, and with its positive class settled.

    "error" of numbers is the mean squared error. ``totals`` say which of two classes is rarer.
    """
    if classes is None:
        if metric.kind == "error":
            return evolve(metric, reads="numbers", kind="mse")
        if metric.kind == "function" and metric.reads == "labels":
            return evolve(metric, reads="numbers")
        if metric.reads != "numbers":
            raise MethodError(
                f"the metric {metric.name} is for classes, not numbers; use mse or mae"
            )
        return metric
    if metric.reads == "numbers":
        raise MethodError(
            f"the metric {metric.name} is for numbers, not classes; use one such as error or brier"
        )
    if metric.costs is not None:
        check_classes(metric.costs, len(classes))
    if metric.positive is not None:
        position_of(metric.positive, classes)
    elif len(classes) == 2 and metric.kind in (*_OF_ONE_CLASS, "function"):
        return evolve(metric, positive=_default_positive(metric, classes, totals))
    return metric


def _default_positive(metric: Metric, classes: Sequence[Label], totals: Array | None) -> Label:
    """Return the positive one of two classes, where the user has named none.

    It is the last for labels such as 0 and 1, for AUC, for a user's function, and where the
    classes' totals are not known. Otherwise it is the rarer.
    """
    first, last = classes
    is_zero_one = last == 1 and first in (0, -1)
    if is_zero_one or metric.kind in ("auc", "function") or totals is None:
        return last
    return last if totals[1] <= totals[0] else first


def row_losses(metric: Metric, y: Array, predicted: Array) -> Floats:
    """Each row's loss, under a metric that is a sum. A rejected row costs the most it could."""
    if metric.costs is None:
        return np.asarray(_BUILT_IN[metric.kind].formula(y, predicted))
    costs = np.array(metric.costs)
    with_rejection = np.column_stack([costs, costs.max(axis=1)])  # A rejection is −1, the last.
    return np.asarray(with_rejection[y, predicted])


def measure(
    metric: Metric,
    y: Array,
    predicted: Array,
    weights: Floats,
    classes: Sequence[Label] | None,
    extras: Extras | None = None,
) -> float | None:
    """A `bound` metric, or None where it is undefined. Classes come as positions.

    ``predicted`` is what the metric reads, and no weight is 0. ``extras`` is None for rows that
    cannot have any.
    """
    if metric.is_sum:
        return float(weights @ row_losses(metric, y, predicted) / weights.sum())
    positive = None if metric.positive is None else position_of(metric.positive, classes or ())
    if metric.function is None:
        value: float | None = _BUILT_IN[metric.kind].formula(y, predicted, weights, positive)
        return value
    if classes is not None:  # A user's function gets labels, and None for a rejected row.
        y = label_array(classes)[y]
        if metric.reads == "labels":
            labels = [*classes, None] if (predicted < 0).any() else classes
            predicted = label_array(labels)[predicted]
        elif positive is not None and len(classes) == 2:
            predicted = predicted[:, positive]
    return _call_function(metric, metric.function, y, predicted, weights, extras)


def _call_function(
    metric: Metric,
    function: Callable[..., object],
    y: Array,
    predicted: Array,
    weights: Floats,
    extras: Extras | None,
) -> float | None:
    parameters = inspect.signature(function).parameters
    options: dict[str, object] = {"sample_weight": weights} if "sample_weight" in parameters else {}
    if not options and weights.min() < weights.max():
        raise MethodError(f"the rows have weights, so {metric.name} needs a sample_weight argument")
    if "extras" in parameters:
        if extras is None:
            raise MethodError(
                f"the metric {metric.name} reads extras, which only the rows of a Dataset have; "
                "use a metric without them here"
            )
        options["extras"] = extras
    value = function(y, predicted, **options)
    if value is not None and not isinstance(value, Real):
        raise MethodError(f"the metric {metric.name} must give a number; got {value!r}")
    return None if value is None or math.isnan(value) else float(value)


def as_loss(metric: Metric, value: V) -> V:
    """A value or values of the metric, signed so that lower is better."""
    return -value if metric.higher_is_better else value


def undefined(metric: Metric, where: str) -> str:
    """The message for a metric that has no value on some rows."""
    if metric.kind == "function":
        return f"{metric.name} is undefined on {where}: it gave NaN or None"
    needed = (
        "two classes" if metric.positive is None else f"the class {metric.positive!r} and others"
    )
    return f"{metric.name} is undefined on {where}; it needs rows of {needed}"
