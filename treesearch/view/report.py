"""A study as one self-contained web page."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple, Unpack

import jinja2
import pandas as pd
from attrs import evolve, frozen

from treesearch.core.display import printable
from treesearch.data import datasets
from treesearch.data.dataset import Dataset
from treesearch.fitting.rows import HOLDOUT_SHARE
from treesearch.growing.choice import default_grower
from treesearch.io.files import PathLike, check_writable, write_files
from treesearch.metrics.metric import Metric
from treesearch.pruning.method import Method
from treesearch.study import phrases, tables
from treesearch.study.design import Record
from treesearch.study.grid import strategy_grid
from treesearch.study.results import Study
from treesearch.study.runner import Running
from treesearch.study.store import versions
from treesearch.study.summary import distinct_values, listed, metric_named
from treesearch.view import bias_plot, study_plots
from treesearch.view.charts import Plot
from treesearch.view.colours import METHOD_COLOURS
from treesearch.view.drawing import Drawing
from treesearch.view.explorer.page import page_of, security_policy
from treesearch.view.figures import (
    figure_of,
    has_trees,
    method_colours,
    methods_that_ran,
    on_the_led_domain,
    sample_of,
    search_figure,
    without_search_warnings,
)
from treesearch.view.findings import Finding, Subject, findings
from treesearch.view.panels import PAGE_WIDTH
from treesearch.view.search_set import gather_searches
from treesearch.view.study_marks import method_styles

_FRONTIER_CAVEAT = (
    "The frontier is that of the trained tree, averaged over the folds. It is chosen on the test "
    "rows, so it is optimistic. A method can still fall below it, by grafting, by starting from "
    "the grown tree, or by merging leaves for missing values."
)
_BIAS_WORDS = (
    "A method's bias is its tendency to prune too little or too much. The optimum is the smallest "
    "most accurate pruning of the method's own starting tree, found on the test fold itself. An "
    "optimum found on a small test fold is too small and too accurate by construction, so these "
    "figures overstate under-pruning and excess error.",
    "Most methods search for the tree of highest f, which is the method's own score for a whole "
    "tree, such as minus its estimated errors. The strategy's part of the excess is what a method "
    "lost or gained by missing the best f, and the evaluation's part is how far the tree of best f "
    "lies from the optimum. Other methods score only single cuts. Their excess is that of the best "
    "tree that they passed, plus the loss in selecting another.",
    "Those four parts are measured with cuts alone. Grafting (putting a branch in its parent's "
    "place), rewriting, a teacher and last steps each get the change that they make to the error.",
)
_LEAST_SCALE = 0.85
"""How far a picture may shrink on a narrow screen. Past that it scrolls, to stay legible."""


class _Picture(NamedTuple):
    """An SVG element, and the least width in points at which it can be read."""

    svg: str
    least_width: int


@frozen
class _Section:
    title: str
    paragraphs: Sequence[str] = ()
    pictures: Sequence[_Picture] = ()
    tables: Sequence[tables.TextTable] = ()


@frozen
class _SearchPage:
    """A page from `explore` inside the report.

    Attributes:
        anchor: With a hyphen and a method's position, the address that opens its search.
        dataset: What its tree was grown on.
        methods: The names of its methods, in order.
        html: Its text, which is empty if it could not be made.
        caption: What it shows.
    """

    anchor: str
    dataset: str
    methods: list[str]
    html: str
    caption: str

    def links(self, finding: Finding) -> list[tuple[str, str]]:
        """The address and name of each of its searches that a finding is about."""
        if finding.is_of_led_domain != (self.anchor == "led"):
            return []
        return [
            (f"{self.anchor}-{position}", method)
            for position, method in enumerate(self.methods)
            if Subject(method, self.dataset) in finding.subjects
        ]


def write_report(study: Study, path: PathLike, **running: Unpack[Running]) -> None:
    """Write a study's findings, tables and pictures as one HTML file, atomically.

    For pruning methods this also runs `led_study`, and includes pages from `explore`. The report
    holds no rows of the data.

    Args:
        study: From `compare`.
        path: The file to write.
        **running: As for `compare`.
    """
    check_writable(path)
    write_files({path: report_html(study, **running)})


def report_html(study: Study, **running: Unpack[Running]) -> str:
    """The text of the file that `write_report` writes."""
    led = on_the_led_domain(study, **running)
    sample = sample_of(study)
    sections = list(_score_sections(study))
    if methods_that_ran(study):
        sections += _bias_sections(study, led)
    sentences = list(findings(study, led))
    pages = []
    if sample is not None:
        sections.append(_grid_section(sample, study.seed))
        sections.append(_Section("A search graph", (), _pictures(search_figure(study, sample))))
        methods = methods_that_ran(study, sample.name)
        pages.append(_search_page("explore", study, methods, sample, sentences))
    if led is not None and any(finding.is_of_led_domain for finding in sentences):
        digits = evolve(datasets.led(500, seed=study.seed), name="led")
        pages.append(_search_page("led", study, methods_that_ran(led), digits, sentences))

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        study=study,
        setting=phrases.setting(study),
        subject="combination rules" if study.bounds else "pruning methods",
        findings=sentences,
        pages=pages,
        policy=security_policy(),
        failures=[*study.failures, *(led.failures if led else ())],
        sections=sections,
        versions=versions(),
    )


def _pictures(*figures: Plot | Drawing | None) -> list[_Picture]:
    """Those of the figures that exist, ready to stand in the page."""
    pictures = []
    for figure in figures:
        if figure is not None:
            document = figure.render().decode()
            svg = document[document.index("<svg") :]
            width = float(re.findall(r'width="([\d.]+)pt"', svg)[0])
            pictures.append(_Picture(svg, round(_LEAST_SCALE * width)))
    return pictures


def _score_sections(study: Study) -> Iterator[_Section]:
    """The results, the ranks, and each metric against size."""
    if not study.results:
        return
    # Many panels go side by side, as in a wide figure of a paper.
    n_panels = len(study.methods) if len(study.datasets) > 1 else 1
    width = PAGE_WIDTH if n_panels > 7 else None
    differences = [study_plots.scores(study, metric, None, width) for metric in study.metrics]
    results = [tables.by_method(study), *tables.by_dataset(study)]
    yield _Section("Results", (), _pictures(*differences), results)
    if study.ranking is not None:
        ranks = [figure_of(study, "ranks", metric) for metric in study.metrics]
        yield _Section("Ranks", (), _pictures(*ranks))
    if tables.has_effort(study):
        picture = _pictures(figure_of(study, "effort", study.metrics[0]))
        yield _Section("Shortfall against effort", (), picture, [tables.effort(study)])
    if has_trees(study):
        for metric in study.metrics:
            if metric.kind != "error":
                yield _size_section(study, metric, f"{metric.name} against size")
        yield _size_section(study, metric_named(study, "error"), "Error against size")


def _size_section(study: Study, metric: Metric, title: str) -> _Section:
    """A picture for each data set, so that a narrow screen can stack them."""
    panels = [
        study_plots.against_size(study, metric, dataset, None, note=False)
        for dataset in distinct_values(study.results, "dataset")
    ]
    words = study_plots.size_note(study, metric)
    if metric.kind == "error":
        words += f" {_FRONTIER_CAVEAT}"
    return _Section(title, [words], _pictures(*panels))


def _bias_sections(study: Study, led: Study | None) -> Iterator[_Section]:
    """The bias against each test fold's optimum, and against the true one of the LED domain."""
    styles = method_styles(study)
    summary = tables.bias(study, "Against the test fold's optimum")
    picture = bias_plot.bias(study, styles, None, None)
    yield _Section(
        "Bias", _BIAS_WORDS, _pictures(picture), [summary, *tables.bias_by_dataset(study)]
    )
    if led is None or not led.results:
        return
    words = (
        "The noisy LED digits domain has a known distribution, so errors are exact and the "
        f"optimum is the true one. The methods ran on {led.protocol}."
    )
    absent = [name for name in methods_that_ran(study) if name not in led.methods]
    if absent:
        words += f" Left out for a teacher, last steps or another task: {listed(absent)}."
    picture = bias_plot.bias(led, styles, None, None)
    summary = tables.bias(led, "Against the true optimum")
    yield _Section("Bias on the LED domain", [words], _pictures(picture), [summary])


