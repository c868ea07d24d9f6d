"""The nested form of a tree, made and read without recursion."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.data.schema import Feature
from treesearch.tree.split_tests import KINDS, SET, SPREAD, kinds_of, subset_of
from treesearch.tree.storage import MALFORMED, from_flat, problem_in, to_flat, upgraded
from treesearch.tree.structure import Structure, T

_ABOUT = "treesearch"  # The root's key for all that is not a node's own.
_OPTIONAL = ("values", "impurity", "rows")


def to_nested(tree: Structure) -> dict[str, Any]:
    about = to_flat(tree)
    columns, names = about.pop("nodes"), tree.schema.names
    nodes: list[dict[str, Any]] = []
    for at, parent in enumerate(tree.parent.tolist()):
        node = {key: columns[key][at] for key in ("counts", "id", *_OPTIONAL) if key in columns}
        if columns["feature"][at] >= 0:
            node["feature"] = names[columns["feature"][at]]
        if not np.isnan(tree.threshold[at]):
            node["threshold"] = float(tree.threshold[at])
        if tree.kind[at] == SET:
            values = tree.schema.features[tree.feature[at]].values or ()
            node["among"] = [values[code] for code in columns["among"][at]]
        if columns["unknown"][at] != SPREAD:
            node["unknown"] = columns["unknown"][at]
        if parent >= 0:
            nodes[parent].setdefault("children", []).append(node)
        nodes.append(node)
    nodes[0][_ABOUT] = about
    return nodes[0]


def from_nested(nested: Mapping[str, Any], kind: type[T]) -> T:
    try:
        nodes = _preorder(nested)
        about = upgraded(nested[_ABOUT]) if _ABOUT in nested else _guess_about(nodes)
        return from_flat({**about, "nodes": _columns(nodes, about["schema"]["features"])}, kind)
    except MALFORMED as error:
        raise DataError(
            f"this is not a nested tree: {problem_in(error)}; each node needs 'counts', one for "
            "each class, and a split two or more 'children'"
        ) from None


def _preorder(root: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    nodes: list[Mapping[str, Any]] = []
    todo = [(root, 0)]
    above: dict[int, None] = {}  # The open path. One dict may be used twice, but not inside itself.
    while todo:
        node, depth = todo.pop()
        while len(above) > depth:
            above.popitem()
        if id(node) in above:
            raise ValueError("a node contains itself")
        above[id(node)] = None
        nodes.append(node)
        todo += [(child, depth + 1) for child in reversed(node.get("children") or ())]
    return nodes


def _guess_about(nodes: list[Mapping[str, Any]]) -> dict[str, Any]:
    """For a tree that was typed in: classes and nominal values are numbered."""
    if any("among" in node and node.get("children") and "feature" in node for node in nodes):
        raise ValueError("a typed tree lacks the values for a test of a set; add it by tree.split")
    features = {
        str(node["feature"]): list(range(len(node["children"])))
        if node.get("threshold") is None
        else None
        for node in nodes
        if node.get("children") and node.get("feature") is not None
    }
    schema = {
        "features": [{"name": name, "values": values} for name, values in features.items()],
        "classes": list(range(len(nodes[0]["counts"]))),
        "target": "class",
        "named": True,
        "numbered": True,
    }
    return {"schema": schema, "origin": {}, "float32": False, "decision": None}


def _columns(nodes: list[Mapping[str, Any]], features: list[Any]) -> dict[str, Any]:
    index = {feature["name"]: place for place, feature in enumerate(features)}
    splits = [node if node.get("children") else {} for node in nodes]
    ids = [node.get("id") for node in nodes]
    ours = _ABOUT in nodes[0]  # Otherwise further keys are the user's own.
    if len({len(node["counts"]) for node in nodes}) > 1:
        raise ValueError("the nodes' counts differ in length")
    feature = [-1 if n.get("feature") is None else index[str(n["feature"])] for n in splits]
    threshold = [node.get("threshold") for node in splits]
    kinds = kinds_of(np.array(feature), np.array(threshold, dtype=np.float64)).tolist()
    among = [
        subset_of(Feature(features[f]["name"], features[f]["values"]), node["among"])
        if ours and "among" in node
        else None
        for node, f in zip(splits, feature, strict=True)
    ]
    return {
        "id": ids
        if all(isinstance(i, int) for i in ids) and len(set(ids)) == len(ids)
        else list(range(len(nodes))),
        "children": [len(node.get("children", ())) for node in splits],
        "kind": [KINDS[k if codes is None else SET] for k, codes in zip(kinds, among, strict=True)],
        "feature": feature,
        "threshold": threshold,
        "among": among,
        "unknown": [node.get("unknown", SPREAD) if ours else SPREAD for node in splits],
        "counts": np.array([node["counts"] for node in nodes], dtype=np.float64),
        **{key: [node[key] for node in nodes] for key in _OPTIONAL if ours and key in nodes[0]},
    }
