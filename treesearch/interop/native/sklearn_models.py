"""An ensemble as one of scikit-learn's forests or boosted models.

They cannot load a model, so a stand-in is fitted and its trees are replaced.
"""

import copy
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from attrs import evolve
from sklearn import ensemble as sklearn_ensembles
from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree

from treesearch.core.errors import DataError
from treesearch.core.values import Floats, Ints
from treesearch.data.labels import label_array
from treesearch.data.schema import Feature, Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import typed_labels
from treesearch.interop.importing.models import ESTIMATORS, FORESTS
from treesearch.interop.native.rounds import (
    Term,
    bit_words,
    children_of,
    gains_of,
    lone_leaf,
    whole_rounds,
)
from treesearch.interop.sklearn_trees import category_labels, to_sklearn
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import sets_of

if TYPE_CHECKING:
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

_HISTOGRAM = "HistGradientBoosting"
_MAX_CATEGORIES = 255
_WORDS_IN_A_SET = 8
_ROWS_PER_CLASS = 4
_LEAST_WEIGHT = 1e-12
"""The weight of a node that no training row reached, since means are divided by the weights."""
_LIBRARY_ADVICE = 'give library="lightgbm", or library="sklearn-boosting" for HistGradientBoosting'


def to_model(ensemble: TreeEnsemble, *, boosting: bool) -> BaseEstimator:
    """Return the ensemble as its source's class or, with ``boosting``, as HistGradientBoosting."""
    schema, link = ensemble.schema, ensemble.link
    if ensemble.missing is not None or any(feature.is_open for feature in schema.features):
        raise DataError(
            "scikit-learn would misread this model's category codes or its missing value; "
            "leave library= out, or use to_onnx"
        )
    family = _HISTOGRAM if boosting else _family(ensemble)
    name = family + ("Regressor" if schema.is_regression else "Classifier")
    if family != _HISTOGRAM and (schema.nominal.any() or not ensemble.float32):
        raise DataError(
            f"a {name} is written with only numeric tests in float32; use to_onnx, or "
            f"{_LIBRARY_ADVICE}"
        )
    if family in FORESTS and link != "identity":
        raise DataError(
            f"a {name} takes a mean, and cannot hold the {link} link; {_LIBRARY_ADVICE}"
        )
    estimator = getattr(sklearn_ensembles, name)
    if family in FORESTS:
        model = _forest(ensemble, estimator)
    elif family == _HISTOGRAM:
        model = _histogram_boosting(ensemble, estimator)
    else:
        model = _gradient_boosting(ensemble, estimator)
    if schema.classes is not None:
        model.classes_ = label_array(schema.classes)
        if "_label_encoder" in vars(model):
            model._label_encoder.classes_ = model.classes_
    return model


def _family(ensemble: TreeEnsemble) -> str:
    """The name of the class to give back, without "Classifier" or "Regressor"."""
    source = ensemble.source
    if source and source.estimator in ESTIMATORS["sklearn"]:
        return source.estimator.removesuffix("Regressor").removesuffix("Classifier")
    if ensemble.link == "identity" and not ensemble.schema.is_regression:
        return "RandomForest"
    return _HISTOGRAM


def _fit_stand_in(model: BaseEstimator, ensemble: TreeEnsemble) -> BaseEstimator:
    """Fit the model on made-up rows that have every class and every category, and return it."""
    schema = ensemble.schema
    n_targets = len(schema.classes or (0, 1))
    n_rows = max(_ROWS_PER_CLASS * n_targets, *schema.arities)
    columns = {}
    for index, feature in enumerate(schema.features):
        labels = typed_labels(ensemble, index) or (0.0,)  # A numeric feature is all zeros.
        columns[feature.name] = [labels[row % len(labels)] for row in range(n_rows)]
    X = pd.DataFrame(columns)
    y = np.arange(n_rows) % n_targets + 1  # Some losses need it positive.
    return model.fit(X if schema.named else X.to_numpy(), y)


