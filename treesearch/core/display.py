"""The hook by which a notebook asks for a picture or a table."""

from importlib import import_module


class Displayed:
    """Shown by the view layer. That lies above, so it is looked up only when a notebook asks."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        shown: str | None = import_module("treesearch.view.notebook").html_of(self)
        return shown
