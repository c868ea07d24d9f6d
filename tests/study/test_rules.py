import numpy as np
import pytest
from makers import noisy
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import combiners as cb
import treesearch as ts


def test_rules_on_given_votes_lie_between_the_bounds():
    random = np.random.default_rng(0)
    y = random.integers(2, size=5000)
    right = random.random((5000, 5)) < [0.9, 0.9, 0.6, 0.6, 0.6]
    votes = cb.Profile.from_labels(np.where(right, y[:, None], 1 - y[:, None]))
    study = cb.compare((votes, y), folds=5)
    errors = {row["method"]: row["error"] for row in study.results}
    assert errors["oracle"] == pytest.approx(1 - right.any(axis=1).mean())
    assert errors["plurality"] == pytest.approx(np.mean(right.sum(axis=1) < 3))
    assert errors["unanimous"] == pytest.approx(1 - right.all(axis=1).mean())
    assert errors["best-member"] == pytest.approx(0.1, abs=0.015)
    assert errors["weighted-majority"] == pytest.approx(1 - 0.927, abs=0.012)
    assert "mean" not in errors
    assert not study.failures


def test_every_rule_runs_on_a_data_set_and_reports(tmp_path):
    study = cb.compare([noisy(0, 90, gaps=0.1), noisy(1, 90)], folds=2)
    assert not study.failures
    assert len(study.overall) == len(cb.rules.RULES) + 2
    assert "oracle" not in study.ranking.ranks
    ts.write_report(study, tmp_path / "rules.html")
    assert "A comparison of combination rules" in (tmp_path / "rules.html").read_text()


def test_members_without_probabilities_serve_rules_on_labels():
    members = [("bayes", GaussianNB()), ("svm", LinearSVC())]
    study = cb.compare("iris", ["plurality", "mean"], members=members, folds=2)
    assert [row["method"] for row in study.results] == ["best-member", "plurality", "oracle"]
    assert "supports" in study.failures[0].message
