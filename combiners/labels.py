"""Class labels of any type, and their positions in a list of classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treesearch.core.arrays import Array, Ints
from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_CLASSES
from treesearch.data.schema import label_array

ABSENT = -1
"""The position of a missing label: an abstention, or a rejected row."""


def factorized(cells: Any, owner: str) -> tuple[Ints, list[Any]]:
    """A column as positions in its distinct labels. None, NaN and NA are `ABSENT`."""
    import pandas as pd

    column = label_cells(cells, owner)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise DataError(f"{owner} holds a label that is not a string or number: {error}") from None
    check_count(len(distinct), owner)
    return codes, distinct.tolist()


def label_cells(cells: Any, owner: str) -> Array:
    """One column of labels as an array, with no number turned into text."""
    column = label_array(cells) if isinstance(cells, list | tuple) else np.asarray(cells)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{owner} must be a flat list of labels; got shape {column.shape}")
    # Nanosecond dates would come out of tolist() as plain integers.
    return column.astype("datetime64[us]") if column.dtype.kind == "M" else column


def check_count(count: int, owner: str) -> None:
    if count > MAX_CLASSES:
        raise LimitError(
            f"there are {count:,} different labels in {owner}, past the limit of {MAX_CLASSES:,} "
            "classes; give class labels, not scores or ids"
        )


def declared(classes: Any, owner: str = "classes") -> Array:
    """A user's list of classes, in the order given."""
    codes, distinct = factorized(classes, owner)
    if not distinct or len(distinct) != len(codes):
        raise DataError(f"{owner} must list each class once, and none missing; got {classes!r}")
    return label_array(distinct)


def union(groups: Sequence[Sequence[Any]], owners: Sequence[str]) -> Array:
    """Every label of the groups, sorted. A group of text beside one of numbers is refused."""
    examples = {}
    for group, owner in zip(groups, owners, strict=True):
        if len(texts := {isinstance(label, str) for label in group}) == 1:
            examples[texts.pop()] = f"{owner} has labels such as {group[0]!r}"
    if len(examples) > 1:
        raise DataError(f"{examples[True]}, but {examples[False]}; give both the same type")
    labels = list(dict.fromkeys(label for group in groups for label in group))
    check_count(len(labels), "all")
    try:
        return label_array(sorted(labels))
    except TypeError:
        return label_array(sorted(labels, key=str))


def extended(classes: Array, labels: Sequence[Any], owner: str) -> Array:
    """The classes with any further labels. An order that a user chose is kept."""
    known = classes.tolist()
    if set(labels) <= set(known):
        return classes
    merged = union([known, labels], ["the profile", owner])
    if (np.diff(positions(known, merged, owner)) > 0).all():
        return merged
    return label_array(dict.fromkeys([*known, *merged.tolist()]))


def positions(labels: Sequence[Any], classes: Array, owner: str) -> Array:
    """The position of each label in ``classes``."""
    place = {label: index for index, label in enumerate(classes.tolist())}
    for label in labels:
        if label not in place:
            listed = ", ".join(map(repr, list(place)[:10])) + (", ..." if len(place) > 10 else "")
            raise DataError(
                f"{owner} has the label {label!r}, which is not among the classes ({listed}); "
                "name every class in classes= when making the profiles"
            )
    return np.array([place[label] for label in labels], dtype=code_type(len(classes)))


def recoded(codes: Array, table: Array) -> Array:
    """Each position replaced by its entry in ``table``. `ABSENT` stays so."""
    result: Array = np.append(table, table.dtype.type(ABSENT))[codes]
    return result


def code_type(classes: int) -> type[np.signedinteger[Any]]:
    return np.int8 if classes <= 128 else np.int16
