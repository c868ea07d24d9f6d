"""The best split of every leaf, and of a new root on every feature, by histograms."""

from typing import NamedTuple

import numpy as np

from treesearch.compression.gradients import SampledGradients
from treesearch.compression.objective import SumView
from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Bools, Floats, Ints

_LEAST_SIDE = 0.05
"""Each side's Hessians must sum to this share of the ridge. Rounding errors alone never do."""


class NewSplits(NamedTuple):
    """The candidate splits: one for each node, and then those that would start a new tree.

    Of the latter there is one for each feature, for each tree of a round.

    Attributes:
        gain: What the split would take off the cost, or 0 if there is none.
        feature: Its position among the binned features.
        second: Marks the bins that take the second branch.
    """

    gain: Floats
    feature: Ints
    second: Bools


class _Features(NamedTuple):
    """The binned features, and what the constraints say of them."""

    cells: Ints  # See `Layout.start`.
    nominal: Bools
    signs: Ints  # Features × outputs.
    usable: Bools  # Nodes × features, or empty if any feature may be tested anywhere.


def best_splits(view: SumView, sample: SampledGradients, trees: Ints) -> NewSplits:
    """The best split of each leaf of some trees, and of a new root on each feature."""
    state, table = view.state, view.objective.table
    trees_per_round = len(state.base) // state.width
    n_candidates = state.n_nodes + trees_per_round * len(table.features)
    most_bins = int(np.diff(table.bins.layout.start).max(initial=0))
    splits = NewSplits(
        np.zeros(n_candidates),
        np.zeros(n_candidates, np.int64),
        np.zeros((n_candidates, most_bins), bool),
    )
    allowed = view.objective.allowed
    # A leaf's row is that of its node, and the last row is for new roots.
    usable = np.empty((0, 0), bool)
    if len(allowed.groups):
        usable = np.vstack([allowed.features_at(state), allowed.groups.any(axis=0)])
        usable = np.ascontiguousarray(usable[:, table.features])
    features = _Features(*table.bins.layout, allowed.signs[table.features], usable)
    shape = trees, state.bounds, state.output, view.routed.leaves, state.width
    _search(*shape, sample, table.binned, features, view.objective.ridge, splits)
    return splits


@kernel
def _search(
    trees: Ints,
    bounds: Ints,
    output: Ints,
    leaves: Array,
    width: int,
    sample: SampledGradients,
    binned: Array,
    features: _Features,
    ridge: float,
    splits: NewSplits,
) -> None:
    """Fill in the splits, from a histogram of the gradients at each leaf.

    It takes ``width`` outputs at a time, from ``first`` on. ``whole`` is their histogram over all
    the rows, and ``rest`` is what remains of it as one leaf after another is taken off.
    """
    starts, rows, g, h = sample
    gain, feature, second = splits
    cells, nominal = features.cells, features.nominal
    whole = np.zeros((width, 2 * cells[-1]), np.float32)
    of_leaf, rest = np.zeros_like(whole), np.zeros_like(whole)
    offsets = (2 * cells).astype(np.uint32)
    every, present = np.arange(width), np.empty(width, np.int64)
    # Scratch space for `_best`. A bin is a byte, so a feature has at most 256.
    order, work = np.empty(256, np.int64), np.empty((5, 256), np.float32)
    sorted_entries = np.empty(len(rows), np.uint32)
    for first in range(0, len(starts) - 1, width):
        whole[:] = 0
        for k in range(width):
            entries = np.arange(starts[first + k], starts[first + k + 1]).astype(np.uint32)
            _fill(entries, rows, g, h, binned, offsets, whole[k])
        # The roots of new trees.
        for f in range(len(nominal)):
            slot = bounds[-1] + first // width * len(nominal) + f
            gain[slot], feature[slot] = _best(
                whole, every, features, first, -1, f, f + 1, ridge, order, work, second[slot]
            )
        # The leaves of the trees that serve these outputs.
        for tree in trees:
            root, size = bounds[tree], bounds[tree + 1] - bounds[tree]
            if output[root] != first:
                continue
            edges = np.zeros(size * width + 2, np.int64)
            _sort(leaves[tree], starts[first : first + width + 1], rows, edges, sorted_entries)
            # The largest leaf's histogram is what the others leave over.
            largest = _largest(edges, size, width)
            _copy(whole, rest)
            for leaf in range(size):
                n_present = 0
                for k in range(width if leaf != largest else 0):
                    entries = sorted_entries[edges[leaf * width + k] : edges[leaf * width + k + 1]]
                    if len(entries):
                        _fill(entries, rows, g, h, binned, offsets, of_leaf[k])
                        present[n_present] = k
                        n_present += 1
                if n_present:
                    slot, used = root + leaf, present[:n_present]
                    gain[slot], feature[slot] = _best(
                        of_leaf,
                        used,
                        features,
                        first,
                        slot,
                        0,
                        len(nominal),
                        ridge,
                        order,
                        work,
                        second[slot],
                    )
                    for k in used:
                        _move_out(of_leaf[k], rest[k])
            slot = root + largest
            gain[slot], feature[slot] = _best(
                rest,
                every,
                features,
                first,
                slot,
                0,
                len(nominal),
                ridge,
                order,
                work,
                second[slot],
            )


