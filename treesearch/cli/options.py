"""Options that several commands share."""

import ast
import importlib
import inspect
import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import typer

from treesearch.cli.output import tell
from treesearch.core.errors import MethodError, TreesearchError, suggestion

if TYPE_CHECKING:
    from treesearch.core.registry import Registry
    from treesearch.data.dataset import Dataset
    from treesearch.metrics.decisions import ClassWeight
    from treesearch.metrics.metric import Metric as TreeMetric


def in_panel(panel: str, words: str, *names: str, metavar: str | None = None) -> object:
    """An option that the help lists in a panel of this title."""
    return typer.Option(
        *names, help=words, rich_help_panel=panel, metavar=metavar, show_default=False
    )


def _reading(words: str, *names: str, metavar: str | None = None) -> object:
    return in_panel("Reading files", words, *names, metavar=metavar)


def _study(words: str, *names: str, metavar: str | None = None) -> object:
    return in_panel("Studies", words, *names, metavar=metavar)


Text = str | None
Target = Annotated[
    Text,
    _reading(
        "The column to predict, by name or by number from 0. Default: the last.", metavar="COLUMN"
    ),
]
Task = Annotated[
    Text,
    _reading("Whether a target of numbers means classification or regression.", metavar="KIND"),
]
Header = Annotated[
    bool | None, _reading("Whether the first row holds names.", "--header/--no-header")
]
Delimiter = Annotated[Text, _reading("The character between cells, or tab or space.")]
Decimal = Annotated[Text, _reading("The decimal mark: a point or a comma.")]
Dates = Annotated[
    Text, _reading("day-first or month-first, for dates such as 01/02/2024.", metavar="ORDER")
]
Encoding = Annotated[Text, _reading("The text encoding, such as cp1252.")]
Sheet = Annotated[Text, _reading("The sheet of a workbook.")]
Unknown = Annotated[
    list[str] | None, _reading("A text that marks a missing value, as NA. Repeatable.")
]
Nominal = Annotated[
    list[str] | None, _reading("A column to read as categorical. Repeatable.", metavar="COLUMN")
]
Ignore = Annotated[
    list[str] | None, _reading("A column to leave out. Repeatable.", metavar="COLUMN")
]
Weights = Annotated[Text, _reading("The column of row weights.", metavar="COLUMN")]

Folds = Annotated[int, _study("Folds of stratified cross-validation. Default: 10.")]
Repeats = Annotated[int, _study("How many times to repeat the cross-validation. Default: 1.")]
Splits = Annotated[
    int | None, _study("Use this many random 70/30 splits instead of cross-validation.")
]
Jobs = Annotated[int | None, _study("Processes to use. Default: one for each core.")]
Report = Annotated[Path | None, _study("Write the findings as one HTML page.")]
Csv = Annotated[Path | None, _study("Write the results as CSV.")]
Latex = Annotated[Path | None, _study("Write the tables as LaTeX.")]
Cache = Annotated[
    Path | None, _study("Where finished folds are stored. Default: your cache folder.")
]
NoCache = Annotated[bool, _study("Neither store folds nor use stored ones.", "--no-cache")]
CacheKey = Annotated[
    Text,
    _study(
        "Also cache the results of your own methods, under this key. Change it when "
        "their code changes."
    ),
]
Scheduler = Annotated[
    Text, _study("Run on the Dask cluster with this scheduler.", metavar="ADDRESS")
]

Metrics = Annotated[
    Text,
    _study(
        "The metrics to report, such as auc,log-loss. Wins and ranks go by the first. "
        "Default: error."
    ),
]
Effort = Annotated[
    bool,
    _study(
        "Also report how far each search ended below the best score, how many states it "
        "scored, and its time.",
        "--effort",
    ),
]
Baseline = Annotated[
    Text, _study("The method or rule that the others are tested against.", metavar="NAME")
]
Figures = Annotated[
    Path | None,
    _study("Write each figure (PDF and SVG) and table (LaTeX) into this folder.", metavar="FOLDER"),
]

