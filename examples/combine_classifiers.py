"""Combine fitted classifiers by several rules, then choose which of them to keep."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import combiners as cb
import treesearch as ts

X, y = load_digits(return_X_y=True)
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=300, random_state=0)
X_valid, X_test, y_valid, y_test = train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)

members = {"bayes": GaussianNB(), "neighbours": KNeighborsClassifier(15)}
for seed in range(5):
    members[f"tree-{seed}"] = DecisionTreeClassifier(max_features=8, random_state=seed)
for model in members.values():
    model.fit(X_train, y_train)


def profile_of(X):
    supports = {name: model.predict_proba(X) for name, model in members.items()}
    return cb.Profile.from_supports(supports, X=X)


class SquareRoots(cb.Rule):
    """The mean of the square roots, which tempers confident members."""

    def combine(self, outputs):
        return np.sqrt(outputs).mean(axis=1)


# Rules learn from rows that the members have not seen, and are tested on yet others.
valid, test = profile_of(X_valid), profile_of(X_test)
names = ["plurality", "weighted-majority", "borda", "mean", "decision-templates", "knora-u"]
for rule in [*map(cb.rule, names), SquareRoots()]:
    error = np.mean(rule.fit(valid, y_valid).predict(test) != y_test)
    print(f"{rule!s:<22}{error:6.1%} wrong")

majority = cb.rule("majority", reject_label=-1).fit(valid)
answered = ~majority.rejected(test)
error = np.mean(majority.predict(test)[answered] != y_test[answered])
print(f"A majority answers {answered.mean():.0%} of the rows, and gets {error:.1%} of those wrong.")

forward = [cb.AddMember(replace=True, most=20)]
greedy = ts.Beam(width=1, patience=None)  # Takes all 20 steps, and keeps the best committee met.
chosen = cb.select(valid, y_valid, greedy, evaluation="log-loss", operators=forward)
error = np.mean(chosen.fitted.predict(test) != y_test)
print(f"Forward selection keeps {', '.join(dict.fromkeys(chosen.names))}: {error:.1%} wrong.")
