"""Size against score, for the models that a compression weighed."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treesearch.metrics.metric import Metric, as_loss

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from treesearch.view.charts import Plot

_BAND = 1.3
"""The curve keeps the best model in each band of sizes this wide."""


class Point(NamedTuple):
    """A model that was tried. ``error`` is the curve's metric on the validation rows."""

    nodes: int
    trees: int
    error: float


class SizeCurve(tuple[Point, ...]):
    """Named tuples of ``nodes``, ``trees`` and ``error``, by rising size.

    Attributes:
        metric: The name of what ``error`` measures.
        chosen: The point that was returned, or None if that is the large model and has no score.
        own: The large model's score, or None if it has seen the rows.
        standard_errors: Those of the points' scores, or NaN for a metric that is no sum over rows.
    """

    metric: str = "error"
    chosen: Point | None = None
    own: float | None = None
    standard_errors: tuple[float, ...] | None = None

    def to_frame(self) -> "pd.DataFrame":
        """A row for each model."""
        import pandas as pd

        table = pd.DataFrame(list(self), columns=["nodes", "trees", self.metric])
        if self.standard_errors is not None:
            table["standard_error"] = self.standard_errors
        return table.assign(chosen=[point == self.chosen for point in self])

    def plot(self) -> "Plot":
        """A chart of the curve, to `save` or to show in a notebook."""
        from treesearch.view.charts import Plot, log_x, short
        from treesearch.view.colours import BLUE, GREY, RED

        nodes, _, scores = zip(*self, strict=True)

        def paint(figure: "Figure") -> None:
            axes = figure.subplots()
            axes.plot(nodes, scores, ".-", color=BLUE)
            if self.standard_errors is not None:
                errors = np.array(self.standard_errors)
                band = scores - errors, scores + errors
                axes.fill_between(nodes, *band, color=BLUE, alpha=0.15, label="one standard error")
            if self.own is not None:
                axes.axhline(self.own, color=GREY, linestyle="--", label="the large model")
            if self.chosen is not None:
                chosen = self.chosen
                label = f"chosen: {chosen.nodes:,} nodes"
                axes.plot(chosen.nodes, chosen.error, "o", color=RED, markersize=8, label=label)
            if self.own is not None or self.chosen is not None:
                axes.legend(frameon=False)
            log_x(axes, nodes[-1] / nodes[0])
            rows = "validation rows" if self.own is not None else "rows that the large model saw"
            axes.set(xlabel="nodes", ylabel=f"{short(self.metric)} on {rows}")

        return Plot((5.5, 3.4), paint)


def size_curve(
    tried: Mapping[Point, float],
    metric: Metric,
    chosen: Point | None,
    whole: Point | None,
    large_score: float | None,
) -> SizeCurve:
    """The best point tried in each band of sizes, with the chosen one and the large model.

    ``whole`` is the large model's point. ``tried`` has the standard error of every point.
    """

    def band(point: Point) -> int:
        return int(math.log(point.nodes, _BAND))

    worst_first = sorted(
        (point for point in tried if point != whole),
        key=lambda point: -as_loss(metric, point.error),
    )
    # A later point replaces an earlier one of the same band or size.
    by_band = {band(point): point for point in worst_first}
    if chosen is not None:
        by_band[band(chosen)] = chosen
    by_size = {point.nodes: point for point in by_band.values()}
    for point in (whole, chosen):
        if point is not None:
            by_size[point.nodes] = point
    curve = SizeCurve(sorted(by_size.values()))
    curve.metric = metric.name
    curve.chosen = chosen
    curve.own = large_score
    curve.standard_errors = tuple(tried[point] for point in curve)
    return curve
