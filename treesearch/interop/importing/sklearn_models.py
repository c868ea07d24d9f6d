"""scikit-learn's forests and boosted models, read as ensembles."""

from typing import Any

import numpy as np
from attrs import evolve
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from treesearch.core.errors import DataError
from treesearch.data.encoding import default_names
from treesearch.data.schema import Feature, Schema
from treesearch.growing.cart import read_nodes
from treesearch.interop.importing.nodes import from_leaves, in_preorder, set_bits
from treesearch.interop.sklearn_trees import member_tree, schema_of
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.members import TreeArrays, arrays_of, with_trees
from treesearch.tree.source import Source

_LINKS = {"IdentityLink": "identity", "LogLink": "exp", "MultinomialLogit": "softmax"}
_LINKS |= {"LogitLink": "logistic", "HalfLogitLink": "logistic"}


def from_estimator(model: Any, estimator: str) -> TreeEnsemble:
    if estimator.startswith("Hist"):
        return _from_histograms(model, estimator)
    if estimator.startswith("Gradient"):
        return _from_boosting(model, estimator)
    return _from_forest(model, estimator)


def _from_forest(model: Any, estimator: str) -> TreeEnsemble:
    for member in model.estimators_:
        if not isinstance(member, BaseDecisionTree):
            raise DataError(
                f"the members of this {estimator} are of type {type(member).__name__}; "
                "only ensembles of trees can be read"
            )
    schema, count = schema_of(model), len(model.estimators_)
    base = np.zeros(len(schema.classes or [0]))
    trees = (member_tree(model, schema, index) for index in range(count))
    empty = TreeEnsemble(
        schema=schema, base=base, float32=True, source=Source("sklearn", estimator)
    )
    return with_trees(empty, (arrays_of(t)._replace(values=t.values / count) for t in trees), base)


def _empty(model: Any, estimator: str, base: Any, labels: dict[int, list[Any]]) -> TreeEnsemble:
    """A boosted model before its first tree."""
    link = type(model._loss.link).__name__
    if link not in _LINKS:
        raise DataError(f"the loss has the unknown link {link}; fit with a loss given by name")
    named = hasattr(model, "feature_names_in_")
    count = model.n_features_in_
    names = model.feature_names_in_ if named else default_names(count)
    features = [Feature(str(name), labels.get(index)) for index, name in enumerate(names)]
    classes = getattr(model, "classes_", None)
    scale = 2.0 if link == "HalfLogitLink" else 1.0
    if classes is not None and len(classes) < 2:
        raise DataError(f"this {estimator} saw only one class; fit it on two or more")
    loss = model.loss if isinstance(model.loss, str) else ""
    return TreeEnsemble(
        schema=Schema(features, classes, "target" if classes is None else "class", named),
        base=np.ravel(base) * scale,
        link=_LINKS[link],
        float32=not estimator.startswith("Hist"),
        source=Source("sklearn", estimator, loss, scale, tuple(map(labels.get, range(count)))),
    )


def _from_boosting(model: Any, estimator: str) -> TreeEnsemble:
    start = model.init_
    constant = isinstance(start, str | DummyRegressor) or (
        isinstance(start, DummyClassifier) and start.strategy != "stratified"
    )
    if not constant:
        raise DataError(
            f"this {estimator} starts from a {type(start).__name__}, and not from a constant; "
            "fit it without init="
        )
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    empty = _empty(model, estimator, base, {})
    assert empty.source is not None
    schema = evolve(empty.schema, classes=None)
    rate = model.learning_rate
    trees = []
    for (_, output), member in np.ndenumerate(model.estimators_):
        tree = read_nodes(member, schema, None)
        weights, values = from_leaves(tree.end, tree.n, tree.values * rate * empty.source.scale)
        trees.append(arrays_of(tree, output)._replace(weights=weights, values=values))
    return with_trees(empty, trees, empty.base)


def _from_histograms(model: Any, estimator: str) -> TreeEnsemble:
    order, labels = np.arange(model.n_features_in_), {}
    if model.is_categorical_ is not None:
        # The trees see the categorical columns first, as positions among the labels observed.
        order = np.argsort(~model.is_categorical_, kind="stable")
        observed = model._preprocessor.named_transformers_["encoder"].categories_
        for index, own in zip(order.tolist(), observed, strict=False):
            labels[index] = [
                label for label in own.tolist() if label is not None and label == label
            ]
            if any(label is None for label in own):
                raise DataError(
                    f"this {estimator} takes None for a category of column {index}, apart from "
                    "NaN; put NaN or a label in its place, and fit again"
                )
    empty = _empty(model, estimator, model._baseline_prediction, labels)
    trees = (
        _histogram_tree(predictor, order, output)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    )
    return with_trees(empty, trees, empty.base)


def _histogram_tree(predictor: Any, order: Any, output: int) -> TreeArrays:
    nodes = predictor.nodes
    leaf = nodes["is_leaf"] != 0
    subsets = {
        node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        for node in np.flatnonzero(~leaf & (nodes["is_categorical"] != 0)).tolist()
    }
    tests = order[nodes["feature_idx"]], nodes["num_threshold"], nodes["missing_go_to_left"] == 0
    left = np.where(leaf, -1, nodes["left"].astype(np.int64)).tolist()
    columns = *tests, nodes["count"], nodes["value"]
    return in_preorder(left, nodes["right"].tolist(), columns, subsets, output)
