"""What an evaluation's expression sees: statistics of many nodes at once, as arrays."""

from __future__ import annotations

from typing import TypeVar, cast

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Bools, Floats, Ints, read_only
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import Evidence
from treesearch.metrics.metric import MetricLike
from treesearch.pruning.node_losses import summed_loss
from treesearch.pruning.node_tables import NodeTable
from treesearch.tree.shape import branch_totals
from treesearch.tree.split_tests import KINDS, MISSING, THRESHOLD

A = TypeVar("A", bound=Array)


class _NodeView:
    """Reads a table's nodes, or with ``pick`` the nodes at those positions."""

    def __init__(self, table: NodeTable, needs: frozenset[str], pick: Ints | None = None) -> None:
        self._table = table
        self._needs = needs
        self._pick = pick

    def _each(self, values: A) -> A:
        """From a value for each of the table's nodes, those of this view's nodes, read-only."""
        return cast(A, read_only(values if self._pick is None else values[self._pick]))

    def _sum_rows(self, rows: Dataset, name: str, by_class: bool) -> Floats:
        return self._each(self._table.sum_rows(rows, name, by_class))


class HeldOut(_NodeView):
    """The holdout rows that reach each node. In regression, errors are squared."""

    @property
    def n(self) -> Floats:
        """Their weight."""
        return self._each(self._table.on_holdout.n)

    @property
    def errors(self) -> Floats:
        """The summed loss of the node's own prediction on them."""
        return self._each(self._table.on_holdout.errors)

    @property
    def squares(self) -> Floats:
        """The summed square of that loss."""
        return self._each(self._table.on_holdout.squares)

    @property
    def counts(self) -> Floats:
        """Nodes × classes of their weight."""
        return self._each(self._table.on_holdout.counts)

    def sum_rows(self, name: str, *, by_class: bool = False) -> Floats:
        """As `Nodes.sum_rows`, over these rows."""
        assert self._table.evidence.holdout is not None
        return self._sum_rows(self._table.evidence.holdout, name, by_class)

    def sum_loss(self, metric: MetricLike) -> Floats:
        """As `Nodes.sum_loss`, over these rows."""
        return self._each(summed_loss(self._table, metric, held_out=True))


class Nodes(_NodeView):
    """Each node as if it were a leaf. Every array has one entry for each node.

    An entry must be used only for its own node, since nodes may come in any batch and order.
    `parent` and `root` give those nodes' entries in the same places.
    """

    def _for_classes(self, name: str) -> NodeTable:
        """The table, for reading a statistic that a regression tree lacks and so must refuse."""
        if self._table.tree.schema.is_regression:
            raise MethodError(
                f"the evaluation reads node.{name}, so it is for classification only; "
                "on a regression tree use node.squared_error"
            )
        return self._table

    def _parents(self) -> Ints:
        above = self._table.above
        return self._each(np.where(above < 0, np.arange(len(above)), above))

    @property
    def n(self) -> Floats:
        """The training weight; 0 at an empty leaf."""
        return self._each(self._table.n)

    @property
    def errors(self) -> Floats:
        """The training weight outside the majority class."""
        return self._each(self._for_classes("errors").errors)

    @property
    def counts(self) -> Floats:
        """Nodes × classes of training weight."""
        return self._each(self._for_classes("counts").counts)

    @property
    def label(self) -> Ints:
        """The position of the class predicted."""
        return self._each(self._for_classes("label").labels)

    @property
    def depth(self) -> Ints:
        """The number of tests above the node."""
        return self._each(self._table.depth)

    @property
    def id(self) -> Ints:
        """The node's id."""
        return self._each(self._table.tree.ids[self._table.at])

    @property
    def impurity(self) -> Floats:
        """The impurity under the criterion that the tree was grown by."""
        return self._each(self._table.impurity)

    @property
    def squared_error(self) -> Floats:
        """The summed squared training error; for classes, that of the probabilities."""
        return self._each(self._table.squared_error)

    @property
    def loss(self) -> Floats:
        """``errors`` in classification, ``squared_error`` in regression."""
        return self.squared_error if self._table.tree.schema.is_regression else self.errors

    def sum_rows(self, name: str, *, by_class: bool = False) -> Floats:
        """The weighted sum of ``train.extras[name]`` over the training rows that reach the node.

        An extra is a column that is not a feature. With ``by_class`` the result is nodes × classes.
        An extra of several columns adds a last axis.
        """
        if self.evidence.train is None:
            raise MethodError(
                f"the evaluation sums the extra {name!r}, so it needs train=, a Dataset that has it"
            )
        return self._sum_rows(self.evidence.train, name, by_class)

    def sum_loss(self, metric: MetricLike) -> Floats:
        """The summed loss of the node's prediction, under a metric that is a sum over rows.

        Under a cost matrix, the node gives the label that costs least on its training rows.
        """
        return self._each(summed_loss(self._table, metric, held_out=False))

    @property
    def holdout(self) -> HeldOut:
        """``n``, ``errors``, ``counts``, ``sum_rows`` and ``sum_loss`` on the holdout."""
        if "holdout" not in self._needs or self.evidence.holdout is None:
            raise MethodError('the evaluation reads node.holdout; declare needs="holdout" in it')
        return HeldOut(self._table, self._needs, self._pick)

    @property
    def parent(self) -> Nodes:
        """Each node's parent. The root is its own."""
        return Nodes(self._table, self._needs, self._parents())

    @property
    def root(self) -> Nodes:
        """The root, once for each node."""
        tree = self.evidence.tree
        root_alone = NodeTable(tree.cut_at(~tree.is_leaf), self.evidence)
        return Nodes(root_alone, self._needs, np.zeros(len(self.n), np.int64))

    @property
    def total(self) -> float:
        """The training weight at the root."""
        return float(self._table.tree.n[0])

    @property
    def priors(self) -> Floats:
        """The class proportions at the root."""
        shares: Floats = self._for_classes("priors").tree.counts[0] / (self.total or 1.0)
        return shares

    @property
    def n_features(self) -> int:
        """The number of features in the tree's schema."""
        return len(self._table.tree.schema.features)

    @property
    def evidence(self) -> Evidence:
        """The tree that the search began with, and its rows."""
        return self._table.evidence


