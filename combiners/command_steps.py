"""The steps of ``treesearch combine``, apart from its options so that its help loads quickly."""

import numpy as np

from combiners.plan import Plan
from combiners.profiles.files import PredictionFiles
from combiners.profiles.profile import Profile
from combiners.rules.base import Rule
from combiners.rules.fitted import FittedRule
from combiners.rules.learned import Gates
from combiners.rules.local import Reference
from combiners.rules.requirements import needs_truth
from treesearch.cli.output import tell
from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Array


def threshold_from(text: str | None) -> float | str | None:
    """Return a threshold as a number if it spells one. Other text is for `Plan` to check."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def features_of(fitted: FittedRule) -> tuple[str, ...]:
    """The columns that a saved dynamic rule reads, if it knows their names."""
    if not isinstance(fitted.learned, Gates | Reference):
        return ()
    schema = fitted.learned.embed.schema
    return schema.names if schema.named else ()


def rows_with_truth(files: PredictionFiles, purpose: str) -> tuple[Profile, Array]:
    """Return the profile and y of the rows whose true class is given. Errors name ``purpose``."""
    y = files.y
    labelled = [] if y is None else [row for row, label in enumerate(y) if label is not None]
    if y is None or not labelled:
        raise DataError(f"{purpose} needs true classes; name their column with --truth")
    return files.profile.take(labelled), y[labelled]


def check_suits(rule: Rule, name: str, profile: Profile) -> None:
    """Refuse files that lack what a rule needs, with advice that suits the command line."""
    if rule.consumes == "supports" and profile.holds != "supports":
        raise DataError(
            f"the rule {name!r} needs supports, but the file has labels; give columns named "
            "member:class, or use a rule on labels such as plurality"
        )
    if rule.kind == "dynamic" and profile.X is None:
        raise DataError(f"the rule {name!r} needs the rows' features; name them with --feature")


def fit(plan: Plan, name: str, files: PredictionFiles) -> FittedRule:
    """Fit the plan's rule, which the user called ``name``, and say which members were selected."""
    check_suits(plan.rule, name, files.profile)
    if plan.needs_truth:
        if needs_truth(plan.rule) or (plan.selection is None and plan.metric is None):
            purpose = f"the rule {name!r}"
        else:
            purpose = "--select, --metric or a tuned --threshold"
        profile, y = rows_with_truth(files, purpose)
        fitted, result = plan.fit(profile, y, weights=None)
    else:
        fitted, result = plan.fit_without_truth(files.profile)
    if result is not None:
        names = ", ".join(map(str, result.names))
        score = _score_words(plan, result.value)
        tell(f"Selected {names}, with {score} on the rows that chose them.")
    return fitted


def _score_words(plan: Plan, value: float) -> str:
    """Return the measure that a committee was selected by, and its score, as in "error 0.12".

    The search negates the measures of which less is better, and that is undone here.
    """
    if plan.diversity is not None:
        name, is_negated = plan.diversity, plan.diversity != "disagreement"
    elif plan.metric is not None:
        name, is_negated = plan.metric.name, not plan.metric.higher_is_better
    else:
        name, is_negated = "error", True
    score = 0.0 - value if is_negated else value  # -value could print as -0.
    return f"{name} {score:.4g}"


def tell_threshold(fitted: FittedRule) -> None:
    """Say which threshold sets the labels, if one does."""
    decision = fitted.decision
    if decision and decision.kind == "threshold":
        positive = decision.favoured
        label = fitted.classes.tolist()[positive]
        # A decision holds its threshold as the cost of a false positive.
        threshold = np.array(decision.costs)[1 - positive, positive]
        tell(f"Predicting {label!r} where its probability is at least {threshold:.4g}.")


def check_rejections(fitted: FittedRule, name: str, profile: Profile, saved: bool) -> None:
    """Raise if a rule rejects rows and has no label for them, naming the options that would help.

    ``saved`` says whether the rule was loaded from a file.
    """
    if fitted.reject_label is not None:
        return
    rejected = fitted.rejected(profile)
    if rejected.any():
        raise MethodError(
            f"the rule {name!r} rejects {rejected.sum():,} of {len(rejected):,} rows, first row "
            f"{rejected.argmax() + 1}; {'save it again with' if saved else 'give'} --fallback "
            "RULE or --reject-label TEXT"
        )
