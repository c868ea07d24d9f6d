"""Saved ensembles, whose trees are written as a saved tree's nodes. See docs/limits.md."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from attrs import evolve

from treesearch.data.schema import Schema
from treesearch.metrics.decisions import Decision
from treesearch.tree import storage
from treesearch.tree.records import Origin
from treesearch.tree.source import Source
from treesearch.tree.tree import Tree

FORMAT = "treesearch-ensemble"
ORIGIN = Origin("squared_error", saw_unknowns=True)
"""Every test in an ensemble says where unknown values go."""
E = TypeVar("E")


def member_schema(schema: Schema) -> Schema:
    """An ensemble's trees give scores, whatever it predicts."""
    return evolve(schema, classes=None, target="score")


def to_json(ensemble: Any) -> str:
    """``ensemble`` has the fields of a `TreeEnsemble`."""
    trees = []
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        nodes = storage.node_columns(tree)
        del nodes["id"]
        nodes |= {"counts": tree.n[:, None].tolist(), "values": tree.values.tolist()}
        trees.append({"output": output, "nodes": nodes})
    flat = {
        "format": FORMAT,
        "version": storage.VERSION,
        "schema": storage.flat_schema(ensemble.schema),
        "link": ensemble.link,
        "base": ensemble.base.tolist(),
        "float32": ensemble.float32,
        "missing": ensemble.missing,
        "decision": ensemble.decision and storage.plain(ensemble.decision),
        "source": ensemble.source and storage.plain(ensemble.source),
        "trees": trees,
    }
    return json.dumps(flat, allow_nan=False, separators=(",", ":")) + "\n"


def from_flat(flat: Any, kind: Callable[..., E]) -> E:
    """An ensemble that kernels can trust. Anything malformed raises one of `MALFORMED`."""
    schema = storage.schema_from(flat["schema"])
    float32 = storage.flag(flat["float32"])
    shared: dict[str, Any] = {"schema": member_schema(schema), "float32": float32, "origin": ORIGIN}
    trees = []
    for nodes in (own["nodes"] for own in flat["trees"]):
        numbered = {**nodes, "id": range(len(nodes["children"]))}
        trees.append(Tree(**storage.node_fields(numbered, 1), **shared))
    decision, source = flat["decision"], flat["source"]
    return kind(
        schema=schema,
        trees=trees,
        outputs=[own["output"] for own in flat["trees"]],
        base=flat["base"],
        link=flat["link"],
        float32=float32,
        missing=flat["missing"],
        decision=None if decision is None else Decision(**decision),
        source=None if source is None else Source(**source),
    )
