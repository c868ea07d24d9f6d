"""The order in which CART cuts a nominal feature's values."""

from typing import TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.dataset import Dataset, conform

Pools: TypeAlias = dict[int, tuple[int, int]]
"""By feature, the first and last position of a run of values that no cut may part."""

_FEW_VALUES = 32
"""A feature with no more values than this has none pooled."""


def ordered(data: Dataset) -> tuple[Dataset, Pools]:
    """Return the data with each nominal feature's values reordered, and the pools of rare values.

    Values go by their mean target, or share of the commonest class, unless the feature has an
    order of its own. Those too rare to show an effect stand side by side, as the feature's pool.
    """
    if data.schema.is_regression:
        score = data.y
    else:
        score = data.y == np.bincount(data.y, data.weights).argmax()
    features = list(data.schema.features)
    pools = {}
    for index, feature in enumerate(features):
        if feature.values is None or feature.ordered:
            continue
        known = ~np.isnan(data.X[:, index])
        codes = data.X[known, index].astype(np.int64)
        order, is_rare = _order_by_mean(codes, score[known].astype(np.float64), data.weights[known])
        rare_positions = np.flatnonzero(is_rare)
        if len(rare_positions):  # They are adjacent, so the first and the last describe them all.
            pools[index] = int(rare_positions[0]), int(rare_positions[-1])
        features[index] = evolve(feature, values=[feature.values[code] for code in order])
    return conform(evolve(data.schema, features=features), data), pools


def _order_by_mean(codes: Ints, scores: Floats, weights: Floats) -> tuple[Ints, Bools]:
    """Return the codes that occur, by rising mean score, and a mask of the rare ones among them.

    The rare ones all get their common mean, and come after any other value that has that mean.
    So they are adjacent.
    """
    seen, group = _seen(codes, weights)
    totals = np.bincount(group, weights, len(seen)).astype(np.float64)
    score_sums = np.bincount(group, weights * scores, len(seen))
    means = score_sums / np.where(totals, totals, 1.0)
    is_rare = np.zeros(len(seen), bool)
    if len(seen) > _FEW_VALUES:
        squares_within = float(weights @ (scores - means[group]) ** 2)
        is_rare = _too_rare(means, totals, squares_within)
    if is_rare.any():
        means[is_rare] = np.average(means[is_rare], weights=totals[is_rare])
    order = np.lexsort((is_rare, means))
    return seen[order], is_rare[order]


def _seen(codes: Ints, weights: Floats) -> tuple[Ints, Ints]:
    """The codes that have weight, and each row's position among them."""
    present = np.bincount(codes, weights) > 0
    # A code without weight may take any valid position, since its rows add nothing to a sum.
    position_of_code = np.maximum(np.cumsum(present) - 1, 0)
    return np.flatnonzero(present), position_of_code[codes]


def _too_rare(means: Floats, totals: Floats, squares_within: float) -> Bools:
    """The values whose mean is more noise than effect, by a one-way analysis of variance.

    Thousands of those, put in the order of their means, would seem the best feature of all.
    """
    weight = totals.sum()
    n_values = len(totals)
    if weight < n_values + 1:  # No degree of freedom is left to measure the noise.
        return np.ones(n_values, bool)
    noise_variance = squares_within / (weight - n_values)
    overall_mean = totals @ means / weight
    squares_between = totals @ (means - overall_mean) ** 2
    squares_beyond_noise = squares_between - (n_values - 1) * noise_variance
    effect_variance = squares_beyond_noise / (weight - totals @ totals / weight)
    # The noise in a value's mean has the variance noise_variance ÷ the value's weight.
    return np.asarray(totals * effect_variance < noise_variance)
