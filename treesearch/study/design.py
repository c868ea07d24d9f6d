"""What a study is made of: its data, its division into folds, and what runs on each."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import (
    DataError,
    MethodError,
    TreesearchError,
    check_whole,
    suggestion,
    validator,
)
from treesearch.core.values import Array, Ints
from treesearch.data import datasets
from treesearch.data.dataset import Dataset, as_dataset, is_pair
from treesearch.data.sampling import Split, fold_rows, holdout_rows, splits_of

TEST_SHARE = 0.3
Record: TypeAlias = dict[str, Any]


class Divisible(Protocol):
    """Rows that a study can divide."""

    @property
    def y(self) -> Array: ...

    def take(self, rows: Any) -> Self: ...


class Experiment(Protocol):
    """What runs on each fold. Its attrs fields are the settings that key stored results."""

    def prepare(self, train: Any, test: Any, seed: int) -> Callable[[Any], Record]:
        """Do the work that contestants share, and return what measures one of them."""

    def warm_up(self, contestants: Sequence[Any]) -> None:
        """Compile the kernels that a fold needs last, while another process compiles the first."""


@frozen
class Failure:
    """A data set that could not be used (``method`` is None), or a method that failed on one."""

    dataset: str
    method: str | None
    message: str

    def __str__(self) -> str:
        where = self.dataset if self.method is None else f"{self.method} on {self.dataset}"
        return f"{where}: {self.message}"


def _reusable(cv: Any) -> Any:
    return list(cv) if isinstance(cv, Iterator) else cv


@frozen
class Division:
    """Repeated stratified cross-validation or, if ``splits`` is set, so many random splits.

    ``cv`` stands in for both: a number of folds, a splitter, or pairs of rows.
    """

    folds: int = field(default=10, validator=validator(check_whole, 2))
    repeats: int = field(default=1, validator=validator(check_whole, 1))
    splits: int | None = field(default=None, validator=validator(check_whole, 2, optional=True))
    seed: int = field(default=0, validator=validator(check_whole, 0))
    cv: Any = field(default=None, converter=_reusable)

    def of(self, y: Array, X: Any = None, groups: Ints | None = None) -> list[Split]:
        if self.cv is not None and not isinstance(self.cv, Integral):
            return splits_of(
                self.cv, np.zeros((len(y), 1)) if X is None else X, y, self.seed, groups
            )
        if len(y) == 1:  # There is nothing to hold out; the figures are those of a lone leaf.
            return [(np.zeros(1, int), np.zeros(1, int))]
        seeds = [seed_for(self.seed, turn) for turn in range(self.splits or self.repeats)]
        if self.splits is None:
            return [split for seed in seeds for split in fold_rows(y, self._folds, seed, groups)]
        masks = (holdout_rows(y, TEST_SHARE, seed, groups) for seed in seeds)
        return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]

    @property
    def _folds(self) -> int:
        return self.folds if self.cv is None else int(self.cv)

    def __str__(self) -> str:
        if self.cv is not None and not isinstance(self.cv, Integral):
            return (
                " ".join(repr(self.cv).split()) if hasattr(self.cv, "split") else "the splits given"
            )
        if self.splits is not None:
            return f"{self.splits} random splits with {TEST_SHARE:.0%} of the rows for testing"
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"stratified {self._folds}-fold cross-validation{repeated}"


def seed_for(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 1)


def is_built_in(source: str | os.PathLike[str]) -> bool:
    return str(source) in datasets.NAMES and not Path(source).is_file()


def open_source(source: Any, **options: Any) -> Dataset:
    """A dataset, an (X, y) pair, a file, or the name of a built-in set that is no file here."""
    if not isinstance(source, str | os.PathLike):
        return as_dataset(source)
    if is_built_in(source):
        if options:
            raise MethodError(f"{source} is built in, so it takes no {next(iter(options))} option")
        return datasets.load(str(source))
    from treesearch.io.reading import read  # It loads pyarrow.

    return read(source, **options)


def _listed(sources: Any) -> list[tuple[str, Any]]:
    if isinstance(sources, Mapping):
        return [(str(name), source) for name, source in sources.items()]
    table = len(getattr(sources, "shape", ())) == 2
    one = table or is_pair(sources) or isinstance(sources, str) or not isinstance(sources, Iterable)
    return [("", source) for source in ([sources] if one else sources)]


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and not is_built_in(source)


def open_sources(sources: Any, **options: Any) -> tuple[dict[str, Dataset], list[Failure]]:
    """The sources that open, under distinct names, and the failures. At least one must open."""
    listed = _listed(sources)
    has_files = any(_is_file(source) for _, source in listed)
    opened: dict[str, Dataset] = {}
    failures, errors = [], []
    for name, source in listed:
        try:
            data = open_source(source, **(options if _is_file(source) or not has_files else {}))
        except TreesearchError as error:
            file = source if _is_file(source) else "data"
            cause = str(error).removeprefix(f"{file}: ")
            failures.append(Failure(name or Path(file).name, None, cause))
            errors.append(error)
            continue
        name = distinct(name or data.name, opened)
        opened[name] = evolve(data, name=name)
    if not opened:
        raise errors[0] if errors else DataError("give at least one data set")
    return opened, failures


def grouped(tables: Mapping[str, Dataset], groups: Any) -> dict[str, Dataset]:
    """``groups`` is a label for each row, a column's name, or a mapping from the sets to these."""
    if groups is None:
        return dict(tables)
    if not isinstance(groups, Mapping):
        groups = dict.fromkeys(tables, groups)
    for name in groups.keys() - tables.keys():
        raise DataError(f"groups names the data set {name!r}; {suggestion(name, tables)}")
    return {name: in_groups(table, groups.get(name)) for name, table in tables.items()}


def in_groups(table: Dataset, groups: Any) -> Dataset:
    if not isinstance(groups, str):
        return table if groups is None else table.with_groups(groups)
    names = table.schema.names
    if groups not in names:
        raise DataError(f"{table.name} has no column {groups!r}; {suggestion(groups, names)}")
    at = names.index(groups)
    features = [own for own in table.schema.features if own.name != groups]
    rest = evolve(
        table, X=np.delete(table.X, at, axis=1), schema=evolve(table.schema, features=features)
    )
    return rest.with_groups(table.X[:, at])


def distinct(name: str, taken: Mapping[str, Any]) -> str:
    candidates = (
        name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2)
    )
    return next(candidate for candidate in candidates if candidate not in taken)


def name_parts(given: Any, build: Callable[[Any], Any], unnamed: str) -> dict[str, Any]:
    """Contestants by name, from a mapping, or a list of names and objects."""
    if isinstance(given, Mapping):
        parts = {str(name): build(part) for name, part in given.items()}
    else:
        parts = {}
        items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        reserved = {item: build(item) for item in items if isinstance(item, str)}
        for item in items:
            part = build(item)
            name = (
                item
                if isinstance(item, str)
                else getattr(part, "name", None)
                or (type(part).__name__ if hasattr(part, "get_params") else unnamed)
            )
            taken = reserved | parts
            parts[name if taken.get(name) == part else distinct(name, taken)] = part
    if not parts:
        raise MethodError(f"give at least one {unnamed} to compare")
    return parts
