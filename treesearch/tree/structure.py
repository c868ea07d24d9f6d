"""A tree's arrays, and all that follows from them alone. `Tree` adds what needs data or files."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import attrs
import numpy as np
from attrs import define, evolve, field, frozen
from attrs.converters import optional

from treesearch.core.errors import DataError
from treesearch.core.ties import differences
from treesearch.core.values import (
    Array,
    Bools,
    Floats,
    Ints,
    PickledByFields,
    private_floats,
    private_ints,
    read_only,
    read_only_floats,
    read_only_ints,
)
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.metrics.decisions import Decision
from treesearch.tree import hashing, routing, shape, statistics
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.soundness import check_sound
from treesearch.tree.split_tests import NO_TEST, NONE, PER_VALUE, SET, SPREAD, SplitTest

T = TypeVar("T", bound="Structure")
V = TypeVar("V")
_NODES_AT_HAND = 20_000
"""The deferred cuts of one tree keep about this many nodes built, and at least a few trees."""


class _CountSummary(NamedTuple):
    """What each node's class counts come to."""

    weight: Floats
    majority: Ints
    errors: Floats


if TYPE_CHECKING:
    _cached_arrays = cached_property
else:

    class _cached_arrays(cached_property):
        """A cached property. A tree from `cut_later` caches nothing, and asks its built tree."""

        def __get__(self, tree, owner=None):
            if tree is not None and "_deferred" in vars(tree):
                return getattr(_built(tree), self.attrname)
            return super().__get__(tree, owner)


