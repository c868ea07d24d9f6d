"""Each rule against its definition, written as plain loops, with members that abstain."""

import math
import statistics

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import combiners as cb

CLASSES, MEMBERS = range(3), range(5)


@pytest.fixture(scope="module")
def old(draw):
    return draw(0, gaps=0.15)


@pytest.fixture(scope="module")
def new(draw):
    return draw(1, rows=30, gaps=0.15)


def spoken(row):
    return [(t, d) for t, d in enumerate(row) if not np.isnan(d[0])]


def tally(votes, weights):
    return [sum(w for v, w in zip(votes, weights, strict=True) if v == j) for j in CLASSES]


@pytest.fixture
def check(old, new):
    def compare(expected, name, rtol=1e-9, **options):
        fitted = cb.rule(name, **options).fit(old.profile, old.y)
        assert_allclose(fitted.support(new.profile), expected, rtol=rtol, atol=1e-12)

    return compare


@pytest.mark.parametrize(
    ("name", "options", "function"),
    [
        ("mean", {}, statistics.mean),
        ("median", {}, statistics.median),
        ("min", {}, min),
        ("max", {}, max),
        ("product", {}, math.prod),
        ("trimmed-mean", {}, lambda d: stats.trim_mean(d, 0.2)),
        ("trimmed-mean", {"trim": 0.5}, statistics.median),
        ("generalized-mean", {}, lambda d: stats.pmean(d, 2)),
        ("generalized-mean", {"alpha": -1}, statistics.harmonic_mean),
        ("generalized-mean", {"alpha": 0}, statistics.geometric_mean),
        ("generalized-mean", {"alpha": 1e-12}, statistics.geometric_mean),
        ("generalized-mean", {"alpha": 1e12}, max),
        ("generalized-mean", {"alpha": -1e12}, min),
    ],
)
def test_algebraic(check, new, name, options, function):
    rows = [[function([d[j] for _, d in spoken(row)]) for j in CLASSES] for row in new.supports]
    check(rows, name, **options)


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [("majority", {}, 3), ("unanimous", {}, 5), ("threshold-vote", {"threshold": 0.8}, 4)],
)
def test_quorums(draw, name, options, least):
    new = draw(1, rows=300, gaps=0.1)
    counts = [tally(votes, [1] * 5) for votes in new.votes]
    expected = [row.index(max(row)) if max(row) >= least else -1 for row in counts]
    fitted = cb.rule(name, reject_label=-1, **options).fit(new.profile)
    assert fitted.predict(new.profile).tolist() == expected
    assert min(expected) < 0 <= max(expected)


@pytest.mark.parametrize("scheme", ["accuracy", "log-odds"])
def test_learned_weights(check, old, new, scheme):
    weights = []
    for t in MEMBERS:
        right = [row[t] == y for row, y in zip(old.votes, old.y, strict=True) if row[t] is not None]
        p = (sum(right) + 1) / (len(right) + 3)
        weights.append(p if scheme == "accuracy" else max(0, math.log(2 * p / (1 - p))))
    check([tally(votes, weights) for votes in new.votes], "weighted-majority", weights=scheme)
    points = [sum(weights[t] * (stats.rankdata(d) - 1) for t, d in spoken(r)) for r in new.supports]
    check(points, "weighted-borda", weights=scheme)


def test_members_no_better_than_chance_vote_plainly():
    profile = cb.Profile.from_labels([[1, 1, 1], [0, 0, 0]] * 3)
    fitted = cb.rule("weighted-majority").fit(profile, [0, 1] * 3)
    assert fitted.support(cb.Profile.from_labels([[0, 1, 1]])).tolist() == [[1, 2]]
    fitted = cb.rule("weighted-majority").fit(cb.Profile.from_labels([[0, 1], [1, 0]]), [0, 1])
    assert fitted.predict(cb.Profile.from_labels([[0, 1], [None, 1]])).tolist() == [0, 1]


def test_weights_per_member_and_class(check, new):
    w = np.random.default_rng(0).random((5, 3))
    rows = [
        sum(w[t] * d for t, d in spoken(r)) / sum(w[t] for t, _ in spoken(r)) for r in new.supports
    ]
    check(rows, "weighted-mean", weights=w)


