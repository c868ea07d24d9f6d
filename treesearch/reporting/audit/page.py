"""An audit as one self-contained web page, or as a notebook shows it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from treesearch.reporting.audit.findings import Findings, Moves
from treesearch.reporting.audit.wording import AuditWording
from treesearch.reporting.rendering import inline_svg, template, without_formulas
from treesearch.view.charts import Plot
from treesearch.view.colours import BLUE, GREY, INK, ORANGE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHART_INCHES = (3.8, 3.0)
_N_BARS = 41
"""The number is odd, so that one bar is centred on zero."""
_STYLES = {"large": (INK, "o"), "small": (BLUE, "s"), "retrained": (ORANGE, "^")}


def page_html(findings: Findings, title: str | None) -> str:
    """The whole page. It has no script and fetches nothing."""
    moves_chart = calibration_chart = None
    if findings.moves is not None and findings.moves.sizes.any():
        moves_chart = inline_svg(Plot(_CHART_INCHES, partial(_paint_moves, findings.moves)))
    if len(findings.calibration):
        calibration_chart = inline_svg(Plot(_CHART_INCHES, partial(_paint_calibration, findings)))
    return template("audit.html").render(
        title=title or "Audit of a small model",
        wording=AuditWording(findings),
        constraints=findings.constraints,
        moves_chart=moves_chart,
        calibration_chart=calibration_chart,
    )


def notebook_html(findings: Findings) -> str:
    """The summary and the tables, without styles that would leak into the notebook."""
    page = template("audit-notebook.html")
    html = page.render(wording=AuditWording(findings), constraints=findings.constraints)
    return without_formulas(html)


def _paint_moves(moves: Moves, canvas: "Figure") -> None:
    """A histogram of the moves. Its scale is logarithmic, so that the rare large ones show."""
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    axes = canvas.subplots()
    farthest = moves.sizes.max()
    edges = np.linspace(-farthest, farthest, _N_BARS + 1)
    axes.hist(moves.small - moves.large, edges.tolist(), color=BLUE, log=True, rwidth=0.85)
    axes.set(xlabel="The small model's minus the large one's", ylabel="Rows")
    axes.set_ylim(bottom=0.7)  # Below 1, so that the bar of a single row has some height.
    axes.locator_params(axis="x", nbins=5)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _paint_calibration(findings: Findings, canvas: "Figure") -> None:
    axes = canvas.subplots()
    for role, bins in findings.calibration.groupby("model", sort=False):
        colour, marker = _STYLES[role]
        points = bins["predicted"], bins["observed"]
        axes.plot(*points, color=colour, marker=marker, markersize=3.5, lw=1.2, label=role.title())
    lowest = findings.calibration["predicted"].min()
    axes.axline((lowest, lowest), slope=1, color=GREY, linestyle=":", linewidth=1)
    axes.set(xlabel="Mean prediction", ylabel="Mean outcome")
    axes.locator_params(nbins=5)
    axes.legend(loc="upper left", frameon=False)
    axes.grid(color="#eeeeee")