@frozen(eq=False, repr=False, kw_only=True, slots=False)
class Structure(PickledByFields):
    """The fields of a `Tree`, which describes them, and what follows from them alone."""

    schema: Schema
    ids: Ints = field(converter=read_only_ints)
    end: Ints = field(converter=private_ints)
    kind: Ints = field(converter=private_ints)
    feature: Ints = field(converter=private_ints)
    threshold: Floats = field(converter=private_floats)
    unknown: Ints = field(converter=private_ints)
    counts: Floats = field(converter=read_only_floats)
    subsets: Array | None = field(default=None, converter=optional(read_only))
    float32: bool = False
    decision: Decision | None = None
    recorded: Recorded = field(default=Recorded())
    grower: Callable[[Dataset], Any] | None = None
    origin: Origin = field(default=Origin())
    unused_id: int = 0

    def __attrs_post_init__(self) -> None:
        check_sound(self)
        # The class is frozen, so here and below, attributes are set through vars().
        vars(self)["unused_id"] = max(self.unused_id, int(self.ids.max()) + 1)

    if not TYPE_CHECKING:  # A type checker would let any name pass.

        def __getattr__(self, name):
            """A tree from `cut_later` has no fields of its own, and reads a built tree's."""
            if name not in _FIELDS or "_deferred" not in vars(self):
                raise AttributeError(f"a Tree has no attribute {name!r}", name=name, obj=self)
            return vars(_built(self))[name]

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.end)

    @cached_property
    def n_leaves(self) -> int:
        """The number of leaves, empty ones included."""
        return int(np.count_nonzero(self.is_leaf))

    @property
    def depth(self) -> int:
        """The most tests on a path."""
        return int(self.node_depth.max())

    @_cached_arrays
    def is_leaf(self) -> Bools:
        """A mask of the leaves."""
        return read_only(self.end == np.arange(1, self.n_nodes + 1))

    @_cached_arrays
    def is_twig(self) -> Bools:
        """A mask of the internal nodes whose children are all leaves."""
        branch_sizes = self.end - np.arange(self.n_nodes)
        return read_only(~self.is_leaf & (branch_sizes == self.arity + 1))

    @property
    def leaf_nodes(self) -> frozenset[int]:
        """L(T), as ids."""
        return frozenset(self.ids[self.is_leaf].tolist())

    @property
    def internal_nodes(self) -> frozenset[int]:
        """I(T), as ids."""
        return frozenset(self.ids[~self.is_leaf].tolist())

    @property
    def twigs(self) -> frozenset[int]:
        """E(T), the internal nodes whose children are all leaves, as ids."""
        return frozenset(self.ids[self.is_twig].tolist())

    @property
    def parent(self) -> Ints:
        """The position of each node's parent; −1 for the root."""
        return self._links.parent

    @property
    def node_depth(self) -> Ints:
        """The number of tests above each node."""
        return self._links.depth

    @property
    def arity(self) -> Ints:
        """Each node's number of children."""
        return self._links.arity

    @property
    def n(self) -> Floats:
        """Each node's training weight."""
        return self._summary.weight

    @property
    def errors(self) -> Floats:
        """Each node's training weight outside its majority class."""
        return self._summary.errors

    @_cached_arrays
    def shares(self) -> Floats:
        """Each node's share of its parent's rows; equal shares under an empty parent."""
        return read_only(statistics.shares_of_parents(self.parent, self.n))

    @_cached_arrays
    def values(self) -> Floats:
        """What each node predicts: class probabilities, or one column of means.

        An empty node predicts as its parent.
        """
        if self.recorded.values is not None:
            return self.recorded.values
        if not self.n[0] > 0:  # With no cases at all, every class is as likely.
            return read_only(np.full(self.counts.shape, 1 / self.counts.shape[1]))
        return read_only(statistics.shares_of(self.counts)[self._filled])

    @_cached_arrays
    def labels(self) -> Ints:
        """The position of each node's class: the `decision`'s, or the first of the likeliest."""
        if self.decision is not None:
            return read_only(self.decision(self.values))
        if self.recorded.values is not None:
            _, likeliest, _ = statistics.summarise(self.recorded.values)
            return read_only(likeliest)
        return read_only(self._summary.majority[self._filled])

    @property
    def impurity(self) -> Floats:
        """Each node's impurity, under the criterion that the tree was grown by."""
        if self.recorded.impurity is not None:
            return self.recorded.impurity
        return statistics.impurity_of(self.counts, self.origin.criterion)

    @_cached_arrays
    def routes(self) -> routing.Routes:
        """The tests as a tuple of arrays, for compiled code that sends rows down the tree."""
        if (self.kind[~self.is_leaf] == NONE).any():
            raise DataError("a split of this tree names no feature, so rows cannot be sent down it")
        cut = read_only(routing.float32_cuts(self.threshold)) if self.float32 else self.threshold
        start, table = routing.value_table(self.subsets, self.feature, self.schema.arities)
        links = self._links
        return routing.Routes(
            self.feature, cut, self.unknown, links.arity, links.first, links.kids, start, table
        )

    def position(self, node: int) -> int:
        """Where the node with this id stands in the arrays."""
        matches = np.flatnonzero(self.ids == node) if isinstance(node, int | np.integer) else []
        if not len(matches):
            raise DataError(f"the tree has no node {node!r}; its ids are in tree.ids")
        return int(matches[0])

    def children(self, node: int) -> tuple[int, ...]:
        """The ids of a node's children, in the order of its test's outcomes."""
        return tuple(self.ids[self.children_at(self.position(node))].tolist())

    def children_at(self, position: int) -> Ints:
        """As `children`, by positions."""
        first = self._links.first[position]
        return self._links.kids[first : first + self.arity[position]]

    def test(self, node: int) -> SplitTest | None:
        """A node's test, or None at a leaf and at a split that names no feature."""
        return self.test_at(self.position(node))

    def test_at(self, position: int) -> SplitTest | None:
        """As `test`, by position."""
        kind = self.kind[position]
        if kind == NONE:
            return None
        feature = self.schema.features[self.feature[position]]
        among = None
        if kind == SET and self.subsets is not None:
            values = feature.values or ()
            among = [values[code] for code in self.subsets[position]]
        unknown = int(self.unknown[position])
        return SplitTest(
            feature.name,
            threshold=None if kind in (PER_VALUE, SET) else float(self.threshold[position]),
            among=among,
            unknown=None if unknown == SPREAD else unknown,
        )

    def branch(self, node: int) -> Self:
        """The branch under a node, as a tree of its own."""
        top = self.position(node)
        in_branch = np.zeros(self.n_nodes, bool)
        in_branch[top : self.end[top]] = True
        return keeping(self, in_branch)

    def cut(self, nodes: Iterable[int]) -> Self:
        """The tree in which the nodes with these ids are leaves."""
        wanted = list(nodes) if isinstance(nodes, Iterable) else [nodes]
        for absent in set(wanted).difference(self.ids.tolist()):
            self.position(absent)  # It raises, and names the id.
        return self.cut_at(np.isin(self.ids, wanted))

    def cut_at(self, mask: Bools) -> Self:
        """The tree in which the nodes marked in a mask are leaves."""
        if np.shape(mask) != self.end.shape or np.asarray(mask).dtype != bool:
            raise DataError(f"the mask must have a boolean for each of {self.n_nodes} nodes")
        keep = shape.survivors(self.end, read_only(mask))
        pruned = keeping(self, keep)
        vars(pruned)["_cut_from"] = weakref.ref(self), keep  # `kept_of` reads this.
        return pruned

    def with_counts(self, counts: Floats) -> Self:
        """The same tests with other class counts, from which predictions then follow."""
        return evolve(self, counts=np.array(counts), recorded=Recorded())

    def with_values(self, values: Floats) -> Self:
        """The same tests and counts with other predictions, shaped as `values`."""
        return evolve(self, recorded=evolve(self.recorded, values=np.array(values)))

    def __repr__(self) -> str:
        return f"Tree({self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth})"

    def __hash__(self) -> int:
        return self._key

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        if self is other:
            return True
        if self._key != other._key:
            return False
        # Prunings of one tree can differ only in shape, and their equal hashes have covered that.
        if _base_of(self) is _base_of(other):
            return self.n_leaves == other.n_leaves
        if self._outline() != other._outline() or not _tied(self.counts, other.counts):
            return False
        values_follow_counts = self.recorded.values is None and other.recorded.values is None
        return values_follow_counts or _tied(self.values, other.values)

    def _outline(self) -> tuple[object, ...]:
        """All that must be exactly equal in equal trees."""
        thresholds = hashing.canonical_thresholds(self.threshold)
        tests = (self.end, self.kind, self.feature, thresholds, self.unknown)
        test_bytes = [array.tobytes() for array in tests]
        sets = [] if self.subsets is None else self.subsets[self.kind == SET].tolist()
        return test_bytes, sets, self.schema, self.float32, self.decision

    @cached_property
    def _key(self) -> int:
        return int(branch_keys(self)[0])

    @_cached_arrays
    def _links(self) -> shape.Links:
        return shape.links_of(self.end)

    @_cached_arrays
    def _summary(self) -> _CountSummary:
        return _CountSummary(*map(read_only, statistics.summarise(self.counts)))

    @property
    def _filled(self) -> Ints:
        """The node that each one predicts as: itself or, if it is empty, an ancestor."""
        return shape.nearest_filled(self.parent, self.n)


