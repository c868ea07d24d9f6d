"""One way to score either kind of model: a tree, or a sum of trees."""

from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.ensemble.ensemble import TreeEnsemble, scores_for
from treesearch.ensemble.links import apply_link
from treesearch.metrics.decisions import labels_of
from treesearch.metrics.metric import Metric
from treesearch.tree.prediction import outputs_for, shares_for
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.split_tests import NONE, SPREAD
from treesearch.tree.tree import Tree

Model: TypeAlias = Tree | TreeEnsemble
M = TypeVar("M", bound=Model)


def lone_leaf(rows: Dataset) -> Tree:
    """The tree of one leaf for some rows."""
    classes = rows.schema.classes
    leaf = partial(
        Tree,
        schema=rows.schema,
        ids=[0],
        end=[1],
        feature=[-1],
        threshold=[np.nan],
        kind=[NONE],
        unknown=[SPREAD],
    )
    if classes is not None:
        return leaf(counts=[np.bincount(rows.y, rows.weights, len(classes))])
    mean = np.average(rows.y, weights=rows.weights)
    variance = np.average((rows.y - mean) ** 2, weights=rows.weights)
    return leaf(
        counts=[[rows.weights.sum()]],
        recorded=Recorded(np.array([[mean]]), np.array([variance])),
        origin=Origin("squared_error"),
    )


def answers_of(model: Model, X: Floats) -> Floats:
    """For encoded rows, rows × classes of probabilities, or one column of numbers."""
    is_regression = model.schema.is_regression
    if isinstance(model, TreeEnsemble):
        return apply_link(model.link, scores_for(model, X), classes=not is_regression)
    return outputs_for(model, X)[:, None] if is_regression else shares_for(model, X)


def probabilities_of(model: Model, rows: Dataset) -> Floats:
    """Rows × the rows' classes, with 0 for any class that the model lacks."""
    probabilities = answers_of(model, rows.X)
    n_lacking = len(rows.schema.classes or ()) - probabilities.shape[1]
    return np.pad(probabilities, ((0, 0), (0, n_lacking)))


def outputs_of(model: Model, X: Floats) -> Array:
    """Each encoded row's number, or the position of its class."""
    if isinstance(model, Tree):
        return outputs_for(model, X)
    answers = answers_of(model, X)
    return answers[:, 0] if model.schema.is_regression else labels_of(answers, model.decision)


def predictions_for(metric: Metric, model: Model, rows: Dataset) -> Array:
    """What a metric reads of a model's predictions: probabilities, classes or numbers."""
    if metric.reads == "probabilities":
        return probabilities_of(model, rows)
    return outputs_of(model, rows.X)
