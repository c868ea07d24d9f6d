"""An ensemble as a scikit-learn classifier."""

import copy
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from combiners.members import check_fitted, classes_of, fit_members, out_of_fold, profile_of
from combiners.profiles.profile import Profile, take_rows
from combiners.rules.base import Rule
from combiners.settings import Plan, named_members
from treesearch.core.errors import DataError, check_choice
from treesearch.core.values import Array, Bools, Floats
from treesearch.data.encoding import checked_weights
from treesearch.data.labels import factorized
from treesearch.data.sampling import Split, splits_of


class EnsembleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifiers combined by a rule.

    When it fits the members itself, a rule that learns and the selection see only out-of-fold
    predictions. Prefit and frozen members are never refitted, so give them rows that they were
    not trained on.

    Args:
        estimators: (name, classifier) pairs. X reaches them as it is.
        rule: A rule or its name.
        prefit: Whether the members are fitted already. They stay so through ``clone``.
        selection: Keyword arguments for `select`, to keep only some members; ``{}`` for its
            defaults.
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
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.prefit = prefit
        self.selection = selection
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the members unless they are fitted, then select among them and fit the rule."""
        members, plan = (
            named_members(self.estimators, self.get_params(False)),
            Plan.of(self.rule, self.selection),
        )
        check_choice("prefit", self.prefit, (False, True))
        y = validate_data(self, y=y)
        check_classification_targets(y)
        X, y = indexable(validate_data(self, X, skip_check_array=True), y)
        weights = checked_weights(sample_weight, len(y))
        ready = {n: m for n, m in members.items() if self.prefit or isinstance(m, FrozenEstimator)}
        check_fitted(ready)
        crossed = plan.learns and len(ready) < len(members)
        splits = self._splits(X, y, weights > 0) if crossed else []
        if not (kept := weights > 0).all():
            X, y, weights = take_rows(X, kept), y[kept], weights[kept]
        self.classes_ = classes_of(ready, y)
        self._level = plan.level
        fitted = members if self.prefit else fit_members(members, X, y, weights, self.n_jobs)
        if crossed:
            profile, rows = out_of_fold(
                members, X, y, splits, self.classes_, plan.level, weights, self.n_jobs
            )
        else:
            # A rule that learns nothing needs only to meet the members.
            rows = np.arange(len(y) if plan.learns else 1)
            profile = profile_of(fitted, take_rows(X, rows), self.classes_, plan.level)
        self.rule_, self.selection_ = plan.fit(profile, y[rows], weights[rows])
        self.named_estimators_ = {str(name): fitted[str(name)] for name in self.rule_.members}
        self.estimators_ = list(self.named_estimators_.values())
        return self

    def _splits(self, X: Any, y: Array, kept: Bools) -> list[Split]:
        if kept.sum() < 2:
            raise DataError("one sample gives no out-of-fold predictions; give at least 2 rows")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        codes = np.zeros(len(y), dtype=np.int64)
        codes[kept] = factorized(y[kept], "y")[0]
        return splits_of(self.cv, X, codes if isinstance(self.cv, Integral) else y, seed, kept=kept)

    def profile(self, X: Any) -> Profile:
        """What the members that were kept say about X."""
        check_is_fitted(self, "rule_")
        (X,) = indexable(X)
        # Members explain a flat X better than a count of its features can.
        if getattr(X, "ndim", 2) > 1:
            validate_data(self, X, skip_check_array=True, reset=False)
        return profile_of(self.named_estimators_, X, self.classes_, self._level)

    def predict(self, X: Any) -> Array:
        """Each row's class. A rejected row goes to the fallback, gets the label, or raises."""
        profile = self.profile(X)
        return self.rule_.predict(profile)

    def predict_proba(self, X: Any) -> Floats:
        """Rows × ``classes_`` shares whose argmax is the prediction."""
        profile = self.profile(X)
        return self.rule_.predict_proba(profile)

    def _pairs(self) -> dict[str, Any]:
        """The members by name, or none if they are malformed, which only `fit` may refuse."""
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if ``deep``, also each member as ``name`` and ``name__parameter``."""
        params: dict[str, Any] = super().get_params(deep)
        for name, model in self._pairs().items() if deep else ():
            params.setdefault(name, model)
            if hasattr(model, "get_params") and not isinstance(model, type):
                params |= {f"{name}__{key}": value for key, value in model.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, members by their names, or members' own as ``name__parameter``."""
        self.estimators = params.pop("estimators", self.estimators)
        pairs = self._pairs()
        if replaced := [name for name in pairs if name in params.keys() - self.get_params(False)]:
            self.estimators = list((pairs | {name: params.pop(name) for name in replaced}).items())
        super().set_params(**params)
        return self

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()  # type: ignore[no-any-return]
        params = self.get_params(deep=False)
        members = copy.copy(params.pop("estimators"))
        return type(self)(
            members, **{key: clone(value, safe=False) for key, value in params.items()}
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        models = [model for model in self._pairs().values() if isinstance(model, BaseEstimator)]
        for ability in ("allow_nan", "sparse"):
            able = [getattr(get_tags(model).input_tags, ability) for model in models]
            setattr(tags.input_tags, ability, bool(able) and all(able))
        return tags
