"""The samples that a table of segments compares, each with its rows sorted into segments."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.columns import Column
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.data.encoding import Task
from treesearch.reporting.groups import column_named, groups_of
from treesearch.tree.prediction import aligned, leaves_for
from treesearch.tree.routing import reach
from treesearch.tree.tree import Tree


class Sample(NamedTuple):
    """Rows that have been sent down a tree. Every array has an entry for each row.

    Attributes:
        segment: The position of the row's leaf among the leaves, from 0.
        is_shared: Whether the tree shares the row among leaves, because a value is missing.
        y: The position of its class among the tree's, or its numeric target.
        amounts: The columns to be summed, by name, with 0 for a missing value.
    """

    name: str
    segment: Ints
    is_shared: Bools
    y: Floats
    weights: Floats
    amounts: dict[str, Floats]

    def part(self, name: str, rows: Bools) -> "Sample":
        """Some of the rows, as a sample of their own."""
        return Sample(
            name=name,
            segment=self.segment[rows],
            is_shared=self.is_shared[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            amounts={column: values[rows] for column, values in self.amounts.items()},
        )


def named_datasets(tree: Tree, samples: Data | Mapping[str, Data]) -> dict[str, Dataset]:
    """The user's samples as datasets, by name. A lone sample is called "all"."""
    if not isinstance(samples, Mapping):
        if isinstance(samples, list | tuple) and any(isinstance(s, Dataset) for s in samples):
            raise DataError('give each sample a name, as in {"development": train, "later": later}')
        samples = {"all": samples}
    if not samples:
        raise DataError('there are no samples; give at least one, as in {"development": train}')
    _check_distinct([str(name) for name in samples])
    task: Task = "regression" if tree.schema.is_regression else "classification"
    datasets = {}
    for name, data in samples.items():
        with _naming_errors(str(name)):
            datasets[str(name)] = as_dataset(data, task)
    return datasets


def routed_samples(
    tree: Tree, datasets: Mapping[str, Dataset], sums: Sequence[str], by: str | None
) -> list[Sample]:
    """Each dataset sent down the tree, and divided by the column ``by`` if one is named.

    The first of several datasets stays whole, since the others are compared with it.
    """
    samples = []
    for position, (name, data) in enumerate(datasets.items()):
        with _naming_errors(name):
            data = _weighted_rows(data)
            sample = _routed(tree, name, data, sums)
            stays_whole = position == 0 and len(datasets) > 1
            if by is None or stays_whole:
                samples.append(sample)
                continue
            # If only one dataset is divided, its groups need not bear its name.
            prefix = f"{name}: " if len(datasets) > 2 else ""
            for group, rows in groups_of(column_named(data, by)):
                samples.append(sample.part(prefix + group, rows))
    _check_distinct([sample.name for sample in samples])
    return samples


@contextmanager
def _naming_errors(sample: str) -> Iterator[None]:
    """Add the sample's name to any `DataError` that is raised inside."""
    try:
        yield
    except DataError as error:
        raise DataError(f"in the sample {sample!r}, {error}") from None


def _check_distinct(names: list[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise DataError(f"two samples are called {name!r}; rename one")


def _weighted_rows(data: Dataset) -> Dataset:
    """The rows of positive weight.

    `aligned` drops the others. Dropping them first keeps the extra columns in step with its rows.
    """
    return data if data.weights.all() else data.take(data.weights > 0)


def _routed(tree: Tree, name: str, data: Dataset, sums: Sequence[str]) -> Sample:
    """One dataset as a `Sample`, with each row sent down the tree to its segment."""
    tree, rows = aligned(tree, data)
    _warn_of_new_classes(tree, name, rows)
    segment_at = np.cumsum(tree.is_leaf) - 1
    # `reach` stops at a split if a row is shared among its branches, and else at a leaf.
    return Sample(
        name=name,
        segment=segment_at[leaves_for(tree, rows.X)],
        is_shared=~tree.is_leaf[reach(tree.routes, rows.X)],
        y=rows.y.astype(np.float64),
        weights=data.weights,
        amounts={column: _amounts(name, column_named(data, column)) for column in sums},
    )


def _warn_of_new_classes(tree: Tree, sample: str, rows: Dataset) -> None:
    """Warn of classes that the tree lacks. A misspelt positive class would lower every rate."""
    if rows.schema.classes is None:
        return
    is_new = rows.y >= tree.counts.shape[1]
    if is_new.any():
        example = rows.schema.classes[rows.y[is_new][0]]
        warnings.warn(
            f"the sample {sample!r} has classes that the tree lacks, such as {example!r}, in "
            f"{is_new.sum():,} of its rows; they count as negative",
            DataWarning,
            stacklevel=5,
        )


def _amounts(sample: str, column: Column) -> Floats:
    """The column as numbers to add up."""
    if column.date:
        raise DataError(f"column {column.name!r} holds dates, which have no sum; choose another")
    numbers = column.as_numbers()
    if np.isinf(numbers).any():
        raise DataError(f"column {column.name!r} holds infinity; correct or empty that cell")
    is_missing = np.isnan(numbers)
    if is_missing.any():
        warnings.warn(
            f"in the sample {sample!r}, {column.name!r} is missing in {is_missing.sum():,} of the "
            "rows, which add nothing to its sums",
            DataWarning,
            stacklevel=5,
        )
    return np.where(is_missing, 0.0, numbers)
