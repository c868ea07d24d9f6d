"""The prunings whose f is near the best: listed in order, and counted without listing.

A pruning is a walk through the nodes in preorder. Keeping a split leads to the next position, and
cutting it leads past its branch. Each choice has a regret, which is what it costs over the better
choice there, and a pruning falls short of the best f by the sum of the regrets on its walk.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple, overload

import numpy as np
from attrs import frozen

from treesearch.core.errors import MethodError, check_number
from treesearch.core.ties import TOLERANCE, difference
from treesearch.core.values import Bools, Floats
from treesearch.data.dataset import Data
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.near_counts import WalkCounter
from treesearch.pruning.prune import node_costs
from treesearch.tree.tree import Tree


class _Choices(NamedTuple):
    """The regrets at each node, and what follows from always taking the better choice.

    Attributes:
        least_cost: The cost of the best pruning.
        if_cut: The regret of making each node a leaf.
        if_kept: The regret of keeping its split; infinite at a leaf.
        is_cut: Whether cutting is the better choice. It wins a tie.
        leaves_if_kept: The leaves of its branch, if it is kept and the better choices follow.
    """

    least_cost: float
    if_cut: Floats
    if_kept: Floats
    is_cut: Bools
    leaves_if_kept: list[int]


def _choices(tree: Tree, as_leaf: Floats, as_split: Floats) -> _Choices:
    """Compare the two choices at every node, from the leaves up."""
    parents = tree.parent.tolist()
    cost_if_cut = as_leaf.tolist()
    cost_if_kept = np.where(tree.is_leaf, np.inf, as_split).tolist()
    leaves_if_kept = [0] * tree.n_nodes
    gain_of_cut = np.zeros(tree.n_nodes)
    for at in reversed(range(tree.n_nodes)):
        gain = difference(cost_if_kept[at], cost_if_cut[at])
        gain_of_cut[at] = gain
        if gain >= 0:
            cost, leaves = cost_if_cut[at], 1
        else:
            cost, leaves = cost_if_kept[at], leaves_if_kept[at]
        if at > 0:
            cost_if_kept[parents[at]] += cost
            leaves_if_kept[parents[at]] += leaves
    return _Choices(
        least_cost=min(cost_if_cut[0], cost_if_kept[0]),
        if_cut=np.maximum(-gain_of_cut, 0.0),
        if_kept=np.where(tree.is_leaf, np.inf, np.maximum(gain_of_cut, 0.0)),
        is_cut=gain_of_cut >= 0,
        leaves_if_kept=leaves_if_kept,
    )


@frozen(eq=False)
class _Rank:
    """What orders prunings: their cost, and then how many more leaves they have than the best."""

    cost: float
    more_leaves: int

    def __lt__(self, other: _Rank) -> bool:
        lead = difference(self.cost, other.cost)
        return lead < 0 if lead else self.more_leaves < other.more_leaves


class _Detour(NamedTuple):
    """Taking the worse choice at one node.

    Attributes:
        at: The node's position.
        regret: What that adds to the cost.
        more_leaves: What it adds to the leaves.
        resumes_at: The position that the walk goes on from.
    """

    at: int
    regret: float
    more_leaves: int
    resumes_at: int

    def after(self, rank: _Rank) -> _Rank:
        return _Rank(rank.cost + self.regret, rank.more_leaves + self.more_leaves)


class _DetourHeap(NamedTuple):
    """An immutable heap with the best detour on top. Heaps share what they have in common."""

    top: _Detour
    left: _DetourHeap | None = None
    right: _DetourHeap | None = None


def _pushed(heap: _DetourHeap | None, detour: _Detour, best: _Rank) -> _DetourHeap:
    """A heap with one more detour. Swapping the sides at each level keeps it balanced."""
    if heap is None:
        return _DetourHeap(detour)
    top, lower = heap.top, detour
    if lower.after(best) < top.after(best):
        top, lower = lower, top
    return _DetourHeap(top, _pushed(heap.right, lower, best), heap.left)


@frozen(eq=False)
class _Walk:
    """A pruning, as the detours that it takes from the best one.

    Attributes:
        rank: Its rank.
        heap: Its last detour is on top, and worse ones that could replace that are below.
        earlier: The positions of its other detours.
        earlier_rank: The rank of the pruning that takes only those.
    """

    rank: _Rank
    heap: _DetourHeap
    earlier: tuple[int, ...]
    earlier_rank: _Rank

    def __lt__(self, other: _Walk) -> bool:
        return self.rank < other.rank


class NearBest:
    """The prunings within a margin of the best f. Iterate over it, index it or slice it.

    They come best first, and the smaller first among ties. Each is built only when asked for.

    Attributes:
        best: The highest f of any pruning.
        within: The margin.
    """

    def __init__(self, tree: Tree, as_leaf: Floats, as_split: Floats, within: float) -> None:
        self._tree = tree
        self._choices = _choices(tree, as_leaf, as_split)
        self.best = 0.0 - self._choices.least_cost
        self.within = within
        if not math.isfinite(self.best):
            raise MethodError(
                f"the best f of any pruning is {self.best}, so no margin can be measured from it; "
                "give a cost that is finite for some pruning"
            )
        self._tolerance = TOLERANCE * max(abs(self.best), abs(self.best - within))

    def scored(self) -> Iterator[tuple[float, Tree]]:
        """Each pruning as a pair: its f, and the tree."""
        return ((0.0 - cost, self._pruning(detours)) for cost, detours in self._walks())

    def count(self, step: float | None = None) -> int:
        """How many prunings there are, the best included. None of them is built.

        The time follows the number of distinct values of f, and too many are refused.

        Args:
            step: Round what each choice at a node loses to a multiple of this. The count is then
                an estimate, but there are at most ``within / step + 1`` values.
        """
        return self._counter(step).total()

    def shares(self, step: float | None = None) -> dict[int, float]:
        """By the id of each split, the share of these prunings that keep it.

        Args:
            step: As for `count`.
        """
        splits = ~self._tree.is_leaf
        shares = self._counter(step).shares_kept()
        return dict(zip(self._tree.ids[splits].tolist(), shares[splits].tolist(), strict=True))

    def __iter__(self) -> Iterator[Tree]:
        return (tree for _, tree in self.scored())

    @overload
    def __getitem__(self, index: int) -> Tree: ...

    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...

    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        wanted = index if isinstance(index, slice) else slice(index, index + 1)
        if any(bound is not None and bound < 0 for bound in (wanted.start, wanted.stop)):
            raise IndexError("near-best prunings are found from the best on; count from 0")
        walks = islice(self._walks(), wanted.start, wanted.stop, wanted.step)
        trees = [self._pruning(detours) for _, detours in walks]
        if isinstance(index, slice):
            return trees
        if not trees:
            raise IndexError(f"at most {index} prunings are within {self.within:g} of the best")
        return trees[0]

    def __repr__(self) -> str:
        return f"NearBest(within {self.within:g} of f = {self.best:g})"

    def _counter(self, step: float | None) -> WalkCounter:
        if_cut, if_kept = self._choices.if_cut, self._choices.if_kept
        if step is not None:
            check_number("step", step, 0, strict=True)
            if_cut = np.round(if_cut / step) * step
            if_kept = np.round(if_kept / step) * step
        return WalkCounter(self._tree.end, if_cut, if_kept, self.within, self._tolerance)

    def _pruning(self, detours: tuple[int, ...]) -> Tree:
        """The tree that takes the worse choice at these positions, and the better one elsewhere."""
        is_cut = self._choices.is_cut.copy()
        is_cut[list(detours)] ^= True
        return self._tree.cut_at(is_cut)

    @cached_property
    def _detours_from(self) -> list[_DetourHeap | None]:
        """For each position, a heap of the detours that leave the best walk onward from there.

        A detour whose regret alone is past the margin is left out.
        """
        choices = self._choices
        best = _Rank(choices.least_cost, 0)
        regrets = np.maximum(choices.if_cut, choices.if_kept).tolist()
        ends = self._tree.end.tolist()
        heaps: list[_DetourHeap | None] = [None] * (len(ends) + 1)
        for at in reversed(range(len(ends))):
            leaves_added = choices.leaves_if_kept[at] - 1
            if choices.is_cut[at]:
                heap, detour = heaps[ends[at]], _Detour(at, regrets[at], leaves_added, at + 1)
            else:
                heap, detour = heaps[at + 1], _Detour(at, regrets[at], -leaves_added, ends[at])
            is_near = detour.regret <= self.within + self._tolerance
            heaps[at] = _pushed(heap, detour, best) if is_near else heap
        return heaps

    def _walks(self) -> Iterator[tuple[float, tuple[int, ...]]]:
        """Each pruning's cost and the positions of its detours, by Eppstein's k shortest paths."""
        best = _Rank(self._choices.least_cost, 0)
        highest_cost = best.cost + self.within + self._tolerance
        waiting: list[_Walk] = []

        def offer(heap: _DetourHeap | None, earlier: tuple[int, ...], earlier_rank: _Rank) -> None:
            """Queue the walk that adds a heap's best detour, if it stays within the margin."""
            if heap is None:
                return
            rank = heap.top.after(earlier_rank)
            if rank.cost <= highest_cost:
                heapq.heappush(waiting, _Walk(rank, heap, earlier, earlier_rank))

        yield best.cost, ()
        offer(self._detours_from[0], (), best)
        while waiting:
            walk = heapq.heappop(waiting)
            last = walk.heap.top
            detours = (*walk.earlier, last.at)
            yield walk.rank.cost, detours
            # The next best either take a worse detour in place of the last, or add one after it.
            offer(walk.heap.left, walk.earlier, walk.earlier_rank)
            offer(walk.heap.right, walk.earlier, walk.earlier_rank)
            offer(self._detours_from[last.resumes_at], detours, walk.rank)


def near_best(
    tree: Tree,
    cost: LeafCost,
    within: float = 0.0,
    *,
    train: Data | None = None,
    holdout: Data | None = None,
) -> NearBest:
    """Every pruning whose f is within a margin of the best, in order and on demand.

    Args:
        tree: The tree.
        cost: The leaf cost. A pruning's f is minus its total.
        within: The margin, in the units of the cost. With 0, only ties with the best count.
        train: The rows that the tree was grown from, for a cost that reads them.
        holdout: Rows that it has not seen, likewise.

    >>> import treesearch as ts
    >>> near = near_best(ts.grow(ts.datasets.load("iris")), ts.costs.training_loss(1.0), within=1)
    >>> near.count(), [tree.n_leaves for tree in near]
    (3, [4, 5, 3])
    """
    check_number("within", within, 0)
    return NearBest(tree, *node_costs(tree, cost, train=train, holdout=holdout), float(within))
