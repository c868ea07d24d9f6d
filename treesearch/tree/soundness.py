"""The check that every tree passes when it is made, since kernels follow its indices blindly."""

from itertools import pairwise
from typing import Protocol

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.schema import Schema
from treesearch.metrics.decisions import Decision
from treesearch.tree.records import Recorded
from treesearch.tree.split_tests import MISSING, NONE, PER_VALUE, SET, THRESHOLD

_FAULTS = (
    "the branches do not nest, or a split has fewer than two children",
    "a feature is out of range",
    "the branch for missing values is out of range",
    "a test has the wrong number of children",
    "a test's kind does not match its feature or threshold",
)
_BAD_SHAPE, _BAD_FEATURE, _BAD_UNKNOWN, _BAD_ARITY, _BAD_KIND = range(len(_FAULTS))
_SOUND = -1
_LARGEST_COUNT = 1e150
"""The square of a count must still be finite."""


class TreeFields(Protocol):
    """The fields of a `Tree`, whose module imports this one."""

    @property
    def schema(self) -> Schema: ...
    @property
    def ids(self) -> Ints: ...
    @property
    def end(self) -> Ints: ...
    @property
    def kind(self) -> Ints: ...
    @property
    def feature(self) -> Ints: ...
    @property
    def threshold(self) -> Floats: ...
    @property
    def unknown(self) -> Ints: ...
    @property
    def counts(self) -> Floats: ...
    @property
    def subsets(self) -> Array | None: ...
    @property
    def decision(self) -> Decision | None: ...
    @property
    def recorded(self) -> Recorded: ...


def check_sound(tree: TreeFields) -> None:
    """Raise `DataError` unless a tree's fields fit each other and its schema."""
    schema = tree.schema
    _check_shapes(tree)
    fault = _first_fault(
        tree.end, tree.kind, tree.feature, tree.threshold, tree.unknown, schema.arities
    )
    if fault != _SOUND:
        raise DataError(_FAULTS[fault])
    _check_subsets(tree)
    if schema.is_regression and tree.recorded.values is None:
        raise DataError("a regression tree must have values")
    if tree.decision is not None and len(tree.decision.costs) != len(schema.classes or ()):
        raise DataError("the decision's costs must have a row and a column for each class")
    probabilities = None if schema.is_regression else tree.recorded.values
    for weights in (tree.counts, probabilities):
        if weights is not None and not 0 <= weights.min() <= weights.max() < _LARGEST_COUNT:
            raise DataError("a tree's counts must be finite and not negative; check its weights")


def _check_shapes(tree: TreeFields) -> None:
    recorded = tree.recorded
    n_nodes = len(tree.end)
    n_counts = 1 if tree.schema.classes is None else len(tree.schema.classes)
    n_values = n_counts
    if tree.schema.is_regression and recorded.values is not None and recorded.values.size:
        n_values = recorded.values.shape[-1]  # In an ensemble, there may be several scores.

    tests = (tree.end, tree.kind, tree.feature, tree.threshold, tree.unknown, tree.subsets)
    one_per_node = (*tests, tree.ids, recorded.impurity, recorded.rows)
    fits = (
        all(array is None or array.shape == (n_nodes,) for array in one_per_node)
        and tree.counts.shape == (n_nodes, n_counts)
        and (recorded.values is None or recorded.values.shape == (n_nodes, n_values))
    )
    if not (fits and n_nodes and n_counts):
        raise DataError("a tree needs one entry for each node, and one count for each class")


def _check_subsets(tree: TreeFields) -> None:
    is_set = tree.kind == SET
    if tree.subsets is None and not is_set.any():
        return
    if tree.subsets is None or (np.not_equal(tree.subsets, np.array(None)) != is_set).any():
        raise DataError("each test of a set, and no other node, must have its set of values")
    arities = tree.schema.arities[tree.feature[is_set]]
    for codes, n_values in zip(tree.subsets[is_set], arities, strict=True):
        are_ints = isinstance(codes, tuple) and all(type(code) is int for code in codes)
        # Codes that rise from above −1 to below n_values are in range, too.
        if not are_ints or not all(a < b for a, b in pairwise((-1, *codes, n_values))):
            raise DataError("a set must list positions among its feature's values, rising")


@kernel
def _first_fault(
    end: Ints, kind: Ints, feature: Ints, threshold: Floats, unknown: Ints, n_values: Ints
) -> int:
    """Return the first fault's position in `_FAULTS`, or `_SOUND`. ``n_values`` is by feature."""
    if end[0] != len(end):
        return _BAD_SHAPE
    for node in range(len(end)):
        arity = 0
        child = node + 1
        while child < end[node]:
            if not child < end[child] <= end[node]:
                return _BAD_SHAPE
            arity += 1
            child = end[child]
        if arity == 1:
            return _BAD_SHAPE

        tested = feature[node]
        if not -1 <= tested < (len(n_values) if arity else 0):  # A leaf's must be −1.
            return _BAD_FEATURE
        if not -1 <= unknown[node] < arity:
            return _BAD_UNKNOWN
        if (tested < 0) != (kind[node] == NONE):
            return _BAD_KIND
        if tested < 0:
            continue
        if arity != (n_values[tested] if kind[node] == PER_VALUE else 2):
            return _BAD_ARITY
        if np.isnan(threshold[node]):
            if not (kind[node] == PER_VALUE or (kind[node] == SET and n_values[tested] > 0)):
                return _BAD_KIND
        elif kind[node] != (MISSING if threshold[node] == np.inf else THRESHOLD):
            return _BAD_KIND
    return _SOUND
