"""The naive Bayes combination of labels."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import from_logarithms
from treesearch.core.values import Floats, Ints


@frozen(eq=False)
class Likelihoods:
    """Logarithms of the priors, and of each vote's chance: members × votes × true classes.

    A last vote stands for abstention, and says nothing.
    """

    priors: Floats
    votes: Floats


@frozen
class NaiveBayes(Rule):
    """The most probable class, if the members err independently.

    The support is (N_j/N)·∏_t (confusion_t[j, vote_t] + 1/C)/(N_j + 1), where a member's N_j
    counts the rows that it voted on. Decisions add logarithms.
    """

    consumes: ClassVar[Level] = "labels"
    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Likelihoods:
        classes = profile.n_classes
        table = np.zeros((profile.n_members, classes + 1, classes))
        for member, votes in enumerate(profile.votes().T):
            cells = (votes.astype(np.int64) + 1) * classes + truth
            counts = np.bincount(cells, weights, (classes + 1) * classes).reshape(-1, classes)[1:]
            table[member, :-1] = np.log((counts + 1 / classes) / (counts.sum(axis=0) + 1))
        with np.errstate(divide="ignore"):
            return Likelihoods(np.log(np.bincount(truth, weights, classes) / weights.sum()), table)

    def support(self, profile: Profile, learned: Likelihoods) -> Floats:
        return np.exp(_log_support(profile, learned))

    def evidence(self, profile: Profile, learned: Likelihoods) -> Floats:
        return from_logarithms(_log_support(profile, learned))


def _log_support(profile: Profile, learned: Likelihoods) -> Floats:
    terms = learned.votes[np.arange(profile.n_members), profile.votes()]
    return np.asarray(learned.priors + np.ones(profile.n_members) @ terms)
