"""The contracts of rules and committee operators, as checks that their authors can run."""

import copy
import pickle
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import evolve

from combiners.profiles.profile import Profile
from combiners.rules.base import Rule, as_rule
from combiners.rules.fitted import FittedRule, decide
from combiners.rules.requirements import needs_truth
from combiners.selection.operators import (
    CommitteeOperator,
    CountsCommittees,
    Members,
    apply_checked,
)
from combiners.selection.run import select
from combiners.selection.search import is_committee_operator
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, check_choice, check_whole
from treesearch.core.values import Floats, Ints

_ROWS = 60
_POOL = 5
_COMMITTEES: tuple[Members, ...] = ((), (2,), (1, 4), (0, 2, 3), (0, 1, 2, 4), (0, 1, 2, 3, 4))
_MOST_CHANGES = 10_000
_MOST_COMMITTEES = 500

_Promises: TypeAlias = Iterator[tuple[str, Callable[[], bool]]]
"""Each promise in words, and a function that says whether it is kept."""


class _Sample(NamedTuple):
    """Made-up rows, on which every member is somewhat better than chance."""

    supports: Floats
    y: Ints
    X: Floats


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
    sample = _draw_sample(members, classes, seed)
    _check_promises(str(rule), _rule_promises(rule, sample))


def check_committee_operator(operator: CommitteeOperator) -> None:
    """Try an operator on a pool of five, and raise `MethodError` at the first promise it breaks.

    An operator has a name. For any committee, the empty one too, it lists the same changes each
    time. A change adds members of the pool, drops current members, and leaves at least one. If
    it has ``at_least``, that is a lower bound. `select` runs with it.
    """
    if not is_committee_operator(operator):
        raise MethodError(
            "a committee operator is an object with a name and a method changes(members, pool), "
            f"such as AddMember(); got {operator!r}"
        )
    _check_promises(repr(operator), _operator_promises(operator))


def _check_promises(part: str, promises: _Promises) -> None:
    """Raise for the first promise that is broken, or whose trial raises."""
    promise = "be a hashable value"  # Copying a rule comes before its first promise, and may raise.
    try:
        # The errors below name the promise at which this loop stopped.
        for promise, is_kept in promises:  # noqa: B007
            if not is_kept():
                break
        else:
            return
    except Exception as error:
        raise MethodError(f"{part} must {promise}, but it raised {error!r}") from error
    raise MethodError(f"{part} must {promise}, but it does not")


def _draw_sample(n_members: int, n_classes: int, seed: int) -> _Sample:
    random = np.random.default_rng(seed)
    y = np.arange(_ROWS) % n_classes
    noise = random.dirichlet(np.ones(n_classes), (_ROWS, n_members))
    one_hot = np.eye(n_classes)[y, None]
    supports = (noise + one_hot / 3) * 0.75  # Each member's supports sum to 1.
    X = random.normal(size=(_ROWS, 2)) + y[:, None]
    return _Sample(supports, y, X)


def _rule_promises(rule: Rule, sample: _Sample) -> _Promises:
    """Yield a rule's promises, each of which is tried before the next is made."""
    supports, y, X = sample
    before = copy.deepcopy(rule)
    yield "be a hashable value", lambda: rule == before and hash(rule) == hash(before)
    yield "have a docstring", lambda: bool((type(rule).__doc__ or "").strip())

    with_abstentions = supports.copy()
    with_abstentions[::3, 0] = np.nan  # One member abstains on every third row.
    with_abstentions[1] = np.nan  # Every member abstains on one row.
    n_classes = supports.shape[2]
    one_hot = np.eye(n_classes)[supports.argmax(axis=2)]
    cases = {
        "": supports,
        " when members abstain": with_abstentions,
        " when supports are 0 or 1": one_hot,
    }
    for case, values in cases.items():
        profile = Profile.from_supports(values, X=X)
        for promise, is_kept in _promises_on_profile(rule, profile, y):
            yield promise + case, is_kept

    yield "be left unchanged by fitting", lambda: repr(rule) == repr(before)
    whole = Profile.from_supports(supports, X=X)
    yield "install itself", lambda: select(whole, y, rule, operators=[]).fitted.rule == rule


