"""The page inside a report, and the links to it from the report's findings."""

import re
import warnings
from collections.abc import Sequence

from attrs import frozen

from treesearch.core.errors import BudgetWarning
from treesearch.data.dataset import Dataset
from treesearch.growing.choice import default_grower
from treesearch.pruning.from_data import HOLDOUT_SHARE
from treesearch.pruning.goals import LoneLeafWarning
from treesearch.study.results import Study
from treesearch.view.colours import METHOD_COLOURS
from treesearch.view.explorer.page import explore
from treesearch.view.figures import methods_that_ran


@frozen
class Exploring:
    """A page's text, the names of its methods in order, and its caption."""

    html: str
    methods: list[str]
    words: str

    def links(self, finding: str) -> list[tuple[str, str]]:
        """The anchor and name of each method of the page that a sentence names."""
        listed = enumerate(self.methods)
        return [(f"explore-{at}", name) for at, name in listed if _names(finding, name)]


def _names(finding: str, method: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(method)}(?![\w-])", finding) is not None


def exploring(study: Study, data: Dataset, findings: Sequence[str]) -> Exploring:
    """Where not all methods fit, those of the first findings are taken."""
    ran = {row["method"] for row in study.results if row["dataset"] == data.name}
    methods = {name: own for name, own in methods_that_ran(study).items() if name in ran}
    order = sorted(methods, key=lambda name: [not _names(own, name) for own in findings])
    chosen = {name: methods[name] for name in order[: len(METHOD_COLOURS)]}
    train, holdout = data.split(HOLDOUT_SHARE, seed=study.seed)
    words = (
        f"One tree, grown on {len(train):,} rows of {data.name} and scored on {len(holdout):,} "
        "others. It shows how each method moves; the figures above are means over other trees."
    )
    tree = default_grower(data.schema)(train)
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        warnings.simplefilter("ignore", LoneLeafWarning)
        try:
            page = explore(tree, chosen, train=train, holdout=holdout, rows=False)
        except Exception as error:  # A user's method may fail on this tree; the report goes on.
            return Exploring("", [], f"No search is shown: {error}")
    return Exploring(page.html, list(chosen), words)
