"""An ensemble as XGBoost's JSON, and as its estimator or booster."""

import json
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.limits import MAX_VALUES
from treesearch.core.values import Array, Bools, Ints
from treesearch.data.labels import Label
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop import xgboost_format as layout
from treesearch.interop.exporting import needed, typed_labels
from treesearch.interop.native.rounds import Term, children_of, gains_of, lone_leaf, rounds_of
from treesearch.interop.xgboost_format import LINKS, ObjectiveFields, StoredLabels, XGBoostSettings
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import sets_of

if TYPE_CHECKING:
    from xgboost import Booster, XGBModel

_OBJECTIVE_OF_LINK = {
    "identity": "reg:squarederror",
    "logistic": "binary:logistic",
    "softmax": "multi:softprob",
    "exp": "count:poisson",
    "step": "binary:hinge",
}
_BASE = 0.5
"""From 3.1, XGBoost saves its base as a list, which older versions take for 0.5. With this base,
a model is right in those too, whichever version saves it."""
_TINY_SCORE = 1e-4
"""Scores smaller than this would lose most of their digits beside the base, in float32."""
_STEP_MARGIN = 2.0**-22
"""A score of just 0 is below the step, and rounding beside the base must not lift it over."""
_NO_PARENT = 2**31 - 1
_INT64_LABELS = 15
"""XGBoost's number for the type of labels that are 64-bit integers."""


def to_model(ensemble: TreeEnsemble) -> "Booster | XGBModel":
    """Return the ensemble as an estimator or booster of the installed XGBoost."""
    _check_precision(ensemble)
    xgboost = needed("xgboost")
    version = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
    content = to_bytes(ensemble, whole_labels=version >= layout.WHOLE_LABELS_SINCE)
    classes = ensemble.schema.classes or ()
    if classes != tuple(range(len(classes))):
        raise DataError(
            "XGBoost numbers the classes from 0, and would lose this model's labels; "
            'give library="lightgbm"'
        )
    estimator = _estimator(ensemble)
    model = vars(xgboost)[estimator]()
    model.load_model(bytearray(content))
    if estimator != "Booster":
        # Loading clears this, and the booster's own files should have it.
        model.get_booster().set_attr(scikit_learn=_estimator_attribute(ensemble))
    if ensemble.missing is not None:
        model.missing = _missing_marker(ensemble.missing)
    return model


def to_bytes(ensemble: TreeEnsemble, *, whole_labels: bool | None = None) -> bytes:
    """Return the ensemble as a file for XGBoost 1.7 or later.

    Args:
        ensemble: The model.
        whole_labels: Whether labels beyond ASCII are for XGBoost 3.4 or later. By default they
            are, unless the ensemble came from an older one.
    """
    _check_precision(ensemble)
    schema = ensemble.schema
    settings = _settings(ensemble)
    if whole_labels is None:
        is_from_xgboost = bool(settings)
        whole_labels = settings.get("whole_labels", not is_from_xgboost)
    objective = _objective(ensemble)
    types = ["c" if nominal else "float" for nominal in schema.nominal]
    attributes = {}
    if _estimator(ensemble) != "Booster":
        attributes["scikit_learn"] = _estimator_attribute(ensemble)
    learner: layout.LearnerFields = {
        "attributes": attributes,
        "feature_names": list(schema.names) if schema.named else [],
        "feature_types": settings.get("feature_types", types if "c" in types else []),
        "gradient_booster": {
            "model": _tree_list(ensemble, LINKS[objective["name"]], whole_labels),
            "name": "gbtree",
        },
        "learner_model_param": {
            "base_score": str(_BASE),
            "boost_from_average": "0",
            "num_class": str(len(ensemble.base) if ensemble.link == "softmax" else 0),
            "num_feature": str(len(schema.features)),
            "num_target": "1",
        },
        "objective": objective,
    }
    version = [*layout.WHOLE_LABELS_SINCE, 0] if whole_labels else [3, 2, 0]
    document: layout.XGBoostDocument = {"learner": learner, "version": version}
    # XGBoost's parser does not read the escapes of characters beyond ASCII.
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


def _check_precision(ensemble: TreeEnsemble) -> None:
    if not ensemble.float32:
        raise DataError(
            'XGBoost compares in float32, and this model does not; give library="lightgbm"'
        )


def _settings(ensemble: TreeEnsemble) -> XGBoostSettings:
    """What was kept of the XGBoost model that the ensemble came from. For any other it is empty."""
    source = ensemble.source
    if source is None or source.library != "xgboost":
        return {}
    settings: XGBoostSettings = json.loads(source.settings)
    return settings


