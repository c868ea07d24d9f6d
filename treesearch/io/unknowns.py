"""Which cells mean unknown."""

import re
from collections.abc import Collection

import numpy as np
from attrs import evolve

from treesearch.data.columns import Column
from treesearch.io.numerals import number
from treesearch.io.options import Options

ANYWHERE = frozenset({"", "?", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<null>"})
# These can be real categories, but never numbers.
AMONG_NUMBERS = ANYWHERE | {"NA", "na", "None", "none", "null"}

_CODE = re.compile(r"[A-Z]{2,5}")


def tokens(options: Options, default: frozenset[str]) -> frozenset[str]:
    return default if options.unknown is None else options.unknown | {""}


def without(column: Column, unknown: Collection[str], decimal: str = ".") -> Column:
    """The column with these values made unknown. In numbers, -9 stands for -9.0 as well."""
    if column.values is None:
        marks = [value for text in unknown if (value := number(text, decimal)) is not None]
        hidden = np.isin(column.numbers, marks)
        numbers = np.where(hidden, np.nan, column.numbers) if hidden.any() else column.numbers
        return evolve(column, numbers=numbers)
    return reordered(column, [value for value in column.values if value not in unknown])


def reordered(column: Column, values: list[str]) -> Column:
    """A nominal column with just these of its values, in this order; the rest are unknown."""
    place = {value: index for index, value in enumerate(values)}
    table = np.array([place.get(value, np.nan) for value in column.values or ()])
    return Column(column.name, column.recoded(table), tuple(values))


def are_codes(values: Collection[str]) -> bool:
    """Whether NA would be at home among these values, as it is among EU and APAC."""
    others = set(values) - ANYWHERE - {"NA"}
    answers = others <= {"YES", "NO", "TRUE", "FALSE"}
    return not answers and all(_CODE.fullmatch(value) for value in others)
