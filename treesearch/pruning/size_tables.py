"""The least cost of every branch with each number of leaves (Bohanec and Bratko)."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from treesearch.core.jit import kernel
from treesearch.core.ties import differences
from treesearch.core.values import Floats, Ints
from treesearch.tree.tree import Tree

_DEEP = 64
"""A tree deeper than this keeps only some of its tables."""
_KEPT_EVERY = 256


class Replacement(NamedTuple):
    """A branch that may take a node's place, and what it costs there."""

    branch: Tree
    cost: float


class SizeTables:
    """``tables[at][k − 1]`` is the least cost of the branch at a position with k leaves.

    All the tables of a deep tree would take quadratic memory. Along a path of largest children
    only every 256th is kept, and the others are made again from it when they are wanted.

    Args:
        tree: The tree.
        as_leaf: What each node costs as a leaf. Infinity forbids it.
        as_split: What each node costs as a split, apart from its children.
        most: The most leaves that will be asked about.
        replacements: By position, other branches that may stand there.
    """

    def __init__(
        self,
        tree: Tree,
        as_leaf: Floats,
        as_split: Floats | None = None,
        most: int | None = None,
        replacements: Mapping[int, Sequence[Replacement]] | None = None,
    ) -> None:
        self._tree = tree
        self._as_leaf = as_leaf
        self._as_split = np.zeros(tree.n_nodes) if as_split is None else as_split
        self._most = most
        self._replacements = replacements or {}
        self._forgets = tree.depth > _DEEP
        self._kept: dict[int, Floats] = {}
        for at in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            self._make(at)
            if self._forgets and tree.node_depth[at] % _KEPT_EVERY:
                self._kept.pop(self._largest_child(at), None)

    def __getitem__(self, at: int) -> Floats:
        if self._tree.is_leaf[at]:
            return self._with_replacements(at, self._as_leaf[at : at + 1].copy())
        forgotten = []
        below = at
        while below not in self._kept and not self._tree.is_leaf[below]:
            forgotten.append(below)
            below = self._largest_child(below)
        for node in reversed(forgotten):
            self._make(node)
        return self._kept[at]

    def best_within(self, sizes: Ints) -> list[Tree]:
        """For each limit on the leaves, the cheapest tree within it, and of ties the smallest.

        A tree that is the best within several limits is listed once. They come by rising size.
        """
        least = self[0]
        best_sizes = set()
        for size in sizes:
            within = least[:size]
            if within.min() < np.inf:
                ties_with_best = differences(within, within.min()) == 0
                best_sizes.add(int(ties_with_best.argmax()) + 1)
        return [self.best_tree(leaves) for leaves in sorted(best_sizes)]

    def best_tree(self, leaves: int) -> Tree:
        """The cheapest tree with exactly this many leaves."""
        cut = np.zeros(self._tree.n_nodes, dtype=bool)
        new_branches = {}
        todo = [(0, leaves)]
        while todo:
            at, size = todo.pop()
            branch = self._replacement_used(at, size)
            cut[at] = size == 1 or branch is not None
            if branch is not None:
                new_branches[int(self._tree.ids[at])] = branch
            elif size > 1:
                todo += self._share_out(at, size)
            if self._forgets:
                self._kept.pop(at, None)
        tree = self._tree.cut_at(cut)
        for node, branch in new_branches.items():
            tree = tree.replace(node, branch)
        return tree

    def _largest_child(self, at: int) -> int:
        children = self._tree.children_at(at)
        return int(children[(self._tree.end[children] - children).argmax()])

    def _make(self, at: int) -> None:
        """Work out a split's table from those of its children, and keep it."""
        tables = [self[child] for child in self._tree.children_at(at).tolist()]
        merged = tables[0]
        for table in tables[1:]:
            merged = _min_plus(merged, table)[: self._most]
        first = len(tables) - 1  # No pruning but the leaf has fewer leaves than there are children.
        table = np.empty(first + len(merged))
        table[0] = self._as_leaf[at]
        table[1:first] = np.inf
        np.add(merged, self._as_split[at], out=table[first:])
        self._kept[at] = self._with_replacements(at, table)[: self._most]

    def _with_replacements(self, at: int, table: Floats) -> Floats:
        """A node's table, lowered at each size at which a replacement is cheaper."""
        for branch, cost in self._replacements.get(at, ()):
            n_lacking = max(branch.n_leaves - len(table), 0)
            table = np.append(table, np.full(n_lacking, np.inf))
            table[branch.n_leaves - 1] = min(table[branch.n_leaves - 1], cost)
        return table

    def _replacement_used(self, at: int, size: int) -> Tree | None:
        """The replacement that gives a node its least cost at a size, if one does."""
        for branch, cost in self._replacements.get(at, ()):
            if branch.n_leaves == size and cost <= self[at][size - 1]:
                return branch
        return None

    def _share_out(self, at: int, size: int) -> list[tuple[int, int]]:
        """Each child's position, and how many of the node's leaves it has in a best pruning."""
        children = self._tree.children_at(at).tolist()
        tables = [self[child] for child in children]
        # merged[i] is the table of the first i + 1 children together.
        merged = list(accumulate(tables[:-1], lambda a, b: _min_plus(a, b)[:size]))
        spare = size - len(children)  # The leaves beyond one for each child.
        sizes = []
        # From the last child back, each takes the spare leaves that make the total least.
        for earlier, table in zip(reversed(merged), reversed(tables[1:]), strict=True):
            fewest = max(0, spare - len(earlier) + 1)
            most = min(spare, len(table) - 1)
            options = np.arange(fewest, most + 1)
            totals = earlier[spare - options] + table[options]
            taken = int(options[totals.argmin()])
            sizes.append(taken + 1)
            spare -= taken
        return list(zip(children, [spare + 1, *reversed(sizes)], strict=True))


@kernel
def _min_plus(a: Floats, b: Floats) -> Floats:
    """The min-plus convolution: entry s is the least a[i] + b[s − i]."""
    short, long = (a, b) if len(a) < len(b) else (b, a)
    least = np.full(len(a) + len(b) - 1, np.inf)
    for i in range(len(short)):
        shifted = least[i:]
        cost = short[i]
        for j in range(len(long)):
            total = cost + long[j]
            shifted[j] = total if total < shifted[j] else shifted[j]
    return least
