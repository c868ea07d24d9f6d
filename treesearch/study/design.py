"""What a study is made of: its data, its division into folds, and what runs on each."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, TypeVar, cast

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from treesearch.core.declarations import implements
from treesearch.core.errors import (
    DataError,
    DataWarning,
    MethodError,
    TreesearchError,
    check_whole,
    suggestion,
    validator,
)
from treesearch.core.values import Array, Floats, Ints
from treesearch.data import datasets
from treesearch.data.dataset import Data, Dataset, as_dataset, is_pair
from treesearch.data.frames import Shaped
from treesearch.data.sampling import (
    CrossValidation,
    Split,
    Splitter,
    fold_rows,
    holdout_rows,
    splits_of,
)
from treesearch.io.files import PathLike

TEST_SHARE = 0.3
Record: TypeAlias = dict[str, Any]
"""One row of results: names and figures by column. Which columns there are depends on the study."""
DataSource: TypeAlias = Data | PathLike
"""A dataset, an (X, y) pair, a file, or the name of a built-in set."""
DataSources: TypeAlias = DataSource | Iterable[DataSource] | Mapping[str, DataSource]
RowGroups: TypeAlias = ArrayLike | str
"""Each row's group, or the name of the column that holds it."""
Contestant = TypeVar("Contestant")


class Divisible(Protocol):
    """Rows that a study can divide."""

    @property
    def y(self) -> Array: ...

    def take(self, rows: Ints, /) -> Self: ...


_USUAL_FOLDS = 10


class _HasName(Protocol):
    @property
    def name(self) -> str | None: ...


class Configurable(Protocol):
    """Something whose settings can be read as those of scikit-learn's estimators are."""

    def get_params(self) -> dict[str, object]: ...


class Experiment(Protocol):
    """What runs on each fold. Its attrs fields are the settings that key stored results."""

    def prepare(self, train: Any, test: Any, seed: int) -> Callable[[Any], Record]:
        """Do the work that contestants share, and return what measures one of them."""

    def warm_up(self, contestants: Sequence[object]) -> None:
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


def _reusable(cv: CrossValidation | None) -> CrossValidation | None:
    """The same splits, in a form that can be read for more than one data set."""
    return list(cv) if isinstance(cv, Iterator) else cv


@frozen
class Division:
    """Repeated stratified cross-validation or, if ``splits`` is set, so many random splits.

    ``cv`` stands in for both: a number of folds, a splitter, or pairs of rows.
    """

    folds: int = field(default=_USUAL_FOLDS, validator=validator(check_whole, 2))
    repeats: int = field(default=1, validator=validator(check_whole, 1))
    splits: int | None = field(default=None, validator=validator(check_whole, 2, optional=True))
    seed: int = field(default=0, validator=validator(check_whole, 0))
    cv: CrossValidation | None = field(default=None, converter=_reusable)

    def __attrs_post_init__(self) -> None:
        is_given = {
            "folds": self.folds != _USUAL_FOLDS,
            "repeats": self.repeats != 1,
            "splits": self.splits is not None,
            "cv": self.cv is not None,
        }
        if self._custom_splits is not None:
            winner, overruled = "cv", ["folds", "repeats", "splits"]
        elif self.splits is not None:
            winner, overruled = "splits", ["folds", "repeats", "cv"]
        else:
            winner, overruled = "cv", ["folds"] if self._n_folds != self.folds else []
        for name in overruled:
            if is_given[name]:
                message = f"{name} is not used, since {winner} says how to divide the rows"
                warnings.warn(f"{message}; leave out one of the two", DataWarning, stacklevel=4)

    def of(self, y: Array, X: Floats | None = None, groups: Ints | None = None) -> list[Split]:
        """The training and test rows of each fold of a data set."""
        if self._custom_splits is not None:
            features = np.zeros((len(y), 1)) if X is None else X
            return splits_of(self._custom_splits, features, y, self.seed, groups)
        if len(y) == 1:  # There is nothing to hold out; the figures are those of a single leaf.
            return [(np.zeros(1, int), np.zeros(1, int))]

        splits = []
        for turn in range(self.splits or self.repeats):
            seed = seed_for(self.seed, turn)
            if self.splits is None:
                splits += fold_rows(y, self._n_folds, seed, groups)
            else:
                is_test = holdout_rows(y, TEST_SHARE, seed, groups)
                splits.append((np.flatnonzero(~is_test), np.flatnonzero(is_test)))
        return splits

    @property
    def _custom_splits(self) -> CrossValidation | None:
        """The user's splitter or pairs of rows, if there are any."""
        return None if isinstance(self.cv, Integral) else self.cv

    @property
    def _n_folds(self) -> int:
        return int(self.cv) if isinstance(self.cv, Integral) else self.folds

    def __str__(self) -> str:
        if isinstance(self._custom_splits, Splitter):
            return " ".join(repr(self.cv).split())
        if self._custom_splits is not None:
            return "the splits given"
        if self.splits is not None:
            return f"{self.splits} random splits with {TEST_SHARE:.0%} of the rows for testing"
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"stratified {self._n_folds}-fold cross-validation{repeated}"


