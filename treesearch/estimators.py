"""scikit-learn estimators that grow a tree and prune it."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from treesearch.constraints.protocol import Constraint
from treesearch.core.driver import Watch
from treesearch.core.errors import DataError, DataWarning, check_number, check_whole, name_of
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.columns import column_of
from treesearch.data.dataset import Dataset
from treesearch.data.encoding import checked_weights, exact_labels, target_name
from treesearch.data.extras import group_codes
from treesearch.data.frames import Frame, TableLike, as_matrix, check_sparse, is_frame
from treesearch.data.labels import unmasked
from treesearch.data.sampling import CrossValidation, Split, splits_of
from treesearch.fitting.curve import Curve
from treesearch.fitting.goal import Goal
from treesearch.growing.choice import named_grower
from treesearch.metrics.decisions import ClassWeight
from treesearch.metrics.metric import MetricLike
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.from_data import grow_and_prune, shrunk_within
from treesearch.pruning.goals import AUTO, auto_is_distil
from treesearch.pruning.method import Method
from treesearch.pruning.sparse_input import (
    best_sparse_columns,
    may_drop_columns,
    n_dense_columns,
    on_all_columns,
    on_sparse_columns,
    with_own_names,
)
from treesearch.tree.narrowing import is_sparse
from treesearch.tree.prediction import encoded, outputs_for
from treesearch.tree.tree import Grower, Tree, impurity_falls


def checked_target(estimator: BaseEstimator, y: ArrayLike | None) -> Array:
    """The target, as scikit-learn expects an estimator of this kind to check it."""
    if y is None:
        name = type(estimator).__name__
        raise DataError(f"{name} requires y to be passed, but the target y is None")
    y = column_or_1d(exact_labels(y), warn=True)
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if is_classifier(estimator):
        check_classification_targets(y)
    return np.asarray(y)


class _PrunedTree(BaseEstimator):  # type: ignore[misc]
    tree_: Tree
    curve_: Curve[Tree] | None
    method: str | Method
    grower: str | Grower
    criterion: str | None
    min_leaf: float
    max_depth: int | None
    holdout: float
    cv: CrossValidation | None
    random_state: int | np.random.RandomState | None
    shrink: float
    n_jobs: int | None

    def __setstate__(self, state: dict[str, object]) -> None:
        """A setting that is newer than the pickle takes its default."""
        super().__setstate__(state)
        for name, setting in inspect.signature(type(self)).parameters.items():
            if setting.default is not setting.empty and name not in dir(self):
                setattr(self, name, setting.default)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _table(self, X: Any, *, reset: bool) -> Any:
        """The table, once checked. With ``reset``, as in fitting, its columns are recorded."""
        if not is_frame(X):
            is_list_of_rows = isinstance(X, list | tuple) and np.ndim(X[:1]) == 2
            if is_list_of_rows:
                X = as_matrix(X)
            check_sparse(X)
            if np.ma.isMaskedArray(X):
                X = unmasked(X)
            checks = {"dtype": None, "ensure_all_finite": "allow-nan"}
            return validate_data(self, X, reset=reset, accept_sparse="csc", **checks)
        # Later frames are matched to the tree by name, so their columns may come in any order.
        return validate_data(self, X, skip_check_array=True) if reset else X

    def _grower(self, seed: int) -> Grower:
        if callable(self.grower):
            return self.grower
        return named_grower(self.grower, self.criterion, self.min_leaf, self.max_depth, seed)

    def _warn_of_growing_settings(self) -> None:
        """Warn of a setting that will not do what its user must have meant."""
        usual = _with_defaults(self)
        for name, value in (("criterion", self.criterion), ("min_leaf", self.min_leaf)):
            if callable(self.grower) and value != usual.get_params()[name]:
                warnings.warn(
                    f"{name}={value!r} is only for a grower that is given by name; set it in "
                    f"{name_of(self.grower)} instead",
                    DataWarning,
                    stacklevel=4,
                )
        if isinstance(self.min_leaf, float) and 0 < self.min_leaf < 1:
            warnings.warn(
                f"min_leaf={self.min_leaf:g} is a weight, not a share of the rows; for a share, "
                f"give constraints=[LeafSize(share={self.min_leaf:g})]",
                DataWarning,
                stacklevel=4,
            )

    def _splits(
        self, X: TableLike, y: Array, weights: ArrayLike | None, groups: ArrayLike | None
    ) -> int | list[Split] | None:
        """``cv``, with explicit splits renumbered for the rows that have weight."""
        if self.cv is None:
            return None
        if isinstance(self.cv, Integral):
            check_whole("cv", self.cv, 2)
            return self.cv  # type: ignore[return-value]
        kept = checked_weights(weights, len(y)) > 0
        return splits_of(self.cv, X, y, 0, group_codes(groups, len(y)), kept)

    def _sparse_columns(
        self, X: TableLike, y: Array, weights: ArrayLike | None, goal: Goal
    ) -> Ints | None:
        """The columns of a large sparse table to make dense, or None for all."""
        if not is_sparse(X) or X.shape[0] != len(y) or X.shape[1] <= n_dense_columns(len(y)):
            return None
        is_auto = isinstance(self.method, str) and self.method == AUTO
        if is_auto and not auto_is_distil(goal, "regrowing" if regrows_by_default(self) else None):
            return None  # Only a method with a teacher drops columns.
        method = as_method("distil" if is_auto else self.method)
        if not may_drop_columns(method, goal, self._grower(0)):
            return None
        row_weights = checked_weights(weights, len(y))
        return best_sparse_columns(X, y, row_weights, is_regression=not is_classifier(self))

    def _fit(
        self, data: Dataset, goal: Goal, cv: int | list[Split] | None, columns: Ints | None
    ) -> Self:
        check_number("holdout", self.holdout, 0, 1, strict=True)
        check_number("shrink", self.shrink, 0)
        self._warn_of_growing_settings()
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        if columns is not None:
            data = with_own_names(data, columns, self.n_features_in_)
        _, result = grow_and_prune(
            data,
            self.method,
            goal,
            self._grower(int(seed)),
            Watch(),
            regrow=regrows_by_default(self),
            share=self.holdout,
            seed=int(seed),
            cv=cv,
            n_jobs=self.n_jobs,
        )
        self.tree_ = shrunk_within(result.tree, self.shrink, self.method, goal, data)
        self.curve_ = result.curve
        self.agreement_ = result.agreement
        if columns is not None:
            self.tree_, self.curve_ = on_all_columns(
                self.tree_, self.curve_, columns, self.n_features_in_
            )
        return self

    def apply(self, X: TableLike) -> Ints:
        """The id of each row's leaf in ``tree_``."""
        check_is_fitted(self)
        return self.tree_.apply(self._table(X, reset=False))

    def explain(self, row: object) -> str:
        """Why one row gets its prediction. See `Tree.explain`."""
        check_is_fitted(self)
        return self.tree_.explain(row)

    def _outputs(self, X: TableLike) -> Array:
        check_is_fitted(self)
        return outputs_for(*encoded(self.tree_, self._table(X, reset=False)))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity over the pruned tree's splits."""
        check_is_fitted(self)
        totals = impurity_falls(self.tree_)
        return totals / (totals.sum() or 1.0)


