"""Size against score: where each method went, and the best that it could have reached."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from attrs import evolve, frozen

from treesearch.core.errors import LimitError, MethodError
from treesearch.core.local import BottomUp
from treesearch.core.values import Floats
from treesearch.data.dataset import Data
from treesearch.metrics.metric import MetricLike
from treesearch.pruning.evaluations import Evaluation, LeafCost
from treesearch.pruning.method import Method
from treesearch.pruning.near_best import near_best
from treesearch.pruning.prune import evidence_for
from treesearch.pruning.space import TreeSpace
from treesearch.view.charts import Plot, log_x, short
from treesearch.view.colours import GREY, HALO, PALE
from treesearch.view.scoring import BestBySize, f_frontier
from treesearch.view.search_set import (
    CommitteeState,
    MethodsOrResults,
    SearchSet,
    TreeOrSearches,
    gather_searches,
)
from treesearch.view.trails import Stop, Trail

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "osD^vP"


class _Band(NamedTuple):
    """A range of f, and what the legend calls it."""

    low: float
    high: float
    title: str


@frozen
class _VerticalAxis:
    """What is plotted against size. ``value_at`` gives it for one stop of a trail."""

    title: str
    value_at: Callable[[Trail, Stop], float | None]
    frontier: BestBySize | None = None
    frontier_title: str = "best pruning of each size"
    higher_is_better: bool = True
    band: _Band | None = None


def draw_landscape(
    tree: TreeOrSearches,
    methods: MethodsOrResults = (),
    *,
    train: Data | None = None,
    holdout: Data | None = None,
    metric: MetricLike = "error",
    evaluation: Evaluation | None = None,
    within: float | None = None,
) -> Plot:
    """Size against a metric or an f, with the exact frontier and each method's trail.

    The frontier counts missing values in fractions, and has only prunings. So a trail can cross it
    where a method grafts or rewrites, or where predictions merge leaves for missing values.

    Args:
        tree: The tree; or, without methods, one or several traced searches.
        methods: Up to six names, `Method` objects or results of `prune`, or a mapping from names.
        train: The training rows, for methods that need them.
        holdout: Likewise, the holdout. The trees are scored on it, or else on the training rows.
        metric: What they are scored by. It does not change the methods. See `metric`.
        evaluation: Plot this f in place of the metric. A `LeafCost` has a frontier.
        within: With a `LeafCost`, shade the band of f that holds the prunings of `near_best`.

    >>> import treesearch as ts
    >>> train, holdout = ts.datasets.load("wine").split()
    >>> draw_landscape(ts.grow(train), ["rep", "pep"], holdout=holdout, metric="brier")
    Plot(size=(8.0, 4.5))
    """
    searches = gather_searches(tree, methods, train, holdout, metric)
    vertical = _default_axis(searches) if evaluation is None else _f_axis(searches, evaluation)
    if within is not None:
        vertical = evolve(vertical, band=_near_best_band(searches, evaluation, within))
    points = [_points(trail, vertical) for trail in searches.trails]
    return Plot((8.0, 4.5), lambda figure: _paint(figure, searches, points, vertical))


def _default_axis(searches: SearchSet) -> _VerticalAxis:
    """The metric for searches over trees, and for any others their own f."""
    scorer = searches.scorer
    if scorer is None or searches.evidence is None:
        return _VerticalAxis("f", _value_in_search)
    tree = searches.evidence.tree
    scale = 100.0 if scorer.in_percent else 1.0
    sizes, scores = scorer.frontier(tree)
    return _VerticalAxis(
        title=f"{scorer.title} (%)" if scorer.in_percent else scorer.title,
        value_at=lambda _, stop: scale * scorer.score(stop.tree),
        frontier=BestBySize(sizes, scale * scores),
        frontier_title=scorer.frontier_title(tree).replace(", ", ",\n"),
        higher_is_better=scorer.metric.higher_is_better,
    )


def _value_in_search(trail: Trail, stop: Stop) -> float | None:
    """The search's own f at a stop, or None where it is not to be plotted."""
    if stop.size == 0 and isinstance(stop.state, CommitteeState):
        return None  # The empty committee's f is a very low stand-in, which would flatten the rest.
    return trail.value(stop)


def _f_axis(searches: SearchSet, evaluation: Evaluation) -> _VerticalAxis:
    """The f that an evaluation gives each tree, whatever f the searches used."""
    if searches.evidence is None:
        raise MethodError("evaluation= scores trees; leave it out for any other search")
    start = searches.evidence
    method = Method((), evaluation, BottomUp())  # It is never run; it only says what rows f needs.
    evidence = evidence_for(method, start.tree, start.train, start.holdout)
    space = TreeSpace((), evaluation, evidence)
    if "value" not in space.offers:
        raise MethodError(f"{evaluation!r} scores moves, and has no f to plot; give a LeafCost")
    return _VerticalAxis(
        title="f",
        value_at=lambda _, stop: space.value(stop.tree),
        frontier=f_frontier(evaluation, evidence),
    )


def _near_best_band(searches: SearchSet, evaluation: Evaluation | None, within: float) -> _Band:
    """The range of f within a margin of the best pruning's, with how many prunings it holds."""
    start = searches.evidence
    if start is None or not isinstance(evaluation, LeafCost):
        raise MethodError("within= is a margin of f, so it needs evaluation=, a LeafCost")
    near = near_best(start.tree, evaluation, within, train=start.train, holdout=start.holdout)
    title = f"within {within:g} of the best pruning"
    with suppress(LimitError):  # The band is exact even where its prunings cannot be counted.
        count = near.count()
        # The count may be too large for a float.
        number = f"{count:,}" if count < 10**9 else f"{Decimal(count):.1e}"
        noun = "prunings" if count > 1 else "pruning"
        title += f"\n({number} {noun})"
    return _Band(near.best - within, near.best, title)


