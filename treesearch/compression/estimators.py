"""The scikit-learn models that `compress` returns."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from treesearch.compression.copies import fit_large
from treesearch.compression.forests import mean_members, native_forest, native_library
from treesearch.compression.job import CompressionJob
from treesearch.compression.large_model import LargeModel, read_large_model
from treesearch.compression.recipe import Compression
from treesearch.compression.running import run_compression
from treesearch.constraints.protocol import Constraint
from treesearch.core.declarations import implements
from treesearch.core.errors import DataError, DataWarning
from treesearch.core.progress import Report
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Data
from treesearch.data.encoding import checked_weights
from treesearch.data.frames import TableLike, as_matrix, is_frame
from treesearch.data.labels import label_array
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.estimators import checked_target
from treesearch.fitting.goal import Export, Goal
from treesearch.interop.adapter import AnyModel
from treesearch.interop.native.models import to_native
from treesearch.interop.protocols import Estimator, HasClasses, HasColumnNames
from treesearch.metrics.metric import MetricLike
from treesearch.tree.tree import Tree


class CompressedModel(BaseEstimator):  # type: ignore[misc]
    """What the classifiers and the regressors share."""

    ensemble_: TreeEnsemble
    _allows_nan = True
    # A model that was pickled before these settings existed finds them here.
    constraints: Sequence[Constraint] | None = None
    confidence: float | None = None
    max_asked: int | None = None

    def __init__(
        self,
        model: Estimator | None = None,
        *,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_loss: float | None = None,
        metric: MetricLike | None = None,
        export: Export = "json",
        constraints: Sequence[Constraint] | None = None,
        confidence: float | None = None,
        max_asked: int | None = None,
        recipe: Compression | None = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_loss = max_loss
        self.metric = metric
        self.export = export
        self.constraints = constraints
        self.confidence = confidence
        self.max_asked = max_asked
        self.recipe = recipe
        self.seed = seed

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a clone of the large model to ``X``, ``y`` and ``sample_weight``, and compress it."""
        _job(self)  # This refuses bad settings before the large model is fitted.
        y = checked_target(self, y)
        self._allows_nan = get_tags(self).input_tags.allow_nan
        X = X if is_frame(X) else self._matrix(X, reset=True)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        model = fit_large(self._large(), X, y, weights, self.seed)
        data = X, y, weights
        learn(self, model, read_large_model(model, data), data)
        return self

    def predict(self, X: TableLike) -> Array:
        """The class or the number for each row of ``X``."""
        rows = self._rows(X)
        predictions = self.ensemble_.predict(rows)
        if self.ensemble_.schema.is_regression:
            return predictions
        return predictions.astype(self.classes_.dtype)

    def to_native(self, library: str | None = None) -> Any:
        """A native model that predicts as this one does, and loads without this package.

        Args:
            library: As for `treesearch.to_native`; by default the large model's, and its class.
                Where a forest cannot hold the probabilities, a warning says what stands in.
        """
        check_is_fitted(self)
        if library is None:
            library = native_library(self.ensemble_)
            if library is not None:
                warnings.warn(
                    "a forest takes a mean, and cannot hold these probabilities, so this is a "
                    f'HistGradientBoostingClassifier; give library="{library}" or "lightgbm" to '
                    "choose, or use to_sklearn() for a forest with the same labels",
                    DataWarning,
                    stacklevel=2,
                )
        return to_native(self.ensemble_, library=library)

    @property
    def n_nodes_(self) -> int:
        """The number of nodes in all the trees."""
        check_is_fitted(self)
        return self.ensemble_.n_nodes

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the variance of scores that the splits make."""
        check_is_fitted(self)
        return self.ensemble_.importances

    def __sklearn_is_fitted__(self) -> bool:
        return "ensemble_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if isinstance(large := self._large(), BaseEstimator):
            of_large = get_tags(large).input_tags
            tags.input_tags.allow_nan = of_large.allow_nan
            tags.input_tags.sparse = of_large.sparse
        return tags

    def _large(self) -> Estimator:
        if self.model is not None:
            return self.model
        classes = isinstance(self, ClassifierMixin)
        kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        usual: Estimator = kind()
        return usual

    def _rows(self, X: TableLike) -> Any:
        """The rows to predict, after scikit-learn's checks if they are an array that needs them."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        # scikit-learn's checks would take longer than the trees do for one row.
        if type(X) is np.ndarray:
            plain = X.dtype.kind == "f" and X.shape[1:] == (self.n_features_in_,)
            if plain and self._allows_nan:
                return X
        elif is_frame(X) or not (hasattr(X, "__array__") or hasattr(X, "tocsr")):
            return X
        return self._matrix(X, reset=False)

    def _matrix(self, X: Any, *, reset: bool) -> Any:
        """The rows after scikit-learn's checks. ``reset`` records the columns, as in fitting."""
        X = as_matrix(X) if isinstance(X, list | tuple) and np.ndim(X[:1]) == 2 else X
        finite = "allow-nan" if self._allows_nan else True
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*feature names")
            try:
                return validate_data(
                    self, X, reset=reset, dtype=None, accept_sparse="csr", ensure_all_finite=finite
                )
            except ValueError as error:
                raise DataError(str(error)) from None


