"""The operator that grows a node's branch anew, at every size."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from treesearch.constraints.protocol import limits_of
from treesearch.constraints.splits import pinned_splits, total_weight
from treesearch.core.errors import (
    MethodError,
    check_count_or_auto,
    check_number,
    check_whole,
    validator,
)
from treesearch.core.values import Array, Bools, Floats, Ints, fields_may_be_added
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.goal import Goal, tighter
from treesearch.fitting.validation import sizes_up_to
from treesearch.growing.alternatives import Alternatives, Stopping
from treesearch.growing.binning import Bins
from treesearch.growing.screening import LEAST_COLUMNS, useful_columns
from treesearch.growing.split_limits import SplitLimits, usable_features
from treesearch.pruning import costs
from treesearch.pruning.evaluations import LeafCost, as_evaluation
from treesearch.pruning.node_tables import Recounted, UnavailableError
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.split_tests import NONE
from treesearch.tree.tree import Tree, impurity_falls

_BINS = 64
_USUAL_LEAVES = 512
_USUAL_LOOKAHEAD = (6, 3, 2)
_SHALLOW, _SHALLOW_LOOKAHEAD = 3, (24, 16)
"""Down to this depth there are few nodes, so many more tests can be tried at each."""
_REFINED_DEPTH = 5
"""By default, the local search runs only if the depth is limited to this or less."""
_REFINED_FEATURES = 32
"""How many of the best features the local search is given."""
_EFFORT_WHEN_TAUGHT = 0.25
"""A closer fit to synthetic rows takes time in every fold, and hardly helps on new rows."""


class _Priced(NamedTuple):
    """Some alternatives, each node's cost as a leaf, each test's cost, and the limits they keep."""

    alternatives: Alternatives
    as_leaf: Floats
    as_split: Floats
    limits: SplitLimits


def _as_widths(given: int | Iterable[int]) -> tuple[int, ...]:
    widths = tuple(given) if isinstance(given, Iterable) else (given,)
    for width in widths:
        check_whole("each of lookahead", width, 1)
    return widths


def _as_leaf_cost(given: object) -> LeafCost:
    cost = as_evaluation(given)
    if not isinstance(cost, LeafCost):
        raise MethodError(f"the cost of Regrow must be a LeafCost; got {given!r}")
    return cost


@fields_may_be_added
@frozen
class Regrow:
    """Put the best new branch of each size in a node's place, with tests as `Binary` makes them.

    Near its top, a branch tries several tests, and keeps whichever leads to the least cost at that
    size. Half of them are the purest. Half also part the rows evenly, as a small tree often must.

    Attributes:
        cost: What a leaf costs, from its counts and depth, and what a split costs. By default it is
            the errors. For numbers, a cost that reads the rows gives way to the squared error.
        max_leaves: The most leaves in the branch. With None, it is the limit given to `prune`, or
            else 512. Of two limits the tighter holds.
        max_depth: The most tests on a path from the root.
        lookahead: How many tests to try at the branch's first level, its second, and so on. With
            none, growing is greedy. The time grows as their product. None picks them by the depth.
        min_leaf: The least weight in a leaf.
        effort: How long to go on improving the best branch, by a local search on the exact values.
            1 is about half a second, and 0 is no search. None is 0, unless the lookahead is None
            too and the depth is limited to 5 or less. Then it is 1, or 0.25 with a teacher.
        columns: How many columns may be tested; the most useful are chosen first. None is all.
            "auto" is 4 for each leaf, but at least 64 and at most a tenth of the rows, if the
            table has over twice as many.
    """

    cost: LeafCost = field(factory=costs.training_loss, converter=_as_leaf_cost)
    max_leaves: int | None = field(
        default=_USUAL_LEAVES, kw_only=True, validator=validator(check_whole, 1, optional=True)
    )
    max_depth: int | None = field(
        default=None, kw_only=True, validator=validator(check_whole, 0, optional=True)
    )
    lookahead: tuple[int, ...] | None = field(
        default=_USUAL_LOOKAHEAD, kw_only=True, converter=optional(_as_widths)
    )
    min_leaf: float = field(
        default=2, kw_only=True, validator=validator(check_number, 0, strict=True)
    )
    effort: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, optional=True)
    )
    columns: int | Literal["auto"] | None = field(
        default=None, kw_only=True, validator=validator(check_count_or_auto, optional=True)
    )
    name: ClassVar[str] = "regrow"
    effect: ClassVar[str] = "rewrite"
    local: ClassVar[bool] = True
    needs: ClassVar[tuple[str, ...]] = ("evidence", "train")

    @property
    def follows_goal(self) -> bool:
        """Whether its cost serves the metric that `prune` is given."""
        return self.cost.follows_goal

    @property
    def any_columns(self) -> bool:
        """Whether its cost is the same for every feature."""
        return self.cost.any_columns

    def sites(self, tree: Tree) -> Bools:
        is_shallow = self.max_depth is None or tree.node_depth < self.max_depth
        return np.asarray((tree.impurity > 0) & is_shallow)

    def apply(self, tree: Tree, node: int, evidence: Evidence) -> Iterator[Tree]:
        at = tree.position(node)
        rows = tree.rows_at(node, evidence.counted)
        real = None if evidence.as_given is None else tree.rows_at(node, evidence.as_given)
        most_leaves = tighter(self.max_leaves, evidence.goal.max_leaves) or _USUAL_LEAVES
        stopping = self._stopping(most_leaves, int(tree.node_depth[at]), evidence.goal)
        limits = self._limits(tree, evidence, most_leaves)
        # The thresholds of other branches are left out, so that the moves here are local.
        bins = Bins(rows, _BINS, like=tree.branch(node), limits=limits)
        grow = partial(Alternatives, rows, bins, self._widths(evidence.goal), stopping, real=real)
        alternatives, as_leaf, as_split, limits = self._priced(grow, limits, tree, at, evidence)
        for branch in alternatives.best_trees(as_leaf, as_split, sizes_up_to(most_leaves)):
            yield tree.replace(node, branch)

        effort = self._effort(evidence)
        starts = alternatives.best_by_first_test(as_leaf, as_split, most_leaves) if effort else []
        if not starts:
            return
        from treesearch.growing.refining import Refiner

        counts_errors, penalises_size = _kind_of_cost(alternatives, as_leaf, as_split)
        features = _best_features(alternatives)
        refiner = Refiner(
            rows, starts, features, stopping, limits, real, counts_errors=counts_errors
        )
        # A cost that penalises size has chosen the size of the starts, so none is filled up.
        fill_up_to = 0 if penalises_size else most_leaves
        refined = refiner.best_tree(fill_up_to, effort, evidence.seed)
        yield tree.replace(node, refined)

    def _priced(
        self,
        grow: Callable[[SplitLimits], Alternatives],
        limits: SplitLimits,
        tree: Tree,
        at: int,
        evidence: Evidence,
    ) -> _Priced:
        """Grow the alternatives to the branch at a position, and work out what they cost.

        Deep nodes try only one test, so a feature that is too dear would hide all others. Such a
        feature is banned, and the alternatives are grown again.
        """
        while True:
            alternatives = grow(limits)
            as_leaf = self._leaf_costs(alternatives, tree, at, evidence)
            as_split = self._split_costs(alternatives, tree, at, evidence)
            too_dear = _never_worth_testing(alternatives, as_leaf, as_split)
            if not len(too_dear):
                return _Priced(alternatives, as_leaf, as_split, limits)
            limits = _also_without(limits, [tree.schema.names[f] for f in too_dear])

    def _effort(self, evidence: Evidence) -> float:
        """The effort of the local search: the one that was set, or else the default."""
        if self.effort is not None:
            return self.effort
        max_depth = tighter(self.max_depth, evidence.goal.max_depth)
        if self.lookahead is not None or max_depth is None or max_depth > _REFINED_DEPTH:
            return 0.0
        real = evidence.as_given
        has_synthetic_rows = real is not None and len(evidence.counted) > len(real)
        return _EFFORT_WHEN_TAUGHT if has_synthetic_rows else 1.0

    def _limits(self, tree: Tree, evidence: Evidence, most_leaves: int) -> SplitLimits:
        """The limits on new splits, from the constraints and from ``columns``.

        If at most k features may be tested, all are banned but the k that matter most in a greedy
        trial tree. That is grown on all the rows, so that every branch gets the same features.
        """
        constraints = evidence.goal.constraints
        limits = limits_of(constraints, tree.schema, total_weight(tree, evidence.real_rows))
        limits = self._on_useful_columns(limits, evidence, most_leaves)
        if limits.max_features is None:
            return limits
        rows = evidence.counted
        n_leaves = max(most_leaves, 2 * limits.max_features)
        stopping = self._stopping(n_leaves, 0, evidence.goal)
        bins = Bins(rows, _BINS, limits=limits)
        grow = partial(Alternatives, rows, bins, (), stopping, real=evidence.as_given)
        if self.cost.split is None:
            greedy = grow(limits)
            as_leaf, as_split = greedy.impurity, np.zeros(len(greedy.features))
        else:  # No place should go to a feature that is too dear to be tested.
            greedy, as_leaf, as_split, _ = self._priced(grow, limits, tree, 0, evidence)
        [trial] = greedy.best_trees(as_leaf, as_split, np.array([n_leaves]))
        importance = impurity_falls(trial)
        importance[tree.feature[pinned_splits(tree, constraints)]] = np.inf
        left_out = np.argsort(-importance, kind="stable")[limits.max_features :]
        return _also_without(limits, [tree.schema.names[f] for f in left_out])

    def _on_useful_columns(
        self, limits: SplitLimits, evidence: Evidence, most_leaves: int
    ) -> SplitLimits:
        """The limits, with a ban on all but the most useful of the columns that they allow."""
        rows = evidence.real_rows
        if self.columns is None or rows is None:
            return limits
        usable = usable_features(limits, rows.schema)
        if self.columns == "auto":
            levels = self._stopping(most_leaves, 0, evidence.goal).max_depth
            n_leaves = min(most_leaves, 2**levels)
            count = max(min(4 * n_leaves, len(rows) // 10), LEAST_COLUMNS)
            is_wide = usable.sum() > 2 * count
        else:
            count = self.columns
            is_wide = usable.sum() > count
        if not is_wide:
            return limits
        left_out = usable.copy()
        left_out[useful_columns(rows, count, usable)] = False
        return _also_without(limits, [rows.schema.names[f] for f in np.flatnonzero(left_out)])

    def _stopping(self, most_leaves: int, depth_of_node: int, goal: Goal) -> Stopping:
        levels = most_leaves - 1
        max_depth = tighter(self.max_depth, goal.max_depth)
        if max_depth is not None:
            levels = min(levels, max(max_depth - depth_of_node, 0))
        # A test that gains a small part of an average leaf's impurity cannot earn its place.
        return Stopping(float(self.min_leaf), levels, least_gain=1 / (16 * most_leaves))

    def _widths(self, goal: Goal) -> tuple[int, ...]:
        """How many tests to try at each level: ``lookahead``, or else what suits the depth."""
        if self.lookahead is not None:
            return self.lookahead
        max_depth = tighter(self.max_depth, goal.max_depth)
        is_shallow = max_depth is not None and max_depth <= _SHALLOW
        return _SHALLOW_LOOKAHEAD if is_shallow else _USUAL_LOOKAHEAD

    def _leaf_costs(
        self, alternatives: Alternatives, tree: Tree, at: int, evidence: Evidence
    ) -> Floats:
        table = _NewNodes(tree, evidence, at, alternatives, np.arange(len(alternatives.depth)))
        try:
            return leaf_costs(evolve(self.cost, split=None), table)[0]
        except UnavailableError:
            if tree.schema.is_regression:
                return alternatives.impurity
            raise self._reads_too_much() from None

    def _split_costs(
        self, alternatives: Alternatives, tree: Tree, at: int, evidence: Evidence
    ) -> Floats:
        n_tests = len(alternatives.features)
        if self.cost.split is None or not n_tests:
            return np.zeros(n_tests)
        of_splits = evolve(self.cost, cost=_nothing)
        try:
            return leaf_costs(of_splits, _NewSplits(tree, evidence, at, alternatives))[1][:n_tests]
        except UnavailableError:
            raise self._reads_too_much() from None

    def _reads_too_much(self) -> MethodError:
        return MethodError(f"the cost of {self!r} may read only a leaf's counts and depth")


def _also_without(limits: SplitLimits, names: list[str]) -> SplitLimits:
    return evolve(limits, without=limits.without.union(names))


def _kind_of_cost(
    alternatives: Alternatives, as_leaf: Floats, as_split: Floats
) -> tuple[bool, bool]:
    """Two facts about a cost: whether it counts errors, and whether it penalises size.

    The first holds if every leaf costs its errors plus the same constant. The second holds if some
    test that was tried costs more, with its two leaves, than its node does as a leaf.
    """
    counts = alternatives.counts
    rounding = 1e-9 * counts[0].sum()
    is_finite = np.isfinite(as_leaf).all()
    errors = counts.sum(axis=1) - counts.max(axis=1)
    counts_errors = is_finite and counts.shape[1] > 1 and np.ptp(as_leaf - errors) <= rounding
    # Test t leads to the nodes 2t + 1 and 2t + 2.
    after_split = as_leaf[1::2] + as_leaf[2::2] + as_split
    penalises_size = (after_split > as_leaf[alternatives.tested_nodes] + rounding).any()
    return bool(counts_errors), bool(penalises_size)


def _best_features(alternatives: Alternatives) -> Ints:
    """The features whose tests gain most in all."""
    gains = np.bincount(alternatives.features, np.maximum(alternatives.gains, 0))
    best = np.argsort(-gains, kind="stable")[:_REFINED_FEATURES]
    return np.asarray(best[gains[best] > 0])


def _nothing(_: object) -> float:
    return 0.0


def _never_worth_testing(alternatives: Alternatives, as_leaf: Floats, as_split: Floats) -> Ints:
    """The features of which every test tried costs more than its node does as a leaf."""
    is_too_dear = (as_split > 0) & (as_split > as_leaf[alternatives.tested_nodes])
    features = alternatives.features
    return np.setdiff1d(features[is_too_dear], features[~is_too_dear])


class _NewNodes(Recounted):
    """Some nodes of the `Alternatives` that may replace the branch at a position."""

    def __init__(
        self, tree: Tree, evidence: Evidence, at: int, alternatives: Alternatives, nodes: Ints
    ) -> None:
        depth = alternatives.depth[nodes] + tree.node_depth[at]
        super().__init__(tree, evidence, np.full(len(nodes), at), alternatives.counts[nodes], depth)
        if tree.schema.is_regression:
            self.squared_error = alternatives.impurity[nodes]

    @property
    def impurity(self) -> Floats:
        return self.squared_error / self.n if self.tree.schema.is_regression else super().impurity


class _NewSplits(_NewNodes):
    """Each test of some `Alternatives` as a split, and then all their children as leaves."""

    def __init__(self, tree: Tree, evidence: Evidence, at: int, alternatives: Alternatives) -> None:
        self._n_tests = len(alternatives.features)
        children = np.arange(1, 2 * self._n_tests + 1)
        nodes = np.append(alternatives.tested_nodes, children)
        super().__init__(tree, evidence, at, alternatives, nodes)
        self._tests = [alternatives.test(index)[0] for index in range(self._n_tests)]

    def _then_leaves(self, of_tests: list[float], of_a_leaf: float) -> Array:
        """A value for each node of this table: the tests' own, and then one for all the leaves."""
        return np.append(of_tests, np.full(2 * self._n_tests, of_a_leaf))

    @property
    def family(self) -> Ints:
        return np.append(np.full(self._n_tests, -1), np.arange(self._n_tests).repeat(2))

    @property
    def is_leaf(self) -> Bools:
        return self.family >= 0

    @property
    def feature(self) -> Ints:
        return self._then_leaves([test.feature for test in self._tests], -1)

    @property
    def kind(self) -> Array:
        return self._then_leaves([test.kind for test in self._tests], NONE)

    @property
    def threshold(self) -> Floats:
        return self._then_leaves([test.threshold for test in self._tests], np.nan)

    @property
    def arity(self) -> Ints:
        return np.where(self.is_leaf, 0, 2)
