"""Prune a fitted scikit-learn tree, and get a smaller scikit-learn tree back."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import treesearch as ts

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
full = DecisionTreeClassifier(random_state=0).fit(X, y)
small = ts.to_sklearn(ts.prune(ts.from_sklearn(full), "ccp-cv", train=(X, y)).tree)
for name, model in (("full", full), ("pruned", small)):
    print(f"{name}: {model.tree_.node_count} nodes, accuracy {model.score(X_test, y_test):.3f}")
