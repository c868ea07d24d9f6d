"""Find the smallest sum of trees within 2% of a boosted model's log loss, and export it."""

from pathlib import Path

from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import combiners as cb
import treesearch as ts

X, y = make_classification(6000, 10, n_informative=5, flip_y=0.1, random_state=0)
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=0.5, random_state=0)
X_valid, X_test, y_valid, y_test = train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)

large = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(X_train, y_train)
small = cb.compress(large, X_train, y_train, max_loss=0.02, holdout=(X_valid, y_valid))

for name, model in ("large", large), ("small", small.to_native()):
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{name}: {ts.from_model(model).n_nodes:,} nodes, test log loss {loss:.3f}")

small.curve_.plot().save("size-curve.png")
Path("small.c").write_text(ts.to_c(small.ensemble_))
