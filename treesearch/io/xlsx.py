"""Excel workbooks, through openpyxl."""

import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Protocol

from treesearch.core.errors import DataError, TreesearchError, suggestion
from treesearch.core.limits import check_cells, check_size
from treesearch.data.labels import text_of
from treesearch.data.schema import Schema
from treesearch.io.cells import Row
from treesearch.io.grid import grid_table
from treesearch.io.header import extent
from treesearch.io.numerals import EITHER, decimal_shown
from treesearch.io.options import Options, option
from treesearch.io.table import Table, as_position

_EXCEL_ROWS = 2**20
# In a sheet's XML, <c> is a cell, <f> its formula and <v> the saved result.
_NO_RESULT = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v ?/>|<v></v>)?</c>")
# XlsxWriter saves 0 as every result, and asks for the workbook to be calculated on loading.
_ZERO_RESULT = re.compile(rb"</f><v>0</v>")
_MERGED_TO_ROW = re.compile(rb'mergeCell ref="\w+:[A-Z]+(\d+)"')


class _Sheet(Protocol):
    """What is used of openpyxl's streaming sheets."""

    title: str
    sheet_state: str
    _worksheet_path: str

    def reset_dimensions(self) -> None: ...

    def iter_rows(self, *, values_only: bool) -> Iterator[Sequence[object]]: ...


def read_xlsx(data: bytes, options: Options, schema: Schema | None) -> Table:
    """Read one sheet of a workbook as a table, and warn if its data has merged cells."""
    try:
        rows, last_merged_line = _sheet_rows(data, options)
    except (TreesearchError, MemoryError, Warning):
        # None of these means a damaged file. A warning, such as that of several sheets, is raised
        # as an exception if the caller has turned warnings into errors.
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"this is not a sound xlsx workbook ({cause}); save it again") from None
    width = max((len(cells) for _, cells in rows), default=0)
    check_cells(len(rows), width)
    padded = ((line, cells + [""] * (width - len(cells))) for line, cells in rows)
    table = grid_table(padded, options, schema)
    first_data_line, _ = rows[-table.rows]
    if last_merged_line >= first_data_line:
        options.warn(
            f"cells are merged down to row {last_merged_line}, and all but the first of each block "
            "are missing; unmerge and fill them"
        )
    return table


def _sheet_rows(data: bytes, options: Options) -> tuple[list[Row], int]:
    """The rows that are not empty, and the number of the last row with merged cells, or 0."""
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile stops at each member's recorded size, so these can be trusted.
    check_size(sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheet = _choose_sheet(book.worksheets, options)
        rows = list(_rows(sheet, options))
    markup = archive.read(sheet._worksheet_path)  # Streaming sheets show no formulas or merges.
    settings = b"".join(archive.read(name) for name in archive.namelist() if "workbook.xml" in name)
    has_placeholders = b"fullCalcOnLoad" in settings and _ZERO_RESULT.search(markup)
    if _NO_RESULT.search(markup) or has_placeholders:
        options.warn(
            "some formulas were never calculated, so they read as missing or 0; open the workbook "
            "in a spreadsheet program and save it"
        )
    return rows, max(map(int, _MERGED_TO_ROW.findall(markup)), default=0)


def _choose_sheet(sheets: list[_Sheet], options: Options) -> _Sheet:
    """Return the sheet that the options name, or else the first that holds a table."""
    titles = [sheet.title for sheet in sheets]
    if options.sheet in titles:
        return sheets[titles.index(options.sheet)]
    if options.sheet is not None:
        position = as_position(options.sheet)
        if position is None or not -len(sheets) <= position < len(sheets):
            advice = suggestion(options.sheet, titles)
            raise DataError(f"there is no sheet {options.sheet!r} for {option('sheet')}; {advice}")
        return sheets[position]
    with_tables = [sheet for sheet in sheets if _holds_table(sheet, options)]
    first, *others = with_tables if with_tables else sheets[:1]
    if others:
        options.warn(
            f"several sheets hold tables, and {first.title!r} is read; choose another as in "
            f"{option('sheet', others[0].title)}"
        )
    return first


def _holds_table(sheet: _Sheet, options: Options) -> bool:
    """Whether a sheet is visible, and several of its first rows have several filled cells."""
    opening = islice(_rows(sheet, options), 50)
    n_wide_rows = sum(sum(map(bool, cells)) > 1 for _, cells in opening)
    return sheet.sheet_state == "visible" and n_wide_rows > 1


def _rows(sheet: _Sheet, options: Options) -> Iterator[Row]:
    """Yield the rows that are not empty, as text, each up to its last filled cell."""
    sheet.reset_dimensions()  # Some programs record the wrong size.
    n_cells = 0
    for line, values in enumerate(islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS), 1):
        n_cells += len(values)
        check_cells(n_cells, 1)
        cells = ["" if value is None else _text(value, options.decimal) for value in values]
        if used := extent(cells):
            yield line, cells[:used]


def _text(value: object, decimal: str | None) -> str:
    """A cell as text that reads back to the same value, since sheets mix text and numbers."""
    if isinstance(value, time):  # A time of day counts as the duration since midnight.
        value = datetime.combine(datetime.min, value) - datetime.min
    value = value.total_seconds() if isinstance(value, timedelta) else value
    text = text_of(value)
    if not isinstance(value, float):
        return unicodedata.normalize("NFC", text).replace("\0", "").strip()
    # A fourth decimal keeps 1.234 from being taken for thousands.
    if text[-4:-3] == "." and decimal_shown([text]) == EITHER:
        text += "0"
    return text.replace(".", decimal or ".")
