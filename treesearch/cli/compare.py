"""``treesearch compare``."""

from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Annotated

import typer

from treesearch.cli import constraints as allowed
from treesearch.cli import options as opt
from treesearch.cli.studies import run_study
from treesearch.core.errors import MethodError, check_choice

if TYPE_CHECKING:
    from treesearch.pruning.method import Method
    from treesearch.study.bias import BiasOption

_BIAS: "dict[str, BiasOption]" = {"on": True, "off": False, "exact": "exact"}


def compare(
    context: typer.Context,
    data: Annotated[
        list[str],
        typer.Argument(help="Data files, or names of built-in data sets such as iris and led."),
    ],
    methods: Annotated[
        str | None,
        typer.Option(
            help="The methods to compare, separated by commas. Give your own as module:name. "
            "Default: the classic ones."
        ),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change a setting in every method that has it, or write METHOD.NAME=VALUE for "
            "one method. Several values, as in confidence=0.1,0.25, are all compared. "
            "Repeatable.",
        ),
    ] = None,
    metrics: opt.Metrics = None,
    positive: opt.Positive = None,
    baseline: opt.Baseline = None,
    groups: opt.Groups = None,
    times: Annotated[
        bool, typer.Option("--times", help="Also report each method's fitting time.")
    ] = False,
    effort: opt.Effort = False,
    bias: Annotated[
        str,
        typer.Option(
            help="Whether to work out why each method's error is above that of the best pruning: "
            "on, off, or exact, which also finds the best tree with grafts."
        ),
    ] = "on",
    noise: Annotated[
        float, typer.Option(help="Add label noise: the fraction of training labels to change.")
    ] = 0.0,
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
    monotone: allowed.MonotoneOption = None,
    leaf_rows: allowed.LeafRows = None,
    leaf_share: allowed.LeafShare = None,
    leaf_events: allowed.LeafEvents = None,
    pin: allowed.Pin = None,
    without: allowed.WithoutOption = None,
    max_features: allowed.MostFeatures = None,
    round_: allowed.Round = None,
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
    entrants: dict[str, Method] | None
    if set_:
        entrants = _with_settings(methods, opt.settings(set_))
    else:
        entrants = opt.parts_named(methods, "method")
    comparison = partial(
        ts.compare,
        data,
        entrants,
        metrics=opt.metrics_from(metrics, positive),
        constraints=allowed.constraints_from(context),
        groups=groups,
        times=times,
        effort=effort,
        read_options=opt.reading(context),
        bias=_BIAS[bias],
        noise=noise,
    )
    run_study(context, data, comparison)


def _with_settings(listed: str | None, settings: dict[str, object]) -> "dict[str, Method]":
    """The methods to compare, by title, each with those of the settings that it takes.

    If settings have several values, a method is entered once for each combination of them.
    """
    from treesearch.pruning.catalogue import BUILT_IN

    entrants = {}
    unused = set(settings)
    for name in opt.names_in(listed) if listed else BUILT_IN:
        defaults = opt.settings_of(name)
        given = {}
        for setting in defaults:
            # The key that names the method comes last, so that it wins.
            for key in (setting, f"{name.replace('-', '_')}.{setting}"):
                if key in settings:
                    given[setting] = settings[key]
                    unused.discard(key)

        # A tuple is several values, unless the setting itself takes a tuple.
        choices = {
            setting: value
            for setting, value in given.items()
            if isinstance(value, tuple) and not isinstance(defaults[setting], tuple)
        }
        for values in product(*choices.values()):
            varied = dict(zip(choices, values, strict=True))
            title = " ".join([name, *(f"{setting}={value}" for setting, value in varied.items())])
            entrants[title] = opt.part_named(name, "method", given | varied)
    if unused:
        raise MethodError(
            f"none of the methods has the setting {min(unused)!r}; see treesearch list"
        )
    return entrants
