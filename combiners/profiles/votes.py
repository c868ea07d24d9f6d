"""Labels in files: spelling them alike, and telling them from columns that are no votes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from combiners.profiles.sheets import has_fractions, texts_of, warn
from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import positions_in
from treesearch.data.spelling import plain_spelling

_FLAGS = {"false": "0", "true": "1"}
_WHOLE = re.compile(r"^(-?\d+)\.0+$")


class Spellings:
    """Gives a label as the known class that it matches, and 1, 1.0 and true as they first came."""

    def __init__(self, classes: Sequence[Any] | None) -> None:
        self._classes = list(classes or ())
        self._first: dict[str, str] = {}

    def __call__(self, text: str) -> Any:
        if self._classes and (at := positions_in(self._classes, [text])[0]) >= 0:
            return self._classes[at]
        return self._first.setdefault(_FLAGS.get(text.lower()) or _WHOLE.sub(r"\1", text), text)

    def of(self, column: Column) -> Array:
        texts = texts_of(column).tolist()
        table = {text: text and self(text) for text in dict.fromkeys(texts)}
        return np.array([table[text] for text in texts], dtype=object)


def check_votes(members: Sequence[Column], votes: dict[str, Array], true: list[Any]) -> None:
    """Catch columns that are no member's labels, and labels that only look alike."""
    seen = {name: set(labels.tolist()) - {None} for name, labels in votes.items()}
    # Of two labels, a member may well be the only one to give the rarer.
    telling = (true or len(members) > 2) and len(set(true).union(*seen.values())) > 2
    strangers = []
    for column in members:
        own = seen[column.name]
        others = set().union(*(labels for name, labels in seen.items() if name != column.name))
        if has_fractions(column):
            raise DataError(
                f"column {column.name!r} holds fractions, not labels; give every member's "
                "probability from 0 to 1, name each column of supports member:class, or pass "
                "what is no member to --feature or --ignore"
            )
        if others and len(own - others) > max(5, len(column.numbers) / 2):
            raise DataError(
                f"column {column.name!r} looks like row ids, not labels; pass it to --ignore"
            )
        odd = own - others - set(true)
        if telling and len(odd) > len(own) / 2:
            strangers.append((column.name, min(odd, key=str)))
    for name, label in strangers:
        warn(
            f"column {name!r} votes, but has labels such as {label!r} that no other column has; "
            "if it is no member, pass it to --ignore"
        )
    spellings: dict[str, str] = {}
    for name, own in seen.items():
        for label in sorted(map(str, own)):
            if (first := spellings.setdefault(plain_spelling(label), label)) != label:
                warn(
                    f"column {name!r} has {label!r}, which looks like {first!r}; they count as "
                    "two classes"
                )
