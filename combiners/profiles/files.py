"""Files of members' predictions as a profile."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from attrs import frozen

from combiners.profiles.inputs import Names
from combiners.profiles.label_columns import Spellings, check_votes
from combiners.profiles.profile import Profile
from combiners.profiles.sheets import (
    TRUTH_NAME,
    ColumnRoles,
    ReaderOptions,
    Sheet,
    has_fractions,
    is_bookkeeping,
    read_sheet,
    texts_of,
    warn,
)
from combiners.profiles.support_inputs import both_classes
from treesearch.core.errors import DataError, suggestion
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.frames import TableLike
from treesearch.data.labels import Label, text_of

_SupportsByMember: TypeAlias = dict[str, dict[Label | None, Array]]
"""Each member's columns of supports by class. A column that names no class is under None."""

_WEIGHT_NAME = re.compile(r"((sample|row|case).?)?weights?", re.I)
_PROBABILITY_TEXT = re.compile(r"0?\.\d+|[01]")
_SHORT_DIGITS = re.compile(r"-?\d{1,15}")
_USUAL_CLASS_PAIRS = (
    ("0", "1"),
    ("False", "True"),
    ("FALSE", "TRUE"),
    ("false", "true"),
    ("no", "yes"),
)
_PLAINLY_POSITIVE = ("1", "true", "yes")


@frozen(eq=False)
class PredictionFiles:
    """What the files hold.

    Attributes:
        profile: The members' predictions.
        y: Each row's true label (None if missing), if there is such a column.
        positive: The class that every column of probabilities names, if they name one.
    """

    profile: Profile
    y: Array | None
    positive: Label | None


def read_predictions(
    paths: dict[str, str],
    roles: ColumnRoles,
    options: ReaderOptions,
    *,
    classes: Sequence[Label] | None = None,
    members: Names | None = None,
    expects_supports: bool = False,
) -> PredictionFiles:
    """Read files in which a column holds a member's labels, or its supports for one class.

    Args:
        paths: The files, from `named_paths`.
        roles: The columns that are no member's.
        options: How the files are written.
        classes: The classes in order, if they are known.
        members: The only members to read, if a saved rule is being applied.
        expects_supports: Whether to read columns of only 0 and 1 as probabilities.
    """
    sheet = read_sheet(paths, roles, members or (), options)
    named_like_truth = filter(TRUTH_NAME.fullmatch, sheet)
    truth = roles.truth or next(named_like_truth, None)
    files = ", ".join(paths.values())
    voters = _member_columns(sheet, roles._replace(truth=truth), members, files)
    X = _feature_table([sheet[name] for name in roles.features])

    spellings = Spellings(classes)
    y = None
    true_classes: list[Label] = []
    if truth is not None and truth not in roles.ignored:
        y = spellings.labels_of(sheet[truth])
        true_classes = _sorted_labels(y.tolist())

    positive = None
    support_columns = _support_columns(voters, expects_supports)
    if support_columns:
        supports = _group_by_member(support_columns, spellings)
        positive = _only_class_named(supports)
        profile = _profile_of_supports(supports, classes, true_classes, X)
    else:
        votes = {column.name: spellings.labels_of(column) for column in voters}
        check_votes(voters, votes, true_classes)
        # A saved rule may meet a label that is new to it, and it is the rule's to accept or refuse.
        profile = Profile.from_labels(votes, classes if members is None else None, X=X)
    if members is None:
        _check_truth_is_predicted(truth, true_classes, profile)
    return PredictionFiles(profile, y, positive)


def _sorted_labels(labels: Iterable[Label | None]) -> list[Label]:
    """Return the distinct labels sorted as text, without None."""
    return sorted({label for label in labels if label is not None}, key=str)


def _member_columns(
    sheet: Sheet, roles: ColumnRoles, members: Names | None, files: str
) -> list[Column]:
    """Return the columns of members' predictions. ``files`` is what errors call the sheet."""
    other_names = [roles.truth, *roles.set_aside] if roles.truth else roles.set_aside
    for name in other_names:
        if name not in sheet:
            raise DataError(f"{files} has no column {name!r}; {suggestion(name, sheet)}")
    columns = [column for name, column in sheet.items() if name not in other_names]

    if members is not None and isinstance(members[0], str):  # Else they only have positions.
        columns = _columns_of_members(columns, members, files)
    else:
        columns = _without_bookkeeping(columns)
    if not columns:
        raise DataError(f"{files} has no column of a member's predictions; give at least one")
    for column in columns:
        if _is_empty(column):
            warn(f"column {column.name!r} is empty, so that member abstains on every row")
    return columns


