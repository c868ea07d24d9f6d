"""A tree's tests and predictions in words."""

from collections.abc import Callable, Iterator

import numpy as np

from treesearch.data import dates
from treesearch.tree.editing import first_branch_values
from treesearch.tree.split_tests import MISSING, PER_VALUE, SET, SPREAD
from treesearch.tree.structure import Structure, T


def number(value: float) -> str:
    """A weight or an error, to two decimals at most unless it is tiny."""
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value + 0.0:.2f}".rstrip("0").rstrip(".")


def test_name(tree: Structure, at: int) -> str:
    return (
        f"t{tree.ids[at]}" if tree.feature[at] < 0 else tree.schema.features[tree.feature[at]].name
    )


def values_taking(tree: Structure, at: int, branch: int) -> tuple[str, ...] | None:
    """The values of a nominal feature that take a branch, or None if the feature is numeric."""
    values = tree.schema.features[tree.feature[at]].values
    if values is None:
        return None
    if tree.kind[at] == PER_VALUE:
        return (values[branch],)
    return tuple(values[code] for code in np.flatnonzero(first_branch_values(tree, at) != branch))


def _threshold(tree: Structure, at: int) -> str:
    threshold = float(tree.threshold[at])
    if tree.schema.features[tree.feature[at]].date and (moment := dates.spelled(threshold)):
        return moment.removesuffix(" 00:00:00")
    return f"{threshold:.{7 if tree.float32 else 15}g}"


def outcome(tree: Structure, at: int, branch: int) -> str:
    """What follows the feature's name, such as "<= 2.5" or "= red"."""
    if tree.feature[at] < 0:
        return f"= {branch}"
    if tree.kind[at] == MISSING:
        return "is missing" if branch else "is not missing"
    values = values_taking(tree, at, branch)
    if values is None:
        words = f"{'>' if branch else '<='} {_threshold(tree, at)}"
    elif tree.kind[at] == SET and len(others := values_taking(tree, at, 1 - branch) or ()) < len(
        values
    ):
        words = f"!= {others[0]}" if len(others) == 1 else f"not in {{{', '.join(others)}}}"
    else:
        words = f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"
    gappy = tree.origin.gappy
    has_gaps = tree.origin.saw_unknowns and (gappy is None or tree.feature[at] in gappy)
    takes_unknown = has_gaps and tree.unknown[at] == branch != SPREAD
    return f"{words} or missing" if takes_unknown else words


def prediction(tree: Structure, at: int) -> str:
    classes = tree.schema.classes
    return f"{tree.values[at, 0]:.5g}" if classes is None else str(classes[tree.labels[at]])


def support(tree: Structure, at: int) -> str:
    """The training weight at a node, and how much of it the node gets wrong.

    Where a decision sets the labels, it is the rate of the label, or of the rarer of two classes.
    """
    size, classes = f"n = {number(tree.n[at])}", tree.schema.classes
    if classes is None or not tree.n[at]:
        return size
    if tree.decision is None:
        wrong = tree.n[at] - tree.counts[at, tree.labels[at]]
        return size + (f", {number(wrong)} wrong" if wrong >= 0.005 else "")
    shown = int(tree.counts[0].argmin() if len(classes) == 2 else tree.labels[at])
    count = tree.counts[at, shown]
    return f"{size}, {number(count)} {classes[shown]} = {count / tree.n[at]:.1%}"


def leaves(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"


def walk(tree: T, word: Callable[[T, int, int], str]) -> Iterator[tuple[int, list[str]]]:
    """Each position in preorder, with the conditions that lead to it. The list is reused."""
    parent, depth = tree.parent, tree.node_depth
    taken = np.zeros(tree.n_nodes, dtype=int)
    conditions: list[str] = []
    for at in range(tree.n_nodes):
        if at:
            conditions[depth[at] - 1 :] = [word(tree, parent[at], int(taken[parent[at]]))]
            taken[parent[at]] += 1
        yield at, conditions
