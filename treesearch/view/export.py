"""Trees as indented text and as if-then rules."""

from __future__ import annotations

import re

import numpy as np
from attrs import evolve

from treesearch.core.display import printable
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats
from treesearch.data.labels import Label
from treesearch.metrics.decisions import position_of
from treesearch.tree.conditions import Conditions
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree, check_tree
from treesearch.tree.wording import outcome, prediction, support, test_name, walk

_WIDTH = 100
_LONG_SET = re.compile(r"in \{[^}]{60}")


def to_text(tree: Tree) -> str:
    """One line for each branch, indented by depth. A long set of values wraps.

    Args:
        tree: The tree.
    """
    check_tree(tree)
    if tree.n_nodes == 1:
        return _conclusion(tree, 0)
    lines = []
    for at, conditions in walk(tree, branch_condition):
        if not conditions:  # No branch leads to the root.
            continue
        indent = "|   " * (len(conditions) - 1)
        line = indent + conditions[-1]
        if tree.is_leaf[at]:
            line += f": {_conclusion(tree, at)}"
        lines.append(_wrapped(line, indent + "      "))
    return "\n".join(lines)


def to_rules(
    tree: Tree, *, rates: bool = False, positive: Label | None = None, missing: bool = True
) -> str:
    """One if-then rule for each leaf, with one condition for each feature.

    The rules are in the order in which `segments` numbers the leaves. A missing value meets only
    the conditions that say "missing". Where none does, as in a C4.5 tree, the row is shared among
    the branches of that test.

    Args:
        tree: The tree.
        rates: Whether to give each leaf's probability of the positive class.
        positive: That class: by default 1 or True, or else the rarest. Naming it shows the rates.
        missing: Whether to say where every missing value goes. If false, "or missing" is said
            only of features that had missing values in training.

    >>> print(to_rules(Tree.from_dict({"counts": [47, 3]}), rates=True))
    IF TRUE THEN class = 0 (P(1) = 6.0%; n = 50, 3 wrong)
    """
    check_tree(tree)
    rated_class = None
    if rates or positive is not None:
        rated_class = positive_class(tree, positive)
    premises = leaf_premises(with_missing_stated(tree) if missing else tree)
    target = printable(tree.schema.target)
    lines = []
    for at, premise in premises.items():
        rule = f"IF {printable(premise)} THEN {target} = {_conclusion(tree, at, rated_class)}"
        lines.append(_wrapped(rule, "    "))
    return "\n".join(lines)


def leaf_premises(tree: Tree) -> dict[int, str]:
    """The conditions that lead to each leaf, joined by AND, by the leaf's position in preorder."""
    conditions = Conditions(tree)
    premises = {}
    for at, path in walk(tree, lambda _, parent, branch: (parent, branch)):
        if tree.is_leaf[at]:
            premises[at] = " AND ".join(map(_bracketed, conditions.of(path))) or "TRUE"
    return premises


def branch_condition(tree: Tree, at: int, branch: int) -> str:
    """What a row must meet to take one branch of a node, such as "age <= 30"."""
    return printable(f"{test_name(tree, at)} {outcome(tree, at, branch)}")


def with_missing_stated(tree: Tree) -> Tree:
    """The same tree, but worded with "or missing" even for features that were never missing."""
    return evolve(tree, origin=evolve(tree.origin, saw_unknowns=True, gappy=None))


def shares_missing_values(tree: Tree) -> bool:
    """Whether some test sends a missing value down all of its branches, as C4.5's do."""
    tests_a_feature = tree.feature >= 0
    return bool((tree.unknown[tests_a_feature] == SPREAD).any())


def positive_class(tree: Tree, positive: Label | None, totals: Floats | None = None) -> int:
    """The position of the class whose rate is shown: the one named, 1 or True, or the rarest.

    ``totals`` are the sizes of the classes, by default in the training rows.
    """
    classes = tree.schema.classes
    if classes is None:
        raise MethodError("a regression tree has no class rates; leave rates= and positive= out")
    if positive is not None:
        return position_of(positive, classes)
    if classes in ((0, 1), (-1, 1)):
        return 1
    if totals is None:
        totals = tree.counts[0]
    is_rarest = np.isclose(totals, totals.min())
    return int(np.flatnonzero(is_rarest)[-1])


def _bracketed(condition: str) -> str:
    return f"({condition})" if condition.endswith(" or missing") else condition


def _conclusion(tree: Tree, at: int, rated_class: int | None = None) -> str:
    """A leaf's prediction, with the evidence for it in brackets."""
    evidence = support(tree, at)
    if rated_class is not None:
        label = (tree.schema.classes or ())[rated_class]
        evidence = f"P({label}) = {tree.values[at, rated_class]:.1%}; {evidence}"
    return printable(f"{prediction(tree, at)} ({evidence})")


def _wrapped(line: str, indent: str) -> str:
    """The line, broken after its commas if it holds a long set of values."""
    if len(line) <= _WIDTH or not _LONG_SET.search(line):
        return line
    first, *pieces = re.split(r"(?<=,) ", line)  # Each piece keeps its comma.
    lines = [first]
    for piece in pieces:
        if len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append(indent + piece)
        else:
            lines[-1] += " " + piece
    return "\n".join(lines)
