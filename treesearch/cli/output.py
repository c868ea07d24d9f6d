"""What commands print."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treesearch.core.errors import DataError
from treesearch.core.files import check_writable, write_files
from treesearch.core.text import csv_text, printable

if TYPE_CHECKING:
    from treesearch.study.tables import TextTable


def tell(message: str) -> None:
    """One line on stderr."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr, flush=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def show(text: str) -> None:
    """Print on stdout, spelling out whatever its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(
        text.encode(encoding, "backslashreplace").decode(encoding),
        end="" if text.endswith("\n") else "\n",
    )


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
    labels: list[Any],
    classes: Sequence[Any],
    shares: list[list[float]] | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """One prediction a line or, with shares, CSV under a header."""
    if as_json:
        whole: dict[str, Any] = {"predictions": labels}
        if shares is not None:
            known = [[None if share != share else share for share in row] for row in shares]
            whole |= {"classes": list(classes), "probabilities": known}
        text = json.dumps(whole, default=str) + "\n"
    elif shares is None:
        text = csv_text(None, ([label] for label in labels))
    else:
        rows = ([label, *row] for label, row in zip(labels, shares, strict=True))
        text = csv_text(["prediction", *(f"p({label})" for label in classes)], rows)
    if output is not None:
        write_files({output: text})
    else:
        show("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)


def _column_groups(table: "TextTable", width: int) -> Iterator[list[int]]:
    """Columns in groups that fit the screen, each led by the first."""
    sizes = [2 + max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    group = [0]
    for column in range(1, len(sizes)):
        if len(group) > 1 and sum(sizes[i] for i in (*group, column)) > width:
            yield group
            group = [0]
        group.append(column)
    yield group


def print_table(table: "TextTable", *, numbers: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(Text(printable(table.title), style="bold"))
        for group in (
            _column_groups(table, console.width) if numbers else [list(range(len(table.header)))]
        ):
            grid = Table(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
            )
            for i in group:
                grid.add_column(
                    Text(printable(table.header[i])), justify="right" if i and numbers else "left"
                )
            for row in table.rows:
                grid.add_row(*(Text(printable(row[i])) for i in group))
            console.print(grid, "")
        if table.note:
            console.print(Text(printable(table.note), style="dim"), "\n")
    show("\n".join(line.rstrip() for line in captured.get().split("\n")).rstrip() + "\n\n")
