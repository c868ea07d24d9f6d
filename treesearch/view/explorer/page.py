"""`explore`, and the page that it gives."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2
from attrs import evolve, field, frozen

from treesearch.core.display import printable
from treesearch.core.errors import DataError, check_choice
from treesearch.data.dataset import Data
from treesearch.io.files import PathLike, write_files
from treesearch.metrics.metric import MetricLike
from treesearch.tree.tree import Tree
from treesearch.view.explorer.content import content
from treesearch.view.search_set import MethodsOrResults, SearchSet, TreeOrSearches, gather_searches
from treesearch.view.trails import Stop, Trail

_SCRIPTS = (
    "dom model rows following finding editing keeping program axes landscape why graph rounds "
    "moves layout nodes tree panels main"
)
"""The page's modules, each after those that it imports."""


@frozen
class Page:
    """A web page that needs no other file and no network. Jupyter shows it inline.

    Attributes:
        html: Its text.
    """

    html: str = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the page, atomically, under a name that ends in .html."""
        check_page_name(path)
        write_files({path: self.html})

    def _repr_html_(self) -> str:
        # The frame keeps the notebook's keys and styles apart from the page's.
        return (
            '<iframe title="A search, step by step" sandbox="allow-scripts" '
            'style="width: 100%; height: 820px; border: 1px solid #ddd" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def check_page_name(path: PathLike) -> None:
    """Refuse a file name that a browser would not open as a page."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise DataError(f"cannot write a page to {path}: end its name in .html")


def explore(
    tree: TreeOrSearches,
    methods: MethodsOrResults = (),
    *,
    train: Data | None = None,
    holdout: Data | None = None,
    metric: MetricLike = "error",
    rows: bool = True,
) -> Page:
    """A page on which to step through searches, and to cut and restore branches by hand.

    Args:
        tree: The tree; or, without methods, one or several traced searches of any kind.
        methods: Up to six names, `Method` objects or results of `prune`, or a mapping from names.
        train: The training rows, for methods that need them.
        holdout: Likewise, the holdout. The trees are scored on it, or else on the training rows.
        metric: A score to show beside the error. It does not change the methods. See `metric`.
        rows: Whether the page holds the target and tested columns of the rows that it scores.
            Without them it is safer to share, but cannot follow a row. It then also leaves out
            the categories of the columns that no tree tests.

    >>> import treesearch as ts
    >>> train, holdout = ts.datasets.load("wine").split()
    >>> page = explore(ts.grow(train), ["rep", "ebp"], train=train, holdout=holdout)
    >>> page.html[:15]
    '<!doctype html>'
    """
    check_choice("rows", rows, (True, False))
    searches = gather_searches(tree, methods, train, holdout, metric)
    start_code = "tree"
    if not isinstance(tree, Tree):
        first = searches.trails[0]
        start_code = first.code + first.stops[0].code
    elif not searches.trails:
        # With no methods, the tree is shown as a search that made no move.
        assert searches.evidence is not None
        stops = [Stop(searches.evidence.tree, tree.n_leaves)]
        unmoved = Trail("the tree", "tree", stops, length=1, end=0, trace=None, notes=[])
        searches = evolve(searches, trails=[unmoved])
    return page_of(searches, start_code, with_rows=rows)


def page_of(searches: SearchSet, start_code: str | None, *, with_rows: bool) -> Page:
    """The page of some searches.

    ``start_code`` gives, in Python, the state that they start at. It is None if the reader has no
    Python session with the page's inputs, and the page then gives only a whole program.
    """
    data = json.dumps(
        content(searches, start_code, with_rows), separators=(",", ":"), allow_nan=False
    )
    # With "<" escaped, no name from the data can end the script that holds it.
    data = data.replace("<", "\\u003c")
    scored_rows = None if searches.scorer is None else searches.scorer.rows
    # "data" is the default name of a dataset, which says nothing in a title.
    subject = printable(scored_rows.name) if scored_rows and scored_rows.name != "data" else ""
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return Page(
        template.render(
            subject=subject,
            has_trees=searches.evidence is not None,
            policy=security_policy(),
            style=_asset("page.css"),
            data=data,
            digest=hashlib.sha256(data.encode()).hexdigest()[:16],
            script=_script(),
        )
    )


def security_policy() -> str:
    """A Content-Security-Policy under which only the page's script runs, and nothing is fetched."""
    digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    """The page's modules joined into one script, without their imports of each other."""
    joined = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    return re.sub(r"^import [^;]*;\n", "", joined, flags=re.MULTILINE)