@borrowing
def _largest(edges: Ints, n_nodes: int, width: int) -> int:
    """The leaf that has the most entries. ``edges`` are as `_sort` leaves them."""
    largest = n_nodes - 1
    for leaf in range(n_nodes):
        count = edges[(leaf + 1) * width] - edges[leaf * width]
        if count > edges[(largest + 1) * width] - edges[largest * width]:
            largest = leaf
    return largest


@borrowing
def _copy(source: Array, target: Array) -> None:
    for k in range(len(source)):
        for cell in range(source.shape[1]):
            target[k, cell] = source[k, cell]


@borrowing
def _move_out(part: Array, rest: Array) -> None:
    """Take one histogram off another, and clear it."""
    for cell in range(len(part)):
        rest[cell] -= part[cell]
        part[cell] = 0


@borrowing
def _sort(leaf_of_row: Array, starts: Ints, rows: Array, edges: Ints, entries: Array) -> None:
    """Fill ``entries`` with the sample's entries, by leaf and then by output: a counting sort.

    ``edges`` must start as zeros. Afterwards group i is ``entries[edges[i] : edges[i + 1]]``.
    """
    width = len(starts) - 1
    for k in range(width):
        for row in rows[starts[k] : starts[k + 1]]:
            edges[np.uint64(leaf_of_row[row] * width + k + 2)] += 1
    # The counts are two places up, so this sum makes edges[i + 1] the start of group i. Filling
    # the group then moves that to its end.
    for group in range(2, len(edges)):
        edges[group] += edges[group - 1]
    for k in range(width):
        for entry in range(starts[k], starts[k + 1]):
            slot = np.uint64(leaf_of_row[rows[np.uint64(entry)]] * width + k + 1)
            entries[np.uint64(edges[slot])] = entry
            edges[slot] += 1


@borrowing
def _fill(
    entries: Array, rows: Array, g: Array, h: Array, binned: Array, offsets: Array, sums: Array
) -> None:
    """Add some entries to the histogram ``sums``, which has each bin's gradient and Hessian."""
    for entry in entries:
        row, gradient, hessian = rows[entry], g[entry], h[entry]
        for f in range(binned.shape[1]):
            cell = np.uint64(offsets[f] + 2 * binned[row, f])
            sums[cell] += gradient
            sums[cell + np.uint64(1)] += hessian


@kernel
def _best(
    sums: Array,
    present: Ints,
    features: _Features,
    first_output: int,
    node: int,
    low: int,
    high: int,
    ridge: float,
    order: Ints,
    work: Array,
    second: Bools,
) -> tuple[float, int]:
    """The gain and the feature of the best split on the features ``low:high``.

    It marks that split's bins in ``second``. ``sums`` has a histogram for each output, and only
    those of the ``present`` outputs are read. ``order`` and ``work`` are scratch space: for one
    feature, ``work[0]`` has each bin's Hessians, and ``work[1]`` twice the gain of each cut.
    """
    best, chosen = 0.0, low
    cells, nominal, signs, usable = features
    for f in range(low, high):
        if len(usable) and not usable[node, f]:
            continue
        start, missing_bin = cells[f], cells[f + 1] - cells[f] - 1
        n_bins, total = _occupied(sums, present, start, missing_bin + 1, ridge, order, work[0])
        if n_bins < 2:
            continue
        has_missing = order[n_bins - 1] == missing_bin
        if nominal[f]:
            _by_mean(sums, present, start, ridge, order[:n_bins], work[1])
        for turn in range(2 if has_missing and not nominal[f] else 1):
            if turn:  # The second turn tries the missing values on the first side.
                for i in range(n_bins - 1, 0, -1):
                    order[i] = order[i - 1]
                order[0] = missing_bin
            output_signs = signs[f, first_output:]
            _gains(sums, present, start, np.float32(ridge), order[:n_bins], output_signs, work)
            below, cut, first_share = 0.0, -1, 0.0
            for i in range(n_bins - 1):
                below += work[0, order[i]]
                if work[1, i] > best and min(below, total - below) > _LEAST_SIDE * ridge:
                    best, cut, first_share = work[1, i], i, below / total
            if cut >= 0:
                chosen = f
                _mark(order[:n_bins], cut, missing_bin, nominal[f], first_share < 0.5, second)
    return best / 2, chosen


