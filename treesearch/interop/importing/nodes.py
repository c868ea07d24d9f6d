"""Making an ensemble's trees from boosting libraries' arrays, where each node names its children.

A model may have thousands of small trees, so each step here works on all of them at once.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import attrs
import numpy as np

from treesearch.core.jit import kernel
from treesearch.core.values import Array, Floats, Ints, read_only, sealed, unchecked
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.saving import ORIGIN, member_schema
from treesearch.tree.records import Recorded
from treesearch.tree.shape import branch_totals
from treesearch.tree.split_tests import SET, SPREAD, kinds_of
from treesearch.tree.storage import require
from treesearch.tree.tree import Tree


class LinkedTrees(NamedTuple):
    """The nodes of one or more binary trees, tree after tree, with each tree's root first.

    What a node's kind does not use is ignored, and so are nodes that no root leads to.

    Attributes:
        sizes: The number of nodes in each tree.
        left: Each node's first child, counted from its tree's root. It is negative at a leaf.
        right: The same for the second child.
        feature: A position in the schema.
        threshold: Numbers up to it go left.
        missing_goes_right: Whether a missing value takes the second branch.
        weights: The training weight of each leaf.
        values: Nodes × outputs, or one number for each node. Only the leaves' are read.
        left_values: For each node that tests a nominal feature, by its position in these arrays,
            the rising positions of the values that go left.
    """

    sizes: Sequence[int]
    left: Array
    right: Array
    feature: Array
    threshold: Array
    missing_goes_right: Array
    weights: Array
    values: Array
    left_values: Mapping[int, tuple[int, ...]]


_NODE_COLUMNS = LinkedTrees._fields[1:-1]
"""The fields with an entry for each node. ``part[1:-1]`` gives a part's arrays of these."""


def joined(parts: Sequence[LinkedTrees]) -> LinkedTrees:
    """Return the trees of one or more parts together."""
    left_values = {}
    start = 0
    for part in parts:
        lengths = {len(column) for column in part[1:-1]}
        require(lengths == {sum(part.sizes)}, "a tree's lists differ in length")
        left_values.update({start + node: codes for node, codes in part.left_values.items()})
        start += sum(part.sizes)
    columns = zip(*(part[1:-1] for part in parts), strict=True)
    return LinkedTrees(
        sizes=[size for part in parts for size in part.sizes],
        left_values=left_values,
        **dict(zip(_NODE_COLUMNS, map(np.concatenate, columns), strict=True)),
    )


def members_from(linked: LinkedTrees, like: TreeEnsemble) -> list[Tree]:
    """Return the trees in preorder, with the features and the precision of ``like``."""
    indices = linked.left, linked.right, linked.feature
    require(all(column.dtype.kind in "iu" for column in indices), "an index is not whole")
    order, end = _preorder(
        read_only(linked.sizes, np.int64),
        read_only(linked.left, np.int64),
        read_only(linked.right, np.int64),
    )
    require(len(order), "the children do not make a tree")
    # The trees hang from one root, so that one `Tree` checks all of them.
    whole = _checked_tree(linked, order, end, member_schema(like.schema), like.float32)
    return _branches_of_root(whole)[: len(linked.sizes)]  # Without `_preorder`'s spare leaf.


