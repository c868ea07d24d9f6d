"""Studies by any metric, against scikit-learn on the same folds."""

import numpy as np
import pytest
from makers import noisy, noisy_table
from sklearn.datasets import load_diabetes, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_validate
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treesearch as ts

SCORERS = {
    "balanced-error": ("balanced_accuracy", lambda s: 1 - s),
    "error": ("accuracy", lambda s: 1 - s),
    "log-loss": ("neg_log_loss", np.negative),
    "auc": ("roc_auc", np.positive),
    "brier": ("neg_brier_score", np.negative),
    "average-precision": ("average_precision", np.positive),
    "f1": ("f1", np.positive),
    "mse": ("neg_mean_squared_error", np.negative),
    "mae": ("neg_mean_absolute_error", np.negative),
}


def assert_equals_cross_validate(X, y, entrants, metrics, cv, groups=None):
    ours = {name: pair[0] for name, pair in entrants.items()}
    study = ts.compare((X, y), ours, metrics=metrics, cv=cv, groups=groups, bias=False)
    assert not study.failures
    for name, (_, peer) in entrants.items():
        scoring = {metric: SCORERS[metric][0] for metric in metrics}
        theirs = cross_validate(peer, X, y, cv=cv, groups=groups, scoring=scoring)
        for metric in metrics:
            wanted = SCORERS[metric][1](theirs[f"test_{metric}"])
            found = [record[metric] for record in study.records if record["method"] == name]
            assert found == pytest.approx(wanted), (name, metric)


