"""Kernels on a tree's shape. In preorder, node t's branch is the slice ``t:end[t]``."""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import kernel
from treesearch.core.values import Bools, Floats, Ints, read_only


class Links(NamedTuple):
    """Node t's children are ``kids[first[t] : first[t] + arity[t]]``. The root's parent is −1."""

    parent: Ints
    depth: Ints
    arity: Ints
    first: Ints
    kids: Ints


def links_of(end: Ints) -> Links:
    return Links(*map(read_only, _links(end)))


@kernel
def _links(end: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    n = len(end)
    parent, depth = np.empty(n, np.int64), np.empty(n, np.int64)
    arity, first, kids = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n - 1, np.int64)
    parent[0], depth[0], used = -1, 0, 0
    for t in range(n):
        first[t], child = used, t + 1
        while child < end[t]:
            parent[child], depth[child], kids[used] = t, depth[t] + 1, child
            used += 1
            child = end[child]
        arity[t] = used - first[t]
    return parent, depth, arity, first, kids


def ends_of(arity: list[int]) -> Ints | None:
    """Branch ends from each node's number of children, or None if they make no single tree."""
    end = [0] * len(arity)
    waiting: list[int] = []  # The ends of the branches that have no parent yet.
    for t in reversed(range(len(arity))):
        if not 0 <= arity[t] <= len(waiting):
            return None
        end[t] = waiting[-arity[t]] if arity[t] else t + 1
        del waiting[len(waiting) - arity[t] :]
        waiting.append(end[t])
    return np.array(end, dtype=np.int64) if len(waiting) == 1 else None


def branch_totals(end: Ints, at_leaves: Floats, at_splits: Floats | None = None) -> Floats:
    """For each node, the sum over its branch: ``at_leaves`` at leaves, ``at_splits`` elsewhere."""
    splits = np.zeros(len(end)) if at_splits is None else at_splits
    return _branch_totals(end, read_only(at_leaves, np.float64), read_only(splits, np.float64))


@kernel
def _branch_totals(end: Ints, at_leaves: Floats, at_splits: Floats) -> Floats:
    total = np.empty(len(end))
    for t in range(len(end) - 1, -1, -1):
        child = t + 1
        below = at_leaves[t] if child == end[t] else at_splits[t]
        while child < end[t]:
            below += total[child]
            child = end[child]
        total[t] = below
    return total


@kernel
def survivors(end: Ints, cut: Bools) -> Bools:
    """The nodes that are left when those marked become leaves."""
    keep = np.zeros(len(end), np.bool_)
    t = 0
    while t < len(end):
        keep[t] = True
        t = end[t] if cut[t] else t + 1
    return keep


@kernel
def nearest_filled(parent: Ints, weight: Floats) -> Ints:
    """Each node itself, or for an empty one its nearest ancestor that has cases."""
    filled = np.zeros(len(parent), np.int64)
    for t in range(1, len(parent)):
        filled[t] = t if weight[t] > 0 else filled[parent[t]]
    return filled


@kernel
def blend_down(parent: Ints, keep: Floats, own: Floats) -> Floats:
    """Down every path, ``out[t] = keep[t] · out[parent] + own[t]``, on rows of values."""
    out = own.copy()
    for t in range(1, len(parent)):
        for column in range(out.shape[1]):
            out[t, column] += keep[t] * out[parent[t], column]
    return out
