import csv
import io
import json

import numpy as np
import oracle
import pandas as pd
import pytest
from makers import noisy, noisy_table
from scipy import stats
from sklearn import datasets

import treesearch as ts
from treesearch.study.design import Division
from treesearch.study.significance import corrected_t_test, friedman, holm

MINE = ts.Method([ts.Prune()], ts.LeafCost(lambda node: node.errors + 1), ts.TopDown())


@pytest.fixture(scope="module")
def study():
    sets = [noisy(0, 150, gaps=0.1), noisy(1, 150)]
    return ts.compare(sets, ["none", "rep", "pep", "mep", "ebp", MINE], folds=5, repeats=2)


def test_results_are_those_of_a_plain_loop(study):
    data, errors, leaves = noisy(1, 150), [], []
    for train, test in Division(5, 2).of(data.y):
        tree = ts.prune(ts.grow(data.take(train)), MINE).tree
        errors.append(np.mean(tree.predict(data.take(test)) != data.targets[test]))
        leaves.append(tree.n_leaves)
    row = study.to_frame().set_index(["dataset", "method"]).loc["noisy-1", "method"]
    assert (row["error"], row["leaves"]) == pytest.approx((np.mean(errors), np.mean(leaves)))
    assert len(study.to_frame(folds=True)) == 2 * 6 * 10


def test_the_optimum_is_the_best_pruning_for_the_test_fold():
    data, grower = noisy(2, 80, gaps=0.1), ts.C45(max_depth=2)
    records = ts.compare(data, "pep", folds=3, grower=grower).records
    for record, (train, test) in zip(records, Division(3).of(data.y), strict=True):
        options = oracle.prunings(grower(data.take(train)).to_dict())
        best = oracle.smallest_best(
            options, lambda t, rows=test: oracle.holdout_errors(t, data.take(rows))
        )
        assert record["optimum_leaves"] == len(oracle.leaves(best))
        assert record["optimum_error"] * len(test) == pytest.approx(
            oracle.holdout_errors(best, data.take(test))
        )


def test_the_parts_of_the_excess_add_up(study):
    by_method = {name: [r for r in study.records if r["method"] == name] for name in study.methods}
    for record in by_method["rep"] + by_method["mep"]:
        assert record["strategy_part"] == 0
        assert record["evaluation_part"] == record["excess"] >= -1e-12
    for record in by_method["ebp"]:
        parts = record["strategy_part"] + record["evaluation_part"] + record["graft_part"]
        assert parts == pytest.approx(record["excess"])
    assert any(record["strategy_part"] for record in by_method["method"])
    assert {record["strategy_part"] for record in by_method["pep"]} == {None}
    assert {r["method"] for r in study.records if r["tree"] == "grown"} == {"rep"}


def test_on_the_led_domain_nothing_beats_the_true_optimum_or_bayes():
    study = ts.led_study(["none", "pep", "ccp-1se"], rows=300, samples=6)
    assert all(r["error"] >= r["optimum_error"] - 1e-12 > 0.2599 for r in study.records)
    assert [row["bias"] for row in study.results[::2]] == ["under", "over"]


def test_folds_are_stratified_and_splits_hold_out_30_percent():
    y = np.repeat([0, 1, 2], [50, 30, 20])
    folds = Division(10).of(y)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(100))
    assert {tuple(np.bincount(y[test])) for _, test in folds} == {(5, 3, 2)}
    splits = Division(splits=4).of(y)
    assert {tuple(np.bincount(y[test])) for _, test in splits} == {(15, 9, 6)}
    assert len({tuple(test) for _, test in splits}) == 4


def test_the_statistics_agree_with_scipy_and_with_published_values():
    random = np.random.default_rng(0)
    gaps = random.normal(0.5, size=10)
    plain = stats.ttest_1samp(gaps, 0)
    assert corrected_t_test(gaps, 0) == pytest.approx(plain.pvalue)
    assert corrected_t_test(gaps, 1 / 9) == pytest.approx(
        2 * stats.t.sf(plain.statistic / (1 + 10 / 9) ** 0.5, 9)
    )
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    errors = random.integers(5, size=(14, 4)) / 10
    ranking = friedman(list("abcd"), errors)
    assert ranking.p_value == pytest.approx(stats.friedmanchisquare(*errors.T).pvalue)
    assert ranking.critical_difference == pytest.approx(2.569 * (4 * 5 / 6 / 14) ** 0.5, abs=1e-3)


