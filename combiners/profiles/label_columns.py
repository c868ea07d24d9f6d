"""Labels in files: spelling them alike, and telling them from columns that are no votes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from combiners.profiles.sheets import has_fractions, texts_of, warn, without_leading_zeros
from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.columns import Column
from treesearch.data.labels import Label, positions_in
from treesearch.data.spelling import plain_spelling

_BOOLEAN_NUMBERS = {"false": "0", "true": "1"}
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0+$")
_FEW_LABELS = 5
"""A column may have this many labels that no other has, and still not be taken for row ids."""


class Spellings:
    """Gives one label to the texts that mean the same class.

    A text that matches a known class becomes that class. Otherwise 1, 1.0 and true all take the
    spelling that came first.
    """

    def __init__(self, classes: Sequence[Label] | None) -> None:
        self._classes = list(classes or ())
        self._first_spelling: dict[str, str] = {}

    def label_of(self, text: str) -> Label:
        """Return the label that a cell or a heading stands for."""
        if self._classes:
            position = int(positions_in(self._classes, [text])[0])
            if position >= 0:
                return self._classes[position]
        without_decimals = _WHOLE_FLOAT.sub(r"\1", text)
        meaning = _BOOLEAN_NUMBERS.get(text.lower(), without_decimals)
        return self._first_spelling.setdefault(meaning, text)

    def labels_of(self, column: Column) -> Array:
        """Return each cell's label, or None where the cell is empty."""
        texts = texts_of(column).tolist()
        label_of_text = {}
        for text in dict.fromkeys(texts):
            label_of_text[text] = self.label_of(text) if text else text
        return np.array([label_of_text[text] for text in texts], dtype=object)


def check_votes(
    columns: Sequence[Column], votes: dict[str, Array], true_classes: list[Label]
) -> None:
    """Refuse or warn about columns that are no member's labels, and labels that only look alike.

    ``votes`` holds the labels in each column, by the column's name.
    """
    labels_by_column = {name: set(labels.tolist()) - {None} for name, labels in votes.items()}
    n_columns_with = Counter(label for labels in labels_by_column.values() for label in labels)
    unshared_by_column = {
        name: {label for label in labels if n_columns_with[label] == 1}
        for name, labels in labels_by_column.items()
    }
    for column in columns:
        unshared = unshared_by_column[column.name]
        others_have_labels = len(unshared) < len(n_columns_with)
        _refuse_fractions(column)
        if others_have_labels and len(unshared) > max(_FEW_LABELS, len(column.numbers) / 2):
            raise DataError(
                f"column {column.name!r} looks like row ids, not labels; pass it to --ignore"
            )

    # With two members and no truth, nothing says which is the odd one. And of two labels, a
    # member may well be the only one to give the rarer.
    has_reference = bool(true_classes) or len(columns) > 2
    if has_reference and len({*true_classes, *n_columns_with}) > 2:
        for name, labels in labels_by_column.items():
            strange_labels = unshared_by_column[name] - set(true_classes)
            if len(strange_labels) > len(labels) / 2:
                example = min(strange_labels, key=str)
                warn(
                    f"column {name!r} votes, but has labels such as {example!r} that no other "
                    "column has; if it is not a member, pass it to --ignore"
                )
    _warn_of_look_alikes(labels_by_column)


def _refuse_fractions(column: Column) -> None:
    if has_fractions(column):
        raise DataError(
            f"column {column.name!r} holds fractions, not labels; give every member's "
            "probability from 0 to 1, name each column of supports member:class, or pass "
            "any other column to --feature or --ignore"
        )


def _warn_of_look_alikes(labels_by_column: dict[str, set[Label]]) -> None:
    """Warn about labels that a reader would take for one, such as 'Cat' and 'cat'."""
    first_spelling: dict[str, str] = {}
    for name, labels in labels_by_column.items():
        for label in sorted(map(str, labels)):
            plain = plain_spelling(without_leading_zeros(label))
            first = first_spelling.setdefault(plain, label)
            if first != label:
                warn(
                    f"column {name!r} has {label!r}, which looks like {first!r}; they count as "
                    "two classes"
                )
