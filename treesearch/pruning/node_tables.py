"""The statistics behind what an evaluation sees: of a tree's nodes, or of nodes yet to be made."""

from functools import cached_property

import numpy as np

from treesearch.core.errors import LimitError, MethodError
from treesearch.core.limits import MAX_TABLE_CELLS
from treesearch.core.values import Array, Bools, Floats, Ints, read_only
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.tree.prediction import Tally, sums_at_nodes, tally
from treesearch.tree.statistics import (
    impurity_of,
    shares_of,
    shares_of_parents,
    summarise,
    x_log2_x,
)
from treesearch.tree.tree import Tree


class UnavailableError(Exception):
    """A kernel has not worked out what an evaluation reads, so a slower path must take over."""


class NodeTable:
    """The nodes of a tree."""

    def __init__(self, tree: Tree, evidence: Evidence) -> None:
        self.tree = tree
        self.evidence = evidence
        self.at: Ints | slice = slice(None)
        """Where each node's id and test stand in the tree."""

    @property
    def counts(self) -> Floats:
        return self.tree.counts

    @property
    def n(self) -> Floats:
        return self.tree.n

    @property
    def errors(self) -> Floats:
        return self.tree.errors

    @property
    def labels(self) -> Ints:
        return self.tree.labels

    @property
    def values(self) -> Floats:
        return self.tree.values

    @property
    def depth(self) -> Ints:
        return self.tree.node_depth

    @property
    def impurity(self) -> Floats:
        return self.tree.impurity

    @property
    def above(self) -> Ints:
        """Each node's parent, or −1."""
        return self.tree.parent

    @property
    def family(self) -> Ints:
        """The split of whose test each node is an outcome, or −1. Siblings stand in their order.

        In a tree that is the parent. It differs from `above` only for nodes yet to be made.
        """
        return self.above

    def losses(self, rows: Dataset) -> Tally:
        return tally(self.tree, rows)

    def sums(self, rows: Dataset, column: Ints, amounts: Floats, width: int) -> Floats:
        """Nodes × columns: each row's amount, added to its column at the nodes that it reaches."""
        return sums_at_nodes(self.tree, rows.X, column, amounts, width)

    @property
    def is_leaf(self) -> Bools:
        return self.tree.is_leaf[self.at]

    @property
    def feature(self) -> Ints:
        return self.tree.feature[self.at]

    @property
    def kind(self) -> Array:
        return self.tree.kind[self.at]

    @property
    def threshold(self) -> Floats:
        return self.tree.threshold[self.at]

    @property
    def arity(self) -> Ints:
        return self.tree.arity[self.at]

    @cached_property
    def shares(self) -> Floats:
        """Each node's share of its parent's weight."""
        return shares_of_parents(self.family, self.n)

    @cached_property
    def on_holdout(self) -> Tally:
        assert self.evidence.holdout is not None
        return self.losses(self.evidence.holdout)

    @cached_property
    def squared_error(self) -> Floats:
        tree, train = self.tree, self.evidence.train
        if not tree.schema.is_regression:
            return self.n * impurity_of(self.counts, "gini")
        criterion = tree.origin.criterion
        if criterion in ("squared_error", "friedman_mse") and tree.recorded.impurity is not None:
            return self.n * self.impurity
        if train is None:
            raise MethodError(
                f"a tree grown by {criterion} does not record its squared error; prune "
                'with train=, or take risk="impurity"'
            )
        return self.losses(train).errors

    def sum_rows(self, rows: Dataset, name: str, by_class: bool) -> Floats:
        """Each node's weighted sum of an extra, over those of the rows that reach it.

        The axes are the nodes, the classes if ``by_class``, and the extra's columns if it has any.
        """
        extra = rows.extras.numbers(name)
        n_classes = len(rows.schema.classes or ())
        if by_class and not n_classes:
            raise MethodError("sum_rows(by_class=True) is for classification only")
        column = rows.y if by_class else np.zeros(len(rows), np.int64)
        width = n_classes if by_class else 1
        extra_columns = extra.reshape(len(rows), -1).T
        sums = [self.sums(rows, column, values * rows.weights, width) for values in extra_columns]
        class_axis = [n_classes] if by_class else []
        shape = (len(self.n), *class_axis, *extra.shape[1:])
        return np.stack(sums, axis=-1).reshape(shape)

    def over_children(self, values: Floats) -> Floats:
        """Each node's sum of the values of its children."""
        # One more row, the last, takes the nodes that have no parent.
        sums = np.zeros((len(values) + 1, *values.shape[1:]))
        np.add.at(sums, self.family, values)
        return sums[:-1]

    def children_counts(self) -> Floats:
        """The counts of each node's children, as nodes × branches × classes, padded with 0."""
        family = self.family
        nodes, classes = self.counts.shape
        n_without_parent = np.count_nonzero(family < 0)
        children = np.argsort(family, kind="stable")[n_without_parent:]  # Siblings side by side.
        parents = family[children]
        first_sibling = np.searchsorted(parents, parents)
        branch = np.arange(len(children)) - first_sibling
        # As wide for every state of a search, so that padding cannot sway a cost.
        width = max(int(branch.max(initial=1)) + 1, int(self.evidence.unpruned.arity.max()))
        if nodes * width * classes > MAX_TABLE_CELLS:
            raise LimitError(
                f"split.table would have {nodes * width * classes:,} cells, past the limit of "
                f"{MAX_TABLE_CELLS:,}; use split.sum_children, which needs no table"
            )
        table = np.zeros((nodes, width, classes))
        table[parents, branch] = self.counts[children]
        return table

    def gain(self) -> Floats:
        entropy = impurity_of(self.counts, "entropy")
        fall = entropy - self.over_children(self.shares * entropy)
        return np.where(fall > 1e-12, fall, 0.0)  # Less than that is a rounding error.

    def gain_ratio(self) -> Floats:
        information = -self.over_children(x_log2_x(self.shares))
        ratio: Floats = self.gain() / np.where(information > 0, information, 1.0)
        return ratio


class Recounted(NodeTable):
    """Some of a tree's nodes as grafts would leave them: only their counts and depths are known."""

    def __init__(
        self, tree: Tree, evidence: Evidence, at: Ints, counts: Floats, depth: Ints
    ) -> None:
        super().__init__(tree, evidence)
        self.at = at
        self._counts = counts
        self._depth = depth
        self._n, self._majority, self._errors = summarise(read_only(counts))

    @property
    def counts(self) -> Floats:
        return self._counts

    @property
    def n(self) -> Floats:
        return self._n

    @property
    def errors(self) -> Floats:
        return self._errors

    @property
    def labels(self) -> Ints:
        return self._majority if self.tree.decision is None else self.tree.decision(self.counts)

    @property
    def values(self) -> Floats:
        return shares_of(self.counts)

    @property
    def depth(self) -> Ints:
        return self._depth

    @property
    def impurity(self) -> Floats:
        return impurity_of(self.counts, self.tree.origin.criterion)

    @property
    def above(self) -> Ints:
        raise UnavailableError

    def losses(self, rows: Dataset) -> Tally:
        raise UnavailableError

    def sums(self, rows: Dataset, column: Ints, amounts: Floats, width: int) -> Floats:
        raise UnavailableError
