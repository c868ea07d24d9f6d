"""What a sum of trees is allowed to be, under the user's constraints and the large model's own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from treesearch.compression.large_model import LargeModel
from treesearch.compression.state import TreeSum
from treesearch.constraints.monotone import signs_of_outputs
from treesearch.constraints.protocol import Constraint, KeepsTop, limits_of
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, name_of
from treesearch.core.values import Bools, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.growing.binary import Binary
from treesearch.growing.split_limits import SplitLimits, usable_features
from treesearch.tree.tree import impurity_falls

_RANKING_DEPTH = 8
"""For a model without trees, one tree of this depth ranks the features."""


@frozen(eq=False, slots=False)
class AllowedSums:
    """The constraints on a sum, as arrays.

    Attributes:
        schema: The features.
        limits: The banned features, the allowed thresholds, and the features that have a direction.
        signs: Features × outputs: the direction in which each score must go, or 0.
        groups: Groups × features. The features on a path must be in one group, if there are any.
        constraints: The user's, as they were given.
    """

    schema: Schema
    limits: SplitLimits
    signs: Ints
    groups: Bools
    constraints: Sequence[Constraint]

    @cached_property
    def is_monotone(self) -> bool:
        return bool(self.signs.any())

    def node_signs(self, state: TreeSum) -> Ints:
        """Nodes × width: the order that each split must keep, or 0 if it need keep none.

        At +1 its second branch may not be below its first, and at −1 it may not be above.
        """
        outputs = state.output[:, None] + np.arange(state.width)
        # A test that only asks whether a value is missing puts no order on its branches.
        has_order = (state.feature >= 0) & (state.threshold != np.inf)
        return np.where(has_order[:, None], self.signs[state.feature[:, None], outputs], 0)

    def features_at(self, state: TreeSum) -> Bools:
        """Nodes × features: what a node may test, given the tests above it."""
        return np.asarray(self._groups_open(state).astype(np.float32) @ self.groups > 0)

    def _groups_open(self, state: TreeSum) -> Bools:
        """Nodes × groups: whether a group has every feature that is tested above the node."""
        parents_feature = state.feature[state.parent]
        is_outside = ~self.groups.T[parents_feature] & (state.parent >= 0)[:, None]
        return np.asarray(state.path_sums(is_outside.astype(np.float64)) == 0)

    def mended(self, state: TreeSum) -> TreeSum:
        """The state with round thresholds, and cut at each split that is not allowed."""
        has_rules = (
            self.limits.without or self.limits.rounding or self.is_monotone or len(self.groups)
        )
        if not (has_rules and state.n_nodes):
            return state
        state = self._with_round_thresholds(state)
        is_split = state.feature >= 0
        blocked: Bools = ~usable_features(self.limits, self.schema)[state.feature]
        # Rounding gives NaN where no threshold nearby is allowed.
        blocked |= np.isnan(state.threshold) & ~self.schema.nominal[state.feature]
        if len(self.groups):
            may_test = self.features_at(state)
            blocked |= ~np.take_along_axis(may_test, state.feature[:, None], axis=1)[:, 0]
        # Categories with a direction may be parted only into the lower and the higher ones.
        has_order = self.schema.nominal[state.feature] & self.signs[state.feature].any(axis=1)
        for at in np.flatnonzero(is_split & has_order).tolist():
            first_values = sorted(state.subsets[at])
            if first_values != list(range(len(first_values))):
                blocked[at] = True
        return state.cut(blocked & is_split) if (blocked & is_split).any() else state

    def _with_round_thresholds(self, state: TreeSum) -> TreeSum:
        thresholds = state.threshold.copy()
        for f in np.unique(state.feature[np.isfinite(thresholds)]).tolist():
            rounding = self.limits.rounding.get(self.schema.names[f])
            if rounding is not None:
                splits = (state.feature == f) & np.isfinite(thresholds)
                thresholds[splits] = rounding(thresholds[splits])
        moved = np.isfinite(state.threshold) & (thresholds != state.threshold)
        if not moved.any():
            return state
        # Rows are carried from one state to the next by the nodes' ids, so these get new ones.
        ids = state.unused_id + np.arange(state.n_nodes)
        return evolve(
            state, threshold=thresholds, ids=ids, unused_id=state.unused_id + state.n_nodes
        )


def allowed_sums(
    large: LargeModel, constraints: Sequence[Constraint], train: Dataset, full_schema: Schema
) -> AllowedSums:
    """What is allowed. The constraints name the features of ``full_schema``, which may be more."""
    schema = large.shell.schema
    n_outputs = len(large.shell.base)
    signs = {name: [sign] * n_outputs for name, sign in large.constraints.directions.items()}
    for constraint in constraints:
        limits = limits_of([constraint], full_schema, train.weights.sum())
        if implements(constraint, KeepsTop) or limits.min_rows or limits.min_events:
            raise MethodError(
                f"{name_of(constraint)} is for one tree, and a compression cannot keep it; leave "
                "it out, or use TreeClassifier or TreeRegressor with the model as the teacher"
            )
        for name, sign in limits.directions.items():
            wanted = signs_of_outputs(large.shell, sign, limits.direction_class)
            if signs.setdefault(name, wanted) != wanted:
                raise MethodError(
                    f"{name_of(constraint)} contradicts the direction that {name!r} already has, "
                    "from the model or from another constraint; leave it out"
                )

    limits = limits_of(constraints, full_schema, train.weights.sum())
    # The bins need to know only which features have a direction; ``signs`` says which way.
    limits = evolve(limits, directions=dict.fromkeys(signs, 1))
    if limits.max_features is not None:
        limits = evolve(limits, without=limits.without | _least_useful(large, train, limits))
    by_feature = [signs.get(name, [0] * n_outputs) for name in schema.names]
    groups = [[name in group for name in schema.names] for group in large.constraints.groups]
    return AllowedSums(
        schema,
        limits,
        np.array(by_feature, np.int64).reshape(len(by_feature), n_outputs),
        np.array(groups, bool).reshape(len(groups), len(schema.names)),
        constraints,
    )


def _least_useful(large: LargeModel, train: Dataset, limits: SplitLimits) -> frozenset[str]:
    """The features to ban, so that only the ``max_features`` most important remain."""
    if large.whole is None:
        importance = impurity_falls(Binary(max_depth=_RANKING_DEPTH)(train))
    else:
        importance = large.whole.importances
    names = train.schema.names
    best_first = np.argsort(-importance, kind="stable")
    ranked = [names[f] for f in best_first if names[f] not in limits.without]
    return frozenset(ranked[limits.max_features :])
