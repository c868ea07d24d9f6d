"""Predictions, and the losses of every node on a set of rows."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import DataError, MethodError
from treesearch.core.ties import differences
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset, conform, features_for, is_pair
from treesearch.data.frames import Frame, as_frame, is_frame, real_names
from treesearch.data.model_input import check_frame_is_filled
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


def _spread_rows(tree: Structure, X: Floats, reached: Ints) -> tuple[Ints, Floats]:
    """Return the rows that a missing value stopped short of a leaf, and what each is predicted.

    That is the weighted mean of `Tree.values` over the leaves among which the row is shared.
    """
    rows = np.flatnonzero(~tree.is_leaf.take(reached))
    if not len(rows):
        return rows, tree.values[:0]
    stopped = read_only(X[rows], np.float64)
    return rows, merge_values(tree.routes, tree.shares, tree.values, stopped, reached[rows])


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
        has_most = differences(parts, parts.max()) == 0
        at[row] = leaves[has_most].min()
    return at


def merged_values(tree: Structure, X: Floats) -> Floats:
    """Each row's `Tree.values` at its leaf, or their weighted mean if it reaches several."""
    reached = reach(tree.routes, X)
    values = tree.values.take(reached, axis=0)
    rows, merged = _spread_rows(tree, X, reached)
    values[rows] = merged
    return values


def predictions_for(tree: Structure, X: Floats) -> Array:
    """Each row's label or number; for a tree with several outputs, rows × outputs."""
    if tree.schema.is_regression and tree.values.shape[1] > 1:
        return merged_values(tree, X)
    outputs = outputs_for(tree, X)
    return outputs if tree.schema.is_regression else tree.schema.labels.take(outputs)


def shares_for(tree: Structure, X: Floats) -> Floats:
    """Rows × classes of probabilities."""
    if tree.schema.is_regression:
        raise MethodError("a regression tree has no class probabilities; ask for its predictions")
    return merged_values(tree, X)


def padded_shares(tree: Structure, rows: Dataset) -> Floats:
    """Probabilities for aligned rows, with 0 for any classes that only they have."""
    shares = shares_for(tree, rows.X)
    n_new_classes = len(rows.schema.classes or ()) - shares.shape[1]
    return np.pad(shares, ((0, 0), (0, n_new_classes)))


def as_read_by(metric: Metric, tree: Structure, rows: Dataset) -> Array:
    """What a metric reads of a tree's predictions for aligned rows."""
    if metric.reads == "probabilities":
        return padded_shares(tree, rows)
    return outputs_for(tree, rows.X)


def _for_scoring(tree: T, data: Data) -> tuple[T, Dataset]:
    """`aligned`, but of a sparse table only the tested columns are made dense."""
    if is_pair(data) and is_sparse(data[0]) and not tree.schema.numbered:
        _, (tree,), table = narrowed(tree.schema, [tree], data[0])
        data = (table, data[1]) if len(data) == 2 else (table, data[1], data[2])
    return aligned(tree, data)


def score_of(tree: Structure, data: Data, metric: Metric) -> float:
    """See `Tree.score`."""
    tree, rows = _for_scoring(tree, data)
    classes = rows.schema.classes
    # The training rows settle the positive class. These rows may then have further classes.
    metric = bound(metric, tree.schema.classes, tree.counts[0])
    metric = bound(metric, classes)
    predicted = as_read_by(metric, tree, rows)
    value = measure(metric, rows.y, predicted, rows.weights, classes, rows.extras)
    if value is None:
        raise DataError(undefined(metric, "these rows"))
    return value


def encoded(tree: T, table: object) -> tuple[T, Floats]:
    """A tree, and a table's features in its order and codes."""
    if is_sparse(table) and not tree.schema.numbered:
        _, (tree,), table = narrowed(tree.schema, [tree], table)
    tree = named_after(tree, table)
    schema = tree.schema
    if type(table) is np.ndarray and table.dtype == np.float32:
        is_ready = table.shape[1:] == (len(schema.features),) and not schema.nominal.any()
        if is_ready:  # Widening it would take as long as predicting.
            return tree, read_only(table)
    if is_frame(table):
        return tree, _encode_frame(tree, table)
    return tree, features_for(schema, table)


def _encode_frame(tree: Structure, frame: Frame) -> Floats:
    """Encode a data frame, which need not have the columns that the tree never tests."""
    schema = tree.schema
    try:
        X = features_for(schema, frame)
    except DataError:
        if not schema.named or real_names(as_frame(frame)) is None:
            raise
        X = _encode_tested_columns(tree, frame)
    check_frame_is_filled(schema, X, tested_features(tree))
    return X


def _encode_tested_columns(tree: Structure, frame: Frame) -> Floats:
    """Encode only the features that the tree tests, and leave the others missing."""
    features = tree.schema.features
    tested = list(tested_features(tree))
    X = np.full((frame.shape[0], len(features)), np.nan)
    if tested:
        narrow_schema = evolve(tree.schema, features=[features[index] for index in tested])
        X[:, tested] = features_for(narrow_schema, frame)
    return read_only(X)


def tested_features(*trees: Structure) -> Iterator[int]:
    """Yield the positions in the schema of the features that any of some trees tests, rising."""
    # A leaf's feature is −1. One more is added, so that there is an array even without trees.
    features = np.concatenate([[-1], *(tree.feature for tree in trees)])
    n_tests = np.bincount(features + 1)[1:]  # bincount takes no −1.
    yield from np.flatnonzero(n_tests).tolist()


def mean_loss(tree: Structure, data: Data) -> float:
    """See `Tree.error`."""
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
    """Return every node's losses on rows that are in the tree's order and codes."""
    routes, shares = tree.routes, tree.shares
    if data.schema.classes is None:
        mean = read_only(tree.values[:, 0])
        moments = residual_moments(routes, shares, mean, data.X, data.y, data.weights)
        # The loss is the residual², and its square the residual⁴. Rounding may take either below 0.
        n, errors, squares = (np.maximum(moments[:, power], 0.0) for power in (0, 2, 4))
        return Tally(n, errors, squares, counts=n[:, None])
    n_classes = len(data.schema.classes)
    n, errors, counts = class_losses(
        routes, shares, tree.labels, data.X, data.y, data.weights, n_classes
    )
    return Tally(n, errors, squares=errors, counts=counts)  # A loss of 0 or 1 is its own square.


def sums_at_nodes(tree: Structure, X: Floats, column: Ints, amounts: Floats, width: int) -> Floats:
    """Nodes × columns: each row's amount, added to its column at the nodes that it reaches."""
    # These are class counts, with columns for classes and amounts for weights.
    any_labels = read_only(np.zeros(tree.n_nodes, np.int64))
    _, _, sums = class_losses(
        tree.routes, tree.shares, any_labels, X, read_only(column), read_only(amounts), width
    )
    return sums