def _without_bookkeeping(columns: list[Column]) -> list[Column]:
    """Leave out, with a warning, the columns that have names such as id or fold."""
    kept = []
    for column in columns:
        if is_bookkeeping(column.name):
            warn(
                f"column {column.name!r} does not look like a member, and is left out; pass it to "
                "--ignore, or rename it if it is one"
            )
        else:
            kept.append(column)
    return kept


def _member_of(column: Column) -> str:
    """Return the member in a heading of the form ``member`` or ``member:class``."""
    return column.name.partition(":")[0].strip()


def _columns_of_members(columns: list[Column], members: Names, files: str) -> list[Column]:
    """Return the columns of a saved rule's members, each of whom must have one."""
    available = {column.name for column in columns} | {_member_of(column) for column in columns}
    for name in members:
        if name not in available:
            raise DataError(
                f"the rule combines the member {name!r}, which is not in {files}; name a column "
                f"so, or give its file as {name}=FILE"
            )
    wanted = set(members)
    return [column for column in columns if column.name in wanted or _member_of(column) in wanted]


def _check_truth_is_predicted(
    truth: str | None, true_classes: list[Label], profile: Profile
) -> None:
    """Refuse a column of true classes that shares no label with the members."""
    predicted = profile.classes.tolist()
    if true_classes and set(true_classes).isdisjoint(predicted):
        raise DataError(
            f"column {truth!r} has true classes such as {true_classes[0]!r}, none of which a "
            f"member predicts ({', '.join(map(repr, predicted[:5]))}); spell them alike, or name "
            "the right column with --truth"
        )


def _feature_table(columns: Sequence[Column]) -> TableLike | None:
    """Return the features as a data frame of numbers and texts, or None if there are none."""
    import pandas as pd

    if not columns:
        return None
    cells = {}
    for column in columns:
        # The reader keeps 01 and 02 as text, since they might be labels.
        is_numeric = all(_SHORT_DIGITS.fullmatch(text_of(value)) for value in column.values or ())
        cells[column.name] = column.as_numbers() if is_numeric else texts_of(column)
    frame: TableLike = pd.DataFrame(cells)
    return frame


def _is_empty(column: Column) -> bool:
    return bool(np.isnan(column.numbers).all())


def _is_within_0_and_1(column: Column) -> bool:
    return column.values is None and not ((column.numbers < 0) | (column.numbers > 1)).any()


def _is_surely_probabilities(column: Column) -> bool:
    """Say whether a column lies between 0 and 1, and cannot be the labels 0 and 1."""
    return _is_within_0_and_1(column) and has_fractions(column)


def _first_non_probability(column: Column) -> str:
    """Return the first cell that is not written as a probability, or else the first of all."""
    texts: list[str] = [text for text in texts_of(column) if text is not None]
    return next((text for text in texts if not _PROBABILITY_TEXT.fullmatch(text)), texts[0])


def _support_columns(columns: list[Column], expects_supports: bool) -> list[Column]:
    """Return the columns to read as supports, which are none if the members give labels."""
    naming_a_class = [column for column in columns if ":" in column.name]
    if len(naming_a_class) == len(columns):
        return columns
    if not any(map(has_fractions, naming_a_class)):
        return columns if _are_all_probabilities(columns, expects_supports) else []

    # Some columns are plainly supports, so one that holds anything else is no member's.
    kept = []
    for column in columns:
        if ":" in column.name or _is_surely_probabilities(column):
            kept.append(column)
        else:
            warn(f"column {column.name!r} holds no supports, and is left out; pass it to --ignore")
    return kept


def _are_all_probabilities(columns: list[Column], expects_supports: bool) -> bool:
    """Say whether plain columns hold probabilities and not labels. A mixture is refused."""
    others = [column for column in columns if not _is_within_0_and_1(column)]
    if others:
        if any(map(_is_surely_probabilities, columns)):
            raise DataError(
                f"column {others[0].name!r} has {_first_non_probability(others[0])!r}, but others "
                "hold fractions from 0 to 1; correct it, or pass that column to --feature "
                "or --ignore"
            )
        return False
    if expects_supports:
        return True
    if not any(map(has_fractions, columns)):
        return False
    _warn_of_stray_columns(columns)
    return True


