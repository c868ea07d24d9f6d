"""Rows as points, for models that take only numbers."""

from typing import Any

import numpy as np
from attrs import frozen

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset, features_for
from treesearch.data.encoding import infer_features
from treesearch.data.schema import Schema


@frozen(eq=False)
class Embedding:
    """Nominal features one-hot, numbers centred and scaled, and unknown numbers at the mean."""

    schema: Schema
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, X: Any, weights: Floats, *, standardize: bool) -> "Embedding":
        if isinstance(X, Dataset):
            matrix = X.X
            features = list(X.schema.features)
            named = X.schema.named
        else:
            matrix, features, named = infer_features(X)
        _check_finite(matrix)
        known = ~np.isnan(matrix)
        total = np.where(known.any(axis=0), weights @ known, 1.0)
        # Measured from a value that occurs, a constant feature has a spread of exactly 0.
        origin = np.nan_to_num(matrix[known.argmax(axis=0), np.arange(len(features))])
        shifted = np.where(known, matrix - origin, 0.0)
        mean = weights @ shifted / total
        spread = np.sqrt(weights @ ((shifted - mean) * known) ** 2 / total)
        scale = np.where((spread > 0) & standardize, spread, 1.0)
        return cls(Schema(tuple(features), None, named=named), origin + mean, scale)

    def __call__(self, X: Any) -> Floats:
        matrix = features_for(self.schema, X)
        _check_finite(matrix)
        numbers = np.nan_to_num((matrix - self.centre) / self.scale)[:, ~self.schema.nominal]
        indicators = [
            matrix[:, [index]] == np.arange(len(feature.values))
            for index, feature in enumerate(self.schema.features)
            if feature.values is not None
        ]
        return np.hstack([numbers, *indicators])


def _check_finite(matrix: Floats) -> None:
    if np.isinf(matrix).any():
        raise DataError("X holds infinity; give a finite number, or NaN if unknown")
