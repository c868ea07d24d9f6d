"""``treesearch audit``."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treesearch.cli import constraints as allowed
from treesearch.cli import options as opt
from treesearch.cli.models import TrustPickle, opened
from treesearch.cli.output import check_outputs, show
from treesearch.core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from treesearch.data.dataset import Dataset
    from treesearch.data.encoding import Task
    from treesearch.reporting.audit.audit import Audit


def audit(
    context: typer.Context,
    large: Annotated[
        Path,
        typer.Argument(
            help="A saved tree or ensemble, or a file of XGBoost, LightGBM or CatBoost."
        ),
    ],
    small: Annotated[Path, typer.Argument(help="The model that is to replace it.")],
    data: Annotated[
        str,
        typer.Argument(
            help="A file of test rows, with the target. Neither model may have been trained or "
            "chosen on them."
        ),
    ],
    metric: opt.Metric = None,
    by: Annotated[
        str | None,
        typer.Option(
            help="Also compare the models within each value of this column.", metavar="COLUMN"
        ),
    ] = None,
    groups: Annotated[
        str | None,
        typer.Option(
            help="A column such as a customer's id. Rows with the same value count as one "
            "observation.",
            metavar="COLUMN",
        ),
    ] = None,
    retrain: Annotated[
        str | None,
        typer.Option(
            help="A file of training rows. A boosted model of the small one's size is trained on "
            "it, as a baseline.",
            metavar="FILE",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(
            help="The class whose probability is shown. Default: 1, or else the rarer.",
            metavar="CLASS",
        ),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(help="The labels of a model's classes 0, 1, ..., if not in sorted order."),
    ] = None,
    moves: Annotated[
        int, typer.Option(help="How many rows to list, of those whose prediction changed most.")
    ] = 10,
    confidence: Annotated[
        float, typer.Option(help="The confidence level of the intervals.")
    ] = 0.95,
    title: Annotated[str | None, typer.Option(help="The heading of the page.")] = None,
    output: Annotated[Path | None, typer.Option(help="Also write one .html page.")] = None,
    as_json: opt.Json = False,
    trust_pickle: TrustPickle = False,
    seed: opt.Seed = 0,
    monotone: allowed.MonotoneOption = None,
    leaf_rows: allowed.LeafRows = None,
    leaf_share: allowed.LeafShare = None,
    leaf_events: allowed.LeafEvents = None,
    pin: allowed.Pin = None,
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
    """Compare a small model with a large one: loss, changes, subgroups, size and speed."""
    import numpy as np

    from treesearch.reporting.audit.audit import Audit, check_page_name
    from treesearch.reporting.audit.auditing import AuditJob, run_audit
    from treesearch.reporting.audit.models import AuditedModel
    from treesearch.study.design import is_built_in

    if output:
        check_page_name(output)
    check_outputs([output], [large, small, data, *filter(None, [retrain])])
    constraints = allowed.constraints_from(context)
    large_model = opened(large, trusted=trust_pickle)
    small_model = opened(small, trusted=trust_pickle)

    # Each model has its own columns and codes, so the file is read for each.
    options = opt.reading(context)
    rows_of_small = _read(small_model, data, [], options)
    if rows_of_small.schema.named and not is_built_in(data):
        # Another library's file does not name the target, but one that compress saved does.
        options.setdefault("target", rows_of_small.schema.target)
    rows = _read(large_model, data, [name for name in (by, groups) if name], options)
    if not np.array_equal(rows.targets, rows_of_small.targets):
        raise DataError("the two models take different columns for the target; give --target")
    job = AuditJob(
        rows=rows if groups is None else _grouped(rows, groups),
        metric=opt.metric_from(metric, positive),
        by=by,
        constraints=constraints,
        retrain=None if retrain is None else _read(large_model, retrain, [], options),
        positive=positive,
        classes=None if classes is None else opt.names_in(classes),
        n_moves=moves,
        confidence=confidence,
        seed=seed,
    )
    findings = run_audit(
        AuditedModel("the large model", large_model, rows, large),
        AuditedModel("the small model", small_model, rows_of_small, small),
        job,
    )
    report = Audit(findings, title)
    if output:
        report.save(output)
    show(_as_json(report) if as_json else str(report))


def _read(model: object, source: str, extras: Sequence[str], options: dict[str, Any]) -> "Dataset":
    """The rows of a file or a built-in set, with the columns and codes that a model expects.

    ``extras`` names other columns to keep. A model that is not made of trees gets every column.
    """
    import treesearch as ts
    from treesearch.interop.adapter import AnyModel
    from treesearch.io.reading import read_for
    from treesearch.study.design import is_built_in, open_source

    if is_built_in(source):
        return open_source(source, **options)
    adapter = AnyModel(model)
    trees = adapter.own_trees
    if trees is None and adapter.library in ("xgboost", "lightgbm"):
        trees = ts.from_model(adapter.model)
    if trees is not None:
        return read_for(trees.schema, source, extras=extras, **options)
    task: Task = "classification" if adapter.predicts_classes else "regression"
    return ts.read(source, task=task, **options)


def _grouped(rows: "Dataset", name: str) -> "Dataset":
    """The rows with a group for each value of the column of this name."""
    from treesearch.reporting.groups import column_named

    return rows.with_groups(column_named(rows, name).as_nominal().numbers)


def _as_json(report: "Audit") -> str:
    figures = {
        "metric": report.metric,
        "excess": _finite(report.excess),
        "interval": [_finite(end) for end in report.interval],
        "changed": report.changed,
        "violations": report.violations,
        "models": _records(report.models.reset_index()),
        "moves": _records(report.moves),
        "subgroups": _records(report.subgroups),
        "calibration": _records(report.calibration),
    }
    return json.dumps(figures, indent=2)


def _records(frame: "pd.DataFrame") -> list[dict[str, object]]:
    """A frame's rows as dicts for JSON, with None for what is missing or infinite."""
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{key: _finite(value) for key, value in record.items()} for record in records]


def _finite(value: object) -> object:
    """None for NaN and infinity, which JSON lacks."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
