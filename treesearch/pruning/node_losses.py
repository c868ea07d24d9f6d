"""A metric's loss, summed over the rows at each node."""

from typing import Any

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.metrics.decisions import Decision
from treesearch.metrics.formulas import LEAST_CHANCE
from treesearch.metrics.metric import bound, metric
from treesearch.pruning.node_tables import NodeTable
from treesearch.tree.prediction import outputs_for


def summed_loss(table: NodeTable, given: Any, *, held_out: bool) -> Floats:
    judge = bound(metric(given), table.tree.schema.classes)
    if not judge.is_sum:
        raise MethodError(
            f"{judge.name} is not a sum over rows, so no leaf has a share of it; give it to a "
            "selection or a TreeScore, or use costs.loss, which has a stand-in"
        )
    if judge.kind in ("error", "mse"):
        own = table.squared_error if judge.kind == "mse" and not held_out else table.errors
        return table.on_holdout.errors if held_out else own
    if judge.kind == "mae":
        return _absolute_errors(table, table.evidence.holdout if held_out else table.evidence.train)
    counts = table.on_holdout.counts if held_out else table.counts
    values = table.values
    shares = np.pad(values, ((0, 0), (0, counts.shape[1] - values.shape[1])))
    if judge.costs is not None:
        losses = np.array(judge.costs).T[Decision("costs", judge.costs)(values)]
        return np.asarray((counts[:, : values.shape[1]] * losses).sum(axis=1))
    if judge.kind == "log-loss":
        losses = -np.log(np.maximum(shares, LEAST_CHANCE))
    else:
        losses = ((shares**2).sum(axis=1, keepdims=True) - 2 * shares + 1) / (
            2 if shares.shape[1] == 2 else 1
        )
    return np.asarray((counts * losses).sum(axis=1))


def _absolute_errors(table: NodeTable, rows: Dataset | None) -> Floats:
    """A level at a time, since a row's error differs at each node on its path."""
    if rows is None:
        raise MethodError("absolute errors cannot be had from a tree's counts; give train=")
    tree = table.tree
    errors = np.zeros(len(table.n))
    column = np.zeros(len(rows), np.int64)
    for level in range(tree.depth + 1):
        here = tree.node_depth == level
        gaps = np.abs(outputs_for(tree.cut_at(here), rows.X) - rows.y)
        errors[here] = table.sums(rows, column, gaps * rows.weights, 1)[here, 0]
    return errors
