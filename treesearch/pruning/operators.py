"""The operators, which make the edges of the space."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Protocol, runtime_checkable

from attrs import frozen

from treesearch.core.arrays import Bools
from treesearch.data.dataset import Dataset
from treesearch.tree.recounting import grafted
from treesearch.tree.splits import SMALL
from treesearch.tree.tree import Tree


@runtime_checkable
class Operator(Protocol):
    """A way to simplify a tree at a node.

    To limit where cuts are made, subclass `Prune` and override ``sites``. An operator that reads
    the training rows has ``needs = "train"``.
    """

    @property
    def name(self) -> str:
        """What its edges are called."""

    def sites(self, tree: Tree) -> Bools:
        """A mask of the nodes at which it applies."""

    def apply(self, tree: Tree, node: int, train: Dataset | None) -> Iterable[Tree]:
        """The smaller trees that it makes at the node with this id, changing only that branch."""


@frozen
class Prune:
    """Any-depth pruning: make a leaf of any internal node."""

    name: ClassVar[str] = "prune"

    def sites(self, tree: Tree) -> Bools:
        return ~tree.is_leaf

    def apply(self, tree: Tree, node: int, train: Dataset | None) -> Iterator[Tree]:
        yield tree.cut([node])


@frozen
class PruneOneStep(Prune):
    """One-step pruning: make a leaf of a node whose children are all leaves."""

    def sites(self, tree: Tree) -> Bools:
        return tree.is_twig


@frozen
class Graft:
    """Put a child's branch in its parent's place, and recount it from the training rows.

    A child that is a leaf is not grafted, since that is pruning.

    Attributes:
        largest: Graft only the heaviest child, the last of equals, as C4.5 does.
    """

    largest: bool = False
    name: ClassVar[str] = "graft"
    needs: ClassVar[str] = "train"

    def sites(self, tree: Tree) -> Bools:
        return ~tree.is_leaf & ~tree.is_twig

    def apply(self, tree: Tree, node: int, train: Dataset | None) -> Iterator[Tree]:
        assert train is not None
        at = tree.position(node)
        children = tree._children(at)
        if self.largest:
            weights = tree.n[children]
            children = children[weights > weights.max() - SMALL][-1:]
        for child in children[~tree.is_leaf[children]]:
            yield grafted(tree, at, int(child), train)
