"""What a search minimises, and what its operators and refit see of a state."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from treesearch.compression.allowed import AllowedSums
from treesearch.compression.gradients import SampledGradients, leaf_sums, sampled
from treesearch.compression.losses import Loss
from treesearch.compression.ordering import ordered_values
from treesearch.compression.routing import Routed, route, scores_of
from treesearch.compression.state import TreeSum
from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats, Ints
from treesearch.growing.binning import Bins

_NOISE = 0.03
"""The share by which sampling the gradients may raise the variance of their sums."""
_ROUNDING = 1e-5
"""A change of values this small is not worth summing the scores again."""


@frozen(eq=False)
class TrainingTable:
    """The rows that a search learns from: the real ones, and then the synthetic ones.

    Attributes:
        columns: Features × rows, encoded.
        arities: Each feature's number of values; 0 if it is numeric.
        features: The positions of the features that new tests may read.
        bins: The bins of those features.
        binned: Rows × those features, of bins.
    """

    columns: Floats
    arities: Ints
    features: Ints
    bins: Bins
    binned: Array


@frozen(eq=False)
class Objective:
    """The weighted loss on a table, plus ``ridge`` times half the sum of the squared steps."""

    table: TrainingTable
    targets: Array
    weights: Array
    loss: Loss
    ridge: float
    depth_charge: float
    allowed: AllowedSums

    @property
    def mean(self) -> Floats:
        """The weighted mean of each output's targets."""
        return np.asarray(np.average(self.targets, 0, self.weights.astype(np.float64)))

    def view(self, state: TreeSum, before: SumView | None = None) -> SumView:
        """A state on these rows. It is found sooner from the view of a state near it."""
        near = None if before is None else before.routed
        routed = route(state, self.table.columns, self.table.arities, near)
        return SumView(self, routed, scores_of(routed, state.base, state.values))


@frozen(eq=False, slots=False)
class SumView:
    """A state on the training rows, as operators and refits are given it.

    Attributes:
        objective: Has the ``table`` of rows, their ``targets`` and ``weights``, the ``ridge``,
            and what is ``allowed``.
        routed: The ``state``, and trees × rows of ``leaves``.
        scores: Rows × outputs.
    """

    objective: Objective
    routed: Routed
    scores: Array

    @property
    def state(self) -> TreeSum:
        """The sum of trees."""
        return self.routed.state

    @property
    def cost(self) -> float:
        """The objective's value."""
        return self._terms[0] + self.objective.ridge * float((self.state.steps**2).sum()) / 2

    @property
    def gradient(self) -> Array:
        """Rows × outputs, of the weighted loss."""
        return self._terms[1]

    @property
    def hessian(self) -> Array:
        """Rows × outputs: the diagonal."""
        return self._terms[2]

    @property
    def placed(self) -> Routed:
        """Another name for ``routed``."""
        return self.routed

    @cached_property
    def slopes(self) -> SampledGradients:
        """A sample of the gradients and Hessians, which leaves out most that are tiny."""
        return sampled(self.gradient, self.hessian, _NOISE)

    @cached_property
    def means(self) -> Floats:
        """Nodes × width: the best value for a node as a leaf, as the mean of its leaves'."""
        _, hessian = self._leaf_sums
        state = self.state
        # The 1e-12 gives a mean even to a branch that no sampled row reaches.
        weights = hessian + 1e-12 * (state.feature < 0)[:, None]
        return state.branch_sums(weights * state.values) / state.branch_sums(weights)

    @cached_property
    def worth(self) -> Floats:
        """What each split takes off the cost, to second order and with other trees held still."""
        state = self.state
        gradient, hessian = self._leaf_sums
        if self.objective.allowed.is_monotone:
            # A gradient that a constraint holds back would make a useless split look valuable.
            gradient = np.zeros_like(gradient)
        # As a leaf, and without the ridge, a node would be best at the value pull / hessian.
        pull = state.branch_sums(hessian * state.values - gradient)
        hessian = state.branch_sums(hessian)
        splits = np.flatnonzero(state.feature >= 0)

        def saving(nodes: Ints) -> Floats:
            """The fall in cost as these nodes, taken as leaves, move from the splits' values."""
            unmet_pull = pull[nodes] - hessian[nodes] * state.values[splits]
            by_output = unmet_pull**2 / (hessian[nodes] + self.objective.ridge)
            return np.asarray(by_output.sum(axis=1) / 2)

        worth = np.zeros(state.n_nodes)
        first_children = splits + 1
        second_children = state.end[first_children]
        worth[splits] = saving(first_children) + saving(second_children) - saving(splits)
        return worth

    @cached_property
    def charges(self) -> Floats:
        """What the gain of a split at each node is divided by, when splits are ranked."""
        depth = self.state.path_sums(np.ones((self.state.n_nodes, 1)))[:, 0] - 1
        return 1 + self.objective.depth_charge * depth

    def refitted(self, base: Floats, steps: Floats, scores: Array | None = None) -> SumView:
        """The view with another ``base`` and ``steps``, and their ``scores`` if they are known."""
        state = self.state.refitted(base, steps)
        if scores is None:
            scores = scores_of(self.routed, state.base, state.values)
        elif np.shape(scores) != self.scores.shape:
            raise MethodError(f"scores must have the shape {self.scores.shape}, or be left out")
        return evolve(self, routed=Routed(state, self.routed.leaves), scores=scores)

    def in_order(self) -> SumView:
        """The view with the nearest leaves that keep the monotonic constraints."""
        state, allowed = self.state, self.objective.allowed
        if not (allowed.is_monotone and state.n_nodes):
            return self
        signs = allowed.node_signs(state)
        change = ordered_values(state, signs, np.ones(signs.shape), state.values) - state.values
        if np.abs(change).max() <= _ROUNDING:
            if not change.any():
                return self
            return self.refitted(state.base, state.steps + change, self.scores)
        # A real change is worked out again, so that leaves with many rows move the least.
        _, hessian = self._leaf_sums
        weights = hessian + self.objective.ridge
        change = ordered_values(state, signs, weights, state.values) - state.values
        return self.refitted(state.base, state.steps + change)

    @cached_property
    def _leaf_sums(self) -> tuple[Floats, Floats]:
        return leaf_sums(self.routed, self.slopes)

    @cached_property
    def _terms(self) -> tuple[float, Array, Array]:
        """The summed loss, the gradients and the Hessians, all weighted."""
        objective = self.objective
        terms = [
            np.asarray(term, np.float32) for term in objective.loss(self.scores, objective.targets)
        ]
        if [term.shape for term in terms] != [self.scores.shape] * 3:
            raise MethodError(
                "a loss must give losses, gradients and Hessians, each shaped as the scores"
            )
        losses, gradient, hessian = (term * objective.weights[:, None] for term in terms)
        return float(losses.sum(dtype=np.float64)), gradient, hessian
