"""Sums of trees, joined by an operator's edits and the refit that follows."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from combiners.compression.judging import Judge
from combiners.compression.objective import Objective, View
from combiners.compression.operators import Operator, Proposal
from combiners.compression.placing import Placed
from combiners.compression.selection import Selection
from combiners.compression.state import TreeSum
from treesearch.core.errors import MethodError
from treesearch.core.looks import itself
from treesearch.core.space import Move
from treesearch.core.ties import difference

Refit = Callable[[View], View]
_GROWTH, _SHRINKAGE, _FIRST_NODES = 1 / 6, 1 / 10, 6
"""A move's most nodes: shares of the size, or this many for each tree of a round."""
_DESCENT = 1 / 2
"""Below the target, dropping only fills in the curve, so it may go faster."""
_HOPELESS = 1.0
"""A proposal is not refitted if it is expected to lose this much more than the best, as a share."""
_PATIENCE, _LEAST_GAIN = 50, 1e-3


class _Seen(NamedTuple):
    view: View
    held: Placed


class CompressionSpace:
    """Every state that is made is also tried on the holdout, and offered to the selection."""

    offers: ClassVar[frozenset[str]] = frozenset({"value", "sizes"})

    def __init__(
        self,
        objective: Objective,
        operators: Sequence[Operator],
        refit: Refit | None,
        judge: Judge,
        selection: Selection,
    ) -> None:
        self._objective = objective
        self._operators = operators
        self._refit = refit
        self._judge = judge
        self._selection = selection
        self._values: WeakKeyDictionary[TreeSum, float] = WeakKeyDictionary()
        # Tables of leaves are large, so only those of the last state and its moves are kept.
        self._recent: dict[TreeSum, _Seen] = {}
        self._lowest, self._smallest, self._idle = math.inf, math.inf, 0

    @property
    def target(self) -> int:
        """The size to aim at. It falls if the holdout shows that fewer nodes will do."""
        return self._selection.target

    def enter(self, state: TreeSum) -> TreeSum:
        """A state to start from, refitted and judged."""
        return self._made(state, None)

    def moves(self, state: TreeSum) -> Iterator[Move[TreeSum]]:
        """Those towards the target, and those towards nothing.

        No state recurs exactly, so a strategy could go round for ever. There are therefore no
        more moves once many states in a row have neither gained nor been the smallest yet.
        """
        if self._idle > _PATIENCE:
            return
        if state.size < self.target:
            yield from self.moves_at(state, self.target)
        yield from self.moves_at(state, 0)

    def moves_at(self, state: TreeSum, size: Any) -> Iterator[Move[TreeSum]]:
        """Each operator's step towards a size."""
        seen = self._recent.get(state) or self._seen(state, None)
        self._recent = {state: seen}
        least = _FIRST_NODES * len(state.base) // state.width
        most = max(int(_GROWTH * state.size), least)
        share = _SHRINKAGE if state.size > self.target else _DESCENT
        nodes = min(max(size - state.size, -max(int(share * state.size), 2)), most)
        proposals = [(own, self._proposal(own, seen.view, nodes)) for own in self._operators]
        offered = [(own.name, *proposal) for own, proposal in proposals if proposal is not None]
        best = max((guess for *_, guess in offered), default=0.0)
        for name, edited, guess in offered:
            if best - guess <= _HOPELESS * abs(best):
                made = self._made(edited, seen)
                gain = difference(self.value(made), self.value(state))
                place = f"{made.n_nodes - state.n_nodes:+,}"
                yield Move(name, place, gain, made.size, state, partial(itself, made))

    def value(self, state: TreeSum) -> float:
        """Minus the evaluation's cost."""
        if state not in self._values:
            self._values[state] = -self._objective.view(state).cost
        return self._values[state]

    def size(self, state: TreeSum) -> int:
        """The nodes that a stock model would have."""
        return state.size

    def _proposal(self, operator: Operator, view: View, nodes: int) -> Proposal | None:
        made: Any = operator.propose(view, nodes)
        if made is not None and not (isinstance(made, tuple) and isinstance(made[0], TreeSum)):
            raise MethodError(f"{operator!r} must propose (state, gain) or None; got {made!r}")
        return made

    def _seen(self, state: TreeSum, before: _Seen | None) -> _Seen:
        view, held = before or (None, None)
        return _Seen(self._objective.view(state, view), self._judge.place(state, held))

    def _count_idle(self, state: TreeSum, cost: float) -> None:
        self._idle += 1
        if cost < self._lowest - _LEAST_GAIN * abs(cost):
            self._lowest, self._smallest, self._idle = cost, state.size, 0
        elif state.size < self._smallest:
            self._smallest, self._idle = state.size, 0

    def _made(self, edited: TreeSum, before: _Seen | None) -> TreeSum:
        view, held = self._seen(edited, before)
        if self._refit is not None and not isinstance(view := self._refit(view), View):
            raise MethodError(f"a refit must return a view, as view.refitted does; got {view!r}")
        if not math.isfinite(view.cost):
            raise MethodError("the loss is NaN or infinite; check the evaluation and the refit")
        state = view.state
        seen = self._recent[state] = _Seen(view, Placed(state, held.leaves))
        self._values[state] = -view.cost
        self._count_idle(state, view.cost)
        self._selection.note(self._judge.trial(*seen))
        return state
