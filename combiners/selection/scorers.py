"""Scoring a committee by the error or log loss of what it predicts."""

from collections import Counter

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Profile, chunks
from combiners.rules.base import Rule, fit_checked
from combiners.rules.decisions import probabilities, ratio, tie_order
from combiners.rules.fitted import decide, shares_of
from combiners.rules.requirements import needs_truth
from combiners.selection.operators import Change, Members, changed
from combiners.selection.space import Scorer
from treesearch.core.declarations import declared
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.sampling import Split

LOSSES = ("error", "log-loss")
_LEAST_CHANCE = float(np.finfo(np.float64).eps)


@frozen(eq=False)
class Candidates:
    """The candidates' outputs, with each row's true class and weight."""

    profile: Profile
    truth: Ints
    weights: Floats

    def mean(self, values: Array) -> float:
        return float(self.weights @ values / self.weights.sum())

    def error(self, chosen: Ints) -> float:
        return self.mean(chosen != self.truth)

    def log_loss(self, chances: Floats) -> float:
        """From the true classes' probabilities. A rejected row's NaN counts as no chance."""
        return -self.mean(np.log(np.fmax(chances, _LEAST_CHANCE)))


@frozen(eq=False)
class Recombining(Scorer):
    """Fits and applies the rule to each committee; across the splits, if the rule learns."""

    pool: Candidates
    rule: Rule
    loss: str
    splits: list[Split]

    def value(self, members: Members) -> float:
        pool = self.pool
        profile, rule = (
            pool.profile.take(members=members),
            self.rule.for_members(members, pool.profile.n_members),
        )
        found: Array = np.empty(profile.n_rows, np.int64 if self.loss == "error" else np.float64)
        for train, test in self.splits if needs_truth(rule) else [(slice(0), slice(None))]:
            fitted = fit_checked(rule, profile.take(train), pool.truth[train], pool.weights[train])
            if self.loss == "error":
                found[test] = decide(fitted, profile.take(test))
            else:
                found[test] = _true_column(shares_of(fitted, profile.take(test)), pool.truth[test])
        return -(pool.error(found) if self.loss == "error" else pool.log_loss(found))


def _true_column(values: Floats, truth: Ints) -> Floats:
    return np.asarray(values[np.arange(len(values)), truth])


def adds_up(rule: Rule, classes: int) -> bool:
    """Whether the rule decides on nothing but the sum of the members' outputs."""
    plain = rule.fallback is None and not needs_truth(rule) and classes > 1
    methods = ("combine", "support", "evidence")
    return plain and all(declared(rule, "adds_up", about=method) for method in methods)


class RunningSums(Scorer):
    """Keeps the sum of the present committee's outputs, so a move costs one member's worth."""

    def __init__(self, pool: Candidates, rule: Rule, loss: str) -> None:
        self._pool, self._rule, self._loss = pool, rule, loss
        profile = pool.profile
        # Votes and points are exact in narrow types.
        dtype = {"labels": np.int8, "ranks": np.float32, "supports": np.float64}[rule.consumes]
        self._terms = np.empty((profile.n_members, profile.n_rows, profile.n_classes), dtype)
        for rows, part in chunks(profile):
            self._terms[:, rows] = part.outputs(rule.consumes).swapaxes(0, 1)
        self._order = tie_order(rule.ties, profile.n_classes, pool.truth, pool.weights)
        self._at: Members = ()
        self._sum = np.zeros(self._terms.shape[1:])

    def _sum_of(self, members: Members) -> Floats:
        if members != self._at:
            now, wanted = Counter(self._at), Counter(members)
            if not now <= wanted:
                now, self._sum = Counter(), np.zeros_like(self._sum)
            for member in (wanted - now).elements():
                self._sum += self._terms[member]
            self._at = members
        return self._sum

    def value(self, members: Members) -> float:
        return self._score(self._sum_of(members))

    def value_after(self, members: Members, change: Change) -> float:
        total = rest = self._sum_of(members)
        for member in change[0]:
            total = rest = total + self._terms[member]
        for member in change[1]:
            rest = rest - self._terms[member]
        if change[1] and self._terms.dtype == np.float64:
            # Where those dropped gave nearly all of a sum, what is left would be rounding error.
            rows, columns = np.nonzero(rest < 1e-3 * total)
            others = np.array(changed(members, change))
            rest[rows, columns] = self._terms[others[:, None], rows, columns].sum(axis=0)
        return self._score(rest)

    def _score(self, total: Floats) -> float:
        from combiners.kernels import winners

        pool, reject_ties = self._pool, self._rule.ties == "reject"
        if self._loss == "error":
            return -pool.error(winners(total, self._order, reject_ties))
        if reject_ties:
            shares = probabilities(total, winners(total, self._order, True))
            return -pool.log_loss(_true_column(shares, pool.truth))
        return -pool.log_loss(ratio(_true_column(total, pool.truth), np.einsum("rc->r", total)))
