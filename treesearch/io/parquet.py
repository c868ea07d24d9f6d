"""Parquet, through pyarrow."""

from typing import Any

import numpy as np

from treesearch.core.errors import DataError, TreesearchError
from treesearch.data.columns import Column, column_of
from treesearch.io import unknowns
from treesearch.io.options import Options, option
from treesearch.io.source import check_cells, check_size
from treesearch.io.table import Table


def read_parquet(data: bytes, options: Options) -> Table:
    import pyarrow as pa

    try:
        columns = _columns(pa.py_buffer(data))
    except TreesearchError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"the Parquet file is damaged ({cause}); get a new copy") from None
    if not columns or not len(columns[0].numbers):
        raise DataError("the table has no rows; give at least one")
    for column in columns:
        if column.values == ():
            options.warn(
                f"column {column.name!r} holds no plain values, so it is unknown in every row; "
                f"leave it out with {option('ignore', [column.name])}"
            )
    return Table([unknowns.without(column, options.unknown or ()) for column in columns])


def _columns(buffer: Any) -> list[Column]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(buffer))
    about = file.metadata
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    check_cells(sum(group.num_rows for group in groups), about.num_columns)
    check_size(sum(group.total_byte_size for group in groups))
    # pandas saves a shuffled frame's row numbers as one more column.
    fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
    flat = [field.name for field in fields if not pa.types.is_nested(field.type)]
    if len(set(flat)) < len(flat):
        twice = max(flat, key=flat.count)
        raise DataError(f"the column {twice!r} appears more than once; rename or remove one")
    # As a dictionary, a long string that repeats is held once.
    table = pq.ParquetFile(pa.BufferReader(buffer), read_dictionary=flat).read(flat)
    table.validate(full=True)
    return [
        Column(field.name, np.full(table.num_rows, np.nan), ())
        if pa.types.is_nested(field.type)
        else _column(table[field.name].combine_chunks(), field)
        for field in fields
    ]


def _column(cells: Any, field: Any) -> Column:
    import pyarrow as pa

    if pa.types.is_dictionary(cells.type):
        codes = cells.indices.cast(pa.float64()).to_numpy(zero_copy_only=False)
        values = cells.dictionary.to_pylist()
        if pa.types.is_dictionary(field.type):
            return Column(field.name, codes, tuple(values))
        each = column_of(values, field.name)
        numbers = Column(field.name, codes, tuple(values)).recoded(each.numbers)
        return Column(field.name, numbers, each.values)
    if pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return column_of(cells.to_numpy(zero_copy_only=False), field.name)
