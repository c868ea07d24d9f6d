"""Reading a saved rule. Nothing in the file is trusted, since kernels do not check indices.

A missing key or a value of the wrong type simply raises, and `read_file` reports a damaged file.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from combiners.profiles.inputs import Names
from combiners.profiles.profile import Profile
from combiners.rules import RULES
from combiners.rules.base import Rule
from combiners.rules.bayes import Likelihoods, NaiveBayes
from combiners.rules.bks import BKS, BehaviorTable
from combiners.rules.fitted import FittedRule
from combiners.rules.learned import FittedClassifier, Gate, Gates, Stacking
from combiners.rules.local import NeighbourRule, Reference
from combiners.rules.ranking import Distribution, MeanRank, ranked_classes
from combiners.rules.saving import FORMAT, VERSION, Stage, is_label
from combiners.rules.templates import DecisionTemplates, DempsterShafer, Templates
from combiners.rules.weighted import WeightedRule
from treesearch.core.values import Array, Floats, Ints
from treesearch.data import labels
from treesearch.data.embedding import Embedding
from treesearch.io.files import PathLike
from treesearch.metrics.decisions import Decision, check_classes
from treesearch.tree.storage import read_file, require, schema_from


class _Cases(NamedTuple):
    """Weighted rows of votes, with their true classes."""

    votes: Array
    truth: Ints
    weights: Floats


def load_rule(path: PathLike) -> FittedRule:
    """The fitted rule in a file. Opening it runs no code; a damaged one raises `DataError`.

    Args:
        path: A file written by `FittedRule.save` or ``treesearch combine --save``.
    """
    return read_file(path, "rule", VERSION, {FORMAT: _read_rule})


def _check_keys(keys: Iterable[str], expected: set[str]) -> None:
    missing_or_extra = set(keys) ^ expected
    if missing_or_extra:
        raise KeyError(min(missing_or_extra))


def _read_rule(saved: Mapping[str, Any]) -> FittedRule:
    _check_keys(saved, {"format", "version", "classes", "members", "pool", "decision", "stages"})
    for name in ("classes", "members", "stages"):
        require(isinstance(saved[name], list) and saved[name], f"{name} must be a list of some")
    require(all(map(is_label, saved["classes"])), "a class is not a label")
    member_types = set(map(type, saved["members"]))
    require(member_types in ({str}, {int}), "a member has no name or position")
    classes = labels.declared(saved["classes"])
    members = tuple(saved["members"])

    first, *fallback_stages = saved["stages"]
    fallback = None
    for stage in reversed(fallback_stages):
        fallback = _read_stage(stage, members, classes, fallback)
    return attrs.evolve(
        _read_stage(first, members, classes, fallback),
        pool=_read_pool(saved["pool"], len(members)),
        decision=_read_decision(saved["decision"], len(classes)),
    )


def _read_stage(
    stage: Stage, members: Names, classes: Array, fallback: FittedRule | None
) -> FittedRule:
    """Return one rule of the chain, given the fallback that follows it."""
    _check_keys(stage, {"rule", "options", "tie_order", "learned"})
    rule_class = RULES[stage["rule"]]
    options = stage["options"]
    _check_keys(options, set(attrs.fields_dict(rule_class)) - {"fallback"})
    rule = rule_class(**options, fallback=None if fallback is None else fallback.rule)
    require(options.get("estimator") is None, "it names an estimator")
    label = rule.reject_label
    require(label is None or (is_label(label) and label not in classes.tolist()), "bad label")

    n_classes = len(classes)
    order = _positions(stage["tie_order"], "tie_order", (n_classes,), below=n_classes)
    require(len(set(order.tolist())) == n_classes, "tie_order must list each class once")
    learned = _read_learned(rule, stage["learned"], members, classes)
    return FittedRule(
        rule=rule, classes=classes, members=members, learned=learned, order=order, fallback=fallback
    )


def _read_pool(
    saved: Mapping[str, int] | None, n_members: int
) -> tuple[int, tuple[int, ...]] | None:
    """Return how many members a selection chose from, and the chosen ones' positions, or None."""
    if saved is None:
        return None
    size = saved["size"]
    require(type(size) is int, "the pool's size must be a whole number")
    positions = _positions(saved["positions"], "pool", (n_members,), below=size)
    return size, tuple(positions.tolist())


