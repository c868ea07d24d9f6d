"""Tables and targets in memory, as other libraries make them."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from attrs import evolve
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import combiners as cb
import treesearch as ts
from treesearch.core.errors import DataError, DataWarning
from treesearch.data.dataset import features_for

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(8.0)[:, None]
HALVES = np.repeat([0, 1], 4)
DAYS = np.array(["2024-01-01", "2024-02-01"], "datetime64[ns]")[HALVES]
FITS = {"grow": lambda X, y: ts.grow((X, y)), "estimator": ts.TreeClassifier().fit}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
MIXED = {
    "x": [1.5, None, 3.0, 4.0],
    "n": [1, 2, 3, 4],
    "word": ["b", "a", None, "b"],
    "flag": [True, False, True, None],
    "day": [dt.datetime(1970, 1, 2), None, dt.datetime(1970, 1, 3), dt.datetime(1970, 1, 1)],
}
NAN = np.nan
CODES = [[1.5, 1, 1, 1, 86400], [NAN, 2, 0, 0, NAN], [3, 3, NAN, 1, 172800], [4, 4, 1, NAN, 0]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_frames_of_each_library_and_length_are_read_alike(make):
    data = ts.Dataset.from_xy(make(MIXED), [0, 0, 1, 1])
    np.testing.assert_equal(data.X, CODES)
    backwards = make(dict(reversed(MIXED.items())))
    for row in range(4):
        np.testing.assert_equal(features_for(data.schema, backwards[row : row + 1]), [CODES[row]])
    long = make({name: cells * 20 for name, cells in MIXED.items()})
    np.testing.assert_equal(features_for(data.schema, long), CODES * 20)


@each_fit
def test_long_integers_stay_apart(fit):
    long = 2**53 + HALVES
    for y in long, pd.Series(long, dtype="Int64"):
        assert fit(X, y).predict(X).tolist() == long.tolist()
    model = fit(pd.DataFrame({"c": pd.Categorical(long)}), HALVES)
    assert model.predict(pd.DataFrame({"c": long})).tolist() == HALVES.tolist()


@each_fit
def test_masked_cells_are_unknown(fit):
    model = fit(np.ma.array(X, mask=X == 7), HALVES)
    hidden = np.ma.array([[7]], mask=True)
    assert model.predict_proba(hidden) == pytest.approx(np.array([[0.5, 0.5]]))


@each_fit
@pytest.mark.parametrize(
    "days", [DAYS, DAYS.astype("datetime64[D]").tolist(), pd.Series(DAYS).dt.tz_localize("UTC")]
)
def test_dates_as_labels_come_back_as_dates(fit, days):
    model = fit(X, days)
    assert (model.predict(X) == DAYS).all()
    assert ts.to_text(getattr(model, "tree_", model)).startswith("x0 <= 3: 2024-01-01 ")


@each_fit
def test_labels_that_differ_only_in_type_are_refused(fit):
    for y in [1, "1"] * 4, pd.Series([1, "1"] * 4):
        with pytest.raises(DataError, match="both 1 and '1'"):
            fit(X, y)


def test_a_name_may_repeat_unless_the_tree_needs_it():
    tree = ts.grow((pd.DataFrame({"x": X[:, 0]}), HALVES))
    assert tree.predict(pd.DataFrame([[0, 0, 7]], columns=[*"kkx"])).tolist() == [1]
    with pytest.raises(DataError, match="'x' appears more than once"):
        tree.predict(pd.DataFrame([[0, 7]], columns=[*"xx"]))


def test_pandas_columns_of_arrow_dictionaries_are_categories():
    cells = pd.array(["b", None, "a"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())))
    data = ts.Dataset.from_xy(pd.DataFrame({"c": cells}), [0, 1, 0])
    assert data.schema.features[0].values == ("b", "a")
    np.testing.assert_equal(data.X[:, 0], [0, NAN, 1])


def test_rules_name_the_target_and_show_a_date_as_one(tmp_path):
    ts.TreeRegressor("none").fit(X, pd.Series(DAYS, name="due")).tree_.save(tmp_path / "t.json")
    assert "THEN due = 2024-02-01 " in ts.to_rules(ts.load(tmp_path / "t.json"))
    tree = ts.TreeClassifier().fit(X, pl.Series("paid", HALVES)).tree_
    assert "THEN paid = 1 " in ts.to_rules(tree)


def test_spaces_are_alike_and_other_look_alikes_are_pointed_out():
    tree = ts.grow((pd.DataFrame({"part": ["Old Town", "Old\xa0Town", "Port", "Port"]}), [*"aabb"]))
    assert tree.schema.features[0].values == ("Old Town", "Port")
    assert tree.predict_proba(pd.DataFrame({"part": ["Old\xa0Town"]})).tolist() == [[1, 0]]
    with pytest.warns(DataWarning, match="'old town'.* looks like its 'Old Town'"):
        tree.predict(pd.DataFrame({"part": ["old town"]}))


@pytest.mark.parametrize("repeats", [2, 11])
def test_too_many_numbered_classes_are_pointed_out(repeats):
    y = np.arange(1001).repeat(repeats)
    with pytest.warns(DataWarning, match="1,001 different whole numbers"):
        assert ts.Dataset.from_xy(y[:, None], y).schema.is_regression


def test_sparse_rows_are_scored_by_their_tested_columns():
    random = np.random.default_rng(0)
    train = sparse.csr_array(random.random((60, 3000)) * (random.random((60, 3000)) < 0.05))
    stock = DecisionTreeClassifier(max_depth=2, random_state=0).fit(train, np.arange(60) % 2)
    rows, y = sparse.vstack([train] * 50), np.arange(3000) % 2
    tree = ts.from_sklearn(stock)
    assert tree.score((rows, y), "error") == pytest.approx(1 - stock.score(rows, y))
    assert tree.error((rows, y)) == pytest.approx(1 - stock.score(rows, y))
    tracemalloc.start()
    tree.error((rows, y))
    tree.score((rows, y), "error")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 3000 / 4


def test_only_the_tested_columns_of_a_sparse_table_are_made_dense():
    random = np.random.default_rng(0)
    train = sparse.csr_array(random.random((60, 3000)) * (random.random((60, 3000)) < 0.05))
    y, rows = random.integers(2, size=60), sparse.vstack([train] * 50)
    stock = DecisionTreeClassifier(random_state=0).fit(train, y)
    forest = RandomForestClassifier(3, random_state=0).fit(train, y)
    ours = ts.TreeClassifier("none").fit(train.toarray(), y)
    for model, expected in (
        (ts.from_sklearn(stock), stock.predict_proba(train)),
        (ts.from_model(forest), forest.predict_proba(train)),
        (ours, ours.predict_proba(train.toarray())),
    ):
        assert model.predict_proba(train) == pytest.approx(expected)
        tracemalloc.start()
        predicted, peak = model.predict(rows), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert predicted[-60:].tolist() == expected.argmax(axis=1).tolist()
        assert peak < 3000 * 3000 * 8 / 4


def test_a_dataset_and_a_tree_do_not_change_with_the_arrays_that_they_were_given():
    schema = ts.Dataset.from_xy([["a"], ["b"]], [0, 1]).schema
    codes, y, weights = HALVES[:, None] * 1.0, HALVES.copy(), np.ones(8)
    view = y.view()
    view.flags.writeable = False
    data = ts.Dataset(codes, view, weights, schema)
    for array in codes, y, weights:
        array += 10**9
    tree = ts.grow(data)
    assert tree.counts.tolist() == [[4, 4], [4, 0], [0, 4]]
    feature = tree.feature.copy()
    tree = evolve(tree, feature=feature)
    feature += 10**9
    assert tree.predict(data).tolist() == HALVES.tolist()


@pytest.mark.parametrize(
    ("values", "holds"),
    [
        ([[0, 10**9]], "labels"),
        ([[0, -2]], "labels"),
        ([[0.0, 1.0]], "labels"),
        ([[0, 1, 1]], "labels"),
        ([[[0, 1], [2, 0]]], "ranks"),
        ([[[0.5], [0.5]]], "supports"),
    ],
)
def test_a_profile_refuses_values_that_kernels_would_trip_on(values, holds):
    with pytest.raises(DataError, match="from_labels"):
        cb.Profile(np.array(values), np.array(["a", "b"]), (0, 1), holds)


def test_a_profile_does_not_change_with_the_codes_that_it_was_given():
    codes = np.array([[0, 1, 1]])
    profile = cb.Profile(codes, np.array(["a", "b"]), (0, 1, 2), "labels")
    codes += 10**9
    assert profile.votes().tolist() == [[0, 1, 1]]


def test_a_sparse_table_too_large_to_be_made_dense_is_named():
    rows = sparse.csr_array((10**6, 10**9))
    with pytest.raises(ts.LimitError, match="sparse table of 1,000,000 × 1,000,000,000"):
        ts.Dataset.from_xy(rows, np.zeros(10**6))


def test_taking_one_row_needs_a_list():
    iris = ts.datasets.load("iris")
    assert iris.take([3]).X.tolist() == [iris.X[3].tolist()]
    with pytest.raises(ts.DataError, match=r"for one row, give \[i\]"):
        iris.take(3)


def test_rows_of_a_masked_array_keep_their_masks():
    X = np.ma.masked_equal([[1.0, 2.0], [-999.0, 4.0]], -999)
    np.testing.assert_equal(ts.Dataset.from_xy(list(X), [0, 1]).X, [[1, 2], [np.nan, 4]])


@pytest.mark.parametrize("form", ["list", "records", "array", "lazy"])
def test_records_and_lazy_frames_are_not_told_to_reshape(form):
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    if form == "lazy":
        X = pytest.importorskip("polars").LazyFrame(frame.to_dict("list"))
    else:
        X = frame.to_records() if form == "array" else frame.to_dict(form)
    with pytest.raises(ts.DataError, match="collect it into a pandas"):
        ts.Dataset.from_xy(X, [0, 1])


def test_too_many_classes_get_a_warning_wherever_their_numbers_start():
    with pytest.warns(ts.DataWarning, match="1,001 different whole numbers"):
        ts.Dataset.from_xy(np.zeros((3003, 1)), 5000 + np.arange(3003) % 1001)


def test_splits_of_rows_that_a_dataset_dropped_are_explained():
    data = ts.Dataset.from_xy(np.arange(8.0)[:, None], [0, 1] * 4, weights=[0, 0] + [1] * 6)
    with pytest.raises(ts.DataError, match=r"out of 6 rows.*drops rows of no weight"):
        ts.prune(ts.Cart()(data), "ccp-cv", train=data, cv=[([0, 1, 2, 3], [4, 5, 6, 7])])


@pytest.mark.parametrize("rows", [(..., [0, 1]), np.s_[..., :9], [1000], [0.5], "a", [True]])
def test_rows_that_are_no_rows_are_refused(rows):
    with pytest.raises(ts.DataError, match="positions below 150"):
        ts.datasets.load("iris").take(rows)


def test_rows_are_taken_as_numpy_takes_them():
    iris = ts.datasets.load("iris")
    for rows in ([], [-1, 0], range(3), iris.y == 1, np.nonzero(iris.y), np.s_[::-50]):
        assert np.array_equal(iris.take(rows).X, iris.X[rows])


def test_a_malformed_sparse_table_is_refused():
    tree = ts.grow(ts.datasets.load("iris"))
    with pytest.raises(ts.DataError, match="malformed"):
        tree.predict(sparse.csr_matrix(([1.0], [10**8], [0, 1]), shape=(1, 4)))