def seed_for(*numbers: int) -> int:
    """A seed below 2^31 that depends on all of these numbers."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0] >> 1)


def is_built_in(source: PathLike) -> bool:
    """Whether this names a built-in set. A file of the same name comes first."""
    return str(source) in datasets.NAMES and not Path(source).is_file()


def open_source(source: DataSource, **options: Any) -> Dataset:
    """The dataset that a source stands for. ``options`` are those of `read`."""
    if not isinstance(source, str | os.PathLike):
        return as_dataset(source)
    if is_built_in(source):
        if options:
            raise MethodError(f"{source} is built in, so it takes no {next(iter(options))} option")
        return datasets.load(str(source))
    from treesearch.io.reading import read  # It loads pyarrow.

    return read(source, **options)


def _named_sources(sources: DataSources) -> list[tuple[str, DataSource]]:
    """A (name, source) pair for each source. The name is empty unless the user gave one."""
    if isinstance(sources, Mapping):
        return [(str(name), source) for name, source in sources.items()]
    is_table = implements(sources, Shaped) and len(sources.shape) == 2
    if (
        is_table
        or is_pair(sources)
        or isinstance(sources, str)
        or not isinstance(sources, Iterable)
    ):
        return [("", cast(DataSource, sources))]
    return [("", source) for source in cast(Iterable[DataSource], sources)]


def _file_of(source: DataSource) -> PathLike | None:
    """The source, if it is a file."""
    if isinstance(source, str | os.PathLike) and not is_built_in(source):
        return source
    return None


def open_sources(
    sources: DataSources, **options: object
) -> tuple[dict[str, Dataset], list[Failure]]:
    """The sources that open, under distinct names, and the failures. At least one must open."""
    named = _named_sources(sources)
    has_files = any(_file_of(source) is not None for _, source in named)
    opened: dict[str, Dataset] = {}
    failures = []
    errors = []
    for name, source in named:
        file = _file_of(source)
        # The options are for the files. Where there is none, a built-in set refuses them.
        takes_options = file is not None or not has_files
        try:
            data = open_source(source, **options) if takes_options else open_source(source)
        except TreesearchError as error:
            where = "data" if file is None else file
            cause = str(error).removeprefix(f"{where}: ")
            failures.append(Failure(name or Path(where).name, None, cause))
            errors.append(error)
            continue
        name = distinct(name or data.name, opened)
        opened[name] = evolve(data, name=name)
    if not opened:
        raise errors[0] if errors else DataError("give at least one data set")
    return opened, failures


def grouped(
    tables: Mapping[str, Dataset], groups: RowGroups | Mapping[str, RowGroups] | None
) -> dict[str, Dataset]:
    """The data sets with their rows' groups, given for all at once or for each by name."""
    if groups is None:
        return dict(tables)
    by_name = groups if isinstance(groups, Mapping) else dict.fromkeys(tables, groups)
    for name in by_name.keys() - tables.keys():
        raise DataError(f"groups names the data set {name!r}; {suggestion(name, tables)}")
    return {name: in_groups(table, by_name.get(name)) for name, table in tables.items()}


def in_groups(table: Dataset, groups: RowGroups | None) -> Dataset:
    """A data set with its rows' groups. A column that holds them stops being a feature."""
    if groups is None:
        return table
    if not isinstance(groups, str):
        return table.with_groups(groups)
    names = table.schema.names
    if groups not in names:
        raise DataError(f"{table.name} has no column {groups!r}; {suggestion(groups, names)}")
    column = names.index(groups)
    other_features = [feature for feature in table.schema.features if feature.name != groups]
    schema = evolve(table.schema, features=other_features)
    without_column = evolve(table, X=np.delete(table.X, column, axis=1), schema=schema)
    return without_column.with_groups(table.X[:, column])


def distinct(name: str, taken: Collection[str]) -> str:
    """The name or, if that is taken, the first of name-2, name-3 and so on that is free."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate


def name_parts(
    given: object, build: Callable[[Any], Contestant], kind: str
) -> dict[str, Contestant]:
    """Contestants by name, from a mapping, a list of names and objects, or one of these.

    ``build`` makes a contestant of an item, and ``kind`` is what one without a name is called.
    """
    if isinstance(given, Mapping):
        parts = {str(name): build(item) for name, item in given.items()}
    elif isinstance(given, Sequence) and not isinstance(given, str):
        parts = _with_distinct_names(given, build, kind)
    else:
        parts = _with_distinct_names([given], build, kind)
    if not parts:
        raise MethodError(f"give at least one {kind} to compare")
    return parts


def _with_distinct_names(
    items: Sequence[object], build: Callable[[object], Contestant], kind: str
) -> dict[str, Contestant]:
    """Build a contestant of each item, and return them by name. A clash gets a suffix such as -2.

    Names that are given as strings are reserved first, so it is an object that gets the suffix,
    wherever it stands in the list. Equal contestants of one name are entered once.
    """
    reserved: dict[str, Contestant] = {item: build(item) for item in items if isinstance(item, str)}
    by_name: dict[str, Contestant] = {}
    entered: list[tuple[str, Contestant]] = []  # Under their names without a suffix.
    for item in items:
        contestant = build(item)
        name = item if isinstance(item, str) else (name_of_part(contestant) or kind)
        if (name, contestant) in entered:
            continue
        entered.append((name, contestant))
        is_reserved_for_it = reserved.get(name) == contestant
        if not is_reserved_for_it:
            name = distinct(name, reserved | by_name)
        by_name[name] = contestant
    return by_name


def name_of_part(part: object) -> str | None:
    """The name that a method or a rule carries, or that of an estimator's class."""
    if implements(part, _HasName) and part.name:
        return part.name
    return type(part).__name__ if implements(part, Configurable) else None
