"""A model as one SQL expression."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from treesearch.core.errors import LimitError, MethodError, check_choice
from treesearch.core.ties import TOLERANCE
from treesearch.core.values import Floats
from treesearch.data.schema import Schema
from treesearch.interop.sql_trees import TreeWriter, literal
from treesearch.metrics.decisions import position_of
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree, check_tree

DIALECTS = ("standard", "sqlite", "duckdb", "postgresql")
_SQLITE_NESTING = 65
"""Before version 3.46, SQLite's parser holds 100 symbols; the query around needs some of them."""


def to_sql(
    tree: Tree,
    *,
    unknown: Literal["merge", "null"] = "merge",
    dialect: str = "standard",
    proba: Any = None,
) -> str:
    """A SQL expression that predicts as the model does, from columns named as its features.

    A comment at its head says which types of column it needs.

    Args:
        tree: The model.
        unknown: Where a tree shares a NULL or unseen value among branches, "merge" merges the
            leaves as `predict` does. "null" gives NULL for such rows, and is much shorter.
        dialect: "sqlite", "duckdb" or "postgresql". "standard" runs on all three.
        proba: A class, for its probability in place of the label.

    >>> print(to_sql(Tree.from_dict({"counts": [3, 1]}), proba=1))
    0.25e0
    """
    check_tree(tree)
    check_choice("unknown", unknown, ("merge", "null"))
    dialect = "postgresql" if dialect == "postgres" else dialect
    check_choice("dialect", dialect, DIALECTS)
    classes = tree.schema.classes
    if proba is not None and classes is None:
        raise MethodError("a regression model has no class probabilities; leave proba= out")
    column = (
        0 if classes is None else None if proba is None else position_of(proba, classes, "proba=")
    )
    expression = _of_tree(tree, column, unknown == "merge", dialect)
    return _heading(tree.schema, tree.feature, dialect) + expression


def _zone(dialect: str) -> str:
    return "+00" if dialect in ("duckdb", "postgresql") else ""


def _heading(schema: Schema, tested: Any, dialect: str) -> str:
    used = [schema.features[index] for index in np.unique(tested) if index >= 0]
    needs = []
    if any(feature.values is None and not feature.date for feature in used):
        needs.append("numbers as integers or double precision, not as 4-byte reals")
    if any(feature.date for feature in used):
        needs.append(
            "dates in UTC or with a zone" if _zone(dialect) else "dates in UTC, without a zone"
        )
    return f"/* Needs {'; '.join([*needs, 'NULL for unknown'])}. */\n" if used else ""


def _of_tree(tree: Tree, column: int | None, merge: bool, dialect: str) -> str:
    writer, classes = TreeWriter(tree, _zone(dialect)), tree.schema.classes or ()
    outputs = (
        [classes[c] for c in tree.labels] if column is None else tree.values[:, column].tolist()
    )
    chosen = writer.chosen(list(map(literal, outputs)))
    if not (merge and (tree.unknown[~tree.is_leaf] == SPREAD).any()):
        return chosen
    if dialect == "sqlite" and writer.nesting() > _SQLITE_NESTING:
        raise LimitError(
            f"merging unknown values in a tree of depth {tree.depth} nests deeper than SQLite can "
            'parse; give unknown="null", or prune the tree'
        )
    if column is not None:
        merged = writer.merged(tree.values[:, column])
        return f"COALESCE({chosen}, {_given(merged, writer.flags)})"
    order = np.arange(len(classes)) if tree.decision is None else tree.decision.order
    merits: Floats = tree.values if tree.decision is None else tree.values @ tree.decision.benefits
    scores = [writer.merged(own) for own in merits.T]
    return f"COALESCE({chosen}, {_highest(scores, [classes[c] for c in order], writer.flags)})"


def _bound(names: Mapping[str, str], source: str = "") -> str:
    """A FROM clause that names some expressions. The limit stops them being written out again."""
    columns = ",\n  ".join(f"{expression} AS {name}" for name, expression in names.items())
    return f" FROM (SELECT\n  {columns}{source} LIMIT 1) AS ts_row" if names else ""


def _given(expression: str, names: Mapping[str, str]) -> str:
    return f"(SELECT {expression}{_bound(names)})" if names else expression


def _highest(scores: Sequence[str], labels: Sequence[Any], flags: Mapping[str, str]) -> str:
    """The label of the first score that ties with the highest. No score is negative."""
    names, almost = [f"ts_score_{index}" for index in range(len(scores))], literal(1 - TOLERANCE)
    if len(names) == 1:
        return literal(labels[0])
    cases = "".join(
        f"\n  WHEN {' AND '.join(f'{name} >= {almost} * {later}' for later in names[i + 1 :])}"
        f" THEN {literal(labels[i])}"
        for i, name in enumerate(names[:-1])
    )
    source = _bound(dict(zip(names, scores, strict=True)), _bound(flags))
    return f"(SELECT CASE{cases}\n  ELSE {literal(labels[-1])} END{source})"
