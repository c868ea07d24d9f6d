"""The kernel that gives each node of a tree its best test, while the other nodes keep theirs.

This is tree alternating optimisation (Carreira-Perpiñán and Tavallali, 2018), except that the
leaves' predictions follow each cut that is tried. Cuts are tried between all the exact values.
"""

from typing import NamedTuple

import numpy as np

from treesearch.core.jit import borrowing, inlined, kernel, subroutine
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.growing.histograms import SplitRules

NO_KEY = -1
"""In place of a node's key: it has no test, and all its rows go to its first child."""
_MOST_PASSES = 8


class KeyedRows(NamedTuple):
    """The rows. A key is a number for each row, such as a feature, that a test can cut."""

    keys: Floats  # Keys × rows.
    order: Array  # Keys × rows of uint32: the rows by rising key.
    column: Ints  # Each row's class, or 0 in regression.
    weights: Floats
    amounts: Floats  # The weight or, in regression, the weight times the target.
    real: Floats  # Rows × 2: a row's weight as a real row, and as an event.
    n_columns: int
    counts_errors: bool  # Whether a leaf scores the weight that it gets right, or its purity.


class KeyedTree(NamedTuple):
    """A binary tree in preorder. A row goes to the first child if its key is at most the cut."""

    end: Ints  # Where each node's branch ends.
    key: Ints
    cut: Floats


@inlined
def _leaf_of(draft: KeyedTree, keys: Floats, node: int, row: int) -> int:
    while draft.end[node] > node + 1:
        key = draft.key[node]
        goes_second = key != NO_KEY and keys[key, row] > draft.cut[node]
        node = draft.end[node + 1] if goes_second else node + 1
    return node


@borrowing
def _running_scores(
    data: KeyedRows, rows: Array, leaf_of_row: Array, totals: Floats, scores: Floats
) -> None:
    """Put the rows into their leaves in turn. ``scores[i]`` is then the score of the first i.

    For each leaf, ``totals`` gathers its columns, and then its weight, squares and score.
    """
    column, amounts, n_columns = data.column, data.amounts, data.n_columns
    weight_at, squares_at, score_at = n_columns, n_columns + 1, n_columns + 2
    for leaf in range(len(totals)):
        for at in range(totals.shape[1]):
            totals[leaf, at] = 0.0
    score = scores[0] = 0.0
    for i in range(len(rows)):
        row = rows[i]
        leaf, c = leaf_of_row[row], np.uint64(column[row])
        before = totals[leaf, c]
        after = totals[leaf, c] = before + amounts[row]
        leaf_score = totals[leaf, score_at]
        if data.counts_errors:
            leaf_score = after if after > leaf_score else leaf_score
        elif data.weights[row] > 0:
            totals[leaf, weight_at] += data.weights[row]
            totals[leaf, squares_at] += after * after - before * before
            leaf_score = totals[leaf, squares_at] / totals[leaf, weight_at]
        score += leaf_score - totals[leaf, score_at]
        totals[leaf, score_at] = leaf_score
        scores[i + 1] = score


@inlined
def _add_row(sums: Floats, data: KeyedRows, rules: SplitRules, row: int) -> None:
    """Add to a side's weight, real rows, events, and the sum whose mean has a direction."""
    sums[0] += data.weights[row]
    sums[1] += data.real[row, 0]
    sums[2] += data.real[row, 1]
    if rules.is_regression or data.column[row] == rules.direction_column:
        sums[3] += data.amounts[row]


@inlined
def _is_allowed(first: Floats, whole: Floats, rules: SplitRules, direction: int) -> bool:
    """Whether a split keeps the rules, given the sums of `_add_row`."""
    if min(first[0], whole[0] - first[0]) < rules.min_weight:
        return False
    if min(first[1], whole[1] - first[1]) < rules.min_rows:
        return False
    if min(first[2], whole[2] - first[2]) < rules.min_events:
        return False
    rise = (whole[3] - first[3]) / (whole[0] - first[0]) - first[3] / first[0]
    return bool(direction * rise >= 0)


