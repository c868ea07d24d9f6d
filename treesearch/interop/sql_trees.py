"""One tree's tests as SQL. The text is linear in the tree, and nests little however deep it is."""

import math
from collections.abc import Sequence

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data import dates
from treesearch.data.schema import OTHER, Feature
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.structure import Structure
from treesearch.tree.wording import values_taking

_TRUTHS = {"true": "'true', '1'", "false": "'false', '0'"}
TYPED = ("duckdb", "postgresql")
"""The dialects that have NaN, which they put above every number, and dates with a zone."""
_TERMS = 32
"""Parsers limit the depth of an expression, so a long sum is bracketed in groups of this many."""


def literal(value: object) -> str:
    """A float gets an exponent, without which DuckDB would take it for a decimal."""
    if isinstance(value, str):
        _check_text(value)
        return "'" + value.replace("'", "''") + "'"
    text = repr(value)
    return text + "e0" if isinstance(value, float) and "e" not in text else text


def _check_text(text: str) -> None:
    if "\0" in text:
        raise DataError(f"SQL cannot spell the null character in {text!r}; rename that")


def summed(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS:
        terms = [summed(terms[i : i + _TERMS]) for i in range(0, len(terms), _TERMS)]
    return f"({' + '.join(terms)})" if terms else "0"


class TreeWriter:
    """Numbers in the range ``missing`` are unknown."""

    def __init__(
        self, tree: Structure, dialect: str, missing: tuple[float, float] | None = None
    ) -> None:
        self._tree, self._cut, self._missing = tree, tree.routes.cut, missing
        self._typed, self._sqlite = dialect in TYPED, dialect == "sqlite"
        self.flags: dict[str, str] = {}
        """The names that `merged` has used for "this nominal value is unknown", and their SQL."""

    def _feature(self, at: int) -> Feature:
        return self._tree.schema.features[int(self._tree.feature[at])]

    def _column(self, at: int) -> str:
        """The column, with NULL for any number that is unknown."""
        feature = self._feature(at)
        _check_text(feature.name)
        column = '"' + feature.name.replace('"', '""') + '"'
        if feature.date or not (feature.values is None or feature.is_open):
            return column
        known = f"NULLIF({column}::float8, 'NaN')" if self._typed else column
        if self._missing is None or feature.is_open:
            return known
        low, high = map(literal, self._missing)
        return f"CASE WHEN {known} NOT BETWEEN {low} AND {high} THEN {known} END"

    def _values(self, at: int) -> tuple[str, ...] | None:
        return self._feature(at).values

    def _among(self, at: int, values: Sequence[str], *, otherwise: bool = False) -> str:
        """With ``otherwise``, its opposite, which NULL meets too."""
        column, every = self._column(at), self._values(at) or ()
        if self._feature(at).is_open:
            # The last value stands for every code that is not listed.
            named = set(every).difference(values) if OTHER in values else values
            codes = ", ".join(map(str, sorted(map(int, named))))
            among = f"{column} {'NOT IN' if OTHER in values else 'IN'} ({codes})"
            if not codes:
                among = f"{column} IS NOT NULL" if values else "1 = 0"
            return f"({column} IS NULL OR NOT {among})" if otherwise else among
        if not values:
            return "1 = 1" if otherwise else "1 = 0"
        tested, spellings = column, list(map(literal, values))
        if len(every) == 2 and {value.lower() for value in every} == _TRUTHS.keys():
            # A database may keep these as booleans, as 0 and 1, or as text.
            tested = f"LOWER(CAST({column} AS CHAR(6)))"
            spellings = [_TRUTHS[value.lower()] for value in values]
        listed = f"IN ({', '.join(spellings)})"
        return f"({column} IS NULL OR {tested} NOT {listed})" if otherwise else f"{tested} {listed}"

    def _unknown(self, at: int) -> str:
        values = self._values(at)
        return (
            f"{self._column(at)} IS NULL"
            if values is None
            else self._among(at, values, otherwise=True)
        )

    def _takes(self, at: int, branch: int) -> str:
        """The condition under which a whole row takes a branch."""
        tree, with_unknown = self._tree, self._tree.unknown[at] == branch
        if (values := values_taking(tree, at, branch)) is None:
            known = self._compared(at, branch)
            return f"({known} OR {self._unknown(at)})" if with_unknown else known
        if not with_unknown:
            return self._among(at, values)
        own = set(values)
        return self._among(at, [v for v in self._values(at) or () if v not in own], otherwise=True)

    def _compared(self, at: int, branch: int) -> str:
        column, cut = self._column(at), float(self._cut[at])
        if math.isinf(cut):
            return f"{column} IS NOT NULL" if (cut > 0) != branch else "1 = 0"
        moment = self._feature(at).date and dates.spelled(cut)
        if moment and self._typed:
            moment += "+00"
        elif moment and "." not in moment:
            moment += ".000000"  # SQLite compares dates as text, and many are kept with a fraction.
        if moment and self._sqlite:
            column = f"SUBSTR(RTRIM(REPLACE({column}, 'T', ' '), 'Z'), 1, {len(moment)})"
        return f"{column} {'>' if branch else '<='} {literal(moment or cut)}"

    def _largest(self, at: int) -> int:
        """The branch of most nodes, the last of equals."""
        children = self._tree.children_at(at)
        return len(children) - 1 - int((self._tree.end[children] - children)[::-1].argmax())

    def chosen(self, outputs: Sequence[str], at: int = 0, indent: str = "") -> str:
        """The output at a row's leaf, or NULL if the row is shared among branches.

        The largest branch goes on in the same CASE, so each nested one has half the nodes at most.
        """
        tree, lines = self._tree, []
        while not tree.is_leaf[at]:
            if tree.unknown[at] == SPREAD:
                lines.append(f"WHEN {self._unknown(at)} THEN NULL")
            children = tree.children_at(at).tolist()
            largest = self._largest(at)
            lines += [
                f"WHEN {self._takes(at, b)} THEN {self.chosen(outputs, child, indent + '  ')}"
                for b, child in enumerate(children)
                if b != largest
            ]
            at = children[largest]
        if not lines:
            return outputs[at]
        return f"\n{indent}  ".join(["CASE", *lines, f"ELSE {outputs[at]}"]) + f"\n{indent}END"

    def merged(self, values: Floats) -> str:
        """The sum of the leaves' values, each weighted by the part of the row that reaches it."""
        tree, terms = self._tree, {}
        for at in reversed(range(tree.n_nodes)):
            if tree.is_leaf[at]:
                terms[at] = literal(float(values[at])) if values[at] else ""
                continue
            children = tree.children_at(at).tolist()
            # With the largest branch first, a parser holds only one bracket for each level.
            order = np.argsort(children - tree.end[children], kind="stable").tolist()
            parts = [
                f"{below} * {self._part(at, b, children[b])}"
                for b in order
                if (below := terms.pop(children[b]))
            ]
            terms[at] = summed(parts) if parts else ""
        return terms[0] or "0"

    def _part(self, at: int, branch: int, child: int) -> str:
        tree, shared = self._tree, ""
        if tree.unknown[at] == SPREAD:
            unknown = f"ts_unknown_{tree.feature[at]}"
            if self._values(at) is None or (
                tree.kind[at] != PER_VALUE and len(self._values(at) or ()) < 4
            ):
                unknown = self._unknown(at)
            elif unknown not in self.flags:
                self.flags[unknown] = self._unknown(at)
            shared = f" WHEN {unknown} THEN {literal(float(tree.shares[child]))}"
        return f"CASE WHEN {self._takes(at, branch)} THEN 1{shared} ELSE 0 END"

    def nesting(self) -> int:
        """About how many symbols a parser must hold at once to read `merged`."""
        tree = self._tree
        held = np.zeros(self._tree.n_nodes, dtype=int)
        for at in np.flatnonzero(~tree.is_leaf)[::-1]:
            children = tree.children_at(at)
            later = np.arange(len(children)) != (tree.end[children] - children).argmax()
            held[at] = (held[children] + 1 + 2 * later).max() + 3 * (len(children) > _TERMS)
            held[at] = max(held[at], 9 * self._feature(at).date)  # Three calls around the column.
        return int(held[0])
