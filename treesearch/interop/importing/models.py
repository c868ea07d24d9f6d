"""Any fitted ensemble of trees, or its file, as a `TreeEnsemble`."""

import json
import os
from typing import Any

from treesearch.core.errors import DataError, LimitError
from treesearch.core.files import PathLike
from treesearch.interop.importing import lightgbm_text, ubjson, xgboost_json
from treesearch.interop.importing.nodes import RefusedError
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.loading import load
from treesearch.tree.storage import MALFORMED, content_of, problem_in

FORESTS = ("RandomForest", "ExtraTrees", "Bagging")
ESTIMATORS = {
    "xgboost": xgboost_json.ESTIMATORS,
    "lightgbm": lightgbm_text.ESTIMATORS,
    "sklearn": tuple(
        family + task
        for family in (*FORESTS, "GradientBoosting", "HistGradientBoosting")
        for task in ("Classifier", "Regressor")
    ),
}


def stock_class(model: Any) -> tuple[str, str] | None:
    """The library and the nearest class that can be read, told without importing anything."""
    for kind in type(model).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in ESTIMATORS.get(library, ()):
            return library, kind.__name__
    return None


def from_model(model: Any, X: Any = None) -> TreeEnsemble:
    """An ensemble that predicts as a fitted model does. The model is left as it is.

    Args:
        model: An estimator or booster of XGBoost or LightGBM, or the path of its saved file; or
            scikit-learn's gradient boosting, random forest, extra trees or bagging of trees.
        X: The training data frame, or some of its rows. It supplies what a library forgets:
            spaces in names, labels that are not ASCII, and which columns have ordered categories.
            An error says when it is needed.

    >>> from sklearn.ensemble import GradientBoostingRegressor
    >>> from_model(GradientBoostingRegressor(n_estimators=3).fit([[0], [1]], [0, 1]))
    TreeEnsemble(3 trees, 9 nodes, identity link)
    """
    if isinstance(model, TreeEnsemble):
        return model
    if isinstance(model, str | os.PathLike):
        if not isinstance(opened := open_model(model, X), TreeEnsemble):
            raise DataError(f"{model} holds a single tree; open it with load")
        return opened
    if (found := stock_class(model)) is None:
        raise DataError(_refusal(model))
    library, estimator = found
    if not _is_fitted(model, library, estimator):
        raise DataError(f"this {type(model).__name__} is not fitted; fit or load it first")
    if library == "xgboost":
        return xgboost_json.from_xgboost(model, estimator, X)
    if library == "lightgbm":
        return lightgbm_text.from_lightgbm(model, estimator, X)
    from treesearch.interop.importing.sklearn_models import from_estimator

    return from_estimator(model, estimator)


def _is_fitted(model: Any, library: str, estimator: str) -> bool:
    if library == "sklearn":
        return hasattr(model, "estimators_") or hasattr(model, "_predictors")
    if estimator != "Booster":
        return bool(model.__sklearn_is_fitted__())
    try:
        return library == "lightgbm" or model.num_features() > 0
    except ValueError:  # XGBoost refuses any question to an empty booster.
        return False


def _refusal(model: Any) -> str:
    kind = type(model).__name__
    if kind.endswith("Ranker"):
        return f"this {kind} is a ranker; give a classifier or regressor"
    if hasattr(model, "steps"):
        fix = "give its last step, and transform the rows by the others"
    elif hasattr(model, "best_estimator_"):
        fix = "give its best_estimator_"
    elif hasattr(model, "tree_"):
        fix = "convert a single tree with from_sklearn"
    else:
        fix = "give XGBoost, LightGBM, or scikit-learn's gradient boosting, forests or bagging"
    return f"a {kind} cannot be read as a sum of trees; {fix}"


def is_pickle(content: bytes) -> bool:
    """Whether it starts as a pickle does, or as one that joblib has compressed."""
    return content.startswith((b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00"))


def open_model(path: PathLike, X: Any = None) -> Any:
    """A saved tree or ensemble, or the ensemble in a file of XGBoost or LightGBM."""
    content = content_of(path)
    if is_pickle(content):
        raise DataError(
            f"{path} is a pickle or is compressed, and is not opened; "
            "save the model with its own save_model method"
        )
    try:
        if content.startswith((b"tree\n", b"tree\r\n")):
            return lightgbm_text.from_text(content.decode(), X)
        if content.startswith((b"{L", b"{i", b"{U")):
            return xgboost_json.from_document(ubjson.parse(content), X)
        if b'"learner"' in content and "learner" in (document := json.loads(content)):
            return xgboost_json.from_document(document, X)
    except (RefusedError, LimitError):
        raise
    except MALFORMED as error:
        raise DataError(f"{path} is damaged ({problem_in(error)}); save the model again") from None
    if b'"treesearch-' not in content:
        raise DataError(
            f"{path} is damaged, or is not a saved tree or model; give a file that treesearch "
            "saved, XGBoost's JSON or UBJSON, or LightGBM's text"
        )
    return load(path)
