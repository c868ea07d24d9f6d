"""Binary trees that share their nodes: a node has its few best tests, each over two nodes.

With one test for each node this is a greedy tree. With more, the best tree of every size is found
among all their combinations, so a test is judged by what can be grown under it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from treesearch.core.jit import kernel
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.growing.binning import Bins
from treesearch.growing.exploring import BinnedRows, explore
from treesearch.growing.histograms import SplitRules
from treesearch.growing.split_limits import SplitLimits, directions_of, usable_features
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.shape import ends_of
from treesearch.tree.split_tests import NONE, SET, SPREAD, EncodedTest
from treesearch.tree.tree import Tree

LEAF = EncodedTest(NONE, -1, np.nan, None, SPREAD, 0)
_Chooser: TypeAlias = Callable[[int, int], tuple[int, int]]
"""From a node and its number of leaves to its test or −1, and the leaves of its first side."""


class Stopping(NamedTuple):
    """When a node gets no tests."""

    min_leaf: float
    max_depth: int  # −1 is no limit.
    least_gain: float  # Where a node has one test only, as a share of the root's impurity.


class _BestBranches(NamedTuple):
    """The best branch of each node and size. That of k leaves is at ``start[node] + k − 1``."""

    start: Ints
    cost: Floats
    test: Ints  # −1 for a leaf.
    first_leaves: Ints  # How many of the leaves are on the test's first side.

    @property
    def root_costs(self) -> Floats:
        """The least cost of a whole tree with 1 leaf, with 2, and so on. The root is node 0."""
        return self.cost[: self.start[1]]

    def choice(self, node: int, leaves: int) -> tuple[int, int]:
        at = self.start[node] + leaves - 1
        return self.test[at], self.first_leaves[at]


class Alternatives:
    """The nodes and tests that were tried. Test t leads to the nodes 2t + 1 and 2t + 2.

    Args:
        data: The rows.
        bins: Their bins.
        widths: How many tests to try at the first level, the second and so on; below those, one.
        stopping: When a node gets no tests.
        limits: What constraints allow, apart from ``max_features``. The bins must keep them too.
        real: The rows that the limits count, if ``data`` are a teacher's or are weighted.

    Attributes:
        counts: Nodes × classes of weight; one column in regression.
        depth: Each node's depth.
        impurity: Each node's weight × Gini index, or its summed squared error.
        features: Each test's feature.
    """

    def __init__(
        self,
        data: Dataset,
        bins: Bins,
        widths: Sequence[int],
        stopping: Stopping,
        limits: SplitLimits | None = None,
        real: Dataset | None = None,
    ) -> None:
        self._schema = data.schema
        self._bins = bins
        self._has_missing = np.asarray(np.isnan(data.X).any(axis=0))
        limits = limits or SplitLimits()
        classes = data.schema.classes
        centre, unit, target = 0.0, 1.0, np.empty(0)
        if classes is None:  # In standard units, squares neither overflow nor cancel.
            centre = float(np.average(data.y, 0, data.weights))
            unit = float(np.abs(data.y - centre).max()) or 1.0
            target = (data.y - centre) / unit
        n_columns = 2 if classes is None else len(classes)  # Regression keeps a weight and a sum.
        usable = np.flatnonzero(usable_features(limits, data.schema))
        layout = bins.layout_of(usable)
        rules = split_rules(data.schema, stopping, limits)
        explored = explore(
            layout,
            _binned_rows(data, target, partial(bins.of, features=usable), limits, real),
            n_columns,
            np.array([*widths, 1]),
            rules._replace(directions=rules.directions[usable]),
            stopping.max_depth if len(usable) else 0,
            stopping.least_gain,
        )

        totals, shape, tested, self._marks = explored
        self.features = usable[tested]
        self._first_test, self._n_tests, self.depth = np.ascontiguousarray(shape.reshape(-1, 3).T)
        totals = totals.reshape(len(self.depth), -1)
        self.impurity = totals[:, -1] * unit**2
        self._means: Floats | None = None
        if classes is None:
            self.counts, target_sums = totals[:, :1], totals[:, 1:2]
            self._means = centre + unit * target_sums / self.counts
        else:
            self.counts = totals[:, :n_columns]
        n_marks = np.diff(layout.start)[tested]  # A test has a mark for each cell of its feature.
        self._mark_start = np.append(0, n_marks.cumsum())
        self._tests: dict[int, tuple[EncodedTest, bool]] = {}

    @property
    def gains(self) -> Floats:
        """By how much each test lowers the impurity."""
        return self.impurity[self.tested_nodes] - self.impurity[1::2] - self.impurity[2::2]

    @property
    def tested_nodes(self) -> Ints:
        """Each test's node."""
        order = np.argsort(self._first_test, kind="stable")
        return order.repeat(self._n_tests[order])

    def test(self, index: int) -> tuple[EncodedTest, bool]:
        """A test, and whether its branches lead to its two nodes in reverse order."""
        if index not in self._tests:
            marks = self._marks[self._mark_start[index] : self._mark_start[index + 1]]
            self._tests[index] = self._bins.test(int(self.features[index]), marks)
        return self._tests[index]

    def greedy(self) -> Tree:
        """The tree of each node's best test."""

        def best_test(node: int, _: int) -> tuple[int, int]:
            test = self._first_test[node] if self._n_tests[node] else -1
            return test, 0  # The choice does not depend on numbers of leaves, so any will do.

        return self._tree(best_test, 0)

    def best_trees(self, as_leaf: Floats, as_split: Floats, sizes: Ints) -> list[Tree]:
        """Return the cheapest tree for each of some limits on the number of leaves.

        A tree costs the sum over its leaves and its tests. One that is no cheaper than the tree
        for an earlier limit is left out, so there may be fewer trees than limits.

        Args:
            as_leaf: For each node, its cost as a leaf.
            as_split: For each test, the cost of using it.
            sizes: The limits, rising.
        """
        # Copies are contiguous and writable whatever was given, so the kernel compiles only once.
        costs = as_leaf.copy(), as_split.copy()
        best = _BestBranches(
            *_best_of_each_size(self._first_test, self._n_tests, *costs, int(sizes.max()))
        )

        cost_by_size = best.root_costs
        cost_to_beat = np.inf
        trees = []
        for size in sizes.tolist():
            leaves = _fewest_leaves_of_best(cost_by_size[:size])
            if cost_by_size[leaves - 1] < cost_to_beat:
                cost_to_beat = cost_by_size[leaves - 1]
                trees.append(self._tree(best.choice, leaves))
        return trees

    def best_by_first_test(
        self, as_leaf: Floats, as_split: Floats, most_leaves: int
    ) -> list[list[EncodedTest]]:
        """For each test of the root, the cheapest tree that starts with it, as tests in preorder.

        The cheapest of those trees comes first. The costs are as in `best_trees`.
        """
        costs_and_tests = []
        for root_test in range(self._n_tests[0]):
            # The root has this test alone, and may not be a leaf.
            first_test, n_tests = self._first_test.copy(), self._n_tests.copy()
            first_test[0], n_tests[0] = root_test, 1
            costs = np.append(np.inf, as_leaf[1:]), as_split.copy()
            best = _BestBranches(*_best_of_each_size(first_test, n_tests, *costs, most_leaves))
            leaves = _fewest_leaves_of_best(best.root_costs)
            if leaves > 1:
                _, tests = self._preorder(best.choice, leaves)
                costs_and_tests.append((best.root_costs[leaves - 1], tests))
        return [tests for _, tests in sorted(costs_and_tests, key=itemgetter(0))]

    def _preorder(self, choose: _Chooser, leaves: int) -> tuple[list[int], list[EncodedTest]]:
        """The nodes of a tree in preorder, and their tests."""
        nodes, tests = [], []
        todo = [(0, leaves)]
        while todo:
            node, size = todo.pop()
            index, first_leaves = map(int, choose(node, size))
            nodes.append(node)
            if index < 0:
                tests.append(LEAF)
                continue
            test, is_reversed = self.test(index)
            tests.append(test)
            sides = [(2 * index + 1, first_leaves), (2 * index + 2, size - first_leaves)]
            todo += sides if is_reversed else sides[::-1]  # The one added last comes off first.
        return nodes, tests

    def _tree(self, choose: _Chooser, leaves: int) -> Tree:
        nodes, tests = self._preorder(choose, leaves)
        counts = self.counts[nodes]
        recorded = None
        if self._means is not None:
            recorded = Recorded(self._means[nodes], self.impurity[nodes] / counts[:, 0])
        return tree_of_tests(self._schema, tests, self._has_missing, counts, recorded)


