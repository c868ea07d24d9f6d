"""The Behavior Knowledge Space of Huang and Suen."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeAlias

import numpy as np
from attrs import field, frozen

from combiners.profiles.profile import Level, Profile
from combiners.rules.base import TIES, Rule, default_fallback, optional_rule
from treesearch.core.errors import check_choice, validator
from treesearch.core.values import Array, Floats, Ints
from treesearch.data import labels
from treesearch.data.labels import Label

_Votes: TypeAlias = tuple[Label | None, ...]


def _keys(votes: Array, classes: int) -> Array:
    """Each row of votes as one string of bytes, which sorts and compares as a whole."""
    rows = np.ascontiguousarray(votes, dtype=labels.code_type(classes))
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()


class BehaviorTable(Mapping[_Votes, dict[Label, float]]):
    """For each tuple of labels that was seen, how often each class was true.

    None stands for an abstention in a tuple. Only the tuples seen take memory.
    """

    def __init__(self, profile: Profile, truth: Ints, weights: Floats) -> None:
        from scipy.sparse import csr_array

        self._classes: list[Label] = profile.classes.tolist()
        row_keys = _keys(profile.votes(), profile.n_classes)
        self._keys, cells = np.unique(row_keys, return_inverse=True)
        shape = (len(self._keys), profile.n_classes)
        self._counts = csr_array((weights, (cells, truth)), shape=shape)

    def _look_up(self, votes: Array) -> Floats:
        """Return rows × classes counts for rows of votes; zeros for a tuple never seen."""
        keys = _keys(votes, len(self._classes))
        # An unseen key lands on another key's cell, or past the end, hence the clip and the test.
        cells = np.searchsorted(self._keys, keys).clip(max=len(self) - 1)
        seen = self._keys[cells] == keys
        counts = np.zeros((len(votes), len(self._classes)))
        counts[seen] = self._counts[cells[seen]].toarray()
        return counts

    def cases(self) -> dict[str, Array]:
        """Weighted rows of class positions, from which the same table would be learned."""
        cells = self._counts.tocoo()
        return {"votes": self._votes()[cells.row], "truth": cells.col, "weights": cells.data}

    def _votes(self) -> Array:
        """Return the tuples seen, as rows of class positions."""
        return self._keys.view(labels.code_type(len(self._classes))).reshape(len(self), -1)

    def __getitem__(self, votes: _Votes) -> dict[Label, float]:
        n_members = self._votes().shape[1]
        if not isinstance(votes, tuple) or len(votes) != n_members:
            raise KeyError(votes)
        possible_votes = [None, *self._classes]
        code_of = {label: code for code, label in enumerate(possible_votes, start=labels.ABSENT)}
        codes = [code_of[vote] for vote in votes]
        (counts,) = self._look_up(np.array([codes]))
        if not counts.any():
            raise KeyError(votes)
        return dict(zip(self._classes, counts.tolist(), strict=True))

    def __iter__(self) -> Iterator[_Votes]:
        names = [*self._classes, None]  # An abstention is −1, which picks None.
        return (tuple(names[code] for code in row) for row in self._votes())

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<BehaviorTable of {len(self):,} tuples>"


@frozen
class BKS(Rule):
    """Behavior Knowledge Space: the class most often true when the members voted just so.

    The support is how often each class was true for the row's tuple of labels. Unseen and tied
    tuples are rejected, and by default go to plurality. The fitted rule's ``learned`` is the
    table, as a mapping from tuples to {class: count}.
    """

    ties: str = field(default="reject", validator=validator(check_choice, TIES), kw_only=True)
    fallback: Rule | None = field(
        default=default_fallback("plurality"), converter=optional_rule, kw_only=True
    )
    consumes: ClassVar[Level] = "labels"
    kind: ClassVar[str] = "trained"

    def learn(self, profile: Profile, truth: Ints, weights: Floats) -> BehaviorTable:
        return BehaviorTable(profile, truth, weights)

    def support(self, profile: Profile, learned: BehaviorTable) -> Floats:
        return learned._look_up(profile.votes())

    def cells_per_row(self, members: int, classes: int) -> int:
        return members + classes
