"""Every case of every node: the node with the rows that it gets if some ancestors are gone.

A case of a split has a case for each child, with that child's rows. With grafts it also has a rival
for each internal child: that child in its place, with all of its rows. Cases stand level by level.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from treesearch.constraints.protocol import limits_of
from treesearch.constraints.splits import has_blocked_test, is_too_small, pinned_splits
from treesearch.core.errors import LimitError
from treesearch.core.jit import difference, kernel
from treesearch.core.limits import MAX_TABLE_CELLS, spell_count
from treesearch.core.values import Bools, Floats, Ints, read_only
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.node_tables import NodeTable, Recounted
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.prediction import Tally
from treesearch.tree.routing import Routes, branch_for
from treesearch.tree.shape import nearest_filled
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree

KEEP, CUT_HERE = -1, -2
"""Choices at a case. Any other is the rival that takes its place."""


class Cases(NamedTuple):
    """Case i has ``arity[i]`` children from ``first[i]``, and then ``rivals[i]`` rivals."""

    source: Ints  # The node's position in the tree.
    first: Ints
    arity: Ints
    rivals: Ints
    above: Ints  # The case of its parent, or −1.
    family: Ints  # The same, but −1 for a rival, which is no outcome of that parent's test.
    depth: Ints


def count_cases(tree: Tree) -> int:
    """The number of cases with grafts. A child that is a split counts again as a rival."""
    counts: list[int] = []
    for arity in reversed(tree.arity.tolist()):
        below = [counts.pop() for _ in range(arity)]
        counts.append(1 + sum(count if count == 1 else 2 * count for count in below))
    return counts[0]


def unfold(tree: Tree, *, grafts: bool, budget: int) -> Cases:
    """A tree's cases. With grafts, too many for the budget or for memory are refused."""
    count = count_cases(tree) if grafts else tree.n_nodes
    most = min(budget, MAX_TABLE_CELLS // tree.counts.shape[1])
    if grafts and count > most:
        raise LimitError(
            f"the exact search with grafts has {spell_count(count)} cases on this tree of depth "
            f"{tree.depth}, past the budget of {most:,}; grow or prune it shallower first, raise "
            "budget=, or use BottomUp()"
        )
    return Cases(*_unfold(tree.end, count, grafts))


@kernel
def _unfold(end: Ints, count: int, grafts: bool) -> Ints:
    """The fields of `Cases`, as the rows of one array."""
    cases = np.zeros((7, count), np.int64)
    source, first, arity, rivals = cases[0], cases[1], cases[2], cases[3]
    above, family, depth = cases[4], cases[5], cases[6]
    above[0], family[0], new = -1, -1, 1
    for case in range(count):
        first[case] = new
        # The first pass adds every child. With grafts, a second adds the splits again as rivals.
        for is_rival in range(1 + grafts):
            child = source[case] + 1
            while child < end[source[case]]:
                if not is_rival or end[child] > child + 1:
                    source[new], depth[new] = child, depth[case] + 1 - is_rival
                    above[new], family[new] = (above[case], -1) if is_rival else (case, case)
                    arity[case] += 1 - is_rival
                    rivals[case] += is_rival
                    new += 1
                child = end[child]
    return cases


@kernel
def _sums(
    routes: Routes,
    cases: Cases,
    X: Floats,
    column: Ints,
    amounts: Floats,
    out: Floats,
    share: Floats,
) -> None:
    """Add each row's amount to its column of ``out``, at every case that it reaches.

    A row whose value is missing is spread over the branches. Each child gets its ``share`` or, if
    that array is empty, its share of the amounts of the rows whose value is known.
    """
    todo = [(0, np.arange(len(X)), amounts.copy())]
    while todo:
        case, rows, parts = todo.pop()
        for j in range(len(rows)):
            out[case, column[rows[j]]] += parts[j]
        node, first, arity = cases.source[case], cases.first[case], cases.arity[case]
        if arity == 0 or len(rows) == 0:
            continue
        for rival in range(first + arity, first + arity + cases.rivals[case]):
            todo.append((rival, rows, parts))
        branch = np.empty(len(rows), np.int64)
        sizes = np.zeros(arity + 1, np.int64)
        known, total = np.zeros(arity + 1), 0.0  # Index −1 takes the rows that are spread.
        for j in range(len(rows)):
            branch[j] = branch_for(routes, node, X[rows[j], routes.feature[node]])
            sizes[branch[j]] += 1
            known[branch[j]] += parts[j]
            total += parts[j] * (branch[j] != SPREAD)
        for b in range(arity):
            if len(share):
                spread_share = share[first + b]
            else:
                spread_share = known[b] / total if total > 0 else 1 / arity
            size = sizes[b] + sizes[SPREAD] * (spread_share > 0)
            branch_rows = np.empty(size, np.int64)
            branch_parts = np.empty(size)
            count = 0
            for j in range(len(rows) if size else 0):
                if branch[j] == b or (branch[j] == SPREAD and spread_share > 0):
                    branch_rows[count] = rows[j]
                    branch_parts[count] = parts[j] * (1.0 if branch[j] == b else spread_share)
                    count += 1
            todo.append((first + b, branch_rows, branch_parts))


class _UnfoldedNodes(Recounted):
    """All that an evaluation may read, for every case."""

    def __init__(self, tree: Tree, evidence: Evidence, cases: Cases) -> None:
        self._cases = cases
        self._routes = tree.routes
        train = evidence.counted
        no_shares_yet = np.empty(0)
        counts = self._summed(train, train.y, train.weights, tree.counts.shape[1], no_shares_yet)
        # A case that has lost no ancestor keeps the tree's own counts.
        ungrafted = cases.depth == tree.node_depth[cases.source]
        counts[ungrafted] = tree.counts[cases.source[ungrafted]]
        super().__init__(tree, evidence, cases.source, counts, cases.depth)

    def _summed(
        self, rows: Dataset, column: Ints, amounts: Floats, width: int, share: Floats
    ) -> Floats:
        out = np.zeros((len(self._cases.source), width))
        _sums(self._routes, self._cases, rows.X, read_only(column), read_only(amounts), out, share)
        return out

    @property
    def above(self) -> Ints:
        return self._cases.above

    @property
    def family(self) -> Ints:
        return self._cases.family

    @cached_property
    def _filled(self) -> Ints:
        """The case whose prediction each one gives: itself, or if it is empty an ancestor."""
        return nearest_filled(read_only(np.maximum(self.above, 0)), read_only(self.n))

    @property
    def labels(self) -> Ints:
        return super().labels[self._filled]

    @property
    def values(self) -> Floats:
        return super().values[self._filled]

    def sums(self, rows: Dataset, column: Ints, amounts: Floats, width: int) -> Floats:
        return self._summed(rows, column, amounts, width, self.shares)

    def losses(self, rows: Dataset) -> Tally:
        counts = self.sums(rows, rows.y, rows.weights, len(rows.schema.classes or ()))
        is_wrong = np.arange(counts.shape[1]) != self.labels[:, None]
        errors = (counts * is_wrong).sum(axis=1)  # A loss of 0 or 1 is also its own square.
        return Tally(counts.sum(axis=1), errors, errors, counts)


def best_choices(
    cases: Cases, tree: Tree, cost: LeafCost, evidence: Evidence, can_be_leaves: Bools
) -> Ints:
    """What is best at each case: `KEEP`, `CUT_HERE`, or a rival."""
    constraints = evidence.goal.constraints
    if cases.rivals.any():
        table = _UnfoldedNodes(tree, evidence, cases)
        as_leaf, as_split = leaf_costs(cost, table)
        limits = limits_of(constraints, tree.schema, float(tree.n[0]))
        as_leaf = read_only(np.where(is_too_small(table.counts, limits), np.inf, as_leaf))
        is_blocked = has_blocked_test(tree, limits)[cases.source]
        as_split = read_only(np.where(is_blocked, np.inf, as_split))
    else:
        as_leaf, as_split = leaf_costs(cost, NodeTable(tree, evidence))
        as_leaf = read_only(as_leaf[cases.source])
        as_split = read_only(as_split[cases.source])
    is_pinned = pinned_splits(tree, constraints)[cases.source]
    without_pinned = cases._replace(rivals=np.where(is_pinned, 0, cases.rivals))
    return _choose(without_pinned, as_leaf, as_split, can_be_leaves[cases.source])


@kernel
def _choose(cases: Cases, as_leaf: Floats, as_split: Floats, can_be_leaves: Bools) -> Ints:
    """The cheapest choice at each case. Ties go to fewer leaves, and then to fewer moves."""
    n_cases = len(as_leaf)
    choice = np.full(n_cases, KEEP)
    # Of each case's best branch: its cost, its leaves, and the moves that it takes to make.
    cost = np.empty(n_cases)
    leaves = np.zeros(n_cases, np.int64)
    moves = np.zeros(n_cases, np.int64)
    for case in range(n_cases - 1, -1, -1):
        first, arity = cases.first[case], cases.arity[case]
        cost[case] = as_split[case] if arity else as_leaf[case]
        leaves[case] = 0 if arity else 1
        for child in range(first, first + arity):
            cost[case] += cost[child]
            leaves[case] += leaves[child]
            moves[case] += moves[child]
        if arity and can_be_leaves[case] and difference(cost[case], as_leaf[case]) >= 0:
            choice[case] = CUT_HERE
            cost[case] = as_leaf[case]
            leaves[case] = moves[case] = 1
        for rival in range(first + arity, first + arity + cases.rivals[case]):
            lead = difference(cost[case], cost[rival])
            is_simpler = (leaves[rival], moves[rival] + 1) < (leaves[case], moves[case])
            if lead > 0 or (lead == 0 and is_simpler):
                choice[case] = rival
                cost[case] = cost[rival]
                leaves[case] = leaves[rival]
                moves[case] = moves[rival] + 1
    return choice
