"""Means, tests and ranks from a study's records."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from treesearch.core.errors import MethodError, suggestion
from treesearch.core.values import Floats
from treesearch.metrics.metric import Metric, as_loss
from treesearch.study.design import Failure, Record
from treesearch.study.scores import ERROR, with_error
from treesearch.study.significance import LEVEL, Estimate, Ranking, corrected_t_test, friedman, holm

_HIDDEN_KEYS = ("frontier", "kept_model", "kept_predictions", "kept_rows")
"""What a fold's record holds for other uses than tables."""
_UNAVERAGED_KEYS = ("fold", "train_rows", "test_rows", *_HIDDEN_KEYS)
PARTS_OF_EXCESS = {
    "strategy_part": "strategy",
    "evaluation_part": "evaluation",
    "passed_part": "best passed",
    "selection_part": "selection",
    "graft_part": "grafting",
    "rewrite_part": "rewriting",
    "teacher_part": "teacher",
    "finish_part": "last steps",
}
"""Each part's key in the results, with its title."""


def _column(records: Sequence[Record], key: str) -> Floats:
    """One figure of each record, with NaN for None."""
    return np.array([record[key] for record in records], dtype=np.float64)


class _PairedDifferences(NamedTuple):
    """A method's score less the baseline's in each fold, with what `corrected_t_test` needs."""

    values: Floats
    overlap: float
    step: float


class _Test(NamedTuple):
    """The outcome of testing a method against the baseline. Both are None if it was not tested."""

    p_value: float | None = None
    verdict: str | None = None


