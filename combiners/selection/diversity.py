"""Scoring a committee by how much its members differ, pair by pair."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from attrs import frozen

from combiners.selection.operators import Members
from combiners.selection.scoring import MemberPool
from combiners.selection.space import Scorer
from treesearch.core.ties import differences
from treesearch.core.values import Bools, Floats


def _share_with_both(pool: MemberPool, first: Bools, second: Bools) -> Floats:
    """Return members × members: the weighted share of rows on which two masks both hold.

    The masks are rows × members. Cell (i, j) takes member i from ``first`` and j from ``second``.
    """
    return np.asarray((first.T * pool.weights) @ second / pool.weights.sum())


class _PairOutcomes(NamedTuple):
    """Members × members: the shares of rows that both, only the first, and neither get right."""

    both: Floats
    only_first: Floats
    neither: Floats


def _outcomes(pool: MemberPool) -> _PairOutcomes:
    right = pool.profile.votes() == pool.truth[:, None]
    return _PairOutcomes(
        both=_share_with_both(pool, right, right),
        only_first=_share_with_both(pool, right, ~right),
        neither=_share_with_both(pool, ~right, ~right),
    )


def _q(pool: MemberPool) -> Floats:
    """Yule's Q for each pair of members. At 0/0 it is 1 if the two err on the same rows, else 0."""
    both, only_first, neither = _outcomes(pool)
    only_second = only_first.T
    alike = both * neither
    unlike = only_first * only_second
    q: Floats = (only_first + only_second == 0).astype(np.float64)
    np.divide(differences(alike, unlike), alike + unlike, out=q, where=alike + unlike > 0)
    return q


def _kappa(pool: MemberPool) -> Floats:
    """Cohen's κ between the two members' labels, abstention being one more. At 0/0 it is 1."""
    votes = pool.profile.votes()
    agreement = np.zeros((pool.profile.n_members, pool.profile.n_members))
    by_chance = np.zeros_like(agreement)
    for label in np.unique(votes):
        shares = _share_with_both(pool, votes == label, votes == label)
        agreement += shares
        by_chance += np.outer(shares.diagonal(), shares.diagonal())
    beyond_chance = differences(agreement, by_chance)
    most_possible = differences(1.0, by_chance)
    kappa = np.ones_like(most_possible)
    return np.divide(beyond_chance, most_possible, out=kappa, where=most_possible > 0)


def _disagreement(pool: MemberPool) -> Floats:
    """The share of rows on which exactly one of the two is right."""
    only_first = _outcomes(pool).only_first
    return only_first + only_first.T


DIVERSITIES: dict[str, Callable[[MemberPool], Floats]] = {
    "q": lambda pool: -_q(pool),
    "kappa": lambda pool: -_kappa(pool),
    "disagreement": _disagreement,
    "double-fault": lambda pool: -_outcomes(pool).neither,
}
"""Members × members tables, signed so that higher is more diverse."""
WITHOUT_TRUTH = ("kappa",)
"""The diversities that read only the members' labels."""


@frozen(eq=False)
class PairwiseMean(Scorer):
    """The mean of a table over the committee's pairs. A lone member is paired with itself."""

    table: Floats

    def value(self, members: Members) -> float:
        if len(members) == 1:
            return float(self.table[members[0], members[0]])
        pairs = self.table[np.ix_(members, members)]
        np.fill_diagonal(pairs, 0)
        return float(pairs.sum() / (len(members) * (len(members) - 1)))
