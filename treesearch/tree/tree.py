"""The immutable tree."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from treesearch.core.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    PickledByFields,
    read_only,
    read_only_floats,
    read_only_ints,
)
from treesearch.core.errors import DataError
from treesearch.core.files import PathLike
from treesearch.core.ties import differences
from treesearch.data.dataset import Data, Dataset
from treesearch.data.schema import Schema, label_array
from treesearch.tree import routing, shape, statistics
from treesearch.tree.soundness import check_sound

Grower: TypeAlias = Callable[[Dataset], "Tree"]


@frozen(eq=False, repr=False, kw_only=True, getstate_setstate=False)
class Tree(PickledByFields):
    """A decision tree. Get one from `grow`, `from_sklearn`, `load` or `Tree.from_dict`.

    Arrays are read-only and have one entry for each node, in preorder. Methods name a node by
    its id, which it keeps through pruning and grafting. Trees are equal when their shapes, tests
    and counts are, whatever their ids.

    Attributes:
        schema: The features and classes.
        ids: Each node's id.
        end: The node at position t has the branch ``t:end[t]``.
        feature: The position in the schema of the feature tested, or −1.
        threshold: Values up to it take the first branch. NaN where each value has a branch.
        unknown: The branch that an unknown value takes, or −1 for all of them, in shares.
        counts: Nodes × classes of training weight. A regression tree has one column.
        grower: What grew the tree, for methods that cross-validate.
    """

    schema: Schema
    ids: Ints = field(converter=read_only_ints)
    end: Ints = field(converter=read_only_ints)
    feature: Ints = field(converter=read_only_ints)
    threshold: Floats = field(converter=read_only_floats)
    unknown: Ints = field(converter=read_only_ints)
    counts: Floats = field(converter=read_only_floats)
    grower: Grower | None = None
    # Predictions, impurities and numbers of rows, where they do not follow from the counts.
    _values: Floats | None = field(default=None, converter=optional(read_only_floats))
    _impurity: Floats | None = field(default=None, converter=optional(read_only_floats))
    _rows: Ints | None = field(default=None, converter=optional(read_only_ints))
    _criterion: str = "entropy"
    _float32: bool = False  # Values are cast before they are compared, as in scikit-learn.
    _saw_unknowns: bool = False
    _too_fine: bool = False  # A cut parts training values that are equal as float32.
    _anonymous: bool = False  # Typed in without class or value names, which data then supplies.

    def __attrs_post_init__(self) -> None:
        check_sound(self)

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
        return int(self._links.depth.max())

    @cached_property
    def is_leaf(self) -> Bools:
        """A mask of the leaves."""
        return read_only(self.end == np.arange(1, self.n_nodes + 1))

    @cached_property
    def is_twig(self) -> Bools:
        """A mask of the internal nodes whose children are all leaves."""
        return read_only(
            ~self.is_leaf & (self.end - np.arange(self.n_nodes) == self._links.arity + 1)
        )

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
    def n(self) -> Floats:
        """Each node's training weight."""
        return read_only(self._summary[0])

    @property
    def errors(self) -> Floats:
        """Each node's training weight outside its majority class."""
        return read_only(self._summary[2])

    @cached_property
    def values(self) -> Floats:
        """What each node predicts: class shares, or one column of means.

        An empty node predicts as its parent.
        """
        if self._values is not None:
            return self._values
        if not self.n[0] > 0:
            return read_only(np.full(self.counts.shape, 1 / self.counts.shape[1]))
        return read_only(statistics.shares_of(self.counts)[self._filled])

    @cached_property
    def labels(self) -> Ints:
        """The position of each node's class. A tie goes to the first class."""
        if self._values is not None:
            return read_only(statistics.summarise(self._values)[1])
        return read_only(self._summary[1][self._filled])

    def position(self, node: int) -> int:
        """Where the node with this id stands in the arrays."""
        found = np.flatnonzero(self.ids == node) if isinstance(node, int | np.integer) else []
        if not len(found):
            raise DataError(f"the tree has no node {node!r}; its ids are in tree.ids")
        return int(found[0])

    def children(self, node: int) -> tuple[int, ...]:
        """The ids of a node's children, in the order of its test's outcomes."""
        return tuple(self.ids[self._children(self.position(node))].tolist())

    def branch(self, node: int) -> "Tree":
        """The branch under a node, as a tree of its own."""
        at, every = self.position(node), np.arange(self.n_nodes)
        return self._keep((at <= every) & (every < self.end[at]))

    def path(self, node: int) -> tuple[tuple[Any, int], ...]:
        """The label of the path to a node: a (test, branch) pair for each step.

        A test is (feature name, threshold or None), or the node's id if it has no feature.
        """
        from treesearch.tree.orders import path_label

        return path_label(self, self.position(node))

    def is_pruning_of(self, other: "Tree") -> bool:
        """≤P: each root-to-leaf label of this tree is a prefix of one in the other."""
        from treesearch.tree.orders import embeds

        return embeds(self, other, skipping=False)

    def is_grafting_of(self, other: "Tree") -> bool:
        """≤G: each root-to-leaf label of this tree is a subsequence of one in the other."""
        from treesearch.tree.orders import embeds

        return embeds(self, other, skipping=True)

    def cut(self, nodes: Iterable[int]) -> "Tree":
        """The tree in which the nodes with these ids are leaves."""
        return self._cut(self._mask(nodes))

    def recount(self, data: Data) -> "Tree":
        """The same tests, with the class counts of this data."""
        from treesearch.tree.recounting import recounted

        return recounted(self, data)

    def predict(self, X: Any) -> Array:
        """Each row's class, the first of equals, or its predicted number."""
        from treesearch.tree.prediction import encoded, predictions_for

        return predictions_for(*encoded(self, X))

    def predict_proba(self, X: Any) -> Floats:
        """Rows × classes. With unknown values, the shares of the leaves reached are merged."""
        from treesearch.tree.prediction import encoded, shares_for

        return shares_for(*encoded(self, X))

    def error(self, data: Data) -> float:
        """The weighted share of rows misclassified, or the mean squared error."""
        from treesearch.tree.prediction import mean_loss

        return mean_loss(self, data)

    def save(self, path: PathLike) -> None:
        """Write the tree as flat JSON, atomically. `load` reads it."""
        from treesearch.tree.storage import save

        save(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The nested form: ``counts``, and at a split ``children``, ``feature``, ``threshold``."""
        from treesearch.tree.nested import to_nested

        return to_nested(self)

    @staticmethod
    def from_dict(nested: Mapping[str, Any]) -> "Tree":
        """A tree from the nested form, which needs only ``counts`` and ``children``.

        >>> Tree.from_dict({"counts": [1, 5], "children": [{"counts": [1, 0]}, {"counts": [0, 5]}]})
        Tree(3 nodes, 2 leaves, depth 1)
        """
        from treesearch.tree.nested import from_nested

        return from_nested(nested)

    def __repr__(self) -> str:
        return f"Tree({self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth})"

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return self is other or (
            self._outline() == other._outline()
            and (self.schema, self._float32) == (other.schema, other._float32)
            and _tied(self.counts, other.counts)
            and (
                (self._values is None and other._values is None) or _tied(self.values, other.values)
            )
        )

    def _outline(self) -> tuple[bytes, ...]:
        cuts = np.where(np.isnan(self.threshold), -np.inf, self.threshold + 0.0)
        return self.end.tobytes(), self.feature.tobytes(), cuts.tobytes(), self.unknown.tobytes()

    @cached_property
    def _hash(self) -> int:
        return hash(self._outline())

    @cached_property
    def _links(self) -> shape.Links:
        return shape.links_of(self.end)

    @cached_property
    def _summary(self) -> tuple[Floats, Ints, Floats]:
        return statistics.summarise(self.counts)

    @property
    def _filled(self) -> Ints:
        return shape.nearest_filled(self._links.parent, self.n)

    @cached_property
    def _shares(self) -> Floats:
        """Each node's share of its parent's cases; equal shares under an empty parent."""
        parent, own = self._links.parent[1:], self.n[1:]
        total = np.bincount(parent, own, minlength=self.n_nodes)[parent]
        shares = np.divide(own, total, out=1 / self._links.arity[parent], where=total > 0)
        return read_only(np.append(1.0, shares))

    @cached_property
    def _tests(self) -> routing.Tests:
        if (self.feature[~self.is_leaf] < 0).any():
            raise DataError("a split of this tree names no feature, so rows cannot be sent down it")
        cut = read_only(routing.float32_cuts(self.threshold)) if self._float32 else self.threshold
        return routing.Tests(self.feature, cut, self.unknown, *self._links[2:])

    @property
    def _classes(self) -> Array:
        return label_array(self.schema.classes or ())

    def _children(self, at: int) -> Ints:
        links = self._links
        return links.kids[links.first[at] : links.first[at] + links.arity[at]]

    def _mask(self, nodes: Iterable[int]) -> Bools:
        wanted = list(nodes)
        for absent in set(wanted).difference(self.ids.tolist()):
            self.position(absent)
        return np.isin(self.ids, wanted)

    def _cut(self, mask: Bools) -> "Tree":
        return self._keep(shape.survivors(self.end, read_only(mask)))

    def _keep(self, keep: Bools) -> "Tree":
        """The marked nodes. One that loses all its descendants becomes a leaf."""
        at = np.flatnonzero(keep)
        end = np.cumsum(keep)[self.end[at] - 1]
        leaf = end == np.arange(1, len(at) + 1)
        return evolve(
            self,
            ids=self.ids[at],
            end=end,
            feature=np.where(leaf, -1, self.feature[at]),
            threshold=np.where(leaf, np.nan, self.threshold[at]),
            unknown=np.where(leaf, routing.SPREAD, self.unknown[at]),
            counts=self.counts.take(at, axis=0),
            values=None if self._values is None else self._values.take(at, axis=0),
            impurity=None if self._impurity is None else self._impurity[at],
            rows=None if self._rows is None else self._rows[at],
        )

    def _with_counts(self, counts: Floats) -> "Tree":
        return evolve(self, counts=counts, values=None, impurity=None, rows=None)


def check_tree(given: object) -> None:
    if not isinstance(given, Tree):
        stock = hasattr(given, "tree_") or hasattr(given, "estimators_")
        fix = "convert a fitted model with from_sklearn" if stock else "a result has it as .tree"
        raise DataError(f"expected a Tree, got {type(given).__name__}; {fix}")


def _tied(a: Floats, b: Floats) -> bool:
    return a.tobytes() == b.tobytes() or not differences(a, b).any()
