"""A study's charts of scores, ranks and sizes, each laid out for a column of a paper."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treesearch.core.values import Floats
from treesearch.metrics.metric import Metric
from treesearch.study import phrases
from treesearch.study.design import Record
from treesearch.study.methods import UNPRUNED
from treesearch.study.results import Study
from treesearch.study.significance import Estimate, Ranking
from treesearch.study.summary import (
    defined_rows,
    differences_from_baseline,
    distinct_values,
    estimate_of,
    folds_of,
    has_units,
    verdict_key,
)
from treesearch.view.charts import Plot, log_x, short
from treesearch.view.colours import GREY
from treesearch.view.panels import (
    FONT_SIZE,
    PanelGrid,
    PointLabel,
    label_points,
    text_width,
)
from treesearch.view.study_marks import ROW_HEIGHT, Mark, method_styles, name_rows, paint_mark

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def scores(study: Study, metric: Metric, dataset: str | None, width: float | None) -> Plot | None:
    """Each method's paired difference from the baseline on each data set, with its interval.

    Where nothing is tested against the baseline, the scores themselves are shown.
    """
    if dataset is None:
        rows = defined_rows(study, metric)
    else:
        rows = [row for row in study.results if row["dataset"] == dataset]
    rows = [row for row in rows if row[metric.name] is not None]
    if not rows:
        return None
    datasets = distinct_values(rows, "dataset")
    estimates, title, note = _score_estimates(study, metric, rows)
    is_paired = bool(note)  # Only differences from the baseline come with a note.
    methods = list(estimates[datasets[0]])
    styles = method_styles(study)
    verdicts = {
        (row["dataset"], row["method"]): row.get(verdict_key(study, metric)) for row in rows
    }

    def mark(name: str, method: str) -> Mark:
        is_filled = not is_paired or verdicts[name, method] in ("win", "loss")
        return Mark.of(estimates[name][method], styles[method]["color"], is_filled)

    # With several sets, each method has a panel with a row for each set, and last their mean.
    marks: dict[str, list[Mark]] = {}
    if len(datasets) == 1:
        names = methods
        marks[datasets[0]] = [mark(datasets[0], method) for method in methods]
    else:
        names = [*datasets, "mean"]
        for method in methods:
            mean = Estimate.mean_of([estimates[name][method] for name in datasets])
            marks[method] = [mark(name, method) for name in datasets]
            marks[method].append(Mark.of(mean, styles[method]["color"]))

    def paint(figure: "Figure", panels: list["Axes"]) -> None:
        figure.suptitle(title, fontsize=FONT_SIZE, wrap=True)
        for axes, (panel_title, panel_marks) in zip(panels, marks.items(), strict=True):
            if is_paired:
                axes.axvline(0, color=GREY, linewidth=0.8)
                axes.xaxis.set_major_formatter(_short_tick)
            for row, panel_mark in enumerate(panel_marks):
                is_mean = len(datasets) > 1 and row == len(datasets)
                paint_mark(axes, row, panel_mark, "D" if is_mean else "o")
            name_rows(axes, names)
            axes.locator_params(axis="x", nbins=3)
            axes.set_title(short(panel_title), fontsize=FONT_SIZE, pad=3)

    grid = PanelGrid(
        count=len(marks),
        least_width=max(0.8, text_width([short(name) for name in marks])),
        height=0.35 + ROW_HEIGHT * len(names),
        side_margin=text_width([short(name) for name in names]),
        top_margin=0.4,
        note=phrases.sentences(
            "Lines are 95% intervals over the folds.",
            note,
            "" if dataset else phrases.coverage(study, metric),
        ),
    )
    return grid.plot(paint, width, share_axes=True)


def _short_tick(value: float, _position: float) -> str:
    """A tick's label without trailing zeros, for which a narrow panel has no room."""
    return f"{value + 0.0:g}".replace("-", "−")  # Adding 0.0 turns −0.0 into 0.0.


class _ScoreEstimates(NamedTuple):
    """What `scores` plots, by data set and then by method, with its title and a note on pairing."""

    estimates: dict[str, dict[str, Estimate]]
    title: str
    note: str


