"""The check that every tree passes when it is made, since kernels follow its indices blindly."""

from itertools import pairwise
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.jit import kernel
from treesearch.core.values import Floats, Ints
from treesearch.tree.split_tests import MISSING, NONE, PER_VALUE, SET, THRESHOLD

_FAULTS = (
    "the branches do not nest, or a split has fewer than two children",
    "a feature is out of range",
    "the branch for unknown values is out of range",
    "a test has the wrong number of children",
    "a test's kind does not match its feature or threshold",
)


def check_sound(tree: Any) -> None:
    """``tree`` has the fields of a `Structure`."""
    schema = tree.schema
    nodes = len(tree.end)
    recorded = tree.recorded
    table = nodes, 1 if schema.classes is None else len(schema.classes)
    tests = tree.end, tree.kind, tree.feature, tree.threshold, tree.unknown
    columns = *tests, tree.ids, tree.subsets, recorded.impurity, recorded.rows
    values = table
    if schema.is_regression and recorded.values is not None and recorded.values.size:
        values = nodes, recorded.values.shape[-1]  # In an ensemble, there may be several scores.
    shapes = [
        *((own, (nodes,)) for own in columns),
        (tree.counts, table),
        (recorded.values, values),
    ]
    if not all(table) or any(array is not None and array.shape != shape for array, shape in shapes):
        raise DataError("a tree needs one entry for each node, and one count for each class")
    if (fault := _first_fault(*tests, schema.arities)) >= 0:
        raise DataError(_FAULTS[fault])
    _check_subsets(tree)
    if schema.is_regression and recorded.values is None:
        raise DataError("a regression tree must have values")
    if tree.decision is not None and len(tree.decision.costs) != len(schema.classes or ()):
        raise DataError("the decision's costs must have a row and a column for each class")
    for weights in (tree.counts, None if schema.is_regression else recorded.values):
        if weights is not None and not 0 <= weights.min() <= weights.max() < 1e150:
            raise DataError("a tree's counts must be finite and not negative; check its weights")


def _check_subsets(tree: Any) -> None:
    is_set = tree.kind == SET
    if tree.subsets is None and not is_set.any():
        return
    if tree.subsets is None or (np.not_equal(tree.subsets, np.array(None)) != is_set).any():
        raise DataError("each test of a set, and no other node, must have its set of values")
    for codes, count in zip(
        tree.subsets[is_set], tree.schema.arities[tree.feature[is_set]], strict=True
    ):
        whole = isinstance(codes, tuple) and all(type(code) is int for code in codes)
        if not whole or not all(a < b for a, b in pairwise((-1, *codes, count))):
            raise DataError("a set must list positions among its feature's values, rising")


@kernel
def _first_fault(
    end: Ints, kind: Ints, feature: Ints, threshold: Floats, unknown: Ints, values: Ints
) -> int:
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
        if (feature[t] < 0) != (kind[t] == NONE):
            return 4
        if feature[t] < 0:
            continue
        if arity != (values[feature[t]] if kind[t] == PER_VALUE else 2):
            return 3
        if np.isnan(threshold[t]):
            if not (kind[t] == PER_VALUE or (kind[t] == SET and values[feature[t]] > 0)):
                return 4
        elif kind[t] != (MISSING if threshold[t] == np.inf else THRESHOLD):
            return 4
    return -1
