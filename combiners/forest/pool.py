"""A forest's trees in the order in which to keep them, and their splits likewise."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.pruning.kernels.descents import cost_complexity_path
from treesearch.tree.prediction import merged_values, tally
from treesearch.tree.tree import Tree

RANKING_CELLS = 10_000_000
"""Trees are ranked on as many rows as keep trees × rows × classes within this."""
EASY_WEIGHT = 0.2
"""In pruning, the weight of a row without error. The worst error adds 2."""


@frozen(eq=False)
class OrderedTrees:
    """Trees, the most useful first, and the alpha up to which each node is a split (else −1)."""

    trees: Sequence[Tree]
    levels: Sequence[Floats]

    def pruned(self, count: int, nodes: int) -> list[Tree]:
        """The first ``count`` trees under the one alpha that leaves them ``nodes`` in all.

        Alpha is the price of a node, so the budget goes to whichever trees gain most from it.
        """
        trees, levels = self.trees[:count], np.concatenate(self.levels[:count])
        # A stable sort keeps a parent before a child of the same level.
        kept = np.argsort(-levels, kind="stable")[: (nodes - len(trees)) // 2]
        cut = np.ones(len(levels), dtype=bool)
        cut[kept] = False
        masks = np.split(cut, np.cumsum([tree.n_nodes for tree in trees[:-1]], dtype=np.int64))
        return [tree.cut_at(mask) for tree, mask in zip(trees, masks, strict=True)]


def likely_count(nodes: int, available: int) -> int:
    """A first guess at how many trees to keep. As the budget grows, depth gains the most."""
    guess: float = min((nodes / 2) ** (1 / 2), 2.2 * nodes ** (1 / 3))
    return min(max(round(guess), 1), available)


def mean_values(trees: Sequence[Tree], X: Floats) -> Floats:
    """Rows × outputs, summed in the order that scikit-learn's forests use."""
    total = np.zeros((len(X), trees[0].values.shape[1]))
    for tree in trees:
        total += merged_values(tree, X)
    return total / len(trees)


def targets_of(data: Dataset, outputs: int) -> Floats:
    """Rows × outputs: the number, or 1 for the class. A class that the trees lack has no 1."""
    if data.schema.is_regression:
        return data.y[:, None]
    return np.equal(data.y[:, None], np.arange(outputs)).astype(np.float64)


def pool_of(trees: Sequence[Tree], train: Dataset, nodes: int, seed: int) -> OrderedTrees:
    """Order the trees and their splits for a budget of about ``nodes``."""
    count = likely_count(nodes, len(trees))
    levels = [_levels(tree) for tree in trees]
    stubs = OrderedTrees(trees, levels).pruned(len(trees), nodes * len(trees) // count)
    order = _forward_order(_residuals(stubs, train, seed))
    pool = OrderedTrees([trees[i] for i in order], [levels[i] for i in order])
    if train.schema.is_regression:
        return pool
    hard = _stressing_mistakes(pool.pruned(count, nodes), train)
    recounted = (tree.with_counts(tally(tree, hard).counts) for tree in pool.trees)
    return OrderedTrees(pool.trees, [_levels(tree) for tree in recounted])


def _levels(tree: Tree) -> Floats:
    path = cost_complexity_path(tree, "impurity")
    return np.where(tree.is_leaf, -1.0, path.node_alphas)


def _residuals(trees: Sequence[Tree], train: Dataset, seed: int) -> Array:
    """Trees × cells of weighted residuals on a sample of the rows."""
    outputs = trees[0].values.shape[1]
    rows = max(RANKING_CELLS // (len(trees) * outputs), 200)
    sample = train.take(np.random.default_rng(seed).permutation(len(train))[:rows])
    targets, root = targets_of(sample, outputs), np.sqrt(sample.weights)[:, None]
    residuals = np.empty((len(trees), targets.size))
    for row, tree in zip(residuals, trees, strict=True):
        row[:] = ((merged_values(tree, sample.X) - targets) * root).ravel()
    return residuals


def _forward_order(residuals: Array) -> list[int]:
    """Forward selection by the squared error of the mean, from the residuals' inner products."""
    products = residuals @ residuals.T
    added = products.diagonal().copy()
    order: list[int] = []
    for _ in products:
        order.append(int(added.argmin()))
        added += 2 * products[order[-1]]
        added[order[-1]] = np.inf
    return order


def _stressing_mistakes(trees: Sequence[Tree], train: Dataset) -> Dataset:
    """The rows, weighted up by the trees' squared error on them, as in boosting.

    Pruned on these, a tree spends its nodes on what the others get wrong.
    """
    shares = mean_values(trees, train.X)
    errors = ((shares - targets_of(train, shares.shape[1])) ** 2).sum(axis=1)
    return evolve(train, weights=train.weights * (EASY_WEIGHT + errors))
