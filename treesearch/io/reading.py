"""A file as a dataset, or as its columns."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from treesearch.core.errors import DataError, MethodError, check_choice, suggestion
from treesearch.core.values import Array, Floats
from treesearch.data.columns import Column, stack_columns
from treesearch.data.dataset import Dataset, assemble
from treesearch.data.encoding import (
    Task,
    checked_weights,
    match_columns,
    target_for_task,
    warn_of_look_alikes,
)
from treesearch.data.extras import Extras
from treesearch.data.labels import EXACT_BELOW, text_of
from treesearch.data.model_input import warn_of_empty_columns
from treesearch.data.schema import Schema
from treesearch.io.cells import Cells
from treesearch.io.checks import check_finite, check_target, is_identifier
from treesearch.io.column_kinds import Kinds, are_codes
from treesearch.io.features import features_at, in_case_of, narrowed_to, with_absent_features
from treesearch.io.files import PathLike
from treesearch.io.formats import naming, read_table
from treesearch.io.numerals import is_quantity
from treesearch.io.options import GAPS, Options, listed, option, shown
from treesearch.io.source import without_gz
from treesearch.io.table import ColumnKey, Table


def read(
    path: PathLike,
    target: ColumnKey | None = None,
    *,
    task: Task | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    unknown: Iterable[str] | None = None,
    nominal: Iterable[ColumnKey] | None = (),
    ignore: Iterable[ColumnKey] | None = (),
    weights: ColumnKey | None = None,
    dates: str | None = None,
) -> Dataset:
    """Read ARFF, CSV, TSV, headerless, C4.5, KEEL, Parquet or xlsx data, gzipped or not.

    A column is given by its name, or by its number from 0 (negative from the end). Options left
    as None are worked out from the file.

    Args:
        path: The file. For C4.5, either of the .names and .data files.
        target: The column to predict: by default the one that the file declares, else the last.
        task: "classification" or "regression", for a target of numbers.
        header: Whether the first row names the columns.
        delimiter: The character between cells, or "tab" or "space".
        decimal: "." or ",". The other may separate thousands.
        encoding: The text's encoding, such as "cp1251".
        sheet: The name or number of a workbook's sheet.
        unknown: The cells that mean missing, in place of the usual ones. An empty one always
            does, and so do the usual ones among numbers.
        nominal: Columns to read as categories, even if they hold numbers.
        ignore: Columns to leave out.
        weights: The column of row weights.
        dates: "day-first" or "month-first", for dates such as 01/02/2024.
    """
    check_choice("task", task, (None, "classification", "regression"))
    options = Options(str(path), header, delimiter, decimal, encoding, sheet, unknown, dates)
    with naming(path):
        table = read_table(options)
        kinds = Kinds(table, options)
        nominal_at = {table.find(key, "nominal") for key in listed(nominal)}
        weights_at = None if weights is None else table.find(weights, "weights")
        set_aside = {table.find(key, "ignore") for key in listed(ignore)} | {weights_at}
        target_at = _target_position(table, target, set_aside)
        positions = _feature_positions(table, target_at, set_aside)
        columns = _read_features(table, positions, nominal_at, kinds, options)

        if task is None and target_at in nominal_at:
            task = "classification"
        labels = _target(table.columns[target_at], kinds, task, declared=table.declared)
        chosen = target is not None or bool(table.outputs)
        check_target(labels, options, chosen=chosen, typed=bool(task or table.declared))
        for column in (*columns, labels):
            check_finite(column, options)
        features = [column.feature for column in columns]
        warn_of_look_alikes(features, labels, f"{path}: ")
        row_weights = _weights(table, weights_at, kinds)
        named = table.named

        del table, kinds  # The text need not be held beside the matrix.
        pa.default_memory_pool().release_unused()
        matrix = stack_columns([column.numbers for column in columns], len(labels.numbers))
        del columns
        name = without_gz(Path(path)).stem
        return assemble(matrix, features, labels, row_weights, named=named, name=name)


def read_for(
    schema: Schema,
    path: PathLike,
    target: ColumnKey | None = None,
    *,
    extras: Iterable[str] = (),
    tested: Collection[int] | None = None,
    **given: Any,
) -> Dataset:
    """Read labelled rows for a model, with the options of `read`.

    If both the file and the model have names, only the model's columns are read, and those named
    in ``extras``. The target is by default the column that is named as the model's was.
    Given the positions of the features that the model has ``tested``, the file may lack the others.
    """
    task: Task = "regression" if schema.is_regression else "classification"
    roles = {key: given.pop(key, None) for key in ("nominal", "ignore", "weights")}
    options = Options(str(path), **given)
    with naming(path):
        table = read_table(options, schema) if schema.named else None
    if table is None or not table.named:
        return read(path, target, task=task, **roles, **given)

    with naming(path):
        kinds = Kinds(table, options)
        weights = roles["weights"]
        weights_at = None if weights is None else table.find(weights, "weights")
        ignored = {table.find(key, "ignore") for key in listed(roles["ignore"])}
        set_aside = {*ignored, weights_at}
        target_at = _target_position(table, target, set_aside)
        # An ignored column gets a name that no feature has.
        names = [f"#{at}" if at in ignored else name for at, name in enumerate(table.names)]
        respelled = in_case_of(schema, names)
        narrow_schema = narrowed_to(respelled, schema, tested)
        order = match_columns(narrow_schema, respelled, len(names))

        spare = [at for at in range(table.width) if at not in order and at not in set_aside]
        # If neither the user nor the file names the target, `target_at` is just the last column,
        # and one of the spare columns may be a better guess.
        is_guessed = target is None and not table.outputs
        name = repr(names[target_at])
        fix = option("target")
        if is_guessed and (namesakes := [at for at in spare if names[at] == schema.target]):
            target_at = namesakes[0]
        elif is_guessed and len(spare) == 1:
            target_at = spare[0]
        elif is_guessed and (fitting := _only_fitting_target(table, spare, schema)) is not None:
            target_at = fitting
            options.warn(f"the column {names[fitting]!r} is taken for the target; else give {fix}")
        elif target_at in order:
            raise DataError(f"{name} is one of the model's features; name the target with {fix}")
        elif is_guessed:
            options.warn(f"the last column, {name}, is taken for the target; else give {fix}")
        X_read = features_at(order, table, kinds, narrow_schema, options)
        matrix = with_absent_features(X_read, narrow_schema, schema)
        warn_of_empty_columns(schema, matrix, tested or (), options.warn)
        labels = _target(table.columns[target_at], kinds, task, declared=table.declared)
        row_weights = _weights(table, weights_at, kinds)
        values = Extras({extra: _read_extra(table, extra, kinds) for extra in extras})
        return assemble(matrix, schema.features, labels, row_weights, values)


def _read_extra(table: Table, name: str, kinds: Kinds) -> Array:
    """A column's own values: categories with None for a gap, dates or numbers."""
    position = table.names.index(name) if name in table.names else table.spelled_alike(name)
    if position is None:
        raise DataError(f"there is no column {name!r}; {suggestion(name, table.names)}")
    column = kinds.inferred(table.columns[position], strict=False)
    if column.values is not None:
        # A missing cell gets the code of the None that is appended.
        codes = np.nan_to_num(column.numbers, nan=len(column.values)).astype(np.int64)
        return np.array([*column.values, None], object)[codes]
    return (column.numbers * 1e6).astype("datetime64[us]") if column.date else column.numbers


