"""The space of trees. This generic path builds each state, and defines what every method does."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import cast

import numpy as np
from attrs import frozen

from treesearch.core.clock import out_of_time
from treesearch.core.errors import MethodError
from treesearch.core.looks import BIG, itself
from treesearch.core.space import Move, ability
from treesearch.core.ties import best_first, difference, differences
from treesearch.core.values import Bools, Floats, Ints
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.applying import Applier
from treesearch.pruning.evaluations import Evaluation, LeafCost, Local, Vectorised
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.operators import (
    CUT,
    CUT_TWIG,
    GRAFT,
    Operator,
    form_of,
    grafts_only_largest,
    may_only_cut,
    rewrites,
)
from treesearch.pruning.scoring import cut_gains, leaf_costs, leaves_under, tree_function
from treesearch.tree.shape import branch_totals
from treesearch.tree.structure import cut_later, deferred_if_cut
from treesearch.tree.tree import Tree

_DRAWS = 30
"""How many nodes `sample` tries at random, before it goes through them all."""


def count_prunings(tree: Tree) -> int:
    """The exact number of prunings, the tree included: P(leaf) = 1, P(t) = 1 + ∏ P(child).

    Args:
        tree: The tree.
    """
    counts: list[int] = []
    for arity in reversed(tree.arity.tolist()):
        below = [counts.pop() for _ in range(arity)]
        counts.append(1 + math.prod(below) if arity else 1)
    return counts[0]


OPTIMUM = ability(
    "optimum",
    "a LeafCost, and operators that only cut; with Graft(), cuts must be allowed at every split",
)


def offers_of(operators: Sequence[Operator], evaluation: Evaluation) -> frozenset[str]:
    """The abilities that the space of these parts offers to a strategy."""
    offers = {"places"}
    if not isinstance(evaluation, Local):
        offers.add("value")
    if isinstance(evaluation, LeafCost) and _can_be_solved_exactly(operators):
        offers.add(OPTIMUM)
    return frozenset(offers)


def _can_be_solved_exactly(operators: Sequence[Operator]) -> bool:
    if any(form_of(operator) == GRAFT for operator in operators):
        # The sites of a user's cuts cannot be asked about branches that grafts have yet to make.
        have_known_sites = all(form_of(each) in (CUT, CUT_TWIG, GRAFT) for each in operators)
        return have_known_sites and not any(map(grafts_only_largest, operators))
    return all(map(may_only_cut, operators))


class Scored:
    """One state under an evaluation. Each figure is worked out when it is first read."""

    def __init__(self, tree: Tree, space: "TreeSpace") -> None:
        self.tree = tree
        # The space is not kept: a cycle with it would hold the rows in memory after the search.
        self._evidence = space.evidence
        self._evaluation = space.evaluation
        self._table = NodeTable(tree, space.evidence)
        self._sites: dict[Applier, Bools] = {}

    @cached_property
    def costs(self) -> tuple[Floats, Floats]:
        """What each node costs as a leaf, and as a split."""
        return leaf_costs(cast(LeafCost, self._evaluation), self._table)

    @cached_property
    def totals(self) -> Floats:
        """What the branch under each node costs."""
        return branch_totals(self.tree.end, *self.costs)

    @cached_property
    def value(self) -> float:
        if isinstance(self._evaluation, LeafCost):
            return 0.0 - float(self.totals[0])  # A minus sign alone would make −0.0 of no cost.
        return tree_function(self._evaluation, self._evidence)(self.tree)

    @cached_property
    def cut_gains(self) -> Floats:
        if isinstance(self._evaluation, LeafCost):
            return differences(self.totals, self.costs[0])
        return cut_gains(cast(Local, self._evaluation), self._table)

    @cached_property
    def cut_sizes(self) -> Ints:
        """For each node, how many leaves the whole tree has once that node is cut."""
        return (self.tree.n_leaves + 1 - leaves_under(self.tree)).astype(np.int64)

    def sites(self, applier: Applier) -> Bools:
        if applier not in self._sites:
            self._sites[applier] = applier.sites(self.tree)
        return self._sites[applier]

    def gain_of(self, after: "Scored", at: int) -> float:
        """The gain of going to a state that differs from this in the branch at a position."""
        if isinstance(self._evaluation, LeafCost):
            return difference(float(self.totals[at]), float(after.totals[at]))
        return difference(after.value, self.value)


@frozen(eq=False)
class _Cuts:
    """One operator's cuts from a state, each made a `Move` only when it is asked for."""

    name: str
    state: Tree
    positions: Ints
    gains: Floats
    sizes: Ints

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: int) -> Move[Tree]:
        at = self.positions[index]
        state = self.state
        gain = float(self.gains[index])
        size = int(self.sizes[index])
        node = int(state.ids[at])
        if state.n_leaves < BIG:
            make = partial(_cut_at, state, at)
        else:  # A search may keep thousands of big states, so their arrays are built only if read.
            make = partial(cut_later, state, node, None, size)
        return Move(self.name, node, gain, size, state, make)


@frozen(eq=False)
class _RankedMoves:
    """Several operators' moves, the best first."""

    groups: list[_Cuts | list[Move[Tree]]]

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    def __iter__(self) -> Iterator[Move[Tree]]:
        gains = [g.gains if isinstance(g, _Cuts) else [m.gain for m in g] for g in self.groups]
        sizes = [g.sizes if isinstance(g, _Cuts) else [m.size for m in g] for g in self.groups]
        starts = np.cumsum([0, *map(len, self.groups)])
        # The empty list lets numpy join them even if there are no groups.
        for index in best_first(np.concatenate([[], *gains]), np.concatenate([[], *sizes])):
            group = np.searchsorted(starts, index, side="right") - 1
            yield self.groups[group][index - starts[group]]


