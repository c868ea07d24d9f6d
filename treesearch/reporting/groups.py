"""Dividing rows into groups by the values of a column."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np

from treesearch.core.errors import DataError, LimitError, suggestion
from treesearch.core.values import Bools
from treesearch.data import dates
from treesearch.data.columns import Column, column_of
from treesearch.data.dataset import Dataset
from treesearch.data.labels import text_of

MAX_GROUPS = 240
"""The most groups that ``by`` may make: twenty years of months."""
_MONTH_FORMATS = ("%b", "%B", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%m/%Y", "%m.%Y", "%Y-%m")


def column_named(data: Dataset, name: str) -> Column:
    """The column with this name: one of the data's extra columns, a feature, or the target."""
    if name in data.extras:
        if data.extras[name].ndim != 1:
            raise DataError(f"the extra {name!r} has several columns; give each its own name")
        return column_of(data.extras[name], name)
    if name in data.schema.names:
        position = data.schema.names.index(name)
        feature = data.schema.features[position]
        return Column(name, data.X[:, position], feature.values, feature.date)
    if name == data.schema.target:
        return Column(name, data.y.astype(np.float64), data.schema.classes, data.schema.dated)
    hint = suggestion(name, [*data.extras, *data.schema.names])
    raise DataError(f"there is no column {name!r} (data.with_extras adds one); {hint}")


def groups_of(column: Column) -> Iterator[tuple[str, Bools]]:
    """Each value of a column in order, with a mask of its rows. Dates are grouped by month."""
    column = _dates_as_months(column).as_nominal()
    names = [text_of(value) for value in column.values or ()]
    is_missing = np.isnan(column.numbers)
    codes = np.unique(column.numbers[~is_missing]).astype(int).tolist()
    if len(codes) > MAX_GROUPS:
        raise LimitError(
            f"column {column.name!r} would make {len(codes):,} samples, past the limit of "
            f"{MAX_GROUPS}; group its values, or choose another column"
        )
    for code in _in_calendar_order(codes, names):
        yield names[code], column.numbers == code
    if is_missing.any():
        yield f"{column.name} missing", is_missing


def _dates_as_months(column: Column) -> Column:
    """A column of dates as categories such as 2024-01. Any other column is returned as it is."""
    if column.date:
        seconds = column.numbers
    else:
        moments = dates.parse_column([text_of(value) for value in column.values or ()])
        if not moments or None in moments:  # Its categories, if it has any, are not all dates.
            return column
        seconds = column.recode(np.array(moments))
    months = np.floor(seconds).astype("datetime64[s]").astype("datetime64[M]")
    distinct = np.unique(months[~np.isnat(months)])
    codes = np.where(np.isnat(months), np.nan, np.searchsorted(distinct, months))
    return Column(column.name, codes, tuple(map(str, distinct)))


def _in_calendar_order(codes: list[int], names: list[str]) -> list[int]:
    """The codes by date, if their names are months such as Jan or 03/2024. Else as they are."""
    for month_format in _MONTH_FORMATS:
        with suppress(ValueError):
            month_of = {code: datetime.strptime(names[code], month_format) for code in codes}
            return sorted(codes, key=month_of.__getitem__)
    return codes
