"""Choosing among regressors, in the space of committees."""

import inspect
from functools import partial
from typing import Any

import numpy as np
from attrs import frozen

from combiners.profiles.inputs import Names
from combiners.regression.rules import Average, FittedAverage
from combiners.rules.bound_metric import signed_score
from combiners.selection.operators import Members
from combiners.selection.run import SelectionResult
from combiners.selection.search import metric_meaning, search_committees
from combiners.selection.space import Scorer
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats, Ints
from treesearch.data.sampling import Split, fold_rows
from treesearch.metrics.metric import Metric, MetricLike, bound, metric

_SEARCH_OPTIONS = [
    name
    for name, parameter in inspect.signature(search_committees).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
]
OPTIONS = ("evaluation", "folds", "seed", *_SEARCH_OPTIONS)
"""The keys that a regressor's ``selection`` may have."""


@frozen(eq=False)
class Predictions:
    """Rows × members outputs, with each row's target, weight and group."""

    names: Names
    outputs: Floats
    y: Floats
    weights: Floats
    groups: Ints | None

    def fit(
        self, rule: Average, members: Members, rows: Ints | slice = slice(None)
    ) -> FittedAverage:
        """Fit a rule to some members, on some of the rows."""
        learned = rule.learn(self.outputs[:, members][rows], self.y[rows], self.weights[rows])
        names = tuple(self.names[member] for member in members)
        return FittedAverage(rule, names, learned)


@frozen(eq=False)
class _Averaging(Scorer):
    """Scores a committee of regressors. A rule that learns is cross-validated on the splits."""

    pool: Predictions
    metric: Metric
    splits: list[Split]
    rule: Average

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.rule, Average):
            raise MethodError(f"{self.rule} combines classes; name a regressor's rule in rule=")

    def value(self, members: Members) -> float:
        pool = self.pool
        outputs = pool.outputs[:, members]
        if self.splits:
            predicted = np.empty(len(outputs))
            for train, test in self.splits:
                predicted[test] = pool.fit(self.rule, members, train).predict(outputs[test])
        else:
            predicted = self.rule.combine(outputs, None)
        return signed_score(self.metric, pool.y, predicted, pool.weights, None)


def select_regressors(
    pool: Predictions,
    rule: Average,
    *,
    evaluation: MetricLike,
    folds: int = 5,
    seed: int = 0,
    **search_options: Any,
) -> SelectionResult:
    """Choose regressors as `select` chooses classifiers, by a metric of numbers."""
    splits = fold_rows(pool.y, folds, seed, pool.groups) if rule.learns else []
    scored_by = bound(metric(evaluation), None)
    scorer_for = partial(_Averaging, pool, scored_by, splits)
    meaning = metric_meaning(scored_by)
    outcome, value = search_committees(pool.names, rule, scorer_for, meaning, **search_options)
    members = outcome.state.members
    fitted: Any = pool.fit(rule, members)  # The result reads only its members.
    return SelectionResult(members, value, fitted, outcome.stopped, outcome.trace)
