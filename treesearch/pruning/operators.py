"""The protocol of operators, and those that simplify."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, ClassVar, Protocol, TypeAlias, cast, runtime_checkable

import numpy as np
from attrs import frozen

from treesearch.core.declarations import declared
from treesearch.core.errors import MethodError, check_choice
from treesearch.core.values import Bools
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import needs_of
from treesearch.growing.c45 import C45
from treesearch.growing.split_scores import SMALL
from treesearch.tree.tree import Tree

Form: TypeAlias = tuple[str | None, str | None]
"""An operator's declared ``effect`` and ``where``."""

EFFECTS = ("cut", "graft", "shrink", "rewrite")
SITES: dict[str, Callable[[Tree], Bools]] = {
    "splits": lambda tree: ~tree.is_leaf,
    "twigs": lambda tree: tree.is_twig,
    "forks": lambda tree: ~tree.is_leaf & ~tree.is_twig,
}


@runtime_checkable
class Operator(Protocol):
    """A way to change a tree at a node, which may be a leaf.

    It may declare these, as attributes. A subclass that overrides ``sites`` or ``apply`` must
    declare again what concerns that method.

    - ``effect``: "shrink", the default, if the branch loses nodes; "rewrite" if it need not;
      "cut" or "graft" if ``apply`` does just what that of `Prune` or `Graft` does.
    - ``where``: "splits", "twigs" or "forks" (the splits that are no twigs), if ``sites`` is that.
    - ``local``: True if its moves at a node depend only on that node's branch and the path to it.
      A search then asks again only along the path of each move that it takes.
    - ``needs``: "train" or "holdout", for those rows as the last argument of ``apply``. With both,
      or with "evidence" among them, that argument is the whole `Evidence`.
    - ``largest``: True if its effect is "graft", and it grafts only the heaviest child.
    - ``task``: "classification" or "regression", if it suits only one.
    """

    @property
    def name(self) -> str:
        """What its edges are called."""

    def sites(self, tree: Tree) -> Bools:
        """A mask of the nodes at which it applies."""

    def apply(self, tree: Tree, node: int, data: Any, /) -> Iterable[Tree]:
        """The trees that it makes at the node with this id, changing only that branch."""


def effect_of(operator: Operator) -> str | None:
    """The operator's declared ``effect``, or None.

    "rewrite" promises nothing, so it also holds for a wrapper that replaces ``apply``.
    """
    if declared(operator, "effect") == "rewrite":
        return "rewrite"
    effect = declared(operator, "effect", about="apply")
    if effect not in EFFECTS and effect is not None:  # Wording the message is the slow part.
        check_choice(f"the effect of {operator!r}", effect, (None, *EFFECTS))
    return cast(str | None, effect)


def where_of(operator: Operator) -> str | None:
    """The operator's declared ``where``, or None."""
    where = declared(operator, "where", about="sites")
    if where not in tuple(SITES) and where is not None:
        check_choice(f"where {operator!r} applies", where, (None, *SITES))
    return cast(str | None, where)


def is_cut(operator: Operator) -> bool:
    """Whether an operator only makes leaves, so that its moves are scored without being made."""
    return effect_of(operator) == "cut"


def may_only_cut(operator: Operator) -> bool:
    """Whether an operator seems to do nothing but make leaves.

    One that declares no effect is tried on a small made-up tree, unless it needs data, for which
    the answer is no. If it fails on that tree the answer is yes, and the search checks each move.
    """
    if effect_of(operator) is not None:
        return is_cut(operator)
    if needs_of(operator):
        return False
    try:
        return cuts_throughout(operator, _small_tree(), None)
    except Exception:  # It may be tied to the user's own features.
        return True


def cuts_throughout(operator: Operator, tree: Tree, data: object) -> bool:
    """Whether an operator makes a leaf, and nothing else, of each split that is among its sites."""
    sites = np.logical_and(operator.sites(tree), ~tree.is_leaf)
    nodes = tree.ids[sites].tolist()
    return all(list(operator.apply(tree, node, data)) == [tree.cut([node])] for node in nodes)


@cache
def _small_tree() -> Tree:
    """A tree of a few splits on which to try operators. Its three classes come in runs of four."""
    rows = [[x] for x in range(24)]
    return C45()(Dataset.from_xy(rows, [x // 4 % 3 for x in range(24)]))


def grafts_only_largest(operator: Operator) -> bool:
    return bool(declared(operator, "largest"))


def rewrites(operator: Operator) -> bool:
    return effect_of(operator) == "rewrite"


def is_local(operator: Operator) -> bool:
    """Whether its moves at a node depend only on that node's branch and the path to it."""
    has_local_effect = effect_of(operator) in ("cut", "graft")
    applies_locally = has_local_effect or declared(operator, "local", about="apply")
    return has_local_sites(operator) and bool(applies_locally)


def has_local_sites(operator: Operator) -> bool:
    return bool(where_of(operator) or declared(operator, "local", about="sites"))


def form_of(operator: Operator) -> Form:
    """What kernels know an operator by."""
    return effect_of(operator), where_of(operator)


CUT = ("cut", "splits")
CUT_TWIG = ("cut", "twigs")
CUT_SOME = ("cut", None)  # It cuts at sites of its own.
GRAFT = ("graft", "forks")


@frozen
class Prune:
    """Any-depth pruning: make a leaf of any internal node."""

    name: ClassVar[str] = "prune"
    effect: ClassVar[str] = "cut"
    where: ClassVar[str] = "splits"
    any_columns: ClassVar[bool] = True

    def sites(self, tree: Tree) -> Bools:
        return ~tree.is_leaf

    def apply(self, tree: Tree, node: int, train: Dataset | None) -> Iterator[Tree]:
        yield tree.cut([node])


@frozen
class PruneOneStep(Prune):
    """One-step pruning: make a leaf of a node whose children are all leaves."""

    where: ClassVar[str] = "twigs"
    any_columns: ClassVar[bool] = True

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
    effect: ClassVar[str] = "graft"
    where: ClassVar[str] = "forks"
    needs: ClassVar[str] = "train"
    task: ClassVar[str] = "classification"
    any_columns: ClassVar[bool] = True

    def sites(self, tree: Tree) -> Bools:
        return ~tree.is_leaf & ~tree.is_twig

    def apply(self, tree: Tree, node: int, train: Dataset | None) -> Iterator[Tree]:
        if train is None:
            raise MethodError(f'{self!r} needs train=; a wrapper must declare needs = "train"')
        children = tree.children_at(tree.position(node))
        if self.largest and len(children):
            weights = tree.n[children]
            children = children[weights > weights.max() - SMALL][-1:]
        for child in children[~tree.is_leaf[children]]:
            yield tree.graft(node, tree.ids[child], train)
