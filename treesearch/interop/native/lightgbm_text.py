"""An ensemble as LightGBM's text, and as its estimator or booster."""

import json
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.labels import label_array
from treesearch.interop.exporting import given_by_value, needed, typed_labels
from treesearch.interop.importing.lightgbm_text import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_MISSING,
    ZERO,
    ZERO_MISSING,
    codes_of,
    link_of,
)
from treesearch.interop.native.rounds import (
    Term,
    bit_words,
    children_of,
    gains_of,
    whole_rounds,
)
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.value_sets import sets_of

_DEFAULTS = {
    "identity": "regression",
    "square": "regression sqrt",
    "exp": "poisson",
    "logistic": "binary sigmoid:1",
    "softplus": "cross_entropy_lambda",
    "softmax": "multiclass num_class:{}",
    "one-versus-all": "multiclassova num_class:{} sigmoid:1",
}


def _objective(ensemble: TreeEnsemble) -> str:
    source, link, regression = ensemble.source, ensemble.link, ensemble.schema.is_regression
    if link not in _DEFAULTS or (link == "identity" and not regression):
        raise DataError(f"LightGBM has no objective for the {link} link; leave library= out")
    own = source.objective if source and source.library == "lightgbm" else ""
    # A saved ensemble may have been edited, and LightGBM aborts on a wrong number of classes.
    if re.fullmatch(r"\w+( sqrt| sigmoid:[\d.]+)?", own) and len(ensemble.base) == 1:
        return own if link_of(own)[0] == link else _DEFAULTS[link]
    if link == "one-versus-all" and source and own:
        return f"multiclassova num_class:{len(ensemble.base)} sigmoid:{source.scale!r}"
    if link == "logistic" and regression:
        return "cross_entropy"
    return _DEFAULTS[link].format(len(ensemble.base))


def _check(ensemble: TreeEnsemble) -> None:
    schema, source = ensemble.schema, ensemble.source
    foreign = not source or source.library != "lightgbm"
    coded = any(own.is_open for own in schema.features) or (foreign and given_by_value(ensemble))
    if coded or ensemble.missing not in (None, (-ZERO, ZERO)):
        raise DataError(
            "LightGBM would read this model's category codes or its missing value otherwise; "
            "leave library= out, or use to_onnx"
        )


def _names(ensemble: TreeEnsemble) -> list[str]:
    if not ensemble.schema.named:
        return [f"Column_{index}" for index in range(len(ensemble.schema.features))]
    names = [name.replace(" ", "_") for name in ensemble.schema.names]
    for name in names:
        if not name or re.search(r'[\x00\r\n",:\[\]{}]', name) or names.count(name) > 1:
            raise DataError(f"LightGBM cannot name a column {name!r}; rename it, and fit again")
    return names


def _spaced(values: Iterable[Any]) -> str:
    return " ".join(map(repr, np.asarray(values).tolist()))


def to_bytes(ensemble: TreeEnsemble) -> bytes:
    _check(ensemble)
    objective = _objective(ensemble)
    codes = codes_of(ensemble)
    source = ensemble.source
    features = ensemble.schema.features
    width = len(ensemble.base)
    ranges = [
        ":".join(map(str, [-1, *codes[index].astype(int).tolist()])) if index in codes else "none"
        for index in range(len(features))
    ]
    for index in {int(own) for tree in ensemble.trees for own in tree.feature} - {-1, *codes}:
        ranges[index] = "[-1e300:1e300]"
    lines = [
        "tree",
        "version=v4",
        f"num_class={width}",
        f"num_tree_per_iteration={width}",
        "label_index=0",
        f"max_feature_idx={len(features) - 1}",
        f"objective={objective}",
        f"feature_names={' '.join(_names(ensemble))}",
        f"feature_infos={' '.join(ranges)}",
        "",
    ]
    missing = NAN_MISSING if ensemble.missing is None else ZERO_MISSING
    terms = (term for own in whole_rounds(ensemble, link_of(objective)[1]) for term in own)
    for number, term in enumerate(terms):
        fields = _tree(term, codes, missing)
        lines += [
            f"Tree={number}",
            *(f"{key}={_spaced(own)}" for key, own in fields.items()),
            "",
            "",
        ]
    labels = [
        source.labels_of(index) if source else typed_labels(ensemble, index) for index in codes
    ]
    lines += ["end of trees", "", "parameters:", f"[objective: {objective.split()[0]}]"]
    lines += [f"[num_class: {width}]", f"[categorical_feature: {','.join(map(str, codes))}]"]
    lines += ["end of parameters", ""]
    lines += [f"pandas_categorical:{json.dumps([own for own in labels if own is not None])}", ""]
    return "\n".join(lines).encode()


