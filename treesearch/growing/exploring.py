"""The kernel that grows a node's few best tests, and under each of them does the same again."""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, kernel, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.growing.binning import Layout
from treesearch.growing.histograms import (
    EVEN,
    PURE,
    RIGHT,
    NodeHistogram,
    SplitRules,
    best_tests,
    histogram,
    real_histogram,
)

_TWIG_DEPTH = 7
"""Above this depth, a lookahead also tries the test of fewest errors, over two leaves."""


class BinnedRows(NamedTuple):
    """The rows, as the kernel reads them."""

    bins: Array  # Rows × features.
    column: Ints  # Each row's class, or 0 in regression.
    weights: Floats
    target: Floats  # Empty for classes.
    real: Floats  # Rows × 2: a row's weight as a real row, and as an event. Empty if not needed.


@subroutine
def _tests_to_try(
    layout: Layout,
    node: NodeHistogram,
    rules: SplitRules,
    quotas: tuple[int, int, int],
    floor: float,
) -> list[tuple[int, Array, int]]:
    """Return a node's best tests that gain more than ``floor``, no two of them alike.

    ``quotas`` says how many are wanted for each of the aims `PURE`, `EVEN` and `RIGHT`. A test is
    given as its feature, a mask of the cells that go second, and its aim.
    """
    tests = [(0, np.zeros(0, np.bool_), 0)][:0]  # numba takes a list's type from an item.
    for aim in range(3):
        if quotas[aim] == 0:
            continue
        gains, second = best_tests(layout, node, aim, rules)
        # This counts the tests of earlier aims too, so EVEN fills any places that PURE left.
        n_wanted = len(tests) + 1 if aim == RIGHT else quotas[PURE] + aim * quotas[EVEN]
        for _ in range(1 if aim == RIGHT else len(gains)):
            f = int(gains.argmax())
            if len(tests) == n_wanted or gains[f] <= floor:
                break
            gains[f] = 0.0
            is_new = True
            for other_feature, other_second, _aim in tests:
                differs = other_feature != f
                for cell in range(layout.start[f], layout.start[f + 1]):
                    differs |= other_second[cell] != second[cell]
                is_new &= differs
            if is_new:
                tests.append((f, second, aim))
    return tests


@subroutine
def _totals(data: BinnedRows, sums: Floats, rows: Ints, width: int) -> tuple[Floats, float, float]:
    """Some rows' sum in each column, their weight and their impurity. ``sums``: see `histogram`."""
    totals = np.zeros(width)
    weight, squares = 0.0, 0.0
    for row in rows:
        totals[np.uint64(data.column[row])] += data.weights[row]
        weight += data.weights[row]
        if len(sums):
            totals[1] += sums[row]
            squares += sums[row] * data.target[row]
    return totals, weight, impurity_of(totals, weight, squares, len(sums) > 0)


@borrowing
def impurity_of(totals: Floats, weight: float, squares: float, is_regression: bool) -> float:
    """A node's weight × Gini index, or its summed squared error; 0 if that is only rounding.

    In regression, ``totals[1]`` is the weighted sum of the target, and ``squares`` of its square.
    """
    scale = squares if is_regression else weight
    impurity = scale
    for c in range(len(totals)):
        impurity -= totals[c] ** 2 / weight * (c == 1 or not is_regression)
    return impurity if impurity > 1e-12 * scale else 0.0


@subroutine
def _add_leaves(statistics: list[float], cells: Floats, low: int, second: Array) -> None:
    """Append the class totals and impurity of a test's two sides, from the node's histogram.

    The feature's cells begin at ``low``.
    """
    totals = np.zeros((2, cells.shape[1]))
    node_weight = 0.0
    for at in range(len(second)):
        for c in range(cells.shape[1]):
            totals[int(second[at]), c] += cells[low + at, c]
            node_weight += cells[low + at, c]
    for side in range(2):
        weight = 0.0
        for c in range(cells.shape[1]):
            if totals[side, c] < 1e-12 * node_weight:  # Subtracting histograms leaves such traces.
                totals[side, c] = 0.0
            weight += totals[side, c]
            statistics.append(totals[side, c])
        statistics.append(impurity_of(totals[side], weight, 0.0, False))


