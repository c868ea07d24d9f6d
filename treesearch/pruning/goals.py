"""From what a user cares about to a method: a metric, costs, class weights or a size."""

import warnings
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from treesearch.core.errors import DataWarning, check_whole, validator
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.metrics.decisions import Decision, Matrix, cost_matrix, decision_from
from treesearch.metrics.metric import Metric, bound, metric, optional_metric
from treesearch.metrics.tuning import implied_decision
from treesearch.pruning import methods
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.every_size import EverySize
from treesearch.pruning.finishing import Decide, Finish, Shrink
from treesearch.pruning.method import Method
from treesearch.pruning.selection import CrossValidated, OnHoldout, gives_curve
from treesearch.tree.tree import Tree

AUTO = "auto"
Means: TypeAlias = Literal["regrowing", "folds", "holdout"] | None
"""The most that a method which is picked for the user may use."""


class LoneLeafWarning(DataWarning):
    """A tree never gives the rare class. Studies and checks, which show that anyway, ignore it."""


@frozen
class Goal:
    """The settings that `prune`, the estimators and the commands share."""

    metric: Metric | None = field(default=None, converter=optional_metric)
    costs: Matrix | None = field(default=None, converter=optional(cost_matrix))
    class_weight: Any = None
    max_leaves: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    max_depth: int | None = field(default=None, eq=False)
    """The grower's limit, which a method that regrows must keep too. Alone it is no goal."""

    @property
    def is_set(self) -> bool:
        return self != Goal()

    def _decision(self, schema: Schema, totals: Floats) -> Decision | None:
        given = decision_from(
            schema.classes, totals, costs=self.costs, class_weight=self.class_weight
        )
        if given is not None or self.metric is None or schema.classes is None:
            return given
        return implied_decision(bound(self.metric, schema.classes), schema.classes, totals)

    def _judge(self, schema: Schema, totals: Floats) -> Metric | None:
        decision = self._decision(schema, totals)
        if self.metric is not None:
            bound(self.metric, schema.classes)
        return self.metric or (None if decision is None else metric(decision.costs))

    def _deciding(self) -> list[Finish]:
        if self.costs is not None or self.class_weight is not None:
            return [Decide(costs=self.costs, class_weight=self.class_weight)]
        of_labels = self.metric and self.metric.reads == "labels" and self.metric.kind != "error"
        return [Decide(metric=self.metric)] if of_labels else []

    def method(self, given: Any, schema: Schema, totals: Floats, means: Means) -> Method:
        """The method named, made to serve the goal, or for "auto" one that suits it."""
        if not _is_auto(given):
            return self._adapted(as_method(given), schema, totals)
        if not self.is_set:
            return as_method("ccp-cv" if schema.is_regression else "ebp")
        return self._picked(self._judge(schema, totals), means)

    def _picked(self, judge: Metric | None, means: Means) -> Method:
        if means == "regrowing":
            chosen = methods.distil(self.max_leaves, max_depth=self.max_depth, metric=judge)
        else:
            chosen = methods.for_metric(judge or "error", self.max_leaves, on=means)
        return _ending_with(chosen, self._deciding())

    def _adapted(self, method: Method, schema: Schema, totals: Floats) -> Method:
        judge = self._judge(schema, totals)
        if (own := _settings_of_distil(method)) is not None:
            leaves = _least(self.max_leaves, own["max_leaves"])
            depth = _least(self.max_depth, own["max_depth"])
            # Costs given beside a method that has its own metric only set the labels.
            judge = self.metric or (own["metric"] if own["metric"].kind != "error" else judge)
            remade = methods.distil(leaves, own["teacher"], max_depth=depth, metric=judge)
            return _ending_with(evolve(remade, name=method.name), self._deciding())
        if not self.is_set:
            return method
        if isinstance(method.strategy, EverySize) and self.max_leaves:
            method = evolve(method, strategy=evolve(method.strategy, max_leaves=self.max_leaves))
        if self._selects(method) and self.metric and self._decision(schema, totals) is None:
            assert isinstance(method.selection, OnHoldout | CrossValidated)
            method = evolve(method, selection=evolve(method.selection, metric=self.metric))
        wants_chances = judge is not None and judge.kind in ("log-loss", "brier")
        shrinking = [Shrink()] if wants_chances and not (method.finish or method.teacher) else []
        return _ending_with(method, [*shrinking, *self._deciding()])

    def _selects(self, method: Method) -> bool:
        return method.selection is not None and gives_curve(method.selection)

    def class_factors(self, given: Any, schema: Schema, totals: Floats) -> Floats | None:
        """Weights under which a method that counts errors serves the goal; None if it needs none.

        A class weighs what it costs, on average, to get it wrong. The total weight stays as it is.
        """
        if not self.is_set or schema.classes is None or len(totals) < 2 or _is_auto(given):
            return None
        method = as_method(given)
        decision = self._decision(schema, totals)
        if _settings_of_distil(method) is not None:
            return None
        ranks = (
            self.metric is not None and not self.metric.is_sum and self.metric.kind != "function"
        )
        if decision is None and ranks and not self._selects(method):
            decision = decision_from(schema.classes, totals, class_weight="balanced")
        if decision is None:
            return None
        costs = np.array(decision.costs)
        regrets = np.maximum(costs - costs.diagonal()[:, None], 0).sum(axis=1)
        factors = np.maximum(regrets, 1e-6 * (regrets.max() or 1.0))
        return np.asarray(factors * totals.sum() / (factors @ totals)) if totals.any() else None


