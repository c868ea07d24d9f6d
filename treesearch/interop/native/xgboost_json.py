"""An ensemble as XGBoost's JSON, and as its estimator or booster."""

import json
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.limits import MAX_VALUES
from treesearch.interop.exporting import needed, typed_labels
from treesearch.interop.importing.xgboost_json import (
    ESTIMATORS,
    OBJECTIVES,
    RAW_DECISION,
    spelled_labels,
)
from treesearch.interop.native.rounds import Term, children_of, gains_of, rounds_of
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.value_sets import sets_of

_DEFAULTS = {
    "identity": "reg:squarederror",
    "logistic": "binary:logistic",
    "softmax": "multi:softprob",
    "exp": "count:poisson",
    "step": "binary:hinge",
}
_NEUTRAL = {"logistic": "5E-1", "exp": "1E0"}
"""The base that is a score of 0."""
_NO_PARENT, _INT64 = 2**31 - 1, 15


def _settings(ensemble: TreeEnsemble) -> Any:
    source = ensemble.source
    return json.loads(source.settings) if source and source.library == "xgboost" else {}


def _objective(ensemble: TreeEnsemble) -> dict[str, Any]:
    own = _settings(ensemble).get("objective")
    link = ensemble.link
    classes = ensemble.schema.classes
    if own and OBJECTIVES.get(own["name"]) == link:
        return dict(own)
    if ensemble.decision == RAW_DECISION:
        return {"name": "binary:logitraw", "reg_loss_param": {"scale_pos_weight": "1"}}
    if link not in _DEFAULTS or (classes and link == "identity"):
        raise DataError(f'XGBoost has no objective for the {link} link; give library="lightgbm"')
    name = "reg:logistic" if link == "logistic" and not classes else _DEFAULTS[link]
    if len(ensemble.base) == 2:  # The classifier takes two probabilities for two labels at once.
        name = "multi:softmax"
    return {
        "name": name,
        "reg_loss_param": {"scale_pos_weight": "1"},
        "poisson_regression_param": {"max_delta_step": "0.7"},
        "softmax_multiclass_param": {"num_class": str(len(ensemble.base))},
    }


def to_bytes(ensemble: TreeEnsemble) -> bytes:
    if not ensemble.float32:
        raise DataError(
            'XGBoost compares in float32, and this model does not; give library="lightgbm"'
        )
    schema = ensemble.schema
    objective = _objective(ensemble)
    rounds = rounds_of(ensemble)
    terms = [(output, term) for own in rounds for output, term in enumerate(own) if term]
    model = {
        "cats": _categories(ensemble),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(terms))},
        "iteration_indptr": [0, *accumulate(len(own) - own.count(None) for own in rounds)],
        "tree_info": [output for output, _ in terms],
        "trees": [_tree(term, number) for number, (_, term) in enumerate(terms)],
    }
    kinds = ["c" if own else "float" for own in schema.nominal] if schema.nominal.any() else []
    kind = _estimator(ensemble)
    role = json.dumps({"_estimator_type": "classifier" if schema.classes else "regressor"})
    learner = {
        "attributes": {} if kind == "Booster" else {"scikit_learn": role},
        "feature_names": schema.names if schema.named else [],
        "feature_types": _settings(ensemble).get("feature_types", kinds),
        "gradient_booster": {"model": model, "name": "gbtree"},
        "learner_model_param": {
            "base_score": _NEUTRAL.get(OBJECTIVES[objective["name"]], "0E0"),
            "boost_from_average": "0",
            "num_class": str(len(ensemble.base) if ensemble.link == "softmax" else 0),
            "num_feature": str(len(schema.features)),
            "num_target": "1",
        },
        "objective": objective,
    }
    document = {"learner": learner, "version": [3, 2, 0]}
    # XGBoost's parser does not read the escapes of characters beyond ASCII.
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


