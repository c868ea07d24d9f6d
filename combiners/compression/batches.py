"""Choosing many splits at once, without those that only repeat what another has gained."""

from typing import Any

import numpy as np

from combiners.compression.candidates import Candidates
from combiners.compression.objective import View
from combiners.compression.slopes import Slopes
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Bools, Floats, Ints

_RANKS = (0.4, 1, 2, 4, 8, 16)
"""In each round, a split must still gain what the candidate of this rank did, in batches."""


def batch_of(
    view: View, slopes: Slopes, found: Candidates, nodes: int
) -> tuple[Ints, Floats, float]:
    """The candidates taken for at most ``nodes``, their steps, and their summed gain.

    Each is weighed again on the gradients that those before it have left.
    """
    state, table = view.state, view.objective.table
    roots = len(found.gain) - state.n_nodes
    price = np.repeat([2, 3], [state.n_nodes, roots])
    # Candidates in one tree share no rows, so one pass weighs them all.
    group = np.append(state.tree, state.n_trees + np.arange(roots))
    charge = np.append(view.charges, np.ones(roots))
    rate = np.where(price <= nodes, found.gain / charge, 0.0)
    ranked = np.sort(rate[rate > 0])[::-1]
    steps = np.zeros((len(rate), 2, state.width))
    taken = np.zeros(len(rate), bool)
    live = slopes.starts, slopes.rows, slopes.gradient.copy(), slopes.hessian
    for rank in _RANKS if len(ranked) else ():
        bar = ranked[min(int(rank * nodes / 2), len(ranked) - 1)] * (1 - 1e-3)
        hopeful = np.flatnonzero((rate >= bar) & ~taken)
        groups = group[hopeful[np.argsort(-rate[hopeful], kind="stable")]]
        groups = groups[np.sort(np.unique(groups, return_index=True)[1])]
        shape = state.bounds, state.output, view.placed.leaves
        tests = table.binned, found.feature, found.second, charge
        ridge = view.objective.ridge
        nodes_left = nodes - int(price[taken].sum())
        given: tuple[Any, ...] = *shape, *live, *tests, ridge, bar, nodes_left, rate, taken, steps
        if _take(groups, *given) < 2:
            break
    chosen = np.flatnonzero(taken)
    return chosen, steps[chosen], float(rate[chosen] @ charge[chosen])


@kernel
def _take(
    groups: Ints,
    bounds: Ints,
    output: Ints,
    leaves: Array,
    starts: Ints,
    rows: Array,
    g: Array,
    h: Array,
    binned: Array,
    feature: Ints,
    second: Bools,
    charge: Floats,
    ridge: float,
    bar: float,
    nodes: int,
    rate: Floats,
    taken: Bools,
    steps: Floats,
) -> int:
    """Take what still clears the bar, and return how many of the nodes are left."""
    width = steps.shape[2]
    at_root = np.zeros(leaves.shape[1], leaves.dtype)
    entries, sides = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint8)
    edges = np.zeros(width + 1, np.int64)
    for group in groups:
        if group < len(leaves):
            low, high, price = bounds[group], bounds[group + 1], 2
            at, first = leaves[group], output[low]
        else:
            low, price = bounds[-1] + group - len(leaves), 3
            high = low + 1
            at = at_root
            first = (group - len(leaves)) // binned.shape[1]
        if nodes < price:
            continue
        hopeful = (rate[low:high] >= bar) & ~taken[low:high]
        sums = np.zeros((high - low, 2, width, 2))
        count = 0
        for k in range(width):
            for entry in range(starts[first + k], starts[first + k + 1]):
                entries[np.uint64(count)] = entry
                count += hopeful[at[rows[np.uint64(entry)]]]
            edges[k + 1] = count
            for i in range(edges[k], count):
                own = entries[i]
                leaf = at[rows[own]]
                side = np.uint8(second[low + leaf, binned[rows[own], feature[low + leaf]]])
                sides[i] = side
                sums[leaf, side, k, 0] += g[own]
                sums[leaf, side, k, 1] += h[own]
        for leaf in np.flatnonzero(hopeful):
            gain = 0.0
            for k in range(width):
                g1, h1 = sums[leaf, 0, k, 0], sums[leaf, 0, k, 1] + ridge
                g2, h2 = sums[leaf, 1, k, 0], sums[leaf, 1, k, 1] + ridge
                gain += g1 * g1 / h1 + g2 * g2 / h2 - (g1 + g2) ** 2 / (h1 + h2 - ridge)
            rate[low + leaf] = gain / 2 / charge[low + leaf]
            hopeful[leaf] = rate[low + leaf] >= bar and nodes >= price
            if hopeful[leaf]:
                taken[low + leaf] = True
                nodes -= price
                for branch in range(2):
                    for k in range(width):
                        step = -sums[leaf, branch, k, 0] / (sums[leaf, branch, k, 1] + ridge)
                        steps[low + leaf, branch, k] = step
        for k in range(width if hopeful.any() else 0):
            for i in range(edges[k], edges[k + 1]):
                own = entries[i]
                g[own] += h[own] * steps[low + at[rows[own]], sides[i], k]
    return nodes
