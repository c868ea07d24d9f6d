"""Compressing on a sparse table, of which only the columns that the model tests are made dense."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from attrs import evolve, field, frozen

from treesearch.compression.large_model import LargeModel, of_trees
from treesearch.constraints.protocol import Constraint, without_split_limits
from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_TABLE_CELLS
from treesearch.core.values import Ints
from treesearch.data.dataset import Data, Dataset
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.saving import member_schema
from treesearch.tree.narrowing import is_sparse


class Narrowed(NamedTuple):
    """A model and its rows on fewer columns, and the way from a model on those back to all."""

    large: LargeModel
    train: Data
    holdout: Data | None
    widened: Callable[[TreeEnsemble], TreeEnsemble]


def on_tested_columns(large: LargeModel, train: Data, holdout: Data | None) -> Narrowed | None:
    """The model and the rows without the untested columns; None unless the rows are sparse."""
    whole = large.whole
    if whole is None or isinstance(train, Dataset) or not is_sparse(train[0]):
        return None
    if whole.schema.nominal.any():  # Its categories are found by the positions of their columns.
        return None
    # The −1 is a leaf's feature. If the model tests nothing, one column is still kept.
    tested = np.concatenate([[-1], *(tree.feature for tree in whole.trees)])
    kept = np.unique(tested[tested >= 0]) if tested.max() >= 0 else np.zeros(1, np.int64)
    if train[0].shape[0] * len(kept) > MAX_TABLE_CELLS:
        raise LimitError(
            f"the model tests {len(kept):,} columns, which on {train[0].shape[0]:,} rows are past "
            f"the limit of {MAX_TABLE_CELLS:,} dense cells; give fewer rows"
        )
    narrow = evolve(of_trees(_on_columns(whole, kept), large.constraints), weighted=large.weighted)
    on_kept = partial(_rows_on, kept=kept, large=large)
    widened = partial(_on_all_columns, like=large.shell, kept=kept)
    return Narrowed(narrow, on_kept(train), None if holdout is None else on_kept(holdout), widened)


def _rows_on(data: Data, kept: Ints, large: LargeModel) -> Data:
    if isinstance(data, Dataset) or not is_sparse(data[0]):
        rows = large.rows(data)
        return rows.X[:, kept], rows.targets, rows.weights
    n_columns = len(large.shell.schema.features)
    if data[0].shape[1] != n_columns:
        raise DataError(f"the table has {data[0].shape[1]:,} columns, and the model {n_columns:,}")
    return cast(Data, (data[0].tocsc()[:, kept], *data[1:]))


def _on_columns(whole: TreeEnsemble, kept: Ints) -> TreeEnsemble:
    schema = evolve(whole.schema, features=[whole.schema.features[f] for f in kept], named=False)
    tree_schema = member_schema(schema)
    trees = [
        evolve(
            tree,
            schema=tree_schema,
            feature=np.where(tree.is_leaf, -1, np.searchsorted(kept, tree.feature)),
        )
        for tree in whole.trees
    ]
    source = whole.source and evolve(whole.source, labels=())
    return evolve(whole, schema=schema, trees=trees, source=source)


def _on_all_columns(narrow: TreeEnsemble, like: TreeEnsemble, kept: Ints) -> TreeEnsemble:
    tree_schema = member_schema(like.schema)
    trees = [
        evolve(tree, schema=tree_schema, feature=np.where(tree.is_leaf, -1, kept[tree.feature]))
        for tree in narrow.trees
    ]
    return evolve(narrow, schema=like.schema, trees=trees, source=like.source)


@frozen
class _OnAllColumns:
    """A constraint that is checked on a model only once that has all the table's columns again."""

    constraint: Constraint
    widened: Callable[[TreeEnsemble], TreeEnsemble] = field(repr=False)

    def violations(self, model: TreeEnsemble, rows: Dataset | None) -> Iterable[str]:
        return self.constraint.violations(self.widened(model), None)


def checked_on_all_columns(
    constraints: Sequence[Constraint], widened: Callable[[TreeEnsemble], TreeEnsemble]
) -> list[Constraint]:
    """The constraints that kernels do not keep, as they apply to a model on fewer columns."""
    unsteered = without_split_limits(constraints)
    return [_OnAllColumns(each, widened) for each in unsteered]
