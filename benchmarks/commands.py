"""How long the command line makes a user wait, by the clock."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from measure import DATA
from sklearn.datasets import make_classification

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "df35212"


def seconds(source, *arguments, **environment):
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    start = time.perf_counter()
    command = [sys.executable, "-m", "treesearch", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, cwd=source, env=environment)
    return time.perf_counter() - start


def processor_seconds(*arguments, **environment):
    before = os.times()
    seconds(ROOT, *arguments, **environment)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def first_results():
    """Small jobs with no kernel on disk, over the same with all. Target: at most 2."""
    figures = {}
    X, y = make_classification(1000, 10, n_informative=5, flip_y=0.1, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.where(y, "yes", "no"))
    with tempfile.TemporaryDirectory() as folder:
        rows, few, tree, boosted = (
            Path(folder, name) for name in ("rows.csv", "few.csv", "tree.json", "boosted.txt")
        )
        table.to_csv(rows, index=False)
        table[:100].to_csv(few, index=False)
        model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(table.drop(columns="y"), y)
        model.booster_.save_model(boosted)
        jobs = {
            "prune with ebp, 1,000 rows": ["prune", rows, "--method", "ebp", "--save", tree],
            "predict 100 rows with that tree": ["predict", tree, few],
            "predict 100 rows with 100 boosted trees": ["predict", boosted, few],
        }
        for number, (label, command) in enumerate(jobs.items()):
            cold, warm = [], []
            for run in range(3):
                empty = f"{folder}/kernels-{number}-{run}"
                cold.append(
                    processor_seconds(*command, NUMBA_CACHE_DIR=empty, TREESEARCH_COMPILE="auto")
                )
                warm.append(processor_seconds(*command, TREESEARCH_COMPILE="always"))
            figures[f"{label}: processor seconds with an empty cache"] = min(cold)
            figures[f"{label}: over its warm time"] = min(cold) / min(warm)
    return figures


def waits():
    """Beside the last release, which git supplies. Target: no more than its time."""
    figures, study = {}, sorted(DATA.glob("study/*.arff"))
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        small = ["compare", "iris", "wine", "led"]
        jobs = {
            "--help": (["--help"], 15),
            "compare iris wine led, compiling": ([*small, "--no-cache"], 1),
            "the same, warm": ([*small, "--no-cache"], 15),
            "the same, from stored folds": ([*small, "--cache", Path(folder, "folds")], 9),
            **({"the 14-set study, warm": (["compare", *study, "--no-cache"], 3)} if study else {}),
        }
        for label, (command, runs) in jobs.items():
            # The two take turns, so that a busy spell of the machine slows both.
            times = [
                [
                    seconds(own, *command, NUMBA_CACHE_DIR=f"{folder}/kernels")
                    for own in (ROOT, folder)
                ]
                for _ in range(runs)
            ]
            ours, theirs = map(min, zip(*times, strict=True))
            figures[f"{label}, seconds"] = ours
            figures[f"{label}, over the release's"] = ours / theirs
    return figures
