"""What the ensemble estimators share: their members, as parameters and in fitting."""

import copy
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from combiners.members import Models, check_fitted, fit_members
from combiners.profiles.inputs import shape_of
from combiners.profiles.profile import take_rows
from treesearch.core.errors import DataError, MethodError, check_choice
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.encoding import checked_weights
from treesearch.data.extras import group_codes
from treesearch.data.frames import TableLike
from treesearch.data.labels import factorized
from treesearch.data.sampling import CrossValidation, Split, splits_of
from treesearch.interop.protocols import Predictor

NamedMembers: TypeAlias = Sequence[tuple[str, Predictor | str]]
"""(name, model) pairs, as scikit-learn's ensembles take them. A model may be "drop"."""
Seed: TypeAlias = int | np.random.RandomState | None


@frozen(eq=False)
class Training:
    """The members as given, and the rows that have weight.

    Attributes:
        ready: The members that were fitted already.
        splits: The folds for out-of-fold outputs, if those are needed.
    """

    members: Models
    ready: Models
    X: TableLike
    y: Array
    weights: Floats
    groups: Ints | None
    splits: list[Split]


class Ensemble(BaseEstimator):  # type: ignore[misc]
    """Named members. A subclass says how their outputs are combined."""

    estimators: NamedMembers
    prefit: bool
    cv: CrossValidation
    n_jobs: int | None
    random_state: Seed

    def _members_by_name(self) -> dict[str, Predictor | str]:
        """The members by name, or none if they are malformed, which only `fit` may refuse."""
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if ``deep``, also each member as ``name`` and ``name__parameter``."""
        params: dict[str, object] = super().get_params(deep)
        if not deep:
            return params
        for name, model in self._members_by_name().items():
            params.setdefault(name, model)
            if hasattr(model, "get_params") and not isinstance(model, type):
                params |= {f"{name}__{key}": value for key, value in model.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, members by their names, or members' own as ``name__parameter``."""
        self.estimators = params.pop("estimators", self.estimators)
        members = self._members_by_name()
        # If a member has the name of a parameter, the parameter is the one that is set.
        other_keys = params.keys() - self.get_params(deep=False)
        replacements = {name: params.pop(name) for name in members if name in other_keys}
        if replacements:
            self.estimators = list((members | replacements).items())
        super().set_params(**params)
        return self

    def __getstate__(self) -> dict[str, object]:
        """Return the state to pickle, in which fitted members that are not used are "drop"."""
        state = dict(super().__getstate__())
        used = state.get("named_estimators_")
        members = self._members_by_name()
        if used is not None and members.keys() - used.keys():
            state["estimators"] = [
                (name, "drop" if name not in used and self._is_ready(model) else model)
                for name, model in members.items()
            ]
        return state

    def _is_ready(self, member: object) -> bool:
        """Say whether a member is fitted already, and must not be fitted again."""
        return self.prefit or isinstance(member, FrozenEstimator)

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()  # type: ignore[no-any-return]
        params = self.get_params(deep=False)
        members = copy.copy(params.pop("estimators"))  # Cloning them would undo their fitting.
        settings = {name: clone(value, safe=False) for name, value in params.items()}
        return type(self)(members, **settings)

    def __sklearn_tags__(self) -> Tags:
        """The ensemble takes missing values or sparse input if all its members do."""
        tags = super().__sklearn_tags__()
        models = self._members_by_name().values()
        inputs = [
            get_tags(model).input_tags for model in models if isinstance(model, BaseEstimator)
        ]
        tags.input_tags.allow_nan = bool(inputs) and all(member.allow_nan for member in inputs)
        tags.input_tags.sparse = bool(inputs) and all(member.sparse for member in inputs)
        return tags


def is_dropped(member: object) -> bool:
    return isinstance(member, str) and member == "drop"