def _score_estimates(study: Study, metric: Metric, rows: list[Record]) -> _ScoreEstimates:
    """Each method's difference from the baseline, on each data set that ``rows`` cover.

    If no method was tested on all those sets, it gives the scores themselves, with an empty note.
    """
    task = rows[0]["task"]
    datasets = distinct_values(rows, "dataset")
    scale = phrases.scale_of(metric, task)
    differences = {name: differences_from_baseline(study, name, metric) for name in datasets}
    tested = [
        method
        for method in study.methods
        if all(method in by_method for by_method in differences.values())
    ]
    estimates: dict[str, dict[str, Estimate]] = {name: {} for name in datasets}
    if not tested:
        for row in rows:
            score = estimate_of(study, row["dataset"], row["method"], metric.name)
            estimates[row["dataset"]][row["method"]] = score.scaled(scale)
        return _ScoreEstimates(estimates, f"Test {phrases.heading(metric, task)}", "")

    unit = " (points)" if phrases.in_percent(metric, task) else ""
    scales = dict.fromkeys(datasets, scale)
    baselines = {name: estimate_of(study, name, study.baseline, metric.name) for name in datasets}
    # Numeric targets have different units, so on one axis they are shares of the baseline's score.
    has_mixed_units = has_units(metric, task) and len(datasets) > 1
    if has_mixed_units and all(baseline.mean != 0 for baseline in baselines.values()):
        unit = ", as a percentage of that"
        scales = {name: 100 / baseline.mean for name, baseline in baselines.items()}
    for name in datasets:
        estimates[name] = {
            method: differences[name][method].scaled(scales[name]) for method in tested
        }

    measured = short(phrases.heading(metric, task).removesuffix(" (%)"))
    title = f"Test {measured} minus that of {short(phrases.baseline(study))}{unit}"
    better = "Right" if metric.higher_is_better else "Left"
    note = f"{better} of 0 is better."
    if metric in study.metrics:  # Only these are tested.
        note += " Filled circles are significant after Holm's correction."
    return _ScoreEstimates(estimates, title, note)


def ranks(study: Study, metric: Metric, ranking: Ranking, width: float | None) -> Plot:
    """The methods' mean ranks, each with a line as long as Nemenyi's critical difference."""
    styles = method_styles(study)
    critical = ranking.critical_difference
    n_methods = len(ranking.ranks)

    def paint(figure: "Figure", panels: list["Axes"]) -> None:
        (axes,) = panels
        for row, (name, rank) in enumerate(ranking.ranks.items()):
            mark = Mark(rank, rank - critical / 2, rank + critical / 2, styles[name]["color"])
            paint_mark(axes, row, mark, styles[name]["marker"])
        # No method whose line reaches this band differs significantly from the first.
        first = min(ranking.ranks.values())
        axes.axvspan(first - critical / 2, first + critical / 2, color="#F0F0F0", zorder=0)
        name_rows(axes, list(ranking.ranks))
        axes.set_xticks(range(1, n_methods + 1, math.ceil(n_methods / 8)))
        axes.set_xlabel("mean rank (1 is best)")
        values = axes.secondary_yaxis("right")
        values.set_yticks(range(n_methods), [f"{rank:.2f}" for rank in ranking.ranks.values()])
        values.tick_params(length=0)
        values.spines["right"].set_visible(False)
        title = f"Ranks by test {short(metric.name)} on {ranking.datasets} data sets"
        figure.suptitle(title, fontsize=FONT_SIZE, wrap=True)

    note = phrases.sentences(
        f"Each line is as long as the critical difference, {critical:.2f} (Nemenyi's test, 5%). "
        "Methods whose lines do not overlap differ significantly. "
        f"Friedman's p is {ranking.p_value:.2g}.",
        phrases.coverage(study, metric),
    )
    height = 0.7 + ROW_HEIGHT * n_methods
    return PanelGrid(count=1, least_width=1, height=height, note=note).plot(paint, width)


def against_size(
    study: Study, metric: Metric, dataset: str | None, width: float | None, *, note: bool = True
) -> Plot:
    """A panel for each data set, with each method's mean size and score as a labelled point."""
    datasets = distinct_values(study.results, "dataset") if dataset is None else [dataset]

    def paint(figure: "Figure", panels: list["Axes"]) -> None:
        labels = {
            axes: _paint_size_panel(axes, study, metric, name)
            for axes, name in zip(panels, datasets, strict=True)
        }
        label_points(figure, labels)

    # Many panels must be small to fit a page, though labels then have less room.
    least_width, height = (3.0, 2.1) if len(datasets) <= 8 else (2.3, 1.75)
    if len(datasets) == 1:
        height = 2.6
    words = size_note(study, metric) if note else ""
    grid = PanelGrid(count=len(datasets), least_width=least_width, height=height, note=words)
    return grid.plot(paint, width)


