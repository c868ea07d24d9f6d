"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from treesearch.core.errors import MethodError

Report: TypeAlias = Callable[[int, Any], object]
"""Called with the work done and its total, which is None if that is not known."""


@contextmanager
def progress_bar(wanted: bool | Report | None, title: str) -> Iterator[Report | None]:
    """A bar on stderr if ``wanted`` is True, or else the user's own function, or None."""
    if not wanted or callable(wanted):
        yield wanted or None
        return
    if wanted is not True:
        raise MethodError(f"progress must be True, or a function of (done, total); got {wanted!r}")
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    title_and_bar = Progress.get_default_columns()[:2]
    columns = *title_and_bar, MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
