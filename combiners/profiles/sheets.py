"""The columns of one file of predictions, or of one file for each member, lined up."""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve

from combiners.profiles.inputs import Names
from treesearch.core.errors import DataError, DataWarning, suggestion
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import text_of
from treesearch.io.checks import ID_NAME
from treesearch.io.reading import read_columns
from treesearch.io.source import without_gz

Sheet: TypeAlias = dict[str, Column]
"""A table, as its columns by name."""
ReaderOptions: TypeAlias = Mapping[str, Any]
"""How the files are written: keyword arguments of the reader, such as ``delimiter``."""

_SURE_TRUTH_NAME = re.compile(
    r"(ground.?)?truth|y.?(true|test)|(true|actual|gold|observed)(.?(class|label|y))?", re.I
)
"""Headings that can only mean the true classes."""
TRUTH_NAME = re.compile(rf"{_SURE_TRUTH_NAME.pattern}|y|target|class|label|outcome|response", re.I)
"""Those, and the headings that usually mean the true classes but may stand over predictions."""
_BOOKKEEPING_NAME = re.compile(
    r"(cv.?|k.?)?fold(.?(no|number))?|split|repeat|notes?|comments?|remarks?|date", re.I
)
_CLASS_IN_NAME = re.compile(r".*:\s*(?P<after_colon>.+)|p\((?P<in_brackets>.+)\)")
_CLASS_PREFIX = re.compile(r"^(p|prob|proba|probability|class)[_ ]", re.I)
_SUM_TOLERANCE = 0.05
"""How far from 1 a row of rounded probabilities may sum."""


class ColumnRoles(NamedTuple):
    """The columns that the user has named as something other than a member's predictions.

    Attributes:
        truth: The column of true classes, if its name does not tell.
        key: The column of ids that lines the files up.
        features: The columns that dynamic rules read.
        ignored: The columns to leave out.
    """

    truth: str | None
    key: str | None
    features: Sequence[str]
    ignored: Sequence[str]

    @property
    def set_aside(self) -> tuple[str, ...]:
        """The features and the ignored columns, which hold no labels."""
        return (*self.features, *self.ignored)


def texts_of(column: Column) -> Array:
    """Return each cell as text, or None if it is missing."""
    nominal = column.as_nominal()
    texts = np.array([*map(text_of, nominal.values or ()), None], dtype=object)
    positions = np.nan_to_num(nominal.numbers, nan=-1).astype(int)  # −1 picks the last, None.
    return texts.take(positions)


def without_leading_zeros(text: str) -> str:
    """Return 007 as 7, and any text that is not all digits as it is."""
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def _ids_of(column: Column) -> Array:
    """Return each cell as text, such that 007 matches the 7 that a spreadsheet makes of it."""
    ids = [text and without_leading_zeros(text) for text in texts_of(column)]
    return np.array(ids, dtype=object)


def has_fractions(column: Column) -> bool:
    """Say whether a column is numeric, and holds a number that is not whole."""
    return column.values is None and bool((np.nan_to_num(column.numbers) % 1).any())


def is_bookkeeping(name: str) -> bool:
    """Say whether a column's name is one such as id, fold or notes."""
    return bool(ID_NAME.fullmatch(name) or _BOOKKEEPING_NAME.fullmatch(name))


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def named_paths(arguments: Sequence[str]) -> dict[str, str]:
    """Return each file by its member's name, from arguments of the form FILE or NAME=FILE.

    A member without a NAME takes its file's name or, if several files share that, its folder's.
    """
    names_and_paths = [_split_argument(argument) for argument in arguments]
    stems = [without_gz(Path(path)).stem for _, path in names_and_paths]
    paths: dict[str, str] = {}
    for (name, path), stem in zip(names_and_paths, stems, strict=True):
        if not name:
            name = stem if stems.count(stem) == 1 else Path(path).resolve().parent.name
        if name in paths or ":" in name:
            raise DataError(
                f"{path} would be the member {name!r}, a name that is taken or has a colon; "
                "give it another as NAME=FILE"
            )
        paths[name] = path
    return paths


def _split_argument(argument: str) -> tuple[str, str]:
    """Return the name and the path in NAME=FILE. For a bare FILE the name is empty."""
    if "=" not in argument or Path(argument).exists():
        return "", argument
    name, _, path = argument.partition("=")
    return name, path


