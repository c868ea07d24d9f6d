"""The words for a study's setting, methods and scores, which its tables and charts share."""

from collections.abc import Mapping

import numpy as np

from treesearch.core.display import printable
from treesearch.data.dataset import Dataset
from treesearch.metrics.metric import Metric, bound
from treesearch.study.summary import (
    Summary,
    averaged_rows,
    defined_rows,
    distinct_values,
    left_out,
    listed,
)


def setting(study: Summary) -> str:
    """What was predicted, and how the rows were divided."""
    parts = [f"Scores are from {study.protocol}, with seed {study.seed}."]
    targets = {
        name: table.schema.target
        for name, table in study.datasets.items()
        if isinstance(table, Dataset)
    }
    for subject, by_dataset in (("target", targets), ("positive class", _positive_classes(study))):
        if by_dataset:
            parts.append(f"The {subject} is {_for_each_dataset(by_dataset, study)}.")
    return printable(" ".join(parts))


def _for_each_dataset(names: Mapping[str, str], study: Summary) -> str:
    """A phrase that gives each data set's name for something, or just the name if all share it.

    An example is "'class' for iris and wine; 'Type' for glass".
    """
    datasets_with: dict[str, list[str]] = {}
    for dataset, name in names.items():
        datasets_with.setdefault(f"'{name}'", []).append(dataset)
    if len(datasets_with) == 1 and len(names) == len(study.datasets):
        return next(iter(datasets_with))
    return "; ".join(f"{name} for {listed(sets)}" for name, sets in datasets_with.items())


def coverage(study: Summary, metric: Metric | None = None) -> str:
    """A sentence on the data sets that means and ranks cover, or nothing if they cover all."""
    reasons = left_out(study, metric)
    if not reasons or not study.results:
        return ""
    rows = averaged_rows(study) if metric is None else defined_rows(study, metric)
    covered = listed(distinct_values(rows, "dataset") or ["no data set"])
    omitted = listed(f"{dataset} ({reason})" for dataset, reason in reasons.items())
    return f"Means and ranks cover {covered}. They leave out {omitted}."


def sentences(*texts: str) -> str:
    """The texts that are not empty, with spaces between."""
    return " ".join(filter(None, texts))


def _positive_classes(study: Summary) -> dict[str, str]:
    """By data set, the class that F1 and average precision are about, named by the user or not."""
    metrics = [metric for metric in study.metrics if metric.kind in ("f1", "average-precision")]
    if not metrics:
        return {}
    positives = {}
    for name, table in study.datasets.items():
        if isinstance(table, Dataset):
            classes = table.schema.classes
        else:  # A study of combination rules may be given its members' outputs.
            classes = table.profile.classes.tolist()
        if classes is not None and len(classes) == 2:
            totals = np.bincount(table.y, table.weights, 2)
            positive = metrics[0].positive or bound(metrics[0], classes, totals).positive
            positives[name] = str(positive)
    return positives


def baseline(study: Summary) -> str:
    """What a sentence calls the baseline."""
    return called(study.baseline)


def called(method: str) -> str:
    """What a sentence calls a method. The name "none" would be misread, as in "none has won"."""
    return "the unpruned tree" if method == "none" else method


def error_words(value: float | None, task: str, *, signed: bool = False) -> str:
    """An error in percent or, for regression, in its own units."""
    if value is None:
        return ""
    if task == "regression":
        return f"{value:+.4g}" if signed else f"{value:.4g}"
    if signed:
        return f"{round(100 * value, 2) + 0.0:+.2f}"  # Adding 0.0 turns −0.0 into 0.0.
    return f"{100 * value:.1f}"


def in_percent(metric: Metric, task: str) -> bool:
    """Whether a metric is shown in percent, as a share of wrong classes is."""
    return metric.kind in ("error", "balanced-error") and task == "classification"


def scale_of(metric: Metric, task: str) -> float:
    """What a metric's values are multiplied by to be shown."""
    return 100.0 if in_percent(metric, task) else 1.0


def heading(metric: Metric, task: str) -> str:
    """The title of a column or an axis of a metric's values."""
    if metric.kind == "error" and task == "regression":
        return "squared error"
    name = printable(metric.name)
    return f"{name} (%)" if in_percent(metric, task) else name


def score_words(value: float | None, metric: Metric, task: str) -> str:
    """A metric's value as text, without its unit."""
    if value is None or in_percent(metric, task):
        return error_words(value, task)
    if task == "classification" and 0.001 <= abs(value) < 100:
        return f"{value:.3f}"
    return f"{value:.4g}"
