"""The columns of one file of predictions, or of one file for each member, lined up."""

import re
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError, DataWarning, suggestion
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import text_of
from treesearch.io.checks import ID_NAME
from treesearch.io.reading import read_columns
from treesearch.io.source import without_gz

Sheet: TypeAlias = dict[str, Column]

_SURELY_TRUTH = re.compile(
    r"(ground.?)?truth|y.?(true|test)|(true|actual|gold|observed)(.?(class|label|y))?", re.I
)
TRUTH_NAME = re.compile(rf"{_SURELY_TRUTH.pattern}|y|target|class|label|outcome|response", re.I)
_ASIDE_NAME = re.compile(
    r"(cv.?|k.?)?fold(.?(no|number))?|split|repeat|notes?|comments?|remarks?|date", re.I
)
_CLASS_IN_NAME = re.compile(r".*:\s*(.+)|p\((.+)\)")
_CLASS_PREFIX = re.compile(r"^(p|prob|proba|probability|class)[_ ]", re.I)


def texts_of(column: Column) -> Array:
    """Each cell as text, or None if it is unknown."""
    nominal = column.as_nominal()
    texts = np.array([*map(text_of, nominal.values or ()), None], dtype=object)
    return texts.take(np.nan_to_num(nominal.numbers, nan=-1).astype(int))


def has_fractions(column: Column) -> bool:
    return column.values is None and bool((np.nan_to_num(column.numbers) % 1).any())


def is_bookkeeping(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name) or _ASIDE_NAME.fullmatch(name))


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def named_paths(given: Sequence[str]) -> dict[str, str]:
    """Each file by its member's name: that in NAME=FILE, its own, or else with its folder's."""
    pairs = [
        ("", text) if "=" not in text or Path(text).exists() else text.split("=", 1)
        for text in given
    ]
    stems = [without_gz(Path(path)).stem for _, path in pairs]
    named: dict[str, str] = {}
    for (name, path), stem in zip(pairs, stems, strict=True):
        name = name or (stem if stems.count(stem) == 1 else Path(path).resolve().parent.name)
        if name in named or ":" in name:
            raise DataError(
                f"{path} would be the member {name!r}, a name that is taken or has a colon; "
                "give it another as NAME=FILE"
            )
        named[name] = path
    return named


def read_sheet(
    paths: dict[str, str],
    truth: str | None,
    key: str | None,
    aside: Collection[str],
    members: Collection[Any],
    **options: Any,
) -> Sheet:
    """The files as one table. The columns ``aside`` keep their names, as ``truth`` does."""
    sheets = _without_blank_ends([_read(path, options) for path in paths.values()])
    files = list(paths.values())
    for path, sheet in zip(files, sheets, strict=True):
        if key is not None and key not in sheet:
            raise DataError(f"{path} has no column {key!r}; {suggestion(key, sheet)}")
    if len(sheets) == 1 and not _is_one_members(paths, sheets[0], members):
        return {name: column for name, column in sheets[0].items() if name != key}
    sheets = _in_order(files, sheets) if key is None else _by_id(files, sheets, key)
    whole: Sheet = {}
    for (member, path), sheet in zip(paths.items(), sheets, strict=True):
        own = [c for name, c in sheet.items() if name not in aside and not is_bookkeeping(name)]
        if not own and not sheet.keys() & set(aside):
            raise DataError(f"{path} has no column of predictions; add one, or leave the file out")
        true = _truth_in(member, own, truth)
        if true is not None:
            first = whole.setdefault(truth or "truth", true)
            _check_alike(first, true, path, "check that the rows line up, or give --id")
        for column in _as_member(member, [c for c in own if c is not true], path):
            if whole.setdefault(column.name, column) is not column or TRUTH_NAME.fullmatch(member):
                raise DataError(f"{member!r} cannot name a member; give {path} as NAME=FILE")
        whole |= {name: sheet[name] for name in aside if name in sheet and name not in whole}
    return whole


def _is_one_members(paths: dict[str, str], sheet: Sheet, members: Collection[Any]) -> bool:
    """Whether a lone file was given a name, or has that of a member whom no column names."""
    ((name, path),) = paths.items()
    in_columns = any(column.partition(":")[0] in members for column in sheet)
    return name not in named_paths([path]) or (name in members and not in_columns)


