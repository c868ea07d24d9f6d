"""The constraint that a prediction only rises, or only falls, with a feature."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.constraints.features import (
    Column,
    class_named,
    feature_named,
    warn_if_positive_is_common,
)
from treesearch.constraints.leaf_order import LeafOrder
from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Bools, Floats
from treesearch.data.dataset import Dataset
from treesearch.data.labels import Label
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble, scores_for
from treesearch.ensemble.links import apply_link
from treesearch.growing.split_limits import SplitLimits
from treesearch.tree.shape import branch_totals
from treesearch.tree.split_tests import THRESHOLD
from treesearch.tree.tree import Tree

_PROBED_ROWS = 300
_PROBED_CUTS = 255


def _as_directions(given: Mapping[Column, int]) -> tuple[tuple[Column, int], ...]:
    if not isinstance(given, Mapping | tuple):
        raise MethodError(f'Monotone takes a dict such as {{"income": -1}}; got {given!r}')
    for column, direction in dict(given).items():
        if isinstance(direction, bool) or direction not in (-1, 0, 1):
            raise MethodError(f"the direction of {column!r} must be +1 or -1; got {direction!r}")
    return tuple((column, int(direction)) for column, direction in dict(given).items())


@frozen(repr=False)
class Monotone:
    """The prediction may only rise, or only fall, as a feature rises and the others stay the same.

    The prediction is the number, or the probability of the positive class. A missing value of the
    feature is outside the order. The search makes no split that goes the wrong way. If some leaves
    of different branches are still the wrong way round, they predict their common mean.

    Attributes:
        directions: By feature, +1 to rise or −1 to fall. A feature is numeric, or its categories
            are ordered.
        positive: The class. Of two classes, it is the last by default.
    """

    directions: tuple[tuple[Column, int], ...] = field(converter=_as_directions)
    positive: Label | None = field(default=None, kw_only=True)
    any_columns: ClassVar[bool] = False

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """The directions for a ``schema``. The ``total_weight`` does not matter."""
        directions, column = self._resolved(schema)
        # Of two classes, directions are always those of the last, so that limits can be merged.
        if len(schema.classes or ()) == 2 and column == 0:
            directions, column = {f: -sign for f, sign in directions.items()}, 1
        by_name = {schema.names[f]: sign for f, sign in directions.items()}
        return SplitLimits(directions=by_name, direction_class=column)

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence for each feature in which the ``model`` goes the wrong way.

        A tree is checked exactly. So is a sum whose trees are each monotone; any other sum is
        tried on the ``rows`` and on synthetic ones, at its thresholds.
        """
        directions, column = self._resolved(model.schema)
        warn_if_positive_is_common(rows, self.positive, self)
        classes = model.schema.classes
        what = "prediction" if classes is None else f"probability of {classes[column]!r}"
        for f, sign in directions.items():
            if isinstance(model, Tree):
                example = _inversion_in_tree(model, f, sign, column, rows)
            else:
                example = _inversion_in_sum(model, f, sign, column, rows)
            if example is not None:
                yield (
                    f"The {what} {'falls' if sign > 0 else 'rises'} from {example[0]:.4g} to "
                    f"{example[1]:.4g} as {model.schema.names[f]!r} rises."
                )

    def adjusted(self, tree: Tree, rows: Dataset | None) -> Tree:
        """The ``tree``, with a common value for leaves that were the wrong way round.

        The ``rows`` say which features can be missing.
        """
        directions, column = self._resolved(tree.schema)
        values = tree.values[:, column]
        pooled = LeafOrder(tree, directions, _can_be_missing(tree, rows)).pooled(values, tree.n)
        if np.array_equal(pooled, values):
            return tree
        # A split's value moves by the weighted mean of what its leaves have moved.
        moved = branch_totals(tree.end, tree.n * (pooled - values))
        at_splits = values + moved / np.where(tree.n > 0, tree.n, 1.0)
        new_column = np.where(tree.is_leaf, pooled, at_splits)
        return tree.with_values(_with_column(tree, column, new_column))

    def _resolved(self, schema: Schema) -> tuple[dict[int, int], int]:
        """The directions by the features' positions, and the column of the prediction."""
        directions = {}
        for column, sign in self.directions:
            feature = feature_named(schema, column, self)
            if sign and feature.values is not None and not feature.ordered:
                raise DataError(
                    f"{self!r} gives a direction to {feature.name!r}, whose categories have no "
                    "order; make it an ordered category, or a number"
                )
            if sign:
                directions[schema.names.index(feature.name)] = sign
        return directions, max(class_named(schema, self.positive, self), 0)

    def __repr__(self) -> str:
        positive = "" if self.positive is None else f", positive={self.positive!r}"
        return f"Monotone({dict(self.directions)!r}{positive})"


