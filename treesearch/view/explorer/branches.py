"""The trees of a search for the page: each branch once, and each state as edits of the last."""

import sys
from typing import Any, TypeAlias

import numpy as np

from treesearch.core.values import Array, Floats
from treesearch.tree import wording
from treesearch.tree.routing import float32_cuts
from treesearch.tree.split_tests import SET
from treesearch.tree.tree import Tree
from treesearch.view.captions import branch_words, test_words

Edit: TypeAlias = tuple[list[int], int]
"""The branches taken to a node, and the number of the branch that replaces it, or `CUT`."""
CUT = -1


class Marked:
    """A tree with 64-bit fingerprints, by which equal nodes and branches are found at once.

    A page without rows needs ``losses``: what each node would add to the error as a leaf.
    """

    def __init__(self, tree: Tree, depth: int, losses: Floats | None) -> None:
        self.tree = tree
        self.losses = losses
        columns = [tree.ids, tree.labels, *tree.counts.T, *tree.values.T]
        # Losses are summed from the leaves up, so a cut can change their last digits.
        coarse = [] if losses is None else [losses.astype(np.float32).astype(np.float64)]
        self.cases = _mixed(*columns, *coarse)
        tests = [tree.kind, tree.feature, tree.threshold, tree.unknown, tree.arity]
        if tree.subsets is not None:
            tests.append(np.array([hash(codes or ()) for codes in tree.subsets.tolist()]))
        if tree.depth > depth:  # How much of a branch is held depends on where it stands.
            tests.append(tree.node_depth)
        self.nodes = _mixed(self.cases, *tests)
        # Each node is weighted by its place in the branch, so that order counts.
        at = np.arange(tree.n_nodes, dtype=np.uint64)
        plain, weighted = (
            sums[tree.end] - sums[:-1]
            for own in (self.nodes, self.nodes * (at + np.uint64(1)))
            for sums in [np.append(np.uint64(0), np.cumsum(own))]
        )
        self.branches = weighted - at * plain


def _mixed(*columns: Array) -> Array:
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key += np.ascontiguousarray(column).view(np.uint64)
        for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
            key ^= key >> np.uint64(32)
            key *= np.uint64(factor)
    return key


class Branches:
    """The branches met so far, children first, and their tests. model.js reads both lists.

    Args:
        depth: The most tests on a path that are held. A branch below that is only counted.
    """

    def __init__(self, depth: int) -> None:
        self.nodes: list[list[Any]] = []
        self.tests: list[dict[str, Any]] = []
        self.depth = depth
        self._numbers: dict[int, int] = {}
        self._test_numbers: dict[tuple[Any, ...], int] = {}

    def edits(self, before: Marked, after: Marked) -> list[Edit]:
        found: list[Edit] = []
        todo: list[tuple[int, int, list[int]]] = [(0, 0, [])]
        while todo:
            old, new, path = todo.pop()
            if before.branches[old] == after.branches[new]:
                continue
            if after.tree.is_leaf[new] and before.cases[old] == after.cases[new]:
                found += [(path, CUT)] * (not before.tree.is_leaf[old])
            elif before.nodes[old] != after.nodes[new] or len(path) == self.depth:
                found.append((path, self.add(after, new)))
            else:
                olds = before.tree.children_at(old)
                news = after.tree.children_at(new)
                differing = np.flatnonzero(before.branches[olds] != after.branches[news]).tolist()
                todo += [(olds[slot], news[slot], [*path, slot]) for slot in differing]
        return found

    def add(self, marked: Marked, top: int) -> int:
        """The number of a branch, which is listed now if it is new."""
        tree = marked.tree
        held = top + np.flatnonzero(tree.node_depth[top : tree.end[top]] <= self.depth)[::-1]
        for at, key in zip(held.tolist(), marked.branches[held].tolist(), strict=True):
            if key not in self._numbers:
                self._numbers[key] = len(self.nodes)
                self.nodes.append(self._node(marked, at))
        return self._numbers[int(marked.branches[top])]

    def _node(self, marked: Marked, at: int) -> list[Any]:
        tree = marked.tree
        counts, values = tree.counts[at], tree.values[at]
        rare: dict[str, Any] = {}
        if tree.schema.is_regression:
            rare["text"] = wording.prediction(tree, at)
            rare["values"] = values.tolist()
        elif not (counts.any() and abs(counts / counts.sum() - values).max() < 1e-13):
            rare["values"] = _rounded(values)
        if marked.losses is not None:
            rare["loss"] = float(marked.losses[at])
        kids = []
        if tree.node_depth[at] < self.depth:
            kids = [self._numbers[key] for key in marked.branches[tree.children_at(at)].tolist()]
        elif not tree.is_leaf[at]:
            rare["absent"] = int(tree.is_leaf[at : tree.end[at]].sum())
        test = -1 if tree.is_leaf[at] else self._test(tree, at)
        node = [int(tree.ids[at]), test, int(tree.labels[at]), _rounded(counts)]
        return [*node, wording.support(tree, at), kids, *[rare] * bool(rare)]

    def _test(self, tree: Tree, at: int) -> int:
        name = wording.test_name(tree, at)
        arity = int(tree.arity[at])
        key = name, tree.test_at(at), int(tree.kind[at]), arity, tree.float32
        if key not in self._test_numbers:
            self._test_numbers[key] = len(self.tests)
            self.tests.append(
                {
                    "name": name,
                    "words": test_words(tree, at),
                    "outcomes": [branch_words(tree, at, branch) for branch in range(arity)],
                    "feature": int(tree.feature[at]),
                    "unknown": int(tree.unknown[at]),
                    **_parting(tree, at),
                }
            )
        return self._test_numbers[key]


def _parting(tree: Tree, at: int) -> dict[str, Any]:
    """What takes the first branch. A test with neither key has a branch for each value."""
    if tree.subsets is not None and tree.kind[at] == SET:
        return {"among": list(map(int, tree.subsets[at]))}
    cuts = tree.threshold[at : at + 1]
    cut = (float32_cuts(cuts) if tree.float32 else cuts)[0]
    largest = sys.float_info.max  # JSON has no infinity.
    return {} if np.isnan(cut) else {"cut": float(np.clip(cut, -largest, largest))}


def _rounded(values: Floats) -> list[float]:
    """To far finer than the tolerance of ties, and whole numbers without their point."""
    return [int(own) if own.is_integer() else float(f"{own:.13g}") for own in values.tolist()]
