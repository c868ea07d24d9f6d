"""The protocol between spaces and strategies, with all their optional members."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    runtime_checkable,
)

from attrs import field, frozen

from treesearch.core.declarations import declared, declared_words, implements
from treesearch.core.errors import MethodError

if TYPE_CHECKING:
    import numpy as np

S = TypeVar("S", bound=Hashable)
S_in = TypeVar("S_in", bound=Hashable, contravariant=True)

Order: TypeAlias = Literal["by loss", "by size"]
"""How the states that a strategy passes are ordered, which lets two searches be matched.

"by loss": each move accepts the least loss left. "by size": each state is the best of its size.
"""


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
        try:  # Plain access would build the state. This reads only the slot that caches it.
            object.__getattribute__(self, "state")
        except AttributeError:
            return False
        return True


class Space(Protocol[S]):
    """States joined by moves. States are immutable and hashable, and listing moves changes nothing.

    These three methods are all that a space needs. The protocols below are optional.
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


class OffersAbilities(Protocol):
    """A space that says which strategies it suits. Any other is taken to offer ``"value"``."""

    @property
    def offers(self) -> Collection[str]:
        """The abilities that strategies may require, such as "value" and "places"."""


class RanksMoves(Protocol[S]):
    """A space that can give its best moves without listing them all."""

    def ranked(self, state: S) -> Iterable[Move[S]]:
        """The moves by falling gain, and then by rising size."""


class SamplesMoves(Protocol[S]):
    """A space that can give a random move without listing them all."""

    def sample(self, state: S, random: np.random.Generator) -> Move[S] | None:
        """One move at random, or None if there is none."""


class CanLeadBack(Protocol):
    """A space in which a search can return to a state. A strategy that circles is stopped."""

    @property
    def rewrites(self) -> Collection[str]:
        """The names of the moves that can lead back."""


class CountsStates(Protocol[S_in]):
    """A space that can tell when enumerating it is hopeless."""

    def at_least(self, state: S_in) -> int:
        """A lower bound on the number of states within reach."""


class SharesMemory(Protocol[S]):
    """A space whose states take less memory than their size suggests."""

    def footprint(self, move: Move[S]) -> int:
        """The memory that a move's state takes, in units of size."""


def abilities_of(space: object) -> Collection[str]:
    """The abilities that a space offers to strategies."""
    return space.offers if implements(space, OffersAbilities) else {"value"}


def rewrites_of(space: object) -> frozenset[str]:
    """The names of a space's moves that can lead back to a state."""
    return frozenset(space.rewrites if implements(space, CanLeadBack) else ())


@runtime_checkable
class Strategy(Protocol):
    """Anything with a ``search`` method. It may also make the `StrategyDeclarations`."""

    def search(self, space: Any, start: Any) -> Iterable[Move[Any]]:
        """Yield the moves committed to, each starting where the last one ended.

        The space is a `Searched`. A generator that gives up early returns a sentence that says why.
        """


class StrategyDeclarations(Protocol):
    """What a strategy may say about itself, as attributes. Each is optional.

    Attributes:
        requires: The abilities that the space must offer, such as ``{"value"}``.
        ends: Whether it ends even where moves can be undone.
        descends: Whether it goes on until no move is left, so that cross-validation can match
            its states with a fold's.
        budget: How many times it asks for moves, for a progress bar to count up to.
        walks: "bottom-up", "top-down", "greedy-descent" or "chain", if ``search`` does just what
            that built-in strategy's does. A compiled kernel may then run in its place.
    """

    requires: Collection[str]
    ends: bool
    descends: bool
    budget: int
    walks: str


@frozen
class StrategyTraits:
    """The `StrategyDeclarations` of one strategy. None stands for one that it does not make."""

    requires: frozenset[str]
    ends: bool | None
    descends: bool | None
    order: Order | None
    budget: int | None
    walks: str | None

    @classmethod
    def of(cls, strategy: object) -> Self:
        ends = declared(strategy, "ends", about="search")
        descends = declared(strategy, "descends", about="search")
        walks = declared(strategy, "walks", about="search")
        budget = declared(strategy, "budget")
        order: Order = "by size" if descends == "by size" else "by loss"
        return cls(
            requires=declared_words(strategy, "requires"),
            ends=None if ends is None else bool(ends),
            descends=None if descends is None else bool(descends),
            order=order if descends else None,
            budget=budget if isinstance(budget, int) else None,
            walks=None if walks is None else str(walks),
        )


_MEANINGS = {
    "value": "a global f to compare whole states",
    "places": "moves at places that are ordered as in a tree",
    "rules": "an ensemble to install itself in, being a combination rule",
}


def ability(name: str, meaning: str) -> str:
    """Give a new ability of spaces the words that a refusal explains it by. Returns the name."""
    _MEANINGS[name] = meaning
    return name


def check_strategy(strategy: object) -> None:
    if isinstance(strategy, type) or not implements(strategy, Strategy):
        raise MethodError(
            f"strategy must be an object with a search method, such as BottomUp(); got {strategy!r}"
        )


def check_pairing(strategy: Strategy, offers: Iterable[str], partner: str) -> None:
    """Refuse a strategy that needs what its partner, named for the message, does not offer."""
    check_strategy(strategy)
    for lacking in sorted(declared_words(strategy, "requires").difference(offers)):
        raise MethodError(
            f"{strategy!r} cannot go with {partner}: it needs {_MEANINGS.get(lacking, lacking)}; "
            "change one of the two"
        )
