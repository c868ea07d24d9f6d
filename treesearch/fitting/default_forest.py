"""The forest that labels synthetic rows when a teacher is given no model."""

import math
from collections.abc import Callable

import numpy as np

from treesearch.core.threads import side_by_side
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.searching import count_below
from treesearch.growing.extra_trees import Examples, add_answers

_TREES = 40
_BATCHES = 8
_MOST_BATCH_CELLS = 500_000
"""Each batch of trees sums into its own table of answers, so a larger table gets one batch."""
_FITTED_ROWS = 20_000
_MOST_ONE_HOT = 24
"""Only so many of a nominal feature's commonest values get a column."""
_TOP_RANK = 65_535


def forest_answers(train: Dataset, asked: Floats, seed: int) -> Floats:
    """The probabilities, or one column of numbers, for the ``asked`` rows.

    They come from extra trees grown on ``train``, whose random cuts give smooth answers.
    """
    random = np.random.default_rng(seed)
    rows = train.take(random.permutation(len(train))[:_FITTED_ROWS])
    encode = rank_encoder(rows)
    ranks, asked_ranks = encode(rows.X), encode(asked)
    weights = rows.weights / rows.weights.max()
    classes = rows.schema.classes
    if classes is None:  # In standard units, squares neither overflow nor cancel.
        centre = float(np.average(rows.y, weights=weights))
        unit = float(np.abs(rows.y - centre).max()) or 1.0
        amounts = weights * (rows.y - centre) / unit
        examples = Examples(ranks, np.zeros(len(rows), np.int64), weights, amounts)
        share_of_features = 0.5
    else:
        centre, unit = 0.0, 1.0
        examples = Examples(ranks, rows.y.copy(), weights, weights)
        share_of_features = max(0.3, 1 / math.sqrt(len(ranks)))

    n_tried = max(1, int(share_of_features * len(ranks)))
    n_columns = 1 if classes is None else len(classes)

    def summed_answers(tree_seeds: Ints) -> Floats:
        sums = np.zeros((len(asked), n_columns))
        for tree_seed in tree_seeds.tolist():
            add_answers(examples, asked_ranks, n_tried, tree_seed, sums)
        return sums

    # The batches do not depend on the threads, so neither does the rounding of their sum.
    n_batches = _BATCHES if len(asked) * n_columns <= _MOST_BATCH_CELLS else 1
    batches = np.array_split(random.integers(2**31, size=_TREES), n_batches)
    total: Floats = np.sum(side_by_side(summed_answers, batches), axis=0)
    return centre + unit * total / _TREES


def rank_encoder(rows: Dataset) -> Callable[[Floats], Array]:
    """Return a function from encoded rows to columns × rows of numbers from 0 to 65,535."""
    encoders = [
        _one_hot_encoder(column) if nominal else _number_encoder(column)
        for column, nominal in zip(rows.X.T, rows.schema.nominal, strict=True)
    ]

    def encode(X: Floats) -> Array:
        columns = []
        for encoder, column in zip(encoders, X.T, strict=True):
            columns += encoder(np.ascontiguousarray(column))
        return np.array(columns or [np.zeros(len(X))], np.uint16)  # A forest needs a column.

    return encode


def _marked(mask: Array) -> Array:
    """The top rank where the mask is true, and 0 elsewhere."""
    return mask * np.uint16(_TOP_RANK)


def _one_hot_encoder(seen: Floats) -> Callable[[Floats], list[Array]]:
    """Encode categories by a column for each of the commonest that were ``seen``."""
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    one_column_will_do = len(values) == 2 and counts.sum() == len(seen)
    n_columns = 1 if one_column_will_do else _MOST_ONE_HOT
    commonest = values[np.argsort(-counts, kind="stable")[:n_columns]]
    return lambda column: [_marked(column == value) for value in commonest]


def _number_encoder(seen: Floats) -> Callable[[Floats], list[Array]]:
    """Encode numbers by rank, which keeps random cuts out of long tails, and mark missing ones."""
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    mid_ranks = np.cumsum(counts) - counts / 2
    ranks = (_TOP_RANK * mid_ranks / len(seen)).astype(np.uint16)
    has_missing = counts.sum() < len(seen)

    def encode(column: Floats) -> list[Array]:
        columns = []
        is_missing = np.isnan(column)
        if len(values):
            columns.append(ranks[count_below(values[:-1], column)])
            columns[0][is_missing] = _TOP_RANK // 2
        if has_missing:
            columns.append(_marked(is_missing))
        return columns

    return encode
