"""The features of an XGBoost model, with the labels of their categories."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from treesearch.core.errors import LimitError
from treesearch.core.limits import MAX_VALUES
from treesearch.data.encoding import default_names
from treesearch.data.labels import Label
from treesearch.data.schema import OTHER, Feature
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.training_frame import FrameColumns
from treesearch.interop.xgboost_format import (
    LearnerFields,
    StoredLabels,
    StoredTree,
    TreeList,
    stored_text,
)
from treesearch.tree.storage import require

_MAX_FEATURES = 2**21
"""A file may give only their number, and each takes memory."""


class XGBoostColumns(NamedTuple):
    """A model's features.

    Attributes:
        features: The schema's features.
        named: Whether their names are real.
        labels: For each, its categories in their own types, or None if it has no labels.
        stored: The labels as the model stores them, which versions before 3.1 do not.
    """

    features: list[Feature]
    named: bool
    labels: list[list[Label] | None]
    stored: list[StoredLabels]


def read_columns(
    learner: LearnerFields, model: TreeList, frame: FrameColumns, *, whole_labels: bool
) -> XGBoostColumns:
    """Return the features. ``whole_labels`` says that this version stores any text correctly."""
    names = _names(learner)
    highest_codes = _highest_codes(learner, model)
    stored = model["cats"]["enc"] if "cats" in model else []
    in_frame = {frame.names[index]: labels for index, labels in frame.categories.items()}
    columns = XGBoostColumns([], bool(learner.get("feature_names")), [], stored)
    for index, name in enumerate(names):
        labels = None
        if index in highest_codes:
            labels = in_frame.get(name)
            if stored and stored[index]["values"]:
                labels = _decoded(stored[index], labels, name, whole_labels)
        if index in highest_codes and labels is None:
            columns.features.append(_feature_of_codes(name, highest_codes[index]))
        else:
            columns.features.append(Feature(name, labels))
        columns.labels.append(labels)
    return columns


def listed_codes(tree: StoredTree) -> dict[int, list[int]]:
    """Return the codes that go right at each split of categories."""
    spans = zip(
        tree.get("categories_nodes", []),
        tree.get("categories_segments", []),
        tree.get("categories_sizes", []),
        strict=True,
    )
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in spans
        if tree["left_children"][node] >= 0
    }


def _names(learner: LearnerFields) -> list[str]:
    count = int(learner["learner_model_param"]["num_feature"])
    if count > _MAX_FEATURES:
        raise LimitError(
            f"the model has {count:,} features, past the limit of {_MAX_FEATURES:,}; fit on fewer"
        )
    names = list(learner.get("feature_names") or default_names(count))
    require(len(names) == count and all(isinstance(name, str) for name in names), "a name is wrong")
    return names


def _highest_codes(learner: LearnerFields, model: TreeList) -> dict[int, int]:
    """For each feature that has categories, the highest code that a split lists."""
    types = learner.get("feature_types", [])
    highest = {index: 0 for index, feature_type in enumerate(types) if feature_type == "c"}
    for tree in model["trees"]:
        for node, codes in listed_codes(tree).items():
            index = tree["split_indices"][node]
            highest[index] = max([highest.get(index, 0), *codes])
    return highest


def _feature_of_codes(name: str, highest_code: int) -> Feature:
    """A feature without labels. Its values are 0 to the highest code, and `OTHER` for the rest."""
    if highest_code + 2 > MAX_VALUES:
        raise RefusedError(
            f"the codes of {name!r} pass the limit of {MAX_VALUES:,}; number them from 0"
        )
    return Feature(name, [*range(highest_code + 1), OTHER])


def _decoded(
    stored: StoredLabels, in_frame: list[Label] | None, name: str, whole_labels: bool
) -> list[Label]:
    """A column's labels. The training frame supplies those that XGBoost has cut short."""
    if "offsets" not in stored:
        require(all(type(label) is int for label in stored["values"]), "a label is not whole")
        return list(stored["values"])
    content = bytes(byte % 256 for byte in stored["values"])  # XGBoost's bytes are signed.
    pieces = [content[start:end] for start, end in pairwise(stored["offsets"])]
    if len(set(pieces)) < len(pieces):
        raise RefusedError(
            f"XGBoost confuses the categories of {name!r}, since they are not ASCII; "
            "rename them or upgrade to XGBoost 3.4, and fit again"
        )
    # The frame is tried first, since labels that were cut short may look like sound ASCII.
    if in_frame and _is_cut_from(stored, in_frame):
        return in_frame
    if whole_labels or content.isascii():
        with suppress(UnicodeDecodeError):  # A newer version may have loaded an older one's file.
            return [piece.decode() for piece in pieces]
    raise RefusedError(
        f"XGBoost before 3.4 damages the categories of {name!r}, since they are not ASCII; "
        "give the training data frame too, as from_model(model, X); for the command line, "
        "save that result and give its file"
    )


def _is_cut_from(stored: StoredLabels, labels: list[Label]) -> bool:
    """Whether XGBoost before 3.4 would have stored these labels as ``stored``."""
    texts = [label for label in labels if isinstance(label, str)]
    return len(texts) == len(labels) and stored_text(texts, whole=False) == stored
