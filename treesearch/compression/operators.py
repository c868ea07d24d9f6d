"""The moves of a compression. Each makes many like edits at once, since a refit follows it."""

from __future__ import annotations

from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from attrs import frozen

from treesearch.compression.batches import batch_of
from treesearch.compression.gradients import sampled
from treesearch.compression.new_splits import best_splits
from treesearch.compression.objective import SumView
from treesearch.compression.routing import MOST_CELLS
from treesearch.compression.state import TreeSum
from treesearch.core.jit import kernel
from treesearch.core.values import Bools, Floats, Ints

Proposal = tuple[TreeSum, float]
"""An edited state, and a guess at what the edit gains."""
_NOISE = 0.2
"""The share by which sampling the gradients may raise the variance of their sums."""
_LONGEST_STEP = 1.0


@runtime_checkable
class SumOperator(Protocol):
    """A way to edit a sum of trees."""

    @property
    def name(self) -> str:
        """What traces call its moves."""

    def propose(self, view: SumView, nodes: int) -> Proposal | None:
        """The ``view``'s state with about ``nodes`` more or fewer, and a guess at the gain."""


@frozen
class AddSplits:
    """Split the leaves, and start the trees, that gain most for their nodes.

    Any threshold or set of values may be tested, whether or not the large model has it.
    """

    name: ClassVar[str] = "add"

    def propose(self, view: SumView, nodes: int) -> Proposal | None:
        """At most ``nodes`` more nodes on the ``view``'s state, and the gain expected."""
        state, table = view.state, view.objective.table
        if nodes < 2 or not len(table.features):
            return None
        sample = sampled(view.gradient, view.hessian, _NOISE)
        splits = best_splits(view, sample, np.arange(state.n_trees))
        # Memory limits the number of trees, so only the best new roots keep their gains.
        root_gains = splits.gain[state.n_nodes :]
        most_new_trees = max(MOST_CELLS // len(table.binned) - state.n_trees, 0)
        root_gains[np.argsort(-root_gains)[most_new_trees:]] = 0
        chosen, steps, gain = batch_of(view, sample, splits, nodes)
        if not len(chosen):
            return None
        tests = []
        for two_steps, at in zip(steps, chosen.tolist(), strict=True):
            test, swapped = table.bins.test(int(splits.feature[at]), splits.second[at])
            tests.append(test._replace(feature=int(table.features[test.feature])))
            if swapped:
                two_steps[:] = two_steps[::-1]
        root_outputs = (chosen - state.n_nodes) // len(table.features)
        places = np.where(chosen < state.n_nodes, chosen, -1 - root_outputs)
        # The quadratic model of a loss holds only nearby. The refit goes the rest of the way.
        return state.split(places, tests, steps.clip(-_LONGEST_STEP, _LONGEST_STEP)), gain


@frozen
class DropTwigs:
    """Drop the twigs of least worth, one after another. A tree goes with its last split."""

    name: ClassVar[str] = "drop"

    def propose(self, view: SumView, nodes: int) -> Proposal | None:
        """At least ``-nodes`` fewer nodes on the ``view``'s state, and the gain expected."""
        state = view.state
        if nodes >= 0 or not state.n_nodes:
            return None
        worth = view.worth / view.charges
        marks = weakest_twigs(state, worth, -nodes)
        return state.cut(marks, view.means), -float(worth[marks].sum())


@frozen
class DropTrees:
    """Drop the whole trees of least worth for their nodes."""

    name: ClassVar[str] = "drop trees"

    def propose(self, view: SumView, nodes: int) -> Proposal | None:
        """At least ``-nodes`` fewer nodes on the ``view``'s state, and the gain expected."""
        state = view.state
        if nodes >= 0 or not state.n_nodes:
            return None
        worth = np.bincount(state.tree, view.worth / view.charges)
        sizes = np.diff(state.bounds)
        trees = _fewest_to_reach(np.argsort(worth / sizes, kind="stable"), sizes, -nodes)
        return state.cut(np.isin(state.tree, trees), view.means), -float(worth[trees].sum())


def weakest_twigs(state: TreeSum, worth: Floats, nodes: int) -> Bools:
    """A mask of the splits to drop, to free that many nodes.

    A split can go only with all those below it, so it is ranked by the highest worth among them.
    """
    freed = np.where(state.parent < 0, 3, 2)
    highest = _highest_below(state.parent, worth.copy())
    splits = np.flatnonzero(state.feature >= 0)[::-1]  # Of equals, a child goes before its parent.
    weakest_first = splits[np.argsort(highest[splits], kind="stable")]
    marks = np.zeros(state.n_nodes, bool)
    marks[_fewest_to_reach(weakest_first, freed, nodes)] = True
    return marks


def _fewest_to_reach(order: Ints, sizes: Ints, total: int) -> Ints:
    """The shortest start of ``order`` whose sizes add up to ``total``."""
    return order[: np.searchsorted(np.cumsum(sizes[order]), total) + 1]


@kernel
def _highest_below(parent: Ints, worth: Floats) -> Floats:
    """Raise each node's worth, in place, to the highest in its branch."""
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0:
            worth[parent[node]] = max(worth[parent[node]], worth[node])
    return worth
