"""``treesearch compare``."""

from functools import partial
from itertools import product
from typing import Annotated, Any

import typer

from treesearch.cli import options as opt
from treesearch.cli.studies import run_study
from treesearch.core.errors import MethodError, check_choice

_BIAS: dict[str, Any] = {"on": True, "off": False, "exact": "exact"}


def compare(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(help="Files, or built-in sets such as iris and led.")
    ],
    methods: Annotated[
        str | None,
        typer.Option(help="Names or module:name, with commas between. Default: the classic ones."),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="A setting of each method that has it, or as METHOD.NAME of one. With several "
            "values, as confidence=0.1,0.25, each is an entrant. Repeatable.",
        ),
    ] = None,
    metrics: opt.Metrics = None,
    positive: opt.Positive = None,
    baseline: opt.Baseline = None,
    groups: opt.Groups = None,
    times: Annotated[bool, typer.Option("--times", help="Give each method's time too.")] = False,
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
    figures: opt.Figures = None,
    cache: opt.Cache = None,
    no_cache: opt.NoCache = False,
    cache_key: opt.CacheKey = None,
    scheduler: opt.Scheduler = None,
    target: opt.Target = None,
    task: opt.Task = None,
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
    """Compare pruning methods by paired cross-validation."""
    import treesearch as ts

    check_choice("--bias", bias, _BIAS)
    if no_cache and not (report or csv or figures or as_json):
        bias = "off"  # The printed tables do not show it, and nothing else would keep it.
    chosen = _entrants(methods, opt.settings(set_)) if set_ else opt.parts_named(methods, "method")
    run_study(
        context,
        data,
        partial(
            ts.compare,
            data,
            chosen,
            metrics=opt.metrics_from(metrics, positive),
            groups=groups,
            times=times,
            read_options=opt.reading(context),
            bias=_BIAS[bias],
            noise=noise,
        ),
    )


def _entrants(listed: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    """Each method under the settings that it has. Those of several values show in its name."""
    from treesearch.pruning.catalogue import BUILT_IN

    entrants, unused = {}, set(settings)
    for name in opt.names_in(listed) if listed else BUILT_IN:
        takes = opt.settings_of(name)
        keys = {key: own for own in takes for key in (own, f"{name.replace('-', '_')}.{own}")}
        given = {keys[key]: settings[key] for key in keys if key in settings}
        unused -= keys.keys()
        several = {key: own for key, own in given.items() if _is_list(own, takes[key])}
        for values in product(*several.values()):
            varied = dict(zip(several, values, strict=True))
            title = " ".join([name, *(f"{key}={value}" for key, value in varied.items())])
            entrants[title] = opt.part_named(name, "method", given | varied)
    for key in sorted(unused):
        raise MethodError(f"none of the methods has the setting {key!r}; see treesearch list")
    return entrants


def _is_list(value: Any, default: Any) -> bool:
    return isinstance(value, tuple) and not isinstance(default, tuple)
