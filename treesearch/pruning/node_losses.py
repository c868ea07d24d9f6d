"""A metric's loss, summed over the rows at each node."""

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.metrics.decisions import Decision
from treesearch.metrics.formulas import LEAST_CHANCE
from treesearch.metrics.metric import MetricLike, bound, metric
from treesearch.pruning.node_tables import NodeTable
from treesearch.tree.prediction import outputs_for


def summed_loss(table: NodeTable, given: MetricLike, *, held_out: bool) -> Floats:
    """Each node's loss as a leaf, on the training rows or the holdout."""
    measured = bound(metric(given), table.tree.schema.classes)
    if not measured.is_sum:
        raise MethodError(
            f"{measured.name} is not a sum over rows, so it cannot be a leaf cost; give it to a "
            "selection or a TreeScore, or use costs.loss, which substitutes a similar loss"
        )
    if measured.kind in ("error", "mse"):
        if held_out:
            return table.on_holdout.errors
        return table.squared_error if measured.kind == "mse" else table.errors
    if measured.kind == "mae":
        return _absolute_errors(table, table.evidence.holdout if held_out else table.evidence.train)

    counts = table.on_holdout.counts if held_out else table.counts
    n_classes = table.values.shape[1]
    if measured.costs is not None:
        labels = Decision("costs", measured.costs)(table.values)
        loss_by_class = np.array(measured.costs).T[labels]
        return np.asarray((counts[:, :n_classes] * loss_by_class).sum(axis=1))
    # The holdout may have classes that the tree lacks.
    probabilities = np.pad(table.values, ((0, 0), (0, counts.shape[1] - n_classes)))
    if measured.kind == "log-loss":
        loss_by_class = -np.log(np.maximum(probabilities, LEAST_CHANCE))
    else:
        loss_by_class = _brier_by_class(probabilities)
    return np.asarray((counts * loss_by_class).sum(axis=1))


def _brier_by_class(probabilities: Floats) -> Floats:
    """Nodes × classes: the Brier loss of a row of that class. For two classes it is halved."""
    losses: Floats = (probabilities**2).sum(axis=1, keepdims=True) - 2 * probabilities + 1
    return losses / 2 if probabilities.shape[1] == 2 else losses


def _absolute_errors(table: NodeTable, rows: Dataset | None) -> Floats:
    """Each node's summed absolute error as a leaf.

    A row's error differs from node to node along its path, so each depth takes a pass of its own.
    """
    if rows is None:
        raise MethodError("absolute errors cannot be had from a tree's counts; give train=")
    tree = table.tree
    errors = np.zeros(len(table.n))
    only_column = np.zeros(len(rows), np.int64)
    for depth in range(tree.depth + 1):
        here = tree.node_depth == depth
        gaps = np.abs(outputs_for(tree.cut_at(here), rows.X) - rows.y)
        errors[here] = table.sums(rows, only_column, gaps * rows.weights, 1)[here, 0]
    return errors
