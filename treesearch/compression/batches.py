"""Choosing many splits at once, without those that only repeat what another has gained."""

from typing import NamedTuple

import numpy as np

from treesearch.compression.gradients import SampledGradients
from treesearch.compression.new_splits import NewSplits
from treesearch.compression.objective import SumView
from treesearch.compression.ordering import room_to_move
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Bools, Floats, Ints

_RANKS = (0.4, 1, 2, 4, 8, 16)
"""Each round's bar, as a rank among the candidates, in multiples of the splits that a batch holds.

To be taken, a split must still gain what the candidate of that rank did at the start.
"""


class _Trees(NamedTuple):
    """The state's trees, and the rows in them."""

    bounds: Ints
    output: Ints
    leaves: Array  # Trees × rows.
    binned: Array  # Rows × features.


class _Order(NamedTuple):
    """What monotonic constraints allow each candidate split. Without any, the arrays are empty."""

    signs: Ints  # Features × outputs.
    low: Floats  # Candidates × width: the least and the greatest step of a new leaf.
    high: Floats


def _order_of(view: SumView, n_roots: int) -> _Order:
    state, allowed = view.state, view.objective.allowed
    signs = allowed.signs[view.objective.table.features]
    if not allowed.is_monotone:
        return _Order(signs[:0], np.empty((0, 0)), np.empty((0, 0)))
    low, high = room_to_move(state, allowed.node_signs(state))
    free = np.full((n_roots, state.width), np.inf)
    return _Order(signs, np.vstack([low, -free]).copy(), np.vstack([high, free]).copy())


class _Batch(NamedTuple):
    """What is known of each candidate split so far. The kernel updates it."""

    charge: Floats  # What its gain is divided by.
    rate: Floats  # Its gain divided by its charge.
    taken: Bools
    steps: Floats  # Candidates × 2 × width: the steps of its new leaves, once it is taken.


def batch_of(
    view: SumView, sample: SampledGradients, splits: NewSplits, nodes: int
) -> tuple[Ints, Floats, float]:
    """Choose splits that add at most ``nodes`` nodes.

    Each is weighed again on the gradients that those before it have left. Returns their positions
    in ``splits``, the steps of their new leaves, and their summed gain.
    """
    state = view.state
    n_roots = len(splits.gain) - state.n_nodes
    # Splitting a leaf adds two nodes, and starting a tree adds three.
    price = np.repeat([2, 3], [state.n_nodes, n_roots])
    # Splits in one tree share no rows, so one pass weighs them all.
    group = np.append(state.tree, state.n_trees + np.arange(n_roots))
    charge = np.append(view.charges, np.ones(n_roots))
    rate = np.where(price <= nodes, splits.gain / charge, 0.0)
    ranked = np.sort(rate[rate > 0])[::-1]
    batch = _Batch(charge, rate, np.zeros(len(rate), bool), np.zeros((len(rate), 2, state.width)))
    trees = _Trees(state.bounds, state.output, view.routed.leaves, view.objective.table.binned)
    order = _order_of(view, n_roots)
    ridge = view.objective.ridge
    # The kernel changes the gradients in place.
    sample = sample._replace(gradient=sample.gradient.copy())

    for rank in _RANKS if len(ranked) else ():
        at_bar = min(int(rank * nodes / 2), len(ranked) - 1)
        bar = ranked[at_bar] * (1 - 1e-3)  # A rate that is worked out again may round lower.
        hopeful = np.flatnonzero((rate >= bar) & ~batch.taken)
        best_first = group[hopeful[np.argsort(-rate[hopeful], kind="stable")]]
        _, first_of_each = np.unique(best_first, return_index=True)
        groups = best_first[np.sort(first_of_each)]
        nodes_left = nodes - int(price[batch.taken].sum())
        nodes_left = _take(groups, trees, sample, splits, batch, order, ridge, bar, nodes_left)
        if nodes_left < 2:
            break
    chosen = np.flatnonzero(batch.taken)
    return chosen, batch.steps[chosen], float(rate[chosen] @ charge[chosen])


@borrowing
def _free_steps(sums: Floats, k: int, ridge: float, steps: Floats) -> float:
    """Set the two best steps for one output, and return twice their gain.

    ``sums`` is sides × outputs × (gradient, Hessian).
    """
    g1, h1 = sums[0, k, 0], sums[0, k, 1] + ridge
    g2, h2 = sums[1, k, 0], sums[1, k, 1] + ridge
    steps[0, k], steps[1, k] = -g1 / h1, -g2 / h2
    return float(g1 * g1 / h1 + g2 * g2 / h2 - (g1 + g2) ** 2 / (h1 + h2 - ridge))


