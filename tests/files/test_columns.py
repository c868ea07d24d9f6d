import numpy as np
import pandas as pd
import pytest

from treesearch.core.errors import DataError, DataWarning, MethodError
from treesearch.io.reading import read, read_columns

pytestmark = pytest.mark.filterwarnings("error")

TABLE = "a,7,w,class\n1,10,2,x\n2,30,0.5,y\n1,20,1,x\n"


def table(delimiter=",", **columns):
    """CSV of these columns and a class."""
    rows = [[*row, "pq"[i % 2]] for i, row in enumerate(zip(*columns.values(), strict=True))]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [[*columns, "class"], *rows])


@pytest.mark.parametrize(
    ("target", "name"),
    [(None, "class"), ("a", "a"), (0, "a"), ("0", "a"), (-2, "w"), ("-2", "w"), ("7", "7")],
)
def test_the_target_is_named_or_numbered(load, target, name):
    assert load(TABLE, target=target).schema.target == name


def test_columns_take_their_roles(load, plain):
    data = load(TABLE, nominal=["a"], ignore="7", weights="w")
    assert plain(data) == [["a", "class"], ["1", "x"], ["2", "y"], ["1", "x"]]
    assert data.weights.tolist() == [2, 0.5, 1]


def test_the_default_target_is_the_last_column_without_a_role(load):
    assert load(TABLE, ignore=[-1], weights="w").schema.target == "7"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "clas"}, DataError, "no column 'clas'.*did you mean 'class'"),
        ({"target": 4}, DataError, "0 to 3"),
        ({"ignore": ["z"]}, DataError, "--ignore"),
        ({"ignore": [0, 1, 2]}, DataError, "no column besides"),
        ({"ignore": [0, 1, 2, 3]}, DataError, "no column is left"),
        ({"weights": "class"}, DataError, "line 2 has 'x'"),
        ({"task": "regression"}, DataError, "line 2 has 'x'"),
        ({"target": "a", "ignore": ["a"]}, MethodError, "cannot also"),
        ({"target": 1.5}, MethodError, "name or number"),
        ({"task": "ranking"}, MethodError, "task must be"),
        ({"decimal": ";"}, MethodError, "decimal must be"),
        ({"delimiter": "ab"}, MethodError, "delimiter must be"),
        ({"encoding": "hex"}, MethodError, "encoding must"),
        ({"header": "yes"}, MethodError, "header must be"),
    ],
)
def test_wrong_options_are_named(load, options, error, message):
    with pytest.raises(error, match=message):
        load(TABLE, **options)


def test_negative_weights_are_refused(load):
    with pytest.raises(DataError, match="negative"):
        load(TABLE.replace("0.5", "-1"), weights="w")


def test_a_target_of_numbers(load):
    assert load(TABLE, target="7").schema.classes == (10, 20, 30)
    assert load(TABLE, target="7", task="regression").y.tolist() == [10, 30, 20]
    assert load(TABLE, target="w").schema.is_regression
    assert load(TABLE, target="w", nominal=["w"]).schema.classes == (0.5, 1, 2)


def test_codes_keep_their_spelling(load):
    assert load("x,y\n1,007\n2,07\n").schema.classes == ("007", "07")
    data = load(table(a=["007", "12", "7"], b=["10", "9", "9.0"]), nominal=["a", "b"])
    assert [f.values for f in data.schema.features] == [("007", "12", "7"), ("9", "10")]
    assert load(table(a=["1_2", "2_1", "1_2"])).schema.features[0].values == ("1_2", "2_1")


def test_thousands_or_decimals_is_asked_when_nothing_tells(load):
    text = table(";", a=["1,234", "12,500"])
    with pytest.raises(DataError, match=r"'a', '1,234' on line 2.*decimal=',' \(--decimal ,\)"):
        load(text)
    assert load(text, decimal=",").X.tolist() == [[1.234], [12.5]]
    assert load(text, decimal=".").X.tolist() == [[1234], [12500]]
    with pytest.warns(DataWarning, match="--decimal"):
        assert load(text.replace(",", ".")).X.tolist() == [[1.234], [12.5]]


@pytest.mark.parametrize(
    ("delimiter", "cell", "other", "value"),
    [
        (";", "1.234", "0,5", 1234),
        (";", "1,234", "0,5", 1.234),
        (";", "1,234", "0.5", 1234),
        (",", '"1,234"', "5", 1234),
        (",", "1.234", "5", 1.234),
        (",", '"12,34,567"', "5", 1234567),
    ],
)
def test_the_rest_of_the_file_settles_the_decimal_mark(load, delimiter, cell, other, value):
    assert load(table(delimiter, a=[cell] * 2, b=[other] * 2)).X[0, 0] == value


def test_two_decimal_marks_in_a_column_are_refused(load):
    with pytest.raises(DataError, match=r"line 4 has '3,5'.*--decimal"):
        load(table(";", a=["1.5", "2.5", "3,5"]))