def _fewest_leaves_of_best(cost_by_size: Floats) -> int:
    """The fewest leaves that give the least cost, but for rounding. Entry 0 is for one leaf."""
    least = cost_by_size.min()
    is_cheapest = cost_by_size <= least + 1e-9 * abs(least)
    return int(is_cheapest.argmax()) + 1


def tree_of_tests(
    schema: Schema,
    tests: Sequence[EncodedTest],
    has_missing: Bools,
    counts: Floats | None = None,
    recorded: Recorded | None = None,
) -> Tree:
    """The tree of some tests in preorder. Without ``counts``, it is still to be recounted."""
    kind, feature, threshold, subsets, unknown, arity = zip(*tests, strict=True)
    if counts is None:  # A `Tree` must have counts, and in regression values, so ones stand in.
        n_columns = len(schema.classes) if schema.classes else 1
        counts = np.ones((len(tests), n_columns))
        recorded = Recorded(counts, counts[:, 0]) if schema.is_regression else None
    criterion = "squared_error" if schema.is_regression else "gini"
    saw_missing = bool(has_missing[[f for f in feature if f >= 0]].any())
    return Tree(
        schema=schema,
        ids=np.arange(len(tests)),
        end=ends_of(list(arity)),
        kind=kind,
        feature=feature,
        threshold=threshold,
        subsets=np.fromiter(subsets, object, len(tests)) if SET in kind else None,
        unknown=unknown,
        counts=counts,
        recorded=recorded or Recorded(),
        origin=Origin(criterion, saw_missing, gappy=np.flatnonzero(has_missing)),
    )


