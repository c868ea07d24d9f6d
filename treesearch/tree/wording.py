"""A tree's tests and predictions in words."""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_FLOOR, Context
from typing import TypeVar

import numpy as np

from treesearch.data import dates
from treesearch.tree.split_tests import MISSING, PER_VALUE, SET, SPREAD
from treesearch.tree.structure import Structure, T
from treesearch.tree.value_sets import first_branch_values

W = TypeVar("W")
_SHORT_RUN = 5


def number(value: float) -> str:
    """A weight or an error, to two decimals at most unless it is tiny."""
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value + 0.0:.2f}".rstrip("0").rstrip(".")  # Adding zero turns −0 into 0.


def test_name(tree: Structure, at: int) -> str:
    """The feature that a node tests, or a name such as t3 if it names none."""
    if tree.feature[at] < 0:
        return f"t{tree.ids[at]}"
    return tree.schema.features[int(tree.feature[at])].name


def values_taking(tree: Structure, at: int, branch: int) -> tuple[str, ...] | None:
    """The values of a nominal feature that take a branch, or None if the feature is numeric."""
    values = tree.schema.features[tree.feature[at]].values
    if values is None:
        return None
    if tree.kind[at] == PER_VALUE:
        return (values[branch],)
    goes_first = first_branch_values(tree, at)
    takes_branch = goes_first if branch == 0 else ~goes_first
    return tuple(values[code] for code in np.flatnonzero(takes_branch))


def threshold_text(tree: Structure, at: int) -> str:
    """A node's threshold as a date, or in the fewest digits that part values as `predict` does."""
    threshold = float(tree.threshold[at])
    if tree.schema.features[tree.feature[at]].date:
        last_second = math.floor(tree.routes.cut[at]) if tree.float32 else threshold
        if moment := dates.spelled(last_second):
            return moment.removesuffix(" 00:00:00")
    if tree.float32:
        threshold = _below_float32(float(tree.routes.cut[at]))
    return _positional(threshold)


def _below_float32(cut: float) -> float:
    """Round a cut down to the fewest digits, seven at least, that leave it the same float32.

    No value that is written with as many digits lies between the result and the cut.
    """
    for digits in range(7, 17):
        short = float(Context(digits, ROUND_FLOOR).create_decimal(cut))
        if np.float32(short) == np.float32(cut):
            return short
    return cut


def _positional(value: float, digits: int | None = None) -> str:
    """Write a number without an exponent, at any size that people write out."""
    if value and not 1e-5 <= abs(value) < 1e16:
        return repr(value) if digits is None else f"{value:.{digits}g}"
    if digits is not None:  # The digits before the point are never rounded away.
        digits = max(digits, len(f"{abs(value):.0f}"))
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def values_text(values: Sequence[str], others: Sequence[str] | None) -> str:
    """Word a set of values, as "in {a, b}", or as "not in {c}" if the ``others`` are fewer."""
    if others and len(others) < len(values):
        return f"!= {others[0]}" if len(others) == 1 else f"not in {{{', '.join(others)}}}"
    return f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"


def has_two_sides(tree: Structure, at: int, values: Sequence[str]) -> bool:
    """Whether the values that take a branch may be worded as "not in" the other values."""
    if tree.kind[at] == SET:
        return True
    # Where a threshold cuts the order of the values, a short run of them reads best as it is.
    return bool(tree.kind[at] != PER_VALUE and len(values) > _SHORT_RUN)


def takes_missing(tree: Structure, at: int, branch: int) -> bool:
    """Whether a branch takes the unknown values of a feature that had some."""
    if tree.kind[at] == MISSING:
        return bool(branch)
    gappy = tree.origin.gappy
    has_gaps = tree.origin.saw_unknowns and (gappy is None or tree.feature[at] in gappy)
    return bool(has_gaps and tree.unknown[at] == branch != SPREAD)


def outcome(tree: Structure, at: int, branch: int) -> str:
    """What follows the feature's name, such as "<= 2.5" or "= red"."""
    if tree.feature[at] < 0:
        return f"= {branch}"
    if tree.kind[at] == MISSING:
        return "is missing" if branch else "is not missing"
    if (values := values_taking(tree, at, branch)) is None:
        words = f"{'>' if branch else '<='} {threshold_text(tree, at)}"
    else:
        others = values_taking(tree, at, 1 - branch) if has_two_sides(tree, at, values) else None
        words = values_text(values, others)
    return f"{words} or missing" if takes_missing(tree, at, branch) else words


def target_text(tree: Structure, value: float) -> str:
    """A predicted number in five digits, or more if the root's branches would look alike."""
    if tree.schema.dated and math.isfinite(value) and (moment := dates.spelled(round(value))):
        return moment.removesuffix(" 00:00:00")
    gap = 0.0  # Between the highest and the lowest prediction of the root's children.
    if not tree.is_leaf[0]:
        gap = float(np.ptp(tree.values[tree.children_at(0), 0]))
    shared_digits = 0  # How many leading digits so small a gap leaves alike, up to 12.
    if 0 < gap < abs(value):
        shared_digits = math.ceil(math.log10(min(abs(value) / gap, 1e12)))
    return _positional(float(value), max(5, shared_digits + 2))


def prediction(tree: Structure, at: int) -> str:
    """A node's class or number."""
    if (classes := tree.schema.classes) is None:
        return target_text(tree, tree.values[at, 0])
    return str(classes[tree.labels[at]])


def support(tree: Structure, at: int) -> str:
    """The training weight at a node, and how much of it the node gets wrong.

    Where a decision sets the labels, the weight and share of one class take the errors' place.
    That class is the node's label or, if there are only two, the one that is rarer at the root.
    """
    weight = tree.n[at]
    rows = tree.recorded.rows
    if rows is not None and abs(rows[at] - weight) > 1e-9 * rows[at]:
        size = f"n = {rows[at]}; weight {number(weight)}"
    else:
        size = f"n = {number(weight)}"
    classes = tree.schema.classes
    if classes is None or not weight:
        return size
    if tree.decision is None:
        wrong = weight - tree.counts[at, tree.labels[at]]
        shows_in_two_decimals = wrong >= 0.005
        return f"{size}, {number(wrong)} wrong" if shows_in_two_decimals else size

    shown_class = int(tree.counts[0].argmin() if len(classes) == 2 else tree.labels[at])
    count = tree.counts[at, shown_class]
    name = str(classes[shown_class])
    if not name[:1].isalpha():  # Two numbers in a row read badly.
        name = f"of class {name}"
    return f"{size}, {number(count)} {name} = {count / weight:.1%}"


def leaves(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"


def walk(tree: T, word: Callable[[T, int, int], W]) -> Iterator[tuple[int, list[W]]]:
    """Yield each position in preorder, with the conditions that lead to it. The list is reused.

    A condition is ``word(tree, position, branch)``.
    """
    parents, depths = tree.parent, tree.node_depth
    next_branch = np.zeros(tree.n_nodes, dtype=int)
    conditions: list[W] = []
    yield 0, conditions
    for at in range(1, tree.n_nodes):
        parent = parents[at]
        del conditions[depths[parent] :]
        conditions.append(word(tree, parent, int(next_branch[parent])))
        next_branch[parent] += 1
        yield at, conditions
