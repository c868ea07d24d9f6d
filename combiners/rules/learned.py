"""Rules that train a scikit-learn classifier: on the supports, or on the features."""

from typing import ClassVar, Protocol

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import ratio
from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.embedding import Embedding
from treesearch.data.frames import TableLike
from treesearch.interop.fitting import fitted_copy
from treesearch.interop.protocols import Estimator

_SUREST = 1 - 1e-6
"""Chances are kept this far from 0 and 1, so that their odds are finite."""


class FittedClassifier(Protocol):
    """What these rules use of the classifier that they train."""

    @property
    def classes_(self) -> Array: ...

    def predict_proba(self, X: Floats, /) -> Floats: ...


def _cloned_classifier(estimator: object) -> Estimator | None:
    """Return a clone, so that later changes to the user's estimator do not change the rule."""
    if estimator is None:
        return None
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise MethodError(
            "estimator must be a scikit-learn classifier with predict_proba, such as "
            f"LogisticRegression(); got {estimator!r}"
        )
    from sklearn.base import clone

    copy: Estimator = clone(estimator)
    return copy


def _settings_text(estimator: Estimator | None) -> str | None:
    """Return what rules compare an estimator by, since estimators compare only by identity."""
    return None if estimator is None else repr((type(estimator), estimator.get_params()))


@frozen
class _ClassifierRule(Rule):
    """A rule that trains copies of a classifier."""

    estimator: Estimator | None = field(
        default=None, converter=_cloned_classifier, eq=_settings_text
    )

    def _train(self, X: Floats, y: Array, weights: Floats) -> FittedClassifier:
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression

        if y.min() == y.max():  # Most classifiers refuse a single class.
            model = DummyClassifier()
        elif self.estimator is None:
            model = LogisticRegression(max_iter=1000)
        else:
            model = self.estimator
        owner = f"the estimator of {type(self).__name__}"
        fitted: FittedClassifier = fitted_copy(model, X, y, weights, owner)
        return fitted


@frozen
class Stacking(_ClassifierRule):
    """A classifier trained on the members' supports.

    ``estimator`` is logistic regression unless given, and the support is its ``predict_proba``.
    An abstainer's supports are 1/C each.
    """

    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> FittedClassifier:
        return self._train(_side_by_side(profile), truth, weights)

    def support(self, profile: Profile, learned: FittedClassifier) -> Floats:
        supports = np.zeros((profile.n_rows, profile.n_classes))
        supports[:, learned.classes_] = learned.predict_proba(_side_by_side(profile))
        return supports


def _side_by_side(profile: Profile) -> Floats:
    """Return all the members' supports as one row of features for each row."""
    supports = profile.outputs("supports")
    present = profile.present()
    if not present.all():
        supports[~present] = 1 / profile.n_classes  # With abstainers, outputs() made a copy.
    return supports.reshape(profile.n_rows, -1)


@frozen(eq=False)
class Gates:
    """For each member, a model of whether it is right, or the chance itself if that is constant."""

    embed: Embedding
    models: tuple[FittedClassifier | float, ...]

    def odds(self, X: TableLike) -> Floats:
        """Rows × members: each member's odds of being right."""
        points = self.embed(X)
        chances = np.empty((len(points), len(self.models)))
        for member, model in enumerate(self.models):
            if isinstance(model, float):
                chances[:, member] = model
            else:
                chances[:, member] = model.predict_proba(points)[:, 1]
        chances = chances.clip(1 - _SUREST, _SUREST)
        return chances / (1 - chances)


@frozen
class Gate(_ClassifierRule):
    """The mean of the supports, weighted by a model of where each member is right.

    For each member, ``estimator`` (logistic regression unless given) learns from standardized
    features the chance p_t(x) that its vote is right. With g_t = p_t/(1 − p_t), the support is
    Σ_t g_t·d_tj / Σ_t g_t. A member that was always right, or always wrong, has the constant
    p_t = (correct + 1)/(rows + 2).
    """

    kind: ClassVar[str] = "dynamic"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Gates:
        embed = Embedding.of(profile.X, weights, standardize=True)
        points = embed(profile.X)
        models: list[FittedClassifier | float] = []
        for votes in profile.votes().T:
            voted = votes >= 0
            is_right = (votes == truth)[voted]
            voted_weights = weights[voted]
            if is_right.all() or not is_right.any():
                smoothed_accuracy = (voted_weights @ is_right + 1) / (voted_weights.sum() + 2)
                models.append(float(smoothed_accuracy))
            else:
                models.append(self._train(points[voted], is_right, voted_weights))
        return Gates(embed, tuple(models))

    def support(self, profile: Profile, learned: Gates) -> Floats:
        odds = learned.odds(profile.X) * profile.present()
        totals = np.einsum("rt,rtc->rc", odds, profile.outputs("supports"))
        return ratio(totals, odds.sum(axis=1, keepdims=True))
