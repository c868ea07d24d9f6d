"""One tree's tests as SQL. The text nests little, however deep the tree is."""

import math
from collections.abc import Sequence

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data import dates
from treesearch.data.labels import EXACT_BELOW, typed
from treesearch.data.schema import OTHER, Feature
from treesearch.interop.sql_dialects import Dialect, summed
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.structure import Structure
from treesearch.tree.wording import values_taking

_TRUTH_SPELLINGS = {"true": "'true', '1'", "false": "'false', '0'"}
_ALWAYS, _NEVER = "1 = 1", "1 = 0"
_WIDE_TEST = 12
"""With more branches than this, a test's values are too many to list again for each branch."""


class TreeWriter:
    """Writes a tree in a dialect. Numbers in the range ``missing`` count as missing."""

    def __init__(
        self, tree: Structure, dialect: Dialect, missing: tuple[float, float] | None = None
    ) -> None:
        self._tree = tree
        self._cuts = tree.routes.cut
        self._dialect = dialect
        self._missing = missing

    def leaf_output(self, outputs: Sequence[str], at: int = 0, depth: int = 0) -> str:
        """The output at a row's leaf, or NULL if the row is shared among branches.

        ``outputs`` has an entry for each node. ``depth`` counts the CASEs around this one.
        """
        if self._tree.is_leaf[at]:
            return outputs[at]
        arms, otherwise = self._arms(outputs, at, depth)
        lines = [f"WHEN {condition} THEN {result}" for condition, result in arms]
        indent = "\n" + "  " * depth
        return f"{indent}  ".join(["CASE", *lines, f"ELSE {otherwise}"]) + f"{indent}END"

    def _arms(
        self, outputs: Sequence[str], at: int, depth: int
    ) -> tuple[list[tuple[str, str]], str]:
        """The conditions and results of a CASE, and its ELSE.

        The largest branch goes on in the same CASE, so each nested one has half the nodes at most.
        """
        tree = self._tree
        may_nest = depth + 1 != self._dialect.most_nested_cases
        arms = []
        while not tree.is_leaf[at]:
            if tree.unknown[at] == SPREAD:
                arms.append((self._is_missing(at), "NULL"))
            children = tree.children_at(at).tolist()
            largest = self._largest_branch(at)
            for branch, child in enumerate(children):
                if branch == largest:
                    continue
                takes = self._takes(at, branch)
                if may_nest:
                    arms.append((takes, self.leaf_output(outputs, child, depth + 1)))
                else:  # The child's arms join this CASE, each under the branch's condition.
                    inner_arms, otherwise = self._arms(outputs, child, depth)
                    arms += [(f"{takes} AND {inner}", result) for inner, result in inner_arms]
                    arms.append((takes, otherwise))
            at = children[largest]
        return arms, outputs[at]

    def _largest_branch(self, at: int) -> int:
        """The branch of most nodes, the last of equals."""
        children = self._tree.children_at(at)
        sizes = self._tree.end[children] - children
        return len(children) - 1 - int(sizes[::-1].argmax())

    def weighted_sum(self, values: Floats) -> str:
        """The sum of the leaves' values, each weighted by the part of the row that reaches it."""
        tree = self._tree
        sums: dict[int, str] = {}  # By node. A branch whose values are all 0 has no entry.
        for at in reversed(range(tree.n_nodes)):
            if tree.is_leaf[at]:
                if values[at]:
                    sums[at] = self._dialect.literal(float(values[at]))
                continue
            children = tree.children_at(at)
            # With the largest branch first, a parser holds only one bracket for each level.
            largest_first = np.argsort(children - tree.end[children], kind="stable")
            by_branch = {
                branch: sums.pop(children[branch])
                for branch in largest_first.tolist()
                if children[branch] in sums
            }
            if by_branch:
                sums[at] = self._sum_of_branches(at, by_branch)
        return sums.get(0, "0e0")

    def _sum_of_branches(self, at: int, by_branch: dict[int, str]) -> str:
        """The sum of the branches' expressions, each times the part of the row that takes it."""
        tree = self._tree
        if tree.unknown[at] != SPREAD:
            terms = [
                f"{below} * CASE WHEN {self._takes(at, branch)} THEN 1 ELSE 0 END"
                for branch, below in by_branch.items()
            ]
            return summed(terms)
        shares = [self._dialect.literal(share) for share in tree.shares[tree.children_at(at)]]
        is_missing = self._is_missing(at)
        if tree.arity[at] <= _WIDE_TEST:
            terms = [
                f"{below} * CASE WHEN {self._takes(at, branch)} THEN 1"
                f" WHEN {is_missing} THEN {shares[branch]} ELSE 0 END"
                for branch, below in by_branch.items()
            ]
            return summed(terms)
        # Each branch is written twice, so that the list of all values is written only once.
        whole = [f"WHEN {self._takes(at, b)} THEN {below}" for b, below in by_branch.items()]
        shared = summed([f"{below} * {shares[b]}" for b, below in by_branch.items()])
        return f"CASE {' '.join(whole)} WHEN {is_missing} THEN {shared} ELSE 0 END"

    def nested_symbols(self) -> int:
        """About how many symbols a parser must hold at once to read `weighted_sum`."""
        tree = self._tree
        held = np.zeros(tree.n_nodes, dtype=int)
        for at in np.flatnonzero(~tree.is_leaf)[::-1]:
            children = tree.children_at(at)
            largest = (tree.end[children] - children).argmax()
            # Each branch is inside a bracket. All but the largest also follow a term and a plus.
            follows_a_term = np.arange(len(children)) != largest
            held[at] = (held[children] + 1 + 2 * follows_a_term).max()
            if len(children) > _WIDE_TEST:
                held[at] += 9  # A CASE, and the brackets that group a long sum.
            if self._feature(at).date:
                held[at] = max(held[at], 9)  # Three calls around the column.
        return int(held[0])

    def _feature(self, at: int) -> Feature:
        return self._tree.schema.features[int(self._tree.feature[at])]

    def _column(self, at: int) -> str:
        """The column that a node tests, with NULL for any number that is missing."""
        feature, dialect = self._feature(at), self._dialect
        column = dialect.name(feature.name)
        if dialect.numeral_category and _has_numbered_categories(feature):
            return dialect.numeral_category.format(column)
        if feature.date or (feature.values is not None and not feature.is_open):
            return column
        number = dialect.known_number.format(column)
        if self._missing is None or feature.is_open:
            return number
        low, high = map(dialect.literal, self._missing)
        return f"CASE WHEN {number} NOT BETWEEN {low} AND {high} THEN {number} END"

    def _takes(self, at: int, branch: int) -> str:
        """The condition under which a whole row takes a branch."""
        takes_missing = self._tree.unknown[at] == branch
        values = values_taking(self._tree, at, branch)
        if values is None:
            comparison = self._comparison(at, branch)
            return f"({comparison} OR {self._is_missing(at)})" if takes_missing else comparison
        if not takes_missing:
            return self._is_among(at, values)
        # Listing the other values lets NULL and unseen categories take this branch too.
        taken = set(values)
        others = [value for value in self._feature(at).values or () if value not in taken]
        return self._is_not_among(at, others)

    def _is_missing(self, at: int) -> str:
        """The condition that a value is NULL, or is a category that was never seen."""
        values = self._feature(at).values
        if values is None:
            return f"{self._column(at)} IS NULL"
        return self._is_not_among(at, values)

    def _comparison(self, at: int, branch: int) -> str:
        """The condition that a number or a date is on a branch's side of the threshold."""
        dialect, column, cut = self._dialect, self._column(at), float(self._cuts[at])
        if math.isinf(cut):
            takes_every_number = (cut > 0) == (branch == 0)
            return f"{column} IS NOT NULL" if takes_every_number else _NEVER
        sign = ">" if branch else "<="
        if self._feature(at).date and (moment := dates.spelled(cut)):
            if dialect.zone:
                moment += dialect.zone
            elif "." not in moment:
                moment += ".000000"  # Dates that are compared as text may be kept with a fraction.
            return f"{dialect.date.format(column, width=len(moment))} {sign} '{moment}'"
        if abs(cut) >= EXACT_BELOW:
            # `predict` rounds a long integer to a double, where an engine may compare it exactly.
            column = dialect.to_double.format(column)
        return f"{column} {sign} {dialect.literal(cut)}"

    def _is_not_among(self, at: int, values: Sequence[str]) -> str:
        """The opposite of `_is_among`, which NULL meets too."""
        if not values:
            return _ALWAYS
        return f"({self._column(at)} IS NULL OR NOT ({self._is_among(at, values)}))"

    def _is_among(self, at: int, values: Sequence[str]) -> str:
        """The condition that a category is one of these."""
        feature, column = self._feature(at), self._column(at)
        if not values:
            return _NEVER
        if feature.is_open:
            return _is_among_codes(column, feature, values)
        dialect, categories = self._dialect, feature.values or ()
        if len(categories) == 2 and {*map(str.lower, categories)} == _TRUTH_SPELLINGS.keys():
            tested = f"LOWER({dialect.truth_text.format(column)})"
            listed = [_TRUTH_SPELLINGS[value.lower()] for value in values]
        elif dialect.numeral_category and _has_numbered_categories(feature):
            tested = column
            listed = list(values)
        else:
            tested = dialect.category.format(column)
            listed = [dialect.literal(value) for value in values]
        return f"{tested} IN ({', '.join(listed)})"


def _has_numbered_categories(feature: Feature) -> bool:
    """Whether it has categories, all of which spell whole numbers."""
    return bool(feature.values) and type(typed(feature.values or ())[0]) is int


def _is_among_codes(column: str, feature: Feature, values: Sequence[str]) -> str:
    """`_is_among` for a feature of codes, whose last value, `OTHER`, stands for all unlisted."""
    if OTHER not in values:
        return f"{column} IN ({', '.join(values)})"
    taken = set(values)
    excluded = [code for code in feature.values or () if code not in taken]
    return f"{column} NOT IN ({', '.join(excluded)})" if excluded else f"{column} IS NOT NULL"


def check_trailing_spaces(feature: Feature, dialect: Dialect) -> None:
    """Refuse categories that differ only in trailing spaces, if the engine ignores those."""
    if not dialect.ignores_trailing_spaces:
        return
    by_stem: dict[str, str] = {}
    for value in feature.values or ():
        first = by_stem.setdefault(value.rstrip(" "), value)
        if first != value:
            raise DataError(
                f"{dialect.title} cannot tell {first!r} from {value!r} in the column "
                f"{feature.name!r}; strip the spaces, and fit the model again"
            )
