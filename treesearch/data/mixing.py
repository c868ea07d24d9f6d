"""Synthetic rows near the real ones, and encoded rows as the table that a teacher can label."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from treesearch.core.threads import side_by_side
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.labels import text_of, typed
from treesearch.data.schema import Feature, Schema
from treesearch.data.searching import count_below, nearest_rows

if TYPE_CHECKING:
    import pandas as pd

_POOL_ROWS = 3_000
"""Neighbours are sought among this many rows, so that the time grows as the rows do."""
_BATCH_ROWS = 1_000
_SIDEWAYS_SPREAD = 0.5
"""How much a cell's share of the way to a neighbour varies about that of its row."""


def mixed_rows(data: Dataset, count: int, swap: float, seed: int) -> tuple[Floats, Ints]:
    """``count`` synthetic rows, and the position of the real row that each began as a copy of.

    Each cell is replaced, with chance ``swap``, by that of a random row.
    """
    random = np.random.default_rng(seed)
    # Evenly along the summed weights, so that each row is copied as often as its weight says.
    summed_weights = np.cumsum(data.weights)
    step = summed_weights[-1] / max(count, 1)
    marks = (np.arange(count) + random.random()) * step
    originals = np.searchsorted(summed_weights, marks)
    originals = np.minimum(originals, len(data) - 1)  # Rounding may put a mark past the end.

    X = data.X[originals]
    rows, columns = np.nonzero(random.random(X.shape, np.float32) < swap)
    donors = originals[random.integers(count, size=len(rows))]
    X[rows, columns] = data.X[donors, columns]
    return X, originals


def towards_neighbours(
    data: Dataset, places: Array, copied: Ints, neighbours: int, seed: int
) -> Floats:
    """Copies of rows, each moved some way to one of its nearest rows, and a little to the side.

    Such rows stay where real ones lie, even if features go together. Every cell is a value that its
    column has. ``places`` is coordinates × rows, in the space where nearness is measured, and
    ``copied`` has the rows to copy.
    """
    random = np.random.default_rng(seed)
    neighbour_rows = _draw_neighbours(places, copied, neighbours, random)
    share_of_row = random.random(len(copied))
    moved = np.empty((data.X.shape[1], len(copied)))
    for feature, is_nominal in enumerate(data.schema.nominal):
        column = np.ascontiguousarray(data.X[:, feature])
        start, end = column[copied], column[neighbour_rows]
        share_of_way = share_of_row + _SIDEWAYS_SPREAD * random.standard_normal(len(copied))
        # A category or a missing value has nothing in between, so the nearer end is taken.
        moved[feature] = np.where(share_of_way > 0.5, end, start)
        if not is_nominal:
            with np.errstate(over="ignore", invalid="ignore"):
                between = start + share_of_way * (end - start)
            is_known = ~np.isnan(between)
            moved[feature][is_known] = _nearest_values(column, between[is_known])
    return moved.T


