"""The rows that a page scores trees on, packed as small codes."""

import base64

import numpy as np

from treesearch.core.display import printable
from treesearch.core.values import Array, Ints, read_only
from treesearch.data.dataset import Dataset
from treesearch.tree.routing import parts_of_row
from treesearch.tree.tree import Tree
from treesearch.view.limits import MAX_PAGE_ROW_BYTES, MAX_PAGE_ROWS

_MOST_ADDITIONS = 30_000_000
"""The most additions that a browser is asked to make to score one tree."""


def rows_that_fit(rows: Dataset, tree: Tree, features: list[int]) -> Ints:
    """The positions of all the rows, or of as large a sample as a page has room for."""
    sample = np.random.default_rng(0).permutation(len(rows))[:MAX_PAGE_ROWS]

    # First limit the time. A row with missing values is shared among leaves, perhaps thousands
    # of them, and each further leaf takes about one addition for each class and two more.
    first_rows = (read_only(rows.X[at], np.float64) for at in sample[:100])
    leaves_reached = [len(parts_of_row(tree.routes, tree.shares, row)[0]) for row in first_rows]
    additions_per_leaf = tree.counts.shape[1] + 2
    additions_per_row = 1 + (np.mean(leaves_reached) - 1) * additions_per_leaf
    sample = sample[: max(1, int(_MOST_ADDITIONS / additions_per_row))]

    # Then limit the bytes. They fall more slowly than the rows do, so each try aims 5% lower.
    while len(sample) > 1:
        n_bytes = _packed_size(rows, sample, features)
        if n_bytes <= MAX_PAGE_ROW_BYTES:
            break
        n_rows = int(0.95 * len(sample) * MAX_PAGE_ROW_BYTES / n_bytes)
        sample = sample[: max(1, n_rows)]
    return np.sort(sample)


def _packed_size(rows: Dataset, sample: Ints, features: list[int]) -> int:
    """The bytes that some rows would take."""
    columns = [rows.y[sample], rows.weights[sample]]
    columns += [rows.X[sample, feature] for feature in features]
    return sum(levels.nbytes + codes.nbytes for levels, codes in map(_levels_and_codes, columns))


def _levels_and_codes(column: Array) -> tuple[Array, Array]:
    """A column's distinct values, and each cell's place among them, both little-endian."""
    levels, codes = np.unique(column.astype("<f8"), return_inverse=True)
    smallest_type = np.min_scalar_type(len(levels) - 1).newbyteorder("<")
    return levels, codes.astype(smallest_type)


def _packed_column(column: Array) -> dict[str, str]:
    levels, codes = _levels_and_codes(column)
    return {"levels": _base64(levels), "codes": _base64(codes)}


def _base64(array: Array) -> str:
    return base64.b64encode(array.tobytes()).decode()


def packed_rows(rows: Dataset, features: list[int], positions: Ints | None) -> dict[str, object]:
    """The data that rows.js reads. A sample comes with its rows' ``positions`` in the whole."""
    columns = {}
    for at in features:
        feature = rows.schema.features[at]
        names = feature.values and list(map(printable, feature.values))
        columns[at] = {**_packed_column(rows.X[:, at]), "names": names, "date": feature.date}
    return {
        "count": len(rows),
        "truth": _packed_column(rows.y),
        "weights": _packed_column(rows.weights),
        "columns": columns,
        "positions": None if positions is None else positions.tolist(),
    }
