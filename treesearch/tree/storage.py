"""Saved trees: flat, strict JSON. docs/saved-models.md describes the format."""

import json
import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, TypeVar

import attrs
import numpy as np

from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_FILE_BYTES
from treesearch.core.values import Array
from treesearch.data.labels import Label
from treesearch.data.schema import Feature, Schema
from treesearch.io.files import PathLike
from treesearch.metrics.decisions import Decision
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import ends_of
from treesearch.tree.split_tests import KINDS, MISSING, THRESHOLD, kinds_of
from treesearch.tree.structure import Structure, T

FORMAT = "treesearch-tree"
VERSION = 2
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading raises at a missing key or a value of the wrong type. Readers simply let it."""
_GROWERS = {"c45": "treesearch:C45", "cart": "treesearch:Cart", "binary": "treesearch:Binary"}
"""A file names its grower, which is then looked up among the public names."""
_OPTIONAL_FLAGS = ("underscored", "dated")
"""The flags of a schema that are saved only if they are set."""
M = TypeVar("M")


class SavedFeature(TypedDict):
    name: str
    values: list[str] | None
    date: NotRequired[bool]
    ordered: NotRequired[bool]


def to_flat(tree: Structure) -> dict[str, Any]:
    """Return a tree as the plain values that are saved."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "schema": flat_schema(tree.schema),
        "float32": tree.float32,
        "decision": tree.decision and plain(tree.decision),
        "origin": {"grower": _describe_grower(tree.grower), **plain(tree.origin)},
        "nodes": node_columns(tree),
    }


def plain(value: attrs.AttrsInstance) -> dict[str, object]:
    """Return an attrs object as it would come back from JSON, with lists for its tuples."""
    is_saved = attrs.filters.exclude(attrs.fields(Feature).held)
    fields: dict[str, object] = json.loads(json.dumps(attrs.asdict(value, filter=is_saved)))
    return fields


def flat_schema(schema: Schema) -> dict[str, object]:
    fields = plain(schema)
    return {key: value for key, value in fields.items() if value or key not in _OPTIONAL_FLAGS}


def node_columns(tree: Structure) -> dict[str, object]:
    """Return the nodes as lists with one entry for each, in preorder."""
    cuts = zip(tree.kind.tolist(), tree.threshold.tolist(), strict=True)
    optional = {"among": tree.subsets, **attrs.asdict(tree.recorded, recurse=False)}
    return {
        "id": tree.ids.tolist(),
        "children": tree.arity.tolist(),
        "kind": [KINDS[kind] for kind in tree.kind.tolist()],
        "feature": tree.feature.tolist(),
        "threshold": [_for_json(value) if kind == THRESHOLD else None for kind, value in cuts],
        "unknown": tree.unknown.tolist(),
        "counts": tree.counts.tolist(),
        **{name: array.tolist() for name, array in optional.items() if array is not None},
    }


def _for_json(threshold: float) -> float | str:
    """Return the threshold, as text if it is infinite, since JSON has no such number."""
    return str(threshold) if math.isinf(threshold) else threshold


def _describe_grower(grower: object) -> dict[str, object] | None:
    """Return a built-in grower's kind and settings, or None for any other."""
    for kind, public_name in _GROWERS.items():
        if isinstance(grower, pkgutil.resolve_name(public_name)):
            fields = attrs.asdict(grower, recurse=False)
            settings = dict(fields.get("settings", fields))  # Cart keeps its own in one field.
            for name, value in settings.items():
                if isinstance(value, np.generic):
                    settings[name] = value.item()
            return {"kind": kind, "settings": settings}
    return None


