"""How long the command line makes a user wait, by the clock."""

import os
import subprocess
import sys
import tempfile
import time

from measure import DATA


def seconds(*arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-m", "treesearch", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def waits():
    """Targets: help in 0.5 s, a first run in 45 s, and the 14-set study in about 20 s."""
    figures = {"--help, seconds": min(seconds("--help") for _ in range(5))}
    with tempfile.TemporaryDirectory() as empty:
        command = ["compare", "iris", "wine", "led", "--no-cache"]
        figures["compare iris wine led, compiling, seconds"] = seconds(
            *command, NUMBA_CACHE_DIR=empty
        )
        figures["compare iris wine led, warm, seconds"] = seconds(*command, NUMBA_CACHE_DIR=empty)
        if study := sorted(DATA.glob("study/*.arff")):
            command = ["compare", *study, "--no-cache"]
            figures["the 14-set study, warm, seconds"] = seconds(*command, NUMBA_CACHE_DIR=empty)
    return figures
