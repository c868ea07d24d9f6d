"""Iterated local search for a better tree of a given depth, on the features' exact values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.growing.alternatives import LEAF, Stopping, real_weights, split_rules, tree_of_tests
from treesearch.growing.binning import roundest_between
from treesearch.growing.refitting import NO_KEY, KeyedRows, KeyedTree, refit
from treesearch.growing.split_limits import Rounding, SplitLimits
from treesearch.tree.shape import ends_of
from treesearch.tree.split_tests import MISSING, SET, THRESHOLD, EncodedTest
from treesearch.tree.tree import Tree

_WORK = 30_000_000
"""At an effort of 1, the search ends when its refits have gone over this many cells."""
_TRIES = 400
"""On a small table, it ends sooner: after this many random changes."""
_SHARE_FOR_STARTS = 0.4
"""Once this share of the work is spent on refitting the starts, no further start is taken."""
_PAST_ALL_CUTS = np.finfo(np.float64).max
"""Under rounding, this stands for the values above every allowed cut."""


class _Key(NamedTuple):
    """A way to give each row a number, which a node can then cut.

    The number is a feature's value or, with ``fixed_test``, the branch that the row takes there.
    """

    feature: int
    missing_branch: int
    fixed_test: EncodedTest | None = None


class _Scored(NamedTuple):
    score: float
    draft: KeyedTree


class Refiner:
    """Improves binary trees, by refitting each node's test in turn and by random changes.

    A numeric feature may be cut anywhere. Any other test must be one that a start has.

    Args:
        data: The rows.
        starts: The tests of some trees, in preorder.
        features: The features that may be cut, beside those of the starts.
        stopping: The least leaf and the greatest depth.
        limits: What constraints allow of each split, apart from which features it may test.
        real: The rows that the limits count, if ``data`` are a teacher's or are weighted.
        counts_errors: Whether to lower the errors, and not the Gini index or squared error.
    """

    def __init__(
        self,
        data: Dataset,
        starts: Sequence[Sequence[EncodedTest]],
        features: Ints,
        stopping: Stopping,
        limits: SplitLimits,
        real: Dataset | None,
        *,
        counts_errors: bool,
    ) -> None:
        self._data = data
        self._starts = starts
        self._max_depth = stopping.max_depth
        self._rounding = limits.rounding
        self._has_missing = np.asarray(np.isnan(data.X).any(axis=0))
        as_real, added = real_weights(data, limits, real)
        tables = [data.X] if added is None else [data.X, added.X]

        keys = [self._key_of(test) for start in starts for test in start if test.arity]
        numeric_features = features[~data.schema.nominal[features]]
        for f in numeric_features.tolist():  # Missing values may go either way, so each has a key.
            keys += [_Key(f, 1), _Key(f, 0)] if self._has_missing[f] else [_Key(f, 1)]
        self._keys = {key: at for at, key in enumerate(dict.fromkeys(keys))}
        columns = (np.concatenate([X[:, key.feature] for X in tables]) for key in self._keys)
        values = np.array(list(map(self._values_of, self._keys, columns)))
        self._rows = _keyed_rows(data, values, as_real, counts_errors)

        rules = split_rules(data.schema, stopping, limits)
        directions = rules.directions[[key.feature for key in self._keys]]
        self._rules = rules._replace(directions=directions)
        self._work = 0

    def best_tree(self, max_leaves: int, effort: float, seed: int) -> Tree:
        """The best tree that is found. The starts are taken in order, while the effort lasts."""
        random = np.random.default_rng(seed)
        budget = effort * _WORK
        contenders = []
        for start in self._starts:
            contenders.append(self._refitted(self._draft_of(start, max_leaves)))
            if self._work > _SHARE_FOR_STARTS * budget:
                break

        # The better half goes on to each next round, and all rounds get the same work.
        n_rounds = len(contenders).bit_length()
        for rounds_left in range(n_rounds, 0, -1):
            work_for_each = (budget - self._work) / rounds_left / len(contenders)
            n_tries = int(effort * _TRIES / n_rounds / len(contenders))
            contenders = [self._shaken(each, work_for_each, n_tries, random) for each in contenders]
            contenders.sort(key=lambda each: -each.score)
            del contenders[max(len(contenders) // 2, 1) :]

        all_rows = np.arange(len(self._rows.weights))
        tests = list(self._tests_below(contenders[0].draft, 0, all_rows))
        return tree_of_tests(self._data.schema, tests, self._has_missing).recount(self._data)

    def _refitted(self, draft: KeyedTree, top: int = 0, n_held: int = 0) -> _Scored:
        """The draft with its score, after `refit` has changed it in place."""
        score, work = refit(self._rows, self._rules, draft, top, n_held)
        self._work += work
        return _Scored(score, draft)

    def _shaken(
        self, best: _Scored, work: float, n_tries: int, random: np.random.Generator
    ) -> _Scored:
        """Return the best tree after some tries, each of which is kept if it is no worse.

        A try gives a random node a random test, and refits that node's branch.
        """
        stop_at = self._work + work
        end = best.draft.end
        branch_sizes = end - np.arange(len(end))
        sites = np.flatnonzero(branch_sizes > 3)  # One test over two leaves is fitted exactly.
        for _ in range(n_tries if len(sites) else 0):
            if self._work >= stop_at:
                break
            draft = KeyedTree(end, best.draft.key.copy(), best.draft.cut.copy())
            node = int(random.choice(sites))
            key, row = random.integers(self._rows.keys.shape)
            draft.key[node], draft.cut[node] = key, self._rows.keys[key, row]
            tried = self._refitted(draft, node, n_held=2)
            # Once a branch has gained more than rounding, the rest of the tree may adapt to it.
            if node != 0 and tried.score > best.score * (1 + 1e-9):
                tried = self._refitted(draft)
            if tried.score >= best.score:
                best = tried
        return best

    def _key_of(self, test: EncodedTest) -> _Key:
        if test.kind == THRESHOLD:
            return _Key(test.feature, test.unknown if self._has_missing[test.feature] else 1)
        # Equal tests must give equal keys, and a threshold of NaN would equal no other.
        return _Key(test.feature, test.unknown, test._replace(threshold=0.0))

    def _values_of(self, key: _Key, column: Floats) -> Floats:
        """Each row's number under a key. A missing value is below or above all others."""
        is_missing = np.isnan(column)
        if key.fixed_test is not None:
            test = key.fixed_test
            # Where a test asks whether the value is missing, all known values go first.
            goes_second = ~np.isin(column, test.subset or ()) if test.kind == SET else False
            return np.where(is_missing, float(key.missing_branch), goes_second)
        rounding = self._rounding_of(key)
        if rounding is not None:
            column = _next_allowed_cut(column, rounding)
        return np.where(is_missing, np.inf if key.missing_branch else -np.inf, column)

    def _rounding_of(self, key: _Key) -> Rounding | None:
        return self._rounding.get(self._data.schema.features[key.feature].name)

    def _draft_of(self, tests: Sequence[EncodedTest], max_leaves: int) -> KeyedTree:
        """Return a start in the kernel's form, with room to grow to ``max_leaves``.

        While the depth allows, its shallowest leaf becomes a node with two leaves and no test yet.
        """
        nodes: list[EncodedTest | None] = list(tests)  # None is such a node.
        n_leaves = (len(tests) + 1) // 2
        for _ in range(max_leaves - n_leaves):
            is_leaf = np.array([node is LEAF for node in nodes])
            depths = np.where(is_leaf, _depths(is_leaf), self._max_depth)
            shallowest = int(depths.argmin())
            if depths[shallowest] >= self._max_depth:
                break
            nodes[shallowest : shallowest + 1] = [None, LEAF, LEAF]

        end = np.array(ends_of([0 if node is LEAF else 2 for node in nodes]))
        draft = KeyedTree(end, np.full(len(nodes), NO_KEY), np.zeros(len(nodes)))
        for at, node in enumerate(nodes):
            if node is not None and node is not LEAF:
                draft.key[at] = self._keys[self._key_of(node)]
                draft.cut[at] = node.threshold if node.kind == THRESHOLD else 0.0
        return draft

    def _tests_below(self, draft: KeyedTree, node: int, rows: Ints) -> Iterator[EncodedTest]:
        """The tests of a branch in preorder, without the nodes that part none of its rows."""
        if draft.end[node] == node + 1:
            yield LEAF
            return
        if draft.key[node] == NO_KEY:
            yield from self._tests_below(draft, node + 1, rows)
            return
        values = self._rows.keys[draft.key[node], rows]
        is_second = values > draft.cut[node]
        key = list(self._keys)[draft.key[node]]
        yield self._test(key, values, is_second, rows, draft.cut[node])
        yield from self._tests_below(draft, node + 1, rows[~is_second])
        yield from self._tests_below(draft, int(draft.end[node + 1]), rows[is_second])

    def _test(
        self, key: _Key, values: Floats, is_second: Bools, rows: Ints, cut: float
    ) -> EncodedTest:
        """The test that parts a node's rows as a cut of their values does."""
        if key.fixed_test is not None:  # It gets back the threshold that `_key_of` took from it.
            return key.fixed_test._replace(
                threshold=np.nan if key.fixed_test.kind == SET else np.inf
            )
        low, high = values[~is_second].max(keepdims=True), values[is_second].min(keepdims=True)
        is_rounded = self._rounding_of(key) is not None  # Then the cut is an allowed one already.
        only_missing_go_second = high[0] == np.inf
        if cut == _PAST_ALL_CUTS or (only_missing_go_second and not is_rounded):
            return EncodedTest(MISSING, key.feature, np.inf, None, 1, 2)
        threshold = cut if is_rounded else roundest_between(low, high)[0]
        missing_branch = key.missing_branch
        if np.isfinite(values).all():  # None is missing here, so one will take the heavier side.
            weights = self._rows.weights[rows]
            missing_branch = int(2 * weights[is_second].sum() > weights.sum())
        return EncodedTest(THRESHOLD, key.feature, float(threshold), None, missing_branch, 2)


