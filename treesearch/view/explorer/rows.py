"""The rows that a page scores trees on, packed as small codes."""

import base64
from typing import Any

import numpy as np

from treesearch.core.limits import MAX_PAGE_ROW_BYTES, MAX_PAGE_ROWS
from treesearch.core.text import printable
from treesearch.core.values import Array, Ints, read_only
from treesearch.data.dataset import Dataset
from treesearch.tree.routing import parts_of_row
from treesearch.tree.tree import Tree

_MOST_WORK = 30_000_000
"""The sums that a browser makes to score one tree."""


def fitting_rows(rows: Dataset, tree: Tree, features: list[int]) -> Ints:
    """The positions of all the rows, or of as large a sample as a page has room for."""
    order = np.random.default_rng(0).permutation(len(rows))[:MAX_PAGE_ROWS]
    # A row with unknown values is shared among leaves, perhaps thousands of them.
    tried = (read_only(rows.X[at], np.float64) for at in order[:100])
    reached = [len(parts_of_row(tree.routes, tree.shares, row)[0]) for row in tried]
    work = 1 + (np.mean(reached) - 1) * (tree.counts.shape[1] + 2)
    order = order[: max(1, int(_MOST_WORK / work))]
    while (needed := _bytes(rows, order, features)) > MAX_PAGE_ROW_BYTES and len(order) > 1:
        order = order[: max(1, int(0.95 * len(order) * MAX_PAGE_ROW_BYTES / needed))]
    return np.sort(order)


def _bytes(rows: Dataset, at: Ints, features: list[int]) -> int:
    columns = [rows.y[at], rows.weights[at], *(rows.X[at, feature] for feature in features)]
    return sum(part.nbytes for column in columns for part in _coded(column))


def _coded(column: Array) -> tuple[Array, Array]:
    levels, codes = np.unique(column.astype("<f8"), return_inverse=True)
    return levels, codes.astype(np.min_scalar_type(len(levels) - 1).newbyteorder("<"))


def _packed(column: Array) -> dict[str, str]:
    levels, codes = (base64.b64encode(part.tobytes()).decode() for part in _coded(column))
    return {"levels": levels, "codes": codes}


def packed_rows(rows: Dataset, features: list[int], positions: Ints | None) -> dict[str, Any]:
    """What rows.js reads. A sample comes with its rows' ``positions`` in the whole."""
    columns = {}
    for at in features:
        feature = rows.schema.features[at]
        names = feature.values and list(map(printable, feature.values))
        columns[at] = {**_packed(rows.X[:, at]), "names": names, "date": feature.date}
    return {
        "count": len(rows),
        "truth": _packed(rows.y),
        "weights": _packed(rows.weights),
        "columns": columns,
        "positions": None if positions is None else positions.tolist(),
    }
