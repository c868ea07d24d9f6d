"""How much memory this process may have, so that a job past it is refused before it starts."""

import gc
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from treesearch.core.errors import LimitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """The least of the machine's memory, a container's and ``ulimit -v``; infinity on Windows."""
    limits = [math.inf]
    if sys.platform != "win32":
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        if address_space != resource.RLIM_INFINITY:
            limits.append(address_space)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit, the file is absent or says "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)


def check_memory(n_bytes: float, job: str, advice: str) -> None:
    """Refuse a job that would need more memory than there is."""
    limit = memory_limit()
    if n_bytes > limit:
        raise LimitError(
            f"{job} would need about {n_bytes / 1e9:,.1f} GB of memory, and this process may have "
            f"{limit / 1e9:,.1f} GB; {advice}"
        )


def collect_rarely() -> None:
    """Make the garbage collector run rarely. This is only for processes that the package owns.

    Imports make some 200,000 objects, which it would scan in vain. A search leaves no cycles.
    """
    gc.set_threshold(500_000)
