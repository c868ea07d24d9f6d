"""What a table's columns mean: their names, kinds and values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from attrs import field, frozen
from attrs.converters import optional

from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_CLASSES, MAX_VALUES
from treesearch.core.values import Array, Bools, Ints, fields_may_be_added, read_only
from treesearch.data.labels import Label, label_array, text_of

OTHER = "<any other code>"
"""After the codes 0, 1, ... of a feature, the value that stands for all further numbers."""


def _as_texts(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(map(text_of, values))


def _as_labels(values: Iterable[object]) -> tuple[Label, ...]:
    """The values as Python's strings, numbers and booleans. Any other type becomes text."""
    unwrapped = (value.item() if isinstance(value, np.generic) else value for value in values)
    return tuple(value if isinstance(value, Label) else text_of(value) for value in unwrapped)


def refuse_repeats(items: Sequence[object], what: str) -> None:
    """Refuse items that are not all different. ``what`` opens the message, as "the column" does."""
    if len(set(items)) < len(items):
        commonest, _ = Counter(items).most_common(1)[0]
        raise DataError(f"{what} {commonest!r} appears more than once; rename or remove one")


@frozen
class Held:
    """How a user's data frame held a column.

    Attributes:
        dtype: pandas' name for its type.
        labels: Its values as the objects that they were, if it is nominal.
    """

    dtype: str
    labels: tuple[object, ...] | None = None


@fields_may_be_added
@frozen
class Feature:
    """A column: nominal if it declares ``values``, else numeric.

    With ``date``, its numbers are seconds since 1970 in UTC, and are shown as dates. With
    ``ordered``, growers cut the order of its values, as they do numbers. ``held`` serves only to
    hand rows to a user's own model, so it is neither compared nor saved.
    """

    name: str
    values: tuple[str, ...] | None = field(default=None, converter=optional(_as_texts))
    date: bool = field(default=False, kw_only=True)
    ordered: bool = field(default=False, kw_only=True)
    held: Held | None = field(default=None, kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.values is None:
            return
        if len(self.values) > MAX_VALUES:
            raise LimitError(
                f"column {self.name!r} has {len(self.values):,} different values, past the limit "
                f"of {MAX_VALUES:,}; leave it out, or group its values"
            )
        refuse_repeats(self.values, f"in column {self.name!r}, the value")

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each value's position."""
        return {value: code for code, value in enumerate(self.values or ())}

    @property
    def is_open(self) -> bool:
        """Whether its last value is `OTHER`, so that an unseen code is that and not missing."""
        return self.values is not None and self.values[-1:] == (OTHER,)


@fields_may_be_added
@frozen
class Schema:
    """The columns of a table.

    Attributes:
        features: The columns that a tree may test.
        classes: The class labels in order, or None for a numeric target.
        target: The target column's name.
        named: Whether the features' names are real. Tables are matched by name if both sides
            have real names, and otherwise by position.
        numbered: Whether classes and values are only numbered, as in a tree that was typed in.
            The data that it is used with then supplies their names.
        underscored: Whether an underscore in a name may stand for a space, as in LightGBM.
        dated: Whether the target is a date: seconds since 1970, or classes such as 2024-01-31.
    """

    features: tuple[Feature, ...] = field(converter=tuple[Feature, ...])
    classes: tuple[Label, ...] | None = field(converter=optional(_as_labels))
    target: str = "class"
    named: bool = True
    numbered: bool = field(default=False, kw_only=True, eq=False, repr=False)
    underscored: bool = field(default=False, kw_only=True, eq=False, repr=False)
    dated: bool = field(default=False, kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        refuse_repeats(self.names, "the column")
        if self.classes is None:
            return
        if len(self.classes) > MAX_CLASSES:
            raise LimitError(
                f"the target {self.target!r} has {len(self.classes):,} classes, past the limit of "
                f"{MAX_CLASSES:,}; choose another target, or group its values"
            )
        refuse_repeats(self.classes, "the class")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @property
    def labels(self) -> Array:
        """The classes as predictions give them."""
        if self.dated:
            with suppress(ValueError):  # A date past the year 9999 is named by its seconds.
                return np.array(self.classes, "datetime64")
        return label_array(self.classes or ())

    @cached_property
    def arities(self) -> Ints:
        """Each feature's number of values; 0 if it is numeric."""
        return read_only([len(feature.values or ()) for feature in self.features], np.int64)

    @cached_property
    def nominal(self) -> Bools:
        """A mask of the nominal features."""
        return read_only([feature.values is not None for feature in self.features], bool)

    @property
    def is_regression(self) -> bool:
        """Whether the target is a number."""
        return self.classes is None
