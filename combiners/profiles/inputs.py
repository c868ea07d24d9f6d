"""Checking members' outputs as users hold them, and packing them into a profile's array."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from combiners.profiles.chunks import row_slices
from treesearch.core.errors import DataError, DataWarning
from treesearch.core.values import Array
from treesearch.data import labels
from treesearch.data.frames import as_matrix, is_frame, raw_columns

Names: TypeAlias = tuple[str | int, ...]
Packed: TypeAlias = tuple[Array, Array, Names]
"""The values, the classes and the members."""


def member_names(given: Any, count: int) -> Names:
    """The given names as text, or else the members' positions."""
    if count == 0:
        raise DataError("there are no members; give the outputs of at least one")
    if given is None:
        return tuple(range(count))
    names = tuple(map(str, given))
    if len(names) != count or len(set(names)) != count:
        raise DataError(f"members must be {count} different names; got {list(names)}")
    return names


def _owners(names: Names) -> list[str]:
    return [f"member {name!r}" for name in names]


def _check_orientation(outputs: Any, dimensions: int) -> None:
    """A few long arrays in a list are more likely one for each member than one for each row."""
    if not (isinstance(outputs, list | tuple) and len(outputs) > 1):
        return
    shape: tuple[int, ...] = getattr(outputs[0], "shape", ())
    if len(shape) == dimensions and shape[0] > max(len(outputs), 20):
        warnings.warn(
            f"this list is read as {len(outputs)} rows of {shape[0]:,} members; if it holds an "
            "array for each member, give np.stack(outputs, axis=1) or {member: output}",
            DataWarning,
            stacklevel=4,
        )


def pack_labels(votes: Any, classes: Any, members: Any) -> Packed:
    _check_orientation(votes, 1)
    if isinstance(votes, Mapping):
        columns, own_names = list(votes.values()), list(votes)
    else:
        votes = votes if is_frame(votes) else _vote_matrix(votes)
        columns, own_names = raw_columns(votes)  # type: ignore[assignment]
    names = member_names(own_names if members is None else members, len(columns))
    known = None if classes is None else labels.declared(classes)
    small = _small_integers(votes, known) if isinstance(votes, np.ndarray) else None
    return (*(small or _encode(columns, _owners(names), known)), names)


def _vote_matrix(votes: Any) -> Array:
    if isinstance(votes, np.ma.MaskedArray):
        votes = np.where(np.ma.getmaskarray(votes), np.array(None), votes.data)
    try:
        return as_matrix(votes)
    except DataError:
        raise DataError(
            "votes must be a table of rows × members, with rows of one length; "
            "for rows × members × classes use Profile.from_supports"
        ) from None


def _small_integers(votes: Array, classes: Array | None) -> tuple[Array, Array] | None:
    """The common case, which needs no hashing. None leaves the votes to the general way."""
    if votes.dtype.kind not in "iu" or not votes.dtype.isnative or not votes.size:
        return None
    from combiners.kernels import narrow

    codes = np.empty(votes.shape, dtype=np.int8)
    seen = np.zeros(128, dtype=bool)
    for rows in row_slices(*votes.shape):
        if not narrow(votes[rows].ravel(), codes[rows].ravel(), seen):
            return None
    found = np.flatnonzero(seen)
    classes = found if classes is None else classes
    if not set(found.tolist()) <= set(classes.tolist()):
        return None
    table = np.zeros(128, dtype=labels.code_type(len(classes)))
    table[found] = labels.positions(found.tolist(), classes, "a member")
    if (table[found] == found).all():
        return codes.astype(table.dtype, copy=False), classes
    return table[codes], classes


