"""What a table's columns mean: their names, kinds and values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen
from attrs.converters import optional

from treesearch.core.arrays import Array, Bools, Ints
from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_CLASSES, MAX_VALUES

Label: TypeAlias = str | int | float | bool


def text_of(value: object) -> str:
    """A value as a category's name. 1 and 1.0 are one name, since a gap turns ints to floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _texts(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(text_of, values))


def _labels(values: Iterable[Any]) -> tuple[Label, ...]:
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return tuple(value if isinstance(value, Label) else text_of(value) for value in plain)


def _refuse_repeats(items: Sequence[object], what: str) -> None:
    if len(set(items)) < len(items):
        twice = Counter(items).most_common(1)[0][0]
        raise DataError(f"{what} {twice!r} appears more than once; rename or remove one")


@frozen
class Feature:
    """A column: nominal if it declares ``values``, else numeric.

    With ``date``, its numbers are seconds since 1970 in UTC, and are shown as dates.
    """

    name: str
    values: tuple[str, ...] | None = field(default=None, converter=optional(_texts))
    date: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.values is None:
            return
        if len(self.values) > MAX_VALUES:
            raise LimitError(
                f"column {self.name!r} has {len(self.values):,} different values, past the limit "
                f"of {MAX_VALUES:,}; leave it out, or group its values"
            )
        _refuse_repeats(self.values, f"in column {self.name!r}, the value")


@frozen
class Schema:
    """The columns of a table.

    Attributes:
        features: The columns that a tree may test.
        classes: The class labels in order, or None for a numeric target.
        target: The target column's name.
        named: Whether the features' names are real. Tables are matched by name if both sides
            have real names, and otherwise by position.
    """

    features: tuple[Feature, ...] = field(converter=tuple[Feature, ...])
    classes: tuple[Label, ...] | None = field(converter=optional(_labels))
    target: str = "class"
    named: bool = True

    def __attrs_post_init__(self) -> None:
        _refuse_repeats(self.names, "the column")
        if self.classes is None:
            return
        if len(self.classes) > MAX_CLASSES:
            raise LimitError(
                f"the target {self.target!r} has {len(self.classes):,} classes, past the limit of "
                f"{MAX_CLASSES:,}; choose another target, or group its values"
            )
        _refuse_repeats(self.classes, "the class")

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def _arities(self) -> Ints:
        """Each feature's number of values; 0 if it is numeric."""
        return np.array([len(feature.values or ()) for feature in self.features], dtype=np.int64)

    @cached_property
    def _nominal(self) -> Bools:
        return np.array([feature.values is not None for feature in self.features], dtype=bool)

    @property
    def is_regression(self) -> bool:
        """Whether the target is a number."""
        return self.classes is None


def label_array(labels: Iterable[Any]) -> Array:
    """The labels in their natural dtype, or as objects where numpy would convert some."""
    listed = list(labels)
    for family in (str, bytes, bool | np.bool_, Real):
        if all(isinstance(label, family) for label in listed):
            return np.array(listed)
    return np.fromiter(listed, dtype=object, count=len(listed))


def positions_in(known: Sequence[object], values: Sequence[object]) -> Ints:
    """Where each value stands in ``known``, or −1.

    The same category may come as "1", 1 or "1.0" from different sources, so a value that is not
    found as it is spelled is looked for as a number.
    """
    by_text = {text_of(item): index for index, item in enumerate(known)}
    by_number = {_number(item): index for index, item in reversed(list(enumerate(known)))}
    by_number.pop(None, None)
    found = [by_text.get(text_of(value), by_number.get(_number(value), -1)) for value in values]
    return np.array(found, dtype=np.int64)


def _number(value: Any) -> float | None:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    # Longer codes lose digits as floats, and would match their neighbours.
    return number if abs(number) < 2**53 else None
