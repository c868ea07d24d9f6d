"""Size against score, for the trees that a selection weighed."""

from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.metrics.metric import Metric, as_loss
from treesearch.pruning.candidates import Finished, Listed
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

_PICKLED = 100


@frozen(eq=False, repr=False)
class Curve:
    """The trees that a search passed, each with its score on rows that it was not fitted to.

    The best of many such scores is itself a little optimistic. If the method has a teacher or
    last steps, a pickle keeps at most 100 of the trees.

    Attributes:
        leaves: Each tree's size, rising.
        scores: The metric on the holdout or, by cross-validation, of the folds' matching trees.
        standard_errors: Those of the scores.
        metric: What was measured.
        chosen: The position of the tree that the selection picked.
    """

    leaves: Ints
    scores: Floats
    standard_errors: Floats
    metric: Metric
    chosen: int
    _trees: Any = field()
    _positions: Ints = field()

    def tree(self, leaves: int) -> Tree:
        """The best tree of the largest size that is at most this."""
        if not (within := self.leaves <= leaves).any():
            raise DataError(f"no tree has at most {leaves} leaves; the least has {self.leaves[0]}")
        same = np.flatnonzero(self.leaves == self.leaves[within].max())
        return self[same[as_loss(self.metric, self.scores[same]).argmin()]]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each tree."""
        import pandas as pd

        columns = {"leaves": self.leaves, self.metric.name: self.scores}
        chosen = np.arange(len(self)) == self.chosen
        return pd.DataFrame({**columns, "standard_error": self.standard_errors, "chosen": chosen})

    def __reduce__(self) -> tuple[Any, ...]:
        """Last steps hold the training rows, so a pickle takes their trees instead."""
        kept = np.arange(len(self))
        trees = self._trees
        positions = self._positions
        if isinstance(trees, Finished):
            spread = np.geomspace(1, len(self), _PICKLED).round().astype(np.int64) - 1
            kept = kept if len(self) <= _PICKLED else np.union1d(spread, [self.chosen])
            trees = Listed([self[index] for index in kept.tolist()])
            positions = np.arange(len(kept))
        columns = (own[kept] for own in (self.leaves, self.scores, self.standard_errors))
        chosen = int(np.searchsorted(kept, self.chosen))
        return Curve, (*columns, self.metric, chosen, trees, positions)

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, index: int) -> Tree:
        tree: Tree = self._trees[int(self._positions[index])]
        return tree

    def __repr__(self) -> str:
        sizes = f"{self.leaves[0]} to {self.leaves[-1]} leaves"
        return f"Curve({self.metric.name} of {len(self)} trees, from {sizes})"


def losses_along(curve: Curve, rows: Dataset) -> Floats:
    """The summed error on some rows of every tree that was passed."""
    losses: Floats = curve._trees.losses(rows)[0]
    return losses
