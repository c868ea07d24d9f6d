"""Trees as indented text and as if-then rules."""

from collections.abc import Callable, Iterator

import numpy as np

from treesearch.core.text import printable
from treesearch.tree.tree import Tree, check_tree
from treesearch.view.wording import outcome, prediction, support, test_name


def walk(tree: Tree, word: Callable[[Tree, int, int], str]) -> Iterator[tuple[int, list[str]]]:
    """Each position in preorder, with the conditions that lead to it. The list is reused."""
    check_tree(tree)
    parent, depth = tree._links[:2]
    taken = np.zeros(tree.n_nodes, dtype=int)
    conditions: list[str] = []
    for at in range(tree.n_nodes):
        if at:
            conditions[depth[at] - 1 :] = [word(tree, parent[at], int(taken[parent[at]]))]
            taken[parent[at]] += 1
        yield at, conditions


def _condition(tree: Tree, at: int, branch: int) -> str:
    return printable(f"{test_name(tree, at)} {outcome(tree, at, branch)}")


def _conclusion(tree: Tree, at: int) -> str:
    return f"{printable(prediction(tree, at))} ({support(tree, at)})"


def to_text(tree: Tree) -> str:
    """One line for each branch, indented by depth."""
    lines = [
        "|   " * (len(path) - 1)
        + path[-1]
        + (f": {_conclusion(tree, at)}" if tree.is_leaf[at] else "")
        for at, path in walk(tree, _condition)
        if path
    ]
    return "\n".join(lines) or _conclusion(tree, 0)


def to_rules(tree: Tree) -> str:
    """One if-then rule for each leaf."""

    def bracketed(tree: Tree, at: int, branch: int) -> str:
        words = _condition(tree, at, branch)
        return f"({words})" if words.endswith(" or missing") else words

    return "\n".join(
        f"IF {' AND '.join(path) or 'TRUE'} "
        f"THEN {printable(tree.schema.target)} = {_conclusion(tree, at)}"
        for at, path in walk(tree, bracketed)
        if tree.is_leaf[at]
    )
