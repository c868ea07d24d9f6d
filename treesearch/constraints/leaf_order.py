"""The order that one feature puts on a tree's leaves, and values that keep to it.

One leaf is below another if a row can go from the first to the second by raising that feature
alone. A node's box is the set of rows that can reach it, so the boxes of two such leaves overlap in
all the other features.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from treesearch.core.values import Bools, Floats, Ints
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import first_branch_values

_PAIRS_AT_ONCE = 1_000_000


class _Sides(NamedTuple):
    """The side of every node's box in one feature.

    Attributes:
        low: Numbers above it can reach the node. For categories, it is the first code that can.
        high: Numbers up to it can. For categories, it is the last code that can.
        categories: Nodes × categories, or None for a numeric feature.
        missing: Whether a row that lacks the feature can, if there are such rows.
    """

    low: Floats
    high: Floats
    categories: Bools | None
    missing: Bools

    def share_a_value(self, first: Ints, second: Ints) -> Bools:
        """For pairs of nodes, whether some value of the feature reaches both."""
        if self.categories is not None:
            return np.asarray((self.categories[first] & self.categories[second]).any(axis=1))
        low = np.maximum(self.low[first], self.low[second])
        return np.asarray(low < np.minimum(self.high[first], self.high[second]))


def _sides_of(tree: Tree, f: int, can_be_missing: bool) -> _Sides:
    """The range of feature ``f`` that reaches each node, as the splits above it narrow that."""
    n_categories = int(tree.schema.arities[f])
    low = np.full(tree.n_nodes, -np.inf)
    high = np.full(tree.n_nodes, np.inf)
    categories = np.ones((tree.n_nodes, n_categories), bool) if tree.schema.nominal[f] else None
    missing = np.full(tree.n_nodes, can_be_missing)
    for split in np.flatnonzero(tree.feature == f).tolist():
        for branch, child in enumerate(tree.children_at(split).tolist()):
            below = slice(child, tree.end[child])
            if tree.unknown[split] not in (SPREAD, branch):
                missing[below] = False
            if categories is None and branch == 0:
                high[below] = np.minimum(high[below], tree.routes.cut[split])
            elif categories is None:
                low[below] = np.maximum(low[below], tree.routes.cut[split])
            elif tree.kind[split] == PER_VALUE:
                categories[below] &= np.arange(n_categories) == branch
            else:
                categories[below] &= first_branch_values(tree, split) == (branch == 0)
    if categories is not None:
        codes = np.arange(n_categories)
        low = np.where(categories, codes, np.inf).min(axis=1)
        high = np.where(categories, codes, -np.inf).max(axis=1)
    return _Sides(low, high, categories, missing)


class LeafOrder:
    """Finds the pairs of a tree's leaves whose values go against some features' directions.

    Args:
        tree: The tree.
        directions: By a feature's position, +1 or −1.
        can_be_missing: For each feature, whether rows may lack it. Boxes that both take such rows
            overlap in that feature.
    """

    def __init__(self, tree: Tree, directions: Mapping[int, int], can_be_missing: Bools) -> None:
        self._tree = tree
        tested = np.unique(tree.feature[tree.feature >= 0]).tolist()
        self._directions = {f: sign for f, sign in directions.items() if f in tested}
        needed = tested if self._directions else []
        self._sides = {f: _sides_of(tree, f, bool(can_be_missing[f])) for f in needed}

    def inversions(self, values: Floats) -> Iterator[tuple[int, Ints, Ints]]:
        """Batches of (feature, lower leaves, higher leaves) whose values are out of order."""
        tolerance = 1e-12 * np.abs(values).max()  # Rounding alone makes no inversion.
        for f, sign in self._directions.items():
            signed = sign * values
            for lower, higher in self._groups_parted_by(f):
                lower = lower[signed[lower] > signed[higher].min() + tolerance]
                step = max(_PAIRS_AT_ONCE // len(higher), 1)
                for start in range(0, len(lower), step):
                    some = lower[start : start + step]
                    i, j = np.nonzero(signed[some, None] > signed[higher] + tolerance)
                    pairs = self._comparable(f, some[i], higher[j])
                    if len(pairs[0]):
                        yield f, *pairs

    def _groups_parted_by(self, f: int) -> Iterator[tuple[Ints, Ints]]:
        """For each split on a feature, the leaves of one branch and those of a higher one."""
        tree, sides = self._tree, self._sides[f]
        nodes = np.arange(tree.n_nodes)
        # A leaf that only missing values reach is outside the order.
        leaves = np.flatnonzero(tree.is_leaf & sides.share_a_value(nodes, nodes))
        for split in np.flatnonzero(tree.feature == f).tolist():
            children = tree.children_at(split)
            # In preorder each branch is a run of nodes. The outer pieces lie outside the split.
            edges = np.searchsorted(leaves, [*children, tree.end[split]])
            groups = np.split(leaves, edges)[1:-1]
            for first, lower in zip(children, groups, strict=True):
                for second, higher in zip(children, groups, strict=True):
                    is_below = first != second and sides.low[first] < sides.high[second]
                    if is_below and len(lower) and len(higher):
                        yield lower, higher

    def _comparable(self, f: int, lower: Ints, higher: Ints) -> tuple[Ints, Ints]:
        """Of some pairs of leaves, those between which a row moves by raising only this feature."""
        for other, sides in self._sides.items():
            if other == f:
                kept = sides.low[lower] < sides.high[higher]
            else:
                both_take_missing = sides.missing[lower] & sides.missing[higher]
                kept = sides.share_a_value(lower, higher) | both_take_missing
            lower, higher = lower[kept], higher[kept]
            if not len(lower):
                break
        return lower, higher

    def pooled(self, values: Floats, weights: Floats) -> Floats:
        """Values without inversions: leaves that are the wrong way round share their mean.

        The worst pairs are pooled first, which comes close to the isotonic regression.
        """
        weights = weights + 1e-9 * (weights.max() or 1.0)  # Leaves without rows need a mean too.
        # Nodes that share a value form a pool, which is named by the position of one of them.
        pool_of = np.arange(len(values))
        values = values.copy()
        while pairs := self._worst_inversions(values):
            for sign, lower, higher in pairs:
                if sign * (values[lower] - values[higher]) > 0:
                    members = (pool_of == pool_of[lower]) | (pool_of == pool_of[higher])
                    pool_of[members] = pool_of[lower]
                    values[members] = np.average(values[members], weights=weights[members])
        return values

    def _worst_inversions(self, values: Floats) -> list[tuple[int, int, int]]:
        """Each lower leaf's worst inversion in each batch, as (sign, lower, higher).

        The widest gaps come first.
        """
        worst = []
        for f, lower, higher in self.inversions(values):
            gaps = np.abs(values[lower] - values[higher])
            order = np.argsort(-gaps, kind="stable")
            _, first_of_each_leaf = np.unique(lower[order], return_index=True)
            for at in order[first_of_each_leaf].tolist():
                worst.append((-gaps[at], self._directions[f], int(lower[at]), int(higher[at])))
        return [inversion[1:] for inversion in sorted(worst)]
