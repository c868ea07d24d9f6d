"""Which prunings of a tree its method's operators can reach, for strategies that plan ahead."""

from collections.abc import Iterable, Iterator

import numpy as np

from treesearch.core.values import Bools
from treesearch.pruning.applying import Applier
from treesearch.pruning.operators import has_local_sites
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Tree


class AllowedCuts:
    """The cuts that some operators allow. Operators that do anything else are left out."""

    def __init__(self, appliers: Iterable[Applier]) -> None:
        self.cutters = [applier for applier in appliers if applier.only_cuts]
        self._reach_every_pruning = any(
            cutter.where in ("splits", "twigs") for cutter in self.cutters
        )

    def can_be_leaves(self, tree: Tree) -> Bools:
        """A mask of the leaves, and of the splits that can be cut now or after cuts below them."""
        if self._reach_every_pruning:
            return np.ones(tree.n_nodes, bool)
        allowed = tree.is_leaf.copy()
        state = tree
        while not allowed.all():
            sites = self._sites(state)
            if not sites.any():
                break
            allowed |= np.isin(tree.ids, state.ids[sites])
            sites_in_branch = branch_totals(
                state.end, np.zeros(state.n_nodes), sites.astype(np.float64)
            )
            # Only the lowest sites are cut, so that no split goes before it could become a site.
            state = state.cut_at(sites & (sites_in_branch == 1))
        return allowed

    def can_reach(self, start: Tree, pruning: Tree) -> bool:
        """Whether a pruning whose leaves pass `can_be_leaves` can be made, one cut after another.

        That is in doubt only if a site depends on other branches.
        """
        are_local = all(has_local_sites(cutter.operator) for cutter in self.cutters)
        if self._reach_every_pruning or are_local:
            return True
        return start.cut(self.way_to(start, pruning)).n_nodes == pruning.n_nodes

    def way_to(self, start: Tree, pruning: Tree) -> Iterator[int]:
        """The ids to cut in turn, to get from a tree to one of its prunings.

        Each is the first useful site in preorder. If the sites run out, the way stops short.
        """
        splits_kept = pruning.ids[~pruning.is_leaf]
        state = start
        while True:
            useful = self._sites(state) & ~np.isin(state.ids, splits_kept)
            if not useful.any():
                return
            node = int(state.ids[useful.argmax()])
            yield node
            state = state.cut([node])

    def _sites(self, tree: Tree) -> Bools:
        sites = np.zeros(tree.n_nodes, bool)
        for cutter in self.cutters:
            sites |= cutter.sites(tree)
        return sites & ~tree.is_leaf
