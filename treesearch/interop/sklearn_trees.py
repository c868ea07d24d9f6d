"""Trees from and to fitted scikit-learn estimators."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Literal

import numpy as np
from attrs import evolve
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.tree import BaseDecisionTree

from treesearch.core.errors import DataError, DataWarning, check_choice, check_whole
from treesearch.core.values import Array
from treesearch.data.dataset import Data, Dataset, conform, is_pair
from treesearch.data.encoding import checked_weights, default_names
from treesearch.data.labels import Label, label_array, positions_in
from treesearch.data.schema import Feature, Schema
from treesearch.growing.cart import Cart, plain_nodes, read_nodes, stock_estimator
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree, check_tree


def schema_of(model: BaseEstimator) -> Schema:
    """Return the columns of a fitted tree or ensemble of trees. Anything else is refused."""
    name = type(model).__name__
    is_boosted = isinstance(model, GradientBoostingClassifier | GradientBoostingRegressor)
    if is_boosted or "Boosting" in name:
        raise DataError(
            f"a {name} is not supported: its trees fit gradients, not the target; "
            "use a tree, a random forest, extra trees or bagging"
        )
    if not isinstance(model, BaseDecisionTree) and not hasattr(model, "n_estimators"):
        fix = "give its last step" if hasattr(model, "steps") else "give one of those"
        raise DataError(f"a {name} is not a scikit-learn tree or ensemble of trees; {fix}")
    members = _members_of(model)
    if not hasattr(model, "tree_") and not members:
        raise DataError(f"this {name} is not fitted; call its fit method first")
    # Bagging does not record its outputs, but its members do.
    first = members[0] if members else model
    if getattr(first, "n_outputs_", 1) > 1:
        raise DataError(f"this {name} is multi-output; fit one model for each target")
    return fitted_schema(model, category_labels(model))


def _members_of(model: BaseEstimator) -> list[BaseEstimator]:
    """An ensemble's fitted members. A single tree has none."""
    return list(getattr(model, "estimators_", ()))


def fitted_schema(model: BaseEstimator, labels: Mapping[int, list[Label]]) -> Schema:
    """Return the columns and classes of a fitted estimator, given its `category_labels`."""
    named = hasattr(model, "feature_names_in_")
    names = model.feature_names_in_ if named else default_names(model.n_features_in_)
    features = [Feature(str(name), labels.get(index)) for index, name in enumerate(names)]
    classes = getattr(model, "classes_", None)
    return Schema(features, classes, "target" if classes is None else "class", named)


def category_labels(model: BaseEstimator) -> dict[int, list[Label]]:
    """Return the labels of each of a model's ``categorical_features``, in the order of codes."""
    is_categorical = vars(model).get("is_categorical_")
    if is_categorical is None:
        return {}
    if vars(model).get("_preprocessor") is None:
        raise DataError(
            "this tree is part of a forest, which keeps the labels of its categories; "
            "give the forest, and choose the tree with member="
        )
    _, encoder, _ = model._preprocessor.transformers_[0]
    labels = {}
    for index, seen in zip(np.flatnonzero(is_categorical), encoder.categories_, strict=True):
        if any(label is None for label in seen):
            raise DataError(
                f"this {type(model).__name__} takes None for a category of column {index}, apart "
                "from NaN; put NaN or a label in its place, and fit again"
            )
        labels[int(index)] = [label for label in seen.tolist() if label == label]  # Not NaN.
    return labels


def _grower_of(tree: BaseDecisionTree) -> Cart:
    """What grows trees with this one's settings. `Cart` finds categories in the schema."""
    settings = tree.get_params()
    if "categorical_features" in settings:
        settings["categorical_features"] = None
    return Cart(**settings)


def _check_member(model: BaseEstimator, member: int | None) -> None:
    name = type(model).__name__
    members = _members_of(model)
    if not members:
        raise DataError(f"a {name} has no members; leave member= out")
    if member is None:
        raise DataError(f"this {name} has {len(members)} trees; choose one with member=")
    check_whole("member", member, 0)
    if member >= len(members):
        raise DataError(f"member must be below {len(members)}, the number of trees; got {member}")
    if not isinstance(members[member], BaseDecisionTree):
        member_type = type(members[member]).__name__
        raise DataError(f"the members are of type {member_type}; only scikit-learn's trees convert")


