"""Fitting copies of the large model."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from treesearch.compression.large_model import LargeModel, read_large_model
from treesearch.core.declarations import declared
from treesearch.core.errors import DataWarning
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.data.frames import TableLike, as_matrix
from treesearch.data.mixing import as_table
from treesearch.interop.adapter import AnyModel
from treesearch.interop.fitting import fitted_copy
from treesearch.interop.protocols import Estimator

SET_ASIDE = 0.25
"""Without a holdout, this share of the training rows becomes the validation rows."""
_MOST_REPEATS = 5
"""Whole weights are turned into repeated rows only if their mean is at most this."""


def fit_large(
    model: Estimator, X: TableLike, y: Array, weights: Floats | None, seed: int
) -> object:
    """A fitted clone, for an estimator that is given its large model unfitted."""
    model = clone(model)
    adapter = AnyModel(model)
    if adapter.model is model:
        settings = model.get_params()
        unseeded = [
            key for key in settings if key.endswith("random_state") and settings[key] is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed % 2**31))
        if adapter.library:
            rows, weights = _in_fixed_order(X, y, weights)
            X, y = _safe_indexing(X, rows), y[rows]
    return AnyModel(fitted_copy(model, X, y, weights, "the model")).model


def _in_fixed_order(X: TableLike, y: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
    """Row numbers in an order that depends only on the rows, and their weights.

    Ensembles draw rows by position, so only in such an order does a whole weight act as repeats do.
    """
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(as_matrix(X))
    keys = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    _, target_codes = np.unique(y, return_inverse=True)
    rows = np.lexsort([target_codes, keys])
    if weights is None:
        return rows, None
    if (weights % 1).any() or weights.mean() > _MOST_REPEATS:
        return rows, weights[rows]
    return np.repeat(rows, weights[rows].astype(np.int64)), None


def unfitted_copy(model: object) -> Any:
    """An unfitted copy of a model, or None if it cannot be cloned.

    If XGBoost or LightGBM stopped early, the copy is set to that number of rounds.
    """
    if not isinstance(model, BaseEstimator):
        return None
    try:
        unfitted = clone(model)
    except (TypeError, RuntimeError, AttributeError):  # It does not keep to the conventions.
        return None
    library = AnyModel(model).library
    if library == "xgboost" and model.early_stopping_rounds:
        last_round = declared(model, "best_iteration")
        if isinstance(last_round, int):
            unfitted.set_params(early_stopping_rounds=None, n_estimators=last_round + 1)
    elif library == "lightgbm" and declared(model, "best_iteration_"):
        unfitted.set_params(n_estimators=model.best_iteration_)
    return unfitted


def refitted_on(rows: Dataset, model: object, large: LargeModel, seed: int) -> LargeModel | None:
    """A copy of the model that is fitted to these rows only, or None if there can be none."""
    unfitted = unfitted_copy(model)
    if unfitted is None:
        return None
    data = as_table(rows.schema, rows.X), rows.targets
    try:
        if "random_state" in unfitted.get_params():
            unfitted.set_params(random_state=seed % 2**31)
        if large.is_forest:
            unfitted.set_params(oob_score=False, verbose=0)
            if isinstance(unfitted.max_samples, Integral):
                n_drawn = int(int(unfitted.max_samples) * (1 - SET_ASIDE))
                unfitted.max_samples = min(max(n_drawn, 1), len(rows))
        return read_large_model(fitted_copy(unfitted, *data, rows.weights, "the model"), data)
    except Exception as error:  # A user's model may raise anything.
        warnings.warn(
            f"a copy of the model could not be fitted ({type(error).__name__}: {error}), so the "
            "size is chosen on rows that the model has seen, and the curve is optimistic; give a "
            "holdout",
            DataWarning,
            stacklevel=2,
        )
        return None
