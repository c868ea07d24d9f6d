"""An immutable table of weighted cases."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import (
    Array,
    Floats,
    Ints,
    PickledByFields,
    private,
    private_floats,
    private_ints,
    read_only,
    sealed,
    unchecked,
)
from treesearch.data import encoding
from treesearch.data.columns import Column
from treesearch.data.encoding import Task
from treesearch.data.extras import Extras, copy_extras, group_codes, read_only_extras
from treesearch.data.frames import Frame, TableLike
from treesearch.data.labels import positions_in
from treesearch.data.model_input import encode_columns, encode_features
from treesearch.data.sampling import holdout_rows
from treesearch.data.schema import Feature, Schema

_LARGEST_TARGET = 1e70
"""The standard error of a squared error takes fourth powers, which must fit in a float."""
_SMALLEST_TARGET = _LARGEST_TARGET**-2
"""The squared errors of much smaller targets would round to zero."""
_LARGEST_WEIGHT = 1e140
_ROWS_PER_BLOCK = 64


def _column_extremes(X: Floats, pick: np.ufunc) -> Floats:
    """Each column's least known value with `np.fmin`, or its greatest with `np.fmax`."""
    # numpy reduces long rows much faster, so each block of rows is first laid out as one row.
    n_in_blocks = len(X) - len(X) % _ROWS_PER_BLOCK
    blocks = X[:n_in_blocks].reshape(-1, _ROWS_PER_BLOCK * X.shape[1])
    one_block = pick.reduce(blocks, initial=np.nan).reshape(_ROWS_PER_BLOCK, -1)
    extremes: Floats = pick.reduce([*one_block, *X[n_in_blocks:]])
    return extremes


def _row_positions(rows: object, n_rows: int) -> Array:
    """Positions or a mask as one array of positions, so that a tuple cannot index columns too."""
    if isinstance(rows, tuple) and len(rows) == 1:  # As np.nonzero returns them.
        rows = rows[0]
    with suppress(IndexError, ValueError):
        index = np.asarray(rows)
        if index.shape == (0,):
            return np.arange(0)
        if index.ndim == 1 and index.dtype.kind not in "iu":
            # numpy raises an IndexError unless this is a mask of the right length.
            positions: Ints = np.arange(n_rows)[index]
            return positions
        if index.ndim == 1 and -n_rows <= index.min() and index.max() < n_rows:
            return index
    raise _RowsError(
        f"rows must be positions below {n_rows:,}, a mask or a slice; for one row, give [i]"
    )


class _RowsError(DataError, IndexError):
    """Rows that cannot be taken. It is an IndexError too, as numpy's is, for programs to catch."""


