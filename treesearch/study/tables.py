"""A study's tables as rows of text, for the terminal, LaTeX and the report alike."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
from attrs import evolve, frozen

from treesearch.core.text import printable
from treesearch.core.ties import difference
from treesearch.metrics.metric import Metric, as_loss, bound
from treesearch.study.design import Record
from treesearch.study.summary import EXCESS_AND_PARTS, Summary, averaged_rows

_GEOMETRIC = " Means over the sets are geometric."
_MARKS = {"win": "+", "loss": "-"}


@frozen
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    best: frozenset[tuple[int, int]] = frozenset()
    """The rows and columns of the cells to stress."""
    summaries: int = 0
    """How many of the last rows are about all the others."""


def setting(study: Summary) -> str:
    """What was predicted, and how the rows were divided."""
    schemas = [table.schema for table in study.datasets.values() if hasattr(table, "schema")]
    targets = ", ".join(dict.fromkeys(printable(schema.target) for schema in schemas))
    opening = f"Predicting {targets}; by" if targets else "By"
    return f"{opening} {study.protocol}, with seed {study.seed}.{_positives(study)}"


def _positives(study: Summary) -> str:
    """The class that F1 and average precision are about, which the user may not have named."""
    judges = [own for own in study.metrics if own.kind in ("f1", "average-precision")]
    found = []
    for table in study.datasets.values() if judges else ():
        classes = (
            table.schema.classes if hasattr(table, "schema") else table.profile.classes.tolist()
        )
        if classes is not None and len(classes) == 2:
            found.append(
                judges[0].positive
                or bound(judges[0], classes, np.bincount(table.y, table.weights, 2)).positive
            )
    return f" The positive class is {', '.join(dict.fromkeys(map(printable, found)))}." * bool(
        found
    )


def baseline(study: Summary) -> str:
    return "the unpruned tree" if study.baseline == "none" else study.baseline


def amount(value: float | None, task: str, *, signed: bool = False) -> str:
    """An error in percent or, for regression, in its own units."""
    if value is None:
        return ""
    if task == "regression":
        return f"{value:{'+' if signed else ''}.4g}"
    return f"{round(100 * value, 2) + 0.0:+.2f}" if signed else f"{100 * value:.1f}"


def scale_of(judge: Metric, task: str) -> float:
    """A share of wrong classes is shown in percent."""
    return 100.0 if judge.kind in ("error", "balanced-error") and task == "classification" else 1.0


def heading(judge: Metric, task: str) -> str:
    if judge.kind == "error" and task == "regression":
        return "squared error"
    return printable(judge.name) + " (%)" * (scale_of(judge, task) > 1)


def score(value: float | None, judge: Metric, task: str) -> str:
    if value is None or scale_of(judge, task) > 1:
        return amount(value, task)
    return (
        f"{value:.3f}" if task == "classification" and 0.001 <= abs(value) < 100 else f"{value:.4g}"
    )


def _grid(
    study: Summary,
    title: str,
    cell: Callable[[Record], str],
    note: str,
    loss: Callable[[Record], float | None] | None = None,
) -> TextTable:
    """With ``loss``, the cells of each row's least are stressed."""
    lines: dict[Any, dict[str, Record]] = {}
    for row in study.results:
        lines.setdefault(row["dataset"], {})[row["method"]] = row
    methods = [name for name in study.methods if any(name in own for own in lines.values())]
    if averaged := bool(study.overall and study.overall[0]["datasets"] > 1):
        lines[None] = {row["method"]: row for row in study.overall}
    rows, best = [], set()
    for index, (name, own) in enumerate(lines.items()):
        rows.append(
            ["mean" if name is None else name, *(cell(own[m]) if m in own else "" for m in methods)]
        )
        rivals = [m for m in own if loss and m not in study.bounds and loss(own[m]) is not None]
        if loss and rivals:
            least = min(loss(own[m]) or 0.0 for m in rivals)
            best |= {
                (index, 1 + methods.index(m))
                for m in rivals
                if difference(loss(own[m]) or 0.0, least) == 0
            }
    return TextTable(title, ["data set", *methods], rows, note, frozenset(best), int(averaged))


