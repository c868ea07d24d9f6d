"""The growers on numbers of any size, and on ordered or many-valued categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import treesearch as ts
from treesearch.core.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]


@pytest.mark.parametrize("grower", [ts.C45(), ts.Cart()], ids=repr)
@pytest.mark.parametrize("scale", [1e-5, 1e-9, 1e-20, [1, 1e3, 1e-7, 1e-12]], ids=str)
def test_small_features_give_the_tree_of_the_rescaled_data(grower, scale):
    X, y = load_iris(return_X_y=True)
    usual, small = grower((X, y)), grower((X * scale, y))
    assert small.feature.tolist() == usual.feature.tolist()
    assert small.apply(X * scale).tolist() == usual.apply(X).tolist()


@pytest.mark.parametrize("grower", [ts.C45(), ts.Cart()], ids=repr)
def test_an_outlier_does_not_hide_a_small_feature(grower):
    x, y = np.r_[np.arange(40) * 1e-9, 1.0][:, None], np.arange(41) > 19
    assert grower((x, y)).predict(x).tolist() == y.tolist()


def test_rounding_error_is_not_cut():
    assert ts.grow(([[0.3]] * 9 + [[0.1 + 0.2]] * 9, [0] * 9 + [1] * 9)).n_leaves == 1


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**-100, 2.0**200])
def test_targets_of_any_size_give_the_same_tree(scale):
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    y = X[:, 0] + random.normal(size=120) / 3
    stock = DecisionTreeRegressor(min_impurity_decrease=0.01, random_state=0).fit(X, y)
    data = ts.Dataset.from_xy(X, y * scale, task="regression")
    tree = ts.Cart(min_impurity_decrease=0.01 * scale**2)(data)
    assert tree.predict(X) / scale == pytest.approx(stock.predict(X))
    assert tree.impurity[0] / scale**2 == pytest.approx(y.var())
    pruned = ts.TreeRegressor(cv=3).fit(X, y * scale).predict(X)
    assert pruned / scale == pytest.approx(ts.TreeRegressor(cv=3).fit(X, y).predict(X))


@pytest.mark.parametrize("size", [1e80, 1e-200])
def test_targets_whose_errors_no_float_holds_are_refused(size):
    with pytest.raises(DataError, match="rescale"):
        ts.TreeRegressor().fit([[0], [1]], [size, 3 * size])


@pytest.mark.parametrize("grower", [ts.C45(), ts.Cart()], ids=repr)
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "parquet"])
def test_an_ordered_category_takes_one_cut(grower, library, tmp_path):
    X, y = pd.DataFrame({"size": pd.Categorical(SIZES * 5, SIZES, True)}), [*"yyynnn"] * 5
    data = {
        "pandas": (X, y),
        "polars": (pl.DataFrame({"size": SIZES * 5}, {"size": pl.Enum(SIZES)}), y),
        "pyarrow": (pa.Table.from_pandas(X), y),
    }.get(library)
    if data is None:
        X.assign(y=y).to_parquet(tmp_path / "t.parquet")
        data = ts.read(tmp_path / "t.parquet")
    grower(data).save(tmp_path / "tree.json")
    tree = ts.load(tmp_path / "tree.json")
    assert ts.to_text(tree).splitlines()[0] == "size in {XS, S, M}: y (n = 15)"
    assert tree.n_leaves == 2
    assert tree.schema.features[0].ordered
    assert tree.predict(pd.DataFrame({"size": ["XL", "S"]})).tolist() == ["n", "y"]


def test_cart_pools_rare_values_only_if_they_show_no_effect():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"code": random.integers(600, size=4000), "x": random.normal(size=4000)})
    noise, effect = random.normal(size=4000), 3.0 * (X["code"] % 2)
    X["code"] = X["code"].astype(str)
    step = np.sign(X["x"])
    for y, cause in (0.4 * step + noise, step), (effect + noise, X["code"]):
        means = cause[3000:].map(y[:3000].groupby(cause[:3000]).mean()).fillna(y.mean())
        model = ts.TreeRegressor(cv=3, max_depth=4).fit(X[:3000], y[:3000])
        assert model.score(X[3000:], y[3000:]) > r2_score(y[3000:], means) - 0.02


def test_a_cut_never_parts_pooled_values():
    random = np.random.default_rng(0)
    code = np.r_[random.integers(4, size=2000), random.integers(4, 300, size=400)]
    y = 0.2 * np.where(code < 4, code - 1.5, 0) + random.normal(size=2400)
    X = pd.DataFrame({"code": pd.Categorical(code)})
    tree = ts.Cart()((X, y))
    leaves = tree.apply(X)
    assert len(set(leaves[code >= 4])) == 1 < tree.n_leaves
    assert tree.predict(X) == pytest.approx(pd.Series(y).groupby(leaves).transform("mean"))


def test_tail_numbers_do_not_ruin_the_tree_of_flights(shared):
    table = pd.read_csv(shared / "data" / "tables" / "flights.csv.gz")
    table = table.dropna(subset="arr_delay").sample(frac=1, random_state=0)
    X, y = table.drop(columns="arr_delay"), table["arr_delay"]
    with_it, without = (
        ts.TreeRegressor(cv=3, max_depth=8)
        .fit(own[:20_000], y[:20_000])
        .score(own[20_000:], y[20_000:])
        for own in (X, X.drop(columns="tailnum"))
    )
    assert with_it > 0.8 * without > 0.02


def test_unknown_rows_under_a_vast_test_are_counted_in_shares():
    random = np.random.default_rng(0)
    code, x = np.arange(24_000) % 2000, random.integers(2, size=24_000)
    y = np.where(code < 20, x > 0.5, code % 2).astype(int)
    lost = np.arange(24_000) >= 20_000
    X = pd.DataFrame({"code": pd.Categorical(np.where(lost, np.nan, code)), "x": x})
    full = ts.grow((X, y))
    own = pd.crosstab(code[~lost], y[~lost]).to_numpy()
    expected = own + np.bincount(y[lost]) / 2000
    assert full.counts[full.children_at(0)] == pytest.approx(expected)
    assert full.depth > 1
    pruned = ts.prune(full, "ebp", train=(X, y)).tree
    assert pruned.counts[pruned.children_at(0)] == pytest.approx(expected)
    assert pruned.counts[pruned.is_leaf].sum(axis=0) == pytest.approx(np.bincount(y))
