"""Kernels that score C4.5's tests at one node.

A numeric feature comes as ranks among its distinct values, and a nominal one as codes; −1 is
unknown. Impurities are sums of a term over class weights, so moving a case costs two terms.
Indices are cast to unsigned in inner loops, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined
from treesearch.core.values import Array, Floats, Ints

SMALL = 1e-6
"""C4.5's allowance in comparisons of weights and gains."""
_LEFT, _RIGHT, _LEFT_TERM, _RIGHT_TERM = range(4)
"""The rows of `Workspace.sides`."""
_CASE_BITS = 0xFFFFFFFF
"""The part of an entry that holds the case's position."""


class Workspace(NamedTuple):
    """The node's cases, and working space that is allocated once."""

    key: Array  # Each case's rank or code under the feature being scored.
    label: Array  # Each case's class, numbered among those present at the node.
    weight: Floats
    entry: Ints  # key · 2³² + a case's position, in rising order.
    spare: Ints  # Also the ranks that occur, in rising order, after a sweep.
    cuts: Floats  # For each of those: the weight up to it, and the terms on the left and right.
    bins: Floats  # All zero between uses.
    digits: Ints  # The counts of a radix sort.
    sides: Floats  # Class weights on the left and right, and their terms.
    scores: Floats  # Each feature's `Score`.
    terms: Floats  # x·log2(x) for whole x; empty under Gini.


class Score(NamedTuple):
    """A test's gain (negative if it is not valid), gain ratio, and the ranks around its cut."""

    gain: float
    ratio: float
    below: int
    above: int


@inlined
def _term(x: float, terms: Floats) -> float:
    """A weight's term in an impurity: x·log2(x), or x² under Gini, which has no table."""
    if len(terms) == 0:
        return x * x
    whole = int(x)
    if whole == x and 0 <= whole < len(terms):
        return terms[whole]  # type: ignore[no-any-return]
    return x * np.log2(x) if x >= SMALL else 0.0


@inlined
def _impurity(weight: float, term_sum: float, terms: Floats) -> float:
    """Weight × entropy, or weight × Gini index."""
    if len(terms) == 0:
        return weight - term_sum / weight if weight >= SMALL else 0.0
    return _term(weight, terms) - term_sum


@inlined
def _ratio(gain: float, total: float, branch_terms: float, unknown: float, terms: Floats) -> float:
    """The gain ratio. Cases with an unknown value count as one more branch."""
    information = _impurity(total, branch_terms + _term(unknown, terms), terms)
    return gain * total / information if information >= SMALL else 0.0


@borrowing
def score_nominal(
    work: Workspace, n_cases: int, classes: int, values: int, total: float, min_leaf: float
) -> Score:
    """Score the test with a branch for each of a feature's values. Two branches must be large."""
    key, label, weight, bins, terms = work.key, work.label, work.weight, work.bins, work.terms
    known_by_class = work.sides[0]
    for i in range(n_cases):
        if key[i] >= 0:
            bins[key[i] * classes + label[i]] += weight[i]
    for c in range(classes):
        known_by_class[c] = 0.0
    known = impurity_after = branch_terms = 0.0
    n_large_branches = 0
    for value in range(values):
        size = term_sum = 0.0
        for c in range(classes):
            count = bins[value * classes + c]
            if count > 0:
                bins[value * classes + c] = 0.0
                known_by_class[c] += count
                size += count
                term_sum += _term(count, terms)
        known += size
        n_large_branches += size > min_leaf - SMALL
        impurity_after += _impurity(size, term_sum, terms)
        branch_terms += _term(size, terms)
    if n_large_branches < 2:
        return Score(-1.0, 0.0, 0, 0)
    term_sum = 0.0
    for c in range(classes):
        term_sum += _term(known_by_class[c], terms)
    drop = _impurity(known, term_sum, terms) - impurity_after
    gain = drop / total if drop * known / total >= SMALL else 0.0
    return Score(gain, _ratio(gain, total, branch_terms, total - known, terms), 0, 0)


