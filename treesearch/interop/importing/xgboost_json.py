"""XGBoost's models, read from their JSON."""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Array, Floats
from treesearch.data.labels import Label
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.source import Source
from treesearch.interop import xgboost_format as layout
from treesearch.interop.importing import notices
from treesearch.interop.importing.nodes import LinkedTrees, joined, members_from
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.probes import check_against
from treesearch.interop.importing.training_frame import FrameColumns
from treesearch.interop.importing.xgboost_columns import listed_codes, read_columns
from treesearch.interop.xgboost_format import LINKS, LearnerFields, StoredTree, XGBoostDocument
from treesearch.tree.routing import float32_cuts
from treesearch.tree.storage import require
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    from xgboost import Booster, XGBModel

NEWEST_TESTED = (3, 4)
_ESTIMATOR_OF_TYPE = {"classifier": "XGBClassifier", "regressor": "XGBRegressor"}


def from_xgboost(model: "Booster | XGBModel", estimator: str, frame: FrameColumns) -> TreeEnsemble:
    """Read a fitted estimator or booster, and check the result against it."""
    is_booster = estimator == "Booster"
    booster = model if is_booster else model.get_booster()
    document = json.loads(booster.save_raw("json"))
    ensemble = _read(document, frame, estimator, None if is_booster else model.missing)
    objective = document["learner"]["objective"]["name"]
    # Under these objectives XGBoost gives no probabilities, so the scores are compared.
    by_scores = objective == "binary:logitraw" or (is_booster and objective == "multi:softmax")

    def predict(rows: Floats) -> Array:
        if is_booster:
            kind = "margin" if by_scores else "value"
            outputs = model.inplace_predict(rows, predict_type=kind, validate_features=False)
        elif by_scores:
            outputs = model.predict(rows, output_margin=True)
        elif estimator.endswith("Classifier"):
            outputs = model.predict_proba(rows)
        else:
            outputs = model.predict(rows)
        return np.asarray(outputs)

    check_against(ensemble, predict, by_scores=by_scores)
    return ensemble


def from_file(document: XGBoostDocument, frame: FrameColumns) -> TreeEnsemble:
    """Read a saved model as the class that saved it would, and warn of what is in doubt."""
    _warn_of_novelties(document)
    saved_by = json.loads(document["learner"].get("attributes", {}).get("scikit_learn", "{}"))
    estimator = _ESTIMATOR_OF_TYPE.get(saved_by.get("_estimator_type"), "Booster")
    # Estimators before version 2.0 saved their settings, and some their class labels.
    class_labels = saved_by.get("_le", {}).get("classes_")
    ensemble = _read(document, frame, estimator, saved_by.get("missing"), class_labels)
    if ensemble.schema.named:
        unlabelled = [feature.name for feature in ensemble.schema.features if feature.is_open]
        notices.warn_of_missing_labels("XGBoost", unlabelled)
    return ensemble


def _warn_of_novelties(document: XGBoostDocument) -> None:
    version = document["version"]
    if tuple(version[:2]) > NEWEST_TESTED:
        spelled, newest = (".".join(map(str, parts)) for parts in (version, NEWEST_TESTED))
        notices.warn_of_newer_version("XGBoost", spelled, newest)
    _check_kind(document["learner"])
    notices.warn_of_unknown_fields("XGBoost", notices.unknown_in(_sections(document)))


def _sections(document: XGBoostDocument) -> Iterator[tuple[Mapping[str, object], type]]:
    """Each part of the document, with the class that lists its known fields."""
    learner = document["learner"]
    booster = learner["gradient_booster"]
    model = _tree_list(learner)
    yield document, XGBoostDocument
    yield learner, LearnerFields
    yield learner["learner_model_param"], layout.LearnerShape
    yield learner["objective"], layout.ObjectiveFields
    yield booster, layout.GradientBooster
    yield booster.get("gbtree", booster), layout.GradientBooster
    yield model, layout.TreeList
    yield model["gbtree_model_param"], layout.TreeCounts
    if "cats" in model:
        yield model["cats"], layout.Categories
        for stored in model["cats"]["enc"]:
            yield stored, layout.StoredLabels
    for tree in model["trees"]:
        yield tree, StoredTree
        yield tree["tree_param"], layout.TreeShape


