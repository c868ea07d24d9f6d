"""Binary trees that share their nodes: a node has its few best tests, each over two nodes.

With one test for each node this is a greedy tree. With more, the best tree of every size is found
among all their combinations, so a test is judged by what can be grown under it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treesearch.core.jit import kernel, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.growing.binning import Bins, Layout
from treesearch.growing.histograms import EVEN, PURE, RIGHT, best_tests, histogram
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import ends_of
from treesearch.tree.split_tests import NONE, SET, SPREAD, EncodedTest
from treesearch.tree.tree import Tree

_LEAF = EncodedTest(NONE, -1, np.nan, None, SPREAD, 0)
_TWIG_DEPTH = 7
"""Above this depth, a lookahead also tries the test of fewest errors, over two leaves."""


class Limits(NamedTuple):
    min_leaf: float
    max_depth: int
    least_gain: float  # Where a node has one test only, as a share of the root's impurity.


class Alternatives:
    """Test a leads to the nodes 2a + 1 and 2a + 2. A node's tests are ``count`` from ``first``.

    Attributes:
        counts: Nodes × classes of weight; one column in regression.
        depth: Each node's depth.
        impurity: Each node's weight × Gini index, or its summed squared error.
    """

    def __init__(self, data: Dataset, bins: Bins, widths: Sequence[int], limits: Limits) -> None:
        self._schema, self._bins, numbers = data.schema, bins, data.schema.is_regression
        self._gappy = np.asarray(np.isnan(data.X).any(axis=0))
        # In standard units, squares neither overflow nor cancel.
        self._centre = float(np.average(data.y, 0, data.weights)) if numbers else 0.0
        self._unit = float(np.abs(data.y - self._centre).max()) or 1.0 if numbers else 1.0
        target = (data.y - self._centre) / self._unit if numbers else np.empty(0)
        column = np.zeros(len(data), np.int64) if numbers else data.y.copy()
        width = len(data.schema.classes or "ws")
        rows = (bins.of(data.X), column, data.weights.copy())
        found = _explore(bins.layout, *rows, target, width, np.array([*widths, 1]), limits)
        stats, shape, self._features, self._marks = found
        self._first, self._count, self.depth = np.ascontiguousarray(shape.reshape(-1, 3).T)
        stats = stats.reshape(len(self.depth), -1)
        self.counts, self.impurity = (
            stats[:, : 1 if numbers else width],
            stats[:, -1] * self._unit**2,
        )
        self._means = self._centre + self._unit * stats[:, 1:2] / stats[:, :1] if numbers else None
        self._mark_start = np.cumsum([0, *np.diff(bins.layout.start)[self._features]])
        self._tests: dict[int, tuple[EncodedTest, bool]] = {}

    def greedy(self) -> Tree:
        """The tree of each node's best test."""
        return self._tree(lambda node, _: (self._first[node] if self._count[node] else -1, 0), 0)

    def best_trees(self, costs: Floats, sizes: Ints) -> list[Tree]:
        """The tree of least summed cost within each size, if it beats those of the sizes before."""
        start, least, test, left = _best_of_each_size(
            self._first, self._count, costs.copy(), int(sizes.max())
        )
        whole, trees, last = least[start[0] : start[1]], [], np.inf
        for size in sizes.tolist():
            within = whole[:size]
            leaves = int((within <= within.min() + 1e-9 * abs(within.min())).argmax()) + 1
            if whole[leaves - 1] < last:
                last = whole[leaves - 1]
                trees.append(
                    self._tree(
                        lambda o, k: (test[start[o] + k - 1], left[start[o] + k - 1]), leaves
                    )
                )
        return trees

    def _test(self, index: int) -> tuple[EncodedTest, bool]:
        if index not in self._tests:
            marks = self._marks[self._mark_start[index] : self._mark_start[index + 1]]
            self._tests[index] = self._bins.test(int(self._features[index]), marks)
        return self._tests[index]

    def _tree(self, choose: Callable[[int, int], tuple[int, int]], leaves: int) -> Tree:
        """``choose`` gives a node's test for so many leaves, or −1, and its first side's leaves."""
        nodes, tests, todo = [], [], [(0, leaves)]
        while todo:
            node, size = todo.pop()
            index, left = map(int, choose(node, size))
            test, swapped = (_LEAF, False) if index < 0 else self._test(index)
            nodes.append(node)
            tests.append(test)
            sides = [(2 * index + 2, size - left), (2 * index + 1, left)] if index >= 0 else []
            todo += sides[:: -1 if swapped else 1]
        kind, feature, threshold, subsets, unknown, arity = zip(*tests, strict=True)
        counts = self.counts[nodes]
        tested = [f for f in feature if f >= 0]
        means = self._means is not None and Recorded(
            self._means[nodes], self.impurity[nodes] / counts[:, 0]
        )
        return Tree(
            schema=self._schema,
            ids=np.arange(len(nodes)),
            end=ends_of(list(arity)),
            kind=kind,
            feature=feature,
            threshold=threshold,
            subsets=np.fromiter(subsets, object, len(nodes)) if SET in kind else None,
            unknown=unknown,
            counts=counts,
            recorded=means or Recorded(),
            origin=Origin(
                "squared_error" if means else "gini",
                bool(self._gappy[tested].any()),
                gappy=np.flatnonzero(self._gappy),
            ),
        )


