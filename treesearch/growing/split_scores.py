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


class Workspace(NamedTuple):
    """The node's cases, and working space that is allocated once."""

    key: Array  # Each case's rank or code under the feature being scored.
    label: Array  # Each case's class, numbered among those present at the node.
    weight: Floats
    entry: Ints  # key · 2³² + a case's position, in rising order.
    spare: Ints  # Also the ranks that occur, in rising order, after a sweep.
    cuts: Floats  # For each of those: the weight up to it, and the terms on the left and right.
    bins: Floats  # All zero between uses.
    digits: Ints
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
    information = _impurity(total, branch_terms + _term(unknown, terms), terms)
    return gain * total / information if information >= SMALL else 0.0


@borrowing
def score_nominal(
    work: Workspace, n: int, classes: int, values: int, total: float, m: float
) -> Score:
    key, label, weight, bins, terms = work.key, work.label, work.weight, work.bins, work.terms
    known_by_class = work.sides[0]
    for i in range(n):
        if key[i] >= 0:
            bins[key[i] * classes + label[i]] += weight[i]
    for c in range(classes):
        known_by_class[c] = 0.0
    known = after = branch_terms = 0.0
    heavy = 0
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
        heavy += size > m - SMALL
        after += _impurity(size, term_sum, terms)
        branch_terms += _term(size, terms)
    if heavy < 2:
        return Score(-1.0, 0.0, 0, 0)
    term_sum = 0.0
    for c in range(classes):
        term_sum += _term(known_by_class[c], terms)
    drop = _impurity(known, term_sum, terms) - after
    gain = drop / total if drop * known / total >= SMALL else 0.0
    return Score(gain, _ratio(gain, total, branch_terms, total - known, terms), 0, 0)


@inlined
def _start_sweep(sides: Floats, classes: int, terms: Floats) -> float:
    """Empty the left side, and give the sum of the right one's terms."""
    term_sum = 0.0
    for c in range(classes):
        sides[0, c] = sides[2, c] = 0.0
        sides[3, c] = _term(sides[1, c], terms)
        term_sum += sides[3, c]
    return term_sum


@inlined
def _sweep_histogram(
    work: Workspace, n: int, classes: int, low: int, high: int, whole: bool
) -> int:
    """Fill the table of cuts, and return its length."""
    key, label, weight, bins = work.key, work.label, work.weight, work.bins
    sides, terms, cuts = work.sides, work.terms, work.cuts
    for i in range(n):
        if key[i] >= 0:
            bins[np.uint64((key[i] - low) * classes + label[i])] += weight[i]
    for c in range(classes):
        right = 0.0
        for step in range(high - low + 1):
            right += bins[np.uint64(step * classes + c)]
        sides[1, c] = right
    _start_sweep(sides, classes, terms)
    count, left = 0, 0.0
    for step in range(high - low + 1):
        size = left_terms = right_terms = 0.0
        for c in range(classes):
            cell = np.uint64(step * classes + c)
            moved, bins[cell] = bins[cell], 0.0
            size += moved
            # A whole weight's term is looked up sooner than a jump is mispredicted.
            if whole or moved > 0:
                sides[0, c] += moved
                sides[1, c] -= moved
                sides[2, c], sides[3, c] = _term(sides[0, c], terms), _term(sides[1, c], terms)
            left_terms += sides[2, c]
            right_terms += sides[3, c]
        left += size
        at = np.uint64(count)
        work.spare[at] = low + step
        cuts[at, 0], cuts[at, 1], cuts[at, 2] = left, left_terms, right_terms
        count += size > 0
    return count


