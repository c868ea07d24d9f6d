"""Small trees for a rare class, beside scikit-learn's weighted tree of eight leaves."""

import warnings

import numpy as np
from distilling import as_numbers
from measure import DATA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import treesearch as ts
from treesearch.data.mixing import as_table

FILES = ("tables/lending.csv.gz", "tables/credit.csv.gz", "tables/caravan.csv.gz")
COSTS = np.array([[0, 1], [8, 0]])


def scores(table, numbers, y, train, test):
    def peer(weights):
        tree = DecisionTreeClassifier(max_leaf_nodes=8, class_weight=weights, random_state=0)
        return tree.fit(numbers[train], y[train])

    ranker = ts.TreeClassifier(metric="auc", max_leaves=8).fit(table.iloc[train], y[train])
    decider = ts.TreeClassifier(costs=COSTS).fit(table.iloc[train], y[train])
    return {
        "AUC": roc_auc_score(y[test], ranker.predict_proba(table.iloc[test])[:, 1]),
        "the peer's AUC": roc_auc_score(
            y[test], peer("balanced").predict_proba(numbers[test])[:, 1]
        ),
        "cost": COSTS[y[test], decider.predict(table.iloc[test])].mean(),
        "the peer's cost": COSTS[y[test], peer({0: 1, 1: 8}).predict(numbers[test])].mean(),
        "leaves under costs": decider.tree_.n_leaves,
    }


def rare_classes():
    if not DATA.is_dir():
        print(f"skipped: needs {DATA}")
        return {}
    figures, means = {}, []
    for file in (*FILES, "more/credit-g.arff"):
        with warnings.catch_warnings(action="ignore", category=ts.DataWarning):
            data = ts.read(DATA / file)
        y = (data.y == np.bincount(data.y).argmin()).astype(int)
        table, numbers = as_table(data.schema, data.X), as_numbers(data)
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(numbers, y)
        rows = [scores(table, numbers, y, *fold) for fold in folds]
        means.append({key: np.mean([row[key] for row in rows]) for key in rows[0]})
        figures |= {f"{file}: {key}": value for key, value in means[-1].items()}
    return figures | {f"mean: {key}": np.mean([own[key] for own in means]) for key in means[0]}
