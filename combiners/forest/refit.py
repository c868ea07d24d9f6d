"""Fitting the leaves of several trees together."""

from collections.abc import Iterator, Sequence

import numpy as np

from combiners.forest.refit_rows import RefitRows
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.tree.routing import reach
from treesearch.tree.tree import Tree

STAGES = ((0.1, 1), (0.3, 1), (1.0, 1), (1.0, 2), (1.0, 4), (1.0, 8))
"""The rate and the passes of each stage. Noisy data is best left after the gentle ones."""


def leaves_of(trees: Sequence[Tree], X: Floats) -> Array:
    """Rows × trees: each row's leaves, as positions among all the trees' nodes."""
    leaves, start = np.empty((len(X), len(trees)), np.uint32), 0
    for column, tree in enumerate(trees):
        leaves[:, column] = start + reach(tree.routes, X)
        start += tree.n_nodes
    return leaves


def refits(trees: Sequence[Tree], own: Floats, row_set: RefitRows, seed: int) -> Iterator[Floats]:
    """Nodes × outputs of values as each stage leaves them, starting from ``own``."""
    regression, targets = trees[0].schema.is_regression, row_set.targets
    # Standard units let one rate serve every target, and let float32 hold any.
    centre, unit = (targets.mean(), targets.std() or 1.0) if regression else (0.0, 1.0)
    values, targets32 = (((a - centre) / unit).astype(np.float32) for a in (own, targets))
    leaves, weights = leaves_of(trees, row_set.X), read_only(row_set.weights)
    squares, random = np.ones(len(own), np.float32), np.random.default_rng(seed)
    for rate, passes in STAGES:
        for _ in range(passes):
            order = random.permutation(len(leaves))
            _descend(values, squares, leaves, targets32, weights, order, rate, not regression)
        yield values.astype(np.float64) * unit + centre


@kernel
def _descend(
    values: Array,
    squares: Array,
    leaves: Array,
    targets: Array,
    weights: Floats,
    order: Ints,
    rate: float,
    clip: bool,
) -> None:
    """One pass of Adagrad on the squared error of the leaves' mean, with a step size per leaf.

    With ``clip``, a score beyond 0 or 1 on the right side is no error, so easy rows are free.
    """
    outputs, count = values.shape[1], leaves.shape[1]
    residual = np.empty(outputs, np.float32)
    for row in order:
        residual[:] = 0
        for j in range(count):
            leaf = leaves[row, j]
            for c in range(outputs):
                residual[c] += values[leaf, c]
        size = 0.0
        for c in range(outputs):
            score = residual[c] / count
            score = min(max(score, 0.0), 1.0) if clip else score
            residual[c] = weights[row] * (score - targets[row, c])
            size += residual[c] ** 2
        if size > 0:
            for j in range(count):
                leaf = leaves[row, j]
                squares[leaf] += size
                step = np.float32(rate) / np.sqrt(squares[leaf])
                for c in range(outputs):
                    values[leaf, c] -= step * residual[c]


@kernel
def mean_at(values: Floats, leaves: Array) -> Floats:
    """Rows × outputs: the mean of the values at each row's leaves."""
    total = np.zeros((len(leaves), values.shape[1]))
    for row in range(len(leaves)):
        for j in range(leaves.shape[1]):
            leaf = leaves[row, j]
            for c in range(values.shape[1]):
                total[row, c] += values[leaf, c]
    total /= leaves.shape[1]
    return total


def on_simplex(scores: Floats) -> tuple[Floats, float]:
    """Class scores as shares, and how many times their differences were narrowed.

    A constant added to one node's scores, and one factor for all nodes, change no row's winner.
    """
    raised = scores - scores.min(axis=1, keepdims=True)
    sums = raised.sum(axis=1, keepdims=True)
    narrowed = max(float(sums.max()), 1.0)
    return raised / narrowed + (1 - sums / narrowed) / scores.shape[1], narrowed


def predicting(trees: Sequence[Tree], values: Floats) -> tuple[Tree, ...]:
    """The trees with these values, which are listed for one tree after another."""
    parts = np.split(values, np.cumsum([tree.n_nodes for tree in trees[:-1]], dtype=np.int64))
    return tuple(tree.with_values(part) for tree, part in zip(trees, parts, strict=True))
