"""The features of a CatBoost model, and its splits as tests of them.

CatBoost keeps hashes in place of labels. It splits a categorical column by one value, or by a CTR:
a number for each category, worked out from its counts in training. Either way, a split sends a set
of categories left. Here a category is known by its key, which `_key_of` works out from its hash.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.columns import column_of
from treesearch.data.encoding import default_names, match_columns
from treesearch.data.frames import TableLike, raw_columns
from treesearch.data.labels import Label, text_of, typed
from treesearch.data.schema import Feature, Schema
from treesearch.interop.importing.catboost_format import (
    TEACHER_ADVICE,
    CatBoostDocument,
    Ctr,
    CtrTable,
    FeaturesInfo,
    Split,
    exported,
    installed,
)
from treesearch.interop.importing.notices import RefusedError
from treesearch.tree.storage import require

_HASH_MULTIPLIER = 0x4906BA494954CB65
_EMPTY_KEY = 2**64 - 1
"""The key of an unused row in a CTR's table."""


class NodeTest(NamedTuple):
    """A split, in the terms of `LinkedTrees`. ``left_values`` is None at a numeric feature."""

    feature: int
    threshold: float
    missing_goes_right: bool
    left_values: tuple[int, ...] | None


class CatBoostColumns:
    """A model's features.

    Attributes:
        features: The schema's features.
        named: Whether their names are real.
        labels: For each, its categories in their own types, or None if it is numeric.
    """

    def __init__(self, document: CatBoostDocument, X: TableLike | None) -> None:
        info = document["features_info"]
        _check_single_columns(info)
        self._numeric = info.get("float_features", [])
        self._categorical = info.get("categorical_features", [])
        self._tables = {
            name: _counts_by_key(table) for name, table in document.get("ctr_data", {}).items()
        }
        self._denominators = {
            name: table["counter_denominator"]
            for name, table in document.get("ctr_data", {}).items()
        }
        names, self.named = _names(info)
        by_position = _labels_by_key(info, self._tables, names, self.named, X)
        self._keys = {position: list(labels) for position, labels in by_position.items()}
        self.labels = [
            list(by_position[position].values()) if position in by_position else None
            for position in range(len(names))
        ]
        self.features = list(map(Feature, names, self.labels))
        # A ``split_index`` counts the numeric borders, then the one-hot values, then CTR borders.
        n_plain = sum(len(column.get("borders") or ()) for column in self._numeric)
        n_plain += sum(len(column.get("values", ())) for column in self._categorical)
        ctr_of_border = [ctr for ctr in info.get("ctrs", []) for _ in ctr["borders"]]
        self._ctr_of_split = dict(enumerate(ctr_of_border, n_plain))
        self._ctr_tests: dict[int, NodeTest] = {}

    def test_of(self, split: Split) -> NodeTest:
        """Return the test that a split makes. What passes CatBoost's condition goes right."""
        kind = split["split_type"]
        if kind == "FloatFeature":
            column = self._numeric[split["float_feature_index"]]
            missing_goes_right = column.get("nan_value_treatment") == "AsTrue"
            border = float(np.float32(split["border"]))
            return NodeTest(column["flat_feature_index"], border, missing_goes_right, None)
        if kind == "OneHotFeature":
            position = self._categorical[split["cat_feature_index"]]["flat_feature_index"]
            chosen = _key_of(split["value"])
            others = tuple(at for at, key in enumerate(self._keys[position]) if key != chosen)
            return NodeTest(position, np.nan, False, others)
        if kind != "OnlineCtr":
            raise RefusedError(f"this model has splits of the kind {kind!r}; {TEACHER_ADVICE}")
        if split["split_index"] not in self._ctr_tests:
            self._ctr_tests[split["split_index"]] = self._ctr_test(split)
        return self._ctr_tests[split["split_index"]]

    def _ctr_test(self, split: Split) -> NodeTest:
        """A split on a CTR, as the set of categories whose CTR is at most the border."""
        ctr = self._ctr_of_split[split["split_index"]]
        require(split["border"] in ctr["borders"], "a split is not one of its CTR's")
        position = self._categorical[ctr["elements"][0]["cat_feature_index"]]["flat_feature_index"]
        table = self._tables[ctr["identifier"]]
        # The last row is for a category that was never seen.
        no_counts = [0.0] * len(next(iter(table.values())))
        counts = [*(table.get(key, no_counts) for key in self._keys[position]), no_counts]
        values = _ctr_values(ctr, np.array(counts), self._denominators[ctr["identifier"]])
        goes_right = values > np.float32(split["border"])
        left_values = tuple(np.flatnonzero(~goes_right[:-1]).tolist())
        return NodeTest(position, np.nan, bool(goes_right[-1]), left_values)


def _check_single_columns(info: FeaturesInfo) -> None:
    if info.get("text_features") or info.get("embedding_features"):
        raise RefusedError(f"this model has text or embedding features; {TEACHER_ADVICE}")
    for ctr in info.get("ctrs", []):
        if [part["combination_element"] for part in ctr["elements"]] != ["cat_feature_value"]:
            raise RefusedError(
                "this CatBoost model splits on combinations of categorical columns, and so is no "
                f"sum of trees on single columns; fit it with max_ctr_complexity=1, or "
                f"{TEACHER_ADVICE}"
            )


def _names(info: FeaturesInfo) -> tuple[list[str], bool]:
    """The columns' names in order, and whether they are real."""
    columns = info.get("float_features", []) + info.get("categorical_features", [])
    name_at = {column["flat_feature_index"]: column.get("feature_id", "") for column in columns}
    names = [name_at[position] for position in range(len(columns))]
    require(all(isinstance(name, str) for name in names), "a name is wrong")
    if all(names) and names != [str(position) for position in range(len(names))]:
        return names, True
    return default_names(len(names)), False