@inlined
def _start_sweep(sides: Floats, classes: int, terms: Floats) -> float:
    """Empty the left side, and give the sum of the right one's terms."""
    term_sum = 0.0
    for c in range(classes):
        sides[_LEFT, c] = sides[_LEFT_TERM, c] = 0.0
        sides[_RIGHT_TERM, c] = _term(sides[_RIGHT, c], terms)
        term_sum += sides[_RIGHT_TERM, c]
    return term_sum


@inlined
def _sweep_histogram(
    work: Workspace, n_cases: int, classes: int, low: int, high: int, whole: bool
) -> int:
    """Fill `Workspace.cuts` by a histogram of the ranks from low to high, and return its length.

    ``whole`` says that the weights seem to be whole numbers, and affects only the speed.
    """
    key, label, weight, bins = work.key, work.label, work.weight, work.bins
    sides, terms, cuts = work.sides, work.terms, work.cuts
    for i in range(n_cases):
        if key[i] >= 0:
            bins[np.uint64((key[i] - low) * classes + label[i])] += weight[i]
    for c in range(classes):
        right = 0.0
        for step in range(high - low + 1):
            right += bins[np.uint64(step * classes + c)]
        sides[_RIGHT, c] = right
    _start_sweep(sides, classes, terms)
    count = 0
    left = 0.0
    for step in range(high - low + 1):
        size = left_terms = right_terms = 0.0
        for c in range(classes):
            cell = np.uint64(step * classes + c)
            moved = bins[cell]
            bins[cell] = 0.0
            size += moved
            # A whole weight's term is looked up sooner than a jump is mispredicted.
            if whole or moved > 0:
                sides[_LEFT, c] += moved
                sides[_RIGHT, c] -= moved
                left_term = _term(sides[_LEFT, c], terms)
                right_term = _term(sides[_RIGHT, c], terms)
                sides[_LEFT_TERM, c] = left_term
                sides[_RIGHT_TERM, c] = right_term
            left_terms += sides[_LEFT_TERM, c]
            right_terms += sides[_RIGHT_TERM, c]
        left += size
        at = np.uint64(count)
        work.spare[at] = low + step
        cuts[at, 0], cuts[at, 1], cuts[at, 2] = left, left_terms, right_terms
        count += size > 0  # The line of a rank that does not occur is overwritten.
    return count


@inlined
def _sweep_entries(work: Workspace, entries: int, classes: int) -> int:
    """Fill `Workspace.cuts` from the sorted cases, and return its length."""
    entry, label, weight = work.entry, work.label, work.weight
    sides, terms, cuts = work.sides, work.terms, work.cuts
    for c in range(classes):
        sides[_RIGHT, c] = 0.0
    for i in range(entries):
        case = entry[i] & _CASE_BITS
        sides[_RIGHT, label[case]] += weight[case]
    right_terms = _start_sweep(sides, classes, terms)
    count = 0
    left = left_terms = 0.0
    entry[entries] = -1  # It differs from the last rank, which then gets its line too.
    for i in range(entries):
        case = entry[i] & _CASE_BITS
        c = label[case]
        moved = weight[case]
        left += moved
        sides[_LEFT, c] += moved
        sides[_RIGHT, c] -= moved
        on_left = _term(sides[_LEFT, c], terms)
        on_right = _term(sides[_RIGHT, c], terms)
        left_terms += on_left - sides[_LEFT_TERM, c]
        right_terms += on_right - sides[_RIGHT_TERM, c]
        sides[_LEFT_TERM, c], sides[_RIGHT_TERM, c] = on_left, on_right
        at = np.uint64(count)
        work.spare[at] = entry[i] >> 32
        cuts[at, 0], cuts[at, 1], cuts[at, 2] = left, left_terms, right_terms
        count += entry[i] >> 32 != entry[i + 1] >> 32
    return count


