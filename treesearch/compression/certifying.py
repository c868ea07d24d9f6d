"""Making ``max_loss`` a promise about new rows, by tests on rows that chose nothing.

Models are tried from the largest down, until the first that fails. Since that order is fixed before
the rows are seen, the chance of passing a bad model is that of one test, with no correction.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treesearch.compression.trials import Trial
from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.metrics.metric import Metric

_STEP = 1.25
"""Each model that is tried is smaller than the last by about this factor."""
_FEWEST_ROWS = 50
"""On fewer rows, a mean of losses is too far from normal for its bound to be trusted."""


class Margin(NamedTuple):
    """A small model's mean loss less the most that is allowed, and its upper confidence bound."""

    mean: float
    upper: float


def ladder(trials: Sequence[Trial], top: Trial) -> list[Trial]:
    """The rungs to test, from ``top`` down.

    Each is the best on the validation rows of the trials that are `_STEP` times smaller than the
    rung before, or more.
    """
    rungs = [top]
    while smaller := [trial for trial in trials if trial.size * _STEP <= rungs[-1].size]:
        rungs.append(min(smaller, key=lambda trial: trial.deciding.value))
    return rungs


def margin_of(
    small: Floats, large: Floats, weights: Floats, max_loss: float, confidence: float
) -> Margin:
    """The paired test of one model, from its and the large model's loss on each row."""
    from scipy.stats import t

    gaps = small - (1 + max_loss) * large
    shares = weights / weights.sum()
    mean = float(shares @ gaps)
    n_rows = len(gaps)
    variance = float(shares**2 @ (gaps - mean) ** 2) * n_rows / max(n_rows - 1, 1)
    return Margin(mean, mean + float(t.ppf(confidence, max(n_rows - 1, 1))) * math.sqrt(variance))


def smallest_certified(
    rungs: Sequence[Trial],
    losses_of: Callable[[Trial], Floats],
    large_losses: Floats,
    rows: Dataset,
    max_loss: float,
    confidence: float,
) -> Trial | None:
    """The last rung before the first that fails, or None if even the top one loses too much.

    If the top one fails only because the rows are few, an error says how many would do.
    """
    certified = None
    for rung in rungs:
        margin = margin_of(losses_of(rung), large_losses, rows.weights, max_loss, confidence)
        if margin.upper > 0 or len(rows) < _FEWEST_ROWS:
            break
        certified = rung
    if certified is not None:
        return certified

    width = margin.upper - margin.mean
    if margin.mean > width:  # It is too far off for more rows to help.
        return None
    allowance = max_loss * float(np.average(large_losses, weights=rows.weights))
    # The estimate is for a model that uses half the allowance, unless this one seems to use less.
    slack = min(max(-margin.mean, allowance / 2), allowance)
    # The width of the bound falls with the square root of the number of rows.
    estimate = len(rows) * (width / slack) ** 2 if slack else math.inf
    needed = max(estimate, 1.5 * len(rows), _FEWEST_ROWS)
    holdout_size = float(f"{2 * needed:.2g}")  # Only half of a holdout is used to certify.
    count = f"about {holdout_size:,.0f}" if math.isfinite(needed) else "many more"
    raise DataError(
        f"the holdout has too few rows to certify max_loss={max_loss:g} with confidence="
        f"{confidence:g}; give {count} rows, or raise max_loss"
    )


def check_can_certify(metric: Metric) -> None:
    if not metric.is_sum:
        raise DataError(
            f"confidence= needs a metric that is a mean over rows, which {metric.name} is not; "
            "use log-loss, brier, error, mse or mae"
        )
