"""The second phase of a method: picking one of the trees that the search produced."""

import warnings
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import DataError, DataWarning, check_number, check_whole, validator
from treesearch.core.ties import TOLERANCE, differences
from treesearch.core.values import Floats, Ints, fields_may_be_added
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import fold_rows, splits_of
from treesearch.metrics.metric import (
    Metric,
    as_loss,
    bound,
    measure,
    metric,
    optional_metric,
    row_losses,
    undefined,
)
from treesearch.pruning.candidates import Candidates
from treesearch.pruning.curve import Curve
from treesearch.pruning.every_size import sizes_up_to
from treesearch.pruning.evidence import Evidence
from treesearch.tree.prediction import as_read_by

Rerun: TypeAlias = Callable[[Dataset], Candidates]
_MOST_SCORED = 100
"""Under a metric, each tree predicts the rows. Of more than this, a spread of sizes is scored."""


@runtime_checkable
class Selection(Protocol):
    """Picks a candidate. ``needs`` is "holdout", or "folds" for training rows and a grower."""

    @property
    def needs(self) -> str | None: ...

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        """The position of the pick. ``rerun`` grows a tree on other rows and searches it."""


class _Test(NamedTuple):
    """Rows, and the trees that stand for some candidates on them."""

    rows: Dataset
    trees: Candidates
    positions: Ints


@frozen
class _ByScore:
    se: float = field(default=0.0, validator=validator(check_number, 0))
    per_halving: float = field(default=0.0, kw_only=True, validator=validator(check_number, 0))
    metric: Metric | None = field(default=None, kw_only=True, converter=optional_metric)
    largest: bool = field(default=False, kw_only=True)
    relative: bool = field(default=False, kw_only=True)

    def choose(self, candidates: Candidates, evidence: Evidence, rerun: Rerun) -> int:
        """The position of the pick."""
        return pick_and_curve(self, candidates, evidence, rerun)[0]

    def _tests(
        self, candidates: Candidates, evidence: Evidence, rerun: Rerun
    ) -> Iterator[tuple[_Test, Ints]]:
        """Each test, with the positions of its rows among all that could be tested."""
        raise NotImplementedError


@fields_may_be_added
@frozen
class OnHoldout(_ByScore):
    """The smallest tree within ``se`` standard errors of the best score on the holdout.

    Attributes:
        se: How many standard errors a smaller tree may lose.
        per_halving: The score worth paying for half the leaves.
        metric: What is scored; by default the error.
        largest: Take the largest tree within ``se``, as suits a size that was asked for.
        relative: Whether ``per_halving`` is a share of the smallest tree's loss, unless the metric
            is the error rate. It then suits a metric in any units.
    """

    needs: ClassVar[str] = "holdout"

    def _tests(
        self, candidates: Candidates, evidence: Evidence, rerun: Rerun
    ) -> Iterator[tuple[_Test, Ints]]:
        assert evidence.holdout is not None
        yield (
            _Test(evidence.holdout, candidates, np.arange(len(candidates))),
            np.arange(len(evidence.holdout)),
        )


@fields_may_be_added
@frozen
class CrossValidated(_ByScore):
    """As `OnHoldout`, by cross-validation.

    Each fold grows and searches a tree of its own. Stages of a descent are matched at the
    geometric mean of neighbouring alphas, members of a family by their position, and the trees of
    `EverySize` by their size.

    Attributes:
        folds: Their number, unless ``cv=`` is given.
        enough: With this, no more folds are run once so many rows have been tested.
    """

    folds: int = field(default=10, kw_only=True, validator=validator(check_whole, 2))
    enough: int | None = field(
        default=None, kw_only=True, validator=validator(check_whole, 1, optional=True)
    )
    needs: ClassVar[str] = "folds"

    def _tests(
        self, candidates: Candidates, evidence: Evidence, rerun: Rerun
    ) -> Iterator[tuple[_Test, Ints]]:
        train, tested = evidence.train, 0
        assert train is not None
        if len(train) == 1 or (len(candidates) == 1 and not getattr(candidates, "by_size", False)):
            return
        cv = self.folds if evidence.cv is None else evidence.cv
        for grow_rows, test_rows in splits_of(cv, train.X, train.y, evidence.seed, train.groups):
            fold = rerun(train.take(grow_rows))
            yield _Test(train.take(test_rows), fold, _matches(candidates, fold)), test_rows
            tested += len(test_rows)
            if evidence.cv is None and tested >= (self.enough or np.inf):
                return


def _matches(own: Candidates, fold: Candidates) -> Ints:
    if getattr(own, "by_size", False):
        return np.minimum(np.searchsorted(-fold.leaves, -own.leaves), len(fold) - 1)
    if own.alphas is None or fold.alphas is None:
        return np.arange(len(own))
    between = np.append(np.sqrt(own.alphas[:-1]) * np.sqrt(own.alphas[1:]), np.inf)
    matches: Ints = np.searchsorted(fold.alphas, between * (1 + TOLERANCE), side="right") - 1
    return matches


