"""What a small model is to learn: real and mixed rows, their labels and the teacher's answers."""

import warnings
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from combiners.compression import losses
from combiners.compression.calibration import best_factor
from combiners.compression.objective import Table
from combiners.compression.teachers import Teacher
from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import Array, Floats, read_only
from treesearch.data.dataset import Dataset
from treesearch.data.mixing import mixed_rows
from treesearch.growing.binning import Bins
from treesearch.tree.ensemble import scores_for

MIXED_PER_ROW, MIXED_ROWS, SWAP = 10, 15_000, 0.2
"""A table of more rows than this gets one mixed row for each."""
_BINS = 127
_LOSSES = {"logistic": losses.logistic, "one-versus-all": losses.logistic}
_LOSSES |= {"softmax": losses.softmax}
_LEAST_CHANCE = 1e-4
_SAMPLE = 20_000


class Aim(NamedTuple):
    """How a teacher is learnt from.

    Attributes:
        imitates: Whether the labels are left out, since they would undo what the teacher was told,
            such as class weights or a quantile.
        power: The teacher's probabilities are raised to this. A forest's are too timid.
    """

    imitates: bool
    power: float = 1.0


@frozen(eq=False)
class Problem:
    """Scores here are the ensemble's less ``centre`` and over ``unit``.

    Attributes:
        train: The real rows, which come first in ``table``.
        taught: The teacher's targets for all the rows.
    """

    teacher: Teacher
    aim: Aim
    train: Dataset
    table: Table
    taught: Floats
    centre: float
    unit: float

    @property
    def loss(self) -> losses.Loss:
        return loss_for(self.teacher)

    @property
    def is_squared(self) -> bool:
        return self.loss is losses.squared

    def scores_for_mean(self, mean: Floats) -> Floats:
        """The constant scores that give these mean targets."""
        if self.is_squared:
            return mean
        shares = mean.clip(1e-6, 1 - 1e-6)
        odds = shares if self.loss is losses.softmax else shares / (1 - shares)
        return np.asarray(np.log(odds))

    def truth(self, rows: Dataset) -> Floats:
        """Rows × outputs of what the small model should give for real rows."""
        if self.aim.imitates:
            targets = _targets(self.teacher, self.aim, rows.X)
        else:
            known = len(self.teacher.shell.schema.classes or [0])
            targets = _labels(rows)[:, :known][:, -self.taught.shape[1] :]
        return (targets - self.centre) / self.unit


def loss_for(teacher: Teacher) -> losses.Loss:
    shell = teacher.shell
    return losses.squared if shell.schema.is_regression else _LOSSES.get(shell.link, losses.squared)


def aim_of(teacher: Teacher, train: Dataset, held: Dataset, *, unseen: bool) -> Aim:
    """``unseen`` says whether the teacher was fitted without the rows ``held``."""
    if teacher.has_own_aim:
        return Aim(imitates=True)
    sample = train.take(slice(None, None, 1 + len(train) // _SAMPLE))
    samples = [(rows, teacher.answer(rows.X)) for rows in (sample, held)]
    _check_skill(*samples[0])
    if train.schema.is_regression:
        return Aim(teacher.whole is None and any(_is_biased(*sample) for sample in samples))
    if any(_is_biased(*sample) for sample in samples):
        return Aim(imitates=True)
    if not unseen:
        return Aim(imitates=False)
    logits = np.log(samples[1][1] + _LEAST_CHANCE)
    return Aim(False, best_factor(losses.softmax, 0.0, logits, _labels(held), held.weights))


def _is_biased(rows: Dataset, answers: Floats) -> bool:
    """Whether the answers are too high or too low on average, beyond doubt and by much."""
    shares = rows.weights / rows.weights.sum()
    labels = _labels(rows)
    bias = shares @ (answers - labels)
    spread = np.sqrt(shares @ (answers - labels - bias) ** 2)
    usual = (
        spread if rows.schema.is_regression else np.minimum(shares @ labels, shares @ (1 - labels))
    )
    doubt = spread * np.sqrt(shares @ shares) + (not rows.schema.is_regression) / len(rows)
    return bool(((np.abs(bias) > 3.5 * doubt) & (np.abs(bias) > 0.2 * usual)).any())


def _check_skill(rows: Dataset, answers: Floats) -> None:
    if not np.isfinite(answers).all():
        raise DataError("the model gives NaN or infinity for some training rows; leave those out")
    labels = _labels(rows)
    agreement = ((labels - labels.mean(axis=0)) * (answers - answers.mean(axis=0))).sum(axis=1)
    if agreement.mean() < -3 * agreement.std() / np.sqrt(len(rows)) - 1e-12:
        warnings.warn(
            "the model's answers go against these targets; check that the columns and the "
            "classes are in the order in which it was fitted",
            DataWarning,
            stacklevel=2,
        )


def problem_of(teacher: Teacher, aim: Aim, train: Dataset, seed: int) -> Problem:
    count = min(MIXED_PER_ROW * len(train), max(MIXED_ROWS, len(train)))
    X = np.concatenate([train.X, mixed_rows(train, count, SWAP, seed)[0]])
    taught = _targets(teacher, aim, X)
    if not np.isfinite(taught).all():
        raise DataError(
            "the model gives NaN or infinity for rows that mix the cells of training rows; "
            "give a model that answers for any such row"
        )
    centre, unit = 0.0, 1.0
    if train.schema.is_regression:  # Standard units let one ridge serve every target.
        centre = float(taught[: len(train)].mean())
        unit = float(taught[: len(train)].std()) or 1.0
    table = _table(teacher, train, X)
    return Problem(teacher, aim, train, table, (taught - centre) / unit, centre, unit)


def _table(teacher: Teacher, train: Dataset, X: Floats) -> Table:
    """A column that the model never tests is not brought in."""
    schema = train.schema
    features = np.arange(len(schema.features))
    if teacher.whole is not None:
        features = np.unique(np.concatenate([[-1], *(t.feature for t in teacher.whole.trees)]))[1:]
    narrow = evolve(schema, features=[schema.features[f] for f in features])
    bins = Bins(Dataset(train.X[:, features], train.y, train.weights, narrow), _BINS)
    binned = bins.of(X if len(features) == X.shape[1] else X[:, features])
    return Table(read_only(X.T), schema.arities, features, bins, binned)


def _targets(teacher: Teacher, aim: Aim, X: Floats) -> Floats:
    if teacher.whole is not None and loss_for(teacher) is losses.squared:
        return scores_for(teacher.whole, X)
    answers = teacher.answer(X)
    if aim.power != 1:
        answers = (answers + _LEAST_CHANCE) ** aim.power
        answers /= answers.sum(axis=1, keepdims=True)
    return answers[:, -len(teacher.shell.base) :]


def _labels(rows: Dataset) -> Array:
    if rows.schema.classes is None:
        return rows.y[:, None]
    return np.equal(rows.y[:, None], np.arange(len(rows.schema.classes))).astype(np.float64)
