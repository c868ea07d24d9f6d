"""LightGBM's models, read from their text."""

import json
import math
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from treesearch.core.limits import MAX_CLASSES
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.labels import Label
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.source import Source
from treesearch.interop.importing import notices
from treesearch.interop.importing.lightgbm_columns import read_columns
from treesearch.interop.importing.lightgbm_fields import (
    Sections,
    SplitsAndLeaves,
    sections_of,
    splits_and_leaves,
)
from treesearch.interop.importing.nodes import LinkedTrees, members_from
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.probes import check_against
from treesearch.interop.importing.training_frame import FrameColumns
from treesearch.interop.lightgbm_format import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_MISSING,
    ZERO,
    ZERO_MISSING,
    codes_of,
    link_of,
)
from treesearch.tree.storage import require

if TYPE_CHECKING:
    from lightgbm import Booster, LGBMModel

TESTED_FORMATS = ("v2", "v3", "v4")
"""A file names its format, and not the version of LightGBM that wrote it."""
_MISSING_MODE = ZERO_MISSING | NAN_MISSING


def from_lightgbm(
    model: "Booster | LGBMModel", estimator: str, frame: FrameColumns
) -> TreeEnsemble:
    """Read a fitted estimator or booster, and check the result against it."""
    booster = model if estimator == "Booster" else model.booster_
    is_classifier = estimator == "LGBMClassifier"
    class_labels = model.classes_.tolist() if is_classifier else None
    ensemble = _read(sections_of(booster.model_to_string()), frame, estimator, class_labels)
    check_against(ensemble, model.predict_proba if is_classifier else model.predict)
    return ensemble


def from_file(text: str, frame: FrameColumns) -> TreeEnsemble:
    """Read a saved model, and warn of what is in doubt."""
    sections = sections_of(text)
    version = sections.header.get("version", "v2")
    if version not in TESTED_FORMATS:
        notices.warn_of_newer_version("LightGBM's format", version, TESTED_FORMATS[-1])
    _check_kind(sections)
    notices.warn_of_unknown_fields("LightGBM", sections.unknown_fields())
    ensemble = _read(sections, frame, "Booster", None)
    schema, source = ensemble.schema, ensemble.source
    if schema.named and source is not None and source.frames_by_code:
        unlabelled = [feature.name for feature in schema.features if feature.values is not None]
        notices.warn_of_missing_labels("LightGBM", unlabelled)
    return ensemble


def _check_kind(sections: Sections) -> None:
    if any(tree.get("is_linear", "0") != "0" for tree in sections.trees):
        raise RefusedError("this model has linear trees; fit it with linear_tree=False")


def _read(
    sections: Sections, frame: FrameColumns, estimator: str, class_labels: list[Label] | None
) -> TreeEnsemble:
    header = sections.header
    objective = header.get("objective", "custom")
    link = link_of(objective)
    _check_kind(sections)
    n_outputs = int(header.get("num_tree_per_iteration") or header["num_class"])
    require(1 <= n_outputs <= MAX_CLASSES, f"it has {n_outputs} classes")
    n_rounds = len(sections.trees) // n_outputs  # LightGBM ignores an incomplete round.
    numbers = splits_and_leaves(sections.trees[: n_rounds * n_outputs])
    columns = read_columns(sections, numbers, frame)
    classes = _classes(objective, estimator, class_labels, n_outputs)
    target = "target" if classes is None else "class"
    settings: dict[str, object] = {}
    if "1" in header.get("monotone_constraints", ""):  # Some sign is 1 or −1.
        settings["monotone"] = [int(sign) for sign in header["monotone_constraints"].split()]
    if groups := re.search(r"^\[interaction_constraints: (\[.*\])\]$", sections.footer, re.M):
        settings["interactions"] = json.loads(f"[{groups[1]}]")
    if columns.frames_by_code:
        settings["frames_by_code"] = True
    empty = TreeEnsemble(
        schema=Schema(columns.features, classes, target, columns.named, underscored=columns.named),
        base=np.zeros(n_outputs),
        link=link.name,
        missing=_missing_range(numbers.decision_type),
        source=Source(
            "lightgbm", estimator, objective, link.scale, columns.labels, json.dumps(settings)
        ),
    )
    if not n_rounds:
        return empty
    scale = link.scale / n_rounds if "average_output" in header else link.scale
    trees = members_from(_linked_trees(numbers, scale, codes_of(empty)), empty)
    return evolve(empty, trees=tuple(trees), outputs=list(range(n_outputs)) * n_rounds)


def _classes(
    objective: str, estimator: str, class_labels: list[Label] | None, n_outputs: int
) -> Sequence[Label] | None:
    """The model's classes, or None if it predicts numbers. A booster has no ``class_labels``."""
    link = link_of(objective).name
    if link in ("softmax", "one-versus-all"):
        n_classes = n_outputs
    elif class_labels is None:
        return (0, 1) if estimator == "Booster" and objective.startswith("binary") else None
    else:
        n_classes = 2 if link == "logistic" else 0
    if class_labels is None:
        return range(n_classes)
    if len(class_labels) != n_classes:
        raise RefusedError(
            f"the objective {objective!r} does not give the probabilities of this model's "
            f"{len(class_labels)} classes; give model.booster_ for what it does give"
        )
    return class_labels


