"""A study at each value of a setting, of the number of rows, or of label noise."""

import inspect
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from treesearch.core.errors import MethodError
from treesearch.core.registry import REGISTRY
from treesearch.pruning.catalogue import method
from treesearch.study.methods import compare
from treesearch.study.results import Study

if TYPE_CHECKING:
    import pandas as pd


@frozen(eq=False)
class Sweep:
    """Studies on the same folds, which differ in one thing. `draw_sweep` plots it.

    Attributes:
        setting: What was varied.
        values: Its values.
        studies: The study at each.
    """

    setting: str
    values: tuple[Any, ...]
    studies: tuple[Study, ...] = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """Every study's `Study.results`, with a first column for the setting."""
        import pandas as pd

        pairs = zip(self.values, self.studies, strict=True)
        return pd.DataFrame(
            [{self.setting: value, **row} for value, study in pairs for row in study.results]
        )


def sweep(data: Any, methods: Any, setting: str, values: Iterable[Any], **options: Any) -> Sweep:
    """Compare methods at each value of a setting.

    Args:
        data: As for `compare`.
        methods: As for `compare`. For a setting of the methods, give names, estimators, or
            functions that take it and make a `Method`. Those that lack it stay as they are.
        setting: "rows" for the size of the training folds, "noise" for the share of their labels
            that is changed, or the name of a method's setting, such as "confidence".
        values: Its values.
        **options: Further arguments of `compare`.

    >>> sweep("iris", ["ebp"], "confidence", [0.01, 0.5], folds=2).to_frame()["confidence"].tolist()
    [0.01, 0.5]
    """
    if not (values := tuple(values)):
        raise MethodError(f"give at least one value of {setting}")
    options = {"bias": False, **options}
    if setting in ("rows", "noise"):
        studies = [compare(data, methods, **{**options, setting: value}) for value in values]
    else:
        studies = [
            compare(data, with_setting(methods, setting, value), **options) for value in values
        ]
    return Sweep(setting, values, tuple(studies))


def with_setting(methods: Any, setting: str, value: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        listed = methods if isinstance(methods, list | tuple) else [methods]
        methods = {own if isinstance(own, str) else _name(own): own for own in listed}
    changed = {name: _set(own, setting, value) for name, own in methods.items()}
    if all(own is None for own in changed.values()):
        raise MethodError(
            f"none of {', '.join(methods)} has the setting {setting!r}; give a method's name, or a "
            'function that takes the setting, or sweep "rows" or "noise"'
        )
    return {name: methods[name] if own is None else own for name, own in changed.items()}


def _name(entrant: Any) -> str:
    return getattr(entrant, "name", None) or getattr(entrant, "__name__", type(entrant).__name__)


def _set(entrant: Any, setting: str, value: Any) -> Any:
    """None if it has no such setting."""
    if hasattr(entrant, "get_params"):
        from sklearn.base import clone

        return (
            clone(entrant).set_params(**{setting: value})
            if setting in entrant.get_params()
            else None
        )
    maker = REGISTRY.entry(entrant) if isinstance(entrant, str) and method(entrant) else entrant
    takes = callable(maker) and setting in inspect.signature(maker).parameters
    return maker(**{setting: value}) if takes else None
