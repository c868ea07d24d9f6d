"""What the members of an ensemble said about some rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import asdict, evolve, field, frozen
from numpy.typing import ArrayLike

from combiners.profiles.borda_points import points_of_rankings, points_of_supports
from combiners.profiles.chunks import row_slices
from combiners.profiles.inputs import LabelList, MemberOutputs, Names, shape_of
from combiners.profiles.label_inputs import pack_labels, pack_rankings
from combiners.profiles.support_inputs import pack_supports
from treesearch.core.errors import DataError, check_choice, suggestion
from treesearch.core.ties import first_highest
from treesearch.core.values import (
    Array,
    Bools,
    Floats,
    PickledByFields,
    private,
    read_only,
    unchecked,
)
from treesearch.data import labels
from treesearch.data.frames import TableLike

Level: TypeAlias = Literal["labels", "ranks", "supports"]
LEVELS: tuple[Level, ...] = ("labels", "ranks", "supports")
"""The kinds of output, from the poorest to the richest."""
Rows: TypeAlias = Sequence[int] | Array | slice
"""A choice of rows: positions, a mask or a slice."""


def take_rows(table: Any, rows: Rows) -> Any:
    """Return some rows of an array, data frame, sparse matrix or list. None stays None."""
    if table is None:
        return None
    if isinstance(table, np.ndarray):
        return table[rows]
    from scipy.sparse import issparse
    from sklearn.utils import _safe_indexing

    if issparse(table):
        table = table.tocsr()
    return _safe_indexing(table, rows)


def _protect_values(values: ArrayLike) -> Array:
    """Return a profile's values read-only: supports as a view, and class positions as a copy.

    Kernels use the positions as unchecked indices, so the caller must not be able to change them.
    """
    are_supports = np.asarray(values).dtype.kind == "f"
    return read_only(values) if are_supports else private(values)


@frozen(eq=False, repr=False)
class Profile(PickledByFields):
    """Members' labels, rankings or supports for some rows, over one list of classes.

    Make one with `from_labels`, `from_rankings` or `from_supports`. Each takes ``classes`` (by
    default those found, sorted), ``members`` (their names) and ``X`` (the rows' features, which
    dynamic rules need).

    Attributes:
        classes: The labels, in the order of every class axis.
        members: The members' names, or their positions if they have none.
        holds: ``"labels"``, ``"ranks"`` or ``"supports"``.
        X: The features, or None.
    """

    # Class positions as rows × members (labels) or rows × members × places (ranks), with −1 for
    # none; or supports as rows × members × classes, with NaN where a member abstains.
    _values: Array = field(converter=_protect_values)
    classes: Array = field(converter=read_only)
    members: Names
    holds: Level
    X: Any = field(default=None)

    @_values.validator
    def _check_values(self, _: object, values: Array) -> None:
        check_choice("holds", self.holds, LEVELS)
        if not self._can_hold(values):
            raise DataError(
                "the values do not fit the members and classes; make the profile with "
                "Profile.from_labels, from_rankings or from_supports"
            )

    def _can_hold(self, values: Array) -> bool:
        """Say whether an array has the shape, type and range that this profile needs."""
        expected_ndim = 2 if self.holds == "labels" else 3
        if values.ndim != expected_ndim or values.shape[1] != self.n_members:
            return False
        if self.holds == "supports":
            return values.shape[2] == self.n_classes and values.dtype.kind in "biuf"
        if values.dtype.kind != "i" or not values.dtype.isnative:
            return False
        # The initial value serves empty arrays, and makes `lowest` ABSENT unless a value is below.
        lowest = values.min(initial=labels.ABSENT)
        highest = values.max(initial=labels.ABSENT)
        return bool(lowest == labels.ABSENT and highest < self.n_classes)

    @X.validator
    def _check_features(self, _: object, X: object) -> None:
        if X is not None and _count_rows(X) != self.n_rows:
            raise DataError(
                f"X has {_count_rows(X)} rows, but the members' outputs have {self.n_rows}; "
                "give the features of the same rows"
            )

    @classmethod
    def from_labels(
        cls,
        votes: MemberOutputs,
        classes: LabelList | None = None,
        *,
        members: Iterable[object] | None = None,
        X: TableLike | None = None,
    ) -> Profile:
        """From rows × members labels, or {member: labels}. None or NaN abstains."""
        packed = pack_labels(votes, classes, members)
        return cls(packed.values, packed.classes, packed.members, "labels", X)

    @classmethod
    def from_rankings(
        cls,
        rankings: MemberOutputs,
        classes: LabelList | None = None,
        *,
        members: Iterable[object] | None = None,
        X: TableLike | None = None,
    ) -> Profile:
        """From rows × members × places labels, the best first.

        Classes left out of a ranking share its last places. An empty ranking abstains.
        """
        packed = pack_rankings(rankings, classes, members)
        return cls(packed.values, packed.classes, packed.members, "ranks", X)

    @classmethod
    def from_supports(
        cls,
        supports: MemberOutputs,
        classes: LabelList | None = None,
        *,
        members: Iterable[object] | None = None,
        member_classes: Mapping[Any, LabelList] | None = None,
        X: TableLike | None = None,
    ) -> Profile:
        """From rows × members × classes values of at least 0, or {member: rows × classes}.

        A row of NaN abstains. An array of floats is not copied, so leave it unchanged.

        Args:
            supports: For two classes, the last one's probability will do: rows × members, or
                {member: column}.
            classes: The labels in order; by default 0..C−1.
            members: The members' names.
            member_classes: With a mapping, {member: the classes of its own columns}. A member
                gives 0 to a class that it does not know.
            X: The rows' features.
        """
        packed = pack_supports(supports, classes, members, member_classes)
        return cls(packed.values, packed.classes, packed.members, "supports", X)

    @property
    def n_rows(self) -> int:
        return len(self._values)

    @property
    def n_members(self) -> int:
        return len(self.members)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def __repr__(self) -> str:
        sizes = f"{self.n_rows} rows, {self.n_members} members, {self.n_classes} classes"
        return f"<Profile of {self.holds}: {sizes}>"

    def take(self, rows: Rows | None = None, members: Sequence[str | int] | None = None) -> Profile:
        """Some rows (positions, a slice or a mask) and members (positions or names)."""
        if rows is None and members is None:
            return self
        values = self._values
        X = self.X
        names = self.members
        if rows is not None:
            if not isinstance(rows, slice):
                rows = _as_positions(rows, self.n_rows, "rows")
            values = values[rows]
            X = take_rows(X, rows)
        if members is not None:
            positions = member_positions(self.members, members)
            if not positions:
                raise DataError("members is empty; take at least one")
            values = values.take(positions, axis=1)
            names = tuple(names[position] for position in positions)
        return Profile(values, self.classes, names, self.holds, X)

    def present(self) -> Bools:
        """Rows × members: False where the member abstains."""
        first_cells = self._values if self.holds == "labels" else self._values[..., 0]
        return first_cells >= 0  # Both −1 and NaN fail this.

    def votes(self) -> Array:
        """Rows × members: the position of each member's first choice, or −1 for none.

        Of tied supports the first class is chosen. Supports that are all 0 choose none.
        """
        if self.holds == "labels":
            return self._values
        if self.holds == "ranks":
            return read_only(self._values[..., 0])
        votes = np.empty((self.n_rows, self.n_members), dtype=labels.code_type(self.n_classes))
        for rows in row_slices(self.n_rows, self.n_members * self.n_classes):
            # One line for each pair of a row and a member.
            lines = self._values[rows].reshape(-1, self.n_classes).astype(np.float64, copy=False)
            choices = first_highest(lines)
            has_support = lines[np.arange(len(lines)), choices] > 0
            choices[~has_support] = labels.ABSENT
            votes[rows] = choices.reshape(-1, self.n_members)
        return read_only(votes)

    def outputs(self, level: Level) -> Floats:
        """Rows × members × classes: one-hot votes, Borda points or supports; 0 for abstainers."""
        check_choice("level", level, LEVELS)
        if level == "labels":
            one_hot = self.votes()[..., None] == np.arange(self.n_classes)
            return np.asarray(one_hot, np.float64)
        present = self.present()[..., None]
        if self.holds == "supports":
            supports = self._values.astype(np.float64, copy=False)
            if not present.all():
                supports = np.where(present, supports, 0.0)
            if level == "supports":
                return supports
            return points_of_supports(supports) * present
        if level == "supports":
            raise DataError(f"the profile holds {self.holds}; make it with Profile.from_supports")
        # A label is a ranking of one place.
        rankings = self._values[..., None] if self.holds == "labels" else self._values
        return points_of_rankings(rankings, self.n_classes) * present


def _count_rows(table: object) -> int:
    """Return the rows of an array, data frame, sparse matrix or list; 0 for anything else."""
    shape = shape_of(table)
    if shape:
        return shape[0]
    return len(table) if isinstance(table, Sized) else 0


def _as_positions(chosen: Sequence[int] | Array, count: int, what: str) -> Array:
    """Return a mask or a list of indices as positions below ``count``. Errors call it ``what``."""
    try:
        # numpy would make floats of an empty list, and those cannot index.
        index = np.asarray(chosen, dtype=None if len(chosen) else int)
        return np.ravel(np.arange(count)[index])
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(f"{what} must be positions below {count}, or a mask: {error}") from None


def member_positions(names: Names, members: Sequence[str | int]) -> list[int]:
    """Return where some members, given by name or by position, stand among all the names."""
    if isinstance(members, str) or not isinstance(members, Sized):
        raise DataError(f"members must be a list of names or positions; got {members!r}")
    position_of = {name: position for position, name in enumerate(names)}
    chosen = []
    for member in members:
        if not isinstance(member, str):
            chosen.append(member)
        elif member in position_of:
            chosen.append(position_of[member])
        else:
            raise DataError(f"the profile has no member {member!r}; {suggestion(member, names)}")
    return [int(position) for position in _as_positions(chosen, len(names), "members")]


def chunks(profile: Profile, cells_per_row: int | None = None) -> Iterator[tuple[slice, Profile]]:
    """Yield the profile a few rows at a time, each chunk with its slice of the rows.

    ``cells_per_row`` is the working memory that a row will take: by default members × classes.
    """
    if cells_per_row is None:
        cells_per_row = profile.n_members * profile.n_classes
    stored_per_row = profile._values[:1].size
    fields = asdict(profile, recurse=False)
    for rows in row_slices(profile.n_rows, max(cells_per_row, stored_per_row)):
        fields["_values"] = profile._values[rows]
        fields["X"] = take_rows(profile.X, rows)
        # Checking the class positions of each chunk again would take a tenth of a vote's time.
        yield rows, unchecked(Profile, **fields)


def over_classes(profile: Profile, classes: Array) -> Profile:
    """Return the same outputs over another list of classes, which holds all of the profile's."""
    if classes is profile.classes or classes.tolist() == profile.classes.tolist():
        return profile
    new_positions = labels.positions(profile.classes.tolist(), classes, "the profile")
    if profile.holds == "supports":
        values = np.zeros((profile.n_rows, profile.n_members, len(classes)), profile._values.dtype)
        values[..., new_positions] = profile._values
        values[~profile.present()] = np.nan
    else:
        values = labels.recoded(profile._values, new_positions)
    return evolve(profile, values=values, classes=classes)


def concatenate_profiles(profiles: Sequence[Profile], order: Array, X: TableLike) -> Profile:
    """Join the rows of profiles with the same members and classes, and put them in ``order``."""
    values = np.concatenate([profile._values for profile in profiles])
    return evolve(profiles[0], values=values[order], X=X)
