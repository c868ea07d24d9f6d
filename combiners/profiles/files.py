"""A file of members' predictions as a profile."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from combiners.profiles.profile import Profile
from treesearch.core.errors import DataError, DataWarning, suggestion
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import text_of
from treesearch.io import read_columns
from treesearch.io.checks import plain_spelling

_TRUTH_NAME = re.compile(
    r"(ground.?)?truth|y(.?(true|test))?|target|class|label"
    r"|(true|actual|gold|observed)(.?(class|label|y))?",
    re.IGNORECASE,
)


def read_predictions(
    path: str,
    truth: str | None,
    features: Sequence[str],
    ignore: Sequence[str] = (),
    **options: Any,
) -> tuple[Profile, Array | None]:
    """The profile, and each row's true label as text (None if unknown) if there is such a column.

    A column holds one member's labels or, if all are named member:class, one of its supports.
    """
    columns = {column.name: column for column in read_columns(path, **options)}
    truth = truth or next(filter(_TRUTH_NAME.fullmatch, columns), None)
    for name in (*filter(None, [truth]), *features, *ignore):
        if name not in columns:
            raise DataError(f"{path} has no column {name!r}; {suggestion(name, columns)}")
    members = [
        column for name, column in columns.items() if name not in (truth, *features, *ignore)
    ]
    if not members:
        raise DataError(f"{path} has no column of a member's predictions; give at least one")
    X = _features([columns[name] for name in features])
    y = None if truth is None or truth in ignore else _labels(columns[truth])
    if all(":" in column.name for column in members):
        profile = _supports(members, X)
    else:
        votes = {column.name: _labels(column) for column in members}
        _check_labels(members, votes)
        profile = Profile.from_labels(votes, X=X)
    if y is not None:
        _check_truth(truth, y, profile)
    return profile, y


def _check_truth(name: str | None, y: Array, profile: Profile) -> None:
    true, predicted = sorted(set(y.tolist()) - {None}), profile.classes.tolist()
    if true and set(true).isdisjoint(predicted):
        raise DataError(
            f"column {name!r} has true classes such as {true[0]!r}, none of which a member "
            f"predicts ({', '.join(map(repr, predicted[:5]))}); spell them alike, or name the "
            "right column with --truth"
        )


def _labels(column: Column) -> Array:
    nominal = column.as_nominal()
    texts = np.array([*map(text_of, nominal.values or ()), None], dtype=object)
    return texts.take(np.nan_to_num(nominal.numbers, nan=-1).astype(int))


def _features(columns: Sequence[Column]) -> Any:
    import pandas as pd

    cells = {c.name: c.numbers if c.values is None else _labels(c) for c in columns}
    return pd.DataFrame(cells) if cells else None


def _supports(columns: Sequence[Column], X: Any) -> Profile:
    members: dict[str, dict[str, Array]] = {}
    for column in columns:
        member, _, label = column.name.partition(":")
        members.setdefault(member.strip(), {})[label.strip()] = column.as_numbers()
    supports = {name: np.column_stack(list(own.values())) for name, own in members.items()}
    classes = {name: list(own) for name, own in members.items()}
    return Profile.from_supports(supports, member_classes=classes, X=X)


def _check_labels(members: Sequence[Column], votes: dict[str, Array]) -> None:
    """Catch columns that are no member's labels, and labels that only look alike."""
    seen = {name: set(labels.tolist()) - {None} for name, labels in votes.items()}
    for column in members:
        own = seen[column.name]
        others = set().union(*(labels for name, labels in seen.items() if name != column.name))
        if column.values is None and (np.nan_to_num(column.numbers) % 1).any():
            raise DataError(
                f"column {column.name!r} holds fractions, not labels; name each column of "
                "supports member:class, or pass it to --feature or --ignore"
            )
        if others and len(own - others) > max(5, len(column.numbers) / 2):
            raise DataError(
                f"column {column.name!r} looks like row ids, not labels; pass it to --ignore"
            )
    spellings: dict[str, str] = {}
    for name, own in seen.items():
        for label in sorted(own):
            if (first := spellings.setdefault(plain_spelling(label), label)) != label:
                message = f"column {name!r} has {label!r}, which looks like {first!r}"
                warnings.warn(f"{message}; they count as two classes", DataWarning, stacklevel=2)
