"""Any fitted ensemble of trees, or its file, as a `TreeEnsemble`.

Every method needs `stock_class`, so the readers are imported only when a model is read.
"""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from treesearch.core.errors import DataError, LimitError, TreesearchError
from treesearch.data.frames import TableLike
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.loading import load
from treesearch.interop import lightgbm_format, xgboost_format
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.training_frame import columns_of
from treesearch.interop.protocols import Predictor
from treesearch.io import model_formats
from treesearch.io.files import PathLike
from treesearch.tree.storage import MALFORMED, content_of, problem_in
from treesearch.tree.tree import Tree

FORESTS = ("RandomForest", "ExtraTrees", "Bagging")
ESTIMATORS = {
    "xgboost": xgboost_format.ESTIMATORS,
    "lightgbm": lightgbm_format.ESTIMATORS,
    "sklearn": tuple(
        family + task
        for family in (*FORESTS, "GradientBoosting", "HistGradientBoosting")
        for task in ("Classifier", "Regressor")
    ),
}
_WHAT_IS_READ = (
    "XGBoost, LightGBM, CatBoost, or scikit-learn's gradient boosting, forests or bagging"
)


class NativeClass(NamedTuple):
    """A class of another library that can be both read and written."""

    library: str
    name: str


def stock_class(model: object) -> NativeClass | None:
    """Return the model's nearest native class, if it has one. No library is imported for it."""
    for library, name in _ancestry(model):
        if name in ESTIMATORS.get(library, ()):
            return NativeClass(library, name)
    return None


def _ancestry(model: object) -> list[tuple[str, str]]:
    """The top package and the name of the model's class and of its bases, nearest first."""
    return [(kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__]


def from_model(model: object, X: TableLike | None = None) -> TreeEnsemble:
    """An ensemble that predicts as a fitted model does. The model is left as it is.

    A live model is asked about probe rows, and is refused if its answers differ from the
    ensemble's. A file cannot be asked, so a newer version or an unknown field gives a warning.

    Args:
        model: A model of XGBoost, LightGBM or CatBoost, or the path of its saved file; or
            scikit-learn's gradient boosting, random forest, extra trees or bagging of trees.
        X: The training data frame, or some of its rows. It supplies what a library forgets:
            spaces in names, the labels of categories, and which columns have them.
            An error or a warning says when it is needed.

    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from_model(GradientBoostingRegressor(n_estimators=3).fit([[0], [1]], [0, 1]))
    TreeEnsemble(3 trees, 9 nodes, identity link)
    """
    if isinstance(model, TreeEnsemble):
        return model
    if isinstance(model, str | os.PathLike):
        opened = open_model(model, X)
        if not isinstance(opened, TreeEnsemble):
            raise DataError(f"{model} holds a single tree; open it with load")
        return opened
    try:
        return _from_live_model(model, X)
    except TreesearchError:
        raise
    except MALFORMED as error:
        raise DataError(
            f"this {type(model).__name__} is not laid out as expected ({problem_in(error)}); "
            "upgrade treesearch, or use a version of its library that the manual lists"
        ) from error


def _from_live_model(model: object, X: TableLike | None) -> TreeEnsemble:
    from treesearch.interop.importing import catboost_json, lightgbm_text, xgboost_json

    for library, name in _ancestry(model):
        if library == "catboost" and name in catboost_json.ESTIMATORS:
            return catboost_json.from_catboost(model, name, X)
    native = stock_class(model)
    if native is None:
        raise DataError(_refusal(model))
    if not _is_fitted(model, native):
        raise DataError(f"this {type(model).__name__} is not fitted; fit or load it first")
    if native.library == "xgboost":
        return xgboost_json.from_xgboost(model, native.name, columns_of(X))
    if native.library == "lightgbm":
        return lightgbm_text.from_lightgbm(model, native.name, columns_of(X))
    from treesearch.interop.importing.sklearn_models import from_estimator

    return from_estimator(model, native.name)


def _is_fitted(model: Any, native: NativeClass) -> bool:
    if native.library == "sklearn":
        return "estimators_" in vars(model) or "_predictors" in vars(model)
    if native.name != "Booster":
        return bool(model.__sklearn_is_fitted__())
    try:
        return native.library == "lightgbm" or model.num_features() > 0
    except ValueError:  # XGBoost refuses any question to an empty booster.
        return False


def _refusal(model: object) -> str:
    """Why a model that has no native class is not read, and what to do."""
    name = type(model).__name__
    ancestry = _ancestry(model)
    is_ours = ancestry[0][0] in ("treesearch", "combiners")
    holders = [field for field in ("ensemble_", "tree_") if is_ours and hasattr(model, field)]
    if name.endswith("Ranker"):
        return f"this {name} is a ranker; give a classifier or regressor"
    if ("sklearn", "BaseDecisionTree") in ancestry:
        fix = "convert a single tree with from_sklearn"
    elif isinstance(model, Tree):
        fix = "it is a single tree, which predicts and exports as it is"
    elif holders:
        fix = f"use its {holders[0]} as it is"
    elif hasattr(model, "steps"):
        fix = "give its last step, and transform the rows by the others"
    elif hasattr(model, "best_estimator_"):
        fix = "give its best_estimator_"
    elif isinstance(model, Predictor):
        fix = f"give {_WHAT_IS_READ}; or let compress learn trees from this model's predictions"
    else:
        fix = f"give {_WHAT_IS_READ}"
    return f"a {name} cannot be read as a sum of trees; {fix}"


def is_pickle(content: bytes) -> bool:
    """Whether it starts as a pickle does, or as one that joblib has compressed."""
    return model_formats.format_of(content) is model_formats.PICKLE


def open_model(path: PathLike, X: TableLike | None = None) -> Tree | TreeEnsemble:
    """Return a saved tree or ensemble, or the ensemble in another library's file."""
    from treesearch.interop.importing import catboost_json, lightgbm_text, ubjson, xgboost_json

    content = content_of(path)
    file_format = model_formats.format_of(content)
    if file_format is None and b'"treesearch-' in content:
        saved: Tree | TreeEnsemble = load(path)
        return saved
    if file_format is None:
        raise DataError(
            f"{path} is not a saved tree or model in a known format, or is damaged; give a file "
            "that treesearch saved, XGBoost's JSON or UBJSON, LightGBM's text, or CatBoost's file"
        )
    try:
        if file_format is model_formats.LIGHTGBM_TEXT:
            return lightgbm_text.from_file(content.decode("utf-8-sig"), columns_of(X))
        if file_format is model_formats.XGBOOST_UBJSON:
            return xgboost_json.from_file(ubjson.parse(content), columns_of(X))
        if file_format is model_formats.XGBOOST_JSON:
            return xgboost_json.from_file(json.loads(content), columns_of(X))
        if file_format is model_formats.CATBOOST_JSON:
            return catboost_json.from_file(json.loads(content), X)
        if file_format is model_formats.CATBOOST_BINARY:
            return catboost_json.from_binary_file(path, X)
    except (RefusedError, LimitError):
        raise
    except MALFORMED as error:
        raise DataError(f"{path} is damaged ({problem_in(error)}); save the model again") from None
    raise DataError(file_format.refusal(path))
