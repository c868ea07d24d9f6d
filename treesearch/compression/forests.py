"""A compressed forest as scikit-learn's own kind of forest, which takes a mean of shares."""

import numpy as np
from attrs import evolve
from sklearn import ensemble as sklearn_ensemble
from sklearn.base import BaseEstimator, clone

from treesearch.core.values import Floats
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.importing.models import FORESTS
from treesearch.interop.native.models import to_native
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.tree import Tree


def native_library(ensemble: TreeEnsemble) -> str | None:
    """The library for `to_native` if the source is a forest and cannot hold the link; else None."""
    forest = ensemble.source is not None and ensemble.source.estimator.startswith(FORESTS)
    return "sklearn-boosting" if forest and ensemble.link != "identity" else None


def as_mean(ensemble: TreeEnsemble) -> TreeEnsemble:
    """An ensemble without a link that ranks each row's classes as this one does."""
    if ensemble.link == "identity":
        return ensemble
    n_trees = len(ensemble.trees)
    scores = [n_trees * tree.values + ensemble.base for tree in ensemble.trees]
    if ensemble.link == "logistic":
        scores = [np.hstack([np.zeros_like(logits), logits]) for logits in scores]
    tree_ends = np.cumsum(list(map(len, scores)))
    by_tree = np.split(_on_simplex(np.concatenate(scores)), tree_ends[:-1])
    pairs = zip(ensemble.trees, by_tree, strict=True)
    trees = (tree.with_values(probabilities / n_trees) for tree, probabilities in pairs)
    return evolve(ensemble, trees=trees, base=np.zeros(scores[0].shape[1]), link="identity")


def _on_simplex(scores: Floats) -> Floats:
    """Scores as probabilities, by a shift at each node and one factor, which change no winner."""
    raised = scores - scores.min(axis=1, keepdims=True)
    sums = raised.sum(axis=1, keepdims=True)
    divisor = max(float(sums.max()), 1.0)
    return np.asarray(raised / divisor + (1 - sums / divisor) / scores.shape[1])


def mean_members(ensemble: TreeEnsemble) -> tuple[Tree, ...]:
    """Trees of the forest's own classes or numbers, whose mean gives its predictions."""
    mean = as_mean(ensemble)
    trees = []
    is_regression = mean.schema.is_regression
    for tree in mean.trees:
        values = len(mean.trees) * tree.values + mean.base
        counts = tree.n[:, None] * (1.0 if is_regression else values.clip(0))
        recorded = Recorded(values, tree.impurity if is_regression else None)
        origin = Origin("squared_error" if is_regression else "gini", saw_unknowns=True)
        trees.append(
            evolve(tree, schema=mean.schema, counts=counts, recorded=recorded, origin=origin)
        )
    return tuple(trees)


def native_forest(ensemble: TreeEnsemble, template: object) -> BaseEstimator:
    """A forest with a template's settings. Bagging becomes a random forest."""
    assert ensemble.source is not None
    name = ensemble.source.estimator.replace("Bagging", "RandomForest")
    forest = to_native(evolve(as_mean(ensemble), source=evolve(ensemble.source, estimator=name)))
    if isinstance(template, getattr(sklearn_ensemble, name)):
        given = clone(template).get_params()
        forest.set_params(**{name: given[name] for name in forest.get_params() if name in given})
    return forest.set_params(
        n_estimators=len(forest.estimators_), oob_score=False, warm_start=False
    )
