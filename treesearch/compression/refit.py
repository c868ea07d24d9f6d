"""Fitting all the leaves together."""

from typing import NamedTuple

import numpy as np
from attrs import field, frozen

from treesearch.compression.gradients import SampledGradients
from treesearch.compression.objective import SumView
from treesearch.compression.ordering import put_in_order
from treesearch.compression.routing import scores_of
from treesearch.core.errors import check_whole, validator
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Floats, Ints

_SWEEPS = 2
_MOST_ATTEMPTS = 6
"""How many lengths of step a line search may try."""
_FIRM = 1e7
"""A pull of this many times the ridge holds a leaf in place, to within rounding."""
_FARTHEST_BASE = 2.0
"""The base has no ridge to hold it, and a class without rows would send it far."""


class _SumShape(NamedTuple):
    """A state's trees, and the rows in them."""

    bounds: Ints
    output: Ints
    parent: Ints
    end: Ints
    signs: Ints  # Width × nodes, or empty if there are no monotonic constraints.
    leaves: Array


class _Direction(NamedTuple):
    """A change of the base and of the steps, and what it adds to the rows' scores."""

    base: Floats
    steps: Floats
    scores: Array


@frozen
class NewtonRefit:
    """Damped Newton steps on all the values, each solved by sweeps over the trees.

    A sweep solves each tree exactly with the others held still, so its time and memory are linear
    in trees × rows.

    Attributes:
        steps: The number of Newton steps after each move.
    """

    steps: int = field(default=2, validator=validator(check_whole, 1))

    def __call__(self, view: SumView) -> SumView:
        for _ in range(self.steps):
            view = _line_search(view, _newton_direction(view))
        return view


def _newton_direction(view: SumView) -> _Direction:
    """The change of values that minimises the quadratic model of the cost."""
    state = view.state
    base = np.zeros(len(state.base))
    steps = np.array(state.steps.T, order="C")
    allowed = view.objective.allowed
    signs = allowed.node_signs(state).T if allowed.is_monotone else np.empty((0, 0), np.int64)
    trees = _SumShape(
        state.bounds, state.output, state.parent, state.end, signs.copy(), view.routed.leaves
    )
    # The kernel changes the gradients in place, and the view keeps its sample.
    sample = view.slopes._replace(gradient=view.slopes.gradient.copy())
    _backfit(trees, sample, view.objective.ridge, base, steps)
    change = steps.T - state.steps
    return _Direction(base, change, scores_of(view.routed, base, state.path_sums(change)))


def _line_search(view: SumView, direction: _Direction) -> SumView:
    """The best view found along a direction, or the view itself if none is better.

    After each attempt, a parabola through the cost there says how much to shorten the step.
    """
    state = view.state
    slope = float((view.gradient * direction.scores).sum(dtype=np.float64))
    slope += view.objective.ridge * float((state.steps * direction.steps).sum())
    best, length = view, 1.0
    for attempt in range(_MOST_ATTEMPTS if slope < 0 else 0):
        tried = view.refitted(
            state.base + length * direction.base,
            state.steps + length * direction.steps,
            view.scores + np.float32(length) * direction.scores,
        )
        best = tried if tried.cost < best.cost else best
        bend = tried.cost - view.cost - slope * length
        factor = -slope * length / (2 * bend) if bend > 0 else 1.0
        # A full step that helps is still shortened once, if the parabola's lowest point is far off.
        if best is not view and (attempt > 0 or factor > 0.75):
            break
        length *= min(max(factor, 0.1), 0.75)
    return best


