"""Saved ensembles, whose trees are written as a saved tree's nodes. See docs/saved-models.md."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from attrs import evolve

from treesearch.data.schema import Schema
from treesearch.ensemble.source import Source
from treesearch.metrics.decisions import Decision
from treesearch.tree import storage
from treesearch.tree.records import Origin
from treesearch.tree.tree import Tree

FORMAT = "treesearch-ensemble"
ORIGIN = Origin("squared_error", saw_unknowns=True)
"""Every test in an ensemble says where unknown values go."""
E = TypeVar("E")


def member_schema(schema: Schema) -> Schema:
    """The schema of an ensemble's trees, which give scores whatever it predicts."""
    return evolve(schema, classes=None, target="score")


def to_json(ensemble: Any) -> str:
    """Return the saved text of a `TreeEnsemble`, whose module imports this one."""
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


def from_flat(flat: Mapping[str, Any], ensemble_class: Callable[..., E]) -> E:
    """The ensemble in a saved file's parsed JSON, checked so that kernels can trust it.

    Anything malformed raises one of `storage.MALFORMED`.
    """
    schema = storage.schema_from(flat["schema"])
    float32 = storage.flag(flat["float32"])
    tree_schema = member_schema(schema)
    trees = []
    for saved in flat["trees"]:
        nodes = saved["nodes"]
        ids = range(len(nodes["children"]))  # They are not saved, so each is its node's position.
        fields = storage.node_fields({**nodes, "id": ids}, n_counts=1)
        trees.append(Tree(**fields, schema=tree_schema, float32=float32, origin=ORIGIN))
    decision = flat["decision"]
    source = flat["source"]
    return ensemble_class(
        schema=schema,
        trees=trees,
        outputs=[saved["output"] for saved in flat["trees"]],
        base=flat["base"],
        link=flat["link"],
        float32=float32,
        missing=flat["missing"],
        decision=None if decision is None else Decision(**decision),
        source=None if source is None else Source(**source),
    )
