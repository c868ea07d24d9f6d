"""Kernels that find the best binary test of each feature from a node's histogram.

A cell holds each class's weight or, for numbers, the weight and the weighted sum of the target.
"""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.growing.binning import Layout

_ORDERS = 3
"""A nominal feature's values are ordered by the share of each of this many classes in turn."""
PURE, EVEN, RIGHT = range(3)
"""What a test aims at: purity; purity with sides of like weight; or right labels at once."""


class SplitRules(NamedTuple):
    """What every split must keep to. See `SplitLimits`."""

    is_regression: bool
    min_weight: float  # Of each side, among the rows that are learned from.
    min_rows: float  # Of each side, among the real rows.
    min_events: float
    directions: Ints
    direction_column: int  # The column whose mean must follow a direction.


class NodeHistogram(NamedTuple):
    """One node's rows, summed."""

    cells: Floats
    totals: Floats
    impurity: float
    real: Floats  # Cells × (rows, events) of the real rows, and then their totals. May be empty.


@subroutine
def histogram(
    layout: Layout, bins: Array, column: Ints, weights: Floats, sums: Floats, rows: Ints, width: int
) -> Floats:
    """Cells × columns for some rows. ``sums`` is each row's weighted target; empty for classes."""
    cells = np.zeros((layout.start[-1], width))
    start = layout.start
    for row in rows:
        row_column, weight = np.uint64(column[row]), weights[row]
        for f in range(bins.shape[1]):
            cells[np.uint64(start[f] + bins[row, f]), row_column] += weight
        for f in range(bins.shape[1] if len(sums) else 0):
            cells[np.uint64(start[f] + bins[row, f]), 1] += sums[row]
    return cells


@subroutine
def real_histogram(layout: Layout, bins: Array, real: Floats, rows: Ints) -> Floats:
    """`NodeHistogram.real`, from each row's weight as a real row and as an event.

    ``real`` is empty unless a limit counts those, and then so is the result.
    """
    cells = np.zeros((layout.start[-1] + 1 if len(real) else 0, 2))
    for row in rows[: len(rows) if len(real) else 0]:
        if real[row, 0] > 0:
            for k in range(2):
                cells[-1, k] += real[row, k]
                for f in range(bins.shape[1]):
                    cells[layout.start[f] + bins[row, f], k] += real[row, k]
    return cells


@inlined
def weight_of(cells: Floats, at: int, is_regression: bool) -> float:
    total = 0.0
    for c in range(1 if is_regression else cells.shape[1]):
        total += cells[at, c]
    return total


@inlined
def _errors_saved(sides: Floats, cells: Floats, missing: int, missing_go_first: int) -> float:
    """How many fewer errors the two sides make as leaves than the node does."""
    first_right, second_right, node_right = 0.0, 0.0, 0.0
    for c in range(cells.shape[1]):
        in_first = sides[1, c] + missing_go_first * cells[missing, c]
        first_right = max(first_right, in_first)
        second_right = max(second_right, sides[0, c] - in_first)
        node_right = max(node_right, sides[0, c])
    return first_right + second_right - node_right


@inlined
def _has_enough_real(real: Floats, rows: float, events: float, rules: SplitRules) -> bool:
    """Whether a first side with these real rows and events, and the second, are large enough."""
    has_rows = min(rows, real[-1, 0] - rows) >= rules.min_rows
    return bool(has_rows and min(events, real[-1, 1] - events) >= rules.min_events)


@borrowing
def _scan(
    node: NodeHistogram,
    order: Ints,
    missing: int,
    sides: Floats,
    purity: float,
    aim: int,
    direction: int,
    rules: SplitRules,
) -> tuple[float, int, int]:
    """Find the best cut of the cells in ``order``.

    Returns its gain, how many cells go first, and the branch that missing values take.

    ``purity`` is the node's Σ sum² ÷ weight, which rises as weight × Gini index or squared error
    falls. ``missing`` is the cell of the missing values. ``sides[0]`` has the node's totals, and
    ``sides[1]`` gathers those of the first side.
    """
    cells, real, is_regression = node.cells, node.real, rules.is_regression
    total = weight_of(sides, 0, is_regression)
    missing_weight = weight_of(cells, missing, is_regression)
    has_missing = missing_weight > 1e-9 * total
    best_gain, best_count, best_side = 0.0, 0, 0
    passed, passed_rows, passed_events = 0.0, 0.0, 0.0
    for c in range(cells.shape[1]):
        sides[1, c] = 0.0
    for i in range(len(order)):
        passed += weight_of(cells, order[i], is_regression)
        for c in range(cells.shape[1]):
            sides[1, c] += cells[order[i], c]
        if len(real):
            passed_rows += real[order[i], 0]
            passed_events += real[order[i], 1]
        for missing_go_first in range(2 if has_missing else 1):
            first = passed + missing_go_first * missing_weight
            if min(first, total - first) < rules.min_weight:
                continue
            first_squares, second_squares = 0.0, 0.0
            for c in range(1 if is_regression else 0, cells.shape[1]):
                in_first = sides[1, c] + missing_go_first * cells[missing, c]
                first_squares += in_first * in_first
                second_squares += (sides[0, c] - in_first) ** 2
            gain = first_squares / first + second_squares / (total - first) - purity
            if aim == EVEN:  # The factor is 1 for equal sides, and falls to 0 as one side empties.
                gain *= (4 * first * (total - first) / total**2) ** 2
            elif aim == RIGHT:  # Errors alone would tie over long runs of cuts.
                gain = gain / 4 + _errors_saved(sides, cells, missing, missing_go_first)
            if not gain > best_gain + 1e-12 * purity:
                continue

            if len(real):
                rows = passed_rows + missing_go_first * real[missing, 0]
                events = passed_events + missing_go_first * real[missing, 1]
                if not _has_enough_real(real, rows, events, rules):
                    continue
            if direction and i + 1 < len(order):  # The last cut only sets missing values apart.
                c = rules.direction_column
                in_first = sides[1, c] + missing_go_first * cells[missing, c]
                rise = (sides[0, c] - in_first) / (total - first) - in_first / first
                if direction * rise < 0:
                    continue
            best_gain, best_count = gain, i + 1
            # Where none is missing here, a missing value will take the heavier side.
            best_side = 1 - missing_go_first if has_missing else int(2 * first < total)
    return best_gain, best_count, best_side


