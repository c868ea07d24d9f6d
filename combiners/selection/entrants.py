"""A strategy as an entrant of a study, in which it selects members on each training fold."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from attrs import frozen

from combiners.plan import SELECTION_OPTIONS, rules_in
from combiners.profiles.profile import Profile
from combiners.rules.base import Rule
from combiners.rules.fitted import FittedRule
from combiners.selection.run import SelectionResult, select
from combiners.selection.search import check_selection
from treesearch.core.declarations import implements
from treesearch.core.errors import LimitError, MethodError
from treesearch.core.lookahead import Exhaustive
from treesearch.core.space import Strategy
from treesearch.core.values import Array, Floats, Ints
from treesearch.pruning import catalogue
from treesearch.study.design import Record
from treesearch.study.effort import effort_record, metered

_MOST_ENUMERATED = 1_024
"""The most committees that are scored to find the exact best: those of ten members."""


def as_rule_or_strategy(given: Strategy | str) -> Strategy:
    """Return a rule or a strategy as it is, or the one of a name. Refuse anything else."""
    if isinstance(given, str):
        return catalogue.strategy(given)
    if isinstance(given, type) or not implements(given, Strategy):
        raise MethodError(
            f"a rule must be a name, a Rule or a strategy, such as rule('mean'); got {given!r}"
        )
    return given


def check_shared_options(
    selection: Mapping[str, object] | None, entrants: Iterable[Strategy]
) -> None:
    """Refuse options that `select` lacks, that the study gives, or that nothing would read."""
    options = {*SELECTION_OPTIONS, "rule", "threshold"} - {"strategy", "trace", "progress"}
    check_selection(selection, sorted(options))
    if selection is not None and all(isinstance(entrant, Rule) for entrant in entrants):
        raise MethodError('selection= is for strategies; list one, such as "beam", with the rules')


@frozen(eq=False, slots=False)
class Selecting:
    """One fold's training rows, with the options of `select` that all the strategies share."""

    profile: Profile
    y: Array
    weights: Floats
    groups: Ints | None
    options: Mapping[str, Any]

    def run(self, strategy: Strategy, effort: bool) -> tuple[FittedRule, Record]:
        """Return the committee that a strategy selects, and its figures other than scores."""
        result, seconds, meter = metered(partial(self._select, strategy), effort)
        record: Record = {"members": len(result.members), "stopped": int(bool(result.stopped))}
        if effort:
            changes_rule = bool(rules_in(strategy))  # Its space is then not the one enumerated.
            exact = None if changes_rule else self._exact_best
            record |= effort_record(result.value, meter.states, seconds, exact=exact)
        return result.fitted, record

    @cached_property
    def _exact_best(self) -> float | None:
        """The best score of any committee, or None if they cannot all be scored."""
        with suppress(LimitError):
            best = self._select(Exhaustive(_MOST_ENUMERATED))
            return None if best.stopped else best.value
        return None

    def _select(self, strategy: Strategy) -> SelectionResult:
        rows: dict[str, Any] = {"sample_weight": self.weights, "groups": self.groups}
        return select(self.profile, self.y, strategy, **rows, **self.options)
