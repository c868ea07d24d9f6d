"""A column of text, held by pyarrow so that no check needs a Python string for each cell.

A gap is a text that means missing, such as "" or "?". A bare number is one such as -1.5e3, with
no unit or thousands separator.
"""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.core.limits import check_cells
from treesearch.core.values import Array, Bools, Floats
from treesearch.data.columns import Column
from treesearch.data.spelling import plain_spaces
from treesearch.io.numerals import number
from treesearch.io.options import NUMBER_GAPS

Row: TypeAlias = tuple[int, list[str]]
"""A line number and the cells that begin on it."""
NO_ROWS = "the table has no rows; give at least one"


@frozen(eq=False)
class Cells:
    """A column of a file, before it is known to hold numbers, dates or categories.

    Attributes:
        parsed: The cells, with any spaces around them, as text or as a dictionary of text. They
            may be doubles instead, if every cell is a bare number or a gap.
        lines: Each row's line number.
        reread: What gives the text if ``parsed`` holds doubles, and otherwise None. Few checks
            need that text.
    """

    name: str
    parsed: pa.ChunkedArray
    lines: Array
    reread: Callable[[], pa.ChunkedArray] | None = None

    def __iter__(self) -> Iterator[str]:
        # In small slices, since most callers stop after a few cells.
        for start in range(0, len(self.lines), 64):
            yield from _trimmed(self._texts.slice(start, 64))

    @cached_property
    def values(self) -> list[str]:
        """The different texts, trimmed, in order of appearance. So "a" and " a" give "a" twice."""
        return _trimmed(self._coded.chunk(0).dictionary)

    @cached_property
    def _texts(self) -> pa.ChunkedArray:
        return self.reread() if self.reread else self.parsed

    @cached_property
    def _coded(self) -> pa.ChunkedArray:
        """The cells as codes into one dictionary, which every chunk shares."""
        return self._texts.dictionary_encode().unify_dictionaries()

    def mapped(self, table: Sequence[float | None]) -> Floats:
        """Each row's number, given a ``table`` with one for each of `values`. None is NaN."""
        codes = _to_numpy(chunk.indices for chunk in self._coded.chunks)
        return np.array(table, dtype=np.float64).take(codes)

    def nominal(self, values: Sequence[str]) -> Column:
        """The column with these values, in this order. Other texts are unknown."""
        code_of = {value: code for code, value in enumerate(values)}
        codes = self.mapped([*map(code_of.get, self.values)])
        return Column(self.name, codes, tuple(values))

    def contains(self, part: bytes) -> bool:
        """Say whether some bytes occur in the cells' text, with the cells joined end to end."""
        if self.reread and part == b",":  # Bare numbers have none, so their text need not be read.
            return False
        for chunk in self._texts.chunks:
            strings = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            _, _, characters = strings.buffers()
            if part in characters.to_pybytes():
                return True
        return False

    def among(self, texts: Collection[str]) -> Bools:
        """Return a mask of the rows whose trimmed cell is one of some texts."""
        if pa.types.is_dictionary(self._texts.type) and set(texts).isdisjoint(self.values):
            return np.zeros(len(self.lines), bool)
        wanted = _to_arrow(texts)
        # Arrow's booleans are bits and numpy's are bytes, so they cross over as int8.
        masks = (pc.is_in(chunk, wanted).cast("int8") for chunk in self._trimmed_chunks)
        return _to_numpy(masks).view(bool)

    @property
    def _trimmed_chunks(self) -> Iterator[pa.Array]:
        """The cells without padding, chunk by chunk, so that the whole is not copied."""
        return (pc.utf8_trim_whitespace(chunk.cast("string")) for chunk in self._texts.chunks)

    def numbers(self, gaps: Collection[str], decimal: str = ".") -> Floats | None:
        """Return the numbers, quickly, if all cells are gaps or bare numbers; otherwise None."""
        # The doubles were parsed with a decimal point, and with the usual gaps as missing.
        if self.reread and decimal == "." and NUMBER_GAPS.issubset(gaps):
            return _to_floats(self.parsed.chunks)
        # pyarrow fails slowly, so words are turned away first.
        if any(text not in gaps and number(text, decimal) is None for text in islice(self, 3)):
            return None
        if decimal == ".":
            return self._cast(gaps, lambda texts: texts)
        if self.contains(b"."):  # Beside decimal commas, a point may separate thousands.
            return None
        return self._cast(gaps, lambda texts: pc.replace_substring(texts, ",", "."))

    def iso_dates(self, gaps: Collection[str]) -> Floats | None:
        """Return seconds since 1970, if all cells are gaps or ISO dates; otherwise None."""
        micros = self._cast(gaps, lambda texts: texts.cast("timestamp[us]").cast("int64"))
        return None if micros is None else micros / 1e6

    def _cast(
        self, gaps: Collection[str], convert: Callable[[pa.Array], pa.Array]
    ) -> Floats | None:
        """Return the cells converted and cast to floats, or None if any cannot be."""
        gap_texts = _to_arrow(gaps)
        null = pa.nulls(1, pa.string())[0]
        with_nulls = (
            pc.if_else(pc.is_in(chunk, gap_texts), null, chunk) for chunk in self._trimmed_chunks
        )
        with suppress(ValueError):
            return _to_floats(convert(chunk).cast("double", safe=False) for chunk in with_nulls)
        return None

    def take(self, rows: Bools) -> "Cells":
        """Return the cells of the rows that a mask selects."""
        as_int8 = pa.Array.from_buffers(pa.int8(), len(rows), [None, pa.py_buffer(rows)])
        return Cells(self.name, self._texts.filter(as_int8.cast("bool")), self.lines[rows])

    def line_of(self, text: str) -> int:
        """Return the number of the first line on which a text stands."""
        has_text = self.mapped([value == text for value in self.values])
        return int(self.lines[has_text.argmax()])


def packed(rows: Iterable[Row], names: Sequence[str]) -> list[Cells]:
    """Rows that have one cell for each name, as columns."""
    rows = iter(rows)
    lines = array("q")
    columns: list[list[pa.Array]] = [[] for _ in names]
    # Only one block of rows at a time is held as Python strings.
    block_size = max(256, 20_000 // len(names))
    while block := list(islice(rows, block_size)):
        line_numbers, cells = zip(*block, strict=True)
        lines.extend(line_numbers)
        check_cells(len(lines), len(names))
        for chunks, texts in zip(columns, zip(*cells, strict=True), strict=True):
            chunks.append(_to_arrow(texts))
    if not lines:
        raise DataError(NO_ROWS)
    pairs = zip(names, columns, strict=True)
    return [Cells(name, pa.chunked_array(chunks), np.asarray(lines)) for name, chunks in pairs]


def _trimmed(texts: pa.Array | pa.ChunkedArray) -> list[str]:
    return [plain_spaces(text.strip()) for text in texts.to_pylist()]


# pyarrow's own conversions from Python and to numpy import pandas, which takes half a second.
def _to_arrow(texts: Collection[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _to_numpy(chunks: Iterable[pa.Array]) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks])


def _to_floats(chunks: Iterable[pa.Array]) -> Floats:
    """Join chunks of doubles into one array, with NaN for each null."""
    nan = _to_arrow(["nan"]).cast("double")[0]
    return _to_numpy(pc.coalesce(chunk, nan) if chunk.null_count else chunk for chunk in chunks)