def test_a_stray_word_is_refused_and_both_fixes_work(load):
    text = table(size=[1.5, "?", "tall", 2.5])
    with pytest.raises(
        DataError, match=r"'size'.*line 4.*unknown=\['\?', 'tall'\].*--nominal size"
    ):
        load(text)
    np.testing.assert_equal(load(text, unknown=["?", "tall"]).X[:, 0], [1.5, np.nan, np.nan, 2.5])
    assert load(text, nominal=["size"]).schema.features[0].values == ("1.5", "2.5", "tall")


def test_a_frequent_word_among_measurements_is_refused(load):
    with pytest.raises(DataError, match="'missing'"):
        load(table(size=[*np.arange(15) / 2, *["missing"] * 20]))


@pytest.mark.parametrize(
    "cells", [[2, 4, "more"] * 4, ["03/01/2024", "01/02/2024"] * 2, ["$5", "$1.50"] * 2]
)
def test_categories_that_may_be_quantities_are_pointed_out(load, cells):
    with pytest.warns(DataWarning, match="'seats'.*--nominal seats"):
        assert len(load(table(seats=cells)).schema.features[0].values) == len(set(cells))


def test_dates_are_seconds_since_1970(load):
    data = load(table(day=["1970-01-02", "?", "1970-01-01T02:00:00+01:00"]))
    np.testing.assert_equal(data.X[:, 0], [86400, np.nan, 3600])


@pytest.mark.parametrize("twin", ["Yes", "yes.", "\uff59es"])
def test_classes_that_look_alike_are_kept_apart_with_a_warning(load, twin):
    with pytest.warns(DataWarning, match=f"'class' has the classes .*{twin!r}.*look alike"):
        assert len(load(f"x,class\n1,yes\n2,{twin}\n3,no\n").schema.classes) == 3


def test_none_is_a_category_but_not_a_number(load, plain):
    rows = plain(load(table(a=["None", "mild", "mild"], b=[1, "None", 2], c=["None", "?", "?"])))
    assert rows[1:3] == [["None", 1, "None", "p"], ["mild", None, None, "q"]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["NA", "EU", "EU"], ("EU", "NA")),
        (["NA", "?", "low"], ("NA", "low")),
        (["NA", "None", "low"], ("NA", "None", "low")),
        (["NA", "y", "n"], ("n", "y")),
    ],
)
def test_na_among_words_is_settled_aloud(load, cells, values):
    text = table(a=cells, b=[1, 2, 3])
    with pytest.warns(DataWarning, match="'NA' in column 'a'.*--unknown"):
        assert load(text).schema.features[0].values == values
    assert "NA" in load(text, unknown=["?"]).schema.features[0].values
    assert "NA" not in load(text, unknown=["NA"]).schema.features[0].values


def test_a_number_can_mean_unknown(load):
    data = load(table(a=["-9", "-9.0", "", "4"]), unknown=["-9"])
    np.testing.assert_equal(data.X[:, 0], [np.nan, np.nan, np.nan, 4])


@pytest.mark.parametrize("name", ["id", "PassengerId", "patient_id"])
def test_a_column_called_id_is_left_out_aloud(load, name):
    text = table(**{name: range(100, 160, 3), "x": [1, 2] * 10})
    with pytest.warns(DataWarning, match=f"'{name}', holds row ids and is left out"):
        assert load(text).schema.names == ("x",)
    assert load(text, ignore=[0]).schema.names == ("x",)


def test_the_nameless_index_of_r_and_pandas_is_left_out_aloud(load):
    text = table(**{"": range(100, 160, 3), "x": [1, 2] * 10})
    with pytest.warns(DataWarning, match="'Unnamed: 0', holds row ids and is left out"):
        assert load(text).schema.names == ("x",)


def test_ids_with_a_few_repeats_are_pointed_out(load):
    with pytest.warns(DataWarning, match="'id' looks like row ids"):
        assert load(table(id=[*range(40), 3], x=[1] * 41)).schema.names == ("id", "x")


def test_many_whole_classes_are_pointed_out(load):
    text = "x,rings\n" + "".join(f"{i % 7},{i % 25}\n" for i in range(300))
    with pytest.warns(DataWarning, match="'rings' has 25 different.*--task regression"):
        assert len(load(text).schema.classes) == 25
    assert len(load(text, task="classification").schema.classes) == 25


@pytest.mark.parametrize("cells", [range(1, 21), [f"case{i}" for i in range(20)]])
def test_a_column_like_ids_is_pointed_out(load, cells):
    with pytest.warns(DataWarning, match="'n' looks like row ids"):
        assert load(table(n=cells, x=[1, 2] * 10)).schema.names == ("n", "x")


def test_real_features_are_not_taken_for_ids(load):
    assert len(load(table(x=range(2400)))) == 2400
    assert len(load(table(paid=range(0, 60, 3), group_id=[1, 2] * 10))) == 20


def test_rows_without_a_class_are_counted(load):
    with pytest.warns(DataWarning, match="dropped 2 rows"):
        assert load("x,y\n1,a\n2,?\n3,\n4,b\n").X.tolist() == [[1], [4]]


