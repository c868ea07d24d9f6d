"""Operators that need not shrink the tree."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import (
    DataWarning,
    MethodError,
    check_choice,
    check_number,
    check_whole,
    validator,
)
from treesearch.core.values import Bools
from treesearch.data.dataset import Dataset
from treesearch.growing.alternatives import Alternatives, Limits
from treesearch.growing.binning import Bins
from treesearch.growing.choice import default_grower
from treesearch.growing.finder import best_tests
from treesearch.pruning import costs
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.every_size import sizes_up_to
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.node_tables import Recounted, UnavailableError
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.tree import Grower, Tree

_BINS = 64


@frozen
class Unprune:
    """Give a leaf back what it had in the unpruned tree: its own split, or its whole branch.

    If a graft or a new test has changed the rows that reach it, the branch is recounted.
    """

    name: ClassVar[str] = "unprune"
    effect: ClassVar[str] = "rewrite"
    local: ClassVar[bool] = True
    needs: ClassVar[str] = "evidence"

    def sites(self, tree: Tree) -> Bools:
        return tree.is_leaf

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        full = evidence.unpruned
        if not (~full.is_leaf[full.ids == node]).any():
            return
        whole = full.branch(node)
        moved = evidence.train is not None and _way_to(tree, node) != _way_to(full, node)
        for branch in dict.fromkeys([whole.cut_at(whole.node_depth == 1), whole]):
            yield tree.replace(node, branch, evidence.counted if moved else None, keep_ids=True)


def _way_to(tree: Tree, node: int) -> list[Any]:
    at, every = tree.position(node), np.arange(tree.n_nodes)
    above = np.flatnonzero((every < at) & (tree.end > at)).tolist()
    return [tree.path(node), *map(tree.test_at, above)]


@frozen
class Resplit:
    """Put a new test at a split or a leaf: a threshold, or a set of values, from `best_tests`.

    One move keeps the node's two branches under the test and recounts them; at any other node it
    makes two leaves. A second move regrows both sides with the tree's grower, no deeper than the
    branch was.

    Attributes:
        tests: How many features' best tests to try at a node.
        regrow: Whether to offer the second move, which costs more.
        min_leaf: The least weight on each side of a new test.
    """

    tests: int = field(default=3, validator=validator(check_whole, 1))
    regrow: bool = field(default=True, validator=validator(check_choice, (True, False)))
    min_leaf: float = field(default=2, validator=validator(check_number, 0, strict=True))
    name: ClassVar[str] = "resplit"
    effect: ClassVar[str] = "rewrite"
    local: ClassVar[bool] = True
    needs: ClassVar[tuple[str, ...]] = ("evidence", "train")

    def sites(self, tree: Tree) -> Bools:
        return np.asarray((tree.impurity > 0) & (tree.n >= 2 * self.min_leaf * (1 - 1e-9)))

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        train = evidence.counted
        grower = evidence.grower or default_grower(tree.schema)
        rows, branch = tree.rows_at(node, train), tree.branch(node)
        for test in best_tests(rows, self.tests, min_leaf=self.min_leaf):
            yield tree.split(node, test, train, keep=branch.arity[0] == 2)
            if self.regrow and branch.depth > 1:
                regrown = _regrown(branch.split(node, test, rows), rows, grower, branch.depth - 1)
                yield tree.replace(node, regrown, train)


def _widths(given: Any) -> tuple[int, ...]:
    widths = tuple(given) if isinstance(given, Iterable) else (given,)
    for width in widths:
        check_whole("each of lookahead", width, 1)
    return widths


@frozen
class Regrow:
    """Put the best new branch of each size in a node's place, with tests as `Binary` makes them.

    Near its top, a branch tries several tests, and keeps whichever leads to the least cost at that
    size. Half of them are the purest. Half also part the rows evenly, as a small tree often must.

    Attributes:
        cost: What a leaf costs, from its counts and depth. By default its errors. For numbers it is
            always the squared error.
        max_leaves: The most leaves in the branch.
        max_depth: The most tests on a path from the root.
        lookahead: How many tests to try at the branch's first level, its second, and so on. With
            none, growing is greedy. The time grows as their product.
        min_leaf: The least weight in a leaf.
    """

    cost: LeafCost = field(factory=costs.training_loss)
    max_leaves: int = field(default=512, kw_only=True, validator=validator(check_whole, 1))
    max_depth: int | None = field(
        default=None, kw_only=True, validator=validator(check_whole, 0, optional=True)
    )
    lookahead: tuple[int, ...] = field(default=(6, 3, 2), kw_only=True, converter=_widths)
    min_leaf: float = field(
        default=2, kw_only=True, validator=validator(check_number, 0, strict=True)
    )
    name: ClassVar[str] = "regrow"
    effect: ClassVar[str] = "rewrite"
    local: ClassVar[bool] = True
    needs: ClassVar[tuple[str, ...]] = ("evidence", "train")

    def sites(self, tree: Tree) -> Bools:
        shallow = self.max_depth is None or tree.node_depth < self.max_depth
        return np.asarray((tree.impurity > 0) & shallow)

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        at = tree.position(node)
        rows = tree.rows_at(node, evidence.counted)
        above = int(tree.node_depth[at])
        depth = (
            self.max_leaves - 1
            if self.max_depth is None
            else min(self.max_depth - above, self.max_leaves - 1)
        )
        # A test that gains a small part of an average leaf's impurity cannot earn its place.
        limits = Limits(float(self.min_leaf), depth, 1 / (16 * self.max_leaves))
        found = Alternatives(rows, Bins(rows, _BINS, like=tree), self.lookahead, limits)
        prices = found.impurity
        if not tree.schema.is_regression:
            table = Recounted(
                tree, evidence, np.full(len(prices), at), found.counts.copy(), found.depth + above
            )
            try:
                prices = leaf_costs(evolve(self.cost, split=None), table)[0]
            except UnavailableError:
                raise MethodError(
                    f"the cost of {self!r} may read only a leaf's counts and depth"
                ) from None
        for branch in found.best_trees(prices, sizes_up_to(self.max_leaves)):
            yield tree.replace(node, branch)


def _regrown(stump: Tree, rows: Dataset, grower: Grower, depth: int) -> Tree:
    for leaf in stump.ids[1:][stump.impurity[1:] > 0].tolist():
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            grown = grower(stump.rows_at(leaf, rows))
        stump = stump.replace(leaf, grown.cut_at(grown.node_depth == depth), rows)
    return stump
