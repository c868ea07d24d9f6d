"""The part of an ONNX graph that turns rows into scores.

It keeps to operators that onnxruntime 1.16 has for doubles.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treesearch.core.values import Array, Floats, Ints
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import needed
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import first_branch_values, nominal_tests, sets_of

ML_DOMAIN = "ai.onnx.ml"
SECOND_AXIS = np.array([1], np.int64)
_FLOAT32_BITS = 23


class OnnxGraph:
    """Collects nodes. Calling it adds one, and returns the name of its result.

    An input that is not the name of a result becomes a constant.
    """

    def __init__(self) -> None:
        self.onnx = needed("onnx")
        self.nodes: list[object] = []
        self.constants: list[object] = []

    def __call__(
        self, operator: str, /, *inputs: ArrayLike, to_name: object = None, **attributes: object
    ) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self.onnx.numpy_helper.from_array(value)
        result = str(to_name or f"n{len(self.nodes)}")
        self.nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: ArrayLike) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def tensor_type(self, dtype: DTypeLike) -> int:
        """ONNX's number for a type of NumPy's."""
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def cast(self, name: str, dtype: DTypeLike, to_name: str | None = None) -> str:
        return self("Cast", name, to=self.tensor_type(dtype), to_name=to_name)

    def columns(self, name: str, which: Sequence[int] | Array) -> str:
        return self("Gather", name, np.array(which, np.int64), axis=1)


class TestedColumns(NamedTuple):
    """The features, then columns that turn each test of a category into a comparison.

    Comparisons are all that runtimes implement alike.

    Attributes:
        name: The result that holds rows × columns.
        of_set: By feature and mask, the column with a row's branch at that test: 0, 1 or NaN.
        of_position: By feature, the column with the category's position or NaN. It serves the tests
            that have a branch for each category.
    """

    name: str
    of_set: dict[tuple[int, bytes], int]
    of_position: dict[int, int]


def tested_columns(
    op: OnnxGraph,
    rows: str,
    shell: TreeEnsemble,
    trees: Sequence[Tree],
    numbers: Mapping[int, Floats],
) -> TestedColumns:
    """The columns that the trees test. ``numbers`` stand for each feature's categories."""
    # A mask marks the categories that take a test's first branch. Each dict is an ordered set.
    masks_by_feature: dict[int, dict[bytes, None]] = {}
    needs_position = set()
    for tree in trees:
        for at in nominal_tests(tree):
            index = int(tree.feature[at])
            masks = masks_by_feature.setdefault(index, {})
            if tree.kind[at] == PER_VALUE:
                needs_position.add(index)
            else:
                masks[first_branch_values(tree, at).tobytes()] = None

    blocks = [rows if shell.missing is None else _with_nan_between(op, rows, *shell.missing)]
    width = len(shell.schema.features)
    of_set, of_position = {}, {}
    for index, masks in masks_by_feature.items():
        cells = op("Gather", rows, np.int64(index), axis=1)
        position = _category_position(
            op, cells, numbers[index], shell.schema.features[index].is_open
        )
        if masks:
            # The table is categories × masks, with a last row for missing values. Bytes keep the
            # file small: 0 and 1 are the branches, and 2 is missing.
            table = np.array([[*~np.frombuffer(mask, bool), 2] for mask in masks], np.uint8).T
            branches = op.cast(op("Gather", table, position), np.float64)
            blocks.append(op("Where", op("Greater", branches, 1.5), np.nan, branches))
            for mask in masks:
                of_set[index, mask] = width
                width += 1
        if index in needs_position:
            positions_or_nan = np.append(np.arange(len(numbers[index])), np.nan)
            blocks.append(op("Gather", positions_or_nan[:, None], position))
            of_position[index] = width
            width += 1
    return TestedColumns(op("Concat", *blocks, axis=1), of_set, of_position)


def _with_nan_between(op: OnnxGraph, rows: str, low: float, high: float) -> str:
    is_marker = op("And", op("GreaterOrEqual", rows, low), op("LessOrEqual", rows, high))
    return op("Where", is_marker, np.nan, rows)


def _is_nan(op: OnnxGraph, values: str) -> str:
    return op("IsNaN", op.cast(values, np.float32))  # Old runtimes have no IsNaN for doubles.


