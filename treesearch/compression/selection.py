"""The sums of trees that a compression passed, and its usual way to pick one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.compression.trials import Trial
from treesearch.core.errors import MethodError, check_number, validator
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Data
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.candidates import Candidates, Rerun, Shortlist, summed_losses
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.models import Model


@frozen(eq=False)
class TriedSums:
    """The `Candidates` of a compression. Each model is built when it is asked for."""

    trials: Sequence[Trial]
    alphas: ClassVar[None] = None

    @property
    def leaves(self) -> Ints:
        states = (trial.state for trial in self.trials)
        return np.array([max(np.count_nonzero(state.feature < 0), 1) for state in states])

    @property
    def sizes(self) -> Ints:
        return np.array([trial.size for trial in self.trials])

    def losses(self, data: Data) -> tuple[Floats, Floats]:
        return summed_losses(self, data)

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, index: int) -> TreeEnsemble:
        return self.trials[index].ensemble()


@frozen
class ClosestFit:
    """Of the sums that are about as good as the best on the holdout, the best on the training rows.

    A small holdout is noisy, and the training rows, real and synthetic, are many. Under
    ``max_loss``, every candidate is good enough, and it takes the smallest.

    Attributes:
        se: A sum that fits the training rows worse is taken only if it is better on the holdout by
            this many standard errors of the difference.
    """

    se: float = field(default=0.5, validator=validator(check_number, 0))
    needs: ClassVar[str] = "holdout"
    suits: ClassVar[str] = "sum"
    follows_goal: ClassVar[bool] = True

    def choose(self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]) -> int:
        """The position of the pick among the ``candidates``. It needs no ``rerun``.

        The ``evidence`` says whether there is a ``max_loss``.
        """
        sums = candidates.passed.models if isinstance(candidates, Shortlist) else candidates
        if not isinstance(sums, TriedSums):
            raise MethodError("ClosestFit works only in a compression; use OnHoldout() for a tree")
        if evidence.goal.max_loss is not None:
            return int(sums.sizes.argmin())
        return sums.trials.index(closest_fit(sums.trials, self.se))

    @property
    def reason(self) -> str:
        """Why it picks what it does, where there is no ``max_loss``."""
        return (
            f"Of the models within {self.se:g} standard errors of the best on the validation "
            "rows, it fits the training rows best."
        )


def closest_fit(trials: Sequence[Trial], se: float) -> Trial:
    """The pick of `ClosestFit`, among trials in the order in which they were made.

    A trial stays a contender while it ranks no worse in training than the best on the validation
    rows, and is near that one there. Once dropped, it stays out. Costs compare only within one
    search, so the pick of a search with a lower number must win on the validation rows alone.
    """
    contenders: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: trial.search):
        if contenders and contenders[-1].search != trial.search:
            contenders = [min(contenders, key=training_rank)]
        contenders.append(trial)
        best = min(contenders, key=lambda contender: contender.deciding.value)
        fit_as_well = (rival for rival in contenders if training_rank(rival) <= training_rank(best))
        contenders = [rival for rival in fit_as_well if _is_near(rival, best, se)]
    return min(contenders, key=training_rank)


def training_rank(trial: Trial) -> tuple[int, float]:
    """Lower is better: the search of the highest number first, and in it the least cost."""
    return -trial.search, trial.cost


def _is_near(trial: Trial, best: Trial, se: float) -> bool:
    """Whether a trial's validation loss is within ``se`` paired standard errors of the best's."""
    standard_error = 0.0
    if trial.deciding.by_row is not None and best.deciding.by_row is not None:
        gaps = trial.deciding.by_row - best.deciding.by_row
        standard_error = float(gaps.std(dtype=np.float64) * np.sqrt(len(gaps)))
    return trial.deciding.value - best.deciding.value <= se * standard_error
