"""Counting a tree's cases again, as grafting must."""

import numpy as np

from treesearch.core.arrays import Array
from treesearch.core.errors import DataError, MethodError
from treesearch.data.dataset import Data, Dataset
from treesearch.tree.cases import add_cases, cases_of
from treesearch.tree.orders import steps_to
from treesearch.tree.prediction import aligned
from treesearch.tree.routing import SPREAD, Tests
from treesearch.tree.tree import Tree


def editable_tests(tree: Tree) -> Tests:
    """A copy that grafting may edit. All recounts use one, so the kernel compiles only once."""
    return Tests._make(array.copy() for array in tree._tests)


def cases_at(tree: Tree, at: int, data: Dataset) -> Array:
    """The rows that reach a position, with the part of their weight that does."""
    rows, weights, tests = np.arange(len(data)), data.weights, tree._tests
    for node, branch in steps_to(tree, at):
        values, cut = data.X[rows, tests.feature[node]], tests.cut[node]
        part = (values if np.isnan(cut) else values > cut) == branch
        spread = tests.unknown[node] == SPREAD
        share = tree._shares[tree._children(node)[branch]]
        part = np.where(np.isnan(values), share if spread else tests.unknown[node] == branch, part)
        rows, weights = rows[part > 0], (weights * part)[part > 0]
    return cases_of(rows, weights)


def recounted(tree: Tree, data: Data) -> Tree:
    if tree.schema.is_regression:
        raise MethodError("recounting is for classification only; this is a regression tree")
    tree, data = aligned(tree, data)
    if (last := data.y.max()) >= tree.counts.shape[1]:
        label = (data.schema.classes or ())[last]
        raise DataError(f"the tree has no class {label!r}; leave those rows out")
    counts = np.zeros(tree.counts.shape)
    add_cases(editable_tests(tree), data.X, data.y, 0, cases_at(tree, 0, data), counts, False)
    return tree._with_counts(counts)


def grafted(tree: Tree, at: int, child: int, train: Dataset) -> Tree:
    """The tree with a child's branch in the place of the node at ``at``, given all its cases."""
    counts = tree.counts.copy()
    counts[child : tree.end[child]] = 0.0
    add_cases(
        editable_tests(tree), train.X, train.y, child, cases_at(tree, at, train), counts, False
    )
    keep = np.ones(tree.n_nodes, dtype=bool)
    keep[at:child] = keep[tree.end[child] : tree.end[at]] = False
    return tree._with_counts(counts)._keep(keep)


def check_training_rows(tree: Tree, train: Dataset) -> None:
    """Grafting mixes old counts with new ones, so both must come from the same cases."""
    totals = np.bincount(train.y, train.weights, minlength=tree.counts.shape[1])
    if len(totals) > tree.counts.shape[1] or not np.allclose(totals, tree.counts[0], rtol=1e-5):
        raise DataError(
            f"train= does not have the tree's class counts (total weight {totals.sum():g} against "
            f"{tree.n[0]:g}); give the rows and weights that it was grown from, or prune "
            "tree.recount(train)"
        )