def _encode(columns: list[Any], owners: list[str], classes: Array | None) -> tuple[Array, Array]:
    codes, groups = [], []
    for cells, owner in zip(columns, owners, strict=True):
        column, distinct = labels.factorized(cells, owner)
        codes.append(column.astype(labels.code_type(len(distinct))))
        groups.append(distinct)
    _check_lengths(codes, owners)
    classes = labels.union(groups, owners) if classes is None else classes
    if not len(classes):
        raise DataError("no member gave any label; give some, or name the classes in classes=")
    for index, (group, owner) in enumerate(zip(groups, owners, strict=True)):
        codes[index] = labels.recoded(codes[index], labels.positions(group, classes, owner))
    return np.stack(codes, axis=1), classes


def _check_lengths(outputs: Sequence[Array], owners: Sequence[str]) -> None:
    for output, owner in zip(outputs, owners, strict=True):
        if len(output) != len(outputs[0]):
            raise DataError(
                f"{owner} has {len(output)} rows, but {owners[0]} has {len(outputs[0])}; "
                "give every member's output on the same rows"
            )


def pack_rankings(rankings: Any, classes: Any, members: Any) -> Packed:
    cube = rankings if getattr(rankings, "ndim", 0) == 3 else _padded(rankings)
    rows, count, places = cube.shape
    names = member_names(members, count)
    if not places:
        raise DataError("no member ranked any class; list each member's classes, the best first")
    known = None if classes is None else labels.declared(classes)
    columns = [cube[:, member, place] for member in range(count) for place in range(places)]
    codes, known = _encode(columns, [o for o in _owners(names) for _ in range(places)], known)
    codes = codes.reshape(rows, count, places)
    ordered = np.sort(codes, axis=2)
    repeats = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] >= 0)
    _refuse(repeats, names, 0, "ranks a class twice", "list each class once, the best first")
    gaps = (codes[..., :-1] < 0) & (codes[..., 1:] >= 0)
    _refuse(gaps, names, 0, "has a gap in its ranking", "leave only the last places empty")
    return codes, known, names


def _padded(rankings: Any) -> Array:
    """Nested lists, whose rankings may stop early or be None, as an array of objects."""
    try:
        rows = [[_ranking(ranking) for ranking in row] for row in rankings]
        places = max(len(ranking) for row in rows for ranking in row)
        full = [[ranking + [None] * (places - len(ranking)) for ranking in row] for row in rows]
        return np.array(full, dtype=object).reshape(len(rows), len(rows[0]), places)
    except (TypeError, ValueError):
        raise DataError(
            "rankings must be rows × members × places: in each row, for each member, "
            "a list of labels with the best first"
        ) from None


def _ranking(ranking: Any) -> list[Any]:
    if isinstance(ranking, str):
        raise TypeError
    return [] if ranking is None else list(ranking)


def pack_supports(supports: Any, classes: Any, members: Any, member_classes: Any) -> Packed:
    _check_orientation(supports, 2)
    known = None if classes is None else labels.declared(classes)
    if isinstance(supports, Mapping):
        names = member_names(supports if members is None else members, len(supports))
        cube, known = _align(supports, member_classes or {}, known, _owners(names))
    elif member_classes is not None:
        raise DataError("member_classes needs supports as {member: rows × classes}; give that")
    else:
        cube = _numbers(supports, (2, 3), "supports must be numbers, rows × members × classes")
        own_names = list(supports.columns) if is_frame(supports) else []
        if members is None and any(isinstance(name, str) for name in own_names):
            members = own_names
        names = member_names(members, cube.shape[1])
        if cube.ndim == 2:
            _check_columns_are_members(supports, cube, known)
            pairs = zip(cube.T, _owners(names), strict=True)
            cube = np.stack([both_classes(own, owner, known) for own, owner in pairs], axis=1)
        known = np.arange(cube.shape[2]) if known is None else known
    if cube.shape[2] != len(known) or not len(known):
        raise DataError(
            f"the supports have {cube.shape[2]} columns for {len(known)} classes; "
            "give rows × members × classes, with at least one class"
        )
    labels.check_count(len(known), "the supports")
    _check_supports(cube, names)
    return cube, known, names