_FIELDS = frozenset(attrs.fields_dict(Structure))


def _tied(a: Floats, b: Floats) -> bool:
    """Whether two arrays are equal, but for rounding."""
    return a.tobytes() == b.tobytes() or not differences(a, b).any()


@define(eq=False)
class _DeferredCut:
    """The cuts that make a tree from a base, which is all that a tree from `cut_later` holds.

    A trace keeps thousands of states, whose arrays would not fit in memory. So each is built when
    it is read, and the built tree lives only while it is among the last few.

    Attributes:
        base: The tree with arrays that the cuts start from.
        earlier: The cuts before this one, or None.
        node: The id of the node that this one makes a leaf.
        at_hand: The trees built last, which all the deferred cuts of one base share.
        built: This cut's tree, for as long as something holds it.
    """

    base: Structure
    earlier: "_DeferredCut | None"
    node: int
    at_hand: deque[Structure]
    built: weakref.ref[Structure] | None = None

    def tree(self) -> Structure:
        tree = self._tree_if_alive()
        if tree is None:
            tree = self._build()
            self.built = weakref.ref(tree)
            self.at_hand.append(tree)
        return tree

    def _tree_if_alive(self) -> Structure | None:
        return None if self.built is None else self.built()

    def _build(self) -> Structure:
        """Make the cuts, starting from the nearest earlier tree that is still alive."""
        nodes = [self.node]
        start = self.base
        earlier = self.earlier
        while earlier is not None:
            alive = earlier._tree_if_alive()
            if alive is not None:
                start = alive
                break
            nodes.append(earlier.node)
            earlier = earlier.earlier
        return start.cut_at(np.isin(start.ids, nodes))


