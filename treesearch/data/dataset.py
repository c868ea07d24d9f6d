"""An immutable table of weighted cases."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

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
from treesearch.data.extras import Extras, checked_extras, frozen_extras, group_codes
from treesearch.data.labels import positions_in
from treesearch.data.sampling import holdout_rows
from treesearch.data.schema import Feature, Schema
from treesearch.data.spelling import look_alikes

_LARGEST_TARGET = 1e70
"""The standard error of a squared error takes fourth powers."""


def _extremes(X: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest known value. numpy reduces long rows much faster."""
    whole = len(X) - len(X) % 64
    blocks = X[:whole].reshape(-1, 64 * X.shape[1])
    low, high = (
        pick.reduce([*pick.reduce(blocks, initial=np.nan).reshape(64, -1), *X[whole:]])
        for pick in (np.fmin, np.fmax)
    )
    return low, high


def _positions(rows: Any, count: int) -> Array:
    """As one array, so that a tuple cannot index the columns too."""
    with suppress(IndexError, ValueError):
        index = np.asarray(rows[0] if isinstance(rows, tuple) and len(rows) == 1 else rows)
        if index.ndim == 1 and index.dtype.kind in "iu" and len(index):
            if -count <= index.min() and index.max() < count:
                return index
        elif index.ndim == 1:
            return np.arange(count)[index if len(index) else []]
    raise _RowsError(
        f"rows must be positions below {count:,}, a mask or a slice; for one row, give [i]"
    )


class _RowsError(DataError, IndexError):
    """Programs may catch the IndexError that numpy gives."""


