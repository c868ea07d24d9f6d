"""A study's results, for people and for other programs."""

import json
from typing import TYPE_CHECKING

import attrs

from treesearch.core.text import csv_text, printable
from treesearch.study import tables
from treesearch.study.store import versions
from treesearch.study.summary import Summary, cells_of

if TYPE_CHECKING:
    import pandas as pd


class Study(Summary):
    """Paired results of methods, or combination rules, on data sets. It prints as a table.

    Attributes:
        methods: What was compared, by name.
        baseline: The name of what the others are tested against.
        protocol: How the rows were divided, in words.
        seed: The seed of every random choice.
        failures: The data sets and methods that failed, with why.
        datasets: The data sets, by name.
        bounds: The names of what is shown beside the methods, but neither tested nor ranked.
    """

    def to_frame(self, *, folds: bool = False) -> "pd.DataFrame":
        """`results` as a tidy DataFrame or, with ``folds``, `records`."""
        import pandas as pd

        return pd.DataFrame(self.records if folds else self.results)

    def to_csv(self, *, folds: bool = False) -> str:
        """`results` as CSV or, with ``folds``, `records`. No name becomes a formula."""
        rows = self.records if folds else self.results
        header = list(dict.fromkeys(key for row in rows for key in row))
        return csv_text(header, ([row.get(key) for key in header] for row in rows))

    def to_json(self) -> str:
        """The results, overall figures, ranking, failures, seed and versions."""
        whole = {
            "results": self.results,
            "overall": self.overall,
            "ranking": self.ranking and attrs.asdict(self.ranking),
            "failures": [attrs.asdict(failure) for failure in self.failures],
            "baseline": self.baseline,
            "protocol": self.protocol,
            "seed": int(self.seed),
            "versions": versions(),
        }
        return json.dumps(whole, indent=2) + "\n"

    def to_latex(self) -> str:
        """The tables of error and size as LaTeX tabulars, which need no packages."""
        return "\n".join(tables.latex(table) for table in tables.by_dataset(self))

    def __str__(self) -> str:
        parts = [*map(tables.plain, tables.by_dataset(self)), *map(printable, self.failures)]
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        sets = len(cells_of(self))
        return f"Study({len(self.methods)} methods on {sets} data sets, {self.protocol})"