@kernel
def _preorder(sizes: Ints, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The nodes in preorder, and where their branches end; or nothing, if they are not trees.

    All the trees hang from a new root, which comes first. A spare leaf comes last, since a root
    needs two children. Neither is among the given nodes, so ``order`` has a placeholder 0 for them.
    """
    order = np.zeros(len(left) + 2, np.int64)
    end = np.empty(len(left) + 2, np.int64)
    place = np.full(len(left), -1, np.int64)  # Each node's position in the order, once it is met.
    stack = np.empty(len(left) + 2, np.int64)
    root, count = 0, 1
    for size in sizes:
        first = count
        stack[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            node = root + stack[waiting]
            if not root <= node < min(root + size, len(left)) or place[node] >= 0:
                return order[:0], end[:0]
            order[count], place[node] = node, count
            count += 1
            if left[node] >= 0:
                stack[waiting], stack[waiting + 1] = right[node], left[node]
                waiting += 2
        # A split's branch ends where its right child's does, so the children are done first.
        for at in range(count - 1, first - 1, -1):
            node = order[at]
            end[at] = end[place[root + right[node]]] if left[node] >= 0 else at + 1
        root += size
    end[0] = end[count] = count + 1
    return order[: count + 1], end[: count + 1]


def _checked_tree(
    linked: LinkedTrees, order: Ints, end: Ints, schema: Schema, float32: bool
) -> Tree:
    """The one tree that `_preorder` has laid out. Its root tests nothing."""
    is_test = end != np.arange(1, len(end) + 1)
    is_test[0] = False
    feature = np.where(is_test, linked.feature[order].astype(np.int64), -1)
    in_range = (feature >= 0) & (feature < len(schema.features))
    require(in_range[is_test].all(), "a feature is out of range")
    is_set = np.append(schema.nominal, False)[feature]  # A leaf's −1 picks the False.
    threshold = np.where(is_test & ~is_set, linked.threshold[order], np.nan)
    subsets = np.full(len(end), None)
    for at, node in zip(np.flatnonzero(is_set).tolist(), order[is_set].tolist(), strict=True):
        subsets[at] = linked.left_values.get(node)
    weights, values = linked.weights[order], linked.values[order]
    weights[-1] = values[-1] = 0  # The spare leaf.
    weights, values = from_leaves(end, weights, values)
    return Tree(
        schema=schema,
        ids=np.arange(len(end)),
        end=end,
        kind=np.where(is_set, SET, kinds_of(feature, threshold)),
        feature=feature,
        threshold=threshold,
        subsets=subsets if is_set.any() else None,
        unknown=np.where(is_test, linked.missing_goes_right[order], SPREAD),
        counts=weights[:, None],
        recorded=Recorded(values),
        float32=float32,
        origin=ORIGIN,
    )


def _branches_of_root(whole: Tree) -> list[Tree]:
    """Each branch under the root as a tree. They are slices of a checked tree, and so are sound."""
    starts = whole.children_at(0)
    sizes = whole.end[starts] - starts
    branch_start = np.append(0, np.repeat(starts, sizes))  # For each node. The 0 is the root's.
    ends = sealed(whole.end - branch_start)
    n_sets = np.add.reduceat(whole.kind == SET, starts).tolist()
    values, subsets = whole.values, whole.subsets
    fields = attrs.asdict(whole, recurse=False)
    branches = []
    for number, (start, stop) in enumerate(pairwise(accumulate(sizes.tolist(), initial=1))):
        nodes = slice(start, stop)
        fields.update(
            ids=whole.ids[: stop - start],
            unused_id=stop - start,
            end=ends[nodes],
            kind=whole.kind[nodes],
            feature=whole.feature[nodes],
            threshold=whole.threshold[nodes],
            unknown=whole.unknown[nodes],
            counts=whole.counts[nodes],
            subsets=subsets[nodes] if subsets is not None and n_sets[number] else None,
            recorded=unchecked(Recorded, values=values[nodes], impurity=None, rows=None),
        )
        branches.append(unchecked(Tree, **fields))
    return branches


def from_leaves(end: Ints, weights: Array, values: Array) -> tuple[Floats, Floats]:
    """Return each node's weight and values, as the sum and the weighted mean of its leaves'.

    No library's own figures for its splits can be trusted.
    """
    weights = np.maximum(weights, 0.0)
    values = values.reshape(len(end), -1).astype(np.float64)
    is_leaf = end == np.arange(1, len(end) + 1)
    is_finite = np.isfinite(weights) & np.isfinite(values).all(axis=1)
    require(is_finite[is_leaf].all(), "a leaf is not finite")
    totals = branch_totals(end, weights)
    with np.errstate(all="ignore"):
        sums = np.stack([branch_totals(end, weights * column) for column in values.T], axis=1)
        means = sums / np.where(totals > 0, totals, 1.0)[:, None]
    return totals, np.where(is_leaf[:, None], values, means)
