"""Choosing among the states that a search passed, and telling it what size to aim at."""

import math

import numpy as np
from attrs import evolve

from combiners.compression.curve import Point
from combiners.compression.judging import Trial
from combiners.compression.limits import Limits
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats
from treesearch.metrics.metric import Metric, as_loss

CAUTION = 0.5
"""A state that fits the training rows worse must be this many standard errors better held out."""
_PATIENCE, _GRACE = 3, 60
"""Growth ends at this multiple of the best size, plus this many nodes for each tree of a round."""
_LEAST_BYTES = 20
"""A first guess at a node's bytes, until an export has been measured."""
_PROBE = 0.8
"""Once a size is good enough, this share of it is aimed at."""


class Selection:
    """Keeps only the trials that could still be chosen.

    Args:
        limits: What was asked for. Its metric, if it has one, decides; else the loss does.
        metric: What trials were scored by.
        most: The most nodes that are worth trying.
        own: The large model's score, if `max_loss` needs it.
        per_round: The number of trees that it takes to serve every output.
        blind: Whether the held-out rows were trained on, so that the training cost decides.
    """

    def __init__(
        self,
        limits: Limits,
        metric: Metric,
        most: int,
        own: float | None,
        per_round: int,
        *,
        blind: bool = False,
    ) -> None:
        self.points: list[Point] = []
        self.good_enough: Trial | None = None
        self._limits = limits
        self._metric = metric
        self._most = most
        self._grace = _GRACE * per_round
        self._blind = blind
        self._bar = -math.inf
        if own is not None and limits.max_loss is not None:
            self._bar = as_loss(metric, own) + limits.max_loss * abs(own)
        self._contenders: list[Trial] = []
        self._lowest = math.inf, 0
        self._first_loss = 0.0
        self._stalled = False
        self._bare_bytes: int | None = None
        self._affordable = most

    @property
    def target(self) -> int:
        """The size to aim at, by what the holdout and the exports have shown so far."""
        sizes = [self._most, self._affordable]
        if self.good_enough is not None:
            sizes.append(int(_PROBE * self.good_enough.size))
        if self._stalled:
            sizes.append(self._lowest[1])
        return max(min(sizes), 1)

    @property
    def chosen(self) -> Trial:
        """The smallest that is good enough, or else the best within the limits of size."""
        return self.good_enough or min(self._contenders, key=lambda trial: trial.cost)

    @property
    def unexplained(self) -> float:
        """The chosen state's held-out loss, as a share of the first state's."""
        return float(self.chosen.loss.sum()) / (self._first_loss or 1.0)

    def begin(self) -> None:
        """Start on another search, whose costs are not those of the last."""
        if self._contenders:
            self._contenders = [evolve(min(self._contenders, key=lambda t: t.cost), cost=math.inf)]
        self._lowest, self._stalled = (math.inf, 0), False

    def loss_of(self, trial: Trial) -> float:
        """Lower is better."""
        if self._limits.metric is None:
            return float(trial.loss.sum())
        return float(as_loss(self._metric, trial.score))

    def note(self, trial: Trial) -> None:
        if not self.points:
            self._first_loss = float(trial.loss.sum())
        self.points.append(trial.point)
        if not self._blind:
            self._lowest = min(self._lowest, (float(trial.loss.sum()), trial.size))
            self._stalled |= trial.size > _PATIENCE * self._lowest[1] + self._grace
        if not self._fits(trial):
            return
        smaller = self.good_enough is None or trial.size < self.good_enough.size
        if smaller and as_loss(self._metric, trial.score) <= self._bar:
            self.good_enough = trial
        trials = [*self._contenders, trial]
        if self._blind:
            self._contenders = [min(trials, key=lambda own: own.cost)]
        else:
            best = min(trials, key=self.loss_of)
            near = (own for own in trials if own.cost <= best.cost)
            self._contenders = [own for own in near if self._is_near(own, best)]

    def _is_near(self, trial: Trial, best: Trial) -> bool:
        ours, theirs = (self._row_losses(own) for own in (trial, best))
        error = (
            0.0 if ours is None or theirs is None else (ours - theirs).std() * np.sqrt(len(ours))
        )
        return bool(self.loss_of(trial) - self.loss_of(best) <= CAUTION * error)

    def _row_losses(self, trial: Trial) -> Floats | None:
        return trial.loss if self._limits.metric is None else trial.losses

    def _fits(self, trial: Trial) -> bool:
        limit = self._limits.max_bytes
        if limit is None or trial.size > self._most:
            return trial.size <= self._most
        taken = self._limits.bytes_of(trial.ensemble())
        if not trial.state.n_nodes:
            self._bare_bytes = taken
            if taken > limit:
                raise MethodError(
                    f"max_bytes={limit:,} is impossible: as {self._limits.export}, this model "
                    f"takes {taken:,} bytes with no test at all; raise it, or choose another export"
                )
            self._affordable = min(self._affordable, (limit - taken) // _LEAST_BYTES + 3)
        elif self._bare_bytes is not None and taken > self._bare_bytes:
            share = (limit - self._bare_bytes) / (taken - self._bare_bytes)
            self._affordable = int(trial.size * share * (1 if taken <= limit else 0.99))
        return bool(taken <= limit)
