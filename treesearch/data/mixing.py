"""Made-up rows near the real ones, for a teacher to label."""

from typing import Any

import numpy as np

from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema


def mixed_rows(data: Dataset, count: int, swap: float, seed: int) -> tuple[Floats, Ints]:
    """Rows whose cells are, with chance ``swap``, other rows'; and the rows that they copy."""
    random, features = np.random.default_rng(seed), data.X.shape[1]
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


def as_table(schema: Schema, X: Floats) -> Any:
    """Encoded rows as a user would hold them: a data frame, or an array of bare numbers."""
    if not (schema.named or schema.nominal.any()):
        return X
    import pandas as pd

    columns = {}
    for index, (feature, x) in enumerate(zip(schema.features, X.T, strict=True)):
        column: Any = pd.to_datetime(x, unit="s") if feature.date else x
        if feature.values is not None:
            codes = np.nan_to_num(x, nan=-1).astype(np.int64)
            column = pd.Categorical.from_codes(codes, _typed(feature.values))
        columns[feature.name if schema.named else index] = column
    return pd.DataFrame(columns)


def _typed(values: tuple[str, ...]) -> list[Any]:
    """A feature keeps its values as text, though they may have been booleans or whole numbers."""
    if set(values) <= {"False", "True"}:
        return [value == "True" for value in values]
    whole = all(
        value.removeprefix("-").isdecimal() and str(int(value)) == value for value in values
    )
    return [int(value) if whole else value for value in values]
