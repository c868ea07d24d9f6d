"""The one adapter for other libraries' models: what a model is, and what it predicts for rows."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.declarations import declared, implements
from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.data.frames import TableLike, as_frame, is_frame
from treesearch.data.labels import Label, positions_in
from treesearch.data.mixing import as_table
from treesearch.data.sampling import sample_of_rows
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.importing.models import FORESTS, from_model, stock_class
from treesearch.interop.protocols import (
    HasClasses,
    HasColumnNames,
    HasSchema,
    HasSteps,
    ParameterSearch,
    Predictor,
    ProbabilityPredictor,
)
from treesearch.tree.tree import Tree

Answers: TypeAlias = Callable[[Floats], Floats]
"""From encoded rows to a model's rows × classes of probabilities, or its one column of numbers."""

_CHECKED_ROWS = 20_000
"""The order of a model's classes is checked on at most this many rows."""


class AnyModel:
    """A model of any library, fitted or not.

    Attributes:
        model: The model itself, taken out of any `FrozenEstimator` or search over settings.
        library: "xgboost", "lightgbm" or "sklearn" if its trees can be read, and else "".
        stock_name: The name of that library's nearest class, or "".
        role: What messages call it beside its name.
    """

    def __init__(self, model: object, role: str = "the teacher") -> None:
        self.role = role
        self.model: Any = _unwrapped(model)
        self.library, self.stock_name = stock_class(self.model) or ("", "")

    @property
    def name(self) -> str:
        """What messages call it."""
        return type(self.model).__name__

    @property
    def last_step(self) -> "AnyModel":
        """The model at the end of a pipeline, or this one."""
        if implements(self.model, HasSteps):
            return AnyModel(self.model.steps[-1][1]).last_step
        return self

    @property
    def is_sum_of_trees(self) -> bool:
        """Whether `from_model` is the way to read it, though that may still refuse it."""
        if isinstance(self.model, TreeEnsemble | str | os.PathLike) or self.name.endswith("Ranker"):
            return True
        if not self.stock_name.startswith("Bagging"):
            return bool(self.library)
        # Bagging takes any model. Unfitted, it has only its setting, in which None means a tree.
        member = getattr(self.model, "estimators_", [self.model.estimator])[0]
        return member is None or hasattr(member, "get_n_leaves")

    @property
    def is_catboost(self) -> bool:
        """Whether it is CatBoost's, of which `from_model` reads some models and refuses others."""
        return any(kind.__module__.startswith("catboost.") for kind in type(self.model).__mro__)

    @property
    def is_forest(self) -> bool:
        """Whether it is one of scikit-learn's forests."""
        return self.stock_name.startswith(FORESTS) and self.is_sum_of_trees

    @property
    def is_sklearn_tree(self) -> bool:
        """Whether it is one of scikit-learn's single trees."""
        return any(kind.__name__ == "BaseDecisionTree" for kind in type(self.model).__mro__)

    @property
    def own_trees(self) -> Tree | TreeEnsemble | None:
        """The `Tree` or `TreeEnsemble` that it is, or that it holds as one of our estimators."""
        for held in (self.model, declared(self.model, "ensemble_"), declared(self.model, "tree_")):
            if isinstance(held, Tree | TreeEnsemble):
                return held
        return None

    @property
    def has_probabilities(self) -> bool:
        """Whether a classifier gives probabilities as well as labels."""
        return implements(self.model, ProbabilityPredictor)

    @property
    def classes(self) -> Sequence[Label] | None:
        """Its classes in its own order, or None if it names none."""
        classes: Sequence[Label] | Array | None = None
        if implements(self.model, HasClasses):
            classes = self.model.classes_
        elif implements(self.model, HasSchema) and isinstance(self.model.schema, Schema):
            classes = self.model.schema.classes
        if classes is None or len(classes) == 0:
            return None
        if np.ndim(classes[0]):
            raise DataError(f"this {self.name} is multi-output; fit one for each target")
        return classes.tolist() if isinstance(classes, np.ndarray) else list(classes)

    @property
    def predicts_classes(self) -> bool:
        """Whether it is a classifier."""
        # A `Tree` or a `TreeEnsemble` has predict_proba whatever it predicts.
        if implements(self.model, HasSchema) and isinstance(self.model.schema, Schema):
            return not self.model.schema.is_regression
        if self.is_sum_of_trees and not hasattr(self.model, "fit"):  # A booster, or a file.
            return not from_model(self.model).schema.is_regression
        return self.classes is not None or implements(self.model, ProbabilityPredictor)

    @property
    def column_names(self) -> list[str] | None:
        """The names of the columns that it was fitted on, if it kept them."""
        if implements(self.model, HasColumnNames):
            return list(self.model.feature_names_in_)
        return None

    def check_fitted(self) -> None:
        """Refuse what is no model, or is plainly not fitted."""
        if isinstance(self.model, type) or not implements(self.model, Predictor):
            raise DataError(
                f"the model must be a fitted one with predict, or its file; got {self.model!r:.80}"
            )
        # Only scikit-learn's own models are sure to show that they are fitted.
        last = self.last_step.model
        if type(last).__module__.startswith(("sklearn.", "combiners.", "treesearch.")):
            from sklearn.base import BaseEstimator
            from sklearn.exceptions import NotFittedError
            from sklearn.utils.validation import check_is_fitted

            try:
                if isinstance(last, BaseEstimator):
                    check_is_fitted(last)
            except NotFittedError:
                raise DataError(f"this {self.name} is not fitted; fit or load it first") from None

    def answers(self, schema: Schema) -> Answers:
        """Return a function that asks the model about rows encoded under a schema."""
        asked = self._best_to_ask(schema)

        def answer(X: Floats) -> Floats:
            outputs = asked._predict(schema, X)
            if schema.classes is None:
                return outputs.astype(np.float64).reshape(len(X), 1)
            return asked._as_probabilities(outputs, schema.classes)

        return answer

    def checked_answers(self, train: Dataset) -> Answers:
        """As `answers`, but a model of the other task, or of swapped classes, is refused."""
        asked = self._best_to_ask(train.schema)
        answer = asked.answers(train.schema)
        classes = train.schema.classes
        if asked.classes is None:
            return answer
        if classes is None:
            raise DataError(
                f"the teacher, a {asked.name}, predicts classes, but the target is a number; "
                "give a regressor, or a target of classes"
            )
        order = other_order(answer, train) if are_codes(asked.classes, classes) else None
        if order:
            listed = ", ".join(f"{code} is {label}" for code, label in enumerate(order[:5]))
            raise DataError(
                f"the teacher's classes are numbers, and seem to mean {listed}, which is not the "
                "order of these labels; give the target as the numbers that it was fitted on"
            )
        return answer

    def prepared(self, rows: TableLike | Dataset) -> tuple["AnyModel", TableLike | Dataset]:
        """The model to ask about a user's rows, and the table to give it."""
        if isinstance(rows, Dataset):
            asked = self._best_to_ask(rows.schema)
            if asked.own_trees is asked.model:
                return asked, rows
            return asked, asked._own_columns(as_table(rows.schema, rows.X))
        if self.stock_name == "Booster":
            ensemble = from_model(self.model, rows if is_frame(rows) else None)
            return AnyModel(ensemble, self.role), rows
        return self, self._own_columns(rows)

    def predict(self, table: TableLike | Dataset) -> Array:
        """What the model's own ``predict`` gives for a `prepared` table."""
        return self._call(self.model.predict, table)

    def outputs(self, table: TableLike | Dataset, classes: Sequence[Label] | None) -> Array:
        """Each row's number, or the position of its label among ``classes``."""
        predicted = self.predict(table)
        if predicted.size != len(predicted):
            raise DataError(f"this {self.name} is multi-output; fit one for each target")
        if classes is None:
            return predicted.astype(np.float64).ravel()
        return np.asarray(self._as_probabilities(predicted.ravel(), classes).argmax(axis=1))

    def probabilities(self, table: TableLike | Dataset, classes: Sequence[Label]) -> Floats:
        """Rows × ``classes``, for a `prepared` table."""
        return self._as_probabilities(self._call(self.model.predict_proba, table), classes)

    def _best_to_ask(self, schema: Schema) -> "AnyModel":
        """The model or, where its own ``predict`` would misread the rows, its imported trees."""
        if self.stock_name == "Booster":  # It gives neither labels nor all the probabilities.
            return AnyModel(from_model(self.model), self.role)
        # These libraries go by their columns' types, which rows from a file do not have.
        has_types = not schema.named or any(feature.held for feature in schema.features)
        if self.library in ("xgboost", "lightgbm") and not has_types:
            with suppress(DataError):
                return AnyModel(from_model(self.model), self.role)
        return self

    def _predict(self, schema: Schema, X: Floats) -> Array:
        """The model's probabilities if it has any, and else its labels or numbers."""
        table = self._own_columns(as_table(schema, X))
        if not schema.is_regression and self.has_probabilities:
            return self._call(self.model.predict_proba, table)
        return self.predict(table)

    def _own_columns(self, table: TableLike) -> TableLike:
        """A data frame with just the model's columns, in its order, if it has them all."""
        if self.column_names is None or not is_frame(table):
            return table
        frame = as_frame(table)
        # LightGBM would take the columns as they come, and spells spaces as underscores.
        columns = {str(name).replace(" ", "_"): name for name in frame.columns}
        columns |= {name: name for name in frame.columns}
        if not columns.keys() >= set(self.column_names):
            return table
        selected: TableLike = frame[[columns[name] for name in self.column_names]].to_native()
        return selected

    def _call(self, method: Callable[..., ArrayLike], table: TableLike | Dataset) -> Array:
        """Call one of the model's methods, and say what to do if it fails."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*feature names")
                return np.asarray(method(table))
        except Exception as error:  # A user's model may raise anything.
            fix = "fit it on the same columns, in a Pipeline if they need encoding"
            if type(error).__name__ == "NotFittedError":
                fix = "fit it first"
            raise DataError(
                f"{self.role}, a {self.name}, cannot predict these rows ({error}); {fix}"
            ) from error

    def _as_probabilities(self, outputs: Array, classes: Sequence[Label]) -> Floats:
        """Its probabilities or labels as rows × ``classes``."""
        labels = self.classes or classes
        if outputs.ndim == 1:
            labels, outputs = self._one_hot(outputs)
        if are_codes(labels, classes):
            columns = np.arange(len(classes))
        else:
            columns = positions_in(classes, labels)
        if (columns < 0).any() or len(columns) != outputs.shape[1]:
            raise DataError(
                f"{self.role}'s classes {list(labels)[:5]} are not the data's {list(classes[:5])}; "
                "fit it on the same labels"
            )
        probabilities = np.zeros((len(outputs), len(classes)))
        probabilities[:, columns] = outputs
        return probabilities

    def _one_hot(self, predicted: Array) -> tuple[Sequence[Label], Floats]:
        """Predicted labels as rows × labels of 0 and 1, with the label of each column."""
        labels = self.classes
        if predicted.dtype.kind == "f" and labels is None and (predicted % 1).any():
            raise DataError(
                f"{self.role}, a {self.name}, predicts numbers, but the target has "
                "classes; give a classifier, or a numeric target"
            )
        distinct, which = np.unique(predicted, return_inverse=True)
        if labels is None or (positions_in(labels, distinct.tolist()) < 0).any():
            labels = list(distinct.tolist())
        columns = positions_in(labels, distinct.tolist())[which]
        return labels, np.eye(len(labels))[columns]


def _unwrapped(model: Any) -> object:
    """The model inside any `FrozenEstimator` or fitted search over settings, however nested."""
    while True:
        if type(model).__name__ == "FrozenEstimator":
            model = model.estimator
        elif implements(model, ParameterSearch):
            model = model.best_estimator_
        else:
            return model


def are_codes(labels: Sequence[Label], classes: Sequence[Label]) -> bool:
    """Whether a model's labels are just the positions of the data's classes."""
    none_in_common = (positions_in(classes, labels) < 0).all()
    return bool(none_in_common) and list(labels) == list(range(len(classes)))


def other_order(answer: Answers, rows: Dataset) -> list[Label] | None:
    """The label that each of a model's columns seems to stand for, or None if they seem in order.

    Columns are matched to classes by the rows on which they get high probabilities.
    """
    from scipy.optimize import linear_sum_assignment

    rows = rows.take(sample_of_rows(len(rows), _CHECKED_ROWS))
    probabilities = answer(rows.X)
    classes = rows.schema.classes or ()
    # Classes × columns: how much more than usual each column gets on the rows of each class.
    affinity = np.zeros((len(classes), len(classes)))
    np.add.at(affinity, rows.y, probabilities - probabilities.mean(axis=0))
    labels, columns = linear_sum_assignment(affinity, maximize=True)
    best = affinity[labels, columns].sum()
    in_order = affinity.trace()
    # Another order may win a little by chance, so it must lead by a tenth and by one row's worth.
    if best - in_order <= 0.1 * best + 1:
        return None
    return [classes[label] for label in columns.argsort()]