def _is_auto(given: Any) -> bool:
    return isinstance(given, str) and given == AUTO


def _settings_of_distil(method: Method) -> dict[str, Any] | None:
    """What `distil` was given, unless a part has been swapped. A goal reaches all its parts."""
    strategy, selection = method.strategy, method.selection
    if not (method.teacher and isinstance(strategy, EverySize)):
        return None
    if not isinstance(selection, CrossValidated):
        return None
    own: dict[str, Any] = {"max_leaves": strategy.max_leaves, "max_depth": strategy.max_depth}
    own |= {"teacher": method.teacher, "metric": metric(selection.metric or "error")}
    return own if method == methods.distil(**own) else None


def _least(first: int | None, second: int | None) -> int | None:
    return second if first is None else first if second is None else min(first, second)


def _ending_with(method: Method, steps: list[Finish]) -> Method:
    """A decision among the steps takes the place of the method's own."""
    decides = any(isinstance(step, Decide) for step in steps)
    own = [step for step in method.finish if not (decides and isinstance(step, Decide))]
    return evolve(method, finish=[*own, *steps])


def weighted_rows(rows: Dataset, factors: Floats) -> Dataset:
    """A class that the tree lacks keeps its weight."""
    extended = np.append(factors, np.ones(len(rows.schema.classes or ())))
    return evolve(rows, weights=rows.weights * extended[rows.y])


def weighted_tree(tree: Tree, factors: Floats) -> Tree:
    counts = tree.counts * factors
    whole = np.round(counts)  # Weighting and then undoing it must give whole counts back.
    return tree.with_counts(np.where(np.abs(counts - whole) <= 1e-9 * counts, whole, counts))


def warn_of_lone_leaf(tree: Tree, goal: Goal) -> None:
    counts, classes = tree.counts[0], tree.schema.classes or ()
    if (
        tree.n_nodes > 1
        or len(classes) < 2
        or tree.errors[0] < 10
        or tree.errors[0] > tree.n[0] / 4
    ):
        return
    rare = int(np.where(counts > 0, counts, np.inf).argmin())
    advice = (
        "leave the method at auto, or give more rows"
        if goal.is_set
        else 'error rate ignores rare classes, so give metric="auc" (--metric auc), costs= or '
        'class_weight="balanced"'
    )
    warnings.warn(
        f"the tree is one leaf, and only {counts[rare] / counts.sum():.1%} of the rows are "
        f"{classes[rare]!r}; {advice}",
        LoneLeafWarning,
        stacklevel=3,
    )
