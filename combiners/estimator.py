"""An ensemble as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from combiners.ensemble import (
    Ensemble,
    NamedMembers,
    Seed,
    Training,
    checked_features,
    fitted_members,
    is_dropped,
    keep_members,
    training_of,
)
from combiners.members import Models, classes_of, out_of_fold, profile_of
from combiners.plan import Plan
from combiners.profiles.profile import Profile, take_rows
from combiners.rules.base import Rule
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.encoding import exact_labels
from treesearch.data.frames import TableLike
from treesearch.data.sampling import CrossValidation
from treesearch.metrics.metric import MetricLike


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
        estimators: NamedMembers,
        rule: Rule | str = "plurality",
        *,
        prefit: bool = False,
        selection: Mapping[str, object] | None = None,
        metric: MetricLike | None = None,
        threshold: float | str | None = None,
        cv: CrossValidation = 5,
        n_jobs: int | None = None,
        random_state: Seed = 0,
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

    def __setstate__(self, state: dict[str, object]) -> None:
        # Release 0.1 had neither setting.
        super().__setstate__({"metric": None, "threshold": None} | state)

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the members unless they are fitted, then select among them and fit the rule.

        Args:
            X: The features.
            y: The labels.
            sample_weight: The rows' weights, for the members and the rule.
            groups: Each row's group, which every fold keeps together.
        """
        plan = Plan.of(self.rule, self.selection, self.metric, self.threshold)
        labels = validate_data(self, y=exact_labels(y))
        check_classification_targets(labels)
        rule, unused = _without_idle_members(plan.rule, self.estimators)
        plan = evolve(plan, rule=rule)
        training = training_of(self, X, labels, sample_weight, groups, plan.learns, unused)
        self.classes_ = classes_of(training.ready, training.y)
        self._level = plan.level

        fitted = fitted_members(self, training)
        profile, rows = self._outputs_to_learn_from(training, fitted, plan)
        self.rule_, self.selection_ = plan.fit(
            profile, training.y[rows], training.weights[rows], take_rows(training.groups, rows)
        )
        keep_members(self, fitted)
        return self

    def _outputs_to_learn_from(
        self, training: Training, fitted: Models, plan: Plan
    ) -> tuple[Profile, Ints]:
        """Return the members' outputs, out of fold if there are folds, and the rows they are of."""
        X = training.X
        if training.splits:
            return out_of_fold(
                training.members,
                X,
                training.y,
                training.splits,
                self.classes_,
                plan.level,
                training.weights,
                self.n_jobs,
            )
        # If nothing is learned, one row is enough to show the rule its members and classes.
        rows = np.arange(len(training.y) if plan.learns else 1)
        return profile_of(fitted, take_rows(X, rows), self.classes_, plan.level), rows

    def profile(self, X: TableLike) -> Profile:
        """What the members that were kept say about X."""
        X = checked_features(self, X)
        return profile_of(self.named_estimators_, X, self.classes_, self._level)

    def predict(self, X: TableLike) -> Array:
        """Each row's class. A rejected row goes to the fallback, gets the label, or raises."""
        profile = self.profile(X)
        return self.rule_.predict(profile)

    def predict_proba(self, X: TableLike) -> Floats:
        """Rows × ``classes_`` probabilities, which no threshold or costs change."""
        profile = self.profile(X)
        return self.rule_.predict_proba(profile)


def _without_idle_members(rule: Rule, estimators: object) -> tuple[Rule, set[str]]:
    """Take out of a rule's given weights the members that are "drop" or have the weight 0.

    Returns the rule for the rest, and the names of those taken out.
    """
    weights = getattr(rule, "weights", None)  # A user's rule may have them too.
    # Malformed members are left for `training_of` to refuse.
    if not isinstance(weights, tuple) or not isinstance(estimators, list | tuple):
        return rule, set()
    are_pairs = all(isinstance(pair, list | tuple) for pair in estimators)
    if len(weights) != len(estimators) or not are_pairs:
        return rule, set()

    kept_weights = []
    unused = set()
    for pair, weight in zip(estimators, weights, strict=True):
        # A fallback may need the members that the rule itself gives no weight.
        is_needed = rule.fallback is not None or np.any(weight)
        if is_needed and not is_dropped(pair[-1]):
            kept_weights.append(weight)
        else:
            unused.add(pair[0])
    if unused:
        rule = evolve(rule, weights=tuple(kept_weights))  # type: ignore[call-arg]
    return rule, unused
