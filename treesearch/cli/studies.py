"""Running and showing a study, for `compare` and `combine` alike."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from treesearch.cli.output import check_outputs, print_table, show, tell
from treesearch.core.errors import DataError, MethodError
from treesearch.core.files import PathLike, write_files
from treesearch.core.progress import progress_bar

if TYPE_CHECKING:
    from treesearch.study.results import Study


def run_study(
    context: typer.Context, inputs: Sequence[str | Path], compare: Callable[..., "Study"]
) -> None:
    """Call ``compare`` with the command's study options, then write and print the results."""
    from platformdirs import user_cache_dir

    given = context.params
    report, csv, latex = (given[name] and Path(given[name]) for name in ("report", "csv", "latex"))
    figures = given["figures"] and Path(given["figures"])
    check_outputs([report, csv, latex], inputs)
    if figures and figures.exists() and not figures.is_dir():
        raise DataError(f"--figures takes a folder, and {figures} is a file; choose another name")
    running: dict[str, Any] = {name: given[name] for name in ("jobs", "cache_key", "scheduler")}
    running["cache"] = None if given["no_cache"] else given["cache"] or user_cache_dir("treesearch")
    files: dict[PathLike, str | bytes] = {}
    with progress_bar(sys.stderr.isatty(), "Folds") as progress:
        division = {name: given[name] for name in ("folds", "repeats", "splits", "seed")}
        baseline = {"baseline": given["baseline"]} if given["baseline"] else {}
        study = compare(**division, **baseline, **running, progress=progress)
        if not study.results:
            raise MethodError(str(study.failures[-1]))
        if report:
            from treesearch.view.report import report_html

            files[report] = report_html(study, **running, progress=progress)
        if figures:
            files |= _figures(study, figures, **running, progress=progress)
    files |= {path: make() for path, make in ((csv, study.to_csv), (latex, study.to_latex)) if path}
    write_files(files)
    if given["as_json"]:
        show(study.to_json())
    else:
        _print(study)
    _report_trouble(study)


def _figures(study: "Study", folder: Path, **running: Any) -> dict[PathLike, bytes]:
    from treesearch.view.figures import every_figure

    drawn = every_figure(study, **running)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot make the folder {folder}: {error.strerror}") from None
    return {
        folder / f"{name}.{form}": figure.render(form)
        for name, figure in drawn.items()
        for form in ("pdf", "svg")
    }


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
