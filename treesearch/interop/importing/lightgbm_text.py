"""LightGBM's models, read from their text."""

import json
import math
import re
from typing import Any

import numpy as np

from treesearch.core.limits import MAX_CLASSES, MAX_VALUES
from treesearch.core.values import Array
from treesearch.data.encoding import default_names
from treesearch.data.frames import is_frame
from treesearch.data.schema import Feature, Schema
from treesearch.interop.importing.nodes import (
    RefusedError,
    categories_in,
    in_preorder,
    set_bits,
)
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.ensemble_rows import numbers_in_arrays
from treesearch.tree.members import TreeArrays, with_trees
from treesearch.tree.source import Source
from treesearch.tree.storage import require

ESTIMATORS = ("LGBMClassifier", "LGBMRegressor", "Booster")
OBJECTIVES = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy"], "logistic"),
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
    "multiclassova": "one-versus-all",
}
ZERO = float(np.float32(1e-35))
"""LightGBM reads any number up to this size as 0."""
CATEGORICAL, DEFAULT_LEFT, ZERO_MISSING, NAN_MISSING = 1, 2, 4, 8
"""The bits of a ``decision_type``."""
Fields = dict[str, str]


def from_lightgbm(model: Any, estimator: str, X: Any) -> TreeEnsemble:
    booster = model if estimator == "Booster" else model.booster_
    classes = model.classes_ if estimator == "LGBMClassifier" else None
    return from_text(booster.model_to_string(), X, estimator, classes)


def from_text(text: str, X: Any, estimator: str = "Booster", classes: Any = None) -> TreeEnsemble:
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    require(ended, "it ends too soon")
    head, *trees = map(_fields, re.split(r"\nTree=\d+\n", body))
    require(
        "tree_sizes" not in head or len(head["tree_sizes"].split()) == len(trees), "a tree is lost"
    )
    objective = head.get("objective", "custom")
    width = int(head["num_tree_per_iteration"])
    link, scale = link_of(objective)
    require(1 <= width <= MAX_CLASSES, f"it has {width} classes")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise RefusedError("this model has linear trees; fit it with linear_tree=False")
    trees = trees[: len(trees) - len(trees) % width]  # LightGBM ignores an incomplete round.
    if "average_output" in head and trees:
        scale /= len(trees) // width
    schema, labels = _columns(head, trees, tail, _classes(objective, estimator, classes, width), X)
    settings = '{"monotone": true}' if "1" in head.get("monotone_constraints", "") else "{}"
    empty = TreeEnsemble(
        schema=schema,
        base=np.zeros(width),
        link=link,
        missing=_missing(trees),
        source=Source("lightgbm", estimator, objective, link_of(objective)[1], labels, settings),
    )
    codes = codes_of(empty)
    read = (_tree(tree, number % width, scale, codes) for number, tree in enumerate(trees))
    return with_trees(empty, read, empty.base)


def codes_of(ensemble: TreeEnsemble) -> dict[int, Array]:
    """For each nominal feature, LightGBM's code of each value. Large codes have gaps."""
    schema, source = ensemble.schema, ensemble.source
    given = numbers_in_arrays(schema, source) if source and source.library == "lightgbm" else {}
    nominal = np.flatnonzero(schema.nominal).tolist()
    return {index: given.get(index, np.arange(schema.arities[index])) for index in nominal}


def _fields(block: str) -> Fields:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _numbers(tree: Fields, key: str, kind: type = int) -> Array:
    return np.array([kind(word) for word in tree.get(key, "").split()], dtype=kind)


def link_of(objective: str) -> tuple[str, float]:
    """The link of an objective's line, and what it multiplies the scores by."""
    name, *words = objective.split(" ")
    if name in ("lambdarank", "rank_xendcg"):
        raise RefusedError(f"this model is a ranker ({name}); give a classifier or regressor")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if name not in OBJECTIVES or not options.keys() <= {"sqrt", "sigmoid", "num_class"}:
        raise RefusedError(
            f"the objective {objective!r} is unknown, and so is its link; "
            f"fit with one of {', '.join(OBJECTIVES)}"
        )
    squared = "sqrt" in options and OBJECTIVES[name] == "identity"
    return "square" if squared else OBJECTIVES[name], float(options.get("sigmoid", 1))


def _classes(objective: str, estimator: str, given: Any, width: int) -> Any:
    link = link_of(objective)[0]
    if link in ("softmax", "one-versus-all"):
        count = width
    elif given is None:
        return (0, 1) if estimator == "Booster" and objective.startswith("binary") else None
    else:
        count = 2 * (link == "logistic")
    if given is not None and len(given) != count:
        raise RefusedError(
            f"the objective {objective!r} does not give the probabilities of this model's "
            f"{len(given)} classes; give model.booster_ for what it does give"
        )
    return range(count) if given is None else given


def _missing(trees: list[Fields]) -> tuple[float, float] | None:
    kinds = {kind for tree in trees for kind in _numbers(tree, "decision_type").tolist()}
    modes = {kind & (ZERO_MISSING | NAN_MISSING) for kind in kinds if not kind & CATEGORICAL}
    if {ZERO_MISSING, NAN_MISSING} <= modes:
        raise RefusedError(
            "zero is missing in some of this model's trees and not in others; "
            "fit it with one setting of zero_as_missing"
        )
    return (-ZERO, ZERO) if ZERO_MISSING in modes else None


def _sets(tree: Fields) -> dict[int, list[int]]:
    bounds, words = _numbers(tree, "cat_boundaries"), _numbers(tree, "cat_threshold")
    nodes = np.flatnonzero(_numbers(tree, "decision_type") & CATEGORICAL)
    slots = map(int, _numbers(tree, "threshold", float)[nodes].tolist())
    pairs = zip(nodes.tolist(), slots, strict=True)
    return {node: set_bits(words[bounds[slot] : bounds[slot + 1]]) for node, slot in pairs}


