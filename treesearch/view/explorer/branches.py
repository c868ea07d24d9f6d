"""The trees of a search for the page: each branch once, and each state as edits of the last.

A branch is a node with all that is below it. Its number is its position in a `BranchList`.
"""

import sys
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from treesearch.core.values import Array, Floats
from treesearch.metrics.decisions import Decision
from treesearch.tree import wording
from treesearch.tree.routing import float32_cuts
from treesearch.tree.split_tests import SET
from treesearch.tree.tree import Tree
from treesearch.view.captions import branch_words, split_words
from treesearch.view.explorer.literals import literal_of_test

CUT = -1
"""In place of a branch's number: the node becomes a leaf."""


class BranchEdit(NamedTuple):
    """The replacement of one node of a tree.

    Attributes:
        path: Which child to take at each step from the root to the node.
        replacement: The number of the branch that replaces the node, or `CUT`.
    """

    path: list[int]
    replacement: int


class TreeSettings(NamedTuple):
    """How a tree's predictions come about: its decision, and whether it records its own values."""

    decision: Decision | None
    has_values: bool


def settings_of(tree: Tree) -> TreeSettings:
    return TreeSettings(tree.decision, tree.recorded.values is not None)


class HashedTree:
    """A tree with 64-bit hashes by position, by which equal nodes and branches are found at once.

    Attributes:
        tree: The tree.
        losses: For a page without rows, what each node would add to the error as a leaf.
        leaf_hashes: Of what each node would be as a leaf: its id, label and counts.
        node_hashes: Of that and the node's test.
        branch_hashes: Of the node and all below it.
    """

    def __init__(self, tree: Tree, max_depth: int, losses: Floats | None) -> None:
        self.tree = tree
        self.losses = losses

        leaf_columns = [tree.ids, tree.labels, *tree.counts.T, *tree.values.T]
        if losses is not None:
            # Losses are summed from the leaves up, so a cut can change their last digits.
            leaf_columns.append(losses.astype(np.float32).astype(np.float64))
        self.leaf_hashes = _hash_rows(*leaf_columns)

        test_columns = [tree.kind, tree.feature, tree.threshold, tree.unknown, tree.arity]
        if tree.subsets is not None:
            test_columns.append(np.array([hash(codes or ()) for codes in tree.subsets.tolist()]))
        if tree.depth > max_depth:  # How much of a branch is held depends on where it stands.
            test_columns.append(tree.node_depth)
        self.node_hashes = _hash_rows(self.leaf_hashes, *test_columns)

        # Each node is weighted by its place in the branch, so that order counts. That place is
        # 1 + its position − the top's position, so a branch hashes alike wherever it stands.
        positions = np.arange(tree.n_nodes, dtype=np.uint64)
        plain_sums = _branch_sums(tree, self.node_hashes)
        weighted_sums = _branch_sums(tree, self.node_hashes * (positions + np.uint64(1)))
        self.branch_hashes = weighted_sums - positions * plain_sums


def _branch_sums(tree: Tree, hashes: Array) -> Array:
    """The sum of the hashes in each node's branch, modulo 2^64."""
    running = np.append(np.uint64(0), np.cumsum(hashes))
    return np.asarray(running[tree.end] - running[:-1])


