"""A loss's gradients and Hessians, without the many that are too small to matter."""

from typing import NamedTuple

import numpy as np

from combiners.compression.placing import Placed
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Floats, Ints


class Slopes(NamedTuple):
    """Output k has the entries ``starts[k] : starts[k + 1]``, each for one row."""

    starts: Ints
    rows: Array
    gradient: Array
    hessian: Array


def sampled(gradient: Array, hessian: Array, noise: float) -> Slopes:
    """Keep small entries in proportion to their size, and scale them up to match.

    Sums stay unbiased, and their variance rises by less than the share ``noise``. With many
    classes, nearly all entries are small.
    """
    sizes = np.abs(gradient)
    total = float(sizes.sum()) or 1.0
    least = noise * float(np.einsum("rk,rk->", sizes, sizes)) / total
    sizes += hessian * np.float32(0.5 * total / (float(hessian.sum()) or 1.0))
    chances = np.minimum(sizes * np.float32(1 / max(least, 1e-20)), 1)
    return Slopes(*_sample(*(np.ascontiguousarray(own.T) for own in (gradient, hessian, chances))))


@kernel
def _sample(gradient: Array, hessian: Array, chances: Array) -> tuple[Ints, Array, Array, Array]:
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


def leaf_sums(placed: Placed, slopes: Slopes) -> tuple[Floats, Floats]:
    """Nodes × width of summed gradients, and of Hessians. They are 0 at the splits."""
    state = placed.state
    sums = np.zeros((state.width, state.n_nodes, 2))
    _leaf_sums(state.bounds, state.output, placed.leaves, *slopes, sums)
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
            own = sums[k, root:]
            _tally(leaves[tree], rows[low:high], gradient[low:high], hessian[low:high], own)


@borrowing
def _tally(at: Array, rows: Array, gradient: Array, hessian: Array, sums: Floats) -> None:
    for entry in range(len(rows)):
        leaf = at[rows[entry]]
        sums[leaf, 0] += gradient[entry]
        sums[leaf, 1] += hessian[entry]