def _read_decision(saved: Mapping[str, Any] | None, n_classes: int) -> Decision | None:
    if saved is None:
        return None
    _check_keys(saved, {"kind", "costs", "favoured"})
    decision = Decision(**saved)
    check_classes(decision.costs, n_classes)
    return decision


def _array(saved: object, name: str, shape: tuple[int, ...], *, kinds: str) -> Array:
    """Return a finite array of a shape, whose dtype is of one of numpy's ``kinds``."""
    array = np.array(saved)
    require(array.shape == shape and array.size, f"{name} must have the shape {shape}")
    require(array.dtype.kind in kinds and np.isfinite(array).all(), f"{name} has a wrong value")
    return array


def _numbers(saved: object, name: str, shape: tuple[int, ...], *, least: float = -np.inf) -> Floats:
    array = _array(saved, name, shape, kinds="if").astype(np.float64)
    require(array.min() >= least, f"{name} must be at least {least}")
    return array


def _positions(
    saved: object, name: str, shape: tuple[int, ...], *, below: int, least: int = 0
) -> Ints:
    array = _array(saved, name, shape, kinds="i")
    require(least <= array.min() and array.max() < below, f"{name} is out of range")
    return array


def _read_learned(rule: Rule, saved: Any, members: Names, classes: Array) -> object:
    """Return what a built-in rule learned, in the form that its `Rule.learn` gives."""
    n_members = len(members)
    n_classes = len(classes)
    if isinstance(rule, BKS):
        cases = _read_cases(saved, n_members, n_classes)
        profile = Profile(cases.votes, classes, members, "labels")
        return BehaviorTable(profile, cases.truth, cases.weights)
    if isinstance(rule, NaiveBayes):
        return _read_likelihoods(saved, n_members, n_classes)
    if isinstance(rule, DecisionTemplates | DempsterShafer):
        return _read_templates(saved, n_members, n_classes)
    if isinstance(rule, MeanRank):
        lengths = [len(ranked_classes(n_classes))] * n_members
        require(list(map(len, saved)) == lengths, "each member needs its ranks")
        return [list(map(_read_distribution, member)) for member in saved]
    if isinstance(rule, Stacking):
        return _read_classifier(saved, n_members * n_classes, n_classes)
    if isinstance(rule, Gate):
        return _read_gates(saved, n_members)
    if isinstance(rule, NeighbourRule):
        return _read_reference(saved, rule.k, n_members, n_classes)
    if isinstance(rule, WeightedRule):
        shape = (n_members, n_classes) if np.ndim(rule.weights) == 2 else (n_members,)
        weights = _numbers(saved, "weights", shape, least=0)
        require(rule.kind != "fixed" or np.array_equal(weights, rule.weights), "weights differ")
        return weights
    require(saved is None, f"{rule} learns nothing")
    return None


def _read_cases(saved: Mapping[str, Sequence[object]], n_members: int, n_classes: int) -> _Cases:
    n_rows = len(saved["truth"])
    shape = (n_rows, n_members)
    votes = _positions(saved["votes"], "votes", shape, below=n_classes, least=labels.ABSENT)
    return _Cases(
        votes.astype(labels.code_type(n_classes)),
        _positions(saved["truth"], "truth", (n_rows,), below=n_classes),
        _numbers(saved["weights"], "weights", (n_rows,), least=0),
    )