@subroutine
def _refit_node(
    data: KeyedRows, rules: SplitRules, draft: KeyedTree, node: int, order: Array
) -> bool:
    """Give a node its best allowed test, or none. Return whether that is a change.

    ``order`` has the node's rows by each key.
    """
    keys, n_rows = data.keys, order.shape[1]
    # The leaf that each row would reach on either side, counted from this node.
    in_first = np.empty(keys.shape[1], np.uint32)
    in_second = np.empty(keys.shape[1], np.uint32)
    whole, first = np.zeros(4), np.zeros(4)
    for row in order[0]:
        in_first[row] = _leaf_of(draft, keys, node + 1, row) - node
        in_second[row] = _leaf_of(draft, keys, draft.end[node + 1], row) - node
        _add_row(whole, data, rules, row)
    totals = np.empty((draft.end[node] - node, data.n_columns + 3))
    # Entry i is the score of the i lowest rows on the first side, or the i highest on the second.
    of_first, of_second = np.empty(n_rows + 1), np.empty(n_rows + 1)
    backwards = np.empty(n_rows, np.uint32)

    old_key, old_cut = int(draft.key[node]), float(draft.cut[node])
    best_key, best_cut, to_beat = NO_KEY, 0.0, -np.inf
    for turn in range(len(keys)):
        key = (turn + max(old_key, 0)) % len(keys)  # The present test wins ties.
        rows = order[key]
        for i in range(n_rows):
            backwards[i] = rows[n_rows - 1 - i]
        _running_scores(data, rows, in_first, totals, of_first)
        _running_scores(data, backwards, in_second, totals, of_second)
        margin = 1e-10 * float(of_first[n_rows])  # A smaller gain may be only rounding.
        if turn == 0:  # Without a test, all the rows go first.
            to_beat = float(of_first[n_rows]) + margin
        for k in range(4):
            first[k] = 0.0
        n_added = 0
        for i in range(1, n_rows):
            score = of_first[i] + of_second[n_rows - i]
            if score + 2 * margin <= to_beat:
                continue
            low, high = keys[key, rows[i - 1]], keys[key, rows[i]]
            is_old_test = key == old_key and low <= old_cut < high
            if not -np.inf < low < high or (score <= to_beat and not is_old_test):
                continue
            while n_added < i:
                _add_row(first, data, rules, rows[n_added])
                n_added += 1
            if _is_allowed(first, whole, rules, rules.directions[key]):
                best_key, best_cut = key, old_cut if is_old_test else float(low)
                to_beat = score + margin
    draft.key[node], draft.cut[node] = best_key, best_cut
    return bool(best_key != old_key or best_cut != old_cut)


@subroutine
def _parted(keys: Floats, order: Array, key: int, cut: float) -> tuple[Array, Array]:
    """Part ``order``, which has a node's rows by each key, into the same for a test's two sides."""
    goes_second = np.empty(keys.shape[1], np.uint8)
    n_second = 0
    for row in order[0]:
        goes_second[row] = key != NO_KEY and keys[key, row] > cut
        n_second += int(goes_second[row])
    n_keys, n_first = len(order), order.shape[1] - n_second
    # Each row is written to both sides, and only one moves on. So each has a spare place.
    first = np.empty(n_keys * n_first + 1, np.uint32)
    second = np.empty(n_keys * n_second + 1, np.uint32)
    first_at = second_at = 0
    for k in range(n_keys):
        for row in order[k]:
            first[np.uint64(first_at)] = second[np.uint64(second_at)] = row
            first_at += 1 - int(goes_second[row])
            second_at += int(goes_second[row])
    return first[:-1].reshape(n_keys, n_first), second[:-1].reshape(n_keys, n_second)


@kernel
def refit(
    data: KeyedRows, rules: SplitRules, draft: KeyedTree, top: int, n_held: int
) -> tuple[float, int]:
    """Refit the nodes of the branch at ``top``, from above, until none changes.

    The top keeps its test for the first ``n_held`` passes, so that those below can adapt to it.
    Returns the whole tree's score, and the work done: the rows of each refit times the keys.
    """
    end = draft.end
    is_stale: Bools = np.zeros(len(end), np.bool_)  # Whether a node is still to be refitted.
    for node in range(top, end[top]):
        is_stale[node] = True
    # Go down from the root, to find the rows that reach the top.
    at_top, node = data.order, 0
    while node != top:
        first, second = _parted(data.keys, at_top, draft.key[node], draft.cut[node])
        at_top = first if top < end[node + 1] else second
        node = node + 1 if top < end[node + 1] else end[node + 1]

    work = data.keys.shape[1]
    for turn in range(_MOST_PASSES):
        todo = [(top, at_top)]
        while todo:
            node, order = todo.pop()
            if end[node] > node + 1 and is_stale[node] and (node != top or turn >= n_held):
                is_stale[node] = False
                work += order.size
                if _refit_node(data, rules, draft, node, order):
                    for other in range(top, end[node]):  # Those above it, and those below.
                        is_stale[other] |= other != node and end[other] > node
            has_stale = False
            for below in range(node + 1, end[node]):
                has_stale |= is_stale[below] and end[below] > below + 1
            if has_stale:
                first, second = _parted(data.keys, order, draft.key[node], draft.cut[node])
                todo.append((end[node + 1], second))
                todo.append((node + 1, first))

    rows = data.order[0]
    leaves, scores = np.empty(len(rows), np.uint32), np.empty(len(rows) + 1)
    for row in rows:
        leaves[row] = _leaf_of(draft, data.keys, 0, row)
    _running_scores(data, rows, leaves, np.empty((len(end), data.n_columns + 3)), scores)
    return scores[-1], work
