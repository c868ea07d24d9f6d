"""What an audit finds, as frames: scores, moves, subgroups and calibration.

A row's move is the small model's probability or prediction for it, minus the large model's.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen

from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.labels import label_array
from treesearch.metrics.metric import Metric
from treesearch.reporting.audit.intervals import PairedComparison
from treesearch.reporting.audit.models import ModelAnswers
from treesearch.reporting.audit.rival import RivalSettings
from treesearch.reporting.audit.rows import Truth
from treesearch.reporting.constraints import ConstraintCheck

N_BINS = 10


class Moves(NamedTuple):
    """For each row, the number that the two models give: a probability, or the prediction.

    Attributes:
        of_class: The class whose probability it is. Of more than two, the one that moved most.
    """

    large: Floats
    small: Floats
    of_class: Ints | None

    @property
    def sizes(self) -> Floats:
        return np.abs(self.small - self.large)


@frozen(eq=False, kw_only=True)
class Findings:
    """Everything that was measured. `Audit` describes the frames.

    Attributes:
        positive: Of two classes, the position of the one whose probability is shown.
        moves: None if a classifier gives no probabilities.
        is_changed: A mask of the rows whose label changed, or None for a numeric target.
        moved_rows: The features of the rows in ``largest_moves``.
        by: The name of the column that made the subgroups.
    """

    metric: Metric
    confidence: float
    truth: Truth
    positive: int | None
    moves: Moves | None
    is_changed: Bools | None
    models: pd.DataFrame
    largest_moves: pd.DataFrame
    moved_rows: pd.DataFrame
    by: str | None
    subgroups: pd.DataFrame
    calibration: pd.DataFrame
    constraints: list[ConstraintCheck]
    rival: RivalSettings | None


def moves_between(
    large: ModelAnswers, small: ModelAnswers, truth: Truth, positive: int | None
) -> Moves | None:
    """The two models' numbers for each row, or None if a classifier gives no probabilities."""
    if truth.classes is None:
        return Moves(large.outputs, small.outputs, None)
    if large.probabilities is None or small.probabilities is None:
        return None
    rows = np.arange(len(truth.y))
    if positive is None:
        of_class = np.abs(small.probabilities - large.probabilities).argmax(axis=1)
    else:
        of_class = np.full(len(rows), positive)
    return Moves(large.probabilities[rows, of_class], small.probabilities[rows, of_class], of_class)


def rows_that_moved_most(moves: Moves | None, is_changed: Bools | None, count: int) -> Ints:
    """The rows with the largest moves or, without probabilities, the first whose label changed."""
    sizes = np.asarray(is_changed, np.float64) if moves is None else moves.sizes
    rows = np.argsort(-sizes, kind="stable")[:count]
    return rows[sizes[rows] > 0]


def moves_frame(
    rows: Ints, moves: Moves | None, large: ModelAnswers, small: ModelAnswers, truth: Truth
) -> pd.DataFrame:
    """Some rows' true values, and what each model says of them."""
    columns: dict[str, Array] = {"row": truth.positions[rows], "true": truth.y[rows]}
    if truth.classes is not None:
        labels = label_array(truth.classes)
        columns["true"] = labels[truth.y[rows].astype(np.int64)]
        columns["large_label"] = labels[large.outputs[rows]]
        columns["small_label"] = labels[small.outputs[rows]]
        if moves is not None and moves.of_class is not None:
            columns["probability_of"] = labels[moves.of_class[rows]]
    if moves is not None:
        columns["large"] = moves.large[rows]
        columns["small"] = moves.small[rows]
        columns["move"] = moves.small[rows] - moves.large[rows]
    return pd.DataFrame(columns)


def subgroups_frame(
    masks: Mapping[str, Bools], paired: PairedComparison, large: ModelAnswers, small: ModelAnswers
) -> pd.DataFrame:
    """The comparison within each group of rows."""
    truth = paired.truth
    predictions = large.read_by(paired.metric), small.read_by(paired.metric)
    records = []
    for name, mask in masks.items():
        rows = np.flatnonzero(mask)
        changed = share_changed(large, small, truth, rows)
        records.append((name, len(rows), *paired.excess(*predictions, rows), changed))
    columns = ["group", "rows", "large", "small", "excess", "low", "high", "changed"]
    return pd.DataFrame(records, columns=columns)


def share_changed(large: ModelAnswers, other: ModelAnswers, truth: Truth, rows: Ints) -> float:
    """The weighted share of some rows whose labels differ. NaN for a numeric target."""
    if truth.classes is None:
        return np.nan
    differs = large.outputs[rows] != other.outputs[rows]
    return float(np.average(differs, weights=truth.weights[rows]))


def calibration_frame(
    predictions: ModelAnswers, truth: Truth, positive: int | None
) -> pd.DataFrame:
    """The mean prediction and outcome in bins of about equal size, if there are probabilities."""
    predicted, observed = _predicted_and_observed(predictions, truth, positive)
    if not len(predicted):
        return pd.DataFrame(columns=["rows", "share", "predicted", "observed"], dtype=float)
    edges = np.percentile(predicted, np.linspace(0, 1, N_BINS + 1) * 100)
    bins_with_gaps = np.searchsorted(edges[1:-1], predicted)
    # Tied predictions can leave bins empty, so the others are numbered afresh.
    _, bins = np.unique(bins_with_gaps, return_inverse=True)
    totals = np.bincount(bins, truth.weights)
    return pd.DataFrame(
        {
            "rows": np.bincount(bins),
            "share": totals / totals.sum(),
            "predicted": np.bincount(bins, truth.weights * predicted) / totals,
            "observed": np.bincount(bins, truth.weights * observed) / totals,
        }
    )


def _predicted_and_observed(
    predictions: ModelAnswers, truth: Truth, positive: int | None
) -> tuple[Array, Array]:
    """Each row's prediction and outcome. Both are empty if a classifier gives no probabilities.

    For a classifier they are the probability of a class, and whether the row is of that class. The
    class is the positive one if there is one, and otherwise the row's likeliest.
    """
    probabilities = predictions.probabilities
    if truth.classes is None:
        return predictions.outputs, truth.y
    if probabilities is None:
        return np.empty(0), np.empty(0)
    if positive is not None:
        return probabilities[:, positive], truth.y == positive
    return probabilities.max(axis=1), truth.y == probabilities.argmax(axis=1)


def calibration_error(bins: pd.DataFrame) -> float:
    """The mean gap between prediction and outcome over the bins, or NaN if there are none."""
    gaps = (bins["predicted"] - bins["observed"]).abs()
    return float(bins["share"] @ gaps) if len(bins) else np.nan
