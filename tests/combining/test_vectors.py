"""Worked examples from the literature, and cases that other tools get wrong."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import combiners as cb
import treesearch as ts

FIVE = [[(0.85, 0.01, 0.14), (0.3, 0.5, 0.2), (0.2, 0.6, 0.2), (0.1, 0.7, 0.2), (0.1, 0.1, 0.8)]]
WEIGHTS = {"weights": [0.30, 0.25, 0.20, 0.10, 0.15]}


def predict(name, profile, **options):
    return cb.rule(name, **options).fit(profile).predict(profile).tolist()


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("mean", {}, [0.310, 0.382, 0.308]),
        ("weighted-mean", WEIGHTS, [0.395, 0.333, 0.272]),
        ("max", {}, [0.85, 0.70, 0.80]),
        ("min", {}, [0.10, 0.01, 0.14]),
        ("median", {}, [0.2, 0.5, 0.2]),
        ("product", {}, [0.00051, 0.00021, 0.000896]),
        ("plurality", {}, [1, 3, 1]),
        ("majority", {}, [1, 3, 1]),
        ("weighted-majority", WEIGHTS, [0.30, 0.55, 0.15]),
        ("borda", {}, [4, 6.5, 4.5]),
    ],
)
def test_five_members(name, options, expected):
    profile = cb.Profile.from_supports(FIVE)
    fitted = cb.rule(name, **options).fit(profile)
    assert_allclose(fitted.support(profile), [expected])
    assert_allclose(fitted.predict_proba(profile), [np.divide(expected, sum(expected))])
    assert fitted.predict(profile) == np.argmax(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("decision-templates", [0.9567, 0.9333]), ("dempster-shafer", [0.5558, 0.4442])],
)
def test_templates(name, expected):
    templates = [[(0.6, 0.4), (0.8, 0.2), (0.5, 0.5)], [(0.3, 0.7), (0.4, 0.6), (0.1, 0.9)]]
    fitted = cb.rule(name).fit(cb.Profile.from_supports(templates), [0, 1])
    row = cb.Profile.from_supports([[(0.3, 0.7), (0.6, 0.4), (0.5, 0.5)]])
    assert_allclose(fitted.support(row), [expected], atol=5e-5)


def test_naive_bayes():
    confusions = [[[6, 2, 0], [1, 8, 0], [1, 0, 2]], [[4, 3, 1], [3, 5, 1], [0, 0, 3]]]
    votes = [np.repeat([0, 1, 2] * 3, np.ravel(confusion)) for confusion in confusions]
    y = np.repeat([0, 1, 2], [8, 9, 3])
    fitted = cb.rule("naive-bayes").fit(cb.Profile.from_labels(np.transpose(votes)), y)
    shares = fitted.predict_proba(cb.Profile.from_labels([[1, 0]]))
    assert_allclose(shares, [[0.2837, 0.7103, 0.0059]], atol=5e-5)


def test_behavior_knowledge_space():
    names = ["w1", "w2", "w3"]
    others = [cell for cell in itertools.product(names, repeat=3) if list(cell) != names]
    y = ["w1"] * 10 + ["w2"] * 15 + ["w3"] * 3 + ["w1"] * 26
    fitted = cb.rule("bks").fit(cb.Profile.from_labels([names] * 28 + others), y)
    assert fitted.predict(cb.Profile.from_labels([names])) == "w2"
    assert len(fitted.learned) == len(set(fitted.learned)) == 27
    assert fitted.learned[tuple(names)] == {"w1": 10, "w2": 15, "w3": 3}


def test_unseen_and_tied_tuples_go_to_the_fallback():
    seen = cb.Profile.from_labels([[1, 1, 0], [1, 1, 0], [0, 0, None]])
    new = cb.Profile.from_labels([[1, 1, 0], [1, 1, 1], [0, 0, None]])
    fitted = cb.rule("bks").fit(seen, [0, 1, 1])
    assert fitted.predict(new).tolist() == [1, 1, 1]
    assert fitted.rejected(new, fallback=False).tolist() == [True, True, False]
    assert dict(fitted.learned) == {(1, 1, 0): {0: 1, 1: 1}, (0, 0, None): {0: 0, 1: 1}}
    assert not any(key in fitted.learned for key in [(1, 1, 1), (1, 1), (1, 1, 7), "x"])
    labelled = cb.rule("bks", reject_label=-1).fit(seen, [0, 1, 1])
    assert labelled.predict(new).tolist() == [-1, -1, 1]


@pytest.mark.parametrize(("name", "expected"), [("majority", 0.877), ("weighted-majority", 0.927)])
def test_independent_members(name, expected):
    accuracies = np.array([0.9, 0.9, 0.6, 0.6, 0.6])
    right = np.array(list(itertools.product([0, 1], repeat=5)))
    chances = np.where(right, accuracies, 1 - accuracies).prod(axis=1)
    profile = cb.Profile.from_labels(right)
    fitted = cb.rule(name).fit(profile, np.ones(32, int), sample_weight=1e7 * chances)
    assert chances @ fitted.predict(profile) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("name", ["plurality", "borda", "mean", "product"])
def test_members_that_know_different_classes(name):
    profile = cb.Profile.from_supports(
        {"ab": [[0, 1]], "bc": [[1, 0]]}, member_classes={"ab": ["a", "b"], "bc": ["b", "c"]}
    )
    assert predict(name, profile) == ["b"]


@pytest.mark.parametrize(("votes", "winner"), [([0, 0, 0, 2, 2], 0), ([2, 2, 2, 0, 0], 2)])
def test_borda_shares_tied_places(votes, winner):
    for profile in (
        cb.Profile.from_supports([np.eye(3)[votes]]),
        cb.Profile.from_labels([votes], range(3)),
    ):
        assert predict("borda", profile) == [winner]
        assert cb.rule("borda").fit(profile).support(profile)[0, [winner, 1]].tolist() == [7, 2.5]


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_abstains(gap):
    profile = cb.Profile.from_labels([[gap, gap, "b"], ["a", "b", "b"], [gap, "a", "a"]])
    assert predict("plurality", profile) == ["b", "b", "a"]
    assert predict("majority", profile, reject_label="?") == ["?", "b", "a"]
    assert predict("unanimous", profile, reject_label="?") == ["?", "?", "?"]


@pytest.mark.parametrize("name", ["mean", "min", "median", "product", "generalized-mean"])
def test_a_row_of_nan_abstains(name):
    profile = cb.Profile.from_supports([[(np.nan, np.nan), (0.2, 0.8)]])
    assert_allclose(cb.rule(name).fit(profile).support(profile), [[0.2, 0.8]])


@pytest.mark.parametrize("name", ["weighted-majority", "weighted-mean", "weighted-borda"])
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([0] * 5, "all zero"),
        ([1, -1, 1, 1, 1], "member 1 has -1"),
        ([1, 1, np.nan, 1, 1], "member 2 has nan"),
        ([1, 1], "2 weights for 5 members"),
        (3, "a number for each member"),
        (["a"] * 5, "a number for each member"),
        ("acuracy", "'accuracy', 'log-odds'"),
    ],
)
def test_bad_member_weights(name, weights, cause):
    with pytest.raises(ts.MethodError, match=f"Weighted.*{cause}"):
        cb.rule(name, weights=weights).fit(cb.Profile.from_supports(FIVE))


@pytest.mark.parametrize(
    ("ties", "winner"), [("first", 0), ("last", 2), ("prior", 1), ("reject", -1)]
)
def test_the_tie_rule_is_selectable(ties, winner):
    profile = cb.Profile.from_labels([[1, 0, 2]] * 3)
    fitted = cb.rule("plurality", ties=ties, reject_label=-1).fit(profile, [1, 1, 2])
    assert fitted.predict(profile).tolist() == [winner] * 3
    shares = fitted.predict_proba(profile)
    assert_allclose(shares, np.nan if winner < 0 else 1 / 3)
    assert winner < 0 or shares[0].argmax() == winner


def test_ties_go_to_the_first_class_by_default_and_allow_for_rounding():
    profile = cb.Profile.from_labels([[1, 0]])
    assert predict("plurality", profile) == [0]
    profile = cb.Profile.from_labels([[1, 1, 0]])
    assert predict("weighted-majority", profile, weights=[0.1, 0.2, 0.3]) == [0]


def test_hard_votes_have_probabilities():
    profile = cb.Profile.from_labels([[0, 1, 1]])
    assert_allclose(cb.rule("plurality").fit(profile).predict_proba(profile), [[1 / 3, 2 / 3]])
    assert predict("plurality", profile) == [1]


def test_a_product_of_2000_members_does_not_underflow():
    profile = cb.Profile.from_supports([[(0.4, 0.6), (0.6, 0.4)] * 999 + [(0.4, 0.6)] * 2])
    assert_allclose(cb.rule("product").fit(profile).predict_proba(profile), [[4 / 13, 9 / 13]])
    assert predict("product", profile) == [1]


@pytest.mark.parametrize("name", ["naive-bayes", "dempster-shafer"])
def test_trained_products_do_not_underflow(name):
    y = np.arange(4)
    fitted = cb.rule(name).fit(cb.Profile.from_supports(np.eye(4)[y, None].repeat(2000, 1)), y)
    split = cb.Profile.from_supports([np.eye(4)[[0] * 999 + [1] * 1001]])
    assert fitted.predict(split) == 1


def test_a_product_with_a_zero_in_every_class():
    profile = cb.Profile.from_supports([[(1, 0, 0), (0, 0.2, 0.8), (0, 0.5, 0.5)]])
    fitted = cb.rule("product").fit(profile)
    assert fitted.support(profile).tolist() == [[0, 0, 0]]
    assert_allclose(fitted.predict_proba(profile), [[0, 0.2, 0.8]])


def test_a_minimum_of_zero_everywhere_is_not_class_0():
    profile = cb.Profile.from_supports([[(0, 1, 0), (0, 0, 1), (0, 0, 1)]])
    assert predict("min", profile) == [2]
    assert predict("min", profile, reject_label=-1) == [-1]


def test_the_table_of_50_members_and_26_classes_follows_the_tuples_seen():
    votes = np.random.default_rng(0).integers(26, size=(2000, 50))
    profile = cb.Profile.from_labels(votes)
    cb.rule("bks").fit(profile, votes[:, 0])
    tracemalloc.start()
    fitted = cb.rule("bks").fit(profile, votes[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < votes.nbytes
    assert len(pickle.dumps(fitted)) < 100 * len(votes)
    assert (fitted.predict(profile) == votes[:, 0]).all()
