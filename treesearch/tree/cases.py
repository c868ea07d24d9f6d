"""Kernels that divide weighted cases among branches, sharing unknown values out afresh.

The cases of a walk down a tree live in one buffer. A node's cases are sorted in place by branch,
the unknown ones last. A child that takes a share of those is copied to the top of the buffer
only when its turn comes, so memory follows the depth and not the number of branches.
"""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import inlined, kernel, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.tree.routing import Routes, branch_for
from treesearch.tree.split_tests import SPREAD

CASE = np.dtype([("row", np.int64), ("weight", np.float64)])


class ChildCases(NamedTuple):
    """Where a node's cases are in the buffer, until its turn comes.

    Attributes:
        lo: The start of the cases that took its branch.
        hi: Their end.
        unknown_lo: The start of the parent's cases that lack the tested value.
        unknown_hi: Their end.
        share: The part of each such case that this node gets.
        top: Where the free part of the buffer starts.
    """

    lo: int
    hi: int
    unknown_lo: int
    unknown_hi: int
    share: float
    top: int


def cases_of(rows: Ints, weights: Floats) -> Array:
    cases = np.empty(len(rows), CASE)
    cases["row"] = rows
    cases["weight"] = weights
    return cases


@inlined
def root_cases(n_cases: int) -> ChildCases:
    """The whole buffer, as the cases of the node that a walk starts from."""
    return ChildCases(0, n_cases, 0, 0, 0.0, n_cases)


