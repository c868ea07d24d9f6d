"""The estimator's settings, checked and turned into what has to be done."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from attrs import frozen

from combiners.profiles.profile import LEVELS, Level, Profile
from combiners.rules.base import Rule, as_rule
from combiners.rules.fitted import FittedRule
from combiners.rules.requirements import level_of, needs_truth
from combiners.selection.run import SelectionResult, select
from treesearch.core.errors import MethodError, check_choice
from treesearch.core.values import Array, Floats


def named_members(estimators: Any, taken: Collection[str]) -> dict[str, Any]:
    """The (name, classifier) pairs as a mapping. ``taken`` are the names of other parameters."""
    try:
        members = dict(estimators)
    except (TypeError, ValueError):
        members = {}
    if not members or len(members) != len(estimators):
        raise MethodError(
            f"estimators must be (name, classifier) pairs with different names; got {estimators!r}"
        )
    for name, model in members.items():
        if not isinstance(name, str) or "__" in name or name in taken:
            raise MethodError(
                f"member {name!r} needs a name that is text, has no '__' and is no parameter's"
            )
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise MethodError(f"member {name!r} must be a classifier with predict; got {model!r}")
    return members


def _rules_in(strategy: Any) -> list[Rule]:
    inner = [rule for stage in getattr(strategy, "stages", ()) for rule in _rules_in(stage)]
    return [strategy] if isinstance(strategy, Rule) else inner


@frozen
class Plan:
    """A rule, and the options of `select` if members are to be chosen."""

    rule: Rule
    selection: Mapping[str, Any] | None

    @classmethod
    def of(cls, rule: Rule | str, selection: Any) -> "Plan":
        if selection is not None and not isinstance(selection, Mapping):
            raise MethodError(f"selection must be None or a dict of options; got {selection!r}")
        supplied = ("profile", "y", "rule", "sample_weight")
        options = [name for name in inspect.signature(select).parameters if name not in supplied]
        for name in selection or ():
            check_choice("each key of selection", name, options)
        return cls(as_rule(rule), selection)

    @property
    def learns(self) -> bool:
        return self.selection is not None or needs_truth(self.rule)

    @property
    def level(self) -> Level:
        """What to ask of the members."""
        chained = _rules_in((self.selection or {}).get("strategy"))
        return max(map(level_of, [self.rule, *chained]), key=LEVELS.index)

    def fit(
        self, profile: Profile, y: Array, weights: Floats
    ) -> tuple[FittedRule, SelectionResult | None]:
        if self.selection is None:
            return self.rule.fit(profile, y, weights), None
        found = select(profile, y, rule=self.rule, sample_weight=weights, **self.selection)
        return found.fitted, found
