"""The protocol between spaces and strategies."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from attrs import field, frozen

from treesearch.core.errors import MethodError

S = TypeVar("S", bound=Hashable)


@frozen(eq=False)
class Move(Generic[S]):
    """An edge of a space. The state that it leads to is built only when asked for.

    Attributes:
        operator: The kind of move, such as ``"prune"``.
        place: Where it applies: a node's id, or a member.
        gain: How much it improves the state; exactly 0 for a tie.
        size: The size of the state that it leads to. Ties go to the smaller.
        source: The state that it starts from.
        make: Builds the state that it leads to.
        landing: In an ordered space, what stands at the place afterwards if that is worth
            another visit, as a grafted branch is.
    """

    operator: str
    place: Hashable
    gain: float
    size: int
    source: S = field(repr=False)
    make: Callable[[], S] = field(repr=False)
    landing: Hashable | None = field(default=None, repr=False)

    @cached_property
    def state(self) -> S:
        """The state that the move leads to."""
        return self.make()

    @property
    def is_made(self) -> bool:
        """Whether anyone has asked for `state`."""
        try:
            object.__getattribute__(self, "state")
        except AttributeError:
            return False
        return True


class Space(Protocol[S]):
    """States joined by moves. States are immutable and hashable.

    A space may have a set ``offers`` of the abilities that strategies ask for: ``"value"``
    (assumed when the set is absent), ``"places"`` and ``"rules"``. A strategy meets it as a
    `Searched`, which uses the space's own ``ranked`` and ``sample`` if it has them.

    It may also have ``rewrites``, the names of moves that can lead back; ``at_least(state)``, a
    lower bound on the states within reach, to spare a hopeless enumeration; and
    ``footprint(move)``, the memory that a move's state takes, in units of size.
    """

    def moves(self, state: S) -> Iterable[Move[S]]:
        """The moves from a state, in a fixed order."""

    def value(self, state: S) -> float | None:
        """The state's f, higher being better, or None if there is no global f."""

    def size(self, state: S) -> int:
        """What ties are broken by: a tree's leaves, or an ensemble's members."""


class OrderedSpace(Space[S], Protocol[S]):
    """A space whose moves apply at places that form a hierarchy. It offers ``"places"``."""

    def places(self, state: S, under: Hashable | None) -> Sequence[Hashable]:
        """The places directly under a place, or the topmost ones under None."""

    def moves_at(self, state: S, place: Hashable) -> Iterable[Move[S]]:
        """The moves that apply at one place."""


@runtime_checkable
class Strategy(Protocol):
    """Anything with a ``search`` method.

    It may declare ``requires``, a set of abilities that the space must offer; ``ends``, whether it
    ends even where moves can be undone; and ``descends``, whether it goes on until no move is
    left, so that its states can be matched across folds by the loss accepted, or "by size".
    """

    def search(self, space: Any, start: Any) -> Iterable[Move[Any]]:
        """Yield the moves committed to, each starting where the last one ended.

        A generator that gives up early returns a sentence that says why.
        """


_ABILITIES = {
    "value": "a global f to compare whole states",
    "places": "moves at places that are ordered as in a tree",
    "optimum": "a LeafCost, and operators that only cut anywhere or graft any child",
    "rules": "an ensemble to install itself in, being a combination rule",
    "sizes": "a sum of trees, and a size to aim at",
}


def check_pairing(strategy: Strategy, offers: Iterable[str], partner: str) -> None:
    """Refuse a strategy that needs what its partner, named for the message, does not offer."""
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise MethodError(
            f"strategy must be an object with a search method, such as BottomUp(); got {strategy!r}"
        )
    for ability in sorted(set(getattr(strategy, "requires", ())).difference(offers)):
        raise MethodError(
            f"{strategy!r} cannot go with {partner}: it needs {_ABILITIES.get(ability, ability)}; "
            "change one of the two"
        )