def read_sheet(
    paths: dict[str, str], roles: ColumnRoles, members: Names, options: ReaderOptions
) -> Sheet:
    """Read the files as one table, whose columns are named ``member`` or ``member:class``.

    The true classes and the columns set aside keep their names, and the key is left out.
    ``members`` are those of a saved rule, if one is being applied.
    """
    files = list(paths.values())
    sheets = _read_files(files, options)
    key = roles.key
    for path, sheet in zip(files, sheets, strict=True):
        if key is not None and key not in sheet:
            raise DataError(f"{path} has no column {key!r}; {suggestion(key, sheet)}")
    if len(sheets) == 1 and not _belongs_to_one_member(paths, sheets[0], members):
        return {name: column for name, column in sheets[0].items() if name != key}

    if key is None:
        _check_same_rows(files, sheets)
    else:
        sheets = _align_by_id(files, sheets, key)
    combined: Sheet = {}
    for (member, path), sheet in zip(paths.items(), sheets, strict=True):
        _add_member_file(combined, sheet, member, path, roles)
    return combined


def _add_member_file(
    combined: Sheet, sheet: Sheet, member: str, path: str, roles: ColumnRoles
) -> None:
    """Add to the combined table one file's true classes, predictions and columns set aside."""
    set_aside = {name: sheet[name] for name in roles.set_aside if name in sheet}
    columns = [
        column
        for name, column in sheet.items()
        if name not in set_aside and not is_bookkeeping(name)
    ]
    if not columns and not set_aside:
        raise DataError(f"{path} has no column of predictions; add one, or leave the file out")

    truth_column = _find_truth_column(member, columns, roles.truth)
    if truth_column is not None:
        earlier_truth = combined.setdefault(roles.truth or "truth", truth_column)
        fix = "check that the rows line up, or give --id"
        _check_same_cells(earlier_truth, truth_column, path, fix)

    predictions = [column for column in columns if column is not truth_column]
    for column in _name_for_member(member, predictions, path):
        if column.name in combined or TRUTH_NAME.fullmatch(member):
            raise DataError(f"{member!r} cannot name a member; give {path} as NAME=FILE")
        combined[column.name] = column
    for name, column in set_aside.items():
        combined.setdefault(name, column)


def _belongs_to_one_member(
    paths: dict[str, str], sheet: Sheet, members: Collection[object]
) -> bool:
    """Say whether a lone file holds one member's predictions, and not a column for each member.

    It does if it came as NAME=FILE, or is named after a saved rule's member and no column is.
    """
    ((name, path),) = paths.items()
    was_renamed = name not in named_paths([path])
    columns_name_members = any(column.partition(":")[0] in members for column in sheet)
    return was_renamed or (name in members and not columns_name_members)


def _read_files(files: list[str], options: ReaderOptions) -> list[Sheet]:
    """Read each file, without the blank rows at its end.

    A member may abstain on the last rows, so only the rows that are blank in every file are cut.
    """
    sheets = []
    longest = 0
    for path in files:
        sheet, n_rows = _read_file(path, options)
        sheets.append(sheet)
        longest = max(longest, n_rows)
    return [_take_sheet_rows(sheet, slice(longest)) for sheet in sheets]


