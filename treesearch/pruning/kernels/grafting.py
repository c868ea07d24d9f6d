"""Bottom-up pruning and grafting under any leaf cost, without intermediate trees.

Only arrays enter kernels, so the cost is evaluated between them, in waves. A wave takes every
node whose children are settled: one kernel counts its candidate grafts, numpy prices all the
recounted nodes at once, and another kernel makes the choices.
"""

from typing import NamedTuple

import numpy as np
from numba.typed import List

from treesearch.core.jit import borrowing, difference, kernel
from treesearch.core.values import Array, Floats, Ints
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.kernels.graft_counts import (
    Draft,
    GraftRows,
    count_whole,
    hand_down,
    try_grafts,
)
from treesearch.pruning.kernels.registry import End, KernelJob, accepts
from treesearch.pruning.kernels.sweeps import highest_below
from treesearch.pruning.node_tables import NodeTable, Recounted
from treesearch.pruning.operators import CUT, GRAFT, grafts_only_largest
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.recounting import cases_at, editable_routes
from treesearch.tree.routing import Routes
from treesearch.tree.shape import branch_totals
from treesearch.tree.structure import keeping
from treesearch.tree.tree import Tree

LEAF, SPLIT, TOTAL, SIZE = range(4)
"""The rows of a table of prices: each node's cost as a leaf and as a split, then its branch's
cost and leaves."""


class Ledger(NamedTuple):
    """Where each node now stands, and its prices as it is and under the graft last tried."""

    parent: Ints
    depth: Ints
    waiting: Ints  # Children that are not settled yet.
    now: Floats
    trial: Floats


class _Editing:
    """A tree that is edited in place, with each leaf holding its rows."""

    def __init__(self, tree: Tree, cost: LeafCost, evidence: Evidence) -> None:
        self._tree = tree
        self._cost = cost
        self._evidence = evidence
        n, train = tree.n_nodes, evidence.counted
        self.draft = Draft(
            tests=editable_routes(tree),
            end=tree.end,
            alive=np.ones(n, bool),
            counts=tree.counts.copy(),
            whole=np.empty(tree.counts.shape),
            trial=np.empty(tree.counts.shape),
            offered=np.zeros(n, bool),
        )
        prices = np.array([*leaf_costs(cost, NodeTable(tree, evidence)), np.zeros(n), np.ones(n)])
        self.ledger = Ledger(
            tree.parent.copy(), tree.node_depth.copy(), np.zeros(n, int), prices, prices.copy()
        )
        is_incomplete = _incomplete_rows(train.X, tree.feature)
        self.rows = GraftRows(train.X, train.y, is_incomplete, np.zeros(len(train)))
        self.held = _held_by_root(n, cases_at(tree, 0, train))

    def reopen(self, roots: Ints) -> Ints:
        """Start on some branches from their leaves, and return the nodes that are ready."""
        return _reopen(self.draft, self.ledger, self.rows, self.held, roots)

    def price_grafts(self, ready: Ints, largest: bool) -> Ints:
        """Put the prices of these nodes' grafts in the ledger; return the nodes recounted."""
        at = try_grafts(self.draft, self.rows, self.held, ready, largest)
        if len(at):
            counts = self.draft.trial.take(at, axis=0)
            depth = self.ledger.depth[at] - 1
            table = Recounted(self._tree, self._evidence, at, counts, depth)
            as_leaf, as_split = leaf_costs(self._cost, table)
            self.ledger.trial[LEAF, at] = as_leaf
            if self._cost.split is not None:  # Otherwise the ledger has its zeros already.
                self.ledger.trial[SPLIT, at] = as_split
        return at


@accepts("bottom-up", LeafCost, [CUT, GRAFT])
def _prune_and_graft(job: KernelJob) -> End:
    """Decide one wave of nodes after another. A grafted branch is swept again from its leaves."""
    tree, slack = job.evidence.tree, float(job.strategy.slack)
    largest = any(map(grafts_only_largest, job.operators))
    editing = _Editing(tree, job.evaluation, job.evidence)
    draft = editing.draft
    ledger = editing.ledger
    ready = editing.reopen(np.zeros(1, np.int64))
    grafted = False
    while len(ready):
        tried = editing.price_grafts(ready, largest)
        ready, opened = _choose(draft, ledger, editing.rows, editing.held, ready, tried, slack)
        if len(opened):
            grafted = True
            ready = np.append(ready, editing.reopen(opened))
    if not grafted:
        pruned = tree.cut_at(draft.tests.feature < 0)
    else:
        unchanged = np.array_equal(draft.counts, tree.counts)
        pruned = keeping(tree if unchanged else tree.with_counts(draft.counts), draft.alive)
    return pruned, 0.0 - float(ledger.now[TOTAL, draft.alive.argmax()])


def graft_totals(cost: LeafCost, evidence: Evidence, tree: Tree, largest: bool) -> Floats:
    """What each node's branch would cost in its parent's place; NaN where that is no move."""
    editing = _Editing(tree, cost, evidence)
    totals = np.full(tree.n_nodes, np.nan)
    editing.reopen(np.zeros(1, np.int64))
    height = highest_below(tree.end, np.zeros(tree.n_nodes), 1.0)
    prices = editing.ledger.trial
    for level in range(1, int(height[0]) + 1):
        at = editing.price_grafts(np.flatnonzero(height == level), largest)
        raised = at[height[tree.parent[at]] == level]
        totals[raised] = branch_totals(tree.end, prices[LEAF], prices[SPLIT])[raised]
    return totals