def pick_and_curve(
    selection: Selection | _ByScore, candidates: Candidates, evidence: Evidence, rerun: Rerun
) -> tuple[int, Curve | None]:
    """The pick of a built-in selection, with the scores that it rests on."""
    assert isinstance(selection, _ByScore)
    tree, leaves = evidence.tree, candidates.leaves
    judge = bound(selection.metric or metric("error"), tree.schema.classes, tree.counts[0])
    scored = np.arange(len(leaves)) if judge.kind in ("error", "mse") else _spread(leaves)
    results = []
    weights: dict[int, float] = {}
    for test, positions in selection._tests(candidates, evidence, rerun):
        own = test._replace(positions=test.positions[scored])
        results.append((*_means(judge, own), test.rows.weights.sum()))
        weights.update(zip(positions.tolist(), test.rows.weights.tolist(), strict=True))
    if not results:
        return int(leaves.argmin()), None
    # Testing a row again adds no independent evidence, so it does not shrink the error bar.
    scores, errors = _pooled(judge, results, sum(weights.values()), own)
    sizes, loss = leaves[scored], as_loss(judge, scores)
    unit = abs(loss[sizes.argmin()]) if selection.relative and judge.kind != "error" else 1.0
    score = loss + unit * selection.per_halving * np.log2(sizes)
    pick = _pick(-sizes if selection.largest else sizes, score, selection.se * errors)
    order = np.argsort(leaves[scored], kind="stable")
    chosen = int(np.flatnonzero(order == pick)[0])
    curve = Curve(
        leaves[scored][order],
        scores[order],
        errors[order],
        judge,
        chosen,
        candidates,
        scored[order],
    )
    return int(scored[pick]), curve


def gives_curve(selection: Selection) -> bool:
    own: object = type(selection).choose
    return own is _ByScore.choose


def _spread(leaves: Ints) -> Ints:
    if len(leaves) <= _MOST_SCORED:
        return np.arange(len(leaves))
    order = np.argsort(leaves, kind="stable")
    return np.unique(
        order[np.searchsorted(leaves[order], sizes_up_to(int(leaves.max())), side="right") - 1]
    )


def _means(judge: Metric, test: _Test) -> tuple[Floats, Floats]:
    """Each tree's score, or NaN, and for a sum over rows the mean of their squared losses."""
    rows, total = test.rows, test.rows.weights.sum()
    if judge.kind in ("error", "mse"):
        loss, squares = test.trees.losses(rows)
        return loss[test.positions] / total, squares[test.positions] / total
    found = {}
    for position in set(test.positions.tolist()):
        predicted = as_read_by(judge, test.trees[position], rows)
        value = measure(judge, rows.y, predicted, rows.weights, rows.schema.classes)
        square = rows.weights @ row_losses(judge, rows.y, predicted) ** 2 if judge.is_sum else 0.0
        found[position] = np.nan if value is None else value, square / total
    scores, squares = np.array([found[position] for position in test.positions.tolist()]).T
    return scores, squares


def _pooled(
    judge: Metric, results: list[tuple[Floats, Floats, float]], independent: float, last: _Test
) -> tuple[Floats, Floats]:
    """The mean score over the tests in which it is defined, and its standard error."""
    defined = [result for result in results if not np.isnan(result[0]).any()]
    if not defined:
        raise DataError(undefined(judge, "the rows that were held out"))
    if lost := len(results) - len(defined):
        message = undefined(judge, f"{lost} of {len(results)} folds, which were left out")
        warnings.warn(message, DataWarning, stacklevel=2)
    means, squares, weights = map(np.array, zip(*defined, strict=True))
    scores = weights @ means / weights.sum()
    if judge.is_sum:
        variance = np.maximum(weights @ squares / weights.sum() - scores**2, 0.0)
        return scores, np.sqrt(variance / independent)
    if len(results) == 1 and len(last.rows) > 1:  # Parts of the one test stand in for folds.
        parts = (
            last._replace(rows=last.rows.take(part)) for _, part in fold_rows(last.rows.y, 5, 0)
        )
        means = np.array(
            [own for part in parts if not np.isnan(own := _means(judge, part)[0]).any()]
        )
    return scores, means.std(axis=0, ddof=1) / np.sqrt(len(means)) if len(means) > 1 else 0 * scores


def _pick(leaves: Ints, score: Floats, slacks: Floats) -> int:
    tied = np.flatnonzero(differences(score, score.min()) == 0)
    slack = slacks[tied[leaves[tied].argmin()]]
    within = np.flatnonzero(differences(score, score.min() + slack) <= 0)
    smallest = within[leaves[within] == leaves[within].min()]
    return int(smallest[(differences(score[smallest], score[smallest].min()) == 0).argmax()])
