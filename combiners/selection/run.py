"""The entry to ensemble selection."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from combiners.profiles.inputs import LabelList, Names
from combiners.profiles.labelled import (
    check_profile,
    weighted_group_codes,
    with_truth,
    without_truth,
)
from combiners.profiles.profile import Profile
from combiners.rules.base import Rule, as_rule, fit_checked
from combiners.rules.bound_metric import BoundMetric
from combiners.rules.fitted import FittedRule, probabilities_of
from combiners.rules.requirements import check_input, needs_truth
from combiners.selection.diversity import DIVERSITIES, WITHOUT_TRUTH, PairwiseMean
from combiners.selection.operators import AddMember, CommitteeOperator, Members
from combiners.selection.scoring import MemberPool, Recombining, RunningSums, adds_up
from combiners.selection.search import metric_meaning, search_committees
from combiners.selection.space import Committee, Scorer
from treesearch.core.errors import MethodError, check_choice, check_whole, name_of
from treesearch.core.progress import Report
from treesearch.core.space import Strategy
from treesearch.core.trace import Trace
from treesearch.core.values import Array
from treesearch.data.sampling import Split
from treesearch.metrics.metric import NAMES, Metric, MetricLike

if TYPE_CHECKING:
    import networkx as nx

CommitteeFunction: TypeAlias = Callable[[Profile, Array, Rule], float]
"""A user's evaluation: the f of a committee's profile, the true labels and the unfitted rule."""
_DEFAULT_RULES = {"labels": "plurality", "ranks": "borda", "supports": "mean"}


@frozen(eq=False)
class SelectionResult:
    """The committee that a search chose.

    Attributes:
        members: Their positions in the pool, rising; repeated if added more than once.
        value: The committee's f. Higher is better, so an error appears negated.
        fitted: The rule, fitted to these members. It takes profiles of the whole pool.
        stopped: Why the strategy gave up early, or None if it finished.
        trace: The record of the search, if one was asked for.
    """

    members: Members
    value: float
    fitted: FittedRule = field(repr=False)
    stopped: str | None
    trace: Trace[Committee[Any]] | None = field(repr=False)

    @property
    def names(self) -> Names:
        """The members as the profile names them."""
        return self.fitted.members

    @property
    def graph(self) -> nx.DiGraph:
        """The committees and moves that the search looked at."""
        if self.trace is None:
            raise MethodError("the search kept no graph; call select(..., trace=True)")
        return self.trace.graph


def select(
    profile: Profile,
    y: LabelList | None = None,
    strategy: Strategy | str = "hill-climbing",
    *,
    rule: Rule | str | None = None,
    evaluation: MetricLike | CommitteeFunction = "error",
    threshold: float | str | None = None,
    operators: Sequence[CommitteeOperator] = (AddMember(),),
    start: Sequence[str | int] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    folds: int = 5,
    seed: int = 0,
    trace: bool = False,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> SelectionResult:
    """Search for the members that are best together. Ties go to the smaller committee.

    Args:
        profile: The pool's outputs, on rows that the members were not trained on.
        y: Those rows' true labels. They may be left out if the rule needs none, and the
            evaluation is ``"kappa"`` or a function, which then gets None for y.
        strategy: A search strategy or its name. In a `Chain`, a rule replaces ``rule``.
        rule: The rule to start with: the mean for supports, else Borda or plurality.
        evaluation: A metric's name, a `Metric` or a cost matrix; ``"q"``, ``"kappa"``,
            ``"disagreement"`` or ``"double-fault"``; or a function of the committee's profile, y
            and unfitted rule whose higher values are better. A rejected row counts as wrong.
            Costs and balanced error also set the labels, in the search and in the result.
        threshold: Of two classes, the probability from which the positive one is given, or
            ``"tuned"`` for each committee's best under a metric of labels.
        operators: `AddMember`, `DropMember`, `SwapMember`, or any `CommitteeOperator`.
        start: The members to start from: none if they can be added, else all.
        sample_weight: The rows' weights.
        folds: A rule that learns is scored by cross-validation with this many folds.
        seed: The seed of those folds.
        groups: Each row's group, which those folds keep together.
        trace: Whether to record the search.
        seconds: A time limit, after which the search ends at the best committee so far.
        progress: True for a bar on stderr, or a function of (done, total or None).

    >>> import combiners as cb
    >>> votes = cb.Profile.from_labels([["a", "b"], ["b", "b"], ["a", "b"]])
    >>> select(votes, ["a", "b", "a"]).members
    (0,)
    """
    check_profile(profile, "select")
    check_whole("folds", folds, 2)
    check_whole("seed", seed, 0)
    if y is None:
        _check_needs_no_truth(evaluation)
        pool = MemberPool(*without_truth(profile, sample_weight, "select"))
    else:
        pool = MemberPool(*with_truth(profile, y, sample_weight, "select"))
    row_groups = weighted_group_codes(groups, sample_weight, profile.n_rows)
    splits_for = partial(pool.splits, folds=folds, seed=seed, groups=row_groups)

    criterion = _diversity_or_function(evaluation)
    if criterion is not None and threshold == "tuned":
        raise MethodError(
            'threshold="tuned" needs a metric of labels as the evaluation, such as f1'
        )
    # The judge also sets the result's decision, so there is one even if no metric scores.
    metric = evaluation if criterion is None else "error"
    truth_weights = pool.weights if pool.has_truth else np.empty(0)
    judge = BoundMetric.of(metric, threshold, pool.profile.classes, pool.truth, truth_weights)
    first_rule = as_rule(rule or _DEFAULT_RULES[profile.holds])
    if criterion is None:
        scorer_for = partial(_scorer, pool, judge, splits_for)
        meaning = _meaning_of(judge.metric)
    else:
        scorer_for = partial(_scorer, pool, criterion, splits_for)
        meaning = _meaning_of(criterion)
    outcome, value = search_committees(
        profile.members,
        first_rule,
        scorer_for,
        meaning,
        strategy=strategy,
        operators=operators,
        start=start,
        trace=trace,
        seconds=seconds,
        progress=progress,
    )
    chosen = outcome.state
    fitted = with_decision(_fit_committee(pool, chosen), pool, chosen, judge, splits_for)
    return SelectionResult(chosen.members, value, fitted, outcome.stopped, outcome.trace)


def _meaning_of(evaluation: Metric | str | Callable[..., object]) -> str:
    """Return in words what f, the score that the search raises, is under an evaluation."""
    if isinstance(evaluation, Metric):
        return metric_meaning(evaluation)
    if isinstance(evaluation, str):
        return f"the mean {evaluation} of the pairs of members, signed so that diversity raises it"
    return f"what {name_of(evaluation)} gives for the committee"


def _check_needs_no_truth(evaluation: MetricLike | CommitteeFunction) -> None:
    criterion = _diversity_or_function(evaluation)
    if not callable(criterion) and criterion not in WITHOUT_TRUTH:
        raise MethodError(
            f"the evaluation {evaluation!r} needs the true labels; give y, or select by "
            'evaluation="kappa" or a function of your own'
        )


def _diversity_or_function(
    evaluation: MetricLike | CommitteeFunction,
) -> str | Callable[..., object] | None:
    """Return an evaluation that is a diversity's name or a user's function; None for a metric."""
    if isinstance(evaluation, str):
        if evaluation.lower().replace("_", "-") in NAMES:
            return None
        check_choice("evaluation", evaluation, (*NAMES, *DIVERSITIES))
        return evaluation
    if callable(evaluation) and not isinstance(evaluation, Metric):
        return evaluation
    return None


def _scorer(
    pool: MemberPool,
    evaluation: BoundMetric | str | Callable[..., object],
    splits_for: Callable[[Rule], list[Split]],
    rule: Rule,
) -> Scorer:
    """Return the quickest scorer of the committees under one rule."""
    check_input(rule, pool.profile)
    if needs_truth(rule) and not pool.has_truth:
        raise MethodError(f"{rule} learns from the true labels; give y, or use another rule")
    if callable(evaluation):
        return _Calling(pool, rule, evaluation)
    if isinstance(evaluation, str):
        return PairwiseMean(DIVERSITIES[evaluation](pool))
    if adds_up(rule, pool.profile.n_classes):
        return RunningSums(pool, rule, evaluation)
    return Recombining(pool, rule, evaluation, splits_for(rule))


@frozen(eq=False)
class _Calling(Scorer):
    """Scores a committee by calling a user's `CommitteeFunction`."""

    pool: MemberPool
    rule: Rule
    function: Callable[..., object]

    def value(self, members: Members) -> float:
        profile = self.pool.profile
        y = profile.classes[self.pool.truth] if self.pool.has_truth else None
        rule = self.rule.for_members(members, profile.n_members)
        value = self.function(profile.take(members=members), y, rule)
        if not isinstance(value, Real) or math.isnan(value):
            raise MethodError(
                f"the evaluation gave {value!r} for the members {list(members)}; "
                "make it return a number for every committee"
            )
        return float(value)


def _fit_committee(pool: MemberPool, committee: Committee[Rule]) -> FittedRule:
    """Fit a committee's rule on all the rows, so that it takes profiles of the whole pool."""
    pool_size = pool.profile.n_members
    profile = pool.profile.take(members=committee.members)
    rule = committee.rule.for_members(committee.members, pool_size)
    fitted = fit_checked(rule, profile, pool.truth, pool.weights)
    return evolve(fitted, pool=(pool_size, committee.members))


def with_decision(
    fitted: FittedRule,
    pool: MemberPool,
    committee: Committee[Rule],
    judge: BoundMetric,
    splits_for: Callable[[Rule], list[Split]],
) -> FittedRule:
    """Return a committee's fitted rule under the metric's decision, which is tuned out of fold."""
    if not judge.tunes:
        return evolve(fitted, decision=judge.given)
    splits = splits_for(committee.rule)
    probabilities = pool.held_out(committee.rule, committee.members, splits, probabilities_of)
    return evolve(fitted, decision=judge.decision(probabilities))
