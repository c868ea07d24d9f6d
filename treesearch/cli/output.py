"""What commands print."""

import json
import logging
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treesearch.core.display import printable
from treesearch.core.errors import DataError
from treesearch.io.csv_text import csv_text
from treesearch.io.files import check_writable, write_files

if TYPE_CHECKING:
    from rich.table import Table

    from treesearch.study.tables import TextTable


def tell(message: str) -> None:
    """Print a message as one line on stderr."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    """Shows the package's log messages on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def show(text: str) -> None:
    """Print on stdout, with backslash escapes for the characters that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    encodable = text.encode(encoding, "backslashreplace").decode(encoding)
    print(encodable.removesuffix("\n"))


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | Path]) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    used = {Path(path).resolve() for path in inputs}
    for path in filter(None, outputs):
        check_writable(path)
        if path.resolve() in used:
            raise DataError(
                f"cannot write {path}: this command already uses it; choose another name"
            )
        used.add(path.resolve())


def emit_predictions(
    labels: Sequence[object],
    classes: Sequence[object],
    probabilities: list[list[float]] | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """Print or write one prediction a line or, with probabilities, CSV under a header."""
    if as_json:
        text = _predictions_json(labels, classes, probabilities)
    elif probabilities is None:
        text = csv_text(None, ([label] for label in labels))
    else:
        rows = ([label, *row] for label, row in zip(labels, probabilities, strict=True))
        text = csv_text(["prediction", *(f"p({label})" for label in classes)], rows)

    if output is not None:
        write_files({output: text})
    elif sys.stdout.isatty():  # A label must not be able to send the terminal a command.
        show("\n".join(map(printable, text.split("\n"))))
    else:
        show(text)


def _predictions_json(
    labels: Sequence[object], classes: Sequence[object], probabilities: list[list[float]] | None
) -> str:
    fields: dict[str, object] = {"predictions": labels}
    if probabilities is not None:
        fields["classes"] = list(classes)
        fields["probabilities"] = [
            [None if math.isnan(value) else value for value in row] for row in probabilities
        ]
    return json.dumps(fields, default=str) + "\n"


def _rich_table(table: "TextTable", columns: list[int], numbers: bool) -> "Table":
    """Some columns of a table. Each cell is a `Text`, so that none is read as markup."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at in columns:
        is_figure = numbers and at > 0
        grid.add_column(Text(printable(table.header[at])), justify="right" if is_figure else "left")
    for row in table.rows:
        grid.add_row(*(Text(printable(row[at])) for at in columns))
    return grid


def print_table(table: "TextTable", *, numbers: bool = True) -> None:
    """Print a table with its title and note.

    A table of ``numbers`` that is too wide for the terminal is printed a few columns at a time.
    In any other, the text wraps. Output to a file or a pipe is given all the width it needs.
    """
    from rich.console import Console
    from rich.text import Text

    from treesearch.study.tables import column_groups

    console = Console(width=None if sys.stdout.isatty() else 10_000)
    every_column = list(range(len(table.header)))
    groups = list(column_groups(table, console.width)) if numbers else [every_column]
    with console.capture() as captured:
        console.print(Text(printable(table.title), style="bold"))
        for columns in groups:
            console.print(_rich_table(table, columns, numbers), "")
        if table.note:
            console.print(Text(printable(table.note), style="dim"), "\n")
    lines = [line.rstrip() for line in captured.get().split("\n")]
    show("\n".join(lines).rstrip() + "\n\n")
