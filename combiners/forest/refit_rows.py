"""What leaves are refitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from combiners.forest.pool import mean_values, targets_of
from treesearch.core.values import Floats, read_only
from treesearch.data.dataset import Dataset
from treesearch.tree.tree import Tree

MIXED_ROWS, MIXED_PER_ROW, SWAPPED = 8_000, 10, 0.3


class RefitRows(NamedTuple):
    """Rows, their rows × outputs of targets, and their weights, whose mean is 1."""

    X: Floats
    targets: Floats
    weights: Floats


def refit_rows(trees: Sequence[Tree], train: Dataset, seed: int) -> tuple[RefitRows, RefitRows]:
    """The training rows alone, and with mixed rows on which the whole forest gives the target.

    A mixed row is a training row with some cells taken from another. Where targets are few or
    noisy, such rows hold the refit to what the forest would say.
    """
    random, rows = np.random.default_rng(seed), len(train)
    own = RefitRows(
        train.X, targets_of(train, trees[0].values.shape[1]), train.weights / train.weights.mean()
    )
    count = min(MIXED_PER_ROW * rows, MIXED_ROWS)
    first, second = random.choice(rows, (2, count), p=own.weights / rows)
    swapped = random.random((count, train.X.shape[1]), np.float32) < SWAPPED
    X = read_only(np.where(swapped, train.X[second], train.X[first]))
    mixed = RefitRows(X, mean_values(trees, X), np.ones(count))
    return own, RefitRows(
        *(read_only(np.concatenate(pair)) for pair in zip(own, mixed, strict=True))
    )
