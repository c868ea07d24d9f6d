"""Reading tables from files: ARFF, delimited text, C4.5, KEEL, Parquet and xlsx."""

from treesearch.io.features import read_features
from treesearch.io.reading import read, read_columns

__all__ = ["read", "read_columns", "read_features"]
