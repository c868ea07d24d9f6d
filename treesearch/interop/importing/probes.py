"""The check of an import: on rows made to be hard, it must predict as the live model does."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.errors import DataWarning
from treesearch.core.values import Floats
from treesearch.ensemble.ensemble import TreeEnsemble, scores_for
from treesearch.ensemble.links import apply_link
from treesearch.ensemble.rows import numbers_in_arrays
from treesearch.interop.importing.notices import RefusedError

LivePredict: TypeAlias = Callable[[Floats], ArrayLike]
"""From an array of rows to the live model's probabilities, or its numbers."""

_N_ROWS = 256
_MAX_CELLS = 2**22
"""A very wide model gets fewer rows."""
_MISSING_SHARE = 0.1
_FLOAT32 = np.finfo(np.float32)


def check_against(
    ensemble: TreeEnsemble,
    predict: LivePredict,
    *,
    by_scores: bool = False,
    with_missing: bool = True,
) -> None:
    """Refuse an ensemble that differs from the model that it was read from.

    Args:
        ensemble: What was read.
        predict: It is given categories as the library's own codes. For a library that goes by
            labels, they are positions among the feature's values.
        by_scores: Whether ``predict`` gives the scores before the link.
        with_missing: Whether the model takes NaN.
    """
    assert ensemble.source is not None
    name = ensemble.source.estimator
    rows = probe_rows(ensemble, with_missing=with_missing)
    scores = scores_for(ensemble, rows)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would be about rows that the user never gave.
            theirs = np.asarray(predict(_with_library_codes(ensemble, rows)), np.float64)
    except Exception as error:  # A user's subclass may raise anything.
        warnings.warn(
            f"this {name} was read but not checked, since it cannot predict synthetic rows "
            f"({type(error).__name__}: {error!s:.200}); compare their predictions on your own rows",
            DataWarning,
            stacklevel=4,
        )
        return
    difference = _difference(ensemble, scores, theirs.reshape(len(rows), -1), by_scores)
    if difference:
        raise RefusedError(
            f"this {name} does not predict as the trees that were read from it do ({difference}); "
            "if its class or settings change its predictions, give the plain model, and otherwise "
            "upgrade treesearch or use a version of the library that its manual lists"
        )


def probe_rows(ensemble: TreeEnsemble, *, with_missing: bool = True) -> Floats:
    """Return random encoded rows of categories, NaN, and numbers at and just above thresholds."""
    schema = ensemble.schema
    n_features = len(schema.features)
    n_rows = int(np.clip(_MAX_CELLS // max(n_features, 1), 4, _N_ROWS))
    rows = np.zeros((n_rows, n_features))
    if not ensemble.trees:
        return rows
    random = np.random.default_rng(0)
    features = np.concatenate([tree.feature for tree in ensemble.trees])
    thresholds = np.concatenate([tree.threshold for tree in ensemble.trees])
    order = np.argsort(features, kind="stable")
    tested, starts = np.unique(features[order], return_index=True)
    cuts_by_feature = np.split(thresholds[order], starts[1:])
    for index, cuts in zip(tested, cuts_by_feature, strict=True):
        if index < 0:  # The leaves.
            continue
        if schema.nominal[index]:
            rows[:, index] = random.integers(max(schema.arities[index], 1), size=n_rows)
        else:
            rows[:, index] = random.choice(_probe_numbers(ensemble, cuts), n_rows)
        if with_missing:
            rows[random.random(n_rows) < _MISSING_SHARE, index] = np.nan
    return rows


def _probe_numbers(ensemble: TreeEnsemble, thresholds: Floats) -> Floats:
    """The numbers on both sides of each threshold, zero, and any marker of missing values."""
    thresholds = thresholds[np.abs(thresholds) < _FLOAT32.max / 2]
    just_above = np.nextafter(thresholds, np.inf)
    next_float32 = np.nextafter(thresholds.astype(np.float32), np.float32(np.inf))
    marker = 0.0 if ensemble.missing is None else sum(ensemble.missing) / 2
    # These two are repeated, so that they are still drawn when the thresholds are many.
    special = np.repeat([0.0, marker], 1 + len(thresholds) // 8)
    return np.concatenate([thresholds, just_above, next_float32, special])


def _with_library_codes(ensemble: TreeEnsemble, rows: Floats) -> Floats:
    """The rows with LightGBM's codes in place of positions, where they differ. It edits ``rows``.

    They differ where a feature's codes are so large that only those seen are among its values.
    """
    if ensemble.source is None or ensemble.source.library != "lightgbm":
        return rows
    for index, codes in numbers_in_arrays(ensemble.schema, ensemble.source).items():
        known = ~np.isnan(rows[:, index])
        rows[known, index] = codes[rows[known, index].astype(np.int64)]
    return rows


def _difference(ensemble: TreeEnsemble, scores: Floats, theirs: Floats, by_scores: bool) -> str:
    """How the live model's outputs differ from ours by more than rounding, or "" if they do not."""
    link = "identity" if by_scores else ensemble.link
    error = _rounding_error(ensemble, scores)
    ours = apply_link(link, scores, classes=False)
    if scores.shape[1] == 1:
        theirs = theirs[:, -1:]  # Of two classes, the second.
        low = apply_link(link, scores - error, classes=False)
        high = apply_link(link, scores + error, classes=False)
    else:  # No link of several scores more than doubles a change in them.
        low, high = ours - 2 * error, ours + 2 * error
    if theirs.shape != ours.shape:
        return f"it gives {theirs.shape[1]} numbers for a row, and they give {ours.shape[1]}"
    # The library's own link may work in float32, and overflow there.
    theirs, low, high = np.clip([theirs, low, high], -_FLOAT32.max, _FLOAT32.max)
    margin = 1e-6 * (np.abs(theirs) if link == "identity" else 1 + np.abs(theirs))
    agrees = (low - margin <= theirs) & (theirs <= high + margin)
    if agrees.all():
        return ""
    n_rows = np.count_nonzero(~agrees.all(axis=1))
    largest = np.abs(theirs - ours)[~agrees].max()
    return f"{n_rows} of {len(ours)} probe rows differ, by up to {largest:.3g}"


def _rounding_error(ensemble: TreeEnsemble, scores: Floats) -> float:
    """A bound on how far the library's sums may be from ours. XGBoost adds in float32."""
    largest_term = max((np.abs(tree.values).max() for tree in ensemble.trees), default=0.0)
    largest_sum = np.abs(ensemble.base).max() + np.abs(scores).max() + largest_term
    in_float32 = ensemble.source is not None and ensemble.source.library == "xgboost"
    precision = float(_FLOAT32.eps) if in_float32 else 1e-12  # Generous, for sums of doubles.
    # Each tree's addition rounds once, and a few more roundings are allowed for.
    return float(precision * (len(ensemble.trees) + 4) * largest_sum)
