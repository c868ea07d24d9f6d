"""A study's tables as rows of text, for the terminal, LaTeX and the report alike."""

from collections.abc import Callable

from attrs import frozen

from treesearch.core.text import printable
from treesearch.study.design import Record
from treesearch.study.summary import Summary, averaged_rows

_GEOMETRIC = " Means over the sets are geometric."
_MARKS = {"win": "+", "loss": "-"}
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After the \\ that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


@frozen
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def setting(study: Summary) -> str:
    """What was predicted, and how the rows were divided."""
    schemas = [table.schema for table in study.datasets.values() if hasattr(table, "schema")]
    targets = ", ".join(dict.fromkeys(printable(schema.target) for schema in schemas))
    opening = f"Predicting {targets}; by" if targets else "By"
    return f"{opening} {study.protocol}, with seed {study.seed}."


def baseline(study: Summary) -> str:
    return "the unpruned tree" if study.baseline == "none" else study.baseline


def amount(value: float | None, task: str, *, signed: bool = False) -> str:
    """An error in percent or, for regression, in its own units."""
    if value is None:
        return ""
    if task == "regression":
        return f"{value:{'+' if signed else ''}.4g}"
    return f"{round(100 * value, 2) + 0.0:+.2f}" if signed else f"{100 * value:.1f}"


def _grid(study: Summary, title: str, cell: Callable[[Record], str], note: str) -> TextTable:
    found = {(row["dataset"], row["method"]): cell(row) for row in study.results}
    methods = [name for name in study.methods if any(name == method for _, method in found)]
    datasets = dict.fromkeys(dataset for dataset, _ in found)
    rows = [[name, *(found.get((name, method), "") for method in methods)] for name in datasets]
    if study.overall and study.overall[0]["datasets"] > 1:
        means = {row["method"]: cell(row) for row in study.overall}
        rows.append(["mean", *(means.get(method, "") for method in methods)])
    return TextTable(title, ["data set", *methods], rows, note)


def by_dataset(study: Summary) -> list[TextTable]:
    """Error, and size where there is one, for each data set and method."""
    units = {"classification": "%", "regression": "mean squared error for numeric targets"}
    tasks = sorted({units[row["task"]] for row in study.results})
    geometric = any(row["task"] == "regression" and row["datasets"] > 1 for row in study.overall)
    errors = _grid(
        study,
        f"Test error ({'; '.join(tasks)})",
        lambda row: amount(row["error"], row["task"]) + _MARKS.get(row.get("verdict", ""), ""),
        f"+ better and - worse than {baseline(study)} (corrected t-test, Holm's correction, 5%)."
        + _GEOMETRIC * geometric,
    )
    if not any("leaves" in row for row in study.results):
        return [errors]
    return [errors, _grid(study, "Leaves", lambda row: f"{row['leaves']:.1f}", "")]


def by_method(study: Summary) -> TextTable:
    """Each method over the data sets."""
    ranks = study.ranking.ranks if study.ranking else {}
    rows = [
        [
            row["method"],
            amount(row["error"], row["task"]),
            "" if row["leaves"] is None else f"{row['leaves']:.1f}",
            f"{row['wins']}/{row['ties']}/{row['losses']}".replace("0/0/0", ""),
            f"{ranks[row['method']]:.2f}" if row["method"] in ranks else "",
        ]
        for row in study.overall
    ]
    sets = dict.fromkeys(row["dataset"] for row in averaged_rows(study))
    regression = study.overall[0]["task"] == "regression"
    note = f"Wins, ties and losses are against {baseline(study)}."
    if len(sets) > 1 and any(row[2] for row in rows):
        note += _GEOMETRIC if regression else " Leaves are a geometric mean."
    if study.bounds:
        note += " The oracle is right whenever any member is. A rejected row is an error."
    error = "squared error" if regression else "error (%)"
    header = ["method", error, "leaves", "win/tie/loss", "mean rank"]
    title = f"Means over {len(sets)} data sets" if len(sets) > 1 else next(iter(sets))
    return _without_empty_columns(TextTable(title, header, rows, note))


def bias(study: Summary, title: str) -> TextTable:
    """Size against the optimum, and the parts of the excess error."""
    parts = ("excess", "strategy_part", "evaluation_part", "graft_part")
    rows = [
        [
            row["method"],
            f"{row['size_ratio']:.2f}",
            f"{row['under']}/{row['over']}",
            *(amount(row[part], row["task"], signed=True) for part in parts),
        ]
        for row in study.overall
    ]
    header = [
        "method",
        "leaves ÷ optimum",
        "sets under/over",
        "excess",
        "strategy",
        "evaluation",
        "grafting",
    ]
    note = (
        "Excess error is in points (for numeric targets, squared error). A method without a global "
        "f has no split. Under and over count the sets where its trees are significantly larger "
        "(under-pruned) or smaller (over-pruned) than the optimum."
    )
    return _without_empty_columns(TextTable(title, header, rows, note))


def bias_by_dataset(study: Summary) -> list[TextTable]:
    def excess(row: Record) -> str:
        return amount(row["excess"], row["task"], signed=True)

    note = "Above 1 is under-pruning, and below 1 over-pruning."
    return [
        _grid(study, "Leaves ÷ the optimum's", lambda row: f"{row['size_ratio']:.2f}", note),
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


def latex(table: TextTable) -> str:
    header, *rows = (
        " & ".join(printable(cell).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    comment = f"% {table.title}. {printable(table.note)}".rstrip()
    return "\n".join(
        [comment, opening, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )
