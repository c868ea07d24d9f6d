"""From a fitted forest and its rows to a few small trees."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from attrs import evolve, frozen

from combiners.forest.calibration import Calibration
from combiners.forest.space import ForestParts, Point, explore
from combiners.forest.stock import is_monotonic, regrown, trees_of
from treesearch.core.errors import DataError
from treesearch.data.dataset import Data, Dataset, conform
from treesearch.data.schema import Schema
from treesearch.growing.cart import class_weights_for
from treesearch.tree.tree import Tree

SET_ASIDE = 0.25


@frozen(eq=False)
class Shrunk:
    """The trees kept, what makes probabilities of their mean, and the curve seen on the way."""

    trees: Sequence[Tree]
    calibration: Calibration | None
    curve: tuple[Point, ...]


def shrink_forest(forest: Any, data: Data, holdout: Data | None, nodes: int, seed: int) -> Shrunk:
    trees = trees_of(forest)
    schema, total = trees[0].schema, sum(tree.n_nodes for tree in trees)
    train, budget = _training_rows(schema, data), min(nodes, total)
    # Pruning keeps monotonic constraints, but refitting would not.
    prepare = partial(ForestParts.of, budget=budget, seed=seed, refit=not is_monotonic(forest))
    weighed = partial(_with_class_weights, forest)
    parts = prepare(trees, weighed(train))
    if holdout is not None:
        best, curve = explore(parts, weighed(conform(schema, holdout)), budget)
    else:
        # The forest's splits have seen every row, which would flatter deep trees and long
        # refits. So the choice is rehearsed on a forest that has not seen the rows set aside.
        rest, held = train.split(SET_ASIDE, seed=seed)
        twins = trees_of(regrown(forest, rest, len(rest) / len(train), seed))
        rest, held = (weighed(conform(twins[0].schema, part)) for part in (rest, held))
        best, curve = explore(prepare(twins, rest), held, budget)
    if nodes >= total:
        return Shrunk(trees, None, curve)
    return Shrunk(*parts.build(best), curve)


def _with_class_weights(forest: Any, rows: Dataset) -> Dataset:
    """Without them, the refit would undo the forest's favour to some classes."""
    if rows.schema.is_regression or not (given := getattr(forest, "class_weight", None)):
        return rows
    weights = rows.weights * class_weights_for(given, rows)[rows.y]
    return evolve(rows, weights=weights).take(weights > 0)


def _training_rows(schema: Schema, data: Data) -> Dataset:
    train, known = conform(schema, data), len(schema.classes or ())
    if known and train.y.max() >= known:
        label = (train.schema.classes or ())[train.y.max()]
        raise DataError(f"the forest has no class {label!r}; give the rows that it was fitted on")
    return train
