"""One row's way down a tree, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.text import printable
from treesearch.core.values import Floats, read_only
from treesearch.data import dates
from treesearch.data.dataset import Dataset
from treesearch.data.frames import is_frame
from treesearch.tree.prediction import encoded, merged_values, predictions_for
from treesearch.tree.routing import parts_of_row
from treesearch.tree.structure import Structure
from treesearch.tree.wording import outcome, prediction, support, target_text, test_name, walk


def explanation(tree: Structure, row: Any) -> str:
    tree, X = encoded(tree, _as_table(row))
    if len(X) != 1:
        raise DataError(f"explain takes one row; got {len(X):,}")
    x = read_only(X[0], np.float64)
    reached = np.zeros(tree.n_nodes)
    for leaf, part in zip(*parts_of_row(tree.routes, tree.shares, x), strict=True):
        reached[: leaf + 1] += part * (tree.end[: leaf + 1] > leaf)

    def met(tree: Structure, at: int, branch: int) -> str:
        child = tree.children_at(at)[branch]
        if not reached[child]:
            return ""
        shared = f", so {tree.shares[child]:.0%} goes here" * bool(
            reached[child] < reached[at] - 1e-12
        )
        found = f"it is {_value(tree, at, x)}{shared}"
        return f"{test_name(tree, at)} {outcome(tree, at, branch)} ({found})"

    lines = [_verdict(tree, X)]
    for at, path in walk(tree, met):
        if reached[at]:
            lines += ["  " * len(path) + own for own in path[-1:]]
            if tree.is_leaf[at]:
                leaf = f"leaf {tree.ids[at]}: {prediction(tree, at)} ({support(tree, at)})"
                lines.append("  " * (len(path) + 1) + leaf)
    return "\n".join(map(printable, lines))


def _as_table(row: Any) -> Any:
    if isinstance(row, Mapping) or hasattr(row, "to_frame"):
        import pandas as pd

        return pd.DataFrame({name: [value] for name, value in row.items()})
    if isinstance(row, Dataset) or is_frame(row) or np.ndim(row) == 2:
        return row
    return row[None] if isinstance(row, np.ndarray) else [row]


def _value(tree: Structure, at: int, x: Floats) -> str:
    feature = tree.schema.features[int(tree.feature[at])]
    value = float(x[tree.feature[at]])
    if np.isnan(value):
        return "unknown"
    if feature.values is not None:
        return feature.values[int(value)]
    return (feature.date and dates.spelled(value)) or f"{value:.15g}"


def _verdict(tree: Structure, X: Floats) -> str:
    given = predictions_for(tree, X)[0]
    classes = tree.schema.classes
    if classes is None:
        return f"{tree.schema.target} = {target_text(tree, given)}"
    shares = merged_values(tree, X)[0]
    likeliest = [c for c in np.argsort(-shares, kind="stable")[:4].tolist() if shares[c] > 0]
    chances = ", ".join(f"{classes[c]} {shares[c]:.1%}" for c in likeliest)
    by = "" if tree.decision is None else f", by its {tree.decision.kind.replace('_', ' ')}"
    return f"{tree.schema.target} = {given}{by} ({chances})"
