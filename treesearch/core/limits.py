"""The stated limits. docs/limits.md explains each."""

import math

from treesearch.core.errors import LimitError

MAX_STATES = 100_000
MAX_TRACED_MOVES = 2_000_000
MAX_RETURNS = 1_000
MAX_CASES = 1_000_000
MAX_TABLE_CELLS = 100_000_000
MAX_HELD_LEAVES = 10_000_000
MAX_CLASSES = 1_000
MAX_VALUES = 50_000
MAX_FILE_BYTES = 2 * 1024**3


def spell_count(count: int) -> str:
    """A count for a message. A huge one is a power of ten, since Python may refuse to print it."""
    return f"{count:,}" if count < 10**15 else f"10^{int(math.log10(count))}"


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"the data takes more than the limit of {MAX_FILE_BYTES:,} bytes when unpacked; give "
            "fewer rows or columns"
        )


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table that would pass the limit for a file, at 8 bytes a cell."""
    check_size(8 * rows * columns)


def check_held(leaves: int, states: int) -> None:
    """Refuse to keep more states, once their summed sizes pass the limit."""
    if leaves > MAX_HELD_LEAVES:
        raise LimitError(
            f"keeping {states:,} states takes {leaves:,} leaves, past the limit of "
            f"{MAX_HELD_LEAVES:,}; start from a smaller tree, or sweep it without a trace"
        )
