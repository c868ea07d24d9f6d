"""Time an ensemble of 5% of a boosted model's nodes against that model, on one thread."""

import timeit
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.datasets import make_classification

import treesearch as ts

JOBS = "whole, batch", "small, batch", "small, one row"


def best(call, number):
    call()
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def models(library, X, y):
    """The library's default model, and one of trees of 8 leaves with 5% of its nodes."""
    if library == "lightgbm":
        make, shape = partial(lightgbm.LGBMClassifier, verbose=-1), {"num_leaves": 8}
    else:
        make, shape = partial(xgboost.XGBClassifier, enable_categorical=True), {"max_depth": 3}
    full = make(n_jobs=1).fit(X, y)
    whole = ts.from_model(full)
    rounds = round(0.05 * whole.n_nodes / 15 / len(whole.base))
    return full, whole, ts.from_model(make(n_estimators=rounds, n_jobs=1, **shape).fit(X, y))


def prediction():
    """Times as fast as the library's model."""
    figures = {}
    for classes, form in ((2, "array"), (5, "array"), (2, "frame")):
        X, y = make_classification(20_000, 20, n_informative=10, n_classes=classes, random_state=0)
        rows, row = X, X[:1]
        if form == "frame":
            X[:, :8] = np.floor(np.abs(X[:, :8]) * 3).clip(0, 5)
            rows = pd.DataFrame(X).astype(dict.fromkeys(range(8), int)).add_prefix("x")
            rows = rows.astype(dict.fromkeys(rows.columns[:8], "category"))
        for library in ("lightgbm", "xgboost"):
            full, whole, small = models(library, rows[:8000], y[:8000])
            batch = [best(partial(own.predict_proba, rows), 1) for own in (full, whole, small)]
            # The boosters answer one row sooner than their estimators do.
            bare = (
                full.booster_.predict
                if library == "lightgbm"
                else full.get_booster().inplace_predict
            )
            quiet = {"num_threads": 1} if library == "lightgbm" else {"validate_features": False}
            one = [
                best(partial(bare, row, **quiet), 100),
                best(partial(small.predict_proba, row), 100),
            ]
            ratios = batch[0] / batch[1], batch[0] / batch[2], one[0] / one[1]
            name = f"{library}, {classes} classes, {form} ({whole.n_nodes:,} nodes)"
            figures |= {f"{name}: {job}": x for job, x in zip(JOBS, ratios, strict=True)}
    return figures