@pytest.mark.parametrize("classes", [2, 3])
def test_metrics_of_classes_equal_cross_validates(classes):
    X, y = make_classification(240, 6, n_informative=4, n_classes=classes, random_state=0)
    cart, linear = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0), LogisticRegression()
    entrants = {"ebp": ("ebp", ts.TreeClassifier()), "cart": (cart, cart), "lr": (linear, linear)}
    metrics = list(SCORERS)[: 7 if classes == 2 else 3]
    assert_equals_cross_validate(X, y, entrants, metrics, StratifiedKFold(4))
    assert_equals_cross_validate(X, y, entrants, metrics, GroupKFold(3), np.arange(240) // 7)


def test_metrics_of_numbers_equal_cross_validates():
    cart = DecisionTreeRegressor(max_depth=3, random_state=0)
    X, y = load_diabetes(return_X_y=True)
    assert_equals_cross_validate(X, y + 0.5, {"cart": (cart, cart)}, ["mse", "mae"], KFold(3))


def test_a_fold_without_the_rare_class_is_counted_aloud():
    X, y = np.arange(60.0)[:, None], np.arange(60) % 30 == 0
    with pytest.warns(ts.DataWarning, match="auc is undefined in 3 of 5 folds"):
        study = ts.compare((X, y), ["ebp"], metrics=["auc"], folds=5)
    defined = [record["auc"] for record in study.records if record["auc"] is not None]
    assert (len(defined), study.results[0]["auc"]) == (2, np.mean(defined))
    assert "undefined in 3 of 5" in str(study)


def test_the_baseline_is_what_the_others_are_tested_against():
    stump = DecisionTreeClassifier(max_leaf_nodes=2)
    study = ts.compare("iris", {"stump": stump, "ebp": "ebp"}, metrics=["auc"], baseline="ebp")
    assert [row["verdict"] for row in study.results] == ["loss", None]
    with pytest.raises(ts.MethodError, match=r"baseline 'ebq'.*ebp"):
        ts.compare("iris", ["ebp"], baseline="ebq")


def test_kept_trees_give_the_kept_predictions_and_the_scores():
    data, options = noisy(classes=2), {"keep": ["trees", "predictions"], "times": True}
    study = ts.compare({"d": data}, {"ebp": "ebp", "soft": ts.Shrink(5)}, folds=3, **options)
    for name in study.methods:
        kept = study.predictions("d", name)
        assert sorted(kept["row"]) == list(range(len(data)))
        for fold, tree in enumerate(study.trees("d", name)):
            own = kept[kept["fold"] == fold]
            rows = data.take(own["row"].to_numpy())
            assert own["p(1)"].tolist() == pytest.approx(tree.predict_proba(rows)[:, 1])
            record = [r for r in study.records if r["method"] == name][fold]
            assert record["error"] == pytest.approx((own["truth"] != own["prediction"]).mean())
            assert "seconds" in record
    with pytest.raises(ts.MethodError, match="keep='trees'"):
        ts.compare({"d": data}, ["ebp"], folds=2).trees("d", "ebp")


def test_a_sweep_is_the_studies_that_it_stands_for(tmp_path):
    data = noisy_table(0, 150)
    swept = ts.sweep(data, ["ebp", "mdl"], "confidence", [0.01, 0.5], folds=3)
    for value, study in zip(swept.values, swept.studies, strict=True):
        alone = ts.compare(data, [ts.methods.ebp(value), "mdl"], folds=3)
        assert [r["leaves"] for r in study.results] == [r["leaves"] for r in alone.results]
    by_rows = ts.sweep(data, ["none"], "rows", [20, 80], folds=3)
    assert [study.records[0]["train_rows"] for study in by_rows.studies] == [20, 80]
    by_noise = ts.sweep("iris", ["none"], "noise", [0, 0.4], folds=3).to_frame()
    assert by_noise["leaves"][1] > 2 * by_noise["leaves"][0]
    assert b"confidence" in ts.draw_sweep(swept).render("svg")
    with pytest.raises(ts.MethodError, match="has the setting 'depth'"):
        ts.sweep(data, ["ebp"], "depth", [1])


def test_the_loss_in_choosing_and_the_best_passed_sum_to_the_excess():
    for record in ts.compare(noisy(rows=300), ["pep", "cvp", "ccp-1se"], folds=3).records:
        assert record["passed_part"] + record["selection_part"] == pytest.approx(record["excess"])
        assert min(record["passed_part"], record["selection_part"]) > -1e-9


def test_latex_and_figures_of_two_metrics():
    methods = {"a_b": "ebp", "stump": DecisionTreeClassifier(max_leaf_nodes=2)}
    study = ts.compare(["iris", "wine"], methods, metrics=["auc", "error"], folds=3)
    first = study.results[0]
    cell = rf"iris & \textbf{{{first['auc']:.3f} $\pm$ {first['auc_sd']:.3f}}}"
    assert cell in study.to_latex()
    assert r"mean rank & \textbf{1.00} & 2.00" in study.to_latex()
    for figure in ("scores", "ranks", "size", "bias"):
        assert ts.draw_study(study, figure).render("pdf").startswith(b"%PDF")
        assert b"a_b" in ts.draw_study(study, figure, metric="error").render("svg")


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("mse", "mse is for numbers"),
        ([[0, 1], [1, 0]], "for 2 classes, but there are 3"),
        (ts.metric("f1", positive="rose"), "rose"),
        ("aux", "auc"),
    ],
)
def test_a_metric_that_does_not_suit_is_named(metric, message):
    with pytest.raises(ts.MethodError, match=message):
        ts.compare("iris", ["ebp"], metrics=[metric])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "sklearn.ensemble"])
def test_a_booster_that_takes_categories_gets_them(library):
    import pandas as pd

    module, random = pytest.importorskip(library), np.random.default_rng(0)
    X = pd.DataFrame({"x": random.random(200), "on": random.random(200) < 0.5})
    X["kind"] = pd.Categorical(random.choice(list("abcdefg"), 200))
    y = (X["kind"].isin(list("ace")) + X["on"] * X["x"] + random.random(200) > 1.2).astype(int)
    model = {
        "xgboost": lambda: module.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        "lightgbm": lambda: module.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        "sklearn.ensemble": lambda: module.HistGradientBoostingClassifier(max_iter=5),
    }[library]()
    folds = StratifiedKFold(2)
    study = ts.compare([(X, y)], {"own": model}, metrics=["log-loss"], cv=folds, baseline="own")
    theirs = cross_validate(model, X, y, cv=folds, scoring="neg_log_loss")["test_score"]
    assert study.results[0]["log-loss"] == pytest.approx(-theirs.mean(), rel=1e-5)
