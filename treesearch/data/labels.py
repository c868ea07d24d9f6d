"""Labels of any type, and how they are matched, for trees and combination rules alike.

Wherever a function takes ``owner``, it is what errors call the labels' source, such as "y".
"""

import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Array, Ints
from treesearch.data.spelling import plain_spaces

Label: TypeAlias = str | int | float | bool
ABSENT = -1
"""The position of a missing label: an abstention, or a rejected row."""
EXACT_BELOW = 2**53
"""A float holds every integer below this exactly."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # With no leading zero, and within 64 bits.
_MOST_INT8_CLASSES = 128
_CLASSES_IN_MESSAGE = 10


def text_of(value: object) -> str:
    """A value as a category's name. 1 and 1.0 are one name, since a NaN turns ints to floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def typed(values: Sequence[str]) -> list[Label]:
    """Categories' names as booleans or integers, if all of them spell those; else as they are."""
    if set(values) <= {"False", "True"}:
        return [value == "True" for value in values]
    if all(_INTEGER.fullmatch(value) for value in values):
        return [int(value) for value in values]
    return list(values)


def label_array(labels: Iterable[object]) -> Array:
    """The labels as an array. It holds objects if one dtype would change some, as 1 to "1"."""
    items = list(labels)
    for family in (str, bytes, bool | np.bool_, Real):
        if all(isinstance(label, family) for label in items):
            array = np.array(items)
            loses_digits = array.dtype.kind == "f" and any(map(is_long_integer, items))
            if not loses_digits:
                return array
    return np.fromiter(items, dtype=object, count=len(items))


def is_long_integer(value: object) -> bool:
    """Whether the value is an integer that a float would not tell from its neighbours."""
    return isinstance(value, int | np.integer) and abs(int(value)) >= EXACT_BELOW


def positions_in(known: Sequence[object], values: Sequence[object]) -> Ints:
    """The position of each value in ``known``, or −1.

    The same category may come as "1", 1 or "1.0" from different sources. So a value that is not
    there as it is, is looked for as text and then as a number.
    """
    by_value = {item: index for index, item in enumerate(known)}
    indices = [by_value.get(value, -1) for value in values]
    if -1 not in indices:
        return np.array(indices, dtype=np.int64)

    by_text = {plain_spaces(text_of(item)): index for index, item in enumerate(known)}
    by_number: dict[float | None, int] = {}
    for index, item in enumerate(known):
        by_number.setdefault(_as_number(item), index)
    by_number.pop(None, None)  # Two labels that are not numbers do not match as numbers.
    for at, value in enumerate(values):
        if indices[at] < 0:
            index_as_number = by_number.get(_as_number(value), -1)
            indices[at] = by_text.get(plain_spaces(text_of(value)), index_as_number)
    return np.array(indices, dtype=np.int64)


def _as_number(value: Any) -> float | None:
    """The number that a label stands for, or None. "true" and "false" are 1 and 0."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    # Longer codes lose digits as floats, and would match their neighbours.
    return number if abs(number) < EXACT_BELOW else None


def factorized(cells: object, owner: str) -> tuple[Ints, list[Any]]:
    """Each cell's position among the distinct labels, and the list of those labels.

    The position of None, NaN and NA is `ABSENT`.
    """
    import pandas as pd

    column = label_cells(cells, owner)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise DataError(f"{owner} holds a label that is not a string or number: {error}") from None
    check_count(len(distinct), owner)
    return codes, distinct.tolist()


def label_cells(cells: object, owner: str) -> Array:
    """One column of labels as an array, with no number turned into text."""
    column = label_array(cells) if isinstance(cells, list | tuple) else unmasked(cells)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{owner} must be a flat list of labels; got shape {column.shape}")
    # Nanosecond dates would come out of tolist() as plain integers.
    return column.astype("datetime64[us]") if column.dtype.kind == "M" else column


def unmasked(cells: object) -> Array:
    """The cells as a plain array. Those under a mask are NaN, NaT or None."""
    if not isinstance(cells, np.ma.MaskedArray) or not np.ma.is_masked(cells):
        return np.asarray(cells)
    missing = np.array(None)
    if cells.dtype.kind in "fmM":  # Floats, durations and dates have a missing value of their type.
        return np.where(cells.mask, missing.astype(cells.dtype), cells.data)
    return np.where(cells.mask, missing, cells.data.astype(object))


def check_count(count: int, owner: str) -> None:
    """Refuse more different labels than there may be classes."""
    if count > MAX_CLASSES:
        raise LimitError(
            f"there are {count:,} different labels in {owner}, past the limit of {MAX_CLASSES:,} "
            "classes; give class labels, not scores or ids"
        )


def declared(classes: object, owner: str = "classes") -> Array:
    """A user's list of classes as an array, in the same order. Each must be there just once."""
    codes, distinct = factorized(classes, owner)
    if not distinct or len(distinct) != len(codes):
        raise DataError(f"{owner} must list each class once, and none missing; got {classes!r}")
    return label_array(distinct)


def union(groups: Sequence[Sequence[Any]], owners: Sequence[str]) -> Array:
    """Every label of the groups, sorted. A group of text beside one of numbers is refused."""
    text_example = number_example = None
    for group, owner in zip(groups, owners, strict=True):
        are_text = {isinstance(label, str) for label in group}
        if are_text == {True}:
            text_example = f"{owner} has labels such as {group[0]!r}"
        elif are_text == {False}:
            number_example = f"{owner} has labels such as {group[0]!r}"
    if text_example and number_example:
        raise DataError(f"{text_example}, but {number_example}; give both the same type")

    labels = list(dict.fromkeys(label for group in groups for label in group))
    check_count(len(labels), "all")
    try:
        return label_array(sorted(labels))
    except TypeError:  # Labels of several types have no order but that of their text.
        return label_array(sorted(labels, key=str))


def extended(classes: Array, labels: Sequence[object], owner: str) -> Array:
    """The classes together with any further labels.

    Sorted classes stay sorted. An order that a user chose is kept, and the new labels follow it.
    """
    known = classes.tolist()
    if set(labels) <= set(known):
        return classes
    merged = union([known, labels], ["the profile", owner])
    were_sorted = (np.diff(positions(known, merged, owner)) > 0).all()
    if were_sorted:
        return merged
    return label_array(dict.fromkeys([*known, *merged.tolist()]))


def positions(labels: Sequence[object], classes: Array, owner: str) -> Array:
    """The position of each label in ``classes``, which must have them all."""
    known = classes.tolist()
    indices = positions_in(known, labels)
    if (indices < 0).any():
        stranger = labels[int(indices.argmin())]
        listing = ", ".join(map(repr, known[:_CLASSES_IN_MESSAGE]))
        if len(known) > _CLASSES_IN_MESSAGE:
            listing += ", ..."
        raise DataError(
            f"{owner} has the label {stranger!r}, which is not among the "
            f"classes ({listing}); name every class in classes="
        )
    return indices.astype(code_type(len(classes)))


def recoded(codes: Array, table: Array) -> Array:
    """The codes, each replaced by its entry in ``table``. `ABSENT` stays as it is."""
    # As an index, ABSENT picks the entry that is appended.
    result: Array = np.append(table, table.dtype.type(ABSENT))[codes]
    return result


def code_type(classes: int) -> type[np.signedinteger[Any]]:
    """The smallest integer type for positions among this many classes."""
    return np.int8 if classes <= _MOST_INT8_CLASSES else np.int16