def size_note(study: Study, metric: Metric) -> str:
    """The note that says how to read the chart from `against_size`."""
    has_unpruned = any(UNPRUNED in by_method for by_method in folds_of(study).values())
    has_frontier = metric.kind == "error" and has_unpruned
    has_other_models = any(row["leaves"] is None for row in study.results)
    return phrases.sentences(
        "Vertical lines are 95% intervals over the folds, and may run off a panel.",
        "The grey steps are the frontier: the least error of any pruning of at most that size."
        if has_frontier
        else "",
        "Dashed lines are models that are not one tree." if has_other_models else "",
    )


def _paint_size_panel(axes: "Axes", study: Study, metric: Metric, dataset: str) -> list[PointLabel]:
    """Paint one data set's points and frontier, and return the labels that the points need."""
    on_dataset = [row for row in study.results if row["dataset"] == dataset]
    task = on_dataset[0]["task"]
    scale = phrases.scale_of(metric, task)
    rows = [row for row in on_dataset if row[metric.name] is not None]
    sizes = [row["leaves"] for row in rows if row["leaves"] is not None] or [1]
    # The axis is logarithmic, so one factor leaves equal margins on both sides.
    left_edge, right_edge = min(sizes) / 1.6, max(sizes) * 1.6

    labels = _paint_scores(axes, study, metric, rows, scale, right_edge)
    if labels:
        _crop_to_points(axes, labels)
    unpruned_folds = folds_of(study)[dataset].get(UNPRUNED)
    if metric.kind == "error" and unpruned_folds:
        _paint_frontier(axes, unpruned_folds, scale, right_edge)

    log_x(axes, right_edge / left_edge)
    y_title = short(phrases.heading(metric, task))
    axes.set(xlim=(left_edge, right_edge), xlabel="leaves", ylabel=y_title)
    axes.set_title(short(dataset), fontsize=FONT_SIZE, pad=3)
    return labels


def _paint_scores(
    axes: "Axes", study: Study, metric: Metric, rows: list[Record], scale: float, right_edge: float
) -> list[PointLabel]:
    """Paint each result's score with its interval, and return a label for each.

    A model that is not one tree has no size, so it is a dashed line across the panel.
    """
    styles = method_styles(study)
    labels = []
    for row in rows:
        style = styles[row["method"]]
        score = estimate_of(study, row["dataset"], row["method"], metric.name).scaled(scale)
        x = row["leaves"]
        if x is None:
            axes.axhline(score.mean, color=style["color"], linestyle="--", linewidth=0.8)
            x = right_edge / 1.1  # Its interval and label go just inside the panel.
        else:
            axes.plot(x, score.mean, markersize=4, zorder=5, **style)
        interval = score.interval
        axes.plot([x, x], interval, color=style["color"], linewidth=0.8, alpha=0.35, gid="interval")
        labels.append(PointLabel(x, score.mean, short(row["method"]), style["color"]))
    return labels


def _crop_to_points(axes: "Axes", points: list[PointLabel]) -> None:
    """Narrow the y axis, so that neither margin is taller than the range of the points.

    Long intervals then run off the panel. Shown whole, they would squeeze the points together.
    """
    lowest = min(point.y for point in points)
    highest = max(point.y for point in points)
    bottom, top = axes.get_ylim()
    margin = highest - lowest
    if margin == 0:  # The points are level, so take a margin that crops nothing.
        margin = top - bottom
    axes.set_ylim(max(bottom, lowest - margin), min(top, highest + margin))


def _paint_frontier(axes: "Axes", folds: list[Record], scale: float, right_edge: float) -> None:
    """Paint the frontier as grey steps, and extend the y axis down to its least error.

    The top of the axis stays, since the large errors of tiny trees would flatten all the rest.
    """
    bottom, top = axes.get_ylim()
    sizes, errors = _mean_frontier(folds, right_edge)
    axes.step(sizes, scale * errors, where="post", c="#AAAAAA", lw=1.2, zorder=0)
    margin = 0.05 * (top - bottom)
    axes.set_ylim(min(bottom, scale * errors.min() - margin), top)


def _mean_frontier(folds: list[Record], largest_size: float) -> tuple[Floats, Floats]:
    """Sizes, and at each the mean over folds of the least error with at most so many leaves."""
    sizes = np.unique(np.geomspace(1, largest_size + 1, 200).round())
    errors = []
    for fold in folds:
        fold_sizes, fold_errors = np.array(fold["frontier"])
        last_that_fits = np.searchsorted(fold_sizes, sizes, side="right") - 1
        errors.append(fold_errors[last_that_fits])
    return sizes, np.mean(errors, axis=0)
