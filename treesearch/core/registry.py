"""One registry of names for methods, strategies and rules, open to other packages."""

import inspect
import warnings
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

import attrs

from treesearch.core.annealing import Annealing
from treesearch.core.declarations import declared_words, implements
from treesearch.core.errors import MethodError, suggestion
from treesearch.core.local import BottomUp, GreedyDescent, HillClimbing, TopDown
from treesearch.core.lookahead import Beam, BestFirst, Exhaustive
from treesearch.core.space import Strategy

PLUGIN_GROUP = "treesearch.plugins"


class Registry:
    """Names for parts. An entry is a part, or a class or function that makes one.

    An entry point in the group ``treesearch.plugins`` gives one entry under its own name, or a
    mapping of names to entries. Plugins load when a name is first missed.
    """

    def __init__(self, entries: Mapping[str, object]) -> None:
        self._entries = dict(entries)
        self._loaded = False

    def add(self, entries: Mapping[str, object], *, first: bool = False) -> None:
        """Add entries, and refuse a name that is taken.

        ``first`` is for built-in ones, which displace any plugins that loaded earlier.
        """
        if (
            first
        ):  # The first mention puts them at the front, and the second makes their values win.
            self._entries = {**entries, **self._entries, **entries}
        for name, entry in entries.items():
            if self._entries.setdefault(name, entry) is not entry:
                raise MethodError(f"the name {name!r} is already registered; choose another")

    def load_plugins(self) -> None:
        """Add the entries of all installed packages, once."""
        if self._loaded:
            return
        self._loaded = True
        # The package's own rules come first, so that no plugin can take their names.
        points = entry_points(group=PLUGIN_GROUP)
        for point in sorted(points, key=lambda point: not point.value.startswith("combiners.")):
            try:
                loaded = point.load()
                self.add(loaded if isinstance(loaded, Mapping) else {point.name: loaded})
            except Exception as error:  # One broken package must not take the rest down.
                warnings.warn(f"the plugin {point.name!r} was skipped: {error}", stacklevel=2)

    def entry(self, name: str) -> Any:
        """What is registered under a name, as it is. It raises `KeyError` if there is nothing."""
        if name not in self._entries:
            self.load_plugins()
        return self._entries[name]

    def make(self, name: str, kind: str, options: Mapping[str, object]) -> Any:
        """The part of this name. ``kind`` is "method", "strategy" or "rule"."""
        try:
            entry = self.entry(name)
        except (KeyError, TypeError):
            hint = suggestion(name, self.parts(kind))
            raise MethodError(f"there is no {kind} named {name!r}; {hint}") from None
        part = _build(name, entry, options)
        if not _is_a(part, kind):
            raise MethodError(
                f"{name!r} is a {kind_of(part)}, not a {kind}; {suggestion('', self.parts(kind))}"
            )
        return part

    def parts(self, kind: str) -> dict[str, Any]:
        """Every part of a kind that can be made without arguments, by name."""
        self.load_plugins()
        built = {}
        for name, entry in self._entries.items():
            try:
                built[name] = _build(name, entry, {})
            except Exception:  # It needs arguments, or is broken; asking for it says which.
                continue
        return {name: part for name, part in built.items() if _is_a(part, kind)}


def kind_of(part: object) -> str:
    """Which of "method", "strategy" and "rule" a registered part is."""
    if not implements(part, Strategy):
        return "method"
    return "rule" if "rules" in declared_words(part, "requires") else "strategy"


def _is_a(part: object, kind: str) -> bool:
    """Whether a part is of a kind. A rule is also a strategy."""
    return kind_of(part) == kind or (kind == "strategy" and kind_of(part) == "rule")


def _build(name: str, entry: Any, options: Mapping[str, object]) -> Any:
    """The part that an entry gives with some settings: by calling it, or as a changed copy."""
    is_factory = isinstance(entry, type) or (callable(entry) and not isinstance(entry, Strategy))
    if not is_factory and not options:
        return entry
    signature = inspect.signature(entry if is_factory else type(entry))
    # A ready part has all its settings already, so any of them may be left out.
    check_options = signature.bind if is_factory else signature.bind_partial
    try:
        check_options(**options)
    except TypeError as error:
        allowed = ", ".join(signature.parameters) or "no options"
        raise MethodError(f"{name!r}: {error}; it takes {allowed}") from None
    return entry(**options) if is_factory else attrs.evolve(entry, **options)


REGISTRY = Registry(
    {
        "top-down": TopDown,
        "bottom-up": BottomUp,
        "hill-climbing": HillClimbing,
        "greedy-descent": GreedyDescent,
        "best-first": BestFirst,
        "beam": Beam,
        "exhaustive": Exhaustive,
        "annealing": Annealing,
    }
)
