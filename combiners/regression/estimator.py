"""An ensemble as a scikit-learn regressor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils.validation import validate_data

from combiners.ensemble import (
    Ensemble,
    NamedMembers,
    Seed,
    Training,
    checked_features,
    fitted_members,
    keep_members,
    training_of,
)
from combiners.members import Models, across_folds
from combiners.profiles.profile import take_rows
from combiners.regression.rules import AVERAGES
from combiners.regression.selection import OPTIONS, Predictions, select_regressors
from combiners.selection.search import check_selection
from treesearch.core.errors import DataError, MethodError, check_choice
from treesearch.core.values import Floats
from treesearch.data.frames import TableLike
from treesearch.data.sampling import CrossValidation
from treesearch.metrics.metric import MetricLike, bound, metric


class EnsembleRegressor(RegressorMixin, Ensemble):  # type: ignore[misc]
    """Regressors combined by a mean, a median or learned weights.

    When it fits the members itself, the weights and the selection see only out-of-fold
    predictions. Prefit and frozen members are never refitted, so give them rows that they were
    not trained on.

    Args:
        estimators: (name, regressor) pairs. X reaches them as it is.
        rule: "mean", "median", or "weighted-mean" for the weights of least squared error that
            are at least 0 and sum to 1.
        prefit: Whether the members are fitted already. They stay so through ``clone``.
        selection: Options of the search as for `select`, to keep only some members; ``{}`` for
            the defaults. An ``evaluation`` among them is a metric.
        metric: What the selection goes by: "mse", "mae", or a function as for `treesearch.metric`.
        cv: A number of folds, a splitter, or (training rows, test rows) pairs.
        n_jobs: How many members or folds to fit at once.
        random_state: The seed of the folds.

    Attributes:
        named_estimators_: The fitted members that were kept, by name.
        estimators_: The same, as a list.
        rule_: The fitted rule, with its ``members`` and, as ``learned``, any weights.
        selection_: The result of the search, or None.
    """

    def __init__(
        self,
        estimators: NamedMembers,
        rule: str = "mean",
        *,
        prefit: bool = False,
        selection: Mapping[str, object] | None = None,
        metric: MetricLike = "mse",
        cv: CrossValidation = 5,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.prefit = prefit
        self.selection = selection
        self.metric = metric
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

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
            y: The numbers to predict.
            sample_weight: The rows' weights, for the members and the rule.
            groups: Each row's group, which every fold keeps together.
        """
        check_choice("rule", self.rule, AVERAGES)
        check_selection(self.selection, OPTIONS)
        rule = AVERAGES[self.rule]
        evaluation = bound(metric(self.metric), None)
        learns = rule.learns or self.selection is not None
        target = validate_data(self, y=y, y_numeric=True)
        if target.dtype.kind not in "biuf":
            raise DataError("y must hold numbers; for labels use EnsembleClassifier")
        training = training_of(self, X, target.astype(np.float64), sample_weight, groups, learns)
        _refuse_classifiers(training.members)

        fitted = fitted_members(self, training)
        pool = self._outputs_to_learn_from(training, fitted, learns)
        if self.selection is None:
            self.selection_ = None
            self.rule_: Any = pool.fit(rule, tuple(range(len(fitted))))
        else:
            options: dict[str, Any] = {"evaluation": evaluation, **self.selection}
            self.selection_ = select_regressors(pool, rule, **options)
            self.rule_ = self.selection_.fitted
        keep_members(self, fitted)
        return self

    def _outputs_to_learn_from(
        self, training: Training, fitted: Models, learns: bool
    ) -> Predictions:
        """Return the members' predictions, out of fold if there are folds."""
        X, y, weights = training.X, training.y, training.weights
        if training.splits:
            folds = across_folds(
                training.members, X, y, training.splits, _outputs_of, weights, self.n_jobs
            )
            rows = folds.rows
            outputs = np.concatenate(folds.parts)[folds.order]
        else:
            # If nothing is learned, one row is enough to check the members' predictions.
            rows = np.arange(len(y) if learns else 1)
            outputs = _outputs_of(fitted, take_rows(X, rows))
        groups = take_rows(training.groups, rows)
        return Predictions(tuple(fitted), outputs, y[rows], weights[rows], groups)

    def predict(self, X: TableLike) -> Floats:
        """Each row's number."""
        X = checked_features(self, X)
        # A member that was added twice is asked once, and counts twice.
        outputs = _outputs_of(self.named_estimators_, X)
        names = list(self.named_estimators_)
        columns = [names.index(name) for name in self.rule_.members]
        return np.asarray(self.rule_.predict(outputs[:, columns]))


def _refuse_classifiers(members: Models) -> None:
    for name, model in members.items():
        if isinstance(model, BaseEstimator) and is_classifier(model):
            raise MethodError(f"member {name!r} is a classifier; use EnsembleClassifier")


def _outputs_of(members: Models, X: TableLike) -> Floats:
    """Return rows × members predictions."""
    columns = []
    for name, model in members.items():
        column = np.asarray(model.predict(X), dtype=np.float64)
        if column.shape[1:] not in ((), (1,)) or not np.isfinite(column).all():
            raise DataError(
                f"member {name!r} must predict one finite number for each row; mend or remove it"
            )
        columns.append(column)
    return np.column_stack(columns)
