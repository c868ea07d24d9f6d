"""A loss's gradients and Hessians, without the many that are too small to matter."""

from typing import NamedTuple

import numpy as np

from treesearch.compression.routing import Routed
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Floats, Ints


class SampledGradients(NamedTuple):
    """Some rows' gradients and Hessians. Output k has the entries ``starts[k] : starts[k + 1]``."""

    starts: Ints
    rows: Array
    gradient: Array
    hessian: Array


def sampled(gradient: Array, hessian: Array, noise: float) -> SampledGradients:
    """A sample of rows × outputs of gradients and Hessians, which has all the large entries.

    A small entry is kept with a chance in proportion to its size, and scaled up to match. Sums stay
    unbiased, and their variance rises by less than the share ``noise``. With many classes, nearly
    all entries are small.
    """
    sizes = np.abs(gradient)
    total = float(sizes.sum()) or 1.0
    always_kept_from = noise * float(np.einsum("rk,rk->", sizes, sizes)) / total
    # Hessians are summed too, so a large one is worth keeping even where the gradient is 0.
    total_hessian = float(hessian.sum()) or 1.0
    sizes += hessian * np.float32(0.5 * total / total_hessian)
    chances = np.minimum(sizes * np.float32(1 / max(always_kept_from, 1e-20)), 1)
    by_output = (np.ascontiguousarray(table.T) for table in (gradient, hessian, chances))
    return SampledGradients(*_sample(*by_output))


@kernel
def _sample(gradient: Array, hessian: Array, chances: Array) -> tuple[Ints, Array, Array, Array]:
    """Systematic sampling: an entry is kept each time that the chances have added up to 1."""
    starts = np.zeros(len(gradient) + 1, np.int64)
    rows = np.empty(gradient.size, np.uint32)
    g, h = np.empty(gradient.size, np.float32), np.empty(gradient.size, np.float32)
    count, owed = 0, 0.5
    for k in range(len(gradient)):
        for row in range(gradient.shape[1]):
            owed += chances[k, row]
            if owed >= 1:
                owed -= 1
                rows[count] = row
                g[count] = gradient[k, row] / chances[k, row]
                h[count] = hessian[k, row] / chances[k, row]
                count += 1
        starts[k + 1] = count
    return starts, rows[:count], g[:count], h[:count]


def leaf_sums(routed: Routed, sample: SampledGradients) -> tuple[Floats, Floats]:
    """Nodes × width of summed gradients, and of Hessians. They are 0 at the splits."""
    state = routed.state
    sums = np.zeros((state.width, state.n_nodes, 2))
    _leaf_sums(state.bounds, state.output, routed.leaves, *sample, sums)
    return sums[:, :, 0].T, sums[:, :, 1].T


@kernel
def _leaf_sums(
    bounds: Ints,
    output: Ints,
    leaves: Array,
    starts: Ints,
    rows: Array,
    gradient: Array,
    hessian: Array,
    sums: Floats,
) -> None:
    for tree in range(len(leaves)):
        root = bounds[tree]
        for k in range(len(sums)):
            low, high = starts[output[root] + k], starts[output[root] + k + 1]
            tree_sums = sums[k, root:]
            _tally(leaves[tree], rows[low:high], gradient[low:high], hessian[low:high], tree_sums)


@borrowing
def _tally(leaf_of_row: Array, rows: Array, gradient: Array, hessian: Array, sums: Floats) -> None:
    for entry in range(len(rows)):
        leaf = leaf_of_row[rows[entry]]
        sums[leaf, 0] += gradient[entry]
        sums[leaf, 1] += hessian[entry]
