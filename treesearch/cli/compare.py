"""``treesearch compare``."""

from functools import partial
from typing import Annotated, Any

import typer

from treesearch.cli import options as opt
from treesearch.cli.studies import run_study
from treesearch.core.errors import check_choice

_BIAS: dict[str, Any] = {"on": True, "off": False, "exact": "exact"}


def compare(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(help="Files, or built-in sets such as iris and led.")
    ],
    methods: Annotated[
        str | None,
        typer.Option(help="Names or module:name, with commas between. Default: all built in."),
    ] = None,
    bias: Annotated[
        str,
        typer.Option(help="Split each method's excess error: on, off, or exact for grafts too."),
    ] = "on",
    noise: Annotated[float, typer.Option(help="The share of training labels to change.")] = 0.0,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    folds: opt.Folds = 10,
    repeats: opt.Repeats = 1,
    splits: opt.Splits = None,
    jobs: opt.Jobs = None,
    report: opt.Report = None,
    csv: opt.Csv = None,
    latex: opt.Latex = None,
    cache: opt.Cache = None,
    no_cache: opt.NoCache = False,
    cache_key: opt.CacheKey = None,
    scheduler: opt.Scheduler = None,
    target: opt.Target = None,
    task: opt.Task = None,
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
    """Compare pruning methods by paired cross-validation."""
    import treesearch as ts

    check_choice("--bias", bias, _BIAS)
    chosen = opt.parts_named(methods, "method")
    run_study(
        context,
        data,
        partial(
            ts.compare,
            data,
            chosen,
            read_options=opt.reading(context),
            bias=_BIAS[bias],
            noise=noise,
        ),
    )