Metric = Annotated[
    Text,
    typer.Option(
        help="The metric to optimise: a name such as auc or f1, a cost matrix, or "
        "module:name for your own."
    ),
]
Positive = Annotated[
    Text,
    typer.Option(
        help="The positive class, for F1, average precision and constraints.", metavar="CLASS"
    ),
]
Groups = Annotated[
    Text,
    typer.Option(
        help="A column such as a customer's id. Rows with the same value stay in the same fold.",
        metavar="COLUMN",
    ),
]
Dialect = Annotated[
    Text,
    in_panel(
        "SQL",
        "sqlite, duckdb, postgresql, mysql, spark, bigquery, snowflake or sqlserver.",
        metavar="ENGINE",
    ),
]
Proba = Annotated[
    Text, in_panel("SQL", "Give this class's probability, and not the label.", metavar="CLASS")
]
Segment = Annotated[bool, in_panel("SQL", "Give the number of the row's leaf.", "--segment")]
Seed = Annotated[int, typer.Option(help="The seed of every random choice.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Output = Annotated[Path | None, typer.Option(help="Write to this file instead of printing.")]

_READING = (
    "target task header delimiter decimal dates encoding sheet unknown nominal ignore weights"
)


def reading(context: typer.Context) -> dict[str, Any]:
    """The options for reading files that the user gave, as keyword arguments of the readers."""
    given = {name: context.params.get(name) for name in _READING.split()}
    return {name: value for name, value in given.items() if value not in (None, (), [])}


def built_in_set(name: str, options: Mapping[str, object]) -> "Dataset":
    """The built-in set of this name. It warns of any ``options`` for reading, which do nothing."""
    from treesearch.data import datasets

    for option in options:
        tell(f"warning: {name} is built in, so --{option} is not used; it is for files")
    return datasets.load(name)


class SqlOptions(TypedDict):
    """Arguments of `to_sql`."""

    dialect: str
    proba: str | None
    segment: bool


def sql_options(context: typer.Context, *, writes_sql: bool, fix: str) -> SqlOptions:
    """The command's options for `to_sql`. ``fix`` says how to make it write SQL."""
    from treesearch.interop.sql_dialects import dialect_named

    given = context.params
    for name in ("dialect", "proba", "segment"):
        if given.get(name) not in (None, False) and not writes_sql:
            raise MethodError(f"--{name} is for SQL; {fix}, or leave it out")
    if given.get("segment") and given["proba"] is not None:
        raise MethodError("the SQL gives a segment or a probability; leave one of them out")
    dialect = given["dialect"] or "standard"
    dialect_named(dialect)  # A wrong name is refused before the search.
    return SqlOptions(dialect=dialect, proba=given["proba"], segment=given.get("segment", False))


def settings(pairs: list[str] | None) -> dict[str, object]:
    """NAME=VALUE options as keyword arguments. A value is a Python literal, or else text."""
    parsed = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise MethodError(f"--set takes NAME=VALUE, such as confidence=0.1; got {pair!r}")
        name = name.replace("-", "_")
        if name in parsed:
            tell(f"warning: --set gives {name} twice, and only {value} is used")
        parsed[name] = _literal(value)
    return parsed


def _literal(text: str) -> object:
    """The Python value that a text spells, or else the text itself."""
    if text in ("true", "false"):
        return text == "true"
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def matrix_from(option: str, text: str) -> list[list[float]]:
    """The cost matrix that an option gives as JSON. Whatever takes it checks its shape."""
    try:
        matrix: list[list[float]] = json.loads(text)
    except ValueError:
        raise MethodError(f"{option} takes costs such as [[0,1],[5,0]]; got {text!r}") from None
    return matrix


def metric_from(text: str | None, positive: str | float | None = None) -> "TreeMetric | None":
    """The metric that an option gives: a name, a cost matrix, or a function as module:name."""
    return None if text is None else _metric(text, positive)


def _metric(text: str, positive: str | float | None) -> "TreeMetric":
    from treesearch.metrics.metric import metric

    if text.lstrip().startswith("["):
        return metric(matrix_from("a metric", text))
    function_or_name = _imported(text) if ":" in text else text.strip()
    return metric(function_or_name, positive=positive)


def metrics_from(
    listed: str | None, positive: str | float | None = None
) -> "list[TreeMetric] | None":
    """The metrics in a list with commas between. The commas inside a cost matrix are its own."""
    cost_matrix = r"\[\s*\[.*?\]\s*\]"
    up_to_comma = r"[^,\s][^,]*"
    parts = re.findall(f"{cost_matrix}|{up_to_comma}", listed or "")
    return [_metric(part, positive) for part in parts] or None


def class_weights_from(text: str | None) -> "ClassWeight | None":
    """The weights that --class-weight gives."""
    if text is None:
        return None
    if text == "balanced":
        return "balanced"
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    try:
        return {label.strip(): float(weight) for label, _, weight in pairs}
    except ValueError:
        raise MethodError(
            f"--class-weight takes balanced, or weights such as bad=5,good=1; got {text!r}"
        ) from None


def names_in(listed: str) -> list[str]:
    """The names in a list with commas between."""
    return [name for name in map(str.strip, listed.split(",")) if name]


def parts_named(listed: str | None, kind: str) -> dict[str, Any] | None:
    """The parts in a list with commas between, by name; None if no list was given."""
    return None if listed is None else {name: part_named(name, kind) for name in names_in(listed)}


def part_named(name: str, kind: str, options: Mapping[str, object] | None = None) -> Any:
    """A registered part, or a user's own as module:name or file.py:name."""
    return _registry_for(name).make(name, kind, options or {})


def settings_of(name: str) -> dict[str, object]:
    """The settings of a method, with their defaults."""
    try:
        maker = _registry_for(name).entry(name)
    except KeyError:
        maker = part_named(name, "method")  # Raises the error that suggests other names.
    parameters = inspect.signature(maker).parameters.values() if callable(maker) else ()
    return {parameter.name: parameter.default for parameter in parameters}


def _registry_for(name: str) -> "Registry":
    """The package's registry or, for module:name, one that holds just that part."""
    from treesearch.core.registry import REGISTRY, Registry
    from treesearch.pruning import catalogue  # noqa: F401  (Registers the built-in methods.)

    return Registry({name: _imported(name)}) if ":" in name else REGISTRY


def _imported(name: str) -> Any:
    """What module:name or file.py:name refers to. A module may be in the current folder."""
    where, _, attribute = name.rpartition(":")
    file = Path(where) if where.endswith(".py") else None
    folder = file.parent if file else Path()
    sys.path.insert(0, str(folder.resolve()))
    try:
        module = importlib.import_module(file.stem if file else where)
    except TreesearchError:
        raise
    except Exception as error:
        raise MethodError(f"cannot import {where!r}: {type(error).__name__}: {error}") from None
    try:
        return getattr(module, attribute)
    except AttributeError:
        public = (key for key in vars(module) if not key.startswith("_"))
        hint = suggestion(attribute, public)
        raise MethodError(f"{where} has no {attribute!r}; {hint}") from None
