"""The strategy that passes the best tree of each size, and the cutting of a tree to a limit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import MethodError, check_whole, validator
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.core.watching import Searched, searched
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.goal import Goal, tighter
from treesearch.fitting.validation import sizes_up_to
from treesearch.pruning import costs
from treesearch.pruning.allowed_cuts import AllowedCuts
from treesearch.pruning.applying import Applier
from treesearch.pruning.evaluations import Evaluation, LeafCost
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.scoring import leaf_costs
from treesearch.pruning.size_tables import Replacement, SizeTables
from treesearch.pruning.space import TreeSpace
from treesearch.tree.shape import branch_totals, topmost
from treesearch.tree.tree import Tree


class _SizeLimits(NamedTuple):
    """The most leaves and the most tests on a path. None is no limit."""

    leaves: int | None
    depth: int | None

    def and_those_of(self, goal: Goal) -> _SizeLimits:
        leaves = tighter(self.leaves, goal.max_leaves)
        return _SizeLimits(leaves, tighter(self.depth, goal.max_depth))

    def allow(self, tree: Tree) -> bool:
        too_many = self.leaves is not None and tree.n_leaves > self.leaves
        too_deep = self.depth is not None and tree.depth > self.depth
        return not (too_many or too_deep)

    def out_of_reach(self, operators: Sequence[Operator]) -> MethodError:
        named = {"max_leaves": self.leaves, "max_depth": self.depth}
        limits = [f"{name}={limit}" for name, limit in named.items() if limit is not None]
        return MethodError(
            f"{list(operators)} can make no tree of finite cost within {' and '.join(limits)}; "
            "raise the limit, or allow more cuts"
        )


@frozen
class EverySize:
    """Find the tree of best f at each size, and pass them from the largest to the smallest.

    It weighs every move at the root. Under a leaf cost, it also weighs the exact best pruning of
    each size that the operators allow. There, an operator that does not apply at the root is tried
    at its topmost sites. Past 20 leaves, each size tried is about a seventh more than the last.

    A tree that is no better than a smaller one is passed over. A selection then picks among the
    rest, and cross-validation matches them by size.

    Attributes:
        max_leaves: The largest size. If `prune` is given a limit too, the tighter one holds.
        max_depth: The most tests on a path.
    """

    max_leaves: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    max_depth: int | None = field(default=None, validator=validator(check_whole, 0, optional=True))
    requires: ClassVar[frozenset[str]] = frozenset({"value", "places"})
    ends: ClassVar[bool] = True
    descends: ClassVar[str] = "by size"

    def search(self, space: Searched[Tree], start: Tree) -> Iterator[Move[Tree]]:
        space = searched(space)
        space.announce("by size")
        asked = _SizeLimits(self.max_leaves, self.max_depth)
        limits = asked.and_those_of(space.evidence.goal)
        best = _best_of_each_size(space, start, limits)
        # The goal's own limits are not checked here, since the result is cut to them afterwards.
        if not best and not asked.allow(start):
            raise limits.out_of_reach(space.operators)
        state = start
        for move in reversed(best):
            yield move if state is start else space.jump(state, move.state, "resize")
            state = move.state


def _best_of_each_size(space: Searched[Tree], start: Tree, limits: _SizeLimits) -> list[Move[Tree]]:
    """Moves from the start, by rising size, each to a tree that is better than all smaller ones."""
    moves = [*space.moves_at(start, int(start.ids[0])), *_moves_to_prunings(space, start, limits)]
    best: list[Move[Tree]] = []
    value_to_beat = -math.inf
    for move in sorted(moves, key=lambda move: (move.size, -move.gain)):
        value = space.recall(move.state)
        if value is not None and difference(value, value_to_beat) > 0 and limits.allow(move.state):
            best.append(move)
            value_to_beat = value
    return best


def _moves_to_prunings(space: Searched[Tree], start: Tree, limits: _SizeLimits) -> list[Move[Tree]]:
    """Moves from the start to its best pruning of each size.

    Those can be planned only under a leaf cost, and with operators that cut or replace branches.
    Otherwise the one move keeps the tree as it is.
    """
    cost = space.evaluation
    if not isinstance(cost, LeafCost):
        return [space.jump(start, start, "keep")]
    cuts = AllowedCuts(space.appliers)
    others = [applier for applier in space.appliers if applier not in cuts.cutters]
    replacements = _replacements(others, start, cost, space.evidence, limits)
    if not (cuts.cutters or replacements):
        return [space.jump(start, start, "keep")]

    as_leaf, as_split = leaf_costs(cost, NodeTable(start, space.evidence))
    as_leaf = np.where(cuts.can_be_leaves(start), as_leaf, np.inf)
    if limits.depth is not None:
        as_split = np.where(start.node_depth < limits.depth, as_split, np.inf)
    most_leaves = start.n_leaves
    for branches in replacements.values():
        most_leaves += max(replacement.branch.n_leaves for replacement in branches)
    sizes = sizes_up_to(min(limits.leaves or most_leaves, most_leaves))
    tables = SizeTables(start, as_leaf, as_split, int(sizes[-1]), replacements)
    trees = tables.best_within(sizes)
    reachable = [tree for tree in trees if replacements or cuts.can_reach(start, tree)]
    return [space.jump(start, tree, "prune") for tree in reachable]


def _replacements(
    appliers: Sequence[Applier], tree: Tree, cost: LeafCost, evidence: Evidence, limits: _SizeLimits
) -> dict[int, list[Replacement]]:
    """By position, the branches that operators make at their topmost sites below the root."""
    replacements: dict[int, list[Replacement]] = {}
    for applier in appliers:
        sites = applier.sites(tree)
        if sites[0]:  # Its moves at the root are weighed as they are.
            continue
        for at in topmost(tree.end, sites):
            for made in applier.made(tree, at):
                branch = made.branch(made.ids[at])
                if limits.depth is not None and tree.node_depth[at] + branch.depth > limits.depth:
                    continue
                totals = branch_totals(made.end, *leaf_costs(cost, NodeTable(made, evidence)))
                replacements.setdefault(at, []).append(Replacement(branch, float(totals[at])))
    return replacements


def cut_to_limits(
    tree: Tree, operators: Sequence[Operator], evaluation: Evaluation, evidence: Evidence
) -> Tree:
    """The tree if it is within the goal's limits, and else its best pruning that is.

    The best is that of the method's own leaf cost, or else of the training loss. Only the method's
    own cuts are made, unless it has no operator that cuts.
    """
    limits = _SizeLimits(evidence.goal.max_leaves, evidence.goal.max_depth)
    if limits.allow(tree):
        return tree
    cuts = AllowedCuts(Applier(operator, evidence) for operator in operators)
    cutters = [cutter.operator for cutter in cuts.cutters] or [Prune()]
    # A method with no operators, such as "none", has a cost only for form's sake.
    cost = evaluation if isinstance(evaluation, LeafCost) and operators else costs.training_loss()
    space = Searched(TreeSpace(cutters, cost, evolve(evidence, tree=tree)))
    best = _best_of_each_size(space, tree, limits)
    if not best:
        raise limits.out_of_reach(cutters)
    return best[-1].state
