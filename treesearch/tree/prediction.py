"""Predictions, and the losses of every node on a set of rows."""

from typing import Any

import numpy as np
from attrs import frozen

from treesearch.core.arrays import Array, Floats, Ints, read_only
from treesearch.core.errors import MethodError
from treesearch.core.ties import first_highest
from treesearch.data.dataset import Data, Dataset, conform, features_for
from treesearch.tree.naming import named_after
from treesearch.tree.routing import class_losses, merge_values, reach, residual_moments
from treesearch.tree.tree import Tree


def aligned(tree: Tree, data: Data) -> tuple[Tree, Dataset]:
    """A tree, and data in its order and codes."""
    tree = named_after(tree, data)
    return tree, conform(tree.schema, data)


def _spread_rows(tree: Tree, X: Floats, at: Ints) -> tuple[Ints, Floats]:
    """The rows that stopped short of a leaf, and the merged values of their leaves."""
    rows = np.flatnonzero(~tree.is_leaf.take(at))
    if not len(rows):
        return rows, tree.values[:0]
    own = read_only(X[rows], np.float64)
    return rows, merge_values(tree._tests, tree._shares, tree.values, own, at[rows])


def outputs_for(tree: Tree, X: Floats) -> Array:
    """Each row's class position or number."""
    at, regression = reach(tree._tests, X), tree.schema.is_regression
    outputs: Array = (tree.values[:, 0] if regression else tree.labels).take(at)
    rows, merged = _spread_rows(tree, X, at)
    outputs[rows] = merged[:, 0] if regression else first_highest(merged)
    return outputs


def merged_values(tree: Tree, X: Floats) -> Floats:
    at = reach(tree._tests, X)
    values, (rows, merged) = tree.values.take(at, axis=0), _spread_rows(tree, X, at)
    values[rows] = merged
    return values


def predictions_for(tree: Tree, X: Floats) -> Array:
    outputs = outputs_for(tree, X)
    return outputs if tree.schema.is_regression else tree._classes.take(outputs)


def shares_for(tree: Tree, X: Floats) -> Floats:
    if tree.schema.is_regression:
        raise MethodError("a regression tree has no class probabilities; ask for its predictions")
    return merged_values(tree, X)


def encoded(tree: Tree, table: Any) -> tuple[Tree, Floats]:
    """A tree, and a table's features in its order and codes."""
    tree = named_after(tree, table)
    features = tree.schema.features
    singles = type(table) is np.ndarray and table.dtype == np.float32
    if singles and table.shape[1:] == (len(features),) and all(f.values is None for f in features):
        return tree, read_only(table)  # Widening it would take as long as predicting.
    return tree, features_for(tree.schema, table)


def mean_loss(tree: Tree, data: Data) -> float:
    tree, data = aligned(tree, data)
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


def tally(tree: Tree, data: Dataset) -> Tally:
    """``data`` must be in the tree's order and codes."""
    tests, shares = tree._tests, tree._shares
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
