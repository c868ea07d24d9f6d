"""Reading what a part says about itself. No part is ever told by its name or its exact type."""

from functools import cache
from types import MethodType
from typing import Generic, Protocol, TypeGuard, TypeVar, cast

P = TypeVar("P")


def implements(part: object, protocol: type[P]) -> TypeGuard[P]:
    """Whether a part has every member of a protocol.

    Unlike ``isinstance`` from Python 3.12 on, it also finds the members that a wrapper forwards
    through ``__getattr__``.
    """
    return all(hasattr(part, member) for member in _members_of(cast(type, protocol)))


@cache
def _members_of(protocol: type) -> tuple[str, ...]:
    layers = [layer for layer in protocol.__mro__ if layer not in (Protocol, Generic, object)]
    names = (name for layer in layers for name in vars(layer))
    return tuple(name for name in names if not name.startswith("_"))


def declared(part: object, name: str, *, about: str | None = None) -> object:
    """Return a part's declaration of this name, or None if it makes none.

    Some declarations are promises about one method, which ``about`` names. A subclass or a wrapper
    that replaces that method does not inherit the promise, which may no longer be true.
    """
    if about is None:
        return getattr(part, name, None)
    # Look where Python would. The promise holds if it is met no later than the method.
    for owner in (part, *type(part).__mro__):
        members = getattr(owner, "__dict__", {})
        if name in members:
            return getattr(part, name)
        if about in members:
            # Python does not forward a call, so even a wrapper that changes nothing defines it.
            only_forwards = about == "__call__" and "__getattr__" in dir(type(part))
            return getattr(part, name, None) if only_forwards else None
    # The part forwards the method to another, so the promise is that one's to make.
    method = getattr(part, about, None)
    if isinstance(method, MethodType) and method.__self__ is not part:
        return declared(method.__self__, name, about=about)
    return None


def declared_words(part: object, name: str) -> frozenset[str]:
    """Return a declaration that may be absent, one word or several words, as a set."""
    words = declared(part, name)
    if not words:
        return frozenset()
    if isinstance(words, tuple | list | set | frozenset):
        return frozenset(words)
    return frozenset([str(words)])
