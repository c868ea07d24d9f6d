"""A file as a dataset, or as its columns."""

from collections.abc import Iterable
from pathlib import Path

from treesearch.core.errors import DataError, MethodError, check_choice
from treesearch.core.values import Floats
from treesearch.data.columns import Column
from treesearch.data.dataset import Dataset, assemble
from treesearch.data.encoding import Task, checked_weights, settle_target, stacked
from treesearch.io.checks import check_ids, check_quantity, check_spelling, is_index
from treesearch.io.column_kinds import Kinds
from treesearch.io.formats import FilePath, naming, read_table
from treesearch.io.options import Options, listed, option, shown
from treesearch.io.source import without_gz
from treesearch.io.table import Cells, ColumnKey, Table


def read(
    path: FilePath,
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
        unknown: The cells that mean unknown, in place of the usual ones. An empty one always does.
        nominal: Columns to read as categories, even if they hold numbers.
        ignore: Columns to leave out.
        weights: The column of row weights.
    """
    check_choice("task", task, (None, "classification", "regression"))
    options = Options(str(path), header, delimiter, decimal, encoding, sheet, unknown)
    with naming(path):
        table = read_table(options)
        kinds = Kinds(table, options)
        categories = {table.find(key, "nominal") for key in listed(nominal)}
        weighing = None if weights is None else table.find(weights, "weights")
        aside = {table.find(key, "ignore") for key in listed(ignore)} | {weighing}
        goal = _target_position(table, target, aside)
        columns = {
            index: (kinds.nominal if index in categories else kinds.inferred)(table.columns[index])
            for index in _feature_positions(table, goal, aside)
        }
        task = task or ("classification" if goal in categories else None)
        labels = _target(table.columns[goal], kinds, task, declared=table.declared)
        if len(columns) > 1 and 0 in columns.keys() - categories and is_index(columns[0], options):
            del columns[0]
        if task is None and not table.declared:
            check_quantity(labels, options)
        check_ids([columns[index] for index in columns if index not in categories], options)
        check_spelling(labels, options)
        return assemble(
            stacked([column.numbers for column in columns.values()], table.rows),
            [column.feature for column in columns.values()],
            labels,
            _weights(table, weighing, kinds),
            named=table.named,
            name=without_gz(Path(path)).stem,
        )


def read_columns(
    path: FilePath,
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    unknown: Iterable[str] | None = None,
) -> list[Column]:
    """Every column of a file: numeric if all its known cells are numbers, else nominal.

    The options are those of `read`. Without a header the columns are named x0, x1 and so on.
    """
    options = Options(
        str(path), header, delimiter, decimal, encoding, sheet, unknown, every_row=True
    )
    with naming(path):
        table = read_table(options)
        kinds = Kinds(table, options)
        return [kinds.inferred(cells, strict=False) for cells in table.columns[: table.width]]


def _target_position(table: Table, target: ColumnKey | None, aside: set[int | None]) -> int:
    if target is not None:
        position = table.find(target, "target")
        if position in aside:
            raise MethodError(f"the target {target!r} cannot also be ignored or be the weights")
        return position
    outputs = [index for index in table.outputs if index not in aside]
    if len(outputs) > 1:
        names = ", ".join(repr(table.names[index]) for index in outputs[:10])
        raise DataError(
            f"the file declares the outputs {names}; choose one with {option('target')}"
        )
    left = outputs or [index for index in range(table.width) if index not in aside]
    if not left:
        raise DataError(f"no column is left; list fewer in {option('ignore')}")
    return left[-1]


def _feature_positions(table: Table, target: int, aside: set[int | None]) -> list[int]:
    others = {target, *aside, *table.unused}
    names, positions = table.names, [index for index in range(table.width) if index not in others]
    if any(names[index] == names[target] for index in positions):
        raise DataError(
            f"the column {names[target]!r} appears more than once; rename or remove one"
        )
    if positions:
        return positions
    fix = "give at least one feature"
    if table.width == 1 and table.delimiter:
        fix += f", or name the right {option('delimiter')}"
    raise DataError(f"there is no column besides the target {shown(names[target])}; {fix}")


def _target(cells: Column | Cells, kinds: Kinds, task: Task | None, *, declared: bool) -> Column:
    if task == "regression":
        return kinds.numeric(cells)
    column = kinds.inferred(cells, strict=task is None)
    if declared and task is None:
        return column
    settled = settle_target(column, task)
    codes = column.values is None and settled.values is not None and kinds.are_codes(cells)
    return kinds.nominal(cells) if codes else settled


def _weights(table: Table, position: int | None, kinds: Kinds) -> Floats | None:
    if position is None:
        return table.weights
    given = checked_weights(kinds.numeric(table.columns[position]).numbers, table.rows)
    return given if table.weights is None else given * table.weights