def _tree_list(learner: LearnerFields) -> layout.TreeList:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _read(
    document: XGBoostDocument,
    frame: FrameColumns,
    estimator: str,
    missing: float | None,
    class_labels: list[Label] | None = None,
) -> TreeEnsemble:
    learner = document["learner"]
    _check_kind(learner)
    shape = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    model = _tree_list(learner)
    link, n_classes = _task(objective, estimator, int(shape["num_class"]))
    classes = (class_labels or range(n_classes)) if n_classes else None
    whole_labels = tuple(document["version"][:2]) >= layout.WHOLE_LABELS_SINCE
    columns = read_columns(learner, model, frame, whole_labels=whole_labels)
    schema = Schema(columns.features, classes, "class" if classes else "target", columns.named)
    settings: layout.XGBoostSettings = {
        "objective": learner["objective"],
        "feature_types": learner.get("feature_types", []),
        "category_types": [stored.get("type") for stored in columns.stored],
    }
    if whole_labels:
        settings["whole_labels"] = True
    empty = TreeEnsemble(
        schema=schema,
        base=_base(shape["base_score"], objective, n_classes if link == "softmax" else 1),
        link=link,
        float32=True,
        missing=_missing_range(missing, schema),
        decision=layout.RAW_DECISION if classes and objective == "binary:logitraw" else None,
        source=Source("xgboost", estimator, objective, 1.0, columns.labels, json.dumps(settings)),
    )
    # The estimators stop at the best round, and a booster does not.
    n_trees = None if estimator == "Booster" else _trees_to_best_round(learner, len(empty.base))
    return _with_trees(empty, learner, n_trees)


def _check_kind(learner: LearnerFields) -> None:
    booster = learner["gradient_booster"]["name"]
    objective = learner["objective"]["name"]
    n_targets = int(learner["learner_model_param"].get("num_target", 1))
    if booster not in ("gbtree", "dart"):
        raise RefusedError(f"the booster {booster!r} has no trees; fit with booster='gbtree'")
    if objective.startswith("rank:"):
        raise RefusedError(f"this model is a ranker ({objective}); give a classifier or regressor")
    if objective not in LINKS:
        raise RefusedError(
            f"the objective {objective!r} is unknown; fit with one of {', '.join(LINKS)}"
        )
    if n_targets != 1:
        raise RefusedError(f"this model has {n_targets} targets; fit one model for each")


def _task(objective: str, estimator: str, num_class: int) -> tuple[str, int]:
    """The link, and the number of classes, which is 0 for a regression."""
    link = LINKS[objective]
    if link == "softmax":
        require(1 <= num_class <= MAX_CLASSES, f"it has {num_class} classes")
        return link, num_class
    if estimator == "Booster" and objective in ("binary:logistic", "binary:hinge"):
        return link, 2
    if not estimator.endswith("Classifier"):
        return link, 0
    if objective == "binary:logitraw":
        return "logistic", 2
    if link not in ("logistic", "step"):
        raise RefusedError(
            f"the objective {objective!r} gives a classifier no probabilities; "
            "give model.get_booster() for its numbers"
        )
    return link, 2


def _base(base_score: str, objective: str, n_outputs: int) -> Floats:
    """The score before any tree. It is saved after the link, which XGBoost undoes in float32."""
    with np.errstate(all="ignore"):
        base = np.array(json.loads(base_score), np.float32)
        if LINKS[objective] == "logistic":
            probability = np.clip(base, np.float32(1e-6), 1 - np.float32(1e-6))
            base = -np.log(1 / probability - 1)
        elif LINKS[objective] == "exp":
            base = np.log(base)
    return np.broadcast_to(base, n_outputs).astype(np.float64)


def _missing_range(marker: float | None, schema: Schema) -> tuple[float, float] | None:
    """The least and the greatest number that equal ``missing=`` once they are cast to float32."""
    if marker is None or math.isnan(marker):
        return None
    if schema.nominal.any() or math.isinf(marker):
        raise RefusedError(
            f"missing={marker} cannot be read if it is infinite or the model has categories; "
            "put NaN in its place in the data, and call set_params(missing=numpy.nan)"
        )
    single = np.float32(marker)
    previous = np.nextafter(single, np.float32(-np.inf))
    # The range starts just above the greatest number that is cast to the previous float32.
    below, greatest = float32_cuts(np.array([previous, single], np.float64))
    return math.nextafter(below, math.inf), float(greatest)


