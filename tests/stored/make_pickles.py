"""Run with a release's code on the path, this stores what its users could only pickle."""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import combiners as cb
import treesearch as ts


def models():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 3)).round(1)
    y = (X[:, 0] + random.normal(size=60) > 0).astype(int) + (X[:, 1] > 0.5)
    numbers = X[:, 0] + y
    own = [
        ts.Method([ts.Prune()], ts.costs.upper_bound(), strategy)
        for strategy in (ts.BestFirst(50, 5), ts.Beam(), ts.Chain(ts.TopDown(), ts.HillClimbing()))
    ]
    for method in [*map(ts.method, ts.names()), *own]:
        yield ts.TreeClassifier(method, cv=2).fit(X, y), X, y
    yield ts.TreeClassifier("pep", grower=ts.Cart(class_weight="balanced")).fit(X, y), X, y
    yield ts.TreeRegressor(cv=2).fit(X, numbers), X, numbers
    yield ts.shrink(ts.grow((X, y))), X, None
    members = [("a", ts.TreeClassifier()), ("b", ts.TreeClassifier("mdl", grower="cart"))]
    traced = {"trace": True, "operators": [cb.AddMember(), cb.DropMember()], "strategy": ts.Beam()}
    for rule, selection in [("bks", None), ("mean", traced), ("naive-bayes", traced)]:
        yield cb.EnsembleClassifier(members, rule, selection=selection, cv=2).fit(X, y), X, y
    profile = cb.Profile.from_supports(random.random((60, 3, 3)).round(2), X=X)
    for name in ts.names("rule"):
        if cb.rule(name).kind == "fixed" or name in ("bks", "naive-bayes", "decision-templates"):
            yield cb.rule(name, fallback="mean").fit(profile, y), profile, None
    for forest, target in (RandomForestClassifier(6), y), (RandomForestRegressor(6), numbers):
        yield (
            cb.compress(forest.set_params(random_state=0).fit(X, target), X, target, max_nodes=30),
            X,
            target,
        )


def outputs(model, rows):
    labels = model.predict(rows)
    return labels if labels.dtype.kind == "f" else np.c_[labels, model.predict_proba(rows)]


if __name__ == "__main__":
    kept = [(model, rows, y, outputs(model, rows)) for model, rows, y in models()]
    Path(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(kept), mtime=0))
