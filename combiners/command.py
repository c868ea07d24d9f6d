"""``treesearch combine``, which reaches the command line through an entry point."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treesearch.cli import options as opt
from treesearch.cli.output import check_outputs, emit_predictions, tell
from treesearch.cli.studies import run_study
from treesearch.core.errors import DataError, MethodError

if TYPE_CHECKING:
    from combiners import FittedRule, Profile, Rule


def combine(
    context: typer.Context,
    predictions: Annotated[
        str,
        typer.Argument(
            help="A column of labels for each member, or of supports named member:class."
        ),
    ],
    rule: Annotated[
        str | None, typer.Option(help="Apply this rule. Without it, rules are compared.")
    ] = None,
    rules: Annotated[
        str | None, typer.Option(help="The rules to compare. Default: all that can run.")
    ] = None,
    truth: Annotated[
        str | None,
        typer.Option(
            "--truth",
            "--target",
            help="The column of true classes, if not named truth, class, y or the like.",
        ),
    ] = None,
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
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    ignore: opt.Ignore = None,
) -> None:
    """Apply a combination rule to members' predictions, or compare rules on them."""
    import combiners as cb
    from combiners.profiles.files import read_predictions

    if rule and (rules or report or csv or latex):
        raise MethodError("--rule applies one rule; to compare, leave it out or use --rules")
    if not rule and (output or proba or set_ or fallback or reject_label):
        raise MethodError("--output, --proba, --set, --fallback and --reject-label need --rule")
    check_outputs([output], [predictions])
    profile, y = read_predictions(predictions, truth, feature or (), **opt.reading(context))
    if sys.stderr.isatty():  # A column of true classes under another name would vote unseen.
        tell(f"Combining {', '.join(map(str, profile.members))}.")
    if rule is None:
        chosen = opt.parts_named(rules, "rule")
        data = {Path(predictions).stem: _with_truth(profile, y, "comparing rules, without --rule,")}
        run_study(context, [predictions], partial(cb.compare, data, chosen))
        return
    given = {"fallback": fallback, "reject_label": reject_label}
    options = opt.settings(set_) | {
        name: value for name, value in given.items() if value is not None
    }
    fitted = _fit(opt.part_named(rule, "rule", options), rule, profile, y)
    shares = fitted.predict_proba(profile).tolist() if proba else None
    emit_predictions(
        fitted.predict(profile).tolist(), fitted.classes.tolist(), shares, as_json, output
    )


def _with_truth(profile: "Profile", y: Any, purpose: str) -> tuple["Profile", Any]:
    """The rows whose true class is given."""
    known = [] if y is None else [row for row, label in enumerate(y) if label is not None]
    if not known:
        raise DataError(f"{purpose} needs true classes; name their column with --truth")
    return profile.take(known), y[known]


def _fit(rule: "Rule", name: str, profile: "Profile", y: Any) -> "FittedRule":
    from combiners.rules.requirements import needs_truth

    if rule.consumes == "supports" and profile.holds != "supports":
        raise DataError(
            f"the rule {name!r} needs supports, but the file has labels; give columns named "
            "member:class, or use a rule on labels such as plurality"
        )
    if rule.kind == "dynamic" and profile.X is None:
        raise DataError(f"the rule {name!r} needs the rows' features; name them with --feature")
    fitted = (
        rule.fit(*_with_truth(profile, y, f"the rule {name!r}"))
        if needs_truth(rule)
        else rule.fit(profile)
    )
    if fitted.reject_label is None and (rejected := fitted.rejected(profile)).any():
        raise MethodError(
            f"the rule {name!r} rejects {rejected.sum():,} of {len(rejected):,} rows, first row "
            f"{rejected.argmax() + 1}; give --fallback RULE or --reject-label TEXT"
        )
    return fitted
