"""An ensemble as one of scikit-learn's forests or boosted models.

They cannot load a model, so a stand-in is fitted and its trees are replaced.
"""

import copy
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from sklearn import ensemble as stock

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.labels import label_array
from treesearch.data.schema import Feature, Schema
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
from treesearch.interop.sklearn_trees import to_sklearn
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import sets_of

_MAX_CATEGORIES = 255
_OFFER = 'give library="lightgbm", or library="sklearn-boosting" for HistGradientBoosting'


def to_model(ensemble: TreeEnsemble, *, boosting: bool) -> Any:
    schema, source, link = ensemble.schema, ensemble.source, ensemble.link
    if ensemble.missing is not None or any(feature.is_open for feature in schema.features):
        raise DataError(
            "scikit-learn would read this model's category codes or its missing value otherwise; "
            "leave library= out, or use to_onnx"
        )
    task = "Regressor" if schema.is_regression else "Classifier"
    if source and source.estimator in ESTIMATORS["sklearn"] and not boosting:
        family = source.estimator.removesuffix("Regressor").removesuffix("Classifier")
    elif link == "identity" and not schema.is_regression and not boosting:
        family = "RandomForest"
    else:
        family = "HistGradientBoosting"
    name = family + task
    if not family.startswith("Hist") and (schema.nominal.any() or not ensemble.float32):
        raise DataError(f"a {name} has only numeric tests in float32; use to_onnx, or {_OFFER}")
    if family in FORESTS:
        if link != "identity":
            raise DataError(f"a {name} takes a mean, and cannot hold the {link} link; {_OFFER}")
        model = _forest(ensemble, getattr(stock, name))
    elif family == "GradientBoosting":
        model = _boosted(ensemble, getattr(stock, name))
    else:
        model = _histograms(ensemble, getattr(stock, name))
    if schema.classes is not None:
        model.classes_ = label_array(schema.classes)
        if hasattr(model, "_label_encoder"):
            model._label_encoder.classes_ = model.classes_
    return model


def _stand_in(model: Any, ensemble: TreeEnsemble, rows: int = 4) -> Any:
    """The model, fitted on rows that have every class and every category."""
    schema = ensemble.schema
    count, columns = len(schema.classes or (0, 1)), {}
    rows = max(rows * count, *schema.arities)
    for index, feature in enumerate(schema.features):
        labels = typed_labels(ensemble, index) or (0.0,)
        columns[feature.name] = [labels[row % len(labels)] for row in range(rows)]
    X = pd.DataFrame(columns)
    return model.fit(X if schema.named else X.to_numpy(), np.arange(rows) % count + 1)


def _member(tree: Tree, values: Floats, classes: int | None) -> Any:
    """A stock tree with these values, which need not be shares."""
    features = [Feature(name) for name in tree.schema.names]
    schema = Schema(features, None if classes is None else range(classes), named=False)
    weights = np.maximum(tree.n, 1e-12)
    # Importances are worked out from impurities, so each node gets its leaves' variance.
    squares = branch_totals(tree.end, weights * (values**2).sum(axis=1)) / weights
    impurity = np.maximum(squares - (values**2).sum(axis=1), 0.0)
    member = to_sklearn(
        evolve(
            tree,
            schema=schema,
            counts=np.repeat(weights[:, None] / values.shape[1], values.shape[1], axis=1),
            recorded=Recorded(np.zeros_like(values), impurity),
            origin=Origin("squared_error" if classes is None else "gini"),
        )
    )
    member.tree_.value[:, 0, :] = values
    return member


def _forest(ensemble: TreeEnsemble, kind: Any) -> Any:
    model = _stand_in(kind(n_estimators=1, random_state=0), ensemble)
    classes = ensemble.schema.classes
    trees = list(zip(ensemble.trees, ensemble.outputs, strict=True)) or [(lone_leaf(ensemble), 0)]
    model.estimators_, model.n_estimators = [], len(trees)
    for tree, output in trees:
        values = np.tile(ensemble.base, (tree.n_nodes, 1))
        values[:, slice(None) if output is None else [output]] += len(trees) * tree.values
        model.estimators_.append(_member(tree, values, (classes and len(classes)) or None))
    if hasattr(model, "estimators_features_"):
        model.estimators_features_ = [np.arange(model.n_features_in_)] * len(trees)
    return model


