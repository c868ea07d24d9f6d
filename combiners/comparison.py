"""Comparing combination rules, through the study that compares pruning methods."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from combiners.profiles.labelled import weighted_group_codes, with_truth
from combiners.profiles.profile import Level, Profile
from combiners.rules import RULES
from combiners.rules.base import Rule, as_rule
from combiners.rules.decisions import ratio
from combiners.rules.fitted import FittedRule, decide, probabilities_of
from combiners.selection.entrants import Selecting, as_rule_or_strategy, check_shared_options
from treesearch.core.errors import MethodError, suggestion
from treesearch.core.space import Strategy
from treesearch.core.values import Array, Bools, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.embedding import Embedding
from treesearch.data.labels import Label
from treesearch.data.sampling import CrossValidation, fold_rows
from treesearch.interop.protocols import Predictor
from treesearch.metrics.metric import Metric, MetricLike, as_loss
from treesearch.study.design import Division, Failure, Record, grouped, name_parts, open_sources
from treesearch.study.effort import NO_SEARCH, with_shortfalls
from treesearch.study.results import Study, announced
from treesearch.study.runner import Entry, Running, run
from treesearch.study.scores import ERROR, for_tables, listed_metrics, scores_of

if TYPE_CHECKING:
    from combiners.members import Models

BEST = "best-member"
ORACLE = "oracle"
_INNER_FOLDS = 5


@frozen(eq=False)
class Judged:
    """Members' outputs, with each row's true class position and weight."""

    profile: Profile
    y: Ints
    weights: Floats
    groups: Ints | None = None

    def take(self, rows: Array) -> Judged:
        groups = None if self.groups is None else self.groups[rows]
        return Judged(self.profile.take(rows), self.y[rows], self.weights[rows], groups)

    def right(self) -> Bools:
        """Rows × members: whether the member's first choice is true."""
        return np.asarray(self.profile.votes() == self.y[:, None])


_Entrant: TypeAlias = Strategy | str
"""A rule, a strategy that selects members, or the name of either."""
_Table: TypeAlias = Dataset | Judged
"""A study's rows: features for members to be fitted on, or outputs already made."""


@contextmanager
def _repeatably() -> Iterator[None]:
    """Run on one thread, so that sums come out the same whatever the number of jobs.

    Warnings that a member has not converged are silenced too.
    """
    from sklearn.exceptions import ConvergenceWarning

    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield


@frozen
class Combining:
    """The experiment that scores rules on one fold.

    On a data set it first fits the members, and the rules learn from their out-of-fold outputs.
    """

    members: Models | None = None
    metrics: tuple[Metric, ...] = (ERROR,)
    selection: Mapping[str, object] | None = None
    effort: bool = False

    def prepare(self, train: Any, test: Any, seed: int) -> Callable[[Strategy | str], Record]:
        """Return the function that scores a contestant on this fold."""
        classes = _classes_of(train)
        if isinstance(train, Dataset):
            with _repeatably():
                train, test = self._outputs(train, test, seed)
        options = {"evaluation": self.metrics[0], "seed": seed, **(self.selection or {})}
        y = train.profile.classes[train.y]
        selecting = Selecting(train.profile, y, train.weights, train.groups, options)
        return _Fold(train, test, self.metrics, classes, selecting, self.effort).score

    def warm_up(self, contestants: Sequence[object]) -> None:
        """Do nothing: the rules' kernels are too small to be worth a process."""

    def _outputs(self, train: Dataset, test: Dataset, seed: int) -> tuple[Judged, Judged]:
        """Return the members' out-of-fold outputs on the training rows, and those on the test."""
        from combiners.members import fit_members, out_of_fold, profile_of

        embed = Embedding.of(train, np.ones(len(train)), standardize=True)
        X_train = embed(train)
        X_test = embed(test)
        members = _default_members(seed, len(train)) if self.members is None else self.members
        classes = np.arange(len(_classes_of(train)))
        level = _level_of(members)
        weights = None if (train.weights == 1).all() else train.weights

        splits = fold_rows(train.y, _INNER_FOLDS, seed, train.groups)
        on_train, _ = out_of_fold(members, X_train, train.y, splits, classes, level, weights)
        fitted = fit_members(members, X_train, train.y, weights)
        on_test = profile_of(fitted, X_test, classes, level)
        return (
            Judged(on_train, train.y, train.weights, train.groups),
            Judged(on_test, test.y, test.weights),
        )


