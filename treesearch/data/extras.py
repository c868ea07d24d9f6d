"""Columns that follow a table's rows, but are not features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treesearch.core.errors import DataError, suggestion
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.columns import column_of
from treesearch.data.frames import as_frame, is_frame


class MissingExtraError(DataError):
    """Names the extra, so that `check_part` can make one up."""

    name = ""


class Extras(dict[str, Array]):
    """Extras by name. Asking for an absent one says which there are, and how to give it."""

    def __missing__(self, name: str) -> Array:
        hint = f"{suggestion(name, self)} Or" if self else "so"
        error = MissingExtraError(
            f"the data has no extra {name!r}; {hint} give it with "
            f"Dataset.from_xy(X, y, extras={{{name!r}: values}}) or data.with_extras"
        )
        error.name = name
        raise error

    def take(self, rows: Any) -> "Extras":
        return Extras({name: values[rows] for name, values in self.items()})

    def numbers(self, name: str) -> Floats:
        """An extra that can be summed."""
        if self[name].dtype.kind not in "biuf" or not np.isfinite(self[name]).all():
            raise DataError(
                f"the extra {name!r} must hold finite numbers or booleans to be summed; fill its "
                "gaps, or give a mask such as values == 'a'"
            )
        return self[name].astype(np.float64)


def frozen_extras(given: Mapping[str, Array]) -> Extras:
    return Extras({name: read_only(values) for name, values in given.items()})


def checked_extras(given: Any, rows: int) -> Extras:
    """Copies of a user's extras: a mapping or a data frame, with an entry for each row."""
    if given is None:
        return Extras()
    if not (isinstance(given, Mapping) or is_frame(given)):
        raise DataError(f"extras must map names to columns; got {type(given).__name__}")
    extras = Extras()
    for name in given if isinstance(given, Mapping) else as_frame(given).columns:
        try:
            values = np.array(given[name])
        except ValueError:
            raise DataError(f"the rows of the extra {name!r} differ in length") from None
        if values.ndim not in (1, 2) or len(values) != rows:
            raise DataError(
                f"the extra {name!r} must have an entry for each of {rows} rows; "
                f"got shape {values.shape}"
            )
        extras[str(name)] = values
    return extras


def group_codes(groups: Any, rows: int) -> Ints | None:
    """Each row's group as a number from 0, in the sorted order of the groups."""
    if groups is None:
        return None
    if np.shape(groups) == (rows, 1):
        groups = np.asarray(groups)[:, 0]
    if np.shape(groups) != (rows,):
        raise DataError(
            f"groups has {np.size(groups):,} values for {rows:,} rows; give one for each row"
        )
    codes = column_of(groups, "groups").as_nominal().numbers
    if np.isnan(codes).any():
        raise DataError(f"row {np.isnan(codes).argmax() + 1} has no group; give every row one")
    return codes.astype(np.int64)
