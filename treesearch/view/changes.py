"""Where one tree differs from another. Tests are compared, since a rewrite may reuse ids."""

from attrs import frozen

from treesearch.tree.tree import Tree


@frozen
class Changes:
    """The nodes of a tree that differ from an earlier tree's, by their positions in the later one.

    Attributes:
        cut: Each leaf that was a split, with how many nodes stood under it.
        rebuilt: The tops of the branches that have other tests now.
    """

    cut: dict[int, int]
    rebuilt: list[int]


def changes(before: Tree, after: Tree) -> Changes:
    """The cuts and rebuilt branches, found by walking down both trees while their tests agree."""
    cut: dict[int, int] = {}
    rebuilt: list[int] = []
    pending = [(0, 0)]
    while pending:
        old, new = pending.pop()
        if after.is_leaf[new]:
            if not before.is_leaf[old]:
                cut[new] = int(before.end[old]) - old - 1
        elif before.arity[old] != after.arity[new] or before.test_at(old) != after.test_at(new):
            rebuilt.append(new)
        else:
            old_children = before.children_at(old).tolist()
            new_children = after.children_at(new).tolist()
            pending += zip(old_children, new_children, strict=True)
    return Changes(cut, rebuilt)
