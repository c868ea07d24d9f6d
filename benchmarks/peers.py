"""Growing and pruning beside scikit-learn, and beside J48 and rpart where they are installed."""

import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import DATA, best_time
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import ccp_pruning_path

import treesearch as ts

HERE = Path(__file__).parent
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def j48_seconds(path, _):
    if not (WEKA.exists() and shutil.which("java")):
        return None
    return float(subprocess.check_output(["java", "-cp", WEKA, HERE / "TimeJ48.java", path]))


def rpart_seconds(_, data):
    if not shutil.which("Rscript"):
        return None
    table = pd.DataFrame(data.X).add_prefix("x")
    for column, feature in zip(table, data.schema.features, strict=True):
        if feature.values is not None:
            table[column] = table[column].map("v{:.0f}".format, na_action="ignore")
    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=data.y).to_csv(f"{folder}/data.csv", index=False)
        done = subprocess.run(
            ["Rscript", HERE / "time_rpart.R", f"{folder}/data.csv"], capture_output=True
        )
    return None if done.returncode else float(done.stdout)


def sklearn_seconds(_, data):
    # Nominal features go in as codes, which scikit-learn fits faster than one-hot columns.
    X, model = (
        data.X.astype(np.float32),
        DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2),
    )
    return best_time(lambda: model.fit(X, data.y), 15)


def on_one_set(path):
    data = ts.read(path)
    tree = ts.grow(data)
    ours = best_time(lambda: ts.prune(ts.grow(data), "ebp", train=data), 15)
    selecting = best_time(lambda: ts.prune(tree, "ccp-cv", train=data), 5)
    figures = {"growing + EBP, seconds": ours}
    figures["ccp-cv, in growings (target: at most 12)"] = selecting / best_time(
        lambda: ts.grow(data), 7
    )
    for peer, seconds in (
        ("scikit-learn", sklearn_seconds),
        ("J48", j48_seconds),
        ("rpart", rpart_seconds),
    ):
        if (theirs := seconds(path, data)) is not None:
            figures[f"growing + EBP, times as fast as {peer}"] = theirs / ours
    return figures


def growing():
    """Targets, in geometric mean: twice scikit-learn's fit alone, and eight times J48."""
    paths = [DATA / "more" / f"{name}.arff" for name in ("adult", "letter", "satimage")]
    if not all(path.exists() for path in paths):
        print(f"skipped: needs adult, letter and satimage in {DATA / 'more'}")
        return {}
    sets = {path.stem: on_one_set(path) for path in paths}
    figures = {}
    for label in sets["adult"]:
        figures |= {f"{name}: {label}": own[label] for name, own in sets.items()}
        figures[f"geometric mean: {label}"] = statistics.geometric_mean(
            s[label] for s in sets.values()
        )
    return figures


def fitted_tree():
    """A scikit-learn tree of about 64,000 nodes, with a holdout of 60,000 rows."""
    X, y = make_classification(310_000, 20, n_informative=10, flip_y=0.25, random_state=0)
    X, y, holdout = X[:250_000], y[:250_000], (X[250_000:], y[250_000:])
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    tree, rows = ts.from_sklearn(model), holdout[0]
    singles = rows.astype(np.float32)
    path = best_time(lambda: ccp_pruning_path(model.tree_), 1)
    return {
        "nodes": tree.n_nodes,
        "path, times as fast as scikit-learn's (target: 300)": path
        / best_time(lambda: ts.cost_complexity_path(tree, risk="impurity"), 9),
        "REP, over scikit-learn's apply (target: at most 2)": best_time(
            lambda: ts.prune(tree, "rep", holdout=holdout), 9
        )
        / best_time(lambda: model.apply(rows), 9),
        **{
            f"{output} on {table.dtype}, over scikit-learn's (target: at most 1)": best_time(
                lambda o=output, t=table: getattr(tree, o)(t), 9
            )
            / best_time(lambda o=output, t=table: getattr(model, o)(t), 9)
            for output in ("predict", "predict_proba")
            for table in (rows, singles)
        },
    }
