"""Fixed rules that count votes or points."""

from typing import ClassVar

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import Rule
from treesearch.core.errors import DataError, check_number, validator
from treesearch.core.ties import differences
from treesearch.core.values import Array, Bools, Floats, read_only_floats


def count_votes(votes: Array, classes: int, weights: Floats | None = None) -> Floats:
    """Rows × classes totals. The weights are per member, or per row and member."""
    from combiners.kernels import tally

    members = votes.shape[1]
    if weights is None:
        weights = np.ones(members)
    weights = read_only_floats(np.atleast_2d(weights))
    if weights.shape not in ((1, members), votes.shape):  # The kernel would read past their end.
        raise DataError(
            f"weights of shape {weights.shape} do not suit {members} members; "
            "fit the rule to a profile of the same members"
        )
    return tally(votes, weights, classes)


def total_points(profile: Profile, weights: Floats) -> Floats:
    """Return rows × classes: the weighted sum of the members' Borda points."""
    # With one class, first place earns C − 1 = 0, which would read as a rejection.
    points = profile.outputs("ranks" if profile.n_classes > 1 else "labels")
    return weights @ points


@frozen
class Plurality(Rule):
    """The class with the most votes.

    The support is Σ_t d_tj, where d_tj is 1 if member t votes for class j.
    """

    consumes: ClassVar[Level] = "labels"
    adds_up: ClassVar[bool] = True

    def support(self, profile: Profile, learned: object) -> Floats:
        return count_votes(profile.votes(), profile.n_classes)

    def cells_per_row(self, members: int, classes: int) -> int:
        return members + classes


@frozen
class _Quorum(Plurality):
    """Plurality, which rejects a row unless the winner has enough votes."""

    def _enough(self, votes: Floats, members: int) -> Bools:
        """Say for each row whether the winner's votes, out of so many members, are enough."""
        raise NotImplementedError

    def evidence(self, profile: Profile, learned: object) -> Floats:
        votes = self.support(profile, learned)
        most_votes = votes.max(axis=1, keepdims=True)
        return votes * self._enough(most_votes, profile.n_members)


@frozen
class Majority(_Quorum):
    """The class with more than half of the votes, or else a rejection.

    The support is the number of votes. Abstainers count among the members.
    """

    def _enough(self, votes: Floats, members: int) -> Bools:
        return votes > members / 2


@frozen
class Unanimous(_Quorum):
    """The class that every member votes for, or else a rejection.

    The support is the number of votes. One abstainer is enough to reject a row.
    """

    def _enough(self, votes: Floats, members: int) -> Bools:
        return votes >= members


@frozen
class ThresholdVote(_Quorum):
    """The class with the most votes if it has a given share of them, or else a rejection.

    It needs at least ``threshold`` × T votes, where T counts abstainers too.
    """

    threshold: float = field(default=2 / 3, validator=validator(check_number, 0, 1))

    def _enough(self, votes: Floats, members: int) -> Bools:
        return differences(votes, self.threshold * members) >= 0


@frozen
class Borda(Rule):
    """The class with the most points, each member giving points by its ranking.

    Of C classes, place i earns C − i, and tied places share their points. On bare labels it
    decides as plurality does.
    """

    consumes: ClassVar[Level] = "ranks"
    adds_up: ClassVar[bool] = True

    def support(self, profile: Profile, learned: object) -> Floats:
        return total_points(profile, np.ones(profile.n_members))