class Splits(Nodes):
    """`Nodes`, with each one's own split. What is worked out for a leaf is not used."""

    @property
    def feature(self) -> Ints:
        """The position in the schema of the feature tested; −1 at a leaf."""
        return self._each(self._table.feature)

    @property
    def kind(self) -> Array:
        """The kind of test, as `SplitTest.kind` names it."""
        return np.array(KINDS)[self._each(self._table.kind)]

    @property
    def threshold(self) -> Floats:
        """The threshold, or NaN for a test without one."""
        return self._each(self._table.threshold)

    @property
    def numeric(self) -> Bools:
        """Whether the test has a threshold."""
        return np.isin(self._each(self._table.kind), (THRESHOLD, MISSING))

    @property
    def arity(self) -> Ints:
        """The number of branches."""
        return self._each(self._table.arity)

    @property
    def table(self) -> Floats:
        """Nodes × branches × classes of training weight. Branches that a node lacks hold 0."""
        return self._each(self._for_classes("table").children_counts())

    def sum_children(self, values: Floats | float) -> Floats:
        """For each node, the sum of per-node ``values`` over its children."""
        if self._pick is not None:
            raise MethodError("sum over children first, at each node; a parent has no such sums")
        return self._table.over_children(_per_node(values, len(self.n)))

    @property
    def gain(self) -> Floats:
        """The split's information gain in bits, from its children's class counts."""
        return self._each(self._for_classes("gain").gain())

    @property
    def gain_ratio(self) -> Floats:
        """``gain`` over the entropy of the children's weights."""
        return self._each(self._for_classes("gain_ratio").gain_ratio())

    @property
    def parent(self) -> Splits:
        """Each node's parent, with its split. The root is its own."""
        return Splits(self._table, self._needs, self._parents())


class Branches(Splits):
    """`Splits`, with aggregates of the branch that now stands under each node."""

    def sum(self, values: Floats | float) -> Floats:
        """For each node, the sum of per-node ``values`` over the leaves of its branch.

        Further axes, such as the classes of ``counts``, are kept.
        """
        end = self._table.tree.end
        values = _per_node(values, len(end))
        sums = [branch_totals(end, column) for column in values.reshape(len(end), -1).T]
        return np.stack(sums, axis=1).reshape(values.shape)

    @property
    def leaves(self) -> Floats:
        """The number of leaves in the branch."""
        return self.sum(1.0)

    @property
    def leaf_errors(self) -> Floats:
        """The training errors of the branch's leaves."""
        return self.sum(self.errors)


def _per_node(values: Floats | float, n_nodes: int) -> Floats:
    """Return the values with one entry for each node. A single value is repeated for them all."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim and len(array) not in (1, n_nodes):
        raise MethodError(
            f"a sum takes a value for each of {n_nodes} nodes; got shape {array.shape}"
        )
    return np.broadcast_to(array, (n_nodes, *array.shape[1:]))
