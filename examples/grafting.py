"""Grafting reaches a tree that pruning cannot: here, one without a useless test at the root.

Usage: python examples/grafting.py [FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd

import treesearch as ts

days = [("calm", "dry", "play")] * 12 + [("calm", "wet", "stay")] * 8 + [("calm", "wet", "play")]
days += [("windy", "dry", "play")] * 2 + [("windy", "wet", "stay")] * 5
table = pd.DataFrame(days, columns=["wind", "ground", "plan"])
train = ts.Dataset.from_xy(table[["wind", "ground"]], table["plan"])

# The tree is typed in, and takes the names of values and classes from the data.
calm = {
    "counts": [13, 8],
    "feature": "ground",
    "children": [{"counts": [12, 0]}, {"counts": [1, 8]}],
}
windy = {"counts": [2, 5]}
tree = ts.Tree.from_dict({"counts": [15, 13], "feature": "wind", "children": [calm, windy]})
tree = tree.recount(train)

methods = {"EBP": ts.methods.ebp(), "EBP without grafts": ts.methods.ebp(graft=False)}
folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
space = ts.draw_space(tree, methods, evaluation=ts.costs.upper_bound(), train=train)
space.save(folder / "grafting-space.svg")
result = ts.prune(tree, "ebp", train=train, trace=True)
ts.draw_pruning(tree, result.tree).save(folder / "grafting.svg")
print(result.trace)
