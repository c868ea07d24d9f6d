"""``treesearch compress``, which reaches the command line through an entry point."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treesearch.cli import options as opt
from treesearch.cli.models import TrustPickle, opened
from treesearch.cli.output import check_outputs, show, tell
from treesearch.core.errors import DataError, MethodError

if TYPE_CHECKING:
    from combiners.compression.run import Shrunk
    from treesearch.data.dataset import Dataset
    from treesearch.data.schema import Schema
    from treesearch.tree.ensemble import TreeEnsemble

_EXPORTS = {".json": "json", ".onnx": "onnx", ".c": "c", ".sql": "sql"}


def compress(
    context: typer.Context,
    model: Annotated[
        Path, typer.Argument(help="A model file of XGBoost or LightGBM, or a saved ensemble.")
    ],
    data: Annotated[str, typer.Argument(help="The rows that it was fitted on, with the target.")],
    output: Annotated[
        Path, typer.Option(help="Where to write the small model: .json, .onnx, .c or .sql.")
    ],
    max_nodes: Annotated[int | None, typer.Option(help="The most nodes in all the trees.")] = None,
    max_bytes: Annotated[int | None, typer.Option(help="The most bytes of the output.")] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(help="Find the smallest within this share of the model's metric, as 0.02."),
    ] = None,
    metric: opt.Metric = None,
    positive: opt.Positive = None,
    holdout: Annotated[
        str | None, typer.Option(help="Rows that the model has not seen.", metavar="FILE")
    ] = None,
    export: Annotated[
        str | None,
        typer.Option(help="json, onnx, c, sql, or native for the model's own library's file."),
    ] = None,
    curve: Annotated[
        Path | None, typer.Option(help="Plot size against the metric: .svg, .pdf or .png.")
    ] = None,
    trust_pickle: TrustPickle = False,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    target: opt.Target = None,
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    nominal: opt.Nominal = None,
    ignore: opt.Ignore = None,
    weights: opt.Weights = None,
) -> None:
    """Shrink a boosted model or a forest to a budget."""
    from combiners.compression.limits import EXPORTS, Limits
    from combiners.compression.run import Job, shrink
    from combiners.compression.teachers import predicts_classes, teacher_of, unwrapped
    from treesearch.core.files import PathLike, write_files

    if max_nodes is None and max_bytes is None and max_loss is None:
        raise MethodError("say how small: give --max-nodes, --max-bytes or --max-loss")
    if export is None and (export := _EXPORTS.get(output.suffix.lower())) is None:
        raise MethodError(f"end the name {output} in {', '.join(_EXPORTS)}, or give --export")
    if curve and curve.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise DataError(f"cannot plot to {curve}: end its name in .svg, .pdf or .png")
    sizes = {"max_nodes": max_nodes, "max_bytes": max_bytes, "max_loss": max_loss}
    limits = Limits(**sizes, export=export, metric=opt.metric_from(metric, positive))
    job = Job(limits=limits, recipe=None, seed=seed, progress=sys.stderr.isatty())
    check_outputs([output, curve], [model, data, *filter(None, [holdout])])
    large = unwrapped(opened(model, trusted=trust_pickle))
    read = partial(_read, opt.reading(context), classes=predicts_classes(large))
    train = read(data)
    held = None if holdout is None else read(holdout)
    teacher = teacher_of(large, train)
    train, held = _as_fitted(teacher.shell.schema, train, held)
    shrunk = shrink(large, teacher, train, held, job)
    content = EXPORTS[export](shrunk.ensemble)
    files: dict[PathLike, str | bytes] = {output: content}
    if curve:
        files[curve] = shrunk.curve.plot().render(curve.suffix.lower()[1:])
    write_files(files)
    figures = _figures(teacher.whole, shrunk, len(content))
    show(json.dumps(figures) if as_json else _summary(figures, output))


def _read(options: dict[str, Any], name: str, *, classes: bool) -> "Dataset":
    import treesearch as ts
    from treesearch.study.design import is_built_in

    if is_built_in(name):
        return ts.datasets.load(name)
    return ts.read(name, task="classification" if classes else "regression", **options)


def _as_fitted(
    schema: "Schema", train: "Dataset", held: "Dataset | None"
) -> tuple["Dataset", "Dataset | None"]:
    """A library's file numbers its classes, as its estimator did: in the labels' sorted order."""
    from attrs import evolve

    if schema.named and train.schema.named and train.schema.target in schema.names:
        raise DataError(
            f"the column {train.schema.target!r} is one of the model's features; name the target "
            "with --target"
        )
    own, labels = schema.classes or (), sorted(train.schema.classes or ())
    if own != tuple(range(len(labels))) or set(map(str, labels)) == set(map(str, own)):
        return train, held
    listed = ", ".join(f"{number} is {label}" for number, label in enumerate(labels[:10]))
    tell(f"The model's classes are numbered, and are taken in sorted order: {listed}.")

    def numbered(rows: "Dataset") -> "Dataset":
        order = list(dict.fromkeys([*labels, *(rows.schema.classes or ())]))
        classes = [order.index(label) for label in rows.schema.classes or ()]
        return evolve(rows, schema=evolve(rows.schema, classes=classes))

    return numbered(train), None if held is None else numbered(held)


def _figures(whole: "TreeEnsemble | None", shrunk: "Shrunk", size: int) -> dict[str, Any]:
    curve = shrunk.curve
    return {
        "nodes": shrunk.ensemble.n_nodes,
        "trees": len(shrunk.ensemble.trees),
        "bytes": size,
        "original_nodes": whole and whole.n_nodes,
        "metric": curve.metric,
        "held_out": curve.chosen and curve.chosen.error,
        "original_held_out": curve.own,
        "curve": [point._asdict() for point in curve],
    }


def _summary(figures: dict[str, Any], output: Path) -> str:
    before = f", from {figures['original_nodes']:,} nodes" if figures["original_nodes"] else ""
    lines = ["{}: {nodes:,} nodes in {trees:,} trees, {bytes:,} bytes".format(output, **figures)]
    lines[0] += before
    own = figures["original_held_out"]
    if own is not None:
        lines.append("{metric} on held-out rows: {held_out:.4g}, against ".format(**figures))
        lines[1] += f"{own:.4g}"
    else:
        lines.append("Give --holdout for a score on rows that the model has not seen.")
    return "\n".join(lines)