def _keyed_rows(data: Dataset, keys: Floats, as_real: Floats, counts_errors: bool) -> KeyedRows:
    """The rows for the kernel. Those past the rows of ``data`` are real ones, with no weight."""
    classes = data.schema.classes
    column, amounts = data.y, data.weights
    if classes is None:  # In standard units, squares neither overflow nor cancel.
        centred = data.y - np.average(data.y, 0, data.weights)
        column = np.zeros(len(data), np.int64)
        unit = np.abs(centred).max() or 1.0  # A constant target has no spread to divide by.
        amounts = data.weights * centred / unit
    padding = (0, keys.shape[1] - len(data))
    return KeyedRows(
        keys,
        np.argsort(keys, axis=1, kind="stable").astype(np.uint32),
        np.pad(column, padding),
        np.pad(data.weights, padding),
        np.pad(amounts, padding),
        as_real if len(as_real) else np.zeros((len(data), 2)),
        1 if classes is None else len(classes),
        counts_errors,
    )


def _next_allowed_cut(column: Floats, rounding: Rounding) -> Floats:
    """Raise each value to the next allowed cut, so that only allowed cuts can part the values.

    The cuts considered are the roundings of the values, and of the middles between them.
    """
    values = np.unique(column[~np.isnan(column)])
    allowed = rounding(np.append(values, values[:-1] / 2 + values[1:] / 2))
    allowed = np.append(np.unique(allowed[np.isfinite(allowed)]), _PAST_ALL_CUTS)
    return allowed[np.searchsorted(allowed[:-1], column)]


def _depths(is_leaf: Bools) -> list[int]:
    """The depth of each node of a binary tree in preorder."""
    depths, waiting = [], [0]
    for leaf in is_leaf.tolist():
        depths.append(waiting.pop())
        if not leaf:
            waiting += [depths[-1] + 1] * 2
    return depths