def _read(path: str, options: dict[str, Any]) -> tuple[Sheet, int]:
    """The file's columns, and its number of rows without the blank ones at its end."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        columns = read_columns(path, **options)
    filled = np.flatnonzero(~np.all([np.isnan(column.numbers) for column in columns], axis=0))
    if not len(filled):
        raise DataError(f"{path} has no predictions; give at least one row")
    rows = int(filled[-1]) + 1
    for warning in caught:
        # The reader says that it keeps empty rows, which is untrue of those at the end.
        if len(filled) < rows or "only empty cells" not in str(warning.message):
            warnings.warn(warning.message, stacklevel=2)
    sheet = {column.name: column for column in columns}
    if len(sheet) < len(columns):
        twice = next(column.name for column in columns if sheet[column.name] is not column)
        warn(f"{path} has the column {twice!r} more than once, and only the last is used")
    return sheet, rows


def _without_blank_ends(read: list[tuple[Sheet, int]]) -> list[Sheet]:
    """A member may abstain on the last rows, so only those past every file's last are cut."""
    longest = max(rows for _, rows in read)
    return [_rows_of(sheet, slice(longest)) for sheet, _ in read]


def _rows_of(sheet: Sheet, rows: Any) -> Sheet:
    return {name: evolve(column, numbers=column.numbers[rows]) for name, column in sheet.items()}


def _in_order(files: list[str], sheets: list[Sheet]) -> list[Sheet]:
    counts = [len(next(iter(sheet.values())).numbers) for sheet in sheets]
    ids: Sheet = {}
    for path, sheet, count in zip(files, sheets, counts, strict=True):
        if count != counts[0]:
            raise DataError(
                f"{path} has {count:,} rows, but {files[0]} has {counts[0]:,}; give every "
                "member's predictions for the same rows"
            )
        for name in filter(ID_NAME.fullmatch, sheet):
            fix = f"match the rows with --id {name}"
            _check_alike(ids.setdefault(name, sheet[name]), sheet[name], path, fix)
    return sheets


def _check_alike(first: Column, other: Column, path: str, fix: str) -> None:
    expected, found = texts_of(first), texts_of(other)
    if (differs := expected != found).any():
        row = differs.argmax()
        raise DataError(
            f"{path} has {found[row]!r} in row {row + 1} of {other.name!r}, where an earlier file "
            f"has {expected[row]!r}; {fix}"
        )


def _by_id(files: list[str], sheets: list[Sheet], key: str) -> list[Sheet]:
    """Every file in the order of the first, without the column of ids."""
    places = [_places(path, sheet.pop(key)) for path, sheet in zip(files, sheets, strict=True)]
    for path, own in zip(files, places, strict=True):
        if odd := own.keys() ^ places[0].keys():
            has, lacks = (path, files[0]) if min(odd) in own else (files[0], path)
            raise DataError(
                f"{lacks} has no row with the {key} {min(odd)!r}, which {has} has; give every "
                "member's predictions for the same rows"
            )
    return [
        _rows_of(sheet, [own[name] for name in places[0]])
        for sheet, own in zip(sheets, places, strict=True)
    ]


def _places(path: str, ids: Column) -> dict[str, int]:
    places: dict[str, int] = {}
    for row, name in enumerate(texts_of(ids)):
        if name is None or places.setdefault(name, row) != row:
            fault = f"no {ids.name}" if name is None else f"the {ids.name} {name!r} again"
            raise DataError(f"{path} has {fault} in row {row + 1}; give each row its own")
    return places


def _truth_in(member: str, columns: list[Column], truth: str | None) -> Column | None:
    """A file's one column is a prediction even if it is called target, as in a contest's entry."""
    if len(columns) == 1 and (TRUTH_NAME.fullmatch(member) or member == "labels"):
        return columns[0]
    likely = TRUTH_NAME if len(columns) > 1 else _SURELY_TRUTH
    found = [c for c in columns if (c.name == truth if truth else likely.fullmatch(c.name))]
    found.sort(key=lambda column: not _SURELY_TRUTH.fullmatch(column.name))
    return next((column for column in found if not has_fractions(column)), None)


def _as_member(member: str, columns: list[Column], path: str) -> list[Column]:
    """A file's columns, under the names that they would have in one file for all members."""
    named = [(column, _CLASS_IN_NAME.fullmatch(column.name)) for column in columns]
    if marked := [evolve(c, name=f"{member}:{m[1] or m[2]}") for c, m in named if m]:
        return marked
    if len(columns) < 2:
        return [evolve(column, name=member) for column in columns]
    totals = np.sum([column.numbers for column in columns], axis=0)
    numeric = all(column.values is None for column in columns)
    if not numeric or (np.abs(totals - 1) > 0.05).any():
        raise DataError(
            f"{path} has the columns {', '.join(repr(c.name) for c in columns[:10])}, but a "
            "member's file has one column of predictions, or probabilities that sum to 1; pass "
            "the others to --id, --truth or --ignore, or name supports member:class"
        )
    return [evolve(c, name=f"{member}:{_CLASS_PREFIX.sub('', c.name)}") for c in columns]
