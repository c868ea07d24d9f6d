"""Which grower to use."""

import math
from numbers import Integral, Real
from typing import Any

from treesearch.core.declarations import declared
from treesearch.core.errors import check_choice, check_number
from treesearch.data.schema import Schema
from treesearch.growing.alternatives import Stopping
from treesearch.growing.binary import Binary
from treesearch.growing.c45 import C45
from treesearch.growing.cart import Cart
from treesearch.tree.tree import Grower


def default_grower(schema: Schema) -> Grower:
    """C4.5 for classes; for numbers, CART with the same least leaf."""
    return Cart(min_samples_leaf=2) if schema.is_regression else C45()


def named_grower(
    name: str, criterion: str | None, min_leaf: float, max_depth: int | None, seed: int
) -> Grower:
    """The grower "c45", "cart" or "binary", from the settings that all three share."""
    check_choice("grower", name, ("c45", "cart", "binary"))
    if name == "binary":
        check_choice("the criterion of binary growing", criterion, (None, "gini", "squared_error"))
        return Binary(min_leaf, max_depth)
    given: dict[str, Any] = {} if criterion is None else {"criterion": criterion}
    if name == "c45":
        return C45(min_leaf=min_leaf, max_depth=max_depth, **given)
    check_number("min_leaf", min_leaf, 0, strict=True)
    return Cart(
        min_samples_leaf=math.ceil(min_leaf), max_depth=max_depth, random_state=seed, **given
    )


def stopping_of(grower: Grower) -> Stopping:
    """The ``min_leaf`` and ``max_depth`` that a grower declares; by default 2 and no limit."""
    min_leaf = declared(grower, "min_leaf")
    max_depth = declared(grower, "max_depth")
    return Stopping(
        float(min_leaf) if isinstance(min_leaf, Real) else 2.0,
        int(max_depth) if isinstance(max_depth, Integral) else -1,
        least_gain=0.0,
    )
