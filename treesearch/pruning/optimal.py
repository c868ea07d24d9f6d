"""The exact best tree under cuts and grafts."""

from collections.abc import Iterator
from typing import Any, ClassVar, cast

import numpy as np
from attrs import field, frozen

from treesearch.core.clock import out_of_time
from treesearch.core.errors import MethodError, check_whole, validator
from treesearch.core.limits import MAX_CASES
from treesearch.core.space import Move
from treesearch.pruning.kernels.unfolding import CUT_HERE, KEEP, best_choices, unfold
from treesearch.pruning.operators import CUT, GRAFT, form_of, is_cut
from treesearch.tree.tree import Tree


@frozen
class Optimal:
    """Find the tree of least leaf cost under `Prune` and `Graft`, exactly and without enumerating.

    The best of a node for given rows is the least of: a leaf, its children's best for their rows,
    and each internal child's best for all of those rows. So a node has up to 2^depth cases, which
    are counted first. Ties go to the fewest leaves, and then to the fewest moves.

    Attributes:
        budget: With grafts, a tree of more cases than this is refused.
    """

    budget: int = field(default=MAX_CASES, validator=validator(check_whole, 1))
    requires: ClassVar[frozenset[str]] = frozenset({"optimum"})
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    def search(self, space: Any, start: Tree) -> Iterator[Move[Tree]]:
        forms = [form_of(operator) for operator in space.operators]
        if GRAFT in forms and start.recorded.values is not None:
            raise MethodError(
                "Optimal cannot graft a tree whose probabilities are not its counts', since a "
                "graft drops them; search first, and shrink afterwards with finish=[Shrink()]"
            )
        cases = unfold(start, grafts=GRAFT in forms, budget=self.budget)
        cuts = any(map(is_cut, space.operators))
        choices = best_choices(cases, start, space.evaluation, space.evidence, cuts)
        state, todo = start, [0]
        while todo and not out_of_time():
            case = todo.pop()
            node, choice = int(start.ids[cases.source[case]]), int(choices[case])
            if choice == KEEP:
                todo += reversed(range(cases.first[case], cases.first[case] + cases.arity[case]))
                continue
            if choice == CUT_HERE:
                places = [node] if CUT in forms else _splits_upwards(state, node)
                landing = None
            else:
                places = [node]
                landing = int(start.ids[cases.source[choice]])
                todo.append(choice)
            for place in places:
                for move in [m for m in space.moves_at(state, place) if m.landing == landing][:1]:
                    yield move
                    state = move.state


def _splits_upwards(tree: Tree, node: int) -> list[int]:
    branch = tree.branch(node)
    return cast(list[int], np.flip(branch.ids[~branch.is_leaf]).tolist())