def _can_be_missing(tree: Tree, rows: Dataset | None) -> Bools:
    """A mask of the features that some of the rows lack, or that some training rows did."""
    if rows is not None:
        return np.asarray(np.isnan(rows.X).any(axis=0))
    lacking = tree.origin.gappy
    return np.isin(np.arange(len(tree.schema.features)), [] if lacking is None else list(lacking))


def _with_column(tree: Tree, column: int, new: Floats) -> Floats:
    """The tree's values with one column changed. Other classes keep their proportions."""
    if tree.schema.is_regression:
        return new[:, None]
    new = new.clip(0, 1)
    others = tree.values.copy()
    others[:, column] = 0.0
    # Where the other classes had no probability at all, they share what is left equally.
    others[others.sum(axis=1) == 0] = np.arange(others.shape[1]) != column
    values = others * ((1 - new) / others.sum(axis=1))[:, None]
    values[:, column] = new
    return np.asarray(values)


def _inversion_in_tree(
    tree: Tree, f: int, sign: int, column: int, rows: Dataset | None
) -> tuple[float, float] | None:
    """The values before and after some step the wrong way, or None if there is none."""
    values = tree.values[:, column]
    order = LeafOrder(tree, {f: sign}, _can_be_missing(tree, rows))
    for _, lower, higher in order.inversions(values):
        worst = np.abs(values[lower] - values[higher]).argmax()
        return values[lower[worst]], values[higher[worst]]
    return None


def _inversion_in_sum(
    model: TreeEnsemble, f: int, sign: int, column: int, rows: Dataset | None
) -> tuple[float, float] | None:
    """As `_inversion_in_tree`, by trying rows, unless each tree keeps the direction by itself."""
    if each_tree_keeps_order(model, f, signs_of_outputs(model, sign, column)):
        return None
    steps = _values_to_try(model, f)
    X = np.repeat(_rows_to_try(model, rows), len(steps), axis=0)
    X[:, f] = np.tile(steps, len(X) // len(steps))
    answers = apply_link(model.link, scores_for(model, X), classes=not model.schema.is_regression)
    sweeps = answers[:, column].reshape(-1, len(steps))
    rises = sign * np.diff(sweeps, axis=1)
    if rises.min(initial=0.0) >= -1e-9 * np.abs(sweeps).max():
        return None
    row, step = np.unravel_index(rises.argmin(), rises.shape)
    return sweeps[row, step], sweeps[row, step + 1]


def signs_of_outputs(model: TreeEnsemble, sign: int, column: int) -> list[int]:
    """The direction that each output's score needs, for a column of predictions to have ``sign``.

    A single output serves the last of two classes. Raising another class's score lowers this one.
    """
    n_outputs = len(model.base)
    served = range(n_outputs) if n_outputs > 1 else [len(model.schema.classes or [0]) - 1]
    return [sign if output == column else -sign for output in served]


def each_tree_keeps_order(model: TreeEnsemble, f: int, signs: Sequence[int]) -> bool:
    """Whether every tree is monotone in a feature by itself, in the direction of its output."""
    any_can_be_missing = np.ones(len(model.schema.features), bool)
    for tree, output in zip(model.trees, model.outputs, strict=True):
        of_tree = signs if output is None else [signs[output]]
        for values, sign in zip(tree.values.T, of_tree, strict=True):
            if next(LeafOrder(tree, {f: sign}, any_can_be_missing).inversions(values), None):
                return False
    return True


def _values_to_try(model: TreeEnsemble, f: int) -> Floats:
    """Rising values of a feature: every category, or one on each side of each threshold."""
    if model.schema.nominal[f]:
        return np.arange(model.schema.arities[f], dtype=np.float64)
    of_trees = (
        tree.threshold[(tree.feature == f) & (tree.kind == THRESHOLD)] for tree in model.trees
    )
    cuts = np.unique(np.concatenate([[0.0], *of_trees]))  # The 0 serves a feature without tests.
    cuts = cuts[:: 1 + len(cuts) // _PROBED_CUTS]
    margin = 1 + np.abs(cuts).max()
    return np.concatenate([cuts[:1] - margin, cuts[:-1] / 2 + cuts[1:] / 2, cuts[-1:] + margin])


def _rows_to_try(model: TreeEnsemble, rows: Dataset | None) -> Floats:
    """Rows on which to look for an inversion: some real ones, if given, and some random ones."""
    random = np.random.default_rng(0)
    columns = [
        random.choice(_values_to_try(model, f), _PROBED_ROWS)
        for f in range(len(model.schema.features))
    ]
    made_up = np.column_stack(columns)
    if rows is None:
        return made_up
    return np.concatenate([rows.X[random.permutation(len(rows))[:_PROBED_ROWS]], made_up])
