"""The trees that a selection picks among."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Protocol

import numpy as np
from attrs import field, frozen

from treesearch.core.ties import differences
from treesearch.core.values import (
    Floats,
    Ints,
    fields_may_be_added,
    read_only,
    read_only_floats,
    read_only_ints,
)
from treesearch.data.dataset import Data
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.structure import kept_of
from treesearch.tree.tree import Tree


class Candidates(Protocol):
    """A sequence of trees: the stages of a descent, or the results of a family of evaluations."""

    @property
    def alphas(self) -> Floats | None:
        """For a descent, the loss per move up to which each tree was pruned; else None."""

    @property
    def leaves(self) -> Ints:
        """Each tree's number of leaves."""

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        """Each tree's summed loss and summed squared loss, with unknown values in fractions."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Tree: ...


def stages(rising: Floats) -> tuple[Ints, Floats]:
    """The stage of each of some sorted levels, and each stage's level. Stage 0 is at 0."""
    levels = np.append(0.0, np.maximum(rising, 0.0))
    new = differences(levels[1:], levels[:-1]) > 0
    return np.cumsum(new), levels[np.append(True, new)]


@fields_may_be_added
@frozen(eq=False)
class Listed:
    """Candidates that are held as whole trees."""

    trees: Sequence[Tree]
    alphas: Floats | None = None
    by_size: bool = False
    """Whether they fall in size, and are matched across folds by it."""
    start: Tree | None = None
    """A tree from which several were cut."""

    @property
    def leaves(self) -> Ints:
        return np.array([tree.n_leaves for tree in self.trees])

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        data = aligned(self.trees[0], data)[1]
        counted = cache(partial(tally, data=data))  # Members of a family often agree.
        whole = None if self.start is None else counted(self.start)
        sums = []
        for tree in self.trees:
            kept = None if self.start is None else kept_of(self.start, tree)
            if whole is None or kept is None:
                own, leaves = counted(tree), tree.is_leaf.nonzero()[0]
            else:  # A pruning loses what its leaves do in the tree that it was cut from.
                own, leaves = whole, kept.nonzero()[0][tree.is_leaf]
            sums.append((own.errors[leaves].sum(), own.squares[leaves].sum()))
        loss, squares = np.array(sums).T
        return loss, squares

    def __len__(self) -> int:
        return len(self.trees)

    def __getitem__(self, index: int) -> Tree:
        return self.trees[index]


class Finished:
    """Candidates as a method's last steps leave them. Those steps change no tree's size."""

    def __init__(self, candidates: Candidates, finish: Callable[[Tree], Tree]) -> None:
        self._candidates, self._finish = candidates, finish
        self.alphas, self.leaves = candidates.alphas, candidates.leaves
        self.by_size = getattr(candidates, "by_size", False)

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        sums = [Listed([self[index]]).losses(data) for index in range(len(self))]
        loss, squares = np.concatenate(sums, axis=1)
        return loss, squares

    def __len__(self) -> int:
        return len(self._candidates)

    def __getitem__(self, index: int) -> Tree:
        return self._finish(self._candidates[index])


@frozen(eq=False, repr=False)
class PruningPath:
    """Nested prunings of a tree, down to its root. ``path[i]`` builds the i-th.

    Attributes:
        alphas: Rising strictly from 0. ``path[i]`` is the tree from ``alphas[i]`` up to the next.
    """

    _tree: Tree
    _stage: Ints = field(converter=read_only_ints)  # When each node stops being a split.
    alphas: Floats = field(converter=read_only_floats)

    @property
    def node_alphas(self) -> Floats:
        """For each node of the full tree, the alpha from which it is no longer a split."""
        return self.alphas[self._stage]

    @cached_property
    def leaves(self) -> Ints:
        """Each tree's number of leaves."""
        return read_only(self._totals(np.ones(self._tree.n_nodes)), np.int64)

    @cached_property
    def nodes(self) -> Ints:
        """Each tree's number of nodes."""
        removed = np.bincount(self._stage, self._tree.arity, len(self))
        return read_only(self._tree.n_nodes - np.cumsum(removed), np.int64)

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        """Each tree's summed loss and summed squared loss, with unknown values in fractions."""
        counted = tally(*aligned(self._tree, data))
        return self._totals(counted.errors), self._totals(counted.squares)

    def _totals(self, cost: Floats) -> Floats:
        """Each tree's sum of a per-node cost over its leaves."""
        tree = self._tree
        below = np.bincount(tree.parent[1:], cost[1:], tree.n_nodes).astype(np.float64)
        added = np.where(tree.is_leaf, cost, differences(cost, below))
        totals = np.cumsum(np.bincount(self._stage, added, len(self)))
        # What the running sum leaves of a cost that came and went is rounding, not loss.
        return np.where(totals <= 1e-13 * np.maximum.accumulate(totals), 0.0, totals)

    def at(self, alpha: float) -> Tree:
        """The tree for a given alpha."""
        return self[max(int(np.searchsorted(self.alphas, alpha, side="right")) - 1, 0)]

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Tree:
        return self._tree.cut_at(self._stage <= range(len(self))[index])

    def __iter__(self) -> Iterator[Tree]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"PruningPath({len(self)} trees, from {self.leaves[0]} leaves to 1)"


def path_from_levels(tree: Tree, levels: Floats) -> PruningPath:
    """``levels`` says when each internal node goes, and never falls towards the root."""
    splits = np.flatnonzero(~tree.is_leaf)
    order = splits[np.argsort(levels[splits])]
    stage = np.zeros(tree.n_nodes, dtype=np.int64)
    stage[order], alphas = stages(levels[order])
    return PruningPath(tree, stage, alphas)
