"""Members that are awkward, or not used."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import combiners as cb
import treesearch as ts

X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize("labels", [["ash", "elm", "oak"], [1, 2, 3]])
def test_xgboost_takes_any_labels(labels):
    model, y = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3), np.array(labels)[Y]
    ensemble = cb.EnsembleClassifier([("x", model)], "mean").fit(X, y)
    study = ts.compare((X, y), {"x": model}, folds=2)
    assert ensemble.predict(X).tolist() == np.array(labels)[model.fit(X, Y).predict(X)].tolist()
    assert study.results[0]["error"] < 0.1


def test_a_dropped_member_is_left_out_as_scikit_learn_leaves_it():
    members = [
        ("a", GaussianNB()),
        ("b", "drop"),
        ("c", DecisionTreeClassifier(max_depth=1, random_state=0)),
    ]
    ours = cb.EnsembleClassifier(members, cb.rule("weighted-mean", weights=[1, 5, 2])).fit(X, Y)
    theirs = VotingClassifier(members, voting="soft", weights=[1, 5, 2]).fit(X, Y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))


@pytest.mark.parametrize(
    "options", [{"rule": cb.rule("weighted-mean", weights=[1, 0])}, {"selection": {}}]
)
def test_unused_members_take_no_room(options):
    noise = np.random.default_rng(0).permutation(Y)
    big = RandomForestClassifier(20, random_state=0).fit(X, noise)
    members = [("small", GaussianNB().fit(X, Y)), ("big", big)]
    ensemble = cb.EnsembleClassifier(members, prefit=True, **options).fit(X, Y)
    stored = pickle.dumps(ensemble)
    assert len(stored) < len(pickle.dumps(big)) / 5
    assert ensemble.estimators[1][1] is big
    assert np.array_equal(pickle.loads(stored).fit(X, Y).predict(X), members[0][1].predict(X))


def test_neighbours_of_texts_are_refused_with_the_right_advice():
    members = [("a", make_pipeline(CountVectorizer(), MultinomialNB())), ("b", DummyClassifier())]
    with pytest.raises(ts.MethodError, match="vectoriser before the ensemble"):
        cb.EnsembleClassifier(members, "knora-e").fit(["good day", "bad day"] * 9, [0, 1] * 9)


@pytest.mark.parametrize("name", ["mean", "sum", "product", "max", "median"])
def test_huge_supports_give_a_result_or_a_message(name):
    supports = np.array([[[1e308, 1.7e308]] * 3, [[1.5e308, 1e307]] * 3])
    try:
        profile = cb.Profile.from_supports(list(supports.transpose(1, 0, 2)), ["a", "b"])
        fitted = cb.rule(name).fit(profile)
        found = fitted.predict(profile).tolist(), fitted.predict_proba(profile).sum()
    except ts.DataError as error:
        found = "rescale" in str(error)
    assert found in (True, (["b", "a"], pytest.approx(2)))