def _check_columns_are_members(given: Any, table: Array, classes: Array | None) -> None:
    _check_orientation(given, 1)
    if classes is None and table.shape[1] > 1 and len(table) and np.allclose(table.sum(axis=1), 1):
        raise DataError(
            "every row sums to 1, as one member's probabilities do; give rows × members × classes "
            "or, if each column is a binary member's, name the two classes in classes="
        )


def both_classes(chances: Array, owner: str, classes: Any = None) -> Array:
    """Rows × 2 probabilities, from those of the last of two classes."""
    if classes is not None and len(classes) != 2:
        raise DataError(
            f"{owner} has one column of probabilities, which suits 2 classes, but there are "
            f"{len(classes)}; give rows × members × classes"
        )
    if (outside := (chances < 0) | (chances > 1)).any():
        raise DataError(
            f"{owner} has {chances[outside][0]} in row {outside.argmax() + 1}; a member's one "
            "column must hold probabilities, from 0 to 1"
        )
    last = chances.astype(np.float64)
    return np.column_stack([1 - last, last])


def _numbers(values: Any, dimensions: tuple[int, ...], demand: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{demand}: {error}") from None
    if array.ndim not in dimensions:
        raise DataError(f"{demand}; got shape {array.shape}")
    return array


def _align(
    supports: Mapping[Any, Any], own: Any, classes: Array | None, owners: list[str]
) -> tuple[Array, Array]:
    """Members' tables side by side. A member gives 0 to a class that it does not know."""
    if not isinstance(own, Mapping) or not set(own) <= set(supports):
        raise DataError(f"member_classes must map members to their classes; got {own!r}")
    tables: list[Array] = []
    groups: list[list[Any]] = []
    for (name, given), owner in zip(supports.items(), owners, strict=True):
        table = _numbers(given, (1, 2), f"the supports of {owner} must be numbers, rows × classes")
        if table.ndim == 1:
            table = both_classes(table, owner, own.get(name, classes))
        default = np.arange(table.shape[1]) if classes is None else classes
        group = labels.declared(own.get(name, default), f"the classes of {owner}").tolist()
        unnamed = name not in own and classes is None and (own or groups[:1] not in ([], [group]))
        if len(group) != table.shape[1] or unnamed:
            raise DataError(
                f"{owner} has {table.shape[1]} columns of supports, which do not match the "
                "classes; name the class of each column in member_classes="
            )
        tables.append(table)
        groups.append(group)
    _check_lengths(tables, owners)
    classes = labels.union(groups, owners) if classes is None else classes
    cube = np.zeros((len(tables[0]), len(tables), len(classes)))
    for member, (table, group, owner) in enumerate(zip(tables, groups, owners, strict=True)):
        cube[:, member, labels.positions(group, classes, owner)] = table
        cube[np.isnan(table).all(axis=1), member] = np.nan
    return cube, classes


def _check_supports(cube: Array, names: Names) -> None:
    largest = np.float64(1e150)  # Squares and sums of these stay finite.
    for rows in row_slices(len(cube), cube.shape[1] * cube.shape[2]):
        part = cube[rows]
        if part.min() >= 0 and part.max() <= largest:
            continue
        wrong, gaps = (part < 0) | np.isinf(part), np.isnan(part)
        fix = "give probabilities or other finite values of at least 0"
        _refuse(wrong, names, rows.start, "has a negative or infinite support", fix)
        _refuse(part > largest, names, rows.start, "has a support too large to sum", "rescale them")
        fix = "give every class a number, or every class NaN to abstain"
        _refuse(gaps != gaps[..., :1], names, rows.start, "has NaN for some classes only", fix)


def _refuse(faults: Array, names: Names, offset: int, cause: str, fix: str) -> None:
    if faults.any():
        row, member, _ = np.argwhere(faults)[0]
        raise DataError(f"member {names[member]!r} {cause} in row {offset + row + 1}; {fix}")
