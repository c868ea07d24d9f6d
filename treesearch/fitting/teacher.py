"""Teachers, which let a search learn from more rows than there are."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.declarations import implements
from treesearch.core.errors import (
    DataError,
    MethodError,
    check_count_or_auto,
    check_number,
    check_whole,
    name_of,
    validator,
)
from treesearch.core.values import Array, Floats, Ints, fields_may_be_added, sealed
from treesearch.data.dataset import Dataset
from treesearch.data.mixing import mixed_rows, towards_neighbours
from treesearch.fitting.default_forest import forest_answers, rank_encoder
from treesearch.fitting.evidence import Evidence
from treesearch.growing.screening import LEAST_COLUMNS, on_columns, useful_columns
from treesearch.interop.adapter import Answers, AnyModel
from treesearch.interop.protocols import Predictor

Teaching: TypeAlias = Callable[[Evidence], Dataset]
"""Any teacher: a function from the evidence to the rows that the search is to learn from."""

SYNTHETIC, ANSWERS = "synthetic", "answers"
"""The extras by which a teacher tells a compression which rows it made up, and what to learn."""

_LEAST_SHARE = 0.1
"""A class with less of a synthetic row than this is kept only by chance, to keep the rows few."""
_MOST_COLUMNS = 200
_MOST_CELLS = 8_000_000
"""Where "auto" chooses columns, the synthetic rows have at most this many cells."""


class FollowsModel(Protocol):
    """A teacher that follows a fitted model. A result then says how often it agrees with that."""

    @property
    def model(self) -> Predictor | None:
        """The model, or None."""


class SizesItsRows(Protocol):
    """A teacher that says what it will do with a table, before it makes any rows for a tree."""

    def chosen_columns(self, train: Dataset) -> Ints | None:
        """The columns that it learns from, or None for all."""

    def rows_given(self, train: Dataset) -> int:
        """About how many rows it will return."""


class _Synthetic(NamedTuple):
    X: Floats
    copied: Ints  # The training row that each started as.
    columns: Ints | None = None  # If X has only these, the others are as in the copied rows.

    def in_full(self, train: Dataset) -> Floats:
        if self.columns is None:
            return self.X
        X = train.X[self.copied]
        X[:, self.columns] = self.X
        return X


def _check_model(name: str, model: object) -> None:
    if isinstance(model, type) or not implements(model, Predictor):
        raise MethodError(f"the teacher must be a fitted model with predict; got {model!r}")


@fields_may_be_added
@frozen
class Teacher:
    """Gives a search synthetic rows beside the real ones, labelled by a stronger model.

    A synthetic row lies between a training row and a neighbour, with a few cells taken from any
    rows. A tree is searched for on all the rows, but comes back with the counts of the real ones.
    A leaf with few of those predicts what it was taught.

    Attributes:
        model: A fitted model that takes the same columns. By default it is the large model of a
            compression, and for a tree a small forest is fitted.
        rows: The most synthetic rows.
        per_row: The most synthetic rows for each real one.
        keeps_up: Whether a table of more than ``rows`` rows still gets one for each.
        neighbours: How many nearest rows a row may be drawn towards; with 0, it is only copied.
        swap: The chance that a cell is any other row's.
        weight: The synthetic rows' weight in all, as a multiple of the real rows'.
        columns: For a tree, how many columns are mixed and given to the default forest; the most
            useful are chosen first. None is all. "auto" is a twentieth of the rows, from 64 to
            200, if the table has over twice as many.
    """

    model: Predictor | None = field(
        default=None, validator=validator(_check_model, optional=True), eq=id
    )
    rows: int = field(default=12_000, kw_only=True, validator=validator(check_whole, 1))
    per_row: int = field(default=30, kw_only=True, validator=validator(check_whole, 1))
    keeps_up: bool = field(default=False, kw_only=True)
    neighbours: int = field(default=15, kw_only=True, validator=validator(check_whole, 0))
    swap: float = field(default=0.05, kw_only=True, validator=validator(check_number, 0, 1))
    weight: float = field(
        default=2.0, kw_only=True, validator=validator(check_number, 0, strict=True)
    )
    columns: int | Literal["auto"] | None = field(
        default="auto", kw_only=True, validator=validator(check_count_or_auto, optional=True)
    )

    needs: ClassVar[str] = "train"

    @property
    def any_columns(self) -> bool:
        """Whether it chooses its own columns, and has no model that was fitted to them all."""
        return self.model is None and self.columns is not None

    def __call__(self, evidence: Evidence) -> Dataset:
        """The real rows and then the synthetic ones, which have the extras of the rows they copy.

        For a tree, which counts cases, a synthetic row is shared among the classes by the model's
        probabilities. A compression gets those whole, in the extras "answers" and "synthetic".
        """
        train = evidence.train
        if train is None:
            raise MethodError("a teacher needs train=, the rows that the tree was grown from")
        if evidence.large_model is not None:
            count = self._count(train, evidence.goal.max_synthetic)
            answer = evidence.large_model
            if self.model is not None:
                answer = AnyModel(self.model).checked_answers(train)
            return self._with_answers(train, self._make_rows(train, count, evidence.seed), answer)

        columns = self.chosen_columns(train)
        narrow = train if columns is None else on_columns(train, columns)
        count = self._count_for_a_tree(train, evidence.goal.max_synthetic)
        synthetic = self._make_rows(narrow, count, evidence.seed)._replace(columns=columns)
        if self.model is None:
            answers = forest_answers(narrow, synthetic.X, evidence.seed)
        else:
            answers = AnyModel(self.model).checked_answers(train)(synthetic.in_full(train))
        return self._as_cases(train, synthetic, _checked(answers), evidence.seed)

    def chosen_columns(self, train: Dataset) -> Ints | None:
        """The positions of the columns that are mixed for a tree, or None for all."""
        count = self._n_chosen(train)
        return None if count is None else useful_columns(train, count)

    def rows_given(self, train: Dataset) -> int:
        """About how many rows a tree gets. A synthetic one is repeated for each likely class."""
        n_repeats = min(len(train.schema.classes or [0]), 3)
        return len(train) + n_repeats * self._count_for_a_tree(train, None)

    def _n_chosen(self, train: Dataset) -> int | None:
        """How many columns to choose for a tree, or None to use them all."""
        n_columns = train.X.shape[1]
        if self.columns == "auto":
            count = min(max(len(train) // 20, LEAST_COLUMNS), _MOST_COLUMNS)
            return count if n_columns > 2 * count else None
        return self.columns if self.columns and n_columns > self.columns else None

    def _count(self, train: Dataset, cap: int | None) -> int:
        """The number of synthetic rows."""
        most = max(self.rows, len(train)) if self.keeps_up else self.rows
        count = min(most, self.per_row * len(train))
        return min(count, cap) if cap else count

    def _count_for_a_tree(self, train: Dataset, cap: int | None) -> int:
        count = self._count(train, cap)
        if self.columns != "auto" or self._n_chosen(train) is None:
            return count
        return min(count, max(_MOST_CELLS // train.X.shape[1], 1))

    def _make_rows(self, train: Dataset, count: int, seed: int) -> _Synthetic:
        """Synthetic rows without labels. Cells that were not swapped move towards a neighbour."""
        X, copied = mixed_rows(train, count, self.swap, seed)
        if self.neighbours:
            places = rank_encoder(train)(train.X)
            moved = towards_neighbours(train, places, copied, self.neighbours, seed + 1)
            original = train.X[copied]
            not_swapped = (original == X) | (np.isnan(X) & np.isnan(original))
            np.copyto(X, moved, where=not_swapped)
        return _Synthetic(X, copied)

    def _as_cases(
        self, train: Dataset, synthetic: _Synthetic, answers: Floats, seed: int
    ) -> Dataset:
        """All the rows, with a synthetic one repeated for each class that has a share of it.

        Together they weigh what the real rows did, so that a penalty means what it did.
        """
        count = len(synthetic.X)
        y: Array
        if train.schema.is_regression:
            repeated = np.arange(count)
            y = answers[:, 0]
            shares = np.ones(count)
        else:
            # A share below the least is kept with a chance in proportion to it, and then counts
            # as the least. So each class keeps its weight on average.
            draws = np.random.default_rng(seed).random(answers.shape) * _LEAST_SHARE
            repeated, y = np.nonzero(answers > draws)
            shares = np.maximum(answers[repeated, y], _LEAST_SHARE)
        # However few the synthetic rows are, none weighs more than the average real row.
        weight_of_each = train.weights.sum() * min(self.weight / count, 1 / len(train))
        weights = np.append(train.weights, shares * weight_of_each)
        originals = np.append(np.arange(len(train)), synthetic.copied[repeated])
        X = train.X.take(originals, axis=0)
        mixed = slice(None) if synthetic.columns is None else synthetic.columns
        X[len(train) :, mixed] = synthetic.X[repeated]
        return evolve(
            train,
            X=sealed(X),
            y=np.append(train.y, y),
            weights=weights * (train.weights.sum() / weights.sum()),
            extras=train.extras.take(originals),
            groups=None,
        )

    def _with_answers(self, train: Dataset, synthetic: _Synthetic, answer: Answers) -> Dataset:
        """All the rows, each once, with the model's answers for all of them as an extra."""
        X = sealed(np.concatenate([train.X, synthetic.X]))
        answers = _checked(answer(X))
        is_synthetic = np.arange(len(X)) >= len(train)
        made_up = answers[is_synthetic]
        y = made_up[:, 0] if train.schema.is_regression else made_up.argmax(axis=1)
        weight_of_each = self.weight * train.weights.sum() / len(y)
        originals = np.append(np.arange(len(train)), synthetic.copied)
        return evolve(
            train,
            X=X,
            y=np.append(train.y, y),
            weights=np.append(train.weights, np.full(len(y), weight_of_each)),
            extras=train.extras.take(originals) | {SYNTHETIC: is_synthetic, ANSWERS: answers},
            groups=None,
        )


def _checked(answers: Floats) -> Floats:
    if not np.isfinite(answers).all():
        raise DataError(
            "the model gives NaN or infinity for training rows, or for rows that mix their cells; "
            "give a model that answers for any such row"
        )
    return answers


def as_teacher(teacher: Teaching | Predictor | None) -> Teaching | None:
    """A function as it is, and a fitted model inside a `Teacher`."""
    if teacher is None or (callable(teacher) and not implements(teacher, Predictor)):
        return teacher
    return Teacher(teacher)


def taught_rows(teacher: Teaching, evidence: Evidence) -> Dataset:
    """Call a teacher, and check that it gives rows."""
    rows = teacher(evidence)
    if not isinstance(rows, Dataset):
        raise MethodError(f"the teacher {name_of(teacher)} must give a Dataset; got {rows!r}")
    return rows
