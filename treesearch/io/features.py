"""A file's rows as a fitted model reads them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.encoding import match_columns
from treesearch.data.model_input import encode_columns, warn_of_empty_columns
from treesearch.data.schema import Schema
from treesearch.io.cells import Cells
from treesearch.io.column_kinds import Kinds
from treesearch.io.files import PathLike
from treesearch.io.formats import naming, read_table
from treesearch.io.options import GAPS, Options, listed, option
from treesearch.io.table import ColumnKey, Table, as_position


def read_features(
    path: PathLike,
    schema: Schema,
    *,
    tested: Collection[int] | None = None,
    target: ColumnKey | None = None,
    ignore: Iterable[ColumnKey] | None = (),
    **given: Any,
) -> Floats:
    """Every row of a file, in a model's order and codes. ``given`` are the `Options`.

    Columns are matched by name if the file and the model both have names, and else by position,
    after leaving out ``ignore`` and the target, which need not be there. The schema decides each
    column's kind, and a category that it does not know is unknown, with a warning.

    Given the positions of the features that the model has ``tested``, a file with names may lack
    the others, and a tested column that is wholly empty gets a warning.
    """
    options = Options(str(path), **given, every_row=True)
    with naming(path):
        table = read_table(options, schema)
        kinds = Kinds(table, options)
        if table.named and schema.named:
            X = _read_by_name(table, kinds, schema, tested, options)
        else:
            order = _match_by_position(table, schema, target, listed(ignore), options)
            X = features_at(order, table, kinds, schema, options)
        warn_of_empty_columns(schema, X, tested or (), options.warn)
        return X


def _read_by_name(
    table: Table, kinds: Kinds, schema: Schema, tested: Collection[int] | None, options: Options
) -> Floats:
    """Return the schema's features. Those neither tested nor in the table are left missing."""
    names = in_case_of(schema, table.names)
    narrow_schema = narrowed_to(names, schema, tested)
    order = match_columns(narrow_schema, names, len(names))
    X_read = features_at(order, table, kinds, narrow_schema, options)
    return with_absent_features(X_read, narrow_schema, schema)


def narrowed_to(names: Sequence[str], schema: Schema, tested: Collection[int] | None) -> Schema:
    """The schema without the features that are neither ``tested`` nor among a file's names."""
    if tested is None:
        return schema
    wanted = {*names, *(schema.names[index] for index in tested)}
    return evolve(schema, features=[each for each in schema.features if each.name in wanted])


def with_absent_features(X: Floats, narrow_schema: Schema, schema: Schema) -> Floats:
    """A narrowed schema's rows, with missing values for the features that it lacks."""
    if len(narrow_schema.features) == len(schema.features):
        return X
    wide = np.full((len(X), len(schema.features)), np.nan)
    wide[:, np.isin(schema.names, narrow_schema.names)] = X
    return wide


def in_case_of(schema: Schema, names: Sequence[str]) -> list[str]:
    """Return a file's column names, with those that differ only in case spelled as the model's.

    Only the columns and features without an exact match are paired, and only where one such column
    fits one such feature.
    """

    def folded(name: str) -> str:
        return (name.replace(" ", "_") if schema.underscored else name).casefold()

    unmatched = defaultdict(list)
    for name in set(schema.names).difference(names):
        unmatched[folded(name)].append(name)
    spare = set(names).difference(schema.names)
    n_spare = Counter(folded(name) for name in names if name in spare)
    respelled = []
    for name in names:
        fits = unmatched[folded(name)] if name in spare else []
        is_only_pair = len(fits) == 1 and n_spare[folded(name)] == 1
        respelled.append(fits[0] if is_only_pair else name)
    return respelled


def features_at(
    order: Sequence[int], table: Table, kinds: Kinds, schema: Schema, options: Options
) -> Floats:
    """The table's columns at these positions, as the schema's features."""
    columns = [
        kinds.numbers_or_truths(table.columns[index])
        if feature.values is None
        else kinds.matched(table.columns[index], feature.values)
        for index, feature in zip(order, schema.features, strict=True)
    ]
    return encode_columns(schema, columns, table.rows, options.warn)


