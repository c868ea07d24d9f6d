"""How a pruning method keeps constraints: where it starts, and which moves it may take."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from attrs import evolve

from treesearch.constraints.features import tested_features
from treesearch.constraints.growing import (
    ConstrainedGrower,
    in_float64,
    pinned_top,
    with_round_cuts,
)
from treesearch.constraints.mending import (
    check_kept,
    cut_to_keep,
    of_shape,
    without_blocked_splits,
)
from treesearch.constraints.protocol import (
    ChecksSplits,
    Constraint,
    KeepsTop,
    broken,
    limits_of,
    steers,
)
from treesearch.constraints.splits import blocked_splits, pinned_splits, total_weight
from treesearch.core.declarations import implements
from treesearch.core.errors import DataWarning, MethodError, name_of
from treesearch.core.space import Move, StrategyTraits
from treesearch.core.trace import Trace, with_prelude
from treesearch.core.watching import Searched
from treesearch.fitting.evidence import Evidence
from treesearch.growing.binary import Binary
from treesearch.growing.choice import default_grower
from treesearch.pruning.allowed_cuts import AllowedCuts
from treesearch.pruning.applying import Applier
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Operator, effect_of, rewrites
from treesearch.pruning.space import OPTIMUM, TreeSpace
from treesearch.tree.tree import Tree


def with_pinned_top(evidence: Evidence) -> Evidence:
    """Evidence whose tree and grower begin with the splits that a constraint pins, if any does.

    A tree that begins otherwise is grown again. Constraints that contradict each other are refused.
    """
    tree, rows, constraints = evidence.tree, evidence.real_rows, evidence.goal.constraints
    pins = [each for each in constraints if implements(each, KeepsTop)]
    steering = [each for each in of_shape(constraints) if steers(each)]
    top = tree.cut_at(~pinned_splits(tree, constraints))  # One leaf, if no pin matches the tree.
    broken(top, constraints, rows)  # Each constraint refuses a table that it does not suit.
    _check_directions_agree(constraints, tree)
    must_regrow = bool(pins) and bool(broken(top, steering, rows))
    if must_regrow:
        if rows is None:
            raise MethodError(
                f"the tree does not begin as {name_of(pins[0])} and any other constraints say; "
                "give train=, so that it can be grown again"
            )
        top = pinned_top(constraints, rows) or top
    check_kept(top, steering, rows)
    if not pins:
        return evidence
    _check_top_is_within_limits(pins[0], top, evidence)

    grower = evidence.grower or default_grower(tree.schema)
    grower = grower.grower if isinstance(grower, ConstrainedGrower) else grower
    under_top = ConstrainedGrower(grower, constraints)
    if must_regrow:
        assert evidence.train is not None
        tree = evolve(under_top(evidence.train), decision=tree.decision)
    return evolve(evidence, tree=tree, unpruned=tree, grower=under_top)


def _check_directions_agree(constraints: Sequence[Constraint], tree: Tree) -> None:
    """Refuse two constraints that give one feature opposite directions for the same class."""
    first_said: dict[tuple[str, int], tuple[int, Constraint]] = {}
    for constraint in constraints:
        limits = limits_of([constraint], tree.schema, float(tree.n[0]))
        for name, sign in limits.directions.items():
            key = name, limits.direction_class
            earlier_sign, earlier = first_said.setdefault(key, (sign, constraint))
            if earlier_sign != sign:
                raise MethodError(
                    f"{name_of(earlier)} and {name_of(constraint)} contradict each other on "
                    f"{name!r}; give it one direction"
                )


def _check_top_is_within_limits(pin: Constraint, top: Tree, evidence: Evidence) -> None:
    goal = evidence.goal
    for name, limit, needed in (
        ("max_leaves", goal.max_leaves, top.n_leaves),
        ("max_depth", goal.max_depth, top.depth),
    ):
        if limit is not None and needed > limit:
            raise MethodError(
                f"{name_of(pin)} and {name}={limit} contradict each other; raise it to {needed}"
            )


def allowed_start(method: Method, evidence: Evidence) -> Evidence:
    """Evidence whose tree has round thresholds, and is cut until the constraints allow its shape.

    Most constraints then hold for all its prunings too, so a kernel can search those as it is.
    """
    tree, rows, constraints = evidence.tree, evidence.real_rows, evidence.goal.constraints
    if not constraints:
        return evidence
    if any(map(rewrites, method.operators)):
        tree = in_float64(tree)
    if evidence.train is not None:
        limits = limits_of(constraints, tree.schema, total_weight(tree, rows))
        if limits.rounding:
            tree = with_round_cuts(tree, limits, evidence.counted)
    has_branch_to_graft = not tree.is_twig[0] and not tree.is_leaf[0]
    if (
        has_branch_to_graft
        and _searches_grafts_exactly(method)
        and all(_exact_search_can_keep(each, tree) for each in constraints)
    ):
        # A graft can lift a branch over a split that is not allowed, so none is cut beforehand.
        return evolve(evidence, tree=tree, unpruned=tree)
    tree = cut_to_keep(without_blocked_splits(tree, constraints, rows), constraints, rows)
    return evolve(evidence, tree=tree, unpruned=tree)


def from_given_tree(trace: Trace[Tree], given: Tree) -> Trace[Tree]:
    """The trace, with a first move from the given tree to the start that the constraints allow."""
    if given.n_nodes == trace.start.n_nodes and given.is_pruning_of(trace.start):
        return trace
    move = Searched(trace.space).jump(given, trace.start, "constrain")
    reason = "the search must start from a tree that keeps the constraints"
    if isinstance(trace.space, TreeSpace) and trace.space.evidence.as_given is not None:
        reason += "; the gain also reflects a change to a teacher's or reweighted rows"
    return with_prelude(trace, move, reason)


def _searches_grafts_exactly(method: Method) -> bool:
    is_exact = OPTIMUM in StrategyTraits.of(method.strategy).requires
    return is_exact and "graft" in map(effect_of, method.operators)


def _exact_search_can_keep(constraint: Constraint, tree: Tree) -> bool:
    """Whether the exact search with grafts can keep a constraint by itself.

    That search builds no trees while it plans. It judges each node alone, by its test and by the
    counts that grafts would give it.
    """
    if not steers(constraint):
        return False  # It has only ``violations``, which needs a built tree.
    if implements(constraint, ChecksSplits):
        return False  # Its verdict is on each split, but ``allows_splits`` needs a built tree too.
    limits = limits_of([constraint], tree.schema, float(tree.n[0]))
    compares_nodes = bool(limits.directions)
    counts_features_of_whole_tree = limits.max_features is not None
    return not (compares_nodes or counts_features_of_whole_tree)


def needs_guard(operators: Sequence[Operator], constraints: Sequence[Constraint]) -> bool:
    """Whether some move from an allowed tree could lead to one that is not."""
    if not constraints:
        return False
    only_simplify = all(effect_of(operator) in ("cut", "graft") for operator in operators)
    return not (only_simplify and all(map(steers, constraints)))


class GuardedSpace(TreeSpace):
    """The space of trees, without the moves that would break a constraint."""

    def moves(self, state: Tree) -> Iterable[Move[Tree]]:
        return list(filter(self._allows, super().moves(state)))

    def ranked(self, state: Tree) -> Iterable[Move[Tree]]:
        return filter(self._allows, super().ranked(state))

    def moves_of(self, applier: Applier, state: Tree, node: int) -> list[Move[Tree]]:
        return list(filter(self._allows, super().moves_of(applier, state, node)))

    def at_least(self, state: Tree) -> int:
        return 1  # Any pruning may be forbidden, so only the state itself is sure.

    def _allows(self, move: Move[Tree]) -> bool:
        tree, rows = move.state, self.evidence.real_rows
        constraints = self.evidence.goal.constraints
        if broken(tree, [each for each in constraints if not steers(each)], rows):
            return False
        if move.operator not in self.rewrites and move.landing is None:
            return True  # It has only made a leaf.
        is_blocked = blocked_splits(tree, constraints, rows) & ~pinned_splits(tree, constraints)
        if is_blocked.any():
            return False
        max_features = limits_of(constraints, tree.schema, float(tree.n[0])).max_features
        return max_features is None or len(tested_features(tree)) <= max_features


def warn_of_blocked_split(evidence: Evidence) -> bool:
    """Warn if a constraint blocks the best first split, and return whether it does.

    This explains a result of one leaf. The splits tried are the given tree's first, and the best
    binary split of the rows.
    """
    tree, rows = evidence.tree, evidence.real_rows
    stumps = [tree.cut_at(tree.node_depth == 1)]
    if rows is not None:
        stumps.append(Binary(max_depth=1)(rows))
    for stump in (stump for stump in stumps if stump.n_nodes > 1):
        for constraint in evidence.goal.constraints:
            for sentence in broken(stump, [constraint], rows):
                warnings.warn(
                    f"the tree is one leaf: {name_of(constraint)} blocked the best split, on "
                    f"{tested_features(stump)[0]!r}. {sentence} Loosen the constraint, or use a "
                    "method that looks for other splits, such as distil.",
                    DataWarning,
                    stacklevel=4,
                )
                return True
    return False


def warn_of_forbidden_leaves(
    tree: Tree, value: float | None, method: Method, evidence: Evidence
) -> None:
    """Warn if constraints have forced a leaf that the method's own parts would not allow.

    ``tree`` is the result, ``value`` its f, and ``evidence`` has the tree that it was cut from.
    """
    start = evidence.tree
    cuts = AllowedCuts(Applier(operator, evidence) for operator in method.operators)
    only_cuts = bool(cuts.cutters) and len(cuts.cutters) == len(method.operators)
    is_off_limits = ~cuts.can_be_leaves(start) if only_cuts else np.zeros(start.n_nodes, bool)
    if tree.leaf_nodes.intersection(start.ids[is_off_limits].tolist()):
        fault = f"a cut that {list(method.operators)} would not make"
    elif value == -math.inf:
        fault = "a leaf or a split of infinite cost"
    else:
        return
    warnings.warn(
        f"the tree keeps {list(evidence.goal.constraints)}, but has {fault}; loosen the "
        "constraints, or use a method that looks for other splits, such as distil",
        DataWarning,
        stacklevel=4,
    )
