"""``treesearch compress``."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treesearch.cli import constraints as allowed
from treesearch.cli import options as opt
from treesearch.cli.models import TrustPickle, opened
from treesearch.cli.output import check_outputs, show, tell
from treesearch.core.errors import DataError, MethodError

if TYPE_CHECKING:
    from treesearch.compression.large_model import LargeModel
    from treesearch.compression.running import Compressed
    from treesearch.data.dataset import Dataset
    from treesearch.data.encoding import Task
    from treesearch.data.labels import Label
    from treesearch.ensemble.ensemble import TreeEnsemble

_EXPORTS = {".json": "json", ".onnx": "onnx", ".c": "c", ".sql": "sql"}


def compress(
    context: typer.Context,
    model: Annotated[
        Path,
        typer.Argument(help="A model file of XGBoost, LightGBM or CatBoost, or a saved ensemble."),
    ],
    data: Annotated[
        str,
        typer.Argument(help="The data file that the model was trained on, with the target column."),
    ],
    output: Annotated[
        Path, typer.Option(help="Where to write the small model: .json, .onnx, .c or .sql.")
    ],
    max_nodes: Annotated[
        int | None, typer.Option(help="The maximum number of nodes in all the trees together.")
    ] = None,
    max_bytes: Annotated[
        int | None, typer.Option(help="The maximum size of the output file, in bytes.")
    ] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(
            help="Find the smallest model whose metric is at most this much worse, such as 0.02 "
            "for 2%. Needs --holdout."
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        typer.Option(
            help="The probability with which --max-loss must hold on new rows, such as 0.9."
        ),
    ] = None,
    max_asked: Annotated[
        int | None,
        typer.Option(
            help="The maximum number of rows that the large model has to predict, if it is slow."
        ),
    ] = None,
    metric: opt.Metric = None,
    positive: opt.Positive = None,
    classes: Annotated[
        str | None,
        typer.Option(help="The labels of the model's classes 0, 1, ..., if not in sorted order."),
    ] = None,
    holdout: Annotated[
        str | None,
        typer.Option(
            help="A file of validation rows, which the model was not trained on.", metavar="FILE"
        ),
    ] = None,
    export: Annotated[
        str | None,
        typer.Option(
            help="The output's format: json, onnx, c, sql, or native for the format of the "
            "model's own library."
        ),
    ] = None,
    curve: Annotated[
        Path | None, typer.Option(help="Plot size against the metric: .svg, .pdf or .png.")
    ] = None,
    dialect: opt.Dialect = None,
    proba: opt.Proba = None,
    trust_pickle: TrustPickle = False,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    monotone: allowed.MonotoneOption = None,
    without: allowed.WithoutOption = None,
    max_features: allowed.MostFeatures = None,
    round_: allowed.Round = None,
    target: opt.Target = None,
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    dates: opt.Dates = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    nominal: opt.Nominal = None,
    ignore: opt.Ignore = None,
    weights: opt.Weights = None,
) -> None:
    """Shrink a boosted model or a forest to a budget."""
    from attrs import evolve

    import treesearch as ts
    from treesearch.compression.exports import exported
    from treesearch.compression.job import CompressionJob
    from treesearch.compression.large_model import read_large_model
    from treesearch.compression.running import run_compression
    from treesearch.fitting.goal import Goal
    from treesearch.interop.adapter import AnyModel
    from treesearch.io.files import PathLike, write_files
    from treesearch.view.charts import chart_format

    if max_nodes is None and max_bytes is None and max_loss is None:
        raise MethodError("say how small: give --max-nodes, --max-bytes or --max-loss")
    if export is None:
        export = _EXPORTS.get(output.suffix.lower())
    if export is None:
        raise MethodError(f"end the name {output} in {', '.join(_EXPORTS)}, or give --export")
    sql = opt.sql_options(context, writes_sql=export == "sql", fix="end the output's name in .sql")
    if curve:
        chart_format(curve)  # A wrong name is refused before the search.
    if export == "native" and output.suffix.lower() == ".ubj":
        raise MethodError(f"XGBoost's file is written as JSON; end the name {output} in .json")
    if max_loss is not None and max_loss >= 1:
        tell(f"warning: --max-loss {max_loss:g} allows {max_loss:.0%} more loss; for 2% give 0.02")
    goal = Goal(
        metric=opt.metric_from(metric, positive),
        max_nodes=max_nodes,
        max_bytes=max_bytes,
        max_loss=max_loss,
        export=export,
        confidence=confidence,
        constraints=allowed.constraints_from(context),
    )
    check_outputs([output, curve], [model, data, *filter(None, [holdout])])
    fitted = AnyModel(opened(model, trusted=trust_pickle)).model
    read = partial(_read, fitted, opt.reading(context))
    train = read(data)
    validation = None if holdout is None else read(holdout)
    large = read_large_model(fitted, train)
    if labels := _labels_of_numbers(large, train, classes):
        # The model knows its classes only by number, so the rows and options must use those too.
        train = _numbered(train, labels)
        validation = validation and _numbered(validation, labels)
        label_texts = list(map(str, labels))
        if positive in label_texts:
            positive_number = str(label_texts.index(positive))
            goal = evolve(
                goal,
                metric=opt.metric_from(metric, positive_number),
                constraints=allowed.constraints_from(context, positive_number),
            )
        if proba in label_texts:
            sql["proba"] = str(label_texts.index(proba))
    if export == "sql":
        ts.to_sql(large.shell, **sql)  # A wrong class is refused before the search.
        goal = evolve(goal, export=partial(ts.to_sql, **sql))
    job = CompressionJob(
        goal=goal, recipe=None, seed=seed, max_asked=max_asked, progress=sys.stderr.isatty()
    )
    shrunk = run_compression(fitted, large, train, validation, job)
    content = exported(shrunk.ensemble, goal.export)
    files: dict[PathLike, str | bytes] = {output: content}
    if curve:
        files[curve] = shrunk.curve.plot().render(chart_format(curve))
    write_files(files)
    figures = _figures(large.whole, shrunk, len(content))
    show(json.dumps(figures) if as_json else _summary(figures, output))


def _read(model: object, options: dict[str, Any], name: str) -> "Dataset":
    """The rows of the file or the built-in set of this name.

    Of a file only the model's columns are kept, if it is known which they are, so that the small
    model asks for no others.
    """
    from attrs import evolve

    import treesearch as ts
    from treesearch.data.dataset import conform
    from treesearch.interop.adapter import AnyModel
    from treesearch.io.reading import read_for
    from treesearch.study.design import is_built_in

    if is_built_in(name):
        return opt.built_in_set(name, options)
    adapter = AnyModel(model)
    if adapter.is_sum_of_trees:
        return read_for(ts.from_model(model).schema, name, **options)
    task: Task = "classification" if adapter.predicts_classes else "regression"
    rows = ts.read(name, task=task, **options)
    features = {feature.name: feature for feature in rows.schema.features}
    columns = adapter.column_names
    if not columns or not features.keys() >= set(columns):
        return rows
    model_schema = evolve(rows.schema, features=[features[column] for column in columns])
    return conform(model_schema, rows)


def _labels_of_numbers(large: "LargeModel", train: "Dataset", given: str | None) -> list["Label"]:
    """The table's labels for a model's classes 0, 1 and so on; empty if none need translating.

    ``given`` is the text of --classes. Without it the labels are taken in sorted order, which is
    refused if the model's predictions plainly follow another.
    """
    from treesearch.data.labels import positions_in
    from treesearch.interop.adapter import other_order

    model_classes = large.shell.schema.classes or ()
    labels = sorted(train.schema.classes or ())
    label_of_text = {str(label): label for label in labels}
    if given is not None:
        names = opt.names_in(given)
        names_every_label = label_of_text.keys() <= set(names)
        if model_classes != tuple(range(len(names))) or not names_every_label:
            raise MethodError(
                f"--classes must name each of the table's {list(label_of_text)[:5]} once, for a "
                f"model whose classes are 0, 1 and so on; this one's are {list(model_classes[:5])}"
            )
        return [label_of_text.get(name, name) for name in names]

    is_numbered = model_classes == tuple(range(len(labels)))
    shares_no_label = bool(model_classes) and (positions_in(model_classes, labels) < 0).all()
    if shares_no_label and not is_numbered:
        raise DataError(
            f"the target {train.schema.target!r} has the classes {labels[:5]}, but the model has "
            f"{list(model_classes[:5])}; name another column with --target, correct the labels, "
            "or list them all in the model's order with --classes"
        )
    has_same_labels = label_of_text.keys() == set(map(str, model_classes))
    if not is_numbered or has_same_labels:
        return []
    if order := other_order(large.answer, large.rows(_numbered(train, labels))):
        in_order = ",".join(str(labels[int(number)]) for number in order)
        raise DataError(
            "the model's classes are numbered, and seem not to follow the labels' sorted "
            f"order; confirm their order with --classes {in_order}"
        )
    listed = ", ".join(f"{number} is {label}" for number, label in enumerate(labels[:10]))
    tell(f"The model's classes are numbered, and are taken in sorted order: {listed}.")
    return labels


def _numbered(rows: "Dataset", labels: list["Label"]) -> "Dataset":
    """The rows with each class renamed to its position in ``labels``. Others get later numbers."""
    from attrs import evolve

    classes = rows.schema.classes or ()
    order = list(dict.fromkeys([*labels, *classes]))
    numbers = [order.index(label) for label in classes]
    return evolve(rows, schema=evolve(rows.schema, classes=numbers))


def _figures(whole: "TreeEnsemble | None", shrunk: "Compressed", size: int) -> dict[str, Any]:
    """The numbers that the command reports, under the keys of its JSON.

    ``whole`` is the large model's trees, if it has any, and ``size`` is the output's in bytes.
    """
    curve = shrunk.curve
    # The large model has no score if it has seen the rows, and then they are not held out.
    is_held_out = curve.own is not None
    return {
        "nodes": shrunk.ensemble.n_nodes,
        "trees": len(shrunk.ensemble.trees),
        "bytes": size,
        "original_nodes": whole and whole.n_nodes,
        "metric": curve.metric,
        "held_out": curve.chosen.error if is_held_out and curve.chosen else None,
        "original_held_out": curve.own,
        "curve": [point._asdict() for point in curve],
    }


def _summary(figures: dict[str, Any], output: Path) -> str:
    before = f", from {figures['original_nodes']:,} nodes" if figures["original_nodes"] else ""
    nodes = _count_words(figures["nodes"], "node")
    trees = _count_words(figures["trees"], "tree")
    lines = [f"{output}: {nodes} in {trees}, {figures['bytes']:,} bytes{before}"]
    large_score = figures["original_held_out"]
    if large_score is not None:
        lines.append(
            f"{figures['metric']} on the validation rows that chose it: "
            f"{figures['held_out']:.4g}, against {large_score:.4g}"
        )
        lines.append("For a score on rows that chose neither model, run treesearch audit.")
    else:
        lines.append("Give --holdout for a score on rows that the model has not seen.")
    return "\n".join(lines)


def _count_words(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
