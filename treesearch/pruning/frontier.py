"""The best pruning of every size (Bohanec and Bratko)."""

from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import DataError
from treesearch.core.jit import kernel
from treesearch.core.ties import differences
from treesearch.core.values import Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset
from treesearch.metrics.metric import Metric, as_loss, bound
from treesearch.metrics.metric import metric as as_metric
from treesearch.metrics.tuning import implied_decision
from treesearch.pruning import costs
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.prediction import aligned
from treesearch.tree.tree import Tree


@kernel
def _min_plus(a: Floats, b: Floats) -> Floats:
    """out[s] is the least a[i] + b[s − i]."""
    short, long = (a, b) if len(a) < len(b) else (b, a)
    out = np.full(len(a) + len(b) - 1, np.inf)
    for i in range(len(short)):
        shifted, own = out[i:], short[i]
        for j in range(len(long)):
            total = own + long[j]
            shifted[j] = total if total < shifted[j] else shifted[j]
    return out


class _Tables:
    """For each node, the least errors of its branch with 1, 2, ... leaves.

    All the tables of a deep tree would take quadratic memory. Along a path of largest children
    only every 256th is kept, and the others are made again from it when they are wanted.
    """

    def __init__(
        self, tree: Tree, errors: Floats, splits: Floats | None = None, most: int | None = None
    ) -> None:
        self._tree, self._errors, self._most = tree, errors, most
        self._splits = np.zeros(len(errors)) if splits is None else splits
        self._forgets = tree.depth > 64
        self._kept: dict[int, Floats] = {}
        for at in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            self._make(at)
            if self._forgets and tree.node_depth[at] % 256:
                self._kept.pop(self._largest(at), None)

    def _largest(self, at: int) -> int:
        children = self._tree.children_at(at)
        return int(children[(self._tree.end[children] - children).argmax()])

    def _make(self, at: int) -> None:
        tables = [self[child] for child in self._tree.children_at(at).tolist()]
        merged = tables[0]
        for table in tables[1:]:
            merged = _min_plus(merged, table)[: self._most]
        least = len(tables) - 1  # No pruning but the leaf has fewer leaves than there are children.
        table = np.empty(least + len(merged))
        table[0] = self._errors[at]
        table[1:least] = np.inf
        np.add(merged, self._splits[at], out=table[least:])
        self._kept[at] = table[: self._most]

    def __getitem__(self, at: int) -> Floats:
        if self._tree.is_leaf[at]:
            return self._errors[at : at + 1].copy()
        missing, below = [], at
        while below not in self._kept and not self._tree.is_leaf[below]:
            missing.append(below)
            below = self._largest(below)
        for node in reversed(missing):
            self._make(node)
        return self._kept[at]

    def best_tree(self, leaves: int) -> Tree:
        cut = np.zeros(self._tree.n_nodes, dtype=bool)
        todo = [(0, leaves)]
        while todo:
            at, size = todo.pop()
            cut[at] = size == 1
            if size > 1:
                todo += self._share_out(at, size)
            if self._forgets:
                self._kept.pop(at, None)
        return self._tree.cut_at(cut)

    def _share_out(self, at: int, size: int) -> list[tuple[int, int]]:
        """How many of a node's leaves each child has in a best pruning."""
        children = self._tree.children_at(at).tolist()
        tables = [self[child] for child in children]
        spare, sizes = size - len(children), []
        for before, table in zip(
            list(accumulate(tables[:-1], lambda a, b: _min_plus(a, b)[:size]))[::-1],
            tables[:0:-1],
            strict=True,
        ):
            own = np.arange(max(0, spare - len(before) + 1), min(spare, len(table) - 1) + 1)
            sizes.append(int(own[(before[spare - own] + table[own]).argmin()]) + 1)
            spare -= sizes[-1] - 1
        return list(zip(children, [spare + 1, *sizes[::-1]], strict=True))


def best_prunings(tree: Tree, as_leaf: Floats, as_split: Floats, sizes: Ints) -> list[Tree]:
    """The cheapest pruning within each of some rising sizes, the smallest of equals; none twice."""
    tables = _Tables(tree, as_leaf, as_split, int(sizes[-1]))
    least = tables[0]
    best = {
        int((differences(least[:size], least[:size].min()) == 0).argmax()) + 1 for size in sizes
    }
    return [tables.best_tree(leaves) for leaves in sorted(best)]


@frozen(eq=False, repr=False)
class Frontier:
    """The least errors that a pruning of each size can have. ``frontier[i]`` builds the i-th.

    Attributes:
        leaves: The sizes that exist, rising. Multiway splits leave gaps.
        errors: The least summed error at each, counting unknown values in fractions. Under a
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
        tables = _Tables(self._tree, self._node_errors)
        trees = map(tables.best_tree, self.leaves.tolist())
        return np.array([tree.score(self._rows, self._metric) for tree in trees])

    def tree(self, leaves: int) -> Tree:
        """A best pruning with exactly this many leaves."""
        if leaves not in self.leaves:
            nearest = self.leaves[np.abs(self.leaves - leaves).argmin()]
            raise DataError(f"no pruning has {leaves} leaves; the nearest size is {nearest}")
        return _Tables(self._tree, self._node_errors).best_tree(int(leaves))

    def best(self) -> Tree:
        """The smallest of the prunings that score best."""
        loss = self.errors if self._metric.is_sum else as_loss(self._metric, self.scores)
        return self[int((differences(loss, loss.min()) == 0).argmax())]

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, index: int) -> Tree:
        return self.tree(self.leaves[index])

    def __repr__(self) -> str:
        return f"Frontier({len(self)} sizes, from 1 leaf to {self.leaves[-1]})"


def frontier(tree: Tree, data: Data | None = None, metric: Any = "error") -> Frontier:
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
    judge = bound(as_metric(metric), tree.schema.classes, tree.counts[0])
    if judge.kind in ("cost", "balanced-error"):
        tree = evolve(tree, decision=implied_decision(judge, tree.schema.classes, tree.counts[0]))
    cost = costs.loss(judge, on="train" if rows is None else "holdout")
    errors = leaf_costs(cost, NodeTable(tree, Evidence(tree, holdout=rows)))[0]
    table = _Tables(tree, errors)[0]
    sizes = np.flatnonzero(np.isfinite(table))
    return Frontier(read_only(sizes + 1), read_only(table[sizes]), tree, errors, judge, rows)