def _cut_at(tree: Tree, at: int) -> Tree:
    return tree.cut_at(np.arange(tree.n_nodes) == at)


class TreeSpace:
    """States are trees, places are node ids, and size is the number of leaves."""

    def __init__(
        self, operators: Sequence[Operator], evaluation: Evaluation, evidence: Evidence
    ) -> None:
        self.operators = operators
        self.evaluation = evaluation
        self.evidence = evidence
        self.offers = offers_of(operators, evaluation)
        self.rewrites = frozenset(operator.name for operator in operators if rewrites(operator))
        self.appliers = [Applier(operator, evidence) for operator in operators]
        self.reaches_leaves = any(applier.reaches_leaves for applier in self.appliers)
        self._last = Scored(evidence.tree, self)

    def scored(self, state: Tree) -> Scored:
        """A state's figures. Those of the last state asked about are kept."""
        if self._last.tree is not state:
            self._last = Scored(state, self)
        return self._last

    def value(self, state: Tree) -> float | None:
        return self.scored(state).value if "value" in self.offers else None

    def size(self, state: Tree) -> int:
        return state.n_leaves

    def at_least(self, state: Tree) -> int:
        """A lower bound on the number of states within reach."""
        reaches_all = any((each.effect, each.where) in (CUT, CUT_TWIG) for each in self.appliers)
        return count_prunings(state) if reaches_all else 1

    def places(self, state: Tree, under: Hashable | None) -> Sequence[Hashable]:
        if under is None:
            positions = np.zeros(1, np.int64)
        else:
            positions = state.children_at(state.position(cast(int, under)))
        if not self.reaches_leaves:
            positions = positions[~state.is_leaf[positions]]
        return tuple(state.ids[positions].tolist())

    def moves(self, state: Tree) -> Iterable[Move[Tree]]:
        every = np.arange(state.n_nodes)
        groups = (self._moves(applier, state, every) for applier in self.appliers)
        return [move for group in groups for move in _listed(group)]

    def ranked(self, state: Tree) -> Iterable[Move[Tree]]:
        every = np.arange(state.n_nodes)
        return _RankedMoves([self._moves(applier, state, every) for applier in self.appliers])

    def moves_at(self, state: Tree, place: Hashable) -> Iterable[Move[Tree]]:
        node = cast(int, place)
        return [move for applier in self.appliers for move in self.moves_of(applier, state, node)]

    def sample(self, state: Tree, random: np.random.Generator) -> Move[Tree] | None:
        """A move of a random operator at a random node."""
        n_operators = len(self.appliers)
        for draw in _draws(self.count_nodes(state) * n_operators, random):
            node = self.node_at(state, draw // n_operators)
            if moves := self.moves_of(self.appliers[draw % n_operators], state, node):
                return moves[random.integers(len(moves))]
        return None

    def count_nodes(self, state: Tree) -> int:
        return state.n_nodes

    def node_at(self, state: Tree, position: int) -> int:
        return int(state.ids[position])

    def moves_of(self, applier: Applier, state: Tree, node: int) -> list[Move[Tree]]:
        """One operator's moves at one node."""
        return _listed(self._moves(applier, state, np.array([state.position(node)])))

    def _moves(self, applier: Applier, state: Tree, among: Ints) -> _Cuts | list[Move[Tree]]:
        """One operator's moves at the positions ``among``, wherever it applies."""
        scored = self.scored(state)
        name = applier.operator.name
        positions = among[scored.sites(applier)[among]]
        if applier.effect == "cut" and isinstance(self.evaluation, Vectorised) and len(positions):
            gains = scored.cut_gains[positions]
            return _Cuts(name, state, positions, gains, scored.cut_sizes[positions])
        moves = []
        for at in positions.tolist():
            if out_of_time():
                break
            node = int(state.ids[at])
            for tree in applier.made(state, at):
                gain = self._gain(applier, scored, tree, at)
                landing = landing_of(tree, at)
                target = tree if state.n_leaves < BIG else deferred_if_cut(tree, state, at)
                make = partial(itself, target)
                moves.append(Move(name, node, gain, tree.n_leaves, state, make, landing))
        return moves

    def _gain(self, applier: Applier, before: Scored, after: Tree, at: int) -> float:
        if not isinstance(self.evaluation, Local):
            return before.gain_of(Scored(after, self), at)
        if after != _cut_at(before.tree, at):
            raise MethodError(
                f"{applier.operator!r} cannot go with {self.evaluation!r}, which scores only cuts; "
                "use a LeafCost, or leave the operator out"
            )
        return float(before.cut_gains[at])


def landing_of(tree: Tree, at: int) -> int | None:
    """The id of the split that a move has left at a position, or None for a leaf."""
    return None if tree.is_leaf[at] else int(tree.ids[at])


def _listed(moves: _Cuts | list[Move[Tree]]) -> list[Move[Tree]]:
    return [moves[index] for index in range(len(moves))]


def _draws(count: int, random: np.random.Generator) -> Iterator[int]:
    """Random numbers below ``count``: a few quick draws, and then each of them once."""
    for _ in range(_DRAWS if count else 0):
        yield int(random.integers(count))
    yield from random.permutation(count).tolist()
