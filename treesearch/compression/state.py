"""The state of a compression: a sum of trees in one set of arrays."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import MethodError
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Bools, Floats, Ints, read_only_floats, read_only_ints
from treesearch.tree.split_tests import EncodedTest

_BLANK = {"feature": -1, "threshold": np.nan, "unknown": 0, "subsets": None}
"""What a leaf has in place of a test."""


@frozen(eq=False, repr=False, kw_only=True, slots=False)
class TreeSum:
    """The state of a compression: binary trees, one after another and each in preorder.

    Arrays have an entry for each node. Two sums are equal if their tests and values are.

    Attributes:
        base: Each output's score before any tree.
        steps: Nodes × width: what a node adds to its parent's value. A root's is 0. The width is
            1 if each tree serves one output, and else the number of outputs.
        output: The first output that the node's tree adds to.
        parent: Its parent's position, or −1.
        feature: The position of the feature tested, or −1 at a leaf.
        threshold: Numbers up to it take the first branch.
        subsets: At a nominal test, the positions of the values that take the first branch.
        unknown: The branch that a missing value takes.
        ids: Numbers that nodes keep from one state to the next.
        unused_id: The next of them.
    """

    base: Floats = field(converter=read_only_floats)
    steps: Floats = field(converter=read_only_floats)
    output: Ints = field(converter=read_only_ints)
    parent: Ints = field(converter=read_only_ints)
    feature: Ints = field(converter=read_only_ints)
    threshold: Floats = field(converter=read_only_floats)
    subsets: Array
    unknown: Ints = field(converter=read_only_ints)
    ids: Ints = field(converter=read_only_ints)
    unused_id: int

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.parent)

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self.bounds) - 1

    @property
    def width(self) -> int:
        """The number of values at a node."""
        return int(self.steps.shape[1])

    @cached_property
    def size(self) -> int:
        """The nodes that count towards a limit.

        Boosting libraries need the same number of trees for each class. The one-leaf trees added
        for that count too.
        """
        root_outputs = self.output[self.bounds[:-1]]
        trees_by_output = np.bincount(root_outputs, minlength=len(self.base) // self.width)
        n_added = int((trees_by_output.max() - trees_by_output).sum())
        return max(self.n_nodes + n_added, 1)

    @cached_property
    def bounds(self) -> Ints:
        """Tree t has the nodes ``bounds[t] : bounds[t + 1]``."""
        return np.append(np.flatnonzero(self.parent < 0), self.n_nodes)

    @cached_property
    def tree(self) -> Ints:
        """The number of each node's tree."""
        return np.cumsum(self.parent < 0) - 1

    @cached_property
    def end(self) -> Ints:
        """The node at t has the branch ``t:end[t]``."""
        sizes = self.branch_sums(np.ones((self.n_nodes, 1)))[:, 0]
        return np.arange(self.n_nodes) + sizes.astype(np.int64)

    @cached_property
    def values(self) -> Floats:
        """Nodes × width: what a tree adds for a row that ends at the node."""
        return self.path_sums(self.steps)

    @property
    def _tests(self) -> dict[str, Array]:
        columns = self.feature, self.threshold, self.unknown, self.subsets
        return dict(zip(_BLANK, columns, strict=True))

    def branch_sums(self, table: Floats) -> Floats:
        """From nodes × columns, each node's sum over its branch."""
        return _branch_sums(self.parent, self._by_node(table))

    def path_sums(self, table: Floats) -> Floats:
        """From nodes × columns, each node's sum over itself and its ancestors."""
        return _path_sums(self.parent, self._by_node(table))

    def _by_node(self, table: Floats) -> Floats:
        """A copy of the table, which a kernel may write to."""
        copy = np.array(table, np.float64, order="C")
        if copy.ndim != 2 or len(copy) != self.n_nodes:
            raise MethodError(f"give a table of {self.n_nodes} nodes × columns; got {copy.shape}")
        return copy

    def refitted(self, base: Floats, steps: Floats) -> TreeSum:
        """The same tests with another ``base`` and other ``steps``."""
        if np.shape(base) != self.base.shape or np.shape(steps) != self.steps.shape:
            raise MethodError(
                f"base and steps must have the state's shapes, {self.base.shape} and "
                f"{self.steps.shape}; got {np.shape(base)} and {np.shape(steps)}"
            )
        return evolve(self, base=base, steps=steps)

    def cut(self, marks: Bools, values: Floats | None = None) -> TreeSum:
        """The sum in which the marked nodes are leaves. A tree cut at its root joins the base.

        Args:
            marks: A mask of nodes.
            values: Nodes × width: what the new leaves add; by default their present `values`.
        """
        if np.asarray(marks).dtype != bool or np.size(marks) not in (1, self.n_nodes):
            raise MethodError(f"marks must be a mask, with a boolean for {self.n_nodes} nodes")
        marks = marks & ((self.feature >= 0) | (self.parent < 0))
        marks_on_path = self.path_sums(marks[:, None].astype(np.float64))[:, 0]
        tops = marks & (marks_on_path == 1)  # The marked nodes that have no mark above them.
        steps = self.steps.copy()
        if values is not None:
            steps[tops] += (values - self.values)[tops]
        cut_roots = tops & (self.parent < 0)
        base = self.base.copy()
        np.add.at(base, self.output[cut_roots, None] + np.arange(self.width), steps[cut_roots])
        keep = (marks_on_path == 0) | (tops & ~cut_roots)
        tests = {name: column[keep] for name, column in self._tests.items()}
        for name, blank in _BLANK.items():
            tests[name][tops[keep]] = blank
        old_parent = self.parent[keep]
        new_position = np.cumsum(keep) - 1
        return evolve(
            self,
            base=base,
            steps=steps[keep],
            output=self.output[keep],
            parent=np.where(old_parent < 0, -1, new_position[old_parent]),
            ids=self.ids[keep],
            **tests,
        )

    def split(self, places: Ints, tests: Sequence[EncodedTest], steps: Floats) -> TreeSum:
        """The sum with more tests.

        Args:
            places: Each test's leaf, or ``-1 - output`` for the root of a new tree.
            tests: Each has a ``feature``, ``threshold``, ``subset`` and ``unknown``.
            steps: Tests × 2 × width: the steps of the new leaves.
        """
        places = np.asarray(places)
        self._check_places(places)
        is_new_tree = places < 0
        n_new_trees = np.count_nonzero(is_new_tree)
        # New roots go after the old nodes. A node that is split takes three slots: its own, and
        # its two leaves'.
        at = np.where(is_new_tree, self.n_nodes + np.cumsum(is_new_tree) - 1, places)
        n_slots = np.ones(self.n_nodes + n_new_trees, np.int64)
        n_slots[at] = 3
        new_position = np.cumsum(n_slots) - n_slots
        n_nodes_after = int(n_slots.sum())
        of_old_nodes = new_position[: self.n_nodes]
        new_splits = new_position[at]
        children = new_splits[:, None] + [1, 2]

        def spread(column: Array, blank: float | None) -> Array:
            """The old nodes' entries at their new positions, with ``blank`` for the new nodes."""
            wider = np.full((n_nodes_after, *column.shape[1:]), blank, column.dtype)
            wider[of_old_nodes] = column
            return wider

        columns = {name: spread(column, _BLANK[name]) for name, column in self._tests.items()}
        for position, test in zip(new_splits.tolist(), tests, strict=True):
            given = test.feature, test.threshold, test.unknown, test.subset
            for column, value in zip(columns.values(), given, strict=True):
                column[position] = value
        parent = spread(np.where(self.parent < 0, -1, new_position[self.parent]), -1)
        parent[children] = new_splits[:, None]
        all_steps = spread(self.steps, 0.0)
        all_steps[children] = steps
        ids = spread(self.ids, -1)
        ids[ids < 0] = self.unused_id + np.arange(n_nodes_after - self.n_nodes)
        return evolve(
            self,
            steps=all_steps,
            output=np.repeat(np.append(self.output, -1 - places[is_new_tree]), n_slots),
            parent=parent,
            ids=ids,
            unused_id=self.unused_id + n_nodes_after - self.n_nodes,
            **columns,
        )

    def _check_places(self, places: Ints) -> None:
        """Refuse places that are not distinct leaves or new roots, since kernels do not check."""
        leaves = places[places >= 0]
        trees_per_round = len(self.base) // self.width
        within = ((-trees_per_round <= places) & (places < self.n_nodes)).all()
        if not within or (self.feature[leaves] >= 0).any() or len(set(leaves)) < len(leaves):
            raise MethodError(
                f"each place must be a different leaf's position, or from -1 to {-trees_per_round} "
                f"for a new tree; got {places[:10].tolist()}"
            )

    @cached_property
    def _digest(self) -> bytes:
        arrays = self.base, self.steps, self.output, self.parent, self.feature, self.unknown
        digest = hashlib.sha256(np.nan_to_num(self.threshold).data)
        for array in arrays:
            digest.update(array.tobytes())
        digest.update(repr([subset for subset in self.subsets if subset is not None]).encode())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, TreeSum) and self._digest == other._digest)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"{self.n_nodes:,} nodes in {self.n_trees:,} tree{'s' * (self.n_trees != 1)}"


def without_trees(base: Floats, width: int) -> TreeSum:
    none = np.empty(0, np.int64)
    return TreeSum(
        base=base,
        steps=np.empty((0, width)),
        output=none,
        parent=none,
        feature=none,
        threshold=none,
        subsets=np.empty(0, object),
        unknown=none,
        ids=none,
        unused_id=0,
    )


@kernel
def _branch_sums(parent: Ints, table: Floats) -> Floats:
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0:
            for k in range(table.shape[1]):
                table[parent[node], k] += table[node, k]
    return table


@kernel
def _path_sums(parent: Ints, table: Floats) -> Floats:
    for node in range(len(parent)):
        if parent[node] >= 0:
            for k in range(table.shape[1]):
                table[node, k] += table[parent[node], k]
    return table