def _match_by_position(
    table: Table,
    schema: Schema,
    target: ColumnKey | None,
    ignore: list[object],
    options: Options,
) -> list[int]:
    """Return where each feature stands, when the file or the model has no names to go by."""
    n_features = len(schema.features)
    trained_at = _trained_positions(schema)  # The features' and, last, the target's.
    ignored = {table.find(key, "ignore") for key in ignore}
    target_at = _given_target(table, target, trained_at)
    width = _width_in_use(table, schema, n_features + len(ignored), target_at)
    remaining = [index for index in range(width) if index not in ignored]
    if len(remaining) == n_features:
        return remaining

    # Columns that were left out in fitting show as skipped numbers in the names x0, x1, ...
    # A file as wide as the one that was fitted on is read in the same way.
    trained_width = max(trained_at, default=-1) + 1
    skips_columns = not ignored and trained_width > n_features + 1
    if skips_columns and width <= trained_width <= len(table.columns):
        return trained_at[:-1]
    if len(remaining) == n_features + 1 and not skips_columns:
        if target_at is None or target_at not in remaining:
            target_at = _likely_target(table, schema, remaining, options)
        remaining.remove(target_at)
        return remaining
    raise DataError(
        f"the model has {n_features} features, but the file has {len(remaining)} columns, which "
        f"are matched by position; give the same ones, or leave some out with {option('ignore')}"
    )


def _given_target(table: Table, target: ColumnKey | None, trained_at: list[int]) -> int | None:
    """The position of the user's ``target`` or, without one, of the target in training.

    It is None if the file lacks the user's target, or if the position in training is not known.
    """
    if target is None:
        return trained_at[-1] if trained_at else None
    position = as_position(target)
    is_there = target in table.names or (position is not None and position < table.width)
    return table.find(target, "target") if is_there else None


def _width_in_use(table: Table, schema: Schema, needed: int, target_at: int | None) -> int:
    """Return the number of columns. Blank last ones count only if the model needs them.

    ``needed`` is how many columns there must be, apart from the target.
    """
    has_target = (
        target_at is not None
        and target_at < table.width
        and _holds_classes(table, target_at, schema)
    )
    with_needed_blanks = min(len(table.columns), needed + int(has_target))
    return max(table.width, with_needed_blanks)


def _trained_positions(schema: Schema) -> list[int]:
    """Where the features and then the target stood, if the model came from a headerless file."""
    names = [*schema.names, schema.target]
    numbered = not schema.named and all(re.fullmatch(r"x\d{1,9}", name) for name in names)
    return [int(name[1:]) for name in names] if numbered else []


def _likely_target(table: Table, schema: Schema, remaining: Sequence[int], options: Options) -> int:
    """The position of the target, among columns that are one more than the model's features.

    It is the one that the file declares, else the one named as the model's target, else the last
    or the first, whichever holds the model's classes.
    """
    if declared := [index for index in table.outputs if index in remaining]:
        return declared[0]
    named = [index for index in remaining if table.named and table.names[index] == schema.target]
    if named:
        return named[0]
    ends = [
        index for index in (remaining[-1], remaining[0]) if _holds_classes(table, index, schema)
    ]
    if not ends:
        raise DataError(
            "the file has one column more than the model's features, but neither its first nor "
            f"its last holds the model's classes; say which to leave out with {option('target')}"
        )
    if len(ends) > 1:
        options.warn(f"the last column is taken for the target; else give {option('target')}")
    return ends[0]


def _holds_classes(table: Table, index: int, schema: Schema) -> bool:
    """Whether most of a column's rows are missing or hold one of the model's classes.

    For a numeric target, any column passes.
    """
    if schema.classes is None:
        return True
    column = table.columns[index]
    if isinstance(column, Cells):
        column = column.nominal(sorted(set(column.values) - GAPS))
    is_other_value = np.isnan(column.as_codes(schema.classes)) & ~np.isnan(column.numbers)
    return bool(is_other_value.mean() < 0.5)
