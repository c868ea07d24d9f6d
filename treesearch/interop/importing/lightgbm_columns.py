"""The features of a LightGBM model, with the labels of their categories.

The header gives each feature a range: "[low:high]" if it is numeric, its codes joined by colons if
it is categorical, or "none" if it was not used. The footer may hold lists of labels, one for each
column of pandas' category type.
"""

import json
import re
from collections.abc import Mapping, Set
from typing import NamedTuple

from treesearch.core.limits import MAX_VALUES
from treesearch.data.encoding import default_names
from treesearch.data.labels import Label
from treesearch.data.schema import Feature
from treesearch.interop.importing.lightgbm_fields import Sections, SplitsAndLeaves, bits_of
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.importing.training_frame import FrameColumns
from treesearch.tree.storage import require


class LightGBMColumns(NamedTuple):
    """A model's features.

    Attributes:
        features: The schema's features.
        named: Whether their names are real.
        labels: For each, its categories in their own types, or None if it has no labels.
        frames_by_code: Whether LightGBM takes a data frame's categories by their codes. It does
            so if it never saw the training frame, as after an array or a binary ``Dataset``.
    """

    features: list[Feature]
    named: bool
    labels: list[list[Label] | None]
    frames_by_code: bool


def read_columns(
    sections: Sections, numbers: SplitsAndLeaves, frame: FrameColumns
) -> LightGBMColumns:
    """Return the features, with the file's labels or else those of the training frame."""
    names = sections.header["feature_names"].split(" ")
    ranges = sections.header["feature_infos"].split(" ")
    n_features = int(sections.header["max_feature_idx"]) + 1
    require(len(names) == len(ranges) == n_features, "a feature is lost")
    named = names != [f"Column_{index}" for index in range(n_features)]
    # LightGBM writes a space in a name as an underscore.
    with_spaces = {name.replace(" ", "_"): name for name in frame.names}
    names = [with_spaces.get(name, name) for name in names] if named else default_names(n_features)

    codes = _codes_seen(ranges, numbers)
    stored = re.search(r"^pandas_categorical:(.*)$", sections.footer, re.M)
    label_lists = json.loads(stored[1]) if stored else None
    in_frame = _categories_in(frame, names)
    if label_lists is None:
        labels = in_frame
    elif len(label_lists) in (0, len(in_frame)):
        # The frame says which columns the lists belong to, if there are any lists.
        labels = dict(zip(sorted(in_frame), label_lists, strict=False))
    else:
        declared = {index: set[int]() for index in _declared_categorical(sections.footer)}
        owners = _owners_of(label_lists, ranges, declared | codes, names)
        labels = dict(zip(owners, label_lists, strict=True))

    features = []
    for index, name in enumerate(names):
        if index in codes and index not in labels:
            features.append(_feature_of_codes(name, codes[index]))
        else:
            features.append(Feature(name, labels.get(index)))
    by_feature = [labels.get(index) for index in range(n_features)]
    frames_by_code = label_lists is None and not labels
    return LightGBMColumns(features, named, by_feature, frames_by_code)


def _codes_seen(ranges: list[str], numbers: SplitsAndLeaves) -> dict[int, set[int]]:
    """For each categorical feature, the codes that the header or a split lists."""
    codes = {
        index: {int(code) for code in listed.split(":")} - {-1}
        for index, listed in enumerate(ranges)
        if listed != "none" and not listed.startswith("[")
    }
    features = numbers.feature.tolist()
    in_splits: dict[int, int] = {}
    for split, bits in numbers.left_codes.items():
        in_splits[features[split]] = in_splits.get(features[split], 0) | bits
    for index, bits in in_splits.items():
        codes.setdefault(index, set()).update(bits_of(bits))
    return codes


def _declared_categorical(footer: str) -> list[int]:
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", footer, re.M)
    return [int(index) for index in declared[1].split(",")] if declared else []


def _categories_in(frame: FrameColumns, names: list[str]) -> dict[int, list[Label]]:
    """The training frame's categories, by the model's position of each column."""
    if len(frame.names) != len(names):
        return {}
    position = {name: index for index, name in enumerate(names)}
    return {
        position.get(frame.names[index], index): labels
        for index, labels in frame.categories.items()
    }


def _feature_of_codes(name: str, codes: Set[int]) -> Feature:
    """A feature without labels. Its values are 0 to the highest code, unless that is too many."""
    highest = max(codes, default=0)
    return Feature(name, range(highest + 1) if highest < MAX_VALUES else sorted(codes))


def _owners_of(
    label_lists: list[list[Label]],
    ranges: list[str],
    codes: Mapping[int, Set[int]],
    names: list[str],
) -> list[int]:
    """The column that each list of labels belongs to.

    LightGBM keeps the lists in the order of their columns, but does not name the columns. So the
    model is refused unless exactly one way of placing the lists fits the training values.
    """
    # By default, every categorical column has a list. Failing that, some were plain integers.
    placings = _placings(label_lists, ranges, codes, must_own=codes.keys())
    placings = placings or _placings(label_lists, ranges, codes, must_own=set())
    if len(placings) == 1:
        return placings[0]
    if len(label_lists) < len(codes):
        listed = ", ".join(repr(names[index]) for index in sorted(codes)[:5])
        cause = (
            f"LightGBM keeps labels for {len(label_lists)} of the {len(codes)} categorical columns "
            f"({listed}), since the rest held plain integers, and does not record for which"
        )
    else:
        cause = (
            "LightGBM does not record which columns had ordered categories, and here that cannot "
            "be told"
        )
    raise RefusedError(
        f"{cause}; give the training data frame too, as from_model(model, X); for the command "
        "line, save that result and give its file"
    )


def _placings(
    label_lists: list[list[Label]],
    ranges: list[str],
    codes: Mapping[int, Set[int]],
    must_own: Set[int],
) -> list[list[int]]:
    """Ways to give the lists, in order, to columns whose training values fit them.

    A way has the column of each list, and includes every column of ``must_own``. At most two are
    returned, which is enough to tell whether there is only one.
    """
    # For each k, the ways to give the first k lists to the columns seen so far.
    ways: dict[int, list[list[int]]] = {0: [[]]}
    for index, value_range in enumerate(ranges):
        # A way goes on by skipping this column, if it may, or by giving it the next list.
        onward = {} if index in must_own else dict(ways)
        for k, placings in ways.items():
            if k < len(label_lists) and _fits(value_range, codes.get(index), len(label_lists[k])):
                longer = [[*placing, index] for placing in placings]
                onward[k + 1] = (onward.get(k + 1, []) + longer)[:2]
        ways = onward
    return ways.get(len(label_lists), [])


def _fits(value_range: str, codes: Set[int] | None, n_labels: int) -> bool:
    """Whether a column's training values could be positions among so many labels."""
    if codes is not None or value_range == "none":
        return max(codes or (), default=-1) < n_labels
    low, high = map(float, value_range.strip("[]").split(":"))
    return low.is_integer() and high.is_integer() and 0 <= low <= high < n_labels
