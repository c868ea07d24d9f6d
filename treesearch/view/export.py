"""Trees as indented text and as if-then rules."""

import re

from treesearch.core.text import printable
from treesearch.tree.conditions import Conditions
from treesearch.tree.tree import Tree, check_tree
from treesearch.tree.wording import outcome, prediction, support, test_name, walk

_WIDTH = 100


def _condition(tree: Tree, at: int, branch: int) -> str:
    return printable(f"{test_name(tree, at)} {outcome(tree, at, branch)}")


def _conclusion(tree: Tree, at: int) -> str:
    return f"{printable(prediction(tree, at))} ({printable(support(tree, at))})"


def _wrapped(line: str, indent: str) -> str:
    """A long set of values is broken after its commas."""
    if len(line) <= _WIDTH or not re.search(r"in \{[^}]{60}", line):
        return line
    lines = [""]
    for piece in re.split(r"(?<=,) ", line):
        if lines[-1] and len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append(indent + piece)
        else:
            lines[-1] += " " * bool(lines[-1]) + piece
    return "\n".join(lines)


def to_text(tree: Tree) -> str:
    """One line for each branch, indented by depth. A long set of values wraps.

    Args:
        tree: The tree.
    """
    check_tree(tree)
    lines = []
    for at, path in walk(tree, _condition):
        if path:
            indent = "|   " * (len(path) - 1)
            ending = f": {_conclusion(tree, at)}" if tree.is_leaf[at] else ""
            lines.append(_wrapped(indent + path[-1] + ending, indent + "      "))
    return "\n".join(lines) or _conclusion(tree, 0)


def to_rules(tree: Tree) -> str:
    """One if-then rule for each leaf, with one condition for each feature.

    Args:
        tree: The tree.
    """
    check_tree(tree)
    conditions = Conditions(tree)
    target = printable(tree.schema.target)
    rules = []
    for at, path in walk(tree, lambda _, at, branch: (at, branch)):
        if tree.is_leaf[at]:
            parts = [f"({c})" if c.endswith(" or missing") else c for c in conditions.of(path)]
            premise = printable(" AND ".join(parts)) or "TRUE"
            rules.append(_wrapped(f"IF {premise} THEN {target} = {_conclusion(tree, at)}", "    "))
    return "\n".join(rules)
