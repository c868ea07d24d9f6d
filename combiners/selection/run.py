"""The entry to ensemble selection."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import evolve, field, frozen

from combiners.profiles.inputs import Names
from combiners.profiles.labelled import check_profile, with_truth
from combiners.profiles.profile import Profile, member_positions
from combiners.rules.base import Rule, as_rule, fit_checked
from combiners.rules.fitted import FittedRule
from combiners.rules.requirements import check_input, needs_truth
from combiners.selection.diversity import DIVERSITIES, PairwiseMean
from combiners.selection.operators import AddMember, CommitteeOperator, Members
from combiners.selection.scorers import LOSSES, Candidates, Recombining, RunningSums, adds_up
from combiners.selection.space import Committee, CommitteeSpace, Scorer
from treesearch.core.driver import search
from treesearch.core.errors import MethodError, check_choice, check_whole
from treesearch.core.progress import Report
from treesearch.core.space import Strategy
from treesearch.core.trace import Trace
from treesearch.core.values import Array
from treesearch.data.sampling import fold_rows
from treesearch.pruning import catalogue

if TYPE_CHECKING:
    import networkx as nx

Evaluation: TypeAlias = str | Callable[[Profile, Array, Rule], float]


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
    trace: Trace[Committee] | None = field(repr=False)

    @property
    def names(self) -> Names:
        """The members as the profile names them."""
        return self.fitted.members

    @property
    def graph(self) -> "nx.DiGraph":
        """The committees and moves that the search looked at."""
        if self.trace is None:
            raise MethodError("the search kept no graph; call select(..., trace=True)")
        return self.trace.graph


def select(
    profile: Profile,
    y: Any,
    strategy: Strategy | str = "hill-climbing",
    *,
    rule: Rule | str | None = None,
    evaluation: Evaluation = "error",
    operators: Sequence[CommitteeOperator] = (AddMember(),),
    start: Sequence[str | int] | None = None,
    sample_weight: Any = None,
    folds: int = 5,
    seed: int = 0,
    trace: bool = False,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> SelectionResult:
    """Search for the members that are best together. Ties go to the smaller committee.

    Args:
        profile: The pool's outputs, on rows that the members were not trained on.
        y: Those rows' true labels.
        strategy: A search strategy or its name. In a `Chain`, a rule replaces ``rule``.
        rule: The rule to start with: the mean for supports, else Borda or plurality.
        evaluation: ``"error"``, ``"log-loss"``, ``"q"``, ``"kappa"``, ``"disagreement"``,
            ``"double-fault"``, or a function of the committee's profile, y and unfitted rule
            whose higher values are better. A rejected row counts as wrong.
        operators: `AddMember`, `DropMember`, `SwapMember`, or any `CommitteeOperator`.
        start: The members to start from: none if they can be added, else all.
        sample_weight: The rows' weights.
        folds: A rule that learns is scored by cross-validation with this many folds.
        seed: The seed of those folds.
        trace: Whether to record the search.
        seconds: A time limit, after which the search ends at the best committee so far.
        progress: True for a bar on stderr, or a function of (done, total or None).
    """
    check_profile(profile, "select")
    _check_options(evaluation, operators, folds, seed)
    plain = {"labels": "plurality", "ranks": "borda", "supports": "mean"}[profile.holds]
    pool = Candidates(*with_truth(profile, y, sample_weight, "select"))
    scorer_for = partial(_scorer, pool, evaluation, folds, seed)
    space = CommitteeSpace(profile.n_members, _distinct(operators), scorer_for)
    first = Committee(_start(profile, start, operators), as_rule(rule or plain), profile.members)
    chosen = catalogue.strategy(strategy) if isinstance(strategy, str) else strategy
    outcome = search(space, first, chosen, trace=trace, seconds=seconds, progress=progress)
    end = outcome.state
    return SelectionResult(
        end.members, space.value(end), _fit(pool, end), outcome.stopped, outcome.trace
    )


def _check_options(evaluation: object, operators: object, folds: int, seed: int) -> None:
    if not callable(evaluation):
        check_choice("evaluation", evaluation, (*LOSSES, *DIVERSITIES))
    if not isinstance(operators, Sequence) or not all(
        isinstance(o, CommitteeOperator) and not isinstance(o, type) for o in operators
    ):
        raise MethodError(
            f"operators must be a list such as [AddMember(), DropMember()]; got {operators!r}"
        )
    check_whole("folds", folds, 2)
    check_whole("seed", seed, 0)


def _distinct(operators: Sequence[CommitteeOperator]) -> tuple[CommitteeOperator, ...]:
    return tuple(own for at, own in enumerate(operators) if own not in operators[:at])


def _start(profile: Profile, start: Any, operators: Sequence[CommitteeOperator]) -> Members:
    if start is not None:
        return tuple(sorted(member_positions(profile, start)))
    grows = any(
        any(True for _ in operator.changes((), profile.n_members)) for operator in operators
    )
    return () if grows else tuple(range(profile.n_members))


def _scorer(pool: Candidates, evaluation: Evaluation, folds: int, seed: int, rule: Rule) -> Scorer:
    check_input(rule, pool.profile)
    if callable(evaluation):
        return _Calling(pool, rule, evaluation)
    if evaluation in DIVERSITIES:
        return PairwiseMean(DIVERSITIES[evaluation](pool))
    if adds_up(rule, pool.profile.n_classes):
        return RunningSums(pool, rule, evaluation)
    splits = fold_rows(pool.truth, folds, seed) if needs_truth(rule) else []
    return Recombining(pool, rule, evaluation, splits)


@frozen(eq=False)
class _Calling(Scorer):
    pool: Candidates
    rule: Rule
    function: Callable[[Profile, Array, Rule], float]

    def value(self, members: Members) -> float:
        profile = self.pool.profile
        rule = self.rule.for_members(members, profile.n_members)
        found = self.function(profile.take(members=members), profile.classes[self.pool.truth], rule)
        if not isinstance(found, Real) or math.isnan(found):
            raise MethodError(
                f"the evaluation gave {found!r} for the members {list(members)}; "
                "make it return a number for every committee"
            )
        return float(found)


def _fit(pool: Candidates, end: Committee) -> FittedRule:
    if not end.members:
        raise MethodError(
            "the search ended with no members; use a strategy that adds some, or give start="
        )
    count = pool.profile.n_members
    profile, rule = pool.profile.take(members=end.members), end.rule.for_members(end.members, count)
    return evolve(fit_checked(rule, profile, pool.truth, pool.weights), pool=(count, end.members))
