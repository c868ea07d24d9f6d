"""Where one tree differs from another. Tests are compared, since a rewrite may reuse ids."""

from attrs import frozen

from treesearch.tree.tree import Tree


@frozen
class Changes:
    """Positions in the later tree.

    Attributes:
        cut: Each leaf that was a split, with how many nodes stood under it.
        rebuilt: The tops of the branches that have other tests now.
    """

    cut: dict[int, int]
    rebuilt: list[int]


def changes(before: Tree, after: Tree) -> Changes:
    found = Changes({}, [])
    todo = [(0, 0)]
    while todo:
        old, new = todo.pop()
        if after.is_leaf[new]:
            if not before.is_leaf[old]:
                found.cut[new] = int(before.end[old]) - old - 1
        elif before.arity[old] != after.arity[new] or before.test_at(old) != after.test_at(new):
            found.rebuilt.append(new)
        else:
            pairs = before.children_at(old).tolist(), after.children_at(new).tolist()
            todo += zip(*pairs, strict=True)
    return found
