"""A new method in five lines, and its search graph.

Usage: python examples/five_lines.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import treesearch as ts

mine = ts.Method(
    operators=[ts.Prune()],
    evaluation=ts.LeafCost(lambda node: node.errors + 0.5 * np.sqrt(node.n)),
    strategy=ts.BottomUp(),
)
result = ts.prune(ts.grow(ts.datasets.load("breast-cancer")), mine, trace=True)
folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
ts.draw_search(result, rejected=1).save(folder / "search.svg")
print(ts.to_text(result.tree))
