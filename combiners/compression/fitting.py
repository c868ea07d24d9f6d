"""Fitting the large model, for an estimator that is given one unfitted."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from combiners.compression.teachers import unwrapped
from treesearch.core.values import Array, Floats
from treesearch.data.frames import as_matrix
from treesearch.interop.fitting import fitted_copy
from treesearch.interop.importing.models import stock_class

_MOST_REPEATS = 5


def fitted_large(model: Any, X: Any, y: Array, weights: Floats | None, seed: int) -> Any:
    """A fitted clone. The seed is its own too, if it has none."""
    model = clone(model)
    if unwrapped(model) is model:
        settings = model.get_params().items()
        unseeded = (
            key for key, value in settings if key.endswith("random_state") and value is None
        )
        model.set_params(**dict.fromkeys(unseeded, seed % 2**31))
    if stock_class(model) is not None:
        rows, weights = _in_fixed_order(X, y, weights)
        X, y = _safe_indexing(X, rows), y[rows]
    return unwrapped(fitted_copy(model, X, y, weights, "the model"))


def _in_fixed_order(X: Any, y: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
    """Ensembles draw rows by position, so only then does a whole weight act as repeats do."""
    table = X if hasattr(X, "iloc") else pd.DataFrame(as_matrix(X))
    keys = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    rows = np.lexsort([np.unique(y, return_inverse=True)[1], keys])
    if weights is None:
        return rows, None
    if (weights % 1).any() or weights.mean() > _MOST_REPEATS:
        return rows, weights[rows]
    return np.repeat(rows, weights[rows].astype(np.int64)), None


def settings_of(model: Any) -> Any:
    """An unfitted copy that needs no rows to stop early on, or None if there can be none."""
    if not isinstance(model, BaseEstimator):
        return None
    try:
        unfitted = clone(model)
    except (TypeError, RuntimeError, AttributeError):  # It does not keep to the conventions.
        return None
    if getattr(model, "early_stopping_rounds", None) and hasattr(model, "best_iteration"):
        unfitted.set_params(early_stopping_rounds=None, n_estimators=model.best_iteration + 1)
    elif getattr(model, "best_iteration_", None) and hasattr(model, "booster_"):
        unfitted.set_params(n_estimators=model.best_iteration_)
    return unfitted
