"""An ensemble as LightGBM's text, and as its estimator or booster."""

import json
import re
from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats
from treesearch.data.labels import label_array
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import given_by_value, needed, typed_labels
from treesearch.interop.lightgbm_format import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_MISSING,
    ZERO,
    ZERO_MISSING,
    codes_of,
    link_of,
)
from treesearch.interop.native.rounds import Term, bit_words, children_of, gains_of, whole_rounds
from treesearch.tree.value_sets import sets_of

if TYPE_CHECKING:
    from lightgbm import Booster, LGBMModel

_OBJECTIVE_OF_LINK = {
    "identity": "regression",
    "square": "regression sqrt",
    "exp": "poisson",
    "logistic": "binary sigmoid:1",
    "softplus": "cross_entropy_lambda",
    "softmax": "multiclass num_class:{}",
    "one-versus-all": "multiclassova num_class:{} sigmoid:1",
}


def to_model(ensemble: TreeEnsemble) -> "Booster | LGBMModel":
    """Return the ensemble as an estimator or booster of the installed LightGBM."""
    text = to_bytes(ensemble).decode()
    booster = needed("lightgbm").Booster(model_str=text)
    schema, source = ensemble.schema, ensemble.source
    if source and (source.library, source.estimator) == ("lightgbm", "Booster"):
        return booster
    # The estimators cannot load a model, so a stand-in is fitted and its booster is replaced.
    model = _stand_in(ensemble)
    vars(model).update(_Booster=booster, _fitted_with_feature_names=schema.named)
    if schema.classes is not None:
        model._classes = model._le.classes_ = label_array(schema.classes)
        model._class_map = {label: position for position, label in enumerate(schema.classes)}
    return model.set_params(n_estimators=booster.current_iteration(), n_jobs=None)


def _stand_in(ensemble: TreeEnsemble) -> "LGBMModel":
    """An estimator with the ensemble's objective and shape, fitted on rows of zeros."""
    lightgbm = needed("lightgbm")
    classes = ensemble.schema.classes
    estimator = lightgbm.LGBMRegressor if classes is None else lightgbm.LGBMClassifier
    objective = _objective(ensemble).split()[0]
    two_scores = {"num_class": 2} if len(ensemble.base) == 2 else {}
    model = estimator(objective=objective, n_estimators=1, n_jobs=1, verbose=-1, **two_scores)
    y = np.tile([0.0, 1.0] if classes is None else range(len(classes)), 2)
    return model.fit(np.zeros((len(y), len(ensemble.schema.features))), y)


def to_bytes(ensemble: TreeEnsemble) -> bytes:
    """Return the ensemble as a file for LightGBM 3.3 or later."""
    _check_readable(ensemble)
    objective = _objective(ensemble)
    codes = codes_of(ensemble)
    missing_mode = NAN_MISSING if ensemble.missing is None else ZERO_MISSING
    rounds = whole_rounds(ensemble, link_of(objective).scale)
    lines = _header(ensemble, objective, codes)
    for number, term in enumerate(term for terms in rounds for term in terms):
        lines.append(f"Tree={number}")
        for name, numbers in _tree_fields(term, codes, missing_mode).items():
            lines.append(f"{name}={' '.join(map(repr, np.asarray(numbers).tolist()))}")
        lines += "", ""
    lines += _footer(ensemble, objective, codes)
    return "\n".join(lines).encode()


def _check_readable(ensemble: TreeEnsemble) -> None:
    """Refuse an ensemble whose category codes or missing values LightGBM would read otherwise."""
    source = ensemble.source
    is_from_lightgbm = source is not None and source.library == "lightgbm"
    has_open_codes = any(feature.is_open for feature in ensemble.schema.features)
    has_foreign_codes = not is_from_lightgbm and given_by_value(ensemble)
    if has_open_codes or has_foreign_codes or ensemble.missing not in (None, (-ZERO, ZERO)):
        raise DataError(
            "LightGBM would misread this model's category codes or its missing value; "
            "leave library= out, or use to_onnx"
        )


def _objective(ensemble: TreeEnsemble) -> str:
    """The objective's line: the source's, if that still has the ensemble's link."""
    source, link = ensemble.source, ensemble.link
    is_regression = ensemble.schema.is_regression
    n_outputs = len(ensemble.base)
    if link not in _OBJECTIVE_OF_LINK or (link == "identity" and not is_regression):
        raise DataError(f"LightGBM has no objective for the {link} link; leave library= out")
    original = source.objective if source and source.library == "lightgbm" else ""
    # A saved ensemble may have been edited, and LightGBM aborts on a wrong number of classes.
    if n_outputs == 1 and re.fullmatch(r"\w+( sqrt| sigmoid:[\d.]+)?", original):
        return original if link_of(original).name == link else _OBJECTIVE_OF_LINK[link]
    if link == "one-versus-all" and source and original:
        return f"multiclassova num_class:{n_outputs} sigmoid:{source.scale!r}"
    if link == "logistic" and is_regression:
        return "cross_entropy"
    return _OBJECTIVE_OF_LINK[link].format(n_outputs)


