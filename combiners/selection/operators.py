"""The moves between committees."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import ClassVar, Literal, Protocol, TypeAlias, runtime_checkable

from attrs import field, frozen

from treesearch.core.errors import MethodError, check_choice, check_whole, validator

Members: TypeAlias = tuple[int, ...]
"""Positions in the pool, in rising order. A member that was added twice stands there twice."""
Change: TypeAlias = tuple[Sequence[int], Sequence[int]]
"""The members to add, and those to drop."""
Direction: TypeAlias = Literal["adds", "drops", "both"]

_MOST_WITH_REPLACEMENT = 100
_CHANGES_SAMPLED = 200


@runtime_checkable
class CommitteeOperator(Protocol):
    """A way to change who sits on a committee.

    It may also have ``at_least(members, pool)``, a lower bound on the committees that it can
    reach, to spare a hopeless enumeration.
    """

    @property
    def name(self) -> str:
        """What its edges are called."""

    def changes(self, members: Members, pool: int) -> Iterable[Change]:
        """Pairs of (members to add, members to drop), as positions in a pool of this size."""


class CountsCommittees(Protocol):
    """An operator that can tell when enumerating its committees is hopeless."""

    def at_least(self, members: Members, pool: int) -> int:
        """A lower bound on the committees that it can reach from these members, them included."""


def apply_change(members: Members, change: Change) -> Members:
    """Return the members after a change."""
    added, dropped = change
    result = [*members, *added]
    for member in dropped:
        result.remove(member)
    return tuple(sorted(result))


def apply_checked(
    operator: CommitteeOperator, members: Members, change: Change, pool: int
) -> Members:
    """Return the members after an operator's change, or raise if that is malformed."""
    try:
        result = apply_change(members, change)
        in_pool = all(isinstance(new, Integral) and 0 <= int(new) < pool for new in change[0])
        if result and in_pool:
            return result
    except (TypeError, ValueError, IndexError):
        pass
    raise MethodError(
        f"{operator!r} gave {change!r} for the members {list(members)}; a change is a pair "
        f"of lists, to add positions below {pool} and to drop current members, and it "
        "must leave at least one"
    )


def direction_of(operator: CommitteeOperator, pool: int) -> Direction:
    """Say whether an operator only adds, only drops or does both, by trying it on a few committees.

    One that changes none of them may do anything elsewhere, and so counts as doing both.
    """
    directions: set[Direction] = set()
    for size in (pool, (pool + 1) // 2, 1):
        changes = operator.changes(tuple(range(size)), pool)
        directions.update(map(_direction_of_change, islice(changes, _CHANGES_SAMPLED)))
        if "both" in directions or len(directions) > 1:
            return "both"
    return directions.pop() if directions else "both"


def _direction_of_change(change: Change) -> Direction:
    try:
        adds, drops = (len(part) > 0 for part in change)
    except (TypeError, ValueError):  # `apply_checked` explains it, if the search meets it.
        return "both"
    if adds == drops:
        return "both"
    return "adds" if adds else "drops"


def _count_subsets(n_items: int, largest: int) -> int:
    """Return how many subsets of some items have at most ``largest`` of them."""
    largest = min(max(largest, 0), n_items)
    return sum(math.comb(n_items, size) for size in range(largest + 1))


def _outsiders(members: Members, pool: int) -> list[int]:
    return sorted(set(range(pool)).difference(members))


@frozen
class AddMember:
    """Add one member of the pool to the committee.

    Attributes:
        replace: Whether a member may be added again, which raises its weight.
        most: The size at which adding stops: by default the pool's, or 100 with replacement.
    """

    replace: bool = field(default=False, validator=validator(check_choice, (False, True)))
    most: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    name: ClassVar[str] = "add"

    def _free_seats(self, members: Members, pool: int) -> int:
        """Return how many more members may be added."""
        default_size = _MOST_WITH_REPLACEMENT if self.replace else pool
        largest_size = self.most or default_size
        return max(largest_size - len(members), 0)

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        if not self._free_seats(members, pool):
            return
        newcomers = range(pool) if self.replace else _outsiders(members, pool)
        for member in newcomers:
            yield [member], []

    def at_least(self, members: Members, pool: int) -> int:
        seats = self._free_seats(members, pool)
        if self.replace:
            return math.comb(pool + seats, seats)  # The multisets of at most that size.
        return _count_subsets(pool - len(set(members)), seats)


@frozen
class DropMember:
    """Drop one member from the committee.

    Attributes:
        least: The size at which dropping stops.
    """

    least: int = field(default=1, validator=validator(check_whole, 1))
    name: ClassVar[str] = "drop"

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        if len(members) <= self.least:
            return
        for member in sorted(set(members)):
            yield [], [member]

    def at_least(self, members: Members, pool: int) -> int:
        return _count_subsets(len(set(members)), len(members) - self.least)


@frozen
class SwapMember:
    """Replace a current member by one from outside the committee, so the size stays as it is."""

    name: ClassVar[str] = "swap"

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        for leaving in sorted(set(members)):
            for entering in _outsiders(members, pool):
                yield [entering], [leaving]

    def at_least(self, members: Members, pool: int) -> int:
        return math.comb(pool, len(set(members)))