def _by_metric(study: Summary, judge: Metric, for_paper: bool) -> TextTable:
    name = judge.name
    tasks = sorted({row["task"] for row in study.results})
    verdict = "verdict" if judge is study.metrics[0] else f"{name}_verdict"

    def cell(row: Record) -> str:
        deviation = score(row.get(f"{name}_sd") if for_paper else None, judge, row["task"])
        shown = score(row[name], judge, row["task"]) + (f" ± {deviation}" if deviation else "")
        return shown + _MARKS.get(row.get(verdict, ""), "")

    units = {"classification": "%", "regression": "mean squared error for numeric targets"}
    title = f"Test {heading(judge, tasks[0]) if tasks else name}"
    title = (
        f"Test error ({'; '.join(units[task] for task in tasks)})"
        if judge.kind == "error"
        else title
    )
    note = f"+ better and - worse than {baseline(study)} (corrected t-test, Holm's correction, 5%)."
    geometric = any(row["task"] == "regression" and row["datasets"] > 1 for row in study.overall)
    note += (
        _GEOMETRIC * (geometric and judge.kind != "function")
        + " ± one deviation over the folds." * for_paper
    )
    table = _grid(study, title, cell, note, lambda row: row[name] and as_loss(judge, row[name]))
    if not for_paper or (ranking := study.ranking_by(name)) is None:
        return table
    ranks = [f"{ranking.ranks[m]:.2f}" if m in ranking.ranks else "" for m in table.header[1:]]
    first = f"{min(ranking.ranks.values()):.2f}"
    best = {(len(table.rows), column) for column, rank in enumerate(ranks, 1) if rank == first}
    return evolve(
        table,
        rows=[*table.rows, ["mean rank", *ranks]],
        best=table.best | best,
        summaries=table.summaries + 1,
    )


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _by_key(study: Summary, key: str, form: str) -> TextTable:
    value = methodcaller("get", key)
    note = _GEOMETRIC.strip() * any(row["datasets"] > 1 for row in study.overall)
    return _grid(study, key.capitalize(), lambda row: _number(value(row), form), note, value)


def by_dataset(study: Summary, *, for_paper: bool = False) -> list[TextTable]:
    """Each metric, and size and time where there are any, for each data set and method."""
    tables = [_by_metric(study, judge, for_paper) for judge in study.metrics]
    for key, form in (("leaves", ".1f"), ("seconds", ".3g")):
        if any(row.get(key) is not None for row in study.results):
            tables.append(_by_key(study, key, form))
    return tables


def by_method(study: Summary) -> TextTable:
    """Each method over the data sets."""
    ranks = study.ranking.ranks if study.ranking else {}
    task = study.overall[0]["task"]
    rows = [
        [
            row["method"],
            *(score(row[judge.name], judge, task) for judge in study.metrics),
            _number(row["leaves"], ".1f"),
            _number(row.get("seconds"), ".3g"),
            f"{row['wins']}/{row['ties']}/{row['losses']}".replace("0/0/0", ""),
            _number(ranks.get(row["method"]), ".2f"),
        ]
        for row in study.overall
    ]
    sets = dict.fromkeys(row["dataset"] for row in averaged_rows(study))
    by = f", by {printable(study.metrics[0].name)}" * (len(study.metrics) > 1)
    note = f"Wins, ties and losses are against {baseline(study)}{by}."
    if len(sets) > 1 and any(row["leaves"] for row in study.overall):
        note += _GEOMETRIC if task == "regression" else " Leaves are a geometric mean."
    if study.bounds:
        note += " The oracle is right whenever any member is. A rejected row is an error."
    header = [
        "method",
        *(heading(judge, task) for judge in study.metrics),
        "leaves",
        "seconds",
        "win/tie/loss",
        "mean rank",
    ]
    title = f"Means over {len(sets)} data sets" if len(sets) > 1 else next(iter(sets))
    return _without_empty_columns(TextTable(title, header, rows, note))


def bias(study: Summary, title: str) -> TextTable:
    """Size against the optimum, and the parts of the excess error."""
    rows = [
        [
            row["method"],
            f"{row['size_ratio']:.2f}",
            f"{row['under']}/{row['over']}",
            *(amount(row[part], row["task"], signed=True) for part in EXCESS_AND_PARTS),
        ]
        for row in study.overall
        if row["excess"] is not None
    ]
    header = [
        "method",
        "leaves ÷ optimum",
        "sets under/over",
        "excess",
        "strategy",
        "evaluation",
        "grafting",
        "best passed",
        "selection",
    ]
    note = (
        "Excess error is in points (for numeric targets, squared error). Without a global f, it is "
        "split into that of the best tree passed, and the loss in selecting another. Under and "
        "over count the sets where its trees are significantly larger "
        "(under-pruned) or smaller (over-pruned) than the optimum."
    )
    return _without_empty_columns(TextTable(title, header, rows, note))


def bias_by_dataset(study: Summary) -> list[TextTable]:
    def excess(row: Record) -> str:
        return amount(row.get("excess"), row["task"], signed=True)

    note = "Above 1 is under-pruning, and below 1 over-pruning."
    return [
        _grid(
            study, "Leaves ÷ the optimum's", lambda row: _number(row.get("size_ratio"), ".2f"), note
        ),
        _grid(study, "Excess error over the optimum", excess, ""),
    ]


def _without_empty_columns(table: TextTable) -> TextTable:
    used = [i for i in range(len(table.header)) if any(row[i] for row in table.rows)]
    header, *rows = ([row[i] for i in used] for row in (table.header, *table.rows))
    return TextTable(table.title, header, rows, table.note)


def plain(table: TextTable) -> str:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join([table.title, *lines, table.note]).rstrip()