def _missing_range(decision_type: Ints) -> tuple[float, float] | None:
    """The numbers that are missing besides NaN, which are zero under ``zero_as_missing``."""
    flags = np.unique(decision_type).tolist()
    if any(not 0 <= flag < _MISSING_MODE for flag in flags):
        raise RefusedError("this model has a kind of split that is not known; upgrade treesearch")
    modes = {flag & _MISSING_MODE for flag in flags if not flag & CATEGORICAL}
    if {ZERO_MISSING, NAN_MISSING} <= modes:
        raise RefusedError(
            "zero is missing in some of this model's trees and not in others; "
            "fit it with one setting of zero_as_missing"
        )
    return (-ZERO, ZERO) if ZERO_MISSING in modes else None


def _linked_trees(numbers: SplitsAndLeaves, scale: float, codes: dict[int, Array]) -> LinkedTrees:
    """The trees with one list of nodes each, in which the leaves follow the splits."""
    n_splits = numbers.n_leaves - 1
    run_lengths = np.column_stack([n_splits, numbers.n_leaves]).ravel()
    is_split = np.repeat(np.tile([True, False], len(n_splits)), run_lengths)
    first_leaf = np.repeat(n_splits, n_splits)  # For each split, where its tree's leaves start.

    def spread(values: Array, where: Bools, blank: int = 0) -> Array:
        """An entry for every node: the values at the nodes marked, and ``blank`` elsewhere."""
        column = np.full(len(where), blank, values.dtype)
        column[where] = values
        return column

    def child_nodes(children: Ints) -> Ints:
        """Each node's child as a position in its tree. LightGBM writes leaf i as ``~i``."""
        in_range = (children < first_leaf) & (~children <= first_leaf)
        require(in_range.all(), "a child is out of range")
        return spread(np.where(children < 0, first_leaf + ~children, children), is_split, -1)

    missing_goes_right = _missing_goes_right(numbers)
    left_values = _left_values(numbers, missing_goes_right, codes)
    nodes = np.flatnonzero(is_split)[list(left_values)].tolist()
    with np.errstate(over="ignore"):
        leaf_values = numbers.leaf_value * scale
    return LinkedTrees(
        sizes=(n_splits + numbers.n_leaves).tolist(),
        left=child_nodes(numbers.left_child),
        right=child_nodes(numbers.right_child),
        feature=spread(numbers.feature, is_split),
        threshold=spread(_clear_of_zero(numbers.threshold), is_split),
        missing_goes_right=spread(missing_goes_right, is_split),
        weights=spread(numbers.leaf_count, ~is_split),
        values=spread(leaf_values, ~is_split),
        left_values=dict(zip(nodes, left_values.values(), strict=True)),
    )


def _missing_goes_right(numbers: SplitsAndLeaves) -> Bools:
    flags = numbers.decision_type
    has_default = flags & _MISSING_MODE != 0
    # Without a default branch, missing values go where 0 does.
    at_numbers = np.where(has_default, flags & DEFAULT_LEFT == 0, numbers.threshold < 0)
    return np.where(flags & CATEGORICAL, True, at_numbers)


def _clear_of_zero(threshold: Floats) -> Floats:
    """The thresholds, with any between −`ZERO` and `ZERO` moved to the edge of that range.

    LightGBM reads every number in the range as 0, so they must all take the branch that 0 does.
    """
    beside_zero = np.where(threshold < 0, math.nextafter(-ZERO, -1), ZERO)
    return np.where(np.abs(threshold) <= ZERO, beside_zero, threshold)


def _left_values(
    numbers: SplitsAndLeaves, missing_goes_right: Bools, codes: dict[int, Array]
) -> dict[int, tuple[int, ...]]:
    """For each split of a nominal feature, the positions of the values that go left."""
    whole_codes = {index: codes[index].astype(np.int64).tolist() for index in codes}

    @cache
    def listed_values(feature: int, bits: int) -> tuple[int, ...]:
        return tuple([at for at, code in enumerate(whole_codes[feature]) if bits >> code & 1])

    left_values = {}
    features = numbers.feature.tolist()
    for split in np.flatnonzero(np.isin(numbers.feature, list(codes))).tolist():
        feature = features[split]
        if split in numbers.left_codes:
            left_values[split] = listed_values(feature, numbers.left_codes[split])
            continue
        # Ordered categories are cut like numbers.
        goes_left = codes[feature] <= numbers.threshold[split]
        if numbers.decision_type[split] & ZERO_MISSING:
            goes_left[codes[feature] == 0] = not missing_goes_right[split]
        left_values[split] = tuple(np.flatnonzero(goes_left).tolist())
    return left_values