def _estimator(ensemble: TreeEnsemble) -> str:
    """The name of the class to give back."""
    source = ensemble.source
    if source and source.library == "xgboost" and source.estimator in layout.ESTIMATORS:
        return source.estimator
    return "XGBRegressor" if ensemble.schema.is_regression else "XGBClassifier"


def _estimator_attribute(ensemble: TreeEnsemble) -> str:
    """What an estimator learns about itself from the file. Version 1.7 knows nothing else."""
    classes = ensemble.schema.classes
    state: dict[str, object] = {"_estimator_type": "classifier" if classes else "regressor"}
    if len(ensemble.base) > 1:
        state["n_classes_"] = len(ensemble.base)
    if (objective := _objective(ensemble)["name"]) == "multi:softmax":
        state["objective"] = objective
    if ensemble.missing is not None:
        state["missing"] = _missing_marker(ensemble.missing)
    return json.dumps(state)


def _missing_marker(missing_range: tuple[float, float]) -> float:
    """XGBoost's ``missing=``: the float32 that the numbers of this range are cast to."""
    return float(np.float32(sum(missing_range) / 2))


def _objective(ensemble: TreeEnsemble) -> ObjectiveFields:
    link = ensemble.link
    is_classifier = not ensemble.schema.is_regression
    original = _settings(ensemble).get("objective")
    if original and LINKS.get(original["name"]) == link:
        return original
    if ensemble.decision == layout.RAW_DECISION:
        return {"name": "binary:logitraw", "reg_loss_param": {"scale_pos_weight": "1"}}
    if link not in _OBJECTIVE_OF_LINK or (is_classifier and link == "identity"):
        raise DataError(f'XGBoost has no objective for the {link} link; give library="lightgbm"')
    name = _OBJECTIVE_OF_LINK[link]
    if link == "logistic" and not is_classifier:
        name = "reg:logistic"
    elif len(ensemble.base) == 2:
        # XGBClassifier would mistake multi:softprob's two columns for two separate targets.
        name = "multi:softmax"
    return {
        "name": name,
        "reg_loss_param": {"scale_pos_weight": "1"},
        "poisson_regression_param": {"max_delta_step": "0.7"},
        "softmax_multiclass_param": {"num_class": str(len(ensemble.base))},
    }


def _tree_list(ensemble: TreeEnsemble, link: str, whole_labels: bool) -> layout.TreeList:
    rounds = _rounds(ensemble, link)
    listed = [(output, term) for terms in rounds for output, term in enumerate(terms) if term]
    trees_per_round = (len(terms) - terms.count(None) for terms in rounds)
    return {
        "cats": _categories(ensemble, whole_labels),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(listed))},
        "iteration_indptr": list(accumulate(trees_per_round, initial=0)),
        "tree_info": [output for output, _ in listed],
        "trees": [_tree(term, number) for number, (_, term) in enumerate(listed)],
    }


def _rounds(ensemble: TreeEnsemble, link: str) -> list[list[Term | None]]:
    """The ensemble's rounds, with the score that XGBoost starts from taken off the first."""
    # XGBoost gets that score from `_BASE` by undoing the objective's link.
    start_of_link = {"logistic": 0.0, "exp": math.log(_BASE), "step": _BASE + _STEP_MARGIN}
    start = start_of_link.get(link, _BASE)
    largest_score = abs(ensemble.base[0]) + sum(abs(tree.values).max() for tree in ensemble.trees)
    if link == "identity" and 0 < largest_score < _TINY_SCORE:
        # A round of its own cancels the start exactly, before the tiny scores are added.
        cancelling_round: list[Term | None] = [Term(lone_leaf(ensemble), np.array([-start]))]
        return [cancelling_round, *rounds_of(ensemble)]
    return rounds_of(ensemble, library_base=start)


def _categories(ensemble: TreeEnsemble, whole_labels: bool) -> layout.Categories:
    """The labels by which XGBoost recodes a data frame."""
    source = ensemble.source
    indices = range(len(ensemble.schema.features))
    if source is None:
        columns = [typed_labels(ensemble, index) for index in indices]
    else:
        columns = [source.labels_of(index) or () for index in indices]
    if not any(columns):
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    label_types = _settings(ensemble).get("category_types") or [None] * len(columns)
    stored = [
        _stored_labels(labels, label_type, whole_labels)
        for labels, label_type in zip(columns, label_types, strict=True)
    ]
    return {
        "enc": stored,
        "feature_segments": list(accumulate(map(len, columns), initial=0)),
        "sorted_idx": [position for column in stored for position in _sorting_order(column)],
    }


