"""LightGBM's text, as it is both read and written: its objectives, flags and category codes."""

from typing import NamedTuple

import numpy as np

from treesearch.core.values import Array
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.rows import numbers_in_arrays
from treesearch.interop.importing.notices import RefusedError

ESTIMATORS = ("LGBMClassifier", "LGBMRegressor", "Booster")
LINKS = {
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "binary": "logistic",
    "cross_entropy": "logistic",
    "xentropy": "logistic",
    "cross_entropy_lambda": "softplus",
    "xentlambda": "softplus",
    "multiclass": "softmax",
    "multiclassova": "one-versus-all",
}
"""The link of each objective."""
ZERO = float(np.float32(1e-35))
"""LightGBM reads any number up to this size as 0."""
CATEGORICAL, DEFAULT_LEFT, ZERO_MISSING, NAN_MISSING = 1, 2, 4, 8
"""The bits of a ``decision_type``."""


class ScaledLink(NamedTuple):
    """A link, and what the scores are multiplied by before it."""

    name: str
    scale: float


def link_of(objective: str) -> ScaledLink:
    """Return the link of an objective's line, such as "binary sigmoid:1"."""
    name, *words = objective.split(" ")
    if name in ("lambdarank", "rank_xendcg"):
        raise RefusedError(f"this model is a ranker ({name}); give a classifier or regressor")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if name not in LINKS or not options.keys() <= {"sqrt", "sigmoid", "num_class"}:
        raise RefusedError(
            f"the objective {objective!r} is unknown, and so is its link; "
            f"fit with one of {', '.join(LINKS)}"
        )
    is_squared = "sqrt" in options and LINKS[name] == "identity"
    return ScaledLink("square" if is_squared else LINKS[name], float(options.get("sigmoid", 1)))


def codes_of(ensemble: TreeEnsemble) -> dict[int, Array]:
    """Return LightGBM's code of each value, for each nominal feature.

    A code is the value's position, unless the model came from LightGBM with codes so large that
    only those seen were kept as values.
    """
    schema, source = ensemble.schema, ensemble.source
    is_from_lightgbm = source is not None and source.library == "lightgbm"
    with_gaps = numbers_in_arrays(schema, source) if is_from_lightgbm else {}
    nominal = np.flatnonzero(schema.nominal).tolist()
    return {index: with_gaps.get(index, np.arange(schema.arities[index])) for index in nominal}
