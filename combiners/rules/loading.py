"""Reading a saved rule. Nothing in the file is trusted, since kernels do not check indices."""

from typing import Any

import attrs

from combiners.rules import RULES
from combiners.rules.fitted import FittedRule
from combiners.rules.restoring import learned_from, positions
from combiners.rules.saving import FORMAT, VERSION, is_label
from treesearch.core.files import PathLike
from treesearch.data import labels
from treesearch.metrics.decisions import Decision, check_classes
from treesearch.tree.storage import read_file, require


def load_rule(path: PathLike) -> FittedRule:
    """The fitted rule in a file. Opening it runs no code; a damaged one raises `DataError`.

    Args:
        path: A file written by `FittedRule.save` or ``treesearch combine --save``.
    """
    return read_file(path, "rule", VERSION, {FORMAT: _from_flat})


def _check_keys(flat: Any, expected: set[str]) -> None:
    if odd := set(flat) ^ expected:
        raise KeyError(min(odd))


def _from_flat(flat: dict[str, Any]) -> FittedRule:
    _check_keys(flat, {"format", "version", "classes", "members", "pool", "decision", "stages"})
    for name in ("classes", "members", "stages"):
        require(isinstance(flat[name], list) and flat[name], f"{name} must be a list of some")
    require(all(map(is_label, flat["classes"])), "a class is not a label")
    require(set(map(type, flat["members"])) in ({str}, {int}), "a member has no name or position")
    classes = labels.declared(flat["classes"])
    members = tuple(flat["members"])
    fitted: Any = None
    for stage in reversed(flat["stages"]):
        _check_keys(stage, {"rule", "options", "tie_order", "learned"})
        kind = RULES[stage["rule"]]
        _check_keys(stage["options"], set(attrs.fields_dict(kind)) - {"fallback"})
        rule = kind(**stage["options"], fallback=fitted and fitted.rule)
        spare = rule.reject_label
        require(spare is None or (is_label(spare) and spare not in flat["classes"]), "bad label")
        order = positions(stage["tie_order"], "tie_order", len(classes), len(classes))
        require(len(set(order.tolist())) == len(classes), "tie_order must list each class once")
        fitted = FittedRule(
            rule=rule,
            classes=classes,
            members=members,
            learned=learned_from(rule, stage["learned"], members, classes),
            order=order,
            fallback=fitted,
        )
    whole: FittedRule = attrs.evolve(
        fitted,
        pool=_pool(flat["pool"], len(members)),
        decision=_decision(flat["decision"], len(classes)),
    )
    return whole


def _pool(flat: Any, members: int) -> tuple[int, tuple[int, ...]] | None:
    if flat is None:
        return None
    require(type(flat["size"]) is int, "the pool's size must be a whole number")
    return flat["size"], tuple(positions(flat["positions"], "pool", flat["size"], members).tolist())


def _decision(flat: Any, classes: int) -> Decision | None:
    if flat is None:
        return None
    _check_keys(flat, {"kind", "costs", "favoured"})
    decision = Decision(**flat)
    check_classes(decision.costs, classes)
    return decision
