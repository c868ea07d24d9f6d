"""The rows of an audit. They stay as the user holds them, since that is what the models read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from attrs import evolve
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, suggestion
from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.columns import Column, column_of
from treesearch.data.dataset import Dataset
from treesearch.data.encoding import Task
from treesearch.data.frames import TableLike, as_frame, as_matrix, is_frame, raw_columns
from treesearch.data.labels import Label, positions_in
from treesearch.data.mixing import as_table
from treesearch.reporting.groups import column_named, groups_of
from treesearch.tree.narrowing import is_sparse

Rows: TypeAlias = TableLike | Dataset

_MOST_NUMBERS_AS_GROUPS = 24
"""A column with more different numbers than this is divided at its quartiles."""


class Truth(NamedTuple):
    """The rows that have a target and a weight.

    Attributes:
        positions: Where each is in the user's table.
        y: The position of its class among ``classes``, or its number.
        units: The number of its group, from 0. Without groups, each row is a unit of its own.
            Intervals take the units to be independent.
    """

    positions: Ints
    y: Floats | Ints
    weights: Floats
    units: Ints
    classes: tuple[Label, ...] | None
    target: str


def n_rows_of(rows: Rows) -> int:
    if isinstance(rows, Dataset):
        return len(rows)
    shape = np.shape(rows)
    if not shape:
        raise DataError(f"X must be a table of rows; got a {type(rows).__name__}")
    return int(shape[0])


def take(rows: Rows, positions: Ints) -> Rows:
    """Some of the rows, in a table of the same kind."""
    if isinstance(rows, Dataset):
        return rows.take(positions)
    if is_frame(rows):
        taken: TableLike = as_frame(rows)[positions.tolist()].to_native()
        return taken
    if is_sparse(rows):
        return rows.tocsr()[positions]  # type: ignore[attr-defined, no-any-return]
    if isinstance(rows, list | tuple):
        return [rows[position] for position in positions]
    return np.asanyarray(rows)[positions]


def truth_of(rows: Rows, y: ArrayLike | None, weights: ArrayLike | None, task: Task) -> Truth:
    """The targets and weights of the rows that have both. A `Dataset` gives its own."""
    if isinstance(rows, Dataset):
        if rows.schema.is_regression != (task == "regression"):
            raise DataError(f"the models are for {task}; make the Dataset with task={task!r}")
        positions = np.flatnonzero(rows.weights > 0)
        labelled = rows.take(positions)
    else:
        # The rows' numbers stand in for the features, and tell which rows were kept.
        numbers = np.arange(n_rows_of(rows))[:, None]
        labelled = Dataset.from_xy(numbers, [] if y is None else y, weights, task=task)
        positions = labelled.X[:, 0].astype(np.int64)
    groups = positions if labelled.groups is None else labelled.groups
    distinct, units = np.unique(groups, return_inverse=True)
    if len(distinct) < 2:
        raise DataError("an audit needs at least two rows, or two groups of rows; give more")
    schema = labelled.schema
    return Truth(positions, labelled.y, labelled.weights, units, schema.classes, schema.target)


def in_classes(truth: Truth, classes: Sequence[Label]) -> Truth:
    """The truth with its classes in this order. A class that is not among them is refused."""
    codes = positions_in(classes, truth.classes or ())
    y = codes[truth.y.astype(np.int64)]
    if (y < 0).any():
        label = (truth.classes or ())[int(truth.y[y < 0][0])]
        raise DataError(
            f"the target {truth.target!r} has the class {label!r}, which is not among the models' "
            f"{list(classes)[:5]}; correct that label, or leave those rows out"
        )
    return truth._replace(y=y, classes=tuple(classes))


def subgroups_of(rows: Rows, by: str | ArrayLike, truth: Truth) -> tuple[str, dict[str, Bools]]:
    """The name of the column ``by``, and a mask of the truth's rows for each of its values."""
    if isinstance(by, str) and not isinstance(rows, Dataset) and by == truth.target:
        column = Column(by, truth.y.astype(np.float64), truth.classes)
    else:
        column = _column(rows, by)
        exact = None if column.exact is None else column.exact[truth.positions]
        column = evolve(column, numbers=column.numbers[truth.positions], exact=exact)
    return column.name, dict(groups_of(_in_quartiles(column)))


def _column(rows: Rows, by: str | ArrayLike) -> Column:
    """The column that ``by`` names, or one made of its values, for all the user's rows."""
    if not isinstance(by, str):
        if np.shape(by) != (n_rows_of(rows),):
            raise DataError("by= takes the name of one column, or a value for each row")
        name = by.name if isinstance(by, pd.Series) else None
        return column_of(by, name if isinstance(name, str) else "group")
    if isinstance(rows, Dataset):
        return column_named(rows, by)
    columns, names = raw_columns(rows) if is_frame(rows) else ([], None)
    if names is None:
        raise DataError("the columns of X have no names; give by= a value for each row")
    if by not in names:
        raise DataError(f"there is no column {by!r}; {suggestion(by, names)}")
    return column_of(columns[names.index(by)], by)


def _in_quartiles(column: Column) -> Column:
    """A column of many different numbers as up to four ranges. Any other is returned as it is."""
    is_known = ~np.isnan(column.numbers)
    known = column.numbers[is_known]
    if column.values is not None or column.date or len(np.unique(known)) <= _MOST_NUMBERS_AS_GROUPS:
        return column
    cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
    names = [f"up to {cuts[0]:.7g}"]
    names += [f"over {low:.7g}, up to {high:.7g}" for low, high in pairwise(cuts)]
    names.append(f"over {cuts[-1]:.7g}")
    codes = np.where(is_known, np.searchsorted(cuts, column.numbers), np.nan)
    return Column(column.name, codes, tuple(names))


def as_pandas(rows: Rows) -> pd.DataFrame:
    """A few rows as a pandas frame. One that is so already keeps its index."""
    table = as_table(rows.schema, rows.X) if isinstance(rows, Dataset) else rows
    if isinstance(table, pd.DataFrame):
        return table
    if is_frame(table):
        return pd.DataFrame(as_frame(table).to_dict(as_series=False))
    cells = as_matrix(table) if len(np.shape(table)) == 2 else list(np.asarray(table))
    return pd.DataFrame(cells).add_prefix("x")