def _stored_labels(labels: Sequence[Label], label_type: int | None, whole: bool) -> StoredLabels:
    if not labels:
        return {"offsets": [], "values": []}
    if isinstance(labels[0], str):
        return layout.stored_text([str(label) for label in labels], whole=whole)
    if any(type(label) is bool or label != int(label) for label in labels):
        kind = "booleans" if isinstance(labels[0], bool) else "fractions"
        raise DataError(
            f"XGBoost has no categories of {kind}; give such columns as whole numbers and fit "
            "again, or use to_onnx, to_c or to_sql"
        )
    return {"type": label_type or _INT64_LABELS, "values": [int(label) for label in labels]}


def _sorting_order(stored: StoredLabels) -> list[int]:
    """The positions of a column's labels, as XGBoost sorts them: text by its signed bytes."""
    values = stored["values"]
    if "offsets" in stored:
        keys = [values[start:end] for start, end in pairwise(stored["offsets"])]
    else:
        keys = [[value] for value in values]
    return sorted(range(len(keys)), key=keys.__getitem__)


class _Routing(NamedTuple):
    """A tree's branches as XGBoost must have them, with the values that go right in each set."""

    left: Ints
    right: Ints
    missing_goes_left: Bools
    right_values: dict[int, Bools]


def _routing(tree: Tree) -> _Routing:
    left, right = children_of(tree)
    missing_goes_left = tree.unknown == 0
    right_values = {}
    for at, first_values in sets_of(tree).items():
        right_values[at] = ~first_values
        # Codes that are not listed go left, so that must be the way of those never seen.
        if tree.schema.features[tree.feature[at]].is_open and not first_values[-1]:
            left[at], right[at] = right[at], left[at]
            missing_goes_left[at] = not missing_goes_left[at]
            right_values[at] = first_values
    return _Routing(left, right, missing_goes_left, right_values)


def _tree(term: Term, number: int) -> layout.StoredTree:
    tree = term.tree
    left, right, missing_goes_left, right_values = _routing(tree)
    # Nodes go level by level, since XGBoost takes it that a right child comes just after the left.
    order = [0]
    for at in order:  # The list is also the queue: the loop goes on to the children it appends.
        if left[at] >= 0:
            order += left[at], right[at]
    new_id = np.append(np.argsort(order), -1)  # A leaf's child, −1, stays −1.
    with np.errstate(over="ignore"):
        # XGBoost tests x < bound, so in float32 the bound for x ≤ cut is the next number up.
        bound = np.nextafter(tree.routes.cut.astype(np.float32), np.float32(np.inf))
    conditions = np.where(tree.is_leaf, term.values, np.nan_to_num(bound))
    listed = {}
    for at in sorted(right_values, key=new_id.__getitem__):
        # XGBoost cannot read an empty list, so that gets a code past any that a feature may have.
        listed[int(new_id[at])] = np.flatnonzero(right_values[at]).tolist() or [MAX_VALUES]
    sizes = [len(codes) for codes in listed.values()]
    return {
        "base_weights": _as_float32(term.values[order]),
        "categories": [code for codes in listed.values() for code in codes],
        "categories_nodes": list(listed),
        "categories_segments": list(accumulate(sizes, initial=0))[:-1],
        "categories_sizes": sizes,
        "default_left": missing_goes_left[order].astype(int).tolist(),
        "id": number,
        "left_children": new_id[left[order]].tolist(),
        "loss_changes": _as_float32(gains_of(term)[order]),
        "parents": [_NO_PARENT, *new_id[tree.parent[order[1:]]].tolist()],
        "right_children": new_id[right[order]].tolist(),
        "split_conditions": _as_float32(conditions[order]),
        "split_indices": np.maximum(tree.feature[order], 0).tolist(),
        "split_type": [int(node in listed) for node in range(tree.n_nodes)],
        # XGBoost's SHAP values divide by these weights, so none may be 0.
        "sum_hessian": _as_float32(np.maximum(tree.n[order], 1e-6)),
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(len(tree.schema.features)),
            "num_nodes": str(tree.n_nodes),
            "size_leaf_vector": "1",
        },
    }


def _as_float32(values: Array) -> list[float]:
    """The numbers with no more digits than float32 needs."""
    largest = np.finfo(np.float32).max
    return [float(str(value)) for value in np.clip(values, -largest, largest).astype(np.float32)]
