"""Scoring candidates on held-out rows: on one holdout, or over the folds of a cross-validation."""

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import fold_rows
from treesearch.fitting.candidates import Candidates, Scores, Shortlist, losses_of
from treesearch.fitting.models import Model, predictions_for
from treesearch.metrics.metric import Metric, measure, row_losses, undefined

_MOST_SCORED = 100
"""Under a metric, each model predicts the rows. Of more than this, a spread of sizes is scored."""
_PARTS = 5
"""A holdout is cut into so many parts, for the standard error of a metric that is no sum."""


class Fold(NamedTuple):
    """Held-out rows, and the models that stand for the candidates on them.

    Attributes:
        rows: The rows.
        row_numbers: Their positions among all the rows that could be held out.
        models: Models that were not fitted to them.
        stand_ins: For each candidate, the position of its model.
    """

    rows: Dataset
    row_numbers: Ints
    models: Candidates[Model]
    stand_ins: Ints


class _FoldScores(NamedTuple):
    """Some models' scores on one fold, which are NaN where the metric is undefined."""

    means: Floats
    mean_squares: Floats  # Of the rows' losses, for a metric that is a sum over rows.
    weight: float


def sizes_up_to(most: int) -> Ints:
    """Every size up to 20, and then each about a seventh more than the last."""
    sizes = [1]
    while sizes[-1] < most:
        last = sizes[-1]
        following = last + 1 if last < 20 else last * 8 // 7 + 1
        sizes.append(min(following, most))
    return np.array(sizes)


def score_candidates(
    metric: Metric, sizes: Ints, folds: Iterable[Fold], *, keep_folds: bool
) -> Scores | None:
    """Score the candidates of these sizes over some folds. Returns None if there is no fold.

    `Scores.rescore` needs ``keep_folds``, which holds every fold's rows in memory.
    """
    positions = np.arange(len(sizes)) if _is_plain(metric) else _spread_over(sizes)
    fold_scores = []
    kept: list[Fold] = []
    weight_by_row: dict[int, float] = {}
    for fold in folds:
        fold_scores.append(_score_fold(metric, fold, positions))
        weight_by_row.update(
            zip(fold.row_numbers.tolist(), fold.rows.weights.tolist(), strict=True)
        )
        # The last fold is kept in any case, since a single one is needed again below.
        kept = [*kept, fold] if keep_folds else [fold]
    if not fold_scores:
        return None

    # Testing a row again adds no independent evidence, so it does not shrink the standard error.
    distinct_weight = sum(weight_by_row.values())
    _check_defined(metric, fold_scores)
    means, errors = _pool(metric, fold_scores, distinct_weight)
    if len(fold_scores) == 1 and not metric.is_sum and len(kept[0].rows) > 1:
        errors = _errors_within(metric, kept[0], positions)
    if not keep_folds:
        kept.clear()

    def rescore(position: int) -> tuple[float, float]:
        returned = [_score_as_returned(metric, fold, position) for fold in kept]
        mean, error = _pool(metric, returned, distinct_weight)
        return float(mean[0]), float(error[0])

    return Scores(metric, positions, means, errors, rescore)


def _is_plain(metric: Metric) -> bool:
    """Whether it is the loss of `Candidates.losses`, which comes for all candidates at once."""
    return metric.kind in ("error", "mse")


def _spread_over(sizes: Ints) -> Ints:
    """The positions of the candidates to score: all of them, unless they are very many.

    Of very many, it takes the largest that is within each size of `sizes_up_to`.
    """
    if len(sizes) <= _MOST_SCORED:
        return np.arange(len(sizes))
    order = np.argsort(sizes, kind="stable")
    wanted_sizes = sizes_up_to(int(sizes.max()))
    largest_within = np.searchsorted(sizes[order], wanted_sizes, side="right") - 1
    return np.unique(order[largest_within])


def _score_fold(metric: Metric, fold: Fold, positions: Ints) -> _FoldScores:
    """The scores on one fold of the stand-ins for the candidates at these positions."""
    stand_ins = fold.stand_ins[positions]
    weight = fold.rows.weights.sum()
    if _is_plain(metric):
        loss, squares = fold.models.losses(fold.rows)
        return _FoldScores(loss[stand_ins] / weight, squares[stand_ins] / weight, weight)
    scored = {
        at: _score_model(metric, fold.models[at], fold.rows) for at in set(stand_ins.tolist())
    }
    means, mean_squares = np.array([scored[at] for at in stand_ins.tolist()]).T
    return _FoldScores(means, mean_squares, weight)


def _score_as_returned(metric: Metric, fold: Fold, position: int) -> _FoldScores:
    """The score on one fold of one candidate's stand-in, made to fit the limits."""
    at = int(fold.stand_ins[position])
    model = fold.models.as_returned(at) if isinstance(fold.models, Shortlist) else fold.models[at]
    mean, mean_square = _score_model(metric, model, fold.rows)
    return _FoldScores(np.array([mean]), np.array([mean_square]), fold.rows.weights.sum())


def _score_model(metric: Metric, model: Model, rows: Dataset) -> tuple[float, float]:
    """A model's score, or NaN; and for a sum over rows, the mean of their squared losses."""
    weight = rows.weights.sum()
    if _is_plain(metric):
        loss, squares = losses_of(model, rows)
        return loss / weight, squares / weight
    predicted = predictions_for(metric, model, rows)
    score = measure(metric, rows.y, predicted, rows.weights, rows.schema.classes, rows.extras)
    squares = 0.0
    if metric.is_sum:
        squares = float(rows.weights @ row_losses(metric, rows.y, predicted) ** 2)
    return np.nan if score is None else score, squares / weight


def _defined(fold_scores: Sequence[_FoldScores]) -> list[_FoldScores]:
    return [scores for scores in fold_scores if not np.isnan(scores.means).any()]


def _check_defined(metric: Metric, fold_scores: Sequence[_FoldScores]) -> None:
    n_undefined = len(fold_scores) - len(_defined(fold_scores))
    if n_undefined == len(fold_scores):
        raise DataError(undefined(metric, "the rows that were held out"))
    if n_undefined:
        where = f"{n_undefined} of {len(fold_scores)} folds, which were left out"
        warnings.warn(undefined(metric, where), DataWarning, stacklevel=2)


def _pool(
    metric: Metric, fold_scores: Sequence[_FoldScores], distinct_weight: float
) -> tuple[Floats, Floats]:
    """The mean score over the folds in which it is defined, and its standard error."""
    means, mean_squares, weights = map(np.array, zip(*_defined(fold_scores), strict=True))
    pooled = weights @ means / weights.sum()
    if not metric.is_sum:
        return pooled, _standard_errors(means, len(pooled))
    variance = np.maximum(weights @ mean_squares / weights.sum() - pooled**2, 0.0)
    return pooled, np.sqrt(variance / distinct_weight)


def _errors_within(metric: Metric, fold: Fold, positions: Ints) -> Floats:
    """The standard errors on a single fold, whose parts stand in for several folds."""
    parts = (fold.rows.take(part) for _, part in fold_rows(fold.rows.y, _PARTS, 0))
    part_scores = [_score_fold(metric, fold._replace(rows=rows), positions) for rows in parts]
    means = np.array([scores.means for scores in _defined(part_scores)])
    return _standard_errors(means, len(positions))


def _standard_errors(means: Floats, n_models: int) -> Floats:
    """From folds × models of scores, the standard error of each model's mean."""
    if len(means) < 2:
        return np.zeros(n_models)
    return np.asarray(means.std(axis=0, ddof=1) / np.sqrt(len(means)))
