"""Columns that read without fault, but are probably not what was meant."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from treesearch.core.errors import DataError
from treesearch.data.columns import Column
from treesearch.io.options import Options, option, shown

_ID_NAME = re.compile(
    r"(?i:(?:.*[ _.-])?id|index|row(?:[ _.]?(?:id|no|num|number|names?))?|unnamed: 0)|.*[a-z]I[dD]"
)
# In fewer rows, a real feature is too likely to differ in all of them.
_FEWEST_ROWS = 10
_MANY_CLASSES = 20


def is_index(first: Column, options: Options) -> bool:
    """Whether the first column is the nameless one in which R and pandas write row labels."""
    index = first.name == "Unnamed: 0" and _differs_in_every_row(first, called_id=True)
    if index:
        options.warn(
            f"the nameless first column, {first.name!r}, holds row ids and is left out; give it a "
            "name if it is a real feature"
        )
    return index


def check_ids(features: Sequence[Column], options: Options) -> None:
    """Ids let a tree learn the order of the rows, which often gives the class away."""
    for column in features:
        called_id = bool(_ID_NAME.fullmatch(column.name))
        unique = _differs_in_every_row(column, called_id)
        if not (unique or (called_id and _seldom_repeats(column))):
            continue
        fix = f"leave it out with {option('ignore', [column.name])}"
        if unique and called_id and len(features) > 1 and len(column.numbers) >= _FEWEST_ROWS:
            raise DataError(
                f"column {column.name!r} holds row ids, which a tree would learn by heart; {fix}, "
                "or rename it if it is a real feature"
            )
        if called_id or column.values is not None or len(features) > 1:
            options.warn(f"column {column.name!r} looks like row ids; if so, {fix}")


def _differs_in_every_row(column: Column, called_id: bool) -> bool:
    """Numbers must also be whole and, unless the name says id, consecutive."""
    numbers = column.numbers
    if len(numbers) < (3 if called_id else _FEWEST_ROWS) or not np.isfinite(numbers).all():
        return False
    if column.values is not None:
        if len(column.values) < len(numbers):
            return False
    elif (numbers % 1).any() or not (
        called_id or numbers.max() == numbers.min() + len(numbers) - 1
    ):
        return False
    return len(np.unique(numbers)) == len(numbers)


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


def plain_spelling(label: str) -> str:
    """What labels that look alike have in common."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def check_spelling(target: Column, options: Options) -> None:
    seen: dict[str, str] = {}
    for label in map(str, target.values or ()):
        if (twin := seen.setdefault(plain_spelling(label), label)) != label:
            options.warn(
                f"the target {target.name!r} has the classes {shown(twin)} and {shown(label)}, "
                "which look alike but are kept apart; if they are one, spell them the same"
            )
            return