@frozen(eq=False, repr=False, getstate_setstate=False)
class Dataset(PickledByFields):
    """Rows with a known target. Make one with `from_xy` or `read`.

    Attributes:
        X: Rows × features. A nominal value is its position in the feature's values, and NaN is
            unknown.
        y: Each row's position in ``schema.classes``, or its numeric target.
        weights: Each row's weight.
        schema: What the columns and codes mean.
        name: What a study calls the set.
        extras: Columns that are not features, by name. They follow their rows through `take`,
            `split` and every fold.
        groups: Each row's group, or None. Holdouts and folds keep a group's rows together.
    """

    X: Floats = field(converter=private_floats)
    y: Array = field(converter=private)
    weights: Floats = field(converter=private_floats)
    schema: Schema
    name: str = "data"
    extras: Extras = field(factory=Extras, converter=read_only_extras, kw_only=True)
    groups: Ints | None = field(default=None, converter=optional(private_ints), kw_only=True)

    def __attrs_post_init__(self) -> None:
        self._check_shapes()
        self._check_target()
        if len(self):
            self._check_weights()
            self._check_codes()

    def _check_shapes(self) -> None:
        n_rows = len(self.y)
        if self.y.ndim != 1:
            raise DataError("y must have one value for each row; use Dataset.from_xy")
        if self.X.shape != (n_rows, len(self.schema.features)) or self.weights.shape != (n_rows,):
            raise DataError("X, y, weights and schema differ in shape; use Dataset.from_xy")
        for column in (self.groups, *self.extras.values()):
            if column is not None and len(column) != n_rows:
                raise DataError("extras and groups must have an entry for each row")

    def _check_target(self) -> None:
        """Refuse a ``y`` that is not floats for regression, or positions among the classes."""
        y, classes = self.y, self.schema.classes
        if classes is None:
            is_sound = y.dtype == np.float64
        else:
            is_sound = y.dtype == np.int64
            if is_sound and len(y):
                is_sound = 0 <= y.min() <= y.max() < len(classes)
        if not is_sound:
            raise DataError("y does not hold the schema's class codes; use Dataset.from_xy")

    def _check_weights(self) -> None:
        if not 0 <= self.weights.min() <= self.weights.max() < _LARGEST_WEIGHT:
            raise DataError("weights must be finite, not negative and below 1e140; rescale them")

    def _check_codes(self) -> None:
        """Refuse a nominal code out of range. Kernels use codes as indices, unchecked."""
        if not self.schema.nominal.any():
            return
        lowest = _column_extremes(self.X, np.fmin)
        highest = _column_extremes(self.X, np.fmax)
        out_of_range = self.schema.nominal & ((lowest < 0) | (highest >= self.schema.arities))
        if out_of_range.any():
            name = self.schema.names[out_of_range.argmax()]
            raise DataError(f"{name!r} has a code out of range; use Dataset.from_xy")

    @classmethod
    def from_xy(
        cls,
        X: TableLike,
        y: TableLike,
        weights: ArrayLike | None = None,
        *,
        task: Task | None = None,
        name: str = "data",
        extras: Mapping[str, ArrayLike] | Frame | None = None,
        groups: ArrayLike | None = None,
    ) -> Dataset:
        """A copy of a table from numpy, pandas, polars, pyarrow or lists.

        Strings, booleans and categories are nominal; NaN and None are unknown. Rows of zero
        weight are dropped, and so, with a warning, are rows without a target. Weights count rows;
        if they sum to 1, they are scaled to sum to the number of rows. ``task`` settles whether a
        target of numbers is "classification" or "regression". ``extras`` maps names to columns
        that evaluations may read, and ``groups`` names each row's customer, patient or the like.

        >>> Dataset.from_xy([[1], [2], [3]], ["a", "b", "a"], extras={"young": [1, 0, 0]})
        Dataset('data': 3 rows, 1 features, 2 classes)
        """
        matrix, features, named = encoding.infer_features(X)
        target, came_as_floats = encoding.target_column(y, len(matrix))
        target = encoding.target_for_task(target, task, floats=came_as_floats)
        encoding.warn_of_look_alikes(features, target)
        return assemble(
            matrix,
            features,
            target,
            weights,
            extras=copy_extras(extras, len(matrix)),
            groups=group_codes(groups, len(matrix)),
            named=named,
            name=name,
        )

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        classes = self.schema.classes
        target = "numeric target" if classes is None else f"{len(classes)} classes"
        return f"Dataset({self.name!r}: {len(self)} rows, {self.X.shape[1]} features, {target})"

    @property
    def targets(self) -> Array:
        """Each row's class label, or its numeric target."""
        return self.y if self.schema.is_regression else self.schema.labels[self.y]

    def take(self, rows: ArrayLike | slice) -> Dataset:
        """The given rows (positions, a mask or a slice), under the same schema."""
        index = rows if isinstance(rows, slice) else _row_positions(rows, len(self))
        # These rows were checked already, and on small folds the checks cost more than the search.
        return unchecked(
            type(self),
            X=private(sealed(self.X[index])),
            y=private(sealed(self.y[index])),
            weights=private(sealed(self.weights[index])),
            schema=self.schema,
            name=self.name,
            extras=read_only_extras(self.extras.take(index)),
            groups=None if self.groups is None else private(sealed(self.groups[index])),
        )

    def with_extras(self, **extras: ArrayLike) -> Dataset:
        """The same rows with these extras too."""
        return evolve(self, extras=self.extras | copy_extras(extras, len(self)))

    def with_groups(self, groups: ArrayLike | None) -> Dataset:
        """The same rows in these groups, one label for each row."""
        return evolve(self, groups=group_codes(groups, len(self)))

    def split(self, share: float = 0.3, *, seed: int = 0) -> tuple[Dataset, Dataset]:
        """The rest and a held-out ``share``, stratified as far as the class sizes allow."""
        is_held = holdout_rows(self.y, share, seed, self.groups)
        return self.take(~is_held), self.take(is_held)


Data: TypeAlias = Dataset | tuple[Any, Any] | tuple[Any, Any, Any]
"""Labelled rows as a user gives them: a dataset, (X, y) or (X, y, weights)."""


def assemble(
    matrix: Floats,
    features: Sequence[Feature],
    target: Column,
    weights: object = None,
    extras: Extras | None = None,
    groups: Ints | None = None,
    *,
    named: bool = True,
    name: str = "data",
) -> Dataset:
    """Build a checked dataset from encoded features and a target, without copying ``matrix``.

    A nominal target gives classes. Rows of zero weight or without a target are dropped.
    """
    if not len(matrix):
        raise DataError("the table has no rows; give at least one")
    row_weights = encoding.checked_weights(weights, len(matrix))
    _check_magnitudes(matrix, features, target)
    has_target = ~np.isnan(target.numbers)
    keep = has_target & (row_weights > 0)
    if not keep.any():
        raise DataError(f"no row has a value for the target {target.name!r}; choose another")
    if n_dropped := int((~has_target).sum()):
        rows = "1 row that has" if n_dropped == 1 else f"{n_dropped:,} rows that have"
        message = f"{name}: dropped {rows} no value for the target {target.name!r}"
        warnings.warn(message, DataWarning, stacklevel=3)

    y = target.numbers
    extras = extras or Extras()
    if not keep.all():
        matrix, y, row_weights = matrix[keep], y[keep], row_weights[keep]
        extras = extras.take(keep)
        groups = None if groups is None else groups[keep]
    # Weights that sum to 1 are shares, as in boosting, but the methods count cases.
    if math.isclose(row_weights.sum(), 1.0, rel_tol=1e-6):
        row_weights = row_weights * (len(row_weights) / row_weights.sum())
    y = y.astype(np.float64 if target.values is None else np.int64)
    schema = Schema(features, target.values, target.name, named, dated=target.date)
    return Dataset(
        sealed(matrix), sealed(y), sealed(row_weights), schema, name, extras=extras, groups=groups
    )


