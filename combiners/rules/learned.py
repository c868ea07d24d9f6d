"""Rules that train a scikit-learn classifier: on the supports, or on the features."""

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule
from combiners.rules.decisions import ratio
from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.embedding import Embedding
from treesearch.interop.fitting import fitted_copy

_SUREST = 1 - 1e-6


def _own_copy(estimator: Any) -> Any:
    if estimator is None:
        return None
    if isinstance(estimator, type) or not hasattr(estimator, "predict_proba"):
        raise MethodError(
            "estimator must be a scikit-learn classifier with predict_proba, such as "
            f"LogisticRegression(); got {estimator!r}"
        )
    from sklearn.base import clone

    return clone(estimator)


def _settings(estimator: Any) -> Any:
    """Estimators compare by identity, and rules by value."""
    return None if estimator is None else repr((type(estimator), estimator.get_params()))


@frozen
class _Modelled(Rule):
    estimator: Any = field(default=None, converter=_own_copy, eq=_settings)

    def _train(self, X: Floats, y: Array, weights: Floats) -> Any:
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator
        model = DummyClassifier() if y.min() == y.max() else model
        return fitted_copy(model, X, y, weights, f"the estimator of {type(self).__name__}")


@frozen
class Stacking(_Modelled):
    """A classifier trained on the members' supports.

    ``estimator`` is logistic regression unless given, and the support is its ``predict_proba``.
    An abstainer's supports are 1/C each.
    """

    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Any:
        return self._train(_side_by_side(profile), truth, weights)

    def support(self, profile: Profile, learned: Any) -> Floats:
        supports = np.zeros((profile.n_rows, profile.n_classes))
        supports[:, learned.classes_] = learned.predict_proba(_side_by_side(profile))
        return supports


def _side_by_side(profile: Profile) -> Floats:
    supports = profile.outputs("supports")
    if not (present := profile.present()).all():
        supports[~present] = 1 / profile.n_classes  # With abstainers, outputs() made a copy.
    return supports.reshape(profile.n_rows, -1)


@frozen(eq=False)
class Gates:
    """For each member, a model of whether it is right, or the chance itself if that is constant."""

    embed: Embedding
    models: tuple[Any, ...]

    def odds(self, X: Any) -> Floats:
        """Rows × members: each member's odds of being right."""
        points = self.embed(X)
        chances = np.empty((len(points), len(self.models)))
        for member, model in enumerate(self.models):
            constant = isinstance(model, float)
            chances[:, member] = model if constant else model.predict_proba(points)[:, 1]
        chances = chances.clip(1 - _SUREST, _SUREST)
        return chances / (1 - chances)


@frozen
class Gate(_Modelled):
    """The mean of the supports, weighted by a model of where each member is right.

    For each member, ``estimator`` (logistic regression unless given) learns from standardized
    features the chance p_t(x) that its vote is right. With g_t = p_t/(1 − p_t), the support is
    Σ_t g_t·d_tj / Σ_t g_t. A member that was always right, or always wrong, has the constant
    p_t = (correct + 1)/(rows + 2).
    """

    kind: ClassVar[str] = "dynamic"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Gates:
        embed = Embedding.of(profile.X, weights, standardize=True)
        points, models = embed(profile.X), []
        for votes in profile.votes().T:
            spoke = votes >= 0
            right, counted = (votes == truth)[spoke], weights[spoke]
            if right.all() or not right.any():
                models.append(float((counted @ right + 1) / (counted.sum() + 2)))
            else:
                models.append(self._train(points[spoke], right, counted))
        return Gates(embed, tuple(models))

    def support(self, profile: Profile, learned: Gates) -> Floats:
        odds = learned.odds(profile.X) * profile.present()
        totals = np.einsum("rt,rtc->rc", odds, profile.outputs("supports"))
        return ratio(totals, odds.sum(axis=1, keepdims=True))
