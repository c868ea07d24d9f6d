"""Old names, so that the pickles of every release open. Nothing else depends on this module.

A pickle names each class and function by its module. Where a module has moved, a stand-in of the
old name hands out what the new ones hold. A field added since takes its default, through
`fields_may_be_added`, or an estimator's `__setstate__`.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MOVED: dict[str, str | None] = {
    "treesearch.core.arrays": "treesearch.core.values",
    "treesearch.sklearn": None,
    "treesearch.sklearn.estimators": "treesearch.interop.estimators",
    "treesearch.tree.c45": "treesearch.growing.c45",
    "treesearch.tree.cart": "treesearch.growing.cart",
    "combiners.profile": "combiners.profiles.profile",
    "combiners.rules.features": "treesearch.data.embedding",
    "combiners.selection.losses": "combiners.selection.scorers",
}


def _rebuild(cls: type, fields: dict[str, Any]) -> Any:
    """Release 0.1 pickled trees, datasets, profiles and fitted rules as a call of this."""
    return cls(**(_tree_fields(**fields) if "too_fine" in fields else fields))


def _tree_fields(*, anonymous: bool, **old: Any) -> dict[str, Any]:
    from attrs import evolve

    from treesearch.tree.split_tests import kinds_of
    from treesearch.tree.structure import Origin, Recorded

    return {
        "schema": evolve(old.pop("schema"), numbered=anonymous),
        "kind": kinds_of(old["feature"], old["threshold"]),
        "recorded": Recorded(old.pop("values"), old.pop("impurity"), old.pop("rows")),
        "origin": Origin(old.pop("criterion"), old.pop("saw_unknowns"), old.pop("too_fine")),
        **old,
    }


_RENAMED: dict[tuple[str, str], Any] = {
    ("treesearch.core.arrays", "_rebuild"): _rebuild,
    ("combiners.selection.losses", "Pool"): "Candidates",
}


class _OldModules:
    """A finder and loader for the import system. It is asked only for modules that do not exist."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=_MOVED[name] is None)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        def look_up(name: str) -> Any:
            new, home = _RENAMED.get((module.__name__, name), name), _MOVED[module.__name__]
            if home is None or name.startswith("__"):
                raise AttributeError(name)
            return getattr(import_module(home), new) if isinstance(new, str) else new

        vars(module)["__getattr__"] = look_up


def install() -> None:
    if not any(isinstance(finder, _OldModules) for finder in sys.meta_path):
        sys.meta_path.append(_OldModules())