def test_naive_bayes(check, old, new):
    def support(votes, j):
        value = np.mean(old.y == j)
        for t, vote in enumerate(votes):
            said = [row[t] for row, y in zip(old.votes, old.y, strict=True) if y == j]
            if vote is not None:
                value *= (said.count(vote) + 1 / 3) / (len(said) - said.count(None) + 1)
        return value

    check([[support(votes, j) for j in CLASSES] for votes in new.votes], "naive-bayes")


def test_behavior_knowledge_space(check, old, new):
    cases = list(zip(old.votes, old.y, strict=True))
    rows = [[cases.count((votes, j)) for j in CLASSES] for votes in new.votes]
    assert np.any(rows)
    check(rows, "bks")


def test_templates(check, old, new):
    means = [np.nanmean(old.supports[old.y == j], axis=0) for j in CLASSES]
    check(
        [[1 - np.nanmean((m - d) ** 2) for m in means] for d in new.supports], "decision-templates"
    )
    rows = []
    for row in new.supports:
        belief = np.ones(3)
        for t, d in spoken(row):
            phi = np.array([1 / (1 + sum((m[t] - d) ** 2)) for m in means])
            phi /= phi.sum()
            for j in CLASSES:
                q = math.prod(1 - phi[i] for i in CLASSES if i != j)
                belief[j] *= phi[j] * q / (1 - phi[j] * (1 - q))
        rows.append(belief / belief.sum())
    check(rows, "dempster-shafer")


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=2, random_state=0)])
def test_stacking(check, old, new, estimator):
    seen, unseen = (np.nan_to_num(data.supports, nan=1 / 3).reshape(-1, 15) for data in (old, new))
    model = (estimator or LogisticRegression()).fit(seen, old.y)
    check(model.predict_proba(unseen), "stacking", estimator=estimator)


def test_gate(check, old, new):
    scale, odds = StandardScaler().fit(old.X).transform, []
    for t in MEMBERS:
        rows = [i for i, votes in enumerate(old.votes) if votes[t] is not None]
        right = [old.votes[i][t] == old.y[i] for i in rows]
        gate = LogisticRegression().fit(scale(old.X)[rows], right)
        odds.append(np.exp(gate.decision_function(scale(new.X))))
    rows = [
        sum(odds[t][i] * d for t, d in spoken(row)) / sum(odds[t][i] for t, _ in spoken(row))
        for i, row in enumerate(new.supports)
    ]
    check(rows, "gate", rtol=1e-6)


def competence(name, said, truth, vote):
    right = [label == y for label, y in zip(said, truth, strict=True)]
    if name == "knora-e":
        return max(k for k in range(len(right) + 1) if all(right[:k]))
    if name == "local-class-accuracy":
        return statistics.fmean([r for r, s in zip(right, said, strict=True) if s == vote] or [0])
    return sum(right)


@pytest.mark.parametrize(("k", "standardize"), [(1, True), (7, True), (7, False), (500, True)])
@pytest.mark.parametrize("name", ["local-accuracy", "local-class-accuracy", "knora-e", "knora-u"])
def test_local_rules(check, old, new, name, k, standardize):
    rows = []
    for x, votes in zip(new.X, new.votes, strict=True):
        gaps = (old.X - x) / (old.X.std(axis=0) if standardize else 1)
        near = np.argsort((gaps**2).sum(axis=1))[:k]
        weights = [
            0 if v is None else competence(name, [old.votes[i][t] for i in near], old.y[near], v)
            for t, v in enumerate(votes)
        ]
        if name != "knora-u" or not any(weights):
            weights = [weight == max(weights) for weight in weights]
        rows.append(tally(votes, weights))
    check(rows, name, k=k, standardize=standardize)


@pytest.mark.parametrize("name", ["local-accuracy", "knora-e", "knora-u", "gate"])
def test_dynamic_rules_find_each_members_region_in_a_frame_with_text_and_gaps(name):
    import pandas as pd

    y, side = np.arange(80) % 2, np.repeat(["north", "south"], 40)
    X = pd.DataFrame({"side": side, "flat": 0.1, "gaps": [1.0, np.nan] * 40})
    votes = np.transpose([np.where(side == "north", y, 1 - y), np.where(side == "south", y, 1 - y)])
    fitted = cb.rule(name).fit(cb.Profile.from_supports(np.eye(2)[votes], X=X), y)
    reordered = cb.Profile.from_supports(np.eye(2)[votes], X=X[["gaps", "side", "flat"]])
    assert (fitted.predict(reordered) == y).all()