def _deferred_cut(tree: Structure) -> _DeferredCut | None:
    return vars(tree).get("_deferred")


def _built(tree: Structure) -> Structure:
    """Return the tree that holds a tree's arrays: itself, unless it is from `cut_later`."""
    deferred = _deferred_cut(tree)
    return tree if deferred is None else deferred.tree()


def _base_of(tree: Structure) -> Structure:
    """Return the tree that a tree from `cut_later` was cut from. Any other is its own base."""
    deferred = _deferred_cut(tree)
    return tree if deferred is None else deferred.base


def _trees_at_hand(base: Structure) -> deque[Structure]:
    """Return the queue of the trees last built from a base.

    The base holds the queue only weakly, so those trees are freed with the states of the search.
    """
    reference = vars(base).get("_at_hand")
    at_hand: deque[Structure] | None = None if reference is None else reference()
    if at_hand is None:
        at_hand = deque(maxlen=max(4, _NODES_AT_HAND // base.n_nodes))
        vars(base)["_at_hand"] = weakref.ref(at_hand)
    return at_hand


def branch_keys(tree: Structure) -> Ints:
    """What each node's branch adds to the tree's hash, which is a sum over the splits."""
    return hashing.branch_keys(tree.end, tree.feature, tree.threshold, tree.subsets)


def kept_of(source: Structure, tree: Structure) -> Bools | None:
    """A mask of the nodes that a tree has kept, if it is known to be cut from ``source``."""
    if _deferred_cut(tree) is not None:
        return np.isin(source.ids, tree.ids) if _base_of(tree) is source else None
    origin, keep = vars(tree).get("_cut_from", (None, None))
    return keep if origin is not None and origin() is source else None


def cut_later(tree: T, node: int, branch_key: int | None, leaves: int) -> T:
    """Return ``tree.cut([node])`` in constant time and space, for the states of a search.

    The result has so many ``leaves``. Given the node's entry in `branch_keys`, even its hash needs
    no arrays.
    """
    earlier = _deferred_cut(tree)
    if earlier is None:
        deferred = _DeferredCut(tree, None, node, _trees_at_hand(tree))
    else:
        deferred = _DeferredCut(earlier.base, earlier, node, earlier.at_hand)
    later = object.__new__(type(tree))
    vars(later).update(_deferred=deferred, n_leaves=leaves)
    if branch_key is not None:
        vars(later)["_key"] = (tree._key - branch_key) & hashing.MASK
    return later


def deferred_if_cut(tree: T, source: T, at: int) -> T:
    """If a tree is just ``source`` cut at ``at``, return it in the small form of `cut_later`.

    Any other tree is returned as it is.
    """
    if kept_of(source, tree) is None:
        return tree
    n_removed = source.end[at] - at - 1
    node = int(source.ids[at])
    if tree.n_nodes == source.n_nodes - n_removed and tree.ids[at] == node and tree.is_leaf[at]:
        return cut_later(source, node, None, tree.n_leaves)
    return tree


def detached(tree: T) -> T:
    """Return the tree with arrays of its own, holding on to none that it was cut from."""
    return tree if _deferred_cut(tree) is None else evolve(tree)


def keeping(tree: T, keep: Bools) -> T:
    """Return the tree of the marked nodes. One that loses all its descendants becomes a leaf.

    The marks must leave every split all of its branches or none. The result is then sound, so it
    is made without the constructor and its checks.
    """
    positions = keep.nonzero()[0]
    # A branch now ends at the number of nodes kept up to its last one.
    end = keep.cumsum()[tree.end[positions] - 1]
    is_leaf = end == np.arange(1, len(positions) + 1)
    attributes = vars(_built(tree))
    fields = {name: attributes[name] for name in _FIELDS}
    arrays = {"ids": tree.ids[positions], "end": end, "counts": tree.counts.take(positions, axis=0)}
    for name, at_leaf in NO_TEST.items():
        if fields[name] is not None:
            arrays[name] = fields[name][positions]
            arrays[name][is_leaf] = at_leaf
    for array in arrays.values():
        array.setflags(write=False)
    smaller = object.__new__(type(tree))
    vars(smaller).update(fields, **arrays, recorded=tree.recorded.take(positions))
    return smaller
