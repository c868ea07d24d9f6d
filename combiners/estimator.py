"""An ensemble as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from attrs import evolve
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from combiners.ensemble import Ensemble, checked_features, fitted_members, keep_members, training_of
from combiners.members import classes_of, out_of_fold, profile_of
from combiners.plan import Plan
from combiners.profiles.profile import Profile, take_rows
from combiners.rules.base import Rule
from combiners.settings import without_idle_members
from treesearch.core.values import Array, Floats
from treesearch.data.encoding import exact_labels


class EnsembleClassifier(ClassifierMixin, Ensemble):  # type: ignore[misc]
    """Classifiers combined by a rule.

    When it fits the members itself, a rule that learns and the selection see only out-of-fold
    predictions. Prefit and frozen members are never refitted, so give them rows that they were
    not trained on.

    Args:
        estimators: (name, classifier) pairs. X reaches them as it is. A classifier that is "drop",
            or whose weight in the rule is 0, is left out.
        rule: A rule or its name.
        prefit: Whether the members are fitted already. They stay so through ``clone``.
        selection: Keyword arguments for `select`, to keep only some members; ``{}`` for its
            defaults.
        metric: What the selection goes by, unless it names an evaluation, and what a threshold is
            tuned for. A cost matrix or balanced error also sets the labels.
        threshold: Of two classes, the probability from which the positive one is predicted, or
            "tuned" for the best on out-of-fold outputs. That class is the metric's, else the last.
        cv: A number of stratified folds, a splitter, or (training rows, test rows) pairs.
        n_jobs: How many members or folds to fit at once.
        random_state: The seed of the folds.

    Attributes:
        classes_: The labels in y and any others that fitted members know, sorted.
        named_estimators_: The fitted members that were kept, by name.
        estimators_: The same, as a list.
        rule_: The fitted rule.
        selection_: The result of `select`, or None.
    """

    def __init__(
        self,
        estimators: Any,
        rule: Rule | str = "plurality",
        *,
        prefit: bool = False,
        selection: Mapping[str, Any] | None = None,
        metric: Any = None,
        threshold: float | str | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.prefit = prefit
        self.selection = selection
        self.metric = metric
        self.threshold = threshold
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"metric": None, "threshold": None} | state)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members unless they are fitted, then select among them and fit the rule.

        Args:
            X: The features.
            y: The labels.
            sample_weight: The rows' weights, for the members and the rule.
            groups: Each row's group, which every fold keeps together.
        """
        plan = Plan.of(self.rule, self.selection, self.metric, self.threshold)
        y = validate_data(self, y=exact_labels(y))
        check_classification_targets(y)
        rule, unused = without_idle_members(plan.rule, self.estimators)
        plan = evolve(plan, rule=rule)
        given = training_of(self, X, y, sample_weight, groups, plan.learns, unused)
        X, y, weights = given.X, given.y, given.weights
        self.classes_ = classes_of(given.ready, y)
        self._level = plan.level
        fitted = fitted_members(self, given)
        if given.splits:
            profile, rows = out_of_fold(
                given.members, X, y, given.splits, self.classes_, plan.level, weights, self.n_jobs
            )
        else:
            # A rule that learns nothing needs only to meet the members.
            rows = np.arange(len(y) if plan.learns else 1)
            profile = profile_of(fitted, take_rows(X, rows), self.classes_, plan.level)
        self.rule_, self.selection_ = plan.fit(
            profile, y[rows], weights[rows], take_rows(given.groups, rows)
        )
        keep_members(self, fitted)
        return self

    def profile(self, X: Any) -> Profile:
        """What the members that were kept say about X."""
        X = checked_features(self, X)
        return profile_of(self.named_estimators_, X, self.classes_, self._level)

    def predict(self, X: Any) -> Array:
        """Each row's class. A rejected row goes to the fallback, gets the label, or raises."""
        profile = self.profile(X)
        return self.rule_.predict(profile)

    def predict_proba(self, X: Any) -> Floats:
        """Rows × ``classes_`` shares, which no threshold or costs change."""
        profile = self.profile(X)
        return self.rule_.predict_proba(profile)