def upgraded(flat: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a saved tree of any version in the present format. It need not have its nodes."""
    if flat["version"] != 1:
        return flat
    origin = {name: flat[name] for name in ("grower", "criterion", "saw_unknowns", "too_fine")}
    new = {"schema": {**flat["schema"], "numbered": flat["anonymous"]}, "origin": origin}
    if nodes := flat.get("nodes"):
        kinds = kinds_of(np.array(nodes["feature"]), _thresholds(nodes["threshold"]))
        new["nodes"] = {**nodes, "kind": [KINDS[kind] for kind in kinds.tolist()]}
    return {**flat, **new, "version": 2, "decision": None}


def _thresholds(saved: Sequence[float | str | None]) -> Array:
    return np.array([math.nan if value is None else float(value) for value in saved])


def from_flat(flat: Mapping[str, Any], tree_class: type[T]) -> T:
    """Return a tree that kernels can trust. Anything malformed raises one of `MALFORMED`."""
    origin_fields = dict(flat["origin"])
    grower = origin_fields.pop("grower", None)
    if grower is not None:
        grower_class = pkgutil.resolve_name(_GROWERS[grower["kind"]])
        grower = grower_class(**grower["settings"])
    origin = Origin(**origin_fields)
    # `Origin` does not check these types, and each call raises if one is wrong.
    _text(origin.criterion)
    flag(origin.saw_unknowns)
    flag(origin.too_fine)

    schema = schema_from(flat["schema"])
    n_counts = 1 if schema.classes is None else len(schema.classes)
    decision = flat["decision"]
    tree = tree_class(
        **node_fields(flat["nodes"], n_counts),
        schema=schema,
        float32=flag(flat["float32"]),
        decision=None if decision is None else Decision(**decision),
        grower=grower,
        origin=origin,
    )
    require(len(np.unique(tree.ids)) == tree.n_nodes, "two nodes have the same id")
    return tree


def node_fields(nodes: Mapping[str, Any], n_counts: int) -> dict[str, Any]:
    """Return the arguments of `Tree` that describe its nodes, from their saved columns."""
    n_nodes = len(nodes["children"])

    def column(name: str, dtype_kinds: str, *width: int) -> Array:
        """A saved column, checked. ``dtype_kinds`` is "i" for integers, or "if" for any numbers."""
        array = np.array(nodes[name])
        shape = (n_nodes, *width)
        require(array.shape == shape, f"{name} must have the shape {shape}")
        are_numbers = array.dtype.kind in dtype_kinds and np.isfinite(array).all()
        require(are_numbers, f"{name} must be numbers")
        return array

    end = ends_of(column("children", "i").tolist())
    require(end is not None, "the numbers of children do not make one tree")
    code_of = {name: code for code, name in enumerate(KINDS)}
    kind = np.array([code_of[name] for name in nodes["kind"]], dtype=np.int64)
    sets = [None if codes is None else tuple(codes) for codes in nodes.get("among", ())]
    has_sets = sets.count(None) < len(sets)
    return {
        "ids": column("id", "i"),
        "end": end,
        "kind": kind,
        "feature": column("feature", "i"),
        "threshold": np.where(kind == MISSING, np.inf, _thresholds(nodes["threshold"])),
        "subsets": np.fromiter(sets, object, len(sets)) if has_sets else None,
        "unknown": column("unknown", "i"),
        "counts": column("counts", "if", n_counts),
        "recorded": Recorded(
            column("values", "if", len(nodes["values"][0])) if "values" in nodes else None,
            column("impurity", "if") if "impurity" in nodes else None,
            column("rows", "i") if "rows" in nodes else None,
        ),
    }


def flag(value: object) -> bool:
    """Return a saved value, which must be true or false."""
    require(isinstance(value, bool), "a flag is not true or false")
    return bool(value)


def require(condition: object, problem: str) -> None:
    """Raise unless a condition holds. `read_file` reports the problem as a damaged file."""
    if not condition:
        raise ValueError(problem)


def _text(value: object) -> str:
    require(isinstance(value, str), f"{value!r} must be text")
    return str(value)


def schema_from(flat: Mapping[str, Any]) -> Schema:
    classes = flat["classes"]
    if classes is not None:
        require(isinstance(classes, list) and classes, "there must be at least one class")
        # NaN, which differs from itself, is no label.
        are_labels = all(isinstance(label, Label) and label == label for label in classes)
        require(are_labels, "a class is not a label")
    features = [_feature_from(saved) for saved in flat["features"]]
    flags = {key: flag(flat.get(key, False)) for key in _OPTIONAL_FLAGS}
    named = bool(flat["named"])
    numbered = flag(flat["numbered"])
    return Schema(features, classes, _text(flat["target"]), named, numbered=numbered, **flags)


def _feature_from(saved: SavedFeature) -> Feature:
    name = _text(saved["name"])
    is_date = bool(saved.get("date"))
    return Feature(name, saved["values"], date=is_date, ordered=bool(saved.get("ordered")))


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
    path: PathLike,
    kind: str,
    newest: int,
    readers: Mapping[str, Callable[[Mapping[str, object]], M]],
) -> M:
    """Return what a file of strict JSON holds, made by the reader of its format.

    Errors call the content ``kind``. A version past ``newest`` is refused.
    """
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
