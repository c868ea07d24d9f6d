"""Scoring a committee by a metric of what it predicts."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Profile, chunks
from combiners.rules.base import Rule, fit_checked
from combiners.rules.bound_metric import BoundMetric
from combiners.rules.decisions import probabilities, tie_order
from combiners.rules.fitted import FittedRule, decide, probabilities_of
from combiners.rules.requirements import needs_rows, needs_truth
from combiners.selection.operators import Change, Members, apply_change
from combiners.selection.space import Scorer
from treesearch.core.declarations import declared
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.sampling import Split, fold_rows


@frozen(eq=False)
class MemberPool:
    """The outputs of every member to choose from, with each row's true class and weight."""

    profile: Profile
    truth: Ints
    weights: Floats

    @property
    def has_truth(self) -> bool:
        """Whether the true classes are known. If not, ``truth`` is empty."""
        return len(self.truth) > 0

    def splits(self, rule: Rule, folds: int, seed: int, groups: Ints | None) -> list[Split]:
        """Return the folds that score a rule, or none if it does not learn from y."""
        return fold_rows(self.truth, folds, seed, groups) if needs_truth(rule) else []

    def held_out(
        self,
        rule: Rule,
        members: Members,
        splits: list[Split],
        read: Callable[[FittedRule, Profile], Array],
    ) -> Array:
        """Return what a committee says of each row, under a rule fitted without that row's class.

        ``read`` takes the labels or the probabilities from a fitted rule.
        """
        profile = self.profile.take(members=members)
        rule = rule.for_members(members, self.profile.n_members)

        def fitted_to(rows: Ints | slice) -> FittedRule:
            return fit_checked(rule, profile.take(rows), self.truth[rows], self.weights[rows])

        if not needs_truth(rule):
            all_or_none = slice(None) if needs_rows(rule) else slice(0)
            return read(fitted_to(all_or_none), profile)
        answers = [read(fitted_to(train), profile.take(test)) for train, test in splits]
        rows_answered = np.concatenate([test for _, test in splits])
        return np.concatenate(answers)[np.argsort(rows_answered)]


@frozen(eq=False, slots=False)  # So that older traces, which hold one with other fields, unpickle.
class Recombining(Scorer):
    """Fits and applies the rule to each committee. One that learns from y is cross-validated."""

    pool: MemberPool
    rule: Rule
    judge: BoundMetric
    splits: list[Split]

    def value(self, members: Members) -> float:
        read = probabilities_of if self.judge.reads_probabilities else decide
        answers = self.pool.held_out(self.rule, members, self.splits, read)
        return self.judge.value(answers)


def adds_up(rule: Rule, classes: int) -> bool:
    """Whether the rule decides on nothing but the sum of the members' outputs."""
    plain = rule.fallback is None and not needs_rows(rule) and classes > 1
    methods = ("combine", "support", "evidence")
    return plain and all(declared(rule, "adds_up", about=method) for method in methods)


class RunningSums(Scorer):
    """Keeps the sum of the present committee's outputs, so a move adds or subtracts only a few."""

    def __init__(self, pool: MemberPool, rule: Rule, judge: BoundMetric) -> None:
        self._rule = rule
        self._judge = judge
        profile = pool.profile
        # Votes and points are exact in narrow types.
        dtype = {"labels": np.int8, "ranks": np.float32, "supports": np.float64}[rule.consumes]
        self._terms = np.empty((profile.n_members, profile.n_rows, profile.n_classes), dtype)
        for rows, part in chunks(profile):
            self._terms[:, rows] = part.outputs(rule.consumes).swapaxes(0, 1)
        self._order = tie_order(rule.ties, profile.n_classes, pool.truth, pool.weights)
        self._at: Members = ()  # The members whose outputs are in the sum.
        self._sum = np.zeros(self._terms.shape[1:])

    def _sum_of(self, members: Members) -> Floats:
        """Return the members' summed outputs, by adding to the last sum where that is possible."""
        if members != self._at:
            summed = Counter(self._at)
            wanted = Counter(members)
            if not summed <= wanted:  # Subtracting would let rounding errors build up.
                summed = Counter()
                self._sum = np.zeros_like(self._sum)
            for member in (wanted - summed).elements():
                self._sum += self._terms[member]
            self._at = members
        return self._sum

    def value(self, members: Members) -> float:
        return self._score(self._sum_of(members))

    def value_after(self, members: Members, change: Change) -> float:
        added, dropped = change
        with_added = self._sum_of(members)
        for member in added:
            with_added = with_added + self._terms[member]
        total = with_added
        for member in dropped:
            total = total - self._terms[member]
        if dropped and self._terms.dtype == np.float64:
            # Where those dropped gave nearly all of a sum, what is left would be rounding error.
            rows, columns = np.nonzero(total < 1e-3 * with_added)
            remaining = np.array(apply_change(members, change))
            total[rows, columns] = self._terms[remaining[:, None], rows, columns].sum(axis=0)
        return self._score(total)

    def _score(self, total: Floats) -> float:
        from combiners.kernels import winners

        judge = self._judge
        reject_ties = self._rule.ties == "reject"
        if judge.metric.reads == "probabilities" and judge.metric.is_sum and not reject_ties:
            # Log loss and Brier count a rejected row as zeros, so the winners need not be found.
            sums = np.einsum("rc->r", total)
            return judge.value(total / np.where(sums > 0, sums, 1)[:, None])
        chosen = winners(total, self._order, reject_ties)
        return judge.value(probabilities(total, chosen) if judge.reads_probabilities else chosen)
