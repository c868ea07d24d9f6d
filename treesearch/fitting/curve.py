"""Size against score, for the models that a selection weighed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Generic, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.fitting.candidates import Candidates, Listed, Scores, Shortlist
from treesearch.fitting.models import M
from treesearch.metrics.metric import Metric, as_loss
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

_MOST_PICKLED = 100
_RETURNED = -1
"""In place of a candidate's position: the model that was returned, which no search passed."""


@frozen(eq=False, repr=False)
class Curve(Generic[M]):
    """The models that a search passed, each with its score on rows that it was not fitted to.

    The best of many such scores is itself a little optimistic. If the method has a teacher or
    last steps, a pickle keeps at most 100 of the trees.

    Attributes:
        leaves: Each model's size, rising.
        scores: The metric on the holdout or, by cross-validation, of the folds' matching models.
        standard_errors: Those of the scores.
        metric: What was measured.
        chosen: The position of the model that was returned.
        reason: Why it was chosen, in words, unless a selection of your own chose it.
    """

    leaves: Ints
    scores: Floats
    standard_errors: Floats
    metric: Metric
    chosen: int
    _trees: Candidates[M] = field()
    _positions: Ints = field()
    _returned: M | None = field(default=None)
    reason: str = ""

    def tree(self, leaves: int) -> M:
        """The best tree of the largest size that is at most this."""
        within = self.leaves <= leaves
        if not within.any():
            raise DataError(f"no tree has at most {leaves} leaves; the least has {self.leaves[0]}")
        of_that_size = np.flatnonzero(self.leaves == self.leaves[within].max())
        losses = as_loss(self.metric, self.scores[of_that_size])
        return self[of_that_size[losses.argmin()]]

    def to_frame(self) -> pd.DataFrame:
        """A row for each tree."""
        import pandas as pd

        columns = {"leaves": self.leaves, self.metric.name: self.scores}
        chosen = np.arange(len(self)) == self.chosen
        return pd.DataFrame({**columns, "standard_error": self.standard_errors, "chosen": chosen})

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle finished trees in place of a shortlist, whose last steps hold training rows."""
        kept = np.arange(len(self))
        models: tuple[object, ...] = self._trees, self._positions, self._returned
        if isinstance(self._trees, Shortlist):
            if len(self) > _MOST_PICKLED:
                spread = np.geomspace(1, len(self), _MOST_PICKLED).round().astype(np.int64) - 1
                kept = np.union1d(spread, [self.chosen])
            finished = [self[index] for index in kept.tolist()]
            trees = Listed([tree for tree in finished if isinstance(tree, Tree)])
            models = trees, np.arange(len(kept)), None
        columns = self.leaves[kept], self.scores[kept], self.standard_errors[kept]
        chosen = int(np.searchsorted(kept, self.chosen))
        return Curve, (*columns, self.metric, chosen, *models, self.reason)

    def __len__(self) -> int:
        return len(self.leaves)

    def __getitem__(self, index: int) -> M:
        position = int(self._positions[index])
        if position == _RETURNED and self._returned is not None:
            return self._returned
        return self._trees[position]

    def __repr__(self) -> str:
        sizes = f"{self.leaves[0]} to {self.leaves[-1]} leaves"
        return f"Curve({self.metric.name} of {len(self)} trees, from {sizes})"


class Validation(NamedTuple):
    """How validation rows decided the result of a search, for a trace that has no `Curve`.

    Attributes:
        metric: What was measured.
        by_state: The score of each state of the search, if those rows scored that very search.
        points: Sizes with their scores and standard errors, by rising size.
        chosen: The point that was chosen, if it has a score.
        large_score: The score of the model that was compressed, unless it has seen the rows.
        max_size: The limit on size, if there is one.
        reason: The budget, and why the result was chosen, in words.
    """

    metric: Metric
    by_state: Mapping[Hashable, float]
    points: list[tuple[int, float, float]]
    chosen: tuple[int, float] | None
    large_score: float | None
    max_size: int | None
    reason: str


def curve_of(
    shortlist: Shortlist[M], scores: Scores, pick: int, shrunk: M | None
) -> Curve[M] | None:
    """The curve of a selection's scores, with the model that is returned marked as chosen.

    ``shrunk`` is that model, if the pick had to be changed to keep the limits. There is no
    curve if a user's selection picked a candidate that was not scored.
    """
    positions, means, errors = scores.positions, scores.means, scores.standard_errors
    sizes = shortlist.sizes[positions]
    chosen = pick
    if isinstance(shrunk, Tree):
        # The changed tree may equal another candidate. If not, it gets a point of its own.
        equals = (at for at in positions[sizes == shrunk.n_leaves] if shortlist[at] == shrunk)
        chosen = next(equals, _RETURNED)
        if chosen == _RETURNED:
            mean, error = scores.rescore(pick)
            positions = np.append(positions, _RETURNED)
            sizes = np.append(sizes, shrunk.n_leaves)
            means = np.append(means, mean)
            errors = np.append(errors, error)
    if chosen not in positions:
        return None
    order = np.argsort(sizes, kind="stable")
    place = int(np.flatnonzero(positions[order] == chosen)[0])
    # A shortlist holds the rows, which a fitted model should not keep without need.
    models = shortlist.passed.models if shortlist.is_unchanged else shortlist
    columns = sizes[order], means[order], errors[order]
    reason = _reason_for(pick, scores, int(shortlist.sizes[pick]), is_changed=shrunk is not None)
    return Curve(*columns, scores.metric, place, models, positions[order], shrunk, reason)


def _reason_for(pick: int, scores: Scores, size: int, *, is_changed: bool) -> str:
    """Why the built-in selection picked this candidate, or "" if a wrapper overruled it."""
    if scores.pick is None:
        return ""
    built_in_pick, why = scores.pick
    if built_in_pick != pick:
        return ""
    reason = f"The selection picked the candidate of size {size:,}. {why}"
    if is_changed:
        reason += " It was then changed to keep a limit or a constraint."
    return reason


def losses_along(curve: Curve[Tree], rows: Dataset) -> Floats:
    """The summed error on some rows of every tree that was passed."""
    return curve._trees.losses(rows)[0]


def with_each_tree(curve: Curve[Tree], change: Callable[[Tree], Tree]) -> Curve[Tree]:
    """The same curve, with its trees put in another form."""
    trees = Listed([change(curve[index]) for index in range(len(curve))])
    return evolve(curve, trees=trees, positions=np.arange(len(curve)), returned=None)
