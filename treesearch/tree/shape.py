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
    n_nodes = len(end)
    parent = np.empty(n_nodes, np.int64)
    depth = np.empty(n_nodes, np.int64)
    arity = np.empty(n_nodes, np.int64)
    first = np.empty(n_nodes, np.int64)
    kids = np.empty(n_nodes - 1, np.int64)
    parent[0] = -1
    depth[0] = 0
    n_listed = 0
    for node in range(n_nodes):
        first[node] = n_listed
        child = node + 1
        while child < end[node]:
            parent[child] = node
            depth[child] = depth[node] + 1
            kids[n_listed] = child
            n_listed += 1
            child = end[child]  # The next sibling starts where this branch ends.
        arity[node] = n_listed - first[node]
    return parent, depth, arity, first, kids


def ends_of(arity: list[int]) -> Ints | None:
    """Branch ends from each node's number of children, or None if they make no single tree."""
    end = [0] * len(arity)
    orphans: list[int] = []  # The ends of the branches that have no parent yet, the nearest last.
    for node in reversed(range(len(arity))):
        n_children = arity[node]
        if not 0 <= n_children <= len(orphans):
            return None
        end[node] = orphans[-n_children] if n_children else node + 1
        del orphans[len(orphans) - n_children :]
        orphans.append(end[node])
    return np.array(end, dtype=np.int64) if len(orphans) == 1 else None


def branch_totals(end: Ints, at_leaves: Floats, at_splits: Floats | None = None) -> Floats:
    """For each node, the sum over its branch: ``at_leaves`` at leaves, ``at_splits`` elsewhere."""
    splits = np.zeros(len(end)) if at_splits is None else at_splits
    return _branch_totals(end, read_only(at_leaves, np.float64), read_only(splits, np.float64))


@kernel
def _branch_totals(end: Ints, at_leaves: Floats, at_splits: Floats) -> Floats:
    total = np.empty(len(end))
    for node in range(len(end) - 1, -1, -1):
        child = node + 1
        below = at_leaves[node] if child == end[node] else at_splits[node]
        while child < end[node]:
            below += total[child]
            child = end[child]
        total[node] = below
    return total


@kernel
def survivors(end: Ints, cut: Bools) -> Bools:
    """The nodes that are left when those marked become leaves."""
    keep = np.zeros(len(end), np.bool_)
    node = 0
    while node < len(end):
        keep[node] = True
        node = end[node] if cut[node] else node + 1
    return keep


@kernel
def nearest_filled(parent: Ints, weight: Floats) -> Ints:
    """Each node itself, or for an empty one its nearest ancestor that has cases."""
    filled = np.zeros(len(parent), np.int64)
    for node in range(1, len(parent)):
        filled[node] = node if weight[node] > 0 else filled[parent[node]]
    return filled


@kernel
def blend_down(parent: Ints, keep: Floats, added: Floats) -> Floats:
    """Pass values down a tree, as ``out[node] = keep[node] · out[parent] + added[node]``."""
    out = added.copy()
    for node in range(1, len(parent)):
        for column in range(out.shape[1]):
            out[node, column] += keep[node] * out[parent[node], column]
    return out


def topmost(end: Ints, marked: Bools) -> list[int]:
    """The positions of the marked nodes that have no marked ancestor."""
    positions = []
    end_of_last = 0
    for at in np.flatnonzero(marked).tolist():
        if at >= end_of_last:
            positions.append(at)
            end_of_last = end[at]
    return positions
