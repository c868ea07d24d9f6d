"""Cut a random forest to a twentieth of its nodes."""

import pickle

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import combiners as cb

X, y = load_digits(return_X_y=True)
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=0.6, random_state=0)
X_valid, X_test, y_valid, y_test = train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)

forest = RandomForestClassifier(100, random_state=0).fit(X_train, y_train)
total = sum(tree.tree_.node_count for tree in forest.estimators_)
small = cb.compress(forest, X_train, y_train, max_nodes=total // 20, holdout=(X_valid, y_valid))

print("  nodes  trees  holdout error")
for point in small.curve_:
    print(f"{point.nodes:7,}{point.trees:7}{point.error:15.1%}")

for name, model, nodes in ("full", forest, total), ("compressed", small, small.n_nodes_):
    size, right = len(pickle.dumps(model)) / 1000, model.score(X_test, y_test)
    print(f"{name}: {nodes:,} nodes, {size:,.0f} kB, {right:.1%} right")