def from_sklearn(model: BaseEstimator, member: int | None = None) -> Tree:
    """A copy of a fitted scikit-learn tree, or of tree number ``member`` of an ensemble.

    Nodes keep scikit-learn's ids. A member takes its classes and features from the ensemble.
    Weights that sum to 1, as in boosting, are scaled to sum to the number of rows.

    Args:
        model: A fitted decision tree or extra tree; or a forest, a bagging model or AdaBoost.
        member: The position of the tree in an ensemble.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from_sklearn(DecisionTreeClassifier().fit([[1], [2]], [0, 1])).n_leaves
    2
    """
    schema = schema_of(model)
    if getattr(model, "monotonic_cst", None) is not None:
        warnings.warn(
            "under monotonic_cst, scikit-learn keeps clipped predictions in place of the training "
            "statistics; prune on a holdout, since methods that read those statistics are inexact",
            DataWarning,
            stacklevel=2,
        )
    if member is None and isinstance(model, BaseDecisionTree):
        classes = None if schema.classes is None else np.arange(len(schema.classes))
        return evolve(read_nodes(model, schema, classes), grower=_grower_of(model))
    _check_member(model, member)
    return member_tree(model, schema, int(member or 0))


def member_tree(model: BaseEstimator, schema: Schema, member: int) -> Tree:
    """Return one tree of an ensemble, with the ensemble's features and classes."""
    estimator = model.estimators_[member]
    # AdaBoost fits its members on the labels, and the other ensembles on their positions.
    if schema.classes is None:
        classes = None
    elif "estimator_weights_" in vars(model):  # It is AdaBoost.
        classes = positions_in(schema.classes, estimator.classes_)
    else:
        classes = estimator.classes_.astype(int)
    # Bagging may give each member only some of the features.
    every_feature = list(range(len(schema.features)))
    features_of_members = vars(model).get("estimators_features_")
    features = every_feature if features_of_members is None else features_of_members[member]
    tree = read_nodes(estimator, schema, classes, np.asarray(features))
    can_regrow = sorted(features) == every_feature
    return evolve(tree, grower=_grower_of(estimator) if can_regrow else None)


def out_of_bag(model: BaseEstimator, member: int, data: Data) -> Dataset:
    """The rows of an ensemble's training data that one member never saw: a free holdout.

    Args:
        model: The fitted forest or bagging model.
        member: The position of the tree in it.
        data: All the rows that the model was fitted to, in their order.
    """
    schema = schema_of(model)
    _check_member(model, member)
    # Weights are put back last, since dropping rows of zero weight would shift the positions.
    weights = data[2] if is_pair(data) and len(data) == 3 else None
    data = conform(schema, data if weights is None else data[:2])  # type: ignore[index]
    if weights is not None:
        data = evolve(data, weights=checked_weights(weights, len(data)))
    if not hasattr(model, "estimators_samples_"):
        raise DataError(f"a {type(model).__name__} draws no samples of rows; use a holdout")
    if len(data) != vars(model).get("_n_samples", len(data)):
        raise DataError(
            f"the model was fitted on {model._n_samples} rows, but {len(data)} were given; "
            "give its training rows, in their order"
        )
    unseen = np.setdiff1d(np.arange(len(data)), model.estimators_samples_[member])
    if not len(unseen):
        raise DataError("this member saw every row; fit with bootstrap=True, or use a holdout")
    return data.take(unseen[data.weights[unseen] > 0])


