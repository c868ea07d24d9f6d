"""From scikit-learn members to profiles: fitting them, and asking them in and out of fold."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from combiners.profiles.profile import Level, Profile, concatenate_profiles, take_rows
from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data import labels
from treesearch.data.frames import TableLike
from treesearch.data.sampling import Split
from treesearch.interop.fitting import fitted_copy
from treesearch.interop.protocols import Predictor

T = TypeVar("T")
Models: TypeAlias = Mapping[str, Predictor]
"""The members' models, by name."""


class FoldOutputs(NamedTuple, Generic[T]):
    """What the members said about the test rows of each fold.

    Attributes:
        parts: One for each fold.
        order: The indices that put the joined parts' rows in the order of the data.
        rows: The rows' positions in the data, in that order.
    """

    parts: list[T]
    order: Ints
    rows: Ints


def fit_members(
    members: Models,
    X: TableLike,
    y: Array,
    weights: Floats | None = None,
    n_jobs: int | None = None,
) -> dict[str, Predictor]:
    """Return fitted clones of the members. Frozen ones stay as they are."""
    jobs = (delayed(_fit)(name, model, X, y, weights) for name, model in members.items())
    return dict(zip(members, Parallel(n_jobs)(jobs), strict=True))


def _fit(name: str, model: Predictor, X: TableLike, y: Array, weights: Floats | None) -> Predictor:
    is_frozen = isinstance(model, FrozenEstimator)
    fitted: Predictor = (
        model if is_frozen else fitted_copy(model, X, y, weights, f"member {name!r}")
    )
    return fitted


def _classes_known_to(model: Predictor) -> Array | None:
    """Return a fitted classifier's labels, or None if it does not give them."""
    classes = getattr(model, "classes_", None)
    return None if classes is None else np.asarray(classes)


def check_fitted(members: Models) -> None:
    """Refuse a member that scikit-learn can tell is not fitted."""
    for name, model in members.items():
        follows_sklearn = hasattr(model, "__sklearn_tags__")
        if not follows_sklearn or _classes_known_to(model) is not None:
            continue
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise DataError(f"member {name!r} is not fitted; fit it, or use prefit=False") from None


def classes_of(members: Models, y: Array) -> Array:
    """Return the labels in y and those that members, already fitted, can predict."""
    labels_by_source = {"y": labels.factorized(y, "y")[1]}
    for name, model in members.items():
        classes = _classes_known_to(model)
        if classes is not None:
            labels_by_source[f"member {name!r}"] = classes.tolist()
    return labels.union(list(labels_by_source.values()), list(labels_by_source))


def profile_of(members: Models, X: TableLike, classes: Array, level: Level) -> Profile:
    """Return what fitted members say about X, over ``classes``, with X attached.

    For labels each is asked to ``predict``, and otherwise for ``predict_proba``. For ranks, a
    member that lacks ``predict_proba`` ranks its label first, and the other classes tie.
    """
    if level == "labels":
        votes = {name: model.predict(X) for name, model in members.items()}
        return Profile.from_labels(votes, classes, X=X)
    supports = {}
    member_classes = {}
    for name, model in members.items():
        # Not a Protocol: a Pipeline's class has the method, even if its last step lacks it.
        if hasattr(model, "predict_proba"):
            supports[name] = model.predict_proba(X)
            known = _classes_known_to(model)
            member_classes[name] = classes if known is None else known
        elif level == "ranks":
            alone = profile_of({name: model}, X, classes, "labels")
            one_hot = alone.outputs("labels")[:, 0]
            supports[name] = np.where(alone.present(), one_hot, np.nan)
        else:
            raise MethodError(
                f"member {name!r} has no predict_proba, but the rule needs it; wrap the member in "
                "CalibratedClassifierCV, or use a rule on labels such as 'plurality'"
            )
    return Profile.from_supports(supports, classes, member_classes=member_classes, X=X)


def out_of_fold(
    members: Models,
    X: TableLike,
    y: Array,
    splits: Sequence[Split],
    classes: Array,
    level: Level,
    weights: Floats | None = None,
    n_jobs: int | None = None,
) -> tuple[Profile, Ints]:
    """Return what the members say about rows that they were not fitted to, and those rows.

    The rows are in rising order, and each appears once for every split that tests it.
    """
    ask = partial(profile_of, classes=classes, level=level)
    outputs = across_folds(members, X, y, splits, ask, weights, n_jobs)
    profile = concatenate_profiles(outputs.parts, outputs.order, take_rows(X, outputs.rows))
    return profile, outputs.rows


def across_folds(
    members: Models,
    X: TableLike,
    y: Array,
    splits: Sequence[Split],
    ask: Callable[[Models, TableLike], T],
    weights: Floats | None,
    n_jobs: int | None,
) -> FoldOutputs[T]:
    """Fit the members on each fold's training rows, and ``ask`` them about its test rows."""
    jobs = (delayed(_one_fold)(members, X, y, split, ask, weights) for split in splits)
    parts = Parallel(n_jobs)(jobs)
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    return FoldOutputs(parts, order, rows[order])


def _one_fold(
    members: Models,
    X: TableLike,
    y: Array,
    split: Split,
    ask: Callable[[Models, TableLike], T],
    weights: Floats | None,
) -> T:
    train, test = split
    train_weights = take_rows(weights, train)
    fitted = fit_members(members, take_rows(X, train), y[train], train_weights, n_jobs=1)
    return ask(fitted, take_rows(X, test))
