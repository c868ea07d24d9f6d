"""Seeded, stratified division of rows. Unlike scikit-learn's, it takes classes of one row.

Throughout, ``y`` holds integers for the positions of classes, and floats for a numeric target.
"""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, MethodError, check_number, check_whole
from treesearch.core.values import Array, Bools, Ints

Split: TypeAlias = tuple[Ints, Ints]
"""The positions of the training rows, and those of the test rows."""


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's ways to cross-validate, such as ``KFold(5)``."""

    def split(
        self, X: object, y: object, groups: object = None
    ) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


CrossValidation: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
"""What ``cv=`` takes: a number of folds, a splitter, or (training rows, test rows) pairs."""


def _stratified_order(y: Array, seed: int) -> Ints:
    """The rows sorted by target, and shuffled among equals."""
    check_whole("seed", seed, 0)
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order: Ints = shuffled[np.argsort(y[shuffled], kind="stable")]
    return order


def _group_targets(y: Array, groups: Ints) -> tuple[Array, Ints]:
    """A target for each group to be stratified by, and each row's group as a number from 0.

    That target is the mean of the group's numbers, or the rank of the rarest class that it has.
    """
    _, group_of_row = np.unique(groups, return_inverse=True)
    n_groups = group_of_row.max(initial=0) + 1
    if n_groups == 1:
        raise DataError("all the rows are in one group, so none can be held out; give two groups")
    if y.dtype.kind == "f":
        means = np.bincount(group_of_row, y) / np.bincount(group_of_row)
        return means, group_of_row
    classes_rarest_first = np.bincount(y).argsort(kind="stable")
    rank_of_class = classes_rarest_first.argsort()
    lowest_ranks = np.full(n_groups, len(rank_of_class))
    np.minimum.at(lowest_ranks, group_of_row, rank_of_class[y])
    return lowest_ranks, group_of_row


def holdout_rows(y: Array, share: float, seed: int, groups: Ints | None = None) -> Bools:
    """A mask of about ``share`` of the rows, evenly from each class; at least one, never all.

    With ``groups``, it is about that share of the groups, each with all its rows.
    """
    check_number("share", share, 0, 1, strict=True)
    if groups is not None:
        group_targets, group_of_row = _group_targets(y, groups)
        return holdout_rows(group_targets, share, seed)[group_of_row]
    n_rows = len(y)
    if n_rows < 2:
        raise DataError(f"cannot hold out a part of {n_rows} row; give at least 2 rows")
    n_held = min(max(round(share * n_rows), 1), n_rows - 1)

    # The sorted rows are cut into n_held stretches, and one row is picked from each.
    order = _stratified_order(y, seed)
    if y.dtype.kind == "f":
        # Numbers have no equals to shuffle among, so the pick is drawn at random.
        edges = np.arange(n_held + 1) * n_rows // n_held
        picks = np.random.default_rng(seed).integers(edges[:-1], edges[1:])
    else:
        # A class's only row stays with the rest if it can, so that the tree may learn the class.
        class_sizes = np.bincount(y)
        without_lone_rows = order[class_sizes[y[order]] > 1]
        if len(without_lone_rows) > n_held:
            order = without_lone_rows
        middles = (np.arange(n_held) + 0.5) * len(order) / n_held
        picks = middles.astype(np.int64)
    is_held = np.zeros(n_rows, dtype=bool)
    is_held[order[picks]] = True
    return is_held


def fold_rows(y: Array, folds: int, seed: int, groups: Ints | None = None) -> list[Split]:
    """The training and test rows of each stratified fold. There are no more folds than rows."""
    check_whole("folds", folds, 2)
    if groups is None:
        fold_of_row = _deal_into_folds(y, folds, seed)
    else:
        group_targets, group_of_row = _group_targets(y, groups)
        fold_of_row = _deal_into_folds(group_targets, folds, seed)[group_of_row]
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(fold_of_row.max() + 1)
    ]


def _deal_into_folds(y: Array, n_folds: int, seed: int) -> Ints:
    """Deal the rows, sorted by target, to the folds in turn. Returns each row's fold."""
    n_rows = len(y)
    if n_rows < 2:
        raise DataError(f"cannot cross-validate on {n_rows} row; give at least 2 rows")
    n_folds = min(n_folds, n_rows)
    n_rounds = math.ceil(n_rows / n_folds)
    rounds = np.tile(np.arange(n_folds), (n_rounds, 1))
    if y.dtype.kind == "f":
        # Numbers have no equals to shuffle among, so each round goes in a random order.
        rounds = np.random.default_rng(seed).permuted(rounds, axis=1)
    fold_of_row = np.empty(n_rows, dtype=np.int64)
    fold_of_row[_stratified_order(y, seed)] = rounds.ravel()[:n_rows]
    return fold_of_row


def splits_of(
    cv: object,
    X: object,
    y: Array,
    seed: int,
    groups: Ints | None = None,
    kept: Bools | None = None,
) -> list[Split]:
    """The splits that ``cv`` stands for: a number of folds, a splitter, or pairs of rows.

    With a mask of the rows ``kept``, the others are left out, and positions count only those.
    """
    if kept is None:
        kept = np.ones(len(y), dtype=bool)
    if isinstance(cv, Integral):
        check_whole("cv", cv, 2)
        kept_groups = None if groups is None else groups[kept]
        return fold_rows(y[kept], int(cv), seed, kept_groups)
    if isinstance(cv, str) or not isinstance(cv, Splitter | Iterable):
        raise MethodError(
            f"cv must be a number of folds, a splitter or a list of splits; got {cv!r}"
        )
    pairs = _run_splitter(cv, X, y, groups) if isinstance(cv, Splitter) else cv

    position_among_kept = np.cumsum(kept) - 1
    splits = []
    for train, test in _as_positions(pairs, len(y)):
        kept_train = train[kept[train]]
        kept_test = test[kept[test]]
        if len(kept_train) and len(kept_test):
            splits.append((position_among_kept[kept_train], position_among_kept[kept_test]))
    return _as_positions(splits, int(kept.sum()))  # Checked again, since no split may be left.


def _run_splitter(
    splitter: Splitter, X: object, y: Array, groups: Ints | None
) -> list[tuple[ArrayLike, ArrayLike]]:
    try:
        return list(splitter.split(X, y) if groups is None else splitter.split(X, y, groups))
    except ValueError as error:
        raise DataError(f"{splitter!r} cannot divide these rows: {error}") from None


def _as_positions(pairs: Iterable[tuple[ArrayLike, ArrayLike]], n_rows: int) -> list[Split]:
    """(training rows, test rows) pairs as positions. There must be some, with no side empty."""
    all_rows = np.arange(n_rows)
    try:
        splits = [
            (all_rows[np.asarray(train)], all_rows[np.asarray(test)]) for train, test in pairs
        ]
    except (IndexError, TypeError, ValueError) as error:
        message = f"each split must be (training rows, test rows) out of {n_rows} rows: {error}"
        if "out of bounds" in str(error):
            message += "; a Dataset drops rows of no weight or no target, so split its own rows"
        raise DataError(message) from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise DataError("give at least one split, each with training rows and test rows")
    return splits


def sample_of_rows(n_rows: int, most: int) -> Ints | slice:
    """An index of all the rows or, if there are more than ``most``, of a seeded sample in order.

    Taking every k-th row would miss a whole group if groups take turns, as in paired data.
    """
    if n_rows <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
