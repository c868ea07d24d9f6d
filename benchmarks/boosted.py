"""What LightGBM and XGBoost lose when they are cut to 5% of their nodes, and what that costs.

Rows are split 52.5/17.5/30 into training, holdout and test rows, over three seeds. The full model
has a rate of 0.05 and stops early. The rival is retrained to the same budget: the best on the
holdout of 2 to 32 leaves at four rates, each at its best round.
"""

import itertools
import sys
import time
from functools import partial

import lightgbm
import numpy as np
import xgboost
from measure import DATA, best_time
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import combiners as cb
import treesearch as ts
from treesearch.data.mixing import as_table

REFERENCE = {
    "adult": "more/adult.arff",
    "credit": "tables/credit.csv.gz",
    "satimage": "more/satimage.arff",
    "segment": "more/segment.arff",
    "concrete": "tables/concrete.csv.gz",
    "diamonds": "tables/diamonds.csv.gz",
    "ames": "tables/ames.csv.gz",
}
OTHERS = {
    "lending": "tables/lending.csv.gz",
    "caravan": "tables/caravan.csv.gz",
    "letter": "more/letter.arff",
    "digits": None,
}
MOST_ROWS = {"adult": 15_000, "diamonds": 12_000, "letter": 8_000}
LIBRARIES = "lightgbm", "xgboost"
FIGURES = (
    "full model's loss",
    "retrained, % above",
    "compressed, % above",
    "time over the fit",
    "batch, times as fast",
)


def split(name, file, seed):
    """Training, holdout and test rows, each as a data frame and its targets."""
    data = ts.read(DATA / file) if file else ts.datasets.load(name)
    data = data.take(np.random.default_rng(seed).permutation(len(data))[: MOST_ROWS.get(name)])
    rest, test = data.split(0.3, seed=seed)
    parts = *rest.split(0.25, seed=seed), test
    return [(as_table(p.schema, p.X), np.log(p.y) if name == "diamonds" else p.y) for p in parts]


def fitted(library, train, holdout, seed, rate=0.05, rounds=2000, leaves=None):
    task = "Regressor" if train[1].dtype.kind == "f" else "Classifier"
    shared = {"n_estimators": rounds, "learning_rate": rate, "random_state": seed, "n_jobs": 1}
    if library == "lightgbm":
        model = getattr(lightgbm, f"LGBM{task}")(num_leaves=leaves or 31, verbose=-1, **shared)
        stop = lightgbm.early_stopping(50, verbose=False)
        return model.fit(*train, eval_X=holdout[0], eval_y=holdout[1], callbacks=[stop])
    if leaves:
        shared |= {"max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide"}
    kind = getattr(xgboost, f"XGB{task}")
    model = kind(early_stopping_rounds=50, enable_categorical=True, **shared)
    return model.fit(*train, eval_set=[holdout], verbose=False)


def loss(model, X, y):
    if y.dtype.kind == "f":
        return root_mean_squared_error(y, model.predict(X))
    shares = model.predict_proba(X).astype(float)
    return log_loss(y, shares / shares.sum(axis=1, keepdims=True), labels=model.classes_)


def retrained(library, train, holdout, seed, budget, outputs):
    rivals = (
        fitted(library, train, holdout, seed, rate, rounds, leaves)
        for leaves, rate in itertools.product((2, 4, 8, 16, 32), (0.15, 0.3, 0.5, 0.8))
        if (rounds := budget // ((2 * leaves - 1) * outputs))
    )
    return min(rivals, key=lambda rival: loss(rival, *holdout))


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def trial(library, parts, seed):
    train, holdout, test = parts
    full, fit_time = timed(fitted, library, train, holdout, seed)
    whole = ts.from_model(full)
    budget = whole.n_nodes // 20
    small, own_time = timed(cb.compress, full, *train, max_nodes=budget, holdout=holdout)
    rival = retrained(library, train, holdout, seed, budget, len(whole.base))
    own, *others = (loss(model, *test) for model in (full, rival, small))
    batch = test[0].sample(20_000, replace=True, random_state=0)
    slow, fast = (best_time(partial(model.predict, batch), 2) for model in (full, small))
    return [own, *(100 * (other / own - 1) for other in others), own_time / fit_time, slow / fast]


def compression(sets):
    """Targets: 4% above in the mean and half the rival's; 10 times the fit; 5 times as fast."""
    figures = {}
    with threadpool_limits(1):
        trial("lightgbm", split("iris", None, 0), 0)
        for library in LIBRARIES:
            trials = []
            for name, file in sets.items():
                if file and not (DATA / file).is_file():
                    print(f"Skipping {name}: {DATA / file} is absent.", file=sys.stderr)
                    continue
                trials += [trial(library, split(name, file, seed), seed) for seed in range(3)]
                means = zip(FIGURES, np.mean(trials[-3:], axis=0), strict=True)
                figures |= {f"{library}, {name}, {what}": mean for what, mean in means}
            if trials:
                _, rival, small, times, _ = np.transpose(trials)
                figures[f"{library}, mean % above, retrained"] = rival.mean()
                figures[f"{library}, mean % above, compressed"] = small.mean()
                figures[f"{library}, median time over the fit"] = np.median(times)
    return figures
