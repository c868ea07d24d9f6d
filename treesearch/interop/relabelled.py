"""Any labels, for a classifier that takes only their positions."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from treesearch.core.values import Array, Floats


class Relabelled(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits ``estimator`` itself, on each label's position in ``classes_``."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator.fit(X, codes, **options)
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.estimator.predict(X)])

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.estimator.predict_proba(X))
