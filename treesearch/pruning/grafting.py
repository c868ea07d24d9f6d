"""Bottom-up pruning and grafting under any leaf cost, without intermediate trees.

Only arrays enter kernels, so the cost is evaluated between them, in waves. A wave takes every
node whose children are settled: one kernel counts its candidate grafts, numpy prices all the
recounted nodes at once, and another kernel makes the choices.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from treesearch.core.arrays import Array, Floats, Ints
from treesearch.core.jit import borrowing, difference, kernel
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.nodes import Nodes, Trial
from treesearch.pruning.trials import Draft, Rows, count_whole, hand_down, try_grafts
from treesearch.tree.recounting import cases_at, editable_tests
from treesearch.tree.routing import Tests
from treesearch.tree.tree import Tree

LEAF, SPLIT, TOTAL, SIZE = range(4)
"""The rows of a table of prices: each node's cost as a leaf and as a split, then its branch's
cost and leaves."""


class Ledger(NamedTuple):
    parent: Ints
    depth: Ints
    waiting: Ints  # Children that are not settled yet.
    now: Floats
    trial: Floats


def prune_and_graft(
    cost: LeafCost, evidence: Evidence, slack: float, largest: bool
) -> tuple[Tree, float]:
    """The tree, and its f."""
    tree, train = evidence.tree, evidence._counted
    assert train is not None
    n, links = tree.n_nodes, tree._links
    counts = tree.counts.copy(), np.empty(tree.counts.shape), np.empty(tree.counts.shape)
    draft = Draft(editable_tests(tree), tree.end, np.ones(n, bool), *counts, np.zeros(n, bool))
    prices = np.array([*cost._costs(Nodes(tree, evidence)), np.zeros(n), np.ones(n)])
    ledger = Ledger(
        links.parent.copy(), links.depth.copy(), np.zeros(n, int), prices, prices.copy()
    )
    gappy = _lacking(train.X, np.unique(tree.feature[~tree.is_leaf]))
    rows = Rows(train.X, train.y, gappy, np.zeros(len(train)))
    held, opened = _holders(n, cases_at(tree, 0, train)), np.zeros(1, np.int64)
    ready = _reopen(draft, ledger, rows, held, opened)
    while len(ready):
        at = try_grafts(draft, rows, held, ready, largest)
        if len(at):
            trial = Trial(at, draft.trial.take(at, axis=0), ledger.depth[at] - 1)
            ledger.trial[LEAF, at], ledger.trial[SPLIT, at] = cost._costs(
                Nodes(tree, evidence, trial=trial)
            )
        ready, opened = _choose(draft, ledger, rows, held, ready, at, float(slack))
        if len(opened):
            ready = np.append(ready, _reopen(draft, ledger, rows, held, opened))
    unchanged = np.array_equal(draft.counts, tree.counts)
    pruned = (tree if unchanged else tree._with_counts(draft.counts))._keep(draft.alive)
    return pruned, 0.0 - float(prices[TOTAL, draft.alive.argmax()])


@kernel
def _lacking(X: Floats, features: Ints) -> Array:
    gappy = np.zeros(len(X), np.bool_)
    for row in range(len(X)):
        for f in features:
            gappy[row] |= X[row, f] != X[row, f]
    return gappy


@kernel
def _holders(n: int, cases: Array) -> Any:
    """The cases that each node holds. At first the root has them all."""
    held = List()
    for t in range(n):
        held.append(cases if t == 0 else cases[:0])
    return held


@borrowing
def _add_up(tests: Tests, prices: Floats, t: int) -> None:
    inner = tests.feature[t] >= 0
    prices[TOTAL, t], prices[SIZE, t] = (prices[SPLIT, t], 0) if inner else (prices[LEAF, t], 1)
    for slot in range(tests.first[t], tests.first[t] + tests.arity[t]):
        prices[TOTAL, t] += prices[TOTAL, tests.kids[slot]]
        prices[SIZE, t] += prices[SIZE, tests.kids[slot]]


@kernel
def _reopen(draft: Draft, ledger: Ledger, rows: Rows, held: Any, roots: Ints) -> Ints:
    """Start on these branches from their leaves; return their nodes that are ready for a choice."""
    tests, ready, count = draft.tests, np.empty(len(draft.end), np.int64), 0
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
def _best(draft: Draft, now: Floats, trial: Floats, t: int, slack: float) -> int:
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
        gain, size = difference(now[TOTAL, t], trial[TOTAL, child]), trial[SIZE, child]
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
    draft: Draft, ledger: Ledger, rows: Rows, held: Any, ready: Ints, tried: Ints, slack: float
) -> tuple[Ints, Ints]:
    """Settle or graft each ready node. Returns the parents now ready, and the grafted branches."""
    tests = draft.tests
    parents, grafted = np.empty(len(ready), np.int64), np.empty(len(ready), np.int64)
    n_parents = n_grafted = 0
    for i in range(len(tried) - 1, -1, -1):
        _add_up(tests, ledger.trial, tried[i])
    for t in ready:
        _add_up(tests, ledger.now, t)
        choice, above = _best(draft, ledger.now, ledger.trial, t, slack), ledger.parent[t]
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
