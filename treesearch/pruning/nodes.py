"""What an evaluation's expression sees: statistics of many nodes at once, as arrays."""

from functools import cached_property

import numpy as np
from attrs import frozen

from treesearch.core.arrays import Bools, Floats, Ints, read_only
from treesearch.core.errors import MethodError
from treesearch.pruning.evidence import Evidence
from treesearch.tree.prediction import Tally, tally
from treesearch.tree.shape import branch_totals
from treesearch.tree.statistics import impurity_of, summarise, x_log2_x
from treesearch.tree.tree import Tree


@frozen(eq=False)
class Trial:
    """Nodes as a graft would leave them: their positions, new counts and new depths."""

    at: Ints
    counts: Floats
    depth: Ints


class Nodes:
    """Each node as if it were a leaf. Every array has one entry for each node.

    An entry must be used only for its own node, since nodes may come in any batch and order.
    """

    _has_tests = False

    def __init__(
        self, tree: Tree, evidence: Evidence, needs: str | None = None, trial: Trial | None = None
    ) -> None:
        self._tree, self._evidence, self._needs, self._trial = tree, evidence, needs, trial
        self._at = slice(None) if trial is None else trial.at

    def _alone(self, *, has_tests: bool) -> "Nodes":
        """The same nodes without their branches, sharing what has been worked out."""
        view = Nodes.__new__(Nodes)
        vars(view).update(vars(self), _has_tests=has_tests)
        return view

    @cached_property
    def _summary(self) -> tuple[Floats, Ints, Floats]:
        return self._tree._summary if self._trial is None else summarise(self.counts)

    def _need_classes(self, name: str) -> None:
        if self._tree.schema.is_regression:
            raise MethodError(
                f"the evaluation reads node.{name}, so it is for classification only; "
                "on a regression tree use node.squared_error"
            )

    @property
    def n(self) -> Floats:
        """The training weight; 0 at an empty leaf."""
        return read_only(self._summary[0])

    @property
    def errors(self) -> Floats:
        """The training weight outside the majority class."""
        self._need_classes("errors")
        return read_only(self._summary[2])

    @property
    def counts(self) -> Floats:
        """Nodes × classes of training weight."""
        self._need_classes("counts")
        return self._tree.counts if self._trial is None else read_only(self._trial.counts)

    @property
    def label(self) -> Ints:
        """The position of the class predicted."""
        self._need_classes("label")
        return self._tree.labels if self._trial is None else read_only(self._summary[1])

    @property
    def depth(self) -> Ints:
        """The number of tests above the node."""
        return self._tree._links.depth if self._trial is None else read_only(self._trial.depth)

    @property
    def id(self) -> Ints:
        """The node's id."""
        return self._tree.ids[self._at]

    @property
    def impurity(self) -> Floats:
        """The impurity under the criterion that the tree was grown by."""
        if self._trial is None and self._tree._impurity is not None:
            return self._tree._impurity
        return impurity_of(self.counts, self._tree._criterion)

    @cached_property
    def squared_error(self) -> Floats:
        """The summed squared error on the training rows; for classes, that of their shares."""
        tree, train = self._tree, self._evidence.train
        if not tree.schema.is_regression:
            return read_only(self.n * impurity_of(self.counts, "gini"))
        if tree._criterion in ("squared_error", "friedman_mse") and tree._impurity is not None:
            return read_only(self.n * tree._impurity)
        if train is None:
            raise MethodError(
                f"a tree grown by {tree._criterion} does not record its squared error; prune "
                'with train=, or take risk="impurity"'
            )
        return read_only(tally(tree, train).errors)

    @property
    def loss(self) -> Floats:
        """``errors`` in classification, ``squared_error`` in regression."""
        return self.squared_error if self._tree.schema.is_regression else self.errors

    @property
    def numeric(self) -> Bools:
        """Whether the node's test has a threshold. A leaf has no test, so its cost cannot ask."""
        if not self._has_tests:
            raise MethodError("node.numeric describes a split; read it in split=, not in the cost")
        return ~np.isnan(self._tree.threshold[self._at])

    @cached_property
    def holdout(self) -> Tally:
        """``n``, ``errors`` and ``counts`` on the holdout. In regression, errors are squared."""
        if self._needs != "holdout" or self._evidence.holdout is None:
            raise MethodError('the evaluation reads node.holdout; declare needs="holdout" in it')
        return tally(self._tree, self._evidence.holdout)

    @property
    def total(self) -> float:
        """The training weight at the root."""
        return float(self._tree.n[0])

    @property
    def priors(self) -> Floats:
        """The class shares at the root."""
        self._need_classes("priors")
        shares: Floats = self._tree.counts[0] / (self.total or 1.0)
        return shares

    @property
    def n_features(self) -> int:
        """The number of features in the tree's schema."""
        return len(self._tree.schema.features)


class Splits(Nodes):
    """`Nodes`, with statistics of each one's own split."""

    _has_tests = True

    def _over_children(self, values: Floats) -> Floats:
        parent = self._tree._links.parent
        return np.bincount(parent[1:], values[1:], len(parent)).astype(np.float64)

    @property
    def gain(self) -> Floats:
        """The split's information gain in bits, from its children's class counts."""
        entropy = impurity_of(self.counts, "entropy")
        below = self._over_children(self._tree._shares * entropy)
        return np.where(entropy - below > 1e-12, entropy - below, 0.0)

    @property
    def gain_ratio(self) -> Floats:
        """``gain`` over the entropy of the children's weights."""
        information = -self._over_children(x_log2_x(self._tree._shares))
        ratio: Floats = self.gain / np.where(information > 0, information, 1.0)
        return ratio


class Branches(Splits):
    """`Splits`, with aggregates of the branch that now stands under each node."""

    def sum(self, values: Floats | float) -> Floats:
        """For each node, the sum of per-node ``values`` over the leaves of its branch."""
        return branch_totals(self._tree.end, np.broadcast_to(values, self._tree.n_nodes))

    @property
    def leaves(self) -> Floats:
        """The number of leaves in the branch."""
        return self.sum(1.0)

    @property
    def leaf_errors(self) -> Floats:
        """The training errors of the branch's leaves."""
        return self.sum(self.errors)
