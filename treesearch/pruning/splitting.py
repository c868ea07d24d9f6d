"""Operators that put back an old split, or put a new test at one node."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import DataWarning, check_choice, check_number, check_whole, validator
from treesearch.core.values import Bools
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.growing.choice import default_grower
from treesearch.growing.finder import best_tests
from treesearch.tree.tree import Grower, Tree


@frozen
class Unprune:
    """Give a leaf back what it had in the unpruned tree: its own split, or its whole branch.

    If a graft or a new test has changed the rows that reach it, the branch is recounted.
    """

    name: ClassVar[str] = "unprune"
    effect: ClassVar[str] = "rewrite"
    local: ClassVar[bool] = True
    needs: ClassVar[str] = "evidence"
    any_columns: ClassVar[bool] = True

    def sites(self, tree: Tree) -> Bools:
        return tree.is_leaf

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        full = evidence.unpruned
        was_split = (~full.is_leaf[full.ids == node]).any()
        if not was_split:
            return
        whole = full.branch(node)
        moved = evidence.train is not None and _way_to(tree, node) != _way_to(full, node)
        split_alone = whole.cut_at(whole.node_depth == 1)
        for branch in dict.fromkeys([split_alone, whole]):  # The two may be the same tree.
            yield tree.replace(node, branch, evidence.counted if moved else None, keep_ids=True)


def _way_to(tree: Tree, node: int) -> list[object]:
    """The branches and the tests that lead to a node."""
    at = tree.position(node)
    ancestors = np.flatnonzero(tree.end[:at] > at).tolist()
    return [tree.path(node), *map(tree.test_at, ancestors)]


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
    any_columns: ClassVar[bool] = True

    def sites(self, tree: Tree) -> Bools:
        least_weight = 2 * self.min_leaf * (1 - 1e-9)  # A sum of weights may be rounded down.
        return np.asarray((tree.impurity > 0) & (tree.n >= least_weight))

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        train = evidence.counted
        grower = evidence.grower or default_grower(tree.schema)
        rows = tree.rows_at(node, train)
        branch = tree.branch(node)
        for test in best_tests(rows, self.tests, min_leaf=self.min_leaf):
            yield tree.split(node, test, train, keep=branch.arity[0] == 2)
            if self.regrow and branch.depth > 1:
                stump = branch.split(node, test, rows)
                regrown = _regrown(stump, rows, grower, branch.depth - 1)
                yield tree.replace(node, regrown, train)


def _regrown(stump: Tree, rows: Dataset, grower: Grower, depth: int) -> Tree:
    """The stump, with a branch of at most this depth grown under each impure leaf."""
    for leaf in stump.ids[1:][stump.impurity[1:] > 0].tolist():
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            grown = grower(stump.rows_at(leaf, rows))
        stump = stump.replace(leaf, grown.cut_at(grown.node_depth == depth), rows)
    return stump
