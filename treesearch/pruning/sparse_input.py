"""Fitting to a sparse table that is too large to be made dense, on its most useful columns."""

import warnings
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataWarning, name_of
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.encoding import default_names
from treesearch.data.frames import TableLike
from treesearch.data.schema import Feature
from treesearch.fitting.curve import Curve, with_each_tree
from treesearch.fitting.evidence import takes_any_columns
from treesearch.fitting.goal import Goal
from treesearch.pruning.method import Method
from treesearch.tree.narrowing import widened
from treesearch.tree.tree import Grower, Tree

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_DENSE_CELLS = 10_000_000
_LEAST_KEPT = 200


def n_dense_columns(n_rows: int) -> int:
    """How many of a sparse table's columns are made dense, at most."""
    return max(_DENSE_CELLS // max(n_rows, 1), _LEAST_KEPT)


def may_drop_columns(method: Method, goal: Goal, grower: Grower) -> bool:
    """Whether a method has a teacher, and every part declares that any columns will do.

    Dropping columns moves the others, so a part that makes no such promise might read the wrong
    one. If only such a part stands in the way, this warns. A strategy sees no columns.
    """
    if method.teacher is None:
        return False
    of_search = (*method.operators, *method.evaluations, *method.constraints, *goal.constraints)
    around_search = (grower, method.teacher, method.selection, *method.finish)
    parts = [part for part in (*of_search, *around_search) if part is not None]
    answers = [takes_any_columns(part) for part in parts]
    if None in answers and False not in answers:
        warnings.warn(
            "this large sparse table is made dense in all its columns, and not only in the most "
            f"useful, for the sake of {name_of(parts[answers.index(None)])}; give that part the "
            "attribute any_columns = True if it finds no column by its position or name, and "
            "False if it does",
            DataWarning,
            stacklevel=4,
        )
    return all(answers)


def best_sparse_columns(
    table: TableLike, y: Array, weights: Floats, *, is_regression: bool
) -> Ints:
    """The positions of the columns that best predict the target, each on its own, rising.

    A column is scored by its values and by whether they are 0, and the better score counts.
    ``y`` has the numbers, or the classes' positions.
    """
    from scipy.sparse import csc_array, csr_array

    weights = weights / weights.sum()
    if is_regression:
        numbers = np.asarray(y, np.float64)
        centred = numbers - weights @ numbers
        scale = np.abs(centred).max() or 1.0
        targets = csr_array((weights * centred / scale)[None])
    else:  # Each class is a target of its own: a row's weight if it has that class, and else 0.
        targets = csr_array((weights, (y, np.arange(len(y)))))
    values = csc_array(table, dtype=np.float64, copy=True)
    values.sum_duplicates()
    is_filled = values.copy()
    is_filled.data = (values.data != 0).astype(np.float64)
    values.data = np.arcsinh(np.nan_to_num(values.data))  # A few large values should not decide.
    by_values = _explained(values, targets, weights)
    by_being_filled = _explained(is_filled, targets, weights)
    best_first = np.argsort(-np.maximum(by_values, by_being_filled), kind="stable")
    return np.sort(best_first[: n_dense_columns(len(y))])


def on_sparse_columns(table: TableLike, columns: Ints) -> "csc_array":
    """Some columns of a sparse table, as floats."""
    from scipy.sparse import csc_array

    return csc_array(table)[:, columns].astype(np.float64)


def with_own_names(data: Dataset, columns: Ints, n_columns: int) -> Dataset:
    """Rows of some columns, under the names that those have in a table of ``n_columns``."""
    features = _features(n_columns)
    return evolve(data, schema=evolve(data.schema, features=[features[f] for f in columns]))


def on_all_columns(
    tree: Tree, curve: Curve[Tree] | None, columns: Ints, n_columns: int
) -> tuple[Tree, Curve[Tree] | None]:
    """A tree and its curve, which were fitted to some columns, made to take the whole table."""
    widen = partial(widened, features=_features(n_columns), columns=columns)
    return widen(tree), curve and with_each_tree(curve, widen)


def _features(n_columns: int) -> list[Feature]:
    """The features of a sparse table, also those that were not made dense."""
    return [Feature(name) for name in default_names(n_columns)]


def _explained(table: "csc_array", targets: "csc_array", weights: Floats) -> Floats:
    """The variance of the weighted targets that a straight line in each column explains."""
    means = weights @ table
    variances = weights @ table.power(2) - means**2
    squares = np.zeros(table.shape[1])
    for index, total in enumerate(targets.sum(axis=1)):
        covariances = (targets[[index]] @ table).toarray()[0] - total * means
        squares += covariances**2
    has_spread = variances > 1e-12 * means**2  # Rounding gives a constant column a tiny variance.
    return np.asarray(np.divide(squares, variances, np.zeros_like(squares), where=has_spread))
