"""The data that a method may draw on besides the tree."""

from functools import cached_property
from typing import Any

from attrs import Factory, frozen

from treesearch.data.dataset import Data, Dataset, conform
from treesearch.tree.naming import named_after
from treesearch.tree.recounting import as_counted
from treesearch.tree.tree import Grower, Tree


@frozen(eq=False)
class Evidence:
    """The tree that a search starts from, and data in its order and codes.

    Attributes:
        tree: The unpruned tree.
        train: The rows that it was grown from, if given.
        holdout: Rows that it has not seen, if given.
        grower: What grows more trees like it.
        cv: A number of folds or explicit splits of ``train``, in place of a selection's own.
        seed: The seed of any random division.
    """

    tree: Tree
    train: Dataset | None = None
    holdout: Dataset | None = None
    grower: Grower | None = None
    cv: Any = None
    seed: int = 0
    _full: Tree = Factory(lambda self: self.tree, takes_self=True)  # Outlasts a chain's stages.

    @cached_property
    def _counted(self) -> Dataset | None:
        """``train`` as operators need it."""
        if self.train is None or self.tree.schema.is_regression:
            return self.train
        return as_counted(self._full, self.train)


def gather(tree: Tree, train: Data | None, holdout: Data | None, **settings: Any) -> Evidence:
    tree = named_after(named_after(tree, train), holdout)
    seen, unseen = (None if d is None else conform(tree.schema, d) for d in (train, holdout))
    return Evidence(tree, seen, unseen, **settings)
