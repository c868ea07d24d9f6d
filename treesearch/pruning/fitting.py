"""Growing and pruning in one step, for callers that have data but no tree."""

import math
from typing import Any

from treesearch.core.errors import check_choice, check_number
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.pruning.method import Method
from treesearch.tree.c45 import C45
from treesearch.tree.cart import Cart
from treesearch.tree.tree import Grower

HOLDOUT_SHARE = 0.3


def default_grower(schema: Schema) -> Grower:
    """C4.5 for classes; for numbers, CART with the same least leaf."""
    return Cart(min_samples_leaf=2) if schema.is_regression else C45()


def named_grower(
    name: str, criterion: str | None, min_leaf: float, max_depth: int | None, seed: int
) -> Grower:
    check_choice("grower", name, ("c45", "cart"))
    given: dict[str, Any] = {} if criterion is None else {"criterion": criterion}
    if name == "c45":
        return C45(min_leaf=min_leaf, max_depth=max_depth, **given)
    check_number("min_leaf", min_leaf, 0, strict=True)
    return Cart(
        min_samples_leaf=math.ceil(min_leaf), max_depth=max_depth, random_state=seed, **given
    )


def data_for(
    method: Method, data: Dataset, seed: int, share: float = HOLDOUT_SHARE
) -> dict[str, Any]:
    """The ``train`` and ``holdout`` that a method gets: a holdout only if it needs one."""
    if "holdout" not in method.needs:
        return {"train": data, "holdout": None}
    # One row grows a lone leaf, which no holdout can change.
    train, holdout = data.split(share, seed=seed) if len(data) > 1 else (data, data)
    return {"train": train, "holdout": holdout}
