"""Soft pruning: every node stays, and predictions are drawn towards their ancestors'."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import MethodError, check_number, validator
from treesearch.core.jit import kernel
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Data
from treesearch.fitting.evidence import Evidence
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.shape import blend_down
from treesearch.tree.tree import Tree


def shrink(tree: Tree, strength: float = 10.0) -> Tree:
    """Hierarchical shrinkage: each step's change of prediction is divided by 1 + λ/n(parent).

    Args:
        tree: The tree, which is not changed.
        strength: λ, in rows. At 0 nothing changes.
    """
    check_number("strength", strength, 0)
    parent = tree.parent
    parent_weight = tree.n[parent]
    share_kept = np.ones(tree.n_nodes)
    np.divide(parent_weight, parent_weight + strength, out=share_kept, where=parent_weight > 0)
    steps = (tree.values - tree.values[parent]) * share_kept[:, None]
    steps[0] = tree.values[0]  # The root has no parent, so its whole prediction is the first step.
    return _with_predictions(tree, _sums_along_paths(tree, steps))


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
    parent = tree.parent
    stops = _chance_of_stopping(tree.end, -eta * tally(tree, holdout).errors)
    passes_parent = np.append(1.0, 1 - stops[parent[1:]])
    all_at_root = np.eye(tree.n_nodes, 1)
    reaches = blend_down(parent, passes_parent, all_at_root)  # The share of the vote at each node.
    # A node's value is what it would predict as a leaf: the votes stopped above, and the rest.
    stopped_at_parent = (reaches * stops[:, None] * tree.values)[parent]
    stopped_at_parent[0] = 0.0
    stopped_above = _sums_along_paths(tree, stopped_at_parent)
    return _with_predictions(tree, stopped_above + reaches * tree.values)


@frozen
class Shrink:
    """Draw each prediction towards its ancestors', as `shrink` does, so that none is 0 or 1.

    Attributes:
        strength: λ, in rows.
    """

    strength: float = field(default=10.0, validator=validator(check_number, 0))
    suits: ClassVar[str] = "tree"
    any_columns: ClassVar[bool] = True

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        return shrink(tree, self.strength)


@frozen
class VoteOfPrunings:
    """Predict by `vote_of_prunings` on the holdout.

    Attributes:
        eta: How fast a pruning's weight falls with its loss.
    """

    eta: float = field(default=1.0, validator=validator(check_number, 0))
    needs: ClassVar[str] = "holdout"
    suits: ClassVar[str] = "tree"
    any_columns: ClassVar[bool] = True

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        if evidence.holdout is None:
            raise MethodError(f'{self!r} needs holdout=; a wrapper must declare needs = "holdout"')
        return vote_of_prunings(tree, evidence.holdout, self.eta)


@kernel
def _chance_of_stopping(end: Ints, log_weight: Floats) -> Floats:
    """For each node, the weighted share of the prunings that have it in which it is a leaf.

    ``log_weight`` is the logarithm of each node's weight as a leaf.
    """
    log_total = log_weight.copy()
    stops = np.ones(len(end))
    for node in range(len(end) - 1, -1, -1):
        if end[node] == node + 1:
            continue
        log_as_split = 0.0
        child = node + 1
        while child < end[node]:
            log_as_split += log_total[child]
            child = end[child]
        log_either = np.logaddexp(log_weight[node], log_as_split)
        log_total[node] = log_either - math.log(2)
        stops[node] = math.exp(log_weight[node] - log_either)
    return stops


def _sums_along_paths(tree: Tree, amounts: Floats) -> Floats:
    """Each node's amount, plus those of its ancestors."""
    return blend_down(tree.parent, np.ones(tree.n_nodes), amounts)


def _with_predictions(tree: Tree, values: Floats) -> Tree:
    """The tree with these values. Rounding must not leave a probability below 0."""
    return tree.with_values(values if tree.schema.is_regression else np.maximum(values, 0.0))
