"""What can enter a study beside methods: soft pruning, and scikit-learn's estimators."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.data.embedding import Embedding
from treesearch.data.frames import TableLike
from treesearch.data.labels import Label, label_array, positions_in
from treesearch.data.mixing import as_table
from treesearch.data.schema import Schema
from treesearch.fitting.last_steps import Decide
from treesearch.interop.adapter import AnyModel
from treesearch.interop.fitting import fitted_copy
from treesearch.interop.protocols import HasClasses, Predictor, ProbabilityPredictor
from treesearch.pruning import methods
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.method import Method, check_task, suits
from treesearch.pruning.soft import Shrink, VoteOfPrunings, shrink, vote_of_prunings
from treesearch.study.design import Configurable
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd


class Fittable(Predictor, Protocol):
    """The least that an estimator must have to enter a study."""

    def fit(self, X: TableLike, y: ArrayLike, /) -> object: ...


class _Ranker(Protocol):
    """A classifier whose scores order the rows, though they are no probabilities."""

    def decision_function(self, X: TableLike, /) -> ArrayLike: ...


class _OneTree(Protocol):
    """A fitted model that is one tree, of this package or of scikit-learn."""

    @property
    def tree_(self) -> object: ...


class _SklearnTree(Protocol):
    @property
    def n_leaves(self) -> int: ...

    @property
    def node_count(self) -> int: ...


class _UnfittedSearch(Protocol):
    """A search over an estimator's settings, such as ``GridSearchCV``."""

    @property
    def estimator(self) -> object: ...

    @property
    def refit(self) -> object: ...