class CompressedClassifier(ClassifierMixin, CompressedModel):  # type: ignore[misc]
    """A small sum of trees that stands in for a large model. `compress` returns one fitted.

    The settings other than ``model`` are those of `compress`.

    Args:
        model: What ``fit`` clones, fits and compresses; by default HistGradientBoosting.
            `compress` puts an unfitted clone here, so that the large model is not kept.

    Attributes:
        ensemble_: The `TreeEnsemble`, to save, draw or export.
        n_nodes_: Its number of nodes.
        curve_: Named tuples of ``nodes``, ``trees`` and ``error``, which is the metric on the
            validation rows, by rising size. ``curve_.plot()`` draws it.
        trace_: The `Trace` of the search that won, if `compress` was asked for it.
        feature_importances_: Each feature's share of the variance that the splits make.
        classes_: The large model's labels.
    """

    def predict_proba(self, X: TableLike) -> Floats:
        """Rows × classes, for the table or array ``X``."""
        rows = self._rows(X)
        return self.ensemble_.predict_proba(rows)


class CompressedRegressor(RegressorMixin, CompressedModel):  # type: ignore[misc]
    """As `CompressedClassifier`, for numbers."""


class _OfForest(CompressedModel):
    def __init__(
        self,
        forest: Estimator,
        *,
        max_nodes: int | None = 5000,
        max_bytes: int | None = None,
        max_loss: float | None = None,
        metric: MetricLike | None = None,
        export: Export = "json",
        constraints: Sequence[Constraint] | None = None,
        confidence: float | None = None,
        max_asked: int | None = None,
        recipe: Compression | None = None,
        seed: int = 0,
    ) -> None:
        self.forest = forest
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_loss = max_loss
        self.metric = metric
        self.export = export
        self.constraints = constraints
        self.confidence = confidence
        self.max_asked = max_asked
        self.recipe = recipe
        self.seed = seed

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a clone of the forest to ``X``, ``y`` and ``sample_weight``, and compress it."""
        if not AnyModel(self.forest).is_forest:
            raise DataError(
                "forest must be a random forest, extra trees or bagging of trees; for a "
                f"{type(self.forest).__name__}, use CompressedClassifier or CompressedRegressor"
            )
        return super().fit(X, y, sample_weight)

    @property
    def trees_(self) -> tuple[Tree, ...]:
        """Trees whose mean gives the labels or the numbers."""
        check_is_fitted(self)
        return mean_members(self.ensemble_)

    def to_sklearn(self) -> BaseEstimator:
        """A scikit-learn forest of the same trees, which predicts the same labels or numbers.

        It loads without this package. A classifier's probabilities keep only their order, and a
        warning says so; `to_native` keeps them whole.
        """
        check_is_fitted(self)
        if self.ensemble_.link != "identity":
            warnings.warn(
                "this forest gives the same labels, but much flatter probabilities; "
                'to_native(library="sklearn-boosting") keeps them',
                DataWarning,
                stacklevel=2,
            )
        forest = native_forest(self.ensemble_, AnyModel(self.forest).model)
        if is_classifier(self):
            forest.classes_ = self.classes_.copy()
        return forest

    def _large(self) -> Estimator:
        return self.forest


class CompressedForestClassifier(_OfForest, CompressedClassifier):
    """The `CompressedClassifier` of a forest, which also has ``trees_`` and `to_sklearn`.

    Args:
        forest: The forest that ``fit`` clones, fits and compresses.
    """


class CompressedForestRegressor(_OfForest, CompressedRegressor):
    """The `CompressedRegressor` of a forest. See `CompressedForestClassifier`."""


def _job(
    small: CompressedModel, trace: bool = False, progress: bool | Report | None = None
) -> CompressionJob:
    goal = Goal(
        metric=small.metric,
        max_nodes=small.max_nodes,
        max_bytes=small.max_bytes,
        max_loss=small.max_loss,
        export=small.export,
        constraints=small.constraints,
        confidence=small.confidence,
    )
    return CompressionJob(
        goal=goal,
        recipe=small.recipe,
        seed=small.seed,
        max_asked=small.max_asked,
        trace=trace,
        progress=progress,
    )


def learn(
    small: CompressedModel,
    model: object,
    large: LargeModel,
    train: Data,
    holdout: Data | None = None,
    *,
    trace: bool = False,
    progress: bool | Report | None = None,
) -> None:
    """Fit ``small`` from a model that is fitted already, of which ``large`` has been read."""
    schema = large.shell.schema
    if schema.is_regression == is_classifier(small):
        raise DataError(
            f"a {type(small).__name__} cannot hold a {type(model).__name__}; "
            "use the compressed model of the other kind"
        )
    compressed = run_compression(model, large, train, holdout, _job(small, trace, progress))
    small.ensemble_, small.curve_, small.trace_ = compressed
    small.n_features_in_ = len(schema.features)
    if schema.named:
        small.feature_names_in_ = np.array(schema.names, dtype=object)
    elif implements(small, HasColumnNames):
        delattr(small, "feature_names_in_")
    if implements(model, HasClasses) and isinstance(model.classes_, np.ndarray):
        small.classes_ = model.classes_.copy()
    elif schema.classes is not None:
        small.classes_ = label_array(schema.classes)
