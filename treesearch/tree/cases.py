"""Kernels that divide weighted cases among branches, sharing unknown values out afresh.

The cases of a walk down a tree live in one buffer. A node's cases are sorted in place by branch,
the unknown ones last. A child that takes a share of those is copied to the top of the buffer
only when its turn comes, so memory follows the depth and not the number of branches.
"""

from typing import TypeAlias

import numpy as np

from treesearch.core.jit import inlined, kernel, subroutine
from treesearch.core.values import Array, Floats, Ints
from treesearch.tree.routing import Routes, branch_for
from treesearch.tree.split_tests import SPREAD

CASE = np.dtype([("row", np.int64), ("weight", np.float64)])

ChildCases: TypeAlias = tuple[int, int, int, int, float, int]
"""A child's cases: its own range, the unknown range, its share of that, and the buffer's top."""


def cases_of(rows: Ints, weights: Floats) -> Array:
    cases = np.empty(len(rows), CASE)
    cases["row"], cases["weight"] = rows, weights
    return cases


@subroutine
def with_shared(buffer: Array, portion: ChildCases) -> tuple[Array, int, int]:
    """Copy a child's own cases and its share of the unknown ones to the top of the buffer."""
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
    return portion[3] > portion[2] and portion[4] > 0


@inlined
def is_vast(arity: int, unknown: int) -> bool:
    """Whether a copy of the unknown cases for each branch would outweigh all other work."""
    return arity > 64 and arity * unknown > 2**22


@subroutine
def divide(buffer: Array, lo: int, hi: int, branch: Ints, share: Floats, scratch: Array) -> Ints:
    """Sort cases by ``branch``, and return where each branch starts.

    ``share`` comes with the weight that each branch has already, and leaves as its share.
    """
    arity = len(share)
    bound = np.zeros(arity + 3, np.int64)
    cases = buffer[lo:hi]
    # Unsigned indices spare numba's test for negative ones.
    for i in range(len(cases)):
        if branch[i] == SPREAD:
            branch[i] = arity
        else:
            share[np.uint64(branch[i])] += cases[i]["weight"]
        bound[np.uint64(branch[i] + 2)] += 1
    known = 0.0
    for b in range(arity):
        bound[b + 2] += bound[b + 1]
        known += share[b]
    for b in range(arity):
        share[b] = share[b] / known if known > 0 else 1 / arity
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
    """The cases that follow a path of nodes, in the shares given. ``cases`` is overwritten."""
    count = 0
    for i in range(len(cases)):
        row, weight = cases[i]["row"], cases[i]["weight"]
        for step in range(len(path) - 1):
            t, child = path[step], path[step + 1]
            branch = branch_for(tests, t, X[row, tests.feature[t]])
            weight *= (
                share[child] if branch == SPREAD else tests.kids[tests.first[t] + branch] == child
            )
            if weight == 0:
                break
        cases[count]["row"], cases[count]["weight"] = row, weight
        count += weight > 0
    return cases[:count]


@subroutine
def _share_at_once(
    tests: Routes, t: int, unknown: Array, y: Ints, share: Floats, counts: Floats
) -> None:
    """Count unknown cases at t's children that are leaves. One of them holds all their parts."""
    totals = np.zeros(counts.shape[1])
    for i in range(len(unknown)):
        totals[y[unknown[i]["row"]]] += unknown[i]["weight"]
    kids, holder, given = tests.kids[tests.first[t] :], -1, 0.0
    for b in range(len(share)):
        if tests.feature[kids[b]] >= 0 or share[b] == 0:
            continue
        if holder < 0:
            holder = b
            continue
        for c in range(len(totals)):
            counts[kids[b], c] += share[b] * totals[c]
        given += share[b]
        share[b] = 0.0
    if holder >= 0:
        share[holder] += given
        for c in range(len(totals)):
            counts[kids[holder], c] -= given * totals[c]


@kernel
def add_cases(
    tests: Routes, X: Floats, y: Ints, root: int, cases: Array, counts: Floats, keep: bool
) -> list[tuple[int, Array]]:
    """Send cases down from ``root``, adding them to the class counts of the nodes that they reach.

    Counts already there weigh in when unknown values are shared out. If ``keep`` is set, returns
    each leaf reached with its cases; under a vast test, one leaf has its siblings' unknown ones.
    """
    buffer, scratch = cases.copy(), np.empty(len(cases), CASE)
    branch = np.empty(len(cases), np.int64)
    at_leaves = [(root, cases)][:0]
    todo = [(root, (0, len(cases), 0, 0, 0.0, len(cases)))]
    while todo:
        t, portion = todo.pop()
        lo, hi, top = portion[0], portion[1], portion[5]
        if takes_shared(portion):
            buffer, lo, hi = with_shared(buffer, portion)
            top = hi
        own, count = buffer[lo:hi], counts[t]
        for i in range(len(own)):
            count[np.uint64(y[np.uint64(own[i]["row"])])] += own[i]["weight"]
        feature, arity, first = tests.feature[t], tests.arity[t], tests.first[t]
        if feature < 0 and keep:
            at_leaves.append((t, own.copy()))
        if feature < 0 or lo == hi:
            continue
        for i in range(len(own)):
            branch[i] = branch_for(tests, np.uint64(t), X[np.uint64(own[i]["row"]), feature])
        share = np.zeros(arity)
        for b in range(arity):
            for c in range(counts.shape[1]):
                share[b] += counts[tests.kids[first + b], c]
        bound = divide(buffer, lo, hi, branch, share, scratch)
        if is_vast(arity, hi - bound[arity]):
            _share_at_once(tests, t, buffer[bound[arity] : hi], y, share, counts)
        for b in range(arity):
            portion = (bound[b], bound[b + 1], bound[arity], hi, share[b], top)
            todo.append((tests.kids[first + b], portion))
    return at_leaves