def test_read_columns_types_every_column_without_fuss(save):
    rows = "".join(f"{i},{'x' if i == 3 else i % 2},0.25,\n" for i in range(30))
    ids, votes, supports = read_columns(save("id,a,p,\n" + rows))
    assert (ids.name, ids.values, ids.numbers.tolist()) == ("id", None, list(range(30)))
    assert votes.values == ("0", "1", "x")
    assert supports.numbers.tolist() == [0.25] * 30


@pytest.mark.parametrize(
    "cells",
    [
        ["25/01/1970", "02/01/1970"],
        ["25.01.1970", "2.1.1970"],
        ["01/25/1970", "1/2/1970"],
        ["25 Jan 1970", "2-Jan-1970"],
        ["January 25, 1970", "Jan 2, 1970"],
        ["01/25/1970 12:00 AM", "01/02/1970 00:00:00"],
    ],
)
def test_dates_are_read_where_the_column_settles_their_order(load, cells):
    data = load(table(";", day=[*cells, ""]))
    np.testing.assert_equal(data.X[:, 0], [24 * 86400, 86400, np.nan])
    assert data.schema.features[0].date


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1970/1/2", 24),
        ("1970/1/2 9:30", 33.5),
        ("1970-01-02 9:30:00", 33.5),
        ("1970.01.02", 24),
        ("1970-01-02 09:30:00 UTC", 33.5),
        ("02JAN1970", 24),
        ("Friday, January 2, 1970", 24),
    ],
)
def test_dates_as_other_locales_and_programs_write_them(load, cell, hours):
    data = load(table(";", day=[cell, cell, ""]))
    np.testing.assert_equal(data.X[:, 0], [3600 * hours, 3600 * hours, np.nan])
    assert data.schema.features[0].date


@pytest.mark.parametrize("codes", [("7758-11-4", "7778-12-9"), ("2024.1.5", "2024.2.1")])
def test_codes_and_versions_are_not_dates(load, codes):
    assert load(table(code=codes * 2)).schema.features[0].values == codes


def test_a_number_among_dates_is_not_blamed_on_the_decimal_mark(load):
    with pytest.raises(DataError, match=r"holds dates, but line 4 has '0'.*--unknown 0"):
        load(table(day=["1970-01-02", "1970-01-03", "0"]))


def test_dates_that_read_two_ways_take_an_option(load):
    text = table(day=["02/01/1970", "01/01/1970"] * 2)
    with pytest.warns(DataWarning, match="--dates day-first.*--dates month-first"):
        load(text)
    assert load(text, dates="day-first").X[0, 0] == 86400
    assert load(text, dates="month-first").X[0, 0] == 31 * 86400
    with pytest.raises(DataError, match="line 4 has '01/25/1970'"):
        load(table(day=["25/01/1970", "26/01/1970", "01/25/1970"]))


@pytest.mark.parametrize("odd", [["Inf", "-Inf"], ["rotary", "rotary"]])
def test_the_one_flag_that_a_message_names_is_enough(load, odd):
    text = table(x=[*np.arange(40) / 2, *odd])
    with pytest.raises(DataError, match=rf"\(--unknown {odd[0]}\)"):
        load(text)
    assert np.isnan(load(text, unknown=odd[0]).X[:, 0]).tolist() == [False] * 40 + [True] * 2


def test_spaces_are_alike_and_other_look_alikes_are_pointed_out(load):
    assert load(table(c=["Old Town", "Old\xa0Town"] * 2)).schema.features[0].values == ("Old Town",)
    with pytest.warns(DataWarning, match="'Old Town' and 'old town', which look alike"):
        load(table(c=["Old Town", "old town"] * 2))


def test_long_codes_stay_apart(load):
    codes = (str(2**53), str(2**53 + 1))
    schema = load("x,y\n{0},{0}\n{1},{1}\n".format(*codes), nominal="x").schema
    assert schema.classes == schema.features[0].values == codes


def test_a_constant_last_column_is_pointed_out(load):
    with pytest.warns(DataWarning, match="'note', is the target but has one value"):
        load("x,y,note\n1,a,ok\n2,b,ok\n3,a,ok\n")


@pytest.mark.parametrize("gap", ["", "NA", " ? "])
def test_a_file_of_several_blocks_gives_the_frame_that_was_saved(save, gap):
    random, rows = np.random.default_rng(0), 40_000
    frame = pd.DataFrame({"x": random.normal(size=rows)}).mask(random.random((rows, 1)) < 0.1)
    frame["day"] = pd.to_datetime(random.integers(10**9, size=rows), unit="s")
    frame["y"] = np.where(np.arange(rows) < rows - 5, "common", "late, rare")
    data = read(save(frame.to_csv(index=False, na_rep=gap)))
    seconds = (frame["day"] - pd.Timestamp(0)).dt.total_seconds()
    np.testing.assert_equal(data.X, np.column_stack([frame["x"], seconds]))
    assert data.targets.tolist() == frame["y"].tolist()
