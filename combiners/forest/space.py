"""The search over how many trees to keep, how many nodes to give them, and how long to refit."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from attrs import define, evolve, field, frozen

from combiners.forest.calibration import Calibration, calibrate
from combiners.forest.pool import Pool, likely_count, mean_values, targets_of
from combiners.forest.refit import leaves_of, mean_at, on_simplex, predicting, refits
from treesearch.core.arrays import Floats
from treesearch.core.driver import search
from treesearch.core.local import HillClimbing
from treesearch.core.space import Move
from treesearch.core.ties import difference
from treesearch.data.dataset import Dataset
from treesearch.tree.tree import Tree

SIZES = (1 / 64, 1 / 16, 1 / 4, 1, 2)
"""The sizes on the curve, as multiples of the budget."""


class Point(NamedTuple):
    """A forest that was tried, and its share of wrong classes or its mean squared error."""

    nodes: int
    trees: int
    error: float


class Shape(NamedTuple):
    """A state of the search: the pool's first ``trees``, pruned to at most ``nodes``."""

    nodes: int
    trees: int


@frozen
class Trial:
    """A shape after some stages of refitting, and how it did on the holdout.

    ``loss`` is the squared error of the numbers or calibrated probabilities. It decides, being
    steadier than a count of mistakes.
    """

    shape: Shape
    stages: int
    calibration: Calibration | None
    loss: float
    point: Point


@define(eq=False)
class ForestSpace:
    """Shapes, joined by doubling and halving the number of trees. f is minus the holdout loss."""

    pool: Pool
    train: Dataset
    holdout: Dataset
    refit: bool
    seed: int
    trials: dict[Shape, Trial] = field(factory=dict)

    def moves(self, state: Shape) -> Iterator[Move[Shape]]:
        most = min(len(self.pool.trees), max(state.nodes // 3, 1))
        for operator, count in ("halve", -(-state.trees // 2)), ("double", 2 * state.trees):
            if (shape := Shape(state.nodes, min(count, most))) != state:
                gain = difference(self.value(shape), self.value(state))
                yield Move(operator, shape.trees, gain, shape.trees, state, partial(Shape, *shape))

    def value(self, state: Shape) -> float:
        return -self.trial(state).loss

    def size(self, state: Shape) -> int:
        return state.trees

    def trial(self, shape: Shape) -> Trial:
        """The shape at its best stage. Refitting ends at the first stage that does not help."""
        if shape not in self.trials:
            trees = self.pool.pruned(shape.trees, shape.nodes)
            leaves = leaves_of(trees, self.holdout.X)
            for stage, values in enumerate(refits(trees, self.train, self.seed)):
                trial = self._judge(shape, stage, len(values), mean_at(values, leaves))
                if stage and trial.loss >= self.trials[shape].loss:
                    break
                self.trials[shape] = trial
                if not self.refit:
                    break
        return self.trials[shape]

    def _judge(self, shape: Shape, stages: int, nodes: int, scores: Floats) -> Trial:
        point = Point(nodes, shape.trees, _error(scores, self.holdout))
        if self.holdout.schema.is_regression:
            return Trial(shape, stages, None, point.error, point)
        targets, weights = targets_of(self.holdout, scores.shape[1]), self.holdout.weights
        calibration, chances = calibrate(scores, targets, weights)
        loss = np.average(((chances - targets) ** 2).sum(axis=1), weights=weights)
        return Trial(shape, stages, calibration, float(loss), point)


def _error(scores: Floats, data: Dataset) -> float:
    regression = data.schema.is_regression
    losses = (scores[:, 0] - data.y) ** 2 if regression else scores.argmax(axis=1) != data.y
    return float(np.average(losses, weights=data.weights))


def explore(space: ForestSpace, budget: int) -> tuple[Trial, tuple[Point, ...]]:
    """The best trial within the budget, and the best point at each size up to the whole forest."""
    trees = space.pool.trees
    total = sum(tree.n_nodes for tree in trees)
    sizes = sorted({min(max(int(budget * share), 1), total) for share in SIZES})
    rungs = [space.trial(Shape(size, likely_count(size, len(trees)))) for size in sizes]
    start = min((rung for rung in rungs if rung.shape.nodes <= budget), key=lambda rung: rung.loss)
    best = space.trial(search(space, start.shape, HillClimbing()).state)
    whole = Point(total, len(trees), _error(mean_values(trees, space.holdout.X), space.holdout))
    points = [rung.point for rung in rungs if rung is not start] + [best.point, whole]
    return best, tuple(sorted({point.nodes: point for point in points}.values()))


def build(
    pool: Pool, trial: Trial, train: Dataset, seed: int
) -> tuple[Sequence[Tree], Calibration | None]:
    """A trial's trees, fitted to these rows, and what makes probabilities of their mean."""
    trees = pool.pruned(trial.shape.trees, trial.shape.nodes)
    values = next(islice(refits(trees, train, seed), trial.stages, None))
    if trial.calibration is None or not trial.stages:
        return predicting(trees, values), trial.calibration
    shares, narrowed = on_simplex(values)
    return predicting(trees, shares), evolve(trial.calibration, stretch=narrowed)