def _header(ensemble: TreeEnsemble, objective: str, codes: dict[int, Array]) -> list[str]:
    n_outputs = len(ensemble.base)
    return [
        "tree",
        "version=v4",
        f"num_class={n_outputs}",
        f"num_tree_per_iteration={n_outputs}",
        "label_index=0",
        f"max_feature_idx={len(ensemble.schema.features) - 1}",
        f"objective={objective}",
        f"feature_names={' '.join(_feature_names(ensemble))}",
        f"feature_infos={' '.join(_feature_ranges(ensemble, codes))}",
        "",
    ]


def _feature_names(ensemble: TreeEnsemble) -> list[str]:
    if not ensemble.schema.named:
        return [f"Column_{index}" for index in range(len(ensemble.schema.features))]
    names = [name.replace(" ", "_") for name in ensemble.schema.names]
    for name, count in Counter(names).items():
        if not name or count > 1 or re.search(r'[\x00\r\n",:\[\]{}]', name):
            raise DataError(f"LightGBM cannot name a column {name!r}; rename it, and fit again")
    return names


def _feature_ranges(ensemble: TreeEnsemble, codes: dict[int, Array]) -> list[str]:
    """The header's range of each feature: its codes, all numbers, or "none" for an untested one."""
    ranges = ["none"] * len(ensemble.schema.features)
    for tree in ensemble.trees:
        for index in tree.feature[~tree.is_leaf].tolist():
            ranges[index] = "[-1e300:1e300]"
    for index, feature_codes in codes.items():
        ranges[index] = ":".join(map(str, [-1, *feature_codes.astype(int).tolist()]))
    return ranges


def _footer(ensemble: TreeEnsemble, objective: str, codes: dict[int, Array]) -> list[str]:
    source = ensemble.source
    labels = (
        source.labels_of(index) if source else typed_labels(ensemble, index) for index in codes
    )
    label_lists = [column for column in labels if column is not None]
    stored_labels = None if source and source.frames_by_code else label_lists
    return [
        "end of trees",
        "",
        "parameters:",
        f"[objective: {objective.split()[0]}]",
        f"[num_class: {len(ensemble.base)}]",
        f"[categorical_feature: {','.join(map(str, codes))}]",
        "end of parameters",
        "",
        f"pandas_categorical:{json.dumps(stored_labels)}",
        "",
    ]


def _tree_fields(term: Term, codes: dict[int, Array], missing_mode: int) -> dict[str, ArrayLike]:
    """The lines of one tree, by name. ``missing_mode`` is `NAN_MISSING` or `ZERO_MISSING`."""
    tree = term.tree
    is_leaf = tree.is_leaf
    is_split = ~is_leaf
    left, right = children_of(tree)
    threshold = np.clip(tree.routes.cut, -np.finfo(float).max, np.inf)
    decision_type = np.where(tree.unknown == 0, missing_mode | DEFAULT_LEFT, missing_mode)
    sets = []
    for slot, (at, left_values) in enumerate(sets_of(tree).items()):
        if tree.unknown[at] == 0:  # LightGBM sends whatever is not listed to the right.
            left[at], right[at] = right[at], left[at]
            left_values = ~left_values
        decision_type[at] = CATEGORICAL | NAN_MISSING
        threshold[at] = slot
        sets.append(bit_words(codes[tree.feature[at]][left_values].astype(np.int64)))
    # Splits are numbered from 0, and leaves from −1 downwards.
    number = np.where(is_leaf, -np.cumsum(is_leaf.astype(int)), np.cumsum(is_split) - 1)
    # LightGBM's SHAP values divide by the counts, and need a split's to be the sum of its leaves'.
    leaf_rows = np.maximum(np.round(tree.n), 1) * is_leaf
    rows_before = np.append(0, np.cumsum(leaf_rows)).astype(np.int64)
    counts = rows_before[tree.end] - rows_before[:-1]
    fields: dict[str, ArrayLike] = {
        "num_leaves": [tree.n_leaves],
        "num_cat": [len(sets)],
        "split_feature": tree.feature[is_split],
        "split_gain": _to_six_digits(gains_of(term)[is_split]),
        "threshold": threshold[is_split],
        "decision_type": decision_type[is_split],
        "left_child": number[left[is_split]],
        "right_child": number[right[is_split]],
        "leaf_value": term.values[is_leaf],
        "leaf_weight": counts[is_leaf],
        "leaf_count": counts[is_leaf],
        "internal_value": _to_six_digits(term.values[is_split]),
        "internal_weight": counts[is_split],
        "internal_count": counts[is_split],
    }
    if sets:
        fields["cat_boundaries"] = list(accumulate(map(len, sets), initial=0))
        fields["cat_threshold"] = np.concatenate(sets)
    return fields | {"is_linear": [0], "shrinkage": [1]}


def _to_six_digits(values: Floats) -> Floats:
    return np.char.mod("%.6g", values).astype(np.float64)