def _tree(term: Term, codes: dict[int, Array], missing: int) -> dict[str, Any]:
    tree, leaf = term.tree, term.tree.is_leaf
    (left, right), split = children_of(tree), ~leaf
    threshold = np.clip(tree.routes.cut, -np.finfo(float).max, np.inf)
    kind = np.where(tree.unknown == 0, missing | DEFAULT_LEFT, missing)
    words = []
    for slot, (at, listed) in enumerate(sets_of(tree).items()):
        if tree.unknown[at] == 0:  # LightGBM sends whatever is not listed to the right.
            left[at], right[at], listed = right[at], left[at], ~listed
        kind[at], threshold[at] = CATEGORICAL | NAN_MISSING, slot
        words.append(bit_words(codes[tree.feature[at]][listed].astype(np.int64)))
    number = np.where(leaf, -np.cumsum(leaf.astype(int)), np.cumsum(split) - 1)
    # Its explanations divide by the counts, and need a split's to be the sum of its leaves'.
    before = np.append(0, np.cumsum(np.maximum(np.round(tree.n), 1) * leaf)).astype(np.int64)
    counts = before[tree.end] - before[:-1]
    sets = {"cat_boundaries": [0, *accumulate(map(len, words))]}
    return {
        "num_leaves": [tree.n_leaves],
        "num_cat": [len(words)],
        "split_feature": tree.feature[split],
        "split_gain": np.char.mod("%.6g", gains_of(term)[split]).astype(float),
        "threshold": threshold[split],
        "decision_type": kind[split],
        "left_child": number[left[split]],
        "right_child": number[right[split]],
        "leaf_value": term.values[leaf],
        "leaf_weight": counts[leaf],
        "leaf_count": counts[leaf],
        "internal_value": np.char.mod("%.6g", term.values[split]).astype(float),
        "internal_weight": counts[split],
        "internal_count": counts[split],
        **({**sets, "cat_threshold": np.concatenate(words)} if words else {}),
        "is_linear": [0],
        "shrinkage": [1],
    }


def to_model(ensemble: TreeEnsemble) -> Any:
    text = to_bytes(ensemble).decode()
    lightgbm = needed("lightgbm")
    booster = lightgbm.Booster(model_str=text)
    schema = ensemble.schema
    source = ensemble.source
    if source and (source.library, source.estimator) == ("lightgbm", "Booster"):
        return booster
    # The estimators cannot load a model, so a stand-in is fitted and its booster is replaced.
    objective = _objective(ensemble).split()[0]
    width = len(schema.features)
    kind = lightgbm.LGBMRegressor if schema.classes is None else lightgbm.LGBMClassifier
    y = np.tile([0.0, 1.0] if schema.classes is None else range(len(schema.classes)), 2)
    extra = {"num_class": 2} if len(ensemble.base) == 2 else {}
    model = kind(objective=objective, n_estimators=1, n_jobs=1, verbose=-1, **extra)
    model.fit(np.zeros((len(y), width)), y)
    vars(model).update(_Booster=booster, _fitted_with_feature_names=schema.named)
    if schema.classes is not None:
        model._classes = model._le.classes_ = label_array(schema.classes)
        model._class_map = {label: position for position, label in enumerate(schema.classes)}
    return model.set_params(n_estimators=booster.current_iteration(), n_jobs=None)
