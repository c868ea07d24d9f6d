"""Trees over only the features that they test, so that a sparse table need not be made dense."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from treesearch.data.encoding import match_columns
from treesearch.data.frames import check_sparse
from treesearch.data.schema import Schema
from treesearch.tree.structure import T


def is_sparse(table: object) -> bool:
    return hasattr(table, "tocsc") and len(getattr(table, "shape", ())) == 2


def narrowed(schema: Schema, trees: Sequence[T], sparse: Any) -> tuple[Schema, list[T], Any]:
    """The schema, the trees and the table, without the columns that no tree tests."""
    match_columns(schema, None, sparse.shape[1])
    check_sparse(sparse)
    # The first column stays even so, since a table needs one.
    tested = np.unique(np.concatenate([[0], *(tree.feature[tree.feature > 0] for tree in trees)]))
    features = [schema.features[index] for index in tested]
    narrow = []
    for tree in trees:
        feature = np.where(tree.feature < 0, -1, np.searchsorted(tested, tree.feature))
        narrow.append(evolve(tree, schema=evolve(tree.schema, features=features), feature=feature))
    return evolve(schema, features=features), narrow, sparse.tocsc()[:, tested]
