"""Dynamic rules that weigh each member by how it did on a row's nearest neighbours."""

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import ratio
from combiners.rules.voting import count_votes
from treesearch.core.errors import MethodError, check_choice, check_whole, validator
from treesearch.core.ties import differences
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.embedding import Embedding


@frozen(eq=False)
class Reference:
    """The rows that a rule was fitted to, indexed for finding neighbours."""

    embed: Embedding
    index: Any
    votes: Array
    truth: Ints
    weights: Floats


@frozen(eq=False)
class _Region:
    """Rows × neighbours × members, the nearest neighbour first."""

    right: Bools
    same_vote: Bools
    weights: Floats

    def total(self, mask: Bools) -> Floats:
        return np.asarray(np.einsum("rk,rkt->rt", self.weights, mask))


def _is_flat(X: Any) -> bool:
    return (np.ndim(X[:1]) if isinstance(X, list | tuple) else getattr(X, "ndim", 2)) == 1


@frozen
class _Local(Rule):
    k: int = field(default=7, validator=validator(check_whole, 1))
    standardize: bool = field(default=True, validator=validator(check_choice, (True, False)))
    consumes: ClassVar[Level] = "labels"
    kind: ClassVar[str] = "dynamic"
    _only_the_best: ClassVar[bool] = True

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Reference:
        from sklearn.neighbors import NearestNeighbors

        if _is_flat(profile.X):
            raise MethodError(
                f"{self} finds neighbours in a table of features, and X is one column of items "
                "such as texts; put the vectoriser before the ensemble, or use another rule"
            )
        embed = Embedding.of(profile.X, weights, standardize=self.standardize)
        index = NearestNeighbors(n_neighbors=min(self.k, profile.n_rows)).fit(embed(profile.X))
        return Reference(embed, index, profile.votes(), truth, weights)

    def support(self, profile: Profile, learned: Reference) -> Floats:
        near = learned.index.kneighbors(learned.embed(profile.X), return_distance=False)
        votes, theirs = profile.votes(), learned.votes[near]
        right = theirs == learned.truth[near][..., None]
        region = _Region(right, theirs == votes[:, None], learned.weights[near])
        competence = self._competence(region) * (votes >= 0)
        top = competence.max(axis=1, keepdims=True)
        if self._only_the_best:
            competence = (differences(competence, top) == 0).astype(np.float64)
        return count_votes(votes, profile.n_classes, np.where(top > 0, competence, 1.0))

    def _competence(self, region: _Region) -> Floats:
        raise NotImplementedError

    def cells_per_row(self, members: int, classes: int) -> int:
        return members * self.k + classes


@frozen
class LocalAccuracy(_Local):
    """The vote of the member that is most accurate on the row's k nearest neighbours.

    Members that tie all vote, and the support counts those votes. Distances are Euclidean,
    over features that are scaled to unit variance unless ``standardize`` is False.
    """

    def _competence(self, region: _Region) -> Floats:
        return region.total(region.right)


@frozen
class LocalClassAccuracy(_Local):
    """The vote of the member that is most often right nearby when it votes as it does now.

    Of the k neighbours that a member gave this row's label, its competence is the share that
    it got right, or 0 if there are none. The rest is as for `LocalAccuracy`.
    """

    def _competence(self, region: _Region) -> Floats:
        return ratio(region.total(region.right & region.same_vote), region.total(region.same_vote))


@frozen
class KnoraE(_Local):
    """KNORA-Eliminate: the votes of the members that get all k nearest neighbours right.

    If none does, k shrinks until one does; at 0 all vote. Distances are as for `LocalAccuracy`.
    """

    def _competence(self, region: _Region) -> Floats:
        unbroken = np.logical_and.accumulate(region.right, axis=1)
        return np.asarray(unbroken.sum(axis=1), dtype=np.float64)


@frozen
class KnoraU(_Local):
    """KNORA-Union: each member has a vote for each of the k nearest neighbours it gets right.

    If none gets any right, all vote plainly. Distances are as for `LocalAccuracy`.
    """

    _only_the_best: ClassVar[bool] = False

    def _competence(self, region: _Region) -> Floats:
        return region.total(region.right)
