"""What each constraint costs: the cross-validated score without it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from treesearch.constraints.protocol import Constraint, as_constraints
from treesearch.core.errors import DataWarning, MethodError, name_of
from treesearch.core.values import Ints
from treesearch.data.dataset import Data
from treesearch.data.extras import group_codes
from treesearch.data.frames import TableLike
from treesearch.data.sampling import CrossValidation, Split, splits_of
from treesearch.metrics.metric import Metric, MetricLike, as_loss
from treesearch.metrics.metric import metric as as_metric
from treesearch.pruning.goals import AUTO
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd


def constraint_costs(
    model: Any,
    X: TableLike,
    y: ArrayLike,
    *,
    metric: MetricLike | None = None,
    cv: CrossValidation = 5,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The cross-validated score with all of a model's constraints, and without each in turn.

    The data frame has a row for each run: ``without``, the constraint left out; the metric;
    ``cost``, how much better the score is than with all of them; the ``standard_error`` of that
    over the folds; and the mean number of ``leaves``.

    Args:
        model: A `TreeClassifier` or `TreeRegressor` with ``constraints``. It is not changed.
        X: Rows × features.
        y: Each row's target.
        metric: What to score by; by default the model's metric, or else the error.
        cv: A number of folds, a scikit-learn splitter, or (training rows, test rows) pairs.
        sample_weight: Each row's weight.
        groups: Each row's group. Folds keep a group's rows together.
        seed: The seed of the folds.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.utils import _safe_indexing

    from treesearch.estimators import TreeClassifier, TreeRegressor, regrows_by_default

    if not isinstance(model, TreeClassifier | TreeRegressor):
        raise MethodError(f"model must be a TreeClassifier or a TreeRegressor; got {model!r:.80}")
    targets = np.asarray(y)
    weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight)
    codes = group_codes(groups, len(targets))
    # `splits_of` takes integers for classes, and floats for a numeric target.
    strata = np.unique(targets, return_inverse=True)[1] if is_classifier(model) else targets * 1.0

    def rows(at: Ints) -> tuple[TableLike, ArrayLike, ArrayLike]:
        return _safe_indexing(X, at), targets[at], weights[at]

    def fit(constraints: Sequence[Constraint], at: Ints) -> Tree:
        copy = clone(model).set_params(constraints=list(constraints))
        if model.method == AUTO and regrows_by_default(model):
            copy.set_params(method="distil")  # Without constraints, "auto" may be another method.
        tree: Tree = copy.fit(*rows(at), groups=None if codes is None else codes[at]).tree_
        return tree

    if metric is None:
        metric = "error" if model.metric is None else model.metric
    scored_by = as_metric(metric)
    splits = splits_of(cv, X, strata, seed, codes)
    return cost_table(fit, rows, as_constraints(model.constraints), scored_by, splits)


def cost_table(
    fit: Callable[[Sequence[Constraint], Ints], Tree],
    rows: Callable[[Ints], Data],
    constraints: Sequence[Constraint],
    metric: Metric,
    splits: Sequence[Split],
) -> pd.DataFrame:
    """The table of `constraint_costs`.

    ``fit`` makes a tree under some constraints from the rows at some positions, and ``rows`` gives
    the data at some positions, to score it on.
    """
    import pandas as pd

    if not constraints:
        raise MethodError("there are no constraints to put a cost on; give some")
    runs = [("none", list(constraints))]
    for at, constraint in enumerate(constraints):
        runs.append((name_of(constraint), [*constraints[:at], *constraints[at + 1 :]]))
    if len(constraints) > 1:
        runs.append(("all", []))

    scores = np.empty((len(runs), len(splits)))
    leaves = np.empty_like(scores)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # They are about folds.
        for run, (_, kept) in enumerate(runs):
            for fold, (fit_rows, test_rows) in enumerate(splits):
                tree = fit(kept, fit_rows)
                scores[run, fold] = tree.score(rows(test_rows), metric)
                leaves[run, fold] = tree.n_leaves
    gains = as_loss(metric, scores[0]) - as_loss(metric, scores)
    errors = gains.std(axis=1, ddof=1) / np.sqrt(len(splits)) if len(splits) > 1 else np.nan
    columns = {"without": [name for name, _ in runs], metric.name: scores.mean(axis=1)}
    return pd.DataFrame(
        {
            **columns,
            "cost": gains.mean(axis=1),
            "standard_error": errors,
            "leaves": leaves.mean(axis=1),
        }
    )
