"""Trees that were typed in have numbered classes and values. Data supplies their names."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.data.dataset import Dataset, as_dataset, is_pair
from treesearch.data.encoding import infer_features
from treesearch.data.labels import Label, positions_in
from treesearch.data.schema import Schema
from treesearch.tree.structure import T


def named_after(tree: T, data: object) -> T:
    """Return a typed-in tree under the data's features, values and classes, taken in order.

    If the data lacks one of its features, only the classes are named. A tree that was not typed
    in is returned as it is.
    """
    if not tree.schema.numbered or data is None:
        return tree
    data_schema = _schema_of(data)
    classes = _names_for(tree.schema.classes or (), data_schema.classes, "the target")
    if not set(tree.schema.names) <= set(data_schema.names):
        return evolve(tree, schema=evolve(tree.schema, classes=classes))

    features = list(data_schema.features)
    positions = [data_schema.names.index(name) for name in tree.schema.names]
    for typed, position in zip(tree.schema.features, positions, strict=True):
        feature = features[position]
        values: Sequence[Label] | None = typed.values
        if values:
            values = _names_for(values, feature.values, repr(typed.name))
        features[position] = evolve(feature, values=values)
    schema = evolve(data_schema, features=features, classes=classes, numbered=False)
    new_position = np.array([*positions, -1])  # A leaf's −1 picks the last, and so stays.
    return evolve(tree, schema=schema, feature=new_position[tree.feature])


def _schema_of(data: object) -> Schema:
    """Return the schema of labelled rows, or of a table of features."""
    if isinstance(data, Dataset) or is_pair(data):
        return as_dataset(data, "classification").schema
    _, features, named = infer_features(data)
    return Schema(features, None, named=named)


def _names_for(
    numbers: Sequence[Label], names: Sequence[Label] | None, column: str
) -> Sequence[Label]:
    """Return the names that replace a column's numbered values, which stay if there are none."""
    if names is None:
        return numbers
    if len(names) < len(numbers) and (positions_in(numbers, names) >= 0).all():
        return numbers  # The data is numbered alike, and only lacks some.
    if len(names) != len(numbers):
        raise DataError(
            f"the tree was typed in with {len(numbers)} unnamed values of {column}, but the data "
            f"has {len(names)}; name them once with tree.recount(data), on data that has them all"
        )
    return names
