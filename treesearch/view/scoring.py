"""The score that a picture gives trees, and the best score of a pruning of each size."""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from treesearch.core.errors import MethodError
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.validation import sizes_up_to
from treesearch.metrics.metric import Metric, MetricLike, bound, metric
from treesearch.pruning import costs
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.frontier import frontier
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.scoring import leaf_costs
from treesearch.pruning.size_tables import SizeTables
from treesearch.tree.prediction import tally
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree

_EVERY_SIZE = 64
"""A frontier that is made of whole trees has each size up to this, and then sizes further apart."""


class BestBySize(NamedTuple):
    """A frontier: numbers of leaves, and the best score of a pruning with each."""

    sizes: Ints
    scores: Floats


@frozen
class TreeScorer:
    """A metric on some rows or, without rows, the error by a tree's own counts."""

    metric: Metric
    rows: Dataset | None
    is_held_out: bool

    @classmethod
    def of(cls, evidence: Evidence, wanted: MetricLike) -> "TreeScorer":
        """A scorer on the holdout if there is one, and else on the training rows."""
        tree = evidence.tree
        bound_metric = bound(metric(wanted), tree.schema.classes, tree.counts[0])
        rows = evidence.holdout or evidence.train
        if rows is None and bound_metric.kind not in ("error", "mse"):
            raise MethodError(f"{bound_metric.name} is measured on rows; give holdout= or train=")
        return cls(bound_metric, rows, is_held_out=evidence.holdout is not None)

    @property
    def title(self) -> str:
        """The rows and the metric, such as "holdout error"."""
        rows = "holdout" if self.is_held_out else "training"
        name = "squared error" if self.metric.kind == "mse" else self.metric.name
        return f"{rows} {name}"

    @property
    def in_percent(self) -> bool:
        """Whether scores are shown as percentages."""
        return self.metric.kind in ("error", "balanced-error")

    def frontier_title(self, tree: Tree) -> str:
        """What a legend calls the line that `frontier` gives."""
        if not self.metric.is_sum:  # Only a sum over rows has an exact frontier.
            return "a good pruning of each size"
        # The frontier splits such a row into fractions, while `score` merges the predictions of
        # its leaves. So trails can pass far below the frontier, and the legend says why.
        if self._has_shared_rows(tree):
            return "best pruning of each size, with missing values in fractions"
        return "best pruning of each size"

    def _has_shared_rows(self, tree: Tree) -> bool:
        """Whether some row lacks a value, and a split sends such rows down all its branches."""
        if self.rows is None:
            return False
        spreading_features = np.unique(tree.feature[~tree.is_leaf & (tree.unknown == SPREAD)])
        return bool(np.isnan(self.rows.X[:, spreading_features]).any())

    def score(self, tree: Tree) -> float:
        """The tree's score."""
        if self.rows is None:
            return float(_training_losses(tree)[tree.is_leaf].sum() / _training_weight(tree))
        return tree.score(self.rows, self.metric)

    def score_words(self, tree: Tree) -> str:
        """The tree's score as text."""
        score = self.score(tree)
        return f"{score:.1%}" if self.in_percent else f"{score:.4g}"

    def node_errors(self, tree: Tree) -> Floats:
        """What each node would add to the error as a leaf, counting unknown values in fractions."""
        if self.rows is None:
            return _training_losses(tree) / _training_weight(tree)
        return np.asarray(tally(tree, self.rows).errors / self.rows.weights.sum())

    def frontier(self, tree: Tree) -> BestBySize:
        """The best score of a pruning of each size, or a good one where the best is not known."""
        if self.rows is None:
            sizes, losses = _least_costs(tree, _training_losses(tree), np.zeros(tree.n_nodes))
            return BestBySize(sizes, losses / _training_weight(tree))
        if self.metric.is_sum:
            exact = frontier(tree, self.rows, self.metric)
            return BestBySize(exact.leaves, exact.scores)
        # Choose the prunings by a loss that stands in for the metric, and score them by the metric.
        stand_in = costs.loss(self.metric, on="holdout")
        as_leaf, as_split = leaf_costs(stand_in, NodeTable(tree, Evidence(tree, holdout=self.rows)))
        prunings = _cheapest_of_each_size(tree, as_leaf, as_split)
        scores = np.array([self.score(pruning) for pruning in prunings])
        return BestBySize(_sizes(prunings), scores)


def f_frontier(evaluation: object, evidence: Evidence) -> BestBySize | None:
    """For each size, the highest score f of any pruning, which is minus its total cost.

    It is None unless the evaluation is a `LeafCost`.
    """
    if not isinstance(evaluation, LeafCost):
        return None
    as_leaf, as_split = leaf_costs(evaluation, NodeTable(evidence.tree, evidence))
    sizes, totals = _least_costs(evidence.tree, as_leaf, as_split)
    return BestBySize(sizes, 0.0 - totals)  # Plain negation would turn 0.0 into −0.0.


def _training_weight(tree: Tree) -> float:
    """The weight of the rows that a tree has counted, or 1 if it has counted none."""
    return float(tree.n[0]) or 1.0


def _training_losses(tree: Tree) -> Floats:
    """What each node would lose as a leaf, on the rows that it has counted."""
    if tree.schema.is_regression:
        as_leaf, _ = leaf_costs(costs.training_loss(), NodeTable(tree, Evidence(tree)))
        return as_leaf
    correct = tree.counts[np.arange(tree.n_nodes), tree.labels]
    return np.asarray(tree.n - correct)


def _sizes(trees: list[Tree]) -> Ints:
    return np.array([tree.n_leaves for tree in trees])


def _least_costs(tree: Tree, as_leaf: Floats, as_split: Floats) -> BestBySize:
    """The least total cost at each size, given each node's cost as a leaf and as a split."""
    prunings = _cheapest_of_each_size(tree, as_leaf, as_split)
    totals = []
    for pruning in prunings:
        is_kept = np.isin(tree.ids, pruning.ids)
        totals.append(np.where(pruning.is_leaf, as_leaf[is_kept], as_split[is_kept]).sum())
    return BestBySize(_sizes(prunings), np.array(totals))


def _cheapest_of_each_size(tree: Tree, as_leaf: Floats, as_split: Floats) -> list[Tree]:
    """The cheapest pruning with each number of leaves, even where a smaller one costs less."""
    # `best_within` gives the cheapest pruning of at most each size. To make that as large as it may
    # be, each leaf earns a reward that outweighs all the costs.
    all_costs = np.append(as_leaf, as_split)
    total_cost = np.abs(all_costs[np.isfinite(all_costs)]).sum()
    reward = 2 * total_cost if total_cost > 0 else 1.0
    small_sizes = np.arange(1, min(tree.n_leaves, _EVERY_SIZE) + 1)
    sizes = np.union1d(small_sizes, sizes_up_to(tree.n_leaves))
    return SizeTables(tree, as_leaf - reward, as_split, int(sizes[-1])).best_within(sizes)