def _promises_on_profile(rule: Rule, profile: Profile, y: Ints) -> _Promises:
    def fit() -> FittedRule:
        return rule.fit(profile, y if needs_truth(rule) else None)

    yield "give a support for each row and class", lambda: fit().support(profile).size > 0
    fitted = fit()
    supports = fitted.support(profile)
    yield "give the same supports each time", lambda: _are_close(fit().support(profile), supports)

    def treats_rows_alone() -> bool:
        one_by_one = [fitted.support(profile.take([row])) for row in range(6)]
        return _are_close(np.vstack(one_by_one), supports[:6])

    yield "treat each row on its own", treats_rows_alone
    yield "decide for a class of highest support", lambda: _follows_supports(fitted, profile)
    yield "survive pickling", lambda: _are_close(_unpickled(fitted).support(profile), supports)


def _unpickled(fitted: FittedRule) -> FittedRule:
    # The rule itself is only copied, since pickle refuses any class defined inside a function.
    learned = pickle.loads(pickle.dumps(fitted.learned))
    return evolve(copy.deepcopy(fitted), learned=learned)


def _are_close(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=1e-7, atol=1e-12))


def _follows_supports(fitted: FittedRule, profile: Profile) -> bool:
    """Say whether each row that is not rejected gets a class of highest support.

    That can fail, since decisions rest on `Rule.evidence`, which a rule may override.
    """
    rows = np.flatnonzero(~fitted.rejected(profile, fallback=False))
    supports = fitted.support(profile)[rows]
    chosen = decide(fitted, profile)[rows]
    return _are_close(supports[np.arange(len(rows)), chosen], supports.max(axis=1))


def _operator_promises(operator: CommitteeOperator) -> _Promises:
    yield "have a name that is text", lambda: isinstance(operator.name, str) and bool(operator.name)
    for members in _COMMITTEES:
        where = f" for the members {list(members)} of a pool of {_POOL}"
        for promise, is_kept in _promises_on_committee(operator, members):
            yield promise + where, is_kept

    sample = _draw_sample(_POOL, n_classes=3, seed=0)
    profile = Profile.from_supports(sample.supports)
    yield "work in select", lambda: bool(select(profile, sample.y, operators=[operator]).members)


def _promises_on_committee(operator: CommitteeOperator, members: Members) -> _Promises:
    yield "list its changes and stop", lambda: len(_neighbours(operator, members)) < _MOST_CHANGES
    neighbours = _neighbours(operator, members)
    yield "list the same changes each time", lambda: _neighbours(operator, members) == neighbours

    def is_lower_bound() -> bool:
        bound = operator.at_least(members, _POOL) if implements(operator, CountsCommittees) else 1
        return _can_reach(operator, members, min(bound, _MOST_COMMITTEES))

    yield "reach as many committees as at_least says", is_lower_bound


def _neighbours(operator: CommitteeOperator, members: Members) -> list[Members]:
    """Return the committees that are one change away."""
    changes = islice(operator.changes(members, _POOL), _MOST_CHANGES)
    return [apply_checked(operator, members, change, _POOL) for change in changes]


def _can_reach(operator: CommitteeOperator, start: Members, count: int) -> bool:
    """Say whether an operator reaches this many committees, the start included."""
    reached = {start}
    unexplored = [start]
    while unexplored and len(reached) < count:
        new = set(_neighbours(operator, unexplored.pop())) - reached
        reached |= new
        unexplored.extend(new)
    return len(reached) >= count


def check_if_ours(part: object) -> bool:
    """For `treesearch.check_part`: check a rule or a committee operator, and say if it was one."""
    if isinstance(part, Rule):
        check_rule(part)
        return True
    if is_committee_operator(part):
        check_committee_operator(part)
        return True
    return False
