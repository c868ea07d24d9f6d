import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import combiners as cb
import treesearch as ts
from combiners import EnsembleClassifier

X, Y = make_classification(150, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)


def members():
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    return [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("tree", tree)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [{}, {"rule": "decision-templates", "cv": 2}, {"rule": "mean", "selection": {}, "cv": 2}],
)
def test_scikit_learns_checks(options):
    pair = [("a", LogisticRegression()), ("b", LogisticRegression(C=0.1))]
    results = check_estimator(EnsembleClassifier(pair, **options))
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("weights", [None, [3, 1, 2]])
@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_voting_agrees_with_scikit_learn(voting, weights):
    names = {"hard": ("plurality", "weighted-majority"), "soft": ("mean", "weighted-mean")}[voting]
    rule = cb.rule(names[1], weights=weights) if weights else names[0]
    rows = np.arange(150) % 4 + 1.0
    ours = EnsembleClassifier(members(), rule).fit(X, Y, rows)
    theirs = VotingClassifier(members(), voting=voting, weights=weights).fit(
        X, Y, sample_weight=rows
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    if voting == "soft":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_stacking_agrees_with_scikit_learn():
    cv = KFold(3, shuffle=True, random_state=0)
    ours = EnsembleClassifier(members(), "stacking", cv=cv).fit(X, Y)
    theirs = StackingClassifier(members(), cv=cv).fit(X, Y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("cv", [5, ShuffleSplit(3, test_size=0.3, random_state=0)])
def test_a_member_that_memorises_earns_no_weight(cv):
    noise = np.random.default_rng(0).permutation(Y)
    ensemble = EnsembleClassifier([("memory", KNeighborsClassifier(1))], cv=cv)
    ensemble.set_params(rule=cb.rule("weighted-majority", weights="accuracy")).fit(X, noise)
    assert ensemble.rule_.learned[0] < 0.5
    assert ensemble.score(X, noise) == 1


@pytest.mark.parametrize("classes", [[1, 2, 3], ["x", "y", "z"], [-1, 1, 1]])
@pytest.mark.parametrize("rule", ["plurality", "borda", "mean"])
@pytest.mark.parametrize("prefit", [True, False])
def test_one_fitted_member_gives_its_own_predictions(classes, rule, prefit):
    y = np.array(classes)[Y]
    model = GaussianNB().fit(X[:40], y[:40])
    ensemble = EnsembleClassifier(
        [("a", model if prefit else FrozenEstimator(model))], rule, prefit=prefit
    )
    assert_array_equal(clone(ensemble).fit(X, y).predict(X), model.predict(X))


@pytest.mark.parametrize("rule", ["plurality", "borda", "mean", "product"])
def test_members_that_know_different_classes(rule):
    ab = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    bc = DecisionTreeClassifier().fit([[1], [2]], ["b", "c"])
    ensemble = EnsembleClassifier([("ab", ab), ("bc", bc)], rule, prefit=True).fit([[1]], ["b"])
    assert ensemble.predict([[1]]) == "b"
    assert ensemble.classes_.tolist() == ["a", "b", "c"]
    assert ensemble.predict_proba([[1]]).argmax() == 1


def test_frozen_and_unfitted_members_mix_and_a_rare_class_keeps_its_column():
    y = np.where(np.arange(150) == 0, -5, Y)
    model = GaussianNB().fit(X[1:40], y[1:40])
    pair = [("old", FrozenEstimator(model)), ("new", DecisionTreeClassifier(random_state=0))]
    ensemble = EnsembleClassifier(pair, "decision-templates").fit(X, y, np.arange(150) + 1)
    supports = ensemble.profile(X).outputs("supports")
    assert_allclose(supports[:, 0], np.c_[np.zeros(150), model.predict_proba(X)])
    assert model.class_count_.sum() == 39


@pytest.mark.parametrize("name", cb.rules.RULES)
def test_every_rule_works_on_a_frame_and_after_pickling(name):
    frame, y = pd.DataFrame(X, columns=list("abcdef")), np.array(["x", "y", "z"])[Y]
    rule = cb.rule(name, fallback="plurality")
    ensemble = EnsembleClassifier(members()[1:], rule, cv=2).fit(frame, y)
    assert ensemble.score(frame, y) > 0.55
    copy = pickle.loads(pickle.dumps(ensemble))
    assert_array_equal(copy.predict_proba(frame), ensemble.predict_proba(frame))


def test_grid_search_in_a_pipeline_reaches_members_and_rules():
    pipeline = make_pipeline(StandardScaler(), EnsembleClassifier([("a", DummyClassifier())]))
    grid = {
        "ensembleclassifier__a": [LogisticRegression()],
        "ensembleclassifier__a__C": [1e-9, 1.0],
        "ensembleclassifier__rule": ["mean", cb.rule("borda")],
    }
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_estimator_[-1].named_estimators_["a"].C == 1.0


def test_weights_reach_the_last_step_of_a_pipeline_and_text_passes_through():
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    ensemble = EnsembleClassifier([("words", model)], "mean")
    assert ensemble.fit(["same"] * 3, [0, 0, 1], [1, 1, 5]).predict(["same"]) == 1


def test_a_member_without_probabilities_can_be_ranked():
    ensemble = EnsembleClassifier([("ridge", RidgeClassifier())], "borda").fit(X, Y)
    assert_array_equal(ensemble.predict(X), RidgeClassifier().fit(X, Y).predict(X))


def test_selection_keeps_only_the_chosen_members():
    pool = [("guess", DummyClassifier()), ("bayes", GaussianNB())]
    selection = {"strategy": ts.Chain(ts.Exhaustive(), cb.rule("mean"))}
    ensemble = EnsembleClassifier(pool, selection=selection).fit(X, Y)
    assert list(ensemble.named_estimators_) == list(ensemble.selection_.names) == ["bayes"]
    copy = pickle.loads(pickle.dumps(ensemble))
    assert_allclose(copy.predict_proba(X), GaussianNB().fit(X, Y).predict_proba(X))


def test_a_traced_selection_can_be_pickled():
    selection = {"strategy": ts.Chain(ts.HillClimbing(), cb.rule("max")), "trace": True}
    ensemble = EnsembleClassifier(members(), selection=selection, cv=2).fit(X, Y)
    copy = pickle.loads(pickle.dumps(ensemble))
    assert set(copy.selection_.graph) == set(ensemble.selection_.graph)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": []}, "pairs"),
        ({"estimators": [GaussianNB()]}, "pairs"),
        ({"estimators": [("a", GaussianNB())] * 2}, "different names"),
        ({"estimators": [("cv", GaussianNB())]}, "member 'cv' needs a name"),
        ({"estimators": [("a", "tree")]}, "member 'a' must be a classifier"),
        ({"estimators": [("a", "drop")]}, "keep at least one classifier"),
        ({"estimators": [("a", KNeighborsClassifier())]}, "member 'a'.*no sample_weight"),
        ({"estimators": [("a", RidgeClassifier())], "rule": "mean"}, "member 'a'.*predict_proba"),
        ({"prefit": True}, "member 'linear' is not fitted"),
        ({"prefit": "yes"}, "prefit must be one of"),
        ({"rule": "maen"}, "did you mean 'mean'"),
        ({"rule": "bks", "cv": 1}, "cv must be a whole number"),
        ({"rule": "bks", "cv": "five"}, "cv must be a number of folds"),
        ({"selection": True}, "selection must be None or a dict"),
        ({"selection": {"rule": "mean"}}, "each key of selection"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ts.TreesearchError, match=message):
        EnsembleClassifier(**{"estimators": members()} | options).fit(X, Y, np.full(150, 2))


def test_labels_are_neither_merged_nor_rounded():
    X, model = [[0], [1]] * 5, cb.EnsembleClassifier([("tree", DecisionTreeClassifier())])
    long = pd.Series([2**53, 2**53 + 1] * 5, dtype="Int64")
    assert model.fit(X, long).predict(X).tolist() == long.tolist()
    with pytest.raises(ts.DataError, match="one type"):
        model.fit(X, [1, "1"] * 5)
