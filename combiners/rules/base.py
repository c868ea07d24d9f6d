"""What every combination rule shares, so that its author writes only the arithmetic."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from attrs import Factory, asdict, evolve, field, fields_dict, frozen
from numpy.typing import ArrayLike

from combiners.profiles.inputs import LabelList
from combiners.profiles.labelled import with_truth, without_truth
from combiners.profiles.profile import Level, Profile
from combiners.rules.decisions import tie_order
from combiners.rules.fitted import FittedRule
from combiners.rules.requirements import check_input, needs_rows, needs_truth
from treesearch.core.errors import MethodError, check_choice, validator
from treesearch.core.registry import REGISTRY
from treesearch.core.space import Move
from treesearch.core.values import Floats, Ints

TIES = ("first", "last", "prior", "reject")
S = TypeVar("S", bound=Hashable)


class InstallsRules(Protocol[S]):
    """A space that offers ``"rules"``."""

    def install(self, state: S, rule: Rule) -> Move[S]:
        """The move that gives the same members another rule."""


def rule(name: str, **options: object) -> Rule:
    """A combination rule by name: ``rule("majority", fallback="borda")``.

    Args:
        name: One of ``treesearch.names("rule")``.
        **options: The rule's settings.
    """
    built: Rule = REGISTRY.make(name, "rule", options)
    return built


def as_rule(given: Rule | str) -> Rule:
    """Return a rule as it is, or the rule of a name. Refuse anything else."""
    resolved = rule(given) if isinstance(given, str) else given
    if not isinstance(resolved, Rule):
        raise MethodError(f"a rule must be a name or a Rule, such as rule('mean'); got {given!r}")
    return resolved


def optional_rule(given: Rule | str | None) -> Rule | None:
    return None if given is None else as_rule(given)


def default_fallback(name: str) -> Any:
    """The default of a ``fallback`` field: the named rule, unless there is a reject_label."""

    def default(self: Rule) -> str | None:
        return name if self.reject_label is None else None

    return Factory(default, takes_self=True)


@frozen(kw_only=True)
class Rule:
    """A way to combine members' outputs, and a strategy of one move that installs itself.

    A fixed rule overrides `combine`. A rule that learns sets ``kind`` to ``"trained"``, or to
    ``"dynamic"`` if it reads the profile's ``X``, and overrides `learn` and `support`. One that
    learns from the members' outputs alone is ``"unsupervised"``.

    One that decides on nothing but the sum of the outputs may declare ``adds_up = True``, and
    `select` then keeps a running sum.

    The class of highest support wins. A row is rejected if every member abstains or every
    support is 0; with neither a fallback nor a label for it, predicting that row raises.

    Attributes:
        ties: Which of the tied classes wins: the ``"first"`` or ``"last"`` in the order of the
            classes, the most frequent in y (``"prior"``), or none (``"reject"``).
        reject_label: What to predict for a rejected row.
        fallback: The rule, or its name, that decides the rejected rows.
    """

    ties: str = field(default="first", validator=validator(check_choice, TIES))
    reject_label: object = field(default=None, eq=repr)  # By its text, so that NaN equals itself.
    fallback: Rule | None = field(default=None, converter=optional_rule)

    requires: ClassVar[frozenset[str]] = frozenset({"rules"})
    consumes: ClassVar[Level] = "supports"

    @property
    def kind(self) -> str:
        """``"fixed"``, ``"unsupervised"``, ``"trained"`` or ``"dynamic"``."""
        return "fixed"

    def combine(self, outputs: Floats) -> Floats:
        """Rows × classes supports from rows × members × classes outputs.

        The outputs are one-hot votes, Borda points or supports, as ``consumes`` says. Abstainers
        are left out, so the number of members can differ between calls.
        """
        raise MethodError(f"{self} has no arithmetic; define its combine or support method")

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> Any:
        """What `support` needs to know. ``truth`` holds positions in ``profile.classes``.

        A fixed rule that is fitted without y gets a profile of no rows, and an unsupervised one
        gets every row, with an empty ``truth``.
        """
        return None

    def support(self, profile: Profile, learned: Any) -> Floats:
        """Rows × classes supports for a run of rows."""
        outputs = profile.outputs(self.consumes)
        present = profile.present()
        if present.all():
            return self.combine(outputs)
        supports = np.zeros((profile.n_rows, profile.n_classes))
        # Rows with equally many voters make one array for `combine`, without the abstainers.
        n_voters = present.sum(axis=1)
        for count in np.unique(n_voters[n_voters > 0]):
            rows = n_voters == count
            voters_outputs = outputs[present & rows[:, None]]
            supports[rows] = self.combine(voters_outputs.reshape(-1, count, profile.n_classes))
        return supports

    def evidence(self, profile: Profile, learned: Any) -> Floats:
        """What decisions rest on: by default the supports. A row of zeros is rejected.

        Each row is proportional to the probabilities or, if it has a negative value, is read as
        their logarithms.
        """
        return self.support(profile, learned)

    def fit(
        self, profile: Profile, y: LabelList | None = None, sample_weight: ArrayLike | None = None
    ) -> FittedRule:
        """The rule made ready for these members and classes. Fixed rules need no ``y``."""
        check_input(self, profile)
        if y is not None:
            return fit_checked(self, *with_truth(profile, y, sample_weight, self))
        if needs_truth(self):
            raise MethodError(f"{self} learns from the true labels; call fit(profile, y)")
        if needs_rows(self):
            return fit_checked(self, *without_truth(profile, sample_weight, self))
        return fit_checked(self, profile.take(slice(0)), np.empty(0, np.int64), np.empty(0))

    def search(self, space: InstallsRules[S], start: S) -> Iterator[Move[S]]:
        """Yield the one move, which makes this the committee's rule."""
        yield space.install(start, self)

    def cells_per_row(self, members: int, classes: int) -> int:
        """The cells of working memory that a row takes."""
        return members * classes

    def for_members(self, chosen: Sequence[int], pool: int) -> Self:
        """The rule for the ``chosen`` positions among ``pool`` members.

        Options that have a value for each member, such as weights, keep only the chosen ones'.
        """
        if self.fallback is None:
            return self
        return evolve(self, fallback=self.fallback.for_members(chosen, pool))

    def __str__(self) -> str:
        """The class's name, with the options that differ from their defaults."""
        options = []
        for name, value in asdict(self, recurse=False).items():
            default = fields_dict(type(self))[name].default
            if value is not None and repr(value) != repr(default):
                shown = value if isinstance(value, Rule) else repr(value)
                options.append(f"{name}={shown}")
        return f"{type(self).__name__}({', '.join(options)})"


def fit_checked(rule: Rule, profile: Profile, truth: Ints, weights: Floats) -> FittedRule:
    """Fit a rule and its fallbacks to input that has been checked."""
    if rule.reject_label is not None and rule.reject_label in set(profile.classes.tolist()):
        raise MethodError(f"{rule}: reject_label is also a class; choose a label that is not")
    return FittedRule(
        rule=rule,
        classes=profile.classes,
        members=profile.members,
        learned=rule.learn(profile, truth, weights),
        order=tie_order(rule.ties, profile.n_classes, truth, weights),
        fallback=fit_checked(rule.fallback, profile, truth, weights) if rule.fallback else None,
    )
