"""Columns that read without fault, but are probably not what was meant."""

import math
import re

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.columns import Column
from treesearch.io.options import Options, option

ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?id|index|row(?:[ _.]?(?:id|no|num|number|names?))?|unnamed: 0)|.*[a-z]I[dD]"
)
# In fewer rows, a real feature is too likely to differ in all of them.
_FEWEST_ROWS = 10
_MANY_CLASSES = 20


def is_identifier(column: Column, alone: bool, options: Options) -> bool:
    """Say whether a feature so surely holds row ids that it should be left out.

    There is a warning if so, and also if it only looks like ids. They would let a tree learn the
    order of the rows by heart. ``alone`` says that it is the only feature, which is always kept.
    """
    name = column.name
    numbers = column.numbers
    n_rows = len(numbers)
    is_named_id = bool(ID_NAME.fullmatch(name))
    if not is_named_id and not _may_be_consecutive(numbers):
        return False
    is_known = np.isfinite(numbers)
    if (numbers[is_known] % 1).any():
        return False

    cells = numbers if column.exact is None else column.exact
    n_distinct = len(np.unique(cells[is_known]))
    all_differ = n_distinct == n_rows and n_rows >= (3 if is_named_id else _FEWEST_ROWS)
    # R and pandas write row labels in a nameless first column.
    is_sure = is_named_id and (n_rows >= _FEWEST_ROWS or name == "Unnamed: 0")
    if all_differ and is_sure and not alone:
        options.warn(f"one column, {name!r}, holds row ids and is left out; rename it to keep it")
        return True

    seldom_repeats = is_named_id and n_distinct > max(0.8 * is_known.sum(), 20)
    is_lone_count = alone and not is_named_id and column.values is None  # Such as x = 1, 2, 3.
    if seldom_repeats or (all_differ and not is_lone_count):
        fix = option("ignore", [name])
        options.warn(f"column {name!r} looks like row ids; if so, leave it out with {fix}")
    return False


def _may_be_consecutive(numbers: Floats) -> bool:
    """Whether the numbers could be consecutive integers, in any order, by a quick test."""
    # Most columns are ruled out by a repeat or a missing value in their first rows.
    first = numbers[:99]
    whole_parts = {number // 1 for number in first.tolist() if not math.isnan(number)}
    if len(whole_parts) < len(first):
        return False
    return float(numbers.max()) - float(numbers.min()) == len(numbers) - 1


def check_target(target: Column, options: Options, *, chosen: bool, typed: bool) -> None:
    """Warn about a target that looks like amounts, or that never varies.

    ``chosen`` says that the user or the file named the target. ``typed`` says that one of them
    settled whether it holds classes or numbers.
    """
    labels = target.values or ()
    known = target.numbers[~np.isnan(target.numbers)]
    are_whole = all(isinstance(label, int) for label in labels)
    if not typed and len(labels) > _MANY_CLASSES and are_whole:
        options.warn(
            f"the target {target.name!r} has {len(labels)} different whole numbers, which are read "
            f"as classes; if they are amounts, give {option('task', 'regression')}"
        )
    if not chosen and len(known) > 2 and known.min() == known.max():
        options.warn(
            f"the last column, {target.name!r}, is the target but has one value in every row; "
            f"name another with {option('target')}"
        )


def check_finite(column: Column, options: Options) -> None:
    infinite = np.isinf(column.numbers)
    if infinite.any():
        fix = option("unknown", [*sorted(options.unknown or ()), "Inf"])
        cause = f"column {column.name!r} holds infinity in row {infinite.argmax() + 1}"
        raise DataError(f"{cause}; correct or empty that cell, or if it means missing give {fix}")
