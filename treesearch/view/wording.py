"""A tree's tests and predictions in words."""

import math

from treesearch.data import dates
from treesearch.tree.routing import SPREAD
from treesearch.tree.tree import Tree


def number(value: float) -> str:
    """A weight or an error, to two decimals at most unless it is tiny."""
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value + 0.0:.2f}".rstrip("0").rstrip(".")


def test_name(tree: Tree, at: int) -> str:
    return (
        f"t{tree.ids[at]}" if tree.feature[at] < 0 else tree.schema.features[tree.feature[at]].name
    )


def values_taking(tree: Tree, at: int, branch: int) -> tuple[str, ...] | None:
    """The values of a nominal feature that take a branch, or None if the feature is numeric."""
    values, threshold = tree.schema.features[tree.feature[at]].values, tree.threshold[at]
    if values is None:
        return None
    if math.isnan(threshold):
        return (values[branch],)
    return tuple(value for code, value in enumerate(values) if (code > threshold) == branch)


def _threshold(tree: Tree, at: int) -> str:
    threshold = float(tree.threshold[at])
    if tree.schema.features[tree.feature[at]].date and (moment := dates.spelled(threshold)):
        return moment.removesuffix(" 00:00:00")
    return f"{threshold:.{7 if tree._float32 else 15}g}"


def outcome(tree: Tree, at: int, branch: int) -> str:
    """What follows the feature's name, such as "<= 2.5" or "= red"."""
    if tree.feature[at] < 0:
        return f"= {branch}"
    if tree.threshold[at] == math.inf:
        return "is missing" if branch else "is not missing"
    values = values_taking(tree, at, branch)
    if values is None:
        words = f"{'>' if branch else '<='} {_threshold(tree, at)}"
    else:
        words = f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"
    takes_unknown = tree._saw_unknowns and tree.unknown[at] == branch != SPREAD
    return f"{words} or missing" if takes_unknown else words


def prediction(tree: Tree, at: int) -> str:
    classes = tree.schema.classes
    return f"{tree.values[at, 0]:.5g}" if classes is None else str(classes[tree.labels[at]])


def support(tree: Tree, at: int) -> str:
    """The training weight at a node, and how much of it the node gets wrong."""
    wrong = 0.0 if tree.schema.is_regression else tree.n[at] - tree.counts[at, tree.labels[at]]
    return f"n = {number(tree.n[at])}" + (f", {number(wrong)} wrong" if wrong >= 0.005 else "")


def leaves(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"