@frozen(eq=False, repr=False, getstate_setstate=False)
class Dataset(PickledByFields):
    """Cases with a known target. Make one with `from_xy` or `read`.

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
    extras: Extras = field(factory=Extras, converter=frozen_extras, kw_only=True)
    groups: Ints | None = field(default=None, converter=optional(private_ints), kw_only=True)

    def __attrs_post_init__(self) -> None:
        rows, classes = len(self.y), self.schema.classes
        if self.y.ndim != 1:
            raise DataError("y must have one value for each row; use Dataset.from_xy")
        if self.X.shape != (rows, len(self.schema.features)) or self.weights.shape != (rows,):
            raise DataError("X, y, weights and schema differ in shape; use Dataset.from_xy")
        if any(
            own is not None and len(own) != rows for own in (self.groups, *self.extras.values())
        ):
            raise DataError("extras and groups must have an entry for each row")
        if self.y.dtype != (np.float64 if classes is None else np.int64) or (
            classes is not None and rows and not 0 <= self.y.min() <= self.y.max() < len(classes)
        ):
            raise DataError("y does not hold the schema's class codes; use Dataset.from_xy")
        if rows and not 0 <= self.weights.min() <= self.weights.max() < 1e140:
            raise DataError("weights must be finite, not negative and below 1e140; rescale them")
        # Kernels use codes as indices, unchecked.
        if rows and (nominal := self.schema.nominal).any():
            low, high = _extremes(self.X)
            if (wrong := nominal & ((low < 0) | (high >= self.schema.arities))).any():
                name = self.schema.names[wrong.argmax()]
                raise DataError(f"{name!r} has a code out of range; use Dataset.from_xy")

    @classmethod
    def from_xy(
        cls,
        X: Any,
        y: Any,
        weights: Any = None,
        *,
        task: Task | None = None,
        name: str = "data",
        extras: Any = None,
        groups: Any = None,
    ) -> "Dataset":
        """A copy of a table from numpy, pandas, polars, pyarrow or lists.

        Strings, booleans and categories are nominal; NaN and None are unknown. Rows of zero
        weight are dropped, and so, with a warning, are rows without a target. Weights count cases;
        if they sum to 1, they are scaled to sum to the number of rows. ``task`` settles whether a
        target of numbers is "classification" or "regression". ``extras`` maps names to columns
        that evaluations may read, and ``groups`` names each row's customer, patient or the like.

        >>> Dataset.from_xy([[1], [2], [3]], ["a", "b", "a"], extras={"young": [1, 0, 0]})
        Dataset('data': 3 rows, 1 features, 2 classes)
        """
        matrix, features, named = encoding.infer_features(X)
        target, floats = encoding.target_column(y, len(matrix))
        target = encoding.settle_target(target, task, floats=floats)
        check_spelling(features, target)
        beside = checked_extras(extras, len(matrix)), group_codes(groups, len(matrix))
        return assemble(matrix, features, target, weights, *beside, named=named, name=name)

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

    def take(self, rows: Any) -> "Dataset":
        """The given rows (positions, a mask or a slice), under the same schema."""
        rows = rows if isinstance(rows, slice) else _positions(rows, len(self))
        # Some rows of a sound table are sound, and on small folds the checks outweigh the search.
        return unchecked(
            type(self),
            X=private(sealed(self.X[rows])),
            y=private(sealed(self.y[rows])),
            weights=private(sealed(self.weights[rows])),
            schema=self.schema,
            name=self.name,
            extras=frozen_extras(self.extras.take(rows)),
            groups=None if self.groups is None else private(sealed(self.groups[rows])),
        )

    def with_extras(self, **extras: Any) -> "Dataset":
        """The same rows with these extras too."""
        return evolve(self, extras=self.extras | checked_extras(extras, len(self)))

    def with_groups(self, groups: Any) -> "Dataset":
        """The same rows in these groups, one label for each row."""
        return evolve(self, groups=group_codes(groups, len(self)))

    def split(self, share: float = 0.3, *, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """The rest and a held-out ``share``, stratified as far as the class sizes allow."""
        held = holdout_rows(self.y, share, seed, self.groups)
        return self.take(~held), self.take(held)


Data: TypeAlias = Dataset | tuple[Any, Any] | tuple[Any, Any, Any]


def assemble(
    matrix: Floats,
    features: Sequence[Feature],
    target: Column,
    weights: Any = None,
    extras: Extras | None = None,
    groups: Ints | None = None,
    *,
    named: bool = True,
    name: str = "data",
) -> Dataset:
    """A checked dataset from encoded features and a settled target, which it takes over."""
    if not len(matrix):
        raise DataError("the table has no rows; give at least one")
    weights = encoding.checked_weights(weights, len(matrix))
    if np.isinf(target.numbers).any():
        raise DataError(f"the target {target.name!r} holds infinity; correct or empty that cell")
    size = np.fmax.reduce(np.abs(target.numbers))
    if size > _LARGEST_TARGET or 0 < size < _LARGEST_TARGET**-2:
        raise DataError(
            f"the target {target.name!r} has numbers of size {size:.0e}, whose errors a float "
            "cannot hold; rescale it"
        )
    if np.isinf(matrix).any():
        column = features[int(np.isinf(matrix).any(axis=0).argmax())].name
        raise DataError(f"column {column!r} holds infinity; correct or empty that cell")
    known = ~np.isnan(target.numbers)
    keep = known & (weights > 0)
    if not keep.any():
        raise DataError(f"no row has a value for the target {target.name!r}; choose another")
    if dropped := int((~known).sum()):
        rows = "1 row that has" if dropped == 1 else f"{dropped:,} rows that have"
        message = f"{name}: dropped {rows} no value for the target {target.name!r}"
        warnings.warn(message, DataWarning, stacklevel=3)
    y, extras = target.numbers, extras or Extras()
    if not keep.all():
        matrix, y, weights = matrix[keep], y[keep], weights[keep]
        extras = extras.take(keep)
        groups = None if groups is None else groups[keep]
    # Weights that sum to 1 are shares, as in boosting, but the methods count cases.
    if math.isclose(weights.sum(), 1.0, rel_tol=1e-6):
        weights = weights * (len(weights) / weights.sum())
    y = y.astype(np.float64 if target.values is None else np.int64)
    schema = Schema(features, target.values, target.name, named, dated=target.date)
    arrays = sealed(matrix), sealed(y), sealed(weights)
    return Dataset(*arrays, schema, name, extras=extras, groups=groups)


def check_spelling(features: Sequence[Feature], target: Column, prefix: str = "") -> None:
    """Warn of classes and categories that look alike. ``prefix`` opens each warning."""
    owners = {f"column {own.name!r} has the values": own.values for own in features}
    owners[f"the target {target.name!r} has the classes"] = target.values
    for owner, values in owners.items():
        if twins := look_alikes(values or ()):
            warnings.warn(
                f"{prefix}{owner} {twins[0][:40]!r} and {twins[1][:40]!r}, which look alike but "
                "are kept apart; if they are one, spell them the same",
                DataWarning,
                stacklevel=3,
            )


def is_pair(data: Any) -> bool:
    """Whether something that could be a bare table, or a list of sets, is (X, y) instead."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        return False
    X = data[0]
    if isinstance(X, tuple | list):
        return bool(X) and not is_pair(X) and isinstance(X[0], tuple | list | np.ndarray)
    return len(getattr(X, "shape", ())) == 2


