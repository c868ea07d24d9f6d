"""How time and memory grow with the job. Linear growth is a ratio of 10."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import best_time

import treesearch as ts


def random_tree(nodes, chain=False):
    """A binary tree of random shape, or one as deep as can be, with random counts."""
    random = np.random.default_rng(0)
    parts = [{"counts": counts} for counts in random.integers(8, size=(nodes // 2, 2)).tolist()]
    for pick in random.random(len(parts) - 1):
        first = parts.pop()
        at = -1 if chain else int(pick * len(parts))
        counts = [a + b for a, b in zip(first["counts"], parts[at]["counts"], strict=True)]
        parts[at] = {"counts": counts, "children": [first, parts[at]]}
        if not chain:
            other = random.integers(len(parts))
            parts[-1], parts[other] = parts[other], parts[-1]
    return ts.Tree.from_dict(parts[0])


def sweeps():
    """Time at 1,000,000 nodes over time at 100,000. Target: at most 15."""
    small, large = random_tree(100_000), random_tree(1_000_000)
    mine = ts.Method(
        [ts.Prune()], ts.LeafCost(lambda node: node.errors + 0.5 * np.sqrt(node.n)), ts.BottomUp()
    )
    jobs = {
        "bottom-up, a user's leaf cost": partial(ts.prune, method=mine),
        "bottom-up, EBP without grafts": partial(ts.prune, method=ts.methods.ebp(graft=False)),
        "top-down, PEP": partial(ts.prune, method="pep"),
        "cost-complexity path": ts.cost_complexity_path,
    }
    return {
        name: best_time(partial(job, large), 7) / best_time(partial(job, small), 7)
        for name, job in jobs.items()
    }


def table(rows):
    """Ten features: six continuous, one whole, three nominal; 2% unknown; 10% of classes wrong."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 6)).round(4)).add_prefix("x")
    X["i"] = random.integers(100, size=rows)
    X["c"], X["d"], X["e"] = (
        pd.Categorical.from_codes(c, list("pqrs")) for c in random.integers(4, size=(3, rows))
    )
    y = (X["x0"] * X["x1"] > 0).astype(int) + (X["x2"] + (X["c"] == "p") > X["i"] / 50)
    y = np.where(random.random(rows) < 0.1, random.integers(3, size=rows), y)
    return X.mask(random.random(X.shape) < 0.02).assign(y=y)


def jobs_at(rows, folder):
    path = Path(folder) / f"{rows}.csv"
    table(rows).to_csv(path, index=False)
    train, holdout = ts.read(path).split()
    tree = ts.grow(train)
    jobs = {"reading CSV": partial(ts.read, path), "growing": partial(ts.grow, train)}
    prune = partial(ts.prune, tree, train=train, holdout=holdout, cv=2)
    names = [name for name in ts.names() if name not in ("none", "distil")]
    return tree.n_nodes, jobs | {name: partial(prune, name) for name in names}


def rows():
    """Time at 1,000,000 rows over time at 100,000. Methods that cross-validate use two folds."""
    with tempfile.TemporaryDirectory() as folder:
        (few, small), (many, large) = jobs_at(100_000, folder), jobs_at(1_000_000, folder)
        figures = {f"nodes ({many:,})": many / few}
        for name in small:
            base = best_time(small[name], 2)
            seconds = best_time(large[name], 3 if base < 0.1 else 1)
            figures[f"{name} ({seconds:.2f} s)"] = seconds / base
    return figures


PEAK = """
import re, time, scaling, treesearch as ts
def resident(key):
    return 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
{setup}
open("/proc/self/clear_refs", "w").write("5")  # Starts the peak afresh.
before, start = resident("VmRSS"), time.process_time()
{work}
print(resident("VmHWM") - before, time.process_time() - start)
"""


def peak_bytes_and_seconds(setup, work):
    """Resident memory, in a process of its own, since tracemalloc does not see all of numba's."""
    code = PEAK.format(setup=setup, work=work)
    return map(
        float,
        subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent).split(),
    )


def memory():
    """Targets: growing within four times the data, and the frontier under 1 GB."""
    if not Path("/proc/self/clear_refs").exists():
        print("skipped: reads peak memory from Linux's /proc")
        return {}
    figures = {}
    for count in (100_000, 1_000_000):
        setup = f"t = scaling.table({count}); d = ts.Dataset.from_xy(t.iloc[:, :-1], t.y)"
        setup += "; ts.grow(d.take(slice(99)))"
        peak, _ = peak_bytes_and_seconds(setup, "ts.grow(d)")
        figures[f"growing on {count:,} rows, peak over the size of X"] = peak / (count * 10 * 8)
    for shape, chain in (("random", False), ("deepest", True)):
        setup = f"t = scaling.random_tree(100_000, {chain}); ts.frontier(scaling.random_tree(20))"
        peak, seconds = peak_bytes_and_seconds(setup, "ts.frontier(t).tree(25_000)")
        figures[f"frontier and one tree, {shape} shape of 100,000 nodes, seconds"] = seconds
        figures[f"frontier and one tree, {shape} shape of 100,000 nodes, peak MB"] = peak / 1e6
    return figures
