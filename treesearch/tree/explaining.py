"""One row's way down a tree, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treesearch.core.display import printable
from treesearch.core.errors import DataError
from treesearch.core.values import Floats, read_only
from treesearch.data import dates
from treesearch.data.dataset import Dataset
from treesearch.data.frames import is_frame
from treesearch.tree.prediction import encoded, merged_values, predictions_for
from treesearch.tree.routing import parts_of_row
from treesearch.tree.structure import Structure
from treesearch.tree.wording import outcome, prediction, support, target_text, test_name, walk


def explanation(tree: Structure, row: object) -> str:
    """Return the prediction for one row, and under it the tests and leaves that the row meets."""
    tree, X = encoded(tree, _as_table(row))
    if len(X) != 1:
        raise DataError(f"explain takes one row; got {len(X):,}")
    x = read_only(X[0], np.float64)
    reached = _parts_at_nodes(tree, x)

    def describe_step(tree: Structure, at: int, branch: int) -> str:
        child = tree.children_at(at)[branch]
        if not reached[child]:
            return ""
        reason = f"it is {_value_text(tree, at, x)}"
        row_is_shared = reached[child] < reached[at] - 1e-12  # By more than rounding.
        if row_is_shared:
            reason += f", so {tree.shares[child]:.0%} goes here"
        return f"{test_name(tree, at)} {outcome(tree, at, branch)} ({reason})"

    lines = [_verdict(tree, X)]
    for at, path in walk(tree, describe_step):
        if not reached[at]:
            continue
        indent = "  " * len(path)
        if path:
            lines.append(indent + path[-1])
        if tree.is_leaf[at]:
            leaf = f"leaf {tree.ids[at]}: {prediction(tree, at)} ({support(tree, at)})"
            lines.append(f"{indent}  {leaf}")
    return "\n".join(map(printable, lines))


def _parts_at_nodes(tree: Structure, x: Floats) -> Floats:
    """Return how much of a row reaches each node."""
    reached = np.zeros(tree.n_nodes)
    leaves, parts = parts_of_row(tree.routes, tree.shares, x)
    for leaf, part in zip(leaves, parts, strict=True):
        is_on_path = tree.end[: leaf + 1] > leaf  # These nodes have the leaf in their branches.
        reached[: leaf + 1] += part * is_on_path
    return reached


def _as_table(row: Any) -> object:
    """Return a mapping, a pandas series or a list of values as a table of one row."""
    if isinstance(row, Mapping) or hasattr(row, "to_frame"):
        import pandas as pd

        return pd.DataFrame({name: [value] for name, value in row.items()})
    if isinstance(row, Dataset) or is_frame(row) or np.ndim(row) == 2:
        return row
    return row[None] if isinstance(row, np.ndarray) else [row]


def _value_text(tree: Structure, at: int, x: Floats) -> str:
    """Return the row's value of the feature that a node tests."""
    feature = tree.schema.features[int(tree.feature[at])]
    value = float(x[tree.feature[at]])
    if np.isnan(value):
        return "missing"
    if feature.values is not None:
        return feature.values[int(value)]
    if feature.date and (moment := dates.spelled(value)):
        return moment
    return f"{value:.15g}"


def _verdict(tree: Structure, X: Floats) -> str:
    """Return the first line: the prediction, with the probabilities of the likeliest classes."""
    predicted = predictions_for(tree, X)[0]
    classes = tree.schema.classes
    if classes is None:
        return f"{tree.schema.target} = {target_text(tree, predicted)}"
    probabilities = merged_values(tree, X)[0]
    likeliest = np.argsort(-probabilities, kind="stable")[:4].tolist()
    chances = [f"{classes[c]} {probabilities[c]:.1%}" for c in likeliest if probabilities[c] > 0]
    basis = "" if tree.decision is None else f", by its {tree.decision.kind.replace('_', ' ')}"
    return f"{tree.schema.target} = {predicted}{basis} ({', '.join(chances)})"
