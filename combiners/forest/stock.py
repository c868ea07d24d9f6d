"""Reading, regrowing and writing scikit-learn's forests."""

from numbers import Integral
from typing import Any

import numpy as np
from attrs import evolve
from sklearn import ensemble
from sklearn.base import clone
from sklearn.tree import BaseDecisionTree

from treesearch.core.errors import DataError
from treesearch.data.dataset import Dataset
from treesearch.interop.sklearn_trees import member_tree, schema_of, to_sklearn
from treesearch.tree.tree import Tree

BAGGING = ensemble.BaggingClassifier, ensemble.BaggingRegressor
FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


def check_kind(forest: Any) -> None:
    if not isinstance(forest, FORESTS + BAGGING):
        kind, hint = type(forest).__name__, ""
        if "Boost" in kind:
            hint = ", whose boosted trees are not interchangeable"
        elif isinstance(forest, BaseDecisionTree):
            hint = "; prune a single tree with treesearch.prune"
        elif hasattr(forest, "steps"):
            hint = "; give its last step, and the rows as its other steps transform them"
        raise DataError(
            f"forest must be a random forest, extra trees or bagging of trees; got {kind}{hint}"
        )


def trees_of(forest: Any) -> list[Tree]:
    """Copies of a fitted forest's trees, under its features and classes."""
    check_kind(forest)
    schema = schema_of(forest)
    if not isinstance(member := forest.estimators_[0], BaseDecisionTree):
        raise DataError(
            f"the members are of type {type(member).__name__}; only bagging of trees compresses"
        )
    return [member_tree(forest, schema, i) for i in range(len(forest.estimators_))]


def is_monotonic(forest: Any) -> bool:
    return bool(np.any(forest.estimators_[0].monotonic_cst))


def regrown(forest: Any, rows: Dataset, share: float, seed: int) -> Any:
    """A forest of the same settings on other rows, which are ``share`` of its own in number."""
    twin = clone(forest).set_params(oob_score=False, verbose=0, random_state=seed % 2**32)
    if isinstance(twin.max_samples, Integral):
        twin.max_samples = min(max(int(int(twin.max_samples) * share), 1), len(rows))
    y = rows.y if rows.schema.is_regression else forest.classes_[rows.y]
    weights = None if (rows.weights == 1).all() else rows.weights
    return twin.fit(rows.X, y, sample_weight=weights)


def stock_forest(model: Any, template: Any) -> Any:
    """A fitted forest of a compressed model's trees, with the settings of a template.

    Bagging becomes a random forest, since its trees now index the full set of features.
    """
    trees = model.trees_
    schema = trees[0].schema
    kind = next((kind for kind in FORESTS if isinstance(template, kind)), None)
    if kind is None:
        forest = FORESTS[schema.is_regression]()
    else:
        forest = kind(**{name: getattr(template, name) for name in kind().get_params()})
    forest = clone(forest).set_params(n_estimators=len(trees), oob_score=False, warm_start=False)
    # A forest's members know neither names nor labels, only positions.
    positions = None if schema.classes is None else np.arange(float(len(schema.classes)))
    bare = evolve(schema, classes=positions, named=False)
    forest.estimators_ = [to_sklearn(evolve(tree, schema=bare)) for tree in trees]
    forest.estimator_ = clone(forest.estimator)
    forest.n_outputs_, forest.n_features_in_ = 1, model.n_features_in_
    if schema.named:
        forest.feature_names_in_ = model.feature_names_in_.copy()
    if schema.classes is not None:
        forest.classes_, forest.n_classes_ = model.classes_.copy(), len(schema.classes)
    return forest
