"""Writing a fitted rule as strict JSON, which holds only names, labels and numbers."""

import json
import math
from typing import Any

import attrs
import numpy as np

from combiners.profiles.inputs import Names
from treesearch.core.errors import MethodError
from treesearch.core.files import PathLike, write_files
from treesearch.core.registry import REGISTRY
from treesearch.core.values import Array, Ints
from treesearch.data.labels import Label
from treesearch.metrics.decisions import Decision

FORMAT, VERSION = "treesearch-rule", 1


def is_label(value: Any) -> bool:
    return isinstance(value, Label) and (not isinstance(value, float) or math.isfinite(value))


def stage_of(rule: Any, learned: Any, order: Ints) -> dict[str, Any]:
    """One rule of a chain of fallbacks."""
    names = [name for name, part in REGISTRY.parts("rule").items() if type(part) is type(rule)]
    built_in = type(rule).__module__.startswith("combiners.rules.")
    if not (names and built_in) or getattr(rule, "estimator", None) is not None:
        raise MethodError(
            f"{rule} cannot be saved as JSON, which holds only built-in rules with their default "
            "estimator; pickle it instead"
        )
    if rule.reject_label is not None:
        _check_label(rule.reject_label, "reject_label")
    options = attrs.asdict(rule, recurse=False, filter=lambda own, _: own.name != "fallback")
    return {"rule": names[0], "options": options, "tie_order": order, "learned": learned}


def _check_label(label: Any, role: str) -> None:
    if not is_label(label.item() if isinstance(label, np.generic) else label):
        raise MethodError(f"the {role} {label!r} cannot be saved as JSON; use text or a number")


def write_rule(
    path: PathLike,
    stages: list[dict[str, Any]],
    classes: Array,
    members: Names,
    pool: tuple[int, tuple[int, ...]] | None,
    decision: Decision | None,
) -> None:
    for label in classes.tolist():
        _check_label(label, "class")
    flat = {
        "format": FORMAT,
        "version": VERSION,
        "classes": classes,
        "members": members,
        "pool": pool and {"size": pool[0], "positions": pool[1]},
        "decision": decision,
        "stages": stages,
    }
    text = json.dumps(flat, allow_nan=False, separators=(",", ":"), default=_plain)
    write_files({path: text + "\n"})


def _plain(value: Any) -> Any:
    """One step towards what JSON can hold."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        # JSON has no infinity, which is the log prior of a class without rows.
        return np.where(np.isneginf(value), np.array(None), value).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    if hasattr(value, "cases"):
        return value.cases()
    if hasattr(value, "kneighbors"):
        return {"points": value._fit_X}  # scikit-learn has no public way to read them back.
    if hasattr(value, "coef_"):
        return {"classes": value.classes_, "slopes": value.coef_, "intercepts": value.intercept_}
    return {"classes": value.classes_}  # The constant model of rows that all had one class.
