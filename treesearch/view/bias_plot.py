"""The chart of each method's bias: its size and its excess error, against the optimum's.

The optimum is the smallest most accurate pruning of the method's starting tree. The excess is the
method's error minus the optimum's.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treesearch.core.values import Floats
from treesearch.study import phrases
from treesearch.study.design import Record
from treesearch.study.results import Study
from treesearch.study.significance import Estimate
from treesearch.study.summary import (
    PARTS_OF_EXCESS,
    averaged_rows,
    distinct_values,
    estimate_of,
    log_size_ratio,
)
from treesearch.view.charts import Plot, SeriesStyle, short
from treesearch.view.colours import BROWN, GREY, INK, PALE, PALETTE
from treesearch.view.panels import (
    SMALL_FONT_SIZE,
    PanelGrid,
)
from treesearch.view.study_marks import ROW_HEIGHT, Mark, name_rows, paint_mark

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PART_COLOURS = dict(zip(PARTS_OF_EXCESS, (*PALETTE, BROWN), strict=True))


def bias(
    study: Study, styles: dict[str, SeriesStyle], dataset: str | None, width: float | None
) -> Plot | None:
    """Each method's size against the optimum's, and its excess error as a stack of its parts."""
    if dataset is None:
        results = averaged_rows(study)
        by_method = study.overall
    else:
        results = [result for result in study.results if result["dataset"] == dataset]
        by_method = results  # On one data set, there is nothing to average.
    by_method = [means for means in by_method if means.get("excess") is not None]
    if not by_method:
        return None
    datasets = distinct_values(results, "dataset")
    methods = distinct_values(by_method, "method")
    is_percent = by_method[0]["task"] == "classification"
    scale = 100.0 if is_percent else 1.0
    parts = _parts_of_excess(by_method, scale)

    def paint(figure: "Figure", panels: list["Axes"]) -> None:
        size_axes, error_axes = panels
        size_marks = []
        for line, method in enumerate(methods):
            log_ratio = Estimate.mean_of([log_size_ratio(study, name, method) for name in datasets])
            ratio, low, high = np.exp([log_ratio.mean, *log_ratio.interval])
            size_marks.append(Mark(ratio, low, high, styles[method]["color"]))
            paint_mark(size_axes, line, size_marks[-1], styles[method]["marker"])
            excesses = [estimate_of(study, name, method, "excess") for name in datasets]
            paint_mark(error_axes, line, Mark.of(Estimate.mean_of(excesses).scaled(scale), INK))
        _set_ratio_axis(size_axes, size_marks)
        _paint_stacks(error_axes, parts)
        unit = " (points)" if is_percent else ""
        # At the right, a title stays within the figure even if long names leave little room.
        error_axes.set_xlabel(f"error over the optimum's{unit}", loc="right")
        for axes in panels:
            name_rows(axes, methods)
        _add_legend(figure, datasets, len(parts))

    n_legend_lines = math.ceil(len(parts) / 3)
    grid = PanelGrid(
        count=2,
        least_width=3.0,
        height=0.55 + 1.15 * ROW_HEIGHT * len(methods),
        top_margin=0.3 + 0.14 * n_legend_lines,
        note=phrases.sentences(
            "Lines are 95% intervals over the folds. A ratio above 1 is under-pruning. A method's "
            "bars add up to its point; those left of 0 subtract.",
            "" if dataset else phrases.coverage(study),
        ),
    )
    return grid.plot(paint, width)


def _add_legend(figure: "Figure", datasets: list[str], n_entries: int) -> None:
    """Put the legend above the panels. Its title is also the figure's."""
    where = short(datasets[0]) if len(datasets) == 1 else f"{len(datasets)} data sets"
    entries_that_fit = int(figure.get_figwidth() / 1.05)  # Each gets 1.05 inches.
    figure.legend(
        title=f"Bias on {where}",
        loc="outside upper center",
        ncols=max(1, min(n_entries, entries_that_fit)),
        frameon=False,
        fontsize=SMALL_FONT_SIZE,
        handlelength=1,
        columnspacing=1,
    )


class _Part(NamedTuple):
    """One part of the excess error, with its amount for each method."""

    title: str
    colour: str
    amounts: Floats


def _parts_of_excess(rows: list[Record], scale: float) -> list[_Part]:
    """The parts of the excess that some row has. A last part holds what they do not explain."""
    parts = []
    excess = scale * np.array([row["excess"] for row in rows])
    for key, title in PARTS_OF_EXCESS.items():
        if any(row.get(key) is not None for row in rows):
            amounts = scale * np.array([row.get(key) or 0.0 for row in rows])
            parts.append(_Part(title, _PART_COLOURS[key], amounts))
    rest = excess - sum(part.amounts for part in parts)
    rounding_error = 1e-9 * np.abs(excess).max()
    if not parts or np.abs(rest).max() > rounding_error:
        parts.append(_Part("not split", PALE, rest))
    return parts


def _paint_stacks(axes: "Axes", parts: list[_Part]) -> None:
    """Paint a row of bars for each method. Positive amounts stack to the right of 0."""
    rows = np.arange(len(parts[0].amounts))
    right_end = np.zeros(len(rows))
    left_end = np.zeros(len(rows))
    for title, colour, amounts in parts:
        starts = np.where(amounts >= 0, right_end, left_end)
        axes.barh(rows, amounts, 0.75, starts, color=colour, label=title)
        right_end += np.maximum(amounts, 0)
        left_end += np.minimum(amounts, 0)
    axes.axvline(0, color=GREY, linewidth=0.8)


def _set_ratio_axis(axes: "Axes", marks: list[Mark]) -> None:
    """Make the x axis one of ratios, with ticks at powers of two, and so always at 1."""
    axes.set_xscale("log")
    lowest_ratio = min(0.5, *(mark.low for mark in marks))
    highest_ratio = max(2.0, *(mark.high for mark in marks))
    first_power = math.floor(math.log2(lowest_ratio))
    last_power = math.ceil(math.log2(highest_ratio))
    step = math.ceil((last_power - first_power) / 6)  # That leaves at most seven ticks.
    powers = [power for power in range(first_power, last_power + 1) if power % step == 0]
    labels = [f"{2**power:,}" if power >= 0 else f"1/{2**-power:,}" for power in powers]
    axes.set_xticks([2.0**power for power in powers], labels)
    axes.minorticks_off()
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set_xlabel("leaves ÷ the optimum's", loc="right")