def _sklearn_tree(tree: Tree, values: Floats, n_classes: int | None) -> BaseDecisionTree:
    """A fitted scikit-learn tree with this tree's tests, which predicts ``values``.

    ``values`` is nodes × outputs, and need not be probabilities. The result is a classifier of
    ``n_classes`` classes, or a regressor if that is None.
    """
    # The members of scikit-learn's ensembles know columns and classes only by their positions.
    features = [Feature(name) for name in tree.schema.names]
    schema = Schema(features, None if n_classes is None else range(n_classes), named=False)
    weights = np.maximum(tree.n, _LEAST_WEIGHT)
    # Importances are worked out from impurities, so each node gets its leaves' variance.
    squares = (values**2).sum(axis=1)
    mean_squares = branch_totals(tree.end, weights * squares) / weights
    impurity = np.maximum(mean_squares - squares, 0.0)
    n_columns = values.shape[1]
    # Only each node's total count is exported, so its weight is shared evenly among the classes.
    even_counts = np.repeat(weights[:, None] / n_columns, n_columns, axis=1)
    # A classification `Tree` refuses negative values. So the tree is converted with zeros, and
    # the real values are written into the result.
    without_values = evolve(
        tree,
        schema=schema,
        counts=even_counts,
        recorded=Recorded(np.zeros_like(values), impurity),
        origin=Origin("squared_error" if n_classes is None else "gini"),
    )
    member = to_sklearn(without_values)
    member.tree_.value[:, 0, :] = values
    return member


def _forest(ensemble: TreeEnsemble, estimator: type[BaseEstimator]) -> BaseEstimator:
    model = _fit_stand_in(estimator(n_estimators=1, random_state=0), ensemble)
    classes = ensemble.schema.classes
    n_classes = None if classes is None else len(classes)
    trees = list(zip(ensemble.trees, ensemble.outputs, strict=True))
    if not trees:  # A forest needs a tree to carry the base.
        trees = [(lone_leaf(ensemble), 0)]
    model.n_estimators = len(trees)
    model.estimators_ = []
    for tree, output in trees:
        # The forest takes a mean, so each tree has the base and is scaled up.
        values = np.tile(ensemble.base, (tree.n_nodes, 1))
        columns = slice(None) if output is None else [output]
        values[:, columns] += len(trees) * tree.values
        model.estimators_.append(_sklearn_tree(tree, values, n_classes))
    if "estimators_features_" in vars(model):
        model.estimators_features_ = [np.arange(model.n_features_in_)] * len(trees)
    return model


def _loss_name(ensemble: TreeEnsemble, estimator: type[BaseEstimator]) -> str:
    """A loss that gives a boosted model the ensemble's link. The source's own is preferred."""
    source, classes, link = ensemble.source, ensemble.schema.classes, ensemble.link
    original = source.objective if source and source.estimator == estimator.__name__ else ""
    if classes is not None and link in ("logistic", "softmax") and len(classes) > 1:
        return original if original == "exponential" and link == "logistic" else "log_loss"
    if classes is None and link == "identity":
        return original if original in ("absolute_error", "huber") else "squared_error"
    if link == "exp" and estimator is sklearn_ensembles.HistGradientBoostingRegressor:
        return original if original == "gamma" else "poisson"
    raise DataError(
        f"a {estimator.__name__} has no loss for the {link} link; leave library= out, or use "
        "to_onnx"
    )


def _rounds(ensemble: TreeEnsemble, scale: float = 1.0) -> list[list[Term]]:
    """The ensemble's rounds, as scikit-learn's boosting takes them.

    It keeps one score for two classes: the second's less the first's. So a round of two terms
    becomes two rounds, in which the first class's term is negated.
    """
    rounds = whole_rounds(ensemble, scale)
    if len(ensemble.base) != 2:
        return rounds
    single_rounds = []
    for first, second in rounds:
        single_rounds += [[Term(first.tree, -first.values)], [second]]
    return single_rounds


