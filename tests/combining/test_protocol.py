"""Rules as values, strategies and plugins, and what they refuse."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from attrs import frozen
from sklearn.linear_model import LogisticRegression

import combiners as cb
import treesearch as ts

VOTES = cb.Profile.from_labels([["a", "a", "b"], ["c", "b", "a"]])
SUPPORTS = cb.Profile.from_supports([[(0.4, 0.6)]])


class Midrange(cb.Rule):
    """Half way between the lowest and highest support."""

    def combine(self, outputs):
        return (outputs.min(axis=1) + outputs.max(axis=1)) / 2


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", cb.rules.RULES)
def test_every_rule_keeps_the_contract(name):
    rule = cb.rule(name)
    cb.check_rule(rule)
    assert isinstance(rule, ts.Strategy)
    assert rule == ts.strategy(name) == pickle.loads(pickle.dumps(rule))
    assert rule != cb.rule(name, ties="last")
    assert type(rule).__doc__.splitlines()[0].endswith(".")
    assert type(rule).__name__ in cb.rules.__all__


def test_rules_compare_by_their_options():
    assert cb.rule("weighted-mean", weights=np.ones(2)) == cb.rules.WeightedMean([1, 1])
    assert cb.rule("mean", reject_label=float("nan")) == cb.rule("mean", reject_label=float("nan"))
    stackers = {cb.rules.Stacking(LogisticRegression(C=c)) for c in (1, 1, 2)}
    assert len(stackers) == 2
    assert str(cb.rule("majority", fallback="borda")) == "Majority(fallback=Borda())"


def test_given_weights_make_a_rule_fixed():
    assert cb.rule("weighted-majority").kind == "trained"
    assert cb.rule("weighted-majority", weights=[1, 2]).kind == "fixed"


def test_a_new_fixed_rule_needs_only_its_arithmetic():
    cb.check_rule(Midrange())
    profile = cb.Profile.from_supports([[(0.9, 0.1), (np.nan, np.nan), (0.3, 0.7), (0.4, 0.6)]])
    assert Midrange().fit(profile).support(profile)[0] == pytest.approx([0.6, 0.4])


def test_negative_supports_are_read_as_logarithms():
    class Logarithm(cb.Rule):
        def combine(self, outputs):
            return np.log(outputs).sum(axis=1)

    assert Logarithm().fit(SUPPORTS).predict_proba(SUPPORTS)[0] == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize(
    ("combine", "broken"),
    [
        (lambda d: d.mean(axis=2), "combining along axis 1"),
        (lambda d: d.mean(axis=1) / d.sum(), "each row on its own"),
        (lambda d: np.random.default_rng().random(d[:, 0].shape), "same supports each time"),
        (lambda d: d[:, 4], "when members abstain"),
        (lambda d: np.where(d.min(axis=1) > 0, 1, np.nan), "when supports are 0 or 1.*NaN"),
    ],
)
def test_the_contract_check_finds_faults(combine, broken, monkeypatch):
    monkeypatch.setattr(Midrange, "combine", staticmethod(combine))
    with pytest.raises(ts.MethodError, match=f"Midrange.*{broken}"):
        cb.check_rule(Midrange())


def test_the_contract_check_finds_what_cannot_be_pickled():
    class Closure(Midrange):
        """Learns a function."""

        def learn(self, profile, truth, weights):
            return lambda: None

    with pytest.raises(ts.MethodError, match="survive pickling"):
        cb.check_rule(Closure())


def test_the_contract_check_finds_mutable_options():
    @frozen
    class Listed(Midrange):
        """Holds a list."""

        options: list

    with pytest.raises(ts.MethodError, match="hashable value"):
        cb.check_rule(Listed([]))


def test_a_package_adds_a_rule_by_entry_point(tmp_path):
    (tmp_path / "tiny_rules.py").write_text(
        "import combiners as cb\n"
        "class First(cb.Rule):\n"
        '    """What the first member says."""\n'
        "    def combine(self, outputs):\n"
        "        return outputs[:, 0]\n"
    )
    info = tmp_path / "tiny_rules-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny-rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[treesearch.plugins]\nfirst = tiny_rules:First\n")
    code = (
        "import combiners as cb, treesearch as ts\n"
        "profile = cb.Profile.from_supports([[(0.4, 0.6), (1, 0)]])\n"
        "print(ts.strategy('first'), cb.rule('first').fit(profile).predict(profile))"
    )
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    assert run(code, PYTHONPATH=paths) == "First() [1]"


def test_making_the_rules_loads_nothing_heavy():
    code = (
        "import sys, combiners as cb\n"
        "for name in cb.rules.RULES: cb.rule(name)\n"
        "print({'numba', 'sklearn', 'pandas', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert run(code) == "set()"


def test_rejection_is_explicit():
    bare = cb.rule("majority").fit(VOTES)
    assert bare.rejected(VOTES).tolist() == [False, True]
    for method in bare.predict, bare.predict_proba:
        with pytest.raises(ts.MethodError, match=r"Majority.*1 of 2 rows, first row 2.*fallback="):
            method(VOTES)
    assert cb.rule("majority", reject_label=-1).fit(VOTES).predict(VOTES).tolist() == ["a", -1]
    assert cb.rule("majority", reject_label="none").fit(VOTES).predict(VOTES)[1] == "none"


def test_fallbacks_decide_only_the_rejected_rows_and_can_reject_in_turn():
    last = cb.rule("weighted-majority", weights=[1, 5, 9])
    fitted = cb.rule("majority", fallback=last).fit(VOTES)
    assert fitted.predict_proba(VOTES) == pytest.approx(np.array([[10, 5, 0], [9, 5, 1]]) / 15)
    assert not fitted.rejected(VOTES).any()
    chained = cb.rule("unanimous", fallback=cb.rule("majority", reject_label="?"))
    assert chained.fit(VOTES).predict(VOTES).tolist() == ["a", "?"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.rule("bkz"), "did you mean 'bks'"),
        (lambda: cb.rule("beam"), "is a strategy, not a rule"),
        (lambda: cb.rule("mean", k=3), "it takes ties"),
        (lambda: cb.rule("mean", ties="coin"), "ties must be one of"),
        (lambda: cb.rule("mean", fallback=3), "must be a name or a Rule"),
        (lambda: cb.rule("knora-e", k=0), "k must be a whole number"),
        (lambda: cb.rule("generalized-mean", alpha="2"), "alpha must be a finite number"),
        (lambda: cb.rule("stacking", estimator="tree"), "with predict_proba"),
        (lambda: cb.rule("mean").fit(VOTES), "Mean.* needs supports.*holds labels"),
        (lambda: cb.rule("majority", fallback="mean").fit(VOTES), "Mean.* needs supports"),
        (lambda: cb.rule("mean").fit(SUPPORTS).predict(VOTES), "Mean.* needs supports"),
        (lambda: cb.rule("mean").fit(np.ones((1, 1, 2))), "takes a Profile"),
        (lambda: cb.rule("mean").fit(SUPPORTS).support([[0]]), "takes a Profile"),
        (lambda: cb.rule("mean").fit(SUPPORTS, [2]), "y has the label 2.*classes="),
        (lambda: cb.rule("bks").fit(VOTES), "BKS.*true labels"),
        (lambda: cb.rule("plurality", ties="prior").fit(VOTES), "true labels"),
        (lambda: cb.rule("bks").fit(VOTES, ["a"]), "BKS.*1 labels in y for 2 rows"),
        (lambda: cb.rule("bks").fit(VOTES, ["a", None]), "no true label for row 2"),
        (lambda: cb.rule("bks").fit(VOTES, [0, 1]), "same type"),
        (lambda: cb.rule("bks").fit(VOTES, ["a", "b"], [1, -1]), "not negative"),
        (lambda: cb.rule("knora-u").fit(VOTES, ["a", "b"]), "KnoraU.*X="),
        (lambda: cb.rule("majority", reject_label="a").fit(VOTES), "also a class"),
        (lambda: cb.rule("weighted-mean", weights=[[1, 1, 1]]).fit(SUPPORTS), "for 3 classes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ts.TreesearchError, match=message):
        call()
