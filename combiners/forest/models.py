"""`compress`, and the scikit-learn models that it returns."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from combiners.forest.pool import mean_values
from combiners.forest.run import shrink_forest
from combiners.forest.stock import check_kind, stock_forest
from treesearch.core.errors import DataError, check_whole
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Data, Dataset, features_for


class _CompressedForest(BaseEstimator):  # type: ignore[misc]
    def __init__(self, forest: Any, *, max_nodes: int = 5000, seed: int = 0) -> None:
        self.forest = forest
        self.max_nodes = max_nodes
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow a clone of the forest on these rows, and compress it without a holdout."""
        self._check_settings()
        grown = clone(self.forest).fit(X, y, sample_weight=sample_weight)
        return self._compress(_thawed(grown), (X, y, sample_weight), None)

    def to_sklearn(self) -> Any:
        """A stock forest of the same trees, which predicts the same labels or numbers.

        It loads without this package. Its probabilities rank each row's classes as this model's
        do, but are not calibrated.
        """
        check_is_fitted(self)
        return stock_forest(self, _thawed(self.forest))

    def _check_settings(self) -> None:
        check_kind(_thawed(self.forest))
        if is_classifier(self.forest) != is_classifier(self):
            raise DataError(
                f"a {type(self).__name__} cannot hold a {type(self.forest).__name__}; "
                "use the compressed model of the other kind"
            )
        check_whole("max_nodes", self.max_nodes, 1)
        check_whole("seed", self.seed, 0)

    def _compress(self, forest: Any, train: Data, holdout: Data | None) -> Self:
        shrunk = shrink_forest(forest, train, holdout, int(self.max_nodes), int(self.seed))
        self.trees_, self.curve_ = tuple(shrunk.trees), shrunk.curve
        self.n_nodes_ = sum(tree.n_nodes for tree in self.trees_)
        self.n_features_in_ = forest.n_features_in_
        self._calibration = shrunk.calibration
        for name in "classes_", "feature_names_in_":
            if hasattr(forest, name):
                setattr(self, name, getattr(forest, name).copy())
            elif hasattr(self, name):
                delattr(self, name)
        return self

    def _mean(self, X: Any) -> Floats:
        check_is_fitted(self)
        return mean_values(self.trees_, features_for(self.trees_[0].schema, X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class CompressedForestClassifier(ClassifierMixin, _CompressedForest):  # type: ignore[misc]
    """A forest of classification trees within a budget of nodes. `compress` returns one fitted.

    Args:
        forest: The forest that ``fit`` grows and compresses. `compress` puts an unfitted clone
            here, so that the large forest is not kept.
        max_nodes: The most nodes in all the trees, leaves included.
        seed: The seed of the rows set aside and of the refit.

    Attributes:
        trees_: The pruned trees, with their refitted leaves.
        n_nodes_: Their number of nodes.
        curve_: Named tuples of ``nodes``, ``trees`` and holdout ``error``, by rising size.
        classes_: The forest's labels.
    """

    def predict(self, X: Any) -> Array:
        """Each row's most probable class, the first of equals."""
        winners = self._mean(X).argmax(axis=1)
        labels: Array = self.classes_[winners]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes, calibrated on the holdout."""
        shares = self._mean(X)
        return shares if self._calibration is None else self._calibration(shares)


class CompressedForestRegressor(RegressorMixin, _CompressedForest):  # type: ignore[misc]
    """As `CompressedForestClassifier`, for numbers. The curve holds mean squared errors."""

    def predict(self, X: Any) -> Floats:
        """The mean of the trees' predictions."""
        return self._mean(X)[:, 0]


def compress(
    forest: Any,
    X: Any,
    y: Any = None,
    *,
    max_nodes: int,
    holdout: Data | None = None,
    sample_weight: Any = None,
    seed: int = 0,
) -> CompressedForestClassifier | CompressedForestRegressor:
    """Shrink a forest: choose trees, prune them to a budget, and refit their leaves together.

    Args:
        forest: A fitted random forest, extra-trees model or bagging of trees. It is not changed.
        X: The rows that it was fitted on, or a `Dataset` or (X, y) pair of them.
        y: Their targets.
        max_nodes: The most nodes in all the trees, leaves included. A forest that is already
            within it keeps its trees and predictions.
        holdout: Rows that the forest has not seen, as (X, y), (X, y, weights) or a `Dataset`.
            They choose and calibrate, and are not trained on. Without them, that is done with a
            second forest and a quarter of the training rows that are kept from it.
        sample_weight: The training rows' weights.
        seed: The seed of the rows set aside and of the refit.
    """
    forest = _thawed(forest)
    check_kind(forest)
    if y is None and (sample_weight is not None or not isinstance(X, Dataset | tuple)):
        raise DataError("give X and y, or else a Dataset or (X, y, weights) with its own weights")
    kind = CompressedForestClassifier if is_classifier(forest) else CompressedForestRegressor
    model = kind(clone(forest), max_nodes=max_nodes, seed=seed)
    model._check_settings()
    return model._compress(forest, X if y is None else (X, y, sample_weight), holdout)


def _thawed(forest: Any) -> Any:
    return forest.estimator if isinstance(forest, FrozenEstimator) else forest
