"""A profile together with its rows' true classes and weights."""

from typing import Any

import numpy as np

from combiners.profiles.profile import Profile, over_classes
from treesearch.core.errors import DataError
from treesearch.core.values import Floats, Ints
from treesearch.data import labels
from treesearch.data.encoding import checked_weights


def check_profile(profile: object, user: object) -> None:
    if not isinstance(profile, Profile):
        raise DataError(
            f"{user} takes a Profile, not {type(profile).__name__}; make one with "
            "Profile.from_labels, Profile.from_rankings or Profile.from_supports"
        )


def with_truth(
    profile: Profile, y: Any, sample_weight: Any, user: object
) -> tuple[Profile, Ints, Floats]:
    """The profile over its own and y's classes, y as positions in them, and the weights.

    Rows of zero weight are dropped first. ``user`` is named in errors.
    """
    cells = labels.label_cells(y, "y")
    if len(cells) != profile.n_rows or not len(cells):
        raise DataError(
            f"{user} got {len(cells)} labels in y for {profile.n_rows} rows; "
            "give at least one row, and one true label for each"
        )
    weights = checked_weights(sample_weight, profile.n_rows)
    if not (kept := weights > 0).all():
        profile = profile.take(kept)
        cells = cells[kept]
        weights = weights[kept]
    codes, found = labels.factorized(cells, "y")
    if codes.min() < 0:
        row = np.flatnonzero(kept)[codes.argmin()] + 1
        raise DataError(f"{user} got no true label for row {row}; fill it in or drop the row")
    classes = profile.classes
    # Columns that were only numbered are more likely misnamed than short of a class.
    if profile.holds != "supports" or classes.tolist() != list(range(len(classes))):
        classes = labels.extended(classes, found, "y")
    truth = labels.positions(found, classes, "y").astype(np.int64)[codes]
    return over_classes(profile, classes), truth, weights
