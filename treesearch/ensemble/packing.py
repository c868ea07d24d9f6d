"""Binary trees packed into one set of arrays, and the kernel that sends rows down them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, kernel
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.schema import Schema
from treesearch.tree.structure import Structure
from treesearch.tree.value_sets import first_branch_values

_BLOCK = 256
"""How many rows go down the trees together."""
_TESTS_FOR_A_STEP = 12
"""About how many tests vector instructions make in the time of one row's step down a tree."""
NODE = np.dtype(
    [("cut", "f8"), ("column", "i4"), ("second", "i4"), ("start", "i4"), ("unknown", "i4")]
)
"""``column`` is −1 at a leaf. The first child comes next, and ``second`` counts from the root.

At a nominal test, value v takes the branch ``table[start + v]``, and the entry after the last
value's is for unknown ones. Elsewhere ``start`` is −1.
"""
TREE = np.dtype([("root", "i8"), ("end", "i8"), ("values", "i8"), ("output", "i8"), ("sweep", "?")])
"""A tree's range of nodes, the start of its values, its output or −1, and whether to `_sweep`."""
COLUMN = np.dtype([("feature", "i8"), ("arity", "f8"), ("stray", "f8")])
"""A feature that is tested. ``arity`` is its number of values, or −1 if it is numeric.

A nominal one's ``stray`` is the code that stands in for any that is out of range.
"""


class Packed(NamedTuple):
    """An ensemble as the kernel reads it. It starts with arrays of `NODE`, `TREE` and `COLUMN`.

    ``missing`` is the range of numbers that count as NaN.
    """

    nodes: Array
    trees: Array
    columns: Array
    table: Array
    values: Floats
    base: Floats
    missing: Floats


def pack(
    schema: Schema,
    trees: Sequence[Structure],
    outputs: Sequence[int | None],
    base: Floats,
    missing: tuple[float, float] | None,
) -> Packed:
    """Lay the trees out one after another, over only the features that they test."""
    # The leaves' −1 sorts first and is dropped. One is added in case there are no trees.
    tested = np.unique(np.concatenate([[-1], *(tree.feature for tree in trees)]))[1:]
    nodes = np.zeros(sum(tree.n_nodes for tree in trees), NODE)
    heads = np.zeros(len(trees), TREE)
    tables = [np.empty(0, np.int8)]
    n_nodes = n_values = n_table_entries = 0
    for number, (tree, output) in enumerate(zip(trees, outputs, strict=True)):
        end = n_nodes + tree.n_nodes
        tree_nodes = nodes[n_nodes:end]
        splits = np.flatnonzero(~tree.is_leaf)
        tree_nodes["cut"] = tree.routes.cut
        tree_nodes["unknown"] = tree.unknown
        tree_nodes["column"] = np.where(tree.is_leaf, -1, np.searchsorted(tested, tree.feature))
        tree_nodes["second"][splits] = tree.end[splits + 1]
        tree_nodes["start"] = -1

        nominal_splits = splits[schema.nominal[tree.feature[splits]]]
        for at in nominal_splits.tolist():
            branches = np.append(~first_branch_values(tree, at), tree.unknown[at])
            tables.append(branches.astype(np.int8))
            tree_nodes["start"][at] = n_table_entries
            n_table_entries += len(branches)

        # The cost of a row, in numeric tests. A nominal test is reckoned as four of them.
        sweep_cost = len(splits) + 3 * len(nominal_splits)
        walk_cost = _TESTS_FOR_A_STEP * tree.node_depth[tree.is_leaf].mean()
        output_code = -1 if output is None else output
        heads[number] = n_nodes, end, n_values, output_code, sweep_cost <= walk_cost
        n_nodes = end
        n_values += tree.values.size

    return Packed(
        nodes=read_only(nodes),
        trees=read_only(heads),
        columns=read_only(_pack_columns(schema, tested)),
        table=read_only(np.concatenate(tables)),
        values=read_only(np.concatenate([np.empty(0), *(tree.values.ravel() for tree in trees)])),
        base=read_only(base),
        missing=read_only(np.array(missing or (np.nan, np.nan))),
    )


def _pack_columns(schema: Schema, tested: Ints) -> Array:
    columns = np.zeros(len(tested), COLUMN)
    for column, index in enumerate(tested.tolist()):
        feature = schema.features[index]
        arity = schema.arities[index]
        # An open feature's last value takes stray codes. Otherwise they are missing.
        stray = arity - 1 if feature.is_open else arity
        columns[column] = index, -1 if feature.values is None else arity, stray
    return columns


def scores_of(packed: Packed, X: Array) -> Floats:
    """Rows × outputs, column by column in memory. ``X`` must have a column for each feature."""
    scores = np.empty((len(packed.base), len(X)))
    _run(*packed, _in_compiled_layout(X), scores, np.empty((0, 0), np.int32))
    return scores.T


def leaves_of(packed: Packed, X: Array) -> Array:
    """Rows × trees of positions, tree by tree in memory."""
    leaves = np.empty((len(packed.trees), len(X)), np.int32)
    _run(*packed, _in_compiled_layout(X), np.empty((0, 0)), leaves)
    return leaves.T