class TreeClassifier(ClassifierMixin, _PrunedTree):  # type: ignore[misc]
    """Grows a classification tree and prunes it. It takes strings, categories and missing values.

    Args:
        method: A method's name, or a `Method`. "auto" is "ebp" unless one of the next five settings
            is given. Then it is `methods.distil` or, with a grower of your choice,
            `methods.for_metric`.
        metric: What to choose the tree by, and to set its labels for. See `metric`.
        costs: ``costs[true][given]``, in the order of ``classes_``.
        class_weight: A weight for each class by its label, or "balanced". Like costs, it sets the
            labels, and leaves counts and probabilities true.
        max_leaves: The most leaves.
        constraints: What the tree must keep to, such as `Monotone` and `LeafSize`.
        shrink: The strength with which probabilities are drawn towards those of their ancestors,
            so that none is 0 or 1. 10 suits most tables.
        grower: "c45", "cart", "binary", or a grower such as ``Cart(max_features="sqrt")``, which
            then stands in for the next two settings.
        criterion: The grower's split criterion, or None for its default.
        min_leaf: The least weight (C4.5) or rows (CART) in a branch. Under `distil`, it holds
            for every leaf.
        max_depth: The most tests on a path. A grower's own limit binds only the tree that it
            grows, which `distil` may deepen.
        holdout: The share of rows set aside, if the method needs a holdout.
        cv: For methods that cross-validate: a number of folds, a splitter, or explicit splits.
            A method that needs a holdout takes the first explicit split.
        random_state: The seed of the holdout, the folds and CART.
        n_jobs: How many threads to use, or -1 for all cores. The tree is the same.

    Attributes:
        tree_: The pruned `Tree`.
        curve_: The `Curve` of size against score, if the method chose among trees.
        agreement_: How often the tree agrees with a teacher that you gave.

    >>> X, y = [[x] for x in range(40)], [int(x > 33) for x in range(40)]
    >>> TreeClassifier(metric="auc", max_leaves=2).fit(X, y).predict([[3], [38]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        method: str | Method = AUTO,
        *,
        metric: MetricLike | None = None,
        costs: ArrayLike | None = None,
        class_weight: ClassWeight | None = None,
        max_leaves: int | None = None,
        constraints: Sequence[Constraint] | None = None,
        shrink: float = 0.0,
        grower: str | Grower = "c45",
        criterion: str | None = None,
        min_leaf: float = 2,
        max_depth: int | None = None,
        holdout: float = 0.3,
        cv: CrossValidation | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.metric = metric
        self.costs = costs
        self.class_weight = class_weight
        self.max_leaves = max_leaves
        self.constraints = constraints
        self.shrink = shrink
        self.grower = grower
        self.criterion = criterion
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.holdout = holdout
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        extras: Mapping[str, ArrayLike] | Frame | None = None,
    ) -> Self:
        """Grow and prune. Rows of zero weight are dropped first.

        Args:
            X: Rows × features.
            y: Each row's target.
            sample_weight: Each row's weight.
            groups: Each row's group. Holdouts and folds keep a group's rows together.
            extras: Columns by name that are not features, for evaluations that read them.
        """
        X = self._table(X, reset=True)
        name = target_name(y)
        y = checked_target(self, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        goal = Goal(
            metric=self.metric,
            costs=self.costs,
            class_weight=self.class_weight,
            max_leaves=self.max_leaves,
            max_depth=self.max_depth,
            constraints=self.constraints,
        )
        columns = self._sparse_columns(X, codes, sample_weight, goal)
        rows = X if columns is None else on_sparse_columns(X, columns)
        data = Dataset.from_xy(
            rows, codes, sample_weight, task="classification", groups=groups, extras=extras
        )
        dated = y.dtype.kind == "M"  # A schema holds dates as text.
        classes = column_of(self.classes_, name).as_nominal().values if dated else self.classes_
        data = evolve(data, schema=evolve(data.schema, classes=classes, target=name, dated=dated))
        return self._fit(data, goal, self._splits(X, y, sample_weight, groups), columns)

    def predict(self, X: TableLike) -> Array:
        """Each row's class."""
        outputs = self._outputs(X)
        return np.asarray(self.classes_[outputs])

    def predict_proba(self, X: TableLike) -> Floats:
        """Rows × classes, in the order of ``classes_``."""
        check_is_fitted(self)
        return self.tree_.predict_proba(self._table(X, reset=False))


