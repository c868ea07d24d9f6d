"""The order in which CART cuts a nominal feature's values."""

from typing import TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.dataset import Dataset, conform

Pools: TypeAlias = dict[int, tuple[int, int]]
"""By feature, the first and last position of a run of values that no cut may part."""

_FEW_VALUES = 32


def ordered(data: Dataset) -> tuple[Dataset, Pools]:
    """The data with values in the order of their mean target, or share of the commonest class."""
    regression = data.schema.is_regression
    score = data.y if regression else data.y == np.bincount(data.y, data.weights).argmax()
    features, pools = list(data.schema.features), {}
    for index, feature in enumerate(features):
        if feature.values is None or feature.ordered:
            continue
        known = ~np.isnan(data.X[:, index])
        seen, codes = _seen(data.X[known, index].astype(np.int64), data.weights[known])
        scores = score[known].astype(np.float64)
        weights = data.weights[known]
        totals = np.bincount(codes, weights, len(seen)).astype(np.float64)
        means = np.bincount(codes, weights * scores, len(seen)) / np.where(totals, totals, 1.0)
        rare = np.zeros(len(seen), bool)
        if len(seen) > _FEW_VALUES:
            rare = _too_rare(means, totals, float(weights @ (scores - means[codes]) ** 2))
        if rare.any():
            means[rare] = np.average(means[rare], weights=totals[rare])
        order = np.lexsort((rare, means))
        if len(run := np.flatnonzero(rare[order])):
            pools[index] = int(run[0]), int(run[-1])
        features[index] = evolve(feature, values=[feature.values[code] for code in seen[order]])
    return conform(evolve(data.schema, features=features), data), pools


def _seen(codes: Ints, weights: Floats) -> tuple[Ints, Ints]:
    """The codes that have weight, and each row's position among them."""
    present = np.bincount(codes, weights) > 0
    return np.flatnonzero(present), np.maximum(np.cumsum(present) - 1, 0)[codes]


def _too_rare(means: Floats, totals: Floats, within: float) -> Bools:
    """The values whose mean is more noise than effect, by a one-way analysis of variance.

    Thousands of those, put in the order of their means, would seem the best feature of all.
    """
    whole, count = totals.sum(), len(totals)
    if whole < count + 1:
        return np.ones(count, bool)
    noise = within / (whole - count)
    between = totals @ (means - totals @ means / whole) ** 2
    effect = (between - (count - 1) * noise) / (whole - totals @ totals / whole)
    return np.asarray(totals * effect < noise)
