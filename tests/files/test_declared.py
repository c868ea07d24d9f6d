import gzip

import numpy as np
import pytest

from treesearch.core.errors import DataError, DataWarning
from treesearch.io.reading import read

pytestmark = pytest.mark.filterwarnings("error")

HEAD = "@relation r\n@attribute x numeric\n@attribute c {b, a}\n@attribute y {q,p,unused}\n@data\n"
NAMES = """\
Notes: gathered by the club, over
two summers.

good, very bad,
  unused.   | the classes
size: continuous.
tag: ignore.
colour: red, blue\\, pale. shape: discrete 5.
"""
DATA = "1.5,k1,red,box,good.|7\n| a comment\n?, k2, blue\\, pale, ?, very  bad\n"


def test_arff_quoting_comments_and_kinds(load, plain):
    text = r"""% A comment, with 'a quote
    @RELATION 'the name'
    @ATTRIBUTE "it's %" REAL % another
    @attribute note string
    @attribute day date "dd/MM/yyyy 'at' HH:mm"
    @attribute iso date
    @attribute class{'a, b', '?',
        "say \"{hi}\""}
    @DATA
    1e-3, 'tab\there', '02/01/1970 at 00:01', 1970-01-01T00:00:05, 'a, b' % why
    % between rows
    ?, '50%', ?, ?, '?'
    '4' o'clock ? ? "say \"{hi}\""
    """
    assert plain(load(text, "t.txt")) == [
        ["it's %", "note", "day", "iso", "class"],
        [0.001, "tab\there", 86460, 5, "a, b"],
        [None, "50%", None, None, "?"],
        [4, "o'clock", None, None, 'say "{hi}"'],
    ]


def test_arff_keeps_declared_order_and_unused_classes(load):
    schema = load(HEAD + "1,a,p\n", "t.arff").schema
    assert (schema.features[1].values, schema.classes) == (("b", "a"), ("q", "p", "unused"))


def test_arff_sparse_rows_and_weights(load, plain):
    data = load(HEAD + "{0 2.5, 2 'p'}, {3}\n{}\n{1 ?} {2}\n1,a,p,{0.5}\n7,a,p,{0}\n", "t.arff")
    assert plain(data)[1:] == [[2.5, "b", "p"], [0, "b", "q"], [0, None, "q"], [1, "a", "p"]]
    assert data.weights.tolist() == [3, 1, 2, 0.5]


def test_a_declared_numeric_target_is_regression_unless_told(load):
    text = HEAD + "1,a,p\n2,b,q\n"
    assert load(text, target="x").schema.is_regression
    assert load(text, target="x", task="classification").schema.classes == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "no rows"),
        (HEAD + "1,a\n", "line 6 has 2 values, but 3"),
        (HEAD + "1,a,p\n1,z,p\n", "'c' has 'z' on line 7"),
        (HEAD + "one,a,p\n", "'x' has 'one' on line 6"),
        (HEAD + "'1,234',a,p\n", "not a number"),
        (HEAD + "1,'a,p\n", "quotes"),
        (HEAD + "1,a,p,{-1}\n", "line 6 has the weight"),
        (HEAD + "{3 1}\n", "line 6 has the sparse entry"),
        (HEAD + "{0 1, 0 2}\n", "at most once"),
        (HEAD + "{0 1\n", "not closed"),
        (HEAD.replace("@data\n", ""), "no @data"),
        (HEAD.replace("@data", "1,a,p"), "line 5"),
        (HEAD.replace("numeric", "relational"), "line 2.*'relational'"),
        (HEAD.replace("a}", "a"), "line 3"),
        (HEAD.replace("numeric", "date QQ"), "date pattern"),
        (HEAD.replace("@data", "@outputs z\n@data") + "1,a,p\n", "'z'"),
        (HEAD.replace("@data", "@outputs c, y\n@data") + "1,a,p\n", "--target"),
    ],
)
def test_broken_arff_is_refused_with_the_cause(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text, "t.arff")


def test_keel_roles_ranges_and_nulls(load, plain):
    text = """@relation k
    @attribute kind{0, 1}
    @attribute a real[0.0,9.0]
    @attribute spare integer [1, 5]
    @inputs a
    @outputs kind
    @data
    1, <null>, 3
    0.0, 2.5, 4
    """
    assert plain(load(text, "k.dat")) == [["a", "kind"], [None, "1"], [2.5, "0"]]


def test_c45_from_either_file(save, plain):
    names = save(NAMES, "club.names")
    data = save(gzip.compress(DATA.encode()), "club.data.gz", beside=names)
    for path in names, data, save(DATA, "club.test", beside=names):
        found = read(path)
        assert (found.name, found.schema.classes) == ("club", ("good", "very bad", "unused"))
        assert plain(found) == [
            ["size", "colour", "shape", "class"],
            [1.5, "red", "box", "good"],
            [None, "blue, pale", None, "very bad"],
        ]


