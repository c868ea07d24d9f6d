"""Sums of trees, joined by an operator's edits and the refit that follows."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple, TypeAlias

from attrs import frozen

from treesearch.compression.objective import Objective, SumView
from treesearch.compression.operators import Proposal, SumOperator
from treesearch.compression.state import TreeSum
from treesearch.core.errors import MethodError
from treesearch.core.space import Move, ability
from treesearch.core.ties import difference
from treesearch.core.values import Array

Refit: TypeAlias = Callable[[SumView], SumView]
SIZES = ability("sizes", "a sum of trees, with moves towards a size")

_GROWTH, _SHRINKAGE = 1 / 6, 1 / 10
"""The shares of a state's size that one move may add, and may drop."""
_FIRST_NODES = 6
"""However small the state, a move may add this many nodes for each tree of a round."""
_DESCENT = 1 / 2
"""Below the target, dropping only fills in the curve, so it may go faster."""
_HOPELESS = 1.0
"""A proposal is not refitted if it is expected to lose this much more than the best, as a share."""
_PATIENCE = 20
"""A path ends after more than this many idle moves in a row."""
_LEAST_GAIN = 1e-3
"""A move is idle unless it lowers the least cost by this share, or is the smallest since then."""


class _Progress(NamedTuple):
    """The best that the path to a state has done, and how many moves ago."""

    least_cost: float = math.inf
    least_size: float = math.inf
    idle_moves: int = 0

    def after(self, cost: float, size: int) -> "_Progress":
        if cost < self.least_cost - _LEAST_GAIN * abs(cost):
            return _Progress(cost, size)
        if size < self.least_size:
            return _Progress(self.least_cost, size)
        return self._replace(idle_moves=self.idle_moves + 1)


class _Known(NamedTuple):
    """What is kept of a state for as long as it lives.

    A refit updates the scores step by step. Summing them afresh would change their last bits, and
    with those the moves from the state.
    """

    scores: Array
    cost: float
    progress: _Progress
    forgetter: "weakref.ref[TreeSum]"


@frozen(eq=False)
class Offered:
    """What builds a move's state. It also has the states that were offered together with that."""

    state: TreeSum
    together: Sequence[TreeSum]

    def __call__(self) -> TreeSum:
        return self.state

    def __reduce__(self) -> tuple[object, ...]:
        return Offered, (self.state, ())


class CompressionSpace:
    """States are sums of trees, and size is the number of nodes that a native model would have.

    Attributes:
        target: The size to aim at. The runner may change it when a strategy commits to a move, as
            the validation rows show that fewer nodes will do. Listing moves changes nothing.
    """

    offers: ClassVar[frozenset[str]] = frozenset({"value", SIZES})

    def __init__(
        self,
        objective: Objective,
        operators: Sequence[SumOperator],
        refit: Refit | None,
        target: int,
    ) -> None:
        self.target = target
        self._objective = objective
        self._operators = operators
        self._refit = refit
        self._known: dict[int, _Known] = {}  # By the state's id.
        # Tables of leaves are large, so only those of the last state and its moves are kept.
        self._recent: dict[int, SumView] = {}

    def enter(self, state: TreeSum) -> TreeSum:
        """A state to start from, refitted."""
        return self._refitted(state, None, _Progress())

    def moves(self, state: TreeSum) -> Iterator[Move[TreeSum]]:
        """The moves towards the target, and those towards no trees.

        No state recurs exactly, so a strategy could go round for ever. There are therefore no
        moves from the end of a path that has long been idle.
        """
        if self._progress_of(state).idle_moves > _PATIENCE:
            return iter(())
        return self._moves_towards(state, [self.target, 0] if state.size < self.target else [0])

    def moves_at(self, state: TreeSum, size: int) -> Iterator[Move[TreeSum]]:
        """Each operator's step towards a size."""
        return self._moves_towards(state, [size])

    def value(self, state: TreeSum) -> float:
        """Minus the evaluation's cost."""
        known = self._known.get(id(state))
        return -(self._objective.view(state).cost if known is None else known.cost)

    def size(self, state: TreeSum) -> int:
        return state.size

    def view(self, state: TreeSum, near: SumView | None = None) -> SumView:
        """A state on the training rows. It is found sooner from the view of a state near it."""
        if id(state) in self._recent:
            return self._recent[id(state)]
        view = self._objective.view(state, near)
        known = self._known.get(id(state))
        return view if known is None else SumView(self._objective, view.routed, known.scores)

    def _progress_of(self, state: TreeSum) -> _Progress:
        return self._known[id(state)].progress if id(state) in self._known else _Progress()

    def _moves_towards(self, state: TreeSum, sizes: list[int]) -> Iterator[Move[TreeSum]]:
        view = self.view(state)
        self._recent = {id(state): view}
        progress = self._progress_of(state)
        proposals = [proposal for size in sizes for proposal in self._proposals(view, size)]
        states = [self._refitted(edited, view, progress) for _, edited in proposals]
        for (name, _), after in zip(proposals, states, strict=True):
            gain = difference(self.value(after), self.value(state))
            place = f"{after.n_nodes - state.n_nodes:+,}"
            yield Move(name, place, gain, after.size, state, Offered(after, states))

    def _proposals(self, view: SumView, size: int) -> list[tuple[str, TreeSum]]:
        """The edits towards a size that are worth a refit, each with its operator's name."""
        nodes = self._step_towards(view.state, size)
        proposed = []
        for operator in self._operators:
            proposal = checked_proposal(operator, view, nodes)
            if proposal is not None:
                proposed.append((operator.name, *proposal))
        best_guess = max((guess for _, _, guess in proposed), default=0.0)
        least_guess = best_guess - _HOPELESS * abs(best_guess)
        return [(name, edited) for name, edited, guess in proposed if guess >= least_guess]

    def _step_towards(self, state: TreeSum, size: int) -> int:
        """How many nodes one move should add, or if negative drop."""
        trees_per_round = len(state.base) // state.width
        most_added = max(int(_GROWTH * state.size), _FIRST_NODES * trees_per_round)
        share_dropped = _SHRINKAGE if state.size > self.target else _DESCENT
        most_dropped = max(int(share_dropped * state.size), 2)
        return min(max(size - state.size, -most_dropped), most_added)

    def _refitted(self, edited: TreeSum, before: SumView | None, progress: _Progress) -> TreeSum:
        """An edit, made to keep the constraints, with its leaves fitted again."""
        view = self._objective.view(self._objective.allowed.mended(edited), before).in_order()
        if self._refit is not None:
            view = self._refit(view)
        if not isinstance(view, SumView):
            raise MethodError(f"a refit must return a view, as view.refitted does; got {view!r}")
        view = view.in_order()
        if not math.isfinite(view.cost):
            raise MethodError("the loss is NaN or infinite; check the evaluation and the refit")
        state = view.state
        # The entry goes when the state does, before another object can get the same id.
        forgetter = weakref.ref(state, partial(self._known.pop, id(state)))
        progress = progress.after(view.cost, state.size)
        self._known[id(state)] = _Known(view.scores, view.cost, progress, forgetter)
        self._recent[id(state)] = view
        return state


def checked_proposal(operator: SumOperator, view: SumView, nodes: int) -> Proposal | None:
    """Call an operator, and refuse a result of the wrong form."""
    proposal: object = operator.propose(view, nodes)
    if proposal is None:
        return None
    if not (
        isinstance(proposal, tuple) and len(proposal) == 2 and isinstance(proposal[0], TreeSum)
    ):
        raise MethodError(f"{operator!r} must propose (state, gain) or None; got {proposal!r}")
    return proposal[0], proposal[1]
