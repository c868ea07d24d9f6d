"""From settings to a fitted rule: selection, fitting and the decision, in that order."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from attrs import frozen

from combiners.profiles.labelled import with_truth
from combiners.profiles.profile import LEVELS, Level, Profile
from combiners.rules.base import Rule, as_rule
from combiners.rules.bound_metric import BoundMetric, check_threshold
from combiners.rules.fitted import FittedRule
from combiners.rules.requirements import level_of, needs_rows, needs_truth
from combiners.selection.diversity import DIVERSITIES, WITHOUT_TRUTH
from combiners.selection.run import SelectionResult, select, with_decision
from combiners.selection.scoring import MemberPool
from combiners.selection.search import check_selection
from combiners.selection.space import Committee
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.labels import Label
from treesearch.metrics.metric import Metric, MetricLike, optional_metric
from treesearch.metrics.metric import metric as as_metric

_SUPPLIED = ("profile", "y", "rule", "sample_weight", "groups", "threshold")
"""The arguments of `select` that a plan gives itself, so that ``selection`` may not."""
SELECTION_OPTIONS = [name for name in inspect.signature(select).parameters if name not in _SUPPLIED]
_TUNING_FOLDS = 5


def rules_in(strategy: object) -> list[Rule]:
    """Return the rules that a strategy installs: itself, or any among the stages of a chain."""
    if isinstance(strategy, Rule):
        return [strategy]
    stages = getattr(strategy, "stages", ())
    return [rule for stage in stages for rule in rules_in(stage)]


@frozen
class Plan:
    """A rule, the options of `select` if members are to be chosen, and what sets the labels."""

    rule: Rule
    selection: Mapping[str, object] | None
    metric: Metric | None
    threshold: float | str | None
    seed: int = 0
    positive: Label | None = None

    @classmethod
    def of(
        cls,
        rule: Rule | str,
        selection: Mapping[str, object] | None,
        metric: MetricLike | None,
        threshold: float | str | None,
        seed: int = 0,
        positive: Label | None = None,
    ) -> Self:
        """Check a user's settings, and make the plan."""
        check_selection(selection, SELECTION_OPTIONS)
        check_threshold(threshold)
        return cls(as_rule(rule), selection, optional_metric(metric), threshold, seed, positive)

    @property
    def needs_truth(self) -> bool:
        """Whether fitting needs y."""
        # Balanced error reads how common the classes are, and F1 which is the rarer.
        counts_classes = self.metric is not None and self.metric.costs is None
        selects_by_truth = self.selection is not None and self.diversity not in WITHOUT_TRUTH
        tunes = self.threshold == "tuned"
        return selects_by_truth or tunes or counts_classes or any(map(needs_truth, self._rules))

    @property
    def diversity(self) -> str | None:
        """The name of the diversity that members are selected by, if they are."""
        evaluation = self.selection.get("evaluation") if self.selection else None
        return evaluation if isinstance(evaluation, str) and evaluation in DIVERSITIES else None

    @property
    def _rules(self) -> list[Rule]:
        """The plan's rule, and any that its search installs."""
        strategy = self.selection.get("strategy") if self.selection else None
        return [self.rule, *rules_in(strategy)]

    @property
    def learns(self) -> bool:
        """Whether fitting needs the members' outputs, with y or without."""
        return self.needs_truth or self.selection is not None or needs_rows(self.rule)

    @property
    def level(self) -> Level:
        """What to ask of the members: the richest output that any of the plan's rules consumes."""
        return max(map(level_of, self._rules), key=LEVELS.index)

    def fit_without_truth(self, profile: Profile) -> tuple[FittedRule, SelectionResult | None]:
        """As `fit`, for a plan that needs no y."""
        if self.selection is None:
            result = None
            fitted = self.rule.fit(profile)
        else:
            options: dict[str, Any] = {"seed": self.seed, **self.selection}
            result = select(profile, rule=self.rule, **options)
            fitted = result.fitted
        threshold = self.threshold
        assert not isinstance(threshold, str)  # Tuning needs the truth.
        # Only one of the two can set the labels, and the threshold comes first.
        costs = self.metric.costs if self.metric and threshold is None else None
        return fitted.decide(costs=costs, threshold=threshold, positive=self.positive), result

    def fit(
        self, profile: Profile, y: Array, weights: Floats | None, groups: Ints | None = None
    ) -> tuple[FittedRule, SelectionResult | None]:
        """Return the fitted rule, and the search if there was one. No weight may be 0."""
        metric = as_metric(self.metric or "error", positive=self.positive)
        if self.selection is None:
            result = None
            fitted = self.rule.fit(profile, y, weights)
        else:
            options: dict[str, Any] = {"seed": self.seed, **self.selection}
            selects_by_metric = "evaluation" not in options
            if selects_by_metric:
                options |= {"evaluation": metric, "threshold": self.threshold}
            result = select(
                profile, y, rule=self.rule, sample_weight=weights, groups=groups, **options
            )
            fitted = result.fitted
            if selects_by_metric:  # Then `select` has set the decision too.
                return fitted, result

        if self.metric is None and self.threshold is None:
            return fitted, result
        if result is not None:
            profile = profile.take(members=result.members)
        pool = MemberPool(*with_truth(profile, y, weights, self.rule))
        return self._with_decision(fitted, pool, metric, groups), result

    def _with_decision(
        self, fitted: FittedRule, pool: MemberPool, metric: Metric, groups: Ints | None
    ) -> FittedRule:
        """Give a rule the plan's threshold or costs. The pool holds just the rule's members."""
        judge = BoundMetric.of(metric, self.threshold, fitted.classes, pool.truth, pool.weights)
        if not judge.tunes and judge.given is None:
            return fitted
        everyone = Committee(tuple(range(len(fitted.members))), fitted.rule, fitted.members)
        splits_for = partial(pool.splits, folds=_TUNING_FOLDS, seed=self.seed, groups=groups)
        return with_decision(fitted, pool, everyone, judge, splits_for)
