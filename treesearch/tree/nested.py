"""The nested form of a tree, made and read without recursion."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from treesearch.core.errors import DataError
from treesearch.data.schema import Feature
from treesearch.tree.split_tests import KINDS, SET, SPREAD, kinds_of, subset_of
from treesearch.tree.storage import (
    MALFORMED,
    SavedFeature,
    from_flat,
    problem_in,
    to_flat,
    upgraded,
)
from treesearch.tree.structure import Structure, T

_ABOUT = "treesearch"  # The root's key for all that is not a node's own.
_RECORDED = ("values", "impurity", "rows")


def to_nested(tree: Structure) -> dict[str, Any]:
    """Return a tree as dicts within dicts. See `Tree.to_dict`."""
    about = to_flat(tree)
    columns = about.pop("nodes")
    copied = [key for key in ("counts", "id", *_RECORDED) if key in columns]
    nodes = []
    for at, parent in enumerate(tree.parent.tolist()):
        node = {key: columns[key][at] for key in copied} | entries_of_test(tree, at)
        nodes.append(node)
        if parent >= 0:
            nodes[parent].setdefault("children", []).append(node)
    nodes[0][_ABOUT] = about
    return nodes[0]


def entries_of_test(tree: Structure, at: int) -> dict[str, object]:
    """Return the keys that describe a node's test."""
    entries: dict[str, object] = {}
    if tree.feature[at] >= 0:
        feature = tree.schema.features[tree.feature[at]]
        entries["feature"] = feature.name
        if tree.kind[at] == SET and tree.subsets is not None:
            entries["among"] = [(feature.values or ())[code] for code in tree.subsets[at]]
    if not np.isnan(tree.threshold[at]):
        entries["threshold"] = float(tree.threshold[at])
    if tree.unknown[at] != SPREAD:
        entries["unknown"] = int(tree.unknown[at])
    return entries


class _Node(TypedDict, total=False):
    """A node of the nested form. A user who types one in need give only ``counts``."""

    counts: list[float]
    children: list["_Node"]
    id: int
    feature: str | None
    threshold: float | None
    among: list[str]
    unknown: int


def from_nested(nested: Any, tree_class: type[T]) -> T:
    """Return the tree of a nested form, by way of the flat form and its checks."""
    try:
        nodes = _preorder(nested)
        was_typed = _ABOUT not in nested
        about: Mapping[str, Any] = _guess_about(nodes) if was_typed else upgraded(nested[_ABOUT])
        columns = _columns(nodes, about["schema"]["features"], was_typed)
        return from_flat({**about, "nodes": columns}, tree_class)
    except MALFORMED as error:
        raise DataError(
            f"this is not a nested tree: {problem_in(error)}; each node needs 'counts', one for "
            "each class, and a split two or more 'children'"
        ) from None


def _preorder(root: _Node) -> list[_Node]:
    """Return the nodes in preorder, or raise if one is its own descendant."""
    nodes = []
    todo = [(root, 0)]
    # The ids of the dicts on the path, in order. One may be used twice, but not inside itself.
    ancestors: dict[int, None] = {}
    while todo:
        node, depth = todo.pop()
        while len(ancestors) > depth:
            ancestors.popitem()
        if id(node) in ancestors:
            raise ValueError("a node contains itself")
        ancestors[id(node)] = None
        nodes.append(node)
        todo += [(child, depth + 1) for child in reversed(node.get("children") or [])]
    return nodes


def _guess_about(nodes: list[_Node]) -> dict[str, object]:
    """Return the `_ABOUT` entry that a typed-in tree lacks, with classes and values numbered."""
    splits = [node for node in nodes if node.get("children") and "feature" in node]
    if any("among" in split for split in splits):
        raise ValueError("a typed tree lacks the values for a test of a set; add it by tree.split")
    values_by_feature = {}
    for split in splits:
        if split["feature"] is not None:
            is_nominal = split.get("threshold") is None
            values = list(range(len(split["children"]))) if is_nominal else None
            values_by_feature[str(split["feature"])] = values
    schema = {
        "features": [
            {"name": name, "values": values} for name, values in values_by_feature.items()
        ],
        "classes": list(range(len(nodes[0]["counts"]))),
        "target": "class",
        "named": True,
        "numbered": True,
    }
    return {"schema": schema, "origin": {}, "float32": False, "decision": None}


def _columns(
    nodes: list[_Node], features: list[SavedFeature], was_typed: bool
) -> dict[str, object]:
    """Return the nodes as the flat form's columns.

    In a typed-in tree, keys such as "unknown" and "values" may be the user's own, and are ignored.
    """
    if len({len(node["counts"]) for node in nodes}) > 1:
        raise ValueError("the nodes' counts differ in length")
    tests = [node if node.get("children") else _Node() for node in nodes]  # A leaf has none.
    index_of = {feature["name"]: index for index, feature in enumerate(features)}
    names = [test.get("feature") for test in tests]
    indices = [-1 if name is None else index_of[str(name)] for name in names]
    thresholds = [test.get("threshold") for test in tests]
    kinds = kinds_of(np.array(indices), np.array(thresholds, dtype=np.float64)).tolist()

    subsets: list[tuple[int, ...] | None] = [None] * len(nodes)
    for at, test in enumerate(tests):
        if "among" in test and not was_typed:
            saved = features[indices[at]]
            subsets[at] = subset_of(Feature(saved["name"], saved["values"]), test["among"])
            kinds[at] = SET

    columns = {
        "id": _ids(nodes),
        "children": [len(test.get("children", ())) for test in tests],
        "kind": [KINDS[kind] for kind in kinds],
        "feature": indices,
        "threshold": thresholds,
        "among": subsets,
        "unknown": [SPREAD if was_typed else test.get("unknown", SPREAD) for test in tests],
        "counts": np.array([node["counts"] for node in nodes], dtype=np.float64),
    }
    for key in _RECORDED:
        if key in nodes[0] and not was_typed:
            columns[key] = [dict(node)[key] for node in nodes]
    return columns


def _ids(nodes: list[_Node]) -> list[int | None]:
    """Return the nodes' ids if all have different ones, and else their positions."""
    ids = [node.get("id") for node in nodes]
    are_usable = all(isinstance(node_id, int) for node_id in ids) and len(set(ids)) == len(ids)
    return ids if are_usable else list(range(len(nodes)))
