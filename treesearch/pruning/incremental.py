"""The space of trees under a leaf cost and local operators, for searches that pass many states.

It gives just what the generic space gives. But a state after a cut is only a note of that cut,
gains are worked out again only along a move's path, and moves are made as they are asked for.
"""

import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cmp_to_key, partial
from itertools import islice
from typing import cast

import numpy as np
from attrs import evolve, frozen

from treesearch.core.clock import out_of_time
from treesearch.core.errors import DataError, MethodError
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.applying import Applier
from treesearch.pruning.cost_trees import (
    Node,
    Option,
    Paths,
    at_position,
    beats,
    in_preorder,
    linked_nodes,
    replaced,
    uncollected,
)
from treesearch.pruning.evaluations import Evaluation, LeafCost
from treesearch.pruning.kernels.grafting import graft_totals
from treesearch.pruning.node_tables import UnavailableError
from treesearch.pruning.operators import Operator, grafts_only_largest, is_cut, is_local
from treesearch.pruning.space import Scored, TreeSpace, landing_of
from treesearch.tree.structure import cut_later
from treesearch.tree.tree import Tree


@cmp_to_key
def _best_first(option: Option, other: Option) -> int:
    """A key for sorting: −1 if ``option`` comes first, 1 if ``other`` does, and 0 for a tie."""
    return beats(other, option) - beats(option, other)


@frozen(eq=False)
class _MovesOnDemand:
    """A state's moves, the best first. All have been scored, so all count as visited."""

    root: Node
    paths: Paths
    make_move: Callable[[Option], Move[Tree]]

    def __len__(self) -> int:
        return self.root.n_moves

    def __iter__(self) -> Iterator[Move[Tree]]:
        return map(self.make_move, self.paths.best_first(self.root))


def space_for(
    operators: Sequence[Operator], evaluation: Evaluation, evidence: Evidence
) -> TreeSpace:
    """The incremental space if it accepts these parts, and else the generic one."""
    tree = evidence.tree
    # Recounting one branch drops the stored probabilities of the whole tree.
    stores_probabilities = tree.recorded.values is not None and not tree.schema.is_regression
    may_drop_values = stores_probabilities and not all(map(is_cut, operators))
    if isinstance(evaluation, LeafCost) and all(map(is_local, operators)) and not may_drop_values:
        return IncrementalSpace(operators, evaluation, evidence)
    return TreeSpace(operators, evaluation, evidence)


