from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

import treesearch as ts
from treesearch.metrics.metric import bound
from treesearch.metrics.tuning import tuned_threshold


def sample(seed, classes, rows=40):
    """Probabilities are coarse, so that ties and zeros are common."""
    random = np.random.default_rng(seed)
    shares = random.multinomial(4, np.ones(classes) / classes, rows) / 4
    return random.integers(classes, size=rows), shares, random.integers(4, size=rows) * 0.5


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_built_in_metrics_equal_scikit_learns(seed, classes):
    y, shares, w = sample(seed, classes)
    assume(len(set(y[w > 0])) == classes)
    labels, hot, two = shares.argmax(axis=1), np.eye(classes)[y], classes == 2
    scored = (y, shares[:, 1]) if two else (hot, shares)
    expected = {
        "error": 1 - sk.accuracy_score(y, labels, sample_weight=w),
        "balanced-error": 1 - sk.balanced_accuracy_score(y, labels, sample_weight=w),
        "f1": sk.f1_score(y, labels, sample_weight=w, average="binary" if two else "macro"),
        "log-loss": sk.log_loss(y, shares, sample_weight=w),
        "brier": sk.mean_squared_error(hot, shares, sample_weight=w) * (1 if two else classes),
        "auc": sk.roc_auc_score(*scored, sample_weight=w),
        "average-precision": sk.average_precision_score(*scored, sample_weight=w),
        "mse": sk.mean_squared_error(y, shares[:, 0], sample_weight=w),
        "mae": sk.mean_absolute_error(y, shares[:, 0], sample_weight=w),
    }
    for name, value in expected.items():
        metric = ts.metric(name)
        given = {"labels": labels, "probabilities": shares, "numbers": shares[:, 0]}[metric.reads]
        assert metric(y, given, w) == pytest.approx(value), name
    costs = np.arange(classes**2).reshape(classes, classes)
    confusion = sk.confusion_matrix(y, labels, sample_weight=w, normalize="all")
    assert ts.metric(costs)(y, labels, w) == pytest.approx((costs * confusion).sum())


def test_the_positive_class_is_the_rarer_unless_named():
    y, given = ["bad", "good", "good", "good"], ["bad", "bad", "good", "good"]
    assert ts.metric("f1")(y, given) == sk.f1_score(y, given, pos_label="bad")
    assert ts.metric("f1", positive="good")(y, given) == sk.f1_score(y, given, pos_label="good")


def test_a_users_function_gets_labels_and_weights():
    y, shares, w = sample(0, 2)
    names = np.array(["no", "yes"])
    recall = ts.metric(partial(sk.recall_score, pos_label="no"))
    assert (recall.name, recall.higher_is_better) == ("recall_score", True)
    assert recall(names[y], names[y[::-1]], w) == sk.recall_score(
        1 - y, 1 - y[::-1], sample_weight=w
    )
    hinge = ts.metric(sk.hinge_loss, reads="probabilities")
    assert not hinge.higher_is_better
    assert hinge(y, shares) == sk.hinge_loss(y, shares[:, 1])


@pytest.mark.parametrize("rows", [50, 3000])
def test_a_tuned_threshold_is_the_best(rows):
    random = np.random.default_rng(0)
    chances = random.random(rows) ** 4
    y, shares = (random.random(rows) < chances).astype(int), np.c_[1 - chances, chances]
    decision = tuned_threshold(bound(ts.metric("f1"), [0, 1]), y, shares, np.ones(rows), [0, 1])
    precision, recall, _ = sk.precision_recall_curve(y, chances)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))
    assert sk.f1_score(y, decision(shares)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.metric("acu"), "did you mean 'auc'"),
        (lambda: ts.metric([[0, 1]]), "classes × classes"),
        (lambda: ts.metric(1 - np.eye(3))([0, 1], [0, 1]), "for 3 classes, but there are 2"),
        (
            lambda: ts.metric("f1", positive="bda")(["bad", "ok"], ["ok", "ok"]),
            "'bda' is not a class",
        ),
        (lambda: ts.metric("auc")([1, 1], [0.2, 0.3], classes=[0, 1]), "auc is undefined"),
        (lambda: ts.metric(lambda a, b: 1)([0, 1], [0, 1], [1, 2]), "sample_weight argument"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ts.TreesearchError, match=message):
        call()


def test_a_scorer_is_told_from_its_function():
    from sklearn.metrics import get_scorer

    with pytest.raises(ts.MethodError, match="is a scorer"):
        ts.metric(get_scorer("roc_auc"))