@frozen(eq=False, repr=False, kw_only=True)
class Summary:
    """The figures of a `Study`, which describes the attributes and adds the ways to show them."""

    methods: Mapping[str, Any]
    baseline: str
    protocol: str
    seed: int
    failures: tuple[Failure, ...] = field(converter=tuple[Failure, ...])
    datasets: Mapping[str, Any]
    metrics: tuple[Metric, ...] = (ERROR,)
    bounds: tuple[str, ...] = ()
    _records: Sequence[Record]
    _independent: bool = False  # The folds share no training rows.

    @cached_property
    def _folds(self) -> dict[str, dict[str, list[Record]]]:
        folds: dict[str, dict[str, list[Record]]] = {}
        for record in self._records:
            by_method = folds.setdefault(record["dataset"], {})
            by_method.setdefault(record["method"], []).append(record)
        return folds

    @cached_property
    def records(self) -> list[Record]:
        """One dict for each data set, method and fold. A metric is None where it is undefined."""
        return [
            {key: value for key, value in record.items() if key not in _HIDDEN_KEYS}
            for record in self._records
            if record["method"] in self.methods
        ]

    @cached_property
    def results(self) -> list[Record]:
        """One dict for each data set and method: means over the folds, and the tests."""
        return [row for dataset in self._folds for row in self._results_on(dataset)]

    def _results_on(self, dataset: str) -> list[Record]:
        folds = self._folds[dataset]
        rows = {name: self._means(folds[name]) for name in self.methods if name in folds}
        for metric in self.metrics:
            tests = self._tests(dataset, metric)
            # The first metric's test has plain keys. Of several, each has keys that name it too.
            prefixes = [""] if metric is self.metrics[0] else []
            if len(self.metrics) > 1:
                prefixes.append(f"{metric.name}_")
            for name, row in rows.items():
                test = tests.get(name, _Test())
                for prefix in prefixes:
                    row[f"{prefix}p_value"] = test.p_value
                    row[f"{prefix}verdict"] = test.verdict
        return list(rows.values())

    def _differences(self, dataset: str, metric: Metric) -> dict[str, _PairedDifferences]:
        """Each tested method's differences from the baseline, on the folds that define both."""
        folds = self._folds[dataset]
        if self.baseline not in folds:
            return {}
        baseline = folds[self.baseline]
        # An error rate moves in steps of one test row.
        counts_rows = metric.kind == "error" and self._task(dataset) == "classification"
        step = 1 / baseline[0]["test_rows"] if counts_rows and not self._independent else 0.0
        differences = {}
        for name in self.methods:
            if name not in folds or name == self.baseline or name in self.bounds:
                continue
            values = _column(folds[name], metric.name) - _column(baseline, metric.name)
            defined = values[~np.isnan(values)]
            if len(defined):
                differences[name] = _PairedDifferences(defined, self._overlap(baseline), step)
        return differences

    def _tests(self, dataset: str, metric: Metric) -> dict[str, _Test]:
        """Each method's test against the baseline, on the folds that define both scores."""
        differences = self._differences(dataset, metric)
        p_values = holm([corrected_t_test(*paired) for paired in differences.values()])
        tests = {}
        for (name, paired), p_value in zip(differences.items(), p_values, strict=True):
            if p_value >= LEVEL:
                verdict = "tie"
            else:
                verdict = "win" if as_loss(metric, paired.values.mean()) < 0 else "loss"
            tests[name] = _Test(p_value, verdict)
        return tests

    def _task(self, dataset: str) -> str:
        return "regression" if self.datasets[dataset].y.dtype.kind == "f" else "classification"

    def _overlap(self, folds: Sequence[Record]) -> float:
        """The term by which the t-test allows for folds that share training rows."""
        if self._independent:
            return 0.0
        return float(_column(folds, "test_rows").sum() / _column(folds, "train_rows").sum())

    def _means(self, folds: Sequence[Record]) -> Record:
        """One method's figures on one data set, from those of its folds."""
        row: Record = {}
        for key, first_value in folds[0].items():
            if isinstance(first_value, str):
                row[key] = _either(distinct_values(folds, key))
            elif key not in _UNAVERAGED_KEYS:
                mean = float(_column(folds, key).mean())
                row[key] = None if np.isnan(mean) else mean
        row["task"] = self._task(row["dataset"])
        for metric in with_error(self.metrics):
            row |= _mean_and_deviation(folds, metric.name)
        if "optimum_leaves" in row:
            row["size_ratio"] = row["leaves"] / row["optimum_leaves"]
            row["bias"] = self._size_bias(folds)
        return row

    def _size_bias(self, folds: Sequence[Record]) -> str:
        """Whether a method's trees are significantly under-pruned or over-pruned."""
        extra_leaves = _column(folds, "leaves") - _column(folds, "optimum_leaves")
        if corrected_t_test(extra_leaves, self._overlap(folds), step=1) >= LEVEL:
            return "unclear"
        return "under" if extra_leaves.mean() > 0 else "over"

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know of the figures: the folds in which a metric was undefined."""
        notes = []
        for dataset in self._folds:
            rows = [row for row in self.results if row["dataset"] == dataset]
            rows = [row for row in rows if row["method"] not in self.bounds]
            for metric in self.metrics:
                counts = [row.get(f"{metric.name}_undefined", 0) for row in rows]
                if any(counts):
                    notes.append(
                        f"{metric.name} is undefined in {max(counts)} of {n_folds(self, dataset)} "
                        f"folds of {dataset}, which its means leave out; use fewer folds"
                    )
        return notes

    @cached_property
    def _averaged(self) -> list[Record]:
        """What `averaged_rows` returns. Regression sets count only if there are no others."""
        rows = [row for row in self.results if row["task"] == "classification"]
        if not rows:
            rows = self.results
        methods_on: dict[str, set[str]] = {}
        for row in rows:
            methods_on.setdefault(row["dataset"], set()).add(row["method"])
        most_methods = max(methods_on.values(), key=len, default=set())
        return [row for row in rows if methods_on[row["dataset"]] == most_methods]

    @cached_property
    def overall(self) -> list[Record]:
        """One dict for each method: means over the data sets, and wins, ties and losses.

        Sizes are geometric means, and so are regression errors, whose scales differ. Only sets on
        which every method ran are averaged, and regression sets only if there are no others.
        ``left_out`` names the rest, each with the reason.
        """
        overall = []
        for name in self.methods:
            rows = [row for row in self._averaged if row["method"] == name]
            if not rows:
                continue
            means = _over_datasets(rows)
            for metric in with_error(self.metrics):
                defined = [row for row in defined_rows(self, metric) if row["method"] == name]
                values = [row[metric.name] for row in defined]
                means[metric.name] = _mean(values, geometric=has_units(metric, means["task"]))
            means["left_out"] = left_out(self, self.metrics[0])
            overall.append(means)
        return overall

    @cached_property
    def ranking(self) -> Ranking | None:
        """Friedman ranks by the first metric, or None with fewer than two methods or data sets."""
        return self.ranking_by(self.metrics[0].name)

    def ranking_by(self, metric: str) -> Ranking | None:
        """As `ranking`, by the metric of this name."""
        ranked_by = metric_named(self, metric)
        rows = [row for row in defined_rows(self, ranked_by) if row["method"] not in self.bounds]
        methods = distinct_values(rows, "method")
        if len(methods) < 2 or len(distinct_values(rows, "dataset")) < 2:
            return None
        losses = as_loss(ranked_by, _column(rows, ranked_by.name))
        return friedman(methods, losses.reshape(-1, len(methods)))


def metric_named(summary: Summary, name: str | None) -> Metric:
    """The study's metric of this name or, for None, its first."""
    if name is None:
        return summary.metrics[0]
    known = {metric.name: metric for metric in with_error(summary.metrics)}
    if name not in known:
        raise MethodError(f"the study has no metric {name!r}; {suggestion(name, known)}")
    return known[name]