def _draw_neighbours(
    places: Array, rows: Ints, n_neighbours: int, random: np.random.Generator
) -> Ints:
    """Draw, for each of ``rows``, one of the rows nearest to it. That may be the row itself."""
    candidates = random.permutation(places.shape[1])[:_POOL_ROWS]
    distinct_rows, index_in_distinct = np.unique(rows, return_inverse=True)
    candidate_places = np.ascontiguousarray(places[:, candidates], np.float32)
    count = min(int(n_neighbours) + 1, len(candidates))  # One more, as a row may find itself.

    def nearest_to(batch: Ints) -> Ints:
        batch_places = np.ascontiguousarray(places[:, batch].T, np.float32)
        return nearest_rows(candidate_places, batch_places, count)

    batches = np.array_split(distinct_rows, 1 + len(distinct_rows) // _BATCH_ROWS)
    nearest = np.concatenate(side_by_side(nearest_to, batches))
    ranks = random.integers(nearest.shape[1], size=len(rows))
    neighbours: Ints = candidates[nearest[index_in_distinct, ranks]]
    return neighbours


def _nearest_values(column: Floats, numbers: Floats) -> Floats:
    """For each number, the nearest value that the column has."""
    values = np.unique(column[~np.isnan(column)])
    midpoints = values[:-1] / 2 + values[1:] / 2  # Halved first, so that the sum cannot overflow.
    return values[count_below(midpoints, numbers)]


def as_table(schema: Schema, X: Floats) -> Any:
    """Encoded rows as the user held them: a pandas frame, or an array of bare numbers.

    Each column gets its type back, since models go by it: to LightGBM, booleans are numbers and
    categories are not.
    """
    if not (schema.named or schema.nominal.any()):
        return X
    import pandas as pd

    columns = {}
    for index, (feature, numbers) in enumerate(zip(schema.features, X.T, strict=True)):
        name = feature.name if schema.named else index
        columns[name] = _decode_column(feature, numbers)
    return pd.DataFrame(columns)


def _decode_column(feature: Feature, numbers: Floats) -> "pd.Series | Floats":
    """Turn a feature's numbers or codes back into a column of the type that the user had."""
    import pandas as pd

    dtype = feature.held.dtype if feature.held else ""
    if feature.values is not None:
        return _decode_categories(feature, numbers, dtype)
    if feature.date:
        return _decode_dates(numbers, dtype)
    if dtype.startswith(("timedelta", "duration")):
        return _try_cast(pd.Series(pd.to_timedelta(numbers, unit="s")), dtype)
    if not dtype:
        return numbers
    with np.errstate(over="ignore", invalid="ignore"):
        column = _try_cast(pd.Series(numbers), dtype)
    # Rows other than those that gave the type may have fractions, or numbers beyond its range.
    is_exact = np.array_equal(column.to_numpy(float, na_value=np.nan), numbers, equal_nan=True)
    return column if is_exact else numbers


def _decode_dates(seconds: Floats, dtype: str) -> "pd.Series":
    """Turn seconds since 1970 into dates of this pandas type."""
    import pandas as pd

    # A float of seconds is not exact to the nanosecond.
    moments = pd.Series(pd.to_datetime(np.round(seconds * 1e6), unit="us"))
    if dtype == "object":
        all_at_midnight = moments.dt.normalize().equals(moments)
        return moments.dt.date if all_at_midnight else moments
    if "," in dtype:  # The type has a zone, as "datetime64[ns, UTC]" does.
        moments = moments.dt.tz_localize("UTC")
    return _try_cast(moments, dtype)


def _decode_categories(feature: Feature, numbers: Floats, dtype: str) -> "pd.Series":
    """Turn a nominal feature's codes into its labels, in a column of this pandas type."""
    import pandas as pd

    labels = _original_labels(feature)
    codes = np.nan_to_num(numbers, nan=-1).astype(np.int64)
    ordered = feature.ordered and feature.held is not None
    categorical = pd.Series(pd.Categorical.from_codes(codes, labels, ordered=ordered))
    if dtype in ("", "category"):
        return categorical
    if dtype == "bool" and (codes < 0).any():
        dtype = "boolean"  # The kind that can hold missing values.
    cells = np.array([*labels, np.nan], object)[codes]  # The code −1 picks the NaN.
    return _try_cast(pd.Series(cells, dtype=object), dtype, fallback=categorical)


def _original_labels(feature: Feature) -> list[object]:
    """A nominal feature's values as the objects that the user had.

    If those were not all kept, the values' texts are used, as booleans or integers if they can be.
    """
    values = feature.values or ()
    held_labels = feature.held.labels if feature.held else None
    label_by_text = {text_of(label): label for label in held_labels or ()}
    if label_by_text.keys() >= set(values):
        return [label_by_text[value] for value in values]
    return list(typed(values))


def _try_cast(column: "pd.Series", dtype: str, fallback: "pd.Series | None" = None) -> "pd.Series":
    """Cast a column to the type of this name, or else return ``fallback`` or the column itself.

    Not every type can be made from its name, and plain integers cannot hold missing values.
    """
    if dtype:
        with suppress(TypeError, ValueError, NotImplementedError):
            return column.astype(dtype)
    return column if fallback is None else fallback
