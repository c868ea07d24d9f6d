"""`distil` and its parts: regrowing, every size, the teacher and the binary grower."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treesearch as ts

LETTERS = list("abcdefghijkl")


def by_a_set(seed, rows=400, noise=0.05):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"letter": random.choice(LETTERS, rows), "other": random.choice(["u", "v"], rows)}
    )
    return X, X["letter"].isin(list("aeik")).to_numpy() ^ (random.random(rows) < noise)


def quickly(method, **changes):
    """One fold, where the size is not what is tested."""
    return evolve(method, selection=evolve(method.selection, enough=1), **changes)


def least_errors(X, y, weights, leaves, depth):
    """By trying every tree on two-valued features."""
    best = weights.sum() - np.bincount(y, weights, 1).max()
    for f, first in itertools.product(range(X.shape[1] if depth else 0), range(1, leaves)):
        sides = [(X[:, f] == 0, first), (X[:, f] == 1, leaves - first)]
        best = min(best, sum(least_errors(X[s], y[s], weights[s], k, depth - 1) for s, k in sides))
    return best


@pytest.mark.parametrize("seed", range(4))
def test_with_a_full_lookahead_each_size_has_the_least_errors_of_any_tree(seed):
    random = np.random.default_rng(seed)
    X, weights = random.integers(2, size=(120, 4)), random.uniform(1, 2, 120)
    y = (X[:, 0] ^ X[:, 1]) + (random.random(120) < 0.3) * X[:, 2]
    data = ts.Dataset.from_xy(X, y, weights)
    regrow = ts.Regrow(lookahead=(8, 8, 8), max_depth=3, min_leaf=1)
    for leaves in (2, 3, 5):
        method = ts.Method([regrow], ts.costs.training_loss(), ts.EverySize(leaves, 3))
        tree = ts.prune(ts.grow(data), method, train=data).tree
        assert tree.n_leaves <= leaves
        assert weights @ (tree.predict(X) != y) == pytest.approx(
            least_errors(X, y, weights, leaves, 3)
        )


def test_it_finds_a_set_of_values_and_shows_the_real_rows():
    X, y = by_a_set(0)
    full = ts.grow((X, y))
    result = ts.prune(full, "distil", train=(X, y))
    assert ts.prune(full, "ebp", train=(X, y)).tree.n_leaves >= len(LETTERS)
    assert result.tree.n_leaves == 2
    assert "letter in {a, e, i, k}" in ts.to_text(result.tree)
    inside = X["letter"].isin(list("aeik")).to_numpy()
    assert sorted(result.tree.counts[1:].tolist()) == sorted(
        np.bincount(y[side]).tolist() for side in (inside, ~inside)
    )
    assert result.curve[result.curve.chosen] == result.tree


def test_the_curve_does_not_flatter_trees_that_learnt_noise():
    random = np.random.default_rng(1)
    X, y = random.random((300, 3)), random.integers(2, size=300)
    curve = ts.prune(ts.grow((X, y)), ts.methods.distil(40), train=(X, y)).curve
    assert curve.tree(40).error((X, y)) < 0.3
    assert (curve.scores > 0.42).all()
    assert (np.diff(curve.leaves) > 0).all()
    assert all(curve.tree(size).n_leaves <= size for size in (1, 7, 23))


def test_a_given_teacher_is_followed_and_the_agreement_reported():
    X, y = by_a_set(1, noise=0.2)
    teacher = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, y)
    fresh = by_a_set(2)
    method = quickly(ts.methods.distil(4, teacher))
    result = ts.prune(ts.grow((X, y)), method, train=(X, y), holdout=fresh)
    agreement = np.mean(result.tree.predict(fresh[0]) == teacher.predict(fresh[0]))
    assert result.agreement == pytest.approx(agreement)
    assert agreement > 0.95


def test_a_teacher_that_cannot_serve_is_named():
    X, y = by_a_set(0, 60)
    with pytest.raises(ts.MethodError, match="fitted model with predict"):
        ts.methods.distil(teacher=RandomForestClassifier)
    for teacher, message in [
        (RandomForestClassifier(), "RandomForestClassifier, cannot predict"),
        (make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, X["other"]), "same labels"),
    ]:
        with pytest.raises(ts.DataError, match=message):
            ts.prune(ts.grow((X, y)), ts.methods.distil(teacher=teacher), train=(X, y))


def test_mixed_rows_hold_real_values_and_stay_where_the_rows_lie():
    random = np.random.default_rng(0)
    x = random.integers(200, size=300).astype(float)
    X = np.column_stack([x, x + random.integers(5, size=300), np.where(x < 20, np.nan, x % 2)])
    data = ts.Dataset.from_xy(X, x > 100)
    rows = ts.Teacher(swap=0)(ts.Evidence(ts.grow(data), data))
    made = rows.X[len(X) :]
    assert rows.weights.sum() == pytest.approx(len(X))
    assert len(np.unique(made[:, :2], axis=0)) > 3 * len(X)
    assert all(np.isin(made[:, f], X[:, f]).all() for f in range(2))
    assert np.corrcoef(made[:, 0], made[:, 1])[0, 1] > 0.98


def test_it_starts_from_a_scikit_learn_tree_of_numbers_in_any_units():
    random = np.random.default_rng(0)
    X = random.random((400, 3))
    truth = np.where(X[:, 0] > 0.5, 4.0 * (X[:, 1] > 0.5), -3.0)
    sizes = set()
    for unit in (1e-6, 1e6):
        y = unit * (truth + np.random.default_rng(1).normal(0, 0.5, 400))
        start = ts.from_sklearn(DecisionTreeRegressor(random_state=0).fit(X, y))
        tree = ts.prune(start, quickly(ts.methods.distil()), train=(X, y)).tree
        assert np.mean((tree.predict(X) / unit - truth) ** 2) < 0.2
        assert ts.to_sklearn(tree).predict(X) == pytest.approx(tree.predict(X))
        sizes.add(tree.n_leaves)
    assert sizes == {3}


def test_a_depth_is_kept_and_the_search_is_traced_and_saved(tmp_path):
    data = ts.datasets.load("wine")
    method = quickly(ts.methods.distil(max_depth=2))
    result = ts.prune(ts.grow(data), method, train=data, trace=True)
    assert result.tree.depth == 2
    assert result.tree == ts.prune(ts.grow(data), method, train=data).tree
    assert len(result.graph) >= len(result.curve)
    result.tree.save(tmp_path / "tree.json")
    assert ts.load(tmp_path / "tree.json").predict_proba(data) == pytest.approx(
        result.tree.predict_proba(data)
    )


@pytest.mark.parametrize("peer", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_binary_growing_is_scikit_learns_on_few_distinct_numbers(peer):
    random = np.random.default_rng(3)
    X, weights = random.integers(40, size=(500, 4)).astype(float), random.uniform(1, 2, 500)
    y = X[:, 0] - X[:, 1] + random.normal(0, 9, 500)
    y = np.digitize(y, [-8, 8]) if peer is DecisionTreeClassifier else y
    tree = ts.Binary(min_leaf=0.5, max_depth=3)(ts.Dataset.from_xy(X, y, weights))
    assert tree.predict(X) == pytest.approx(peer(max_depth=3).fit(X, y, weights).predict(X))


@pytest.mark.parametrize("numbers", [False, True])
@pytest.mark.parametrize("values", [200, 3000])
def test_binary_growing_is_not_fooled_by_a_column_of_many_values(numbers, values):
    random = np.random.default_rng(0)
    codes = random.integers(values, size=6000)
    X = pd.DataFrame({"code": [f"c{code}" for code in codes], "x": random.random(6000)})
    y = 0.12 * (X["x"] > 0.5) + random.random(6000)
    tree = ts.Binary(max_depth=1)((X, y if numbers else y > 0.56))
    assert tree.feature[0] == 1


def test_a_leaf_whose_real_rows_agree_predicts_their_number():
    X = np.random.default_rng(0).random((200, 3))
    y = 30.0 * (X[:, 0] > 0.5)
    tree = ts.prune(ts.Cart()((X, y)), quickly(ts.methods.distil(2)), train=(X, y)).tree
    assert tree.predict(X) == pytest.approx(y, abs=0.05)


def mixed_frame(rows=150):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(99, size=rows), unit="D")
    age = pd.Series(random.integers(18, 80, rows))
    X = pd.DataFrame({"age": age, "paid up": random.random(rows) < 0.5})
    X["store"] = pd.Categorical(random.choice(["7", "30", "1"], rows), ["30", "7", "1"])
    X["band"] = pd.cut(age, 3)
    return X, (X["paid up"] & (X["store"] != "7")).to_numpy(int), pd.Series(days)


def test_a_teacher_gets_its_columns_in_the_types_that_they_had():
    X, y, days = mixed_frame()
    X = X.assign(
        day=days,
        zoned=days.dt.tz_localize("Europe/Paris"),
        date=days.dt.date,
        wait=days - days[0],
        digits=X["age"].astype(str),
        calls=X["age"].astype("Int64").where(X["age"] > 30),
        unsure=X["paid up"].astype("boolean").where(X["age"] > 30),
        share=X["age"].astype("float32") / 7,
    )
    seen = []

    class Spy:
        def predict(self, rows):
            seen.append(rows)
            return rows["paid up"].to_numpy(int)

    model = ts.TreeClassifier(ts.methods.distil(2, Spy()), cv=2).fit(X, y)
    assert all(rows.dtypes.equals(X.dtypes) for rows in seen)
    pd.testing.assert_frame_equal(seen[-1], X)
    assert model.agreement_ == 1


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_boosted_teacher_is_asked_by_name_and_its_codes_are_checked(library, tmp_path):
    X, y, _ = mixed_frame()
    X, module = X.drop(columns="band"), pytest.importorskip(library)
    if library == "xgboost":
        teacher = module.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)
    else:
        teacher = module.LGBMClassifier(min_data_per_group=5, n_jobs=1, verbose=-1)
    student = ts.TreeClassifier(ts.methods.distil(3, teacher.fit(X, y)), cv=2)
    shuffled, labels = X[X.columns[::-1]].assign(spare=1.0), np.array(["no", "yes"])[y]
    assert student.fit(shuffled, labels).agreement_ == student.score(shuffled, labels) == 1
    with pytest.raises(ts.DataError, match="0 is stay, 1 is churn"):
        student.fit(X, np.array(["stay", "churn"])[y])
    # In a file, the booleans are categories and the stores are numbers.
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    rows = ts.read(tmp_path / "rows.csv")
    booster = teacher.get_booster() if library == "xgboost" else teacher.booster_
    for own in teacher, booster:
        method = quickly(ts.methods.distil(4, own))
        assert ts.prune(ts.grow(rows), method, train=rows).agreement == 1


def test_a_teacher_of_the_other_task_is_refused():
    X = np.random.default_rng(0).random((40, 2))
    numbers, labels = X[:, 0], X[:, 0] > 0.5
    of_numbers = ts.methods.distil(teacher=DecisionTreeRegressor().fit(X, numbers))
    with pytest.raises(ts.DataError, match="predicts numbers"):
        ts.TreeClassifier(of_numbers).fit(X, labels)
    of_labels = ts.methods.distil(teacher=DecisionTreeClassifier().fit(X, labels))
    with pytest.raises(ts.DataError, match="predicts classes"):
        ts.TreeRegressor(of_labels).fit(X, numbers)


def test_a_goal_reaches_a_distil_that_has_settings():
    data = ts.datasets.load("breast-cancer").take(slice(None, None, 5))

    def tree(*method, **goal):
        return ts.TreeClassifier(*method, **goal, cv=2).fit(data.X, data.y).tree_

    wanted = tree(metric="auc", max_leaves=4)
    assert tree(ts.methods.distil(4), metric="auc") == wanted
    assert tree(ts.methods.distil(metric="auc"), max_leaves=4) == wanted
    assert tree(ts.methods.distil(8), max_depth=1).depth == 1


def test_a_pruning_of_carts_tree_is_worded_as_briefly_as_a_regrown_one():
    X, _ = by_a_set(0)
    X["gappy"] = np.where(X["other"] == "u", np.nan, 1.0)
    tree = ts.Cart(max_depth=2)((X, 9.5 * X["letter"].isin(list("ae")) + X["gappy"].isna()))
    for words in ts.to_text(tree), ts.to_rules(tree, missing=False):
        assert "letter not in {a, e}" in words or "letter not in {e, a}" in words
        assert "} or missing" not in words


def test_a_tree_that_no_library_holds_is_refused_once():
    X, y, _ = mixed_frame()
    with pytest.raises(ts.DataError, match="only scikit-learn's tree"):
        ts.to_native(ts.TreeClassifier(max_leaves=3, cv=2).fit(X, y).tree_, library="lightgbm")
    with pytest.raises(ts.DataError, match="no categories of booleans"):
        ts.to_native(ts.Cart(max_depth=2)((X, y + 0.5)), library="xgboost")


def test_a_pickled_model_keeps_its_curve_and_none_of_the_rows():
    X = np.random.default_rng(0).random((150, 3))
    model = ts.TreeClassifier(quickly(ts.methods.distil(6))).fit(X, X[:, 0] + X[:, 1] > 1)
    packed = pickle.dumps(model)
    assert not any(cell.tobytes() in packed for cell in X[:, 2][:20])
    assert b"Dataset" not in packed
    curve = pickle.loads(packed).curve_
    assert curve.to_frame().equals(model.curve_.to_frame())
    assert curve.tree(4) == model.curve_.tree(4)


@pytest.mark.parametrize("spread", [0, 0.9], ids=["flag", "many values"])
def test_rows_that_take_turns_are_told_apart_in_a_large_table(spread):
    y = np.arange(60_000) % 2
    X = (y + spread * np.random.default_rng(0).random(len(y)))[:, None]
    assert ts.Binary(max_depth=1)((X, y)).error((X, y)) < 0.005