def _read_likelihoods(
    saved: Mapping[str, Sequence[object]], n_members: int, n_classes: int
) -> Likelihoods:
    had_no_rows = [prior is None for prior in saved["priors"]]  # JSON cannot hold their −∞.
    finite = [0 if prior is None else prior for prior in saved["priors"]]
    priors = _numbers(finite, "priors", (n_classes,))
    priors[had_no_rows] = -np.inf
    votes = _numbers(saved["votes"], "votes", (n_members, n_classes + 1, n_classes))
    return Likelihoods(priors, votes)


def _read_templates(saved: Mapping[str, object], n_members: int, n_classes: int) -> Templates:
    seen = _array(saved["seen"], "seen", (n_classes,), kinds="b")
    require(seen.any(), "no class has a template")
    means = _numbers(saved["means"], "means", (n_classes, n_members, n_classes))
    return Templates(means, seen)


def _read_distribution(saved: Mapping[str, Sequence[object]]) -> Distribution:
    shape = (len(saved["levels"]),)
    levels = _numbers(saved["levels"], "levels", shape, least=0)
    ranks = _numbers(saved["ranks"], "ranks", shape, least=0)
    require((np.diff(levels) > 0).all() and ranks.max() <= 1, "the ranks are out of order")
    return Distribution(levels, ranks)


def _read_classifier(
    saved: Mapping[str, Sequence[float]], n_features: int, n_classes: int
) -> FittedClassifier:
    """Return a logistic regression, or a constant model if it met only one class."""
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression

    codes = [int(code) for code in saved["classes"]]  # A gate's classes are False and True.
    classes = _positions(codes, "classes", (len(codes),), below=n_classes)
    require((np.diff(classes) > 0).all(), "a model's classes are out of order")
    if len(classes) == 1:
        any_row = np.zeros((1, n_features))  # A constant model ignores the features' values.
        constant: FittedClassifier = DummyClassifier().fit(any_row, classes)
        return constant
    n_equations = 1 if len(classes) == 2 else len(classes)
    model = LogisticRegression()
    model.classes_ = classes
    model.n_features_in_ = n_features
    model.coef_ = _numbers(saved["slopes"], "slopes", (n_equations, n_features))
    model.intercept_ = _numbers(saved["intercepts"], "intercepts", (n_equations,))
    return model  # type: ignore[no-any-return]


def _read_embedding(saved: Mapping[str, Any]) -> Embedding:
    schema = schema_from(saved["schema"])
    shape = (len(schema.features),)
    centre = _numbers(saved["centre"], "centre", shape)
    scale = _numbers(saved["scale"], "scale", shape)
    require(scale.min() > 0, "scale must be above 0")
    return Embedding(schema, centre, scale)


def _dimensions_of(embed: Embedding) -> int:
    """Return the width of an embedding's points: one for each number, and one for each category."""
    return int(embed.schema.arities.sum() + (~embed.schema.nominal).sum())


def _read_gates(saved: Mapping[str, Any], n_members: int) -> Gates:
    embed = _read_embedding(saved["embed"])
    require(len(saved["models"]) == n_members, "each member needs a model")
    problem = "a member's model gives no chance of being right"
    models: list[FittedClassifier | float] = []
    for entry in saved["models"]:
        if isinstance(entry, float):
            require(0 <= entry <= 1, problem)
            models.append(entry)
        else:
            model = _read_classifier(entry, _dimensions_of(embed), n_classes=2)
            require(len(model.classes_) == 2, problem)
            models.append(model)
    return Gates(embed, tuple(models))


def _read_reference(saved: Mapping[str, Any], k: int, n_members: int, n_classes: int) -> Reference:
    from sklearn.neighbors import NearestNeighbors

    embed = _read_embedding(saved["embed"])
    cases = _read_cases(saved, n_members, n_classes)
    n_rows = len(cases.truth)
    points = _numbers(saved["index"]["points"], "points", (n_rows, _dimensions_of(embed)))
    index = NearestNeighbors(n_neighbors=min(k, n_rows)).fit(points)
    return Reference(embed, index, cases.votes, cases.truth, cases.weights)