def _category_position(op: OnnxGraph, cells: str, numbers: Floats, is_open: bool) -> str:
    """Each row's position among a feature's categories, or their count if it is missing."""
    count = len(numbers)
    if not np.array_equal(numbers, np.arange(count)):
        return _position_by_bisection(op, cells, numbers)
    in_range = op("And", op("GreaterOrEqual", cells, 0.0), op("Less", cells, float(count)))
    of_unseen_code = count - 1 if is_open else count
    otherwise = op("Where", _is_nan(op, cells), float(count), float(of_unseen_code))
    return op.cast(op("Where", in_range, cells, otherwise), np.int64)


def _position_by_bisection(op: OnnxGraph, cells: str, numbers: Floats) -> str:
    """Each cell's position among the numbers, or their count if it is not one of them.

    Old runtimes have no operator that looks up doubles, so a binary search is written out.
    """
    count = len(numbers)
    n_steps = count.bit_length()
    order = np.argsort(numbers)
    padded = np.full(2**n_steps, np.nan)  # No cell is above or equal to the padding.
    padded[:count] = numbers[order]
    ascending = op("Identity", padded)  # With a name, the array is stored once for all its uses.
    # The search finds the rank of the greatest number that is at most the cell, one bit at a time.
    rank: ArrayLike = np.int64(0)
    for step in reversed(range(n_steps)):
        further = op("Add", rank, np.int64(2**step))
        has_reached = op("GreaterOrEqual", cells, op("Gather", ascending, further))
        rank = op("Where", has_reached, further, rank)
    is_listed = op("LessOrEqual", cells, op("Gather", ascending, rank))
    is_listed = op("And", is_listed, op("GreaterOrEqual", cells, padded[0]))
    return op("Where", is_listed, op("Gather", order.astype(np.int64), rank), np.int64(count))


class _LeafWeights(NamedTuple):
    """What each leaf of a tree adds to one target, or sum, of TreeEnsembleRegressor."""

    tree: int
    leaves: Ints
    target: int
    weights: Floats


def summed_scores(op: OnnxGraph, columns: TestedColumns, ensemble: TreeEnsemble) -> str:
    """Rows × outputs, for a sum of binary trees.

    ONNX's TreeEnsembleRegressor gives its sums only as float32. So each leaf's value is split into
    a coarse part, on a grid where every sum is exact, and the remainder; the two sums are added as
    doubles. A tree whose leaves hold vectors gives the number of its leaf, by which the vector is
    looked up.

    The operator calls its sums targets. Here they are each output's coarse sum, then each output's
    remainder, then a leaf's number for each tree of vectors.
    """
    n_outputs = len(ensemble.base)
    base = ensemble.base.copy()
    trees, outputs = [], []
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        if tree.n_nodes == 1:  # A lone leaf adds the same to every row.
            base[slice(None) if output is None else [output]] += tree.values[0]
        else:
            trees.append(tree)
            outputs.append(output or 0)
    if not trees:
        n_rows = op("Shape", columns.name, end=1)
        shape = op("Concat", n_rows, np.array([n_outputs], np.int64), axis=0)
        return op("Expand", base[None], shape)

    largest_sum = sum(np.abs(tree.values).max() for tree in trees)
    exponent = int(np.frexp(largest_sum)[1])  # Every sum is smaller than 2**exponent.
    grid = 2.0 ** (exponent - _FLOAT32_BITS)
    weights: list[_LeafWeights] = []
    vectors: list[Floats] = []
    for number, (tree, output) in enumerate(zip(trees, outputs, strict=True)):
        leaves = np.flatnonzero(tree.is_leaf)
        if tree.values.shape[1] > 1:
            target = 2 * n_outputs + len(vectors)
            weights.append(_LeafWeights(number, leaves, target, np.arange(float(len(leaves)))))
            vectors.append(tree.values[leaves])
        else:
            steps = tree.values[leaves, 0] / grid
            coarse = np.round(steps)
            weights.append(_LeafWeights(number, leaves, output, coarse))
            weights.append(_LeafWeights(number, leaves, n_outputs + output, steps - coarse))

    n_targets = 2 * n_outputs + len(vectors)
    attributes = _node_attributes(trees, columns) | _leaf_attributes(weights)
    sums = op(
        "TreeEnsembleRegressor", columns.name, domain=ML_DOMAIN, n_targets=n_targets, **attributes
    )
    sums = op.cast(sums, np.float64)
    coarse_sums = op.columns(sums, range(n_outputs))
    remainders = op.columns(sums, range(n_outputs, 2 * n_outputs))
    scores = op("Add", op("Mul", op("Add", coarse_sums, remainders), grid), base)
    if not vectors:
        return scores
    leaf_numbers = op.cast(op.columns(sums, range(2 * n_outputs, n_targets)), np.int64)
    starts = np.cumsum([0, *map(len, vectors[:-1])], dtype=np.int64)
    looked_up = op("Gather", np.concatenate(vectors), op("Add", leaf_numbers, starts))
    return op("Add", scores, op("ReduceSum", looked_up, SECOND_AXIS, keepdims=0))


