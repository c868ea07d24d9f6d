import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import combiners as cb
import treesearch as ts
from treesearch.core.errors import DataError, MethodError

pytestmark = pytest.mark.filterwarnings("ignore:this forest gives the same labels")
Forest, Regressor = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
X, CODES = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
NUMBERS = X[:, 0] * X[:, 1] + X[:, 2]
KINDS = [
    Forest(30, oob_score=True, random_state=0),
    Regressor(8, max_samples=190, random_state=0),
    ensemble.ExtraTreesClassifier(8, max_leaf_nodes=40, random_state=0),
    ensemble.ExtraTreesRegressor(8, random_state=0),
    ensemble.BaggingClassifier(None, 8, max_features=4, bootstrap_features=True, random_state=0),
    ensemble.BaggingRegressor(None, 8, max_features=0.5, random_state=0),
]


def nodes_in(forest):
    return sum(tree.tree_.node_count for tree in forest.estimators_)


def shrunk(forest, X, y, max_nodes=100, **options):
    """The fitted forest and its compression, with rows from 200 on as the holdout."""
    forest = clone(forest).fit(X[:200], y[:200])
    options = {"holdout": (X[200:], y[200:])} | options
    return forest, cb.compress(forest, X[:200], y[:200], max_nodes=max_nodes, **options)


def target_for(forest):
    return CODES if is_classifier(forest) else NUMBERS


@pytest.mark.parametrize("options", [{}, {"holdout": None}])
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: type(kind).__name__)
def test_the_stock_forest_predicts_the_same_from_frames_with_gaps(kind, options):
    gaps = np.random.default_rng(0).random(X.shape) < 0.05
    frame = pd.DataFrame(np.where(gaps, np.nan, X), columns=list("abcdef"))
    forest, small = shrunk(kind, frame, target_for(kind), 150, **options)
    stock = small.to_sklearn()
    np.testing.assert_array_equal(stock.predict(frame), small.predict(frame))
    np.testing.assert_array_equal(small.predict(frame[list("fedcba")]), small.predict(frame))
    assert nodes_in(stock) == small.n_nodes_ <= 150
    assert stock.n_estimators == len(stock.estimators_) == len(small.trees_)
    assert not [name for name in vars(stock) if name.startswith("oob") and name.endswith("_")]
    assert list(stock.feature_names_in_) == list(small.feature_names_in_) == list("abcdef")
    assert stock.feature_importances_.sum() == pytest.approx(1)
    assert len(pickle.dumps(small)) < len(pickle.dumps(forest)) / 2


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: type(kind).__name__)
def test_a_budget_that_holds_the_forest_changes_no_prediction(kind):
    y = target_for(kind)
    forest = clone(kind).fit(X[:200], y[:200])
    _, small = shrunk(kind, X, y, nodes_in(forest))
    method = "predict_proba" if is_classifier(kind) else "predict"
    np.testing.assert_allclose(getattr(small, method)(X), getattr(forest, method)(X), atol=1e-12)


@pytest.mark.parametrize("kind", KINDS[1:3], ids=["numbers", "classes"])
@pytest.mark.parametrize("budget", [1, 2, 3, 4, 5, 6, 9, 50, 601])
def test_no_budget_is_exceeded(kind, budget):
    _, small = shrunk(kind, X, target_for(kind), budget)
    assert 1 <= nodes_in(small.to_sklearn()) <= budget
    assert np.isfinite(small.predict(X)).all()


