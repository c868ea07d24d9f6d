"""Trees whose nodes name their children, as every boosting library keeps them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, Ints
from treesearch.tree.members import TreeArrays
from treesearch.tree.shape import branch_totals, ends_of
from treesearch.tree.storage import require


class RefusedError(DataError):
    """A sound model that an ensemble cannot hold, as against a damaged one."""


def in_preorder(
    left: Sequence[int],
    right: Sequence[int],
    columns: Iterable[Array],
    subsets: Mapping[int, Iterable[int]],
    output: int | None,
) -> TreeArrays:
    """The nodes within reach of node 0. A leaf's left child is negative.

    ``columns`` are the features, thresholds, unknown branches, weights and values. No library's
    figures for its splits can be trusted, so those come from the leaves.
    """
    order, todo, seen = [], [0], set()
    while todo:
        node = todo.pop()
        require(0 <= node < len(left) and node not in seen, "the children do not make a tree")
        seen.add(node)
        order.append(node)
        if left[node] >= 0:
            todo += right[node], left[node]
    end = ends_of([2 * (left[node] >= 0) for node in order])
    assert end is not None
    feature, threshold, unknown, weights, values = (own[order] for own in columns)
    sets = [subsets.get(node) for node in order]
    return TreeArrays(
        end, feature, threshold, unknown, *from_leaves(end, weights, values), sets, output
    )


def from_leaves(end: Ints, weights: Array, values: Array) -> tuple[Floats, Floats]:
    """Each node's weight and values, as the sum and the weighted mean of its leaves'."""
    own = np.maximum(weights, 0.0)
    table = values.reshape(len(end), -1).astype(np.float64)
    leaf = end == np.arange(1, len(end) + 1)
    require(np.isfinite(own[leaf]).all() and np.isfinite(table[leaf]).all(), "a leaf is not finite")
    total = branch_totals(end, own)
    with np.errstate(all="ignore"):
        sums = np.stack([branch_totals(end, own * column) for column in table.T], axis=1)
        means = sums / np.where(total > 0, total, 1.0)[:, None]
    return total, np.where(leaf[:, None], table, means)


def set_bits(words: Array) -> list[int]:
    """The members of a set that is kept as 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits).tolist()


def categories_in(frame: Any) -> dict[int, list[Any]]:
    """The categories of a pandas data frame's categorical columns, by position."""
    kinds = enumerate(frame.dtypes if hasattr(frame, "iloc") else ())
    return {index: kind.categories.tolist() for index, kind in kinds if hasattr(kind, "categories")}
