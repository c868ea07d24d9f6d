"""Checks of the settings that the estimators share."""

from collections.abc import Collection, Mapping
from itertools import compress
from typing import Any

import numpy as np
from attrs import evolve

from treesearch.core.errors import MethodError, check_choice


def named_members(estimators: Any, taken: Collection[str], kind: str) -> dict[str, Any]:
    """The (name, model) pairs but those that are "drop". ``taken`` are other parameters' names."""
    try:
        members = dict(estimators)
    except (TypeError, ValueError):
        members = {}
    if not members or len(members) != len(estimators):
        raise MethodError(
            f"estimators must be (name, {kind}) pairs with different names; got {estimators!r}"
        )
    for name, model in members.items():
        if not isinstance(name, str) or "__" in name or name in taken:
            raise MethodError(
                f"member {name!r} needs a name that is text, has no '__' and is no parameter's"
            )
        if not is_dropped(model) and (isinstance(model, type) or not hasattr(model, "predict")):
            raise MethodError(f"member {name!r} must be a {kind} with predict; got {model!r}")
    if all(map(is_dropped, members.values())):
        raise MethodError(f'every member is "drop"; keep at least one {kind}')
    return {name: model for name, model in members.items() if not is_dropped(model)}


def is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def without_idle_members(rule: Any, estimators: Any) -> tuple[Any, set[str]]:
    """A rule with a given weight for each member, less those dropped or of weight 0; and those."""
    weights = getattr(rule, "weights", None)
    if not (isinstance(weights, tuple) and isinstance(estimators, list | tuple)):
        return rule, set()
    if len(weights) != len(estimators) or not all(isinstance(e, list | tuple) for e in estimators):
        return rule, set()
    # A fallback may need the members that the rule itself does not hear.
    heard = [rule.fallback is not None or np.any(weight) for weight in weights]
    used = [own and not is_dropped(pair[-1]) for own, pair in zip(heard, estimators, strict=True)]
    unused = {pair[0] for pair, own in zip(estimators, used, strict=True) if not own}
    return evolve(rule, weights=tuple(compress(weights, used))) if unused else rule, unused


def check_selection(selection: Any, options: Collection[str]) -> None:
    if selection is not None and not isinstance(selection, Mapping):
        raise MethodError(f"selection must be None or a dict of options; got {selection!r}")
    for name in selection or ():
        check_choice("each key of selection", name, options)
