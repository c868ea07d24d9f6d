"""Kernels that count what a graft would do, on a tree that is being edited in place.

A row without unknown values keeps its leaf when its branch is raised. So a trial sends down only
the rows of the child's siblings, and those with unknown values, which are shared out afresh.
"""

from typing import Any, NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, kernel, subroutine
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.growing.split_scores import SMALL
from treesearch.tree.cases import CASE, add_cases
from treesearch.tree.routing import BLOCK, Routes, descend


class Rows(NamedTuple):
    X: Floats
    y: Ints
    gappy: Bools  # Whether the row lacks a value that the tree tests.
    part: Floats  # Zero between uses.


class Draft(NamedTuple):
    """Nodes stay at their positions in the full tree; ``tests.kids`` is rewired."""

    tests: Routes
    end: Ints
    alive: Bools
    counts: Floats
    whole: Floats  # At leaves, the counts of the rows that are not gappy.
    trial: Floats  # The counts under the graft last tried.
    offered: Bools  # Whether the node is a candidate to take its parent's place.


@borrowing
def count_whole(draft: Draft, rows: Rows, t: int, cases: Array) -> None:
    for c in range(draft.whole.shape[1]):
        draft.whole[t, c] = 0.0
    for i in range(len(cases)):
        if not rows.gappy[cases[i]["row"]]:
            draft.whole[t, rows.y[cases[i]["row"]]] += cases[i]["weight"]


@subroutine
def hand_down(draft: Draft, rows: Rows, held: Any, root: int, cases: Array) -> None:
    """Give each leaf of a branch its cases to hold."""
    none = np.empty(0, CASE)
    for t in range(root, draft.end[root]):
        held[t] = none
        for c in range(draft.trial.shape[1] if draft.alive[t] else 0):
            draft.trial[t, c] = draft.whole[t, c] = 0.0
    keep = len(cases) >= 0  # Not a literal, for which numba would compile the callee again.
    for t, own in add_cases(draft.tests, rows.X, rows.y, root, cases, draft.trial, keep):
        held[t] = own
        count_whole(draft, rows, t, own)


@subroutine
def _gather(children: Ints, rows: Rows, held: Any) -> tuple[Array, Ints]:
    """Take the children's cases back: each one's whole rows in turn, then the gappy rows, joined.

    Also returns where each of those stretches starts.
    """
    size, none = 0, np.empty(0, CASE)
    for child in children:
        size += len(held[child])
    cases = np.empty(size, CASE)
    start = np.zeros(len(children) + 1, np.int64)
    count, back = 0, size
    for b in range(len(children)):
        own = held[children[b]]
        held[children[b]] = none
        for i in range(len(own)):
            row = own[i]["row"]
            if not rows.gappy[row]:
                cases[count] = own[i]
                count += 1
            elif own[i]["weight"] > 0:
                if rows.part[row] == 0:
                    back -= 1
                    cases[back]["row"] = row
                rows.part[row] += own[i]["weight"]
        start[b + 1] = count
    for i in range(back, size):
        row = cases[i]["row"]
        cases[count]["row"], cases[count]["weight"] = row, rows.part[row]
        rows.part[row] = 0.0
        count += 1
    return cases[:count], start


@subroutine
def _try(draft: Draft, rows: Rows, child: int, cases: Array, lo: int, hi: int, whole: int) -> None:
    """Count the child's branch with all the cases. Its own whole ones are ``cases[lo:hi]``."""
    tests, trial, classes = draft.tests, draft.trial, draft.trial.shape[1]
    moved = np.empty(whole - (hi - lo), np.int64)
    at = np.empty(len(moved), np.int64)
    for i in range(len(moved)):
        moved[i], at[i] = cases[i if i < lo else i + hi - lo]["row"], child
    descend(tests, rows.X, moved, at, np.empty(BLOCK, np.int64))
    for t in range(child, draft.end[child]):
        for c in range(classes if draft.alive[t] else 0):
            trial[t, c] = draft.whole[t, c] if tests.feature[t] < 0 else 0.0
    for i in range(len(moved)):
        trial[at[i], rows.y[moved[i]]] += cases[i if i < lo else i + hi - lo]["weight"]
    for t in range(draft.end[child] - 1, child - 1, -1):
        for slot in range(tests.first[t], tests.first[t] + tests.arity[t] * draft.alive[t]):
            for c in range(classes):
                trial[t, c] += trial[tests.kids[slot], c]
    if whole < len(cases):
        add_cases(tests, rows.X, rows.y, child, cases[whole:], trial, whole < 0)


@kernel
def try_grafts(draft: Draft, rows: Rows, held: Any, ready: Ints, largest: bool) -> Ints:
    """Try the candidate children of each ready node; return the nodes of their branches."""
    tests = draft.tests
    tried = np.empty(len(draft.end), np.int64)
    count = 0
    for t in ready:
        children = tests.kids[tests.first[t] : tests.first[t] + tests.arity[t]]
        cases, start = _gather(children, rows, held)
        held[t] = cases
        heaviest, most = -1, 0.0
        for child in children:
            weight = 0.0
            for c in range(draft.counts.shape[1]):
                weight += draft.counts[child, c]
            most = max(most, weight)
            heaviest = child if weight > most - SMALL else heaviest
        for b in range(len(children)):
            child = children[b]
            draft.offered[child] = tests.feature[child] >= 0 and (child == heaviest or not largest)
            if draft.offered[child]:
                _try(draft, rows, child, cases, start[b], start[b + 1], start[-1])
                for node in range(child, draft.end[child]):
                    tried[count] = node
                    count += draft.alive[node]
    return tried[:count]