def _gradient_boosting(ensemble: TreeEnsemble, estimator: type[BaseEstimator]) -> BaseEstimator:
    loss = _loss_name(ensemble, estimator)
    model = estimator(n_estimators=1, init="zero", learning_rate=1.0, loss=loss)
    _fit_stand_in(model, ensemble)
    # Under the exponential loss, scores are half the log-odds.
    rounds = _rounds(ensemble, scale=2.0 if loss == "exponential" else 1.0)
    model.estimators_ = np.empty((len(rounds), len(rounds[0])), object)
    for number, terms in enumerate(rounds):
        for output, term in enumerate(terms):
            model.estimators_[number, output] = _sklearn_tree(term.tree, term.values[:, None], None)
    model.n_estimators = model.n_estimators_ = len(rounds)
    model.train_score_ = np.zeros(len(rounds))
    return model


def _histogram_boosting(ensemble: TreeEnsemble, estimator: type[BaseEstimator]) -> BaseEstimator:
    schema = ensemble.schema
    if schema.arities.max() > _MAX_CATEGORIES:
        raise DataError(
            f"a {estimator.__name__} takes {_MAX_CATEGORIES} categories at most; "
            'give library="lightgbm"'
        )
    model = estimator(
        max_iter=1,
        early_stopping=False,
        categorical_features=np.array(schema.nominal) if schema.nominal.any() else None,
        loss=_loss_name(ensemble, estimator),
    )
    _fit_stand_in(model, ensemble)
    # Its trees see the categorical columns first, as positions among the sorted labels.
    feature_of_column = np.argsort(~schema.nominal, kind="stable")
    column_of = np.argsort(feature_of_column)
    codes = {
        index: np.array([sorted_labels.index(label) for label in typed_labels(ensemble, index)])
        for index, sorted_labels in category_labels(model).items()
    }
    template = model._predictors[0][0]
    rounds = _rounds(ensemble)
    model._predictors[:] = [
        [_predictor(template, term, column_of, codes) for term in terms] for terms in rounds
    ]
    model._baseline_prediction[:] = 0.0  # The first round holds the base.
    return model.set_params(max_iter=len(rounds))


def _predictor(
    template: "TreePredictor", term: Term, column_of: Ints, codes: dict[int, Ints]
) -> "TreePredictor":
    """One tree of HistGradientBoosting, as a copy of ``template`` with the term's nodes.

    By feature, ``column_of`` is the model's column, and ``codes`` its code of each category.
    """
    tree = term.tree
    nodes = np.zeros(tree.n_nodes, template.nodes.dtype)
    nodes["left"], nodes["right"] = np.maximum(children_of(tree), 0)
    nodes["is_leaf"] = tree.is_leaf
    nodes["value"] = term.values
    nodes["count"] = np.maximum(np.round(tree.n), 1)
    nodes["feature_idx"] = np.where(tree.is_leaf, 0, column_of[tree.feature])
    nodes["num_threshold"] = np.where(np.isnan(tree.routes.cut), 0.0, tree.routes.cut)
    nodes["missing_go_to_left"] = tree.unknown == 0
    nodes["gain"] = gains_of(term)
    nodes["depth"] = tree.node_depth
    sets = sets_of(tree)
    bitsets = np.zeros((len(sets), _WORDS_IN_A_SET), np.uint32)
    for slot, (at, left_values) in enumerate(sets.items()):
        nodes["is_categorical"][at] = 1
        nodes["bitset_idx"][at] = slot
        bitsets[slot] = bit_words(codes[int(tree.feature[at])][left_values], _WORDS_IN_A_SET)
    predictor = copy.copy(template)
    predictor.nodes = nodes
    predictor.raw_left_cat_bitsets = predictor.binned_left_cat_bitsets = bitsets
    return predictor
