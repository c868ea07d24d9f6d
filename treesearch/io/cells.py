"""A column of text, held by pyarrow so that no check needs a Python string for each cell."""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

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
    """A column whose kind is still open, with its padding.

    ``parsed`` is a chunked array of text, of coded text, or of doubles where every cell is a bare
    number or a gap. For those, ``reread`` gives the text, which few checks need.
    """

    name: str
    parsed: Any
    lines: Array
    reread: Callable[[], Any] | None = None

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self.lines), 64):
            yield from _trimmed(self._texts.slice(start, 64))

    @cached_property
    def values(self) -> list[str]:
        """The texts in order of appearance. One that is padded in several ways repeats."""
        return _trimmed(self._coded.chunk(0).dictionary)

    @cached_property
    def _texts(self) -> Any:
        return self.reread() if self.reread else self.parsed

    @cached_property
    def _coded(self) -> Any:
        return self._texts.dictionary_encode().unify_dictionaries()

    def mapped(self, table: Sequence[float | None]) -> Floats:
        """For each row, what stands in ``table`` where its text does in `values`. None is NaN."""
        codes = _numpy(chunk.indices for chunk in self._coded.chunks)
        return np.array(table, dtype=np.float64).take(codes)

    def nominal(self, values: Sequence[str]) -> Column:
        """The column with these values, in this order. Other texts are unknown."""
        place = {value: index for index, value in enumerate(values)}
        return Column(self.name, self.mapped([*map(place.get, self.values)]), tuple(values))

    def contains(self, part: bytes) -> bool:
        if self.reread and part == b",":
            return False
        stored = (getattr(chunk, "dictionary", chunk) for chunk in self._texts.chunks)
        return any(part in own.buffers()[2].to_pybytes() for own in stored)

    def among(self, texts: Collection[str]) -> Bools:
        if pa.types.is_dictionary(self._texts.type) and set(texts).isdisjoint(self.values):
            return np.zeros(len(self.lines), bool)
        marks = _arrow(texts)
        return _numpy(pc.is_in(own, marks).cast("int8") for own in self._bare).view(bool)

    @property
    def _bare(self) -> Iterator[Any]:
        """Chunk by chunk, so that no second copy of the whole is held."""
        return (pc.utf8_trim_whitespace(own.cast("string")) for own in self._texts.chunks)

    def numbers(self, gaps: Collection[str], decimal: str = ".") -> Floats | None:
        """The quick way through nothing but gaps and bare numbers."""
        if self.reread and decimal == "." and NUMBER_GAPS.issubset(gaps):
            return _floats(self.parsed.chunks)
        # pyarrow fails slowly, so words are turned away first.
        if any(text not in gaps and number(text, decimal) is None for text in islice(self, 3)):
            return None
        if decimal == ".":
            return self._cast(gaps, lambda texts: texts)
        if self.contains(b"."):
            return None
        return self._cast(gaps, lambda texts: pc.replace_substring(texts, ",", "."))

    def iso_dates(self, gaps: Collection[str]) -> Floats | None:
        micros = self._cast(gaps, lambda texts: texts.cast("timestamp[us]").cast("int64"))
        return None if micros is None else micros / 1e6

    def _cast(self, gaps: Collection[str], convert: Callable[[Any], Any]) -> Floats | None:
        marks, null = _arrow(gaps), pa.nulls(1, pa.string())[0]
        known = (pc.if_else(pc.is_in(own, marks), null, own) for own in self._bare)
        with suppress(ValueError):
            return _floats(convert(own).cast("double", safe=False) for own in known)
        return None

    def take(self, rows: Bools) -> "Cells":
        mask = pa.Array.from_buffers(pa.int8(), len(rows), [None, pa.py_buffer(rows)]).cast("bool")
        return Cells(self.name, self._texts.filter(mask), self.lines[rows])

    def line_of(self, text: str) -> int:
        return int(self.lines[self.mapped([own == text for own in self.values]).argmax()])


def packed(rows: Iterable[Row], names: Sequence[str]) -> list[Cells]:
    """Rows that have one cell for each name, as columns."""
    rows, lines = iter(rows), array("q")
    columns: list[list[Any]] = [[] for _ in names]
    while block := list(islice(rows, max(256, 20_000 // len(names)))):
        numbers, cells = zip(*block, strict=True)
        lines.extend(numbers)
        check_cells(len(lines), len(names))
        for chunks, texts in zip(columns, zip(*cells, strict=True), strict=True):
            chunks.append(_arrow(texts))
    if not lines:
        raise DataError(NO_ROWS)
    pairs = zip(names, columns, strict=True)
    return [Cells(name, pa.chunked_array(chunks), np.asarray(lines)) for name, chunks in pairs]


def _trimmed(texts: Any) -> list[str]:
    return [plain_spaces(text.strip()) for text in texts.to_pylist()]


# pyarrow's own conversions from Python and to numpy import pandas, which takes half a second.
def _arrow(texts: Collection[str]) -> Any:
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _numpy(chunks: Iterable[Any]) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks])


def _floats(chunks: Iterable[Any]) -> Floats:
    nan = _arrow(["nan"]).cast("double")[0]
    return _numpy(pc.coalesce(own, nan) if own.null_count else own for own in chunks)