@pytest.mark.parametrize(
    "labels", [["x", "b", "m"], [-1, 7, 3], [2.0, 0.0, 1.0], [True, False, True], [5, 5, 5]]
)
def test_labels_keep_their_type_and_agree_with_the_probabilities(labels):
    forest, small = shrunk(Forest(8, random_state=0), X, np.array(labels)[CODES])
    chances = small.predict_proba(X)
    assert small.predict(X).dtype == forest.predict(X).dtype
    assert (small.predict(X) == forest.predict(X)).mean() > 0.75
    assert (chances > 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(forest.classes_[chances.argmax(axis=1)], small.predict(X))
    shares = small.to_sklearn().predict_proba(X)
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("options", [{}, {"holdout": None}])
def test_rare_classes(options):
    y = CODES + 1
    y[0], y[-1] = 0, 9  # One that most members never drew, and one only in the holdout.
    bagging = ensemble.BaggingClassifier(None, 8, max_samples=0.3, random_state=0)
    _, small = shrunk(bagging, X, y, **options)
    assert small.classes_.tolist() == [0, 1, 2, 3]
    assert small.score(X, y) > 0.7


def test_the_curve_holds_the_holdout_errors_of_the_result_and_the_whole_forest():
    forest, small = shrunk(KINDS[1], X, NUMBERS, 200)
    errors = {point.nodes: point.error for point in small.curve_}
    assert list(errors) == sorted(errors)
    assert min(errors) < 10
    assert len(errors) >= 6
    for nodes, model in (nodes_in(forest), forest), (small.n_nodes_, small):
        expected = mean_squared_error(NUMBERS[200:], model.predict(X[200:]))
        assert errors[nodes] == pytest.approx(expected)


def test_digits_beat_retraining_and_are_calibrated():
    X, y = load_digits(return_X_y=True)
    train, held, test = np.split(np.random.default_rng(0).permutation(len(y)), [900, 1200])
    forest = Forest(60, random_state=0).fit(X[train], y[train])
    budget = nodes_in(forest) // 20
    small = cb.compress(forest, X[train], y[train], max_nodes=budget, holdout=(X[held], y[held]))
    for count in 4, 8, 16, 32:
        rival = Forest(count, max_leaf_nodes=budget // count // 2, random_state=0)
        rival.fit(X[train], y[train])
        assert small.score(X[test], y[test]) > rival.score(X[test], y[test]) + 0.01
    chances = small.predict_proba(X[test])
    assert log_loss(y[test], chances) < log_loss(y[test], forest.predict_proba(X[test]))
    assert chances.max(axis=1).mean() == pytest.approx(small.score(X[test], y[test]), abs=0.03)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e-4)])
def test_a_twentieth_of_a_regression_forest_is_as_good_in_any_units(offset, unit):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    y = offset + unit * y
    forest = Regressor(30, random_state=0).fit(X[:700], y[:700])
    held, budget = (X[700:1000], y[700:1000]), nodes_in(forest) // 20
    small = cb.compress(forest, X[:700], y[:700], max_nodes=budget, holdout=held)
    assert small.score(X[1000:], y[1000:]) > forest.score(X[1000:], y[1000:])


def test_without_a_holdout_memorised_noise_is_not_taken_for_skill():
    y = np.random.default_rng(0).integers(2, size=len(X))
    forest = ensemble.ExtraTreesClassifier(20, random_state=0).fit(X, y)
    small = cb.compress(forest, X, y, max_nodes=nodes_in(forest) // 2)
    assert min(point.error for point in small.curve_) > 0.3
    assert small.predict_proba(X + 0.5).max(axis=1).mean() < 0.65


def test_no_leaf_is_fitted_to_the_holdout():
    forest = Regressor(4, random_state=0).fit(X, np.full(len(X), 3.0))
    small = cb.compress(forest, X, np.full(len(X), 3.0), max_nodes=3, holdout=(X, NUMBERS + 50))
    np.testing.assert_allclose(small.predict(X), 3)


def test_weights_reach_the_refit():
    y = (CODES == 0).astype(float)
    weights = 1 + 19 * y
    forest = Regressor(4, random_state=0).fit(X, y)
    small = cb.compress(forest, X, y, max_nodes=1, sample_weight=weights, holdout=(X, y, weights))
    assert small.predict(X[:1])[0] == pytest.approx(np.average(y, weights=weights), abs=0.05)


def test_monotonic_constraints_hold():
    kind = Regressor(8, monotonic_cst=[0, 0, 1, 0, 0, 0], random_state=0)
    _, small = shrunk(kind, X, NUMBERS + 2 * np.sin(3 * X[:, 2]), 200)
    sweep = np.array([small.predict(X + step * np.eye(6)[2]) for step in np.linspace(-2, 2, 20)])
    assert np.diff(sweep, axis=0).min() >= -1e-12
    assert (sweep[-1] > sweep[0]).any()


def test_the_forest_is_untouched_and_a_seed_repeats():
    forest = Forest(8, random_state=np.random.RandomState(0)).fit(X, CODES)
    before = pickle.dumps(forest)
    first = cb.compress(forest, X, CODES, max_nodes=99, seed=3)
    second = cb.compress(
        FrozenEstimator(forest), ts.Dataset.from_xy(X, CODES), max_nodes=99, seed=3
    )
    first.to_sklearn().fit(X, CODES)
    assert pickle.dumps(forest) == before
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_it_is_a_scikit_learn_estimator():
    _, small = shrunk(Forest(5, random_state=0), X, CODES)
    chances = small.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(small)).predict_proba(X), chances)
    frozen = make_pipeline(FrozenEstimator(small)).fit(X[:9], CODES[:9])
    np.testing.assert_array_equal(frozen.predict_proba(X), chances)
    with pytest.raises(NotFittedError):
        clone(small).predict(X)
    grid = {"compressedforestclassifier__max_nodes": [1, 100]}
    search = GridSearchCV(make_pipeline(StandardScaler(), small), grid, cv=2).fit(X, CODES)
    assert search.best_estimator_[-1].max_nodes == 100


