"""Each stated limit, just below and just above, in a process whose memory is capped."""

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import peak_bytes
from scaling import random_tree

import treesearch as ts

CAP = 4 * 2**30
COST = ts.costs.training_loss(0.1)
LEAF = {"counts": [2, 1]}


def split(*children):
    return {"counts": np.sum([c["counts"] for c in children], 0).tolist(), "children": [*children]}


def chain(splits):
    """It has one pruning more than splits."""
    node = LEAF
    for _ in range(splits):
        node = split(LEAF, node)
    return node


def states(share):
    """10⁴ prunings, times those of the last chain."""
    tree = ts.Tree.from_dict(split(*[chain(9)] * 4, chain(8 if share < 1 else 10)))
    return lambda: ts.prune(tree, ts.Method([ts.Prune()], COST, ts.Exhaustive()))


def held_leaves(share):
    """A descent that passes every size keeps half their square."""
    tree = random_tree(2 * int((2e7 * share) ** 0.5))
    search = ts.Method([ts.PruneOneStep()], ts.costs.training_loss(99), ts.BottomUp())
    return lambda: ts.prune(tree, search, trace=True).graph


def traced_moves(share):
    """Each step of a climb weighs every twig that is left."""
    tree = ts.Tree.from_dict(split(*[chain(1)] * int((4e6 * share) ** 0.5)))
    return lambda: ts.prune(
        tree, ts.Method([ts.PruneOneStep()], COST, ts.HillClimbing()), trace=True
    )


def cases(share):
    """A chain's cases double with each level."""
    x = np.repeat(np.arange(19.0 if share < 1 else 21.0), 3)
    train = ts.Dataset.from_xy(x[:, None], (x % 2).astype(int))
    tree, method = ts.Cart()(train), ts.Method([ts.Prune(), ts.Graft()], COST, ts.Optimal())
    return lambda: ts.prune(tree, method, train=train)


def table_cells(share):
    tree = ts.Tree.from_dict(split(*[LEAF] * int((5e7 * share) ** 0.5)))
    cost = ts.LeafCost(lambda node: node.errors, split=lambda s: s.table.max(axis=(1, 2)))
    return lambda: ts.prune(tree, ts.Method([ts.Prune()], cost, ts.BottomUp()))


def drawn_states(share):
    tree = ts.Tree.from_dict(split(chain(13), chain(13 if share < 1 else 14)))
    return lambda: ts.draw_space(ts.state_space(tree, [ts.Prune()])).render()


def drawn_nodes(share):
    tree = random_tree(int(10_000 * share))
    return lambda: ts.draw_tree(tree).render()


def fitted(X, y):
    return lambda: ts.TreeClassifier().fit(X, y).predict(X)


def classes(share):
    y = np.arange(20_000) % int(1_000 * share)
    X = y[:, None] + np.random.default_rng(0).normal(size=(len(y), 5))
    return fitted(X, y.astype(str))


def values(share):
    codes = np.arange(200_000) % int(50_000 * share)
    return fitted(pd.DataFrame({"code": np.char.add("c", codes.astype(str))}), codes % 3)


def model_features(share):
    model = json.loads((Path(__file__).parents[1] / "tests/stored/xgboost.json").read_text())
    model["learner"] |= {"feature_names": [], "feature_types": []}
    model["learner"]["learner_model_param"]["num_feature"] = str(int(2**21 * share))
    Path("model.json").write_text(json.dumps(model))
    return lambda: ts.from_model("model.json")


def file_bytes(share):
    numbers = np.random.default_rng(0).random((10_000, 10))
    table = pd.DataFrame(numbers).assign(y=np.where(numbers[:, 0] > 0.5, "a", "b"))
    block = table.to_csv(header=False, index=False, float_format="%.12f")
    with Path("big.csv").open("w") as file:
        file.write("a,b,c,d,e,f,g,h,i,j,y\n")
        file.writelines([block] * int(2**31 * share / len(block)))
    return lambda: ts.read("big.csv")


JOBS = [states, held_leaves, traced_moves, cases, table_cells, drawn_states, drawn_nodes]
JOBS += [classes, values, model_features, file_bytes]


def try_one(name, share):
    cap = 3 * CAP if name == "file_bytes" else CAP
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    warnings.simplefilter("ignore")
    job, start, refused = globals()[name](share), time.process_time(), False
    try:
        job()
    except ts.LimitError:
        refused = True
    print(json.dumps([refused, time.process_time() - start, peak_bytes() / 2**30]))


def limits():
    figures = {}
    for job in JOBS:
        for side, share in {"below": 0.97, "above": 1.03}.items():
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, Path(__file__).resolve(), job.__name__, str(share)]
                refused, seconds, peak = json.loads(subprocess.check_output(command, cwd=folder))
            label = f"{job.__name__}, {side}: {'refused' if refused else 'done'}"
            figures |= {f"{label}, seconds": seconds, f"{label}, peak GiB": peak}
    return figures


if __name__ == "__main__":
    try_one(sys.argv[1], float(sys.argv[2]))