def _warn_of_stray_columns(columns: list[Column]) -> None:
    """Warn about columns among probabilities that look like weights, flags or true classes."""
    for column in columns:
        is_flags = not has_fractions(column) and not _is_empty(column)
        if is_flags or _WEIGHT_NAME.fullmatch(column.name):
            warn(
                f"column {column.name!r} votes, but does not look like a member's probabilities; "
                "if it is not a member, pass it to --truth or --ignore"
            )


def _group_by_member(columns: list[Column], spellings: Spellings) -> _SupportsByMember:
    """Sort columns of supports by the member and the class that their headings name."""
    supports: _SupportsByMember = {}
    for column in columns:
        _, colon, class_text = column.name.partition(":")
        label = spellings.label_of(class_text.strip()) if colon else None
        supports.setdefault(_member_of(column), {})[label] = column.as_numbers()
    for member, by_class in supports.items():
        if None in by_class and len(by_class) > 1:
            raise DataError(f"column {member!r} names no class; name it {member}:CLASS")
    return supports


def _only_class_named(supports: _SupportsByMember) -> Label | None:
    """Return the class that every column names, or None if they do not all name the same."""
    labels = {label for by_class in supports.values() for label in by_class}
    return labels.pop() if len(labels) == 1 else None


def _profile_of_supports(
    supports: _SupportsByMember,
    classes: Sequence[Label] | None,
    true_classes: list[Label],
    X: TableLike | None,
) -> Profile:
    """Make the profile. Of two classes, a member's lone column gives the other's support too."""
    named_classes = _sorted_labels(label for by_class in supports.values() for label in by_class)
    if classes:
        all_classes = list(classes)
    elif len(named_classes) > 1:
        all_classes = named_classes
    else:
        all_classes = _guess_two_classes(named_classes, true_classes)
    _check_unnamed_columns(supports, all_classes, user_gave_order=bool(classes))

    tables = {}
    member_classes: dict[str, Sequence[Label | None]] = {}
    for member, by_class in supports.items():
        first_label = next(iter(by_class))
        is_lone_column = len(by_class) == 1 and first_label in (None, *all_classes)
        if is_lone_column and len(all_classes) == 2:
            # `both_classes` puts the column that it is given last.
            tables[member] = both_classes(by_class[first_label], f"member {member!r}")
            is_first_class = first_label == all_classes[0]
            member_classes[member] = all_classes[::-1] if is_first_class else all_classes
        else:
            tables[member] = np.column_stack(list(by_class.values()))
            member_classes[member] = list(by_class)
    return Profile.from_supports(tables, classes, member_classes=member_classes, X=X)


def _check_unnamed_columns(
    supports: _SupportsByMember, classes: list[Label], *, user_gave_order: bool
) -> None:
    """Check that a column which names no class can be read as the last of two classes."""
    unnamed = [member for member, by_class in supports.items() if None in by_class]
    if not unnamed:
        return
    if len(classes) != 2:
        raise DataError(
            f"column {unnamed[0]!r} has one probability, which suits 2 classes, but there are "
            f"{len(classes)}; give columns named member:class"
        )
    if not user_gave_order and text_of(classes[-1]).lower() not in _PLAINLY_POSITIVE:
        warn(
            f"column {unnamed[0]!r} is read as the probability of {classes[-1]!r}; name it "
            "member:class, or give --classes with its class last"
        )


def _guess_two_classes(named_classes: list[Label], true_classes: list[Label]) -> list[Label]:
    """Return the two classes of files whose headings name at most one."""
    mentioned = _sorted_labels([*named_classes, *true_classes])
    if len(mentioned) == 2:
        return mentioned
    for pair in _USUAL_CLASS_PAIRS:
        if set(mentioned) <= set(pair):
            return list(pair)
    raise DataError(
        "one column of probabilities for each member suits 2 classes, but the files name "
        f"{', '.join(map(repr, mentioned[:5]))}; give the two as --classes A,B, or a "
        "column member:class for every class"
    )
