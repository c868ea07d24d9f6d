"""A study's tables as rows of text, for the terminal, LaTeX and the report alike."""

from collections.abc import Callable, Iterator, Mapping

from attrs import evolve, frozen

from treesearch.core.display import printable
from treesearch.core.ties import difference
from treesearch.metrics.metric import Metric, as_loss
from treesearch.study.design import Record
from treesearch.study.effort import FOUND
from treesearch.study.phrases import (
    baseline,
    coverage,
    error_words,
    heading,
    score_words,
    sentences,
)
from treesearch.study.significance import Ranking
from treesearch.study.summary import (
    PARTS_OF_EXCESS,
    Summary,
    averaged_rows,
    distinct_values,
    has_units,
    left_out,
    verdict_key,
)

_GEOMETRIC = "Means over the sets are geometric."
_SHORTFALL = (
    "f is the score that a search tries to raise, and its shortfall is how far it "
    "ended below the best. Only methods with the same f are compared."
)
_MARKS = {"win": "+", "loss": "-"}


@frozen
class TextTable:
    """A table whose cells are already text.

    Attributes:
        title: What it shows.
        header: The columns' titles.
        rows: The cells. The first of each row names it.
        note: What a reader needs to know to read it.
        best: The row and column of each cell to stress.
        summaries: How many of the last rows are about all the others.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    best: frozenset[tuple[int, int]] = frozenset()
    summaries: int = 0


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _has_means(study: Summary) -> bool:
    """Whether several data sets are averaged."""
    return bool(study.overall) and study.overall[0]["datasets"] > 1


def _datasets_by_methods(
    study: Summary,
    title: str,
    cell: Callable[[Record], str],
    note: str,
    loss: Callable[[Record], float | None] = lambda _: None,
) -> TextTable:
    """A table with a row for each data set and their mean, and a column for each method.

    ``cell`` gives the text for a result. In each row, the cells of least ``loss`` are stressed.
    """
    ran = distinct_values(study.results, "method")
    methods = [name for name in study.methods if name in ran]
    lines = [
        (dataset, {row["method"]: row for row in study.results if row["dataset"] == dataset})
        for dataset in distinct_values(study.results, "dataset")
    ]
    if _has_means(study):
        lines.append(("mean", {row["method"]: row for row in study.overall}))

    rows = []
    best = set()
    for index, (name, results) in enumerate(lines):
        cells = [cell(results[method]) if method in results else "" for method in methods]
        rows.append([name, *cells])
        losses = {method: loss(results[method]) for method in results if method not in study.bounds}
        best |= {(index, 1 + methods.index(method)) for method in _least(losses)}
    header = ["data set", *methods]
    return TextTable(title, header, rows, note, frozenset(best), summaries=int(_has_means(study)))


def _least(losses: Mapping[str, float | None]) -> list[str]:
    """The names that tie for the least loss."""
    known = {name: loss for name, loss in losses.items() if loss is not None}
    least = min(known.values(), default=0.0)
    return [name for name, loss in known.items() if difference(loss, least) == 0]


def _metric_table(study: Summary, metric: Metric, for_paper: bool) -> TextTable:
    """One metric for each data set and method, with marks for wins and losses."""
    name = metric.name

    def cell(row: Record) -> str:
        words = score_words(row[name], metric, row["task"])
        deviation = row.get(f"{name}_sd")
        if for_paper and deviation is not None:
            words += f" ± {score_words(deviation, metric, row['task'])}"
        return words + _MARKS.get(row.get(verdict_key(study, metric), ""), "")

    def loss(row: Record) -> float | None:
        return None if row[name] is None else float(as_loss(metric, row[name]))

    notes = [
        f"+ better and - worse than {baseline(study)} (corrected t-test, Holm's correction, 5%)."
    ]
    if _has_means(study) and has_units(metric, study.overall[0]["task"]):
        notes.append(_GEOMETRIC)
    if for_paper:
        notes.append("± gives the standard deviation over the folds.")
    if _has_means(study):
        notes.append(coverage(study, metric))
    table = _datasets_by_methods(study, _metric_title(study, metric), cell, sentences(*notes), loss)
    ranking = study.ranking_by(name) if for_paper else None
    return table if ranking is None else _with_ranks(table, ranking)


def _metric_title(study: Summary, metric: Metric) -> str:
    tasks = sorted(distinct_values(study.results, "task"))
    if metric.kind == "error":
        units = {"classification": "%", "regression": "mean squared error for numeric targets"}
        return f"Test error ({'; '.join(units[task] for task in tasks)})"
    return f"Test {heading(metric, tasks[0]) if tasks else metric.name}"


def _with_ranks(table: TextTable, ranking: Ranking) -> TextTable:
    """The table with a last row of mean ranks, in which the best is stressed."""
    ranks = [_number(ranking.ranks.get(method), ".2f") for method in table.header[1:]]
    first = _number(min(ranking.ranks.values()), ".2f")
    best = {(len(table.rows), column) for column, rank in enumerate(ranks, 1) if rank == first}
    return evolve(
        table,
        rows=[*table.rows, ["mean rank", *ranks]],
        best=table.best | best,
        summaries=table.summaries + 1,
    )


def _cost_table(study: Summary, key: str, form: str) -> TextTable:
    """The leaves or the seconds for each data set and method."""
    return _datasets_by_methods(
        study,
        title=key.capitalize(),
        cell=lambda row: _number(row.get(key), form),
        note=sentences(_GEOMETRIC, coverage(study)) if _has_means(study) else "",
        loss=lambda row: row.get(key),
    )


def _cost_tables(study: Summary) -> dict[str, TextTable]:
    """The tables of size, time and effort, where the study has any."""
    forms = {"leaves": ".1f", "members": ".1f", "seconds": ".3g", "states": ",.0f"}
    tables = {
        key: _cost_table(study, key, form)
        for key, form in forms.items()
        if any(row.get(key) is not None for row in study.results)
    }
    if has_effort(study):
        tables["shortfall"] = _shortfall_table(study)
    return tables


def has_effort(study: Summary) -> bool:
    """Whether the study measured its entrants as searches."""
    return any("reference" in row for row in study.results)


def _shortfall_words(row: Record) -> str:
    """A shortfall in percent, or why there is none."""
    share = row["relative_shortfall"]
    return str(row["reference"]) if share is None else f"{100 * share:.3f}"


def _shortfall_table(study: Summary) -> TextTable:
    """The shortfall for each data set and method, marked where the exact best is not known."""

    def is_from_found(row: Record) -> bool:
        return row["relative_shortfall"] is not None and FOUND in row["reference"]

    def cell(row: Record) -> str:
        return _shortfall_words(row) + ("*" if is_from_found(row) else "")

    if any(map(is_from_found, study.results)):
        measured_from = "* marks one from the best found. The others are from the exact best."
    else:
        measured_from = "Each is from the exact best."
    note = sentences(
        _SHORTFALL,
        measured_from,
        coverage(study) if _has_means(study) else "",
    )
    return _datasets_by_methods(
        study, "Shortfall (% of f)", cell, note, loss=lambda row: row["relative_shortfall"]
    )


def effort(study: Summary) -> TextTable:
    """Each entrant's means as a search, beside its test score."""
    metric = study.metrics[0]
    task = study.overall[0]["task"]
    header = ["method", "shortfall (% of f)", "measured from", "folds at the best", "states"]
    header += ["search seconds", f"test {heading(metric, task)}"]
    rows = [
        [
            row["method"],
            _shortfall_words(row),
            "" if row["relative_shortfall"] is None else row["reference"],
            _number(row["reached_best"], ".0%"),
            _number(row["states"], ",.0f"),
            _number(row["search_seconds"], ".2g"),
            score_words(row[metric.name], metric, task),
        ]
        for row in study.overall
    ]
    geometric = "States and seconds are geometric means." if _has_means(study) else ""
    note = sentences(_SHORTFALL, geometric, coverage(study))
    return _without_empty_columns(TextTable("The methods as searches", header, rows, note))


