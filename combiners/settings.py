"""Checks of the settings that the estimators share."""

from collections.abc import Collection, Mapping
from typing import Any

from treesearch.core.errors import MethodError, check_choice


def named_members(estimators: Any, taken: Collection[str], kind: str) -> dict[str, Any]:
    """The (name, model) pairs as a mapping. ``taken`` are the names of other parameters."""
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
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise MethodError(f"member {name!r} must be a {kind} with predict; got {model!r}")
    return members


def check_selection(selection: Any, options: Collection[str]) -> None:
    if selection is not None and not isinstance(selection, Mapping):
        raise MethodError(f"selection must be None or a dict of options; got {selection!r}")
    for name in selection or ():
        check_choice("each key of selection", name, options)
