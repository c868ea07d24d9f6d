"""The grower of binary trees with sets of values."""

from typing import ClassVar

from attrs import evolve, field, frozen

from treesearch.core.errors import DataError, check_number, check_whole, validator
from treesearch.data.dataset import Data, as_dataset
from treesearch.growing.alternatives import Alternatives, Stopping
from treesearch.growing.binning import Bins
from treesearch.tree.tree import Tree


@frozen
class Binary:
    """Grows binary trees for classes or numbers, by Gini index or squared error. Call it on data.

    A numeric feature is cut between up to 255 quantile bins. A nominal one is parted into two sets
    of values, and is penalised for what so many values would gain by chance; beyond its 254
    commonest, the values stay together. Missing values take whichever branch suits them.

    Attributes:
        min_leaf: The least weight in a leaf.
        max_depth: The most tests on a path, or None.

    >>> Binary(min_leaf=1)(([["a"], ["b"], ["c"]] * 9, [0, 1, 0] * 9)).n_leaves
    2
    """

    min_leaf: float = field(default=2, validator=validator(check_number, 0, strict=True))
    max_depth: int | None = field(default=None, validator=validator(check_whole, 0, optional=True))
    any_columns: ClassVar[bool] = True

    def __call__(self, data: Data) -> Tree:
        data = as_dataset(data)
        if not len(data):
            raise DataError("the table has no rows; give at least one")
        max_depth = -1 if self.max_depth is None else int(self.max_depth)
        stopping = Stopping(float(self.min_leaf), max_depth, least_gain=0.0)
        return evolve(Alternatives(data, Bins(data), (), stopping).greedy(), grower=self)