def _trees_to_best_round(learner: LearnerFields, n_outputs: int) -> int | None:
    """How many trees count after early stopping, or None if all do."""
    attributes = learner.get("attributes", {})
    if "best_iteration" not in attributes:
        return None
    model = _tree_list(learner)
    n_rounds = int(attributes["best_iteration"]) + 1
    require(n_rounds > 0, "the best round is negative")
    if model.get("iteration_indptr"):
        return model["iteration_indptr"][n_rounds]
    if "num_parallel_tree" in model["gbtree_model_param"]:
        return n_rounds * n_outputs * int(model["gbtree_model_param"]["num_parallel_tree"])
    # The oldest files give the number of parallel trees only through this limit.
    return int(attributes.get("best_ntree_limit", n_rounds)) * n_outputs


def _with_trees(empty: TreeEnsemble, learner: LearnerFields, n_trees: int | None) -> TreeEnsemble:
    """The empty ensemble with the model's first ``n_trees`` trees, or with all if that is None."""
    model = _tree_list(learner)
    # The dart booster scales each tree. Where it keeps the weights depends on the version.
    dart_weights = learner["gradient_booster"].get("weight_drop") or model.get("weight_drop")
    weights = dart_weights or [1.0] * len(model["trees"])
    listed = list(zip(model["trees"], model["tree_info"], weights, strict=True))[:n_trees]
    trees: list[Tree] = []
    outputs: list[int | None] = []
    # Training may have gone on under another multi_strategy, so leaves can differ in width.
    for width, run in groupby(listed, key=lambda entry: _leaf_width(entry[0])):
        parts = []
        for tree, output, weight in run:
            require(type(output) is int, "an index is not whole")
            parts.append(_linked_tree(tree, float(weight), empty.schema))
            outputs.append(output if width == 1 else None)
        trees += members_from(joined(parts), empty)
    return evolve(empty, trees=tuple(trees), outputs=outputs)


def _leaf_width(tree: StoredTree) -> int:
    return max(int(tree["tree_param"].get("size_leaf_vector", 1)), 1)


def _linked_tree(tree: StoredTree, weight: float, schema: Schema) -> LinkedTrees:
    n_nodes = len(tree["left_children"])
    splits = zip(tree.get("split_type", []), tree["left_children"], strict=False)
    if any(kind not in (0, 1) for kind, left in splits if left >= 0):
        raise RefusedError("this model has a kind of split that is not known; upgrade treesearch")
    with np.errstate(over="ignore"):
        conditions = np.array(tree["split_conditions"], np.float32)
        # XGBoost tests x < condition, which in float32 is x ≤ the number just before it.
        threshold = np.nextafter(conditions, np.float32(-np.inf)).astype(np.float64)
    values = conditions if _leaf_width(tree) == 1 else _leaf_vectors(tree)
    left_values = {}
    for node, right_codes in listed_codes(tree).items():
        n_values = schema.arities[tree["split_indices"][node]]
        left_values[node] = tuple(sorted(set(range(n_values)).difference(right_codes)))
    return LinkedTrees(
        sizes=[n_nodes],
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=threshold,
        missing_goes_right=np.array(tree["default_left"], int) == 0,
        weights=np.array(tree.get("sum_hessian", np.ones(n_nodes)), np.float64),
        values=values.astype(np.float64) * weight,
        left_values=left_values,
    )


def _leaf_vectors(tree: StoredTree) -> Array:
    """Nodes × outputs, for a tree whose leaves hold vectors. A split's row means nothing."""
    width = _leaf_width(tree)
    if "leaf_weights" not in tree:
        return np.array(tree["base_weights"], np.float32).reshape(-1, width)
    # At a leaf, ``right_children`` holds the leaf's row in ``leaf_weights``.
    rows = np.where(np.array(tree["left_children"]) < 0, tree["right_children"], 0)
    vectors: Array = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[rows]
    return vectors
