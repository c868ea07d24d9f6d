import numpy as np
import pytest

from treesearch.core.errors import DataError, DataWarning
from treesearch.data.schema import Feature, Schema
from treesearch.io.features import read_features

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
SCHEMA = Schema([Feature("size"), Feature("code", ["NA", "None", "007", " pad"])], ["a", "b"])


@pytest.fixture
def features(save):
    return lambda text, schema=SCHEMA, **options: read_features(save(text), schema, **options)


@pytest.mark.parametrize(
    "text",
    [
        "size,code\n1.5,007\n",
        "class,code,id,size\n?,007,x,1.5\n",
        "Export\n\ncode;size;\n007;1,5;\n",
        "1.5,007\n",
        "1.5,007,\n",
        "1.5,007,b\n",
        "1.5,007,?\n",
        "b,1.5,007\n",
        "@relation r\n@attribute code {x,007}\n@attribute size real\n@data\n007,1.5\n",
    ],
)
def test_one_row_in_any_layout(features, text):
    assert features(text).tolist() == [[1.5, 2]]


def test_the_schema_decides_kinds_and_no_row_is_dropped(features):
    text = "size,code,class\nNA,NA,\n2,None,a\n?,new,?\n4,pad,b\n5,,a\n"
    with pytest.warns(DataWarning, match="'code' has a value .* not seen in 1 of 5 rows"):
        found = features(text)
    np.testing.assert_equal(found, [[NAN, 0], [2, 1], [NAN, NAN], [4, 3], [5, NAN]])


def test_a_row_of_bare_separators_keeps_its_place(features):
    with pytest.warns(DataWarning, match="line 3 has only empty cells"):
        found = features("size,code\n1,NA\n,\n\n3,NA\n")
    np.testing.assert_equal(found, [[1, 0], [NAN, NAN], [3, 0]])


def test_headerless_words_are_known_by_the_model(features):
    schema = Schema([Feature("c", ["red", "blue"]), Feature("s", ["big"])], ["a"])
    assert features("blue,big\n", schema).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,class\n1,a\n", "lacks the column 'code'"),
        ("weight,colour\n1,red\n", "lacks the column 'size', 'code'"),
        ("size,code\nbig,NA\n", "'size'.*line 2 has 'big'"),
        ("1,NA,2,3\n", "2 features, but the file has 4"),
        ("1,2,3\n", "--target"),
    ],
)
def test_faults_are_named(features, text, message):
    with pytest.raises(DataError, match=message):
        features(text)


@pytest.mark.parametrize("options", [{}, {"target": 0}])
def test_class_first_files_with_or_without_the_class(load, features, options):
    schema = load("1,5,2\n2,6,1\n", target=0).schema
    assert features("2,7,1\n", schema, **options).tolist() == [[7, 1]]
    assert features("7,1\n", schema, **options).tolist() == [[7, 1]]
    np.testing.assert_equal(features("2,7,\n", schema, **options), [[7, NAN]])


def test_columns_ignored_in_fitting(load, features):
    schema = load("5,90,2,1\n6,91,1,2\n", ignore=[1]).schema
    assert features("7,92,1,2\n", schema).tolist() == [[7, 1]]
    assert features("7,92,1\n", schema, ignore=[1]).tolist() == [[7, 1]]
    with pytest.raises(DataError, match="--ignore"):
        features("7,92,1\n", schema)


def test_a_guess_at_the_target_is_made_aloud(features):
    schema = Schema([Feature("p"), Feature("q")], [0, 1])
    with pytest.warns(DataWarning, match="--target"):
        assert features("0,5,1\n", schema).tolist() == [[0, 5]]
    assert features("0,5,1\n", schema, target="0").tolist() == [[5, 1]]


@pytest.mark.parametrize("day", ["04/05/2024", "04.05.2024"])
def test_a_date_that_reads_two_ways_is_refused_with_the_form_to_use(features, day):
    with pytest.raises(DataError, match=r"line 2 .* 'day'.*2024-01-31"):
        features(f"day,class\n{day},a\n", Schema([Feature("day", date=True)], ["a", "b"]))


def test_numbers_where_the_model_had_dates_are_pointed_out(features):
    schema = Schema([Feature("day", date=True)], ["a", "b"])
    with pytest.warns(DataWarning, match="'day' has numbers where the model had dates"):
        features("day,class\n45322,a\n", schema)
    assert features("day,class\n2 Jan 1970,a\n", schema).tolist() == [[86400]]
