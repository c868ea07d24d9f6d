"""Counting the prunings within a margin of the best, by tallying walks of equal regret together.

A walk is a pruning, read as its choices to cut or keep in preorder. A choice's regret is what it
costs over the better choice at that node.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from treesearch.core.errors import LimitError
from treesearch.core.values import Array, Floats, Ints

MAX_TALLIED = 5_000_000
"""The most entries that the tallies of one count may have in all."""


class _Tally(NamedTuple):
    """Distinct regrets, rising, and how many walks have each, in integers that cannot overflow."""

    regrets: Floats
    walks: Array


_ONE_WALK = _Tally(np.zeros(1), np.ones(1, dtype=object))
_NO_WALK = _Tally(np.zeros(0), np.zeros(0, dtype=object))


class WalkCounter:
    """Counts the walks through a tree's preorder whose regrets add up to at most a margin.

    Args:
        end: The position just past each node's branch, where a cut leads.
        if_cut: The regret of making each node a leaf.
        if_kept: The regret of keeping its split. At each node one of the two is 0.
        within: The margin.
        tolerance: Regrets that differ by no more than this are equal.
    """

    def __init__(
        self, end: Ints, if_cut: Floats, if_kept: Floats, within: float, tolerance: float
    ) -> None:
        self._end: list[int] = end.tolist()
        self._if_cut: list[float] = if_cut.tolist()
        self._if_kept: list[float] = if_kept.tolist()
        self._within = within
        self._tolerance = tolerance
        self._n_tallied = 0
        self._up_to = self._walks_up_to()

    def total(self) -> int:
        """The number of whole walks."""
        return int(self._up_to[len(self._end)].walks.sum())

    def shares_kept(self) -> Floats:
        """For each node, the share of the walks that keep its split."""
        n_nodes = len(self._end)
        total = self.total()
        shares = np.zeros(n_nodes)
        onward = {n_nodes: _ONE_WALK}  # The walks from each position to the end.
        self._n_tallied = 0
        for at in reversed(range(n_nodes)):
            if at not in self._up_to:
                continue
            spent = self._up_to[at].regrets[0]  # No walk gets here with less regret.
            cut = self._added(onward.get(self._end[at], _NO_WALK), self._if_cut[at], spent)
            kept = self._added(onward.get(at + 1, _NO_WALK), self._if_kept[at], spent)
            onward[at] = self._merged([cut, kept])
            shares[at] = self._count_joined(self._up_to[at], kept) / total
        return shares

    def _walks_up_to(self) -> dict[int, _Tally]:
        """By position, the walks from the root that get there within the margin, if any do."""
        n_nodes = len(self._end)
        arriving = defaultdict(list, {0: [_ONE_WALK]})
        up_to = {}
        for at in range(n_nodes):
            tally = self._merged(arriving.pop(at, ()))
            if len(tally.regrets):
                up_to[at] = tally
                arriving[self._end[at]].append(self._added(tally, self._if_cut[at]))
                arriving[at + 1].append(self._added(tally, self._if_kept[at]))
        up_to[n_nodes] = self._merged(arriving[n_nodes])
        return up_to

    def _added(self, tally: _Tally, regret: float, spent: float = 0.0) -> _Tally:
        """The walks with a regret added to each, without those that then pass the margin.

        ``spent`` is how much of the margin is already used elsewhere.
        """
        room = self._within + self._tolerance - spent - regret
        n_fitting = np.searchsorted(tally.regrets, room, side="right")
        regrets = tally.regrets[:n_fitting]
        return _Tally(regrets + regret if regret else regrets, tally.walks[:n_fitting])

    def _merged(self, tallies: Iterable[_Tally]) -> _Tally:
        """The walks of several tallies in one."""
        filled = [tally for tally in tallies if len(tally.regrets)]
        if len(filled) < 2:
            return filled[0] if filled else _NO_WALK
        regrets = np.concatenate([tally.regrets for tally in filled])
        walks = np.concatenate([tally.walks for tally in filled])
        self._n_tallied += len(regrets)
        if self._n_tallied > MAX_TALLIED:
            raise LimitError(
                f"the prunings within {self._within:g} of the best have too many distinct values "
                f"of f to count exactly; give step={self._within / 1000:.2g} or more for an "
                "estimate, or narrow the margin"
            )
        rising = np.argsort(regrets, kind="stable")
        regrets = regrets[rising]
        starts = np.flatnonzero(np.diff(regrets, prepend=-np.inf) > self._tolerance)
        return _Tally(regrets[starts], np.add.reduceat(walks[rising], starts))

    def _count_joined(self, first: _Tally, second: _Tally) -> int:
        """How many pairs of a first part and a second part make a walk within the margin."""
        if len(second.regrets) == 0:
            return 0
        room = self._within + self._tolerance - first.regrets
        n_fitting = np.searchsorted(second.regrets, room, side="right")
        walks_among_first_n = np.concatenate([[0], np.cumsum(second.walks)])
        return int(first.walks @ walks_among_first_n[n_fitting])
