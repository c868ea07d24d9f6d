"""A table of segments as one self-contained web page, or as a notebook shows it."""

import hashlib
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from markupsafe import Markup

from treesearch.core.display import printable
from treesearch.reporting.constraints import ConstraintCheck
from treesearch.reporting.figures import Figures
from treesearch.reporting.grids import percent
from treesearch.reporting.rendering import inline_svg, template, without_formulas
from treesearch.reporting.tables import Wording
from treesearch.tree.conditions import Conditions
from treesearch.tree.storage import to_json
from treesearch.tree.wording import walk
from treesearch.view.charts import Plot, short
from treesearch.view.colours import GREY, INK, method_colour
from treesearch.view.export import with_missing_stated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEEPEST_DRAWN = 24
_MOST_IN_NOTEBOOK = 50
_MARKERS = "s^Dvx"
_MOST_STYLES = 1 + len(_MARKERS)
"""Of more samples than this, the later ones are drawn in shades of one colour."""


class Branch(NamedTuple):
    """A node of the tree as the page draws it, with the first sample's figures.

    Attributes:
        segment: Its number if it is a leaf, and else None.
        bar: The length of its bar, from 0 to 1.
    """

    condition: str
    segment: int | None
    share: str
    value: str
    bar: float
    children: list["Branch"]


def page_html(figures: Figures, title: str, constraints: Sequence[ConstraintCheck]) -> str:
    """The whole page. It has no script, fetches nothing, and holds no rows of the data."""
    wording = Wording(figures)
    tree = figures.tree
    return template("segments.html").render(
        title=title,
        wording=wording,
        blocks=wording.segment_blocks(),
        samples=figures.samples,
        measure=figures.measure,
        n_segments=tree.n_leaves,
        root=_outline(figures, wording) if tree.depth <= _DEEPEST_DRAWN else None,
        gains=_gains_svg(figures) if wording.has_gains else None,
        constraints=constraints,
        checksum=hashlib.sha256(to_json(tree).encode()).hexdigest(),
    )


def notebook_html(figures: Figures, constraints: Sequence[ConstraintCheck]) -> str:
    """The summary and the table, without styles that would leak into the notebook."""
    wording = Wording(figures)
    html = template("segments-notebook.html").render(
        wording=wording,
        blocks=islice(wording.segment_blocks(), _MOST_IN_NOTEBOOK),
        samples=figures.samples,
        constraints=constraints,
        n_hidden=max(0, figures.tree.n_leaves - _MOST_IN_NOTEBOOK),
    )
    return without_formulas(html)


def _outline(figures: Figures, wording: Wording) -> Branch:
    """The tree as the page draws it: the root's `Branch`, which holds all the others."""
    tree = with_missing_stated(figures.tree)
    first_sample = figures.by_segment.iloc[: tree.n_leaves]
    shares = first_sample["share"].to_numpy()
    values = first_sample[figures.measure].to_numpy()
    # A target without gains may be a date or be negative, so its bars cannot start at 0.
    bar_start = 0.0 if wording.has_gains else np.nanmin(values)
    bar_span = np.nanmax(values) - bar_start
    if bar_span == 0:  # Every bar is empty, but it must not be divided by 0.
        bar_span = 1.0
    leaves_before = np.append(0, np.cumsum(tree.is_leaf))

    conditions = Conditions(tree)
    branches: list[Branch] = []
    for at, path in walk(tree, lambda _, parent, branch: (parent, branch)):
        leaves = slice(leaves_before[at], leaves_before[tree.end[at]])
        share = shares[leaves].sum()
        value = np.nansum(shares[leaves] * values[leaves]) / share if share else np.nan
        # The sum's rounding error could tip a rate such as 28.05% the other way from the table's.
        value = float(f"{value:.14g}")
        branch = Branch(
            condition=printable(conditions.last_of(path)) if path else "All rows",
            segment=int(leaves.stop) if tree.is_leaf[at] else None,
            share=percent(share),
            value=wording.value(value),
            bar=(value - bar_start) / bar_span if share else 0.0,
            children=[],
        )
        branches.append(branch)
        if at:
            branches[tree.parent[at]].children.append(branch)
    return branches[0]


def _gains_svg(figures: Figures) -> Markup:
    return inline_svg(Plot((4.6, 3.5), partial(_paint_gains, figures)))


def _paint_gains(figures: Figures, canvas: "Figure") -> None:
    """Each sample's share of the events against its share of the rows, in the order of rank."""
    from matplotlib import colormaps
    from matplotlib.ticker import PercentFormatter

    axes = canvas.subplots()
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    samples = figures.samples
    legend = {}
    for index, sample in enumerate(samples):
        ranked = figures.ranked(sample)
        row_shares = np.append(0, ranked["share"].cumsum())
        gains = np.append(0, ranked["gain"])
        (line,) = axes.plot(row_shares, gains, linewidth=1.2, clip_on=False)
        if index == 0:
            line.set(color=INK, marker="o", markersize=3.5, zorder=3)
        elif len(samples) <= _MOST_STYLES:
            line.set(markersize=3.5, color=method_colour(index - 1), marker=_MARKERS[index - 1])
        else:
            line.set(color=colormaps["Blues"](0.3 + 0.65 * index / len(samples)))
        # Of many samples, the legend names only the first and three of the shades.
        if len(samples) <= _MOST_STYLES or index in (0, 1, len(samples) // 2, len(samples) - 1):
            legend[line] = short(sample)
    axes.legend(list(legend), list(legend.values()), loc="lower right", frameon=False)
    captured = "the target's total" if figures.positive is None else "events"
    axes.set_xlabel("Share of rows, from the highest prediction down")
    axes.set_ylabel(f"Share of {captured}")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="#eeeeee")
