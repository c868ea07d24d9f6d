"""A study's plots, as SVG text."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from treesearch.core.text import printable
from treesearch.study.design import Record
from treesearch.study.results import Study
from treesearch.study.significance import Ranking
from treesearch.study.summary import averaged_rows, cells_of
from treesearch.view.drawing import BLUE, GREEN, GREY, INK, ORANGE, PALE, PINK, RED, SKY

_COLOURS, _MARKERS = (INK, BLUE, ORANGE, GREEN, PINK, SKY, RED), "osD^vP*X<>"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "treesearch",
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def _figure(width: float, height: float, out: io.StringIO) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The reader's browser has the fonts.
        figure = Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(
            out, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )


def _short(name: str) -> str:
    return printable(name if len(name) <= 32 else name[:31] + "…")


def _scale(row: Record) -> float:
    return 100.0 if row["task"] == "classification" else 1.0


def _log_x(axes: Any, span: float) -> None:
    axes.set_xscale("log")
    spaced = LogLocator(subs=(1, 2, 5) if span < 200 else (1,))
    axes.xaxis.set_major_locator(MaxNLocator(6) if span < 5 else spaced)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _mean_frontier(folds: list[Record], largest: float) -> tuple[Any, Any]:
    """The mean over folds of the least error with at most so many leaves."""
    curves = [np.array(fold["frontier"]) for fold in folds]
    sizes = np.unique(np.geomspace(1, largest, 200).round())
    errors = [curve[1][np.searchsorted(curve[0], sizes, side="right") - 1] for curve in curves]
    return sizes, np.mean(errors, axis=0)


def error_against_size(study: Study) -> str:
    """A panel for each data set: each method's mean size and error, over the frontier."""
    names = list(dict.fromkeys(row["dataset"] for row in study.results))
    across, out = min(3, len(names)), io.StringIO()
    down = math.ceil(len(names) / across)
    with _figure(9.5, (2.4 if across == 3 else 3.6) * down + 0.8, out) as figure:
        legend: dict[str, Any] = {}
        for place, name in enumerate(names, start=1):
            legend |= _panel(figure.add_subplot(down, across, place), study, name)
        figure.legend(legend.values(), legend, loc="outside upper center", ncols=7, frameon=False)
    return out.getvalue()


def _panel(axes: Any, study: Study, dataset: str) -> dict[str, Any]:
    rows, handles = [row for row in study.results if row["dataset"] == dataset], {}
    scale, largest = _scale(rows[0]), 1.3 * max(2, *(row["leaves"] for row in rows))
    for row in rows:
        index = list(study.methods).index(row["method"])
        style = {
            "color": _COLOURS[index % len(_COLOURS)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        point = axes.plot(row["leaves"], scale * row["error"], linestyle="", alpha=0.85, **style)
        handles[_short(row["method"])] = point[0]
    if folds := cells_of(study)[dataset].get(study.baseline):
        sizes, errors = _mean_frontier(folds, largest)
        (handles["frontier"],) = axes.step(sizes, scale * errors, where="post", c=GREY, zorder=0)
        # A lone leaf's error would squeeze the methods into a line.
        low, high = scale * errors.min(), scale * max(row["error"] for row in rows)
        if high > low:
            axes.set_ylim(low - 0.1 * (high - low), high + 0.3 * (high - low))
    _log_x(axes, largest)
    axes.set(
        title=_short(dataset), xlabel="leaves", ylabel="error (%)" if scale > 1 else "squared error"
    )
    return handles


def _method_rows(axes: Any, study: Study) -> None:
    axes.set_yticks(range(len(study.overall)), [_short(row["method"]) for row in study.overall])
    axes.set_ylim(len(study.overall) - 0.5, -0.5)
    axes.grid(axis="y", color="#EEEEEE")
    axes.set_axisbelow(True)


def _dots(axes: Any, study: Study, key: str, scale: float) -> None:
    """A pale dot for each data set, and a diamond for their mean."""
    for place, whole in enumerate(study.overall):
        own = [scale * row[key] for row in averaged_rows(study) if row["method"] == whole["method"]]
        axes.plot(own, [place] * len(own), "o", color=SKY, alpha=0.55, markersize=4)
        axes.plot(scale * whole[key], place, "D", color=INK)
    _method_rows(axes, study)


def bias(study: Study) -> str:
    """Size against the optimum's, and the excess error with its parts."""
    scale, out = _scale(study.overall[0]), io.StringIO()
    parts = {"strategy": RED, "evaluation": BLUE, "graft": GREEN}
    with _figure(9.5, 1.3 + 0.3 * len(study.overall), out) as figure:
        left, right = figure.subplots(1, 2)
        _dots(left, study, "size_ratio", 1.0)
        left.axvline(1, color=GREY, linewidth=1)
        ratios = [1.0, *(row["size_ratio"] for row in averaged_rows(study))]
        _log_x(left, max(ratios) / min(ratios))
        left.set_xlabel("over-pruned  ←  leaves ÷ the optimum's  →  under-pruned")
        places = np.arange(len(study.overall))
        right.barh(
            places,
            [scale * row["excess"] for row in study.overall],
            0.8,
            color=PALE,
            label="excess",
        )
        for shift, (part, colour) in zip((-0.25, 0, 0.25), parts.items(), strict=True):
            widths = [scale * (row[f"{part}_part"] or 0) for row in study.overall]
            right.barh(places + shift, widths, 0.25, color=colour, label=f"{part}'s part")
        right.axvline(0, color=GREY, linewidth=1)
        right.set_xlabel("error over the optimum's" + (" (points)" if scale > 1 else ""))
        _method_rows(right, study)
        figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return out.getvalue()


def errors(study: Study) -> str:
    """Each method's error on each data set, and its mean."""
    out = io.StringIO()
    with _figure(9.5, 1 + 0.24 * len(study.overall), out) as figure:
        axes = figure.subplots()
        _dots(axes, study, "error", 100.0)
        axes.set_xlabel("error (%)")
    return out.getvalue()


def critical_difference(ranking: Ranking) -> str:
    """Demšar's diagram: a bar joins methods whose mean ranks do not differ significantly."""
    ranks, gap, out = list(ranking.ranks.values()), ranking.critical_difference, io.StringIO()
    count, half = len(ranks), (len(ranks) + 1) // 2
    reach = [max(j for j in range(count) if ranks[j] - rank <= gap) for rank in ranks]
    groups = [(i, j) for i, j in enumerate(reach) if j > i and (i == 0 or j > reach[i - 1])]
    top = 0.6 + 0.35 * len(groups)
    with _figure(9.5, 0.9 + 0.24 * (top + half), out) as figure:
        axes = figure.subplots()
        for index, (name, rank) in enumerate(ranking.ranks.items()):
            left = index < half
            edge, level = (1, top + index) if left else (count, top + count - 1 - index)
            axes.plot([rank, rank, edge], [0, level, level], color=GREY, linewidth=1, clip_on=False)
            words = f"{_short(name)} ({rank:.2f})"
            place = {
                "xytext": (-4 if left else 4, 0),
                "ha": "right" if left else "left",
                "va": "center",
            }
            axes.annotate(words, (edge, level), textcoords="offset points", **place)
        for level, (i, j) in enumerate(groups, start=1):
            axes.plot(
                [ranks[i], ranks[j]], [0.35 * level] * 2, color=RED, linewidth=3, clip_on=False
            )
        axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), yticks=[], xticks=range(1, count + 1))
        axes.xaxis.tick_top()
        axes.set_title(f"mean rank (critical difference {gap:.2f})", fontsize=9)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
    return out.getvalue()
