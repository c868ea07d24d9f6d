"""The second phase of a method: picking one of the trees that the search produced."""

from collections.abc import Callable
from typing import ClassVar, Protocol, TypeAlias, runtime_checkable

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import check_number, check_whole, validator
from treesearch.core.ties import TOLERANCE, differences
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import splits_of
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


@frozen
class _ByError:
    se: float = field(default=0.0, validator=validator(check_number, 0))
    per_halving: float = field(default=0.0, kw_only=True, validator=validator(check_number, 0))

    def _pick(self, leaves: Ints, loss: Floats, squares: Floats, independent_rows: float) -> int:
        """``loss`` and ``squares`` are each candidate's means over the rows."""
        score = loss + self.per_halving * np.log2(leaves)
        tied = np.flatnonzero(differences(score, score.min()) == 0)
        best = tied[leaves[tied].argmin()]
        standard_error = np.sqrt(max(squares[best] - loss[best] ** 2, 0.0) / independent_rows)
        within = np.flatnonzero(differences(score, score.min() + self.se * standard_error) <= 0)
        return int(within[np.lexsort((score[within], leaves[within]))[0]])


@frozen
class OnHoldout(_ByError):
    """The smallest tree within ``se`` standard errors of the least error on the holdout.

    ``per_halving`` is the error worth paying for half the leaves: it adds that much for each
    doubling of a tree's size.
    """

    needs: ClassVar[str] = "holdout"

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        assert evidence.holdout is not None
        loss, squares = candidates.losses(evidence.holdout)
        rows = float(evidence.holdout.weights.sum())
        return self._pick(candidates.leaves, loss / rows, squares / rows, rows)


@frozen
class CrossValidated(_ByError):
    """As `OnHoldout`, by cross-validated error.

    Each fold grows and searches a tree of its own. Stages of a descent are matched at the
    geometric mean of neighbouring alphas, and members of a family by their position.
    """

    folds: int = field(default=10, kw_only=True, validator=validator(check_whole, 2))
    needs: ClassVar[str] = "folds"

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        train = evidence.train
        assert train is not None
        if len(candidates) == 1 or len(train) == 1:
            return int(candidates.leaves.argmin())
        cv = self.folds if evidence.cv is None else evidence.cv
        sums, rows, tested = np.zeros((2, len(candidates))), 0.0, np.zeros(len(train), dtype=bool)
        for grow_rows, test_rows in splits_of(cv, train.X, train.y, evidence.seed, train.groups):
            fold = rerun(train.take(grow_rows))
            sums += np.array(fold.losses(train.take(test_rows)))[:, _matches(candidates, fold)]
            rows += float(train.weights[test_rows].sum())
            tested[test_rows] = True
        # Testing a row again adds no independent evidence, so it does not shrink the error bar.
        independent = float(train.weights[tested].sum())
        return self._pick(candidates.leaves, sums[0] / rows, sums[1] / rows, independent)


def _matches(own: Candidates, fold: Candidates) -> Ints:
    if own.alphas is None or fold.alphas is None:
        return np.arange(len(own))
    between = np.append(np.sqrt(own.alphas[:-1]) * np.sqrt(own.alphas[1:]), np.inf)
    matches: Ints = np.searchsorted(fold.alphas, between * (1 + TOLERANCE), side="right") - 1
    return matches
