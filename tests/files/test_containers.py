import datetime
import decimal
import gzip
import io
import re
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from treesearch.core import limits
from treesearch.core.errors import DataError, DataWarning, LimitError
from treesearch.io.reading import read

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [["x", "c", "class"], [1.234, "red", "a"], [None, None, "b"], [1 / 4, "blue", "a"]]


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet(**columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, row_group_size=max(2, len(columns["y"]) // 2))
    return stream.getvalue()


def test_xlsx_with_notes_a_title_and_a_margin(load, plain):
    table = [["Survey"], [], *([None, *row] for row in ROWS)]
    assert plain(load(workbook(notes=[["Read me"], ["first"]], data=table), "t.xlsx")) == ROWS


def test_xlsx_numbers_are_not_reinterpreted_beside_text(load):
    day = datetime.datetime(1970, 1, 2)
    content = workbook(s=[["x", "t", "d", "y"], [1.234, "0,5", day, "a"], [2.345, "2", day, "b"]])
    for options in {}, {"decimal": ","}:
        assert load(content, "t.xlsx", **options).X[0].tolist() == [1.234, 0.5, 86400]


def test_xlsx_sheets(load):
    content = workbook(one=ROWS, two=ROWS[:3])
    with pytest.warns(DataWarning, match="'one' is read.*--sheet two"):
        assert len(load(content, "t.xlsx")) == 3
    assert [len(load(content, "t.xlsx", sheet=key)) for key in ("two", 1, "0")] == [2, 2, 3]
    with pytest.raises(DataError, match="no sheet 'twoo'"):
        load(content, "t.xlsx", sheet="twoo")


def test_xlsx_formulas_without_results_are_pointed_out(load):
    with pytest.warns(DataWarning, match="formulas"):
        assert np.isnan(load(workbook(s=[*ROWS, ["=1+1", "red", "a"]]), "t.xlsx").X[3, 0])


def test_parquet_kinds(load, plain):
    content = parquet(
        n=[1, None, 3],
        s=["z", None, "NA"],
        b=[True, None, False],
        d=[datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 1)],
        t=[datetime.time(0, 1), None, datetime.time(1)],
        m=[decimal.Decimal("1.5"), None, decimal.Decimal(2)],
        y=[1, 0, 1],
    )
    assert plain(load(gzip.compress(content), "t.parquet.gz"))[1:] == [
        [1, "z", "True", 86400, 60, 1.5, 1],
        [None] * 6 + [0],
        [3, "NA", "False", 0, 3600, 2, 1],
    ]


def test_parquet_from_pandas_keeps_categories_and_drops_the_index(load):
    labels = pd.Categorical(["lo", "hi", "lo"], ["lo", "mid", "hi"])
    frame = pd.DataFrame({"x": [1.5, 2, 3], "y": labels}, index=[5, 2, 9])
    schema = load(frame.to_parquet(), "t.parquet").schema
    assert (schema.names, schema.classes) == (("x",), ("lo", "mid", "hi"))


def test_parquet_lists_are_pointed_out(load):
    with pytest.warns(DataWarning, match="'v' holds no plain values"):
        assert np.isnan(load(parquet(v=[[1], [2]], y=["a", "b"]), "t.parquet").X).all()


def test_the_name_is_the_stem(load):
    assert load(gzip.compress(b"x,y\n1,a\n"), "my.set.CSV.GZ").name == "my.set"


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "t.csv", "empty"),
        (np.random.default_rng(0).bytes(5000), "t.csv", "binary"),
        (bytes(100), "t.csv", "binary"),
        (gzip.compress(b"x,y\n1,a\n")[:-6], "t.csv.gz", "gzip file is damaged"),
        (b"x,y\n1,a\n", "t.csv.gz", "gzip file is damaged"),
        (workbook(s=ROWS)[:-40], "t.xlsx", "xlsx"),
        (workbook(s=[]), "t.xlsx", "no rows"),
        (b"\xd0\xcf\x11\xe0", "t.xls", "old or encrypted"),
        (parquet(y=[1])[:-9], "t.parquet", "Parquet file is damaged"),
        (parquet(x=[], y=[]), "t.parquet", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_give_one_line_with_their_name(load, content, name, message):
    with pytest.raises(DataError, match=f"{name}: .*{message}") as caught:
        load(content, name)
    assert "\n" not in str(caught.value)


def test_what_is_not_a_file(tmp_path):
    for path, message in (
        (tmp_path / "no.csv", "no such file"),
        (tmp_path, "directory"),
        (3, "path"),
    ):
        with pytest.raises(DataError, match=message):
            read(path)


WIDE = "@relation r\n" + "".join(f"@attribute a{i} real\n" for i in range(500)) + "@data\n"
BOMBS = {
    "t.csv.gz": lambda: gzip.compress(b"1,a\n" * 250_000) * 60,
    "t.arff": lambda: WIDE + "{}\n" * 20_000,
    "t.parquet": lambda: parquet(x=np.zeros(2_000_000), y=np.zeros(2_000_000)),
    "t.xlsx": lambda: workbook(s=[[f"{i}" + "a" * 30_000, 1] for i in range(700)]),
}


@pytest.mark.parametrize("name", BOMBS)
def test_small_files_that_unpack_past_the_limit_are_refused_unheld(save, monkeypatch, name):
    path = save(BOMBS[name](), name)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 20_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="20,000,000 bytes"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_text_needs_no_heavy_library_but_its_parser(save):
    code = (
        "import sys; from treesearch.io.reading import read; read(sys.argv[1]);"
        "print(sorted({'pandas', 'narwhals', 'openpyxl'} & set(sys.modules)))"
    )
    path = save("x,y\n1,a\n?,b\n\n")
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == "[]"


def test_a_named_index_is_the_target_only_if_asked_for(load):
    frame = pd.DataFrame({"customer": [*"abc"], "x": [1.5, 2, 3], "y": [*"pqp"]})
    content = frame.set_index("customer").to_parquet()
    schema = load(content, "t.parquet").schema
    assert (schema.names, schema.target) == (("x",), "y")
    assert load(content, "t.parquet", target="customer").schema.classes == ("a", "b", "c")


def test_int96_reaches_the_last_day_of_9999(load):
    stream, last = io.BytesIO(), datetime.datetime(9999, 12, 31, tzinfo=datetime.UTC)
    pq.write_table(
        pa.table({"d": [last], "y": ["a"]}), stream, use_deprecated_int96_timestamps=True
    )
    assert load(stream.getvalue(), "t.parquet").X[0, 0] == last.timestamp()


def edited(content, old, new):
    source, stream = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, re.sub(old, new, source.read(name)))
    return stream.getvalue()


def test_xlsx_formulas_saved_as_zero_are_pointed_out(load):
    content = edited(workbook(s=[*ROWS, ["=1+1", "red", "a"]]), rb"<v ?/>|<v></v>", b"<v>0</v>")
    with pytest.warns(DataWarning, match="never calculated"):
        assert load(content, "t.xlsx").X[3, 0] == 0
    assert load(edited(content, rb'fullCalcOnLoad="1"', b""), "t.xlsx").X[3, 0] == 0


def test_xlsx_merged_cells_are_pointed_out_unless_they_are_a_title(load, plain):
    def merged(cells):
        merge = f'</sheetData><mergeCells><mergeCell ref="{cells}"/></mergeCells>'
        return edited(workbook(s=[["Survey"], *ROWS]), b"</sheetData>", merge.encode())

    assert plain(load(merged("A1:C1"), "t.xlsx")) == ROWS
    with pytest.warns(DataWarning, match="merged down to row 4"):
        load(merged("B3:B4"), "t.xlsx")
