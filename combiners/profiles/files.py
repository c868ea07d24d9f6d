"""Files of members' predictions as a profile."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from combiners.profiles.inputs import Names, both_classes
from combiners.profiles.profile import Profile
from combiners.profiles.sheets import (
    TRUTH_NAME,
    has_fractions,
    is_bookkeeping,
    read_sheet,
    texts_of,
    warn,
)
from combiners.profiles.votes import Spellings, check_votes
from treesearch.core.errors import DataError, suggestion
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import text_of

_WEIGHT_NAME = re.compile(r"((sample|row|case).?)?weights?", re.I)
_PAIRS = (("0", "1"), ("False", "True"), ("FALSE", "TRUE"), ("false", "true"), ("no", "yes"))


@frozen(eq=False)
class Predictions:
    """What the files hold.

    Attributes:
        y: Each row's true label (None if unknown), if there is such a column.
        positive: The class that every column of probabilities names, if they name one.
    """

    profile: Profile
    y: Array | None
    positive: Any


def read_predictions(
    paths: dict[str, str],
    truth: str | None,
    features: Sequence[str],
    *,
    key: str | None = None,
    classes: list[Any] | None = None,
    members: Names | None = None,
    numbers: bool = False,
    ignore: Sequence[str] = (),
    **options: Any,
) -> Predictions:
    """A column holds a member's labels, its support for a class, or its one probability.

    Args:
        paths: The files, from `named_paths`.
        truth: The column of true classes, if its name does not tell.
        features: The columns for dynamic rules.
        key: The column of ids that lines files up.
        classes: The classes in order, if they are known.
        members: The only members to read, if they are known.
        numbers: Whether to read columns of only 0 and 1 as probabilities.
        ignore: Columns to leave out.
    """
    where = ", ".join(paths.values())
    columns = read_sheet(paths, truth, key, (*features, *ignore), members or (), **options)
    truth = truth or next(filter(TRUTH_NAME.fullmatch, columns), None)
    for name in (*filter(None, [truth]), *features, *ignore):
        if name not in columns:
            raise DataError(f"{where} has no column {name!r}; {suggestion(name, columns)}")
    rest = [column for name, column in columns.items() if name not in (truth, *features, *ignore)]
    voters = _without_bookkeeping(rest) if members is None else _of_members(rest, members, where)
    if not voters:
        raise DataError(f"{where} has no column of a member's predictions; give at least one")
    for column in voters:
        if np.isnan(column.numbers).all():
            warn(f"column {column.name!r} is empty, so that member abstains on every row")
    X = _features([columns[name] for name in features])
    spellings = Spellings(classes)
    y = None if truth is None or truth in ignore else spellings.of(columns[truth])
    true = [] if y is None else sorted(set(y.tolist()) - {None}, key=str)
    positive = None
    if supports := _support_columns(voters, numbers):
        tables = _by_member(supports, spellings)
        named = {label for own in tables.values() for label in own}
        positive = next(iter(named)) if len(named) == 1 else None
        profile = _from_supports(tables, classes, true, X)
    else:
        votes = {column.name: spellings.of(column) for column in voters}
        check_votes(voters, votes, true)
        # A saved rule may meet a label that is new to it, which it is left to judge.
        profile = Profile.from_labels(votes, classes if members is None else None, X=X)
    if members is None:
        _check_truth(truth, true, profile)
    return Predictions(profile, y, positive)


def _without_bookkeeping(columns: list[Column]) -> list[Column]:
    for column in columns:
        if is_bookkeeping(column.name):
            warn(
                f"column {column.name!r} does not look like a member, and is left out; pass it to "
                "--ignore, or rename it if it is one"
            )
    return [column for column in columns if not is_bookkeeping(column.name)]


def _member_of(column: Column) -> str:
    return column.name.partition(":")[0].strip()


def _of_members(columns: list[Column], members: Names, where: str) -> list[Column]:
    if not isinstance(members[0], str):
        return _without_bookkeeping(columns)
    found = {name for column in columns for name in (column.name, _member_of(column))}
    if absent := [name for name in members if name not in found]:
        raise DataError(
            f"the rule combines the member {absent[0]!r}, which is not in {where}; name a column "
            f"so, or give its file as {absent[0]}=FILE"
        )
    return [c for c in columns if c.name in members or _member_of(c) in members]


def _check_truth(name: str | None, true: list[Any], profile: Profile) -> None:
    predicted = profile.classes.tolist()
    if true and set(true).isdisjoint(predicted):
        raise DataError(
            f"column {name!r} has true classes such as {true[0]!r}, none of which a member "
            f"predicts ({', '.join(map(repr, predicted[:5]))}); spell them alike, or name the "
            "right column with --truth"
        )


def _features(columns: Sequence[Column]) -> Any:
    import pandas as pd

    cells = {c.name: c.numbers if c.values is None else texts_of(c) for c in columns}
    return pd.DataFrame(cells) if cells else None


def _is_chance(column: Column) -> bool:
    return column.values is None and not ((column.numbers < 0) | (column.numbers > 1)).any()


def _no_chance_in(column: Column) -> str:
    """The first cell that is no probability."""
    texts: list[str] = [text for text in texts_of(column) if text is not None]
    return next((text for text in texts if not re.fullmatch(r"0?\.\d+|[01]", text)), texts[0])


def _support_columns(columns: list[Column], numbers: bool) -> list[Column]:
    """The columns to read as supports; none if the members give labels."""
    marked = [column for column in columns if ":" in column.name]
    if len(marked) == len(columns):
        return columns
    if not any(map(has_fractions, marked)):
        scores = numbers or any(map(has_fractions, columns))
        odd = [column for column in columns if not _is_chance(column)]
        if odd and any(_is_chance(column) and has_fractions(column) for column in columns):
            raise DataError(
                f"column {odd[0].name!r} has {_no_chance_in(odd[0])!r}, but others hold fractions "
                "from 0 to 1; correct it, or pass what is no member to --feature or --ignore"
            )
        if scores and not odd and not numbers:
            _check_strays(columns)
        return columns if scores and not odd else []
    kept = [c for c in columns if ":" in c.name or (_is_chance(c) and has_fractions(c))]
    for column in columns:
        if column not in kept:
            warn(f"column {column.name!r} holds no supports, and is left out; pass it to --ignore")
    return kept


def _check_strays(columns: list[Column]) -> None:
    """Weights, flags and true classes under another name would pass for probabilities."""
    fractions = any(map(has_fractions, columns))
    for column in columns:
        hard = fractions and not has_fractions(column) and not np.isnan(column.numbers).all()
        if hard or _WEIGHT_NAME.fullmatch(column.name):
            warn(
                f"column {column.name!r} votes, but does not look like a member's probabilities; "
                "if it is no member, pass it to --truth or --ignore"
            )


def _by_member(columns: list[Column], spellings: Spellings) -> dict[str, dict[Any, Array]]:
    """Each member's columns by class. A column that names no class is under None."""
    tables: dict[str, dict[Any, Array]] = {}
    for column in columns:
        label = spellings(column.name.partition(":")[2].strip()) if ":" in column.name else None
        tables.setdefault(_member_of(column), {})[label] = column.as_numbers()
    for member, own in tables.items():
        if None in own and len(own) > 1:
            raise DataError(f"column {member!r} names no class; name it {member}:CLASS")
    return tables