@borrowing
def _sort(order: Ints, keys: Floats, count: int) -> None:
    """Insertion sort of the first entries of ``order``, by their ``keys``."""
    for i in range(1, count):
        item, key, j = order[i], keys[i], i
        while j > 0 and keys[j - 1] > key:
            order[j], keys[j] = order[j - 1], keys[j - 1]
            j -= 1
        order[j], keys[j] = item, key


@subroutine
def best_tests(
    layout: Layout, node: NodeHistogram, aim: int, rules: SplitRules
) -> tuple[Floats, Array]:
    """Each feature's best gain, and a mask of the histogram's cells that then go second.

    From a nominal feature's gain is taken what so many values would gain by chance, which is about
    one case's impurity for each value beyond two.
    """
    cells, totals, is_regression = node.cells, node.totals, rules.is_regression
    gains = np.zeros(len(layout.nominal))
    second = np.zeros(len(cells), np.bool_)
    order = np.empty(256, np.int64)
    keys = np.empty(256)
    sides = np.empty((2, len(totals)))
    squares = 0.0
    for c in range(len(totals)):
        sides[0, c] = sides[1, c] = totals[c]
        squares += totals[c] ** 2 * (c == 1 or not is_regression)
    # The columns to order values by. `sides[1]` serves to strike out the classes already picked.
    commonest = np.empty(min(_ORDERS, len(totals)), np.int64)
    for turn in range(len(commonest)):
        commonest[turn] = 1 if is_regression else sides[1].argmax()
        sides[1, commonest[turn]] = -1.0
    total = weight_of(sides, 0, is_regression)

    for f in range(len(gains)):
        low, missing, is_nominal = layout.start[f], layout.start[f + 1] - 1, layout.nominal[f]
        n_filled = 0
        for cell in range(low, missing):
            order[n_filled] = cell  # The next one overwrites it if it is empty but for rounding.
            n_filled += weight_of(cells, cell, is_regression) > 1e-9 * total
        by_chance = max(n_filled - 2, 0) * node.impurity / total if is_nominal else 0.0
        for turn in range(len(commonest) if is_nominal and len(totals) > 2 else 1):
            if is_nominal:
                for i in range(n_filled):
                    weight = weight_of(cells, order[i], is_regression)
                    keys[i] = cells[order[i], commonest[turn]] / weight
                _sort(order, keys, n_filled)
            filled = order[:n_filled]
            gain, n_first, side = _scan(
                node, filled, missing, sides, squares / total, aim, rules.directions[f], rules
            )
            if n_first and gain - by_chance > max(gains[f], 1e-9 * node.impurity):
                gains[f] = gain - by_chance
                _mark(second, low, missing, filled, n_first, is_nominal, side)
    return gains, second


@borrowing
def _mark(
    second: Array, low: int, missing: int, order: Ints, n_first: int, is_nominal: bool, side: int
) -> None:
    """Mark the cells of one feature that go second.

    ``order`` lists the cells that have rows, and ``side`` is the branch of the missing values.
    Empty cells of a nominal feature take that branch too. Of a numeric one, the empty cells at the
    cut are shared between the sides, so that the threshold lies in the middle of its gap.
    """
    middle = (order[n_first - 1] + order[n_first] - 1) // 2 if n_first < len(order) else missing
    for cell in range(low, missing):
        second[cell] = side == 1 if is_nominal else cell > middle
    for i in range(len(order)):
        second[order[i]] = i >= n_first
    second[missing] = side == 1