@inlined
def _sweep_entries(work: Workspace, entries: int, classes: int) -> int:
    """Fill the table of cuts from the sorted cases, and return its length."""
    entry, label, weight = work.entry, work.label, work.weight
    sides, terms, cuts = work.sides, work.terms, work.cuts
    for c in range(classes):
        sides[1, c] = 0.0
    for i in range(entries):
        sides[1, label[entry[i] & 0xFFFFFFFF]] += weight[entry[i] & 0xFFFFFFFF]
    right_terms = _start_sweep(sides, classes, terms)
    count, left, left_terms = 0, 0.0, 0.0
    entry[entries] = -1
    for i in range(entries):
        c, moved = label[entry[i] & 0xFFFFFFFF], weight[entry[i] & 0xFFFFFFFF]
        left += moved
        sides[0, c] += moved
        sides[1, c] -= moved
        on_left, on_right = _term(sides[0, c], terms), _term(sides[1, c], terms)
        left_terms += on_left - sides[2, c]
        right_terms += on_right - sides[3, c]
        sides[2, c], sides[3, c] = on_left, on_right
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
def _by_sorting(work: Workspace, n: int, low: int, high: int) -> int:
    """One entry for each known case, by insertion sort or least-digit-first radix sort."""
    entry, spare, digits = work.entry, work.spare, work.digits
    count = 0
    for i in range(n):
        entry[np.uint64(count)] = (np.int64(work.key[i]) << 32) | i
        count += work.key[i] >= 0
    if count <= 20 and high - low > 2 * count:
        for i in range(1, count):
            item, j = entry[i], i
            while j > 0 and entry[j - 1] > item:
                entry[j] = entry[j - 1]
                j -= 1
            entry[j] = item
        return count
    bits = _bit_length(high - low)
    widest = min(11, _bit_length(count) + 1)
    width = bits if bits <= widest else -(-bits // -(-bits // widest))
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
    n: int,
    classes: int,
    value: Floats,
    gap: float,
    total: float,
    m: float,
    declared: int,
    absent: int,
) -> Score:
    """The first best cut, less the penalty for choosing among cuts (none under Gini).

    ``absent`` cases have too small a share in the node to be scored, but would each add a cut.
    """
    # As an unsigned number, unknown is the greatest. Narrow types let the loop run in vectors.
    least_key = np.uint32(len(value))
    greatest_key = np.int32(-1)
    for i in range(n):
        least_key = min(least_key, np.uint32(work.key[i]))
        greatest_key = max(greatest_key, work.key[i])
    low: int = np.int64(least_key)  # type: ignore[assignment]
    high: int = np.int64(greatest_key)  # type: ignore[assignment]
    if high <= low:
        return Score(-1.0, 0.0, 0, 0)
    if (high - low + 1) * classes <= min(4 * n + 48, len(work.bins)):
        count = _sweep_histogram(work, n, classes, low, high, total == int(total))
    else:
        count = _sweep_entries(work, _by_sorting(work, n, low, high), classes)
    if count < 2:
        return Score(-1.0, 0.0, 0, 0)
    table, rank, terms = work.cuts, work.spare, work.terms
    known = table[count - 1, 0]
    before = _impurity(known, table[count - 1, 1], terms)
    least = max(m, min(0.1 * known / declared, 25.0)) - SMALL
    best, best_at, cuts = 0.0, -1, 0
    for i in range(count - 1):
        left = table[i, 0]
        apart = value[np.uint64(rank[i])] + gap < value[np.uint64(rank[i + 1])]
        valid = apart & (left > least) & (known - left > least)
        cuts += valid
        drop = before - _impurity(left, table[i, 1], terms)
        drop -= _impurity(known - left, table[i, 2], terms)
        better = valid & (drop - best > SMALL * total)
        best, best_at = (drop if better else best), (i if better else best_at)
    cuts = max(cuts, min(cuts + absent, len(value) - 1))
    gain = (best - (np.log2(max(cuts, 1)) if len(terms) else 0.0)) / total
    if best_at < 0 or gain < SMALL:
        return Score(-1.0, 0.0, 0, 0)
    branch_terms = _term(table[best_at, 0], terms) + _term(known - table[best_at, 0], terms)
    ratio = _ratio(gain, total, branch_terms, total - known, terms)
    return Score(gain, ratio, rank[best_at], rank[best_at + 1])