@kernel
def _incomplete_rows(X: Floats, features: Ints) -> Array:
    """The rows that lack a feature which some node tests. Leaves have the feature −1."""
    is_incomplete, tested = np.zeros(len(X), np.bool_), np.zeros(X.shape[1] + 1, np.bool_)
    for f in features:
        tested[f] = True
    for row in range(len(X)):
        for f in range(X.shape[1]):
            is_incomplete[row] |= tested[f] & (X[row, f] != X[row, f])
    return is_incomplete


@kernel
def _held_by_root(n: int, cases: Array) -> list[Array]:
    """The cases that each node holds. At first the root has them all."""
    held: list[Array] = List()
    for t in range(n):
        held.append(cases if t == 0 else cases[:0])
    return held


@borrowing
def _add_up(tests: Routes, prices: Floats, t: int) -> None:
    """Set the cost and the leaves of a node's branch, from those of its children."""
    is_split = tests.feature[t] >= 0
    prices[TOTAL, t] = prices[SPLIT, t] if is_split else prices[LEAF, t]
    prices[SIZE, t] = 0 if is_split else 1
    for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
        prices[TOTAL, t] += prices[TOTAL, tests.kids[slot]]
        prices[SIZE, t] += prices[SIZE, tests.kids[slot]]


@kernel
def _reopen(draft: Draft, ledger: Ledger, rows: GraftRows, held: list[Array], roots: Ints) -> Ints:
    """Start on these branches from their leaves; return their nodes that are ready for a choice."""
    tests = draft.tests
    ready = np.empty(len(draft.end), np.int64)
    count = 0
    for root in roots:
        hand_down(draft, rows, held, root, held[root])
        for t in range(root, draft.end[root]):
            ledger.waiting[t], ledger.now[TOTAL, t] = 0, ledger.now[LEAF, t]
            for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
                ledger.waiting[t] += tests.feature[tests.kids[slot]] >= 0
            ready[count] = t
            count += draft.alive[t] and tests.feature[t] >= 0 and ledger.waiting[t] == 0
    return ready[:count]


@borrowing
def _best_choice(draft: Draft, now: Floats, trial: Floats, t: int, slack: float) -> int:
    """As `best_move` chooses: t to make it a leaf, a child to graft it, or −1 to stay."""
    tests = draft.tests
    children = tests.kids[tests.first[t] : tests.first[t] + tests.arity[t]]
    cut_gain = difference(now[TOTAL, t], now[LEAF, t])
    top = max(0.0, cut_gain)
    for child in children:
        if draft.offered[child]:
            top = max(top, difference(now[TOTAL, t], trial[TOTAL, child]))
    if difference(cut_gain + slack, top) >= 0:
        return t
    best, best_gain, best_size = -1, 0.0, now[SIZE, t]
    for child in children:
        gain = difference(now[TOTAL, t], trial[TOTAL, child])
        size = trial[SIZE, child]
        better = size < best_size or (size == best_size and difference(gain, best_gain) > 0)
        if draft.offered[child] and difference(gain + slack, top) >= 0 and better:
            best, best_gain, best_size = child, gain, size
    return best


@borrowing
def _raise_branch(draft: Draft, ledger: Ledger, t: int, child: int) -> None:
    """Put the child in t's place, with the counts and prices of its trial."""
    tests, above = draft.tests, ledger.parent[t]
    for node in range(t, draft.end[t]):
        draft.alive[node] &= child <= node < draft.end[child]
        if draft.alive[node]:
            for c in range(draft.counts.shape[1]):
                draft.counts[node, c] = draft.trial[node, c]
            for price in (LEAF, SPLIT):
                ledger.now[price, node] = ledger.trial[price, node]
            ledger.depth[node] -= 1
    ledger.parent[child] = above
    for b in range(tests.arity[above] if above >= 0 else 0):
        if tests.kids[tests.first[above] + b] == t:
            tests.kids[tests.first[above] + b] = child


@kernel
def _choose(
    draft: Draft,
    ledger: Ledger,
    rows: GraftRows,
    held: list[Array],
    ready: Ints,
    tried: Ints,
    slack: float,
) -> tuple[Ints, Ints]:
    """Settle or graft each ready node. Returns the parents now ready, and the grafted branches."""
    tests = draft.tests
    parents, grafted = np.empty(len(ready), np.int64), np.empty(len(ready), np.int64)
    n_parents = n_grafted = 0
    for i in range(len(tried) - 1, -1, -1):
        _add_up(tests, ledger.trial, tried[i])
    for t in ready:
        _add_up(tests, ledger.now, t)
        choice = _best_choice(draft, ledger.now, ledger.trial, t, slack)
        above = ledger.parent[t]
        if choice > t:
            _raise_branch(draft, ledger, t, choice)
            held[choice], held[t] = held[t], held[choice]
            grafted[n_grafted] = choice
            n_grafted += 1
            continue
        if choice == t:
            tests.feature[t], tests.arity[t] = -1, 0
            _add_up(tests, ledger.now, t)
            count_whole(draft, rows, t, held[t])
            for node in range(t + 1, draft.end[t]):
                draft.alive[node] = False
        if above >= 0:
            ledger.waiting[above] -= 1
            parents[n_parents] = above
            n_parents += ledger.waiting[above] == 0
    return parents[:n_parents], grafted[:n_grafted]