def to_sklearn(tree: Tree, *, unknown: Literal["refuse", "heavier"] = "refuse") -> BaseDecisionTree:
    """A native, fitted scikit-learn tree that holds only this tree's nodes.

    scikit-learn has binary numeric tests only, compares in float32, and sends a missing value
    down one branch. Where this tree would share it out, it goes down the heavier. If the tree was
    grown on missing values, that changes predictions, so ``unknown="heavier"`` must be given.

    Args:
        tree: A tree with binary numeric tests.
        unknown: "heavier", to accept that change.
    """
    check_choice("unknown", unknown, ("refuse", "heavier"))
    _check_expressible(tree, unknown)
    settings = dict(tree.grower.settings) if isinstance(tree.grower, Cart) else {}
    if tree.recorded.rows is None:  # The tree was recounted, so it may break the constraints.
        settings.pop("monotonic_cst", None)
    model = stock_estimator(tree.schema, {"criterion": tree.origin.criterion, **settings})
    n_features = len(tree.schema.features)
    n_outputs = tree.values.shape[1]
    # Fitting a stand-in yields the constructor and state of whichever version is installed.
    stand_in = stock_estimator(tree.schema, {})
    n_rows = 4 * n_outputs  # The rows are made up. They need only the right shape and every class.
    stand_in.fit(np.zeros((n_rows, max(n_features, 1))), np.arange(n_rows) % n_outputs)
    fitted = {name: value for name, value in vars(stand_in).items() if name.endswith("_")}
    vars(model).update(fitted)
    build, arguments, state = stand_in.tree_.__reduce__()
    state.update(
        max_depth=tree.depth,
        node_count=tree.n_nodes,
        nodes=_native_nodes(tree),
        values=tree.values[:, None, :].copy(),
    )
    model.tree_ = build(*arguments)
    model.tree_.__setstate__(state)
    if tree.schema.classes is not None:
        model.classes_ = label_array(tree.schema.classes)
    if tree.schema.named and n_features:
        model.feature_names_in_ = np.array(tree.schema.names, dtype=object)
    return model


def _check_expressible(tree: Tree, unknown: str) -> None:
    check_tree(tree)
    for index in np.unique(tree.routes.feature[~tree.is_leaf]):
        if (feature := tree.schema.features[index]).values is not None:
            raise DataError(
                f"scikit-learn cannot express this tree: it tests the categorical feature "
                f"{feature.name!r}, and scikit-learn's splits are binary and numeric; encode the "
                "feature as numbers before growing, or use TreeClassifier"
            )
    if tree.origin.too_fine and tree.n_nodes > 1:
        raise DataError(
            "scikit-learn cannot express this tree: it compares in float32, and the tree was cut "
            "between closer values than that; subtract the features' means before growing"
        )
    shares_out = (tree.unknown[~tree.is_leaf] == SPREAD).any()
    if tree.origin.saw_unknowns and shares_out and unknown == "refuse":
        raise DataError(
            "scikit-learn cannot express this tree: it shares missing values among branches; "
            'pass unknown="heavier" to send them down the heavier branch instead'
        )


def _native_nodes(tree: Tree) -> Array:
    """The tree's nodes as scikit-learn's records."""
    plain_split, plain_leaf = plain_nodes()[:2]
    splits = np.flatnonzero(~tree.is_leaf)
    left = splits + 1
    right = tree.end[left]
    nodes: Array = np.zeros(tree.n_nodes, dtype=plain_nodes().dtype)
    nodes[:] = plain_leaf
    nodes[splits] = plain_split
    nodes["left_child"][splits] = left
    nodes["right_child"][splits] = right
    nodes["feature"][splits] = tree.feature[splits]
    # Rounding a threshold as the values will be rounded keeps a value equal to it on the left.
    precision = np.float64 if tree.float32 else np.float32
    nodes["threshold"][splits] = tree.threshold[splits].astype(precision)
    unknown = tree.unknown[splits]
    left_is_heavier = tree.n[left] >= tree.n[right]
    nodes["missing_go_to_left"][splits] = np.where(unknown == SPREAD, left_is_heavier, unknown == 0)
    nodes["impurity"] = tree.impurity
    nodes["n_node_samples"] = np.round(tree.n) if tree.recorded.rows is None else tree.recorded.rows
    nodes["weighted_n_node_samples"] = tree.n
    return nodes