def _grid_section(data: Dataset, seed: int) -> _Section:
    """Every strategy with every evaluation, on one tree."""
    task = "regression" if data.schema.is_regression else "classification"
    pairings = strategy_grid(data, seed=seed).to_dict("records")
    rows = [_grid_row(pairing, task) for pairing in pairings]
    header = ["evaluation: strategy", "f reached", "states visited", "leaves", "test error", "note"]
    words = (
        f"Any-depth pruning of one tree, from one split of {len(data)} rows of {data.name}. Each "
        "evaluation has its own f, and a higher f is better."
    )
    return _Section("Strategies and evaluations", [words], (), [tables.TextTable("", header, rows)])


def _grid_row(pairing: Record, task: str) -> list[str]:
    """The cells for one evaluation with one strategy. A pairing that was refused has no leaves."""
    name = f"{pairing['evaluation']}: {pairing['strategy']}"
    if pd.isna(pairing["leaves"]):
        refusal = (
            "needs an f of whole trees" if "global f" in pairing["note"] else "too many states"
        )
        return [name, "", "", "", "", refusal]
    return [
        name,
        "" if pd.isna(pairing["value"]) else f"{pairing['value']:.2f}",
        f"{pairing['visited']:,}",
        str(pairing["leaves"]),
        phrases.error_words(pairing["error"], task),
        "stopped on its budget" if pairing["note"] else "",
    ]


def _search_page(
    anchor: str, study: Study, methods: dict[str, Method], data: Dataset, sentences: list[Finding]
) -> _SearchPage:
    """A page that shows the methods' searches on one tree, grown on ``data``.

    If not all fit, it prefers methods that make moves, and then those of the earliest findings.
    """

    def sort_key(name: str) -> list[bool]:
        makes_no_moves = not methods[name].operators
        unmentioned = [Subject(name, data.name) not in finding.subjects for finding in sentences]
        return [makes_no_moves, *unmentioned]

    by_mention = sorted(methods, key=sort_key)
    shown, omitted = by_mention[: len(METHOD_COLOURS)], by_mention[len(METHOD_COLOURS) :]
    train, holdout = data.split(HOLDOUT_SHARE, seed=study.seed)
    tree = default_grower(data.schema)(train)
    chosen = {name: methods[name] for name in shown}
    with without_search_warnings():
        try:
            searches = gather_searches(tree, chosen, train, holdout, "error")
            searches = evolve(searches, colours=method_colours(study, shown))
            page = page_of(searches, start_code=None, with_rows=False)
        except Exception as error:  # A user's method may fail on this tree; the report goes on.
            return _SearchPage(anchor, data.name, [], "", f"No search is shown: {error}")
    caption = (
        f"One tree, grown on {len(train):,} rows of {data.name} and scored on {len(holdout):,} "
        "others. It shows how each method moves; the figures above are means over other trees."
    )
    if omitted:
        caption += f" There is no room for {listed([phrases.called(name) for name in omitted])}."
    return _SearchPage(anchor, data.name, shown, page.html, caption)
