"""XGBoost's models, read from their JSON."""

import json
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from treesearch.core.errors import LimitError
from treesearch.core.limits import MAX_CLASSES, MAX_VALUES
from treesearch.core.values import Array, Floats
from treesearch.data.encoding import default_names
from treesearch.data.schema import OTHER, Feature, Schema
from treesearch.interop.importing.nodes import RefusedError, categories_in, in_preorder
from treesearch.metrics.decisions import at_threshold
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.members import TreeArrays, with_trees
from treesearch.tree.routing import float32_cuts
from treesearch.tree.source import Source
from treesearch.tree.storage import require

ESTIMATORS = ("XGBRFClassifier", "XGBRFRegressor", "XGBClassifier", "XGBRegressor", "Booster")
_PLAIN = ("squarederror", "linear", "squaredlogerror", "pseudohubererror", "absoluteerror")
OBJECTIVES = {
    **{f"reg:{name}": "identity" for name in (*_PLAIN, "quantileerror")},
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp"),
    **dict.fromkeys(["survival:cox", "survival:aft"], "exp"),
    "binary:logitraw": "identity",
    "binary:hinge": "step",
}
RAW_DECISION = at_threshold(1 / (1 + math.exp(-0.5)), 1)
"""Under ``binary:logitraw``, the classifier compares the score itself with a half."""
_MAX_FEATURES = 2**21
"""A file may give only their number, and each takes memory."""


def from_xgboost(model: Any, estimator: str, X: Any) -> TreeEnsemble:
    booster = model if estimator == "Booster" else model.get_booster()
    missing = getattr(model, "missing", None)
    return from_document(json.loads(booster.save_raw("json")), X, estimator, missing)


def from_document(
    document: Any, X: Any, estimator: str | None = None, missing: float | None = None
) -> TreeEnsemble:
    """Without ``estimator``, the model is taken as the class that saved it would take it."""
    learner = document["learner"]
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    objective = learner["objective"]["name"]
    attributes = learner.get("attributes", {})
    _check_kind(booster["name"], objective, int(sizes.get("num_target", 1)))
    if estimator is None:
        saved_by = json.loads(attributes.get("scikit_learn", "{}")).get("_estimator_type")
        estimator = {"classifier": "XGBClassifier", "regressor": "XGBRegressor"}.get(
            saved_by, "Booster"
        )
    model = booster.get("gbtree", booster)["model"]
    link, classes = _task(objective, estimator, int(sizes["num_class"]))
    schema, labels = _columns(learner, model, classes, X)
    settings = {
        "objective": learner["objective"],
        "feature_types": learner.get("feature_types", []),
        "category_types": [own.get("type") for own in model.get("cats", {}).get("enc", [])],
    }
    empty = TreeEnsemble(
        schema=schema,
        base=_base(sizes["base_score"], objective, len(classes or ()) if link == "softmax" else 1),
        link=link,
        float32=True,
        missing=_missing(missing, schema),
        decision=RAW_DECISION if classes and objective == "binary:logitraw" else None,
        source=Source("xgboost", estimator, objective, 1.0, labels, json.dumps(settings)),
    )
    weights = booster.get("weight_drop", [1.0] * len(model["trees"]))
    listed = list(zip(model["trees"], model["tree_info"], weights, strict=True))
    # The estimators stop at the best round, and a booster does not.
    if estimator != "Booster" and "best_iteration" in attributes:
        rounds = int(attributes["best_iteration"]) + 1
        each = len(empty.base) * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        require(rounds > 0, "the best round is negative")
        starts = model.get("iteration_indptr")
        listed = listed[: starts[rounds] if starts else rounds * each]
    return with_trees(empty, (_tree(*own, schema) for own in listed), empty.base)


def _check_kind(booster: str, objective: str, targets: int) -> None:
    if booster not in ("gbtree", "dart"):
        raise RefusedError(f"the booster {booster!r} has no trees; fit with booster='gbtree'")
    if objective.startswith("rank:"):
        raise RefusedError(f"this model is a ranker ({objective}); give a classifier or regressor")
    if objective not in OBJECTIVES:
        raise RefusedError(
            f"the objective {objective!r} is unknown; fit with one of {', '.join(OBJECTIVES)}"
        )
    if targets != 1:
        raise RefusedError(f"this model has {targets} targets; fit one model for each")


def _task(objective: str, estimator: str, count: int) -> tuple[str, tuple[int, ...] | None]:
    link = OBJECTIVES[objective]
    if link == "softmax":
        require(1 <= count <= MAX_CLASSES, f"it has {count} classes")
        return link, tuple(range(count))
    if not estimator.endswith("Classifier"):
        two = estimator == "Booster" and objective in ("binary:logistic", "binary:hinge")
        return link, (0, 1) if two else None
    if objective == "binary:logitraw":
        return "logistic", (0, 1)
    if link not in ("logistic", "step"):
        raise RefusedError(
            f"the objective {objective!r} gives a classifier no probabilities; "
            "give model.get_booster() for its numbers"
        )
    return link, (0, 1)


def _base(spelled: str, objective: str, width: int) -> Floats:
    """The base is saved after the link, and XGBoost undoes that in float32."""
    with np.errstate(all="ignore"):
        base = np.array(json.loads(spelled), np.float32)
        link = OBJECTIVES[objective]
        if link == "logistic":
            base = -np.log(1 / np.clip(base, np.float32(1e-6), 1 - np.float32(1e-6)) - 1)
        elif link == "exp":
            base = np.log(base)
    return np.broadcast_to(base, width).astype(np.float64)


