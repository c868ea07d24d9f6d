"""Saved trees: flat, strict JSON. docs/limits.md describes the format."""

import json
import math
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np

from treesearch.core.errors import DataError, LimitError
from treesearch.core.files import PathLike
from treesearch.core.limits import MAX_FILE_BYTES
from treesearch.core.values import Array
from treesearch.data.labels import Label
from treesearch.data.schema import Feature, Schema
from treesearch.metrics.decisions import Decision
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import ends_of
from treesearch.tree.split_tests import KINDS, MISSING, THRESHOLD, kinds_of
from treesearch.tree.structure import Structure, T

FORMAT, VERSION = "treesearch-tree", 2
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_GROWERS = {"c45": "treesearch:C45", "cart": "treesearch:Cart", "binary": "treesearch:Binary"}
"""A file names its grower, which is then looked up among the public names."""
_OPTIONAL = ("underscored", "dated")
M = TypeVar("M")


def to_flat(tree: Structure) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "schema": flat_schema(tree.schema),
        "float32": tree.float32,
        "decision": tree.decision and plain(tree.decision),
        "origin": {"grower": _describe(tree.grower), **plain(tree.origin)},
        "nodes": node_columns(tree),
    }


def plain(value: Any) -> Any:
    saved = attrs.filters.exclude(attrs.fields(Feature).held)
    return json.loads(json.dumps(attrs.asdict(value, filter=saved)))


def flat_schema(schema: Schema) -> dict[str, Any]:
    return {key: own for key, own in plain(schema).items() if own or key not in _OPTIONAL}


def node_columns(tree: Structure) -> dict[str, Any]:
    cuts = zip(tree.kind.tolist(), tree.threshold.tolist(), strict=True)
    optional = {"among": tree.subsets, **attrs.asdict(tree.recorded, recurse=False)}
    return {
        "id": tree.ids.tolist(),
        "children": tree.arity.tolist(),
        "kind": [KINDS[kind] for kind in tree.kind.tolist()],
        "feature": tree.feature.tolist(),
        "threshold": [_strict(value) if kind == THRESHOLD else None for kind, value in cuts],
        "unknown": tree.unknown.tolist(),
        "counts": tree.counts.tolist(),
        **{name: array.tolist() for name, array in optional.items() if array is not None},
    }


def _strict(threshold: float) -> float | str:
    """JSON has no infinity."""
    return str(threshold) if math.isinf(threshold) else threshold


def _describe(grower: Any) -> dict[str, Any] | None:
    for kind, name in _GROWERS.items():
        if isinstance(grower, pkgutil.resolve_name(name)):
            settings = attrs.asdict(grower, recurse=False)
            pairs = dict(settings.get("settings", settings)).items()
            simple = {key: own.item() if isinstance(own, np.generic) else own for key, own in pairs}
            return {"kind": kind, "settings": simple}
    return None


def upgraded(flat: Any) -> Any:
    """A tree of any version, or the part of one that is not its nodes, as the present version."""
    if flat["version"] != 1:
        return flat
    origin = {name: flat[name] for name in ("grower", "criterion", "saw_unknowns", "too_fine")}
    new = {"schema": {**flat["schema"], "numbered": flat["anonymous"]}, "origin": origin}
    if nodes := flat.get("nodes"):
        kinds = kinds_of(np.array(nodes["feature"]), _thresholds(nodes))
        new["nodes"] = {**nodes, "kind": [KINDS[kind] for kind in kinds.tolist()]}
    return {**flat, **new, "version": 2, "decision": None}


def _thresholds(nodes: Any) -> Array:
    return np.array([math.nan if value is None else float(value) for value in nodes["threshold"]])


