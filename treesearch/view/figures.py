"""The figures of a study's report, each by itself."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Unpack

import numpy as np

from treesearch.core.errors import (
    BudgetWarning,
    MethodError,
    check_choice,
    check_number,
    suggestion,
)
from treesearch.data.dataset import Dataset
from treesearch.fitting.rows import HOLDOUT_SHARE
from treesearch.growing.choice import default_grower
from treesearch.metrics.metric import Metric
from treesearch.pruning.goals import SizeWarning
from treesearch.pruning.method import Method
from treesearch.pruning.space import count_prunings
from treesearch.study.methods import led_study
from treesearch.study.phrases import called
from treesearch.study.results import Study, slug
from treesearch.study.runner import Running
from treesearch.study.summary import distinct_values, listed, metric_named
from treesearch.tree.tree import Tree
from treesearch.view import bias_plot, study_plots
from treesearch.view.charts import Plot
from treesearch.view.colours import METHOD_COLOURS
from treesearch.view.drawing import Drawing
from treesearch.view.effort_plot import against_effort
from treesearch.view.spaces import draw_methods_in_space
from treesearch.view.study_marks import method_styles

_NEEDS = {
    "scores": "a result",
    "ranks": "two methods on two data sets",
    "size": "a method that makes one tree",
    "bias": "a pruning method",
    "led-bias": "a pruning method for classes",
    "effort": "effort=True, and a search that has a shortfall",
    "search": "a pruning method and ten rows",
}
"""Each figure, with what a study must have for it."""
_OF_A_METRIC = ("scores", "ranks", "size")
_OF_A_DATASET = ("scores", "size", "bias", "effort", "search")
_MOST_PRUNINGS = 10
"""The size of the space in the search figure."""


def draw_study(
    study: Study,
    figure: str = "size",
    *,
    metric: str | None = None,
    dataset: str | None = None,
    width: float | None = None,
    **running: Unpack[Running],
) -> Plot | Drawing:
    """One of the report's figures, to save as PDF, SVG or PNG.

    Args:
        study: From `compare`.
        figure: "scores", as paired differences from the baseline on each set; "ranks", with the
            critical difference; "size" against score; "bias" against the test folds' optimum;
            "led-bias", which runs `led_study`; "effort", shortfall against the states scored; or
            "search", a small space with the methods' paths.
        metric: For the first three, one of the study's metrics; by default the first.
        dataset: Draw only this data set. It is not for "ranks" or "led-bias".
        width: A chart's width in inches. By default it is 3.3, one column of a paper, or 7 if the
            chart would then be taller than a page. It is not for "search".
        **running: As for `compare`.
    """
    check_choice("figure", figure, _NEEDS)
    if dataset is not None:
        if figure not in _OF_A_DATASET:
            raise MethodError(f"the figure {figure!r} is not of one data set; leave dataset= out")
        known = distinct_values(study.results, "dataset")
        if dataset not in known:
            raise MethodError(
                f"the study has no data set {dataset!r}; {suggestion(dataset, known)}"
            )
    if width is not None:
        if figure == "search":
            raise MethodError("the figure 'search' takes its own size; leave width= out")
        check_number("width", width, 2, 50)
    drawn = figure_of(study, figure, metric_named(study, metric), dataset, width, **running)
    if drawn is None:
        raise MethodError(f"the study has no figure {figure!r}, which needs {_NEEDS[figure]}")
    return drawn


def figure_of(
    study: Study,
    figure: str,
    metric: Metric,
    dataset: str | None = None,
    width: float | None = None,
    **running: Unpack[Running],
) -> Plot | Drawing | None:
    """As `draw_study`, but None if the study has no such figure."""
    if not study.results:
        return None
    if figure == "scores":
        return study_plots.scores(study, metric, dataset, width)
    if figure == "ranks":
        ranking = study.ranking_by(metric.name)
        return None if ranking is None else study_plots.ranks(study, metric, ranking, width)
    if figure == "size":
        return study_plots.against_size(study, metric, dataset, width) if has_trees(study) else None
    if figure == "effort":
        return against_effort(study, dataset, width)
    if figure == "search":
        data = sample_of(study, dataset)
        return None if data is None else search_figure(study, data)
    measured = study if figure == "bias" else on_the_led_domain(study, **running)
    if measured is None:
        return None
    return bias_plot.bias(measured, method_styles(study), dataset, width)


def every_figure(study: Study, **running: Unpack[Running]) -> dict[str, Plot | Drawing]:
    """The figures that a study has, by names fit for files. Some come once for each metric."""
    figures = {}
    for figure in _NEEDS:
        if figure in _OF_A_METRIC:
            for metric in study.metrics:
                figures[f"{figure}-{slug(metric.name)}"] = figure_of(study, figure, metric)
        else:
            figures[figure] = figure_of(study, figure, study.metrics[0], **running)
    return {name: drawn for name, drawn in figures.items() if drawn is not None}


def has_trees(study: Study) -> bool:
    """Whether any method's model is one tree, and so has a size."""
    return any(row.get("leaves") for row in study.results)