def _points(trail: Trail, vertical: _VerticalAxis) -> Floats:
    """An array with a row for each stop: its size, and its value or NaN."""
    rows = []
    for stop in trail.stops:
        rows.append((stop.size, vertical.value_at(trail, stop)))
    return np.array(rows, dtype=np.float64)


def _paint(
    figure: Figure, searches: SearchSet, points: list[Floats], vertical: _VerticalAxis
) -> None:
    """Paint the frontier, each trail through its points, and the legend."""
    axes = figure.subplots()
    largest_sizes = [trail_points[:, 0].max() for trail_points in points]
    if vertical.frontier is not None:
        axes.plot(*vertical.frontier, color=PALE, linewidth=4, label=vertical.frontier_title)
        largest_sizes.append(vertical.frontier.sizes.max())
    if vertical.band is not None:
        axes.axhspan(vertical.band.low, vertical.band.high, color=HALO, zorder=0)
        # The legend lists only lines, so an empty line stands for the band.
        axes.plot([], [], color=HALO, linewidth=8, label=vertical.band.title)
    for index, trail in enumerate(searches.trails):
        _paint_trail(axes, trail, points[index], index, searches.colours[index])

    if searches.evidence is None:
        axes.locator_params(axis="x", integer=True)
    else:
        log_x(axes, max(largest_sizes, default=1.0))
        _crop(axes, searches.trails, points, vertical)
        if points:
            axes.annotate("start", points[0][0], (5, 4), textcoords="offset points", color=GREY)
    if any(_has_rewrites(trail) for trail in searches.trails):
        axes.plot([], [], ":", color=GREY, label="a move that rewrites")
    axes.set(xlabel=searches.size_title, ylabel=short(vertical.title))
    axes.grid(color="#EEEEEE")

    # By itself, matplotlib would leave out a method whose name starts with an underscore, so the
    # lines are listed here. It calls those that have no label "_child0" and so on.
    named = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in named]
    figure.legend(named, labels, loc="outside right upper", frameon=False)


def _crop(axes: Axes, trails: list[Trail], points: list[Floats], vertical: _VerticalAxis) -> None:
    """Leave out trees far smaller than any result, whose bad scores would flatten all the rest."""
    frontier = vertical.frontier
    if not trails or frontier is None:
        return
    best = frontier.scores.argmax() if vertical.higher_is_better else frontier.scores.argmin()
    sizes_to_show = [stop.size for trail in trails for stop in trail.way_to_end()]
    if vertical.band is not None:
        sizes_to_show += frontier.sizes[frontier.scores >= vertical.band.low].tolist()
    left_edge = 0.8 * min(frontier.sizes[best], *sizes_to_show)

    all_points = np.concatenate([*points, np.column_stack(frontier)])
    sizes, scores = all_points.T
    visible = scores[np.isfinite(scores) & (sizes >= left_edge)]
    if vertical.band is not None:
        visible = np.append(visible, [vertical.band.low, vertical.band.high])
    if len(visible) == 0 or visible.min() == visible.max():
        return
    margin = 0.08 * np.ptp(visible)
    axes.set_xlim(left_edge, 1.1 * sizes.max())
    axes.set_ylim(visible.min() - margin, visible.max() + margin)
    log_x(axes, sizes.max() / left_edge)
    if sizes.max() < 5 * left_edge:  # On so short an axis, `log_x` may put ticks at fractions.
        axes.locator_params(axis="x", integer=True)


def _is_rewritten(stop: Stop) -> bool:
    """Whether the move into a stop does more than simplify the state."""
    return stop.edge is not None and stop.edge.rewrites


def _has_rewrites(trail: Trail) -> bool:
    return any(_is_rewritten(stop) for stop in trail.stops[: trail.length])


def _paint_trail(axes: Axes, trail: Trail, points: Floats, index: int, colour: str) -> None:
    """Paint a trail's moves, its states and its result. Moves past the result are faint.

    ``index`` is its position among the trails, which decides its marker.
    """
    from matplotlib.collections import LineCollection

    reached = trail.stops[1 : trail.length]
    up_to_result = set(trail.way_to_end())
    line_styles = [":" if _is_rewritten(stop) else "-" for stop in reached]
    moves = LineCollection(
        [points[[stop.parent, at]] for at, stop in enumerate(reached, start=1)],
        colors=[(colour, 0.9 if stop in up_to_result else 0.3) for stop in reached],
        linestyles=line_styles if reached else "-",
        linewidths=1.4,
        zorder=3,
    )
    axes.add_collection(moves)

    on_way = points[: trail.length]
    off_way = points[trail.length :]
    dot_size = 7 if trail.length < 100 else 0
    axes.scatter(on_way[:, 0], on_way[:, 1], s=dot_size, color=colour, linewidths=0, zorder=3)
    axes.scatter(off_way[:, 0], off_way[:, 1], s=9, facecolors="none", edgecolors=colour, alpha=0.4)
    axes.plot(
        *points[trail.end],
        marker=_MARKERS[index],
        markersize=11 - index,  # Later markers are smaller, so equal results all stay visible.
        markeredgecolor="white",
        color=colour,
        label=short(trail.name),
        zorder=4,
    )
