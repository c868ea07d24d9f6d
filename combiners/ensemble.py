"""What the ensemble estimators share: their members, as parameters and in fitting."""

import copy
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from attrs import frozen
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from combiners.members import check_fitted, fit_members
from combiners.profiles.profile import take_rows
from combiners.settings import named_members
from treesearch.core.errors import DataError, check_choice
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.encoding import checked_weights
from treesearch.data.extras import group_codes
from treesearch.data.labels import factorized
from treesearch.data.sampling import Split, splits_of


@frozen(eq=False)
class Training:
    """The members as given, and the rows that have weight.

    Attributes:
        ready: The members that were fitted already.
        splits: The folds for out-of-fold outputs, if those are needed.
    """

    members: dict[str, Any]
    ready: dict[str, Any]
    X: Any
    y: Array
    weights: Floats
    groups: Ints | None
    splits: list[Split]


class Ensemble(BaseEstimator):  # type: ignore[misc]
    """Named members. A subclass says how their outputs are combined."""

    estimators: Any
    prefit: bool
    cv: Any
    n_jobs: int | None
    random_state: Any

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

    def __getstate__(self) -> dict[str, Any]:
        """Fitted members that the ensemble does not use are pickled as "drop"."""
        state = dict(super().__getstate__())
        kept, pairs = state.get("named_estimators_"), self._pairs()
        if kept is not None and pairs.keys() - kept.keys():
            state["estimators"] = [
                (name, "drop" if name not in kept and self._is_ready(model) else model)
                for name, model in pairs.items()
            ]
        return state

    def _is_ready(self, member: Any) -> bool:
        return self.prefit or isinstance(member, FrozenEstimator)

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


def training_of(
    ensemble: Ensemble,
    X: Any,
    y: Array,
    sample_weight: Any,
    groups: Any,
    learns: bool,
    unused: Collection[str] = (),
) -> Training:
    """Check the members and rows. ``learns`` says whether the combination reads outputs."""
    kind = "classifier" if is_classifier(ensemble) else "regressor"
    members = named_members(ensemble.estimators, ensemble.get_params(False), kind)
    members = {name: model for name, model in members.items() if name not in unused}
    check_choice("prefit", ensemble.prefit, (False, True))
    X, y = indexable(validate_data(ensemble, X, skip_check_array=True), y)
    weights = checked_weights(sample_weight, len(y))
    codes = group_codes(groups, len(y))
    ready = {n: m for n, m in members.items() if ensemble._is_ready(m)}
    check_fitted(ready)
    kept = weights > 0
    splits = _splits(ensemble, X, y, codes, kept) if learns and len(ready) < len(members) else []
    if not kept.all():
        X, y, weights, codes = (take_rows(part, kept) for part in (X, y, weights, codes))
    return Training(members, ready, X, y, weights, codes, splits)


def _splits(ensemble: Ensemble, X: Any, y: Array, groups: Ints | None, kept: Bools) -> list[Split]:
    if kept.sum() < 2:
        raise DataError("one sample gives no out-of-fold predictions; give at least 2 rows")
    seed = int(check_random_state(ensemble.random_state).randint(2**31 - 1))
    if isinstance(ensemble.cv, Integral) and is_classifier(ensemble):
        codes = np.zeros(len(y), dtype=np.int64)
        codes[kept] = factorized(y[kept], "y")[0]
        y = codes
    return splits_of(ensemble.cv, X, y, seed, groups, kept)


def fitted_members(ensemble: Ensemble, given: Training) -> Mapping[str, Any]:
    if ensemble.prefit:
        return given.members
    return fit_members(given.members, given.X, given.y, given.weights, ensemble.n_jobs)


def keep_members(ensemble: Ensemble, fitted: Mapping[str, Any]) -> None:
    """Keep the members that the fitted rule combines."""
    ensemble.named_estimators_ = {name: fitted[name] for name in ensemble.rule_.members}
    ensemble.estimators_ = list(ensemble.named_estimators_.values())


def checked_features(ensemble: Ensemble, X: Any) -> Any:
    check_is_fitted(ensemble, "rule_")
    (X,) = indexable(X)
    # Members explain a flat X better than a count of its features can.
    if getattr(X, "ndim", 2) > 1:
        validate_data(ensemble, X, skip_check_array=True, reset=False)
    return X
