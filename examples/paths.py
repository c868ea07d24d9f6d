"""Four methods on one tree: their paths, their landscape, and a page to step through them.

Usage: python examples/paths.py [FOLDER]
"""

import sys
from pathlib import Path

import treesearch as ts

train, holdout = ts.datasets.load("led").split()
tree = ts.grow(train)
methods = ["rep", "pep", "ebp", "ccp-1se"]

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
ts.draw_paths(tree, methods, train=train, holdout=holdout).save(folder / "paths.svg")
ts.draw_landscape(tree, methods, train=train, holdout=holdout).save(folder / "landscape.svg")
ts.explore(tree, methods, train=train, holdout=holdout).save(folder / "explore.html")
print(f"Open {folder / 'explore.html'} in a browser.")