def read_columns(path: PathLike, **given: Any) -> list[Column]:
    """Return every column of a file: numeric if floats hold all its known cells, else nominal.

    A float holds neither the zeros of 007 nor the last digits of a long id. ``given`` are the
    `Options`. Without a header the columns are named x0, x1 and so on.
    """
    options = Options(str(path), **given, every_row=True)
    with naming(path):
        table = read_table(options)
        kinds = Kinds(table, options)
        columns = []
        for cells in table.columns[: table.width]:
            column = kinds.inferred(cells, strict=False)
            if _may_be_codes(column) and are_codes(cells):
                column = kinds.nominal(cells)
            columns.append(column)
        return columns


def _may_be_codes(column: Column) -> bool:
    """Say whether a column has only whole numbers, or a very long one.

    It is a quick test before `are_codes`, which has to read the column's text.
    """
    if column.values is not None or column.date:
        return False
    numbers = np.nan_to_num(column.numbers)
    return not (numbers % 1).any() or bool((np.abs(numbers) >= EXACT_BELOW).any())


def _target_position(table: Table, target: ColumnKey | None, aside: set[int | None]) -> int:
    """Return the column that the user names, or that the file declares, or else the last."""
    if target is not None:
        position = table.find(target, "target")
        if position in aside:
            raise MethodError(f"the target {target!r} cannot also be ignored or be the weights")
        return position
    outputs = [index for index in table.outputs if index not in aside]
    if len(outputs) > 1:
        names = ", ".join(repr(table.names[index]) for index in outputs[:10])
        raise DataError(f"the file declares the outputs {names}; choose with {option('target')}")
    if outputs:
        return outputs[0]
    others = aside | table.unused
    left = [index for index in range(table.width) if index not in others]
    if not left:
        raise DataError(f"no column is left; list fewer in {option('ignore')}")
    return left[-1]


