"""Metrics, costs, class weights and sizes in `prune` and the estimators."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import sklearn
from makers import noisy, noisy_table
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate

import treesearch as ts

COSTS = [[0, 1], [8, 0]]


def rare(seed, rows=2000):
    """The rare class is the likelier nowhere, so that the least error is a lone leaf's."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 3)).round(2), columns=["debt", "age", "noise"])
    chance = np.where(X["debt"] > 0.8, 0.3, 0.02)
    return X, np.where(random.random(rows) < chance, "yes", "no"), chance


def cost_of(labels, y):
    return np.array(COSTS)[(y == "yes") * 1, (labels == "yes") * 1].mean()


def test_a_lone_leaf_on_a_rare_class_says_what_to_try():
    with pytest.warns(ts.DataWarning, match='one leaf.*metric="auc"'):
        model = ts.TreeClassifier("ccp-cv").fit(*rare(0)[:2])
    assert model.tree_.n_leaves == 1


@pytest.mark.parametrize(
    "options", [{}, {"grower": "cart"}, {"method": "ccp-cv"}, {"method": "ebp"}]
)
def test_a_metric_finds_nearly_all_the_auc_there_is(options):
    X, y, chance = rare(1, 6000)
    model = ts.TreeClassifier(metric="auc", max_leaves=4, **options).fit(*rare(0)[:2])
    assert model.tree_.n_leaves <= 4
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > roc_auc_score(y, chance) - 0.04


@pytest.mark.parametrize("method", ["auto", "rep", "ccp-cv", "mdl"])
@pytest.mark.parametrize("goal", [{"costs": COSTS}, {"class_weight": {"yes": 8}}])
def test_costs_set_the_labels_and_leave_the_counts(method, goal):
    (X, y, _), (new, truth, chance) = rare(0), rare(1, 6000)
    model = ts.TreeClassifier(method, **goal).fit(X, y)
    best = cost_of(np.where(chance > 1 / 9, "yes", "no"), truth)
    assert cost_of(model.predict(new), truth) < 1.25 * best < cost_of(truth == "", truth)
    assert np.array_equal(model.predict(new) == "yes", model.predict_proba(new)[:, 1] > 1 / 9)
    if method != "rep":
        assert model.tree_.counts[0].tolist() == [(y == "no").sum(), (y == "yes").sum()]


def test_a_decision_goes_through_saving_and_exports(tmp_path):
    X, y, _ = rare(0)
    tree = ts.prune(ts.Binary(max_depth=3)((X, y)), train=(X, y), costs=COSTS).tree
    labels = tree.predict(X).tolist()
    assert set(labels) == {"no", "yes"}
    tree.save(tmp_path / "t.json")
    assert ts.load(tmp_path / "t.json").predict(X).tolist() == labels
    assert set(ts.to_rules(tree).split()) >= {"yes", "no"}
    with sqlite3.connect(":memory:") as database:
        X.to_sql("t", database)
        found = database.execute(f"SELECT {ts.to_sql(tree)} FROM t").fetchall()
    assert [label for (label,) in found] == labels


def test_shrinking_makes_the_probabilities_usable():
    (X, y), (new, truth) = noisy_table(0, 400), noisy_table(1, 2000)
    plain, soft = (ts.TreeClassifier(shrink=own).fit(X, y) for own in (0, 10))
    assert soft.predict_proba(new).min() > 0 == plain.predict_proba(new).min()
    assert (
        log_loss(truth, soft.predict_proba(new)) < log_loss(truth, plain.predict_proba(new)) / 1.5
    )


@pytest.mark.parametrize("method", ["auto", "none", "ebp", "pep", "rep", "ccp-cv", "compact"])
def test_every_method_keeps_to_a_size(method):
    train, holdout = noisy(rows=600).split()
    result = ts.prune(ts.grow(train), method, train=train, holdout=holdout, max_leaves=4)
    assert 2 <= result.tree.n_leaves <= 4


def test_a_regressor_takes_a_metric_and_a_size():
    x = np.arange(200.0)
    model = ts.TreeRegressor(metric="mae", max_leaves=3).fit(x[:, None], x // 70 * 10.5)
    assert model.predict([[10], [100], [190]]) == pytest.approx([0, 10.5, 21], abs=0.3)


def test_groups_reach_the_inner_folds_by_metadata_routing():
    X, y = noisy_table(0, 240)
    groups, seen = np.arange(240) // 6, []

    def grower(rows):
        seen.append(np.bincount(rows.groups))
        return ts.grow(rows)

    with sklearn.config_context(enable_metadata_routing=True):
        model = ts.TreeClassifier("ccp-cv", grower=grower, cv=3).set_fit_request(groups=True)
        cross_validate(model, X, y, cv=GroupKFold(2), params={"groups": groups})
    assert len(seen) == 8
    assert set(np.concatenate(seen).tolist()) == {0, 6}


def test_apply_and_explain_follow_the_row():
    X, y = noisy_table(0, 300)
    model = ts.TreeClassifier().fit(X, y)
    leaves, tree = model.apply(X), model.tree_
    for leaf in np.unique(leaves):
        assert (leaves == leaf).sum() == tree.n[tree.position(leaf)]
    words = model.explain(X.iloc[5])
    assert f"leaf {leaves[5]}: {model.predict(X)[5]} " in words
    assert words.count("(it is ") == tree.node_depth[tree.position(leaves[5])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mae"}, "mae is for numbers"),
        ({"costs": [[0, 1], [1, 0]]}, "for 2 classes, but there are 3"),
        ({"costs": [[0, 1, 1], [1, 0, 1]]}, "classes × classes"),
        ({"metric": ts.metric("f1", positive="bad")}, "'bad'"),
        ({"class_weight": {"bad": 2}}, "'bad'"),
        ({"max_leaves": 0}, "max_leaves"),
    ],
)
def test_a_goal_that_does_not_suit_is_named(options, message):
    with pytest.raises(ts.TreesearchError, match=message):
        ts.TreeClassifier(**options).fit(*noisy_table(0, 60))
