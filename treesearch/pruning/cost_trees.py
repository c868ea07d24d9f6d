"""A tree's costs and best moves as linked nodes, which states share wherever they agree.

A move makes new nodes along its own path only, so it costs the depth of the tree and not its size.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treesearch.core.ties import TOLERANCE, difference
from treesearch.core.values import Floats
from treesearch.tree.hashing import MASK
from treesearch.tree.structure import branch_keys
from treesearch.tree.tree import Tree


class Option(NamedTuple):
    """A move that has been scored.

    Attributes:
        gain: What it adds to f.
        added_leaves: What it adds to the leaves; negative if it removes some.
        operator: The operator's position among the method's.
        variant: Its position among that operator's moves at the node.
        node: The id of the node.
        landing: The id of the split that it leaves there, or None for a leaf.
    """

    gain: float
    added_leaves: int
    operator: int
    variant: int
    node: int
    landing: int | None


def beats(option: Option, other: Option) -> bool:
    """Whether an option comes before one that was listed earlier, in `best_first`'s order."""
    lead = option.gain - other.gain
    # Most leads are plainly no ties, and need no call. A lead of NaN, as from ∞ − ∞, does need it.
    if not abs(lead) > TOLERANCE * (abs(option.gain) + abs(other.gain)):
        lead = difference(option.gain, other.gain)
    if lead != 0:
        return lead > 0
    return (option.added_leaves, option.operator) < (other.added_leaves, other.operator)


class Node:
    """A node with its costs, and the totals of its branch.

    ``options`` are the moves here, the best first, and ``best`` is the best in the branch.
    Both are None until they are worked out. ``best`` is then () if there is none.
    ``n_moves`` counts the moves in the branch, and is 0 until then. ``key`` is what the branch adds
    to the tree's hash.
    """

    __slots__ = (
        "as_leaf", "as_split", "best", "id", "key", "kids", "leaves", "n_moves", "nodes", "options",
        "total",
    )  # fmt: skip

    def __init__(
        self, node: int, kids: tuple["Node", ...], as_leaf: float, as_split: float, key: int
    ) -> None:
        self.id, self.kids, self.key = node, kids, key
        self.as_leaf, self.as_split = as_leaf, as_split
        self.options: tuple[Option, ...] | None = None
        self.best: Option | tuple[()] | None = None
        self.n_moves = 0
        # Summed in the order of branch_totals, so that the two agree to the last bit.
        total, leaves, nodes = (as_split, 0, 1) if kids else (as_leaf, 1, 1)
        for kid in kids:
            total += kid.total
            leaves += kid.leaves
            nodes += kid.nodes
        self.total: float = total
        self.leaves: int = leaves
        self.nodes: int = nodes

    def with_kid(self, branch: int, kid: "Node") -> "Node":
        """A new node with another child on one branch. Its options are yet to be worked out."""
        kids = (*self.kids[:branch], kid, *self.kids[branch + 1 :])
        key = (self.key - self.kids[branch].key + kid.key) & MASK
        return Node(self.id, kids, self.as_leaf, self.as_split, key)

    def offer(self, options: tuple[Option, ...]) -> None:
        """Set the options here, once the children's best are known."""
        best = options[0] if options else ()
        n_moves = len(options)
        for kid in self.kids:
            n_moves += kid.n_moves
            if kid.best and (not best or beats(kid.best, best)):
                best = kid.best
        self.options, self.best, self.n_moves = options, best, n_moves


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector. Nodes form no cycles, and scanning them triples the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@uncollected()
def linked_nodes(tree: Tree, at: int, as_leaf: Floats, as_split: Floats) -> Node:
    """The top `Node` of the branch at a position, linked to all those below it."""
    columns = tree.ids, tree.arity, as_leaf, as_split, branch_keys(tree)
    waiting: list[Node] = []  # In reverse preorder, a node's children are the last ones here.
    backwards = (column[at : tree.end[at]][::-1].tolist() for column in columns)
    for node, arity, leaf_cost, split_cost, key in zip(*backwards, strict=True):
        kids = tuple([waiting.pop() for _ in range(arity)]) if arity else ()
        waiting.append(Node(node, kids, leaf_cost, split_cost, key))
    return waiting[0]


def in_preorder(root: Node, *, unranked: bool = False) -> list[Node]:
    """All the nodes, or only those whose ``best`` is not known."""
    nodes = []
    todo = [root]
    while todo:
        node = todo.pop()
        if not unranked or node.best is None:
            nodes.append(node)
            todo += node.kids[::-1]
    return nodes


def at_position(node: Node, position: int) -> Node:
    """The node at a position in the preorder of a branch."""
    while position:
        position -= 1
        # This loop leaves ``node`` at the child whose branch holds the position.
        for node in node.kids:  # noqa: B020
            if position < node.nodes:
                break
            position -= node.nodes
    return node


def replaced(above: list[tuple[Node, int]], new: Node) -> Node:
    """The root of a tree with a new node under these ancestors, as `Paths.find` lists them."""
    for ancestor, branch in above:
        new = ancestor.with_kid(branch, new)
    return new


class Paths:
    """The way to each node of a tree, which holds for all its prunings too."""

    def __init__(self, tree: Tree) -> None:
        self._ids, self._parent = tree.ids, tree.parent

    @cached_property
    def _parent_of(self) -> dict[int, int]:
        """For each id but the root's, its parent's id."""
        parents = self._ids[self._parent[1:]]
        return dict(zip(self._ids[1:].tolist(), parents.tolist(), strict=True))

    @cached_property
    def _branch_of(self) -> dict[int, int]:
        """For each id but the root's, which of its parent's branches it is."""
        children = np.argsort(self._parent, kind="stable")[1:]  # Siblings are now side by side.
        parents = self._parent[children]
        first_sibling = np.searchsorted(parents, parents)
        branches = np.arange(len(children)) - first_sibling
        return dict(zip(self._ids[children].tolist(), branches.tolist(), strict=True))

    def find(self, root: Node, node: int) -> tuple[Node, list[tuple[Node, int]]]:
        """A node, and its ancestors with the branches taken, the nearest first.

        `LookupError` is raised if it is not in this pruning.
        """
        branches = []
        while node != root.id:
            branches.append(self._branch_of[node])
            node = self._parent_of[node]
        above = []
        reached = root
        for branch in reversed(branches):
            above.append((reached, branch))
            reached = reached.kids[branch]
        return reached, above[::-1]

    def best_first(self, root: Node) -> Iterator[Option]:
        """Yield all of a tree's options, the best first.

        Each one is then struck off, and the best that is left is found again along its path. Other
        states share the nodes, so this is noted by id and not in them.
        """
        n_struck: dict[int, int] = {}
        best_left: dict[int, Option | tuple[()]] = {}
        best = root.best
        while best:
            yield best
            n_struck[best.node] = n_struck.get(best.node, 0) + 1
            struck_at, above = self.find(root, best.node)
            for node in (struck_at, *(ancestor for ancestor, _ in above)):
                options_left = (node.options or ())[n_struck.get(node.id, 0) :]
                best = options_left[0] if options_left else ()
                for kid in node.kids:
                    of_kid = best_left.get(kid.id, kid.best)
                    if of_kid and (not best or beats(of_kid, best)):
                        best = of_kid
                best_left[node.id] = best
