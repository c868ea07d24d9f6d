"""A study's chart of how far each search fell short of the best f, against the states it scored.

A search's f is its own score for a state, which it tries to make as high as it can.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

from treesearch.study import phrases
from treesearch.study.results import Study
from treesearch.study.significance import Estimate
from treesearch.study.summary import (
    averaged_rows,
    distinct_values,
    estimate_of,
    listed,
    log_mean,
)
from treesearch.view.charts import Plot, log_x, short
from treesearch.view.colours import PALE
from treesearch.view.panels import FONT_SIZE, PanelGrid, PointLabel, label_points
from treesearch.view.study_marks import method_styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _EffortPoint(NamedTuple):
    """One method's means: the logarithm of the states it scored, and its shortfall in percent."""

    log_states: Estimate
    shortfall: Estimate


def against_effort(study: Study, dataset: str | None, width: float | None) -> Plot | None:
    """Each method as a labelled point with both its intervals, or None if none has a shortfall."""
    if dataset is None:
        rows, means = averaged_rows(study), study.overall
    else:
        rows = means = [row for row in study.results if row["dataset"] == dataset]
    drawn = [row for row in means if row.get("relative_shortfall") is not None]
    if not drawn:
        return None
    datasets = distinct_values(rows, "dataset")
    points = {name: _point_of(study, name, datasets) for name in distinct_values(drawn, "method")}
    styles = method_styles(study)

    def paint(figure: "Figure", panels: list["Axes"]) -> None:
        (axes,) = panels
        axes.axhline(0, color=PALE, linewidth=0.8, zorder=0)
        labels = []
        for name, (log_states, shortfall) in points.items():
            x, y = math.exp(log_states.mean), shortfall.mean
            low, high = shortfall.interval
            colour = styles[name]["color"]
            horizontal = [math.exp(end) for end in log_states.interval], [y, y]
            vertical = [x, x], [max(low, 0.0), high]
            for xs, ys in (horizontal, vertical):
                axes.plot(xs, ys, color=colour, linewidth=0.8, alpha=0.5, gid="interval")
            axes.plot(x, y, markersize=4, zorder=5, **styles[name])
            labels.append(PointLabel(x, y, short(name), colour))
        left_edge = min(label.x for label in labels) / 3
        right_edge = max(label.x for label in labels) * 3
        log_x(axes, right_edge / left_edge)
        axes.margins(y=0.12)
        if all(label.y == 0 for label in labels):
            axes.set_ylim(-0.12, 1)  # By default, half of the axis would be negative.
        axes.set(xlim=(left_edge, right_edge), xlabel="states scored", ylabel="shortfall (% of f)")
        title = datasets[0] if len(datasets) == 1 else f"Means over {len(datasets)} data sets"
        axes.set_title(short(title), fontsize=FONT_SIZE, pad=3)
        label_points(figure, {axes: labels})

    # A row's "reference" says what its shortfall is measured from, or else why it has none.
    references = " or ".join(f"the {name}" for name in distinct_values(drawn, "reference"))
    omitted = [
        f"{phrases.called(row['method'])} ({row['reference']})"
        for row in means
        if row["method"] not in points
    ]
    note = phrases.sentences(
        "Lines are 95% intervals over the folds. Each search is measured by its own score f, "
        f"from {references}.",
        f"Not drawn: {listed(omitted)}." if omitted else "",
        "" if dataset else phrases.coverage(study),
    )
    return PanelGrid(count=1, least_width=1, height=2.6, note=note).plot(paint, width)


def _point_of(study: Study, method: str, datasets: list[str]) -> _EffortPoint:
    log_states = [log_mean(study, name, method, "states") for name in datasets]
    shortfalls = [estimate_of(study, name, method, "relative_shortfall") for name in datasets]
    return _EffortPoint(Estimate.mean_of(log_states), Estimate.mean_of(shortfalls).scaled(100))
