"""Fixed rules that apply one function to each class's supports.

Those that can give every class 0, as when confident members disagree, fall back on the mean.
"""

from typing import ClassVar

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule, default_fallback, optional_rule
from combiners.rules.decisions import from_logarithms, ratio
from treesearch.core.errors import MethodError, check_number, validator
from treesearch.core.values import Floats


@frozen
class Mean(Rule):
    """The mean of the members' supports."""

    adds_up: ClassVar[bool] = True

    def combine(self, outputs: Floats) -> Floats:
        return np.asarray(np.einsum("rtc->rc", outputs) / outputs.shape[1])


@frozen
class Max(Rule):
    """The highest support that any member gives."""

    def combine(self, outputs: Floats) -> Floats:
        return np.asarray(outputs.max(axis=1))


@frozen
class Min(Rule):
    """The lowest support that any member gives."""

    fallback: Rule | None = field(
        default=default_fallback("mean"), converter=optional_rule, kw_only=True
    )

    def combine(self, outputs: Floats) -> Floats:
        return np.asarray(outputs.min(axis=1))


@frozen
class Median(Rule):
    """The median of the members' supports."""

    fallback: Rule | None = field(
        default=default_fallback("mean"), converter=optional_rule, kw_only=True
    )

    def combine(self, outputs: Floats) -> Floats:
        return np.asarray(np.median(outputs, axis=1))


@frozen
class TrimmedMean(Rule):
    """The mean of the supports without the highest and lowest few.

    Of T supports for a class, ⌊trim·T⌋ are left out at each end.
    """

    trim: float = field(default=0.2, validator=validator(check_number, 0, 0.5))
    fallback: Rule | None = field(
        default=default_fallback("mean"), converter=optional_rule, kw_only=True
    )

    def combine(self, outputs: Floats) -> Floats:
        n_members = outputs.shape[1]
        # Rounded first, since 0.29 × 100 falls just short of 29. The median is always left.
        n_trimmed = min(int(round(self.trim * n_members, 9)), (n_members - 1) // 2)
        middle = np.sort(outputs, axis=1)[:, n_trimmed : n_members - n_trimmed]
        return np.asarray(middle.mean(axis=1))


@frozen
class GeneralizedMean(Rule):
    """The power mean of the supports, which runs from their minimum to their maximum.

    The support is (Σ_t d_tj^α / T)^(1/α): harmonic at α = −1, geometric at 0, plain at 1.
    """

    alpha: float = field(default=2.0)
    fallback: Rule | None = field(
        default=default_fallback("mean"), converter=optional_rule, kw_only=True
    )

    @alpha.validator
    def _check_alpha(self, _: object, alpha: object) -> None:
        try:
            check_number("alpha", alpha, -np.inf)
        except MethodError:
            raise MethodError(f"alpha must be a finite number; got {alpha!r}") from None

    def combine(self, outputs: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            if self.alpha == 0:
                return np.asarray(np.exp(np.log(outputs).mean(axis=1)))
            # Relative to the support that dominates, no power overflows.
            scale = outputs.max(axis=1) if self.alpha > 0 else outputs.min(axis=1)
            relative = np.where(scale[:, None] > 0, ratio(outputs, scale[:, None]), 1.0)
            # expm1 and log1p keep the digits that an alpha near 0 would lose.
            powers = np.expm1(self.alpha * np.log(relative)).mean(axis=1)
        return np.asarray(scale * np.exp(np.log1p(powers) / self.alpha))


@frozen
class Product(Rule):
    """The product of the members' supports.

    Decisions add logarithms, so they hold where the product underflows. If every class has a
    zero, those with the fewest zeros compete on the product of their other supports.
    """

    def combine(self, outputs: Floats) -> Floats:
        return np.asarray(outputs.prod(axis=1))

    def evidence(self, profile: Profile, learned: object) -> Floats:
        """Rows × classes, in proportion to the products. Decisions use it, and not `combine`."""
        supports = profile.outputs("supports")
        is_positive = supports > 0
        logarithms = np.log(np.where(is_positive, supports, 1.0)).sum(axis=1)
        n_backers = is_positive.sum(axis=1)
        has_more_zeros = n_backers < n_backers.max(axis=1, keepdims=True)
        is_out = has_more_zeros | (n_backers == 0)
        return from_logarithms(np.where(is_out, -np.inf, logarithms))
