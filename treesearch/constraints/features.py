"""What the built-in constraints share: features and classes by name, and a model's trees."""

import warnings
from typing import TypeAlias

import numpy as np

from treesearch.core.errors import DataError, DataWarning, suggestion
from treesearch.data.dataset import Dataset
from treesearch.data.labels import Label, positions_in
from treesearch.data.schema import Feature, Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.io.options import option
from treesearch.tree.tree import Tree

Column: TypeAlias = str | int
"""A feature's name, or its position."""


def feature_named(schema: Schema, column: Column, owner: object) -> Feature:
    """The feature that a constraint, the ``owner``, names."""
    if isinstance(column, str) and column in schema.names:
        return schema.features[schema.names.index(column)]
    if str(column) in schema.names:
        return feature_named(schema, str(column), owner)
    if isinstance(column, int | np.integer) and 0 <= column < len(schema.features):
        return schema.features[column]
    hint = suggestion(str(column), schema.names)
    raise DataError(f"{owner!r} names {column!r}, but there is no such feature; {hint}")


def class_named(schema: Schema, label: Label | None, owner: object) -> int:
    """The position of a constraint's positive class.

    Without a ``label`` it is the last of two classes, or −1 for a target that is a number.
    """
    classes = schema.classes or ()
    if label is None and len(classes) <= 2:
        return len(classes) - 1
    if label is None:
        raise DataError(
            f"{owner!r} is about one class, and there are {len(classes)}; name it with positive="
        )
    position = int(positions_in(classes, [label])[0])
    if position < 0:
        hint = suggestion(str(label), map(str, classes)) if classes else "the target is a number"
        raise DataError(f"{owner!r} names the class {label!r}, but there is none such; {hint}")
    return position


def warn_if_positive_is_common(rows: Dataset | None, label: Label | None, owner: object) -> None:
    """Warn if the default class, the last of two, is the commoner and is not 1 or True."""
    classes = () if rows is None else rows.schema.classes or ()
    if rows is None or label is not None or len(classes) != 2 or classes[1] == 1:
        return
    of_first, of_last = np.bincount(rows.y, rows.weights, 2)
    if of_last > of_first:
        warnings.warn(
            f"{owner!r} is about the class {classes[1]!r}, which is the last and the more common; "
            f"to be sure, give it {option('positive')}",
            DataWarning,
            stacklevel=3,
        )


def trees_of(model: Tree | TreeEnsemble) -> tuple[Tree, ...]:
    return model.trees if isinstance(model, TreeEnsemble) else (model,)


def tested_features(model: Tree | TreeEnsemble) -> list[str]:
    """The names of the features that a model tests, in the schema's order."""
    # The −1, which is a leaf's feature, lets this work for a model without trees.
    tested = np.unique(np.concatenate([[-1], *(tree.feature for tree in trees_of(model))]))
    return [model.schema.names[f] for f in tested[tested >= 0]]
