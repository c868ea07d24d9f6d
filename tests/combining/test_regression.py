import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import combiners as cb
import treesearch as ts

X, Y = make_friedman1(120, random_state=0)
MEMBERS = [
    ("line", Ridge()),
    ("tree", DecisionTreeRegressor(random_state=0)),
    ("near", KNeighborsRegressor()),
]
HELD = np.column_stack([cross_val_predict(model, X, Y, cv=KFold(3)) for _, model in MEMBERS])


@pytest.mark.parametrize("options", [{}, {"rule": "weighted-mean", "cv": 2}])
def test_scikit_learns_checks(options):
    check_estimator(cb.EnsembleRegressor([("a", Ridge()), ("b", Ridge(30))], **options))


def test_mean_and_median_and_prefit():
    voting = VotingRegressor(MEMBERS).fit(X, Y)
    assert_allclose(cb.EnsembleRegressor(MEMBERS).fit(X, Y).predict(X), voting.predict(X))
    ready = cb.EnsembleRegressor(list(voting.named_estimators_.items()), "median", prefit=True)
    assert_allclose(clone(ready).fit(X, -Y).predict(X), np.median(voting.transform(X), axis=1))


def test_weights_have_the_least_squared_error_out_of_fold():
    best = minimize(
        lambda w: np.mean((HELD @ w - Y) ** 2),
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    ensemble = cb.EnsembleRegressor(MEMBERS, "weighted-mean", cv=KFold(3)).fit(X, Y)
    assert_allclose(ensemble.rule_.learned, best.x, atol=1e-4)


@pytest.mark.parametrize(
    ("metric", "loss"),
    [
        ("mse", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        (metrics.max_error, metrics.max_error),
    ],
)
def test_selection_equals_brute_force(metric, loss):
    subsets = [s for size in (1, 2, 3) for s in itertools.combinations(range(3), size)]
    losses = {s: loss(Y, HELD[:, s].mean(axis=1)) for s in subsets}
    options = {"selection": {"strategy": "exhaustive"}, "metric": metric, "cv": KFold(3)}
    found = cb.EnsembleRegressor(MEMBERS, **options).fit(X, Y).selection_
    assert found.members == min(losses, key=losses.get)
    assert -found.value == pytest.approx(min(losses.values()))


def test_a_member_added_twice_counts_twice():
    selection = {"start": ["line", "line", "tree"], "operators": []}
    ensemble = cb.EnsembleRegressor(MEMBERS, selection=selection).fit(X, Y)
    expected = VotingRegressor(MEMBERS[:2], weights=[2, 1]).fit(X, Y).predict(X)
    assert_allclose(ensemble.predict(X), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "auc is for classes"),
        ({"rule": "plurality"}, "rule must be one of"),
        ({"selection": {"strategy": "bks", "start": [0]}}, "combines classes"),
        ({"estimators": [("a", LogisticRegression())]}, "'a' is a classifier"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ts.MethodError, match=message):
        cb.EnsembleRegressor(MEMBERS).set_params(**options).fit(X, Y)