@pytest.mark.parametrize("count", [2, 13, 300])
def test_the_critical_difference_is_the_studentized_ranges(count):
    ranking = friedman(list(map(str, range(count))), np.random.default_rng(0).random((6, count)))
    quantile = stats.studentized_range.ppf(0.95, count, np.inf)
    expected = quantile * (count * (count + 1) / 72) ** 0.5
    assert ranking.critical_difference == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_the_shipped_sets_are_scikit_learns(name):
    data, theirs = ts.datasets.load(name), getattr(datasets, f"load_{name}")()
    assert np.array_equal(data.X, theirs.data)
    assert list(data.targets) == list(theirs.target_names[theirs.target])
    assert [feature.name for feature in data.schema.features] == theirs.feature_names


def test_a_clear_loss_is_significant():
    stump = ts.methods.cut([0])
    study = ts.compare("iris", {"stump": stump, "ebp": "ebp"})
    assert [row["verdict"] for row in study.results] == ["loss", "tie"]
    assert [(row["wins"], row["ties"], row["losses"]) for row in study.overall] == [
        (0, 0, 1),
        (0, 1, 0),
    ]


def test_a_failing_method_or_file_does_not_stop_the_rest(tmp_path):
    broken = ts.Method([ts.Prune()], lambda tree: 1 / 0, ts.BottomUp(), name="broken")
    study = ts.compare([tmp_path / "absent.csv", "iris"], ["pep", broken], folds=3)
    assert [row["method"] for row in study.results] == ["pep"]
    assert [(f.dataset, f.method) for f in study.failures] == [
        ("absent.csv", None),
        ("iris", "broken"),
    ]
    assert "ZeroDivisionError" in study.failures[1].message


def test_a_numeric_target_gets_the_methods_that_suit_it():
    study = ts.compare("diabetes", folds=3)
    errors = {row["method"]: row["error"] for row in study.results}
    assert set(errors) == {"none", "rep", "ccp-0se", "ccp-1se", "ccp-cv", "ccp-cv-1se"}
    assert errors["ccp-cv"] < errors["none"]
    assert not study.failures
    with pytest.raises(ts.MethodError, match="classification only"):
        ts.compare("diabetes", ["ebp"])


def test_names_stay_text_in_every_export():
    name = "=SUM(A1)&_50%\\x"
    study = ts.compare({name: noisy(rows=40)}, {"@cmd": "pep"}, folds=2)
    row = next(csv.DictReader(io.StringIO(study.to_csv())))
    assert (row["dataset"], row["method"]) == (f"'{name}", "'@cmd")
    assert r"=SUM(A1)\&\_50\%\textbackslash{}x &" in study.to_latex()
    assert json.loads(study.to_json(), parse_constant=pytest.fail)["results"][0]["dataset"] == name


def test_the_grid_shows_which_strategies_reach_the_best_f():
    grid = ts.strategy_grid(noisy(4, 120), grower=ts.C45(max_depth=3)).set_index(
        ["evaluation", "strategy"]
    )
    for evaluation in ("holdout errors", "upper bound", "description length"):
        rows = grid.loc[evaluation]
        assert rows["value"].max() == pytest.approx(rows["value"]["exhaustive"])
        assert rows["value"]["bottom-up"] == pytest.approx(rows["value"]["exhaustive"])
        assert rows["visited"]["bottom-up"] < rows["visited"]["exhaustive"]
    assert "global f" in grid["note"]["pessimistic margin", "beam"]


def test_two_folds_that_agree_by_chance_prove_nothing():
    assert corrected_t_test(np.array([2 / 75, 2 / 75]), 1.0, step=1 / 75) > 0.05


def test_a_name_keeps_its_meaning_beside_a_variant():
    study = ts.compare(list(noisy_table(0, 40)), [ts.methods.ebp(0.01), "ebp"], folds=2)
    assert study.methods == {"ebp-2": ts.methods.ebp(0.01), "ebp": ts.methods.ebp()}
    twice = ts.compare("iris", [ts.methods.ebp(c) for c in (0.25, 0.01, 0.01)], folds=2, jobs=1)
    assert list(twice.methods) == ["ebp", "ebp-2"]


def test_a_bare_frame_is_not_taken_for_a_list_of_files():
    with pytest.raises(ts.DataError, match=r"\(X, y\)"):
        ts.compare(pd.DataFrame({"iris": [1, 2], "y": [0, 1]}))
