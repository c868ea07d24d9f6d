"""Dawid and Skene's rule, which learns how reliable each member is without true labels."""

import warnings
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Profile, chunks
from combiners.rules.bayes import Likelihoods, NaiveBayes
from combiners.rules.decisions import ratio
from treesearch.core.errors import BudgetWarning, check_number, check_whole, validator
from treesearch.core.values import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TOLERANCE = 1e-8
"""The fit has converged when a round adds no more than this to the log posterior, for each row."""


@frozen
class DawidSkene(NaiveBayes):
    """Naive Bayes with confusion matrices that are estimated from the votes alone.

    It starts from each row's shares of the votes. Expectation maximisation then estimates the
    matrices from the rows' probabilities, and the probabilities from the matrices, in turn. A
    member may abstain on most rows. ``learned.accuracy`` and ``learned.confusion`` give the
    estimates.

    Attributes:
        smoothing: For each class, every member is credited with this many votes of the average
            member. That keeps one who has voted little from looking perfect.
        rounds: The most rounds. A fit that has not converged by then warns.
    """

    smoothing: float = field(default=2.0, validator=validator(check_number, 0, strict=True))
    rounds: int = field(default=1_000, validator=validator(check_whole, 1))
    kind: ClassVar[str] = "unsupervised"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Likelihoods:
        n_classes = profile.n_classes
        votes = _indicators(profile)
        class_of_column = np.tile(np.eye(n_classes), (profile.n_members, 1))
        tallies = votes @ class_of_column
        has_votes = tallies.any(axis=1)
        votes, weights = votes[has_votes], weights[has_votes]
        probabilities = _normalised(tallies[has_votes])

        def confusion_counts(probabilities: Floats) -> Floats:
            """Return members × votes × true classes: the expected weight of the rows in each."""
            counts: Floats = votes.T @ (probabilities * weights[:, None])
            return counts.reshape(-1, n_classes, n_classes)

        # The average member's counts. Adding 1/C keeps every chance above 0, so its log is finite.
        pooled = confusion_counts(probabilities).sum(axis=0) + 1 / n_classes
        credited_votes = self.smoothing * _normalised(pooled, axis=0)
        priors = np.full(n_classes, 1 / n_classes)
        log_posterior = -np.inf
        for _ in range(self.rounds):
            # Maximisation: the matrices and priors that best explain the rows' probabilities.
            smoothed_counts = confusion_counts(probabilities) + credited_votes
            log_chances = np.log(_normalised(smoothed_counts))
            if has_votes.any():
                priors = np.average(probabilities, axis=0, weights=weights)
            with np.errstate(divide="ignore"):  # A class without votes gets −∞.
                log_priors = np.log(priors)

            # Expectation: the rows' probabilities under those matrices and priors.
            log_support = log_priors + votes @ log_chances.reshape(-1, n_classes)
            log_likelihoods = np.logaddexp.reduce(log_support, axis=1)
            probabilities = np.exp(log_support - log_likelihoods[:, None])

            before = log_posterior
            log_posterior = weights @ log_likelihoods + (credited_votes * log_chances).sum()
            if log_posterior - before <= _TOLERANCE * weights.sum():
                break
        else:
            message = f"{self} had not converged after {self.rounds:,} rounds; give it more rounds="
            warnings.warn(message, BudgetWarning, stacklevel=2)
        abstention = np.zeros((profile.n_members, 1, n_classes))
        return Likelihoods(log_priors, np.concatenate([log_chances, abstention], axis=1))


def _indicators(profile: Profile) -> "csr_array":
    """Return rows × (members · classes), with a 1 for each vote. Abstentions take no memory."""
    from scipy.sparse import csr_array, vstack

    width = profile.n_members * profile.n_classes
    blocks = []
    for _, part in chunks(profile, profile.n_members):
        votes = part.votes()
        rows, members = np.nonzero(votes >= 0)
        columns = members * profile.n_classes + votes[rows, members]
        blocks.append(csr_array((np.ones(len(rows)), (rows, columns)), (part.n_rows, width)))
    return vstack(blocks, format="csr")


def _normalised(amounts: Floats, axis: int = 1) -> Floats:
    return ratio(amounts, amounts.sum(axis=axis, keepdims=True))
