"""The exact best tree under cuts and grafts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import ClassVar

from attrs import field, frozen

from treesearch.core.clock import out_of_time
from treesearch.core.errors import MethodError, check_whole, validator
from treesearch.core.limits import MAX_CASES
from treesearch.core.metering import add_effort
from treesearch.core.space import Move
from treesearch.core.watching import Searched
from treesearch.pruning.allowed_cuts import AllowedCuts
from treesearch.pruning.kernels.unfolding import CUT_HERE, KEEP, best_choices, unfold
from treesearch.pruning.operators import CUT, GRAFT, form_of
from treesearch.pruning.space import OPTIMUM
from treesearch.tree.tree import Tree


@frozen
class Optimal:
    """Find the tree of least leaf cost under `Prune` and `Graft`, exactly and without enumerating.

    The best of a node for given rows is the least of: a leaf, its children's best for their rows,
    and each internal child's best for all of those rows. So a node has up to 2^depth cases, which
    are counted first. Ties go to the fewest leaves, and then to the fewest moves. An operator
    of your own that only cuts may take the place of `Prune`, and its ``sites`` are kept to.

    Attributes:
        budget: With grafts, a tree of more cases than this is refused.
    """

    budget: int = field(default=MAX_CASES, validator=validator(check_whole, 1))
    requires: ClassVar[frozenset[str]] = frozenset({OPTIMUM})
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Searched[Tree], start: Tree) -> Iterator[Move[Tree]]:
        forms = [form_of(operator) for operator in space.operators]
        cuts = AllowedCuts(space.appliers)
        _check_can_plan(space, start, cuts)
        cases = unfold(start, grafts=GRAFT in forms, budget=self.budget)
        choices = best_choices(
            cases, start, space.evaluation, space.evidence, cuts.can_be_leaves(start)
        )

        # The choices are now played out as moves, from the root's case down.
        state = start
        todo = [0]
        add_effort(len(cases.source))
        while todo and not out_of_time():
            case = todo.pop()
            choice = int(choices[case])
            if choice == KEEP:
                first_child = cases.first[case]
                todo += reversed(range(first_child, first_child + cases.arity[case]))
                continue
            node = int(start.ids[cases.source[case]])
            places: Iterable[int] = [node]
            landing = None
            if choice != CUT_HERE:  # The choice is the case of the child to graft.
                landing = int(start.ids[cases.source[choice]])
                todo.append(choice)
            elif CUT not in forms:  # The node may be no site until others have been cut.
                places = _way_to_leaf(cuts, state, node)
            for place in places:
                planned = (move for move in space.moves_at(state, place) if move.landing == landing)
                if (move := next(planned, None)) is not None:
                    yield move
                    state = move.state


def _check_can_plan(space: Searched[Tree], start: Tree, cuts: AllowedCuts) -> None:
    """Refuse operators whose moves cannot be worked out without making them."""
    for applier in space.appliers:
        if applier.effect == "graft" and start.recorded.values is not None:
            raise MethodError(
                "Optimal cannot graft a tree whose probabilities were adjusted, since a "
                "graft undoes that; search first, and shrink afterwards with finish=[Shrink()]"
            )
        if applier.effect != "graft" and applier not in cuts.cutters:
            raise MethodError(
                f"Optimal cannot go with {applier.operator!r}, which does more than make leaves; "
                "use Exhaustive() or Beam()"
            )


def _way_to_leaf(cuts: AllowedCuts, tree: Tree, node: int) -> list[int]:
    """The ids to cut in turn, so that a node ends as a leaf."""
    way = list(cuts.way_to(tree, tree.cut([node])))
    if node not in way:
        raise MethodError(
            f"Optimal cannot cut node {node}, since an operator's sites depend on other branches; "
            "use Exhaustive() or Beam()"
        )
    return way
