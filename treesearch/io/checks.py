"""Columns that read without fault, but are probably not what was meant."""

import re

import numpy as np

from treesearch.core.errors import DataError
from treesearch.data.columns import Column
from treesearch.io.options import Options, option

ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?id|index|row(?:[ _.]?(?:id|no|num|number|names?))?|unnamed: 0)|.*[a-z]I[dD]"
)
# In fewer rows, a real feature is too likely to differ in all of them.
_FEWEST_ROWS = 10
_MANY_CLASSES = 20


def is_identifier(column: Column, alone: bool, options: Options) -> bool:
    """Whether to leave a feature out. Ids let a tree learn the order of the rows by heart."""
    name, called_id = column.name, bool(ID_NAME.fullmatch(column.name))
    unique = _differs_in_every_row(column, called_id)
    # R and pandas write row labels in a nameless first column.
    sure = called_id and (len(column.numbers) >= _FEWEST_ROWS or name == "Unnamed: 0")
    if unique and sure and not alone:
        options.warn(f"one column, {name!r}, holds row ids and is left out; rename it if it is a feature")
        return True
    if (unique or (called_id and _seldom_repeats(column))) and (
        called_id or column.values is not None or not alone
    ):
        fix = option("ignore", [name])
        options.warn(f"column {name!r} looks like row ids; if so, leave it out with {fix}")
    return False


def _differs_in_every_row(column: Column, called_id: bool) -> bool:
    """Numbers must also be whole and, unless the name says id, consecutive."""
    numbers, rows = column.numbers, len(column.numbers)
    if rows < (3 if called_id else _FEWEST_ROWS) or not np.isfinite(numbers).all():
        return False
    if not (called_id or np.ptp(numbers) == rows - 1) or (numbers % 1).any():
        return False
    return len(np.unique(numbers if column.exact is None else column.exact)) == rows


def _seldom_repeats(column: Column) -> bool:
    numbers = column.numbers[np.isfinite(column.numbers)]
    return not (numbers % 1).any() and len(np.unique(numbers)) > max(0.8 * len(numbers), 20)


def check_quantity(target: Column, options: Options) -> None:
    labels = target.values or ()
    if len(labels) > _MANY_CLASSES and all(isinstance(label, int) for label in labels):
        options.warn(
            f"the target {target.name!r} has {len(labels)} different whole numbers, which are read "
            f"as classes; if they are amounts, give {option('task', 'regression')}"
        )


def check_constant(target: Column, options: Options) -> None:
    known = target.numbers[~np.isnan(target.numbers)]
    if len(known) > 2 and known.min() == known.max():
        options.warn(
            f"the last column, {target.name!r}, is the target but has one value in every row; "
            f"name another with {option('target')}"
        )


def check_finite(column: Column, options: Options) -> None:
    if np.isinf(column.numbers).any():
        fix = option("unknown", [*sorted(options.unknown or ()), "Inf"])
        raise DataError(
            f"column {column.name!r} holds infinity in row {np.isinf(column.numbers).argmax() + 1};"
            f" correct or empty that cell, or if it means unknown give {fix}"
        )
