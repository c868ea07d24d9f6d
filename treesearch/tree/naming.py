"""Trees that were typed in have numbered classes and values. Data supplies their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.data.dataset import Dataset, as_dataset, is_pair
from treesearch.data.encoding import infer_features
from treesearch.data.labels import positions_in
from treesearch.data.schema import Schema
from treesearch.tree.structure import T


def named_after(tree: T, data: Any) -> T:
    """The tree under the data's features, values and classes, taken in order."""
    if not tree.schema.numbered or data is None:
        return tree
    if isinstance(data, Dataset) or is_pair(data):
        theirs = as_dataset(data, "classification").schema
    else:
        _, features, named = infer_features(data)
        theirs = Schema(features, None, named=named)
    own = tree.schema
    classes = _names_for(own.classes or (), theirs.classes, "the target")
    if not set(own.names) <= set(theirs.names):
        return evolve(tree, schema=evolve(own, classes=classes))
    order = [theirs.names.index(name) for name in own.names]
    features = list(theirs.features)
    for mine, index in zip(own.features, order, strict=True):
        values = mine.values and _names_for(mine.values, features[index].values, repr(mine.name))
        features[index] = evolve(features[index], values=values)
    schema = evolve(theirs, features=features, classes=classes, numbered=False)
    return evolve(tree, schema=schema, feature=np.array([*order, -1])[tree.feature])


def _names_for(numbers: Sequence[Any], names: Sequence[Any] | None, column: str) -> Sequence[Any]:
    if names is None or (len(names) < len(numbers) and (positions_in(numbers, names) >= 0).all()):
        return numbers
    if len(names) != len(numbers):
        raise DataError(
            f"the tree was typed in with {len(numbers)} unnamed values of {column}, but the data "
            f"has {len(names)}; name them once with tree.recount(data), on data that has them all"
        )
    return names
