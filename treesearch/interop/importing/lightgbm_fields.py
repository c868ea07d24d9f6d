"""A LightGBM file taken apart: its header, the numbers of all its trees, and its closing lines."""

import re
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from treesearch.core.values import Array, Floats, Ints
from treesearch.interop.importing.notices import RefusedError
from treesearch.interop.lightgbm_format import CATEGORICAL
from treesearch.tree.storage import require

Fields: TypeAlias = dict[str, str]
"""Lines of the form ``name=value``."""

_KNOWN_IN_HEADER = frozenset(
    {"tree", "version", "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx"}
    | {"objective", "average_output", "boost_from_average", "feature_names", "feature_infos"}
    | {"monotone_constraints", "tree_sizes"}
)
_KNOWN_IN_TREES = frozenset(
    {"num_leaves", "num_cat", "split_feature", "split_gain", "threshold", "decision_type"}
    | {"left_child", "right_child", "leaf_value", "leaf_weight", "leaf_count", "leaf_parent"}
    | {"internal_value", "internal_weight", "internal_count", "cat_boundaries", "cat_threshold"}
    | {"is_linear", "shrinkage", "has_categorical"}
)
_AFTER_THE_TREES = re.compile(
    r"\n(?:end of trees|feature[ _]importances:|parameters:|pandas_categorical:)"
)


class Sections(NamedTuple):
    """The fields of the header and of each tree, and the text after the trees."""

    header: Fields
    trees: list[Fields]
    footer: str

    def unknown_fields(self) -> set[str]:
        in_trees = set[str]().union(*self.trees) - _KNOWN_IN_TREES
        return in_trees | (self.header.keys() - _KNOWN_IN_HEADER)


class SplitsAndLeaves(NamedTuple):
    """The numbers of all the trees, tree after tree.

    Attributes:
        n_leaves: For each tree. It has one split fewer.
        feature: For each split, as are the next four.
        threshold: At a split of categories, the number of its set within the tree.
        decision_type: The flags of `lightgbm_format`.
        left_child: A split by its number in the tree, or leaf i as ``~i``.
        right_child: The same.
        leaf_value: For each leaf.
        leaf_count: For each leaf, its number of training rows.
        left_codes: For each split of categories, the codes that go left, as the bits of a number.
    """

    n_leaves: Ints
    feature: Ints
    threshold: Floats
    decision_type: Ints
    left_child: Ints
    right_child: Ints
    leaf_value: Floats
    leaf_count: Ints
    left_codes: dict[int, int]


def sections_of(text: str) -> Sections:
    """Return the parts of a file, which must not be cut short."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    blocks = text.split("\nTree=")
    ending = _AFTER_THE_TREES.search(blocks[-1])
    footer = ""
    if ending:
        blocks[-1], footer = blocks[-1][: ending.start()], blocks[-1][ending.start() :]
    header = _parsed_lines(blocks[0].split("\n"))
    trees = [_parsed_lines(block.split("\n")[1:]) for block in blocks[1:]]
    # Version 2 did not always mark the end of its trees. Each of them ends in this field.
    is_whole_v2 = header.get("version", "v2") == "v2" and trees and "shrinkage" in trees[-1]
    require(ending or is_whole_v2, "it ends too soon")
    if "tree_sizes" in header:
        require(len(header["tree_sizes"].split()) == len(trees), "a tree is lost")
    return Sections(header, trees, footer)


def _parsed_lines(lines: list[str]) -> Fields:
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition("=")
            fields[name] = value
    return fields


def splits_and_leaves(trees: list[Fields]) -> SplitsAndLeaves:
    """Return the numbers in the trees' fields."""
    n_leaves = [int(tree["num_leaves"]) for tree in trees]
    n_splits = [count - 1 for count in n_leaves]
    leaf_value = _numbers(trees, "leaf_value", n_leaves, np.float64)
    for tree, count in zip(trees, n_leaves, strict=True):
        if not tree.get("leaf_count"):  # LightGBM may leave it out, and does for a lone leaf.
            tree["leaf_count"] = " ".join("1" * count)
    numbers = SplitsAndLeaves(
        n_leaves=np.array(n_leaves, np.int64),
        feature=_numbers(trees, "split_feature", n_splits, np.int64),
        threshold=_numbers(trees, "threshold", n_splits, np.float64),
        decision_type=_numbers(trees, "decision_type", n_splits, np.int64),
        left_child=_numbers(trees, "left_child", n_splits, np.int64),
        right_child=_numbers(trees, "right_child", n_splits, np.int64),
        leaf_value=leaf_value,
        leaf_count=_numbers(trees, "leaf_count", n_leaves, np.int64),
        left_codes={},
    )
    return numbers._replace(left_codes=_left_codes(trees, numbers))


def _numbers(trees: list[Fields], name: str, counts: list[int], dtype: type) -> Array:
    """One field of all the trees, parsed in one call. Each tree must have its count of numbers."""
    lines = [tree.get(name, "").strip() for tree in trees]
    found = [line.count(" ") + 1 if line else 0 for line in lines]
    require(found == counts, "a tree's lists differ in length")
    numbers: Array = np.fromstring(" ".join(filter(None, lines)), dtype, sep=" ")
    require(len(numbers) == sum(counts), f"{name} holds what is not a number")
    return numbers


def _left_codes(trees: list[Fields], numbers: SplitsAndLeaves) -> dict[int, int]:
    """For each split of categories, the codes that go left, as the bits of a number."""
    splits = np.flatnonzero(numbers.decision_type & CATEGORICAL)
    tree_of_split = np.repeat(np.arange(len(trees)), numbers.n_leaves - 1)
    owners = tree_of_split[splits].tolist()
    sets = {owner: _sets_in(trees[owner]) for owner in set(owners)}
    slots = map(int, numbers.threshold[splits].tolist())
    return {
        split: sets[owner][slot]
        for split, owner, slot in zip(splits.tolist(), owners, slots, strict=True)
    }


def _sets_in(tree: Fields) -> list[int]:
    """A tree's sets of categories, each as the bits of a number. The file has 32-bit words."""
    if "num_cat" not in tree:
        raise RefusedError(
            "this file is of LightGBM 2.0 or older, whose splits of categories are not read; "
            "fit the model again with a newer version"
        )
    byte_bounds = [4 * int(bound) for bound in tree["cat_boundaries"].split()]
    words = np.array(tree["cat_threshold"].split(), "<u4").tobytes()
    return [int.from_bytes(words[start:stop], "little") for start, stop in pairwise(byte_bounds)]


def bits_of(number: int) -> list[int]:
    """Return the positions of a number's set bits, rising."""
    content = np.frombuffer(number.to_bytes(number.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(content, bitorder="little")).tolist()
