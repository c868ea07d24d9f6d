"""The moves between committees."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Protocol, TypeAlias, runtime_checkable

from attrs import field, frozen

from treesearch.core.errors import check_choice, check_whole, validator

Members: TypeAlias = tuple[int, ...]
"""Positions in the pool, in rising order. A member that was added twice stands there twice."""
Change: TypeAlias = tuple[Sequence[int], Sequence[int]]
"""The members to add, and those to drop."""

_MOST_WITH_REPLACEMENT = 100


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


def changed(members: Members, change: Change) -> Members:
    listed = [*members, *change[0]]
    for member in change[1]:
        listed.remove(member)
    return tuple(sorted(listed))


def _subsets(items: int, largest: int) -> int:
    return sum(math.comb(items, size) for size in range(min(max(largest, 0), items) + 1))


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

    def _room(self, members: Members, pool: int) -> int:
        return max(
            (self.most or (_MOST_WITH_REPLACEMENT if self.replace else pool)) - len(members), 0
        )

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        if self._room(members, pool):
            for member in range(pool) if self.replace else _outsiders(members, pool):
                yield [member], []

    def at_least(self, members: Members, pool: int) -> int:
        room = self._room(members, pool)
        return (
            math.comb(pool + room, room)
            if self.replace
            else _subsets(pool - len(set(members)), room)
        )


@frozen
class DropMember:
    """Drop one member from the committee.

    Attributes:
        least: The size at which dropping stops.
    """

    least: int = field(default=1, validator=validator(check_whole, 1))
    name: ClassVar[str] = "drop"

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        for member in sorted(set(members)) if len(members) > self.least else ():
            yield [], [member]

    def at_least(self, members: Members, pool: int) -> int:
        return _subsets(len(set(members)), len(members) - self.least)


@frozen
class SwapMember:
    """Put a member from outside in the place of one that sits, so the size stays as it is."""

    name: ClassVar[str] = "swap"

    def changes(self, members: Members, pool: int) -> Iterator[Change]:
        for leaving in sorted(set(members)):
            for entering in _outsiders(members, pool):
                yield [entering], [leaving]

    def at_least(self, members: Members, pool: int) -> int:
        return math.comb(pool, len(set(members)))