def _check_magnitudes(matrix: Floats, features: Sequence[Feature], target: Column) -> None:
    """Refuse infinity anywhere, and a target whose errors would overflow or vanish."""
    if np.isinf(target.numbers).any():
        raise DataError(f"the target {target.name!r} holds infinity; correct or empty that cell")
    size = np.fmax.reduce(np.abs(target.numbers))
    if size > _LARGEST_TARGET or 0 < size < _SMALLEST_TARGET:
        raise DataError(
            f"the target {target.name!r} has numbers of size {size:.0e}, whose errors a float "
            "cannot hold; rescale it"
        )
    if np.isinf(matrix).any():
        feature = features[int(np.isinf(matrix).any(axis=0).argmax())]
        raise DataError(f"column {feature.name!r} holds infinity; correct or empty that cell")


def is_pair(data: object) -> TypeGuard[tuple[Any, Any] | tuple[Any, Any, Any]]:
    """Whether it is (X, y) or (X, y, weights), and not a bare table or a list of data sets."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        return False
    X = data[0]
    if not isinstance(X, tuple | list):
        return len(getattr(X, "shape", ())) == 2
    # X must be a list of rows. If it is a pair itself, the whole is a list of data sets.
    return bool(X) and not is_pair(X) and isinstance(X[0], tuple | list | np.ndarray)


def _unpack(data: object) -> tuple[TableLike, TableLike, ArrayLike | None]:
    """Unpack (X, y) or (X, y, weights) into X, y, and the weights or None."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise DataError(
            f"data must be a Dataset, (X, y) or (X, y, weights); got {type(data).__name__}"
        )
    weights = data[2] if len(data) == 3 else None
    return data[0], data[1], weights


def as_dataset(data: Data, task: Task | None = None) -> Dataset:
    """The data as a dataset. One that already is one is returned as it is, whatever the task."""
    if isinstance(data, Dataset):
        return data
    X, y, weights = _unpack(data)
    return Dataset.from_xy(X, y, weights, task=task)


def features_for(schema: Schema, table: object) -> Floats:
    """The features of a dataset, an (X, y) pair or a bare table, in a model's order and codes."""
    if is_pair(table):
        table, _, _ = _unpack(table)
    if not isinstance(table, Dataset):
        return read_only(encode_features(schema, table))
    features = table.schema.features
    if features == schema.features:
        return table.X
    names = table.schema.names if table.schema.named else None
    order = encoding.match_columns(schema, names, len(features))
    columns = [Column(features[at].name, table.X[:, at], features[at].values) for at in order]
    return read_only(encode_columns(schema, columns, len(table)))


def conform(schema: Schema, data: Data) -> Dataset:
    """Put data in a model's order and codes. Classes that the model lacks come after its own."""
    weights: object
    extras: Extras | None
    if isinstance(data, Dataset):
        if data.schema == schema and len(data):
            return data
        matrix = features_for(schema, data)
        target = Column(data.schema.target, data.y.astype(np.float64), data.schema.classes)
        weights, extras, groups = data.weights, data.extras, data.groups
        name = data.name
    else:
        X, y, weights = _unpack(data)
        matrix = features_for(schema, X)
        target, _ = encoding.target_column(y, len(matrix))
        extras = groups = None
        name = "data"
    if schema.classes is None:
        target = Column(schema.target, target.as_numbers(date=schema.dated), date=schema.dated)
    else:
        target = _recode_classes(schema, encoding.target_for_task(target, "classification"))
    return assemble(
        matrix, schema.features, target, weights, extras, groups, named=schema.named, name=name
    )


def _recode_classes(schema: Schema, target: Column) -> Column:
    """Recode a nominal target by the model's classes, followed by any that only the data has."""
    model_classes = schema.classes or ()
    data_classes = target.values or ()
    positions = positions_in(model_classes, data_classes)
    new = np.flatnonzero(positions < 0)
    if data_classes and len(new) == len(data_classes):
        raise DataError(
            f"the data's classes {list(data_classes[:5])} are none of the model's "
            f"{list(model_classes[:5])}; give the labels that it was fitted on"
        )
    positions[new] = len(model_classes) + np.arange(len(new))
    classes = model_classes + tuple(data_classes[index] for index in new)
    return Column(schema.target, target.recode(positions), classes, schema.dated)
