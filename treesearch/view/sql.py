"""A tree as one SQL expression."""

import math
from collections.abc import Sequence
from typing import Literal

from treesearch.core.errors import check_choice
from treesearch.data import dates
from treesearch.data.schema import Feature
from treesearch.tree.routing import SPREAD
from treesearch.tree.tree import Tree, check_tree
from treesearch.view.export import walk
from treesearch.view.wording import values_taking

_TRUTHS = {"true": "'true', '1'", "false": "'false', '0'"}


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def _among(feature: Feature, values: Sequence[str], test: str = "IN") -> str:
    column = _identifier(feature.name)
    if sorted(value.lower() for value in feature.values or ()) == sorted(_TRUTHS):
        # A database may keep these as booleans, as 0 and 1, or as text.
        spellings = [_TRUTHS[value.lower()] for value in values]
        column = f"LOWER(CAST({column} AS CHAR(6)))"
    else:
        spellings = list(map(_literal, values))
    return f"{column} {test} ({', '.join(spellings) or 'NULL'})"


def _known_case(tree: Tree, at: int, branch: int) -> str:
    cut = float(tree._tests.cut[at])
    feature = tree.schema.features[tree.feature[at]]
    if (values := values_taking(tree, at, branch)) is not None:
        return _among(feature, values)
    column = _identifier(feature.name)
    if math.isinf(cut):
        return f"{column} IS NOT NULL" if (cut > 0) != branch else "1 = 0"
    bound = (feature.date and dates.spelled(cut)) or cut
    return f"{column} {'>' if branch else '<='} {_literal(bound)}"


def _unknown_case(tree: Tree, at: int) -> str:
    feature = tree.schema.features[tree.feature[at]]
    column = _identifier(feature.name)
    if feature.values is None:
        return f"{column} IS NULL"
    return f"{column} IS NULL OR {_among(feature, feature.values, 'NOT IN')}"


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
    check_tree(tree)
    check_choice("unknown", unknown, ("merge", "null"))
    classes = tree.schema.classes
    outputs = tree.values[:, 0].tolist() if classes is None else [classes[c] for c in tree.labels]
    if tree.n_nodes == 1:
        return _literal(outputs[0])
    spreads = (tree._tests.unknown[~tree.is_leaf] == SPREAD).any()
    lines = [
        f"  WHEN {' AND '.join(path)} THEN {_literal(outputs[at])}"
        for at, path in walk(tree, _sql_condition)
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
