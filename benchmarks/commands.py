"""How long the command line makes a user wait, by the clock."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import DATA

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "86d2b04"


def seconds(source, *arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-m", "treesearch", *map(str, arguments)]
    subprocess.run(
        command, check=True, capture_output=True, cwd=source, env=os.environ | environment
    )
    return time.perf_counter() - start


def waits():
    """Beside release 0.1, which git supplies. Targets: half its time warm, and no more at first."""
    figures, study = {}, sorted(DATA.glob("study/*.arff"))
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        small = ["compare", "iris", "wine", "led"]
        jobs = {
            "--help": (["--help"], 5),
            "compare iris wine led, compiling": ([*small, "--no-cache"], 1),
            "the same, warm": ([*small, "--no-cache"], 7),
            "the same, from stored folds": ([*small, "--cache", Path(folder, "folds")], 5),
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
