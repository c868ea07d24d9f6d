"""Seeded, stratified division of rows. Unlike scikit-learn's, it takes classes of one row."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from treesearch.core.arrays import Array, Bools, Ints
from treesearch.core.errors import DataError, check_number, check_whole

Split: TypeAlias = tuple[Ints, Ints]


def _stratified_order(y: Array, seed: int) -> Ints:
    """The rows sorted by target, and shuffled among equals."""
    check_whole("seed", seed, 0)
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order: Ints = shuffled[np.argsort(y[shuffled], kind="stable")]
    return order


def holdout_rows(y: Array, share: float, seed: int) -> Bools:
    """A mask of about ``share`` of the rows, evenly from each class; at least one, never all."""
    check_number("share", share, 0, 1, strict=True)
    rows = len(y)
    if rows < 2:
        raise DataError(f"cannot hold out a part of {rows} row; give at least 2 rows")
    count = min(max(round(share * rows), 1), rows - 1)
    order = _stratified_order(y, seed)
    if y.dtype.kind == "f":
        # Numbers have no equals to shuffle among, so one row is drawn from each stretch.
        edges = np.arange(count + 1) * rows // count
        picks = np.random.default_rng(seed).integers(edges[:-1], edges[1:])
    else:
        # A class's only row stays with the rest if it can, so that the tree may learn the class.
        shared = order[np.bincount(y)[y[order]] > 1]
        order = shared if len(shared) > count else order
        picks = ((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)
    held = np.zeros(rows, dtype=bool)
    held[order[picks]] = True
    return held


def fold_rows(y: Array, folds: int, seed: int) -> list[Split]:
    """Training and test rows of each stratified fold. There are no more folds than rows."""
    check_whole("folds", folds, 2)
    rows = len(y)
    if rows < 2:
        raise DataError(f"cannot cross-validate on {rows} row; give at least 2 rows")
    folds = min(folds, rows)
    dealt = np.arange(rows + -rows % folds) % folds
    if y.dtype.kind == "f":
        dealt = np.random.default_rng(seed).permuted(dealt.reshape(-1, folds), axis=1).ravel()
    fold = np.empty(rows, dtype=np.int64)
    fold[_stratified_order(y, seed)] = dealt[:rows]
    return [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(folds)]


def checked_splits(splits: Iterable[Any], rows: int) -> list[Split]:
    """A user's own (training rows, test rows) pairs, as positions."""
    try:
        every = np.arange(rows)
        pairs = [(every[np.asarray(train)], every[np.asarray(test)]) for train, test in splits]
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(
            f"each split must be (training rows, test rows) out of {rows} rows: {error}"
        ) from None
    if not pairs or not all(len(train) and len(test) for train, test in pairs):
        raise DataError("give at least one split, each with training rows and test rows")
    return pairs