def test_the_stock_forest_loads_without_this_package():
    _, small = shrunk(KINDS[4], X, CODES)
    script = (
        "import pickle, sys; sys.modules.update(treesearch=None, combiners=None);"
        "model, X = pickle.load(sys.stdin.buffer); print(model.predict(X).tolist())"
    )
    given = pickle.dumps((small.to_sklearn(), X))
    done = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True)
    assert done.stdout.decode().strip() == str(small.predict(X).tolist())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Forest, "not fitted"),
        (lambda: Regressor(2).fit(X, X[:, :2]), "multi-output"),
        (lambda: ensemble.BaggingRegressor(None, 2).fit(X, X[:, :2]), "multi-output"),
        (lambda: Forest(2).fit(X[:, :4], CODES), "has 4 features"),
        (lambda: Forest(2).fit(X, CODES % 2), "no class 2"),
    ],
)
def test_unusable_models_are_refused(make, message):
    with pytest.raises(DataError, match=message):
        cb.compress(make(), X, CODES, max_nodes=50)


@pytest.mark.parametrize("budget", [0, -1, 0.05, "9", None, True])
def test_bad_budgets_are_refused(budget):
    with pytest.raises(MethodError, match="max_nodes"):
        shrunk(Forest(2), X, CODES, budget)


def test_the_forests_class_weights_outlive_the_refit():
    X, y = make_classification(3000, 8, weights=[0.92], flip_y=0.05, class_sep=0.6, random_state=0)
    forest = Forest(20, min_samples_leaf=20, class_weight="balanced", random_state=0)
    train, holdout, rare = (
        (X[:1000], y[:1000]),
        (X[1000:1500], y[1000:1500]),
        X[1500:][y[1500:] == 1],
    )
    small = cb.compress(forest.fit(*train), *train, max_nodes=150, holdout=holdout)
    assert small.predict(rare).mean() > forest.predict(rare).mean() - 0.1


@pytest.mark.parametrize("holdout", [True, False])
def test_a_balanced_forest_keeps_its_decisions_on_a_rare_class(shared, holdout):
    data = ts.read(shared / "data" / "tables" / "lending.csv.gz")
    train, rest = data.split(0.6)
    held, test = rest.split(0.5)
    forest = Forest(30, class_weight="balanced", random_state=0).fit(train.X, train.y)
    options = {
        "max_nodes": nodes_in(forest) // 10,
        "holdout": (held.X, held.y) if holdout else None,
    }
    small = cb.compress(forest, train.X, train.y, **options)
    ours, theirs = small.predict(test.X), forest.predict(test.X)
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.01)
    assert (ours == theirs).mean() > 0.97


def test_weighted_extra_trees_still_flag_the_rare_class(shared):
    train, test = ts.read(shared / "data" / "tables" / "caravan.csv.gz").split(0.3)
    forest = ensemble.ExtraTreesClassifier(30, class_weight="balanced", random_state=0)
    forest.fit(train.X, train.y)
    small = cb.compress(forest, train.X, train.y, max_nodes=1000)
    assert 0.4 < small.predict(test.X).mean() / forest.predict(test.X).mean() < 2.5


def test_an_export_that_cannot_keep_the_probabilities_names_one_that_does():
    _, small = shrunk(KINDS[0], X, CODES)
    with pytest.warns(ts.DataWarning, match="flatter.*to_native"):
        small.to_sklearn()
    with pytest.warns(ts.DataWarning, match="HistGradientBoostingClassifier"):
        stock = small.to_native()
    np.testing.assert_allclose(stock.predict_proba(X), small.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS[:2], ids=["classes", "numbers"])
def test_the_mean_of_the_trees_is_the_prediction(kind):
    _, small = shrunk(kind, X, target_for(kind))
    if is_classifier(kind):
        mean = np.mean([tree.predict_proba(X) for tree in small.trees_], axis=0).argmax(axis=1)
    else:
        mean = np.mean([tree.predict(X) for tree in small.trees_], axis=0)
    np.testing.assert_allclose(mean, small.predict(X))
