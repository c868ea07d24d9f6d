"""What a small model is to learn: real and synthetic rows, their labels and the model's answers."""

import warnings
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from treesearch.compression import losses
from treesearch.compression.allowed import AllowedSums
from treesearch.compression.calibration import best_factor
from treesearch.compression.large_model import LargeModel
from treesearch.compression.objective import TrainingTable
from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import Array, Floats, read_only
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import sample_of_rows
from treesearch.ensemble.ensemble import scores_for
from treesearch.fitting.teacher import ANSWERS, SYNTHETIC
from treesearch.growing.binning import Bins
from treesearch.growing.split_limits import usable_features

_BINS = 127
_LOSS_BY_LINK = {
    "logistic": losses.logistic,
    "one-versus-all": losses.logistic,
    "softmax": losses.softmax,
}
_LEAST_CHANCE = 1e-4
"""This is added to probabilities before a logarithm or a power, so that none is 0."""
_SAMPLE = 20_000
"""The model's skill and bias are checked on at most this many training rows."""


class Aim(NamedTuple):
    """How the large model is learned from.

    Attributes:
        imitates: Whether the labels are left out, since they would undo what the model was told,
            such as class weights or a quantile.
        power: The model's probabilities are raised to this. A forest's are too timid.
    """

    imitates: bool
    power: float = 1.0


@frozen(eq=False)
class Problem:
    """The rows and targets of a search. Its scores are the model's less ``centre``, over ``unit``.

    Attributes:
        train: The real rows, which come first in ``table``.
        taught: The teacher's targets for all the rows.
        synthetic_weights: The weights of the rows that follow the real ones.
    """

    large: LargeModel
    aim: Aim
    allowed: AllowedSums
    train: Dataset
    table: TrainingTable
    taught: Floats
    synthetic_weights: Floats
    centre: float
    unit: float

    @property
    def loss(self) -> losses.Loss:
        return loss_for(self.large)

    @property
    def is_squared(self) -> bool:
        return self.loss is losses.squared

    def scores_for_mean(self, mean: Floats) -> Floats:
        """The constant scores that give these mean targets."""
        if self.is_squared:
            return mean
        probabilities = mean.clip(1e-6, 1 - 1e-6)
        odds = probabilities if self.loss is losses.softmax else probabilities / (1 - probabilities)
        return np.asarray(np.log(odds))

    def without_synthetic_rows(self) -> "Problem":
        n_real = len(self.train)
        columns = read_only(self.table.columns[:, :n_real])
        table = evolve(self.table, columns=columns, binned=self.table.binned[:n_real])
        return evolve(self, table=table, taught=self.taught[:n_real], synthetic_weights=np.empty(0))

    def truth(self, rows: Dataset) -> Floats:
        """Rows × outputs of what the small model should give for real rows."""
        if self.aim.imitates:
            targets = _targets(self.large, self.aim, rows.X)
        else:
            n_classes = len(self.large.shell.schema.classes or [0])
            n_outputs = self.taught.shape[1]
            of_known_classes = _one_hot_or_numbers(rows)[:, :n_classes]
            targets = of_known_classes[:, -n_outputs:]  # A single output serves the last class.
        return (targets - self.centre) / self.unit


def loss_for(large: LargeModel) -> losses.Loss:
    """The loss that suits the small model's link."""
    if large.shell.schema.is_regression:
        return losses.squared
    return _LOSS_BY_LINK.get(large.shell.link, losses.squared)


def is_learned_by_scores(large: LargeModel) -> bool:
    """Whether the small model learns the sums of the large one's trees, and not its answers."""
    if large.whole is None or loss_for(large) is not losses.squared:
        return False
    return large.whole.link != "identity" or not large.whole.schema.is_regression


def aim_of(large: LargeModel, train: Dataset, validation: Dataset, *, unseen: bool) -> Aim:
    """How to learn from a model. ``unseen`` says that it was not fitted to the validation rows."""
    if large.has_own_aim:
        return Aim(imitates=True)
    sample = train.take(sample_of_rows(len(train), _SAMPLE))
    on_sample = large.answer(sample.X)
    on_validation = large.answer(validation.X)
    _check_skill(sample, on_sample)
    is_biased = _is_biased(sample, on_sample) or _is_biased(validation, on_validation)
    if train.schema.is_regression:  # If it is a sum of trees, its objective is known to be a mean.
        return Aim(imitates=is_biased and large.whole is None)
    if is_biased or not unseen:
        return Aim(imitates=is_biased)
    logits = np.log(on_validation + _LEAST_CHANCE)
    labels = _one_hot_or_numbers(validation)
    power = best_factor(losses.softmax, 0.0, logits, labels, validation.weights)
    return Aim(imitates=False, power=power)


