"""The second phase of a method: picking one of the trees that the search produced."""

from collections.abc import Callable
from numbers import Integral
from typing import ClassVar, Protocol, TypeAlias, runtime_checkable

import numpy as np
from attrs import field, frozen

from treesearch.core.arrays import Floats, Ints
from treesearch.core.errors import check_number, check_whole, validator
from treesearch.core.ties import TOLERANCE, differences
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import Split, checked_splits, fold_rows
from treesearch.pruning.candidates import Candidates
from treesearch.pruning.evidence import Evidence

Rerun: TypeAlias = Callable[[Dataset], Candidates]


@runtime_checkable
class Selection(Protocol):
    """Picks a candidate. ``needs`` is "holdout", or "folds" for training rows and a grower."""

    @property
    def needs(self) -> str | None: ...

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        """The position of the pick. ``rerun`` grows a tree on other rows and searches it."""


def _smallest_within(
    leaves: Ints, loss: Floats, squares: Floats, rows: float, se: float, repeats: int = 1
) -> int:
    """The smallest candidate within ``se`` standard errors of the least mean loss."""
    mean = loss / rows
    tied = np.flatnonzero(differences(mean, mean.min()) == 0)
    best = tied[leaves[tied].argmin()]
    variance = max(squares[best] / rows - mean[best] ** 2, 0.0)
    limit = mean.min() + se * np.sqrt(variance * repeats / rows)
    within = np.flatnonzero(differences(mean, limit) <= 0)
    return int(within[np.lexsort((mean[within], leaves[within]))[0]])


@frozen
class OnHoldout:
    """The smallest tree within ``se`` standard errors of the least error on the holdout."""

    se: float = field(default=0.0, validator=validator(check_number, 0))
    needs: ClassVar[str] = "holdout"

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        assert evidence.holdout is not None
        loss, squares = candidates.losses(evidence.holdout)
        rows = float(evidence.holdout.weights.sum())
        return _smallest_within(candidates.leaves, loss, squares, rows, self.se)


@frozen
class CrossValidated:
    """The smallest tree within ``se`` standard errors of the least cross-validated error.

    Each fold grows and searches a tree of its own. Stages of a descent are matched at the
    geometric mean of neighbouring alphas, and members of a family by their position.
    """

    folds: int = field(default=10, validator=validator(check_whole, 2))
    se: float = field(default=0.0, validator=validator(check_number, 0))
    repeats: int = field(default=1, validator=validator(check_whole, 1))
    needs: ClassVar[str] = "folds"

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        train = evidence.train
        assert train is not None
        if len(candidates) == 1 or len(train) == 1:
            return int(candidates.leaves.argmin())
        sums, rows, tested = np.zeros((2, len(candidates))), 0.0, np.zeros(len(train), dtype=bool)
        for grow_rows, test_rows in self._splits(train, evidence):
            fold = rerun(train.take(grow_rows))
            sums += np.array(fold.losses(train.take(test_rows)))[:, _matches(candidates, fold)]
            rows += float(train.weights[test_rows].sum())
            tested[test_rows] = True
        # Testing a row again adds no independent evidence, so it does not shrink the error bar.
        repeats = rows / train.weights[tested].sum()
        return _smallest_within(candidates.leaves, sums[0], sums[1], rows, self.se, repeats)

    def _splits(self, train: Dataset, evidence: Evidence) -> list[Split]:
        cv = self.folds if evidence.cv is None else evidence.cv
        if isinstance(cv, Integral):
            seeds = range(evidence.seed, evidence.seed + self.repeats)
            return [split for seed in seeds for split in fold_rows(train.y, int(cv), seed)]
        return checked_splits(cv.split(train.X, train.y) if hasattr(cv, "split") else cv, len(train))


def _matches(own: Candidates, fold: Candidates) -> Ints:
    if own.alphas is None or fold.alphas is None:
        return np.arange(len(own))
    between = np.append(np.sqrt(own.alphas[:-1]) * np.sqrt(own.alphas[1:]), np.inf)
    return np.searchsorted(fold.alphas, between * (1 + TOLERANCE), side="right") - 1
