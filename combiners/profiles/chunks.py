"""Working through rows a few at a time, so that temporary arrays stay small."""

from collections.abc import Iterator

CHUNK_CELLS = 2**17


def row_slices(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that hold about `CHUNK_CELLS` cells, at ``width`` cells a row."""
    step = max(1, CHUNK_CELLS // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
