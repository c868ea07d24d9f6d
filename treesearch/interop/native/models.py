"""A tree or an ensemble as a native model of another library, or as its file."""

from __future__ import annotations

import warnings
from typing import Any

from treesearch.core.errors import DataError, DataWarning, check_choice
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import Model, as_ensemble, check_model, is_plain
from treesearch.interop.native import lightgbm_text, xgboost_json
from treesearch.interop.xgboost_format import RAW_DECISION
from treesearch.tree.tree import Tree

LIBRARIES = (None, "xgboost", "lightgbm", "sklearn", "sklearn-boosting")


def to_native(model: Model, *, library: str | None = None) -> Any:
    """A native, fitted model that predicts as this one does, and needs nothing of this package.

    What the native model could not hold exactly is refused.

    Args:
        model: A `TreeEnsemble`, or a `Tree` with two branches at each test.
        library: By default, the library and class that the model came from, or scikit-learn for
            CatBoost. Else "xgboost", "lightgbm", "sklearn", or "sklearn-boosting" for
            HistGradientBoosting.

    >>> import treesearch as ts
    >>> to_native(ts.Cart()(ts.datasets.load("iris"))).tree_.node_count
    17
    """
    ensemble, library = _checked_for_library(model, library)
    if library == "xgboost":
        return xgboost_json.to_model(ensemble)
    if library == "lightgbm":
        return lightgbm_text.to_model(ensemble)
    from treesearch.interop import sklearn_trees
    from treesearch.interop.native import sklearn_models

    if isinstance(model, Tree) and library == "sklearn" and model.float32:
        return sklearn_trees.to_sklearn(model)
    return sklearn_models.to_model(ensemble, boosting=library == "sklearn-boosting")


def native_bytes(model: Model, *, library: str | None = None) -> bytes:
    """Return XGBoost's JSON or LightGBM's text, made without either. Both number the classes."""
    ensemble, library = _checked_for_library(model, library)
    if library == "xgboost":
        return xgboost_json.to_bytes(ensemble)
    if library == "lightgbm":
        return lightgbm_text.to_bytes(ensemble)
    raise DataError(
        "scikit-learn has no file format but pickle; save the ensemble, export it to ONNX, "
        'or give library="lightgbm"'
    )


def _checked_for_library(model: Model, library: str | None) -> tuple[TreeEnsemble, str]:
    """The model as an ensemble, and the library to write for. What none could hold is refused."""
    check_model(model)
    check_choice("library", library, LIBRARIES)
    if isinstance(model, Tree) and not is_plain(model):
        raise DataError(
            "no native model has a branch for each value, or shares missing values among branches "
            'as this tree does; use to_onnx, to_c or to_sql, or to_sklearn(tree, unknown="heavier")'
        )
    ensemble = as_ensemble(model)
    source = ensemble.source
    library = library or (source.native_library if source else "sklearn")
    is_raw = library == "xgboost" and source is not None and source.objective == "binary:logitraw"
    if ensemble.decision is not None and not (is_raw and ensemble.decision == RAW_DECISION):
        raise DataError(
            f"a native model gives the likeliest class, and cannot keep this model's "
            f"{ensemble.decision.kind}; export model.decide(), or use to_onnx, to_c or to_sql"
        )
    if isinstance(model, Tree) and not model.schema.is_regression:
        _check_tree_of_classes(model, library)
    if dated := [feature.name for feature in ensemble.schema.features if feature.date]:
        warnings.warn(
            f"a native model cannot read dates; give it {dated[0]!r} as seconds since 1970",
            DataWarning,
            stacklevel=3,
        )
    return ensemble, library


def _check_tree_of_classes(tree: Tree, library: str) -> None:
    """Refuse a classification tree that scikit-learn's own tree is not going to hold.

    Left to themselves, the writers would each refuse it and advise trying another library.
    """
    if library != "sklearn" or (tree.schema.nominal.any() and not tree.float32):
        raise DataError(
            "only scikit-learn's tree can hold a classification tree, and only if its features "
            "are numeric; leave library= out if they are, or use to_onnx, to_c or to_sql"
        )
