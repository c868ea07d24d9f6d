"""scikit-learn estimators that grow a tree and prune it."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from attrs import evolve
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from treesearch.core.errors import DataError, check_number, check_whole
from treesearch.core.values import Array, Floats
from treesearch.data.columns import as_matrix, is_frame
from treesearch.data.dataset import Dataset, features_for
from treesearch.data.encoding import checked_weights
from treesearch.data.sampling import Split, splits_of
from treesearch.growing.choice import named_grower
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.from_data import data_for
from treesearch.pruning.method import Method, check_task
from treesearch.pruning.prune import prune
from treesearch.tree.prediction import outputs_for
from treesearch.tree.tree import Grower, Tree


class _PrunedTree(BaseEstimator):  # type: ignore[misc]
    tree_: Tree

    def __init__(
        self,
        method: str | Method,
        grower: str | Grower,
        criterion: str | None,
        min_leaf: float,
        max_depth: int | None,
        holdout: float,
        cv: Any,
        random_state: Any,
    ) -> None:
        self.method = method
        self.grower = grower
        self.criterion = criterion
        self.min_leaf = min_leaf
        self.max_depth = max_depth
        self.holdout = holdout
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, X: Any, *, reset: bool) -> Any:
        if not is_frame(X):
            X = as_matrix(X) if isinstance(X, list | tuple) and np.ndim(X[:1]) == 2 else X
            return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
        # Later frames are matched to the tree by name, so their columns may come in any order.
        return validate_data(self, X, skip_check_array=True) if reset else X

    def _target(self, y: Any) -> Array:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        return np.asarray(check_array(y, ensure_2d=False, dtype=None, input_name="y"))

    def _grower(self, seed: int) -> Grower:
        if callable(self.grower):
            return self.grower
        return named_grower(self.grower, self.criterion, self.min_leaf, self.max_depth, seed)

    def _splits(self, X: Any, y: Array, sample_weight: Any) -> int | list[Split] | None:
        """``cv``, with explicit splits renumbered for the rows that have weight."""
        if self.cv is None or isinstance(self.cv, Integral):
            check_whole("cv", 2 if self.cv is None else self.cv, 2)
            return self.cv  # type: ignore[return-value]
        return splits_of(self.cv, X, y, 0, kept=checked_weights(sample_weight, len(y)) > 0)

    def _fit(self, data: Dataset, cv: int | list[Split] | None) -> Self:
        check_number("holdout", self.holdout, 0, 1, strict=True)
        method, seed = as_method(self.method), self.random_state
        check_task(method, data.schema)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        rows = data_for(method, data, int(seed), self.holdout)
        if rows["holdout"] is not None and isinstance(cv, list):
            rows, cv = {"train": data.take(cv[0][0]), "holdout": data.take(cv[0][1])}, None
        grower = self._grower(int(seed))
        full = grower(rows["train"])
        self.tree_ = prune(full, method, grower=grower, cv=cv, seed=int(seed), **rows).tree
        return self

    def _encoded(self, X: Any) -> Floats:
        check_is_fitted(self)
        return features_for(self.tree_.schema, self._table(X, reset=False))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity over the pruned tree's splits."""
        check_is_fitted(self)
        tree = self.tree_
        mass = tree.n * tree.impurity
        below = np.bincount(tree.parent[1:], mass[1:], tree.n_nodes)
        fall = np.maximum(mass - below, 0.0)[~tree.is_leaf]
        totals = np.bincount(tree.feature[~tree.is_leaf], fall, len(tree.schema.features))
        return totals / (totals.sum() or 1.0)


class TreeClassifier(ClassifierMixin, _PrunedTree):  # type: ignore[misc]
    """Grows a classification tree and prunes it. Strings, categories and gaps go in as they are.

    Args:
        method: A method's name, or a `Method`.
        grower: "c45", "cart", or a grower such as ``Cart(max_features="sqrt")``, which then
            stands in for the next three settings.
        criterion: The grower's split criterion, or None for its default.
        min_leaf: The least weight (C4.5) or rows (CART) in a branch.
        max_depth: The most tests on a path.
        holdout: The share of rows set aside, if the method needs a holdout.
        cv: For methods that cross-validate: a number of folds, a splitter, or explicit splits.
            A method that needs a holdout takes the first explicit split.
        random_state: The seed of the holdout, the folds and CART.

    Attributes:
        tree_: The pruned `Tree`.
    """

    def __init__(
        self,
        method: str | Method = "ebp",
        *,
        grower: str | Grower = "c45",
        criterion: str | None = None,
        min_leaf: float = 2,
        max_depth: int | None = None,
        holdout: float = 0.3,
        cv: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(method, grower, criterion, min_leaf, max_depth, holdout, cv, random_state)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune. Rows of zero weight are dropped first."""
        X, y = self._table(X, reset=True), self._target(y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        data = Dataset.from_xy(X, codes, sample_weight, task="classification")
        data = evolve(data, schema=evolve(data.schema, classes=self.classes_))
        return self._fit(data, self._splits(X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        """Each row's class."""
        encoded = self._encoded(X)
        return np.asarray(self.classes_[outputs_for(self.tree_, encoded)])

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes, in the order of ``classes_``."""
        check_is_fitted(self)
        return self.tree_.predict_proba(self._table(X, reset=False))


class TreeRegressor(RegressorMixin, _PrunedTree):  # type: ignore[misc]
    """Grows a regression tree with CART and prunes it. The settings are `TreeClassifier`'s."""

    def __init__(
        self,
        method: str | Method = "ccp-cv",
        *,
        grower: str | Grower = "cart",
        criterion: str | None = None,
        min_leaf: float = 1,
        max_depth: int | None = None,
        holdout: float = 0.3,
        cv: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(method, grower, criterion, min_leaf, max_depth, holdout, cv, random_state)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune. Rows of zero weight are dropped first."""
        X, y = self._table(X, reset=True), self._target(y)
        data = Dataset.from_xy(X, y, sample_weight, task="regression")
        return self._fit(data, self._splits(X, y, sample_weight))

    def predict(self, X: Any) -> Floats:
        """Each row's predicted number."""
        encoded = self._encoded(X)
        return outputs_for(self.tree_, encoded)
