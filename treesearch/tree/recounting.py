"""Counting a tree's cases again, as grafting must."""

import numpy as np
from attrs import evolve

from treesearch.core.arrays import Array
from treesearch.core.errors import DataError, MethodError
from treesearch.data.dataset import Data, Dataset
from treesearch.tree.cart import Cart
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


def as_counted(tree: Tree, train: Dataset) -> Dataset:
    """The training rows with the weights that the tree counted, class weights included.

    Grafting mixes old counts with new ones, so both must come from the same cases.
    """
    root = tree.counts[0]
    totals = np.bincount(train.y, train.weights, minlength=len(root))
    if len(totals) == len(root):
        if np.allclose(totals, root, rtol=1e-5):
            return train
        weighted = isinstance(tree.grower, Cart) and dict(tree.grower.settings).get("class_weight")
        if weighted and tree._rows is not None and tree._rows[0] == (root[train.y] > 0).sum():
            return evolve(train, weights=train.weights * root[train.y] / totals[train.y])
    raise DataError(
        f"train= has the class counts {totals[:8].round(2).tolist()}, but the tree has "
        f"{root[:8].round(2).tolist()}; give the rows and weights that it was grown from, or "
        "prune tree.recount(train)"
    )
