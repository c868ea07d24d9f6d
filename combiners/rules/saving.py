"""Writing a fitted rule as strict JSON, which holds only names, labels and numbers."""

import json
import math
from typing import Any, Protocol, TypedDict, runtime_checkable

import attrs
import numpy as np

from combiners.profiles.inputs import Names
from treesearch.core.errors import MethodError
from treesearch.core.registry import REGISTRY
from treesearch.core.values import Array, Ints
from treesearch.data.labels import Label
from treesearch.io.files import PathLike, write_files
from treesearch.metrics.decisions import Decision

FORMAT = "treesearch-rule"
VERSION = 1


class Stage(TypedDict):
    """One rule of a chain of fallbacks, as it is saved."""

    rule: str
    options: dict[str, Any]
    tie_order: Ints
    learned: object


@runtime_checkable
class _CaseTable(Protocol):
    """The table of `BKS`."""

    def cases(self) -> dict[str, Array]: ...


@runtime_checkable
class _NeighbourIndex(Protocol):
    """scikit-learn's ``NearestNeighbors``, which has no public way to read its points back."""

    _fit_X: Array


@runtime_checkable
class _Classifier(Protocol):
    classes_: Array


@runtime_checkable
class _LinearClassifier(_Classifier, Protocol):
    coef_: Array
    intercept_: Array


def is_label(value: object) -> bool:
    """Say whether a value is text, a boolean or a finite number."""
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, Label)


def stage_of(rule: Any, learned: object, order: Ints) -> Stage:
    """Return a rule without its fallback, ready to save. Refuse one that could not be loaded."""
    # A file holds only the rule's name, so a subclass would come back as its built-in parent.
    names = [name for name, part in REGISTRY.parts("rule").items() if type(part) is type(rule)]
    is_built_in = bool(names) and type(rule).__module__.startswith("combiners.rules.")
    options = attrs.asdict(rule, recurse=False)
    del options["fallback"]
    if not is_built_in or options.get("estimator") is not None:
        raise MethodError(
            f"{rule} cannot be saved as JSON, which holds only built-in rules with their default "
            "estimator; pickle it instead"
        )
    if rule.reject_label is not None:
        _check_label(rule.reject_label, "reject_label")
    return Stage(rule=names[0], options=options, tie_order=order, learned=learned)


def _check_label(label: object, role: str) -> None:
    if not is_label(label.item() if isinstance(label, np.generic) else label):
        raise MethodError(f"the {role} {label!r} cannot be saved as JSON; use text or a number")


def write_rule(
    path: PathLike,
    stages: list[Stage],
    classes: Array,
    members: Names,
    pool: tuple[int, tuple[int, ...]] | None,
    decision: Decision | None,
) -> None:
    for label in classes.tolist():
        _check_label(label, "class")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "classes": classes,
        "members": members,
        "pool": pool and {"size": pool[0], "positions": pool[1]},
        "decision": decision,
        "stages": stages,
    }
    text = json.dumps(content, allow_nan=False, separators=(",", ":"), default=_simplify)
    write_files({path: text + "\n"})


def _simplify(value: object) -> object:
    """Return a plainer form of a value that JSON cannot hold.

    The encoder calls this again for anything in the result that it still cannot hold.
    """
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        # JSON has no infinity, which is the log prior of a class without rows.
        return np.where(np.isneginf(value), np.array(None), value).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, _CaseTable):
        return value.cases()
    if isinstance(value, _NeighbourIndex):
        return {"points": value._fit_X}
    if isinstance(value, _LinearClassifier):
        return {"classes": value.classes_, "slopes": value.coef_, "intercepts": value.intercept_}
    if isinstance(value, _Classifier):  # The constant model of rows that all had one class.
        return {"classes": value.classes_}
    return attrs.asdict(value, recurse=False)  # type: ignore[arg-type]