@inlined
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@inlined
def _sort_cases(work: Workspace, n_cases: int, low: int, high: int) -> int:
    """Fill `Workspace.entry` with the known cases in order of rank, and return how many."""
    entry, spare, digits = work.entry, work.spare, work.digits
    count = 0
    for i in range(n_cases):
        entry[np.uint64(count)] = (np.int64(work.key[i]) << 32) | i
        count += work.key[i] >= 0
    if count <= 20 and high - low > 2 * count:  # An insertion sort suits so few.
        for i in range(1, count):
            item, j = entry[i], i
            while j > 0 and entry[j - 1] > item:
                entry[j] = entry[j - 1]
                j -= 1
            entry[j] = item
        return count

    # Otherwise a radix sort, least digit first, in the fewest passes of equal width.
    bits = _bit_length(high - low)
    widest = min(11, _bit_length(count) + 1)
    n_passes = (bits + widest - 1) // widest
    width = (bits + n_passes - 1) // n_passes
    mask = (1 << width) - 1
    for shift in range(0, bits, width):
        for digit in range(mask + 2):
            digits[digit] = 0
        for i in range(count):
            digits[np.uint64(((((entry[i] >> 32) - low) >> shift) & mask) + 1)] += 1
        for digit in range(mask):
            digits[digit + 1] += digits[digit]
        for i in range(count):
            place = np.uint64((((entry[i] >> 32) - low) >> shift) & mask)
            spare[np.uint64(digits[place])] = entry[i]
            digits[place] += 1
        for i in range(count):
            entry[i] = spare[i]
    return count


@inlined
def score_numeric(
    work: Workspace,
    n_cases: int,
    classes: int,
    value: Floats,
    gap: float,
    total: float,
    min_leaf: float,
    all_classes: int,
    absent: int,
) -> Score:
    """Score a numeric feature by its best cut, the first of equals.

    Under entropy, the gain is lowered by C4.5's penalty for having chosen among many cuts.

    ``value`` has the feature's values by rank, and no cut parts two within ``gap`` of each other.
    ``absent`` cases have too small a share in the node to be scored, but would each add a cut.
    """
    # As an unsigned number, unknown is the greatest. Narrow types let the loop run in vectors.
    least_key = np.uint32(len(value))
    greatest_key = np.int32(-1)
    for i in range(n_cases):
        least_key = min(least_key, np.uint32(work.key[i]))
        greatest_key = max(greatest_key, work.key[i])
    low: int = np.int64(least_key)  # type: ignore[assignment]
    high: int = np.int64(greatest_key)  # type: ignore[assignment]
    if high <= low:
        return Score(-1.0, 0.0, 0, 0)
    # A histogram is faster than sorting, unless it has many more cells than there are cases.
    if (high - low + 1) * classes <= min(4 * n_cases + 48, len(work.bins)):
        count = _sweep_histogram(work, n_cases, classes, low, high, total == int(total))
    else:
        n_known = _sort_cases(work, n_cases, low, high)
        count = _sweep_entries(work, n_known, classes)
    if count < 2:
        return Score(-1.0, 0.0, 0, 0)

    table, rank, terms = work.cuts, work.spare, work.terms
    known = table[count - 1, 0]
    impurity_before = _impurity(known, table[count - 1, 1], terms)
    # C4.5 asks of each side a tenth of the mean weight of a class, but no more than 25.
    least_side = max(min_leaf, min(0.1 * known / all_classes, 25.0)) - SMALL
    best_drop = 0.0
    best_at = -1
    n_cuts = 0
    for i in range(count - 1):
        left = table[i, 0]
        are_apart = value[np.uint64(rank[i])] + gap < value[np.uint64(rank[i + 1])]
        is_valid = are_apart & (left > least_side) & (known - left > least_side)
        n_cuts += is_valid
        drop = impurity_before - _impurity(left, table[i, 1], terms)
        drop -= _impurity(known - left, table[i, 2], terms)
        is_better = is_valid & (drop - best_drop > SMALL * total)
        best_drop = drop if is_better else best_drop
        best_at = i if is_better else best_at

    n_cuts = max(n_cuts, min(n_cuts + absent, len(value) - 1))
    penalty = np.log2(max(n_cuts, 1)) if len(terms) else 0.0
    gain = (best_drop - penalty) / total
    if best_at < 0 or gain < SMALL:
        return Score(-1.0, 0.0, 0, 0)
    left = table[best_at, 0]
    branch_terms = _term(left, terms) + _term(known - left, terms)
    ratio = _ratio(gain, total, branch_terms, total - known, terms)
    return Score(gain, ratio, rank[best_at], rank[best_at + 1])
