"""CatBoost's JSON: its known fields, and how to get it from CatBoost itself."""

import importlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, NotRequired, TypedDict

from treesearch.data.labels import Label
from treesearch.interop.importing.notices import RefusedError, unknown_in

if TYPE_CHECKING:
    from catboost import CatBoost, Pool

TEACHER_ADVICE = "give the fitted model to compress, which learns trees from its predictions"


class Split(TypedDict):
    """A test. ``split_index`` counts all borders of numbers, one-hot values and CTR borders."""

    split_type: str
    split_index: int
    border: float
    float_feature_index: int
    cat_feature_index: int
    value: int
    ctr_target_border_idx: int


class SymmetricTree(TypedDict):
    splits: list[Split] | None
    leaf_values: list[float]
    leaf_weights: NotRequired[list[float]]


class NestedNode(TypedDict, total=False):
    split: Split
    left: "NestedNode"
    right: "NestedNode"
    value: float | list[float]
    weight: float


class StoredColumn(TypedDict):
    """A column. ``feature_index`` counts those of its kind, and ``flat_feature_index`` all."""

    feature_id: str
    feature_name: NotRequired[str]
    feature_index: int
    flat_feature_index: int
    borders: NotRequired[list[float] | None]
    has_nans: NotRequired[bool]
    nan_value_treatment: NotRequired[str]
    values: NotRequired[list[int]]


class CtrElement(TypedDict):
    combination_element: str
    cat_feature_index: int


class Ctr(TypedDict):
    """A number that CatBoost works out from a category's counts in training, and then cuts."""

    identifier: str
    elements: list[CtrElement]
    ctr_type: str
    target_border_idx: int
    prior_numerator: float
    prior_denomerator: float
    shift: float
    scale: float
    borders: list[float]


class CtrTable(TypedDict):
    """``hash_map`` has a row of ``hash_stride`` entries for each category: a key, then counts."""

    hash_map: list[str | float]
    hash_stride: int
    counter_denominator: int


class HashedLabel(TypedDict):
    hash: int
    value: str


class FeaturesInfo(TypedDict, total=False):
    float_features: list[StoredColumn]
    categorical_features: list[StoredColumn]
    cat_features_hash: list[HashedLabel] | None
    ctrs: list[Ctr]
    text_features: list[object]
    embedding_features: list[object]


class ClassParameters(TypedDict):
    class_names: list[Label]
    class_to_label: list[float]
    classes_count: int


class TrainingParameters(TypedDict, total=False):
    loss_function: Mapping[str, str]
    tree_learner_options: Mapping[str, Mapping[str, int]]


class ModelInfo(TypedDict, total=False):
    """Notes on the model. Users may add their own, so this list is not complete."""

    binclass_probability_threshold: str
    catboost_version_info: str
    class_params: ClassParameters
    params: TrainingParameters


class CatBoostDocument(TypedDict, total=False):
    """A whole file."""

    model_info: ModelInfo
    features_info: FeaturesInfo
    ctr_data: Mapping[str, CtrTable]
    oblivious_trees: list[SymmetricTree]
    trees: list[NestedNode]
    scale_and_bias: tuple[float, float | list[float]]


def unknown_fields(document: CatBoostDocument) -> set[str]:
    """Return the names of the fields that these classes do not list."""
    return unknown_in(_sections(document))


def _sections(document: CatBoostDocument) -> Iterator[tuple[Mapping[str, object], type]]:
    """Each part of the document, with the class that lists its known fields."""
    features = document["features_info"]
    yield document, CatBoostDocument
    yield features, FeaturesInfo
    for column in features.get("float_features", []) + features.get("categorical_features", []):
        yield column, StoredColumn
    for ctr in features.get("ctrs", []):
        yield ctr, Ctr
    for table in document.get("ctr_data", {}).values():
        yield table, CtrTable
    for tree in document.get("oblivious_trees", []):
        yield tree, SymmetricTree
        for split in tree["splits"] or ():
            yield split, Split
    nodes = list(document.get("trees", []))
    for node in nodes:  # The list is also the queue: the loop goes on to the children it appends.
        yield node, NestedNode
        if "split" in node:
            yield node["split"], Split
            nodes += node["left"], node["right"]


def installed(reason: str) -> ModuleType:
    """Return the package ``catboost``. ``reason`` opens the error if it is not there."""
    try:
        return importlib.import_module("catboost")
    except ImportError:
        raise RefusedError(
            f"{reason}, which takes CatBoost to read; install it with pip install "
            "'treesearch[catboost]', or save the model with its "
            'save_model("model.json", format="json", pool=training_pool)'
        ) from None


def exported(model: "CatBoost", pool: "Pool | None" = None) -> CatBoostDocument:
    """Return a fitted model's JSON. With a ``pool``, it lists the hashes of that pool's labels."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise RefusedError(f"this model has text or embedding features; {TEACHER_ADVICE}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        document: CatBoostDocument = json.loads(path.read_bytes())
    return document
