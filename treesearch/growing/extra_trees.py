"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown only to label some rows.

The rows to label go down each tree as it grows, so no tree is stored. On a few thousand rows,
scikit-learn's forest takes several times as long, much of it in Python, where threads cannot help.
"""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, kernel
from treesearch.core.values import Array, Floats, Ints

_MULTIPLIER, _MODULUS = 48_271, 2**31 - 1
"""Of Park and Miller's generator. Unlike numpy's, it starts afresh if a kernel is run again."""
_MIN_LEAF = 2
_SAMPLE = 400
"""A larger node chooses its cut on about this many of its rows."""
_MOST_OF_ONE_CLASS = 0.95
"""Where one class has more of a node than this, a sample would have too few of the others."""


class Examples(NamedTuple):
    """The rows that a tree learns from. Each adds its amount to one column of its leaf's answer."""

    ranks: Array  # Features × rows of uint16.
    column: Ints  # Each row's class, or 0 in regression.
    weights: Floats
    amounts: Floats  # The weight or, in regression, the weight times the target.


@borrowing
def _partition(rows: Array, ranks: Array, cut: int) -> int:
    """Put the rows whose rank is at most the cut first, and return their number."""
    n_first = 0
    for at in range(len(rows)):
        # Every row is swapped, which spares a jump. One that goes second stays among its like.
        row = rows[at]
        rows[at] = rows[np.uint64(n_first)]
        rows[np.uint64(n_first)] = row
        n_first += int(ranks[row] <= cut)
    return n_first


@kernel
def add_answers(examples: Examples, asked: Array, n_tried: int, seed: int, answers: Floats) -> None:
    """Grow one tree, and add its answers for ``asked``, which is features × rows of ranks.

    Each node tries one random cut of each of ``n_tried`` features, and takes the purest. It draws
    further features while all that it drew were constant. ``answers`` is asked rows × columns.
    """
    ranks, column, weights, amounts = examples
    n_features, n_columns = len(ranks), answers.shape[1]
    state = 1 + seed % (_MODULUS - 1)
    all_rows = np.empty(len(column), np.uint32)
    all_asked = np.empty(len(answers), np.uint32)
    features = np.empty(n_features, np.uint32)
    for numbered in (all_rows, all_asked, features):
        for at in range(len(numbered)):
            numbered[at] = at
    # A sample of one node's rows, side by side.
    sample, node_ranks = np.empty(len(column), np.uint32), np.empty(len(column), np.uint16)
    node_column = np.empty(len(column), np.uint32)
    node_weights, node_amounts = np.empty(len(column)), np.empty(len(column))
    totals, first_totals = np.empty(n_columns), np.empty(n_columns)
    # For each feature, the end of the last node in which it was found constant. Nodes are taken
    # from the left, so a later node that ends no further on lies within that one.
    constant_until = np.zeros(n_features, np.int64)

    todo = [(0, len(all_rows), 0, len(all_asked), True)]
    while todo:
        start, end, asked_start, asked_end, may_sample = todo.pop()
        if asked_start == asked_end:
            continue
        rows, asked_rows = all_rows[start:end], all_asked[asked_start:asked_end]
        step = 1 + len(rows) // _SAMPLE if may_sample else 1
        for c in range(n_columns):
            totals[c] = 0.0
        n_sampled, weight, is_mixed = 0, 0.0, n_columns == 1  # Regression counts as always mixed.
        for at in range(0, len(rows), step):
            row = sample[n_sampled] = rows[at]
            node_column[n_sampled], node_weights[n_sampled] = column[row], weights[row]
            node_amounts[n_sampled] = amounts[row]
            totals[node_column[n_sampled]] += amounts[row]
            weight += weights[row]
            is_mixed |= node_column[n_sampled] != node_column[0]
            n_sampled += 1
        if step > 1 and n_columns > 1 and totals.max() > _MOST_OF_ONE_CLASS * weight:
            todo.append((start, end, asked_start, asked_end, False))
            continue

        best_purity, best_feature, best_cut = -1.0, 0, 0
        has_varied = False
        for turn in range(n_features if is_mixed and n_sampled >= 2 * _MIN_LEAF else 0):
            if turn >= n_tried and has_varied:
                break
            state = state * _MULTIPLIER % _MODULUS
            draw = state / _MODULUS * (n_features - turn)  # Its fraction will place the cut.
            drawn = turn + int(draw)
            features[turn], features[drawn] = features[drawn], features[turn]
            f = features[turn]
            if end <= constant_until[f]:
                continue
            low, high = 65_535, 0
            for at in range(n_sampled):
                node_ranks[at] = ranks[f, sample[at]]
                low, high = min(low, int(node_ranks[at])), max(high, int(node_ranks[at]))
            if low == high:
                constant_until[f] = end if step == 1 else 0
                continue
            has_varied = True
            cut = low + int((draw - int(draw)) * (high - low))

            for c in range(n_columns):
                first_totals[c] = 0.0
            n_first, first_weight, first_sum = 0, 0.0, 0.0
            if n_columns <= 2:  # One sum will do, and it can stay in a register.
                for at in range(n_sampled):
                    goes_first = int(node_ranks[at] <= cut)
                    n_first += goes_first
                    first_weight += goes_first * node_weights[at]
                    first_sum += (goes_first & (node_column[at] == 0)) * node_amounts[at]
                first_totals[-1] = first_weight - first_sum
                first_totals[0] = first_sum  # With only one column, this overwrites the other.
            else:
                for at in range(n_sampled):
                    goes_first = int(node_ranks[at] <= cut)
                    n_first += goes_first
                    first_weight += goes_first * node_weights[at]
                    first_totals[node_column[at]] += goes_first * node_amounts[at]
            if min(n_first, n_sampled - n_first) < _MIN_LEAF or not 0 < first_weight < weight:
                continue
            first_squares, second_squares = 0.0, 0.0
            for c in range(n_columns):
                first_squares += first_totals[c] * first_totals[c]
                second_squares += (totals[c] - first_totals[c]) * (totals[c] - first_totals[c])
            purity = first_squares / first_weight + second_squares / (weight - first_weight)
            if purity > best_purity:
                best_purity, best_feature, best_cut = purity, int(f), cut

        if best_purity >= 0:
            middle = start + _partition(rows, ranks[best_feature], best_cut)
            asked_middle = asked_start + _partition(asked_rows, asked[best_feature], best_cut)
            todo.append((middle, end, asked_middle, asked_end, True))
            todo.append((start, middle, asked_start, asked_middle, True))
            continue
        if step > 1:  # Only all its rows can say that a node is a leaf.
            todo.append((start, end, asked_start, asked_end, False))
            continue
        for c in range(n_columns):
            if totals[c]:
                answer = totals[c] / weight
                for row in asked_rows:
                    answers[row, c] += answer
