"""Selections, which pick one of the models that a search passed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import ClassVar, Literal, Protocol, runtime_checkable

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.declarations import declared, implements
from treesearch.core.errors import (
    MethodError,
    check_count_or_auto,
    check_number,
    check_whole,
    validator,
)
from treesearch.core.ties import TOLERANCE, differences
from treesearch.core.values import Floats, Ints, fields_may_be_added
from treesearch.data.dataset import Dataset
from treesearch.data.sampling import Split, splits_of
from treesearch.fitting.candidates import Candidates, Rerun, Scores, Shortlist
from treesearch.fitting.evidence import Evidence
from treesearch.fitting.models import Model
from treesearch.fitting.validation import Fold, score_candidates
from treesearch.metrics.metric import Metric, as_loss, bound, optional_metric

_ENOUGH_FOR_ERROR = 1_200
_ENOUGH_FOR_OTHERS = 4_000
"""Other metrics than the error often turn on a rare class, and so need more rows."""


@runtime_checkable
class Selection(Protocol):
    """Picks one of the candidates, which are trees or sums of trees."""

    @property
    def needs(self) -> str | None:
        """What it needs: "holdout" to read ``evidence.holdout``, or "folds" to call ``rerun``."""

    def choose(self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]) -> int:
        """The position of the pick. ``rerun`` gives the candidates of other training rows."""


def check_selection(selection: object) -> None:
    if isinstance(selection, type) or not implements(selection, Selection):
        raise MethodError(
            "selection must be an object such as OnHoldout(), with needs and a choose method; "
            f"got {selection!r}"
        )


@frozen
class _ByScore:
    """What the built-in selections share: the rule that trades score against size."""

    se: float = field(default=0.0, validator=validator(check_number, 0))
    per_halving: float = field(default=0.0, kw_only=True, validator=validator(check_number, 0))
    metric: Metric | None = field(default=None, kw_only=True, converter=optional_metric)
    largest: bool = field(default=False, kw_only=True)
    relative: bool = field(default=False, kw_only=True)
    fills_limit: bool = field(default=False, kw_only=True)

    follows_goal: ClassVar[bool] = True
    _scored_on: ClassVar[str]
    any_columns: ClassVar[bool] = True

    def choose(self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]) -> int:
        """The position of the pick."""
        tree, goal = evidence.tree, evidence.goal
        metric = bound(evidence.metric(self.metric), tree.schema.classes, tree.counts[0])
        sizes = _sizes_of(candidates)
        has_limit = goal.max_leaves is not None or goal.max_depth is not None
        may_be_changed = has_limit or bool(goal.constraints)
        folds = self._folds(candidates, evidence, rerun)
        scores = score_candidates(metric, sizes, folds, keep_folds=may_be_changed)
        if scores is None:
            return int(sizes.argmin())
        rule = _ByScore(se=1.0, largest=True) if self.fills_limit and has_limit else self
        scored_sizes = sizes[scores.positions]
        index = rule._pick(scored_sizes, scores)
        position = int(scores.positions[index])
        if isinstance(candidates, Shortlist):
            reason = rule._reason(scored_sizes, scores, index, self._scored_on)
            candidates.scores = scores._replace(pick=(position, reason))
        return position

    def _folds(
        self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]
    ) -> Iterator[Fold]:
        raise NotImplementedError

    def _pick(self, sizes: Ints, scores: Scores) -> int:
        """The index, among the scored candidates, of the one to take."""
        preference = -sizes if self.largest else sizes
        slacks = self.se * scores.standard_errors
        return _first_within_slack(preference, self._penalised(sizes, scores), slacks)

    def _price_of_doubling(self, sizes: Ints, scores: Scores) -> float:
        """The penalty for twice the size, in the metric's units."""
        if self.relative and scores.metric.kind != "error":
            return float(self.per_halving * abs(scores.means[sizes.argmin()]))
        return self.per_halving

    def _penalised(self, sizes: Ints, scores: Scores) -> Floats:
        """The scores as losses, each with the penalty for its size."""
        losses = as_loss(scores.metric, scores.means)
        return np.asarray(losses + self._price_of_doubling(sizes, scores) * np.log2(sizes))

    def _reason(self, sizes: Ints, scores: Scores, index: int, scored_on: str) -> str:
        """Why `_pick` gave this index, in sentences."""
        metric = scores.metric

        def amount(score: float) -> str:
            return f"{100 * score:.3g}%" if metric.kind == "error" else f"{score:.4g}"

        best = evolve(self, se=0.0)._pick(sizes, scores)
        extreme = "largest" if self.largest else "smallest"
        name = "squared error" if metric.kind == "mse" else metric.name
        words = f"Its {name} {scored_on} is {amount(scores.means[index])}. "
        unit = "standard error" if self.se == 1 else "standard errors"
        slack = f"{self.se:g} {unit} ({amount(self.se * scores.standard_errors[best])})"
        if index != best:
            words += (
                f"It is the {extreme} within {slack} of the best, which has "
                f"{amount(scores.means[best])} at size {sizes[best]:,}"
            )
        else:
            words += f"That is the best of the {len(sizes):,} scored"
        if price := self._price_of_doubling(sizes, scores):
            words += f", after a penalty of {amount(price)} for each doubling of the size"
        if self.se and index == best:
            words += f", and no {'larger' if self.largest else 'smaller'} one is within {slack}"
        return f"{words}."


