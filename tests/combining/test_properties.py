"""What must not matter to any rule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import combiners as cb
import combiners.profiles.chunks

every_rule = pytest.mark.parametrize("name", cb.rules.RULES)
seeds = st.integers(0, 10_000)
few = settings(max_examples=6)
tables = arrays(
    np.int64, st.tuples(st.integers(1, 8), st.integers(1, 6)), elements=st.integers(0, 4)
)


def answers(name, supports, y, X, classes=None, weights=None):
    profile = cb.Profile.from_supports(supports, classes, X=X)
    fitted = cb.rule(name, ties="reject", fallback=None, reject_label="?").fit(profile, y, weights)
    return fitted.support(profile), fitted.predict(profile).tolist()


@every_rule
@few
@given(seed=seeds, order=st.permutations(range(5)))
def test_the_order_of_members_changes_nothing(draw, name, seed, order):
    data = draw(seed, rows=30, gaps=0.1)
    before = answers(name, data.supports, data.y, data.X)
    after = answers(name, data.supports[:, order], data.y, data.X)
    assert_allclose(after[0], before[0], atol=1e-9)
    assert after[1] == before[1]


@every_rule
@few
@given(seed=seeds, order=st.permutations(range(3)))
def test_the_naming_of_classes_changes_nothing_but_ties(draw, name, seed, order):
    data, names = draw(seed, rows=30, gaps=0.1), np.array(["a", "b", "c"])[np.argsort(order)]
    before = answers(name, data.supports, data.y, data.X)
    after = answers(name, data.supports[..., order], names[data.y], data.X, ["a", "b", "c"])
    assert_allclose(after[0], before[0][:, order], atol=1e-9)
    assert after[1] == [label if label == "?" else names[label] for label in before[1]]


@pytest.mark.parametrize("name", ["weighted-majority", "weighted-mean", "weighted-borda"])
@settings(max_examples=25)
@given(seeds, st.lists(st.integers(1, 4), min_size=5, max_size=5), st.floats(1e-100, 1e100))
def test_scaling_the_weights_changes_nothing(draw, name, seed, weights, scale):
    profile = draw(seed).profile
    plain, scaled = (
        cb.rule(name, weights=np.multiply(weights, s)).fit(profile) for s in (1, scale)
    )
    assert_array_equal(scaled.predict(profile), plain.predict(profile))
    assert_allclose(scaled.predict_proba(profile), plain.predict_proba(profile))


@given(tables, st.sampled_from([0, -2, 126, 10**12]))
def test_plurality_and_borda_on_labels_equal_a_row_by_row_count(votes, shift):
    profile = cb.Profile.from_labels(votes + shift)
    expected = [np.bincount(row).argmax() + shift for row in votes]
    for name in "plurality", "borda":
        assert cb.rule(name).fit(profile).predict(profile).tolist() == expected


@pytest.mark.parametrize(
    "name", [n for n in cb.rules.RULES if not n.startswith(("local", "knora"))]
)
def test_a_weight_of_two_is_a_repeated_row(draw, name):
    data, weights = draw(gaps=0.1), np.arange(80) % 3
    rows = np.repeat(np.arange(80), weights)
    weighted = cb.rule(name).fit(data.profile, data.y, weights)
    repeated = cb.rule(name).fit(data.profile.take(rows), data.y[rows])
    assert_allclose(weighted.support(data.profile), repeated.support(data.profile), atol=1e-7)


def test_neighbours_count_by_their_weights_and_not_at_all_at_zero():
    profile = cb.Profile.from_labels([[0, 1]] * 3, X=[[0.0], [1.0], [2.0]])
    fitted = cb.rule("knora-u", k=2).fit(profile, [0, 0, 1], sample_weight=[0, 2, 5])
    assert fitted.support(profile.take([0])).tolist() == [[2, 5]]


@every_rule
def test_the_size_of_chunks_changes_nothing(draw, name, monkeypatch):
    data = draw(gaps=0.1)
    whole = answers(name, data.supports, data.y, data.X)
    monkeypatch.setattr(combiners.profiles.chunks, "CHUNK_CELLS", 110)
    pieces = answers(name, data.supports, data.y, data.X)
    assert_allclose(pieces[0], whole[0], atol=1e-9)
    assert pieces[1] == whole[1]


@every_rule
@pytest.mark.filterwarnings("error")
def test_probabilities_agree_with_predictions_and_silence_is_rejected(draw, name):
    data = draw(gaps=0.1, members=4)
    supports = data.supports.round()
    supports[0] = np.nan
    profile = cb.Profile.from_supports(supports, X=data.X)
    fitted = cb.rule(name, ties="last", reject_label=-1).fit(profile, data.y)
    labels, shares = fitted.predict(profile), fitted.predict_proba(profile)
    assert labels[0] == -1
    assert_array_equal(fitted.rejected(profile), labels < 0)
    assert np.isnan(shares[labels < 0]).all()
    assert_array_equal(shares[labels >= 0].argmax(axis=1), labels[labels >= 0])
    assert_allclose(shares[labels >= 0].sum(axis=1), 1)


@every_rule
@pytest.mark.filterwarnings("error")
def test_one_row_one_member_and_one_class(name):
    profile = cb.Profile.from_supports([[[1.0]]], ["only"], X=[[0.0]])
    fitted = cb.rule(name).fit(profile, ["only"])
    assert fitted.predict(profile).tolist() == ["only"]
    assert fitted.predict_proba(profile.take([])).shape == (0, 1)


@pytest.mark.parametrize(
    "name", ["naive-bayes", "decision-templates", "dempster-shafer", "stacking"]
)
@pytest.mark.parametrize("scale", [1, 100])
def test_a_class_without_rows_is_never_learned(draw, name, scale):
    data = draw()
    profile = cb.Profile.from_supports(scale * data.supports)
    fitted = cb.rule(name).fit(profile, data.y, sample_weight=data.y != 0)
    assert set(fitted.predict(profile)) == {1, 2}