def _from_supports(
    tables: dict[str, dict[Any, Array]], classes: list[Any] | None, true: list[Any], X: Any
) -> Profile:
    named = sorted({label for own in tables.values() for label in own} - {None}, key=str)
    unnamed = [member for member, own in tables.items() if None in own]
    known = classes or (named if len(named) > 1 else _two_classes(named, true))
    if unnamed and len(known) != 2:
        raise DataError(
            f"column {unnamed[0]!r} has one probability, which suits 2 classes, but there are "
            f"{len(known)}; give columns named member:class"
        )
    if unnamed and not classes and text_of(known[1]).lower() not in ("1", "true", "yes"):
        warn(
            f"column {unnamed[0]!r} is read as the probability of {known[1]!r}; name it "
            "member:class, or give --classes with its class last"
        )
    supports, own_classes = {}, {}
    for member, own in tables.items():
        supports[member], own_classes[member] = np.column_stack(list(own.values())), list(own)
        label = next(iter(own))
        if len(own) == 1 and len(known) == 2 and label in (None, *known):
            supports[member] = both_classes(own[label], f"member {member!r}")
            own_classes[member] = known[::-1] if label == known[0] else known
    return Profile.from_supports(supports, classes, member_classes=own_classes, X=X)


def _two_classes(named: list[Any], true: list[Any]) -> list[Any]:
    """The classes, where the columns name at most one."""
    found = {*named, *true}
    if len(found) == 2:
        return sorted(found, key=str)
    if pair := next((pair for pair in _PAIRS if found <= set(pair)), None):
        return list(pair)
    raise DataError(
        "one column of probabilities for each member suits 2 classes, but the files name "
        f"{', '.join(map(repr, sorted(found, key=str)[:5]))}; give the two as --classes A,B, or a "
        "column member:class for every class"
    )