@borrowing
def _occupied(
    sums: Array, present: Ints, start: int, size: int, ridge: float, order: Ints, weight: Array
) -> tuple[int, float]:
    """List in ``order`` the bins that have rows, and return their number and the total Hessian.

    Each bin's Hessians, summed over the outputs, are left in ``weight``.
    """
    for b in range(size):
        weight[b] = 0
    for k in present:
        of_feature = sums[k, 2 * start :]
        for b in range(size):
            weight[b] += of_feature[2 * b + 1]
    count, total = 0, 0.0
    for b in range(size):
        order[np.uint64(count)] = b
        count += weight[b] > 1e-4 * ridge  # Subtracting histograms leaves noise in empty bins.
        total += weight[b]
    return count, total


@borrowing
def _by_mean(sums: Array, present: Ints, start: int, ridge: float, bins: Ints, key: Array) -> None:
    """Sort a nominal feature's bins by their step for the output that they differ most in."""
    most, leader = -1.0, present[0]
    for k in present:
        spread = 0.0
        for b in bins:
            spread += sums[k, 2 * (start + b)] ** 2 / (sums[k, 2 * (start + b) + 1] + ridge)
        if spread > most:
            most, leader = spread, k
    for i in range(len(bins)):
        b, j = bins[i], i
        mean = sums[leader, 2 * (start + b)] / (sums[leader, 2 * (start + b) + 1] + ridge)
        while j and key[j - 1] > mean:
            key[j], bins[j] = key[j - 1], bins[j - 1]
            j -= 1
        key[j], bins[j] = mean, b


@borrowing
def _gains(
    sums: Array, present: Ints, start: int, ridge: np.float32, bins: Ints, signs: Ints, work: Array
) -> None:
    """Into ``work[1]``, twice the gain of cutting after each of the bins."""
    gains, gradients, hessians = work[1], work[2], work[3]
    for i in range(len(bins)):
        gains[i] = 0
    for k in present:
        of_feature = sums[k, 2 * start :]
        g = h = np.float32(0)
        for i in range(len(bins)):
            g += of_feature[np.uint64(2 * bins[i])]
            h += of_feature[np.uint64(2 * bins[i] + 1)]
            gradients[i], hessians[i] = g, h
        unsplit = g * g / (h + ridge)
        sign = np.float32(signs[k])
        for i in range(len(bins)):
            left, right = gradients[i], g - gradients[i]
            parted = left * left / (hessians[i] + ridge) + right * right / (h - hessians[i] + ridge)
            # A step is minus the gradient over the Hessian, so this has the sign of the rise.
            rise = left * (h - hessians[i] + ridge) - right * (hessians[i] + ridge)
            gains[i] += parted - unsplit if sign * rise >= 0 else np.float32(0)


@borrowing
def _mark(
    bins: Ints, cut: int, missing_bin: int, nominal: bool, second_is_heavier: bool, second: Bools
) -> None:
    """Fill ``second`` with whether each bin takes the second branch: ``bins`` after the cut do.

    Bins without rows go with the heavier side; those of numbers go with the nearer.
    """
    for b in range(missing_bin + 1):
        second[b] = second_is_heavier
    if not nominal:
        below, above = bins[cut], bins[cut + 1]
        # If the missing values are alone on one side, every number takes the other.
        if below == missing_bin:
            edge = -1
        elif above == missing_bin:
            edge = missing_bin
        else:
            edge = (below + above - 1) // 2
        for b in range(missing_bin):
            second[b] = b > edge
    for i in range(len(bins)):
        second[bins[i]] = i > cut
