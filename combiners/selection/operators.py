"""The moves between committees."""

import math
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

from attrs import field, frozen

from treesearch.core.errors import check_choice, check_whole, validator

Members: TypeAlias = tuple[int, ...]
"""Positions in the pool, in rising order. A member that was added twice stands there twice."""

_MOST_WITH_REPLACEMENT = 100


def changed(members: Members, member: int, step: int) -> Members:
    """The members with one more (``step`` 1) or one fewer (−1) of ``member``."""
    if step > 0:
        return tuple(sorted((*members, member)))
    at = members.index(member)
    return members[:at] + members[at + 1 :]


def _subsets(items: int, largest: int) -> int:
    return sum(math.comb(items, size) for size in range(min(max(largest, 0), items) + 1))


@frozen
class AddMember:
    """Add one member of the pool to the committee.

    Attributes:
        replace: Whether a member may be added again, which raises its weight.
        most: The size at which adding stops: by default the pool's, or 100 with replacement.
    """

    replace: bool = field(default=False, validator=validator(check_choice, (False, True)))
    most: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    _name: ClassVar[str] = "add"
    _step: ClassVar[int] = 1

    def _room(self, members: Members, pool: int) -> int:
        return (self.most or (_MOST_WITH_REPLACEMENT if self.replace else pool)) - len(members)

    def _candidates(self, members: Members, pool: int) -> Sequence[int]:
        if self._room(members, pool) <= 0:
            return ()
        return range(pool) if self.replace else sorted(set(range(pool)).difference(members))

    def _reach(self, members: Members, pool: int) -> int:
        room = max(self._room(members, pool), 0)
        if self.replace:
            return math.comb(pool + room, room)
        return _subsets(pool - len(set(members)), room)


@frozen
class DropMember:
    """Drop one member from the committee.

    Attributes:
        least: The size at which dropping stops.
    """

    least: int = field(default=1, validator=validator(check_whole, 1))
    _name: ClassVar[str] = "drop"
    _step: ClassVar[int] = -1

    def _candidates(self, members: Members, pool: int) -> Sequence[int]:
        return sorted(set(members)) if len(members) > self.least else ()

    def _reach(self, members: Members, pool: int) -> int:
        return _subsets(len(set(members)), len(members) - self.least)


Operator: TypeAlias = AddMember | DropMember
