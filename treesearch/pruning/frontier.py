"""The best pruning of every size (Bohanec and Bratko)."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import DataError
from treesearch.core.ties import differences
from treesearch.core.values import Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.metrics.metric import Metric, MetricLike, as_loss, bound
from treesearch.metrics.metric import metric as as_metric
from treesearch.metrics.tuning import implied_decision
from treesearch.pruning import costs
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.scoring import leaf_costs
from treesearch.pruning.size_tables import SizeTables
from treesearch.tree.prediction import aligned
from treesearch.tree.tree import Tree


@frozen(eq=False, repr=False)
class Frontier:
    """The least errors that a pruning of each size can have. ``frontier[i]`` builds the i-th.

    Attributes:
        leaves: The sizes that exist, rising. Multiway splits leave gaps.
        errors: The least summed error at each, counting missing values in fractions. Under a
            metric it is the summed loss, or that of `costs.loss` for a metric that is no sum.
    """

    leaves: Ints
    errors: Floats
    _tree: Tree
    _node_errors: Floats
    _metric: Metric
    _rows: Dataset | None

    @cached_property
    def scores(self) -> Floats:
        """The metric at each size. One that is no sum is worked out for each tree in turn."""
        if self._metric.is_sum:
            total = self._tree.n[0] if self._rows is None else self._rows.weights.sum()
            return self.errors / float(total)
        if self._rows is None:
            raise DataError(f"{self._metric.name} is not a sum over rows; give the frontier data")
        tables = SizeTables(self._tree, self._node_errors)
        trees = map(tables.best_tree, self.leaves.tolist())
        return np.array([tree.score(self._rows, self._metric) for tree in trees])

    def tree(self, leaves: int) -> Tree:
        """A best pruning with exactly this many leaves."""
        if leaves not in self.leaves:
            nearest = self.leaves[np.abs(self.leaves - leaves).argmin()]
            raise DataError(f"no pruning has {leaves} leaves; the nearest size is {nearest}")
        return SizeTables(self._tree, self._node_errors).best_tree(int(leaves))

    def best(self) -> Tree:
        """The smallest of the prunings that score best."""
        loss = self.errors if self._metric.is_sum else as_loss(self._metric, self.scores)
        ties_with_best = differences(loss, loss.min()) == 0
        return self[int(ties_with_best.argmax())]

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, index: int) -> Tree:
        return self.tree(self.leaves[index])

    def __repr__(self) -> str:
        return f"Frontier({len(self)} sizes, from 1 leaf to {self.leaves[-1]})"


def frontier(tree: Tree, data: Data | None = None, metric: MetricLike = "error") -> Frontier:
    """The best pruning of every size.

    Args:
        tree: The tree.
        data: The rows to judge by; without them, the training counts.
        metric: What to judge by. The frontier is exact for a sum over rows. For one such as AUC
            each size is chosen by `costs.loss`, and then scored.

    >>> import treesearch as ts
    >>> frontier(ts.grow(ts.datasets.load("iris"))).errors[:3].tolist()
    [100.0, 50.0, 6.0]
    """
    tree, rows = (tree, None) if data is None else aligned(tree, data)
    metric = bound(as_metric(metric), tree.schema.classes, tree.counts[0])
    if metric.kind in ("cost", "balanced-error"):
        tree = evolve(tree, decision=implied_decision(metric, tree.schema.classes, tree.counts[0]))
    cost = costs.loss(metric, on="train" if rows is None else "holdout")
    node_errors, _ = leaf_costs(cost, NodeTable(tree, Evidence(tree, holdout=rows)))
    least_errors = SizeTables(tree, node_errors)[0]  # The root's table; entry 0 is for one leaf.
    possible = np.flatnonzero(np.isfinite(least_errors))
    leaves, errors = read_only(possible + 1), read_only(least_errors[possible])
    return Frontier(leaves, errors, tree, node_errors, metric, rows)
