"""Simulated annealing."""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.core.clock import out_of_time, time_limit, timed_out
from treesearch.core.errors import check_number, check_whole, validator
from treesearch.core.explored import Explored
from treesearch.core.space import Move, S, Space

_COOLING = 0.02
"""The last temperature, as a share of the first."""
_GAUGED = 40
"""How many losses set the temperature."""
_PATIENCE = 20
"""How many draws in a row may lead nowhere new, besides one for each unit of the state's size."""
_positive = validator(check_number, 0, strict=True, optional=True)


@frozen
class Annealing:
    """Try random moves, and accept a loss with a chance that falls as the search cools.

    It commits to the way to the best state that it saw. Where it is stuck, it starts again from
    that state or a random one that it has passed, so it also suits moves that cannot be undone.

    Attributes:
        steps: How many moves to try.
        seed: The seed of its random choices.
        temperature: At first, a loss this large is accepted with chance 1/e. By default it is the
            lower quartile of the first losses met.
        seconds: A time limit.
    """

    steps: int = field(default=2_000, validator=validator(check_whole, 1))
    seed: int = field(default=0, validator=validator(check_whole, 0))
    temperature: float | None = field(default=None, kw_only=True, validator=_positive)
    seconds: float | None = field(default=None, kw_only=True, validator=_positive)
    ends: ClassVar[bool] = True
    descends: ClassVar[bool] = False

    @property
    def budget(self) -> int:
        """What a progress bar counts up to."""
        return self.steps

    def search(self, space: Space[S], start: S) -> Generator[Move[S], None, str | None]:
        explored = Explored(space, start)
        with time_limit(self.seconds) as limit:
            self._wander(explored, start)
        yield from explored.way_to_best()
        return timed_out("annealing", self.seconds) if limit.reached else None

    def _wander(self, explored: Explored[S], state: S) -> None:
        """Take random moves for all the steps, noting each new state in ``explored``."""
        random = np.random.default_rng(self.seed)
        space = explored.space
        passed = [state]
        idle = 0  # The draws since the last new state or fresh start.
        losses: list[float] = []
        for step in range(self.steps):
            move = space.sample(state, random)
            start_has_no_move = move is None and len(passed) == 1
            if out_of_time() or start_has_no_move:
                return
            idle += 1
            if move is not None and self._accepts(-move.gain, step, losses, random):
                state = move.state
                if explored.reach(move):
                    passed.append(state)
                    idle = 0
            if move is None or idle > _PATIENCE + space.size(state):
                anywhere = passed[random.integers(len(passed))]
                state = explored.best if random.random() < 0.5 else anywhere
                idle = 0

    def _accepts(
        self, loss: float, step: int, losses: list[float], random: np.random.Generator
    ) -> bool:
        """Whether to take a move of this loss.

        The first few losses are added to ``losses``, whose lower quartile is the first temperature
        unless one was given.
        """
        if loss <= 0:
            return True
        if math.isinf(loss):
            return False
        if len(losses) < _GAUGED:
            losses.append(loss)
            losses.sort()
        first_temperature = self.temperature or losses[len(losses) // 4]
        temperature = first_temperature * _COOLING ** (step / self.steps)
        # An exponential draw passes x with chance exp(−x).
        return bool(random.exponential() * temperature > loss)