Entrant: TypeAlias = Method | Fittable
EntrantLike: TypeAlias = Entrant | str | Callable[..., object]
"""An entrant, a method's name, a step of soft pruning, or a function that makes a method."""
_ENCODERS = ("ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


def as_entrant(given: object) -> Entrant:
    """A `Method`, or an estimator. A step of soft pruning becomes a method of that alone."""
    if implements(given, Fittable) and not isinstance(given, type):
        return given
    if given is shrink:
        given = Shrink()
    elif given is vote_of_prunings:
        given = VoteOfPrunings()
    if isinstance(given, Shrink | VoteOfPrunings | Decide):
        return evolve(methods.none(), finish=[given], name=type(given).__name__.lower())
    return as_method(given)


def _has_tags(estimator: object) -> bool:
    """Whether an estimator describes itself to scikit-learn."""
    return hasattr(estimator, "__sklearn_tags__")


def can_predict(entrant: Entrant, schema: Schema) -> bool:
    """Whether an entrant suits a target. An estimator that does not say is taken to."""
    if isinstance(entrant, Method):
        return suits(entrant, schema)
    if not _has_tags(entrant):
        return True
    from sklearn.base import is_classifier, is_regressor

    is_for_other_task = is_classifier(entrant) if schema.is_regression else is_regressor(entrant)
    return not is_for_other_task


def check_can_predict(entrant: Entrant, schema: Schema) -> None:
    """Refuse an entrant that does not suit a target."""
    if isinstance(entrant, Method):
        check_task(entrant, schema)
    elif not can_predict(entrant, schema):
        kind = "a number" if schema.is_regression else "a class"
        raise MethodError(f"a {type(entrant).__name__} cannot predict {schema.target!r}, {kind}")


@frozen(eq=False)
class FittedEntrant:
    """An estimator fitted to a fold, and the test rows as it takes them."""

    model: Predictor
    _test: TableLike
    _classes: Sequence[Label] | None

    @classmethod
    def of(cls, estimator: Fittable, train: Dataset, test: Dataset) -> "FittedEntrant":
        """Fit a copy of the estimator to the training rows."""
        check_can_predict(estimator, train.schema)
        encode = _encoder_for(estimator, train, test)
        classes = train.schema.classes
        y = train.y if classes is None else label_array(classes)[train.y]
        model = fitted_copy(
            estimator, encode(train), y, train.weights, "the estimator", train.extras
        )
        return cls(model, encode(test), classes)

    def outputs(self) -> Array:
        """The predictions for the test rows: numbers, or the positions of classes."""
        predictions = np.asarray(self.model.predict(self._test)).ravel()
        if self._classes is None:
            return predictions.astype(np.float64)
        labels, label_of_row = np.unique(predictions, return_inverse=True)
        return positions_in(self._classes, labels.tolist())[label_of_row]

    def probabilities(self, *, ranks_suffice: bool) -> Floats:
        """Test rows × classes of probabilities or, if only their order matters, of any scores."""
        name = type(self.model).__name__
        if implements(self.model, ProbabilityPredictor):
            scores = np.asarray(self.model.predict_proba(self._test))
        elif ranks_suffice and implements(self.model, _Ranker):
            scores = np.asarray(self.model.decision_function(self._test))
            if scores.ndim == 1:  # Two classes share one score, which is the second's.
                scores = np.column_stack([-scores, scores])
        else:
            raise MethodError(f"a {name} gives no probabilities; calibrate it")
        if self._classes is None or not implements(self.model, HasClasses):
            raise MethodError(f"a {name} does not name its probabilities' classes; set classes_")
        # A class that the training fold lacks gets 0.
        by_class = np.zeros((len(scores), len(self._classes)))
        by_class[:, positions_in(self._classes, list(self.model.classes_))] = scores
        return by_class

    def size(self) -> dict[str, int | None]:
        """The leaves and the nodes, which are None unless the model ends in one tree."""
        last = AnyModel(self.model).last_step.model
        tree = last.tree_ if implements(last, _OneTree) else None
        if isinstance(tree, Tree):
            return {"leaves": tree.n_leaves, "nodes": tree.n_nodes}
        if implements(tree, _SklearnTree):
            return {"leaves": int(tree.n_leaves), "nodes": tree.node_count}
        return {"leaves": None, "nodes": None}


class _Accepts(NamedTuple):
    """What an estimator can take in its table."""

    text: bool
    missing_values: bool


def _accepts(estimator: Fittable) -> _Accepts:
    """What an estimator can take, going by its tags and by any encoder or imputer inside it."""
    from sklearn.utils import get_tags

    settings = estimator.get_params() if implements(estimator, Configurable) else {}
    parts = [type(part).__name__ for part in settings.values()]
    text = any(name in _ENCODERS for name in parts)
    missing_values = any("Imputer" in name for name in parts)
    if _has_tags(estimator):
        with warnings.catch_warnings(action="ignore"):
            tags = get_tags(estimator).input_tags
        text |= tags.string
        missing_values |= tags.allow_nan
    return _Accepts(text, missing_values)


def _takes_categories(estimator: object, most_values: int) -> bool:
    """Whether it is a booster that splits on pandas categories, of up to ``most_values`` values.

    Its tags do not say.
    """
    if implements(estimator, _UnfittedSearch):
        estimator = estimator.estimator
    booster = AnyModel(estimator)
    if booster.stock_name.startswith("HistGradientBoosting"):
        is_enabled = booster.model.categorical_features is not None
        return is_enabled and most_values <= booster.model.max_bins
    if booster.library == "xgboost":
        return bool(booster.model.enable_categorical)
    return booster.library == "lightgbm"


def _encoder_for(
    estimator: Fittable, train: Dataset, test: Dataset
) -> Callable[[Dataset], TableLike]:
    """A function that gives a fold's rows in a form that the estimator can take.

    That is the table as it is, if possible. Otherwise categories are one-hot encoded, and missing
    numbers become the mean if they are not allowed.
    """
    accepts = _accepts(estimator)
    is_nominal = train.schema.nominal
    has_missing = np.isnan(train.X).any() or np.isnan(test.X).any()
    needs_filling = has_missing and not accepts.missing_values
    if accepts.text or not (is_nominal.any() or needs_filling):
        return lambda rows: as_table(train.schema, rows.X)
    if is_nominal.any() and _takes_categories(estimator, train.schema.arities.max()):
        return _with_categories
    embed = Embedding.of(train, train.weights, standardize=False)

    def one_hot(rows: Dataset) -> Floats:
        numbers = rows.X[:, ~is_nominal]
        if needs_filling:
            numbers = np.where(np.isnan(numbers), embed.centre[~is_nominal], numbers)
        # The embedding's first columns are the numbers again, but centred.
        indicators = embed(rows)[:, numbers.shape[1] :]
        return np.hstack([numbers, indicators])

    return one_hot


def _with_categories(rows: Dataset) -> "pd.DataFrame":
    """A frame with text as pandas categories, and dates and booleans as numbers.

    The categories are numbered, since XGBoost damages some labels.
    """
    import pandas as pd

    table: pd.DataFrame = as_table(rows.schema, rows.X)
    for name, feature, column in zip(list(table), rows.schema.features, rows.X.T, strict=True):
        if feature.values is None:
            table[name] = column
        elif table[name].dtype.kind == "b":
            table[name] = table[name].astype(float)
        else:
            codes = np.nan_to_num(column, nan=-1).astype(np.int64)
            categories = range(len(feature.values))
            table[name] = pd.Categorical.from_codes(codes, categories, feature.ordered)
    return table