class IncrementalSpace(TreeSpace):
    """A `TreeSpace` that keeps each state's costs and best moves in linked nodes."""

    def __init__(
        self, operators: Sequence[Operator], evaluation: Evaluation, evidence: Evidence
    ) -> None:
        super().__init__(operators, evaluation, evidence)
        # By identity, since equal trees can differ in their ids. An entry goes with its state.
        self._known: dict[int, tuple[Node, Paths, object]] = {}
        self._cuts = {operator.name for operator in operators if is_cut(operator)}

    def _remember(self, state: Tree, root: Node, paths: Paths) -> Tree:
        """Keep a state's linked nodes for as long as the state lives, and return the state."""
        # The weak reference passes itself to this, where it serves as the default of ``pop``.
        forget = partial(self._known.pop, id(state))
        self._known[id(state)] = root, paths, weakref.ref(state, forget)
        return state

    def _nodes_of(self, state: Tree) -> tuple[Node, Paths]:
        if id(state) not in self._known:
            self._remember(state, linked_nodes(state, 0, *self.scored(state).costs), Paths(state))
        return self._known[id(state)][:2]

    def _find(self, state: Tree, place: Hashable) -> Node:
        root, paths = self._nodes_of(state)
        try:
            return paths.find(root, cast(int, place))[0]
        except LookupError:
            raise DataError(f"the tree has no node {place!r}; its ids are in tree.ids") from None

    def value(self, state: Tree) -> float | None:
        known = self._known.get(id(state))
        return 0.0 - known[0].total if known else super().value(state)

    def footprint(self, move: Move[Tree]) -> int:
        """The memory of a move's state. A cut adds only a path, of about log₂(leaves) nodes."""
        return move.size.bit_length() if move.operator in self._cuts else move.size

    def places(self, state: Tree, under: Hashable | None) -> Sequence[Hashable]:
        nodes = (self._nodes_of(state)[0],) if under is None else self._find(state, under).kids
        return tuple(node.id for node in nodes if node.kids or self.reaches_leaves)

    def count_nodes(self, state: Tree) -> int:
        return self._nodes_of(state)[0].nodes

    def node_at(self, state: Tree, position: int) -> int:
        return at_position(self._nodes_of(state)[0], position).id

    def moves_of(self, applier: Applier, state: Tree, node: int) -> list[Move[Tree]]:
        if applier.effect == "cut":
            cost_node = self._find(state, node)
            index = self.appliers.index(applier)
            if not self._cuttable(applier, state, [cost_node]):
                return []
            return [self._move(state, _cut(cost_node, index))]
        self._nodes_of(state)  # Link them now, while the state's costs are at hand.
        moves = super().moves_of(applier, state, node)
        return [evolve(move, make=partial(self._enter, state, node, move.state)) for move in moves]

    def moves(self, state: Tree) -> Iterable[Move[Tree]]:
        """All the moves, in the generic space's order: by operator, node and variant."""
        root = self._nodes_of(state)[0]
        nodes = in_preorder(root) if self._rank(state, root) else []
        options = [option for node in nodes for option in sorted(node.options or (), key=_variant)]
        return [self._move(state, option) for option in sorted(options, key=_operator)]

    def ranked(self, state: Tree) -> Iterable[Move[Tree]]:
        root, paths = self._nodes_of(state)
        self._rank(state, root)
        return _MovesOnDemand(root, paths, partial(self._move, state))

    def _rank(self, state: Tree, root: Node) -> bool:
        """Work out the options and the best move of each new node; False if time ran out."""
        new = in_preorder(root, unranked=True)
        # Other operators than cuts may leave garbage that must be collected.
        can_pause_collector = len(self._cuts) == len(self.appliers)
        with uncollected() if len(new) > 1_000 and can_pause_collector else nullcontext():
            return self._set_options(state, new)

    def _set_options(self, state: Tree, new: list[Node]) -> bool:
        """Give some nodes, which are in preorder, their options; False if time ran out."""
        by_node: dict[int, list[Option]] = {}
        for index in range(len(self.appliers)):
            for option in self._options(index, state, new):
                by_node.setdefault(option.node, []).append(option)
        if out_of_time():
            return False
        for node in reversed(new):
            options = by_node.get(node.id, ())
            node.offer(tuple(sorted(options, key=_best_first) if len(options) > 1 else options))
        return True

    def _cuttable(self, applier: Applier, state: Tree, nodes: list[Node]) -> list[Node]:
        """Those of the nodes that are among a cutting operator's sites."""
        splits = [node for node in nodes if node.kids]
        if applier.where is None:
            sites = set(state.ids[self.scored(state).sites(applier)].tolist())
            return [node for node in splits if node.id in sites]
        if applier.where == "splits":
            return splits
        # A twig's branch is just itself and its children. The other splits are the forks.
        if applier.where == "twigs":
            return [node for node in splits if node.nodes == len(node.kids) + 1]
        return [node for node in splits if node.nodes != len(node.kids) + 1]

    def _options(self, index: int, state: Tree, nodes: list[Node]) -> Iterable[Option]:
        """The options of the operator with this index, at some nodes."""
        applier = self.appliers[index]
        if applier.effect == "cut" or not nodes:
            return [_cut(node, index) for node in self._cuttable(applier, state, nodes)]
        scored = self.scored(state)
        wanted = scored.sites(applier) & np.isin(state.ids, [node.id for node in nodes])
        if applier.effect == "graft" and wanted.any():
            with suppress(UnavailableError):
                return self._graft_options(index, scored, wanted, {node.id: node for node in nodes})
        return self._options_by_applying(index, scored, np.flatnonzero(wanted).tolist())

    def _graft_options(
        self, index: int, scored: Scored, wanted: np.ndarray, nodes: dict[int, Node]
    ) -> list[Option]:
        """The grafts at the ``wanted`` nodes, scored by a kernel that builds no trees."""
        tree = scored.tree
        largest = grafts_only_largest(self.appliers[index].operator)
        totals = graft_totals(cast(LeafCost, self.evaluation), self.evidence, tree, largest)
        options = []
        for at in np.flatnonzero(wanted).tolist():
            node = nodes[tree.ids[at]]
            tried = totals[tree.children_at(at)].tolist()
            pairs = zip(node.kids, tried, strict=True)
            offered = [(kid, total) for kid, total in pairs if not math.isnan(total)]
            for variant, (kid, total) in enumerate(offered):
                gain = difference(node.total, total)
                added = kid.leaves - node.leaves
                options.append(Option(gain, added, index, variant, node.id, kid.id))
        return options

    def _options_by_applying(
        self, index: int, scored: Scored, positions: list[int]
    ) -> Iterator[Option]:
        state = scored.tree
        for at in positions:
            if out_of_time():
                return
            for variant, tree in enumerate(self.appliers[index].made(state, at)):
                gain = scored.gain_of(Scored(tree, self), at)
                added = tree.n_leaves - state.n_leaves
                yield Option(gain, added, index, variant, int(state.ids[at]), landing_of(tree, at))

    def _move(self, state: Tree, option: Option) -> Move[Tree]:
        name, size = self.operators[option.operator].name, state.n_leaves + option.added_leaves
        make = partial(self._take, state, option)
        return Move(name, option.node, option.gain, size, state, make, option.landing)

    def _take(self, state: Tree, option: Option) -> Tree:
        """The state that an option leads to."""
        applier, node = self.appliers[option.operator], option.node
        if applier.effect == "graft":
            grafted = state.graft(node, cast(int, option.landing), self.evidence.counted)
            return self._enter(state, node, grafted)
        if applier.effect != "cut":
            # Making the tree again spares keeping one for every option.
            trees = applier.made(state, state.position(node))
            tree = next(islice(trees, option.variant, None), None)
            if tree is None:
                raise MethodError(
                    f"{applier.operator!r} declares local = True, but its moves at node {node} "
                    "changed with another branch; leave that declaration out"
                )
            return self._enter(state, node, tree)
        root, paths = self._nodes_of(state)
        old, above = paths.find(root, node)
        leaf = Node(node, (), old.as_leaf, 0.0, 0)  # It has no cost as a split, and no hash.
        root = replaced(above, leaf)
        return self._remember(cut_later(state, node, old.key, root.leaves), root, paths)

    def _enter(self, state: Tree, node: int, tree: Tree) -> Tree:
        """Return a tree that differs from a state in one branch, once its nodes are linked.

        Only that branch and its ancestors get new nodes. The rest are shared with the state.
        """
        root, paths = self._nodes_of(state)
        branch = linked_nodes(tree, state.position(node), *self.scored(tree).costs)
        _, above = paths.find(root, node)
        return self._remember(tree, replaced(above, branch), Paths(tree))


def _cut(node: Node, operator: int) -> Option:
    return Option(difference(node.total, node.as_leaf), 1 - node.leaves, operator, 0, node.id, None)


def _variant(option: Option) -> int:
    return option.variant


def _operator(option: Option) -> int:
    return option.operator