def _node_attributes(trees: Sequence[Tree], columns: TestedColumns) -> dict[str, object]:
    """TreeEnsembleRegressor's lists that have an entry for each node."""
    lists: dict[str, list[object]] = {}
    all_cuts = []
    for number, tree in enumerate(trees):
        column, cuts = tree.feature.copy(), tree.routes.cut.copy()
        for at, mask in sets_of(tree).items():
            column[at] = columns.of_set[int(column[at]), mask.tobytes()]
            cuts[at] = 0.5  # That column holds the branch, 0 or 1.
        is_split, nodes = ~tree.is_leaf, np.arange(tree.n_nodes)
        first_child = np.where(is_split, nodes + 1, 0)
        arrays = {
            "nodes_treeids": np.full(tree.n_nodes, number),
            "nodes_nodeids": nodes,
            "nodes_modes": np.where(is_split, "BRANCH_LEQ", "LEAF"),
            "nodes_featureids": np.where(is_split, column, 0),
            "nodes_truenodeids": first_child,
            "nodes_falsenodeids": np.where(is_split, tree.end[first_child], 0),
            "nodes_missing_value_tracks_true": (is_split & (tree.unknown == 0)).astype(int),
        }
        for key, array in arrays.items():
            lists.setdefault(key, []).extend(array.tolist())
        all_cuts.append(np.where(is_split, cuts, 0.0))
    return {**lists, "nodes_values_as_tensor": np.concatenate(all_cuts)}


def _leaf_attributes(weights: Sequence[_LeafWeights]) -> dict[str, object]:
    """TreeEnsembleRegressor's lists that have an entry for each weight, sorted by tree and leaf."""
    counts = [len(part.leaves) for part in weights]
    trees = np.repeat([part.tree for part in weights], counts)
    leaves = np.concatenate([part.leaves for part in weights])
    arrays = {
        "target_treeids": trees,
        "target_nodeids": leaves,
        "target_ids": np.repeat([part.target for part in weights], counts),
        "target_weights": np.concatenate([part.weights for part in weights]),
    }
    order = np.lexsort((leaves, trees))
    return {key: array[order].tolist() for key, array in arrays.items()}


def merged_scores(op: OnnxGraph, columns: TestedColumns, tree: Tree) -> str:
    """Rows × outputs, for a tree that has wider tests or shares rows among branches.

    It works out the part of each row that reaches each node, as a matrix.
    """
    # A row comes to a node from its parent if its value in a column is above low and up to high.
    column = np.zeros(tree.n_nodes, np.int64)
    low, high = np.full(tree.n_nodes, np.nan), np.full(tree.n_nodes, np.nan)
    share_of_missing = np.ones(tree.n_nodes)
    for at in np.flatnonzero(~tree.is_leaf).tolist():
        children = tree.children_at(at)
        branches = np.arange(len(children))
        index = int(tree.feature[at])
        if tree.kind[at] == PER_VALUE:
            column[children] = columns.of_position[index]
            low[children], high[children] = branches - 1, branches
        elif tree.schema.nominal[index]:
            column[children] = columns.of_set[index, first_branch_values(tree, at).tobytes()]
            high[children[0]] = low[children[1]] = 0.5
        else:
            column[children] = index
            high[children[0]] = low[children[1]] = tree.routes.cut[at]
        if tree.unknown[at] == SPREAD:
            share_of_missing[children] = tree.shares[children]
        else:
            share_of_missing[children] = branches == tree.unknown[at]

    cells = op.columns(columns.name, column)
    # A bound of NaN stops no row.
    is_stopped = op("Or", op("LessOrEqual", cells, low), op("Greater", cells, high))
    passes = op.cast(op("Not", is_stopped), np.float64)
    parts = op("Where", _is_nan(op, cells), share_of_missing, passes)
    # So far a node has the part of a row that comes to it from its parent. The part that reaches
    # it is the product of those along its path. The root's is 1, so it can be its own ancestor.
    ancestor = np.maximum(tree.parent, 0)
    for _ in range(tree.depth.bit_length()):  # Each pass doubles the path that is multiplied out.
        parts = op("Mul", parts, op.columns(parts, ancestor))
        ancestor = ancestor[ancestor]
    leaves = np.flatnonzero(tree.is_leaf)
    return op("MatMul", op.columns(parts, leaves), tree.values[leaves])