def _unpack(data: Any) -> tuple[Any, Any, Any]:
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise DataError(
            f"data must be a Dataset, (X, y) or (X, y, weights); got {type(data).__name__}"
        )
    return data[0], data[1], data[2] if len(data) == 3 else None


def as_dataset(data: Data, task: Task | None = None) -> Dataset:
    return data if isinstance(data, Dataset) else Dataset.from_xy(*_unpack(data), task=task)


def features_for(schema: Schema, table: Any) -> Floats:
    """The features of a dataset, an (X, y) pair or a bare table, in a model's order and codes."""
    if is_pair(table):
        table = table[0]
    if not isinstance(table, Dataset):
        return read_only(encoding.encode_features(schema, table))
    own = table.schema
    if own.features == schema.features:
        return table.X
    order = encoding.match_columns(schema, own.names if own.named else None, len(own.features))
    columns = [Column(own.names[i], table.X[:, i], own.features[i].values) for i in order]
    return read_only(encoding.encode_columns(schema, columns, len(table)))


def conform(schema: Schema, data: Data) -> Dataset:
    """Data in a model's order and codes. Classes that the model lacks follow its own."""
    if isinstance(data, Dataset):
        if data.schema == schema and len(data):
            return data
        matrix = features_for(schema, data)
        weights = data.weights
        name = data.name
        target = Column(data.schema.target, data.y.astype(np.float64), data.schema.classes)
        extras, groups = data.extras, data.groups
    else:
        extras, groups = None, None
        table, y, weights = _unpack(data)
        matrix, name = features_for(schema, table), "data"
        target = encoding.target_column(y, len(matrix))[0]
    if schema.classes is None:
        target = Column(schema.target, target.as_numbers(date=schema.dated), date=schema.dated)
    else:
        target = _with_classes(schema, encoding.settle_target(target, "classification"))
    return assemble(
        matrix, schema.features, target, weights, extras, groups, named=schema.named, name=name
    )


def _with_classes(schema: Schema, target: Column) -> Column:
    classes, theirs = schema.classes or (), target.values or ()
    positions = positions_in(classes, theirs)
    new = np.flatnonzero(positions < 0)
    if theirs and len(new) == len(theirs):
        raise DataError(
            f"the data's classes {list(theirs[:5])} are none of the model's {list(classes[:5])}; "
            "give the labels that it was fitted on"
        )
    positions[new] = len(classes) + np.arange(len(new))
    values = *classes, *(theirs[i] for i in new)
    return Column(schema.target, target.recoded(positions), values, schema.dated)
