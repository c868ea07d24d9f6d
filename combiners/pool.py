"""The members that `compare` uses by default, and the features that members see."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from treesearch.core.arrays import Floats
from treesearch.data.dataset import Dataset
from treesearch.sklearn.estimators import TreeClassifier


def default_pool(seed: int, rows: int) -> dict[str, Any]:
    """Five classifiers that err in different ways."""
    return {
        "tree": TreeClassifier(),
        "logistic": LogisticRegression(max_iter=200),
        # One-hot columns are often constant within a class, so variances need a real floor.
        "bayes": GaussianNB(var_smoothing=1e-2),
        "neighbours": KNeighborsClassifier(max(1, min(5, rows // 2))),
        "forest": RandomForestClassifier(15, random_state=seed),
    }


def numeric_features(train: Dataset, test: Dataset) -> tuple[Floats, Floats]:
    """Nominal features one-hot, and numbers standardised on the training rows, gaps at 0."""
    from sklearn.preprocessing import StandardScaler

    sizes = train.schema._arities
    numeric = [f for f, size in enumerate(sizes) if not size and not np.isnan(train.X[:, f]).all()]
    scaler = StandardScaler().fit(train.X[:, numeric]) if numeric else None

    def encoded(X: Floats) -> Floats:
        numbers = [np.nan_to_num(scaler.transform(X[:, numeric]))] if scaler else []
        hot = [X[:, [f]] == np.arange(size) for f, size in enumerate(sizes)]
        return np.hstack([*numbers, *hot]).astype(np.float64)

    return encoded(train.X), encoded(test.X)
