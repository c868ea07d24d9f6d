"""A rule that is ready to predict."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import ArrayLike

from combiners.profiles.inputs import LabelList, Names
from combiners.profiles.labelled import with_truth
from combiners.profiles.profile import Profile, chunks, member_positions, over_classes
from combiners.rules.bound_metric import BoundMetric, labels_under
from combiners.rules.decisions import checked_scores, not_negative, probabilities
from combiners.rules.requirements import check_input, needs_rows, with_fallbacks
from combiners.rules.saving import Stage, stage_of, write_rule
from treesearch.core.errors import DataError, MethodError
from treesearch.core.progress import progress_bar
from treesearch.core.values import Array, Bools, Floats, Ints, PickledByFields, read_only
from treesearch.data import labels
from treesearch.data.labels import Label, label_array
from treesearch.io.files import PathLike
from treesearch.metrics.decisions import Decision, decision_from
from treesearch.metrics.metric import MetricLike

_MANY_ROWS = 20_000


@frozen(eq=False, kw_only=True)
class FittedRule(PickledByFields):
    """What `Rule.fit` returns. Each method takes a profile of the same members.

    Members are matched by name if both profiles name them, else by position; classes by label.

    Attributes:
        rule: The rule that was fitted.
        classes: The labels, in the order of the columns of `support` and `predict_proba`.
        members: The members that it combines.
        learned: What the rule learned, such as its weights or its table.
        decision: The threshold or costs that set its labels, or None.
    """

    rule: Any  # A Rule, whose module imports this one.
    classes: Array = field(converter=read_only)
    members: Names
    learned: Any = field(repr=False)
    decision: Decision | None = field(default=None, repr=False)
    _order: Ints = field(repr=False)
    _fallback: FittedRule | None = field(repr=False)
    # After a selection: the size of the pool, and the members' positions in it.
    _pool: tuple[int, tuple[int, ...]] | None = field(default=None, repr=False)

    def support(self, profile: Profile) -> Floats:
        """Rows × classes: the rule's own raw values, before any rejection or fallback."""
        parts = self._chunks(profile)
        supports = np.empty((profile.n_rows, len(self.classes)))
        for rows, part in parts:
            scores = self.rule.support(part, self.learned)
            supports[rows] = checked_scores(scores, part, self.rule)
        return supports

    def predict(self, profile: Profile) -> Array:
        """Each row's class. A rejected row goes to the fallback, gets the label, or raises."""
        fitted = self._with_classes_of(profile)
        chosen = decide(fitted, profile)
        is_rejected = chosen < 0
        self._check_rejections(is_rejected)
        if not is_rejected.any():
            return fitted.classes[chosen]
        # The position −1 picks the label for rejected rows, which stands last.
        return label_array([*fitted.classes.tolist(), self.reject_label])[chosen]

    def predict_proba(self, profile: Profile) -> Floats:
        """Rows × classes probabilities; NaN where the prediction is the label for rejected rows.

        Their argmax is the prediction, unless a threshold or costs set that.
        """
        shares = probabilities_of(self, profile)
        self._check_rejections(np.isnan(shares[:, 0]))
        return shares

    def rejected(self, profile: Profile, *, fallback: bool = True) -> Bools:
        """The rows that get no class; with ``fallback=False``, also those that a fallback takes."""
        fitted = self._with_classes_of(profile)
        if not fallback:
            fitted = evolve(fitted, fallback=None)
        return decide(fitted, profile) < 0

    def decide(
        self,
        *,
        costs: ArrayLike | None = None,
        threshold: float | None = None,
        positive: Label | None = None,
    ) -> FittedRule:
        """The same rule and probabilities, with labels that are set by costs or a threshold.

        With no arguments, each row gets its most probable class.

        Args:
            costs: ``costs[true][given]``, in the order of ``classes``. Each row gets the class of
                least expected cost.
            threshold: Of two classes, the probability from which the positive one is given.
            positive: That class; by default the last.
        """
        classes = self.classes.tolist()
        class_totals = np.ones(len(classes))  # Only class weights read these, and none are given.
        decision = decision_from(
            classes, class_totals, costs=costs, threshold=threshold, positive=positive
        )
        return evolve(self, decision=decision)

    def tune(
        self,
        profile: Profile,
        y: LabelList,
        metric: MetricLike,
        sample_weight: ArrayLike | None = None,
    ) -> FittedRule:
        """The same rule and probabilities, with the threshold that is best on some rows.

        Args:
            profile: The members' outputs. If the rule learns from y, give rows that it has not met.
            y: Those rows' true labels, of two classes.
            metric: A metric of labels, such as "f1", "balanced-error" or a cost matrix.
            sample_weight: The rows' weights.
        """
        check_input(self.rule, profile)
        profile = over_classes(profile, self.classes)
        profile, truth, weights = with_truth(profile, y, sample_weight, self.rule)
        bound_metric = BoundMetric.of(metric, "tuned", profile.classes, truth, weights)
        return evolve(self, decision=bound_metric.decision(probabilities_of(self, profile)))

    def save(self, path: PathLike) -> None:
        """Write a built-in rule as JSON, for `load_rule`.

        Args:
            path: The file. If writing fails, an old one stays as it was.
        """
        write_rule(path, self._stages(), self.classes, self.members, self._pool, self.decision)

    def _stages(self) -> list[Stage]:
        later = self._fallback._stages() if self._fallback else []
        return [stage_of(self.rule, self.learned, self._order), *later]

    @property
    def reject_label(self) -> object:
        """What a row gets that neither the rule nor a fallback decides, or None."""
        if self.rule.reject_label is None and self._fallback:
            return self._fallback.reject_label
        return self.rule.reject_label

    def _check_rejections(self, rejected: Bools) -> None:
        """Raise if rows are rejected and there is no label to give them."""
        if rejected.any() and self.reject_label is None:
            raise MethodError(
                f"{self.rule} rejected {rejected.sum():,} of {len(rejected):,} rows, first row "
                f"{rejected.argmax() + 1}; give it fallback= or reject_label=, "
                "or find the rows with rejected(profile)"
            )

    def _with_classes_of(self, profile: Profile) -> FittedRule:
        """Return the rule extended to any classes in a profile that it was not fitted to.

        It is returned as it is if it learns, if it has a decision, or if the profile is of
        supports.
        """
        check_input(self.rule, profile)
        if needs_rows(self.rule) or profile.holds == "supports" or self.decision:
            return self
        classes = labels.extended(self.classes, profile.classes.tolist(), "the new profile")
        if classes is self.classes:
            return self
        no_rows = profile.take(slice(0), self._member_columns(profile))
        wider: FittedRule = self.rule.fit(over_classes(no_rows, classes))
        return evolve(wider, members=self.members, pool=self._pool)

    def _member_columns(self, profile: Profile) -> list[int] | None:
        """Return where the rule's members stand in a profile, or None if it holds just them."""
        if profile.members == self.members:
            return None
        if isinstance(self.members[0], str) and isinstance(profile.members[0], str):
            return member_positions(profile.members, self.members)
        # Members go by position. After a selection, the profile must hold the whole pool.
        if self._pool is None:
            n_expected, chosen = len(self.members), None
        else:
            n_expected, chosen = self._pool
        if profile.n_members != n_expected:
            raise DataError(
                f"{self.rule} was fitted to {n_expected} members, but the profile has "
                f"{profile.n_members}; give the same members in the same order"
            )
        return None if chosen is None else list(chosen)

    def _chunks(self, profile: Profile) -> Iterator[tuple[slice, Profile]]:
        """Check a profile, and give it in chunks of rows, over this rule's members and classes."""
        check_input(self.rule, profile)
        columns = self._member_columns(profile)
        cells_per_row = max(
            rule.cells_per_row(len(self.members), len(self.classes))
            for rule in with_fallbacks(self.rule)
        )
        parts = (
            (rows, over_classes(part.take(members=columns), self.classes))
            for rows, part in chunks(profile, cells_per_row)
        )
        is_slow = self.rule.kind == "dynamic" and profile.n_rows > _MANY_ROWS
        if is_slow and sys.stderr.isatty():
            return _with_progress_bar(parts, profile.n_rows)
        return parts

    def _decide(self, part: Profile) -> tuple[Floats, Ints]:
        """Return a chunk's evidence and class positions, with the fallback's for rejected rows."""
        from combiners.kernels import winners

        scores = self.rule.evidence(part, self.learned)
        evidence = not_negative(checked_scores(scores, part, self.rule))
        chosen = winners(evidence, self._order, self.rule.ties == "reject")
        if self._fallback:
            rejected = np.flatnonzero(chosen < 0)
            if rejected.size:
                evidence[rejected], chosen[rejected] = self._fallback._decide(part.take(rejected))
        return evidence, chosen


def _with_progress_bar(
    parts: Iterator[tuple[slice, Profile]], total: int
) -> Iterator[tuple[slice, Profile]]:
    with progress_bar(True, "Rows") as report:
        assert report is not None
        for rows, part in parts:
            yield rows, part
            report(rows.stop, total)


def decide(fitted: FittedRule, profile: Profile) -> Ints:
    """Each row's position in ``fitted.classes``, or −1 if it stays rejected."""
    if fitted.decision:
        return labels_under(fitted.decision, probabilities_of(fitted, profile))
    parts = fitted._chunks(profile)
    chosen = np.empty(profile.n_rows, dtype=np.int64)
    for rows, part in parts:
        chosen[rows] = fitted._decide(part)[1]
    return chosen


def probabilities_of(fitted: FittedRule, profile: Profile) -> Floats:
    """Rows × classes probabilities, NaN in the rows that stay rejected."""
    parts = fitted._chunks(profile)
    shares = np.empty((profile.n_rows, len(fitted.classes)))
    for rows, part in parts:
        shares[rows] = probabilities(*fitted._decide(part))
    return shares
