"""Running and showing a study, for `compare` and `combine` alike."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from treesearch.cli.output import check_outputs, print_table, show, tell
from treesearch.core.errors import DataError, MethodError
from treesearch.core.progress import progress_bar
from treesearch.io.files import PathLike, write_files

if TYPE_CHECKING:
    from treesearch.study.results import Study
    from treesearch.study.runner import Running


def run_study(
    context: typer.Context, inputs: Sequence[str | Path], compare: Callable[..., "Study"]
) -> None:
    """Call ``compare`` with the command's study options, then write and print the results."""
    options = context.params
    report, csv, latex, figures = (
        Path(options[name]) if options[name] else None
        for name in ("report", "csv", "latex", "figures")
    )
    check_outputs([report, csv, latex], inputs)
    if figures and figures.exists() and not figures.is_dir():
        raise DataError(f"--figures takes a folder, and {figures} is a file; choose another name")
    design = {name: options[name] for name in ("folds", "repeats", "splits", "seed")}
    if options["baseline"]:
        design["baseline"] = options["baseline"]

    files: dict[PathLike, str | bytes] = {}
    with progress_bar(sys.stderr.isatty(), "Folds") as progress:
        running = _running(context)
        running["progress"] = progress
        study = compare(**design, **running)
        if not study.results:
            raise MethodError(str(study.failures[-1]))
        # The report and the figures run a study of their own, on the LED domain, so they are made
        # while the progress bar is still open.
        if report:
            from treesearch.view.report import report_html

            files[report] = report_html(study, **running)
        if figures:
            files |= _figure_files(study, figures, running)
    if csv:
        files[csv] = study.to_csv()
    if latex:
        files[latex] = study.to_latex()
    write_files(files)

    if options["as_json"]:
        show(study.to_json())
    else:
        _print_tables(study)
    _report_trouble(study)


def _running(context: typer.Context) -> "Running":
    """Where the command's study runs, and where it stores its folds."""
    from platformdirs import user_cache_dir

    options = context.params
    cache = options["cache"] or user_cache_dir("treesearch")
    return {
        "jobs": options["jobs"],
        "scheduler": options["scheduler"],
        "cache": None if options["no_cache"] else cache,
        "cache_key": options["cache_key"],
    }


def _figure_files(study: "Study", folder: Path, running: "Running") -> dict[PathLike, bytes]:
    """Each figure as PDF and SVG, and each table as LaTeX, by path. The folder is made here."""
    from treesearch.study.results import slug
    from treesearch.study.tables import paper_tables
    from treesearch.view.figures import every_figure

    drawn = every_figure(study, **running)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot make the folder {folder}: {error.strerror}") from None
    files: dict[PathLike, bytes] = {
        folder / f"{name}.{form}": figure.render(form)
        for name, figure in drawn.items()
        for form in ("pdf", "svg")
    }
    for name in paper_tables(study):
        files[folder / f"table-{slug(name)}.tex"] = study.to_latex(name).encode()
    return files


def _print_tables(study: "Study") -> None:
    from treesearch.study import phrases, tables

    if len({row["dataset"] for row in study.results}) > 1:
        for table in tables.by_dataset(study):
            print_table(table)
    print_table(tables.by_method(study))
    if tables.has_effort(study):
        print_table(tables.effort(study))
    show(phrases.setting(study))


def _report_trouble(study: "Study") -> None:
    """Print warnings and failures. The status is 2 if a data set failed, and 1 if a method did."""
    for name in dict.fromkeys(row["method"] for row in study.results if row.get("stopped")):
        tell(f"warning: {name} stopped on its search budget in some folds")
    for failure in study.failures:
        tell(f"error: {failure}")
    if study.failures:
        has_bad_data = any(failure.method is None for failure in study.failures)
        raise typer.Exit(2 if has_bad_data else 1)