def _default_members(seed: int, rows: int) -> Models:
    """Return five classifiers that err in different ways."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier

    from treesearch.estimators import TreeClassifier

    return {
        "tree": TreeClassifier(),
        "logistic": LogisticRegression(max_iter=200),
        # One-hot columns are often constant within a class, so variances need a real floor.
        "bayes": GaussianNB(var_smoothing=1e-2),
        "neighbours": KNeighborsClassifier(max(1, min(5, rows // 2))),
        "forest": RandomForestClassifier(15, random_state=seed),
    }


def _level_of(members: Models | None) -> Level:
    """Return the richest output that all the members give. The default ones give supports."""
    models = members.values() if members else ()
    return "supports" if all(hasattr(model, "predict_proba") for model in models) else "labels"


def _classes_of(table: _Table) -> Sequence[Label]:
    if isinstance(table, Dataset):
        return table.schema.classes or ()
    return tuple(table.profile.classes.tolist())


@frozen(eq=False)
class _Fold:
    """The members' outputs on one fold, and how contestants are scored there."""

    train: Judged
    test: Judged
    metrics: Sequence[Metric]
    classes: Sequence[Label]
    selecting: Selecting
    effort: bool

    def score(self, contestant: Strategy | str) -> Record:
        if isinstance(contestant, Rule | str):
            return self._score_without_search(contestant) | (NO_SEARCH if self.effort else {})
        fitted, figures = self.selecting.run(contestant, self.effort)
        return self._score_fitted(fitted) | figures

    def _score_without_search(self, contestant: Rule | str) -> Record:
        if contestant == ORACLE:
            return self._score_oracle()
        if contestant == BEST:
            scores = self._score_member(self.test, self._best_member(), self.metrics)
            return {**scores, "rejected": 0.0}
        return self._score_rule(as_rule(contestant))

    def _score_oracle(self) -> Record:
        """Return the oracle's scores. Its error is the share of rows that every member gets wrong.

        Other metrics are None, since it has no probabilities, and no label for those rows.
        """
        all_wrong = ~self.test.right().any(axis=1)
        error = float(np.average(all_wrong, weights=self.test.weights))
        blanks = dict.fromkeys(metric.name for metric in self.metrics)
        return {**blanks, "error": error, "rejected": 0.0}

    def _best_member(self) -> int:
        """Return the member that is best on the training rows, by the first metric."""
        metric = self.metrics[0]
        losses = []
        for member in range(self.train.profile.n_members):
            score = self._score_member(self.train, member, [metric])[metric.name]
            losses.append(np.inf if score is None else as_loss(metric, score))
        return int(np.argmin(losses))

    def _score_member(self, rows: Judged, member: int, metrics: Sequence[Metric]) -> Record:
        """Return one member's scores. If it gives no supports, its vote has probability 1."""
        alone = rows.profile.take(members=[member])
        outputs = alone.outputs("supports" if alone.holds == "supports" else "labels")[:, 0]
        probabilities = partial(ratio, outputs, outputs.sum(axis=1, keepdims=True))
        votes = alone.votes()[:, 0]
        return scores_of(metrics, rows.y, rows.weights, self.classes, votes, probabilities)

    def _score_rule(self, rule: Rule) -> Record:
        train = self.train
        y = train.profile.classes[train.y]
        return self._score_fitted(rule.fit(train.profile, y, train.weights))

    def _score_fitted(self, fitted: FittedRule) -> Record:
        test = self.test
        chosen = decide(fitted, test.profile)
        probabilities = partial(probabilities_of, fitted, test.profile)
        scores = scores_of(self.metrics, test.y, test.weights, self.classes, chosen, probabilities)
        share_rejected = float(np.average(chosen < 0, weights=test.weights))
        return {**scores, "rejected": share_rejected}


def _can_run(rule: Rule, table: _Table, members: Models | None) -> bool:
    """Say whether a table gives the supports and features that a rule needs."""
    if isinstance(table, Dataset):
        has_supports = _level_of(members) == "supports"
        has_features = True
    else:
        has_supports = table.profile.holds == "supports"
        has_features = table.profile.X is not None
    lacks_supports = rule.consumes == "supports" and not has_supports
    lacks_features = rule.kind == "dynamic" and not has_features
    return not lacks_supports and not lacks_features


