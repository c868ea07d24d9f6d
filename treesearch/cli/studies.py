"""Running and showing a study, for `compare` and `combine` alike."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from treesearch.cli.output import check_outputs, print_table, show, tell
from treesearch.core.errors import MethodError
from treesearch.core.files import PathLike, write_files

if TYPE_CHECKING:
    from treesearch.study.results import Study


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Folds", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def run_study(
    context: typer.Context, inputs: Sequence[str | Path], compare: Callable[..., "Study"]
) -> None:
    """Call ``compare`` with the command's study options, then write and print the results."""
    from platformdirs import user_cache_dir

    given = context.params
    report, csv, latex = (given[name] and Path(given[name]) for name in ("report", "csv", "latex"))
    check_outputs([report, csv, latex], inputs)
    running: dict[str, Any] = {name: given[name] for name in ("jobs", "cache_key", "scheduler")}
    running["cache"] = None if given["no_cache"] else given["cache"] or user_cache_dir("treesearch")
    files: dict[PathLike, str] = {}
    with _progress_bar() as progress:
        division = {name: given[name] for name in ("folds", "repeats", "splits", "seed")}
        study = compare(**division, **running, progress=progress)
        if not study.results:
            raise MethodError(str(study.failures[-1]))
        if report:
            from treesearch.view.report import report_html

            files[report] = report_html(study, **running, progress=progress)
    files |= {path: make() for path, make in ((csv, study.to_csv), (latex, study.to_latex)) if path}
    write_files(files)
    if given["as_json"]:
        show(study.to_json())
    else:
        _print(study)
    _report_trouble(study)


def _print(study: "Study") -> None:
    from treesearch.study import tables

    several = len({row["dataset"] for row in study.results}) > 1
    for table in [*(tables.by_dataset(study) if several else ()), tables.by_method(study)]:
        print_table(table)
    show(tables.setting(study))


def _report_trouble(study: "Study") -> None:
    for name in dict.fromkeys(row["method"] for row in study.results if row.get("stopped")):
        tell(f"warning: {name} stopped on its search budget in some folds")
    for failure in study.failures:
        tell(f"error: {failure}")
    if study.failures:
        raise typer.Exit(2 if any(failure.method is None for failure in study.failures) else 1)
