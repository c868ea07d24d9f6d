"""Keeping a sum monotone, by keeping each tree's leaves in order.

Under a split on a rising feature, no leaf of the first branch may be above one of the second. That
is enough whatever else the branches test, and the nearest such values are found exactly.
"""

import numpy as np

from treesearch.compression.state import TreeSum
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Floats, Ints

_HALVINGS = 40
"""The steps of the bisection that finds the level at which two branches are clipped."""


def ordered_values(state: TreeSum, signs: Ints, weights: Floats, values: Floats) -> Floats:
    """Nodes × width: the values nearest to these at the leaves, by weight, that keep the signs."""
    by_column = [np.array(table.T, order="C") for table in (signs, weights, values)]
    for of_signs, of_weights, of_values in zip(*by_column, strict=True):
        _order_column(state.end, of_signs, of_weights, of_values)
    _, _, ordered = by_column  # The kernel has changed this copy of the values in place.
    return np.asarray(ordered.T, np.float64)


@kernel
def _order_column(end: Ints, signs: Ints, weights: Floats, values: Floats) -> None:
    put_in_order(0, len(end), end, signs, weights, values)


@borrowing
def put_in_order(
    start: int, stop: int, end: Ints, signs: Ints, weights: Floats, values: Floats
) -> bool:
    """Isotonic regression of the leaves between two positions, in place. Says if any has moved.

    From the bottom up, the two branches of a split are clipped at the one level where the first
    loses as much weighted value as the second gains.
    """
    has_moved = False
    for split in range(stop - 1, start - 1, -1):
        sign = signs[split]
        if sign == 0:
            continue
        second = end[split + 1]
        low, high = _overlap(split, end, sign, values)
        if high <= low:
            continue
        has_moved = True
        for _ in range(_HALVINGS):
            level = low / 2 + high / 2
            surplus = 0.0
            for leaf in range(split + 1, end[split]):
                if end[leaf] == leaf + 1:
                    above = sign * values[leaf] - level
                    surplus += weights[leaf] * (
                        max(above, 0.0) if leaf < second else min(above, 0.0)
                    )
            low, high = (level, high) if surplus > 0 else (low, level)
        for leaf in range(split + 1, end[split]):
            if end[leaf] == leaf + 1:
                signed = sign * values[leaf]
                values[leaf] = sign * (min(signed, low) if leaf < second else max(signed, low))
    return has_moved


@borrowing
def _overlap(split: int, end: Ints, sign: int, values: Floats) -> tuple[float, float]:
    """The lowest leaf of a split's second branch and the highest of its first, times the sign."""
    lowest_second, highest_first = np.inf, -np.inf
    for leaf in range(split + 1, end[split]):
        if end[leaf] == leaf + 1 and leaf < end[split + 1]:
            highest_first = max(highest_first, sign * values[leaf])
        elif end[leaf] == leaf + 1:
            lowest_second = min(lowest_second, sign * values[leaf])
    return lowest_second, highest_first


def room_to_move(state: TreeSum, signs: Ints) -> tuple[Floats, Floats]:
    """Nodes × width: how far down and up each leaf can go, with the others held still."""
    low = np.full((state.width, state.n_nodes), -np.inf)
    high = np.full((state.width, state.n_nodes), np.inf)
    for k in range(state.width):
        _bound_column(state.end, signs[:, k].copy(), state.values[:, k].copy(), low[k], high[k])
    return np.minimum(low.T - state.values, 0), np.maximum(high.T - state.values, 0)


@kernel
def _bound_column(end: Ints, signs: Ints, values: Floats, low: Floats, high: Floats) -> None:
    """Narrow ``low`` and ``high`` to the values that each node may take under the splits above."""
    for split in range(len(end)):
        sign = signs[split]
        if sign == 0:
            continue
        lowest_second, highest_first = _overlap(split, end, sign, values)
        for node in range(split + 1, end[split]):
            is_first = node < end[split + 1]
            bound = sign * (lowest_second if is_first else highest_first)
            if is_first == (sign > 0):
                high[node] = min(high[node], bound)
            else:
                low[node] = max(low[node], bound)
