"""The contract that every rule keeps, as a check that its author can run."""

import copy
import pickle
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from attrs import evolve

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule, as_rule
from combiners.rules.fitted import FittedRule, decide
from combiners.rules.requirements import needs_truth
from combiners.selection.run import select
from treesearch.core.errors import MethodError, check_choice, check_whole
from treesearch.core.values import Floats, Ints

_ROWS = 60
_Promises: TypeAlias = Iterator[tuple[str, Callable[[], bool]]]


def check_rule(rule: Rule | str, *, members: int = 5, classes: int = 3, seed: int = 0) -> None:
    """Try a rule on random profiles, and raise `MethodError` at the first promise it breaks.

    A rule is a hashable value that fitting leaves unchanged. It gives the same finite supports
    every time, for a row alone as among others, and also when members abstain. What it learns
    can be pickled, and it installs itself in a committee. Give ``members`` and ``classes`` if the
    rule's options fix their numbers.

    Args:
        rule: The rule, or its name.
        members: The members in each profile.
        classes: The classes in each profile.
        seed: The seed of the profiles.
    """
    rule = as_rule(rule)
    check_whole("members", members, 2)
    check_whole("classes", classes, 2)
    check_choice(f"{rule}.kind", rule.kind, ("fixed", "unsupervised", "trained", "dynamic"))
    promise = "be a hashable value"
    try:
        for promise, kept in _promises(rule, *_sample(members, classes, seed)):  # noqa: B007
            if not kept():
                break
        else:
            return
    except Exception as error:
        raise MethodError(f"{rule} must {promise}, but it raised {error!r}") from error
    raise MethodError(f"{rule} must {promise}, but it does not")


def _sample(members: int, classes: int, seed: int) -> tuple[Floats, Ints, Floats]:
    random = np.random.default_rng(seed)
    y = np.arange(_ROWS) % classes
    supports = random.dirichlet(np.ones(classes), (_ROWS, members)) + np.eye(classes)[y, None] / 3
    return supports * 0.75, y, random.normal(size=(_ROWS, 2)) + y[:, None]


def _promises(rule: Rule, supports: Floats, y: Ints, X: Floats) -> _Promises:
    """Each promise in words, and a function that says whether it is kept."""
    before = copy.deepcopy(rule)
    yield "be a hashable value", lambda: rule == before and hash(rule) == hash(before)
    yield "have a docstring", lambda: bool((type(rule).__doc__ or "").strip())
    gappy = supports.copy()
    certain = np.eye(supports.shape[2])[supports.argmax(axis=2)]
    gappy[::3, 0] = gappy[1] = np.nan
    cases = {"": supports, " when members abstain": gappy, " when supports are 0 or 1": certain}
    for case, values in cases.items():
        profile = Profile.from_supports(values, X=X)
        for promise, kept in _on_profile(rule, profile, y):
            yield promise + case, kept
    yield "be left unchanged by fitting", lambda: repr(rule) == repr(before)
    whole = Profile.from_supports(supports, X=X)
    yield "install itself", lambda: select(whole, y, rule, operators=[]).fitted.rule == rule


def _on_profile(rule: Rule, profile: Profile, y: Ints) -> _Promises:
    def fit() -> FittedRule:
        return rule.fit(profile, y if needs_truth(rule) else None)

    yield "give a support for each row and class", lambda: fit().support(profile).size > 0
    fitted = fit()
    whole = fitted.support(profile)
    yield "give the same supports each time", lambda: _same(fit().support(profile), whole)
    alone = (fitted.support(profile.take([row])) for row in range(6))
    yield "treat each row on its own", lambda: _same(np.vstack(list(alone)), whole[:6])
    yield "decide for a class of highest support", lambda: _agrees(fitted, profile)
    yield (
        "survive pickling",
        lambda: _same(_restored(fitted).support(profile), whole),
    )


def _restored(fitted: FittedRule) -> FittedRule:
    # The rule itself is only copied, since pickle refuses any class defined inside a function.
    return evolve(copy.deepcopy(fitted), learned=pickle.loads(pickle.dumps(fitted.learned)))


def _same(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=1e-7, atol=1e-12))


def _agrees(fitted: FittedRule, profile: Profile) -> bool:
    """The decisions, which may be worked out apart, fall on a highest support."""
    rows = np.flatnonzero(~fitted.rejected(profile, fallback=False))
    supports, chosen = fitted.support(profile)[rows], decide(fitted, profile)[rows]
    return _same(supports[np.arange(len(rows)), chosen], supports.max(axis=1))