def _missing(marker: float | None, schema: Schema) -> tuple[float, float] | None:
    """The numbers that equal the marker once they are cast to float32."""
    if marker is None or math.isnan(marker):
        return None
    if schema.nominal.any() or math.isinf(marker):
        raise RefusedError(
            f"missing={marker} cannot be read if it is infinite or the model has categories; "
            "put NaN in its place in the data, and call set_params(missing=numpy.nan)"
        )
    own = np.float32(marker)
    below, top = float32_cuts(np.array([np.nextafter(own, np.float32(-np.inf)), own], np.float64))
    return math.nextafter(below, math.inf), float(top)


def spelled_labels(labels: Sequence[str]) -> dict[str, list[int]]:
    """Text as XGBoost keeps it. It counts characters but stores bytes, and so cuts them short."""
    offsets = [0, *accumulate(map(len, labels))]
    content = np.frombuffer("".join(labels).encode()[: offsets[-1]], np.int8)
    return {"offsets": offsets, "values": content.tolist()}


def _labels(stored: Any, given: list[Any] | None, name: str) -> list[Any] | None:
    if not stored or not stored["values"]:
        return given  # Before version 3.1 only codes were kept.
    if "offsets" not in stored:
        require(all(type(label) is int for label in stored["values"]), "a label is not whole")
        return list(stored["values"])
    content = bytes(byte % 256 for byte in stored["values"])
    pieces = [content[start:end] for start, end in pairwise(stored["offsets"])]
    if content.isascii():
        labels = [piece.decode() for piece in pieces]
        # What was cut off may have been all that is not ASCII.
        return given if given and _same(given, stored) else labels
    if len(set(pieces)) < len(pieces):
        raise RefusedError(
            f"XGBoost confuses the categories of {name!r}, since they are not ASCII; "
            "rename them, and fit again"
        )
    if not given or not _same(given, stored):
        raise RefusedError(
            f"XGBoost damages the categories of {name!r}, since they are not ASCII; "
            "give the training data frame too, as from_model(model, X), whose save gives a file "
            "that the commands read"
        )
    return given


def _same(labels: list[Any], stored: Any) -> bool:
    return all(isinstance(label, str) for label in labels) and spelled_labels(labels) == stored


def _columns(learner: Any, model: Any, classes: Any, X: Any) -> tuple[Schema, Any]:
    count = int(learner["learner_model_param"]["num_feature"])
    if count > _MAX_FEATURES:
        raise LimitError(
            f"the model has {count:,} features, past the limit of {_MAX_FEATURES:,}; fit on fewer"
        )
    names = learner.get("feature_names") or default_names(count)
    require(len(names) == count and all(isinstance(n, str) for n in names), "a name is wrong")
    # The highest code that is tested, for each feature that has categories.
    top = {index: 0 for index, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    for tree in model["trees"]:
        for node, codes in _sets(tree).items():
            if tree["left_children"][node] >= 0:
                index = tree["split_indices"][node]
                top[index] = max([top.get(index, 0), *codes])
    stored = model.get("cats", {}).get("enc") or [None] * count
    given = {str(X.columns[index]): own for index, own in categories_in(X).items()}
    features, labels = [], []
    for index, name in enumerate(names):
        own = _labels(stored[index], given.get(name), name) if index in top else None
        values = own
        if own is None and index in top:
            if top[index] + 2 > MAX_VALUES:
                raise RefusedError(
                    f"the codes of {name!r} pass the limit of {MAX_VALUES:,}; number them from 0"
                )
            values = [*range(top[index] + 1), OTHER]
        features.append(Feature(name, values))
        labels.append(own)
    named = bool(learner.get("feature_names"))
    return Schema(features, classes, "target" if classes is None else "class", named), labels


def _sets(tree: Any) -> dict[int, list[int]]:
    keys = "categories_nodes", "categories_segments", "categories_sizes"
    spans = zip(*(tree.get(key, []) for key in keys), strict=True)
    return {node: tree["categories"][start : start + size] for node, start, size in spans}


def _tree(tree: Any, output: int, weight: float, schema: Schema) -> TreeArrays:
    left, right = list(tree["left_children"]), list(tree["right_children"])
    feature = np.array(tree["split_indices"])
    unknown = 1 - np.array(tree["default_left"], int)
    require(feature.dtype.kind == "i" and type(output) is int, "an index is not whole")
    with np.errstate(over="ignore"):
        conditions = np.array(tree["split_conditions"], np.float32)
        # "Less than" is "up to the number before".
        threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64)
    width = int(tree["tree_param"].get("size_leaf_vector", 1))
    values = conditions if width <= 1 else _vectors(tree, width)
    subsets: dict[int, Any] = {}
    for node, codes in _sets(tree).items():
        if left[node] >= 0:  # The listed codes go right.
            subsets[node] = set(range(schema.arities[feature[node]])).difference(codes)
    hessians = np.array(tree.get("sum_hessian", np.ones(len(left))), np.float64)
    columns = feature, threshold, unknown, hessians, values.astype(np.float64) * float(weight)
    return in_preorder(left, right, columns, subsets, output if width <= 1 else None)


def _vectors(tree: Any, width: int) -> Array:
    if "leaf_weights" not in tree:
        return np.array(tree["base_weights"], np.float32).reshape(-1, width)
    # A leaf's right child is its row among the leaves.
    rows = np.where(np.array(tree["left_children"]) < 0, tree["right_children"], 0)
    vectors: Array = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[rows]
    return vectors
