"""The check that every tree passes when it is made, since kernels follow its indices blindly."""

from typing import TYPE_CHECKING

import numpy as np

from treesearch.core.arrays import Floats, Ints
from treesearch.core.errors import DataError
from treesearch.core.jit import kernel

if TYPE_CHECKING:
    from treesearch.tree.tree import Tree

_FAULTS = (
    "the branches do not nest, or a split has fewer than two children",
    "a feature is out of range",
    "the branch for unknown values is out of range",
    "a test has the wrong number of children",
)


def check_sound(tree: "Tree") -> None:
    schema, nodes = tree.schema, len(tree.end)
    table = nodes, 1 if schema.classes is None else len(schema.classes)
    columns = tree.ids, tree.end, tree.feature, tree.threshold, tree.unknown
    flat = [(column, (nodes,)) for column in (*columns, tree._impurity, tree._rows)]
    shapes = (*flat, (tree.counts, table), (tree._values, table))
    if not all(table) or any(array is not None and array.shape != shape for array, shape in shapes):
        raise DataError("a tree needs one entry for each node, and one count for each class")
    fault = _first_fault(tree.end, tree.feature, tree.threshold, tree.unknown, schema._arities)
    if fault >= 0:
        raise DataError(_FAULTS[fault])
    if schema.is_regression and tree._values is None:
        raise DataError("a regression tree must have values")
    for weights in (tree.counts, None if schema.is_regression else tree._values):
        if weights is not None and not 0 <= weights.min() <= weights.max() < 1e150:
            raise DataError("a tree's counts must be finite and not negative; check its weights")


@kernel
def _first_fault(end: Ints, feature: Ints, threshold: Floats, unknown: Ints, values: Ints) -> int:
    if end[0] != len(end):
        return 0
    for t in range(len(end)):
        arity, child = 0, t + 1
        while child < end[t]:
            if not child < end[child] <= end[t]:
                return 0
            arity, child = arity + 1, end[child]
        if arity == 1:
            return 0
        if not -1 <= feature[t] < (len(values) if arity else 0):
            return 1
        if not -1 <= unknown[t] < arity:
            return 2
        if feature[t] >= 0 and arity != (values[feature[t]] if np.isnan(threshold[t]) else 2):
            return 3
    return -1
