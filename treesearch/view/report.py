"""A study as one self-contained web page."""

import warnings
from collections.abc import Iterator
from importlib import resources
from typing import Any, Unpack

import jinja2
import numpy as np
import pandas as pd
from attrs import frozen

from treesearch.core.errors import BudgetWarning
from treesearch.core.files import PathLike, check_writable, write_files
from treesearch.core.text import printable
from treesearch.data.dataset import Dataset
from treesearch.growing.choice import default_grower
from treesearch.pruning.from_data import HOLDOUT_SHARE
from treesearch.pruning.method import Method
from treesearch.pruning.space import count_prunings
from treesearch.study import tables
from treesearch.study.grid import strategy_grid
from treesearch.study.methods import led_study
from treesearch.study.results import Study
from treesearch.study.runner import Running
from treesearch.study.store import versions
from treesearch.view import plots
from treesearch.view.findings import findings
from treesearch.view.searches import draw_space

_OPTIMUM_CAVEAT = (
    "The optimum is the smallest most accurate pruning of the method's own starting tree, found on "
    "the test fold itself. An optimum found on a small test fold is too small and too accurate by "
    "construction, so these figures overstate under-pruning and excess error. The strategy's part "
    "is what a method lost or gained by missing the best f, and the evaluation's part is how far "
    "the best f lies from the best tree. Both are measured without grafts."
)


@frozen
class Section:
    title: str
    words: str
    pictures: list[str]
    tables: list[tables.TextTable]


def write_report(study: Study, path: PathLike, **running: Unpack[Running]) -> None:
    """Write a study's findings, tables and pictures as one HTML file, atomically.

    For pruning methods this also runs `led_study`, with the ``running`` options of `compare`.
    """
    check_writable(path)
    write_files({path: report_html(study, **running)})


def report_html(study: Study, **running: Unpack[Running]) -> str:
    ran = {row["method"] for row in study.results}
    methods = {
        name: m for name, m in study.methods.items() if isinstance(m, Method) and name in ran
    }
    has_classes = any(row["task"] == "classification" for row in study.results)
    for_classes = {name: m for name, m in methods.items() if has_classes and m.task != "regression"}
    truth = led_study(for_classes, seed=study.seed, **running) if for_classes else None
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    sections = [*_accuracy(study), *(_pruning(study, truth, methods) if methods else ())]
    return environment.from_string(template).render(
        study=study,
        setting=tables.setting(study),
        subject="pruning methods" if methods else "combination rules",
        findings=list(findings(study, truth)),
        failures=[*study.failures, *(truth.failures if truth else ())],
        sections=sections,
        versions=versions(),
    )


def _accuracy(study: Study) -> Iterator[Section]:
    if not study.results:
        return
    dots = [] if study.overall[0]["leaves"] else [plots.errors(study)]
    yield Section("Results", "", dots, [tables.by_method(study), *tables.by_dataset(study)])
    if study.ranking is not None:
        words = (
            "Rank 1 is the lowest error. A bar joins those that Nemenyi's test cannot tell apart."
        )
        yield Section("Ranks", words, [plots.critical_difference(study.ranking)], [])


def _pruning(study: Study, truth: Study | None, methods: dict[str, Method]) -> Iterator[Section]:
    words = (
        "The frontier is the least test error of any pruning of the trained tree with at most so "
        "many leaves, averaged over the folds. It is chosen on the test rows, so it is optimistic. "
        "A method can still fall below it, by grafting, by starting from the grown tree, or by "
        "merging leaves for unknown values."
    )
    yield Section("Error against size", words, [plots.error_against_size(study)], [])
    own = [tables.bias(study, "Against the test fold's optimum"), *tables.bias_by_dataset(study)]
    yield Section("Bias", _OPTIMUM_CAVEAT, [plots.bias(study)], own)
    if truth is not None and truth.results:
        words = (
            "The noisy LED digits domain has a known distribution, so errors are exact and the "
            f"optimum is the true one. The same methods ran on {truth.protocol}."
        )
        table = tables.bias(truth, "Against the true optimum")
        yield Section("Bias on the LED domain", words, [plots.bias(truth)], [table])
    data = max(study.datasets.values(), key=lambda table: min(len(table), 300))
    if len(data) >= 10:
        data = data.take(np.random.default_rng(study.seed).permutation(len(data))[:500])
        yield _grid(data, study.seed)
        yield _search_graph(data, methods, study)


def _grid(data: Dataset, seed: int) -> Section:
    task = "regression" if data.schema.is_regression else "classification"

    def cells(row: Any) -> list[str]:
        if pd.isna(row.leaves):
            return [""] * 4 + ["needs a global f" if "global f" in row.note else "too many states"]
        value = "" if pd.isna(row.value) else f"{row.value:.2f}"
        stopped = "stopped on its budget" if row.note else ""
        return [value, f"{row.visited:,}", str(row.leaves), tables.amount(row.error, task), stopped]

    grid = strategy_grid(data, seed=seed).itertuples()
    rows = [[f"{row.evaluation}: {row.strategy}", *cells(row)] for row in grid]
    header = ["evaluation: strategy", "f reached", "states visited", "leaves", "test error", "note"]
    words = f"Any-depth pruning of one tree, from one split of {len(data)} rows of {data.name}."
    return Section("Strategies and evaluations", words, [], [tables.TextTable("", header, rows)])


def _search_graph(data: Dataset, methods: dict[str, Method], study: Study) -> Section:
    train, holdout = data.split(HOLDOUT_SHARE, seed=study.seed)
    tree = default_grower(data.schema)(train)
    while count_prunings(tree) > 10:
        tree = tree.cut_at(tree.ids == tree.ids[tree.is_twig][tree.n[tree.is_twig].argmin()])
    ran = {row["method"] for row in study.results if row["dataset"] == data.name}
    drawn = {
        n: m for n, m in methods.items() if n in ran and m.operators and "folds" not in m.needs
    }
    # A user's own methods go first, then those without grafts, whose space is the clearest.
    order = sorted(drawn, key=lambda name: (drawn[name].name == name, len(drawn[name].operators)))
    words = f"The space of the top of a tree grown on {data.name}, with the paths of some methods."
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        try:
            picture = draw_space(
                tree, {n: drawn[n] for n in order[:4]}, train=train, holdout=holdout
            )
        except Exception as error:  # A user's method may fail on this tree; the report goes on.
            picture, words = draw_space(tree, holdout=holdout), f"{words} None is shown: {error}"
    return Section("A search graph", words, [picture.render().decode()], [])