def _columns(
    head: Fields, trees: list[Fields], tail: str, classes: Any, X: Any
) -> tuple[Schema, Any]:
    names = head["feature_names"].split(" ")
    ranges = head["feature_infos"].split(" ")
    require(len(names) == len(ranges) == int(head["max_feature_idx"]) + 1, "a feature is lost")
    named = names != [f"Column_{index}" for index in range(len(names))]
    spaced = {str(name).replace(" ", "_"): str(name) for name in X.columns} if is_frame(X) else {}
    names = [spaced.get(name, name) for name in names] if named else default_names(len(names))
    codes = {
        index: {int(code) for code in own.split(":")} - {-1}
        for index, own in enumerate(ranges)
        if own != "none" and not own.startswith("[")
    }
    for tree in trees:
        feature = _numbers(tree, "split_feature")
        for node, listed in _sets(tree).items():
            codes.setdefault(int(feature[node]), set()).update(listed)
    stored = re.search(r"^pandas_categorical:(.*)$", tail, re.M)
    lists = (stored and json.loads(stored[1])) or []
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.M)
    unused = {int(index) for index in declared[1].split(",")} if declared else set()
    owners = _owners(lists, ranges, dict.fromkeys(unused, frozenset[int]()) | codes, names, X)
    labels = dict(zip(owners, lists, strict=True))
    features = []
    for index, name in enumerate(names):
        values = labels.get(index)
        if values is None and index in codes:
            top = max(codes[index], default=0)
            values = range(top + 1) if top < MAX_VALUES else sorted(codes[index])
        features.append(Feature(name, values))
    target = "target" if classes is None else "class"
    schema = Schema(features, classes, target, named, underscored=named)
    return schema, [labels.get(index) for index in range(len(names))]


def _owners(lists: list[Any], ranges: list[str], codes: Any, names: list[str], X: Any) -> list[int]:
    """The column of each list of labels. LightGBM keeps them in order, but not whose they are."""
    if not lists:
        return []
    given = list(categories_in(X))
    if len(given) == len(lists) and X.shape[1] == len(names):
        place = {name: index for index, name in enumerate(names)}
        return sorted(place.get(str(X.columns[index]), index) for index in given)

    def fits(index: int, labels: Any) -> bool:
        if index in codes or ranges[index] == "none":
            return max(codes.get(index, ()), default=-1) < len(labels)
        low, high = map(float, ranges[index].strip("[]").split(":"))
        return low.is_integer() and high.is_integer() and 0 <= low <= high < len(labels)

    # Up to two ways to place the first k lists. By default, a column of categories has a list.
    for each_has_one in (True, False):
        ways: dict[int, list[list[int]]] = {0: [[]]}
        for index in range(len(names)):
            onward = {} if each_has_one and index in codes else dict(ways)
            for k, found in ways.items():
                if k < len(lists) and fits(index, lists[k]):
                    longer = [[*way, index] for way in found]
                    onward[k + 1] = (onward.get(k + 1, []) + longer)[:2]
            ways = onward
        if found := ways.get(len(lists), []):
            break
    if len(found) != 1:
        raise RefusedError(
            "LightGBM does not record which columns had ordered categories, and here that cannot "
            "be told; give the training data frame too, as from_model(model, X)"
        )
    return found[0]


def _tree(tree: Fields, output: int, scale: float, codes: dict[int, Array]) -> TreeArrays:
    values, kinds = _numbers(tree, "leaf_value", float), _numbers(tree, "decision_type")
    splits = len(values) - 1
    feature, threshold = _numbers(tree, "split_feature"), _numbers(tree, "threshold", float)
    children = [_numbers(tree, key) for key in ("left_child", "right_child")]
    lengths = {len(own) for own in (kinds, feature, threshold, *children)}
    require(lengths == {splits} == {int(tree["num_leaves"]) - 1}, "a tree's lists differ in length")
    require(all((own < splits).all() for own in children), "a child is out of range")
    # The leaves follow the splits. Leaf i is written as ~i.
    left, right = (
        [*np.where(own < 0, splits + ~own, own).tolist(), *[-1] * len(values)] for own in children
    )
    # Without a branch of their own, unknown values go where 0 does.
    has_default = kinds & (ZERO_MISSING | NAN_MISSING) != 0
    unknown = np.where(has_default, kinds & DEFAULT_LEFT == 0, threshold < 0)
    subsets: dict[int, Any] = {}
    listed = _sets(tree)
    for node in np.flatnonzero(np.isin(feature, list(codes))).tolist():
        own = codes[feature[node]]
        if node in listed:
            goes_left, unknown[node] = np.isin(own, listed[node]), True
        else:  # Ordered categories are cut like numbers.
            goes_left = own <= threshold[node]
            if kinds[node] & ZERO_MISSING:
                goes_left[own == 0] = not unknown[node]
        subsets[node] = np.flatnonzero(goes_left).tolist()
    around_zero = np.where(threshold < 0, math.nextafter(-ZERO, -1), ZERO)
    threshold = np.where(np.abs(threshold) <= ZERO, around_zero, threshold)
    counts = _numbers(tree, "leaf_count", float)
    with np.errstate(over="ignore"):
        at_leaves = counts if len(counts) == len(values) else np.ones(len(values)), values * scale
    columns = [np.pad(own, (0, len(values))) for own in (feature, threshold, unknown.astype(int))]
    columns += [np.pad(own, (splits, 0)) for own in at_leaves]
    return in_preorder(left, right, columns, subsets, output)
