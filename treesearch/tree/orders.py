"""Path labels, and the orders ≤P and ≤G that they define."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from treesearch.core.values import Ints
from treesearch.tree.structure import Structure


def _test(tree: Structure, at: int) -> Hashable:
    if (test := tree.test_at(at)) is None:
        return int(tree.ids[at])
    return test.feature, test.threshold if test.among is None else test.among


def steps_to(tree: Structure, at: int) -> list[tuple[int, int]]:
    """The (position, branch) pairs that lead from the root to a position."""
    steps = []
    while (parent := int(tree.parent[at])) >= 0:
        steps.append((parent, int(np.searchsorted(tree.children_at(parent), at))))
        at = parent
    return steps[::-1]


def path_label(tree: Structure, at: int) -> tuple[tuple[Hashable, int], ...]:
    return tuple((_test(tree, node), branch) for node, branch in steps_to(tree, at))


def embeds(small: Structure, large: Structure, *, skipping: bool) -> bool:
    """Whether each label of ``small`` is a prefix of one in ``large``, or a subsequence."""
    listed = defaultdict(list)
    for at in np.flatnonzero(~large.is_leaf).tolist():
        listed[_test(large, at)].append(at)
    having = {test: np.array(positions) for test, positions in listed.items()}
    # Beside each node of `small` go the nodes of `large` at which its label is first matched.
    todo = [(0, [0])]
    while todo:
        at, matched = todo.pop()
        if not matched:
            return False
        if small.is_leaf[at]:
            continue
        same = having.get(_test(small, at), np.empty(0, dtype=np.int64))
        found = [
            large.children_at(t) for top in matched for t in _under(large, top, same, skipping)
        ]
        for branch, child in enumerate(small.children_at(at)):
            todo.append((child, [int(kids[branch]) for kids in found if branch < len(kids)]))
    return True


def _under(tree: Structure, top: int, positions: Ints, skipping: bool) -> list[int]:
    lo, hi = np.searchsorted(positions, [top, tree.end[top] if skipping else top + 1])
    found: list[int] = positions[lo:hi].tolist()
    return found
