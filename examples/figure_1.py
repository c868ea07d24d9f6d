"""Draw the space of the tree in Figure 1 of Esposito, Malerba, Semeraro and Tamma (1999).

The shape is the paper's. The class counts are made up, so that the methods part ways.
Usage: python examples/figure_1.py [FOLDER]
"""

import sys
from pathlib import Path

import treesearch as ts


def leaf(node, *counts):
    return {"id": node, "counts": counts}


def split(node, *children):
    counts = [sum(column) for column in zip(*(child["counts"] for child in children), strict=True)]
    return {"id": node, "counts": counts, "children": children}


t3 = split(3, leaf(5, 1, 3), leaf(6, 1, 2))
t4 = split(4, leaf(7, 0, 6), leaf(8, 7, 0), leaf(9, 1, 8))
tree = ts.Tree.from_dict(split(0, leaf(1, 14, 1), split(2, t3, t4)))

cost = ts.LeafCost(lambda node: node.errors + 2)
methods = {
    "top-down": ts.Method([ts.Prune()], cost, ts.TopDown()),
    "bottom-up": ts.Method([ts.Prune()], cost, ts.BottomUp()),
    "greedy descent": ts.Method([ts.PruneOneStep()], cost, ts.GreedyDescent()),
}
folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
ts.draw_space(tree, methods, evaluation=cost).save(folder / "figure-1.svg")
print(ts.count_prunings(tree), "prunings")
print(ts.prune(tree, methods["bottom-up"], trace=True).trace)
