"""The large model, as a compression sees it."""

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.dataset import Data, Dataset, as_dataset, conform, is_pair
from treesearch.data.schema import Schema
from treesearch.interop.asking import asking, classes_in
from treesearch.interop.importing.models import FORESTS, from_model, stock_class
from treesearch.tree.ensemble import TreeEnsemble, encode_rows, scores_for
from treesearch.tree.ensemble_rows import tidied
from treesearch.tree.links import linked

_MEANS = ("", "regression", "reg:squarederror", "reg:linear", "squared_error")
"""The objectives of numbers whose models aim at the mean."""


@frozen(eq=False)
class Teacher:
    """A fitted model.

    Attributes:
        shell: An ensemble without trees, with the columns and the link of the small model.
        whole: The model's own trees, if it is a sum of trees.
        answer: From encoded rows to rows × classes of probabilities, or a column of numbers.
        monotone: Whether it was fitted under monotonic constraints.
        weighted: Whether it is a forest that was fitted with class weights.
    """

    shell: TreeEnsemble
    whole: TreeEnsemble | None
    answer: Callable[[Floats], Floats]
    monotone: bool = False
    weighted: bool = False

    @property
    def is_forest(self) -> bool:
        source = self.shell.source
        return source is not None and source.estimator.startswith(FORESTS)

    @property
    def width(self) -> int:
        """Boosting libraries would repeat a tree of vectors for each class."""
        scalar = self.whole is not None and None not in self.whole.outputs
        return 1 if scalar else len(self.shell.base)

    @property
    def per_round(self) -> int:
        """The number of trees that it takes to serve every output."""
        return len(self.shell.base) // self.width

    @property
    def has_own_aim(self) -> bool:
        """Whether it aims at other than probabilities or means, so that labels would mislead."""
        shell = self.shell
        if shell.schema.is_regression:
            objective = shell.source.objective if shell.source else ""
            return shell.link != "identity" or objective not in _MEANS
        return shell.link in ("step", "identity") or self.weighted

    def rows(self, data: Data) -> Dataset:
        """Rows as the trees see them. Classes that the model lacks follow its own."""
        shell = self.shell
        if isinstance(data, Dataset) or not is_pair(data):
            rows = conform(shell.schema, data)
            X = tidied(shell.schema, shell.missing, rows.X)
        else:
            X = encode_rows(shell, data[0])
            # Only the targets are read here, with the rows' numbers to tell which are kept.
            numbered = evolve(shell.schema, features=Dataset.from_xy([[0]], [0]).schema.features)
            rows = conform(numbered, (np.arange(len(X))[:, None], *data[1:]))  # type: ignore[arg-type]
            X = X[rows.X[:, 0].astype(np.int64)]
        if shell.float32:
            with np.errstate(over="ignore"):
                X = X.astype(np.float32).astype(np.float64)
        return Dataset(X, rows.y, rows.weights, evolve(shell.schema, classes=rows.schema.classes))


def unwrapped(model: Any) -> Any:
    """The model inside a `FrozenEstimator`, or the best of a search over settings."""
    while type(model).__name__ == "FrozenEstimator" or hasattr(model, "best_estimator_"):
        frozen = type(model).__name__ == "FrozenEstimator"
        model = model.estimator if frozen else model.best_estimator_
    return model


def is_forest(model: Any) -> bool:
    """Whether it is one of scikit-learn's forests, fitted or not."""
    _, estimator = stock_class(model) or ("", "")
    return estimator.startswith(FORESTS) and is_sum_of_trees(model)


def is_sum_of_trees(model: Any) -> bool:
    if isinstance(model, TreeEnsemble | str | os.PathLike) or _is_ranker(model):
        return True
    found = stock_class(model)
    if found is None or not found[1].startswith("Bagging"):
        return found is not None
    members = getattr(model, "estimators_", [model.estimator])
    return members[0] is None or hasattr(members[0], "get_n_leaves")


def _is_ranker(model: Any) -> bool:
    return type(model).__name__.endswith("Ranker")


def teacher_of(model: Any, data: Data) -> Teacher:
    table = data[0] if isinstance(data, tuple | list) else None
    if isinstance(getattr(model, "ensemble_", None), TreeEnsemble):
        model = model.ensemble_
    if is_sum_of_trees(model):
        teacher = of_trees(from_model(model, table), _is_monotone(model))
        weighted = teacher.is_forest and getattr(model, "class_weight", None) is not None
        return evolve(teacher, weighted=weighted)
    check_fitted(model)
    schema = _schema_for(model, data)
    count = len(schema.classes or ())
    link = "identity" if not count else "logistic" if count == 2 else "softmax"
    shell = TreeEnsemble(schema=schema, base=np.zeros(count if count > 2 else 1), link=link)
    return Teacher(shell, None, asking(model, schema))


def of_trees(whole: TreeEnsemble, monotone: bool = False) -> Teacher:
    classes = whole.schema.classes

    def answer(X: Floats) -> Floats:
        return linked(whole.link, scores_for(whole, X), classes=classes is not None)

    monotone = monotone or bool(whole.source and json.loads(whole.source.settings).get("monotone"))
    shell = evolve(whole, trees=(), outputs=())
    if classes is not None and whole.link == "identity" and not monotone:
        # A sum of refitted leaves is no probability without a link.
        binary = len(classes) == 2
        link = "logistic" if binary else "softmax"
        shell = evolve(shell, link=link, base=np.zeros(1 if binary else len(classes)))
    return Teacher(shell, whole, answer, monotone)


def _is_monotone(model: Any) -> bool:
    """LightGBM's text says so itself."""
    library, estimator = stock_class(model) or ("", "")
    if library == "xgboost":
        booster = model if estimator == "Booster" else model.get_booster()
        trainer = json.loads(booster.save_config())["learner"]["gradient_booster"]
        return "1" in trainer.get("gbtree", trainer)["tree_train_param"]["monotone_constraints"]
    owner = model.estimators_[0] if estimator.startswith(FORESTS) else model
    signs = getattr(owner, "monotonic_cst", None)
    return bool(np.any(list(signs.values()) if isinstance(signs, dict) else signs))


def check_fitted(model: Any) -> None:
    kind = type(model).__name__
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise DataError(
            f"the model must be a fitted one with predict, or its file; got {model!r:.80}"
        )
    # Only scikit-learn's own models are sure to show that they are fitted. Others are just asked.
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    if type(last).__module__.startswith(("sklearn.", "combiners.", "treesearch.estimators")):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(last)
        except NotFittedError:
            raise DataError(f"this {kind} is not fitted; fit or load it first") from None


def classes_of(model: Any) -> Any:
    classes = classes_in(model)
    if classes is not None and np.ndim(classes[0]):
        raise DataError(f"this {type(model).__name__} is multi-output; fit one for each target")
    return classes


def predicts_classes(model: Any) -> bool:
    """A `Tree` or a `TreeEnsemble` has ``predict_proba`` whatever it predicts."""
    if isinstance(schema := getattr(model, "schema", None), Schema):
        return not schema.is_regression
    if is_sum_of_trees(model) and not hasattr(model, "fit"):
        return not from_model(model).schema.is_regression
    return classes_of(model) is not None or hasattr(model, "predict_proba")


def _schema_for(model: Any, data: Data) -> Schema:
    classes = classes_of(model)
    labelled = predicts_classes(model)
    schema = as_dataset(data, "classification" if labelled else "regression").schema
    if labelled == schema.is_regression:
        wanted = "classes" if labelled else "numbers"
        raise DataError(f"this {type(model).__name__} predicts {wanted}; give a target of those")
    return schema if classes is None else evolve(schema, classes=classes)
