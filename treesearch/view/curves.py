"""Plots of a score against a size or a setting."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Protocol

import numpy as np

from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, check_number
from treesearch.fitting.curve import Curve
from treesearch.interop.protocols import HasSteps
from treesearch.metrics.metric import Metric
from treesearch.study.phrases import heading, scale_of
from treesearch.study.summary import distinct_values, metric_named, n_folds
from treesearch.study.sweeps import Sweep
from treesearch.view.charts import Plot, log_x, short
from treesearch.view.colours import BLUE, RED, SKY
from treesearch.view.panels import FONT_SIZE, SMALL_FONT_SIZE, PanelGrid, text_width
from treesearch.view.study_marks import method_styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D


def draw_sweep(sweep: Sweep, metric: str | None = None, *, width: float | None = None) -> Plot:
    """Each method's mean score against the setting, in a panel for each data set.

    Args:
        sweep: From `sweep`.
        metric: One of its metrics, or "leaves"; by default the first. A metric's band is one
            standard deviation of the folds over the root of their number.
        width: The chart's width in inches, as for `draw_study`.
    """
    first = sweep.studies[0]
    plotted = metric if metric in ("leaves", "seconds") else metric_named(first, metric)
    if width is not None:
        check_number("width", width, 2, 50)
    datasets = distinct_values(first.results, "dataset")
    entry_width = 0.5 + text_width([short(name) for name in first.methods])

    def paint(figure: Figure, panels: list[Axes]) -> None:
        lines: dict[str, Line2D] = {}
        for axes, dataset in zip(panels, datasets, strict=True):
            lines |= _sweep_panel(sweep, plotted, axes, dataset)
        figure.legend(
            lines.values(),
            map(short, lines),
            loc="outside upper center",
            ncols=max(1, int(figure.get_figwidth() / entry_width)),
            frameon=False,
            fontsize=SMALL_FONT_SIZE,
        )

    n_legend_rows = math.ceil(len(first.methods) * entry_width / 3)  # A row is about 3 inches.
    legend_height = 0.1 + 0.15 * n_legend_rows
    grid = PanelGrid(count=len(datasets), least_width=2.3, height=1.8, top_margin=legend_height)
    return grid.plot(paint, width)


def _sweep_panel(
    sweep: Sweep, plotted: Metric | str, axes: Axes, dataset: str
) -> dict[str, Line2D]:
    """Paint a line for each method on one data set, and return the lines by the methods' names.

    ``plotted`` is a metric, or the name of another column of the results.
    """
    first = sweep.studies[0]
    results = [
        {row["method"]: row for row in study.results if row["dataset"] == dataset}
        for study in sweep.studies
    ]
    task = next(row["task"] for by_method in results for row in by_method.values())
    if isinstance(plotted, Metric):
        key, title, scale = plotted.name, heading(plotted, task), scale_of(plotted, task)
    else:
        key, title, scale = plotted, plotted, 1.0
    is_numeric = all(isinstance(value, Real) for value in sweep.values)
    x = np.array(sweep.values if is_numeric else range(len(sweep.values)), dtype=np.float64)

    styles = method_styles(first)
    lines = {}
    for name in first.methods:
        # A figure that is absent becomes NaN, which leaves a gap in the line.
        rows = [by_method.get(name, {}) for by_method in results]
        means = scale * np.array([row.get(key) for row in rows], dtype=np.float64)
        deviations = scale * np.array([row.get(f"{key}_sd") for row in rows], dtype=np.float64)
        band = deviations / np.sqrt(n_folds(first, dataset))
        style = styles[name]
        (lines[name],) = axes.plot(x, means, markersize=4, linewidth=1, **style)
        axes.fill_between(
            x, means - band, means + band, color=style["color"], alpha=0.12, linewidth=0
        )

    if not is_numeric:
        axes.set_xticks(x, [short(str(value)) for value in sweep.values])
    elif x.min() > 0 and x.max() >= 10 * x.min():
        log_x(axes, x.max() / x.min())
    axes.set(xlabel=short(sweep.setting), ylabel=title)
    axes.set_title(short(dataset), fontsize=FONT_SIZE, pad=3)
    return lines


class _HasCurve(Protocol):
    """The result of a search."""

    @property
    def curve(self) -> object: ...


class _FittedWithCurve(Protocol):
    """A fitted or compressed model."""

    @property
    def curve_(self) -> object: ...


class _DrawsItself(Protocol):
    """A compression's curve, which lies in a layer above this one."""

    @property
    def chosen(self) -> object: ...

    def plot(self) -> Plot: ...


def _curve_in(holder: object) -> object:
    """The curve of a result, a model or a pipeline's last step. Anything else is returned as is."""
    if implements(holder, HasSteps) and isinstance(holder.steps, list):
        _, holder = holder.steps[-1]
    if implements(holder, _HasCurve):
        return holder.curve
    return holder.curve_ if implements(holder, _FittedWithCurve) else holder


def draw_curve(found: object) -> Plot:
    """Score against size for the models that were weighed, with the one chosen.

    Args:
        found: A `Curve`, or a result, fitted model or compressed model that has one.
    """
    curve = _curve_in(found)
    if implements(curve, _DrawsItself):
        return curve.plot()
    if not isinstance(curve, Curve):
        raise MethodError(
            "there is no curve to draw; use a method with a selection, such as distil"
        )
    sizes, scores, errors = curve.leaves, curve.scores, curve.standard_errors

    def paint(figure: Figure) -> None:
        axes = figure.subplots()
        axes.fill_between(
            sizes,
            scores - errors,
            scores + errors,
            color=SKY,
            alpha=0.3,
            linewidth=0,
            label="standard error",
        )
        axes.plot(sizes, scores, ".-", color=BLUE)
        axes.plot(
            sizes[curve.chosen], scores[curve.chosen], "o", color=RED, markersize=8, label="chosen"
        )
        log_x(axes, sizes.max() / sizes.min())
        axes.set(xlabel="leaves", ylabel=f"{short(curve.metric.name)} on validation rows")
        axes.legend(frameon=False)

    return Plot((5.5, 3.4), paint)