def methods_that_ran(study: Study, dataset: str | None = None) -> dict[str, Method]:
    """The pruning methods that have results, on any data set or on one."""
    ran = {row["method"] for row in study.results if dataset in (None, row["dataset"])}
    return {
        name: method
        for name, method in study.methods.items()
        if isinstance(method, Method) and name in ran
    }


def method_colours(study: Study, names: list[str]) -> list[str]:
    """The colours that some of a study's methods have in all its pictures."""
    styles = method_styles(study)
    return [styles[name]["color"] for name in names]


def on_the_led_domain(study: Study, **running: Unpack[Running]) -> Study | None:
    """A study on the LED domain of the methods that suit it, if the study is of classes.

    A teacher or a last step may be tied to the user's own features or classes, so methods that
    have one are left out.
    """
    has_classes = any(row["task"] == "classification" for row in study.results)
    methods = {
        name: method
        for name, method in methods_that_ran(study).items()
        if method.task != "regression" and not (method.teacher or method.finish)
    }
    return led_study(methods, seed=study.seed, **running) if methods and has_classes else None


def sample_of(study: Study, dataset: str | None = None) -> Dataset | None:
    """Up to 500 rows of one data set, for the figures of a single tree."""
    names = distinct_values(study.results, "dataset") if dataset is None else [dataset]
    usable = [
        name for name in names if methods_that_ran(study, name) and len(study.datasets[name]) >= 10
    ]
    if not usable:
        return None

    def suitability(name: str) -> tuple[int, int]:
        # Of the sets on which most methods ran, the first of 300 rows will do, or else the largest.
        return len(methods_that_ran(study, name)), min(len(study.datasets[name]), 300)

    data: Dataset = study.datasets[max(usable, key=suitability)]
    shuffled = np.random.default_rng(study.seed).permutation(len(data))
    return data.take(shuffled[:500])


@contextmanager
def without_search_warnings() -> Iterator[None]:
    """Silence warnings about a tree that is only grown to illustrate a study."""
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        warnings.simplefilter("ignore", SizeWarning)
        yield


def search_figure(study: Study, data: Dataset) -> Drawing:
    """A picture of all the prunings of a small tree, with the path that each method takes.

    Notes under it name the methods that are not drawn, and say why.
    """
    train, holdout = data.split(HOLDOUT_SHARE, seed=study.seed)
    tree = _top_of(default_grower(data.schema)(train))
    methods = methods_that_ran(study, data.name)
    searching = [name for name, method in methods.items() if method.operators]
    regrowing = [name for name in searching if "folds" in methods[name].needs]
    taught = [name for name in searching if methods[name].teacher and name not in regrowing]
    drawable = [name for name in searching if name not in (*regrowing, *taught)]
    # A user's own methods, which the study knows by other names than theirs, go first.
    drawable.sort(key=lambda name: methods[name].name == name)
    drawn, surplus = drawable[: len(METHOD_COLOURS)], drawable[len(METHOD_COLOURS) :]

    notes = [f"The prunings of the top of a tree grown on {data.name}."]
    omissions = {
        "for making no moves": [called(name) for name in methods if name not in searching],
        "for growing more trees on folds": regrowing,
        "for searching on a teacher's rows": taught,
        f"since only {len(METHOD_COLOURS)} paths can be told apart": surplus,
    }
    notes += [f"Not drawn, {why}: {listed(names)}." for why, names in omissions.items() if names]
    paths = {name: methods[name] for name in drawn}
    with without_search_warnings():
        try:
            colours = method_colours(study, drawn)
            return draw_methods_in_space(tree, paths, colours, train, holdout, notes)
        except Exception as error:  # A user's method may fail on this tree; the report goes on.
            notes.append(f"No path is drawn: {error}")
            return draw_methods_in_space(tree, {}, [], train, holdout, notes)


def _top_of(tree: Tree) -> Tree:
    """The tree, cut back until it has few enough prunings to draw them all.

    Each cut is at the twig (a split with only leaves under it) that has the least weight of rows.
    """
    while count_prunings(tree) > _MOST_PRUNINGS:
        twigs = np.flatnonzero(tree.is_twig)
        lightest = twigs[tree.n[twigs].argmin()]
        tree = tree.cut_at(tree.ids == tree.ids[lightest])
    return tree
