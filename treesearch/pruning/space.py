"""The space of a tree's simplifications. This generic path defines what every method does."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import cast

import numpy as np

from treesearch.core.arrays import Bools, Floats
from treesearch.core.errors import MethodError
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.pruning.evaluations import Evaluation, LeafCost, Local, Vectorised, name_of
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.nodes import Branches
from treesearch.pruning.operators import Operator, Prune
from treesearch.tree.tree import Tree


def count_prunings(tree: Tree) -> int:
    """The exact number of prunings, the tree included: P(leaf) = 1, P(t) = 1 + ∏ P(child)."""
    counts: list[int] = []
    for arity in reversed(tree._links.arity.tolist()):
        below = [counts.pop() for _ in range(arity)]
        counts.append(1 + math.prod(below) if arity else 1)
    return counts[0]


def offers_of(evaluation: Evaluation) -> frozenset[str]:
    return frozenset({"places"} if isinstance(evaluation, Local) else {"places", "value"})


def is_cut(operator: Operator) -> bool:
    """Whether an operator only makes leaves, so that its moves are scored without being made."""
    return type(operator).apply is Prune.apply


class _Scored:
    """One state under an evaluation."""

    def __init__(self, tree: Tree, space: "TreeSpace") -> None:
        self.tree, self._space, self._evaluation = tree, space, space.evaluation
        self.branches = Branches(tree, space.evidence, getattr(space.evaluation, "needs", None))

    @cached_property
    def totals(self) -> Floats:
        return cast(LeafCost, self._evaluation)._totals(self.branches)[1]

    @cached_property
    def value(self) -> float:
        if isinstance(self._evaluation, Vectorised):
            value = 0.0 - self.totals[0]
        else:
            value = self._evaluation(self.tree)
        if np.ndim(value):
            raise MethodError(
                f"the evaluation {name_of(self._evaluation)} gave an array, not one number for the "
                "tree; if it is a cost for each node, wrap it in LeafCost"
            )
        if not isinstance(value, int | float | np.number) or math.isnan(value):
            raise MethodError(
                f"the evaluation {name_of(self._evaluation)} gave {value!r} for {self.tree!r}; "
                "it must give a number that is not NaN"
            )
        return float(value)

    @cached_property
    def cut_gains(self) -> list[float]:
        gains: list[float] = cast(Vectorised, self._evaluation)._gains(self.branches).tolist()
        return gains

    @cached_property
    def cut_sizes(self) -> list[int]:
        sizes: list[int] = (self.tree.n_leaves + 1 - self.branches.leaves).astype(int).tolist()
        return sizes

    @cached_property
    def sites(self) -> list[Bools]:
        return [op.sites(self.tree) & ~self.tree.is_leaf for op in self._space.operators]

    def gain_of(self, other: Tree, at: int) -> float:
        after = _Scored(other, self._space)
        if isinstance(self._evaluation, LeafCost):
            return difference(float(self.totals[at]), float(after.totals[at]))
        return difference(after.value, self.value)


def _cut_at(tree: Tree, at: int) -> Tree:
    keep = np.ones(tree.n_nodes, dtype=bool)
    keep[at + 1 : tree.end[at]] = False
    return tree._keep(keep)


def _itself(tree: Tree) -> Tree:
    return tree


class TreeSpace:
    """States are trees, places are node ids, and size is the number of leaves."""

    def __init__(
        self, operators: Sequence[Operator], evaluation: Evaluation, evidence: Evidence
    ) -> None:
        self.operators, self.evaluation, self.evidence = operators, evaluation, evidence
        self.offers = offers_of(evaluation)
        self._last = _Scored(evidence.tree, self)

    def _scored(self, state: Tree) -> _Scored:
        if self._last.tree is not state:
            self._last = _Scored(state, self)
        return self._last

    def value(self, state: Tree) -> float | None:
        return self._scored(state).value if "value" in self.offers else None

    def size(self, state: Tree) -> int:
        return state.n_leaves

    def at_least(self, state: Tree) -> int:
        reaches_all = any(
            type(op).__module__ == Prune.__module__ and is_cut(op) for op in self.operators
        )
        return count_prunings(state) if reaches_all else 1

    def places(self, state: Tree, under: Hashable | None) -> Sequence[Hashable]:
        at = (
            np.zeros(1, int) if under is None else state._children(state.position(cast(int, under)))
        )
        return tuple(state.ids[at[~state.is_leaf[at]]].tolist())

    def moves(self, state: Tree) -> Iterable[Move[Tree]]:
        return list(self._moves(state, np.flatnonzero(~state.is_leaf).tolist()))

    def moves_at(self, state: Tree, place: Hashable) -> Iterable[Move[Tree]]:
        return list(self._moves(state, [state.position(cast(int, place))]))

    def _moves(self, state: Tree, positions: list[int]) -> Iterator[Move[Tree]]:
        scored = self._scored(state)
        vectorised = isinstance(self.evaluation, Vectorised)
        for operator, sites in zip(self.operators, scored.sites, strict=True):
            lazy = vectorised and is_cut(operator)
            for at in (at for at in positions if sites[at]):
                if lazy:
                    gain, size, make = (
                        scored.cut_gains[at],
                        scored.cut_sizes[at],
                        partial(_cut_at, state, at),
                    )
                    yield Move(operator.name, int(state.ids[at]), gain, size, state, make)
                else:
                    yield from self._made(operator, scored, at)

    def _made(self, operator: Operator, scored: _Scored, at: int) -> Iterator[Move[Tree]]:
        state, node = scored.tree, int(scored.tree.ids[at])
        counts = getattr(operator, "needs", None) == "train"
        for tree in operator.apply(state, node, self.evidence._counted if counts else None):
            if not isinstance(tree, Tree) or not at < tree.n_nodes < state.n_nodes:
                raise MethodError(
                    f"{operator!r} made {tree!r} of {state!r} at node {node}; "
                    "an operator must make that branch smaller and leave the rest"
                )
            landing = None if tree.is_leaf[at] else int(tree.ids[at])
            gain, make = scored.gain_of(tree, at), partial(_itself, tree)
            yield Move(operator.name, node, gain, tree.n_leaves, state, make, landing)
