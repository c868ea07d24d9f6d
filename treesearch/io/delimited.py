"""CSV and its relatives: finding the delimiter, and splitting the lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from treesearch.core.errors import DataError
from treesearch.core.limits import check_cells
from treesearch.data.encoding import default_names
from treesearch.data.schema import Schema
from treesearch.io.cells import Cells, Row
from treesearch.io.grid import grid_table
from treesearch.io.numerals import is_quantity
from treesearch.io.options import Options
from treesearch.io.source import lines_of
from treesearch.io.table import Table

# On a full tie the earlier wins: commas turn up inside cells more often than tabs and semicolons.
_DELIMITERS = "\t;,|"
_EXCEL_HINT = re.compile(rb'"?sep=([\t;,| ])"?(?=[\r\n])')
_MARKUP = re.compile(rb'\s*+(?:\{\s*+"|\[\s*+[\[{]|<(?:!doctype|html|\?xml))', re.IGNORECASE)
_BARE_NUMBER = re.compile(r"-?\d*\.?\d+(?:[eE][+-]?\d+)?")
_CODED = pa.dictionary(pa.int32(), pa.string())
_SAMPLE_ROWS = 100


def read_delimited(text: bytes, suffix: str, options: Options, schema: Schema | None) -> Table:
    if _MARKUP.match(text):
        raise DataError("this is JSON, XML or a web page, not a table; save the data as CSV")
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
        delimiter = delimiter or hint[1].decode()
    delimiter = delimiter or _guess_delimiter(text, suffix)
    rows = _rows(lines_of(text), delimiter)
    return grid_table(
        rows, options, schema, delimiter, partial(_read_with_pyarrow, text, delimiter, options)
    )


def _read_with_pyarrow(
    text: bytes, delimiter: str, options: Options, opening: list[Row], names: list[str]
) -> list[Cells] | None:
    """Return the columns, read quickly, or None if the file is too irregular for pyarrow.

    ``opening`` is the first rows of data. From there on, every line must be exactly one row.
    """
    if delimiter == " " or not delimiter.isascii() or _has_loose_quotes(text, delimiter):
        return None
    first_line, first_cells = opening[0]
    last_line = _count_lines(text)
    check_cells(last_line - first_line, len(names))
    keys = default_names(max(len(first_cells), len(names)))  # Trailing separators add columns.
    block_size = min(max(1 << 20, len(keys) << 14), 1 << 28)  # 16 kB a column, from 1 to 256 MB.
    reading = ReadOptions(block_size=block_size, skip_rows=first_line - 1, column_names=keys)
    parsing = ParseOptions(delimiter=delimiter)
    gaps = sorted(options.number_gaps)

    @cache
    def read_as(*types: pa.DataType) -> pa.Table:
        """Read with these types for the first columns, and the rest as text. None if that fails."""
        by_key = dict(zip_longest(keys, types, fillvalue=pa.string()))
        converting = ConvertOptions(check_utf8=False, column_types=by_key, null_values=gaps)
        with suppress(pa.ArrowInvalid):
            return read_csv(pa.BufferReader(text), reading, parsing, converting)

    def text_of_column(index: int) -> pa.ChunkedArray:
        return read_as()[index]

    may_have_decimal_commas = delimiter == ";" or options.decimal
    sample = [cells for _, cells in opening]
    types = () if may_have_decimal_commas else _likely_types(sample, names, options)
    table = read_as(*types) or read_as()  # A later row may not fit the types of the first ones.
    if table is None or len(table) != last_line + 1 - first_line:
        return None
    pa.default_memory_pool().release_unused()  # The parser's threads took as much again.

    lines = np.arange(first_line, last_line + 1, dtype=np.uint32)
    columns = []
    for index, (name, parsed) in enumerate(zip_longest(names, table.columns)):
        reread = partial(text_of_column, index) if parsed.type == pa.float64() else None
        columns.append(Cells(name, parsed, lines, reread))
    has_surplus_cells = any(any(column) for column in columns[len(names) :])
    return None if has_surplus_cells else columns[: len(names)]


def _count_lines(text: bytes) -> int:
    """Return the number of lines without the empty ones at the end, and without copying them."""
    tail = text[-1000:]
    end = len(text) - len(tail) + len(tail.rstrip(b"\r\n"))
    newline = ord("\n" if b"\n" in text else "\r")
    return 1 + int(np.count_nonzero(np.frombuffer(text, np.uint8, end) == newline))


def _likely_types(
    rows: list[list[str]], names: list[str], options: Options
) -> Iterator[pa.DataType]:
    """Yield the type to read each column as, going by its first rows."""
    for name, sample in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
        known = set(sample) - options.number_gaps
        if not known or not all(map(_BARE_NUMBER.fullmatch, known)):
            repeats_often = 2 * len(known) < len(sample)
            yield _CODED if repeats_often else pa.string()
        else:  # The likely target's text is always needed.
            yield pa.string() if name == names[-1] else pa.float64()


def _has_loose_quotes(text: bytes, delimiter: str) -> bool:
    """Say whether a quote is open or padded. pyarrow would misread either."""
    if b'"' not in text:
        return False
    if text.count(b'"') % 2 == 1 or text.startswith(b" "):
        return True
    return any(f'{before} "'.encode() in text for before in (delimiter, " ", "\n", "\r"))


def _guess_delimiter(text: bytes, suffix: str) -> str:
    """The delimiter that divides the most rows alike, and on a tie gives the most numbers.

    `csv.Sniffer` is misled by decimal commas and titles, and can take exponential time.
    """
    start = text[:10_000]
    tabs_pad_commas = start.count(b"\t") == start.count(b",\t") > 0
    marks = _DELIMITERS.replace("\t", "") if tabs_pad_commas else _DELIMITERS
    agreement = {mark: _agreement(text, mark) for mark in marks}
    if best := max(agreement.values()):
        tied = [mark for mark in agreement if agreement[mark] == best]
        return max(tied, key=lambda mark: _count_quantities(text, mark))
    # A file named .csv may well be one column of phrases.
    agreement_needed = 1 if suffix in (".csv", ".tsv") else 0.5
    return " " if _agreement(text, " ") >= agreement_needed else ","


def _count_quantities(text: bytes, delimiter: str) -> int:
    """Return how many cells of the first 20 rows are numbers or dates, under this delimiter."""
    rows = _sample(text, delimiter)[:20]
    return sum(map(is_quantity, chain(*rows)))


def _sample(text: bytes, delimiter: str) -> list[list[str]]:
    """Return the first rows that are not blank, up to any that cannot be split."""
    lines = islice(filter(str.strip, lines_of(text)), 10 * _SAMPLE_ROWS)
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(_csv_reader(lines, delimiter, strict=False), _SAMPLE_ROWS)
    return rows


def _agreement(text: bytes, delimiter: str) -> float:
    """The share of the first rows with the commonest width, or 0 if most are not divided."""
    widths = [len(cells) for cells in _sample(text, delimiter)]
    divided = Counter(width for width in widths if width > 1)
    # In a short file, titles may outnumber the rows. It is enough that the last two rows agree.
    is_short_table = 2 < len(widths) < _SAMPLE_ROWS and widths[-1] == widths[-2] > 1
    if not divided or (divided.total() < len(widths) / 2 and not is_short_table):
        return 0
    return max(divided.values()) / len(widths)


def _csv_reader(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield each record with the number of its first line. This is the slow, general reader.

    Quoting is strict across lines, where a stray quote would swallow rows, and lenient within
    one, where people leave spaces after a closing quote.
    """
    held: list[str] = []  # The lines of the record being read.

    def remembered() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    reader = _csv_reader(remembered(), delimiter, strict=True)
    number = 1
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _split_leniently(held, delimiter, number)
        if cells is None:
            return
        yield number, cells
        number += len(held)
        held.clear()


def _split_leniently(lines: list[str], delimiter: str, number: int) -> list[str]:
    """Return the cells of a record that strict quoting refused. It must fit on one line."""
    with suppress(csv.Error):
        # An empty line is added as a probe: an open quote takes it in, and leaves one record.
        records = list(_csv_reader([lines[0], "\n"], delimiter, strict=False))
        if len(lines) == 1 and len(records) == 2:
            return records[0]
    raise DataError(
        f"line {number} has a quote that is not closed, or a cell of more than "
        f"{csv.field_size_limit():,} characters; correct it"
    )
