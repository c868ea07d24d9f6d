"""A profile together with its rows' true classes and weights."""

import numpy as np
from numpy.typing import ArrayLike

from combiners.profiles.inputs import LabelList
from combiners.profiles.profile import Profile, over_classes
from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Floats, Ints
from treesearch.data import labels
from treesearch.data.encoding import checked_weights
from treesearch.data.extras import group_codes


def check_profile(profile: object, caller: object) -> None:
    """Refuse anything but a `Profile`. The error names ``caller``, a rule or a function."""
    if not isinstance(profile, Profile):
        raise DataError(
            f"{caller} takes a Profile, not {type(profile).__name__}; make one with "
            "Profile.from_labels, Profile.from_rankings or Profile.from_supports"
        )


def with_truth(
    profile: Profile, y: LabelList, sample_weight: ArrayLike | None, caller: object
) -> tuple[Profile, Ints, Floats]:
    """Return the profile over its own and y's classes, y as positions in them, and the weights.

    Rows of zero weight are dropped first. Errors name ``caller``, a rule or a function.
    """
    true_labels = labels.label_cells(y, "y")
    if len(true_labels) != profile.n_rows or not len(true_labels):
        raise DataError(
            f"{caller} got {len(true_labels)} labels in y for {profile.n_rows} rows; "
            "give at least one row, and one true label for each"
        )
    weights = checked_weights(sample_weight, profile.n_rows)
    has_weight = weights > 0
    if not has_weight.all():
        profile = profile.take(has_weight)
        true_labels = true_labels[has_weight]
        weights = weights[has_weight]

    codes, distinct_labels = labels.factorized(true_labels, "y")
    if codes.min() < 0:
        row = np.flatnonzero(has_weight)[codes.argmin()] + 1
        raise DataError(f"{caller} got no true label for row {row}; fill it in or drop the row")

    classes = profile.classes
    is_numbered = profile.holds == "supports" and classes.tolist() == list(range(len(classes)))
    # Supports over the classes 0, 1, ... were probably given without labels. Another label in y is
    # then more likely a mismatch than a class that no member knows, so it is refused below.
    if not is_numbered:
        classes = labels.extended(classes, distinct_labels, "y")
    class_positions = labels.positions(distinct_labels, classes, "y").astype(np.int64)
    return over_classes(profile, classes), class_positions[codes], weights


def without_truth(
    profile: Profile, sample_weight: ArrayLike | None, caller: object
) -> tuple[Profile, Ints, Floats]:
    """Return what `with_truth` does where there is no y. The positions are then empty."""
    if not profile.n_rows:
        raise MethodError(f"{caller} learns from the members' outputs; give at least one row")
    weights = checked_weights(sample_weight, profile.n_rows)
    has_weight = weights > 0
    return profile.take(has_weight), np.empty(0, np.int64), weights[has_weight]


def weighted_group_codes(
    groups: ArrayLike | None, sample_weight: ArrayLike | None, n_rows: int
) -> Ints | None:
    """Return the group of each row that `with_truth` keeps, as a number; None without groups."""
    codes = group_codes(groups, n_rows)
    if codes is None:
        return None
    return codes[checked_weights(sample_weight, n_rows) > 0]
