"""The estimator's settings, checked and turned into what has to be done."""

import inspect
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from attrs import frozen
from sklearn.utils import check_random_state

from combiners import labels
from combiners.profile import LEVELS, Level, Profile
from combiners.rules.base import Rule, as_rule
from combiners.rules.fitted import FittedRule
from combiners.rules.needs import level_of, needs_truth
from combiners.selection.run import SelectionResult, select
from treesearch.core.arrays import Array, Bools, Floats
from treesearch.core.errors import DataError, MethodError, check_choice, check_whole
from treesearch.data.sampling import Split, checked_splits, fold_rows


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


def splits_of(cv: Any, X: Any, y: Array, kept: Bools, random_state: Any) -> list[Split]:
    """The splits that ``cv`` stands for, as positions among the rows that are kept."""
    if isinstance(cv, Integral):
        check_whole("cv", cv, 2)
        if kept.sum() < 2:
            raise DataError("one sample gives no out-of-fold predictions; give at least 2 rows")
        seed = int(check_random_state(random_state).randint(2**31 - 1))
        return fold_rows(labels.factorized(y[kept], "y")[0], int(cv), seed)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise MethodError(
            f"cv must be a number of folds, a splitter or a list of splits; got {cv!r}"
        )
    place = np.cumsum(kept) - 1
    given = checked_splits(cv.split(X, y) if hasattr(cv, "split") else cv, len(y))
    splits = [(place[train[kept[train]]], place[test[kept[test]]]) for train, test in given]
    return checked_splits([split for split in splits if len(split[1])], int(kept.sum()))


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