def _loss_settings(ensemble: TreeEnsemble, kind: Any) -> dict[str, Any]:
    """The settings under which a boosted model has the ensemble's link."""
    source, classes, link = ensemble.source, ensemble.schema.classes, ensemble.link
    own = source.objective if source and source.estimator == kind.__name__ else ""
    if classes is not None and link in ("logistic", "softmax") and len(classes) > 1:
        return {"loss": own if own == "exponential" and link == "logistic" else "log_loss"}
    if classes is None and link == "identity":
        return {"loss": own if own in ("absolute_error", "huber") else "squared_error"}
    if link == "exp" and kind is stock.HistGradientBoostingRegressor:
        return {"loss": own if own == "gamma" else "poisson"}
    raise DataError(
        f"a {kind.__name__} has no loss for the {link} link; leave library= out, or use to_onnx"
    )


def _rounds(ensemble: TreeEnsemble, scale: float = 1.0) -> list[list[Term]]:
    """For two classes scikit-learn has one score: the second less the first."""
    rounds = whole_rounds(ensemble, scale)
    if len(ensemble.base) != 2:
        return rounds
    return [[own] for first, second in rounds for own in (Term(first.tree, -first.values), second)]


def _boosted(ensemble: TreeEnsemble, kind: Any) -> Any:
    loss = _loss_settings(ensemble, kind)
    model = _stand_in(kind(n_estimators=1, init="zero", learning_rate=1.0, **loss), ensemble)
    rounds = _rounds(ensemble, 2.0 if loss["loss"] == "exponential" else 1.0)
    model.estimators_ = np.empty((len(rounds), len(rounds[0])), object)
    for at in np.ndindex(model.estimators_.shape):
        tree, values = rounds[at[0]][at[1]]
        model.estimators_[at] = _member(tree, values[:, None], None)
    model.n_estimators = model.n_estimators_ = len(rounds)
    model.train_score_ = np.zeros(len(rounds))
    return model


def _histograms(ensemble: TreeEnsemble, kind: Any) -> Any:
    schema, rounds = ensemble.schema, _rounds(ensemble)
    if schema.arities.max() > _MAX_CATEGORIES:
        raise DataError(
            f'a {kind.__name__} takes {_MAX_CATEGORIES} categories at most; give library="lightgbm"'
        )
    nominal = np.array(schema.nominal) if schema.nominal.any() else None
    settings = {"max_iter": 1, "early_stopping": False, "categorical_features": nominal}
    model = _stand_in(kind(**settings, **_loss_settings(ensemble, kind)), ensemble)
    # Its trees see the categorical columns first, as positions among the sorted labels.
    place = np.argsort(np.argsort(~schema.nominal, kind="stable"))
    codes = {}
    for index in np.flatnonzero(schema.nominal).tolist():
        labels = typed_labels(ensemble, index)
        known = (
            model._preprocessor.named_transformers_["encoder"].categories_[place[index]].tolist()
        )
        codes[index] = np.array([known.index(label) for label in labels])
    blank = model._predictors[0][0]
    predictors = [[_predictor(blank, term, place, codes) for term in own] for own in rounds]
    model._predictors[:], model._baseline_prediction[:] = predictors, 0.0
    return model.set_params(max_iter=len(rounds))


def _predictor(blank: Any, term: Term, place: Any, codes: dict[int, Any]) -> Any:
    tree = term.tree
    predictor = copy.copy(blank)
    sets = sets_of(term.tree)
    nodes = predictor.nodes = np.zeros(tree.n_nodes, blank.nodes.dtype)
    nodes["left"], nodes["right"] = np.maximum(children_of(tree), 0)
    nodes["value"], nodes["count"] = term.values, np.maximum(np.round(tree.n), 1)
    nodes["feature_idx"] = np.where(tree.is_leaf, 0, place[tree.feature])
    nodes["num_threshold"] = np.where(np.isnan(tree.routes.cut), 0.0, tree.routes.cut)
    nodes["missing_go_to_left"], nodes["is_leaf"] = tree.unknown == 0, tree.is_leaf
    nodes["gain"], nodes["depth"] = gains_of(term), tree.node_depth
    bits = np.zeros((len(sets), 8), np.uint32)
    for slot, (at, first) in enumerate(sets.items()):
        nodes["is_categorical"][at], nodes["bitset_idx"][at] = 1, slot
        bits[slot] = bit_words(codes[int(tree.feature[at])][first], 8)
    predictor.raw_left_cat_bitsets = predictor.binned_left_cat_bitsets = bits
    return predictor
