"""What a 100-tree random forest loses when it is cut to 5% of its nodes, and what that costs.

Rows are split 60/20/20 into training, holdout and test rows, and figures are means over seeds.
The rival is the small forest, retrained to the same budget, that does best on the holdout.
"""

import sys

import numpy as np
from measure import DATA, timed
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import combiners as cb
import treesearch as ts

# Small test sets are noisy and cheap, so they get more seeds.
SETS = {
    "letter": ("more/letter.arff", 4),
    "satimage": ("more/satimage.arff", 8),
    "segment": ("more/segment.arff", 12),
    "blocks": ("study/blocks.arff", 8),
    "digits": (None, 12),
}
FIGURES = "full, % right", "retrained, % right", "compressed, % right", "time over the forest's fit"


def retrained(train, holdout, budget, seed):
    """The best on the holdout of forests that share the budget among 1 to 100 trees."""
    rivals = [
        RandomForestClassifier(count, max_leaf_nodes=leaves, random_state=seed)
        for count in (1, 2, 4, 6, 8, 12, 16, 24, 32, 50, 100)
        if (leaves := (budget // count + 1) // 2) >= 2
    ]
    return max(rivals, key=lambda rival: rival.fit(train.X, train.y).score(holdout.X, holdout.y))


def trial(data, seed):
    train, rest = data.split(0.4, seed=seed)
    holdout, test = rest.split(0.5, seed=seed)
    forest, fit_time = timed(RandomForestClassifier(100, random_state=seed).fit, train.X, train.y)
    budget = sum(tree.tree_.node_count for tree in forest.estimators_) // 20
    small, own_time = timed(
        cb.compress, forest, train.X, train.y, max_nodes=budget, holdout=(holdout.X, holdout.y)
    )
    models = forest, retrained(train, holdout, budget, seed), small
    return [*(100 * model.score(test.X, test.y) for model in models), own_time / fit_time]


def compression():
    """Targets: at most 1 point lost, at most half of the rival's loss, and 5 times the fit."""
    figures, means = {}, []
    with threadpool_limits(1):
        trial(ts.datasets.load("iris"), 0)
        for name, (file, seeds) in SETS.items():
            if file and not (DATA / file).is_file():
                print(f"Skipping {name}: {DATA / file} is absent.", file=sys.stderr)
                continue
            data = ts.read(DATA / file) if file else ts.datasets.load(name)
            means.append(np.mean([trial(data, seed) for seed in range(seeds)], axis=0).tolist())
            figures |= {f"{name}, {what}": x for what, x in zip(FIGURES, means[-1], strict=True)}
    full, rival, small, _ = np.mean(means, axis=0).tolist()
    return figures | {
        "mean points lost, retrained": full - rival,
        "mean points lost, compressed": full - small,
    }