def compare(
    data: object,
    rules: Sequence[_Entrant] | Mapping[str, _Entrant] | _Entrant | None = None,
    *,
    members: Iterable[tuple[str, Predictor]] | Mapping[str, Predictor] | None = None,
    metrics: MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike] | None = None,
    baseline: str = BEST,
    folds: int = 10,
    repeats: int = 1,
    splits: int | None = None,
    cv: CrossValidation | None = None,
    groups: Any = None,
    seed: int = 0,
    selection: Mapping[str, object] | None = None,
    effort: bool = False,
    **running: Unpack[Running],
) -> Study:
    """Compare rules on the same folds, between two bounds. A rejected row counts as an error.

    "best-member" is the member that scores best on the training fold, and the default baseline.
    "oracle" is right whenever any member is.

    Args:
        data: (profile, y) or (profile, y, weights) of outputs already made, or data as for
            `treesearch.compare`.
        rules: A list of names and rules, or a mapping from names. By default, every built-in rule
            that the outputs allow. A strategy, such as `Beam`, may stand among them, and selects
            members on each training fold.
        members: For data sets: (name, unfitted classifier) pairs, or a mapping. They see nominal
            features one-hot encoded, and numbers standardised with unknown ones at the mean. By
            default: a pruned tree, logistic regression, naive Bayes, nearest neighbours and a
            small forest.
        metrics: As for `treesearch.compare`.
        baseline: The name of the rule that the others are tested against.
        folds: The folds of stratified cross-validation.
        repeats: How many times to run it, with other folds.
        splits: A number of random splits, in place of folds.
        cv: A scikit-learn splitter, or (training rows, test rows) pairs.
        groups: Each row's group. Folds keep a group's rows together.
        seed: The seed of the folds and the members.
        selection: Options of `select` for all those strategies, such as ``rule`` and
            ``operators``. The evaluation is by default the first metric.
        effort: Whether to measure the strategies as searches, as `treesearch.compare` does.
        **running: Where it runs and what it stores, as for `treesearch.compare`.
    """
    division = Division(folds, repeats, splits, seed, cv)
    models = None if members is None else dict(members)
    rules_by_name = name_parts(list(RULES) if rules is None else rules, as_rule_or_strategy, "rule")
    check_shared_options(selection, rules_by_name.values())
    if BEST in rules_by_name or ORACLE in rules_by_name:
        raise MethodError(f"the names {BEST!r} and {ORACLE!r} are the bounds'; give yours another")
    chosen_metrics = listed_metrics(metrics)
    tables, unread = _open_tables(data, models, groups)
    if rules is None:
        rules_by_name = {
            name: rule
            for name, rule in rules_by_name.items()
            if all(_can_run(as_rule(name), table, models) for table in tables.values())
        }
    contestants = {BEST: BEST, **rules_by_name, ORACLE: ORACLE}
    if baseline not in contestants:
        raise MethodError(
            f"the baseline {baseline!r} is not compared; {suggestion(baseline, contestants)}"
        )

    metrics_by_table, unsuited = for_tables(chosen_metrics, tables, _classes_of)
    entries = {}
    for name, table_metrics in metrics_by_table.items():
        table = tables[name]
        X = table.X if isinstance(table, Dataset) else None
        table_splits = division.of(table.y, X, table.groups)
        experiment = Combining(models, table_metrics, selection, effort)
        entries[name] = Entry(experiment, table, table_splits, contestants)
    records, failures = run(entries, seed, **running)
    study = Study(
        methods=contestants,
        baseline=baseline,
        protocol=str(division),
        seed=seed,
        failures=[*unread, *unsuited, *failures],
        records=with_shortfalls(records, contestants) if effort else records,
        datasets=tables,
        metrics=chosen_metrics,
        bounds=(ORACLE,),
    )
    return announced(study)


def _is_profile(source: object) -> bool:
    """Say whether a source is (profile, y) or (profile, y, weights)."""
    return isinstance(source, tuple) and len(source) in (2, 3) and isinstance(source[0], Profile)


def _open_profile(source: tuple[Any, ...], groups: ArrayLike | None) -> Judged:
    profile, y = source[:2]
    weights = source[2] if len(source) == 3 else None
    labelled = with_truth(profile, y, weights, "compare")
    return Judged(*labelled, weighted_group_codes(groups, weights, profile.n_rows))


def _open_tables(
    data: Any, members: Models | None, groups: Any
) -> tuple[dict[str, _Table], list[Failure]]:
    """Return the profiles and data sets by name, and the failures of those that cannot be used."""
    if _is_profile(data):
        data = {"predictions": data}
    tables: dict[str, _Table] = {}
    if isinstance(data, Mapping):
        for name, source in data.items():
            if _is_profile(source):
                its_groups = groups.get(name) if isinstance(groups, Mapping) else groups
                tables[name] = _open_profile(source, its_groups)
        if tables:
            data = {name: source for name, source in data.items() if name not in tables}
    if tables and not data:
        if members is not None:
            raise MethodError("a profile already holds its members' outputs; leave members= out")
        return tables, []

    datasets, failures = open_sources(data)
    if isinstance(groups, Mapping):
        groups = {name: labels for name, labels in groups.items() if name not in tables}
    for name, dataset in grouped(datasets, groups).items():
        if dataset.schema.is_regression:
            reason = "its target is continuous, and rules combine classes"
            failures.append(Failure(name, None, reason))
        else:
            tables[name] = dataset
    return tables, failures
