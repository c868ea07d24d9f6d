"""What is printed predicts as the model does."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import noisy_table
from sklearn.tree import DecisionTreeClassifier

import treesearch as ts


def holds(condition, row):
    """A reader's understanding of one condition."""
    condition = condition.strip("()")
    value = row[re.search(r"[a-z]\w*", condition)[0]]
    if pd.isna(value) or condition.endswith(("is missing", "is not missing")):
        return pd.isna(value) == condition.endswith(("or missing", "is missing"))
    condition = condition.removesuffix(" or missing")
    if found := re.fullmatch(r"\w+ (=|!=|in|not in) \{?(.*?)\}?", condition):
        return (value in found[2].split(", ")) == (found[1] in ("=", "in"))
    return eval(condition, {}, dict(row))


def by_the_rules(tree, X):
    rules = re.findall(r"IF (.*?) THEN \w+ = (\S+)", re.sub(r"\n +", " ", ts.to_rules(tree)))
    for premise, _ in rules:
        names = [re.search(r"[a-z]\w*", part)[0] for part in premise.split(" AND ")]
        assert len(names) == len(set(names))
    met = [
        [label for premise, label in rules if all(holds(c, row) for c in premise.split(" AND "))]
        for row in X.to_dict("records")
    ]
    return [label for (label,) in met]


@pytest.mark.parametrize(
    ("grower", "gaps"), [(ts.C45(), 0), (ts.Cart(), 0), (ts.Binary(), 0), (ts.Binary(), 0.2)]
)
def test_each_row_meets_one_rule_and_it_gives_the_prediction(grower, gaps):
    X, y = noisy_table(0, 250, gaps)
    X["shop"] = [f"shop_number_{i % 30}" for i in range(250)]
    tree = grower((X, y))
    assert by_the_rules(tree, X) == [str(label) for label in tree.predict(X)]


@given(st.integers(-(10**8), 10**8), st.integers(1, 9), st.integers(0, 6))
def test_a_threshold_sends_the_values_near_it_as_predict_does(start, gap, places):
    near = pd.DataFrame({"x": [round((start + i) / 10**places, places) for i in range(-2, 12)]})
    tree = ts.Cart()((near.iloc[[2, 2 + gap]], ["a", "b"]))
    if tree.n_leaves == 2 and abs(start) < 10**7:
        assert by_the_rules(tree, near) == tree.predict(near).tolist()
    elif tree.n_leaves == 2:
        assert by_the_rules(tree, near.iloc[[2, 2 + gap]]) == ["a", "b"]


@pytest.mark.parametrize(("low", "high", "shown"), [(0, 1, "0.5"), (14.2, 14.4, "14.299999")])
def test_thresholds_are_short(low, high, shown):
    assert f"x0 <= {shown}: a" in ts.to_text(ts.Cart()(([[low], [high]], ["a", "b"])))


def test_weights_are_marked_as_weights():
    model = DecisionTreeClassifier(class_weight="balanced").fit(
        [[0]] * 8 + [[1]] * 2, [0] * 8 + [1] * 2
    )
    text = ts.to_text(ts.from_sklearn(model))
    assert re.findall(r"\(.*\)", text) == ["(n = 8; weight 5)", "(n = 2; weight 5)"]


def test_a_regression_rule_has_the_targets_name_and_a_plain_number():
    tree = ts.Cart()(([[0], [1]], pd.Series([146741.3, 0.012345678], name="price")))
    assert re.findall(r"THEN (.*) \(", ts.to_rules(tree)) == ["price = 146741", "price = 0.012346"]


@pytest.mark.parametrize("values", [["2024.01", "2024.02"], ["-73.98551", "-73.98542"]])
def test_leaves_that_differ_only_in_late_digits_are_printed_apart(values):
    tree = ts.Cart()(([[0], [1]], pd.Series(map(float, values), name="place")))
    assert re.findall(r"place = (.*) \(", ts.to_rules(tree)) == values


def test_a_set_shows_its_shorter_side_and_wraps():
    towns = np.array([f"town_number_{i:02}" for i in range(60)] * 8)
    text = ts.to_text(ts.Binary()((pd.DataFrame({"town": towns}), towns < "town_number_20")))
    assert text.count("town_number") == 40
    assert "town not in {" in text
    assert max(map(len, text.splitlines())) <= 100
