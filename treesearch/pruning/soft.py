"""Soft pruning: every node stays, and predictions are drawn towards their ancestors'."""

import math

import numpy as np

from treesearch.core.errors import check_number
from treesearch.core.jit import kernel
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Data
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.shape import blend_down
from treesearch.tree.tree import Tree


def shrink(tree: Tree, strength: float = 10.0) -> Tree:
    """Hierarchical shrinkage: each step's change of prediction is divided by 1 + λ/n(parent).

    Args:
        tree: The tree, which is not changed.
        strength: λ, in cases. At 0 nothing changes.
    """
    check_number("strength", strength, 0)
    parent, own = tree.parent, tree.values
    above = tree.n[parent]
    kept = np.divide(above, above + strength, out=np.ones(len(above)), where=above > 0)
    steps = (own - own[parent]) * kept[:, None]
    steps[0] = own[0]
    return _predicting(tree, blend_down(parent, np.ones(len(own)), steps))


def vote_of_prunings(tree: Tree, holdout: Data, eta: float = 1.0) -> Tree:
    """The weighted average of every pruning's prediction, in linear time (Helmbold and Schapire).

    A pruning's weight is exp(−eta · its summed holdout loss), halved for each of its nodes that
    is a split in the full tree. In regression the loss is the squared error, so set ``eta`` to
    about 1 / (2 · the noise variance).

    Args:
        tree: The full tree.
        holdout: Rows that it has not seen.
        eta: How fast a pruning's weight falls with its loss.
    """
    check_number("eta", eta, 0)
    tree, holdout = aligned(tree, holdout)
    parent, own = tree.parent, tree.values
    stop = _chance_of_stopping(tree.end, -eta * tally(tree, holdout).errors)
    passing = np.append(1.0, 1 - stop[parent[1:]])
    reached = blend_down(parent, passing, np.eye(len(own), 1))
    # A node's value is what it would predict as a leaf: the votes stopped above, and the rest.
    stopped_above = (reached * stop[:, None] * own)[parent]
    stopped_above[0] = 0.0
    return _predicting(tree, blend_down(parent, np.ones(len(own)), stopped_above) + reached * own)


@kernel
def _chance_of_stopping(end: Ints, log_weight: Floats) -> Floats:
    """Of the weight of the prunings that reach each node, the share in which it is a leaf."""
    log_total, stop = log_weight.copy(), np.ones(len(end))
    for t in range(len(end) - 1, -1, -1):
        if end[t] > t + 1:
            below, child = 0.0, t + 1
            while child < end[t]:
                below += log_total[child]
                child = end[child]
            both = np.logaddexp(log_weight[t], below)
            log_total[t], stop[t] = both - math.log(2), math.exp(log_weight[t] - both)
    return stop


def _predicting(tree: Tree, values: Floats) -> Tree:
    return tree.with_values(values if tree.schema.is_regression else np.maximum(values, 0.0))