@kernel
def _backfit(
    trees: _SumShape, sample: SampledGradients, ridge: float, base: Floats, steps: Floats
) -> None:
    """Lower the quadratic model of the cost, by solving for one tree after another.

    It leaves the change of the base in ``base``, and the new steps, as width × nodes, in ``steps``.
    The sample's gradients are kept up to date.
    """
    bounds, output, parent, ends, signs, leaves = trees
    starts, rows, gradient, hessian = sample
    sums = np.empty((len(parent) + 1, 4))
    change = np.empty(len(parent) + 1, np.float32)
    work = np.empty((3, len(parent)))
    second_change = np.empty(len(parent) + 1, np.float32)
    for k in range(len(base)):
        low, high = starts[k], starts[k + 1]
        output_rows, g, h = rows[low:high], gradient[low:high], hessian[low:high]
        leaf_of_entry = np.empty(len(output_rows), leaves.dtype)
        shift = min(max(-g.sum() / (h.sum() + 1e-6), -_FARTHEST_BASE), _FARTHEST_BASE)
        base[k] = shift
        for entry in range(len(g)):
            g[entry] += h[entry] * shift
        for sweep in range(_SWEEPS):
            for turn in range(len(leaves)):
                tree = turn if sweep % 2 else len(leaves) - 1 - turn
                root, end = bounds[tree], bounds[tree + 1]
                if not 0 <= k - output[root] < len(steps):
                    continue
                _gather(leaves[tree], output_rows, g, h, leaf_of_entry, sums[: end - root])
                its_steps = steps[k - output[root], root:end]
                base[k] += _solve(parent[root:end], root, sums, ridge, its_steps, change)
                if len(signs) and _pin_in_order(
                    root, end, parent, ends, signs[k - output[root]], ridge, its_steps, sums, work
                ):
                    base[k] += _solve(parent[root:end], root, sums, ridge, its_steps, second_change)
                    for node in range(end - root):
                        change[node] += second_change[node]
                for entry in range(len(g)):
                    g[entry] += h[entry] * change[leaf_of_entry[entry]]


@borrowing
def _pin_in_order(
    root: int,
    end: int,
    parent: Ints,
    ends: Ints,
    signs: Ints,
    ridge: float,
    steps: Floats,
    sums: Floats,
    work: Floats,
) -> bool:
    """Whether a tree's leaves are out of order. If so, set ``sums`` for `_solve` to order them.

    Solving again, with each leaf pulled hard to its place, finds the steps of least ridge.
    """
    values, weights, ordered = work[0], work[1], work[2]
    for node in range(root, end):
        values[node] = 0.0 if node == root else values[parent[node]] + steps[node - root]
        weights[node] = sums[node - root, 1] + ridge
        ordered[node] = values[node]
    if not put_in_order(root, end, ends, signs, weights, ordered):
        return False
    for node in range(root, end):
        pull = _FIRM * ridge * (ends[node] == node + 1)
        sums[node - root, 0] = pull * (values[node] - ordered[node])
        sums[node - root, 1] = pull
        sums[node - root, 2] = sums[node - root, 3] = 0.0
    return True


@borrowing
def _gather(
    leaves: Array, rows: Array, g: Array, h: Array, leaf_of_entry: Array, sums: Floats
) -> None:
    """Sum the gradients and Hessians at each leaf, and note each entry's leaf.

    ``sums`` is nodes × (g, h, g, h). Alternate entries go to the two pairs, so that one addition
    need not wait for another.
    """
    for node in range(len(sums)):
        for column in range(4):
            sums[node, column] = 0.0
    for entry in range(len(rows)):
        leaf = leaves[rows[entry]]
        leaf_of_entry[entry] = leaf
        lane = np.uint64(2 * (entry & 1))
        sums[leaf, lane] += g[entry]
        sums[leaf, lane + np.uint64(1)] += h[entry]


@borrowing
def _solve(
    parent: Ints, root: int, sums: Floats, ridge: float, steps: Floats, change: Array
) -> float:
    """Set one tree's best ``steps``, by passing sums up and changes down.

    ``sums`` are as `_gather` leaves them. It fills ``change`` with how far each node's value moves,
    and returns the root's, which the base takes.
    """
    for node in range(len(parent) - 1, 0, -1):
        g = sums[node, 0] = sums[node, 0] + sums[node, 2]
        h = sums[node, 1] = sums[node, 1] + sums[node, 3]
        share_passed_up = ridge / (h + ridge)
        sums[parent[node] - root, 0] += share_passed_up * (g - h * steps[node])
        sums[parent[node] - root, 1] += share_passed_up * h
    change[0] = -sums[0, 0] / (sums[0, 1] + ridge)
    for node in range(1, len(parent)):
        above = change[parent[node] - root]
        g, h = sums[node, 0], sums[node, 1]
        step_change = -(g + h * above + ridge * steps[node]) / (h + ridge)
        steps[node] += step_change
        change[node] = above + step_change
    return change[0]  # type: ignore[no-any-return]
