"""Predictions, and the losses of every node on a set of rows."""

from typing import Any

import numpy as np
from attrs import frozen

from treesearch.core.errors import DataError, MethodError
from treesearch.core.ties import differences
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset, conform, features_for, is_pair
from treesearch.metrics.decisions import labels_of
from treesearch.metrics.metric import Metric, bound, measure, undefined
from treesearch.tree.naming import named_after
from treesearch.tree.narrowing import is_sparse, narrowed
from treesearch.tree.routing import (
    class_losses,
    merge_values,
    parts_of_row,
    reach,
    residual_moments,
)
from treesearch.tree.structure import Structure, T


def aligned(tree: T, data: Data) -> tuple[T, Dataset]:
    """A tree, and data in its order and codes."""
    tree = named_after(tree, data)
    return tree, conform(tree.schema, data)


def _spread_rows(tree: Structure, X: Floats, at: Ints) -> tuple[Ints, Floats]:
    """The rows that stopped short of a leaf, and the merged values of their leaves."""
    rows = np.flatnonzero(~tree.is_leaf.take(at))
    if not len(rows):
        return rows, tree.values[:0]
    own = read_only(X[rows], np.float64)
    return rows, merge_values(tree.routes, tree.shares, tree.values, own, at[rows])


def outputs_for(tree: Structure, X: Floats) -> Array:
    """Each row's class position or number."""
    at = reach(tree.routes, X)
    regression = tree.schema.is_regression
    outputs: Array = (tree.values[:, 0] if regression else tree.labels).take(at)
    rows, merged = _spread_rows(tree, X, at)
    outputs[rows] = merged[:, 0] if regression else labels_of(merged, tree.decision)
    return outputs


def leaves_for(tree: Structure, X: Floats) -> Ints:
    """The position of the leaf that has most of each row, the first of equals."""
    at = reach(tree.routes, X)
    for row in np.flatnonzero(~tree.is_leaf.take(at)):
        leaves, parts = parts_of_row(tree.routes, tree.shares, read_only(X[row], np.float64))
        at[row] = leaves[differences(parts, parts.max()) == 0].min()
    return at


def merged_values(tree: Structure, X: Floats) -> Floats:
    at = reach(tree.routes, X)
    values, (rows, merged) = tree.values.take(at, axis=0), _spread_rows(tree, X, at)
    values[rows] = merged
    return values


def predictions_for(tree: Structure, X: Floats) -> Array:
    if tree.schema.is_regression and tree.values.shape[1] > 1:
        return merged_values(tree, X)
    outputs = outputs_for(tree, X)
    return outputs if tree.schema.is_regression else tree.schema.labels.take(outputs)


def shares_for(tree: Structure, X: Floats) -> Floats:
    if tree.schema.is_regression:
        raise MethodError("a regression tree has no class probabilities; ask for its predictions")
    return merged_values(tree, X)


def padded_shares(tree: Structure, rows: Dataset) -> Floats:
    """Probabilities for aligned rows, with 0 for any classes that only they have."""
    shares = shares_for(tree, rows.X)
    return np.pad(shares, ((0, 0), (0, len(rows.schema.classes or ()) - shares.shape[1])))


def as_read_by(judge: Metric, tree: Structure, rows: Dataset) -> Array:
    """What a metric reads of a tree's predictions for aligned rows."""
    return (
        padded_shares(tree, rows) if judge.reads == "probabilities" else outputs_for(tree, rows.X)
    )


def _for_scoring(tree: T, data: Any) -> tuple[T, Dataset]:
    """`aligned`, but of a sparse table only the tested columns are made dense."""
    if is_pair(data) and is_sparse(data[0]) and not tree.schema.numbered:
        _, (tree,), table = narrowed(tree.schema, [tree], data[0])
        data = table, *data[1:]
    return aligned(tree, data)


def score_of(tree: Structure, data: Data, judge: Metric) -> float:
    tree, rows = _for_scoring(tree, data)
    classes = rows.schema.classes
    judge = bound(bound(judge, tree.schema.classes, tree.counts[0]), classes)
    if (
        value := measure(judge, rows.y, as_read_by(judge, tree, rows), rows.weights, classes)
    ) is None:
        raise DataError(undefined(judge, "these rows"))
    return value


def encoded(tree: T, table: Any) -> tuple[T, Floats]:
    """A tree, and a table's features in its order and codes."""
    if is_sparse(table) and not tree.schema.numbered:
        _, (tree,), table = narrowed(tree.schema, [tree], table)
    tree = named_after(tree, table)
    features = tree.schema.features
    singles = type(table) is np.ndarray and table.dtype == np.float32
    if singles and table.shape[1:] == (len(features),) and all(f.values is None for f in features):
        return tree, read_only(table)  # Widening it would take as long as predicting.
    return tree, features_for(tree.schema, table)


def mean_loss(tree: Structure, data: Data) -> float:
    tree, data = _for_scoring(tree, data)
    outputs = outputs_for(tree, data.X)
    losses = (outputs - data.y) ** 2 if tree.schema.is_regression else outputs != data.y
    return float(np.average(losses, weights=data.weights))


@frozen(eq=False)
class Tally:
    """For each node as a leaf: the weight that reaches it, its summed loss, and its summed loss².

    The loss is 1 for a wrong class, or the squared error. Rows with unknown values count in
    fractions, so the losses of any pruning are the sum over its leaves.
    """

    n: Floats
    errors: Floats
    squares: Floats
    counts: Floats


def tally(tree: Structure, data: Dataset) -> Tally:
    """``data`` must be in the tree's order and codes."""
    tests, shares = tree.routes, tree.shares
    if data.schema.classes is None:
        mean = read_only(tree.values[:, 0])
        moments = residual_moments(tests, shares, mean, data.X, data.y, data.weights)
        n, errors, squares = (np.maximum(moments[:, power], 0.0) for power in (0, 2, 4))
        return Tally(n, errors, squares, n[:, None])
    classes = len(data.schema.classes)
    n, errors, counts = class_losses(
        tests, shares, tree.labels, data.X, data.y, data.weights, classes
    )
    return Tally(n, errors, errors, counts)


def sums_at_nodes(tree: Structure, X: Floats, column: Ints, amounts: Floats, width: int) -> Floats:
    """Nodes × columns: each row's amount, added to its column at the nodes that it reaches."""
    unused = read_only(np.zeros(tree.n_nodes, np.int64))
    rows = X, read_only(column), read_only(amounts)
    return class_losses(tree.routes, tree.shares, unused, *rows, width)[2]