def test_c45_target_named_among_the_attributes(save, plain):
    names = save("kind.\nkind: a, b.\nx: continuous.\n", "t.names")
    assert plain(read(save("b,1\n", "t.data", beside=names))) == [["x", "kind"], [1, "b"]]


def test_a_names_file_of_prose_is_not_declarations(save):
    names = save("About the data\n\n1. Title: Some plants\n2. Classes: tall, short\n", "t.names")
    data = save("1,2,tall\n3,4,short\n5,6,tall\n", "t.data", beside=names)
    assert read(data).schema.names == ("x0", "x1")
    with pytest.warns(DataWarning, match="no C4.5 declarations"):
        assert len(read(names)) == 3


def test_c45_faults(save):
    names = save(NAMES, "club.names")
    with pytest.raises(DataError, match=r"club\.data"):
        read(names)
    with pytest.raises(DataError, match="line 4 has 2 values"):
        read(save(DATA + "1,good\n", "club.data", beside=names))


@pytest.mark.parametrize(
    ("file", "target", "rows", "numeric", "nominal", "classes", "gaps"),
    [
        ("raw/allhypo.names", None, 2800, 7, 22, 5, 4556),
        ("raw/allhypo.data", None, 2800, 7, 22, 5, 4556),
        ("raw/hepatitis.data", 0, 155, 19, 0, 2, 167),
        ("raw/cleveland.dat", None, 303, 13, 0, 5, 6),
        ("raw/labor.arff", None, 57, 8, 8, 2, 326),
        ("study/glass.arff", None, 214, 9, 0, 7, 0),
        ("study/hypo.arff", None, 3772, 7, 22, 4, 6064),
        ("more/soybean.arff", None, 683, 0, 35, 19, 2337),
    ],
)
def test_real_files_have_their_published_counts(
    shared, file, target, rows, numeric, nominal, classes, gaps
):
    data = read(shared / "data" / file, target)
    assert data.X.shape == (rows, numeric + nominal)
    assert sum(feature.values is None for feature in data.schema.features) == numeric
    assert (len(data.schema.classes), np.isnan(data.X).sum()) == (classes, gaps)


def test_real_files_agree_with_scipy(shared, plain):
    from scipy.io.arff import loadarff

    for name in "heart", "iris", "p-gene", "australian":
        path = shared / "data" / "study" / f"{name}.arff"
        cells = [[c.decode() if isinstance(c, bytes) else c for c in r] for r in loadarff(path)[0]]
        assert plain(read(path))[1:] == [[c if c == c != "?" else None for c in r] for r in cells]


def dated(pattern, cell):
    return f'@relation r\n@attribute d date "{pattern}"\n@attribute y {{a}}\n@data\n"{cell}",a\n'


# The seconds are those of Java's SimpleDateFormat, which Weka uses, in UTC.
@pytest.mark.parametrize(
    ("pattern", "cell", "seconds"),
    [
        ("dd/MM/yy", "01/02/68", -60480000),
        ("dd/MM/yy", "01/02/24", 1706745600),
        ("yyyy-MM-dd HH:mm:ss.S", "2024-01-02 03:04:05.5", 1704164645.005),
        ("yyyy-MM-dd HH:mm z", "2024-01-02 03:04 UTC", 1704164640),
        ("yyyy-MM-dd kk:mm", "2024-01-02 24:30", 1704155400),
        ("yyyy-MM-dd HH:mmX", "2024-01-02 03:04+01", 1704161040),
        ("yyyy-MM-dd HH:mmZ", "2024-01-02 03:04-0830", 1704195240),
        ("yyyyMMddHHmm", "202401020304", 1704164640),
        ("d MMM yyyy h:mm a", "2 Jan 2024 12:04 AM", 1704153840),
        ("yyyy-DDD", "2024-060", 1709164800),
    ],
)
def test_arff_dates_are_javas(load, pattern, cell, seconds):
    assert load(dated(pattern, cell), "t.arff").X[0, 0] == seconds


@pytest.mark.parametrize("zone", ["PST", "CET"])
def test_a_zone_by_name_is_refused(load, zone):
    with pytest.raises(DataError, match="zone as UTC or an offset"):
        load(dated("yyyy-MM-dd HH:mm z", f"2024-01-02 03:04 {zone}"), "t.arff")


def test_a_case_weight_is_no_feature(save):
    names = save("p, q.\nx: continuous.\ncase weight: continuous.\n", "t.names")
    data = read(save("1,2,p\n2,4,q\n3,?,q\n", "t.data", beside=names))
    assert (data.schema.names, data.weights.tolist()) == (("x",), [2, 4, 3])