def distinct_values(rows: Iterable[Record], key: str) -> list[str]:
    """The data sets or the methods of some rows, each once, in order."""
    return list(dict.fromkeys(row[key] for row in rows))


def folds_of(summary: Summary) -> dict[str, dict[str, list[Record]]]:
    """The folds' records, by data set and then by method."""
    return summary._folds


def n_folds(summary: Summary, dataset: str) -> int:
    """The number of folds that a data set was divided into."""
    return len(next(iter(summary._folds[dataset].values())))


def estimate_of(summary: Summary, dataset: str, method: str, key: str) -> Estimate:
    """The mean of one figure over the folds that define it, of which there must be some."""
    folds = summary._folds[dataset][method]
    values = _column(folds, key)
    return Estimate.over_folds(values[~np.isnan(values)], summary._overlap(folds))


def log_mean(summary: Summary, dataset: str, method: str, key: str) -> Estimate:
    """The logarithm of the mean over the folds of a positive figure."""
    mean = estimate_of(summary, dataset, method, key)
    # To first order, the standard error of a logarithm is the relative error of its argument.
    relative = mean.scaled(1 / mean.mean)
    return relative._replace(mean=float(np.log(mean.mean)))


def log_size_ratio(summary: Summary, dataset: str, method: str) -> Estimate:
    """The logarithm of a method's mean leaves over the optimum's."""
    folds = summary._folds[dataset][method]
    leaves, optimum = _column(folds, "leaves"), _column(folds, "optimum_leaves")
    # To first order, a fold moves the logarithm of a mean by its value over that mean.
    influences = leaves / leaves.mean() - optimum / optimum.mean()
    estimate = Estimate.over_folds(influences, summary._overlap(folds))
    return estimate._replace(mean=float(np.log(leaves.mean() / optimum.mean())))


def differences_from_baseline(
    summary: Summary, dataset: str, metric: Metric
) -> dict[str, Estimate]:
    """Each tested method's score less the baseline's, paired by fold."""
    differences = summary._differences(dataset, metric)
    return {name: Estimate.over_folds(*paired) for name, paired in differences.items()}


def verdict_key(summary: Summary, metric: Metric) -> str:
    """The key of a metric's verdict in the results. One that was not asked for has none there."""
    return "verdict" if metric is summary.metrics[0] else f"{metric.name}_verdict"


def averaged_rows(summary: Summary) -> list[Record]:
    """The results that can be averaged: those of one task, on the sets with the most methods."""
    return summary._averaged


