"""Path labels, and the orders that they define: ≤P, "is a pruning of", and ≤G, "is a grafting of".

A path's label is the (test, branch) pair of each of its steps.
"""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from treesearch.core.values import Ints
from treesearch.tree.structure import Structure


def _test_label(tree: Structure, at: int) -> Hashable:
    """Return what stands for a node's test in a path's label."""
    test = tree.test_at(at)
    if test is None:
        return int(tree.ids[at])
    return test.feature, test.threshold if test.among is None else test.among


def steps_to(tree: Structure, at: int) -> list[tuple[int, int]]:
    """The (position, branch) pairs that lead from the root to a position."""
    steps = []
    while (parent := int(tree.parent[at])) >= 0:
        branch = int(np.searchsorted(tree.children_at(parent), at))
        steps.append((parent, branch))
        at = parent
    return steps[::-1]


def path_label(tree: Structure, at: int) -> tuple[tuple[Hashable, int], ...]:
    return tuple((_test_label(tree, node), branch) for node, branch in steps_to(tree, at))


def embeds(small: Structure, large: Structure, *, skipping: bool) -> bool:
    """Whether each path label of ``small`` is a prefix of one in ``large``.

    With ``skipping``, a subsequence will do.
    """
    by_test = defaultdict(list)
    for position in np.flatnonzero(~large.is_leaf).tolist():
        by_test[_test_label(large, position)].append(position)
    splits_with = {test: np.array(positions) for test, positions in by_test.items()}

    # Each entry is a node of `small`, and the nodes of `large` at which a match of its label ends.
    todo = [(0, [0])]
    while todo:
        position, matched = todo.pop()
        if not matched:
            return False
        if small.is_leaf[position]:
            continue
        same_test = splits_with.get(_test_label(small, position), np.empty(0, dtype=np.int64))
        children_of_matches = [
            large.children_at(split)
            for top in matched
            for split in _matches_under(large, top, same_test, skipping)
        ]
        for branch, child in enumerate(small.children_at(position)):
            same_branch = [int(kids[branch]) for kids in children_of_matches if branch < len(kids)]
            todo.append((child, same_branch))
    return True


def _matches_under(tree: Structure, top: int, positions: Ints, skipping: bool) -> list[int]:
    """Return those of some rising positions that are ``top`` or, with ``skipping``, under it."""
    stop = tree.end[top] if skipping else top + 1
    lo, hi = np.searchsorted(positions, [top, stop])
    matches: list[int] = positions[lo:hi].tolist()
    return matches
