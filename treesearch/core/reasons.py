"""Why a search took, kept or refused each move, worked out from its record."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Generic, NamedTuple, Protocol

from treesearch.core.looks import Round, made_moves
from treesearch.core.space import Move, Order, S, Space
from treesearch.core.ties import difference

_REACHED = "the search reaches its state by another move"


class SearchRecord(Protocol[S]):
    """What the reasons are read from. See `Trace`."""

    @property
    def space(self) -> Space[S]: ...

    @property
    def start(self) -> S: ...

    @property
    def taken(self) -> Sequence[Move[S]]: ...

    @property
    def looks(self) -> Sequence[Sequence[Move[S]]]: ...

    @property
    def kept(self) -> frozenset[Move[S]]: ...

    @property
    def rounds(self) -> Sequence[Round]: ...

    @property
    def order(self) -> Order | None: ...

    @property
    def prelude(self) -> str: ...


class _RoundResult(NamedTuple):
    """How a round of a beam ended. ``least_value`` is the lowest f that won a place."""

    number: int
    width: int
    n_kept: int
    least_value: float


class Reasons(Generic[S]):
    """The reasons of one search.

    Attributes:
        pursued: For each look, the moves that were taken or kept.
    """

    def __init__(self, record: SearchRecord[S]) -> None:
        self._record = record
        all_pursued = record.kept.union(record.taken)
        self.pursued = [
            [move for move in made_moves([look]) if move in all_pursued] for look in record.looks
        ]
        self._round_of_look: dict[int, _RoundResult] = {}
        for number, (looks, width) in enumerate(record.rounds, start=1):
            values = [self._value_after(move) for at in looks for move in self.pursued[at]]
            result = _RoundResult(number, width, len(values), min(values, default=-math.inf))
            self._round_of_look.update(dict.fromkeys(looks, result))

    def of(self, move: Move[S], look: int) -> str:
        """The reason for a move of the look at this position."""
        if look == 0 and self._record.prelude:
            return self._record.prelude
        is_pursued = move in self.pursued[look]
        if (result := self._round_of_look.get(look)) is not None:
            if is_pursued:
                return f"round {result.number} keeps {result.width}, and its f is high enough"
            return self._left_out_of_round(move, result)
        if self._record.order == "by size":
            return self._by_size(move, is_taken=is_pursued and move not in self._record.kept)
        if move in self._record.kept:
            return "it was explored, but is not on the way to the best state"
        if is_pursued:
            return self._taken(move)
        return self._refused(move, self.pursued[look])

    def _by_size(self, move: Move[S], *, is_taken: bool) -> str:
        if is_taken:
            return "it gives the best state found of its size"
        state = move.make()
        if any(taken.size == move.size and taken.state == state for taken in self._record.taken):
            return _REACHED
        return "a state of its size or less is as good, or it is past a limit"

    def _taken(self, move: Move[S]) -> str:
        if move.gain > 0:
            return "it gains"
        if move.gain == 0:
            return "it ties, and the smaller state wins" if self._shrinks(move) else "it ties"
        if self._record.order == "by loss":
            return "it loses least, and a descent goes on to the end"
        return "it loses, but no more than the strategy accepts"

    def _refused(self, move: Move[S], pursued: list[Move[S]]) -> str:
        """The reason for refusing a move, given the moves of its look that were pursued.

        It is compared with the weakest of those, its rival, or else with staying, which gains 0.
        """
        rival = min(pursued, key=lambda other: other.gain, default=None)
        lead = -move.gain if rival is None else difference(rival.gain, move.gain)
        if self._record.kept and lead <= 0 and self._is_reached(move):
            return _REACHED
        if rival is None:
            return self._refused_without_rival(move)
        if lead > 0:
            return "another move scores higher"
        if lead == 0 and rival.size == move.size:
            return "it ties with another move, which comes first"
        if lead == 0 and rival.size < move.size:
            return "it ties with another move, which leaves a smaller state"
        if rival.size < move.size:
            return "another move is as good, within any slack, and leaves a smaller state"
        return "another move was preferred"

    def _refused_without_rival(self, move: Move[S]) -> str:
        if move.gain < 0:
            return "it loses"
        if move.gain == 0 and not self._shrinks(move):
            return "it gains nothing"
        return "it is not on the way taken to the best state"

    def _left_out_of_round(self, move: Move[S], result: _RoundResult) -> str:
        is_full = result.n_kept == result.width
        shortfall = difference(result.least_value, self._value_after(move))
        if is_full and shortfall > 0:
            return f"its f is {shortfall:.3g} short of the last place in round {result.number}"
        if self._is_reached(move):
            return _REACHED
        if is_full:
            return f"its f ties with the last place in round {result.number}, which is taken"
        return f"the search stopped in round {result.number}"

    def _value_after(self, move: Move[S]) -> float:
        """The f that a move leads to. Its state is built only if the gain does not tell."""
        space = self._record.space
        value_before = space.value(move.source) or 0.0  # A space without a global f gives None.
        value = value_before + move.gain
        if math.isfinite(value):
            return value
        return space.value(move.make()) or 0.0

    def _shrinks(self, move: Move[S]) -> bool:
        return move.size < self._record.space.size(move.source)

    def _is_reached(self, move: Move[S]) -> bool:
        return move.make() in self._reached

    @cached_property
    def _reached(self) -> set[S]:
        states = {move.state for pursued in self.pursued for move in pursued}
        return states | {self._record.start}