def _categories(ensemble: TreeEnsemble) -> dict[str, Any]:
    """The labels by which XGBoost recodes a data frame."""
    source = ensemble.source
    count = len(ensemble.schema.features)
    columns: list[Any] = [source and source.labels_of(index) for index in range(count)]
    if not source:
        columns = [typed_labels(ensemble, index) for index in range(count)]
    if not any(columns):
        return {"enc": [], "feature_segments": [], "sorted_idx": []}
    stored: list[dict[str, Any]] = []
    order = []
    for labels, kind in zip(
        columns, _settings(ensemble).get("category_types") or [None] * count, strict=True
    ):
        keys: list[Any] = list(labels or ())
        if not keys:
            stored.append({"offsets": [], "values": []})
        elif isinstance(keys[0], str):
            stored.append(own := spelled_labels(keys))
            keys = [own["values"][start:end] for start, end in pairwise(own["offsets"])]
        elif isinstance(keys[0], bool):
            raise DataError(
                "XGBoost has no categories of booleans; give such columns as 0 and 1 and fit "
                "again, or use to_onnx, to_c or to_sql"
            )
        else:
            stored.append({"type": kind or _INT64, "values": keys})
        order += sorted(range(len(keys)), key=keys.__getitem__)
    segments = [0, *accumulate(len(labels or ()) for labels in columns)]
    return {"enc": stored, "feature_segments": segments, "sorted_idx": order}


def _singles(values: Any) -> list[float]:
    """With no more digits than float32 needs."""
    top = np.finfo(np.float32).max
    return [float(str(value)) for value in np.clip(values, -top, top).astype(np.float32)]


def _tree(term: Term, number: int) -> dict[str, Any]:
    tree, sets = term.tree, sets_of(term.tree)
    (left, right), unknown = children_of(tree), tree.unknown.copy()
    for at, first in sets.items():
        # Codes that are not listed go left, so that must be the way of those never seen.
        if tree.schema.features[tree.feature[at]].is_open and not first[-1]:
            left[at], right[at], unknown[at], sets[at] = (
                right[at],
                left[at],
                1 - unknown[at],
                ~first,
            )
    # XGBoost takes it that the right child comes just after the left.
    order = [0]
    for at in order:
        order += (left[at], right[at]) if left[at] >= 0 else ()
    place = np.append(np.argsort(order), -1)
    with np.errstate(over="ignore"):
        bound = np.nextafter(tree.routes.cut.astype(np.float32), np.float32(np.inf))
    conditions = np.where(tree.is_leaf, term.values, np.nan_to_num(bound))
    listed = {}
    for at in sorted(sets, key=place.__getitem__):
        # XGBoost cannot read an empty list, so that gets a code past any that a feature may have.
        listed[int(place[at])] = np.flatnonzero(~sets[at]).tolist() or [MAX_VALUES]
    sizes = [len(codes) for codes in listed.values()]
    return {
        "base_weights": _singles(term.values[order]),
        "categories": [code for codes in listed.values() for code in codes],
        "categories_nodes": list(listed),
        "categories_segments": [0, *accumulate(sizes)][:-1],
        "categories_sizes": sizes,
        "default_left": (unknown[order] == 0).astype(int).tolist(),
        "id": number,
        "left_children": place[left[order]].tolist(),
        "loss_changes": _singles(gains_of(term)[order]),
        "parents": [_NO_PARENT, *place[tree.parent[order[1:]]].tolist()],
        "right_children": place[right[order]].tolist(),
        "split_conditions": _singles(conditions[order]),
        "split_indices": np.maximum(tree.feature[order], 0).tolist(),
        "split_type": [int(node in listed) for node in range(tree.n_nodes)],
        "sum_hessian": _singles(np.maximum(tree.n[order], 1e-6)),
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(len(tree.schema.features)),
            "num_nodes": str(tree.n_nodes),
            "size_leaf_vector": "1",
        },
    }


def _estimator(ensemble: TreeEnsemble) -> str:
    source = ensemble.source
    if source and source.library == "xgboost" and source.estimator in ESTIMATORS:
        return source.estimator
    return "XGBRegressor" if ensemble.schema.is_regression else "XGBClassifier"


def to_model(ensemble: TreeEnsemble) -> Any:
    classes = ensemble.schema.classes or ()
    content = bytearray(to_bytes(ensemble))
    if classes != tuple(range(len(classes))):
        raise DataError(
            "XGBoost numbers the classes from 0, and would lose this model's labels; "
            'give library="lightgbm"'
        )
    model = getattr(needed("xgboost"), _estimator(ensemble))()
    model.load_model(content)
    if ensemble.missing is not None:
        model.missing = float(np.float32(sum(ensemble.missing) / 2))
    return model
