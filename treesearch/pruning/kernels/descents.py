"""Whole greedy descents at once: the cost-complexity path and the critical-value path."""

from typing import Literal

import numpy as np

from treesearch.core.errors import check_choice
from treesearch.core.jit import difference, inlined, kernel
from treesearch.core.values import Array, Floats, Ints
from treesearch.fitting.evidence import Evidence
from treesearch.pruning import costs
from treesearch.pruning.evaluations import SplitScore, WeakestLink
from treesearch.pruning.kernels.registry import KernelJob, accepts
from treesearch.pruning.kernels.sweeps import highest_below
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.operators import CUT, CUT_TWIG
from treesearch.pruning.path import PruningPath, path_from_levels
from treesearch.pruning.scoring import cut_gains, risks
from treesearch.tree.tree import Tree

_BREAK = np.dtype(
    [("alpha", "f8"), ("added", "f8"), ("removed", "f8"), ("left", "i4"), ("right", "i4")]
)
"""A split's cut, as a node of a skew heap.

From ``alpha`` on the cut pays. It has ``added`` so much risk, and ``removed`` so many leaves.
"""


@inlined
def _merge(heap: Array, a: int, b: int) -> int:
    """Merge two skew heaps, the highest alpha on top. −1 is the empty heap."""
    if a < 0 or b < 0:
        return max(a, b)
    if heap[a]["alpha"] < heap[b]["alpha"]:
        a, b = b, a
    top = a
    while b >= 0:
        rest = heap[a]["right"]
        heap[a]["right"] = heap[a]["left"]
        if rest < 0 or heap[rest]["alpha"] < heap[b]["alpha"]:
            rest, b = b, rest
        heap[a]["left"] = rest
        a = rest
    return top


@kernel
def _weakest_links(end: Ints, risk: Floats) -> Floats:
    """The alpha at which each internal node stops being a split, in O(n log n).

    From the leaves up, each branch keeps a heap of the cuts in it, with the last to be made on top.
    The entries of leaves mean nothing.
    """
    heap = np.empty(len(end), _BREAK)
    for t in range(len(end) - 1, -1, -1):
        below, removed, top, child = 0.0, -1.0, -1, t + 1
        while child < end[t]:
            below += risk[child]
            removed += 1
            top = _merge(heap, top, child if end[child] > child + 1 else -1)
            child = end[child]
        added = difference(risk[t], below)
        # Splits below that would outlast this one go with it.
        while top >= 0 and heap[top]["alpha"] * removed >= added:
            added += heap[top]["added"]
            removed += heap[top]["removed"]
            top = _merge(heap, np.int64(heap[top]["left"]), np.int64(heap[top]["right"]))  # type: ignore[arg-type]
        # Added risk that is only a rounding error of the node's own counts as none.
        heap[t]["alpha"] = added / removed if difference(risk[t], risk[t] - added) else 0.0
        heap[t]["added"], heap[t]["removed"] = added, removed
        heap[t]["left"], heap[t]["right"] = top, -1
    # A split goes at its own alpha, or with an ancestor if that goes sooner.
    alphas = np.empty(len(end))
    alphas[0] = heap[0]["alpha"]
    for t in range(len(end)):
        child = t + 1
        while child < end[t]:
            alphas[child] = min(alphas[t], heap[child]["alpha"])
            child = end[child]
    return alphas


def _weakest_link_path(evaluation: WeakestLink, evidence: Evidence) -> PruningPath:
    tree = evidence.tree
    risk_as_leaf = risks(evaluation, NodeTable(tree, evidence))
    return path_from_levels(tree, _weakest_links(tree.end, risk_as_leaf))


@accepts("greedy-descent", WeakestLink, [CUT])
def _by_weakest_link(job: KernelJob) -> PruningPath:
    return _weakest_link_path(job.evaluation, job.evidence)


@accepts("greedy-descent", SplitScore, [CUT_TWIG])
def _by_critical_value(job: KernelJob) -> PruningPath:
    """A node stays while its split, or any split below, scores above the critical value."""
    tree = job.evidence.tree
    scores = -cut_gains(job.evaluation, NodeTable(tree, job.evidence))
    return path_from_levels(tree, highest_below(tree.end, scores, 0.0))


def cost_complexity_path(tree: Tree, risk: Literal["error", "impurity"] = "error") -> PruningPath:
    """The smallest pruning of least R + alpha · leaves, for every alpha.

    R is the share of training cases misclassified (the mean squared error in regression), or
    with ``risk="impurity"`` the leaves' mean impurity, as for scikit-learn's ``ccp_alpha``.

    Args:
        tree: The tree.
        risk: "error" or "impurity".
    """
    check_choice("risk", risk, ("error", "impurity"))
    return _weakest_link_path(costs.weakest_link(risk), Evidence(tree))