def _only_fitting_target(table: Table, spare: list[int], schema: Schema) -> int | None:
    """Return the one spare column that could be a model's target, or None if there is not just one.

    It is None for the file's last column too, since that is the caller's default.
    """
    fitting = [at for at in spare if _could_be_target(table.columns[at], schema)]
    if not fitting and schema.classes == tuple(range(len(schema.classes or ()))):
        # The classes are just 0, 1, ..., as in a library's model file, so only their count helps.
        fitting = [at for at in spare if _n_labels(table.columns[at]) == len(schema.classes)]
    if len(fitting) == 1 and fitting[0] != table.width - 1:
        return fitting[0]
    return None


def _n_labels(column: Column | Cells) -> int:
    return len(set(column.values or ()) - GAPS)


def _could_be_target(cells: Column | Cells, schema: Schema) -> bool:
    """Say whether most of a column's rows hold a model's class or, for regression, a number."""
    column = cells.nominal(sorted(set(cells.values) - GAPS)) if isinstance(cells, Cells) else cells
    if schema.classes is not None:
        numbers = column.as_codes(schema.classes)
    elif column.values is None:
        numbers = column.numbers
    else:
        are_numbers = [is_quantity(text_of(value)) for value in column.values]
        numbers = column.recode(np.where(are_numbers, 0.0, np.nan))  # Only the NaNs are counted.
    return bool(np.isnan(numbers).mean() < 0.5)


def _feature_positions(table: Table, target: int, aside: set[int | None]) -> list[int]:
    """Return the columns that are not the target, set aside or unused. There must be some."""
    others = {target, *aside, *table.unused}
    names = table.names
    positions = [index for index in range(table.width) if index not in others]
    if any(names[index] == names[target] for index in positions):
        raise DataError(f"the column {names[target]!r} appears more than once; rename one")
    if positions:
        return positions
    fix = "give at least one feature"
    if table.width == 1 and table.delimiter:
        fix += f", or name the right {option('delimiter')}"
    raise DataError(f"there is no column besides the target {shown(names[target])}; {fix}")


def _read_features(
    table: Table, positions: list[int], nominal_at: set[int], kinds: Kinds, options: Options
) -> list[Column]:
    """Return the columns at some positions, without any that hold row ids."""
    columns: list[Column] = []
    for position in positions:
        cells = table.columns[position]
        if position in nominal_at:
            columns.append(kinds.nominal(cells))
            continue
        column = kinds.inferred(cells)
        is_alone = position == positions[-1] and not columns
        if not is_identifier(column, is_alone, options):
            columns.append(column)
    return columns


def _target(cells: Column | Cells, kinds: Kinds, task: Task | None, *, declared: bool) -> Column:
    """Return the target column, as numbers or as classes."""
    if task == "regression":
        return kinds.numeric(cells)
    column = kinds.inferred(cells, strict=task is None)
    if declared and task is None:
        return column
    target = target_for_task(column, task)
    became_classes = column.values is None and target.values is not None
    if became_classes and are_codes(cells):  # Labels such as 007 keep their zeros.
        return kinds.nominal(cells)
    return target


def _weights(table: Table, position: int | None, kinds: Kinds) -> Floats | None:
    """Return the file's own row weights times those in the column at ``position``, if any."""
    if position is None:
        return table.weights
    given = checked_weights(kinds.numeric(table.columns[position]).numbers, table.rows)
    return given if table.weights is None else given * table.weights