@borrowing
def _ordered_steps(
    sums: Floats, k: int, ridge: float, sign: int, room: tuple[float, float], steps: Floats
) -> float:
    """As `_free_steps`, for steps that must stay within some room and rise as the sign says."""
    g1, h1 = sums[0, k, 0], sums[0, k, 1] + ridge
    g2, h2 = sums[1, k, 0], sums[1, k, 1] + ridge
    first = min(max(-g1 / h1, room[0]), room[1])
    second = min(max(-g2 / h2, room[0]), room[1])
    unsplit = min(max(-(g1 + g2) / (h1 + h2 - ridge), room[0]), room[1])
    if sign * (second - first) < 0:
        steps[0, k] = steps[1, k] = unsplit
        return 0.0
    steps[0, k], steps[1, k] = first, second
    cost_of_split = (2 * g1 + h1 * first) * first + (2 * g2 + h2 * second) * second
    return float((2 * (g1 + g2) + (h1 + h2 - ridge) * unsplit) * unsplit - cost_of_split)


@kernel
def _take(
    groups: Ints,
    trees: _Trees,
    sample: SampledGradients,
    splits: NewSplits,
    batch: _Batch,
    order: _Order,
    ridge: float,
    bar: float,
    nodes: int,
) -> int:
    """Take the splits that still clear the bar, and return how many of the nodes are left."""
    bounds, output, leaves, binned = trees
    starts, rows, g, h = sample
    _, feature, second = splits
    charge, rate, taken, steps = batch
    width = steps.shape[2]
    at_root = np.zeros(leaves.shape[1], leaves.dtype)
    entries = np.empty(len(rows), np.uint32)
    sides = np.empty(len(rows), np.uint8)
    edges = np.zeros(width + 1, np.int64)
    new_steps = np.zeros((2, width))
    for group in groups:
        # The group's splits are low:high. It is a tree, or else the root of a new one.
        if group < len(leaves):
            low, high, price = bounds[group], bounds[group + 1], 2
            leaf_of_row, first_output = leaves[group], output[low]
        else:
            low, price = bounds[-1] + group - len(leaves), 3
            high = low + 1
            leaf_of_row, first_output = at_root, (group - len(leaves)) // binned.shape[1]
        if nodes < price:
            continue

        # Sum the gradients as they are now, on each side of each hopeful split.
        hopeful = (rate[low:high] >= bar) & ~taken[low:high]
        sums = np.zeros((high - low, 2, width, 2))
        count = 0
        for k in range(width):
            for candidate in range(starts[first_output + k], starts[first_output + k + 1]):
                entries[np.uint64(count)] = candidate
                count += hopeful[leaf_of_row[rows[np.uint64(candidate)]]]
            edges[k + 1] = count
            for i in range(edges[k], count):
                entry = entries[i]
                leaf = leaf_of_row[rows[entry]]
                side = np.uint8(second[low + leaf, binned[rows[entry], feature[low + leaf]]])
                sides[i] = side
                sums[leaf, side, k, 0] += g[entry]
                sums[leaf, side, k, 1] += h[entry]

        for leaf in np.flatnonzero(hopeful):
            at = low + leaf
            gain = 0.0
            for k in range(width):
                if len(order.signs):
                    sign = order.signs[feature[at], first_output + k]
                    room = order.low[at, k], order.high[at, k]
                    gain += _ordered_steps(sums[leaf], k, ridge, sign, room, new_steps)
                else:
                    gain += _free_steps(sums[leaf], k, ridge, new_steps)
            rate[at] = gain / 2 / charge[at]
            hopeful[leaf] = rate[at] >= bar and nodes >= price
            if hopeful[leaf]:
                taken[at] = True
                nodes -= price
                for k in range(width):
                    steps[at, 0, k], steps[at, 1, k] = new_steps[0, k], new_steps[1, k]

        # Later groups see the gradients that these splits leave.
        for k in range(width if hopeful.any() else 0):
            for i in range(edges[k], edges[k + 1]):
                entry = entries[i]
                g[entry] += h[entry] * steps[low + leaf_of_row[rows[entry]], sides[i], k]
    return nodes
