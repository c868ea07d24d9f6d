"""What parts say about themselves."""

from typing import Any


def declared(part: object, name: str, *, about: str) -> Any:
    """A part's declaration about one of its methods, or None if it makes none.

    A subclass that overrides the method does not inherit the declaration, which may no longer be
    true. Any other subclass does, and so runs on the same kernels.
    """
    for owner in (part, *type(part).__mro__):
        own = getattr(owner, "__dict__", {})
        if name in own:
            return getattr(part, name)
        if about in own:
            return None
    return None
