"""Labels of any type, and how they are matched, for trees and combination rules alike."""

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


def text_of(value: object) -> str:
    """A value as a category's name. 1 and 1.0 are one name, since a gap turns ints to floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def typed(values: Sequence[str]) -> list[Any]:
    """Categories are kept as text. These are the booleans or whole numbers that they all spell."""
    if set(values) <= {"False", "True"}:
        return [value == "True" for value in values]
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values)
    return list(map(int, values) if whole else values)


def label_array(labels: Iterable[Any]) -> Array:
    """The labels in their natural dtype, or as objects where numpy would convert some."""
    listed = list(labels)
    for family in (str, bytes, bool | np.bool_, Real):
        if all(isinstance(label, family) for label in listed):
            natural = np.array(listed)
            if natural.dtype.kind != "f" or not any(map(is_long_integer, listed)):
                return natural
    return np.fromiter(listed, dtype=object, count=len(listed))


def is_long_integer(value: object) -> bool:
    """Whether a float would not tell it from its neighbours."""
    return isinstance(value, int | np.integer) and abs(int(value)) >= EXACT_BELOW


def positions_in(known: Sequence[object], values: Sequence[object]) -> Ints:
    """Where each value stands in ``known``, or −1.

    The same category may come as "1", 1 or "1.0" from different sources, so a value that is not
    found as it is, is looked for as text and then as a number.
    """
    exact = {item: index for index, item in enumerate(known)}
    found = [exact.get(value, -1) for value in values]
    if -1 in found:
        by_text = {plain_spaces(text_of(item)): index for index, item in enumerate(known)}
        by_number = {_number(item): index for index, item in reversed(list(enumerate(known)))}
        by_number.pop(None, None)
        for at, value in enumerate(values):
            if found[at] < 0:
                as_number = by_number.get(_number(value), -1)
                found[at] = by_text.get(plain_spaces(text_of(value)), as_number)
    return np.array(found, dtype=np.int64)


def _number(value: Any) -> float | None:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    # Longer codes lose digits as floats, and would match their neighbours.
    return number if abs(number) < EXACT_BELOW else None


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
    column = label_array(cells) if isinstance(cells, list | tuple) else unmasked(cells)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{owner} must be a flat list of labels; got shape {column.shape}")
    # Nanosecond dates would come out of tolist() as plain integers.
    return column.astype("datetime64[us]") if column.dtype.kind == "M" else column


def unmasked(cells: Any) -> Array:
    """The cells as a plain array. Those under a mask are NaN, NaT or None."""
    if not np.ma.is_masked(cells):
        return np.asarray(cells)
    if cells.dtype.kind in "fmM":
        return np.where(cells.mask, np.array(None).astype(cells.dtype), cells.data)
    return np.where(cells.mask, np.array(None), cells.data.astype(object))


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
    """The position of each label in ``classes``, which must have them all."""
    known = classes.tolist()
    found = positions_in(known, labels)
    if (found < 0).any():
        listed = ", ".join(map(repr, known[:10])) + (", ..." if len(known) > 10 else "")
        raise DataError(
            f"{owner} has the label {labels[int(found.argmin())]!r}, which is not among the "
            f"classes ({listed}); name every class in classes= when making the profiles"
        )
    return found.astype(code_type(len(classes)))


def recoded(codes: Array, table: Array) -> Array:
    """Each position replaced by its entry in ``table``. `ABSENT` stays so."""
    result: Array = np.append(table, table.dtype.type(ABSENT))[codes]
    return result


def code_type(classes: int) -> type[np.signedinteger[Any]]:
    return np.int8 if classes <= 128 else np.int16
