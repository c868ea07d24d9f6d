"""The nested prunings that a descent passes, held as one tree and a stage for each node."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import field, frozen

from treesearch.core.ties import differences
from treesearch.core.values import Floats, Ints, read_only, read_only_floats, read_only_ints
from treesearch.data.dataset import Data
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.tree import Tree


def stages(rising: Floats) -> tuple[Ints, Floats]:
    """Group the rising levels of some cuts into stages, so that tied cuts are made together.

    A cut's level is the alpha from which it pays. Returns each cut's stage, and each stage's level.
    Stage 0 is always there: it is at level 0, and has the cuts whose level is 0 or less.
    """
    levels = np.append(0.0, np.maximum(rising, 0.0))
    starts_stage = differences(levels[1:], levels[:-1]) > 0
    return np.cumsum(starts_stage), levels[np.append(True, starts_stage)]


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

    @property
    def sizes(self) -> Ints:
        """The same as `leaves`."""
        return self.leaves

    @cached_property
    def nodes(self) -> Ints:
        """Each tree's number of nodes."""
        removed = np.bincount(self._stage, self._tree.arity, len(self))
        return read_only(self._tree.n_nodes - np.cumsum(removed), np.int64)

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        """Each tree's summed loss and summed squared loss, with missing values in fractions."""
        counted = tally(*aligned(self._tree, data))
        errors = self._totals(counted.errors)
        if self._tree.schema.is_regression:
            return errors, self._totals(counted.squares)
        return errors, errors.copy()  # A loss of 0 or 1 is its own square.

    def _totals(self, cost: Floats) -> Floats:
        """Each tree's sum of a per-node cost over its leaves."""
        tree = self._tree
        of_children = np.bincount(tree.parent[1:], cost[1:], tree.n_nodes).astype(np.float64)
        # The leaves count from stage 0. At its own stage, a split's cost replaces its children's.
        added = np.where(tree.is_leaf, cost, differences(cost, of_children))
        totals = np.cumsum(np.bincount(self._stage, added, len(self)))
        # A total that is tiny beside an earlier one is a rounding error of the running sum.
        return np.where(totals <= 1e-13 * np.maximum.accumulate(totals), 0.0, totals)

    def at(self, alpha: float) -> Tree:
        """The tree for a given alpha."""
        n_reached = int(np.searchsorted(self.alphas, alpha, side="right"))
        return self[max(n_reached - 1, 0)]

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Tree:
        stage = range(len(self))[index]  # As in a list, a negative index counts from the end.
        return self._tree.cut_at(self._stage <= stage)

    def __iter__(self) -> Iterator[Tree]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"PruningPath({len(self)} trees, from {self.leaves[0]} leaves to 1)"


def path_from_levels(tree: Tree, levels: Floats) -> PruningPath:
    """The path on which each split is cut once alpha reaches its level.

    No split's level may be below that of a split under it.
    """
    splits = np.flatnonzero(~tree.is_leaf)
    order = splits[np.argsort(levels[splits])]
    stage = np.zeros(tree.n_nodes, dtype=np.int64)
    stage[order], alphas = stages(levels[order])
    return PruningPath(tree, stage, alphas)
