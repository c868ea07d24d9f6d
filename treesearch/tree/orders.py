"""Path labels, and the orders ≤P and ≤G that they define."""

import math
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from treesearch.core.arrays import Ints
from treesearch.tree.tree import Tree


def _test(tree: Tree, at: int) -> Hashable:
    if tree.feature[at] < 0:
        return int(tree.ids[at])
    threshold = float(tree.threshold[at])
    return tree.schema.features[tree.feature[at]].name, None if math.isnan(threshold) else threshold


def steps_to(tree: Tree, at: int) -> list[tuple[int, int]]:
    """The (position, branch) pairs that lead from the root to a position."""
    steps = []
    while (parent := int(tree._links.parent[at])) >= 0:
        steps.append((parent, int(np.searchsorted(tree._children(parent), at))))
        at = parent
    return steps[::-1]


def path_label(tree: Tree, at: int) -> tuple[tuple[Hashable, int], ...]:
    return tuple((_test(tree, node), branch) for node, branch in steps_to(tree, at))


def embeds(small: Tree, large: Tree, *, skipping: bool) -> bool:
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
        found = [large._children(t) for top in matched for t in _under(large, top, same, skipping)]
        for branch, child in enumerate(small._children(at)):
            todo.append((child, [int(kids[branch]) for kids in found if branch < len(kids)]))
    return True


def _under(tree: Tree, top: int, positions: Ints, skipping: bool) -> list[int]:
    lo, hi = np.searchsorted(positions, [top, tree.end[top] if skipping else top + 1])
    found: list[int] = positions[lo:hi].tolist()
    return found
