"""Saved trees: flat, strict JSON. docs/limits.md describes the format."""

import json
import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from treesearch.core.arrays import Array
from treesearch.core.errors import DataError, LimitError
from treesearch.core.files import PathLike, write_files
from treesearch.core.limits import MAX_FILE_BYTES
from treesearch.data.schema import Feature, Label, Schema
from treesearch.tree.c45 import C45
from treesearch.tree.cart import Cart
from treesearch.tree.shape import ends_of
from treesearch.tree.tree import Grower, Tree

FORMAT, VERSION = "treesearch-tree", 1
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
FLAGS = ("float32", "saw_unknowns", "too_fine", "anonymous")
_GROWERS: dict[str, Any] = {"c45": C45, "cart": Cart}


def to_flat(tree: Tree) -> dict[str, Any]:
    optional = {"values": tree._values, "impurity": tree._impurity, "rows": tree._rows}
    return {
        "format": FORMAT,
        "version": VERSION,
        "schema": json.loads(json.dumps(attrs.asdict(tree.schema))),
        "grower": _describe(tree.grower),
        "criterion": tree._criterion,
        **{flag: getattr(tree, f"_{flag}") for flag in FLAGS},
        "nodes": {
            "id": tree.ids.tolist(),
            "children": tree._links.arity.tolist(),
            "feature": tree.feature.tolist(),
            "threshold": [_strict(value) for value in tree.threshold.tolist()],
            "unknown": tree.unknown.tolist(),
            "counts": tree.counts.tolist(),
            **{name: array.tolist() for name, array in optional.items() if array is not None},
        },
    }


def _strict(threshold: float) -> float | str | None:
    """JSON has no NaN or infinity."""
    if math.isnan(threshold):
        return None
    return str(threshold) if math.isinf(threshold) else threshold


def _describe(grower: Grower | None) -> dict[str, Any] | None:
    if isinstance(grower, C45):
        depth = None if grower.max_depth is None else int(grower.max_depth)
        settings = {"criterion": grower.criterion, "min_leaf": float(grower.min_leaf)}
        return {"kind": "c45", "settings": {**settings, "max_depth": depth}}
    if isinstance(grower, Cart):
        return {"kind": "cart", "settings": dict(grower.settings)}
    return None


def from_flat(flat: Any) -> Tree:
    """A tree that kernels can trust. Anything malformed raises one of `MALFORMED`."""
    nodes, schema = flat["nodes"], _schema(flat["schema"])
    count = len(nodes["children"])
    table = (count, 1 if schema.classes is None else len(schema.classes))

    def column(name: str, kinds: str, shape: tuple[int, ...] = (count,)) -> Array:
        array = np.array(nodes[name])
        _require(array.shape == shape, f"{name} must have the shape {shape}")
        _require(array.dtype.kind in kinds and np.isfinite(array).all(), f"{name} must be numbers")
        return array

    end = ends_of(column("children", "i").tolist())
    _require(end is not None, "the numbers of children do not make one tree")
    _require(all(isinstance(flat[flag], bool) for flag in FLAGS), "a flag is not true or false")
    grower = flat["grower"]
    tree = Tree(
        schema=schema,
        ids=column("id", "i"),
        end=end,
        feature=column("feature", "i"),
        threshold=[math.nan if value is None else float(value) for value in nodes["threshold"]],
        unknown=column("unknown", "i"),
        counts=column("counts", "if", table),
        values=column("values", "if", table) if "values" in nodes else None,
        impurity=column("impurity", "if") if "impurity" in nodes else None,
        rows=column("rows", "i") if "rows" in nodes else None,
        grower=None if grower is None else _GROWERS[grower["kind"]](**grower["settings"]),
        criterion=_text(flat["criterion"]),
        **{flag: flat[flag] for flag in FLAGS},
    )
    _require(len(np.unique(tree.ids)) == count, "two nodes have the same id")
    return tree


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _text(value: Any) -> str:
    _require(isinstance(value, str), f"{value!r} must be text")
    return str(value)


def _schema(flat: Any) -> Schema:
    classes = flat["classes"]
    if classes is not None:
        _require(isinstance(classes, list) and classes, "there must be at least one class")
        _require(all(isinstance(c, Label) and c == c for c in classes), "a class is not a label")
    features = [
        Feature(_text(f["name"]), f["values"], date=bool(f.get("date"))) for f in flat["features"]
    ]
    return Schema(features, classes, _text(flat["target"]), bool(flat["named"]))


def problem_in(error: Exception) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)


def to_json(tree: Tree) -> str:
    return json.dumps(to_flat(tree), allow_nan=False, separators=(",", ":")) + "\n"


def save(tree: Tree, path: PathLike) -> None:
    write_files({path: to_json(tree)})


def load(path: PathLike) -> Tree:
    """Read a tree that `Tree.save` wrote. A damaged file, or a newer format, is refused."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes for a file")
        content = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}; check the path") from None
    try:
        flat = json.loads(content)
        _require(isinstance(flat, dict) and flat.get("format") == FORMAT, "it has no format mark")
        version = flat["version"]
        _require(type(version) is int and version >= 1, f"its version is {version!r}")
        if version <= VERSION:
            return from_flat(flat)
    except MALFORMED as error:
        raise DataError(
            f"{path} is damaged, or is not a saved tree ({problem_in(error)}); save the tree again"
        ) from None
    raise DataError(
        f"{path} has format version {version}, newer than version {VERSION} which this release "
        "reads; upgrade treesearch"
    )
