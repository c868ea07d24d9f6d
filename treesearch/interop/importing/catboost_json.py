"""CatBoost's models, read from their JSON where they are sums of trees on single columns."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from treesearch.core.values import Array, Floats, Ints
from treesearch.data.frames import TableLike
from treesearch.data.labels import Label
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.source import Source
from treesearch.interop.importing import catboost_format as layout
from treesearch.interop.importing import notices
from treesearch.interop.importing.catboost_columns import CatBoostColumns, NodeTest
from treesearch.interop.importing.catboost_format import CatBoostDocument, exported, installed
from treesearch.interop.importing.nodes import LinkedTrees, joined, members_from
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.probes import check_against
from treesearch.io.files import PathLike
from treesearch.metrics.decisions import at_threshold
from treesearch.tree.storage import require

if TYPE_CHECKING:
    from catboost import CatBoost

ESTIMATORS = ("CatBoostClassifier", "CatBoostRegressor", "CatBoost")
NEWEST_TESTED = (1, 2)
_RANKING_LOSSES = ("YetiRank", "PairLogit", "Query", "Stochastic", "LambdaMart", "GroupQuantile")
_LINKS = {
    "Logloss": "logistic",
    "CrossEntropy": "logistic",
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "one-versus-all",
    "Poisson": "exp",
    "Tweedie": "exp",
}
"""Under any other loss, a regressor predicts its score."""
_LEAF = NodeTest(feature=-1, threshold=np.nan, missing_goes_right=False, left_values=None)


def from_catboost(model: "CatBoost", estimator: str, X: TableLike | None) -> TreeEnsemble:
    """Read a fitted model, and check the result against it."""
    if not model.is_fitted():
        raise RefusedError(f"this {type(model).__name__} is not fitted; fit or load it first")
    ensemble = _read(exported(model), X, estimator)

    def predict(rows: Floats) -> Array:
        table = _with_labels(ensemble, rows)
        if estimator == "CatBoostClassifier":
            return np.asarray(model.predict_proba(table))
        if estimator == "CatBoostRegressor":
            return np.asarray(model.predict(table))
        # The plain class gives scores unless it is asked for more.
        kinds = {"identity": "RawFormulaVal", "exp": "Exponent"}
        return np.asarray(model.predict(table, kinds.get(ensemble.link, "Probability")))

    check_against(ensemble, predict)
    return ensemble


def _with_labels(ensemble: TreeEnsemble, rows: Floats) -> Array:
    """Encoded rows with each category's label in place of its position.

    CatBoost takes no NaN for a category, so a missing one becomes a label that it never saw.
    """
    schema, source = ensemble.schema, ensemble.source
    if source is None or not schema.nominal.any():
        return rows
    table = rows.astype(object)
    for index in np.flatnonzero(schema.nominal).tolist():
        labels = np.array([*(source.labels_of(index) or ()), "<never seen>"], object)
        positions = np.nan_to_num(rows[:, index], nan=-1).astype(np.int64)
        table[:, index] = labels[positions]
    return table


def from_binary_file(path: PathLike, X: TableLike | None) -> TreeEnsemble:
    """Read a .cbm file, by way of CatBoost itself."""
    catboost = installed(f"{path} is a CatBoost model in its binary format")
    try:
        model = catboost.CatBoost().load_model(str(path))
    except catboost.CatBoostError as error:
        raise RefusedError(
            f"CatBoost cannot load {path} ({error!s:.200}); upgrade it, or save the model again"
        ) from None
    return from_catboost(model, "CatBoost", X)


def from_file(document: CatBoostDocument, X: TableLike | None) -> TreeEnsemble:
    """Read a JSON file, and warn of what is in doubt."""
    build = document.get("model_info", {}).get("catboost_version_info", "")
    version = re.search(r"tags/v(\d+)\.(\d+)\S*", build)
    if version and (int(version[1]), int(version[2])) > NEWEST_TESTED:
        spelled = version[0].removeprefix("tags/v")
        notices.warn_of_newer_version("CatBoost", spelled, ".".join(map(str, NEWEST_TESTED)))
    ensemble = _read(document, X, "CatBoost")
    notices.warn_of_unknown_fields("CatBoost", layout.unknown_fields(document))
    return ensemble


def _read(document: CatBoostDocument, X: TableLike | None, estimator: str) -> TreeEnsemble:
    about = document.get("model_info", {})
    parameters = about.get("params", {})
    loss = parameters.get("loss_function", {}).get("type", "")
    scale, bias = document.get("scale_and_bias", (1.0, 0.0))
    n_outputs = _n_outputs(document)
    link, classes = _task(loss, about.get("class_params"), n_outputs)
    columns = CatBoostColumns(document, X)
    threshold = float(about.get("binclass_probability_threshold", 0.5))
    constraints = parameters.get("tree_learner_options", {}).get("monotone_constraints") or {}
    signs = [int(constraints.get(str(f), 0)) for f in range(len(columns.features))]
    settings = {"monotone": signs} if any(signs) else {}
    empty = TreeEnsemble(
        schema=Schema(columns.features, classes, "class" if classes else "target", columns.named),
        base=np.broadcast_to(np.ravel(bias) if np.size(bias) else 0.0, n_outputs),
        link=link,
        float32=True,
        decision=at_threshold(threshold, 1) if link == "logistic" and threshold != 0.5 else None,
        source=Source("catboost", estimator, loss, 1.0, columns.labels, json.dumps(settings)),
    )
    parts = [_symmetric_tree(tree, columns) for tree in document.get("oblivious_trees", [])]
    parts += [_nested_tree(tree, columns) for tree in document.get("trees", [])]
    linked = joined(parts)
    trees = members_from(linked._replace(values=linked.values * scale), empty)
    return evolve(empty, trees=tuple(trees), outputs=[0 if n_outputs == 1 else None] * len(trees))


def _n_outputs(document: CatBoostDocument) -> int:
    """The number of values in a leaf."""
    if document.get("oblivious_trees"):
        tree = document["oblivious_trees"][0]
        depth = len(tree["splits"] or ())
        return len(tree["leaf_values"]) >> depth  # The tree has 2**depth leaves.
    node = document["trees"][0]
    while "split" in node:
        node = node["left"]
    return int(np.size(node["value"]))


def _task(
    loss: str, class_params: layout.ClassParameters | None, n_outputs: int
) -> tuple[str, Sequence[Label] | None]:
    """The link, and the classes or None."""
    if loss.startswith(_RANKING_LOSSES):
        raise RefusedError(f"this model is a ranker ({loss}); give a classifier or regressor")
    # A classifier with a loss of the user's own has the usual links.
    link_of_classes = "softmax" if n_outputs > 1 else "logistic"
    usual_link = "identity" if class_params is None else link_of_classes
    link = _LINKS.get(loss, usual_link)
    is_multilabel = loss in ("MultiLogloss", "MultiCrossEntropy")
    if is_multilabel or (n_outputs > 1 and link in ("identity", "exp")):
        raise RefusedError(
            f"this model gives {n_outputs} numbers for a row ({loss}); fit one model for each"
        )
    if link in ("identity", "exp"):
        return link, None
    n_classes = 2 if link == "logistic" else n_outputs
    if class_params is None:
        return link, range(n_classes)
    if class_params["classes_count"] > n_classes:
        raise RefusedError(
            "this model has classes that it never saw in training; fit it without classes_count"
        )
    names, codes = class_params["class_names"], class_params["class_to_label"]
    classes = [names[int(code)] if names else int(code) for code in codes]
    if len(names) > len(classes):
        raise RefusedError(
            "this model has classes that it never saw in training; fit it without class_names"
        )
    return link, classes


def _symmetric_tree(tree: layout.SymmetricTree, columns: CatBoostColumns) -> LinkedTrees:
    """A tree in which all the nodes of a level make the same test."""
    # CatBoost's first split gives the lowest bit of a leaf's number, so it is the deepest here.
    tests = [columns.test_of(split) for split in reversed(tree["splits"] or ())]
    n_leaves = 2 ** len(tests)
    require(len(tree["leaf_values"]) >= n_leaves, "a tree's lists differ in length")
    values = np.reshape(tree["leaf_values"], (n_leaves, -1))
    # The nodes are numbered level by level, so the leaves come last, in CatBoost's order.
    nodes = np.arange(2 * n_leaves - 1)
    is_split = nodes < n_leaves - 1
    nodes_per_level = 2 ** np.arange(len(tests) + 1)
    by_level = [*tests, _LEAF]
    # Only the leaves' weights and values are read, so the splits get zeros.
    return LinkedTrees(
        sizes=[len(nodes)],
        left=np.where(is_split, 2 * nodes + 1, -1),
        right=np.where(is_split, 2 * nodes + 2, -1),
        feature=np.repeat([test.feature for test in by_level], nodes_per_level),
        threshold=np.repeat([test.threshold for test in by_level], nodes_per_level),
        missing_goes_right=np.repeat(
            [test.missing_goes_right for test in by_level], nodes_per_level
        ),
        weights=np.append(np.zeros(n_leaves - 1), tree.get("leaf_weights") or np.ones(n_leaves)),
        values=np.vstack([np.zeros_like(values[1:]), values]),
        left_values={
            node: test.left_values
            for level, test in enumerate(tests)
            if test.left_values is not None
            for node in range(2**level - 1, 2 ** (level + 1) - 1)
        },
    )


def _breadth_first(root: layout.NestedNode) -> tuple[list[layout.NestedNode], Ints]:
    """A tree's nodes level by level, and the position of each one's left child, or −1 at a leaf."""
    nodes, left = [root], []
    for node in nodes:  # The list is also the queue: the loop goes on to the children it appends.
        if "split" in node:
            left.append(len(nodes))
            nodes += node["left"], node["right"]
        else:
            left.append(-1)
    return nodes, np.array(left)


def _nested_tree(root: layout.NestedNode, columns: CatBoostColumns) -> LinkedTrees:
    """A tree of the "Depthwise" or "Lossguide" policy, whose nodes hold their children."""
    nodes, left = _breadth_first(root)
    tests = [columns.test_of(node["split"]) if "split" in node else _LEAF for node in nodes]
    last_leaf = nodes[-1]  # Children come after their parent, so the last node has none.
    no_value = np.zeros_like(np.ravel(last_leaf["value"]))
    return LinkedTrees(
        sizes=[len(nodes)],
        left=left,
        right=np.where(left < 0, -1, left + 1),  # A right child comes just after the left.
        feature=np.array([test.feature for test in tests]),
        threshold=np.array([test.threshold for test in tests]),
        missing_goes_right=np.array([test.missing_goes_right for test in tests]),
        weights=np.array([node.get("weight", 1.0) for node in nodes], np.float64),
        values=np.array(
            [no_value if "split" in node else np.ravel(node["value"]) for node in nodes]
        ),
        left_values={
            at: test.left_values for at, test in enumerate(tests) if test.left_values is not None
        },
    )
