"""The members that `compare` uses by default."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from treesearch.estimators import TreeClassifier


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