@subroutine
def with_shared(buffer: Array, portion: ChildCases) -> tuple[Array, int, int]:
    """Copy a child's own cases and its share of the unknown ones to the top of the buffer.

    Returns the buffer, which may be a larger one, and the copy's start and end.
    """
    lo, hi, unknown_lo, unknown_hi, share, top = portion
    size = hi - lo + unknown_hi - unknown_lo
    if top + size > len(buffer):
        larger = np.empty(top + size + top // 2, CASE)
        for i in range(top):
            larger[i] = buffer[i]
        buffer = larger
    for i in range(lo, hi):
        buffer[top + i - lo] = buffer[i]
    for i in range(unknown_lo, unknown_hi):
        place = top + hi - lo + i - unknown_lo
        buffer[place]["row"] = buffer[i]["row"]
        buffer[place]["weight"] = buffer[i]["weight"] * share
    return buffer, top, top + size


@inlined
def takes_shared(portion: ChildCases) -> bool:
    """Whether a child gets a part of any unknown case."""
    return portion.unknown_hi > portion.unknown_lo and portion.share > 0


@inlined
def is_vast(arity: int, unknown: int) -> bool:
    """Whether a test has so many branches and unknown cases that a copy for each costs too much."""
    return arity > 64 and arity * unknown > 2**22


@subroutine
def divide(buffer: Array, lo: int, hi: int, branch: Ints, share: Floats, scratch: Array) -> Ints:
    """Sort the cases ``buffer[lo:hi]`` by their ``branch``, with the unknown ones last.

    Entry b of the result is where branch b starts, and entry ``arity`` where the unknown cases do.
    ``share`` is given as the weight that each branch has already. It is overwritten with each
    branch's share of the known weight, these cases included.
    """
    arity = len(share)
    cases = buffer[lo:hi]
    # A counting sort. Branch b is counted at b + 2, so that the running sums leave its start at
    # b + 1; placing its cases then moves that entry on to its end, which is where b + 1 starts.
    bound = np.zeros(arity + 3, np.int64)
    # Unsigned indices spare numba's test for negative ones.
    for i in range(len(cases)):
        if branch[i] == SPREAD:
            branch[i] = arity
        else:
            share[np.uint64(branch[i])] += cases[i]["weight"]
        bound[np.uint64(branch[i] + 2)] += 1
    known_weight = 0.0
    for b in range(arity):
        bound[b + 2] += bound[b + 1]
        known_weight += share[b]
    for b in range(arity):
        share[b] = share[b] / known_weight if known_weight > 0 else 1 / arity

    for i in range(len(cases)):
        slot = np.uint64(branch[i] + 1)
        scratch[np.uint64(bound[slot])] = cases[i]
        bound[slot] += 1
    for i in range(len(cases)):
        cases[i] = scratch[i]
    for b in range(arity + 1):
        bound[b] += lo
    return bound


@kernel
def cases_passing(tests: Routes, share: Floats, X: Floats, path: Ints, cases: Array) -> Array:
    """The cases that reach the end of a path of nodes. ``cases`` is overwritten.

    Where a case lacks the tested value, its weight is multiplied by the next node's ``share``.
    """
    n_kept = 0
    for i in range(len(cases)):
        row = cases[i]["row"]
        weight = cases[i]["weight"]
        for step in range(len(path) - 1):
            node = path[step]
            child = path[step + 1]
            branch = branch_for(tests, node, X[row, tests.feature[node]])
            if branch == SPREAD:
                weight *= share[child]
            else:
                weight *= tests.kids[tests.first[node] + branch] == child
            if weight == 0:
                break
        cases[n_kept]["row"] = row
        cases[n_kept]["weight"] = weight
        n_kept += weight > 0
    return cases[:n_kept]


@subroutine
def _share_at_once(
    tests: Routes, node: int, unknown: Array, y: Ints, share: Floats, counts: Floats
) -> None:
    """Count the unknown cases at those of a node's children that are leaves, without copying them.

    The first such leaf is the holder: it is sent all the leaves' parts of the cases, so the parts
    that are its siblings' are taken off its counts beforehand.
    """
    class_totals = np.zeros(counts.shape[1])
    for i in range(len(unknown)):
        class_totals[y[unknown[i]["row"]]] += unknown[i]["weight"]
    kids = tests.kids[tests.first[node] :]
    holder = -1
    siblings_share = 0.0
    for b in range(len(share)):
        if tests.feature[kids[b]] >= 0 or share[b] == 0:
            continue
        if holder < 0:
            holder = b
            continue
        for c in range(len(class_totals)):
            counts[kids[b], c] += share[b] * class_totals[c]
        siblings_share += share[b]
        share[b] = 0.0
    if holder >= 0:
        share[holder] += siblings_share
        for c in range(len(class_totals)):
            counts[kids[holder], c] -= siblings_share * class_totals[c]


@kernel
def add_cases(
    tests: Routes, X: Floats, y: Ints, root: int, cases: Array, counts: Floats, keep: bool
) -> list[tuple[int, Array]]:
    """Send cases down from ``root``, adding them to the class counts of the nodes that they reach.

    Counts already there weigh in when unknown values are shared out. If ``keep`` is set, returns
    each leaf reached with its cases. Under a test that `is_vast`, one leaf is then given its
    siblings' parts of the unknown cases too.
    """
    buffer = cases.copy()
    scratch = np.empty(len(cases), CASE)
    branch = np.empty(len(cases), np.int64)
    at_leaves = [(root, cases)][:0]  # An empty list whose type numba can tell.
    todo = [(root, root_cases(len(cases)))]
    while todo:
        node, portion = todo.pop()
        lo, hi, top = portion.lo, portion.hi, portion.top
        if takes_shared(portion):
            buffer, lo, hi = with_shared(buffer, portion)
            top = hi
        here = buffer[lo:hi]
        node_counts = counts[node]
        for i in range(len(here)):
            node_counts[np.uint64(y[np.uint64(here[i]["row"])])] += here[i]["weight"]

        feature = tests.feature[node]
        if feature < 0 and keep:
            at_leaves.append((node, here.copy()))
        if feature < 0 or lo == hi:
            continue

        arity = tests.arity[node]
        first = tests.first[node]
        for i in range(len(here)):
            branch[i] = branch_for(tests, np.uint64(node), X[np.uint64(here[i]["row"]), feature])
        share = np.zeros(arity)
        for b in range(arity):
            for c in range(counts.shape[1]):
                share[b] += counts[tests.kids[first + b], c]
        bound = divide(buffer, lo, hi, branch, share, scratch)
        unknown_lo = bound[arity]
        if is_vast(arity, hi - unknown_lo):
            _share_at_once(tests, node, buffer[unknown_lo:hi], y, share, counts)
        for b in range(arity):
            portion = ChildCases(bound[b], bound[b + 1], unknown_lo, hi, share[b], top)
            todo.append((tests.kids[first + b], portion))
    return at_leaves
