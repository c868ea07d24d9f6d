import pickle

import numpy as np
import pytest
from makers import noisy_table
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import treesearch as ts


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [ts.TreeClassifier(), ts.TreeClassifier("ccp-cv"), ts.TreeRegressor()], ids=repr
)
def test_scikit_learns_checks(model):
    assert {result["status"] for result in check_estimator(model)} <= {"passed", "skipped"}


@pytest.mark.parametrize("grower", ["c45", "cart"])
@pytest.mark.parametrize("method", ["ebp", "rep", "ccp-cv", ts.methods.mep(2)])
def test_frames_go_in_as_they_are(method, grower):
    X, y = noisy_table(0, 600, gaps=0.05)
    X["word"] = np.array(["p", None, "q"], dtype=object)[np.arange(600) % 3]
    labels = np.array(["one", "two", "three"])[y]
    model = pickle.loads(
        pickle.dumps(ts.TreeClassifier(method, grower=grower).fit(X[:400], labels[:400]))
    )
    assert model.score(X[400:], labels[400:]) > 0.55
    assert np.array_equal(
        model.predict(X[X.columns[::-1]]), model.classes_[model.predict_proba(X).argmax(axis=1)]
    )


def test_pipelines_grid_search_and_bagging():
    X, y = load_wine(return_X_y=True)
    grid = {
        "treeclassifier__method": ["pep", ts.methods.ebp(0.1)],
        "treeclassifier__max_depth": [0, None],
    }
    search = GridSearchCV(make_pipeline(StandardScaler(), ts.TreeClassifier()), grid, cv=3).fit(
        X, y
    )
    assert search.best_params_["treeclassifier__max_depth"] is None
    bag = BaggingClassifier(ts.TreeClassifier(), n_estimators=3, random_state=0).fit(X, y)
    by_hand = [ts.TreeClassifier().fit(X[rows], y[rows]) for rows in bag.estimators_samples_]
    expected = np.mean([model.predict_proba(X) for model in by_hand], axis=0)
    np.testing.assert_allclose(bag.predict_proba(X), expected)


def test_pruning_a_regressor_helps():
    X, y = load_diabetes(return_X_y=True)
    pruned = cross_val_score(ts.TreeRegressor(cv=KFold(4)), X, y).mean()
    assert pruned > 0.2 > cross_val_score(DecisionTreeRegressor(random_state=0), X, y).mean()


def test_an_explicit_split_is_the_holdout():
    X, y = load_wine(return_X_y=True)
    grow, held = np.arange(0, 178, 2), np.arange(1, 178, 2)
    expected = ts.prune(ts.grow((X[grow], y[grow])), "rep", holdout=(X[held], y[held])).tree
    assert ts.TreeClassifier("rep", cv=[(grow, held)]).fit(X, y).tree_ == expected


def test_importances_match_scikit_learn():
    X, y = load_wine(return_X_y=True)
    ours = ts.TreeClassifier("none", grower="cart", min_leaf=1).fit(X, y)
    peer = DecisionTreeClassifier(random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.feature_importances_, peer.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("grower", ["c45", "cart"])
def test_boosting_fits_the_training_rows(grower):
    X, y = load_wine(return_X_y=True)
    stump = ts.TreeClassifier(grower=grower, max_depth=1)
    assert AdaBoostClassifier(stump).fit(X, y).score(X, y) > 0.95 > stump.fit(X, y).score(X, y)