def _hash_rows(*columns: Array) -> Array:
    """One hash for each row of some 64-bit columns."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes += np.ascontiguousarray(column).view(np.uint64)
        # Shifts and odd factors scramble the bits, so that the order of the columns counts.
        for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(factor)
    return hashes


class BranchList:
    """The branches met so far, children first, and their tests. model.js reads both lists.

    Args:
        max_depth: The most tests on a path that are held. A branch below that is only counted.
    """

    def __init__(self, max_depth: int) -> None:
        self.max_depth = max_depth
        self.nodes: list[list[object]] = []
        self.tests: list[dict[str, object]] = []
        self.tested_features: set[int] = set()
        self._branch_numbers: dict[int, int] = {}
        self._test_numbers: dict[Hashable, int] = {}

    def edits(self, before: HashedTree, after: HashedTree) -> list[BranchEdit]:
        """The edits that turn one tree into another. Any new branches are listed."""
        if settings_of(before.tree) != settings_of(after.tree):
            # No branch that was cut before the change could be restored after it.
            return [BranchEdit([], self.add(after, 0))]
        edits = []
        pending: list[tuple[int, int, list[int]]] = [(0, 0, [])]
        while pending:
            old, new, path = pending.pop()
            if before.branch_hashes[old] == after.branch_hashes[new]:
                continue
            if after.tree.is_leaf[new] and before.leaf_hashes[old] == after.leaf_hashes[new]:
                if not before.tree.is_leaf[old]:
                    edits.append(BranchEdit(path, CUT))
            elif before.node_hashes[old] != after.node_hashes[new] or len(path) == self.max_depth:
                edits.append(BranchEdit(path, self.add(after, new)))
            else:
                old_children = before.tree.children_at(old)
                new_children = after.tree.children_at(new)
                differs = before.branch_hashes[old_children] != after.branch_hashes[new_children]
                for slot in np.flatnonzero(differs).tolist():
                    pending.append((old_children[slot], new_children[slot], [*path, slot]))
        return edits

    def add(self, hashed: HashedTree, top: int) -> int:
        """Return the number of the branch at position ``top``, after listing what is new in it."""
        tree = hashed.tree
        is_held = tree.node_depth[top : tree.end[top]] <= self.max_depth
        children_first = top + np.flatnonzero(is_held)[::-1]
        hashes = hashed.branch_hashes[children_first].tolist()
        for at, branch_hash in zip(children_first.tolist(), hashes, strict=True):
            if branch_hash not in self._branch_numbers:
                self._branch_numbers[branch_hash] = len(self.nodes)
                self.nodes.append(self._node_entry(hashed, at))
        return self._branch_numbers[int(hashed.branch_hashes[top])]

    def _node_entry(self, hashed: HashedTree, at: int) -> list[object]:
        """A node's id, test, label, counts, support and children, and last any rarer fields."""
        tree = hashed.tree
        counts, values = tree.counts[at], tree.values[at]
        rare_fields: dict[str, object] = {}
        if tree.schema.is_regression:
            rare_fields["text"] = wording.prediction(tree, at)
            rare_fields["values"] = values.tolist()
            rare_fields["impurity"] = float(tree.impurity[at])
        elif not _are_frequencies(values, counts):
            rare_fields["values"] = _rounded(values)
        if hashed.losses is not None:
            rare_fields["loss"] = float(hashed.losses[at])

        children = []
        if tree.node_depth[at] < self.max_depth:
            child_hashes = hashed.branch_hashes[tree.children_at(at)].tolist()
            children = [self._branch_numbers[child] for child in child_hashes]
        elif not tree.is_leaf[at]:
            # The branch is too deep to hold, so only its leaves and nodes are counted.
            rare_fields["absent"] = int(tree.is_leaf[at : tree.end[at]].sum())
            rare_fields["absentNodes"] = int(tree.end[at]) - at - 1

        test = -1 if tree.is_leaf[at] else self._test_number(tree, at)
        support = wording.support(tree, at)
        entry = [int(tree.ids[at]), test, int(tree.labels[at]), _rounded(counts), support, children]
        if rare_fields:
            entry.append(rare_fields)
        return entry

    def _test_number(self, tree: Tree, at: int) -> int:
        """The number of a split's test, which is listed now if it is new."""
        name = wording.test_name(tree, at)
        arity = int(tree.arity[at])
        key = name, tree.test_at(at), int(tree.kind[at]), arity, tree.float32
        if key not in self._test_numbers:
            self._test_numbers[key] = len(self.tests)
            feature = int(tree.feature[at])
            if feature >= 0:
                self.tested_features.add(feature)
            self.tests.append(
                {
                    "name": name,
                    "words": split_words(tree, at),
                    "outcomes": [branch_words(tree, at, branch) for branch in range(arity)],
                    "python": literal_of_test(tree, at),
                    "feature": feature,
                    "unknown": int(tree.unknown[at]),
                    **_first_branch_rule(tree, at),
                }
            )
        return self._test_numbers[key]


def _are_frequencies(probabilities: Floats, counts: Floats) -> bool:
    """Whether the page can work out a node's probabilities from its counts."""
    if not counts.any():
        return False
    frequencies = counts / counts.sum()
    return bool(abs(frequencies - probabilities).max() < 1e-13)  # Equal but for rounding.


def _first_branch_rule(tree: Tree, at: int) -> dict[str, object]:
    """The values that go to a split's first child: those "among" some codes, or up to a "cut".

    The result is empty for a split that has a child for each value.
    """
    if tree.subsets is not None and tree.kind[at] == SET:
        return {"among": list(map(int, tree.subsets[at]))}
    cuts = tree.threshold[at : at + 1]
    if tree.float32:
        cuts = float32_cuts(cuts)
    if np.isnan(cuts[0]):
        return {}
    largest = sys.float_info.max  # JSON has no infinity.
    return {"cut": float(np.clip(cuts[0], -largest, largest))}


def _rounded(values: Floats) -> list[float]:
    """The numbers to 13 digits, which saves room and is far finer than the tolerance of ties."""
    return [
        int(value) if value.is_integer() else float(f"{value:.13g}") for value in values.tolist()
    ]