def column_groups(table: TextTable, width: int) -> Iterator[list[int]]:
    """Yield the columns' positions in groups that fit ``width`` characters.

    Every group begins with column 0, which names the rows.
    """
    widths = [2 + max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    group = [0]
    for column in range(1, len(widths)):
        if len(group) > 1 and sum(widths[at] for at in (*group, column)) > width:
            yield group
            group = [0]
        group.append(column)
    yield group


def by_dataset(study: Summary, *, for_paper: bool = False) -> list[TextTable]:
    """Each metric, and size and time where there are any, for each data set and method."""
    tables = [_metric_table(study, metric, for_paper) for metric in study.metrics]
    return [*tables, *_cost_tables(study).values()]


def by_method(study: Summary) -> TextTable:
    """Each method's means over the data sets."""
    ranks = study.ranking.ranks if study.ranking else {}
    task = study.overall[0]["task"]
    headings = [heading(metric, task) for metric in study.metrics]
    header = ["method", *headings, "leaves", "seconds", "win/tie/loss", "mean rank"]
    rows = []
    for row in study.overall:
        verdicts = [row["wins"], row["ties"], row["losses"]]
        rows.append(
            [
                row["method"],
                *(score_words(row[metric.name], metric, task) for metric in study.metrics),
                _number(row["leaves"], ".1f"),
                _number(row.get("seconds"), ".3g"),
                "/".join(map(str, verdicts)) if any(verdicts) else "",
                _number(ranks.get(row["method"]), ".2f"),
            ]
        )

    by_metric = f", by {printable(study.metrics[0].name)}" if len(study.metrics) > 1 else ""
    notes = [f"Wins, ties and losses are against {baseline(study)}{by_metric}."]
    if _has_means(study) and any(row["leaves"] for row in study.overall):
        notes.append(_GEOMETRIC if task == "regression" else "Leaves are a geometric mean.")
    if study.bounds:
        notes.append("The oracle is right whenever any member is. A rejected row is an error.")
    notes.append(coverage(study))
    for metric in study.metrics:
        for dataset in sorted(left_out(study, metric).keys() - left_out(study).keys()):
            notes.append(f"The mean {metric.name} leaves out {dataset}, where it is undefined.")
    datasets = distinct_values(averaged_rows(study), "dataset")
    title = f"Means over {len(datasets)} data sets" if len(datasets) > 1 else datasets[0]
    return _without_empty_columns(TextTable(title, header, rows, sentences(*notes)))


def paper_tables(study: Summary) -> dict[str, TextTable]:
    """Every table that a paper might want, by name: each metric's, and then the others."""
    tables = {metric.name: _metric_table(study, metric, for_paper=True) for metric in study.metrics}
    tables |= _cost_tables(study)
    if study.overall:
        tables.setdefault("means", by_method(study))
    if has_effort(study):
        tables["effort"] = effort(study)
    if any(row["excess"] is not None for row in study.overall):
        tables["bias"] = bias(study, "Size and error against the test fold's optimum")
    return tables


def bias(study: Summary, title: str) -> TextTable:
    """Each method's size against the optimum's, and its excess error with the parts of that."""
    rows = []
    for row in study.overall:
        if row["excess"] is not None:
            errors = [row[key] for key in ("excess", *PARTS_OF_EXCESS)]
            cells = [error_words(error, row["task"], signed=True) for error in errors]
            verdicts = f"{row['under']}/{row['over']}"
            rows.append([row["method"], f"{row['size_ratio']:.2f}", verdicts, *cells])
    header = ["method", "leaves ÷ optimum", "sets under/over", "excess", *PARTS_OF_EXCESS.values()]
    note = sentences(
        "Under and over count the sets where a method's trees are significantly larger "
        "(under-pruned) or smaller (over-pruned) than the optimum. The excess is the error over "
        "the optimum's, in points (for numeric targets, squared error). The columns after it are "
        "its parts.",
        coverage(study),
    )
    return _without_empty_columns(TextTable(title, header, rows, note))


def bias_by_dataset(study: Summary) -> list[TextTable]:
    """Size and error against the optimum's, for each data set and method."""

    def size_ratio(row: Record) -> str:
        mark = "*" if row.get("bias") in ("under", "over") else ""
        return _number(row.get("size_ratio"), ".2f") + mark

    def excess(row: Record) -> str:
        return error_words(row.get("excess"), row["task"], signed=True)

    means_note = coverage(study) if _has_means(study) else ""
    size_note = sentences(
        "Above 1 is under-pruning, and below 1 over-pruning. * marks a size that differs "
        "significantly from the optimum's (corrected t-test, 5%).",
        means_note,
    )
    return [
        _datasets_by_methods(study, "Leaves ÷ the optimum's", size_ratio, size_note),
        _datasets_by_methods(study, "Excess error over the optimum", excess, means_note),
    ]


def _without_empty_columns(table: TextTable) -> TextTable:
    used = [at for at in range(len(table.header)) if any(row[at] for row in table.rows)]
    header = [table.header[at] for at in used]
    rows = [[row[at] for at in used] for row in table.rows]
    return TextTable(table.title, header, rows, table.note)


def plain(table: TextTable) -> str:
    """A table as lines of text, with names to the left and figures to the right."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append("  ".join([name.ljust(name_width), *padded]))
    return "\n".join([table.title, *lines, printable(table.note)]).rstrip()
