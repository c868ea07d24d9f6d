"""Kernels that look things up: numbers among sorted ones, and rows' nearest neighbours."""

import numpy as np

from treesearch.core.jit import inlined, kernel
from treesearch.core.values import Array, Floats, Ints


def count_below(rising: Floats, numbers: Floats) -> Ints:
    """For each number, how many of some rising values are less than it. For NaN it is 0."""
    # Fresh arrays all have one type, so the kernel is compiled once.
    return _count_below(np.array(rising, np.float64), np.array(numbers, np.float64))


@kernel
def _count_below(rising: Floats, numbers: Floats) -> Ints:
    """`np.searchsorted`, with all the searches in step, so that none waits on a branch."""
    counts = np.zeros(len(numbers), np.int64)
    remaining = len(rising)
    while remaining:
        step = (remaining + 1) // 2
        for i in range(len(numbers)):
            # An unsigned index spares numba's test for a negative one.
            counts[i] += step * (rising[np.uint64(counts[i] + step - 1)] < numbers[i])
        remaining -= step
    return counts


@inlined
def _square(number: float) -> float:
    return number * number


@kernel
def nearest_rows(pool: Array, rows: Array, count: int) -> Ints:
    """For each row, the positions of the ``count`` nearest rows of ``pool``, nearest first.

    Ties go to the earlier. ``pool`` is features × rows, and ``rows`` is rows × features. Both are
    float32.
    """
    nearest = np.zeros((len(rows), count), np.int64)
    distances = np.empty(pool.shape[1], np.float32)
    least = np.empty(count, np.float32)
    n_in_fours = len(pool) - len(pool) % 4
    for row in range(len(rows)):
        for other in range(len(distances)):
            distances[other] = 0
        # Four features in a pass, since storing a distance takes longer than adding to it.
        for f in range(0, n_in_fours, 4):
            a, b, c, d = rows[row, f], rows[row, f + 1], rows[row, f + 2], rows[row, f + 3]
            for other in range(len(distances)):
                first_two = _square(pool[f, other] - a) + _square(pool[f + 1, other] - b)
                last_two = _square(pool[f + 2, other] - c) + _square(pool[f + 3, other] - d)
                distances[other] += first_two + last_two
        for f in range(n_in_fours, len(pool)):
            value = rows[row, f]
            for other in range(len(distances)):
                distances[other] += _square(pool[f, other] - value)

        # An insertion sort that keeps only the least distances so far, in rising order.
        for at in range(count):
            least[at] = np.inf
        to_beat = least[-1]
        for other in range(len(distances)):
            if distances[other] < to_beat:
                at = count - 1
                while at and least[at - 1] > distances[other]:
                    least[at], nearest[row, at] = least[at - 1], nearest[row, at - 1]
                    at -= 1
                least[at], nearest[row, at] = distances[other], other
                to_beat = least[-1]
    return nearest
