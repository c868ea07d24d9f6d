"""How objects are shown: as safe text in a terminal, and by a hook in a notebook."""

import re
from collections.abc import Callable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_renderer: Callable[[object], str | None] | None = None


def printable(text: object) -> str:
    """The text with control characters spelled out, so that they steer no terminal or parser."""
    return _CONTROL.sub(lambda match: repr(match[0]).strip("'"), str(text))


def set_renderer(renderer: Callable[[object], str | None]) -> None:
    """Say what makes the HTML for a `Displayed` value. None from it means plain text."""
    global _renderer
    _renderer = renderer


class Displayed:
    """A value that a notebook shows as HTML, once a renderer is set."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        return None if _renderer is None else _renderer(self)
