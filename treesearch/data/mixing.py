"""Made-up rows near the real ones, for a teacher to label."""

from contextlib import suppress
from typing import Any

import numpy as np

from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.labels import text_of, typed
from treesearch.data.schema import Feature, Schema

_POOL = 3_000
"""Neighbours are sought among this many rows, so that the time grows as the rows do."""


def mixed_rows(data: Dataset, count: int, swap: float, seed: int) -> tuple[Floats, Ints]:
    """Rows whose cells are, with chance ``swap``, other rows'; and the rows that they copy."""
    random = np.random.default_rng(seed)
    features = data.X.shape[1]
    # Evenly along the summed weights, so that each row is copied as often as its weight says.
    reach = np.cumsum(data.weights)
    copied = np.searchsorted(
        reach, (np.arange(count) + random.random()) * (reach[-1] / max(count, 1))
    )
    copied = np.minimum(copied, len(data) - 1)
    X = data.X[copied]
    rows, columns = np.nonzero(random.random((count, features), np.float32) < swap)
    X[rows, columns] = data.X[copied[random.integers(count, size=len(rows))], columns]
    return X, copied


def towards_neighbours(
    data: Dataset, places: Floats, copied: Ints, neighbours: int, seed: int
) -> Floats:
    """Copies of rows, each moved some way to one of its nearest rows, and a little to the side.

    Such rows stay where real ones lie, even if features go together. Every cell is a value that its
    column has. ``places`` has each row's position in the space where nearness is measured.
    """
    from sklearn.neighbors import NearestNeighbors

    random = np.random.default_rng(seed)
    pool = random.permutation(len(data))[:_POOL]
    # Broken ties make the neighbours the same on any number of threads.
    known = places[pool] + 1e-5 * random.random((len(pool), places.shape[1]))
    search = NearestNeighbors(n_neighbors=min(neighbours + 1, len(pool)), algorithm="brute")
    distinct, which = np.unique(copied, return_inverse=True)
    near = search.fit(known).kneighbors(places[distinct].astype(np.float64), return_distance=False)
    X = data.X[copied]
    other = data.X[pool[near[which, random.integers(near.shape[1], size=len(X))]]]
    way = random.random((len(X), 1)) + 0.5 * random.standard_normal(X.shape)
    moved = np.where(way > 0.5, other, X)
    for f in np.flatnonzero(~data.schema.nominal).tolist():
        with np.errstate(over="ignore", invalid="ignore"):
            between = X[:, f] + way[:, f] * (other[:, f] - X[:, f])
        both = ~np.isnan(between)
        values = np.unique(data.X[~np.isnan(data.X[:, f]), f])
        moved[both, f] = values[np.searchsorted(values[:-1] / 2 + values[1:] / 2, between[both])]
    return moved


def as_table(schema: Schema, X: Floats) -> Any:
    """Encoded rows as the user held them: a data frame, or an array of bare numbers."""
    if not (schema.named or schema.nominal.any()):
        return X
    import pandas as pd

    columns = {
        feature.name if schema.named else index: _as_held(feature, x)
        for index, (feature, x) in enumerate(zip(schema.features, X.T, strict=True))
    }
    return pd.DataFrame(columns)


def _as_held(feature: Feature, x: Floats) -> Any:
    """Models go by a column's type: to LightGBM, booleans are numbers and categories are not."""
    import pandas as pd

    dtype = feature.held.dtype if feature.held else ""
    if feature.values is not None:
        return _nominal(feature, x, dtype)
    if feature.date:
        # A float of seconds is not exact to the nanosecond.
        moments = pd.Series(pd.to_datetime(np.round(x * 1e6), unit="us"))
        if dtype == "object":
            return moments.dt.date if moments.dt.normalize().equals(moments) else moments
        return _cast(moments.dt.tz_localize("UTC") if "," in dtype else moments, dtype)
    if dtype.startswith(("timedelta", "duration")):
        return _cast(pd.Series(pd.to_timedelta(x, unit="s")), dtype)
    if not dtype:
        return x
    with np.errstate(over="ignore", invalid="ignore"):
        cast = _cast(pd.Series(x), dtype)
    # Rows other than those that gave the type may have fractions, or numbers beyond its range.
    exact = np.array_equal(cast.to_numpy(float, na_value=np.nan), x, equal_nan=True)
    return cast if exact else x


def _nominal(feature: Feature, x: Floats, dtype: str) -> Any:
    import pandas as pd

    values, held = feature.values or (), feature.held
    own = {text_of(label): label for label in (held and held.labels) or ()}
    labels = [own[value] for value in values] if own.keys() >= set(values) else typed(values)
    codes = np.nan_to_num(x, nan=-1).astype(np.int64)
    ordered = feature.ordered and held is not None
    column = pd.Series(pd.Categorical.from_codes(codes, labels, ordered=ordered))
    if dtype in ("", "category"):
        return column
    cells = pd.Series(np.array([*labels, np.nan], object)[codes], dtype=object)
    return _cast(cells, "boolean" if dtype == "bool" and (codes < 0).any() else dtype, column)


def _cast(column: Any, dtype: str, otherwise: Any = None) -> Any:
    """Not every type can be made from its name, and plain integers have no gaps."""
    with suppress(TypeError, ValueError, NotImplementedError):
        if dtype:
            return column.astype(dtype)
    return column if otherwise is None else otherwise
