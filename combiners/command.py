"""``treesearch combine``, which reaches the command line through an entry point."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from treesearch.cli import options as opt
from treesearch.cli.output import check_outputs, emit_predictions, tell
from treesearch.cli.studies import run_study
from treesearch.core.errors import MethodError, check_choice

_COMPARING = ("rules", "metrics", "baseline", "effort", "report", "csv", "latex", "figures")
"""The options that apply only when rules are compared."""
_FITTING = (
    "set_",
    "fallback",
    "reject_label",
    "select",
    "strategy",
    "diversity",
    "threshold",
    "save",
)
"""The options that apply only when one rule is fitted."""


def combine(
    context: typer.Context,
    predictions: Annotated[
        list[str],
        typer.Argument(
            help="The predictions of the models to combine, which are called members. Give one "
            "file with columns for each member, or a FILE or NAME=FILE for each."
        ),
    ],
    rule: Annotated[
        str | None, typer.Option(help="Apply this rule. Without it, rules are compared.")
    ] = None,
    rules: Annotated[
        str | None,
        typer.Option(
            help="The rules to compare. A search strategy in this list selects members. Default: "
            "all rules that can run."
        ),
    ] = None,
    truth: Annotated[
        str | None,
        typer.Option(
            "--truth",
            "--target",
            help="The column of true classes, if not named truth, class, y or the like.",
        ),
    ] = None,
    id_: Annotated[
        str | None, typer.Option("--id", help="The column of ids that matches the files' rows.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(help="The classes in order, as good,bad. The last of two is the positive."),
    ] = None,
    select: Annotated[
        bool, typer.Option("--select", help="Keep only the members that are best together.")
    ] = False,
    strategy: Annotated[
        str | None, typer.Option(help="The search strategy for --select. Default: hill-climbing.")
    ] = None,
    diversity: Annotated[
        str | None,
        typer.Option(
            help="Select members by a measure of diversity instead of a metric: q, disagreement, "
            "double-fault or kappa. Only kappa works without true classes."
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="The metric for --select and for a tuned threshold: a name such as auc or f1, "
            "or a cost matrix."
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            help="Predict the positive class from this probability up. Give the word tuned to "
            "have the best threshold found."
        ),
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write the fitted rule as JSON.")] = None,
    load: Annotated[Path | None, typer.Option(help="Apply the rule saved in this file.")] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="A feature column, for dynamic rules. Repeatable.")
    ] = None,
    fallback: Annotated[
        str | None, typer.Option(help="The rule that decides rejected rows.")
    ] = None,
    reject_label: Annotated[
        str | None, typer.Option(help="What to print for rejected rows.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the rule. Repeatable."),
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    output: opt.Output = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    metrics: opt.Metrics = None,
    baseline: opt.Baseline = None,
    effort: opt.Effort = False,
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
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    dates: opt.Dates = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    ignore: opt.Ignore = None,
) -> None:
    """Apply a combination rule to members' predictions, or compare rules on them."""
    import combiners as cb
    from combiners import command_steps as steps
    from combiners.plan import Plan
    from combiners.profiles.files import read_predictions
    from combiners.profiles.sheets import ColumnRoles, named_paths
    from combiners.selection.diversity import DIVERSITIES

    _check_options(context.params)
    paths = named_paths(predictions)
    files = list(paths.values())
    check_outputs([output, save], [*files, *filter(None, [load])])
    reader_options = opt.reading(context)
    roles = ColumnRoles(truth, id_, feature or (), reader_options.pop("ignore", ()))
    if load:
        fitted = cb.load_rule(load)
        name = str(fitted.rule)
        given = read_predictions(
            paths,
            roles._replace(features=feature or steps.features_of(fitted)),
            reader_options,
            classes=fitted.classes.tolist(),
            members=fitted.members,
            expects_supports=fitted.rule.consumes == "supports",
        )
        steps.check_suits(fitted.rule, name, given.profile)
    else:
        listed = [label.strip() for label in classes.split(",")] if classes else None
        given = read_predictions(paths, roles, reader_options, classes=listed)
        if sys.stderr.isatty():  # A column of true classes under another name would vote unseen.
            tell(f"Combining {', '.join(map(str, given.profile.members))}.")
        positive = listed[1] if listed and len(listed) == 2 else given.positive
        if rule is None:
            chosen = opt.parts_named(rules, "strategy")
            title = Path(files[0]).stem if len(files) == 1 else "predictions"
            data = {title: steps.rows_with_truth(given, "comparing rules, without --rule,")}
            compared_by = opt.metrics_from(metrics or metric, positive)
            comparison = partial(cb.compare, data, chosen, metrics=compared_by, effort=effort)
            run_study(context, files, comparison)
            return
        options = opt.settings(set_)
        if fallback is not None:
            options["fallback"] = fallback
        if reject_label is not None:
            options["reject_label"] = reject_label
        selection = {"strategy": opt.part_named(strategy or "hill-climbing", "strategy")}
        if diversity is not None:
            check_choice("--diversity", diversity, DIVERSITIES)
            selection["evaluation"] = diversity
        selects_members = select or strategy or diversity
        plan = Plan.of(
            opt.part_named(rule, "rule", options),
            selection if selects_members else None,
            opt.metric_from(metric),
            steps.threshold_from(threshold),
            seed,
            positive,
        )
        name = rule
        fitted = steps.fit(plan, name, given)
    steps.check_rejections(fitted, name, given.profile, saved=bool(load))
    labels = fitted.predict(given.profile).tolist()
    probabilities = fitted.predict_proba(given.profile).tolist() if proba else None
    steps.tell_threshold(fitted)
    if save:
        fitted.save(save)
    emit_predictions(labels, fitted.classes.tolist(), probabilities, as_json, output)


def _check_options(given: dict[str, object]) -> None:
    """Refuse options that would have no effect on what the command was asked to do."""

    def refuse(names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if given[name]:
                option = name.rstrip("_").replace("_", "-")
                raise MethodError(f"--{option} {reason}")

    if given["load"]:
        fixed_by_the_file = ("rule", "classes", "metric", *_COMPARING, *_FITTING)
        refuse(fixed_by_the_file, "cannot go with --load, which applies a rule as it was saved")
    elif given["rule"]:
        refuse(_COMPARING, "is for comparing, and --rule applies one rule; leave one of them out")
    else:
        refuse(("output", "proba", *_FITTING), "needs --rule")
