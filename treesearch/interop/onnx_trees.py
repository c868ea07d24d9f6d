"""The part of an ONNX graph that turns rows into scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treesearch.core.values import Array
from treesearch.interop.exporting import given_by_value, needed
from treesearch.interop.native.rounds import children_of
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import first_branch_values, nominal_tests, sets_of

ML = "ai.onnx.ml"
Sets = dict[tuple[int, bytes], int]
"""The column that answers each distinct test of a set, by its feature and its mask."""


class Graph:
    """Collects nodes. An input that is not the name of a result becomes a constant."""

    def __init__(self) -> None:
        self.onnx = needed("onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, to_name: str = "", **attributes: Any) -> str:
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        for key, own in attributes.items():
            if isinstance(own, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(own)
        result = to_name or f"n{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, name: str, kind: type) -> str:
        return self("Cast", name, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def columns(self, name: str, which: Sequence[int] | Array) -> str:
        return self("Gather", name, np.array(which, np.int64), axis=1)


def _positions(op: Graph, shell: TreeEnsemble, index: int) -> str:
    """Each row's position among a nominal feature's values, or their number if it is unknown."""
    feature = shell.schema.features[index]
    count = int(shell.schema.arities[index])
    cells = op("Gather", "X", np.int64(index), axis=1)
    if (numbers := given_by_value(shell).get(index)) is not None:
        table: dict[str, Any] = {
            "keys_tensor": numbers,
            "values_tensor": np.arange(count, dtype=np.int64),
        }
        fallback = np.array([count], np.int64)
        return op("LabelEncoder", cells, domain=ML, default_tensor=fallback, **table)
    inside = op("And", op("GreaterOrEqual", cells, 0.0), op("Less", cells, float(count)))
    stray = op("Where", op("IsNaN", cells), float(count), float(count - feature.is_open))
    return op.cast(op("Where", inside, cells, stray), np.int64)


def _inputs(
    op: Graph, shell: TreeEnsemble, trees: Sequence[Tree]
) -> tuple[str, Sets, dict[int, int]]:
    """The features, then a column of 0, 1 or NaN for each set, and of positions for each fan.

    Every test is then a comparison, which is all that runtimes implement alike.
    """
    masks: dict[int, dict[bytes, None]] = {}
    fans: dict[int, int] = {}
    for tree in trees:
        for at in nominal_tests(tree):
            own = masks.setdefault(int(tree.feature[at]), {})
            if tree.kind[at] == PER_VALUE:
                fans[int(tree.feature[at])] = 0
            else:
                own[first_branch_values(tree, at).tobytes()] = None
    sets: Sets = {}
    parts, width = ["X"], len(shell.schema.features)
    if shell.missing is not None:
        low, high = shell.missing
        marked = op("And", op("GreaterOrEqual", "X", low), op("LessOrEqual", "X", high))
        parts = [op("Where", marked, np.nan, "X")]
    for index, own in masks.items():
        position = _positions(op, shell, index)
        count = shell.schema.arities[index]
        if own:
            # Bytes keep the file small: 0 and 1 are the branches, and 2 is unknown.
            table = np.array([[*~np.frombuffer(mask, bool), 2] for mask in own], np.uint8).T
            answers = op.cast(op("Gather", table, position), np.float64)
            parts.append(op("Where", op("Greater", answers, 1.5), np.nan, answers))
            sets |= {(index, mask): width + offset for offset, mask in enumerate(own)}
            width += len(own)
        if index in fans:
            parts.append(op("Gather", np.append(np.arange(count), np.nan)[:, None], position))
            fans[index], width = width, width + 1
    return op("Concat", *parts, axis=1), sets, fans


def summed_scores(op: Graph, ensemble: TreeEnsemble) -> str:
    """Rows × outputs. The operator has one number at a leaf, so a vector is looked up by that."""
    width, base = len(ensemble.base), ensemble.base.copy()
    rows, sets, _ = _inputs(op, ensemble, ensemble.trees)
    parts: dict[str, list[Any]] = {}
    vectors: list[Array] = []
    roots, splits, leaves, stored, targets = [], 0, 0, 0, width
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        leaf, split = tree.is_leaf, ~tree.is_leaf
        if tree.n_nodes == 1:
            base[slice(None) if output is None else [output]] += tree.values[0]
            continue
        column, cut = tree.feature.copy(), tree.routes.cut.copy()
        for at, mask in sets_of(tree).items():
            column[at], cut[at] = sets[int(column[at]), mask.tobytes()], 0.5
        number = np.where(leaf, leaves + np.cumsum(leaf), splits + np.cumsum(split)) - 1
        first, second = (own[split] for own in children_of(tree))
        target, weights = output or 0, tree.values[leaf, 0]
        if tree.values.shape[1] > 1:
            target = targets
            weights = np.arange(tree.n_leaves, dtype=np.float64) + stored
            vectors.append(tree.values[leaf])
            targets, stored = targets + 1, stored + tree.n_leaves
        own = {
            "nodes_featureids": column[split],
            "nodes_splits": cut[split],
            "nodes_missing_value_tracks_true": tree.unknown[split] == 0,
            "nodes_truenodeids": number[first],
            "nodes_trueleafs": leaf[first],
            "nodes_falsenodeids": number[second],
            "nodes_falseleafs": leaf[second],
            "leaf_targetids": np.full(tree.n_leaves, target),
            "leaf_weights": weights,
        }
        for key, array in own.items():
            parts.setdefault(key, []).append(array)
        roots.append(splits)
        splits, leaves = splits + len(first), leaves + tree.n_leaves
    if not roots:
        count = op("Shape", rows, end=1)
        return op("Expand", base[None], op("Concat", count, np.array([width], np.int64), axis=0))
    joined = {key: np.concatenate(arrays) for key, arrays in parts.items()}
    lists: dict[str, Any] = {
        key: own if own.dtype.kind == "f" else own.astype(int).tolist()
        for key, own in joined.items()
    }
    modes = np.zeros(splits, np.uint8)
    found = op(
        "TreeEnsemble",
        rows,
        domain=ML,
        n_targets=targets,
        tree_roots=roots,
        nodes_modes=modes,
        **lists,
    )
    scores = op("Add", op.columns(found, range(width)), base)
    if not vectors:
        return scores
    reached = op.cast(op.columns(found, range(width, targets)), np.int64)
    looked_up = op("Gather", np.concatenate(vectors), reached)
    return op("Add", scores, op("ReduceSum", looked_up, np.array([1], np.int64), keepdims=0))


def merged_scores(op: Graph, shell: TreeEnsemble, tree: Tree) -> str:
    """For a tree that fans out or shares rows: the part of each row at each node, as a matrix."""
    rows, sets, fans = _inputs(op, shell, [tree])
    # A row comes to a node from its parent if its value in a column is above low and up to high.
    column = np.zeros(tree.n_nodes, np.int64)
    share = np.ones(tree.n_nodes)
    low, high = np.full(tree.n_nodes, np.nan), np.full(tree.n_nodes, np.nan)
    for at in np.flatnonzero(~tree.is_leaf).tolist():
        children = tree.children_at(at)
        index = int(tree.feature[at])
        cut = tree.routes.cut[at]
        branches = np.arange(len(children))
        if tree.kind[at] == PER_VALUE:
            column[children], low[children], high[children] = fans[index], branches - 1, branches
        else:
            if tree.schema.nominal[index]:
                index = sets[index, first_branch_values(tree, at).tobytes()]
                cut = 0.5
            column[children], high[children[0]], low[children[1]] = index, cut, cut
        spread = tree.unknown[at] == SPREAD
        share[children] = tree.shares[children] if spread else branches == tree.unknown[at]
    cells = op.columns(rows, column)
    # A bound of NaN stops no row.
    outside = op("Or", op("LessOrEqual", cells, low), op("Greater", cells, high))
    parts = op("Where", op("IsNaN", cells), share, op.cast(op("Not", outside), np.float64))
    above = np.maximum(tree.parent, 0)
    for _ in range(tree.depth.bit_length()):  # Each pass doubles the path that is multiplied out.
        parts = op("Mul", parts, op.columns(parts, above))
        above = above[above]
    return op("MatMul", op.columns(parts, np.flatnonzero(tree.is_leaf)), tree.values[tree.is_leaf])
