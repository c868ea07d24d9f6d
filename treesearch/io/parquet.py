"""Parquet, through pyarrow."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from attrs import evolve

from treesearch.core.errors import DataError, TreesearchError
from treesearch.core.limits import check_cells, check_size
from treesearch.data.columns import Column, column_of
from treesearch.data.schema import refuse_repeats
from treesearch.io.cells import NO_ROWS
from treesearch.io.options import Options, option
from treesearch.io.table import Table


def read_parquet(data: bytes, options: Options) -> Table:
    try:
        columns, index = _columns(pa.py_buffer(data))
    except TreesearchError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"the Parquet file is damaged ({cause}); get a new copy") from None
    if not columns or not len(columns[0].numbers):
        raise DataError(NO_ROWS)
    for column in columns:
        if column.values == ():
            options.warn(
                f"column {column.name!r} holds no plain values, so it is missing in every row; "
                f"leave it out with {option('ignore', [column.name])}"
            )
    unused = frozenset(at for at, column in enumerate(columns) if column.name in index)
    return Table([options.without_unknown(column) for column in columns], unused=unused)


def _columns(buffer: pa.Buffer) -> tuple[list[Column], list[object]]:
    """The columns, and the names of those that were a pandas frame's index.

    A nested column, such as one of lists, is not read. It has no values, and is wholly missing.
    """
    file = pq.ParquetFile(pa.BufferReader(buffer))
    metadata = file.metadata
    schema = file.schema_arrow
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_cells(sum(group.num_rows for group in groups), metadata.num_columns)
    check_size(sum(group.total_byte_size for group in groups))
    # pandas saves a shuffled frame's row numbers as one more column.
    fields = [field for field in schema if not field.name.startswith("__index_level_")]
    flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
    refuse_repeats(flat, "the column")
    # As a dictionary, a long string that repeats is held once. Nanoseconds overflow in 2262.
    settings = {"read_dictionary": flat, "coerce_int96_timestamp_unit": "us"}
    table = pq.ParquetFile(pa.BufferReader(buffer), **settings).read(flat)
    table.validate(full=True)
    by_name = {
        field.name: _column(table[field.name], field) for field in fields if field.name in flat
    }
    blank = np.full(table.num_rows, np.nan)
    columns = [by_name.get(field.name) or Column(field.name, blank, ()) for field in fields]
    return columns, [*(schema.pandas_metadata or {}).get("index_columns", ())]


def _column(cells: pa.ChunkedArray, field: pa.Field) -> Column:
    """Turn cells as they were read into a `Column`. ``field`` has the type that the file declares.

    The two types differ for plain text, which is read as a dictionary to save memory.
    """
    if pa.types.is_time(cells.type):
        cells = _since_midnight(cells)
    column = column_of(cells, field.name)
    declares_categories = pa.types.is_dictionary(field.type)
    is_plain_text = pa.types.is_dictionary(cells.type) and not declares_categories
    if is_plain_text:
        return _with_sorted_values(column)
    return evolve(column, ordered=declares_categories and field.type.ordered)


def _since_midnight(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times of day as durations, which `column_of` turns into seconds."""
    # Arrow has no cast from a time to a duration, so they go by way of integers in one unit.
    nanoseconds = times.cast(pa.time64("ns")).cast(pa.int64())
    return nanoseconds.cast(pa.duration("ns"))


def _with_sorted_values(column: Column) -> Column:
    """A nominal column with its values sorted, as those of any other column of text are."""
    # `column_of` sorts the values. Given one row for each, it also tells each one's new code.
    one_row_each = column_of(column.values, column.name)
    new_codes = one_row_each.numbers
    return Column(column.name, column.recode(new_codes), one_row_each.values)
