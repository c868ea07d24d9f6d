"""Top-down and bottom-up pruning without intermediate trees."""

import numpy as np

from treesearch.core.arrays import Bools, Floats, Ints
from treesearch.core.jit import difference, kernel
from treesearch.pruning.evaluations import LeafCost, Vectorised
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.nodes import Branches
from treesearch.tree.tree import Tree


@kernel
def _cheapest(
    end: Ints, as_leaf: Floats, as_split: Floats, slack: float, one_step: bool
) -> tuple[Bools, float]:
    """The nodes to cut, and what the tree then costs."""
    total, cut = np.empty(len(end)), np.empty(len(end), np.bool_)
    for t in range(len(end) - 1, -1, -1):
        branch, twig, child = as_split[t], True, t + 1
        while child < end[t]:
            branch += total[child]
            twig &= cut[child]
            child = end[child]
        allowed = twig or not one_step
        cut[t] = end[t] == t + 1 or (allowed and difference(branch, as_leaf[t]) + slack >= 0)
        total[t] = as_leaf[t] if cut[t] else branch
    return cut, total[0]


def cheapest(
    cost: LeafCost, evidence: Evidence, slack: float = 0.0, one_step: bool = False
) -> tuple[Tree, float]:
    """Bottom-up search under a leaf cost: the tree, and its f."""
    tree = evidence.tree
    as_leaf, as_split = cost._costs(Branches(tree, evidence, cost.needs))
    cut, total = _cheapest(tree.end, as_leaf, as_split, float(slack), one_step)
    return tree._cut(cut), 0.0 - total


def _worth_cutting(
    tree: Tree, evaluation: Vectorised, evidence: Evidence, slack: float, one_step: bool
) -> Bools:
    gains = evaluation._gains(Branches(tree, evidence, evaluation.needs))
    return (gains + slack >= 0) & (tree.is_twig if one_step else ~tree.is_leaf)


def top_down(evaluation: Vectorised, evidence: Evidence, slack: float, one_step: bool) -> Tree:
    """A branch is untouched when its turn comes, so all gains can be scored at once."""
    return evidence.tree._cut(_worth_cutting(evidence.tree, evaluation, evidence, slack, one_step))


@kernel
def highest_below(end: Ints, values: Floats, step: float) -> Floats:
    """For each internal node, the highest of its value and its children's results plus ``step``.

    Leaves give 0.
    """
    highest = np.zeros(len(end))
    for t in range(len(end) - 1, -1, -1):
        child = t + 1
        while child < end[t]:
            highest[t] = max(highest[t], values[t], highest[child] + step)
            child = end[child]
    return highest


def bottom_up(evaluation: Vectorised, evidence: Evidence, slack: float, one_step: bool) -> Tree:
    """Nodes of one height have separate branches, so they are scored together."""
    tree = evidence.tree
    height = highest_below(tree.end, np.zeros(tree.n_nodes), 1.0)
    worth = _worth_cutting(tree, evaluation, evidence, slack, one_step)
    for level in range(1, int(height[0]) + 1):
        if (cut := worth & (height == level)).any():
            smaller = tree._cut(cut)
            tree, height = smaller, height[np.isin(tree.ids, smaller.ids)]
            worth = _worth_cutting(tree, evaluation, evidence, slack, one_step)
    return tree
