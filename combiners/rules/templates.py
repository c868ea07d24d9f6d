"""Rules that compare a row's supports with those typical of each class."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from combiners.profiles.profile import Profile, chunks
from combiners.rules.base import Rule
from combiners.rules.decisions import from_logarithms, ratio
from treesearch.core.values import Bools, Floats, Ints


@frozen(eq=False)
class Templates:
    """Each true class's mean supports, classes × members × classes, and which classes had rows."""

    means: Floats
    seen: Bools

    def distances(self, profile: Profile) -> Floats:
        """Return members × rows × classes seen: squared distances from supports to templates.

        A class's template for a member is that member's mean supports on the rows of the class.
        """
        supports = profile.outputs("supports").transpose(1, 0, 2)
        means = self.means[self.seen].transpose(1, 2, 0)
        # ‖a − b‖² = ‖a‖² + ‖b‖² − 2ab, which needs no array of every difference.
        support_norms = np.einsum("trc,trc->tr", supports, supports)[..., None]
        mean_norms = (means**2).sum(axis=1, keepdims=True)
        squares = support_norms + mean_norms - 2 * supports @ means
        return np.asarray(squares.clip(min=0))  # Rounding can take a 0 below 0.

    def for_all_classes(self, values: Floats, unseen: float) -> Floats:
        """Widen columns for the classes seen to all classes, with ``unseen`` in the others."""
        full = np.full((len(values), len(self.seen)), unseen)
        full[:, self.seen] = values
        return full


@frozen
class _TemplateRule(Rule):
    """A rule that learns each class's mean supports."""

    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Templates:
        n_classes = profile.n_classes
        sums = np.zeros((n_classes, profile.n_members, n_classes))
        counts = np.zeros((n_classes, profile.n_members, 1))
        for rows, part in chunks(profile):
            is_of_class = truth[rows] == np.arange(n_classes)[:, None]
            weights_by_class = is_of_class * weights[rows]
            sums += np.tensordot(weights_by_class, part.outputs("supports"), axes=1)
            counts[..., 0] += weights_by_class @ part.present()
        # A member that never voted on a class has an even template for it.
        means = np.where(counts > 0, ratio(sums, counts), 1 / n_classes)
        return Templates(means, seen=np.bincount(truth, minlength=n_classes) > 0)


@frozen
class DecisionTemplates(_TemplateRule):
    """The class whose mean profile is nearest.

    With DT_j the mean supports on rows of class j, the support is 1 − mean((DT_j − d)²) over
    the members that do not abstain. A class that had no rows gets 0.
    """

    def support(self, profile: Profile, learned: Templates) -> Floats:
        present = profile.present()
        total = np.einsum("trj,rt->rj", learned.distances(profile), present)
        cells = present.sum(axis=1, keepdims=True, dtype=np.float64) * profile.n_classes
        return learned.for_all_classes(1 - ratio(total, cells), unseen=0.0)

    def evidence(self, profile: Profile, learned: Templates) -> Floats:
        supports = self.support(profile, learned)
        # If members' supports exceed 1, a class that had rows can score below an unseen class's 0.
        has_negative = supports.min(axis=1) < 0
        supports[np.ix_(has_negative, ~learned.seen)] = -np.inf
        return supports


@frozen
class DempsterShafer(_TemplateRule):
    """The class with the most belief, drawn from each member's nearness to the mean profiles.

    Φ_jt ∝ 1/(1 + ‖DT_j[t] − d[t]‖²) over j; Q = ∏_{i≠j}(1 − Φ_it);
    b_jt = Φ_jt·Q/(1 − Φ_jt(1 − Q)). The support is ∏_t b_jt, scaled to sum to 1.
    """

    def support(self, profile: Profile, learned: Templates) -> Floats:
        nearness = 1 / (1 + learned.distances(profile))
        nearness /= nearness.sum(axis=2, keepdims=True)
        # With doubt = 1 − Φ and backing = Φ·Q, the belief is backing/(doubt + backing).
        doubt = (1 - nearness).clip(min=np.finfo(float).eps)  # It is divided by, so must not be 0.
        backing = nearness * doubt.prod(axis=2, keepdims=True) / doubt
        logarithms = np.log(backing / (doubt + backing))
        beliefs = from_logarithms(np.einsum("trj,rt->rj", logarithms, profile.present()))
        return learned.for_all_classes(beliefs / beliefs.sum(axis=1, keepdims=True), unseen=0.0)