@subroutine
def _tests_to_try(
    layout: Layout,
    cells: Floats,
    totals: Floats,
    impurity: float,
    numbers: bool,
    least: float,
    quotas: tuple[int, int, int],
    floor: float,
) -> list[tuple[int, Array, int]]:
    """Different tests, so many for each aim: the feature, a mask of cells, and the aim."""
    found = [(0, np.zeros(0, np.bool_), 0)][:0]
    for aim in range(3):
        if quotas[aim] == 0:
            continue
        gains, second = best_tests(layout, cells, totals, impurity, numbers, least, aim)
        wanted = len(found) + 1 if aim == RIGHT else quotas[PURE] + aim * quotas[EVEN]
        for _ in range(1 if aim == RIGHT else len(gains)):
            f = int(gains.argmax())
            if len(found) == wanted or gains[f] <= floor:
                break
            gains[f], new = 0.0, True
            for other, marks, _aim in found:
                differs = other != f
                for cell in range(layout.start[f], layout.start[f + 1]):
                    differs |= marks[cell] != second[cell]
                new &= differs
            if new:
                found.append((f, second, aim))
    return found


@kernel
def _explore(
    layout: Layout,
    bins: Array,
    column: Ints,
    weights: Floats,
    target: Floats,
    width: int,
    widths: Ints,
    limits: Limits,
) -> tuple[Floats, Ints, Ints, Array]:
    """Nodes' totals and impurity; their first test, tests and depth; tests' features and marks."""
    numbers = len(target) > 0
    sums = weights[: len(target)] * target
    stats, shape, features, marks = [0.0][:0], [0][:0], [0][:0], [False][:0]
    unknown = np.empty((0, width))
    least = limits.min_leaf * (1 - 1e-9)
    for _ in range(width + 1):
        stats.append(0.0)
    shape += [0, 0, 0]
    todo = [(0, np.arange(len(bins)), unknown, limits.max_depth == 0)]
    floor = 0.0
    while todo:
        node, rows, cells, is_leaf = todo.pop()
        totals = np.zeros(width)
        total = 0.0
        squares = 0.0
        depth = shape[3 * node + 2]
        for row in rows:
            totals[column[row]] += weights[row]
            total += weights[row]
            if numbers:
                totals[1] += sums[row]
                squares += sums[row] * target[row]
        impurity = squares if numbers else total
        for c in range(width):
            stats[node * (width + 1) + c] = totals[c]
            impurity -= totals[c] ** 2 / total * (c == 1 or not numbers)
        impurity = impurity if impurity > 1e-12 * (squares if numbers else total) else 0.0
        stats[node * (width + 1) + width] = impurity
        floor = impurity * limits.least_gain if node == 0 else floor
        if is_leaf or impurity <= floor or total < 2 * least:
            continue
        if len(cells) == 0:
            cells = histogram(layout, bins, column, weights, sums, rows, width)
        tests, shape[3 * node] = widths[min(depth, len(widths) - 1)], len(features)
        twig = int(len(widths) > 1 and depth < _TWIG_DEPTH and not numbers)
        quotas = ((tests + 1) // 2, tests // 2, twig)
        enough = floor if tests == 1 else 0.0
        for f, second, aim in _tests_to_try(
            layout, cells, totals, impurity, numbers, least, quotas, enough
        ):
            lo, last = layout.start[f], aim == RIGHT or depth + 1 == limits.max_depth
            parted = np.empty(len(rows), np.int64)
            left = 0
            right = len(rows)
            for row in rows:
                goes_second = second[lo + bins[row, f]]
                parted[right - 1 if goes_second else left] = row
                left, right = left + 1 - goes_second, right - goes_second
            first_rows = parted[:left]
            second_rows = parted[left:][::-1].copy()
            first_cells = unknown
            second_cells = unknown
            # The larger side's histogram is what the smaller's leaves, where that is less work.
            if not last and len(rows) * bins.shape[1] > cells.size:
                few = first_rows if 2 * left < len(rows) else second_rows
                own = histogram(layout, bins, column, weights, sums, few, width)
                first_cells, second_cells = (
                    (own, cells - own) if 2 * left < len(rows) else (cells - own, own)
                )
            todo.append((2 * len(features) + 2, second_rows, second_cells, last))
            todo.append((2 * len(features) + 1, first_rows, first_cells, last))
            features.append(f)
            for cell in range(lo, layout.start[f + 1]):
                marks.append(second[cell])
            for _ in range(2 * width + 2):
                stats.append(0.0)
            shape += [0, 0, depth + 1, 0, 0, depth + 1]
            shape[3 * node + 1] += 1
    return np.array(stats), np.array(shape), np.array(features), np.array(marks)


@kernel
def _best_of_each_size(
    first: Ints, count: Ints, costs: Floats, most: int
) -> tuple[Ints, Floats, Ints, Ints]:
    """The least cost, its test, and the leaves of its first side.

    Those of node o with k leaves are at ``start[o] + k − 1``.
    """
    largest = np.ones(len(first), np.int64)
    start = np.zeros(len(first) + 1, np.int64)
    for o in range(len(first) - 1, -1, -1):
        for a in range(first[o], first[o] + count[o]):
            largest[o] = min(max(largest[o], largest[2 * a + 1] + largest[2 * a + 2]), most)
    for o in range(len(first)):
        start[o + 1] = start[o] + largest[o]
    least = np.full(start[-1], np.inf)
    test = np.full(start[-1], -1)
    left = np.zeros(start[-1], np.int64)
    for o in range(len(first) - 1, -1, -1):
        least[start[o]] = costs[o]
        for a in range(first[o], first[o] + count[o]):
            for i in range(largest[2 * a + 1]):
                for j in range(min(largest[2 * a + 2], largest[o] - i - 1)):
                    cost = least[start[2 * a + 1] + i] + least[start[2 * a + 2] + j]
                    at = start[o] + i + j + 1
                    if cost + 1e-12 * abs(cost) < least[at]:
                        least[at], test[at], left[at] = cost, a, i + 1
    return start, least, test, left
