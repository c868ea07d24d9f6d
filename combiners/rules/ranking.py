"""Averaging ranks across rows, which ignores how each member is calibrated."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import ratio
from treesearch.core.values import Floats, Ints


@frozen(eq=False)
class Distribution:
    """The supports that a member gave a class, rising, and the scaled rank of each."""

    levels: Floats
    ranks: Floats

    @classmethod
    def of(cls, supports: Floats, weights: Floats) -> "Distribution":
        if not len(supports):  # The member always abstained.
            return cls(np.zeros(1), np.full(1, 0.5))
        levels, level_of_row = np.unique(supports, return_inverse=True)
        totals = np.bincount(level_of_row, weights)
        middle_ranks = np.cumsum(totals) - totals / 2
        return cls(levels, middle_ranks / totals.sum())

    def __call__(self, supports: Floats) -> Floats:
        """Return the ranks of new supports, interpolated between the levels."""
        order = supports.argsort()  # In order, the lookups in a long table stay in the cache.
        rising = supports[order]
        # np.interp would overflow its slope between the tiny supports that naive Bayes gives.
        below = (np.searchsorted(self.levels, rising, side="right") - 1).clip(min=0)
        above = (below + 1).clip(max=len(self.levels) - 1)
        excess = (rising - self.levels[below]).clip(min=0)
        fraction = ratio(excess, self.levels[above] - self.levels[below])
        ranks = np.empty(len(supports))
        ranks[order] = self.ranks[below] + fraction * (self.ranks[above] - self.ranks[below])
        return ranks


def ranked_classes(count: int) -> range:
    """Return the classes to rank: of two only the last, since 1 − p loses the order of tiny p."""
    return range(1, 2) if count == 2 else range(count)


@frozen
class MeanRank(Rule):
    """The mean of each member's rank for the row, among the rows that the rule was fitted to.

    Of n fitted rows, the one whose support for a class has rank r gets (r − ½)/n, and tied rows
    share their ranks. New supports are interpolated, so a row's result never depends on the rows
    beside it. Fitting needs no y. The result orders rows, and is no probability of the class.
    """

    kind: ClassVar[str] = "unsupervised"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> list[list[Distribution]]:
        supports = profile.outputs("supports")
        classes = ranked_classes(profile.n_classes)
        return [
            [Distribution.of(supports[voted, member, label], weights[voted]) for label in classes]
            for member, voted in enumerate(profile.present().T)
        ]

    def support(self, profile: Profile, learned: list[list[Distribution]]) -> Floats:
        supports = profile.outputs("supports")
        present = profile.present()
        totals = np.zeros((profile.n_rows, profile.n_classes))
        for member, distributions in enumerate(learned):
            for label, rank in zip(ranked_classes(profile.n_classes), distributions, strict=True):
                totals[:, label] += rank(supports[:, member, label]) * present[:, member]
        means = ratio(totals, present.sum(axis=1, keepdims=True, dtype=np.float64))
        if profile.n_classes == 2:
            means[:, 0] = 1 - means[:, 1]
        return means