def _is_biased(rows: Dataset, answers: Floats) -> bool:
    """Whether the answers are too high or too low on average, beyond doubt and by much."""
    shares = rows.weights / rows.weights.sum()
    labels = _one_hot_or_numbers(rows)
    bias = shares @ (answers - labels)
    spread = np.sqrt(shares @ (answers - labels - bias) ** 2)
    standard_error = spread * np.sqrt(shares @ shares)
    scale = spread
    if not rows.schema.is_regression:
        standard_error += 1 / len(rows)
        scale = np.minimum(shares @ labels, shares @ (1 - labels))
    is_beyond_doubt = np.abs(bias) > 3.5 * standard_error
    is_large = np.abs(bias) > 0.2 * scale
    return bool((is_beyond_doubt & is_large).any())


def _check_skill(rows: Dataset, answers: Floats) -> None:
    """Warn if the answers go against the targets, as they do when classes are swapped."""
    if not np.isfinite(answers).all():
        raise DataError("the model gives NaN or infinity for some training rows; leave those out")
    labels = _one_hot_or_numbers(rows)
    agreement = ((labels - labels.mean(axis=0)) * (answers - answers.mean(axis=0))).sum(axis=1)
    three_standard_errors = 3 * agreement.std() / np.sqrt(len(rows))
    if agreement.mean() < -three_standard_errors - 1e-12:
        warnings.warn(
            "the model's predictions disagree with y; check that the columns and the "
            "classes are in the order in which it was fitted",
            DataWarning,
            stacklevel=2,
        )


def problem_of(large: LargeModel, aim: Aim, allowed: AllowedSums, rows: Dataset) -> Problem:
    """The problem of learning some rows. Those that a teacher has not marked count as real."""
    is_synthetic = rows.extras.get(SYNTHETIC, np.zeros(len(rows))).astype(bool)
    n_real = int(np.count_nonzero(~is_synthetic))
    if not n_real:
        raise DataError("the teacher gave only synthetic rows; keep the real ones too")
    if is_synthetic[:n_real].any():
        rows = rows.take(np.argsort(is_synthetic, kind="stable"))
    train = rows.take(slice(n_real))

    taught = _targets(large, aim, rows.X, rows.extras.get(ANSWERS))
    if not np.isfinite(taught).all():
        raise DataError("the model gives NaN or infinity for some rows; leave those out")
    centre, unit = 0.0, 1.0
    if train.schema.is_regression:  # Standard units let one ridge serve every target.
        centre = float(taught[:n_real].mean())
        unit = float(taught[:n_real].std()) or 1.0
    table = _table(large, allowed, train, rows.X)
    standardised = (taught - centre) / unit
    return Problem(
        large, aim, allowed, train, table, standardised, rows.weights[n_real:], centre, unit
    )


def _table(large: LargeModel, allowed: AllowedSums, train: Dataset, X: Floats) -> TrainingTable:
    """The rows, with bins for the allowed columns that the large model tests."""
    schema = train.schema
    features = np.arange(len(schema.features))
    if large.whole is not None:
        # The −1, which is a leaf's feature, lets this work for a model without trees.
        tested = np.concatenate([[-1], *(tree.feature for tree in large.whole.trees)])
        features = np.unique(tested[tested >= 0])
    features = features[usable_features(allowed.limits, schema)[features]]
    narrow = evolve(schema, features=[schema.features[f] for f in features])
    bins = Bins(
        Dataset(train.X[:, features], train.y, train.weights, narrow), _BINS, limits=allowed.limits
    )
    binned = bins.of(X if len(features) == X.shape[1] else X[:, features])
    return TrainingTable(read_only(X.T), schema.arities, features, bins, binned)


def _targets(large: LargeModel, aim: Aim, X: Floats, answers: Floats | None = None) -> Floats:
    """Rows × outputs of what is taught, from the answers of a teacher or else the large model."""
    if large.whole is not None and is_learned_by_scores(large):
        return scores_for(large.whole, X)
    answers = large.answer(X) if answers is None else answers
    if aim.power != 1:
        answers = (answers + _LEAST_CHANCE) ** aim.power
        answers /= answers.sum(axis=1, keepdims=True)
    return answers[:, -len(large.shell.base) :]


def _one_hot_or_numbers(rows: Dataset) -> Array:
    if rows.schema.classes is None:
        return rows.y[:, None]
    return np.equal(rows.y[:, None], np.arange(len(rows.schema.classes))).astype(np.float64)