def _read_file(path: str, options: ReaderOptions) -> tuple[Sheet, int]:
    """Return a file's columns, and its number of rows without the blank ones at its end."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        columns = read_columns(path, **options)
    is_blank = np.all([np.isnan(column.numbers) for column in columns], axis=0)
    filled_rows = np.flatnonzero(~is_blank)
    if not len(filled_rows):
        raise DataError(f"{path} has no predictions; give at least one row")
    n_rows = int(filled_rows[-1]) + 1

    # The reader says that it keeps empty rows, which is untrue of those at the end.
    has_inner_blank_rows = len(filled_rows) < n_rows
    for warning in caught:
        if has_inner_blank_rows or "only empty cells" not in str(warning.message):
            warnings.warn(warning.message, stacklevel=2)

    sheet = {column.name: column for column in columns}
    if len(sheet) < len(columns):
        repeated = next(column.name for column in columns if sheet[column.name] is not column)
        warn(f"{path} has the column {repeated!r} more than once, and only the last is used")
    return sheet, n_rows


def _take_sheet_rows(sheet: Sheet, rows: slice | list[int]) -> Sheet:
    return {name: evolve(column, numbers=column.numbers[rows]) for name, column in sheet.items()}


def _count_sheet_rows(sheet: Sheet) -> int:
    first_column = next(iter(sheet.values()))
    return len(first_column.numbers)


def _check_same_rows(files: list[str], sheets: list[Sheet]) -> None:
    """Refuse files that differ in length, or in a column of ids that they share."""
    expected_rows = _count_sheet_rows(sheets[0])
    earlier_ids: Sheet = {}
    for path, sheet in zip(files, sheets, strict=True):
        n_rows = _count_sheet_rows(sheet)
        if n_rows != expected_rows:
            raise DataError(
                f"{path} has {n_rows:,} rows, but {files[0]} has {expected_rows:,}; give every "
                "member's predictions for the same rows"
            )
        for name in filter(ID_NAME.fullmatch, sheet):
            earlier = earlier_ids.setdefault(name, sheet[name])
            _check_same_cells(earlier, sheet[name], path, f"match the rows with --id {name}")


def _check_same_cells(earlier: Column, column: Column, path: str, fix: str) -> None:
    """Refuse a column of the file at ``path`` that differs from its like in an earlier file."""
    differs = _ids_of(earlier) != _ids_of(column)
    if differs.any():
        row = differs.argmax()
        expected = texts_of(earlier)
        actual = texts_of(column)
        raise DataError(
            f"{path} has {actual[row]!r} in row {row + 1} of {column.name!r}, where an earlier "
            f"file has {expected[row]!r}; {fix}"
        )


def _align_by_id(files: list[str], sheets: list[Sheet], key: str) -> list[Sheet]:
    """Return every file's rows in the order of the first file's ids, without the column of ids."""
    rows_by_file = [
        _rows_by_id(path, sheet.pop(key)) for path, sheet in zip(files, sheets, strict=True)
    ]
    first_ids = rows_by_file[0].keys()
    aligned = []
    for path, sheet, row_of in zip(files, sheets, rows_by_file, strict=True):
        unmatched = row_of.keys() ^ first_ids
        if unmatched:
            example = min(unmatched)
            has, lacks = (path, files[0]) if example in row_of else (files[0], path)
            raise DataError(
                f"{lacks} has no row with the {key} {example!r}, which {has} has; give every "
                "member's predictions for the same rows"
            )
        aligned.append(_take_sheet_rows(sheet, [row_of[row_id] for row_id in first_ids]))
    return aligned


def _rows_by_id(path: str, ids: Column) -> dict[str, int]:
    """Return the row of each id, and refuse an id that is missing or repeated."""
    row_of: dict[str, int] = {}
    for row, row_id in enumerate(_ids_of(ids)):
        if row_id is None or row_id in row_of:
            fault = f"no {ids.name}" if row_id is None else f"the {ids.name} {row_id!r} again"
            raise DataError(f"{path} has {fault} in row {row + 1}; give each row its own")
        row_of[row_id] = row
    return row_of


def _find_truth_column(member: str, columns: list[Column], truth: str | None) -> Column | None:
    """Return the column of true classes in one member's file, or None if it has none."""
    file_holds_truth = TRUTH_NAME.fullmatch(member) or member == "labels"
    if len(columns) == 1 and file_holds_truth:
        return columns[0]
    if truth:
        candidates = [column for column in columns if column.name == truth]
    else:
        # A file's one column is a prediction even if it is called target, as in a contest's entry.
        pattern = TRUTH_NAME if len(columns) > 1 else _SURE_TRUTH_NAME
        candidates = [column for column in columns if pattern.fullmatch(column.name)]
    candidates = [column for column in candidates if not has_fractions(column)]
    for column in candidates:
        if _SURE_TRUTH_NAME.fullmatch(column.name):
            return column
    return candidates[0] if candidates else None


def _name_for_member(member: str, columns: list[Column], path: str) -> list[Column]:
    """Return a member's columns, under the names that they would have in one file for all."""
    naming_a_class = []
    for column in columns:
        if match := _CLASS_IN_NAME.fullmatch(column.name):
            label = match["after_colon"] or match["in_brackets"]
            naming_a_class.append(evolve(column, name=f"{member}:{label}"))
    if naming_a_class:
        return naming_a_class
    if len(columns) < 2:
        return [evolve(column, name=member) for column in columns]

    # Several columns can only be probabilities, each headed by its class.
    totals = np.sum([column.numbers for column in columns], axis=0)
    are_numeric = all(column.values is None for column in columns)
    if not are_numeric or (np.abs(totals - 1) > _SUM_TOLERANCE).any():
        listed = ", ".join(repr(column.name) for column in columns[:10])
        raise DataError(
            f"{path} has the columns {listed}, but a "
            "member's file has one column of predictions, or probabilities that sum to 1; pass "
            "the others to --id, --truth or --ignore, or name supports member:class"
        )
    return [
        evolve(column, name=f"{member}:{_CLASS_PREFIX.sub('', column.name)}") for column in columns
    ]
