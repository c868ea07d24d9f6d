"""Tests of sets, and putting new tests and branches in a tree."""

import itertools
import json
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from makers import noisy, noisy_table, problems

import treesearch as ts

COLOURS = ["red", "green", "blue", "grey", "pink"]
WARM = ts.SplitTest("colour", among={"red", "pink"})


@pytest.fixture
def shades():
    X = pd.DataFrame({"colour": COLOURS * 4, "size": np.repeat([1.0, 2, 3, 4], 5)})
    y = np.where(X["colour"].isin(WARM.among), "warm", np.where(X["size"] > 3, "big", "cold"))
    data = ts.Dataset.from_xy(X, y)
    stump = ts.grow(data, max_depth=0).split(0, WARM, data)
    return stump.split(2, ts.SplitTest("size", threshold=3), data), X, y


def test_a_set_routes_and_is_worded_by_its_shorter_side(shades):
    tree, X, y = shades
    assert tree.predict(X).tolist() == y.tolist()
    assert (tree.test(0), tree.test(1), tree.test(2).kind) == (WARM, None, "threshold")
    assert ts.to_text(tree).splitlines()[:2] == [
        "colour in {pink, red}: warm (n = 8)",
        "colour not in {pink, red}",
    ]
    assert "IF colour not in {pink, red} AND size > 3 THEN class = big" in ts.to_rules(tree)
    assert "not {pink, red}" in ts.draw_tree(tree).source
    unseen = pd.DataFrame({"colour": ["mauve"], "size": [4.0]})
    assert tree.predict_proba(unseen)[0].tolist() == pytest.approx([0.6, 0, 0.4])
    assert tree.apply(pd.concat([X[:2], unseen])).tolist() == [1, 3, 4]


def test_a_set_survives_saving_nesting_pickling_and_sql(shades, tmp_path):
    tree, X, _ = shades
    tree = tree.decide(costs=[[0, 1, 1], [1, 0, 1], [9, 9, 0]])
    tree.save(tmp_path / "tree.json")
    stored = Path(__file__).parents[1] / "stored" / "version-2.json"
    assert json.loads((tmp_path / "tree.json").read_text())["version"] == 2
    for copy in (
        ts.load(tmp_path / "tree.json"),
        ts.load(stored),
        ts.Tree.from_dict(tree.to_dict()),
        pickle.loads(pickle.dumps(tree)),
    ):
        assert copy == tree
        assert hash(copy) == hash(tree)
    X.loc[::3, "colour"], X.loc[1, "colour"] = None, "mauve"
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    found = database.execute(f"SELECT {ts.to_sql(tree)} FROM t ORDER BY rowid")
    assert [row[0] for row in found] == tree.predict(X).tolist()


def test_trees_with_other_sets_differ(shades):
    tree, X, y = shades
    other = tree.split(0, ts.SplitTest("colour", among=["red", "grey"]), (X, y), keep=True)
    assert other != tree
    assert not other.is_grafting_of(tree)
    assert other.split(0, WARM, (X, y), keep=True) == tree


def test_a_branch_with_a_set_is_grafted(shades):
    tree, X, y = shades
    above = tree.split(0, ts.SplitTest("size", threshold=2), (X, y))
    above = above.replace(above.children(0)[1], tree, (X, y))
    assert above.graft(0, above.children(0)[1], (X, y)) == tree
    assert ts.prune(above, "ebp", train=(X, y)).tree == tree


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (ts.SplitTest("color"), "did you mean 'colour'"),
        (ts.SplitTest("size", among=[1]), "is numeric"),
        (ts.SplitTest("colour", among=["rde"]), "no value 'rde'"),
        (ts.SplitTest("size", threshold=1, unknown=2), "one of 2 branches"),
    ],
)
def test_a_wrong_test_is_explained(shades, test, message):
    with pytest.raises(ts.DataError, match=message):
        shades[0].split(1, test, shades[1:])


@settings(max_examples=40)
@given(problems(), st.integers(0, 100))
def test_a_replaced_branch_is_counted_as_the_whole_tree_would_be(problem, pick):
    tree, train, holdout = problem
    node = tree.ids[pick % tree.n_nodes]
    branch = ts.Cart(max_depth=2)(holdout)  # Its nominal values stand in another order.
    new = tree.replace(node, branch, train)
    assert len(set(new.ids)) == new.n_nodes
    np.testing.assert_allclose(new.counts, new.recount(train).counts, atol=1e-9)
    known = train.take(~np.isnan(train.X).any(axis=1))
    own = new.branch(node)
    assert [own.position(leaf) for leaf in own.apply(known)] == [
        branch.position(leaf) for leaf in branch.apply(known)
    ]
    assert tree.rows_at(node, train).weights.sum() == pytest.approx(tree.n[tree.position(node)])


def test_a_regression_tree_is_recounted():
    X, y = noisy_table(0, 200)
    y = 1e6 + y + X["noise"]
    tree, other = ts.Cart(max_depth=3)((X[:100], y[:100])), (X[100:], y[100:])
    again, by_leaf = tree.recount(other), y[100:].groupby(tree.apply(X[100:]))
    at = [again.position(leaf) for leaf in by_leaf.mean().index]
    np.testing.assert_allclose(again.values[at, 0], by_leaf.mean(), rtol=1e-12)
    np.testing.assert_allclose(again.impurity[at], by_leaf.var(ddof=0), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_finder_equals_brute_force_on_two_classes(seed):
    data = noisy(seed, 60, classes=2)

    def gini(left):
        sides = [np.bincount(data.y[side], minlength=2) for side in (left, ~left)]
        small = min(side.sum() for side in sides) < 2
        return np.inf if small else sum(side.sum() - (side**2).sum() / side.sum() for side in sides)

    stump = ts.grow(data, max_depth=0)
    tests = ts.best_tests(data, 4)
    assert len(tests) == 4
    for test in tests:
        x = data.X[:, data.schema.names.index(test.feature)]
        sides = [x <= cut for cut in x]
        if test.among:
            sides = [
                np.isin(x, some) for k in (1, 2) for some in itertools.combinations(range(3), k)
            ]
        found = gini(stump.split(0, test, data).apply(data) == stump.unused_id)
        assert found == pytest.approx(min(map(gini, sides)))


def test_extras_follow_their_rows():
    X, y = noisy_table(0, 50)
    weights = np.arange(50) % 5
    data = ts.Dataset.from_xy(X, y, weights, extras={"copy": X["noise"]})
    for part in (*data.split(), pickle.loads(pickle.dumps(data.take([3, 1])))):
        assert np.array_equal(part.extras["copy"], part.X[:, 3])
    with pytest.raises(ts.DataError, match="each of 50 rows"):
        ts.Dataset.from_xy(X, y, extras={"short": [1]})
