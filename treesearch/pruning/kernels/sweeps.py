"""Top-down and bottom-up pruning without intermediate trees."""

import numpy as np

from treesearch.core.jit import difference, kernel
from treesearch.core.values import Bools, Floats, Ints
from treesearch.pruning.applying import Applier
from treesearch.pruning.evaluations import LeafCost, Local, Vectorised
from treesearch.pruning.kernels.registry import End, KernelJob, accepts
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.operators import CUT, CUT_SOME, CUT_TWIG, where_of
from treesearch.pruning.scoring import cut_gains, leaf_costs
from treesearch.tree.tree import Tree


@accepts("bottom-up", object, [])
def _stay(job: KernelJob) -> End:
    """With no operators, a search ends where it starts."""
    return job.evidence.tree, None


@kernel
def _cheapest(
    end: Ints, as_leaf: Floats, as_split: Floats, slack: float, one_step: bool
) -> tuple[Bools, float]:
    """A mask of the nodes to cut, with the leaves marked too, and what the tree then costs.

    A cut may add up to ``slack`` to the cost. With ``one_step``, all its children must be leaves.
    """
    total, cut = np.empty(len(end)), np.empty(len(end), np.bool_)
    for t in range(len(end) - 1, -1, -1):
        if_kept, is_twig, child = as_split[t], True, t + 1
        while child < end[t]:
            if_kept += total[child]
            is_twig &= cut[child]
            child = end[child]
        allowed = is_twig or not one_step
        cut[t] = end[t] == t + 1 or (allowed and difference(if_kept, as_leaf[t]) + slack >= 0)
        total[t] = as_leaf[t] if cut[t] else if_kept
    return cut, total[0]


@accepts("bottom-up", LeafCost, [CUT], [CUT_TWIG])
def _bottom_up_by_cost(job: KernelJob) -> End:
    tree = job.evidence.tree
    one_step = where_of(job.operators[0]) == "twigs"
    as_leaf, as_split = leaf_costs(job.evaluation, NodeTable(tree, job.evidence))
    cut, total = _cheapest(tree.end, as_leaf, as_split, float(job.strategy.slack), one_step)
    return tree.cut_at(cut), 0.0 - total


class _Cutter:
    """Cuts where an operator's sites allow. They may depend on the whole of the present tree."""

    def __init__(self, job: KernelJob) -> None:
        self.tree, self._ids = job.evidence.tree, job.evidence.tree.ids
        self._applier = Applier(job.operators[0], job.evidence)
        self._sites: Bools | None = None

    def try_cut(self, original_position: int) -> bool:
        """Cut the node that had this position at the start, if allowed. Returns whether it was."""
        if self._sites is None:
            self._sites = self._applier.sites(self.tree)
        mask = self.tree.ids == self._ids[original_position]
        allowed = bool(self._sites[mask].any())
        if allowed:
            self.tree, self._sites = self.tree.cut_at(mask), None
        return allowed


@accepts("bottom-up", LeafCost, [CUT_SOME])
def _bottom_up_at_sites(job: KernelJob) -> End:
    """The sites are asked for only where a cut would pay, and only if the tree has changed."""
    tree = job.evidence.tree
    cutter = _Cutter(job)
    slack = job.strategy.slack
    as_leaf, as_split = leaf_costs(job.evaluation, NodeTable(tree, job.evidence))
    total = as_leaf.tolist()
    end = tree.end.tolist()
    splits = np.flatnonzero(~tree.is_leaf)
    # Sites may depend on earlier cuts, so the splits are taken in the generic search's order.
    postorder = splits[np.lexsort((-splits, tree.end[splits]))]
    for t, if_kept in zip(postorder.tolist(), as_split[postorder].tolist(), strict=True):
        child = t + 1
        while child < end[t]:
            if_kept += total[child]
            child = end[child]
        cut_pays = difference(if_kept, total[t]) + slack >= 0
        if not (cut_pays and cutter.try_cut(t)):
            total[t] = if_kept
    return cutter.tree, 0.0 - total[0]


def _worth_cutting(tree: Tree, job: KernelJob) -> Bools:
    gains = cut_gains(job.evaluation, NodeTable(tree, job.evidence))
    allowed = tree.is_twig if where_of(job.operators[0]) == "twigs" else ~tree.is_leaf
    return np.asarray((gains + job.strategy.slack >= 0) & allowed)


@accepts("top-down", Vectorised, [CUT], [CUT_TWIG])
def _top_down(job: KernelJob) -> End:
    """A branch is untouched when its turn comes, so all gains can be scored at once."""
    return job.evidence.tree.cut_at(_worth_cutting(job.evidence.tree, job)), None


@accepts("top-down", LeafCost, [CUT_SOME])
def _top_down_at_sites(job: KernelJob) -> End:
    tree = job.evidence.tree
    cutter = _Cutter(job)
    end_of_last_cut = 0
    for t in np.flatnonzero(_worth_cutting(tree, job)).tolist():
        if t >= end_of_last_cut and cutter.try_cut(t):
            end_of_last_cut = tree.end[t]
    return cutter.tree, None


@kernel
def highest_below(end: Ints, values: Floats, step: float) -> Floats:
    """For each internal node, the highest of its value and its children's results plus ``step``.

    Leaves give 0. So values of 0 and a step of 1 give each node's height, and a step of 0 gives the
    highest value of any split in its branch, or 0 if that is more.
    """
    highest = np.zeros(len(end))
    for t in range(len(end) - 1, -1, -1):
        child = t + 1
        while child < end[t]:
            highest[t] = max(highest[t], values[t], highest[child] + step)
            child = end[child]
    return highest


@accepts("bottom-up", Local, [CUT], [CUT_TWIG])
def _bottom_up_by_score(job: KernelJob) -> End:
    """Nodes of one height have separate branches, so they are scored together."""
    tree = job.evidence.tree
    height = highest_below(tree.end, np.zeros(tree.n_nodes), 1.0)
    worth = _worth_cutting(tree, job)
    for level in range(1, int(height[0]) + 1):
        if (cut := worth & (height == level)).any():
            smaller = tree.cut_at(cut)
            tree, height = smaller, height[np.isin(tree.ids, smaller.ids)]
            worth = _worth_cutting(tree, job)
    return tree, None