def defined_rows(summary: Summary, metric: Metric) -> list[Record]:
    """`averaged_rows`, less the sets on which a metric is undefined for some method."""
    rows = summary._averaged
    ranked = [row for row in rows if row["method"] not in summary.bounds]
    undefined_on = {row["dataset"] for row in ranked if row[metric.name] is None}
    return [row for row in rows if row["dataset"] not in undefined_on]


def left_out(summary: Summary, metric: Metric | None = None) -> dict[str, str]:
    """The data sets that means leave out, each with the reason. A metric's may leave out more."""
    averaged = summary._averaged
    covered = distinct_values(defined_rows(summary, metric) if metric else averaged, "dataset")
    failed_sets = [failure.dataset for failure in summary.failures]
    reasons = {}
    for dataset in dict.fromkeys([*summary.datasets, *failed_sets]):
        if dataset in covered:
            continue
        rows = [row for row in summary.results if row["dataset"] == dataset]
        ran = distinct_values(rows, "method")
        absent = [name for name in distinct_values(averaged, "method") if name not in ran]
        if not rows:
            reasons[dataset] = "it has no results"
        elif rows[0]["task"] != averaged[0]["task"]:
            reasons[dataset] = "its target is a number"
        elif absent:
            reasons[dataset] = f"it has no result for {listed(absent)}"
        elif metric is not None:
            reasons[dataset] = f"{metric.name} is undefined on it"
    return reasons


def listed(names: Iterable[str]) -> str:
    """One or more names as a sentence lists them: "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def has_units(metric: Metric, task: str) -> bool:
    """Whether a metric's scale is that of the target, so that its mean over sets is geometric."""
    return task == "regression" and metric.kind != "function"


def _either(words: Iterable[str]) -> str:
    """The words that some folds or sets have in one column, as one text."""
    return " or ".join(words)


def _mean_and_deviation(folds: Sequence[Record], name: str) -> Record:
    """A metric's mean and standard deviation over the folds in which it is defined."""
    values = _column(folds, name)
    defined = values[~np.isnan(values)]
    figures: Record = {name: None, f"{name}_sd": None}
    if len(defined):
        figures[name] = float(defined.mean())
        ddof = 1 if len(defined) > 1 else 0  # A single fold gets 0, and not NaN.
        figures[f"{name}_sd"] = float(defined.std(ddof=ddof))
    if name != "error":
        figures[f"{name}_undefined"] = len(folds) - len(defined)
    return figures


def _mean(values: Sequence[float | None], *, geometric: bool) -> float | None:
    """The mean, or None if any value is missing."""
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    if not geometric:
        return statistics.fmean(known)
    return statistics.geometric_mean(known) if all(known) else 0.0


def _over_datasets(rows: Sequence[Record]) -> Record:
    """One method's means and counts of verdicts, from its results on each data set."""
    means: Record = {"method": rows[0]["method"], "task": rows[0]["task"], "datasets": len(rows)}
    optional = [key for key in ("seconds", "members", "f_shortfall") if key in rows[0]]
    for key in ("error", "leaves", "size_ratio", "excess", *PARTS_OF_EXCESS, *optional):
        values = [row.get(key) for row in rows]
        means[key] = _mean(values, geometric=key in ("leaves", "members", "size_ratio", "seconds"))
    if "reference" in rows[0]:
        references = [part for row in rows for part in row["reference"].split(" or ")]
        means["reference"] = _either(dict.fromkeys(references))
        for key in ("relative_shortfall", "reached_best", "states", "search_seconds"):
            values = [row[key] for row in rows]
            means[key] = _mean(values, geometric=key in ("states", "search_seconds"))
    for key, verdict in (("wins", "win"), ("ties", "tie"), ("losses", "loss")):
        means[key] = sum(row["verdict"] == verdict for row in rows)
    for bias in ("under", "over"):
        means[bias] = sum(row.get("bias") == bias for row in rows)
    return means
