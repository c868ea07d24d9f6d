"""Trees as indented text, if-then rules and SQL."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from treesearch.core.errors import check_choice
from treesearch.core.text import printable
from treesearch.tree.routing import SPREAD
from treesearch.tree.tree import Tree
from treesearch.view.wording import outcome, prediction, support, test_name, values_taking


def _walk(tree: Tree, word: Callable[[Tree, int, int], str]) -> Iterator[tuple[int, list[str]]]:
    """Each position in preorder, with the conditions that lead to it. The list is reused."""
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
        for at, path in _walk(tree, _condition)
        if path
    ]
    return "\n".join(lines) or _conclusion(tree, 0)


def to_rules(tree: Tree) -> str:
    """One if-then rule for each leaf."""

    def bracketed(tree: Tree, at: int, branch: int) -> str:
        words = _condition(tree, at, branch)
        return f"({words})" if words.endswith(" or missing") else words

    target = printable(tree.schema.target)
    return "\n".join(
        f"IF {' AND '.join(path) or 'TRUE'} THEN {target} = {_conclusion(tree, at)}"
        for at, path in _walk(tree, bracketed)
        if tree.is_leaf[at]
    )


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def _known_case(tree: Tree, at: int, branch: int) -> str:
    column, values = _identifier(test_name(tree, at)), values_taking(tree, at, branch)
    if values is not None:
        return f"{column} IN ({', '.join(map(_literal, values)) or 'NULL'})"
    cut = float(tree._tests.cut[at])
    if math.isinf(cut):
        return f"{column} IS NOT NULL" if (cut > 0) != branch else "1 = 0"
    return f"{column} {'>' if branch else '<='} {cut!r}"


def _unknown_case(tree: Tree, at: int) -> str:
    feature = tree.schema.features[tree.feature[at]]
    column = _identifier(feature.name)
    if feature.values is None:
        return f"{column} IS NULL"
    return f"{column} IS NULL OR {column} NOT IN ({', '.join(map(_literal, feature.values))})"


def _sql_condition(tree: Tree, at: int, branch: int) -> str:
    known = _known_case(tree, at, branch)
    return f"({known} OR {_unknown_case(tree, at)})" if tree.unknown[at] == branch else known


def _merged(tree: Tree, column: int) -> str:
    """One column of the leaves' values, weighted by the part of the row that reaches each."""
    terms: dict[int, str | None] = {}
    for at in reversed(range(tree.n_nodes)):
        parts = []
        for branch, child in enumerate(tree._children(at).tolist()):
            if below := terms.pop(child):
                shared = float(tree._shares[child]) if tree.unknown[at] == SPREAD else 0
                part = (
                    f"WHEN {_sql_condition(tree, at, branch)} THEN 1 WHEN {_unknown_case(tree, at)}"
                )
                parts.append(f"CASE {part} THEN {shared!r} ELSE 0 END * {below}")
        if tree.is_leaf[at]:
            terms[at] = repr(float(tree.values[at, column])) if tree.values[at, column] else None
        else:
            terms[at] = f"({' + '.join(parts)})" if parts else None
    return terms[0] or "0"


def to_sql(tree: Tree, *, unknown: Literal["merge", "null"] = "merge") -> str:
    """A standard SQL expression that predicts as the tree does, from columns named as its features.

    Where the tree shares a NULL or unseen value among branches, the expression merges the leaves
    in the same way. With ``unknown="null"`` it gives NULL for such rows, and is much shorter.
    """
    check_choice("unknown", unknown, ("merge", "null"))
    classes = tree.schema.classes
    outputs = tree.values[:, 0].tolist() if classes is None else [classes[c] for c in tree.labels]
    if tree.n_nodes == 1:
        return _literal(outputs[0])
    spreads = (tree._tests.unknown[~tree.is_leaf] == SPREAD).any()
    lines = [
        f"  WHEN {' AND '.join(path)} THEN {_literal(outputs[at])}"
        for at, path in _walk(tree, _sql_condition)
        if tree.is_leaf[at]
    ]
    if spreads and unknown == "merge" and classes is None:
        lines.append(f"  ELSE {_merged(tree, 0)}")
    elif spreads and unknown == "merge":
        votes = "\n    UNION ALL ".join(
            f"SELECT {_literal(label)} AS ts_label, {place} AS ts_place, "
            f"{_merged(tree, place)} AS ts_share"
            for place, label in enumerate(classes or ())
        )
        order = "ORDER BY ROUND(ts_share, 9) DESC, ts_place LIMIT 1"
        lines.append(f"  ELSE (SELECT ts_label FROM (\n    {votes}\n  ) AS ts_votes {order})")
    return "\n".join(["CASE", *lines, "END"])
