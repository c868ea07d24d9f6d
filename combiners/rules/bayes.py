"""The naive Bayes combination of labels."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import from_logarithms
from treesearch.core.values import Array, Floats, Ints


@frozen(eq=False)
class Likelihoods:
    """Logarithms of the priors, and of each vote's chance: members × votes × true classes.

    The axis of votes has one more entry than there are classes. An abstention, which is −1, picks
    that last entry. It is 0 for every true class, and so favours none.
    """

    priors: Floats
    votes: Floats

    @property
    def confusion(self) -> Floats:
        """Members × true classes × votes: the chance of each vote, from a member that votes."""
        return np.exp(self.votes[:, :-1]).swapaxes(1, 2)

    @property
    def accuracy(self) -> Floats:
        """Each member's chance of being right, when it votes."""
        return self.confusion.diagonal(axis1=1, axis2=2) @ np.exp(self.priors)


@frozen
class NaiveBayes(Rule):
    """The most probable class, if the members err independently.

    The support is (N_j/N)·∏_t (confusion_t[j, vote_t] + 1/C)/(N_j + 1), where a member's N_j
    counts the rows that it voted on. Decisions add logarithms.
    """

    consumes: ClassVar[Level] = "labels"
    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Likelihoods:
        n_classes = profile.n_classes
        log_likelihoods = np.zeros((profile.n_members, n_classes + 1, n_classes))
        for member, votes in enumerate(profile.votes().T):
            confusion = _confusion_matrix(votes, truth, weights, n_classes)
            smoothed = (confusion + 1 / n_classes) / (confusion.sum(axis=0) + 1)
            log_likelihoods[member, :-1] = np.log(smoothed)
        priors = np.bincount(truth, weights, n_classes) / weights.sum()
        with np.errstate(divide="ignore"):  # A class without rows gets −∞.
            return Likelihoods(np.log(priors), log_likelihoods)

    def support(self, profile: Profile, learned: Likelihoods) -> Floats:
        return np.exp(_log_support(profile, learned))

    def evidence(self, profile: Profile, learned: Likelihoods) -> Floats:
        return from_logarithms(_log_support(profile, learned))


def _confusion_matrix(votes: Array, truth: Ints, weights: Floats, n_classes: int) -> Array:
    """Return votes × true classes: the weight of the rows on which one member voted so."""
    # Adding 1 moves abstentions, which are −1, to a first row that is then left out.
    cells = (votes.astype(np.int64) + 1) * n_classes + truth
    counts = np.bincount(cells, weights, (n_classes + 1) * n_classes)
    return counts.reshape(-1, n_classes)[1:]


def _log_support(profile: Profile, learned: Likelihoods) -> Floats:
    """Return rows × classes: the log prior, plus the log likelihood of each member's vote."""
    terms = learned.votes[np.arange(profile.n_members), profile.votes()]
    return np.asarray(learned.priors + np.ones(profile.n_members) @ terms)
