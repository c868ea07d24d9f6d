import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import combiners as cb
import treesearch as ts
from combiners import Profile

COLUMNS = {"one": ["x", None, "z"], "two": ["y", "x", "z"]}


@pytest.mark.parametrize(
    "votes",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, dtype="category"),
        pd.DataFrame(COLUMNS, dtype="string"),
        pl.DataFrame(COLUMNS),
    ],
)
def test_tables_of_labels(votes):
    profile = Profile.from_labels(votes)
    assert (profile.members, profile.classes.tolist()) == (("one", "two"), ["x", "y", "z"])
    assert profile.votes().tolist() == [[0, 1], [-1, 0], [2, 2]]


@pytest.mark.parametrize(
    "classes", [[1, 2], [-1, 1], [5, 300], [False, True], [0.5, 1.5], ["größe", "ü"], [b"a", b"b"]]
)
def test_labels_come_back_as_they_went_in(classes):
    votes = np.array(classes)[[[1], [0], [1]]]
    profile = Profile.from_labels(votes)
    predicted = cb.rule("plurality").fit(profile).predict(profile)
    assert_array_equal(predicted, votes[:, 0], strict=True)


def test_more_classes_than_fit_in_a_byte():
    votes = np.arange(300).repeat(3).reshape(300, 3)
    for name in "plurality", "bks", "borda":
        fitted = cb.rule(name).fit(Profile.from_labels(votes), votes[:, 0])
        assert_array_equal(fitted.predict(Profile.from_labels(votes[100:128])), range(100, 128))


def test_masked_votes_abstain():
    votes = np.ma.array([[0, 0, 1]], mask=[[True, True, False]])
    assert Profile.from_labels(votes, [0, 1]).votes().tolist() == [[-1, -1, 1]]


def test_given_classes_keep_their_order():
    profile = Profile.from_labels(np.array([[1, 3]]), classes=[3, 2, 1])
    fitted = cb.rule("plurality").fit(profile, [0])
    assert fitted.classes.tolist() == [3, 2, 1, 0]
    assert fitted.support(profile).tolist() == [[1, 0, 1, 0]]


def test_rankings_may_stop_early():
    profile = Profile.from_rankings([[["c", "a", "b"], ["b"], None]])
    assert profile.outputs("ranks").tolist() == [[[1, 0, 2], [0.5, 2, 0.5], [0, 0, 0]]]
    assert profile.votes().tolist() == [[2, 1, -1]]
    assert cb.rule("borda").fit(profile).predict(profile) == "c"


def test_a_profile_is_read_only_even_after_pickling():
    profile = pickle.loads(pickle.dumps(Profile.from_labels([[0, 1]])))
    with pytest.raises(ValueError, match="read-only"):
        profile.votes()[0, 0] = 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_taking_rows_and_members(frame):
    profile = Profile.from_labels(COLUMNS, X=frame({"f": [10, 20, 30]}))
    for rows in [0, 2], [True, False, True], slice(0, 3, 2):
        part = profile.take(rows, ["two", 0])
        assert (part.members, list(part.X["f"])) == (("two", "one"), [10, 30])
        assert part.votes().tolist() == [[1, 0], [2, 2]]


def test_new_profiles_are_matched_by_member_name_and_class_label():
    seen = Profile.from_supports({"a": [[1, 0]], "b": [[0, 1]]}, ["x", "y"])
    fitted = cb.rule("weighted-mean", weights=[3, 1]).fit(seen)
    new = Profile.from_supports({"b": [[1, 0]], "other": [[0, 1]], "a": [[0, 1]]}, ["y", "x"])
    assert fitted.support(new).tolist() == [[0.75, 0.25]]
    with pytest.raises(ts.DataError, match="no member 'a'"):
        fitted.predict(new.take(members=["b"]))
    with pytest.raises(ts.DataError, match="fitted to 2 members, but the profile has 1"):
        fitted.predict(Profile.from_supports([[[1, 0]]], ["x", "y"]))


def test_a_new_class_suits_a_fixed_rule_but_not_a_trained_one():
    seen, new = Profile.from_labels([["a", "c", "c"]]), Profile.from_labels([["b", "b", "a"]])
    assert cb.rule("plurality").fit(seen).predict(new) == "b"
    with pytest.raises(ts.DataError, match=r"label 'b'.*classes="):
        cb.rule("naive-bayes").fit(seen, ["c"]).predict(new)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Profile.from_labels([0, 1]), "rows × members"),
        (lambda: Profile.from_labels([[0, 1], [0]]), "rows of one length"),
        (lambda: Profile.from_labels(np.zeros((2, 2, 2))), "from_supports"),
        (lambda: Profile.from_labels(np.zeros((2, 0))), "no members"),
        (lambda: Profile.from_labels([[None]]), "no member gave any label"),
        (lambda: Profile.from_labels([[{}, 1]]), "member 0 holds a label"),
        (lambda: Profile.from_labels({"a": [0], "b": [0, 1]}), "member 'b' has 2 rows"),
        (lambda: Profile.from_labels({"a": [1], "b": ["1"]}), "member 'b'.*member 'a'.*same type"),
        (lambda: Profile.from_labels([[0, 5]], [0, 1]), "member 1 has the label 5"),
        (lambda: Profile.from_labels([[0]], [0, 0]), "each class once"),
        (lambda: Profile.from_labels([[0, 1]], members=["a", "a"]), "2 different names"),
        (lambda: Profile.from_labels([[0]], X=[[1], [2]]), "X has 2 rows"),
        (lambda: Profile.from_labels(np.linspace(0, 1, 2000)[:, None]), "2,000 different labels"),
        (lambda: Profile.from_labels([[0]]).take([3]), "rows must be positions below 1"),
        (lambda: Profile.from_rankings([[["a", "b"], ["a", "a"]]]), "member 1 ranks a class twice"),
        (lambda: Profile.from_rankings([[[None, "a"]]]), "member 0 has a gap"),
        (lambda: Profile.from_rankings([["ab", "ba"]]), "rows × members × places"),
        (lambda: Profile.from_supports([[0.5, 0.5]]), "rows × members × classes"),
        (lambda: Profile.from_supports([[["a"]]]), "must be numbers"),
        (lambda: Profile.from_supports([[[1, 0], [2, -1]]]), "member 1 has a negative.* row 1"),
        (lambda: Profile.from_supports([[[np.inf, 0]]]), "member 0 has a negative or infinite"),
        (lambda: Profile.from_supports([[[np.nan, 1]]]), "member 0 has NaN for some"),
        (lambda: Profile.from_supports([[[1, 0]]], ["a"]), "2 columns for 1 classes"),
        (lambda: Profile.from_supports({"a": [[1]], "b": [[1, 0]]}), "member 'b' has 2 columns"),
    ],
)
def test_bad_profiles(make, message):
    with pytest.raises(ts.TreesearchError, match=message):
        make()


def test_a_list_of_members_outputs_is_pointed_out():
    with pytest.warns(ts.DataWarning, match="3 rows of 50 members"):
        cb.Profile.from_labels([np.zeros(50, int)] * 3)
    with pytest.warns(ts.DataWarning, match=r"np\.stack"):
        cb.Profile.from_supports([np.ones((50, 2))] * 3)
