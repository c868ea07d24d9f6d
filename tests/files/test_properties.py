import csv
import gzip
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treesearch.core.errors import TreesearchError
from treesearch.data.schema import Feature, Schema
from treesearch.io.features import read_features
from treesearch.io.reading import read, read_columns

pytestmark = pytest.mark.filterwarnings("ignore::treesearch.core.errors.DataWarning")

numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
# The letters at both ends keep a word from being a number, padding or a mark for unknown.
words = st.text("ab ,;:.|?%{}'\"\\\t\né名", max_size=6).map(lambda text: f"w{text}z")
tables = st.lists(st.tuples(numbers, st.none() | words, words).map(list), min_size=1, max_size=6)
quick = settings(max_examples=60)


def spelled(value, quote, gap="?"):
    return gap if value is None else quote(value) if isinstance(value, str) else repr(value)


def values(rows, column):
    return sorted({row[column] for row in rows} - {None} | {"spare"})


@quick
@given(tables, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"]), st.booleans())
def test_csv_round_trip(load, plain, rows, delimiter, encoding, comma):
    stream, decimal = io.StringIO(), "," if comma else "."
    cells = [[spelled(x, str, "").replace(".", decimal), c, y] for x, c, y in rows]
    csv.writer(stream, delimiter=delimiter).writerows([["x", "c", "y"], *cells])
    options = {"header": True, "decimal": decimal, "delimiter": delimiter}
    assert plain(load(stream.getvalue().encode(encoding), **options))[1:] == rows


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_floats_are_exact_with_nothing_given(load, floats, german):
    text = "x,half,y\n" + "".join(f"{x!r},0.5,a\n" for x in floats)
    text = text.replace(",", ";").replace(".", ",") if german else text
    assert load(text).X[:, 0].tolist() == floats


@quick
@given(tables, st.sampled_from("'\""), st.booleans(), st.booleans())
def test_arff_round_trip(load, plain, rows, mark, sparse, weighted):
    def quote(text):
        escapes = {"\\": "\\\\", mark: "\\" + mark, "\n": "\\n"}
        return mark + text.translate(str.maketrans(escapes)) + mark

    def line(row):
        cells = [f"{i} " * sparse + spelled(cell, quote) for i, cell in enumerate(row)]
        return "{" * sparse + ", ".join(cells) + "}" * sparse + ", {2}" * weighted + " % it's\n"

    classes = ",".join(map(quote, values(rows, 2)))
    head = f"@relation r\n@attribute x real\n@attribute c string\n@attribute y {{{classes}}}\n"
    data = load(head + "@data\n" + "".join(map(line, rows)), "t.arff")
    assert plain(data)[1:] == rows
    assert data.weights.tolist() == [1 + weighted] * len(rows)


@quick
@given(tables)
def test_c45_round_trip(save, plain, rows):
    def quote(text):
        return "".join("\\" + char if char in ",:|.?\\" else char for char in text)

    rows = [[x, c and " ".join(c.split()), " ".join(y.split())] for x, c, y in rows]
    codes, classes = (", ".join(map(quote, values(rows, column))) for column in (1, 2))
    names = save(f"{classes}.\nx: continuous.\nc: {codes}.\n", "t.names")
    lines = [",".join(spelled(cell, quote) for cell in row) + ".\n" for row in rows]
    assert plain(read(save("".join(lines), "t.data", beside=names)))[1:] == rows


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in ["x", "c", "y"], [1.5, "a", "p"], [2, "b", "q"]:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


CSV = b'Title\n\nx;c;y\n1.234,5;"a;b";p\nNA;NA;q\n2;2024-01-01;p\n'
SAMPLES = {
    "t.csv": CSV,
    "t.txt": b"1 a p\n2.5 b q\n3 a p\n",
    "t.arff": b"@relation r\n@attribute x real [0,1]\n@attribute c {a,'b c'}\n@attribute d date "
    b"yyyy-MM\n@attribute y string\n@outputs y\n@data\n1,a,2020-01,p,{2}\n{0 1,1 'b c',3 q}\n",
    "t.names": b"p, q.\nx: continuous.\nc: a, b.\n",
    "t.data": b"1,a,p.\n?,b,q|2\n",
    "t.csv.gz": gzip.compress(CSV, mtime=0),
    "t.xlsx": workbook(),
    "t.parquet": pd.DataFrame({"x": [1.5, 2], "c": ["a", "b"], "y": ["p", "q"]}).to_parquet(),
}
SCHEMA = Schema([Feature("x"), Feature("c", ["a", "b"])], ["p", "q"], "y")
pieces = st.binary(max_size=3) | st.sampled_from(
    [*(bytes([byte]) for byte in b",;\t\n\r\"'{}%\\|:.?@ -09"), b"inf", b"1e999", "²".encode()]
)
edits = st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 12), pieces), max_size=4)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=100)
@given(edits=edits)
def test_mangled_files_give_a_table_or_one_line_of_ours(save, name, edits):
    content = SAMPLES[name]
    for place, cut, piece in edits:
        place %= len(content) + 1
        content = content[:place] + piece + content[place + cut :]
    path = save(content, name)
    if other := {"t.names": "t.data", "t.data": "t.names"}.get(name):
        save(SAMPLES[other], other, beside=path)
    for reader in read, read_columns, lambda path: read_features(path, SCHEMA):
        try:
            sound = len(reader(path)) > 0
        except TreesearchError as error:
            sound = name in str(error) and "\n" not in str(error)
        assert sound