def real_weights(
    data: Dataset, limits: SplitLimits, real: Dataset | None
) -> tuple[Floats, Dataset | None]:
    """Return the weights that ``min_rows`` and ``min_events`` count, and any rows to add.

    The weights are rows × 2: a row's weight as a real row, and as an event, which is a real row of
    the limits' ``event_class``. If ``real`` is given, its rows are to follow those of ``data``,
    which then count for nothing. Without either limit, there are no weights and no rows to add.
    """
    if not (limits.min_rows or limits.min_events):
        return np.empty((0, 2)), None
    counted = data if real is None else real
    n_classes = len(data.schema.classes) if data.schema.classes else 1
    event_class = limits.event_class % n_classes  # −1 stands for the last.
    is_event = counted.y == event_class
    as_real = counted.weights[:, None] * np.c_[np.ones(len(counted)), is_event]
    if real is not None:
        as_real = np.concatenate([np.zeros((len(data), 2)), as_real])
    return as_real, real


def _binned_rows(
    data: Dataset,
    target: Floats,
    bins_of: Callable[[Floats], Array],
    limits: SplitLimits,
    real: Dataset | None,
) -> BinnedRows:
    """The rows for the kernel. Real rows that are not those of ``data`` follow, with no weight."""
    is_regression = data.schema.is_regression
    binned = bins_of(data.X)
    column = np.zeros(len(data), np.int64) if is_regression else data.y.copy()
    weights = data.weights.copy()
    as_real, added = real_weights(data, limits, real)
    if added is not None:
        binned = np.concatenate([binned, bins_of(added.X)])
        column = np.pad(column, (0, len(added)))
        weights = np.pad(weights, (0, len(added)))
        target = np.pad(target, (0, len(added) if is_regression else 0))
    return BinnedRows(binned, column, weights, target, as_real)


def split_rules(schema: Schema, stopping: Stopping, limits: SplitLimits) -> SplitRules:
    """The limits as kernels read them, a little lowered so that rounded sums still meet them."""
    slack = 1 - 1e-9
    return SplitRules(
        schema.is_regression,
        stopping.min_leaf * slack,
        limits.min_rows * slack,
        limits.min_events * slack - 1e-9,
        directions_of(limits, schema),
        1 if schema.classes is None else limits.direction_class % len(schema.classes),
    )


@kernel
def _best_of_each_size(
    first_test: Ints, n_tests: Ints, as_leaf: Floats, as_split: Floats, most: int
) -> tuple[Ints, Floats, Ints, Ints]:
    """The fields of `_BestBranches`, by dynamic programming from the leaves up."""
    n_nodes = len(first_test)
    largest = np.ones(n_nodes, np.int64)  # The most leaves that each node's branch can have.
    for node in range(n_nodes - 1, -1, -1):
        for test in range(first_test[node], first_test[node] + n_tests[node]):
            both_sides = largest[2 * test + 1] + largest[2 * test + 2]
            largest[node] = min(max(largest[node], both_sides), most)
    start = np.zeros(n_nodes + 1, np.int64)
    for node in range(n_nodes):
        start[node + 1] = start[node] + largest[node]

    least = np.full(start[-1], np.inf)
    best_test = np.full(start[-1], -1)
    first_leaves = np.zeros(start[-1], np.int64)
    for node in range(n_nodes - 1, -1, -1):
        least[start[node]] = as_leaf[node]
        for test in range(first_test[node], first_test[node] + n_tests[node]):
            first, second = 2 * test + 1, 2 * test + 2
            # The first side has i + 1 leaves, and the second j + 1.
            for i in range(largest[first]):
                for j in range(min(largest[second], largest[node] - i - 1)):
                    cost = least[start[first] + i] + least[start[second] + j] + as_split[test]
                    at = start[node] + i + j + 1
                    if cost + 1e-12 * abs(cost) < least[at]:  # In a tie, the earlier one stays.
                        least[at] = cost
                        best_test[at] = test
                        first_leaves[at] = i + 1
    return start, least, best_test, first_leaves
