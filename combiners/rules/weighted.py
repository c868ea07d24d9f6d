"""Rules that give each member a weight, which is given or learned from its accuracy."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import ratio
from combiners.rules.voting import count_votes, total_points
from treesearch.core.errors import MethodError, check_choice
from treesearch.core.ties import differences
from treesearch.core.values import Floats, Ints


def _as_tuples(weights: object) -> object:
    """Return numbers as nested tuples, which hash. Anything else is left to be refused."""
    try:
        table = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        return weights
    if table.ndim == 2:
        return tuple(map(tuple, table.tolist()))
    return tuple(table.tolist()) if table.ndim == 1 else weights


def learned_weights(scheme: str, profile: Profile, truth: Ints, weights: Floats) -> Floats:
    """Return each member's weight, by "accuracy" or by "log-odds".

    The accuracy is p = (correct + 1)/(rows voted on + C). The log odds are ln((C − 1)p/(1 − p)),
    floored at 0. If no member is better than chance, each gets 1 in place of its log odds.
    ``weights`` are those of the rows.
    """
    n_classes = profile.n_classes
    votes_by_member = profile.votes().T
    right = np.array([weights @ (votes == truth) for votes in votes_by_member]) + 1
    voted = np.array([weights @ (votes >= 0) for votes in votes_by_member]) + n_classes
    if scheme == "accuracy":
        return ratio(right, voted)

    is_above_chance = differences(n_classes * right, voted) > 0
    if not is_above_chance.any():
        return np.ones(profile.n_members)
    wrong = np.array([weights @ ((votes != truth) & (votes >= 0)) for votes in votes_by_member])
    odds = (n_classes - 1) * right / (wrong + n_classes - 1)
    return np.log(np.where(is_above_chance, odds, 1.0))


@frozen
class WeightedRule(Rule):
    """A rule whose ``weights`` are numbers, or the name of a way to learn them."""

    weights: Any = field(default="accuracy", converter=_as_tuples)
    _per_class: ClassVar[bool] = False

    def __attrs_post_init__(self) -> None:
        name = f"the weights of {type(self).__name__}"
        if isinstance(self.weights, str):
            check_choice(name, self.weights, ("accuracy", "log-odds"))
        else:
            self._check_numbers(name)

    def _check_numbers(self, name: str) -> None:
        """Refuse given weights that are malformed, negative or all 0. Errors call them ``name``."""
        try:
            table = np.asarray(self.weights, dtype=np.float64)
        except (TypeError, ValueError):
            table = np.zeros(())  # It has no dimensions, so the next check refuses it.
        allowed_ndims = (1, 2) if self._per_class else (1,)
        if table.ndim not in allowed_ndims:
            raise MethodError(
                f"{name} must be 'accuracy', 'log-odds' or a number for each member; "
                f"got {self.weights!r}"
            )
        bad = np.argwhere(~np.isfinite(table) | (table < 0))
        if bad.size:
            raise MethodError(
                f"{name} must be finite and not negative; "
                f"member {bad[0, 0]} has {table[tuple(bad[0])]}"
            )
        if not table.any(axis=0).all():
            where = " for some class" if table.ndim == 2 else ""
            raise MethodError(f"{name} are all zero{where}; give a member a positive weight")

    @property
    def kind(self) -> str:
        return "trained" if isinstance(self.weights, str) else "fixed"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Floats:
        if isinstance(self.weights, str):
            return learned_weights(self.weights, profile, truth, weights)
        table = self._given_weights(profile.n_members)
        if table.shape[1:] not in ((), (profile.n_classes,)):
            raise MethodError(
                f"{type(self).__name__} has weights for {table.shape[1]} classes, but there are "
                f"{profile.n_classes}; give members × classes weights"
            )
        return table

    def support(self, profile: Profile, learned: Floats) -> Floats:
        supports = self._weigh(profile, learned)
        if self.kind == "trained" and not learned.all():
            # Where only members no better than chance speak, they vote plainly.
            rows = np.flatnonzero(~supports.any(axis=1))
            supports[rows] = self._weigh(profile.take(rows), np.ones(profile.n_members))
        return supports

    def _weigh(self, profile: Profile, weights: Floats) -> Floats:
        """Return rows × classes supports under these weights of the members."""
        raise NotImplementedError

    def _given_weights(self, members: int) -> Floats:
        if len(self.weights) != members:
            raise MethodError(
                f"{type(self).__name__} has {len(self.weights)} weights for {members} members; "
                "give one for each member"
            )
        return np.array(self.weights)

    def for_members(self, chosen: Sequence[int], pool: int) -> Self:
        narrowed = super().for_members(chosen, pool)
        if isinstance(self.weights, str):
            return narrowed
        table = self._given_weights(pool)[list(chosen)]
        # If every chosen member has the weight 0, they all count alike.
        return evolve(narrowed, weights=np.where(table.any(axis=0), table, 1.0))


@frozen
class WeightedMajority(WeightedRule):
    """The class with the greatest weight of votes.

    The support is Σ_t w_t·d_tj. ``weights`` is a number for each member, ``"accuracy"`` for
    p_t = (correct + 1)/(rows + C), or ``"log-odds"`` for ln((C − 1)p_t/(1 − p_t)), floored at 0.
    """

    weights: Any = field(default="log-odds", converter=_as_tuples)
    consumes: ClassVar[Level] = "labels"

    def _weigh(self, profile: Profile, weights: Floats) -> Floats:
        return count_votes(profile.votes(), profile.n_classes, weights)

    def cells_per_row(self, members: int, classes: int) -> int:
        return members + classes


@frozen
class WeightedBorda(WeightedRule):
    """The Borda count with each member's points times its weight.

    ``weights`` is as for `WeightedMajority`.
    """

    consumes: ClassVar[Level] = "ranks"

    def _weigh(self, profile: Profile, weights: Floats) -> Floats:
        return total_points(profile, weights)


@frozen
class WeightedMean(WeightedRule):
    """The mean of the supports, weighted by member or by member and class.

    The support is Σ_t w_tj·d_tj / Σ_t w_tj over the members that do not abstain. ``weights`` is
    as for `WeightedMajority`, or a table of members × classes.
    """

    _per_class: ClassVar[bool] = True

    def _weigh(self, profile: Profile, weights: Floats) -> Floats:
        table = weights.reshape(profile.n_members, -1)
        totals = np.einsum("rtc,tc->rc", profile.outputs("supports"), table)
        return ratio(totals, profile.present() @ table)
