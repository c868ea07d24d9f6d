import gzip
import re
import unicodedata
import warnings

import pytest

from treesearch.core.errors import DataError, DataWarning
from treesearch.io.reading import read

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """\
age,income,city,class
25,1234.5,Köln,yes
31,22000.25,New York,no
47,?,?,yes
52,-3.5,Köln,no
"""
ROWS = [
    ["age", "income", "city", "class"],
    [25, 1234.5, "Köln", "yes"],
    [31, 22000.25, "New York", "no"],
    [47, None, None, "yes"],
    [52, -3.5, "Köln", "no"],
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("New York", '"New York"').replace(",", "   "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Survey, spring\n\n" + CLEAN,
    "title as wide as the table": "Survey, by town, age, and income\n\n" + CLEAN,
    "many titles": "Survey\nof\nthe\ntowns\nin\nspring\n" + CLEAN,
    "padded titles": "Survey,,,\nExported,2024-01-01,,\n,,,\n" + CLEAN,
    "title over decimal commas": "Umfrage, Mai\n" + GERMAN,
    "group names": "Person,,Place,\n" + CLEAN,
    "excel's hint": "sep=;\r\n" + GERMAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n  \n") + ",,,\n,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("s\n", "s,,\n").replace("ss,,", "ss"),
    "padded cells": CLEAN.replace(",", " ,  "),
    "tabs as padding": CLEAN.replace(",", ",\t"),
    "padded quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("22000.25", '"22,000.25"'),
    "thousands points": GERMAN.replace("1234", "1.234").replace("22000", "22.000"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234").replace("22000", "22 000"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "NA": CLEAN.replace("?", "NA"),
    "N/A": CLEAN.replace("?", "N/A"),
    "nothing": CLEAN.replace("?", ""),
    "gzip": gzip.compress(GERMAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(load, plain, form):
    assert plain(load(FORMS[form])) == ROWS


@pytest.mark.parametrize(
    "text",
    [BODY, BODY.replace("\n", ",\n"), GERMAN.partition("\n")[2], BODY.replace(",", "\t")],
)
def test_headerless_columns_are_named_by_position(load, plain, text):
    data = load(text, "t.data")
    assert plain(data) == [["x0", "x1", "x2", "x3"], *ROWS[1:]]
    assert not data.schema.named


def test_a_header_is_told_from_data_among_words_alone(load):
    body = "red,big,a\nblue,big,b\nred,small,a\nblue,small,b\nred,big,b\n"
    assert len(load(body)) == len(load("colour,size,class\n" + body)) == 5


@pytest.mark.parametrize("first", ["x,2019,2020", "0,1,2,class"])
def test_a_doubtful_header_is_refused_until_settled(load, first):
    row = "1.5,2.5,3.5" + ",a" * (first.count(",") - 2)
    text = f"{first}\n{row}\n{row}\n"
    with pytest.raises(DataError, match=r"line 1 .*header=True \(--header\).*--no-header"):
        load(text)
    assert load(text, header=True).schema.names[:2] == tuple(first.split(",")[:2])


@pytest.mark.parametrize(
    ("text", "rows"),
    [("0,1,2\n5,3,1\n4,4,0\n", 3), ("a,b\nc,d\n", 1), ("a,b,y\na,b,p\nb,a,p\na,a,p\n", 4)],
)
def test_a_guess_at_the_header_is_made_aloud(load, text, rows):
    with pytest.warns(DataWarning, match="line 1 could be column names or data"):
        assert len(load(text)) == rows


@pytest.mark.parametrize("title", ["Survey\n", "Survey,,,\n"])
def test_a_title_over_headerless_rows_is_skipped_aloud(load, plain, title):
    with pytest.warns(DataWarning, match="above line 2"):
        assert plain(load(title + BODY))[1:] == ROWS[1:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,2,a\n", "line 6.* 3 cells, but line 1 has 4"),
        (CLEAN + "\n1,2,a,no,5\n", "line 7.* 5 cells"),
        (CLEAN.replace("\n", ",\n") + "1,2,5,a,no,\n", "line 6.* 5 cells"),
        ("1,2\n" + BODY, "line 2.* 4 cells, but line 1 has 2"),
        (CLEAN.replace("age,", ""), "line 2.* 4 cells, but line 1 has 3"),
        ('x,y\n1,"a\nb"\n2\n', "line 4"),
        (CLEAN.replace("ln,yes", 'ln,"yes'), "line 2 has a quote"),
        (CLEAN.replace(",yes", ',"yes'), "line 2 has a quote"),
        (CLEAN + CLEAN, "line 6 repeats the header"),
        (CLEAN.replace("class\n", "class\nyears,EUR,,\n"), "line 2 .*units"),
        (CLEAN.replace("income", "age"), "'age' appears more than once"),
        (CLEAN.replace("income", "class"), "'class' appears more than once"),
        ("age,class\n", "no rows"),
        (" \n\n", "no rows"),
        ("x:y\n1:a\n2:a\n3:a\n", "--delimiter"),
        ('[{"x": 1, "y": 2},\n{"x": 2, "y": 3}]', "JSON"),
    ],
)
def test_broken_tables_are_refused_with_the_cause(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text)


def test_two_marks_in_every_row(load, plain):
    assert plain(load("1,a;b,p\n2,a;b,p\n"))[1] == [1, "a;b", "p"]
    assert plain(load("1,5;a;2,5\n2,5;a;3,5\n"))[1] == [1.5, "a", 2.5]


def test_the_delimiter_can_be_given(load, plain):
    assert plain(load(CLEAN.replace(",", ":"), delimiter=":")) == ROWS
    assert plain(load(CLEAN.replace(",", "\t"), delimiter="tab")) == ROWS


def test_another_encoding_is_noticed_and_can_be_given(load):
    content = "x,class\n1,нет\n2,да\n".encode("cp1251")
    with pytest.warns(DataWarning, match="--encoding"):
        load(content)
    assert load(content, encoding="cp1251").schema.classes == ("да", "нет")
    with pytest.raises(DataError, match="not valid utf-8"):
        load(content, encoding="utf-8")


@pytest.mark.parametrize("labels", [("É", "À"), ("aÉÉÉbÑÑ", "ÀÀÀ"), ("✓", "✗"), ("нет", "да")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_that_is_no_prose_keeps_its_encoding(load, labels, encoding):
    text = "x,y\n" + "1.5,{}\n2.5,{}\n".format(*labels) * 90
    assert load(text.encode(encoding)).schema.classes == tuple(sorted(labels))


def test_rows_past_the_opening_are_read_and_numbered(load):
    text = "x,class\n" + "".join(f"{row / 8},{'ab'[row % 2]}\n" for row in range(25_000))
    assert load(text).X[:, 0].tolist() == [row / 8 for row in range(25_000)]
    with pytest.raises(DataError, match="line 25002 has 'oops'"):
        load(text + "oops,a\n")


@pytest.mark.parametrize("options", [{}, {"unknown": ["-9"], "nominal": ["n"]}, {"target": "n"}])
@pytest.mark.parametrize("late", ["rotary", " NA", "None", " 5 ", '"1,234"', "Inf", "007", "-9"])
def test_a_late_surprise_in_a_typed_column_reads_as_in_text(save, plain, late, options):
    rows = ["n,word,y", *(f"{row % 7},{'ab'[row % 2]},{'pq'[row % 3 > 0]}" for row in range(600))]
    rows += [f"{late},a,p", f"1,{late},q"]

    def outcome(lines):
        with warnings.catch_warnings(action="ignore"):
            try:
                return plain(read(save("\n".join(lines)), **options))
            except DataError as error:
                return str(error).partition(": ")[2]

    # A blank line sends the file past pyarrow, to the csv module.
    assert outcome([*rows, "2,b,p"]) == outcome([*rows, "", "2,b,p"])
