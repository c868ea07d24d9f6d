"""Trees as indented text and as if-then rules."""

from treesearch.core.text import printable
from treesearch.tree.tree import Tree, check_tree
from treesearch.tree.wording import outcome, prediction, support, test_name, walk


def _condition(tree: Tree, at: int, branch: int) -> str:
    return printable(f"{test_name(tree, at)} {outcome(tree, at, branch)}")


def _conclusion(tree: Tree, at: int) -> str:
    return f"{printable(prediction(tree, at))} ({printable(support(tree, at))})"


def to_text(tree: Tree) -> str:
    """One line for each branch, indented by depth."""
    check_tree(tree)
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
    check_tree(tree)

    def bracketed(tree: Tree, at: int, branch: int) -> str:
        words = _condition(tree, at, branch)
        return f"({words})" if words.endswith(" or missing") else words

    return "\n".join(
        f"IF {' AND '.join(path) or 'TRUE'} "
        f"THEN {printable(tree.schema.target)} = {_conclusion(tree, at)}"
        for at, path in walk(tree, bracketed)
        if tree.is_leaf[at]
    )
