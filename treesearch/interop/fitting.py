"""Fitting a scikit-learn model that is a part of something else."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats


def fitted_copy(
    model: Any,
    X: Any,
    y: Any,
    weights: Floats | None,
    owner: str,
    extras: Mapping[str, Array] | None = None,
) -> Any:
    """A clone of the model, fitted. Weights that are all 1 are not passed on.

    The extras go only to a model whose ``fit`` names them. Errors call the model ``owner``.
    """
    from sklearn.base import clone

    is_unweighted = weights is None or (weights == 1).all()
    options: dict[str, object] = {} if is_unweighted else {_weight_option(model, owner): weights}
    if extras and "extras" in inspect.signature(model.fit).parameters:
        options["extras"] = extras
    copy = clone(model)
    if _takes_only_codes(model):
        classes = np.unique(y)
        if classes.tolist() != list(range(len(classes))):
            from treesearch.interop.relabelled import Relabelled

            return Relabelled(copy).fit(X, y, **options)
    copy.fit(X, y, **options)
    return copy


def _takes_only_codes(model: Any) -> bool:
    """Whether it ends in an XGBoost classifier, which refuses any labels but 0, 1, 2 and so on."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    if hasattr(last, "refit"):  # A search over settings, such as GridSearchCV.
        last = getattr(last, "estimator", last)
    return any(kind.__name__ == "XGBClassifier" for kind in type(last).__mro__)


def _weight_option(model: Any, owner: str) -> str:
    """The keyword by which the model's ``fit`` takes weights. A model with none is refused."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_option(last, owner)}"
    options = inspect.signature(model.fit).parameters.values()
    if not any(o.name == "sample_weight" or o.kind is o.VAR_KEYWORD for o in options):
        raise MethodError(
            f"{owner} ({type(model).__name__}) takes no sample_weight; "
            "fit without weights, or use a model that takes them"
        )
    return "sample_weight"
