"""Kernels that find the best binary test of each feature from a node's histogram.

A cell holds each class's weight or, for numbers, the weight and the weighted sum of the target.
"""

import numpy as np

from treesearch.core.jit import borrowing, inlined, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.growing.binning import Layout

_ORDERS = 3
"""A nominal feature's values are ordered by the share of each of this many classes in turn."""
PURE, EVEN, RIGHT = range(3)
"""What a test aims at: purity; purity with sides of like weight; or right labels at once."""
Rule = tuple[bool, float, float, int]
"""Whether the target is numbers; a side's least weight; the node's purity; the aim."""


@subroutine
def histogram(
    layout: Layout, bins: Array, column: Ints, weights: Floats, sums: Floats, rows: Ints, width: int
) -> Floats:
    """``sums`` is each row's weighted target, or empty for classes."""
    cells = np.zeros((layout.start[-1], width))
    start = layout.start
    for row in rows:
        own, weight = np.uint64(column[row]), weights[row]
        for f in range(bins.shape[1]):
            cells[np.uint64(start[f] + bins[row, f]), own] += weight
        for f in range(bins.shape[1] if len(sums) else 0):
            cells[np.uint64(start[f] + bins[row, f]), 1] += sums[row]
    return cells


@inlined
def weight_of(cells: Floats, at: int, numbers: bool) -> float:
    total = 0.0
    for c in range(1 if numbers else cells.shape[1]):
        total += cells[at, c]
    return total


@inlined
def _errors_saved(sides: Floats, cells: Floats, unknown: int, joins: int) -> float:
    left, right, whole = 0.0, 0.0, 0.0
    for c in range(cells.shape[1]):
        own = sides[1, c] + joins * cells[unknown, c]
        left, right, whole = max(left, own), max(right, sides[0, c] - own), max(whole, sides[0, c])
    return left + right - whole


@borrowing
def _scan(
    cells: Floats, order: Ints, count: int, unknown: int, sides: Floats, rule: Rule
) -> tuple[float, int, int]:
    """The best cut of cells in order: its gain, how many go first, and the unknown's side.

    Purity is Σ sum² ÷ weight, which rises as weight × Gini index or squared error falls.
    ``sides[0]`` has the node's totals, and ``sides[1]`` is working space.
    """
    numbers, least, before, aim = rule
    total, gaps = weight_of(sides, 0, numbers), weight_of(cells, unknown, numbers)
    best, best_count, best_side, passed = 0.0, 0, 0, 0.0
    for c in range(cells.shape[1]):
        sides[1, c] = 0.0
    for i in range(count):
        passed += weight_of(cells, order[i], numbers)
        for c in range(cells.shape[1]):
            sides[1, c] += cells[order[i], c]
        for joins in range(2 if gaps > 1e-9 * total else 1):
            first, left, right = passed + joins * gaps, 0.0, 0.0
            if min(first, total - first) < least:
                continue
            for c in range(1 if numbers else 0, cells.shape[1]):
                own = sides[1, c] + joins * cells[unknown, c]
                left += own * own
                right += (sides[0, c] - own) ** 2
            gain = left / first + right / (total - first) - before
            if aim == EVEN:
                gain *= (4 * first * (total - first) / total**2) ** 2
            elif aim == RIGHT:  # Errors alone would tie over long runs of cuts.
                gain = gain / 4 + _errors_saved(sides, cells, unknown, joins)
            if gain > best + 1e-12 * before:
                best, best_count = gain, i + 1
                best_side = 1 - joins if gaps > 1e-9 * total else int(2 * first < total)
    return best, best_count, best_side


@borrowing
def _sort(order: Ints, keys: Floats, count: int) -> None:
    for i in range(1, count):
        item, key, j = order[i], keys[i], i
        while j > 0 and keys[j - 1] > key:
            order[j], keys[j] = order[j - 1], keys[j - 1]
            j -= 1
        order[j], keys[j] = item, key


@subroutine
def best_tests(
    layout: Layout,
    cells: Floats,
    totals: Floats,
    impurity: float,
    numbers: bool,
    least: float,
    aim: int,
) -> tuple[Floats, Array]:
    """Each feature's best gain, and a mask of the histogram's cells that then go second.

    A set's gain is less what so many values would gain by chance: about one case's impurity each.
    """
    gains, second = np.zeros(len(layout.nominal)), np.zeros(len(cells), np.bool_)
    order, keys, sides = np.empty(256, np.int64), np.empty(256), np.empty((2, len(totals)))
    before = 0.0
    commonest = np.empty(min(_ORDERS, len(totals)), np.int64)
    for c in range(len(totals)):
        sides[0, c] = sides[1, c] = totals[c]
        before += totals[c] ** 2 * (c == 1 or not numbers)
    for turn in range(len(commonest)):
        commonest[turn] = 1 if numbers else sides[1].argmax()
        sides[1, commonest[turn]] = -1.0
    total = weight_of(sides, 0, numbers)
    rule = numbers, least, before / total, aim
    for f in range(len(gains)):
        lo, unknown, count = layout.start[f], layout.start[f + 1] - 1, 0
        for cell in range(lo, unknown):
            order[count] = cell
            count += weight_of(cells, cell, numbers) > 1e-9 * total
        chance = max(count - 2, 0) * impurity / total if layout.nominal[f] else 0.0
        for turn in range(len(commonest) if layout.nominal[f] and len(totals) > 2 else 1):
            for i in range(count if layout.nominal[f] else 0):
                keys[i] = cells[order[i], commonest[turn]] / weight_of(cells, order[i], numbers)
            _sort(order, keys, count if layout.nominal[f] else 0)
            gain, first, side = _scan(cells, order, count, unknown, sides, rule)
            if first and gain - chance > max(gains[f], 1e-9 * impurity):
                gains[f] = gain - chance
                _mark(cells, second, lo, unknown, order, first, count, layout.nominal[f], side)
    return gains, second


@borrowing
def _mark(
    cells: Floats,
    second: Array,
    lo: int,
    unknown: int,
    order: Ints,
    first: int,
    count: int,
    nominal: bool,
    side: int,
) -> None:
    """Values absent here go with the unknown ones. A threshold lies in the middle of its gap."""
    middle = (order[first - 1] + order[first] - 1) // 2 if first < count else unknown
    for cell in range(lo, unknown):
        second[cell] = side == 1 if nominal else cell > middle
    for i in range(count):
        second[order[i]] = i >= first
    second[unknown] = side == 1
