"""The monotonic and interaction constraints that a large model was fitted under."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from treesearch.constraints.monotone import each_tree_keeps_order
from treesearch.core.declarations import declared
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.adapter import AnyModel
from treesearch.interop.importing.models import FORESTS


class ModelConstraints(NamedTuple):
    """Constraints by the features' names.

    Attributes:
        directions: +1 or −1, which every output's score follows.
        groups: The features on a path must all be in one of these. With none, any may meet.
    """

    directions: Mapping[str, int]
    groups: tuple[frozenset[str], ...] = ()


class _AsFitted(NamedTuple):
    """Constraints as a library gives them: a sign for each feature, and groups of positions."""

    signs: Sequence[int] | Mapping[str, int] = ()
    groups: Iterable[Iterable[int]] = ()


def constraints_of(
    adapter: AnyModel, whole: TreeEnsemble | None, names: Sequence[str]
) -> ModelConstraints:
    """Read a model's constraints. ``whole`` are its trees, and ``names`` its features."""
    signs, positions = _as_fitted(adapter, whole, len(names))
    by_name = signs if isinstance(signs, Mapping) else dict(zip(names, signs, strict=False))
    directions = {name: int(sign) for name, sign in by_name.items() if sign}
    groups = [frozenset(names[f] for f in group) for group in positions]
    if groups:  # A feature of no group is kept apart from all others, which every library allows.
        unlisted = [name for name in names if not any(name in group for group in groups)]
        groups += [frozenset([name]) for name in unlisted]
    return ModelConstraints(directions, tuple(groups))


def has_constraints(adapter: AnyModel) -> bool:
    """Whether a fitted model was given any, without reading its trees."""
    if adapter.library == "lightgbm":
        settings = adapter.model.get_params()
        given = (settings[name] for name in settings if name.startswith(("monoton", "interaction")))
        return any(np.size(value) and np.any(value != 0) for value in given if value is not None)
    # The number of features only spells out "pairwise" and the like, and two give a group.
    signs, groups = _as_fitted(adapter, None, n_features=2)
    return any(signs.values() if isinstance(signs, Mapping) else signs) or bool(list(groups))


def _as_fitted(adapter: AnyModel, whole: TreeEnsemble | None, n_features: int) -> _AsFitted:
    if adapter.library == "xgboost":
        return _of_xgboost(adapter)
    if whole is not None and whole.source is not None and whole.source.library != "sklearn":
        settings = json.loads(whole.source.settings)
        signs = settings.get("monotone", ())
        # Ensembles that an earlier release saved say only that there were some.
        if signs is True:
            signs = _signs_kept(whole)
        return _AsFitted(signs, settings.get("interactions", ()))
    if adapter.is_catboost:
        by_position = adapter.model.get_all_params().get("monotone_constraints") or {}
        last = max(map(int, by_position), default=-1)
        return _AsFitted([by_position.get(str(f), 0) for f in range(last + 1)])
    return _of_sklearn(adapter, n_features)


def _of_xgboost(adapter: AnyModel) -> _AsFitted:
    booster = adapter.model if adapter.stock_name == "Booster" else adapter.model.get_booster()
    trainer = json.loads(booster.save_config())["learner"]["gradient_booster"]
    settings = trainer.get("gbtree", trainer)["tree_train_param"]
    signs = settings["monotone_constraints"].strip("()").split(",")
    groups = json.loads(settings["interaction_constraints"] or "[]")
    return _AsFitted([int(sign) for sign in signs if sign.strip()], groups)


def _of_sklearn(adapter: AnyModel, n_features: int) -> _AsFitted:
    model = adapter.model
    # Bagging keeps the setting only in its trees.
    owner = model.estimators_[0] if adapter.stock_name.startswith(FORESTS) else model
    signs = declared(owner, "monotonic_cst")
    if not isinstance(signs, Mapping):
        signs = np.atleast_1d(0 if signs is None else np.asarray(signs)).tolist()
    groups = declared(model, "interaction_cst")
    if isinstance(groups, str):
        groups = combinations(range(n_features), 2 if groups == "pairwise" else 1)
    return _AsFitted(signs, groups if isinstance(groups, Iterable) else ())


def _signs_kept(whole: TreeEnsemble) -> list[int]:
    """For each feature, the direction that every tree follows, or 0."""
    signs = []
    for f in range(len(whole.schema.features)):
        rises, falls = (
            each_tree_keeps_order(whole, f, [sign] * len(whole.base)) for sign in (1, -1)
        )
        signs.append(0 if whole.schema.nominal[f] else int(rises) - int(falls))
    return signs
