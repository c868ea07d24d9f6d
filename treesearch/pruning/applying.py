"""Calling an operator, and holding it to what it declares."""

import logging
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from treesearch.constraints.protocol import KeepsTop
from treesearch.constraints.splits import pinned_splits
from treesearch.core.declarations import declared, implements
from treesearch.core.errors import MethodError
from treesearch.core.values import Bools
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence, needs_of
from treesearch.pruning.operators import Operator, cuts_throughout, effect_of, is_local, where_of
from treesearch.tree.tree import Tree


class Applier:
    """One operator in one search. It calls the operator, and checks what comes back."""

    def __init__(self, operator: Operator, evidence: Evidence) -> None:
        self.operator = operator
        self._evidence = evidence
        self.effect = effect_of(operator)
        self._pins = [each for each in evidence.goal.constraints if implements(each, KeepsTop)]
        # Pinned splits are taken out of the sites, so what the operator declares no longer holds.
        self.where = None if self._pins else where_of(operator)
        self.reaches_leaves = where_of(operator) is None and self.effect in (None, "rewrite")

    def sites(self, tree: Tree) -> Bools:
        """A mask of the nodes at which the operator applies. A pinned split is never one."""
        sites = self.operator.sites(tree)
        if np.asarray(sites).dtype.kind not in "biu" or np.shape(sites) not in ((), tree.end.shape):
            raise MethodError(
                f"the sites of {self.operator!r} must be a mask, with True or False for each of "
                f"{tree.n_nodes} nodes; got {type(sites).__name__} of shape {np.shape(sites)}"
            )
        mask = np.broadcast_to(np.asarray(sites, dtype=bool), tree.end.shape)
        if self._pins:
            mask = mask & ~pinned_splits(tree, self._pins)
        return mask if self.reaches_leaves else mask & ~tree.is_leaf

    @cached_property
    def only_cuts(self) -> bool:
        """Whether it declares that it only makes leaves, or does just that on the search's tree."""
        if self.effect is not None:
            return self.effect == "cut"
        return cuts_throughout(self.operator, self._evidence.tree, self.data)

    @cached_property
    def data(self) -> Dataset | Evidence | None:
        """The last argument of ``apply``."""
        needs = needs_of(self.operator)
        if needs == {"train"}:
            return self._evidence.counted
        if needs == {"holdout"}:
            return self._evidence.holdout
        return self._evidence if needs else None

    def made(self, state: Tree, at: int) -> Iterator[Tree]:
        """The trees that the operator makes at a position, checked, but for the state itself."""
        node = int(state.ids[at])
        at_leaf = state.is_leaf[at]
        for tree in self._results(state, node, at_leaf):
            may_repeat = at_leaf or self.effect == "rewrite"
            if not (may_repeat and tree == state):
                self._check(state, at, tree)
                yield tree

    def _results(self, state: Tree, node: int, at_leaf: bool) -> Iterable[Tree]:
        data = self.data
        if not at_leaf or declared(self.operator, "effect", about="apply") is not None:
            return self.operator.apply(state, node, data)
        # Sites such as tree.n < 30 mark leaves too, where an operator meant for splits may fail.
        try:
            return list(self.operator.apply(state, node, data))
        except Exception as error:
            _say_once(self.operator.name, f"{type(error).__name__}: {error}".partition("\n")[0])
            return []

    def _check(self, state: Tree, at: int, tree: object) -> None:
        """Refuse a result that breaks what the operator declares."""
        problem = ""
        if not isinstance(tree, Tree) or tree.n_nodes <= at:
            problem = "an operator must give whole trees, in which only that branch has changed"
        elif self.effect != "rewrite" and tree.n_nodes >= state.n_nodes:
            problem = 'it must make that branch smaller, or declare effect = "rewrite"'
        elif self._must_keep_the_rest and not _same_outside(state, tree, at):
            problem = "it must leave the rest of the tree as it is, with its ids"
        elif tree.n_nodes - tree.n_leaves > self._most_splits:
            problem = (
                "that is far more splits than rows, so it could grow for ever; limit its sites"
            )
        if problem:
            raise MethodError(
                f"{self.operator!r} made {tree!r} of {state!r} at node {state.ids[at]}; {problem}"
            )

    @cached_property
    def _must_keep_the_rest(self) -> bool:
        return self.effect == "rewrite" or is_local(self.operator)

    @cached_property
    def _most_splits(self) -> float:
        """More splits than any tree of these rows could need."""
        tree = self._evidence.tree
        train = self._evidence.train
        return float(tree.n_nodes + (tree.n[0] if train is None else len(train)))


_TOLD: set[str] = set()


def _say_once(name: str, failure: str) -> None:
    if name not in _TOLD:
        _TOLD.add(name)
        logging.getLogger("treesearch").warning(
            "The operator %r failed at a leaf, so it has no move there (%s). Leave leaves out of "
            'its sites or, if it is meant for them, declare effect = "rewrite" to see the error.',
            name,
            failure,
        )


def _same_outside(before: Tree, after: Tree, at: int) -> bool:
    """Whether two trees have the same ids and features outside the branch at a position."""
    return all(
        np.array_equal(old[:at], new[:at])
        and np.array_equal(old[before.end[at] :], new[after.end[at] :])
        for old, new in ((before.ids, after.ids), (before.feature, after.feature))
    )