class TreeRegressor(RegressorMixin, _PrunedTree):  # type: ignore[misc]
    """Grows a regression tree and prunes it. The settings are `TreeClassifier`'s.

    Without a metric, a size or constraints, the method "auto" is "ccp-cv".
    """

    def __init__(
        self,
        method: str | Method = AUTO,
        *,
        metric: MetricLike | None = None,
        max_leaves: int | None = None,
        constraints: Sequence[Constraint] | None = None,
        shrink: float = 0.0,
        grower: str | Grower = "cart",
        criterion: str | None = None,
        min_leaf: float = 1,
        max_depth: int | None = None,
        holdout: float = 0.3,
        cv: CrossValidation | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.metric = metric
        self.max_leaves = max_leaves
        self.constraints = constraints
        self.shrink = shrink
        self.grower = grower
        self.criterion = criterion
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.holdout = holdout
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        extras: Mapping[str, ArrayLike] | Frame | None = None,
    ) -> Self:
        """Grow and prune. Rows of zero weight are dropped first.

        Args:
            X: Rows × features.
            y: Each row's target.
            sample_weight: Each row's weight.
            groups: Each row's group. Holdouts and folds keep a group's rows together.
            extras: Columns by name that are not features, for evaluations that read them.
        """
        X = self._table(X, reset=True)
        name = target_name(y)
        y = checked_target(self, y)
        goal = Goal(
            metric=self.metric,
            max_leaves=self.max_leaves,
            max_depth=self.max_depth,
            constraints=self.constraints,
        )
        columns = self._sparse_columns(X, y, sample_weight, goal)
        rows = X if columns is None else on_sparse_columns(X, columns)
        data = Dataset.from_xy(
            rows, y, sample_weight, task="regression", groups=groups, extras=extras
        )
        data = evolve(data, schema=evolve(data.schema, target=name))
        return self._fit(data, goal, self._splits(X, y, sample_weight, groups), columns)

    def predict(self, X: TableLike) -> Floats:
        """Each row's predicted number."""
        return self._outputs(X)


def _with_defaults(model: _PrunedTree) -> _PrunedTree:
    """An estimator for the same task, with every setting at its default."""
    return TreeRegressor() if isinstance(model, TreeRegressor) else TreeClassifier()


def regrows_by_default(model: _PrunedTree) -> bool:
    """Whether "auto" may make new tests. It may not if the user chose a grower or a criterion."""
    usual = _with_defaults(model)
    return (model.grower, model.criterion) == (usual.grower, usual.criterion)
