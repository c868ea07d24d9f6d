"""Running a strategy over committees, of classifiers or of regressors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeGuard

from combiners.profiles.inputs import Names
from combiners.profiles.profile import member_positions
from combiners.selection.operators import AddMember, CommitteeOperator, Members
from combiners.selection.space import Committee, CommitteeSpace, R, Scorer
from treesearch.core.declarations import implements
from treesearch.core.driver import Outcome, search
from treesearch.core.errors import MethodError, check_choice
from treesearch.core.progress import Report
from treesearch.core.space import Strategy
from treesearch.metrics.metric import Metric
from treesearch.pruning import catalogue


def search_committees(
    pool: Names,
    rule: R,
    scorer_for: Callable[[R], Scorer],
    meaning: str = "",
    *,
    strategy: Strategy | str = "hill-climbing",
    operators: Sequence[CommitteeOperator] = (AddMember(),),
    start: Sequence[str | int] | None = None,
    trace: bool = False,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> tuple[Outcome[Committee[R]], float]:
    """Search, and return the outcome and the score of the committee that it ended at.

    ``pool`` names the members to choose from, and ``scorer_for`` makes the scorer for a rule.
    ``meaning`` says in words what the score is. The options are those of `select`.
    """
    if not isinstance(operators, Sequence) or not all(map(is_committee_operator, operators)):
        raise MethodError(
            f"operators must be a list such as [AddMember(), DropMember()]; got {operators!r}"
        )
    space = CommitteeSpace(len(pool), _without_repeats(operators), scorer_for, meaning)
    first = Committee(_first_members(pool, start, operators), rule, pool)
    if isinstance(strategy, str):
        strategy = catalogue.strategy(strategy)
    outcome = search(space, first, strategy, trace=trace, seconds=seconds, progress=progress)
    if not outcome.state.members:
        raise MethodError(
            "the search ended with no members; use a strategy that adds some, or give start="
        )
    return outcome, space.value(outcome.state)


def metric_meaning(metric: Metric) -> str:
    """Return in words what f, the score that the search raises, is under a metric."""
    sign = "" if metric.higher_is_better else "minus "
    return f"{sign}the committee's {metric.name} on the rows that it is selected on"


def check_selection(selection: object, options: Collection[str]) -> None:
    """Refuse an estimator's ``selection`` unless it is None or a dict of some of these options."""
    if selection is None:
        return
    if not isinstance(selection, Mapping):
        raise MethodError(f"selection must be None or a dict of options; got {selection!r}")
    for name in selection:
        check_choice("each key of selection", name, options)


def is_committee_operator(part: object) -> TypeGuard[CommitteeOperator]:
    return implements(part, CommitteeOperator) and not isinstance(part, type)


def _without_repeats(operators: Sequence[CommitteeOperator]) -> tuple[CommitteeOperator, ...]:
    distinct: list[CommitteeOperator] = []  # A list, since an operator need not be hashable.
    for operator in operators:
        if operator not in distinct:
            distinct.append(operator)
    return tuple(distinct)


def _first_members(
    pool: Names, start: Sequence[str | int] | None, operators: Sequence[CommitteeOperator]
) -> Members:
    """Return the members to start from: those given, or none if any can be added, or else all."""
    if start is not None:
        return tuple(sorted(member_positions(pool, start)))
    for operator in operators:
        # Any change to the empty committee must add members.
        if any(True for _ in operator.changes((), len(pool))):
            return ()
    return tuple(range(len(pool)))