def _in_compiled_layout(X: Array) -> Array:
    """Return X in a form that the kernel is compiled for, without a copy if it can be."""
    if X.dtype != np.float32:
        X = np.asarray(X, np.float64)
    return read_only(X.T).T if X.flags.f_contiguous else read_only(X)


@borrowing
def _load_block(
    columns: Array, missing: Floats, X: Array, first: int, count: int, block: Floats
) -> None:
    """Copy ``count`` rows from row ``first`` on into ``block``, which is columns × rows.

    A number in the range ``missing`` becomes NaN. A missing category becomes the code ``arity``,
    and one out of range becomes ``stray``, so that every code has an entry in a test's table.
    """
    low, high = missing[0], missing[1]
    for c in range(len(columns)):
        given = X[first : first + count, columns[c]["feature"]]
        loaded = block[c]
        arity, stray = columns[c]["arity"], columns[c]["stray"]
        if arity < 0:
            for i in range(count):
                x = given[i]
                loaded[i] = np.nan if (low <= x) & (x <= high) else x
        else:
            for i in range(count):
                x = given[i]
                loaded[i] = x if (x >= 0) & (x < arity) else (stray if x == x else arity)


@inlined
def _goes_second(x: float, cut: float, nan_goes_second: bool) -> bool:
    return (x > cut) | ((x != x) & nan_goes_second)


@borrowing
def _sweep(nodes: Array, table: Array, block: Floats, count: int, at: Ints) -> None:
    """Move a block of rows down one tree by making every test on every row.

    ``at`` has each row's node, and is updated. The inner loops have no jumps and so use vector
    instructions, which makes this faster than `_walk` for a small tree.
    """
    for t in range(len(nodes)):
        node = nodes[t]
        if node["column"] < 0:
            continue
        x = block[node["column"]]
        cut = node["cut"]
        unknown = node["unknown"] == 1
        second = np.int64(node["second"])
        if node["start"] < 0:
            for i in range(count):
                child = second if _goes_second(x[i], cut, unknown) else t + 1
                at[i] += (child - t) * (at[i] == t)  # Only the rows at this node move.
        else:
            branches = table[node["start"] :]
            for i in range(count):
                step = 1 + (second - t - 1) * branches[np.uint64(np.int64(x[i]))]
                at[i] += step * (at[i] == t)


@borrowing
def _walk(nodes: Array, table: Array, block: Floats, count: int, at: Ints, live: Ints) -> None:
    """Move a block of rows down one tree, level by level, so that their memory reads overlap.

    ``at`` has each row's node, and is updated. ``live`` lists the rows that are not at a leaf yet.
    """
    for i in range(count):
        live[i] = i
    while count:
        n_still_live = 0
        for lane in range(count):
            # Unsigned indices spare numba's test for negative ones.
            row = np.uint64(live[lane])
            t = at[row]
            node = nodes[np.uint64(t)]
            x = block[np.uint64(node["column"]), row]
            if node["start"] < 0:
                branch = np.int64(_goes_second(x, node["cut"], node["unknown"] == 1))
            else:
                branch = np.int64(table[np.uint64(node["start"] + np.int64(x))])
            child = t + 1 + branch * (node["second"] - t - 1)
            at[row] = child
            # The row is written always and counted only at a split, which spares a jump.
            live[np.uint64(n_still_live)] = live[lane]
            n_still_live += nodes[np.uint64(child)]["column"] >= 0
        count = n_still_live


@borrowing
def _add_leaf_values(values: Floats, stride: int, at: Ints, total: Floats) -> None:
    """Add each row's leaf value to ``total``. ``stride`` is the number of values at a node."""
    for i in range(len(total)):
        total[i] += values[np.uint64(at[i] * stride)]


@kernel
def _run(
    nodes: Array,
    trees: Array,
    columns: Array,
    table: Array,
    values: Floats,
    base: Floats,
    missing: Floats,
    X: Array,
    scores: Floats,
    leaves: Array,
) -> None:
    """Fill whichever of ``scores`` and ``leaves`` is not empty."""
    size = min(_BLOCK, len(X))
    block = np.empty((len(columns), size))
    at = np.empty(size, np.int64)  # Each row's node in the present tree.
    live = np.empty(size, np.int64)
    for first in range(0, len(X), _BLOCK):
        count = min(_BLOCK, len(X) - first)
        _load_block(columns, missing, X, first, count, block)
        for k in range(len(scores)):
            for i in range(count):
                scores[k, first + i] = base[k]
        for number in range(len(trees)):
            tree = trees[number]
            tree_nodes = nodes[tree["root"] : tree["end"]]
            output = tree["output"]
            for i in range(count):
                at[i] = 0
            # `_walk` needs a split at the root. A sweep of very few rows gains nothing by vectors.
            if len(tree_nodes) > 1 and (count < 8 or not tree["sweep"]):
                _walk(tree_nodes, table, block, count, at, live)
            else:
                _sweep(tree_nodes, table, block, count, at)
            if len(leaves):
                for i in range(count):
                    leaves[number, first + i] = at[i]
                continue
            # A tree adds to all the outputs if its own is −1, and otherwise to that one alone.
            width = len(scores) if output < 0 else 1
            for k in range(width):
                total = scores[max(output, k)][first : first + count]
                _add_leaf_values(values[tree["values"] + k :], width, at, total)