@subroutine
def parted(bins: Array, rows: Ints, f: int, second: Array) -> tuple[Ints, Ints]:
    """The rows of each side of a test. ``second`` marks the feature's bins."""
    by_side = np.empty(len(rows), np.int64)
    n_first, end = 0, len(rows)
    for row in rows:
        goes_second = int(second[bins[np.uint64(row), f]])
        # The row is written at both ends, and only its own end moves on. That spares a jump.
        by_side[np.uint64(n_first)] = by_side[np.uint64(end - 1)] = row
        n_first, end = n_first + 1 - goes_second, end - goes_second
    return by_side[:n_first], by_side[n_first:]


@kernel
def explore(
    layout: Layout,
    data: BinnedRows,
    width: int,
    tests_by_depth: Ints,
    rules: SplitRules,
    max_depth: int,
    least_gain: float,
) -> tuple[Floats, Ints, Ints, Array]:
    """Grow all the alternatives, and return four flat arrays.

    They are each node's column totals and impurity; each node's first test, number of tests and
    depth; each test's feature; and each test's marks of the bins that go second.

    ``width`` is the number of a histogram's columns. ``tests_by_depth`` says how many tests a node
    tries, and its last entry holds for all greater depths. For ``least_gain``, see `Stopping`.
    """
    bins, column, weights, target, real = data
    sums = weights[: len(target)] * target
    # The four results, as empty lists whose types numba can tell.
    statistics, shape, features, marks = [0.0][:0], [0][:0], [0][:0], [False][:0]
    not_summed = np.empty((0, width))  # In place of a histogram that is still to be made.
    for _ in range(width + 1):
        statistics.append(0.0)
    shape += [0, 0, 0]
    floor = 0.0
    todo = [(0, np.arange(len(bins)), not_summed, max_depth == 0)]
    while todo:
        node, rows, cells, must_be_leaf = todo.pop()
        depth = shape[3 * node + 2]
        totals, weight, impurity = _totals(data, sums, rows, width)
        for c in range(width):
            statistics[node * (width + 1) + c] = totals[c]
        statistics[node * (width + 1) + width] = impurity
        if node == 0:
            floor = impurity * least_gain
        if must_be_leaf or impurity <= floor or weight < 2 * rules.min_weight:
            continue
        real_cells = real_histogram(layout, bins, real, rows)
        if len(real) and real_cells[-1, 0] < 2 * rules.min_rows:
            continue
        if len(cells) == 0:
            cells = histogram(layout, bins, column, weights, sums, rows, width)

        n_tests = tests_by_depth[min(depth, len(tests_by_depth) - 1)]
        tries_twig = len(tests_by_depth) > 1 and depth < _TWIG_DEPTH and not rules.is_regression
        quotas = ((n_tests + 1) // 2, n_tests // 2, int(tries_twig))  # PURE, EVEN and RIGHT.
        summed = NodeHistogram(cells, totals, impurity, real_cells)
        shape[3 * node] = len(features)
        # Where a node tries several tests, any gain will do: each is judged by what grows under it.
        for f, second, aim in _tests_to_try(layout, summed, rules, quotas, floor * (n_tests == 1)):
            of_feature = second[layout.start[f] : layout.start[f + 1]]
            first_node = 2 * len(features) + 1
            features.append(f)
            for mark in of_feature:
                marks.append(mark)
            shape += [0, 0, depth + 1, 0, 0, depth + 1]
            shape[3 * node + 1] += 1
            ends_here = aim == RIGHT or depth + 1 == max_depth
            if ends_here and tries_twig:
                _add_leaves(statistics, cells, layout.start[f], of_feature)
                continue

            for _ in range(2 * width + 2):
                statistics.append(0.0)
            first_rows, second_rows = parted(bins, rows, f, of_feature)
            first_cells = second_cells = not_summed
            # The larger side's histogram is what the smaller's leaves, where that is less work.
            if not ends_here and len(rows) * bins.shape[1] > cells.size:
                first_is_smaller = len(first_rows) < len(second_rows)
                fewer_rows = first_rows if first_is_smaller else second_rows
                smaller = histogram(layout, bins, column, weights, sums, fewer_rows, width)
                first_cells = smaller if first_is_smaller else cells - smaller
                second_cells = cells - smaller if first_is_smaller else smaller
            todo.append((first_node + 1, second_rows, second_cells, ends_here))
            todo.append((first_node, first_rows, first_cells, ends_here))
    return (
        np.array(statistics),
        np.array(shape),
        np.array(features, np.int64),
        np.array(marks, np.bool_),
    )
