"""A table of segments as CSV and as a workbook. Text from the data never becomes a formula."""

import io
from collections.abc import Iterator, Sequence

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from treesearch.core.display import printable
from treesearch.core.errors import LimitError
from treesearch.io.csv_text import csv_text
from treesearch.reporting.constraints import ConstraintCheck
from treesearch.reporting.figures import Figures
from treesearch.reporting.grids import MARK
from treesearch.reporting.tables import Wording

_MOST_ROWS = 1_048_575
_MOST_LETTERS = 32_767
"""Excel's limits on a sheet, under its header, and on a cell."""
_WIDEST = 70
_PERCENT = "0.0%"
_WHOLE = "#,##0"
_AMOUNT = "#,##0.00"


def segments_csv(figures: Figures) -> str:
    """A line for each sample and segment. An undefined figure is an empty cell."""
    return csv_text(list(figures.by_segment), _cells(figures.by_segment))


def segments_xlsx(figures: Figures, title: str, constraints: Sequence[ConstraintCheck]) -> bytes:
    """A workbook with the segments, the samples, the two side by side, and the notes."""
    formats = _number_formats(figures)
    workbook = Workbook()
    workbook.remove(workbook.active)
    _add_sheet(workbook, "Segments", figures.by_segment, formats)
    _add_sheet(workbook, "Samples", figures.by_sample, formats)
    if len(figures.samples) > 1:
        for column in (figures.measure, "share"):
            frame = _side_by_side(figures, column)
            sample_formats = dict.fromkeys(frame.columns[2:], formats[column])
            _add_sheet(workbook, f"{column.title()}s", frame, sample_formats)
    if constraints:
        _add_sheet(workbook, "Constraints", _constraint_frame(constraints), {})
    wording = Wording(figures)
    notes = [note.replace(MARK, "out_of_order") for note in wording.notes()]
    subject = f"The {wording.subject}, with {100 * figures.confidence:g}% intervals."
    _add_sheet(workbook, "Notes", pd.DataFrame({title: [subject, *notes]}), {})
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _cells(frame: pd.DataFrame) -> Iterator[list[object]]:
    """Each row's values, with None for those that are undefined."""
    for row in frame.itertuples(index=False, name=None):
        yield [None if pd.isna(value) else value for value in row]


def _number_formats(figures: Figures) -> dict[str, str]:
    """Excel's format for each of the frames' columns. Cells keep all their digits."""
    of_target = "General" if figures.positive is None else _PERCENT
    return {
        **dict.fromkeys([figures.measure, "low", "high", "predicted"], of_target),
        **dict.fromkeys(["share", "gain"], _PERCENT),
        **dict.fromkeys(["rows", "shared_rows"], _WHOLE),
        **dict.fromkeys(["weight", "lift", *figures.sum_columns.values()], _AMOUNT),
        **dict.fromkeys(["psi", "auc"], "0.000"),
        "events": _AMOUNT if "weight" in figures.by_segment else _WHOLE,
    }


def _side_by_side(figures: Figures, column: str) -> pd.DataFrame:
    """One figure, with a row for each segment by rank and a column for each sample."""
    first_sample = figures.ranked(figures.samples[0])
    frame = first_sample[["segment", "rule"]].copy()
    values = {
        f"{column}: {sample}": figures.ranked(sample)[column].to_numpy()
        for sample in figures.samples
    }
    return frame.join(pd.DataFrame(values, index=frame.index))


def _constraint_frame(constraints: Sequence[ConstraintCheck]) -> pd.DataFrame:
    rows = [
        (description, not violations, " ".join(violations))
        for description, violations in constraints
    ]
    return pd.DataFrame(rows, columns=["constraint", "kept", "violations"])


def _add_sheet(workbook: Workbook, name: str, frame: pd.DataFrame, formats: dict[str, str]) -> None:
    if len(frame) > _MOST_ROWS:
        raise LimitError(
            f"the table has {len(frame):,} rows, past a sheet's limit of {_MOST_ROWS:,}; "
            "save it as .csv"
        )
    sheet = workbook.create_sheet(name)
    bold = Font(bold=True)
    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, title in enumerate(frame, 1):
        header = sheet.cell(1, column)
        _fill(header, title)
        header.font = bold
        letters = max(len(title), _longest_text(frame[title]))
        sheet.column_dimensions[get_column_letter(column)].width = min(letters + 3, _WIDEST)
    for row, values in enumerate(_cells(frame), 2):
        for column, (title, value) in enumerate(zip(frame, values, strict=True), 1):
            cell = sheet.cell(row, column)
            _fill(cell, value)
            cell.number_format = formats.get(title, "General")
            cell.alignment = wrapped
    sheet.freeze_panes = "A2"
    sheet.page_setup.orientation = "landscape"
    sheet.page_setup.fitToHeight = 0  # It prints one page wide, and as many pages long as it needs.
    sheet.sheet_properties.pageSetUpPr.fitToPage = True


def _longest_text(values: pd.Series) -> int:
    """The most letters that a column's cells need, so that Excel does not show ### for one."""
    if values.dtype.kind == "f":
        return max(6, len(f"{values.abs().max():,.2f}"))
    return int(values.astype(str).str.len().max())


def _fill(cell: Cell, value: object) -> None:
    """Put a value in a cell, in such a way that text is never read as a formula."""
    if not isinstance(value, str):
        cell.value = value
        return
    text = printable(value)
    if len(text) > _MOST_LETTERS:
        raise LimitError(
            f"a text of {len(text):,} letters is past a cell's limit of {_MOST_LETTERS:,}; "
            "save the table as .csv or .html"
        )
    cell.value = text
    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula.
    cell.quotePrefix = text.startswith(("=", "+", "-", "@"))  # So does Excel, once it is edited.
