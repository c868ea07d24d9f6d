"""Counting a tree's cases again, as grafting must."""

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset
from treesearch.tree.cases import add_cases, cases_of, cases_passing
from treesearch.tree.prediction import aligned
from treesearch.tree.records import Recorded
from treesearch.tree.routing import Routes, residual_moments
from treesearch.tree.shape import nearest_filled
from treesearch.tree.structure import Structure, T


def editable_routes(tree: Structure) -> Routes:
    """A writable copy of a tree's routes, which grafting may edit.

    Recounts that edit nothing use one too, since read-only arrays would compile the kernel again.
    """
    copies: list[Array] = [array.copy() for array in tree.routes]
    return Routes(*copies)


def cases_at(tree: Structure, at: int, data: Dataset) -> Array:
    """The rows that reach a position, with the part of their weight that does."""
    cases = cases_of(np.arange(len(data)), data.weights)
    if at == 0:
        return cases
    upwards = [at]
    while upwards[-1] != 0:
        upwards.append(int(tree.parent[upwards[-1]]))
    path = np.array(upwards[::-1])
    return cases_passing(tree.routes, tree.shares, data.X, path, cases)


def rows_at(tree: Structure, at: int, data: Data) -> Dataset:
    """The same as `cases_at`, as a dataset, for data in any order and codes."""
    tree, data = aligned(tree, data)
    if at == 0:
        return data
    cases = cases_at(tree, at, data)
    return evolve(data.take(cases["row"]), weights=cases["weight"])


def training_rows(tree: T, data: Data) -> tuple[T, Dataset]:
    """`aligned`, for rows that are to be counted in the tree's own classes."""
    tree, data = aligned(tree, data)
    if data.schema.classes and (last := data.y.max()) >= tree.counts.shape[1]:
        raise DataError(
            f"the tree has no class {data.schema.classes[last]!r}; leave those rows out"
        )
    return tree, data


def recounted(tree: T, data: Data) -> T:
    """See `Tree.recount`."""
    tree, data = training_rows(tree, data)
    if tree.schema.is_regression:
        tree = evolve(tree, origin=evolve(tree.origin, criterion="squared_error"))
    return counted(tree, data, tree.values[0])


def counted(tree: T, rows: Dataset, otherwise: Floats) -> T:
    """The tree with the counts, and in regression the means, of rows in its order and codes.

    If there are no rows, a regression tree predicts ``otherwise``.
    """
    is_regression = tree.schema.is_regression
    # Regression counts every row in its one column.
    columns: Ints = read_only(np.zeros(len(rows), np.int64)) if is_regression else rows.y
    counts = np.zeros(tree.counts.shape)
    add_cases(editable_routes(tree), rows.X, columns, 0, cases_at(tree, 0, rows), counts, False)
    if not is_regression:
        return evolve(tree, counts=counts, recorded=Recorded())
    tree = evolve(tree, counts=counts)
    overall_mean = np.average(rows.y, weights=rows.weights) if len(rows) else otherwise[0]
    return evolve(tree, recorded=_means_and_variances(tree, rows, overall_mean))


def _means_and_variances(tree: Structure, rows: Dataset, overall_mean: float) -> Recorded:
    """Return each node's mean and variance of y, in a tree that has counted these rows."""
    weight = np.where(tree.counts[:, 0] > 0, tree.counts[:, 0], 1.0)  # No node divides by 0.
    mean = np.full(tree.n_nodes, overall_mean)
    # The first pass finds the means. The second takes the variances about those, which avoids
    # cancellation.
    for _ in range(2):
        moments = residual_moments(
            tree.routes, tree.shares, read_only(mean), rows.X, rows.y, rows.weights
        )
        mean = mean + moments[:, 1] / weight
    variance = np.maximum(moments[:, 2], 0) / weight
    filled = nearest_filled(tree.parent, tree.n)
    return Recorded(mean[filled, None], variance)
