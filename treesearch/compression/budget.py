"""Which trials are within a compression's limits, and so what size its search should aim at."""

import math
from collections.abc import Callable

from treesearch.compression.exports import bytes_of
from treesearch.compression.trials import Finishing, Trial
from treesearch.core.errors import MethodError
from treesearch.fitting.goal import Goal
from treesearch.metrics.metric import Metric, as_loss

_PATIENCE, _GRACE = 3, 60
"""Growth ends at `_PATIENCE` times the best size, plus `_GRACE` nodes for each tree of a round."""
_LEAST_BYTES = 20
"""A first guess at a node's bytes, until an export has been measured."""
_PROBE = 0.8
"""Once a size is good enough, this share of it is aimed at."""


class Budget:
    """Sorts trials by the limits that they keep, as they come.

    Args:
        goal: The limits.
        metric: What trials are scored by, or None if the rows that score them were trained on.
        most_nodes: The most nodes that are worth trying.
        large_score: The large model's score, which ``max_loss`` needs.
        per_round: The number of trees that it takes to serve every output.
        finish: The last steps, after which a model's bytes are measured.
        is_allowed: Whether a trial keeps the constraints that the search cannot steer by.

    Attributes:
        tried: Every trial.
        small_enough: Those within the limits of size.
        good_enough: Those of them that are within ``max_loss``.
        ruled_out: Those within the limits of size that broke a constraint.
    """

    def __init__(
        self,
        goal: Goal,
        metric: Metric | None,
        most_nodes: int,
        large_score: float | None,
        per_round: int,
        finish: Finishing,
        is_allowed: Callable[[Trial], bool],
    ) -> None:
        self.tried: list[Trial] = []
        self.small_enough: list[Trial] = []
        self.good_enough: list[Trial] = []
        self.ruled_out: list[Trial] = []
        self._goal = goal
        self._metric = metric
        self._most_nodes = most_nodes
        self._grace = _GRACE * per_round
        self._finish = finish
        self._is_allowed = is_allowed
        self._most_loss = -math.inf
        if metric is not None and large_score is not None and goal.max_loss is not None:
            self._most_loss = as_loss(metric, large_score) + goal.max_loss * abs(large_score)
        self._affordable_nodes = most_nodes
        self._bytes_without_tests: int | None = None
        self.begin_search()

    @property
    def target(self) -> int:
        """The size to aim at, by what the validation rows and the exports have shown so far."""
        sizes = [self._most_nodes, self._affordable_nodes]
        if self.good_enough:
            sizes.append(int(_PROBE * min(trial.size for trial in self.good_enough)))
        if self._has_stalled:
            sizes.append(self._size_of_least_loss)
        return max(min(sizes), 1)

    def begin_search(self) -> None:
        """Forget at what size the last search stopped gaining, since the next may differ."""
        self._least_loss = math.inf
        self._size_of_least_loss = 0
        self._has_stalled = False

    def add(self, trial: Trial) -> None:
        self.tried.append(trial)
        if self._metric is not None:
            self._watch_for_stall(trial)
        if trial.size > self._most_nodes or not self._has_few_enough_bytes(trial):
            return
        if not self._is_allowed(trial):
            self.ruled_out.append(trial)
            return
        self.small_enough.append(trial)
        if self._metric is not None and as_loss(self._metric, trial.score) <= self._most_loss:
            self.good_enough.append(trial)

    def _watch_for_stall(self, trial: Trial) -> None:
        """Note the size of the least loss, and whether the search has grown far beyond it."""
        if (trial.loss, trial.size) < (self._least_loss, self._size_of_least_loss):
            self._least_loss = trial.loss
            self._size_of_least_loss = trial.size
        if trial.size > _PATIENCE * self._size_of_least_loss + self._grace:
            self._has_stalled = True

    def _has_few_enough_bytes(self, trial: Trial) -> bool:
        """Whether a trial is within ``max_bytes``. It also updates how many nodes would fit."""
        limit = self._goal.max_bytes
        if limit is None:
            return True
        n_bytes = bytes_of(self._finish(trial.ensemble()), self._goal.export)
        if not trial.state.n_nodes:
            if n_bytes > limit:
                export = "exported" if callable(self._goal.export) else self._goal.export
                raise MethodError(
                    f"max_bytes={limit:,} is impossible: as {export}, this model takes "
                    f"{n_bytes:,} bytes with no test at all; raise it, or choose another export"
                )
            self._bytes_without_tests = n_bytes
            # Adding a stump's three nodes keeps the guess from being 0.
            guess = (limit - n_bytes) // _LEAST_BYTES + 3
            self._affordable_nodes = min(self._affordable_nodes, guess)
        elif self._bytes_without_tests is not None and n_bytes > self._bytes_without_tests:
            ratio = (limit - self._bytes_without_tests) / (n_bytes - self._bytes_without_tests)
            caution = 1 if n_bytes <= limit else 0.99
            self._affordable_nodes = int(trial.size * ratio * caution)
        return n_bytes <= limit
