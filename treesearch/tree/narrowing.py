"""Trees over only the features that they test, so that a sparse table need not be made dense."""

from collections.abc import Sequence
from typing import Protocol, TypeGuard

import numpy as np
from attrs import evolve

from treesearch.core.values import Ints
from treesearch.data.encoding import match_columns
from treesearch.data.frames import check_sparse
from treesearch.data.schema import Feature, Schema
from treesearch.tree.structure import T


class SparseTable(Protocol):
    """One of SciPy's sparse matrices or arrays."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def tocsc(self) -> "SparseTable": ...

    def __getitem__(self, rows_and_columns: tuple[slice, Ints], /) -> "SparseTable": ...


def is_sparse(table: object) -> TypeGuard[SparseTable]:
    """Say whether a table is sparse, without the time that importing SciPy takes."""
    return hasattr(table, "tocsc") and len(table.shape) == 2  # type: ignore[attr-defined]


def narrowed(
    schema: Schema, trees: Sequence[T], sparse: SparseTable
) -> tuple[Schema, list[T], SparseTable]:
    """Return the schema, the trees and the table, without the columns that no tree tests."""
    match_columns(schema, None, sparse.shape[1])  # It raises if the number of columns is wrong.
    check_sparse(sparse)
    # The first column stays even if no tree tests it, since a table needs one.
    tested = np.unique(np.concatenate([[0], *(tree.feature[tree.feature > 0] for tree in trees)]))
    features = [schema.features[index] for index in tested]
    narrow_trees = []
    for tree in trees:
        renumbered = np.where(tree.feature < 0, -1, np.searchsorted(tested, tree.feature))
        narrow_schema = evolve(tree.schema, features=features)
        narrow_trees.append(evolve(tree, schema=narrow_schema, feature=renumbered))
    return evolve(schema, features=features), narrow_trees, sparse.tocsc()[:, tested]


def widened(tree: T, features: Sequence[Feature], columns: Ints) -> T:
    """A tree that was grown on some columns of a table, as a tree on all that table's features."""
    features = list(features)
    for position, feature in zip(columns, tree.schema.features, strict=True):
        # A grower may have put the values in another order.
        features[position] = evolve(feature, name=features[position].name)
    origin = tree.origin
    if origin.gappy is not None:
        origin = evolve(origin, gappy=columns[list(origin.gappy)])
    tested = np.where(tree.feature < 0, -1, columns[tree.feature])
    return evolve(
        tree, schema=evolve(tree.schema, features=features), feature=tested, origin=origin
    )
