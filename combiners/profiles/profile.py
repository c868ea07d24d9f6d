"""What the members of an ensemble said about some rows."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import asdict, evolve, field, frozen

from combiners.profiles import inputs
from combiners.profiles.chunks import row_slices
from combiners.profiles.ranks import points_of_rankings, points_of_supports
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

Level: TypeAlias = Literal["labels", "ranks", "supports"]
LEVELS: tuple[Level, ...] = ("labels", "ranks", "supports")


def take_rows(table: Any, rows: Any) -> Any:
    """Some rows of an array, data frame, sparse matrix or list."""
    if table is None or isinstance(table, np.ndarray):
        return None if table is None else table[rows]
    from sklearn.utils import _safe_indexing

    return _safe_indexing(table.tocsr() if hasattr(table, "tocsr") else table, rows)


def _held(values: Any) -> Array:
    """Kernels use codes as indices, unchecked, so their giver must not be able to change them."""
    return read_only(values) if np.asarray(values).dtype.kind == "f" else private(values)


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

    _values: Array = field(converter=_held)
    classes: Array = field(converter=read_only)
    members: inputs.Names
    holds: Level
    X: Any = field(default=None)

    @_values.validator
    def _check_values(self, _: Any, values: Array) -> None:
        check_choice("holds", self.holds, LEVELS)
        sound = values.ndim == 2 + (self.holds != "labels") and values.shape[1] == self.n_members
        if sound and self.holds == "supports":
            sound = values.shape[2] == self.n_classes and values.dtype.kind in "biuf"
        elif sound:
            codes = values.dtype.kind == "i" and values.dtype.isnative
            sound = (
                codes and values.min(initial=-1) == -1 and values.max(initial=-1) < self.n_classes
            )
        if not sound:
            raise DataError(
                "the values do not fit the members and classes; make the profile with "
                "Profile.from_labels, from_rankings or from_supports"
            )

    @X.validator
    def _check_features(self, _: Any, X: Any) -> None:
        shape = getattr(X, "shape", None) or (len(X) if hasattr(X, "__len__") else 0,)
        if X is not None and shape[0] != self.n_rows:
            raise DataError(
                f"X has {shape[0]} rows, but the members' outputs have {self.n_rows}; "
                "give the features of the same rows"
            )

    @classmethod
    def from_labels(
        cls, votes: Any, classes: Any = None, *, members: Any = None, X: Any = None
    ) -> "Profile":
        """From rows × members labels, or {member: labels}. None or NaN abstains."""
        return cls(*inputs.pack_labels(votes, classes, members), "labels", X)

    @classmethod
    def from_rankings(
        cls, rankings: Any, classes: Any = None, *, members: Any = None, X: Any = None
    ) -> "Profile":
        """From rows × members × places labels, the best first.

        Classes left out of a ranking share its last places. An empty ranking abstains.
        """
        return cls(*inputs.pack_rankings(rankings, classes, members), "ranks", X)

    @classmethod
    def from_supports(
        cls,
        supports: Any,
        classes: Any = None,
        *,
        members: Any = None,
        member_classes: Any = None,
        X: Any = None,
    ) -> "Profile":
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
        return cls(*inputs.pack_supports(supports, classes, members, member_classes), "supports", X)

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

    def take(self, rows: Any = None, members: Sequence[str | int] | None = None) -> "Profile":
        """Some rows (positions, a slice or a mask) and members (positions or names)."""
        if rows is None and members is None:
            return self
        values, X, names = self._values, self.X, self.members
        if rows is not None:
            rows = rows if isinstance(rows, slice) else _picked(rows, self.n_rows, "rows")
            values, X = values[rows], take_rows(X, rows)
        if members is not None:
            chosen = member_positions(self, members)
            if not chosen:
                raise DataError("members is empty; take at least one")
            values = values.take(chosen, axis=1)
            names = tuple(names[at] for at in chosen)
        return Profile(values, self.classes, names, self.holds, X)

    def present(self) -> Bools:
        """Rows × members: False where the member abstains."""
        first = self._values if self.holds == "labels" else self._values[..., 0]
        return first >= 0

    def votes(self) -> Array:
        """Rows × members: the position of each member's first choice, or −1 for none.

        Of tied supports the first class is chosen. Supports that are all 0 choose none.
        """
        if self.holds != "supports":
            return self._values if self.holds == "labels" else read_only(self._values[..., 0])
        votes = np.empty(self._values.shape[:2], dtype=labels.code_type(self.n_classes))
        for rows in row_slices(self.n_rows, self.n_members * self.n_classes):
            flat = self._values[rows].reshape(-1, self.n_classes).astype(np.float64, copy=False)
            best = first_highest(flat)
            best[~(flat[np.arange(len(flat)), best] > 0)] = labels.ABSENT
            votes[rows] = best.reshape(-1, self.n_members)
        return read_only(votes)

    def outputs(self, level: Level) -> Floats:
        """Rows × members × classes: one-hot votes, Borda points or supports; 0 for abstainers."""
        check_choice("level", level, LEVELS)
        if level == "labels":
            return np.asarray(self.votes()[..., None] == np.arange(self.n_classes), np.float64)
        present = self.present()[..., None]
        if self.holds == "supports":
            supports = self._values.astype(np.float64, copy=False)
            supports = supports if present.all() else np.where(present, supports, 0.0)
            return supports if level == "supports" else points_of_supports(supports) * present
        if level == "supports":
            raise DataError(f"the profile holds {self.holds}; make it with Profile.from_supports")
        rankings = self._values[..., None] if self.holds == "labels" else self._values
        return points_of_rankings(rankings, self.n_classes) * present


def _picked(wanted: Any, count: int, what: str) -> Array:
    try:
        return np.ravel(np.arange(count)[np.asarray(wanted, dtype=None if len(wanted) else int)])
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(f"{what} must be positions below {count}, or a mask: {error}") from None


def member_positions(profile: Profile, members: Sequence[str | int]) -> list[int]:
    return positions_among(profile.members, members)


def positions_among(names: inputs.Names, members: Sequence[str | int]) -> list[int]:
    """Members, given by name or position, as positions."""
    if isinstance(members, str) or not hasattr(members, "__len__"):
        raise DataError(f"members must be a list of names or positions; got {members!r}")
    place = {name: index for index, name in enumerate(names)}
    for name in members:
        if isinstance(name, str) and name not in place:
            raise DataError(f"the profile has no member {name!r}; {suggestion(name, place)}")
    wanted = [place[name] if isinstance(name, str) else name for name in members]
    return [int(at) for at in _picked(wanted, len(names), "members")]


def chunks(profile: Profile, width: int | None = None) -> Iterator[tuple[slice, Profile]]:
    """Runs of rows, sized for work on ``width`` cells a row: members × classes by default."""
    width = width or profile.n_members * profile.n_classes
    fields = asdict(profile, recurse=False)
    for rows in row_slices(profile.n_rows, max(width, profile._values[:1].size)):
        # Checking the codes of each run again would take a tenth of a vote's time.
        fields |= {"_values": profile._values[rows], "X": take_rows(profile.X, rows)}
        yield rows, unchecked(Profile, **fields)


def over_classes(profile: Profile, classes: Array) -> Profile:
    """The same outputs over a list of classes that holds all of the profile's."""
    if classes is profile.classes or classes.tolist() == profile.classes.tolist():
        return profile
    table = labels.positions(profile.classes.tolist(), classes, "the profile")
    if profile.holds != "supports":
        return evolve(profile, values=labels.recoded(profile._values, table), classes=classes)
    values = np.zeros((profile.n_rows, profile.n_members, len(classes)), profile._values.dtype)
    values[..., table] = profile._values
    values[~profile.present()] = np.nan
    return evolve(profile, values=values, classes=classes)


def joined(parts: Sequence[Profile], order: Array, X: Any) -> Profile:
    """The rows of profiles with the same members and classes, end to end and then reordered."""
    return evolve(parts[0], values=np.concatenate([part._values for part in parts])[order], X=X)
