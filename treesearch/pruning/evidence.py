"""The data that a method may draw on besides the tree."""

from functools import cached_property
from typing import Any

import numpy as np
from attrs import Factory, evolve, field, frozen

from treesearch.core.errors import DataError, MethodError, check_choice
from treesearch.data.dataset import Data, Dataset, conform
from treesearch.growing.cart import Cart
from treesearch.tree.naming import named_after
from treesearch.tree.tree import Grower, Tree

NEEDS = ("train", "holdout", "folds", "evidence")


@frozen(eq=False)
class Evidence:
    """The tree that a search starts from, and data in its order and codes.

    Attributes:
        tree: The tree to be pruned.
        train: The rows that it was grown from, if given.
        holdout: Rows that it has not seen, if given.
        grower: What grows more trees like it.
        cv: A number of folds or explicit splits of ``train``, in place of a selection's own.
        seed: The seed of any random division.
        unpruned: The tree that the method was given. In a chain's later stages, ``tree`` is not.
    """

    tree: Tree
    train: Dataset | None = None
    holdout: Dataset | None = None
    grower: Grower | None = None
    cv: Any = None
    seed: int = 0
    unpruned: Tree = field(default=Factory(lambda self: self.tree, takes_self=True), repr=False)

    @cached_property
    def counted(self) -> Dataset:
        """``train`` with the weights that the tree counted, class weights included.

        Operators mix old counts with new ones, so both must come from the same cases.
        """
        if self.train is None:
            raise MethodError("a part reads the training rows; give train=, and declare its needs")
        return self.train if self.tree.schema.is_regression else _counted(self.unpruned, self.train)


def _counted(tree: Tree, train: Dataset) -> Dataset:
    root, rows = tree.counts[0], tree.recorded.rows
    totals = np.bincount(train.y, train.weights, minlength=len(root))
    if len(totals) == len(root):
        if (np.abs(totals - root) <= 1e-8 + 1e-5 * root).all():
            return train
        weighted = isinstance(tree.grower, Cart) and dict(tree.grower.settings).get("class_weight")
        if weighted and rows is not None and rows[0] == (root[train.y] > 0).sum():
            return evolve(train, weights=train.weights * root[train.y] / totals[train.y])
    raise DataError(
        f"train= has the class counts {totals[:8].round(2).tolist()}, but the tree has "
        f"{root[:8].round(2).tolist()}; give the rows and weights that it was grown from, or "
        "prune tree.recount(train). In a study, change labels with noise=, not in the grower"
    )


def needs_of(part: object) -> frozenset[str]:
    """What a part declares in ``needs``: nothing, one word, or several."""
    if not (needs := getattr(part, "needs", None)):
        return frozenset()
    words = frozenset([needs] if isinstance(needs, str) else needs)
    for word in words.difference(NEEDS):
        check_choice(f"the needs of {part!r}", word, NEEDS)
    return words


def gather(tree: Tree, train: Data | None, holdout: Data | None, **settings: Any) -> Evidence:
    tree = named_after(named_after(tree, train), holdout)
    seen, unseen = (None if d is None else conform(tree.schema, d) for d in (train, holdout))
    return Evidence(tree, seen, unseen, **settings)
