"""The search over how many trees to keep, how many nodes to give them, and how long to refit."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field, frozen

from combiners.forest.calibration import Calibration, calibrate
from combiners.forest.pool import OrderedTrees, likely_count, mean_values, pool_of, targets_of
from combiners.forest.refit import leaves_of, mean_at, on_simplex, predicting, refits
from combiners.forest.refit_rows import RefitRows, refit_rows
from treesearch.core.driver import search
from treesearch.core.local import HillClimbing
from treesearch.core.space import Move
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.tree.tree import Tree

SIZES = (1 / 64, 1 / 16, 1 / 4, 1 / 2, 1, 2)
"""The sizes on the curve, as multiples of the budget."""
PATIENCE = 2
"""Refitting ends after this many stages without gain."""
CAUTION = 1.0
"""A move must gain this many standard errors, or a small holdout would lead the search astray."""


class Point(NamedTuple):
    """A forest that was tried, and its share of wrong classes or its mean squared error."""

    nodes: int
    trees: int
    error: float


class Shape(NamedTuple):
    """A state of the search: the pool's first ``trees``, pruned to at most ``nodes``."""

    nodes: int
    trees: int


@frozen(eq=False)
class Judged:
    """A shape after some stages of one row_set, and how it did on the holdout.

    ``losses`` are the rows' squared errors, of numbers or of calibrated probabilities, times
    their shares of the weight. They decide, being steadier than a count of mistakes.
    """

    shape: Shape
    row_set: int
    stages: int
    calibration: Calibration | None
    losses: Floats
    point: Point

    @property
    def loss(self) -> float:
        return float(self.losses.sum())


@frozen(eq=False)
class ForestParts:
    """What small forests are made from. Without row_sets, leaves keep their own values."""

    pool: OrderedTrees
    row_sets: Sequence[RefitRows]
    seed: int

    @classmethod
    def of(
        cls, trees: Sequence[Tree], train: Dataset, budget: int, seed: int, *, refit: bool
    ) -> "ForestParts":
        row_sets = refit_rows(trees, train, seed) if refit else ()
        return cls(pool_of(trees, train, budget, seed), row_sets, seed)

    def stages(self, trees: Sequence[Tree], row_set: int) -> Iterator[Floats]:
        """Nodes × outputs of values: the trees' own, and then as each stage leaves them."""
        own = np.concatenate([tree.values for tree in trees])
        yield own
        if self.row_sets:
            yield from refits(trees, own, self.row_sets[row_set], self.seed)

    def build(self, trial: Judged) -> tuple[Sequence[Tree], Calibration | None]:
        """A trial's trees, and what makes probabilities of their mean."""
        trees = self.pool.pruned(trial.shape.trees, trial.shape.nodes)
        values = next(islice(self.stages(trees, trial.row_set), trial.stages, None))
        if trial.calibration is None or not trial.stages:
            return predicting(trees, values), trial.calibration
        shares, narrowed = on_simplex(values)
        return predicting(trees, shares), evolve(trial.calibration, stretch=narrowed)


@define(eq=False)
class ForestSpace:
    """Shapes, joined by doubling or halving the trees, and by quartering the nodes."""

    parts: ForestParts
    holdout: Dataset
    trials: dict[Shape, Judged] = field(factory=dict)

    def moves(self, state: Shape) -> Iterator[Move[Shape]]:
        most = min(len(self.parts.pool.trees), max(state.nodes // 3, 1))
        for operator, shape in (
            ("fewer trees", Shape(state.nodes, (state.trees + 1) // 2)),
            ("more trees", Shape(state.nodes, min(2 * state.trees, most))),
            ("fewer nodes", self.likely(state.nodes // 4)),
        ):
            if shape != state:
                gains = self.trial(state).losses - self.trial(shape).losses
                gain = float(gains.sum() - CAUTION * gains.std() * np.sqrt(len(gains)))
                yield Move(operator, shape, gain, self.size(shape), state, partial(Shape, *shape))

    def value(self, state: Shape) -> None:
        """A gain depends on the spread between two states, so there is no global f."""

    def size(self, state: Shape) -> int:
        return state.nodes

    def likely(self, nodes: int) -> Shape:
        return Shape(max(nodes, 1), likely_count(nodes, len(self.parts.pool.trees)))

    def trial(self, shape: Shape) -> Judged:
        """The shape at its best row_set and stage."""
        if shape not in self.trials:
            self.trials[shape] = min(self._tries(shape), key=lambda trial: trial.loss)
        return self.trials[shape]

    def _tries(self, shape: Shape) -> Iterator[Judged]:
        trees = self.parts.pool.pruned(shape.trees, shape.nodes)
        leaves = leaves_of(trees, self.holdout.X)
        # The first shape settles the row_set, which depends on the data more than on the size.
        settled = {trial.row_set for trial in self.trials.values()}
        for row_set in settled or range(len(self.parts.row_sets) or 1):
            seen = []
            for stage, values in enumerate(self.parts.stages(trees, row_set)):
                scores = mean_at(values, leaves)
                point = Point(len(values), len(trees), _error(scores, self.holdout))
                trial = Judged(shape, row_set, stage, *_judge(scores, self.holdout), point)
                yield trial
                seen.append(trial.loss)
                if stage - np.argmin(seen) >= PATIENCE:
                    break


def _judge(scores: Floats, data: Dataset) -> tuple[Calibration | None, Floats]:
    calibration, targets = None, targets_of(data, scores.shape[1])
    if not data.schema.is_regression:
        calibration, scores = calibrate(scores, targets, data.weights)
    return calibration, ((scores - targets) ** 2).sum(axis=1) * data.weights / data.weights.sum()


def _error(scores: Floats, data: Dataset) -> float:
    regression = data.schema.is_regression
    losses = (scores[:, 0] - data.y) ** 2 if regression else scores.argmax(axis=1) != data.y
    return float(np.average(losses, weights=data.weights))


def explore(parts: ForestParts, holdout: Dataset, budget: int) -> tuple[Judged, tuple[Point, ...]]:
    """The trial chosen within the budget, and a point for each size up to the whole forest."""
    space, trees = ForestSpace(parts, holdout), parts.pool.trees
    total = sum(tree.n_nodes for tree in trees)
    best = space.trial(search(space, space.likely(budget), HillClimbing()).state)
    sizes = {max(int(budget * share), 1) for share in SIZES} - {best.shape.nodes}
    points = [space.trial(space.likely(size)).point for size in sorted(sizes) if size < total]
    whole = Point(total, len(trees), _error(mean_values(trees, holdout.X), holdout))
    return best, tuple(sorted({p.nodes: p for p in (*points, best.point, whole)}.values()))