def _checked_members(ensemble: Ensemble) -> dict[str, Predictor]:
    """Return the members that are not "drop", or raise for a bad name or model."""
    kind = "classifier" if is_classifier(ensemble) else "regressor"
    given = ensemble._members_by_name()
    if not given or len(given) != len(ensemble.estimators):
        raise MethodError(
            f"estimators must be (name, {kind}) pairs with different names; "
            f"got {ensemble.estimators!r}"
        )
    parameters = ensemble.get_params(deep=False)
    members = {}
    for name, model in given.items():
        if not isinstance(name, str) or "__" in name or name in parameters:
            raise MethodError(
                f"member {name!r} needs a name that is text, has no '__' and is no parameter's"
            )
        if is_dropped(model):
            continue
        if isinstance(model, type | str) or not hasattr(model, "predict"):
            raise MethodError(f"member {name!r} must be a {kind} with predict; got {model!r}")
        members[name] = model
    if not members:
        raise MethodError(f'every member is "drop"; keep at least one {kind}')
    return members


def training_of(
    ensemble: Ensemble,
    X: TableLike,
    y: Array,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    learns: bool,
    unused: Collection[str] = (),
) -> Training:
    """Check the members and rows, and return what fitting needs.

    ``learns`` says whether the combination learns from the members' outputs. Members named in
    ``unused`` are left out.
    """
    all_members = _checked_members(ensemble)
    members = {name: model for name, model in all_members.items() if name not in unused}
    check_choice("prefit", ensemble.prefit, (False, True))
    X, y = indexable(validate_data(ensemble, X, skip_check_array=True), y)
    weights = checked_weights(sample_weight, len(y))
    row_groups = group_codes(groups, len(y))
    ready = {name: model for name, model in members.items() if ensemble._is_ready(model)}
    check_fitted(ready)

    has_weight = weights > 0
    needs_folds = learns and len(ready) < len(members)
    splits = _folds(ensemble, X, y, row_groups, has_weight) if needs_folds else []
    if not has_weight.all():
        X = take_rows(X, has_weight)
        y = y[has_weight]
        weights = weights[has_weight]
        row_groups = take_rows(row_groups, has_weight)
    return Training(members, ready, X, y, weights, row_groups, splits)


def _folds(
    ensemble: Ensemble, X: TableLike, y: Array, groups: Ints | None, kept: Bools
) -> list[Split]:
    """Return the folds of the ensemble's ``cv``, as positions among the rows that are kept."""
    if kept.sum() < 2:
        raise DataError("one sample gives no out-of-fold predictions; give at least 2 rows")
    seed = int(check_random_state(ensemble.random_state).randint(2**31 - 1))
    if isinstance(ensemble.cv, Integral) and is_classifier(ensemble):
        # Folds are stratified by class positions, whatever the type of the labels.
        codes = np.zeros(len(y), dtype=np.int64)
        codes[kept] = factorized(y[kept], "y")[0]
        y = codes
    return splits_of(ensemble.cv, X, y, seed, groups, kept)


def fitted_members(ensemble: Ensemble, training: Training) -> Models:
    """Return the members fitted to all the rows, unless they were fitted already."""
    if ensemble.prefit:
        return training.members
    return fit_members(training.members, training.X, training.y, training.weights, ensemble.n_jobs)


def keep_members(ensemble: Ensemble, fitted: Models) -> None:
    """Keep the members that the fitted rule combines."""
    ensemble.named_estimators_ = {name: fitted[name] for name in ensemble.rule_.members}
    ensemble.estimators_ = list(ensemble.named_estimators_.values())


def checked_features(ensemble: Ensemble, X: TableLike) -> TableLike:
    """Return rows to predict, once the ensemble is known to be fitted on such columns."""
    check_is_fitted(ensemble, "rule_")
    (X,) = indexable(X)
    # Members explain a flat X better than a count of its features can.
    if len(shape_of(X)) != 1:
        validate_data(ensemble, X, skip_check_array=True, reset=False)
    return X
