"""The retrained rival: what plain boosting reaches with as many nodes as the small model."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.dataset import Dataset
from treesearch.metrics.metric import Metric, as_loss, measure

LEAVES = (2, 4, 8, 16, 32)
RATES = (0.15, 0.3, 0.5, 0.8)
VALIDATION_SHARE = 0.25
_MOST_CATEGORIES = 255
"""scikit-learn's limit. A feature with more is split by the order of its codes."""

Boosting: TypeAlias = HistGradientBoostingClassifier | HistGradientBoostingRegressor


class RivalSettings(NamedTuple):
    leaves: int
    rate: float
    rounds: int


class Rival(NamedTuple):
    """The fitted rival, which reads rows in the training rows' codes and predicts their codes."""

    model: Boosting
    settings: RivalSettings


def retrained_rival(train: Dataset, max_nodes: int, metric: Metric, seed: int) -> Rival:
    """Choose the settings on validation rows, and then fit them to all the rows."""
    fitting, validation = train.split(VALIDATION_SHARE, seed=seed)
    losses: dict[RivalSettings, float] = {}
    n_classes = len(np.unique(train.y))
    for settings in _settings_within(max_nodes, n_classes, train.schema.is_regression):
        model = _fitted(fitting, settings, seed)
        stages = _predictions_by_round(model, validation, metric)
        for rounds, predicted in enumerate(stages, start=1):
            value = measure(
                metric, validation.y, predicted, validation.weights, train.schema.classes
            )
            if value is not None:
                losses[settings._replace(rounds=rounds)] = as_loss(metric, value)
    if not losses:
        raise DataError(
            f"{metric.name} is undefined on the validation rows of the retraining; give more rows"
        )
    best = min(losses, key=losses.__getitem__)
    return Rival(_fitted(train, best, seed), best)


def _settings_within(max_nodes: int, n_classes: int, is_regression: bool) -> list[RivalSettings]:
    """The settings to try: each size of tree and rate, with as many rounds as the nodes allow."""
    trees_in_round = 1 if is_regression or n_classes <= 2 else n_classes
    settings = []
    for leaves, rate in product(LEAVES, RATES):
        nodes_in_tree = 2 * leaves - 1
        rounds = max_nodes // (trees_in_round * nodes_in_tree)
        if rounds:
            settings.append(RivalSettings(leaves, rate, rounds))
    if not settings:
        raise DataError(
            f"one round of boosting takes {3 * trees_in_round} nodes, and the small model has "
            f"{max_nodes}, so there is none to retrain at its size; audit it without retraining"
        )
    return settings


def _fitted(rows: Dataset, settings: RivalSettings, seed: int) -> Boosting:
    schema = rows.schema
    kind = HistGradientBoostingRegressor if schema.is_regression else HistGradientBoostingClassifier
    model = kind(
        max_leaf_nodes=settings.leaves,
        learning_rate=settings.rate,
        max_iter=settings.rounds,
        early_stopping=False,
        categorical_features=schema.nominal & (schema.arities <= _MOST_CATEGORIES),
        random_state=seed % 2**31,  # scikit-learn refuses very large seeds.
    )
    is_unweighted = (rows.weights == 1).all()
    return model.fit(rows.X, rows.y, sample_weight=None if is_unweighted else rows.weights)


def _predictions_by_round(model: Boosting, rows: Dataset, metric: Metric) -> Iterator[Array]:
    """What the metric reads of the model's predictions, after each round."""
    if metric.reads != "probabilities":
        yield from model.staged_predict(rows.X)
        return
    # The model has no column for a class that its training rows lacked.
    for of_its_classes in model.staged_predict_proba(rows.X):
        probabilities = np.zeros((len(rows), len(rows.schema.classes or ())))
        probabilities[:, model.classes_] = of_its_classes
        yield probabilities
