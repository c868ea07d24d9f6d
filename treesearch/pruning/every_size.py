"""The strategy that passes the best tree of each size."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import check_whole, validator
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.core.values import Ints
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.frontier import best_prunings
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.operators import CUT, CUT_TWIG, form_of
from treesearch.pruning.scoring import leaf_costs
from treesearch.tree.tree import Tree


def sizes_up_to(most: int) -> Ints:
    """Every size up to 20, and then each about a seventh more than the last."""
    sizes = [1]
    while sizes[-1] < most:
        sizes.append(min(sizes[-1] + 1 if sizes[-1] < 20 else sizes[-1] * 8 // 7 + 1, most))
    return np.array(sizes)


@frozen
class EverySize:
    """Find the tree of best f at each size, and pass them from the largest to the lone leaf.

    It weighs every move at the root and, under a leaf cost with cuts, the exact best pruning of
    each size. A tree that is no better than a smaller one is passed over. A selection then picks
    among them, and cross-validation matches them by size.

    Attributes:
        max_leaves: The largest size.
        max_depth: The most tests on a path.
    """

    max_leaves: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    max_depth: int | None = field(default=None, validator=validator(check_whole, 0, optional=True))
    requires: ClassVar[frozenset[str]] = frozenset({"value", "places"})
    ends: ClassVar[bool] = True
    descends: ClassVar[str] = "by size"

    def search(self, space: Any, start: Tree) -> Iterator[Move[Tree]]:
        moves = [*space.moves_at(start, int(start.ids[0])), *self._to_prunings(space, start)]
        best: list[Move[Tree]] = []
        for move in sorted(moves, key=lambda move: (move.size, -move.gain)):
            better = (
                not best or difference(space.recall(move.state), space.recall(best[-1].state)) > 0
            )
            if better and self._allows(move.state):
                best.append(move)
        state = start
        for move in reversed(best):
            yield move if state is start else space.jump(state, move.state, "resize")
            state = move.state

    def _allows(self, tree: Tree) -> bool:
        deep = self.max_depth is not None and tree.depth > self.max_depth
        return not deep and tree.n_leaves <= (self.max_leaves or tree.n_leaves)

    def _to_prunings(self, space: Any, start: Tree) -> list[Move[Tree]]:
        cuts = any(form_of(operator) in (CUT, CUT_TWIG) for operator in space.operators)
        if not (cuts and isinstance(space.evaluation, LeafCost)):
            return [space.jump(start, start, "keep")]
        top = start if self.max_depth is None else start.cut_at(start.node_depth == self.max_depth)
        sizes = sizes_up_to(min(self.max_leaves or top.n_leaves, top.n_leaves))
        prunings = best_prunings(
            top, *leaf_costs(space.evaluation, NodeTable(top, space.evidence)), sizes
        )
        return [space.jump(start, tree, "prune") for tree in prunings]
