"""From a table with a rare class to rules for a risk committee, and SQL with probabilities.

Usage: python examples/rare_class.py [TABLE]

The table's last column has two classes. Without one, some loans are made up.
"""

import sys

import numpy as np
import pandas as pd

import treesearch as ts


def made_up_loans(rows=6000):
    random = np.random.default_rng(0)
    loans = pd.DataFrame(
        {
            "rate": random.uniform(5, 25, rows).round(1),
            "income": random.lognormal(4, 0.5, rows).round(),
            "purpose": random.choice(["car", "debts", "home", "study", "venture"], rows),
            "inquiries": random.poisson(1.2, rows),
        }
    )
    risk = 0.15 * loans["rate"] + loans["purpose"].isin(["debts", "venture"]) - 6.5
    risk += 0.9 * (loans["inquiries"] > 2)
    bad = random.random(rows) < 1 / (1 + np.exp(-risk))
    return ts.Dataset.from_xy(loans, pd.Series(np.where(bad, "bad", "good"), name="loan"))


data = ts.read(sys.argv[1]) if len(sys.argv) > 1 else made_up_loans()
train, test = data.split(0.3)
rare = data.schema.classes[np.bincount(data.y).argmin()]

# The tree is chosen to rank risks. Then it flags a loan where a miss costs 8 false alarms.
ranking = ts.prune(ts.grow(train), "distil", train=train, metric="auc", max_leaves=6).tree
tree = ranking.decide(class_weight={rare: 8})

print(f"AUC on new rows: {tree.score(test, 'auc'):.3f}\n")
print(ts.to_rules(tree), end="\n\n")
print(tree.explain(test.take([0])), end="\n\n")
print(f"SELECT\n{ts.to_sql(tree, proba=rare)}\nAS risk FROM loans;")
