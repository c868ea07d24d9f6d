"""scikit-learn's forests and boosted models, read as ensembles."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import evolve
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.labels import Label
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.members import arrays_of, with_trees
from treesearch.ensemble.source import Source
from treesearch.growing.cart import read_nodes
from treesearch.growing.sklearn_categories import set_bits
from treesearch.interop.importing.nodes import LinkedTrees, from_leaves, joined, members_from
from treesearch.interop.importing.probes import check_against
from treesearch.interop.sklearn_trees import category_labels, fitted_schema, member_tree, schema_of

if TYPE_CHECKING:
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

_LINKS = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "logistic",
    "HalfLogitLink": "logistic",
    "MultinomialLogit": "softmax",
}


def from_estimator(model: BaseEstimator, estimator: str) -> TreeEnsemble:
    """Read a fitted model of the class named ``estimator``, and check the result against it."""
    if estimator.startswith("Hist"):
        ensemble = _from_histogram_boosting(model, estimator)
    elif estimator.startswith("Gradient"):
        ensemble = _from_gradient_boosting(model, estimator)
    else:
        ensemble = _from_forest(model, estimator)

    def predict(rows: Floats) -> Array:
        method = model.predict if ensemble.schema.is_regression else model.predict_proba
        return np.asarray(method(with_labels(ensemble, rows)))

    check_against(ensemble, predict, with_missing=_takes_missing(model, estimator))
    return ensemble


def with_labels(ensemble: TreeEnsemble, rows: Floats) -> "pd.DataFrame | Array":
    """Return encoded rows as the model was given them: with its names and its categories."""
    schema, source = ensemble.schema, ensemble.source
    assert source is not None
    if not (schema.named or schema.nominal.any()):
        return rows
    table = pd.DataFrame(rows, columns=schema.names)
    for index in np.flatnonzero(schema.nominal).tolist():
        labels = dict(enumerate(source.labels_of(index) or ()))
        table[schema.names[index]] = table[schema.names[index]].map(labels)
    return table if schema.named else table.to_numpy()


def _takes_missing(model: BaseEstimator, estimator: str) -> bool:
    """Whether it predicts on NaN. For trees, that depends on their settings and on the version."""
    if not estimator.startswith(("Hist", "Gradient")):
        member = model.estimators_[0]
        return bool(member._support_missing_values(np.zeros((1, 1))))
    return bool(model.__sklearn_tags__().input_tags.allow_nan)


def _from_forest(model: BaseEstimator, estimator: str) -> TreeEnsemble:
    for member in model.estimators_:
        if not isinstance(member, BaseDecisionTree):
            raise DataError(
                f"the members of this {estimator} are of type {type(member).__name__}; "
                "only ensembles of trees can be read"
            )
    schema = schema_of(model)
    labels = category_labels(model)
    by_feature = map(labels.get, range(len(schema.features))) if labels else ()
    empty = TreeEnsemble(
        schema=schema,
        base=np.zeros(1 if schema.classes is None else len(schema.classes)),
        float32=True,
        source=Source("sklearn", estimator, labels=by_feature),
    )
    n_trees = len(model.estimators_)
    trees = (member_tree(model, schema, index) for index in range(n_trees))
    terms = (arrays_of(tree)._replace(values=tree.values / n_trees) for tree in trees)
    return with_trees(empty, terms, empty.base)


def _empty_ensemble(
    model: BaseEstimator, estimator: str, base: Array, labels: Mapping[int, list[Label]]
) -> TreeEnsemble:
    """An ensemble with a boosted model's columns, base and link, and no trees yet."""
    link = type(model._loss.link).__name__
    if link not in _LINKS:
        raise DataError(f"the loss has the unknown link {link}; fit with a loss given by name")
    schema = fitted_schema(model, labels)
    if schema.classes is not None and len(schema.classes) < 2:
        raise DataError(f"this {estimator} saw only one class; fit it on two or more")
    scale = 2.0 if link == "HalfLogitLink" else 1.0  # Its scores are half the log-odds.
    loss = model.loss if isinstance(model.loss, str) else ""
    by_feature = map(labels.get, range(len(schema.features)))
    return TreeEnsemble(
        schema=schema,
        base=np.ravel(base) * scale,
        link=_LINKS[link],
        float32=not estimator.startswith("Hist"),
        source=Source("sklearn", estimator, loss, scale, by_feature),
    )


def _from_gradient_boosting(model: BaseEstimator, estimator: str) -> TreeEnsemble:
    start = model.init_
    is_constant = isinstance(start, str | DummyRegressor) or (
        isinstance(start, DummyClassifier) and start.strategy != "stratified"
    )
    if not is_constant:
        raise DataError(
            f"this {estimator} starts from a {type(start).__name__}, and not from a constant; "
            "fit it without init="
        )
    # The start is a constant, so any row gives it.
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    empty = _empty_ensemble(model, estimator, base, {})
    assert empty.source is not None
    schema_of_scores = evolve(empty.schema, classes=None)
    terms = []
    for (_, output), member in np.ndenumerate(model.estimators_):
        tree = read_nodes(member, schema_of_scores, None)
        steps = tree.values * model.learning_rate * empty.source.scale
        weights, values = from_leaves(tree.end, tree.n, steps)
        terms.append(arrays_of(tree, output)._replace(weights=weights, values=values))
    return with_trees(empty, terms, empty.base)


def _from_histogram_boosting(model: BaseEstimator, estimator: str) -> TreeEnsemble:
    empty = _empty_ensemble(model, estimator, model._baseline_prediction, category_labels(model))
    # Its trees see the categorical columns first, as positions among the labels observed.
    column_order = np.argsort(~empty.schema.nominal, kind="stable")
    parts = [
        _linked_tree(predictor, column_order)
        for predictors in model._predictors
        for predictor in predictors
    ]
    trees = members_from(joined(parts), empty)
    outputs = list(range(len(empty.base))) * len(model._predictors)
    return evolve(empty, trees=tuple(trees), outputs=outputs)


def _linked_tree(predictor: "TreePredictor", column_order: Ints) -> LinkedTrees:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] != 0
    left_values = {
        node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        for node in np.flatnonzero(~is_leaf & (nodes["is_categorical"] != 0)).tolist()
    }
    return LinkedTrees(
        sizes=[len(nodes)],
        left=np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        feature=column_order[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_goes_right=nodes["missing_go_to_left"] == 0,
        weights=nodes["count"],
        values=nodes["value"],
        left_values=left_values,
    )
