"""The C4.5 grower."""

from __future__ import annotations

import math
import warnings
from typing import ClassVar, Literal

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import (
    DataError,
    DataWarning,
    check_choice,
    check_number,
    check_whole,
    validator,
)
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.growing.binary import Binary
from treesearch.growing.cart import Cart
from treesearch.growing.induction import Settings, induce, rank, too_fine, workspace_for
from treesearch.tree.cases import cases_of
from treesearch.tree.records import Origin
from treesearch.tree.shape import branch_totals
from treesearch.tree.split_tests import SPREAD, kinds_of
from treesearch.tree.tree import Tree

Criterion = Literal["gain-ratio", "gain", "gini"]


@frozen
class C45:
    """Grows multiway classification trees as C4.5 release 8 does. Call it on data.

    Attributes:
        criterion: What the winning test has most of.
        min_leaf: The weight that at least two branches of a test must have.
        max_depth: The most tests on a path, or None.
    """

    criterion: Criterion = field(
        default="gain-ratio", validator=validator(check_choice, ("gain-ratio", "gain", "gini"))
    )
    min_leaf: float = field(default=2, validator=validator(check_number, 0, strict=True))
    max_depth: int | None = field(default=None, validator=validator(check_whole, 0, optional=True))
    any_columns: ClassVar[bool] = True

    def __call__(self, data: Data) -> Tree:
        data = as_dataset(data)
        if data.schema.classes is None:
            raise DataError(
                f"the target {data.schema.target!r} is continuous, and C4.5 needs classes; grow a "
                'regression tree with Cart(), or load the data with task="classification"'
            )
        if not len(data):
            raise DataError("the table has no rows; give at least one")
        full = self._grow_in_full(data, len(data.schema.classes))
        is_impure_leaf = full.n_nodes == 1 and full.errors[0] > 0
        if is_impure_leaf and 10 * full.n[0] < len(data):
            warnings.warn(
                f"the tree is one leaf: its {len(data):,} rows weigh only {full.n[0]:.3g} in all, "
                "and a weight counts as that many rows; scale them to about 1 a row",
                DataWarning,
                stacklevel=3,
            )
        # C4.5 collapses a branch that makes no fewer training errors than a leaf would.
        branch_errors = branch_totals(full.end, full.errors)
        tree = full.cut_at(branch_errors >= full.errors - 1e-3)
        # The nodes are numbered afresh. From 0, `Tree` raises unused_id to just past the last id.
        return evolve(tree, ids=np.arange(tree.n_nodes), unused_id=0)

    def _grow_in_full(self, data: Dataset, n_classes: int) -> Tree:
        is_gini = self.criterion == "gini"
        settings = Settings(
            classes=n_classes,
            min_leaf=float(self.min_leaf),
            max_depth=-1 if self.max_depth is None else int(self.max_depth),
            by_ratio=self.criterion == "gain-ratio",
        )
        ranked = rank(data)
        work = workspace_for(data, ranked, n_classes, gini=is_gini)
        cases = cases_of(np.arange(len(data)), data.weights)
        end, feature, threshold, counts, needs_recount = induce(
            ranked, settings, work, data.y, cases
        )

        has_gaps = ranked.keys.min(axis=1) < 0
        origin = Origin(
            criterion="gini" if is_gini else "entropy",
            saw_unknowns=bool(has_gaps[feature[feature >= 0]].any()),
            too_fine=too_fine(ranked, feature, threshold),
        )
        tree = Tree(
            schema=data.schema,
            end=end,
            kind=kinds_of(feature, threshold),
            feature=feature,
            threshold=threshold,
            unknown=np.full(len(end), SPREAD),
            counts=counts.reshape(len(end), n_classes),
            ids=np.arange(len(end)),
            grower=self,
            origin=origin,
        )
        return tree.recount(data) if needs_recount else tree


def grow(
    data: Data,
    *,
    criterion: Criterion | None = None,
    min_leaf: float = 2,
    max_depth: int | None = None,
) -> Tree:
    """Grow an unpruned tree: by `C45` for classes, and by `Cart` for a numeric target.

    With the defaults, a classification tree is that of Weka's ``J48 -U``.

    Args:
        data: A dataset, or an (X, y) pair.
        criterion: For classes, what the winning test has most of; by default "gain-ratio".
            A regression tree is grown by squared error, and takes no criterion.
        min_leaf: The weight that at least two branches of a test must have. In a regression
            tree, the fewest rows in a leaf.
        max_depth: The most tests on a path, or None.

    >>> grow(([[1], [2], [3], [4]], ["a", "a", "b", "b"])).n_leaves
    2
    >>> grow(([[1], [2], [3], [4]], [0.25, 0.75, 7.25, 7.75])).predict([[1], [4]]).tolist()
    [0.5, 7.5]
    """
    # This checks the settings, whichever grower then uses them.
    c45 = C45("gain-ratio" if criterion is None else criterion, min_leaf, max_depth)
    data = as_dataset(data)
    if not data.schema.is_regression:
        return c45(data)
    if criterion is not None:
        raise DataError(
            f"the target {data.schema.target!r} is continuous, and the criterion {criterion!r} "
            'needs classes; leave criterion= out, or load the data with task="classification"'
        )
    if max_depth == 0:  # scikit-learn refuses this depth.
        return Binary(min_leaf, max_depth)(data)
    return Cart(min_samples_leaf=math.ceil(min_leaf), max_depth=max_depth)(data)