def _key_of(label_hash: int) -> int:
    """The key in a CTR's table of a label's 32-bit hash, which CatBoost takes as signed."""
    signed = (label_hash + 2**31) % 2**32 - 2**31
    return _HASH_MULTIPLIER**2 * signed % 2**64


def _counts_by_key(table: CtrTable) -> dict[int, list[float]]:
    entries, stride = table["hash_map"], table["hash_stride"]
    rows = (entries[start : start + stride] for start in range(0, len(entries), stride))
    return {int(key): list(map(float, counts)) for key, *counts in rows if int(key) != _EMPTY_KEY}


def _ctr_values(ctr: Ctr, counts: Array, denominator: int) -> Array:
    """The CTR of each row of counts, worked out in float32 as CatBoost does."""
    kind, target_class = ctr["ctr_type"], ctr["target_border_idx"]
    if kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        part, whole = counts.T
    elif kind in ("Counter", "FeatureFreq"):
        part, whole = counts[:, 0], np.full(len(counts), denominator)
    elif kind == "Buckets":
        part, whole = counts[:, target_class], counts.sum(axis=1)
    elif kind == "Borders":
        part, whole = counts[:, target_class + 1 :].sum(axis=1), counts.sum(axis=1)
    else:
        raise RefusedError(f"this model has a CTR of the kind {kind!r}; {TEACHER_ADVICE}")
    numerator = part.astype(np.float32) + np.float32(ctr["prior_numerator"])
    with np.errstate(all="ignore"):
        share = numerator / (whole.astype(np.float32) + np.float32(ctr["prior_denomerator"]))
    return np.asarray((share + np.float32(ctr["shift"])) * np.float32(ctr["scale"]))


def _labels_by_key(
    info: FeaturesInfo,
    tables: Mapping[str, Mapping[int, list[float]]],
    names: list[str],
    named: bool,
    X: TableLike | None,
) -> dict[int, dict[int, Label]]:
    """For each categorical column's position, its labels by their keys, sorted as text.

    A column gets every category that the model tells apart, and any other in ``X`` whose hash is
    known. The hashes come from the file if it lists them, and otherwise from CatBoost itself.
    """
    columns = info.get("categorical_features", [])
    positions = [column["flat_feature_index"] for column in columns]
    needed_keys = [set(map(_key_of, column.get("values", []))) for column in columns]
    for ctr in info.get("ctrs", []):
        needed_keys[ctr["elements"][0]["cat_feature_index"]].update(tables[ctr["identifier"]])
    in_file = info.get("cat_features_hash") or []
    key_of_text = {entry["value"]: _key_of(entry["hash"]) for entry in in_file}
    in_table: dict[int, list[Label]] = {}
    if X is not None and columns:
        in_table = _labels_in(X, Schema(map(Feature, names), None, named=named), positions)
        texts = {_hashed_text(label) for labels in in_table.values() for label in labels}
        if not key_of_text:
            key_of_text = _keys_from_catboost(texts)
    text_of_key = {key: text for text, key in key_of_text.items()}
    by_position = {}
    for position, keys in zip(positions, needed_keys, strict=True):
        if n_unlabelled := len(keys - text_of_key.keys()):
            raise RefusedError(
                f"CatBoost keeps only hashes of categories, and {n_unlabelled} of "
                f"{names[position]!r} have no label; give training rows that hold every category, "
                'as from_model(model, X), or save the model with save_model("model.json", '
                'format="json", pool=training_pool)'
            )
        texts_needed = [text_of_key[key] for key in keys]
        label_of_text = dict(zip(texts_needed, typed(texts_needed), strict=True))
        # `typed` can only guess a label's type from its text, so the labels in X take precedence.
        label_of_text |= {_hashed_text(label): label for label in in_table.get(position, [])}
        by_position[position] = {
            key_of_text[text]: label_of_text[text]
            for text in sorted(label_of_text.keys() & key_of_text.keys())
        }
    return by_position


def _hashed_text(label: Label) -> str:
    """The text that CatBoost hashes for a label. Booleans are 0 and 1 to it."""
    return text_of(int(label) if isinstance(label, bool) else label)


def _labels_in(X: TableLike, schema: Schema, positions: list[int]) -> dict[int, list[Label]]:
    """The labels that the training rows hold in the columns at these positions."""
    raw, names = raw_columns(X)
    try:
        order = match_columns(schema, names, len(raw))
    except DataError as error:  # The fault is in the rows, and the model's file is not damaged.
        raise RefusedError(str(error)) from None
    labels = {}
    for position in positions:
        values = column_of(raw[order[position]], schema.names[position]).as_nominal().values or ()
        labels[position] = [int(value) if isinstance(value, float) else value for value in values]
    return labels


def _keys_from_catboost(texts: Iterable[str]) -> dict[str, int]:
    """The key of each label's text.

    CatBoost shows its hashes only in a model's JSON, so a throwaway model is fitted on the texts.
    """
    catboost = installed("this model has categories that are known only by their hashes")
    # The target varies and is also a feature, since CatBoost refuses to fit on constants.
    rows = [[text, target] for text in sorted(texts) for target in (0, 1)]
    if not rows:
        return {}
    pool = catboost.Pool(rows, [target for _, target in rows], cat_features=[0])
    settings = {"iterations": 1, "depth": 1, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(verbose=False, **settings).fit(pool)
    hashes = exported(model, pool)["features_info"]["cat_features_hash"] or []
    return {entry["value"]: _key_of(entry["hash"]) for entry in hashes}
