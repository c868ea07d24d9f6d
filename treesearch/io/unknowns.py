"""Which cells mean unknown."""

import math

from treesearch.data.columns import Column
from treesearch.io.numerals import number
from treesearch.io.options import Options

ANYWHERE = frozenset({"", "?", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<null>"})
# These can be real categories, but never numbers.
AMONG_NUMBERS = ANYWHERE | {"NA", "na", "None", "none", "null"}


def among_words(options: Options) -> frozenset[str]:
    return ANYWHERE if options.unknown is None else options.unknown | {""}


def among_numbers(options: Options) -> frozenset[str]:
    return AMONG_NUMBERS.union(options.unknown or ())


def without_listed(column: Column, options: Options, decimal: str = ".") -> Column:
    """Less what the user calls unknown. In numbers -9 stands for -9.0 too, and Inf for -Inf."""
    if not options.unknown:
        return column
    numbers = {number(text, decimal) for text in options.unknown}
    if math.inf in numbers:
        numbers.add(-math.inf)
    return column.without(numbers if column.values is None else options.unknown)