def from_flat(flat: Any, kind: type[T]) -> T:
    """A tree that kernels can trust. Anything malformed raises one of `MALFORMED`."""
    origin, decision = dict(flat["origin"]), flat["decision"]
    if (grower := origin.pop("grower", None)) is not None:
        grower = pkgutil.resolve_name(_GROWERS[grower["kind"]])(**grower["settings"])
    known = Origin(**origin)
    _text(known.criterion)
    flag(known.saw_unknowns)
    flag(known.too_fine)
    schema = schema_from(flat["schema"])
    tree = kind(
        **node_fields(flat["nodes"], 1 if schema.classes is None else len(schema.classes)),
        schema=schema,
        float32=flag(flat["float32"]),
        decision=None if decision is None else Decision(**decision),
        grower=grower,
        origin=known,
    )
    require(len(np.unique(tree.ids)) == tree.n_nodes, "two nodes have the same id")
    return tree


def node_fields(nodes: Any, outputs: int) -> dict[str, Any]:
    count = len(nodes["children"])

    def column(name: str, kinds: str, *width: int) -> Array:
        array, shape = np.array(nodes[name]), (count, *width)
        require(array.shape == shape, f"{name} must have the shape {shape}")
        require(array.dtype.kind in kinds and np.isfinite(array).all(), f"{name} must be numbers")
        return array

    end = ends_of(column("children", "i").tolist())
    require(end is not None, "the numbers of children do not make one tree")
    codes = {name: code for code, name in enumerate(KINDS)}
    kind = np.array([codes[name] for name in nodes["kind"]], dtype=np.int64)
    sets = [None if own is None else tuple(own) for own in nodes.get("among", ())]
    return {
        "ids": column("id", "i"),
        "end": end,
        "kind": kind,
        "feature": column("feature", "i"),
        "threshold": np.where(kind == MISSING, np.inf, _thresholds(nodes)),
        "subsets": np.fromiter(sets, object, len(sets)) if sets.count(None) < len(sets) else None,
        "unknown": column("unknown", "i"),
        "counts": column("counts", "if", outputs),
        "recorded": Recorded(
            column("values", "if", len(nodes["values"][0])) if "values" in nodes else None,
            column("impurity", "if") if "impurity" in nodes else None,
            column("rows", "i") if "rows" in nodes else None,
        ),
    }


def flag(value: Any) -> bool:
    require(isinstance(value, bool), "a flag is not true or false")
    return bool(value)


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _text(value: Any) -> str:
    require(isinstance(value, str), f"{value!r} must be text")
    return str(value)


def schema_from(flat: Any) -> Schema:
    classes = flat["classes"]
    if classes is not None:
        require(isinstance(classes, list) and classes, "there must be at least one class")
        require(all(isinstance(c, Label) and c == c for c in classes), "a class is not a label")
    features = [
        Feature(
            _text(f["name"]), f["values"], date=bool(f.get("date")), ordered=bool(f.get("ordered"))
        )
        for f in flat["features"]
    ]
    flags = {key: flag(flat.get(key, False)) for key in _OPTIONAL}
    named = bool(flat["named"])
    numbered = flag(flat["numbered"])
    return Schema(features, classes, _text(flat["target"]), named, numbered=numbered, **flags)


def problem_in(error: Exception) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)


def to_json(tree: Structure) -> str:
    return json.dumps(to_flat(tree), allow_nan=False, separators=(",", ":")) + "\n"


def content_of(path: PathLike) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes for a file")
        return Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}; check the path") from None


def read_file(
    path: PathLike, kind: str, newest: int, readers: Mapping[str, Callable[[Any], M]]
) -> M:
    """What a file of strict JSON holds, made by the reader of its format."""
    content = content_of(path)
    try:
        flat = json.loads(content, parse_constant=lambda word: require(False, f"it holds {word}"))
        require(isinstance(flat, dict) and flat.get("format") in readers, "it has no format mark")
        version = flat["version"]
        require(type(version) is int and version >= 1, f"its version is {version!r}")
        if version <= newest:
            return readers[flat["format"]](flat)
    except MALFORMED as error:
        raise DataError(
            f"{path} is damaged, or is not a saved {kind} ({problem_in(error)}); "
            f"save the {kind} again"
        ) from None
    raise DataError(
        f"{path} has format version {version}, newer than version {newest} which this release "
        "reads; upgrade treesearch"
    )
