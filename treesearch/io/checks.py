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
    numbers, rows = column.numbers, len(column.numbers)
    # Numbers must be whole and, unless the name says id, consecutive. Most fail in the first few.
    differ = len({own // 1 for own in numbers[:99].tolist() if own == own}) == min(rows, 99)
    suspect = called_id or (differ and float(numbers.max()) - float(numbers.min()) == rows - 1)
    if not suspect or (numbers[known := np.isfinite(numbers)] % 1).any():
        return False
    distinct = len(np.unique((numbers if column.exact is None else column.exact)[known]))
    unique = distinct == rows >= (3 if called_id else _FEWEST_ROWS)
    # R and pandas write row labels in a nameless first column.
    if unique and called_id and not alone and (rows >= _FEWEST_ROWS or name == "Unnamed: 0"):
        options.warn(f"one column, {name!r}, holds row ids and is left out; rename it to keep it")
        return True
    seldom_repeats = called_id and distinct > max(0.8 * known.sum(), 20)
    if seldom_repeats or (unique and (called_id or column.values is not None or not alone)):
        fix = option("ignore", [name])
        options.warn(f"column {name!r} looks like row ids; if so, leave it out with {fix}")
    return False


def check_target(target: Column, options: Options, *, chosen: bool, typed: bool) -> None:
    """``chosen`` and ``typed`` tell whether the user or the file named it, and gave its kind."""
    labels, known = target.values or (), target.numbers[~np.isnan(target.numbers)]
    if not typed and len(labels) > _MANY_CLASSES and all(isinstance(own, int) for own in labels):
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
    if (infinite := np.isinf(column.numbers)).any():
        fix = option("unknown", [*sorted(options.unknown or ()), "Inf"])
        cause = f"column {column.name!r} holds infinity in row {infinite.argmax() + 1}"
        raise DataError(f"{cause}; correct or empty that cell, or if it means unknown give {fix}")