@fields_may_be_added
@frozen
class OnHoldout(_ByScore):
    """The smallest model within ``se`` standard errors of the best score on the holdout.

    Attributes:
        se: How many standard errors a smaller model may lose.
        per_halving: The score worth paying for half the size.
        metric: What is scored, unless the goal has a metric; by default the error.
        largest: Take the largest model within ``se``, as suits a size that was asked for.
        relative: Whether ``per_halving`` is a share of the smallest model's loss, unless the metric
            is the error rate. It then suits a metric in any units.
        fills_limit: If the goal limits the leaves or the depth, take the largest tree within one
            standard error instead.
    """

    needs: ClassVar[str] = "holdout"
    _scored_on: ClassVar[str] = "on the holdout"

    def _folds(
        self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]
    ) -> Iterator[Fold]:
        rows = evidence.holdout
        if rows is None:
            raise MethodError(f'{self!r} needs holdout=; a wrapper must declare needs = "holdout"')
        yield Fold(rows, np.arange(len(rows)), candidates, np.arange(len(candidates)))


@fields_may_be_added
@frozen
class CrossValidated(_ByScore):
    """As `OnHoldout`, by cross-validation.

    Each fold runs the method on its own rows. Stages of a descent are matched at the geometric
    mean of neighbouring alphas, members of a family by their position, and the trees of
    `EverySize` and sums of trees by their size.

    Attributes:
        folds: Their number, unless ``cv=`` is given.
        enough: With this, no more folds are run once so many rows have been tested. "auto" is
            1,200 for the error, and 4,000 for any other metric.
    """

    folds: int = field(default=10, kw_only=True, validator=validator(check_whole, 2))
    enough: int | Literal["auto"] | None = field(
        default=None, kw_only=True, validator=validator(check_count_or_auto, optional=True)
    )

    needs: ClassVar[str] = "folds"
    _scored_on: ClassVar[str] = "in cross-validation"

    def _folds(
        self, candidates: Candidates[Model], evidence: Evidence, rerun: Rerun[Model]
    ) -> Iterator[Fold]:
        train = evidence.train
        if train is None:
            raise MethodError(f'{self!r} needs train=; a wrapper must declare needs = "folds"')
        if len(train) == 1 or (len(candidates) == 1 and not _go_by_size(candidates)):
            return
        for fit_rows, test_rows in self._splits(train, evidence):
            models = rerun(train.take(fit_rows))
            yield Fold(train.take(test_rows), test_rows, models, _stand_ins(candidates, models))

    def planned_rows(self, evidence: Evidence) -> list[Ints]:
        """The training rows of each fold, so that folds can be run side by side."""
        train = evidence.train
        # A splitter might give other folds when it is asked again.
        is_repeatable = evidence.cv is None or isinstance(evidence.cv, Integral | Sequence)
        if train is None or len(train) == 1 or not is_repeatable:
            return []
        return [fit_rows for fit_rows, _ in self._splits(train, evidence)]

    def _splits(self, train: Dataset, evidence: Evidence) -> Iterator[Split]:
        cv = self.folds if evidence.cv is None else evidence.cv
        n_tested = 0
        for fit_rows, test_rows in splits_of(cv, train.X, train.y, evidence.seed, train.groups):
            yield fit_rows, test_rows
            n_tested += len(test_rows)
            if n_tested >= self._rows_to_test(evidence):
                return

    def _rows_to_test(self, evidence: Evidence) -> float:
        if self.enough is None or evidence.cv is not None:
            return np.inf
        if self.enough != "auto":
            return self.enough
        is_error = evidence.metric(self.metric).kind == "error"
        return _ENOUGH_FOR_ERROR if is_error else _ENOUGH_FOR_OTHERS


def _sizes_of(candidates: Candidates[Model]) -> Ints:
    """Candidates that a user has made need have only ``leaves``."""
    sizes = declared(candidates, "sizes")
    return np.asarray(candidates.leaves if sizes is None else sizes)


def _go_by_size(candidates: Candidates[Model]) -> bool:
    return isinstance(candidates, Shortlist) and candidates.passed.by_size


def _stand_ins(candidates: Candidates[Model], of_fold: Candidates[Model]) -> Ints:
    """For each candidate, the position of the fold's model that stands for it."""
    if _go_by_size(candidates):  # The largest that is no larger, or else the smallest.
        order = np.argsort(of_fold.sizes, kind="stable")
        largest_within = np.searchsorted(of_fold.sizes[order], candidates.sizes, side="right") - 1
        return np.asarray(order[np.maximum(largest_within, 0)])
    alphas = candidates.alphas
    if alphas is None or of_fold.alphas is None:
        return np.arange(len(candidates))
    # A stage's typical alpha is the geometric mean of its own and the next one.
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    stages_begun = np.searchsorted(of_fold.alphas, typical * (1 + TOLERANCE), side="right")
    return np.asarray(stages_begun - 1)


def _first_within_slack(preference: Ints, losses: Floats, slacks: Floats) -> int:
    """The index of the preferred candidate among those whose loss is near the least.

    Near means within the slack of the best candidate. A lower ``preference`` wins, then a lower
    loss, and then a lower index.
    """
    tied_for_best = np.flatnonzero(differences(losses, losses.min()) == 0)
    best = tied_for_best[preference[tied_for_best].argmin()]
    within = np.flatnonzero(differences(losses, losses.min() + slacks[best]) <= 0)
    preferred = within[preference[within] == preference[within].min()]
    has_least_loss = differences(losses[preferred], losses[preferred].min()) == 0
    return int(preferred[has_least_loss.argmax()])
